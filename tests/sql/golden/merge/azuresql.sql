-- merge, for azuresql. Compiled by Loadstone from jobs/merge.yml.
-- Merges items.csv into shop.items, by sku, and deletes the keys that it lacks.
-- Reads every file whenever the files or the job have changed.
-- Takes only the listed columns.
-- Bad rows go to shop.items_rejects. The project is site.
-- Also set: target.order_by ["changed"].
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as T-SQL has no temporary functions: see compile --expand.

-- Shared: land

WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _loadstone.as_varchar_20(sku__text) AS sku,
    name__text AS name,
    _loadstone.as_timestamp(changed__text) AS changed
  FROM _loadstone.[merge_landed_${run_id}]
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_loadstone.malformed(_problem), NULLIF(CONCAT_WS(CAST(N', ' AS NVARCHAR(MAX)),
      CASE WHEN sku__text IS NOT NULL AND sku IS NULL THEN _loadstone.not_varchar_20(N'sku') END,
      CASE WHEN changed__text IS NOT NULL AND changed IS NULL THEN _loadstone.not_timestamp(N'changed') END,
      CASE WHEN sku__text IS NULL THEN _loadstone.failure(N'sku', N'required', N'is empty, and a key cannot be') END
    ), N'')) AS _failures,
    CASE
      WHEN _problem IS NOT NULL OR (sku__text IS NOT NULL AND sku IS NULL)
      THEN N'a record''s key cannot be read, so `on_missing: delete` might delete its row'
    END AS _fatal
  FROM converted
),
verdicts AS (SELECT *, N'[' + _failures + N']' AS _errors FROM checked)
SELECT *
INTO [#merge_judged_${run_id}]
FROM (
  SELECT
    _file_number, _line, _fatal, _errors,
    CASE WHEN _errors IS NOT NULL THEN _file END AS _file, CASE WHEN _errors IS NOT NULL THEN _raw END AS _raw,
    sku, CASE WHEN _errors IS NOT NULL THEN sku__text END AS sku__text,
    name,
    changed, CASE WHEN _errors IS NOT NULL THEN changed__text END AS changed__text
  FROM verdicts
) AS work_rows;

-- Shared: count_landed, count_verdicts_fatal

-- The last good row of each key wins.
SELECT *
INTO [#merge_winners_${run_id}]
FROM (
  SELECT *
  FROM (
    SELECT
      _file_number, sku, name, changed,
      ROW_NUMBER() OVER (
        PARTITION BY sku COLLATE Latin1_General_100_BIN2, DATALENGTH(sku)
        ORDER BY changed DESC, _file_number DESC, _line DESC
      ) AS _rank
    FROM [#merge_judged_${run_id}]
    WHERE _errors IS NULL
  ) AS ranked
  WHERE _rank = 1
) AS work_rows;

-- Shared: ledger, register, forget
IF SCHEMA_ID(N'shop') IS NULL EXEC(N'CREATE SCHEMA shop');

-- Only where columns are made: note afresh the types that NVARCHAR does not tell.
DELETE FROM _loadstone.column_types WHERE table_name = N'shop.items';

INSERT INTO _loadstone.column_types
SELECT N'shop.items', N'sku', N'varchar';

IF OBJECT_ID(N'shop.items') IS NULL
CREATE TABLE shop.items (
  sku NVARCHAR(40) NOT NULL,
  name NVARCHAR(MAX) NULL,
  changed DATETIME2(6) NULL,
  INDEX ix_key CLUSTERED (sku)
);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'shop.items_rejects') IS NULL
CREATE TABLE shop.items_rejects (
  sku NVARCHAR(MAX) NULL,
  name NVARCHAR(MAX) NULL,
  changed NVARCHAR(MAX) NULL,
  _run_id NVARCHAR(40) NOT NULL,
  _job NVARCHAR(800) NOT NULL,
  _file NVARCHAR(4000) NULL,
  _line BIGINT NULL,
  _errors NVARCHAR(MAX) NULL,
  _raw NVARCHAR(MAX) NULL,
  _resolved_by NVARCHAR(40) NULL
);

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Shared: claim

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO shop.items_rejects (sku, name, changed, _run_id, _job, _file, _line, _raw, _errors)
SELECT
  sku__text,
  name,
  changed__text,
  N'${run_id}', N'merge', _file, _line, _raw, _errors
FROM [#merge_judged_${run_id}]
WHERE _errors IS NOT NULL;

UPDATE shop.items_rejects SET _resolved_by = N'${run_id}'
WHERE _resolved_by IS NULL
  AND _job + N' ' + _run_id + N' ' + COALESCE(_file, N'') COLLATE Latin1_General_100_BIN2 IN (N'${lot}');

-- The rows to write. The other good rows are superseded.
SELECT source._file_number AS file_number, COUNT_BIG(*) AS loaded
FROM [#merge_winners_${run_id}] AS source
WHERE NOT EXISTS (
    SELECT 1
    FROM shop.items AS target
    WHERE target.sku = source.sku COLLATE DATABASE_DEFAULT
      AND target.sku COLLATE Latin1_General_100_BIN2 = source.sku COLLATE Latin1_General_100_BIN2
      AND DATALENGTH(target.sku) = DATALENGTH(source.sku)
      AND CASE
        WHEN source.changed < target.changed OR (source.changed IS NULL AND target.changed IS NOT NULL)
        THEN 1
        ELSE 0
      END = 1
  )
GROUP BY source._file_number;

-- Delete the keys that the source lacks. A rejected row's key is not lacking.
DELETE FROM shop.items
WHERE NOT EXISTS (
  SELECT 1
  FROM [#merge_judged_${run_id}] AS source
  WHERE shop.items.sku = source.sku COLLATE DATABASE_DEFAULT
    AND shop.items.sku COLLATE Latin1_General_100_BIN2 = source.sku COLLATE Latin1_General_100_BIN2
    AND DATALENGTH(shop.items.sku) = DATALENGTH(source.sku)
);

-- Update the keys that the target has, and add the others.
MERGE INTO shop.items AS target
USING [#merge_winners_${run_id}] AS source
  ON target.sku = source.sku COLLATE DATABASE_DEFAULT
  AND target.sku COLLATE Latin1_General_100_BIN2 = source.sku COLLATE Latin1_General_100_BIN2
  AND DATALENGTH(target.sku) = DATALENGTH(source.sku)
WHEN MATCHED AND CASE
  WHEN source.changed < target.changed OR (source.changed IS NULL AND target.changed IS NOT NULL)
  THEN 1
  ELSE 0
END = 0 THEN UPDATE SET
  name = source.name,
  changed = source.changed
WHEN NOT MATCHED THEN INSERT (sku, name, changed)
VALUES (source.sku, source.name, source.changed);

-- Shared: forget_files, record_files, record_load, record_run
COMMIT;
-- Shared: clean_up_keyed
