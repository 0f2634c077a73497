-- suppliers, for duckdb. Compiled by Loadstone from jobs/catalog/suppliers.yml.
-- The supplier directory, as the purchasing system exports it.
-- Replaces all rows of catalog.suppliers with data/catalog/suppliers.xml.
-- Reads every file whenever the files or the job have changed, with records "supplier".
-- Also takes the source's other columns, of which there is 1.
-- Bad rows go to catalog.suppliers_rejects. A file fails above 40% rejected. The project is garden_shop.
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.

-- The records as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY TABLE "suppliers_scanned_${run_id}" AS
SELECT
  CAST(cells[1] AS INTEGER) AS _file_number,
  '${file}' AS _file, CAST(cells[2] AS BIGINT) AS _line, cells[3] AS _raw, cells[4] AS _problem,
  cells[5] AS id__text,
  cells[6] AS name__text,
  cells[7] AS country__text,
  cells[8] AS since__text
FROM read_json(
  ['${staged_part}'],
  columns = {cells: 'VARCHAR[]'}, format = 'newline_delimited', records = false,
  maximum_object_size = 1048576, hive_partitioning = false
);

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "suppliers_landed_${run_id}" AS
SELECT * REPLACE (_line + rowid AS _line) FROM "suppliers_scanned_${run_id}" WHERE _file_number IS NOT NULL;

CREATE TEMPORARY TABLE "suppliers_judged_${run_id}" AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _as_integer(id__text) AS id,
    _as_varchar_60(name__text) AS name,
    _as_varchar_2(country__text) AS country,
    _as_date(since__text) AS since
  FROM "suppliers_landed_${run_id}"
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
      CASE WHEN id__text IS NOT NULL AND id IS NULL THEN _not_integer('id') END,
      CASE WHEN name__text IS NOT NULL AND name IS NULL THEN _not_varchar_60('name') END,
      CASE WHEN country__text IS NOT NULL AND country IS NULL THEN _not_varchar_2('country') END,
      CASE WHEN since__text IS NOT NULL AND since IS NULL THEN _not_date('since') END,
      CASE WHEN id__text IS NULL THEN _failure('id', 'required', 'is empty, but required') END,
      CASE WHEN id IS NOT NULL AND id__copies > 1
        THEN _failure('id', 'unique', 'another row of this batch has the same value') END,
      CASE WHEN country__text IS NULL THEN _failure('country', 'required', 'is empty, but required') END
    ))) AS _failures
  FROM compared
),
verdicts AS (SELECT *, '[' || _failures || ']' AS _errors FROM checked)
SELECT
  _file_number, _line, _errors, id, name, country, since,
  CASE WHEN _errors IS NOT NULL THEN [
    _file, _raw, id__text, name__text, country__text, since__text
  ] END AS _texts
FROM verdicts;

FROM _count_scanned("suppliers_scanned_${run_id}");
FROM _count_verdicts("suppliers_judged_${run_id}");
-- Shared: ledger

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Shared: register, forget
CREATE SCHEMA IF NOT EXISTS catalog;

CREATE TABLE IF NOT EXISTS catalog.suppliers (
  id INTEGER,
  name VARCHAR(60),
  country VARCHAR(2),
  since DATE
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS catalog.suppliers_rejects (
  id VARCHAR,
  name VARCHAR,
  country VARCHAR,
  since VARCHAR,
  _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR, _resolved_by VARCHAR
);

-- Shared: claim

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO catalog.suppliers_rejects (id, name, country, since, _run_id, _job, _file, _line, _raw, _errors)
SELECT
  _texts[3], _texts[4], _texts[5], _texts[6],
  '${run_id}', 'suppliers', _texts[1], _line, _texts[2], _errors
FROM "suppliers_judged_${run_id}"
WHERE _errors IS NOT NULL;

UPDATE catalog.suppliers_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN (VALUES ('${lot}'));

-- Empty the target.
DELETE FROM catalog.suppliers;

-- Add the good rows.
INSERT INTO catalog.suppliers (id, name, country, since)
SELECT source.id, source.name, source.country, source.since
FROM "suppliers_judged_${run_id}" AS source
WHERE source._errors IS NULL;

-- Shared: forget_files, record_files, record_load, record_run
COMMIT;
-- Shared: clean_up_landed
