-- old_orders, for snowflake. Compiled by Loadstone from jobs/sales/old_orders.yml.
-- Orders from the former shop. Those that the new shop has too are left alone.
-- Adds to sales.orders the rows of data/legacy/orders_2025.csv whose order_id it lacks.
-- Reads new and changed files.
-- Also takes the target's other columns, unchecked, of which there are 6.
-- Bad rows go to sales.orders_rejects. A file fails above 40% rejected. The project is garden_shop.
-- Also set: depends_on ["orders"].
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as defining functions would need a grant: see compile --expand.

-- Shared: land

CREATE TEMPORARY TABLE _loadstone."OLD_ORDERS_JUDGED_${run_id}" AS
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
  FROM _loadstone."OLD_ORDERS_LANDED_${run_id}"
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_loadstone.malformed(_problem), NULLIF(ARRAY_TO_STRING(ARRAY_CONSTRUCT_COMPACT(
      CASE WHEN order_id__text IS NOT NULL AND order_id IS NULL THEN _loadstone.not_bigint('order_id') END,
      CASE WHEN order_id__text IS NULL
        THEN _loadstone.failure('order_id', 'required', 'is empty, and a key cannot be') END
    ), ', '), '')) AS _failures,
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
verdicts AS (SELECT *, '[' || _failures || ']' AS _errors FROM checked)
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
CREATE TEMPORARY TABLE _loadstone."OLD_ORDERS_WINNERS_${run_id}" AS
SELECT *
FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY order_id ORDER BY _file_number DESC, _line DESC) AS _rank
  FROM _loadstone."OLD_ORDERS_JUDGED_${run_id}"
  WHERE _errors IS NULL
) AS ranked
WHERE _rank = 1;

-- Shared: ledger, register
CREATE SCHEMA IF NOT EXISTS sales;

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS sales.orders_rejects (
  order_id VARCHAR,
  ordered VARCHAR,
  sku VARCHAR,
  quantity VARCHAR,
  postcode VARCHAR,
  channel VARCHAR,
  _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT COMMENT 'loadstone: bigint', _errors VARCHAR,
  _raw VARCHAR, _resolved_by VARCHAR
);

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
  '${run_id}', 'old_orders', _file, _line, _raw, _errors
FROM _loadstone."OLD_ORDERS_JUDGED_${run_id}"
WHERE _errors IS NOT NULL;

UPDATE sales.orders_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN ('${lot}');

-- The rows to write. The other good rows are superseded.
SELECT source._file_number AS file_number, COUNT(*) AS loaded
FROM _loadstone."OLD_ORDERS_WINNERS_${run_id}" AS source
WHERE NOT EXISTS (SELECT 1 FROM sales.orders AS target WHERE target.order_id = source.order_id)
GROUP BY source._file_number;

-- Add the keys that the target lacks.
INSERT INTO sales.orders (order_id, ordered, sku, quantity, postcode, channel)
SELECT source.order_id, source.ordered, source.sku, source.quantity, source.postcode, source.channel
FROM _loadstone."OLD_ORDERS_WINNERS_${run_id}" AS source
WHERE NOT EXISTS (SELECT 1 FROM sales.orders AS target WHERE target.order_id = source.order_id);

-- Shared: record_files, record_load, record_run
COMMIT;
-- Shared: clean_up_keyed
