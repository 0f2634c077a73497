-- daily_sales, for snowflake. Compiled by Loadstone from jobs/sales/daily_sales.yml.
-- Units and revenue for each day and currency.
-- Replaces all rows of sales.daily_sales with a query.
-- Reads every row.
-- Takes only the listed columns.
-- Bad rows go to sales.daily_sales_rejects. The job fails above 40% rejected. The project is garden_shop.
-- Also set: depends_on ["old_orders", "orders", "products", "repricing"].
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as defining functions would need a grant: see compile --expand.

CREATE SCHEMA IF NOT EXISTS _loadstone DEFAULT_DDL_COLLATION = '';

-- Read the source as text, so that it is judged like a file.
CREATE TEMPORARY TABLE _loadstone."DAILY_SALES_LANDED_${run_id}" AS
SELECT
  TO_VARCHAR(ordered, 'YYYY-MM-DD') AS ordered__text,
  currency AS currency__text,
  CAST(units AS VARCHAR) AS units__text,
  CAST(net AS VARCHAR) AS net__text
FROM (
  SELECT
    o.ordered,
    p.currency,
    SUM(o.quantity) AS units,
    SUM(o.quantity * p.price) AS net
  FROM sales.orders AS o
  JOIN catalog.products AS p
    ON p.sku = o.sku
  GROUP BY
    o.ordered,
    p.currency
) AS source_query;

CREATE TEMPORARY TABLE _loadstone."DAILY_SALES_JUDGED_${run_id}" AS
WITH
-- Trim, and spell numbers with a point and no other mark.
tidied AS (
  SELECT *,
    _loadstone.trimmed(ordered__text) AS ordered__trimmed,
    _loadstone.trimmed(units__text) AS units__trimmed,
    _loadstone.trimmed(net__text) AS net__trimmed
  FROM _loadstone."DAILY_SALES_LANDED_${run_id}"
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
-- Compute as text, so that each result is checked like a value that was read.
computed_gross AS (
  SELECT *,
    _loadstone.exact_text(TO_VARIANT(ROUND(net * (100 + 20) * 0.01, 2))) AS gross__result
  FROM converted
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
    NULLIF(ARRAY_TO_STRING(ARRAY_CONSTRUCT_COMPACT(
      CASE WHEN ordered__trimmed IS NOT NULL AND ordered IS NULL THEN _loadstone.not_date('ordered') END,
      CASE WHEN currency__text IS NOT NULL AND currency IS NULL THEN _loadstone.not_varchar_3('currency') END,
      CASE WHEN units__trimmed IS NOT NULL AND units IS NULL THEN _loadstone.not_integer('units') END,
      CASE WHEN net__trimmed IS NOT NULL AND net IS NULL THEN _loadstone.not_decimal_12_2('net') END,
      CASE WHEN gross__trimmed IS NOT NULL AND gross IS NULL AND NOT (net__trimmed IS NOT NULL AND net IS NULL)
        THEN _loadstone.not_decimal_12_2('gross') END,
      CASE WHEN ordered__trimmed IS NULL THEN _loadstone.failure('ordered', 'required', 'is empty, but required') END
    ), ', '), '') AS _failures
  FROM converted_gross
),
verdicts AS (SELECT *, '[' || _failures || ']' AS _errors FROM checked)
SELECT
  _errors,
  ordered, CASE WHEN _errors IS NOT NULL THEN ordered__text END AS ordered__text,
  currency, CASE WHEN _errors IS NOT NULL THEN currency__text END AS currency__text,
  units, CASE WHEN _errors IS NOT NULL THEN units__text END AS units__text,
  net, CASE WHEN _errors IS NOT NULL THEN net__text END AS net__text,
  gross, CASE WHEN _errors IS NOT NULL THEN gross__result END AS gross__text
FROM verdicts;

-- Shared: count_landed_of_table, count_verdicts_of_table, ledger, register, forget
CREATE SCHEMA IF NOT EXISTS sales;

CREATE TABLE IF NOT EXISTS sales.daily_sales (
  ordered DATE,
  currency VARCHAR(3),
  units INTEGER COMMENT 'loadstone: integer',
  net NUMBER(12, 2),
  gross NUMBER(12, 2)
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS sales.daily_sales_rejects (
  ordered VARCHAR,
  currency VARCHAR,
  units VARCHAR,
  net VARCHAR,
  gross VARCHAR,
  _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT COMMENT 'loadstone: bigint', _errors VARCHAR,
  _raw VARCHAR, _resolved_by VARCHAR
);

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
  '${run_id}', 'daily_sales', _errors
FROM _loadstone."DAILY_SALES_JUDGED_${run_id}"
WHERE _errors IS NOT NULL;

UPDATE sales.daily_sales_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN ('${lot}');

-- The rows that are replaced.
SELECT COUNT(*) AS "ROWS" FROM sales.daily_sales;

-- Replace the target's rows with the good rows.
INSERT OVERWRITE INTO sales.daily_sales (ordered, currency, units, net, gross)
SELECT source.ordered, source.currency, source.units, source.net, source.gross
FROM _loadstone."DAILY_SALES_JUDGED_${run_id}" AS source
WHERE source._errors IS NULL;

-- Shared: record_load, record_run
COMMIT;
-- Shared: clean_up_table
