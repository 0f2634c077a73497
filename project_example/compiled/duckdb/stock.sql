-- stock, for duckdb. Compiled by Loadstone from jobs/logistics/stock.yml.
-- Stock counts. A file replaces the rows of the depots that it holds.
-- Replaces each depot of logistics.stock that occurs in data/logistics/stock_*.csv.
-- Reads every file whenever the files or the job have changed.
-- Also takes the source's other columns, unchecked, of which there are 2.
-- Bad rows go to logistics.stock_rejects. A file fails above 40% rejected. The project is garden_shop.
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.

-- The records as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY VIEW "stock_landed_${run_id}" AS
SELECT
  CASE WHEN first_text IS NOT NULL THEN 0 END AS _file_number,
  '${file}' AS _file, CAST(2 AS BIGINT) AS _line, CAST(NULL AS VARCHAR) AS _raw, CAST(NULL AS VARCHAR) AS _problem,
  c1 AS depot__text,
  c2 AS sku__text,
  c3 AS on_hand__text,
  c4 AS last_counted__text
FROM (
  SELECT
    file_index, COALESCE(UNPACK(_trimmed(COLUMNS('^c')))) AS first_text,
    _trimmed(COLUMNS('^c'))
  FROM _csv_fields(
    ['${file}'], separator := '${separator}', quote_mark := '"', skipped_lines := 1,
    fields := {c1: 'VARCHAR', c2: 'VARCHAR', c3: 'VARCHAR', c4: 'VARCHAR'}
  )
);

CREATE TEMPORARY TABLE "stock_scanned_${run_id}" AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _as_varchar_20(depot__text) AS depot,
    _as_varchar_12(sku__text) AS sku,
    _as_integer(on_hand__text) AS on_hand,
    _as_date(last_counted__text) AS last_counted
  FROM "stock_landed_${run_id}"
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_malformed(_problem), _listed(CONCAT(
      CASE WHEN depot__text IS NOT NULL AND depot IS NULL THEN _not_varchar_20('depot') END,
      CASE WHEN on_hand__text IS NOT NULL AND on_hand IS NULL THEN _not_integer('on_hand') END,
      CASE WHEN depot__text IS NULL THEN _failure('depot', 'required', 'is empty, but required') END,
      CASE WHEN on_hand < 0 THEN _failure('on_hand', 'range', 'below the min of 0') END
    ))) AS _failures,
    CASE
      WHEN (sku__text IS NOT NULL AND sku IS NULL) OR (last_counted__text IS NOT NULL AND last_counted IS NULL)
      THEN 1
      ELSE 0
    END AS _nulled
  FROM converted
),
verdicts AS (SELECT *, '[' || _failures || ']' AS _errors FROM checked)
SELECT
  _file_number, _line, _nulled, _errors, depot, sku, on_hand, last_counted,
  CASE WHEN _errors IS NOT NULL THEN [
    _file, _raw, depot__text, sku__text, on_hand__text, last_counted__text
  ] END AS _texts
FROM verdicts;

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "stock_judged_${run_id}" AS
SELECT * REPLACE (_line + rowid AS _line) FROM "stock_scanned_${run_id}" WHERE _file_number IS NOT NULL;

FROM _count_scanned("stock_scanned_${run_id}");
FROM _count_verdicts_nulled("stock_judged_${run_id}");
-- Shared: ledger

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Shared: register, forget
CREATE SCHEMA IF NOT EXISTS logistics;

CREATE TABLE IF NOT EXISTS logistics.stock (
  depot VARCHAR(20),
  sku VARCHAR(12),
  on_hand INTEGER,
  last_counted DATE
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS logistics.stock_rejects (
  depot VARCHAR,
  sku VARCHAR,
  on_hand VARCHAR,
  last_counted VARCHAR,
  _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR, _resolved_by VARCHAR
);

-- Shared: claim

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO logistics.stock_rejects (
  depot, sku, on_hand, last_counted, _run_id, _job, _file, _line, _raw, _errors
)
SELECT
  _texts[3], _texts[4], _texts[5], _texts[6],
  '${run_id}', 'stock', _texts[1], _line, _texts[2], _errors
FROM "stock_judged_${run_id}"
WHERE _errors IS NOT NULL;

UPDATE logistics.stock_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN (VALUES ('${lot}'));

-- Empty only the partitions that occur among the good rows.
DELETE FROM logistics.stock AS target
USING (
  SELECT DISTINCT source.depot AS depot FROM "stock_judged_${run_id}" AS source WHERE source._errors IS NULL
) AS partitions
WHERE target.depot IS NOT DISTINCT FROM partitions.depot;

-- Add the good rows.
INSERT INTO logistics.stock (depot, sku, on_hand, last_counted)
SELECT source.depot, source.sku, source.on_hand, source.last_counted
FROM "stock_judged_${run_id}" AS source
WHERE source._errors IS NULL;

-- Shared: forget_files, record_files, record_load, record_run
COMMIT;
-- Shared: clean_up
