-- payments, for duckdb. Compiled by Loadstone from jobs/sales/payments.yml.
-- Card payments from the bank, which sends a day's file again when it corrects one.
-- Appends data/bank/payments_*.csv to sales.payments.
-- Reads new and changed files.
-- Takes only the listed columns.
-- Bad rows go to sales.payments_rejects. A file fails above 40% rejected. The project is garden_shop.
-- Also set: source.on_change "replace", source.path_pattern "payments_(?P<settled>\\d{8})", source.control {"trailer":
--   "^TOTAL,(?P<rows>\\d+),(?P<amount>[\\d.-]+)"}, target.provenance true.
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.

-- The records as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY VIEW "payments_landed_${run_id}" AS
SELECT
  CASE WHEN first_text IS NOT NULL THEN 0 END AS _file_number,
  '${file}' AS _file, CAST(2 AS BIGINT) AS _line, CAST(NULL AS VARCHAR) AS _raw, CAST(NULL AS VARCHAR) AS _problem,
  '${settled_in_path}' AS settled__text,
  c1 AS order_id__text,
  c2 AS amount__text
FROM (
  SELECT
    file_index, COALESCE(UNPACK(_trimmed(COLUMNS('^c')))) AS first_text,
    _trimmed(COLUMNS('^c'))
  FROM _csv_fields(
    ['${file}'], separator := '${separator}', quote_mark := '"', skipped_lines := 1,
    fields := {c1: 'VARCHAR', c2: 'VARCHAR'}
  )
);

CREATE TEMPORARY TABLE "payments_scanned_${run_id}" AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _as_date_y_m_d_packed(settled__text) /* %Y%m%d */ AS settled,
    _as_bigint(order_id__text) AS order_id,
    _as_decimal_10_2(amount__text) AS amount
  FROM "payments_landed_${run_id}"
),
-- The text of a value that is summed.
figures AS (
  SELECT *,
    _trimmed(amount__text) AS amount__figure
  FROM converted
),
-- What the control totals are held against.
summands AS (
  SELECT *,
    _as_decimal_38_12(amount__figure) AS amount__summand
  FROM figures
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_malformed(_problem), _listed(CONCAT(
      CASE WHEN settled__text IS NOT NULL AND settled IS NULL THEN _not_date_y_m_d_packed('settled') END,
      CASE WHEN order_id__text IS NOT NULL AND order_id IS NULL THEN _not_bigint('order_id') END,
      CASE WHEN amount__text IS NOT NULL AND amount IS NULL THEN _not_decimal_10_2('amount') END,
      CASE WHEN order_id__text IS NULL THEN _failure('order_id', 'required', 'is empty, but required') END
    ))) AS _failures
  FROM summands
),
verdicts AS (SELECT *, '[' || _failures || ']' AS _errors FROM checked)
SELECT
  _file_number, _file, _line, amount__summand, _errors, settled, order_id, amount,
  CASE WHEN _errors IS NOT NULL THEN [
    _raw, settled__text, order_id__text, amount__text
  ] END AS _texts
FROM verdicts;

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "payments_judged_${run_id}" AS
SELECT * REPLACE (_line + rowid AS _line) FROM "payments_scanned_${run_id}" WHERE _file_number IS NOT NULL;

FROM _count_scanned("payments_scanned_${run_id}");

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  _file_number AS file_number,
  COUNT(*) AS read,
  COUNT(CASE WHEN _errors IS NULL THEN 1 END) AS accepted,
  COUNT(CASE WHEN _errors IS NOT NULL THEN 1 END) AS rejected,
  CAST(SUM(amount__summand) AS VARCHAR) AS total_0
FROM "payments_judged_${run_id}"
GROUP BY _file_number;

-- Shared: ledger

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Shared: register, forget
CREATE SCHEMA IF NOT EXISTS sales;

CREATE TABLE IF NOT EXISTS sales.payments (
  settled DATE,
  order_id BIGINT,
  amount DECIMAL(10, 2),
  _file VARCHAR(2000), _line BIGINT, _run_id VARCHAR(40), _loaded_at TIMESTAMP
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS sales.payments_rejects (
  settled VARCHAR,
  order_id VARCHAR,
  amount VARCHAR,
  _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR, _resolved_by VARCHAR
);

-- Shared: claim

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO sales.payments_rejects (settled, order_id, amount, _run_id, _job, _file, _line, _raw, _errors)
SELECT
  _texts[2], _texts[3], _texts[4],
  '${run_id}', 'payments', _file, _line, _texts[1], _errors
FROM "payments_judged_${run_id}"
WHERE _errors IS NOT NULL;

UPDATE sales.payments_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN (VALUES ('${lot}'));

-- Only where a file has changed: delete the rows that it gave before.
DELETE FROM sales.payments
WHERE _run_id || ' ' || COALESCE(_file, '') IN (VALUES ('${lot}'));

-- Add the good rows.
INSERT INTO sales.payments (settled, order_id, amount, _file, _line, _run_id, _loaded_at)
SELECT
  source.settled,
  source.order_id,
  source.amount,
  source._file,
  source._line,
  '${run_id}',
  CAST('${loaded_at}' AS TIMESTAMP)
FROM "payments_judged_${run_id}" AS source
WHERE source._errors IS NULL;

-- Shared: record_files, record_load, record_run
COMMIT;
-- Shared: clean_up
