-- old_orders, for duckdb. Compiled by Loadstone from jobs/sales/old_orders.yml.
-- Orders from the former shop. Those that the new shop has too are left alone.
-- Adds to sales.orders the rows of data/legacy/orders_2025.csv whose order_id it lacks.
-- Reads new and changed files.
-- Also takes the target's other columns, unchecked, of which there are 6.
-- Bad rows go to sales.orders_rejects. A file fails above 40% rejected. The project is garden_shop.
-- Also set: depends_on ["orders"].
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.

-- The records as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY VIEW "old_orders_landed_${run_id}" AS
SELECT
  CASE WHEN first_text IS NOT NULL THEN 0 END AS _file_number,
  '${file}' AS _file, CAST(2 AS BIGINT) AS _line, CAST(NULL AS VARCHAR) AS _raw, CAST(NULL AS VARCHAR) AS _problem,
  c1 AS order_id__text,
  c2 AS ordered__text,
  c3 AS sku__text,
  c4 AS quantity__text,
  c5 AS postcode__text,
  c6 AS channel__text
FROM (
  SELECT
    file_index, COALESCE(UNPACK(_trimmed(COLUMNS('^c')))) AS first_text,
    _trimmed(COLUMNS('^c'))
  FROM _csv_fields(
    ['${file}'], separator := '${separator}', quote_mark := '"', skipped_lines := 1,
    fields := {c1: 'VARCHAR', c2: 'VARCHAR', c3: 'VARCHAR', c4: 'VARCHAR', c5: 'VARCHAR', c6: 'VARCHAR'}
  )
);

CREATE TEMPORARY TABLE "old_orders_scanned_${run_id}" AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _as_bigint(order_id__text) AS order_id,
    _as_date(ordered__text) AS ordered,
    sku__text AS sku,
    _as_integer(quantity__text) AS quantity,
    postcode__text AS postcode,
    channel__text AS channel
  FROM "old_orders_landed_${run_id}"
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_malformed(_problem), _listed(CONCAT(
      CASE WHEN order_id__text IS NOT NULL AND order_id IS NULL THEN _not_bigint('order_id') END,
      CASE WHEN order_id__text IS NULL THEN _failure('order_id', 'required', 'is empty, and a key cannot be') END
    ))) AS _failures,
    CASE
      WHEN (ordered__text IS NOT NULL AND ordered IS NULL) OR (quantity__text IS NOT NULL AND quantity IS NULL)
      THEN 1
      ELSE 0
    END AS _nulled
  FROM converted
),
verdicts AS (SELECT *, '[' || _failures || ']' AS _errors FROM checked)
SELECT
  _file_number, _line, _nulled, _errors, order_id, ordered, sku, quantity, postcode, channel,
  CASE WHEN _errors IS NOT NULL THEN [
    _file, _raw, order_id__text, ordered__text, quantity__text
  ] END AS _texts
FROM verdicts;

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "old_orders_judged_${run_id}" AS
SELECT * REPLACE (_line + rowid AS _line) FROM "old_orders_scanned_${run_id}" WHERE _file_number IS NOT NULL;

FROM _count_scanned("old_orders_scanned_${run_id}");
FROM _count_verdicts_nulled("old_orders_judged_${run_id}");

-- The last good row of each key wins.
CREATE TEMPORARY TABLE "old_orders_winners_${run_id}" AS
SELECT * EXCLUDE (_errors, _line, _texts) FROM "old_orders_judged_${run_id}" WHERE _errors IS NULL
QUALIFY ROW_NUMBER() OVER (PARTITION BY order_id ORDER BY _file_number DESC, _line DESC) = 1;

-- Shared: ledger

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Shared: register
CREATE SCHEMA IF NOT EXISTS sales;

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS sales.orders_rejects (
  order_id VARCHAR,
  ordered VARCHAR,
  sku VARCHAR,
  quantity VARCHAR,
  postcode VARCHAR,
  channel VARCHAR,
  _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR, _resolved_by VARCHAR
);

-- Shared: claim

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO sales.orders_rejects (
  order_id, ordered, sku, quantity, postcode, channel, _run_id, _job, _file, _line, _raw, _errors
)
SELECT
  _texts[3], _texts[4], sku, _texts[5], postcode, channel,
  '${run_id}', 'old_orders', _texts[1], _line, _texts[2], _errors
FROM "old_orders_judged_${run_id}"
WHERE _errors IS NOT NULL;

UPDATE sales.orders_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN (VALUES ('${lot}'));

-- The rows to write. The other good rows are superseded.
SELECT source._file_number AS file_number, COUNT(*) AS loaded
FROM "old_orders_winners_${run_id}" AS source
WHERE NOT EXISTS (SELECT 1 FROM sales.orders AS target WHERE target.order_id = source.order_id)
GROUP BY source._file_number;

-- Add the keys that the target lacks.
INSERT INTO sales.orders (order_id, ordered, sku, quantity, postcode, channel)
SELECT source.order_id, source.ordered, source.sku, source.quantity, source.postcode, source.channel
FROM "old_orders_winners_${run_id}" AS source
WHERE NOT EXISTS (SELECT 1 FROM sales.orders AS target WHERE target.order_id = source.order_id);

-- Shared: record_files, record_load, record_run
COMMIT;
-- Shared: clean_up_keyed
