-- reference.depots, for synapse. Compiled by Loadstone from jobs/reference.yml.
-- Code lists from the old Oracle system, typed by its metadata.
-- Replaces all rows of reference.depots with data/reference/depots.csv.
-- Reads every file whenever the files or the job have changed.
-- Takes only the listed columns.
-- Bad rows go to reference.depots_rejects. A file fails above 40% rejected. The project is garden_shop.
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as T-SQL has no temporary functions: see compile --expand.

-- Shared: land

CREATE TABLE [#reference_depots_judged_${run_id}] WITH (DISTRIBUTION = ROUND_ROBIN, HEAP) AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _loadstone.as_decimal_3_0(id__text) AS id,
    _loadstone.as_varchar_20(town__text) AS town,
    _loadstone.as_timestamp(opened__text) AS opened
  FROM [#reference_depots_landed_${run_id}]
),
-- Count each value's copies in this batch.
compared AS (
  SELECT *,
    COUNT_BIG(*) OVER (PARTITION BY id) AS id__copies
  FROM converted
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_loadstone.malformed(_problem), NULLIF(CONCAT_WS(CAST(N', ' AS NVARCHAR(MAX)),
      CASE WHEN id__text IS NOT NULL AND id IS NULL THEN _loadstone.not_decimal_3_0(N'id') END,
      CASE WHEN town__text IS NOT NULL AND town IS NULL THEN _loadstone.not_varchar_20(N'town') END,
      CASE WHEN opened__text IS NOT NULL AND opened IS NULL THEN _loadstone.not_timestamp(N'opened') END,
      CASE WHEN id__text IS NULL THEN _loadstone.failure(N'id', N'required', N'is empty, but required') END,
      CASE WHEN id IS NOT NULL AND id__copies > 1
        THEN _loadstone.failure(N'id', N'unique', N'another row of this batch has the same value') END
    ), N'')) AS _failures
  FROM compared
),
verdicts AS (SELECT *, N'[' + _failures + N']' AS _errors FROM checked)
SELECT
  _file_number, _line, _errors,
  CASE WHEN _errors IS NOT NULL THEN _file END AS _file, CASE WHEN _errors IS NOT NULL THEN _raw END AS _raw,
  id, CASE WHEN _errors IS NOT NULL THEN id__text END AS id__text,
  town, CASE WHEN _errors IS NOT NULL THEN town__text END AS town__text,
  opened, CASE WHEN _errors IS NOT NULL THEN opened__text END AS opened__text
FROM verdicts;

-- Shared: count_landed, count_verdicts, ledger, register, forget
IF SCHEMA_ID(N'reference') IS NULL EXEC(N'CREATE SCHEMA reference');

-- Only where columns are made: note afresh the types that NVARCHAR does not tell.
DELETE FROM _loadstone.column_types WHERE table_name = N'reference.depots';

INSERT INTO _loadstone.column_types
SELECT N'reference.depots', N'town', N'varchar';

IF OBJECT_ID(N'reference.depots') IS NULL
CREATE TABLE reference.depots (
  id DECIMAL(3, 0) NULL,
  town NVARCHAR(40) NULL,
  opened DATETIME2(6) NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, CLUSTERED COLUMNSTORE INDEX);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'reference.depots_rejects') IS NULL
CREATE TABLE reference.depots_rejects (
  id NVARCHAR(MAX) NULL,
  town NVARCHAR(MAX) NULL,
  opened NVARCHAR(MAX) NULL,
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
INSERT INTO reference.depots_rejects (id, town, opened, _run_id, _job, _file, _line, _raw, _errors)
SELECT
  id__text,
  town__text,
  opened__text,
  N'${run_id}', N'reference.depots', _file, _line, _raw, _errors
FROM [#reference_depots_judged_${run_id}]
WHERE _errors IS NOT NULL;

UPDATE reference.depots_rejects SET _resolved_by = N'${run_id}'
WHERE _resolved_by IS NULL
  AND _job + N' ' + _run_id + N' ' + COALESCE(_file, N'') COLLATE Latin1_General_100_BIN2 IN (N'${lot}');

-- Empty the target.
DELETE FROM reference.depots;

-- Add the good rows.
INSERT INTO reference.depots (id, town, opened)
SELECT source.id, source.town, source.opened
FROM [#reference_depots_judged_${run_id}] AS source
WHERE source._errors IS NULL;

-- Shared: forget_files, record_files, record_load, record_run
COMMIT;
-- Shared: clean_up
