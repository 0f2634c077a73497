-- stage, for synapse. Compiled by Loadstone from jobs/stage.yml.
-- Appends az://lake/orders/*.parquet to dbo.orders.
-- Reads each file once.
-- Takes only the listed columns.
-- Bad rows go to dbo.orders_rejects. The project is site.
-- Also set: source.connection "lake", source.stage "https://lake.blob.core.windows.net/lake/orders".
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as T-SQL has no temporary functions: see compile --expand.

CREATE TABLE [#stage_arriving_${run_id}] (
  c1 NVARCHAR(MAX) NULL,
  c2 NVARCHAR(MAX) NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

-- The pool reads each file where it is.
COPY INTO [#stage_arriving_${run_id}]
FROM 'https://lake.blob.core.windows.net/lake/orders/${path_in_stage}'
WITH (FILE_TYPE = 'PARQUET');

-- Every value lands as text, with its file.
CREATE TABLE [#stage_landed_${run_id}] WITH (DISTRIBUTION = ROUND_ROBIN, HEAP) AS
SELECT
  CAST(files._file_number AS INT) AS _file_number,
  CAST(files._file AS NVARCHAR(MAX)) AS _file,
  CAST(NULL AS BIGINT) AS _line,
  CAST(NULL AS NVARCHAR(MAX)) AS _raw,
  CAST(NULL AS NVARCHAR(MAX)) AS _problem,
  CAST(c1 AS NVARCHAR(MAX)) AS id__text,
  CAST(c2 AS NVARCHAR(MAX)) AS day__text
FROM [#stage_arriving_${run_id}]
CROSS JOIN (SELECT 0 AS _file_number, N'${file}' AS _file, N'${path_in_stage}' AS _path) AS files;

IF OBJECT_ID(N'tempdb..[#stage_arriving_${run_id}]') IS NOT NULL DROP TABLE [#stage_arriving_${run_id}];

CREATE TABLE [#stage_judged_${run_id}] WITH (DISTRIBUTION = ROUND_ROBIN, HEAP) AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _loadstone.as_integer(id__text) AS id,
    _loadstone.as_date(day__text) AS day
  FROM [#stage_landed_${run_id}]
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_loadstone.malformed(_problem), NULLIF(CONCAT_WS(CAST(N', ' AS NVARCHAR(MAX)),
      CASE WHEN id__text IS NOT NULL AND id IS NULL THEN _loadstone.not_integer(N'id') END,
      CASE WHEN day__text IS NOT NULL AND day IS NULL THEN _loadstone.not_date(N'day') END
    ), N'')) AS _failures
  FROM converted
),
verdicts AS (SELECT *, N'[' + _failures + N']' AS _errors FROM checked)
SELECT
  _file_number, _line, _errors,
  CASE WHEN _errors IS NOT NULL THEN _file END AS _file, CASE WHEN _errors IS NOT NULL THEN _raw END AS _raw,
  id, CASE WHEN _errors IS NOT NULL THEN id__text END AS id__text,
  day, CASE WHEN _errors IS NOT NULL THEN day__text END AS day__text
FROM verdicts;

-- Shared: count_landed, count_verdicts, ledger, register, forget
IF SCHEMA_ID(N'dbo') IS NULL EXEC(N'CREATE SCHEMA dbo');

-- Only where columns are made: note afresh the types that NVARCHAR does not tell.
DELETE FROM _loadstone.column_types WHERE table_name = N'dbo.orders';

IF OBJECT_ID(N'dbo.orders') IS NULL
CREATE TABLE dbo.orders (
  id INT NULL,
  day DATE NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, CLUSTERED COLUMNSTORE INDEX);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'dbo.orders_rejects') IS NULL
CREATE TABLE dbo.orders_rejects (
  id NVARCHAR(MAX) NULL,
  day NVARCHAR(MAX) NULL,
  _run_id NVARCHAR(40) NOT NULL,
  _job NVARCHAR(800) NOT NULL,
  _file NVARCHAR(4000) NULL,
  _line BIGINT NULL,
  _errors NVARCHAR(MAX) NULL,
  _raw NVARCHAR(MAX) NULL,
  _resolved_by NVARCHAR(40) NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Shared: claim

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO dbo.orders_rejects (id, day, _run_id, _job, _file, _line, _raw, _errors)
SELECT
  id__text,
  day__text,
  N'${run_id}', N'stage', _file, _line, _raw, _errors
FROM [#stage_judged_${run_id}]
WHERE _errors IS NOT NULL;

UPDATE dbo.orders_rejects SET _resolved_by = N'${run_id}'
WHERE _resolved_by IS NULL
  AND _job + N' ' + _run_id + N' ' + COALESCE(_file, N'') COLLATE Latin1_General_100_BIN2 IN (N'${lot}');

-- Add the good rows.
INSERT INTO dbo.orders (id, day)
SELECT source.id, source.day FROM [#stage_judged_${run_id}] AS source WHERE source._errors IS NULL;

-- Shared: record_files, record_load, record_run
COMMIT;
-- Shared: clean_up_in_place
