-- stage, for snowflake. Compiled by Loadstone from jobs/stage.yml.
-- Appends az://lake/orders/*.parquet to public.orders.
-- Reads each file once.
-- Takes only the listed columns.
-- Bad rows go to public.orders_rejects. The project is site.
-- Also set: source.connection "lake", source.stage "raw.lake/orders".
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as defining functions would need a grant: see compile --expand.

CREATE SCHEMA IF NOT EXISTS _loadstone DEFAULT_DDL_COLLATION = '';

CREATE TEMPORARY TABLE _loadstone."STAGE_ARRIVING_${run_id}" (
  _path VARCHAR,
  _line BIGINT,
  c1 VARCHAR,
  c2 VARCHAR
);

-- Snowflake reads the files where they are, and leaves them there.
COPY INTO _loadstone."STAGE_ARRIVING_${run_id}"
FROM (
  SELECT
    METADATA$FILENAME,
    METADATA$FILE_ROW_NUMBER,
    $1:"id"::VARCHAR,
    $1:"day"::VARCHAR
  FROM @raw.lake/orders/
)
FILES = ('${path_in_stage}')
FILE_FORMAT = (TYPE = PARQUET USE_LOGICAL_TYPE = TRUE BINARY_AS_TEXT = FALSE NULL_IF = ('\uFDD0'))
ON_ERROR = ABORT_STATEMENT
PURGE = FALSE;

-- Every value lands as text, with its file and row.
CREATE TEMPORARY TABLE _loadstone."STAGE_LANDED_${run_id}" AS
SELECT
  CAST(files._file_number AS INTEGER) AS _file_number,
  CAST(files._file AS VARCHAR) AS _file,
  CAST(_line AS BIGINT) AS _line,
  CAST(NULL AS VARCHAR) AS _raw,
  CAST(NULL AS VARCHAR) AS _problem,
  c1 AS id__text,
  c2 AS day__text
FROM _loadstone."STAGE_ARRIVING_${run_id}" AS arriving
JOIN (SELECT 0 AS _file_number, '${file}' AS _file, '${path_in_stage}' AS _path) AS files
  ON REGEXP_SUBSTR(arriving._path, '[^/]*$') = files._path;

DROP TABLE IF EXISTS _loadstone."STAGE_ARRIVING_${run_id}";

CREATE TEMPORARY TABLE _loadstone."STAGE_JUDGED_${run_id}" AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _loadstone.as_integer(id__text) AS id,
    _loadstone.as_date(day__text) AS day
  FROM _loadstone."STAGE_LANDED_${run_id}"
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_loadstone.malformed(_problem), NULLIF(ARRAY_TO_STRING(ARRAY_CONSTRUCT_COMPACT(
      CASE WHEN id__text IS NOT NULL AND id IS NULL THEN _loadstone.not_integer('id') END,
      CASE WHEN day__text IS NOT NULL AND day IS NULL THEN _loadstone.not_date('day') END
    ), ', '), '')) AS _failures
  FROM converted
),
verdicts AS (SELECT *, '[' || _failures || ']' AS _errors FROM checked)
SELECT
  _file_number, _line, _errors,
  CASE WHEN _errors IS NOT NULL THEN _file END AS _file, CASE WHEN _errors IS NOT NULL THEN _raw END AS _raw,
  id, CASE WHEN _errors IS NOT NULL THEN id__text END AS id__text,
  day, CASE WHEN _errors IS NOT NULL THEN day__text END AS day__text
FROM verdicts;

-- Shared: count_landed, count_verdicts, ledger, register, forget
CREATE SCHEMA IF NOT EXISTS public;

CREATE TABLE IF NOT EXISTS public.orders (
  id INTEGER COMMENT 'loadstone: integer',
  day DATE
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS public.orders_rejects (
  id VARCHAR,
  day VARCHAR,
  _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT COMMENT 'loadstone: bigint', _errors VARCHAR,
  _raw VARCHAR, _resolved_by VARCHAR
);

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Shared: claim

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO public.orders_rejects (id, day, _run_id, _job, _file, _line, _raw, _errors)
SELECT
  id__text,
  day__text,
  '${run_id}', 'stage', _file, _line, _raw, _errors
FROM _loadstone."STAGE_JUDGED_${run_id}"
WHERE _errors IS NOT NULL;

UPDATE public.orders_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN ('${lot}');

-- Add the good rows.
INSERT INTO public.orders (id, day)
SELECT source.id, source.day FROM _loadstone."STAGE_JUDGED_${run_id}" AS source WHERE source._errors IS NULL;

-- Shared: record_files, record_load, record_run
COMMIT;
-- Shared: clean_up_in_place
