-- orders, for duckdb. Compiled by Loadstone from jobs/sales/orders.yml.
-- The web shop's daily orders. Each file loads once.
-- Appends data/orders/orders_*.csv to sales.orders.
-- Reads each file once.
-- Also takes the source's other columns, of which there are 3.
-- Bad rows go to sales.orders_rejects. A file fails above 40% rejected. The project is garden_shop.
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.

-- The records as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY VIEW "orders_landed_${run_id}" AS
SELECT
  CASE WHEN first_text IS NOT NULL THEN 0 END AS _file_number,
  '${file}' AS _file, CAST(2 AS BIGINT) AS _line, CAST(NULL AS VARCHAR) AS _raw, CAST(NULL AS VARCHAR) AS _problem,
  c6 AS channel__text,
  c3 AS sku__text,
  c1 AS order_id__text,
  c2 AS ordered__text,
  c4 AS quantity__text,
  c5 AS postcode__text
FROM (
  SELECT
    file_index, COALESCE(UNPACK(_trimmed(COLUMNS('^c')))) AS first_text,
    _trimmed(COLUMNS('^c'))
  FROM _csv_fields(
    ['${file}'], separator := '${separator}', quote_mark := '"', skipped_lines := 1,
    fields := {c1: 'VARCHAR', c2: 'VARCHAR', c3: 'VARCHAR', c4: 'VARCHAR', c5: 'VARCHAR', c6: 'VARCHAR'}
  )
);

CREATE TEMPORARY TABLE "orders_scanned_${run_id}" AS
WITH
-- Rule 2 of source.rules: replace on sku.
source_rule_2 AS (
  SELECT *,
    REPLACE(sku__text, ' ', '-') AS sku__replace
  FROM "orders_landed_${run_id}"
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _as_bigint(order_id__text) AS order_id,
    _as_date_d_m_y(ordered__text) /* %d/%m/%Y */ AS ordered,
    _as_varchar_12(sku__replace) AS sku,
    _as_integer(quantity__text) AS quantity,
    _as_varchar_10(postcode__text) AS postcode,
    _as_varchar_10(channel__text) AS channel
  FROM source_rule_2
),
-- Mark the rows to leave out. One that cannot be decided for a bad value is rejected instead.
filtered AS (
  SELECT *,
    CASE WHEN _problem IS NOT NULL THEN 0 WHEN (channel__text = 'test') THEN 1 ELSE 0 END AS _filtered
  FROM converted
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_malformed(_problem), _listed(CONCAT(
      CASE WHEN order_id__text IS NOT NULL AND order_id IS NULL THEN _not_bigint('order_id') END,
      CASE WHEN ordered__text IS NOT NULL AND ordered IS NULL THEN _not_date_d_m_y('ordered') END,
      CASE WHEN sku__replace IS NOT NULL AND sku IS NULL THEN _not_varchar_12('sku') END,
      CASE WHEN quantity__text IS NOT NULL AND quantity IS NULL THEN _not_integer('quantity') END,
      CASE WHEN postcode__text IS NOT NULL AND postcode IS NULL THEN _not_varchar_10('postcode') END,
      CASE WHEN channel__text IS NOT NULL AND channel IS NULL THEN _not_varchar_10('channel') END,
      CASE WHEN order_id__text IS NULL THEN _failure('order_id', 'required', 'is empty, but required') END,
      CASE WHEN quantity < 1 THEN _failure('quantity', 'range', 'below the min of 1') END
    ))) AS _failures,
    CASE WHEN _problem IS NULL THEN CASE WHEN postcode__text IS NULL
      THEN _failure('postcode', 'required', 'is empty, but required') END END AS _warnings
  FROM filtered
),
verdicts AS (
  SELECT
    *,
    CASE WHEN _filtered = 0 THEN '[' || NULLIF(CONCAT_WS(', ',
      _failures,
      _warnings
    ), '') || ']' END AS _errors,
    CASE WHEN _failures IS NOT NULL AND _filtered = 0 THEN 1 ELSE 0 END AS _rejected
  FROM checked
)
SELECT
  _file_number, _line, _filtered, _errors, _rejected, order_id, ordered, sku, quantity, postcode, channel,
  CASE WHEN _errors IS NOT NULL THEN [
    _file, _raw, order_id__text, ordered__text, sku__replace, quantity__text, postcode__text, channel__text
  ] END AS _texts
FROM verdicts;

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "orders_judged_${run_id}" AS
SELECT * REPLACE (_line + rowid AS _line) FROM "orders_scanned_${run_id}" WHERE _file_number IS NOT NULL;

FROM _count_scanned("orders_scanned_${run_id}");
FROM _count_verdicts_flagged_filtered("orders_judged_${run_id}");
-- Shared: ledger

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Shared: register, forget
CREATE SCHEMA IF NOT EXISTS sales;

CREATE TABLE IF NOT EXISTS sales.orders (
  order_id BIGINT,
  ordered DATE,
  sku VARCHAR(12),
  quantity INTEGER,
  postcode VARCHAR(10),
  channel VARCHAR(10)
);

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
  order_id, ordered, sku, quantity, postcode, channel, _run_id, _job, _file, _line, _raw, _errors, _resolved_by
)
SELECT
  _texts[3], _texts[4], _texts[5], _texts[6], _texts[7], _texts[8],
  '${run_id}', 'orders', _texts[1], _line, _texts[2], _errors,
  CASE WHEN _rejected = 0 AND _filtered = 0 THEN '${run_id}' END
FROM "orders_judged_${run_id}"
WHERE _errors IS NOT NULL;

UPDATE sales.orders_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN (VALUES ('${lot}'));

-- Add the good rows.
INSERT INTO sales.orders (order_id, ordered, sku, quantity, postcode, channel)
SELECT source.order_id, source.ordered, source.sku, source.quantity, source.postcode, source.channel
FROM "orders_judged_${run_id}" AS source
WHERE source._rejected = 0 AND source._filtered = 0;

-- Shared: record_files, record_load, record_run
COMMIT;
-- Shared: clean_up
