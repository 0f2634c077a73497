-- stage, for spark. Compiled by Loadstone from jobs/stage.yml.
-- Appends az://lake/orders/*.parquet to default.orders.
-- Reads each file once.
-- Takes only the listed columns.
-- Bad rows go to default.orders_rejects. The project is site.
-- Also set: source.connection "lake", source.stage "https://lake.blob.core.windows.net/lake/orders".
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as not every Spark has SQL functions: see compile --expand.

CREATE SCHEMA IF NOT EXISTS _loadstone;

-- Every value lands as text, with its file and row.
CREATE TABLE _loadstone.`stage_landed_${run_id}` USING PARQUET AS
SELECT
  CAST(files._file_number AS INT) AS _file_number,
  CAST(files._file AS STRING) AS _file,
  CAST(arriving._metadata.row_index + 1 AS BIGINT) AS _line,
  CAST(NULL AS STRING) AS _raw,
  CAST(NULL AS STRING) AS _problem,
  id AS id__text,
  day AS day__text
FROM parquet.`https://lake.blob.core.windows.net/lake/orders/${path_in_stage}` AS arriving
JOIN (SELECT 0 AS _file_number, '${file}' AS _file, '${path_in_stage}' AS _path) AS files
  ON URL_DECODE(REPLACE(SUBSTRING_INDEX(arriving._metadata.file_path, '/', -1), '+', '%2B')) = files._path;

CREATE TABLE _loadstone.`stage_judged_${run_id}` USING PARQUET AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _as_integer(id__text) AS id,
    _as_date(day__text) AS day
  FROM _loadstone.`stage_landed_${run_id}`
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_malformed(_problem), NULLIF(CONCAT_WS(', ',
      CASE WHEN id__text IS NOT NULL AND id IS NULL THEN _not_integer('id') END,
      CASE WHEN day__text IS NOT NULL AND day IS NULL THEN _not_date('day') END
    ), '')) AS _failures
  FROM converted
),
verdicts AS (SELECT *, '[' || _failures || ']' AS _errors FROM checked)
SELECT
  _file_number, _line, _errors,
  CASE WHEN _errors IS NOT NULL THEN _file END AS _file, CASE WHEN _errors IS NOT NULL THEN _raw END AS _raw,
  id, CASE WHEN _errors IS NOT NULL THEN id__text END AS id__text,
  day, CASE WHEN _errors IS NOT NULL THEN day__text END AS day__text
FROM verdicts;

-- Shared: count_landed, count_verdicts, lock, ledger, check_version, forget
CREATE SCHEMA IF NOT EXISTS `default`;

CREATE TABLE IF NOT EXISTS `default`.orders (
  id INT,
  day DATE
)
USING DELTA;

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS `default`.orders_rejects (
  id STRING,
  day STRING,
  _run_id STRING, _job STRING, _file STRING, _line BIGINT, _errors STRING, _raw STRING, _resolved_by STRING
)
USING DELTA;

-- Spark reports no rows written, so count the target's.
SELECT COUNT(*) AS rows FROM `default`.orders AS target;

-- Shared: record_intent

-- Add the good rows.
INSERT INTO `default`.orders (id, day)
SELECT source.id, source.day FROM _loadstone.`stage_judged_${run_id}` AS source WHERE source._errors IS NULL;

-- Spark reports no rows written, so count the target's.
SELECT COUNT(*) AS rows FROM `default`.orders AS target;

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO `default`.orders_rejects (id, day, _run_id, _job, _file, _line, _raw, _errors)
SELECT
  id__text,
  day__text,
  '${run_id}', 'stage', _file, _line, _raw, _errors
FROM _loadstone.`stage_judged_${run_id}`
WHERE _errors IS NOT NULL;

UPDATE `default`.orders_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN ('${lot}');

-- The reject table must have taken each of those rows.
SELECT COUNT(*) AS rows FROM `default`.orders_rejects WHERE _run_id = '${run_id}' AND _job = 'stage';

-- Shared: record_files, record_load, claim, record_run, drop_intent, unlock, clean_up_in_place
