-- daily_sales, for synapse. Compiled by Loadstone from jobs/sales/daily_sales.yml.
-- Units and revenue for each day and currency.
-- Replaces all rows of sales.daily_sales with a query.
-- Reads every row.
-- Takes only the listed columns.
-- Bad rows go to sales.daily_sales_rejects. The job fails above 40% rejected. The project is garden_shop.
-- Also set: depends_on ["old_orders", "orders", "products", "repricing"].
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as T-SQL has no temporary functions: see compile --expand.

-- Read the source as text, so that it is judged like a file.
CREATE TABLE [#daily_sales_landed_${run_id}] WITH (DISTRIBUTION = ROUND_ROBIN, HEAP) AS
SELECT
  ISNULL(
    _loadstone.float_text(TRY_CONVERT(NVARCHAR(40), ordered, 2), TRY_CONVERT(NVARCHAR(40), ordered, 3)),
    CONVERT(NVARCHAR(MAX), ordered, 126)
  ) AS ordered__text,
  ISNULL(
    _loadstone.float_text(TRY_CONVERT(NVARCHAR(40), currency, 2), TRY_CONVERT(NVARCHAR(40), currency, 3)),
    CONVERT(NVARCHAR(MAX), currency, 126)
  ) AS currency__text,
  ISNULL(
    _loadstone.float_text(TRY_CONVERT(NVARCHAR(40), units, 2), TRY_CONVERT(NVARCHAR(40), units, 3)),
    CONVERT(NVARCHAR(MAX), units, 126)
  ) AS units__text,
  ISNULL(
    _loadstone.float_text(TRY_CONVERT(NVARCHAR(40), net, 2), TRY_CONVERT(NVARCHAR(40), net, 3)),
    CONVERT(NVARCHAR(MAX), net, 126)
  ) AS net__text
FROM (
  SELECT
    o.ordered,
    p.currency,
    SUM(CAST(o.quantity AS BIGINT)) AS units,
    SUM(o.quantity * p.price) AS net
  FROM sales.orders AS o
  JOIN catalog.products AS p
    ON (
      p.sku = o.sku
      AND p.sku COLLATE Latin1_General_100_BIN2 + N'.' = o.sku COLLATE Latin1_General_100_BIN2 + N'.'
    )
  GROUP BY
    o.ordered,
    p.currency,
    p.currency COLLATE Latin1_General_100_BIN2 + N'.'
) AS source_query;

CREATE TABLE [#daily_sales_judged_${run_id}] WITH (DISTRIBUTION = ROUND_ROBIN, HEAP) AS
WITH
-- Trim, and spell numbers with a point and no other mark.
tidied AS (
  SELECT *,
    _loadstone.trimmed(ordered__text) AS ordered__trimmed,
    _loadstone.trimmed(units__text) AS units__trimmed,
    _loadstone.trimmed(net__text) AS net__trimmed
  FROM [#daily_sales_landed_${run_id}]
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _loadstone.as_date(ordered__trimmed) AS ordered,
    _loadstone.as_varchar_3(currency__text) AS currency,
    _loadstone.as_integer(units__trimmed) AS units,
    _loadstone.as_decimal_12_2(net__trimmed) AS net
  FROM tidied
),
-- Values that `computed_gross` reads more than once.
before_computed_gross_1 AS (
  SELECT *,
    (ROUND(net * (100 + 20) * 0.01, 2)) AS gross__result__value
  FROM converted
),
-- Compute as text, so that each result is checked like a value that was read.
computed_gross AS (
  SELECT *,
    ISNULL(
      _loadstone.float_text(TRY_CONVERT(NVARCHAR(40), gross__result__value, 2),
        TRY_CONVERT(NVARCHAR(40), gross__result__value, 3)),
      CONVERT(NVARCHAR(MAX), gross__result__value, 126)
    ) AS gross__result
  FROM before_computed_gross_1
),
-- Trim, and spell numbers with a point and no other mark.
tidied_0 AS (
  SELECT *,
    _loadstone.trimmed(gross__result) AS gross__trimmed
  FROM computed_gross
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted_gross AS (
  SELECT *,
    _loadstone.as_decimal_12_2(gross__trimmed) AS gross
  FROM tidied_0
),
-- List every failure of each row.
checked AS (
  SELECT *,
    NULLIF(CONCAT_WS(CAST(N', ' AS NVARCHAR(MAX)),
      CASE WHEN ordered__trimmed IS NOT NULL AND ordered IS NULL THEN _loadstone.not_date(N'ordered') END,
      CASE WHEN currency__text IS NOT NULL AND currency IS NULL THEN _loadstone.not_varchar_3(N'currency') END,
      CASE WHEN units__trimmed IS NOT NULL AND units IS NULL THEN _loadstone.not_integer(N'units') END,
      CASE WHEN net__trimmed IS NOT NULL AND net IS NULL THEN _loadstone.not_decimal_12_2(N'net') END,
      CASE WHEN gross__trimmed IS NOT NULL AND gross IS NULL AND NOT (net__trimmed IS NOT NULL AND net IS NULL)
        THEN _loadstone.not_decimal_12_2(N'gross') END,
      CASE WHEN ordered__trimmed IS NULL
        THEN _loadstone.failure(N'ordered', N'required', N'is empty, but required') END
    ), N'') AS _failures
  FROM converted_gross
),
verdicts AS (SELECT *, N'[' + _failures + N']' AS _errors FROM checked)
SELECT
  _errors,
  ordered, CASE WHEN _errors IS NOT NULL THEN ordered__text END AS ordered__text,
  currency, CASE WHEN _errors IS NOT NULL THEN currency__text END AS currency__text,
  units, CASE WHEN _errors IS NOT NULL THEN units__text END AS units__text,
  net, CASE WHEN _errors IS NOT NULL THEN net__text END AS net__text,
  gross, CASE WHEN _errors IS NOT NULL THEN gross__result END AS gross__text
FROM verdicts;

-- Shared: count_landed_of_table, count_verdicts_of_table, ledger, register, forget
IF SCHEMA_ID(N'sales') IS NULL EXEC(N'CREATE SCHEMA sales');

-- Only where columns are made: note afresh the types that NVARCHAR does not tell.
DELETE FROM _loadstone.column_types WHERE table_name = N'sales.daily_sales';

INSERT INTO _loadstone.column_types
SELECT N'sales.daily_sales', N'currency', N'varchar';

IF OBJECT_ID(N'sales.daily_sales') IS NULL
CREATE TABLE sales.daily_sales (
  ordered DATE NULL,
  currency NVARCHAR(6) NULL,
  units INT NULL,
  net DECIMAL(12, 2) NULL,
  gross DECIMAL(12, 2) NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, CLUSTERED COLUMNSTORE INDEX);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'sales.daily_sales_rejects') IS NULL
CREATE TABLE sales.daily_sales_rejects (
  ordered NVARCHAR(MAX) NULL,
  currency NVARCHAR(MAX) NULL,
  units NVARCHAR(MAX) NULL,
  net NVARCHAR(MAX) NULL,
  gross NVARCHAR(MAX) NULL,
  _run_id NVARCHAR(40) NOT NULL,
  _job NVARCHAR(800) NOT NULL,
  _file NVARCHAR(4000) NULL,
  _line BIGINT NULL,
  _errors NVARCHAR(MAX) NULL,
  _raw NVARCHAR(MAX) NULL,
  _resolved_by NVARCHAR(40) NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Shared: claim

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO sales.daily_sales_rejects (ordered, currency, units, net, gross, _run_id, _job, _errors)
SELECT
  ordered__text,
  currency__text,
  units__text,
  net__text,
  gross__text,
  N'${run_id}', N'daily_sales', _errors
FROM [#daily_sales_judged_${run_id}]
WHERE _errors IS NOT NULL;

UPDATE sales.daily_sales_rejects SET _resolved_by = N'${run_id}'
WHERE _resolved_by IS NULL
  AND _job + N' ' + _run_id + N' ' + COALESCE(_file, N'') COLLATE Latin1_General_100_BIN2 IN (N'${lot}');

-- Empty the target.
DELETE FROM sales.daily_sales;

-- Add the good rows.
INSERT INTO sales.daily_sales (ordered, currency, units, net, gross)
SELECT source.ordered, source.currency, source.units, source.net, source.gross
FROM [#daily_sales_judged_${run_id}] AS source
WHERE source._errors IS NULL;

-- Shared: record_load, record_run
COMMIT;
-- Shared: clean_up_table
