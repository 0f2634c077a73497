-- suppliers, for synapse. Compiled by Loadstone from jobs/catalog/suppliers.yml.
-- The supplier directory, as the purchasing system exports it.
-- Replaces all rows of catalog.suppliers with data/catalog/suppliers.xml.
-- Reads every file whenever the files or the job have changed, with records "supplier".
-- Also takes the source's other columns, of which there is 1.
-- Bad rows go to catalog.suppliers_rejects. A file fails above 40% rejected. The project is garden_shop.
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as T-SQL has no temporary functions: see compile --expand.

-- Shared: land

CREATE TABLE [#suppliers_judged_${run_id}] WITH (DISTRIBUTION = ROUND_ROBIN, HEAP) AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _loadstone.as_integer(id__text) AS id,
    _loadstone.as_varchar_60(name__text) AS name,
    _loadstone.as_varchar_2(country__text) AS country,
    _loadstone.as_date(since__text) AS since
  FROM [#suppliers_landed_${run_id}]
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
      CASE WHEN id__text IS NOT NULL AND id IS NULL THEN _loadstone.not_integer(N'id') END,
      CASE WHEN name__text IS NOT NULL AND name IS NULL THEN _loadstone.not_varchar_60(N'name') END,
      CASE WHEN country__text IS NOT NULL AND country IS NULL THEN _loadstone.not_varchar_2(N'country') END,
      CASE WHEN since__text IS NOT NULL AND since IS NULL THEN _loadstone.not_date(N'since') END,
      CASE WHEN id__text IS NULL THEN _loadstone.failure(N'id', N'required', N'is empty, but required') END,
      CASE WHEN id IS NOT NULL AND id__copies > 1
        THEN _loadstone.failure(N'id', N'unique', N'another row of this batch has the same value') END,
      CASE WHEN country__text IS NULL THEN _loadstone.failure(N'country', N'required', N'is empty, but required') END
    ), N'')) AS _failures
  FROM compared
),
verdicts AS (SELECT *, N'[' + _failures + N']' AS _errors FROM checked)
SELECT
  _file_number, _line, _errors,
  CASE WHEN _errors IS NOT NULL THEN _file END AS _file, CASE WHEN _errors IS NOT NULL THEN _raw END AS _raw,
  id, CASE WHEN _errors IS NOT NULL THEN id__text END AS id__text,
  name, CASE WHEN _errors IS NOT NULL THEN name__text END AS name__text,
  country, CASE WHEN _errors IS NOT NULL THEN country__text END AS country__text,
  since, CASE WHEN _errors IS NOT NULL THEN since__text END AS since__text
FROM verdicts;

-- Shared: count_landed, count_verdicts, ledger, register, forget
IF SCHEMA_ID(N'catalog') IS NULL EXEC(N'CREATE SCHEMA catalog');

-- Only where columns are made: note afresh the types that NVARCHAR does not tell.
DELETE FROM _loadstone.column_types WHERE table_name = N'catalog.suppliers';

INSERT INTO _loadstone.column_types
SELECT N'catalog.suppliers', N'name', N'varchar'
UNION ALL SELECT N'catalog.suppliers', N'country', N'varchar';

IF OBJECT_ID(N'catalog.suppliers') IS NULL
CREATE TABLE catalog.suppliers (
  id INT NULL,
  name NVARCHAR(120) NULL,
  country NVARCHAR(4) NULL,
  since DATE NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'catalog.suppliers_rejects') IS NULL
CREATE TABLE catalog.suppliers_rejects (
  id NVARCHAR(MAX) NULL,
  name NVARCHAR(MAX) NULL,
  country NVARCHAR(MAX) NULL,
  since NVARCHAR(MAX) NULL,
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
INSERT INTO catalog.suppliers_rejects (id, name, country, since, _run_id, _job, _file, _line, _raw, _errors)
SELECT
  id__text,
  name__text,
  country__text,
  since__text,
  N'${run_id}', N'suppliers', _file, _line, _raw, _errors
FROM [#suppliers_judged_${run_id}]
WHERE _errors IS NOT NULL;

UPDATE catalog.suppliers_rejects SET _resolved_by = N'${run_id}'
WHERE _resolved_by IS NULL
  AND _job + N' ' + _run_id + N' ' + COALESCE(_file, N'') COLLATE Latin1_General_100_BIN2 IN (N'${lot}');

-- Empty the target.
DELETE FROM catalog.suppliers;

-- Add the good rows.
INSERT INTO catalog.suppliers (id, name, country, since)
SELECT source.id, source.name, source.country, source.since
FROM [#suppliers_judged_${run_id}] AS source
WHERE source._errors IS NULL;

-- Shared: forget_files, record_files, record_load, record_run
COMMIT;
-- Shared: clean_up
