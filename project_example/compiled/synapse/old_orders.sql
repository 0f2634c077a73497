-- old_orders, for synapse. Compiled by Loadstone from jobs/sales/old_orders.yml.
-- Orders from the former shop. Those that the new shop has too are left alone.
-- Adds to sales.orders the rows of data/legacy/orders_2025.csv whose order_id it lacks.
-- Reads new and changed files.
-- Also takes the target's other columns, unchecked, of which there are 6.
-- Bad rows go to sales.orders_rejects. A file fails above 40% rejected. The project is garden_shop.
-- Also set: depends_on ["orders"].
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as T-SQL has no temporary functions: see compile --expand.

-- Shared: land

CREATE TABLE [#old_orders_judged_${run_id}] WITH (DISTRIBUTION = ROUND_ROBIN, HEAP) AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _loadstone.as_bigint(order_id__text) AS order_id,
    _loadstone.as_date(ordered__text) AS ordered,
    _loadstone.as_varchar_12(sku__text) AS sku,
    _loadstone.as_integer(quantity__text) AS quantity,
    _loadstone.as_varchar_10(postcode__text) AS postcode,
    _loadstone.as_varchar_10(channel__text) AS channel
  FROM [#old_orders_landed_${run_id}]
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_loadstone.malformed(_problem), NULLIF(CONCAT_WS(CAST(N', ' AS NVARCHAR(MAX)),
      CASE WHEN order_id__text IS NOT NULL AND order_id IS NULL THEN _loadstone.not_bigint(N'order_id') END,
      CASE WHEN order_id__text IS NULL
        THEN _loadstone.failure(N'order_id', N'required', N'is empty, and a key cannot be') END
    ), N'')) AS _failures,
    CASE
      WHEN (ordered__text IS NOT NULL AND ordered IS NULL)
      OR (sku__text IS NOT NULL AND sku IS NULL)
      OR (quantity__text IS NOT NULL AND quantity IS NULL)
      OR (postcode__text IS NOT NULL AND postcode IS NULL)
      OR (channel__text IS NOT NULL AND channel IS NULL)
      THEN 1
      ELSE 0
    END AS _nulled
  FROM converted
),
verdicts AS (SELECT *, N'[' + _failures + N']' AS _errors FROM checked)
SELECT
  _file_number, _line, _nulled, _errors,
  CASE WHEN _errors IS NOT NULL THEN _file END AS _file, CASE WHEN _errors IS NOT NULL THEN _raw END AS _raw,
  order_id, CASE WHEN _errors IS NOT NULL THEN order_id__text END AS order_id__text,
  ordered, CASE WHEN _errors IS NOT NULL THEN ordered__text END AS ordered__text,
  sku, CASE WHEN _errors IS NOT NULL THEN sku__text END AS sku__text,
  quantity, CASE WHEN _errors IS NOT NULL THEN quantity__text END AS quantity__text,
  postcode, CASE WHEN _errors IS NOT NULL THEN postcode__text END AS postcode__text,
  channel, CASE WHEN _errors IS NOT NULL THEN channel__text END AS channel__text
FROM verdicts;

-- Shared: count_landed, count_verdicts_nulled

-- The last good row of each key wins.
CREATE TABLE [#old_orders_winners_${run_id}] WITH (DISTRIBUTION = ROUND_ROBIN, HEAP) AS
SELECT *
FROM (
  SELECT
    _file_number, order_id, ordered, sku, quantity, postcode, channel,
    ROW_NUMBER() OVER (PARTITION BY order_id ORDER BY _file_number DESC, _line DESC) AS _rank
  FROM [#old_orders_judged_${run_id}]
  WHERE _errors IS NULL
) AS ranked
WHERE _rank = 1;

-- Shared: ledger, register
IF SCHEMA_ID(N'sales') IS NULL EXEC(N'CREATE SCHEMA sales');

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'sales.orders_rejects') IS NULL
CREATE TABLE sales.orders_rejects (
  order_id NVARCHAR(MAX) NULL,
  ordered NVARCHAR(MAX) NULL,
  sku NVARCHAR(MAX) NULL,
  quantity NVARCHAR(MAX) NULL,
  postcode NVARCHAR(MAX) NULL,
  channel NVARCHAR(MAX) NULL,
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
INSERT INTO sales.orders_rejects (
  order_id, ordered, sku, quantity, postcode, channel, _run_id, _job, _file, _line, _raw, _errors
)
SELECT
  order_id__text,
  ordered__text,
  sku__text,
  quantity__text,
  postcode__text,
  channel__text,
  N'${run_id}', N'old_orders', _file, _line, _raw, _errors
FROM [#old_orders_judged_${run_id}]
WHERE _errors IS NOT NULL;

UPDATE sales.orders_rejects SET _resolved_by = N'${run_id}'
WHERE _resolved_by IS NULL
  AND _job + N' ' + _run_id + N' ' + COALESCE(_file, N'') COLLATE Latin1_General_100_BIN2 IN (N'${lot}');

-- The rows to write. The other good rows are superseded.
SELECT source._file_number AS file_number, COUNT_BIG(*) AS loaded
FROM [#old_orders_winners_${run_id}] AS source
WHERE NOT EXISTS (SELECT 1 FROM sales.orders AS target WHERE target.order_id = source.order_id)
GROUP BY source._file_number;

-- Add the keys that the target lacks.
INSERT INTO sales.orders (order_id, ordered, sku, quantity, postcode, channel)
SELECT source.order_id, source.ordered, source.sku, source.quantity, source.postcode, source.channel
FROM [#old_orders_winners_${run_id}] AS source
WHERE NOT EXISTS (SELECT 1 FROM sales.orders AS target WHERE target.order_id = source.order_id);

-- Shared: record_files, record_load, record_run
COMMIT;
-- Shared: clean_up_keyed
