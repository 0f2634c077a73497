-- reference.carriers, for synapse. Compiled by Loadstone from jobs/reference.yml.
-- Code lists from the old Oracle system, typed by its metadata.
-- Replaces all rows of reference.carriers with data/reference/carriers.csv.
-- Reads every file whenever the files or the job have changed.
-- Takes only the listed columns.
-- Bad rows go to reference.carriers_rejects. A file fails above 40% rejected. The project is garden_shop.
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as T-SQL has no temporary functions: see compile --expand.

-- Shared: land

CREATE TABLE [#reference_carriers_judged_${run_id}] WITH (DISTRIBUTION = ROUND_ROBIN, HEAP) AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _loadstone.as_varchar_3(code__text) AS code,
    _loadstone.as_varchar_30(name__text) AS name,
    _loadstone.as_decimal_4_1(max_kg__text) AS max_kg
  FROM [#reference_carriers_landed_${run_id}]
),
-- Count each value's copies in this batch.
compared AS (
  SELECT *,
    COUNT_BIG(*) OVER (PARTITION BY code COLLATE Latin1_General_100_BIN2, DATALENGTH(code)) AS code__copies
  FROM converted
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_loadstone.malformed(_problem), NULLIF(CONCAT_WS(CAST(N', ' AS NVARCHAR(MAX)),
      CASE WHEN code__text IS NOT NULL AND code IS NULL THEN _loadstone.not_varchar_3(N'code') END,
      CASE WHEN name__text IS NOT NULL AND name IS NULL THEN _loadstone.not_varchar_30(N'name') END,
      CASE WHEN max_kg__text IS NOT NULL AND max_kg IS NULL THEN _loadstone.not_decimal_4_1(N'max_kg') END,
      CASE WHEN code__text IS NULL THEN _loadstone.failure(N'code', N'required', N'is empty, but required') END,
      CASE WHEN code IS NOT NULL AND code__copies > 1
        THEN _loadstone.failure(N'code', N'unique', N'another row of this batch has the same value') END
    ), N'')) AS _failures
  FROM compared
),
verdicts AS (SELECT *, N'[' + _failures + N']' AS _errors FROM checked)
SELECT
  _file_number, _line, _errors,
  CASE WHEN _errors IS NOT NULL THEN _file END AS _file, CASE WHEN _errors IS NOT NULL THEN _raw END AS _raw,
  code, CASE WHEN _errors IS NOT NULL THEN code__text END AS code__text,
  name, CASE WHEN _errors IS NOT NULL THEN name__text END AS name__text,
  max_kg, CASE WHEN _errors IS NOT NULL THEN max_kg__text END AS max_kg__text
FROM verdicts;

-- Shared: count_landed, count_verdicts, ledger, register, forget
IF SCHEMA_ID(N'reference') IS NULL EXEC(N'CREATE SCHEMA reference');

-- Only where columns are made: note afresh the types that NVARCHAR does not tell.
DELETE FROM _loadstone.column_types WHERE table_name = N'reference.carriers';

INSERT INTO _loadstone.column_types
SELECT N'reference.carriers', N'code', N'varchar'
UNION ALL SELECT N'reference.carriers', N'name', N'varchar';

IF OBJECT_ID(N'reference.carriers') IS NULL
CREATE TABLE reference.carriers (
  code NVARCHAR(6) NULL,
  name NVARCHAR(60) NULL,
  max_kg DECIMAL(4, 1) NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, CLUSTERED COLUMNSTORE INDEX);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'reference.carriers_rejects') IS NULL
CREATE TABLE reference.carriers_rejects (
  code NVARCHAR(MAX) NULL,
  name NVARCHAR(MAX) NULL,
  max_kg NVARCHAR(MAX) NULL,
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
INSERT INTO reference.carriers_rejects (code, name, max_kg, _run_id, _job, _file, _line, _raw, _errors)
SELECT
  code__text,
  name__text,
  max_kg__text,
  N'${run_id}', N'reference.carriers', _file, _line, _raw, _errors
FROM [#reference_carriers_judged_${run_id}]
WHERE _errors IS NOT NULL;

UPDATE reference.carriers_rejects SET _resolved_by = N'${run_id}'
WHERE _resolved_by IS NULL
  AND _job + N' ' + _run_id + N' ' + COALESCE(_file, N'') COLLATE Latin1_General_100_BIN2 IN (N'${lot}');

-- Empty the target.
DELETE FROM reference.carriers;

-- Add the good rows.
INSERT INTO reference.carriers (code, name, max_kg)
SELECT source.code, source.name, source.max_kg
FROM [#reference_carriers_judged_${run_id}] AS source
WHERE source._errors IS NULL;

-- Shared: forget_files, record_files, record_load, record_run
COMMIT;
-- Shared: clean_up
