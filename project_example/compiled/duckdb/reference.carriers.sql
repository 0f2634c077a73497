-- reference.carriers, for duckdb. Compiled by Loadstone from jobs/reference.yml.
-- Code lists from the old Oracle system, typed by its metadata.
-- Replaces all rows of reference.carriers with data/reference/carriers.csv.
-- Reads every file whenever the files or the job have changed.
-- Takes only the listed columns.
-- Bad rows go to reference.carriers_rejects. A file fails above 40% rejected. The project is garden_shop.
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.

-- The records as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY TABLE "reference_carriers_scanned_${run_id}" AS
SELECT
  CASE WHEN first_text IS NOT NULL THEN 0 END AS _file_number,
  '${file}' AS _file, CAST(2 AS BIGINT) AS _line, CAST(NULL AS VARCHAR) AS _raw, CAST(NULL AS VARCHAR) AS _problem,
  c1 AS code__text,
  c2 AS name__text,
  c3 AS max_kg__text
FROM (
  SELECT
    file_index, COALESCE(UNPACK(_trimmed(COLUMNS('^c')))) AS first_text,
    _trimmed(COLUMNS('^c'))
  FROM _csv_fields(
    ['${file}'], separator := '${separator}', quote_mark := '"', skipped_lines := 1,
    fields := {c1: 'VARCHAR', c2: 'VARCHAR', c3: 'VARCHAR'}
  )
);

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "reference_carriers_landed_${run_id}" AS
SELECT * REPLACE (_line + rowid AS _line) FROM "reference_carriers_scanned_${run_id}" WHERE _file_number IS NOT NULL;

CREATE TEMPORARY TABLE "reference_carriers_judged_${run_id}" AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _as_varchar_3(code__text) AS code,
    _as_varchar_30(name__text) AS name,
    _as_decimal_4_1(max_kg__text) AS max_kg
  FROM "reference_carriers_landed_${run_id}"
),
-- Count each value's copies in this batch.
compared AS (
  SELECT *,
    COUNT(*) OVER (PARTITION BY code) AS code__copies
  FROM converted
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_malformed(_problem), _listed(CONCAT(
      CASE WHEN code__text IS NOT NULL AND code IS NULL THEN _not_varchar_3('code') END,
      CASE WHEN name__text IS NOT NULL AND name IS NULL THEN _not_varchar_30('name') END,
      CASE WHEN max_kg__text IS NOT NULL AND max_kg IS NULL THEN _not_decimal_4_1('max_kg') END,
      CASE WHEN code__text IS NULL THEN _failure('code', 'required', 'is empty, but required') END,
      CASE WHEN code IS NOT NULL AND code__copies > 1
        THEN _failure('code', 'unique', 'another row of this batch has the same value') END
    ))) AS _failures
  FROM compared
),
verdicts AS (SELECT *, '[' || _failures || ']' AS _errors FROM checked)
SELECT
  _file_number, _line, _errors, code, name, max_kg,
  CASE WHEN _errors IS NOT NULL THEN [
    _file, _raw, code__text, name__text, max_kg__text
  ] END AS _texts
FROM verdicts;

FROM _count_scanned("reference_carriers_scanned_${run_id}");
FROM _count_verdicts("reference_carriers_judged_${run_id}");
-- Shared: ledger

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Shared: register, forget
CREATE SCHEMA IF NOT EXISTS reference;

CREATE TABLE IF NOT EXISTS reference.carriers (
  code VARCHAR(3),
  name VARCHAR(30),
  max_kg DECIMAL(4, 1)
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS reference.carriers_rejects (
  code VARCHAR,
  name VARCHAR,
  max_kg VARCHAR,
  _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR, _resolved_by VARCHAR
);

-- Shared: claim

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO reference.carriers_rejects (code, name, max_kg, _run_id, _job, _file, _line, _raw, _errors)
SELECT
  _texts[3], _texts[4], _texts[5],
  '${run_id}', 'reference.carriers', _texts[1], _line, _texts[2], _errors
FROM "reference_carriers_judged_${run_id}"
WHERE _errors IS NOT NULL;

UPDATE reference.carriers_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN (VALUES ('${lot}'));

-- Empty the target.
DELETE FROM reference.carriers;

-- Add the good rows.
INSERT INTO reference.carriers (code, name, max_kg)
SELECT source.code, source.name, source.max_kg
FROM "reference_carriers_judged_${run_id}" AS source
WHERE source._errors IS NULL;

-- Shared: forget_files, record_files, record_load, record_run
COMMIT;
-- Shared: clean_up_landed
