-- reference.depots, for duckdb. Compiled by Loadstone from jobs/reference.yml.
-- Code lists from the old Oracle system, typed by its metadata.
-- Replaces all rows of reference.depots with data/reference/depots.csv.
-- Reads every file whenever the files or the job have changed.
-- Takes only the listed columns.
-- Bad rows go to reference.depots_rejects. A file fails above 40% rejected. The project is garden_shop.
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.

-- The records as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY TABLE "reference_depots_scanned_${run_id}" AS
SELECT
  CASE WHEN first_text IS NOT NULL THEN 0 END AS _file_number,
  '${file}' AS _file, CAST(2 AS BIGINT) AS _line, CAST(NULL AS VARCHAR) AS _raw, CAST(NULL AS VARCHAR) AS _problem,
  c1 AS id__text,
  c2 AS town__text,
  c3 AS opened__text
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
CREATE TEMPORARY VIEW "reference_depots_landed_${run_id}" AS
SELECT * REPLACE (_line + rowid AS _line) FROM "reference_depots_scanned_${run_id}" WHERE _file_number IS NOT NULL;

CREATE TEMPORARY TABLE "reference_depots_judged_${run_id}" AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _as_decimal_3_0(id__text) AS id,
    _as_varchar_20(town__text) AS town,
    _as_timestamp(opened__text) AS opened
  FROM "reference_depots_landed_${run_id}"
),
-- Count each value's copies in this batch.
compared AS (
  SELECT *,
    COUNT(*) OVER (PARTITION BY id) AS id__copies
  FROM converted
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_malformed(_problem), _listed(CONCAT(
      CASE WHEN id__text IS NOT NULL AND id IS NULL THEN _not_decimal_3_0('id') END,
      CASE WHEN town__text IS NOT NULL AND town IS NULL THEN _not_varchar_20('town') END,
      CASE WHEN opened__text IS NOT NULL AND opened IS NULL THEN _not_timestamp('opened') END,
      CASE WHEN id__text IS NULL THEN _failure('id', 'required', 'is empty, but required') END,
      CASE WHEN id IS NOT NULL AND id__copies > 1
        THEN _failure('id', 'unique', 'another row of this batch has the same value') END
    ))) AS _failures
  FROM compared
),
verdicts AS (SELECT *, '[' || _failures || ']' AS _errors FROM checked)
SELECT
  _file_number, _line, _errors, id, town, opened,
  CASE WHEN _errors IS NOT NULL THEN [
    _file, _raw, id__text, town__text, opened__text
  ] END AS _texts
FROM verdicts;

FROM _count_scanned("reference_depots_scanned_${run_id}");
FROM _count_verdicts("reference_depots_judged_${run_id}");
-- Shared: ledger

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Shared: register, forget
CREATE SCHEMA IF NOT EXISTS reference;

CREATE TABLE IF NOT EXISTS reference.depots (
  id DECIMAL(3, 0),
  town VARCHAR(20),
  opened TIMESTAMP
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS reference.depots_rejects (
  id VARCHAR,
  town VARCHAR,
  opened VARCHAR,
  _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR, _resolved_by VARCHAR
);

-- Shared: claim

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO reference.depots_rejects (id, town, opened, _run_id, _job, _file, _line, _raw, _errors)
SELECT
  _texts[3], _texts[4], _texts[5],
  '${run_id}', 'reference.depots', _texts[1], _line, _texts[2], _errors
FROM "reference_depots_judged_${run_id}"
WHERE _errors IS NOT NULL;

UPDATE reference.depots_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN (VALUES ('${lot}'));

-- Empty the target.
DELETE FROM reference.depots;

-- Add the good rows.
INSERT INTO reference.depots (id, town, opened)
SELECT source.id, source.town, source.opened
FROM "reference_depots_judged_${run_id}" AS source
WHERE source._errors IS NULL;

-- Shared: forget_files, record_files, record_load, record_run
COMMIT;
-- Shared: clean_up_landed
