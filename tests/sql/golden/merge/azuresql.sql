-- merge, for azuresql. Compiled by Loadstone from jobs/merge.yml.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

IF SCHEMA_ID(N'_loadstone') IS NULL EXEC(N'CREATE SCHEMA [_loadstone]');

-- The day's files as text, with each record's file and line.
CREATE TABLE [_loadstone].[merge_landed_${run_id}] (
  [_file_number] INT NULL,
  [_file] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_line] BIGINT NULL,
  [_raw] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_problem] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [sku__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [name__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [changed__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL
);

-- The driver's bulk insert sends the rows, on a connection of its own.
INSERT BULK [_loadstone].[merge_landed_${run_id}] (
  [_file_number] INT, [_file] NVARCHAR(MAX), [_line] BIGINT, [_raw] NVARCHAR(MAX),
  [_problem] NVARCHAR(MAX), [sku__text] NVARCHAR(MAX), [name__text] NVARCHAR(MAX),
  [changed__text] NVARCHAR(MAX)
);

-- ==== Judge =================================================================

-- Convert and check every row.
WITH
-- Values that `converted` reads more than once.
before_converted_1 AS (
  SELECT
    *,
    CASE
      WHEN DATALENGTH([changed__text]) <= 4000
      THEN CAST([changed__text] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [changed__short]
  FROM [_loadstone].[merge_landed_${run_id}]
),
-- Values that `converted` reads more than once.
before_converted_2 AS (
  SELECT
    *,
    CASE
      WHEN [changed__short] LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]'
      THEN N'00:00'
      WHEN [changed__short] LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9][T ]%'
      THEN SUBSTRING([changed__short], 12, 2000)
    END AS [changed__clock]
  FROM before_converted_1
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CAST(CASE WHEN LEN([sku__text] COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 20 THEN [sku__text] END AS NVARCHAR(40)) AS [sku],
    [name__text] AS [name],
    CASE
      WHEN [changed__clock] LIKE N'[0-2][0-9]:[0-5][0-9]'
      OR [changed__clock] LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9]'
      OR (
        [changed__clock] LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9].[0-9]%'
        AND [changed__clock] NOT LIKE N'%.%[^0-9]%'
        AND PATINDEX(N'%[^0]%', SUBSTRING([changed__clock], 16, 2000)) = 0
      )
      THEN TRY_CAST(LEFT([changed__short], 10) + N' ' + LEFT([changed__clock], 15) AS DATETIME2(6))
    END AS [changed]
  FROM before_converted_2
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    CASE
      WHEN [_problem] IS NOT NULL
      THEN N'{"column": null, "rule": "malformed", "message": ' + [_problem] + N'}'
      ELSE NULLIF(
        CONCAT_WS(
          CAST(N', ' AS NVARCHAR(MAX)),
          CASE
            WHEN [sku__text] IS NOT NULL AND [sku] IS NULL
            THEN N'{"column": "sku", "rule": "length", "message": "longer than 20 characters"}'
          END,
          CASE
            WHEN [changed__text] IS NOT NULL AND [changed] IS NULL
            THEN N'{"column": "changed", "rule": "type", "message": "not a timestamp like 2024-01-31 13:45:00.123456, with no offset"}'
          END,
          CASE
            WHEN [sku__text] IS NULL
            THEN N'{"column": "sku", "rule": "required", "message": "is empty, and a key cannot be"}'
          END
        ),
        N''
      )
    END AS [_failures],
    CASE
      WHEN [_problem] IS NOT NULL OR ([sku__text] IS NOT NULL AND [sku] IS NULL)
      THEN N'a record''s key cannot be read, so `on_missing: delete` might delete its row'
    END AS [_fatal]
  FROM converted
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    N'[' + [_failures] + N']' AS [_errors]
  FROM checked
)
SELECT *
INTO [#merge_judged_${run_id}]
FROM (
  SELECT
    [_file_number],
    [_line],
    [sku],
    [name],
    [changed],
    [_fatal],
    [_errors],
    CASE WHEN [_errors] IS NOT NULL THEN [_file] END AS [_file],
    CASE WHEN [_errors] IS NOT NULL THEN [_raw] END AS [_raw],
    CASE WHEN [_errors] IS NOT NULL THEN [sku__text] END AS [sku__text],
    CASE WHEN [_errors] IS NOT NULL THEN [changed__text] END AS [changed__text]
  FROM verdicts
) AS work_rows;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT_BIG(*) AS [records]
FROM [_loadstone].[merge_landed_${run_id}];

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  [_file_number] AS [file_number],
  COUNT_BIG(*) AS [read],
  COUNT_BIG(CASE WHEN [_errors] IS NULL THEN 1 END) AS [accepted],
  COUNT_BIG(CASE WHEN [_errors] IS NOT NULL THEN 1 END) AS [rejected],
  MIN([_fatal]) AS [fatal],
  MIN(CASE WHEN [_fatal] IS NOT NULL THEN [_line] END) AS [fatal_line]
FROM [#merge_judged_${run_id}]
GROUP BY
  [_file_number];

-- The last good row of each key wins.
WITH
-- Number each key's good rows, latest first.
ranked AS (
  SELECT
    [_file_number],
    [sku],
    [name],
    [changed],
    ROW_NUMBER() OVER (
      PARTITION BY [sku] COLLATE Latin1_General_100_BIN2, DATALENGTH([sku])
      ORDER BY [changed] DESC, [_file_number] DESC, [_line] DESC
    ) AS [_rank]
  FROM [#merge_judged_${run_id}]
  WHERE
    [_errors] IS NULL
)
SELECT *
INTO [#merge_winners_${run_id}]
FROM (
  SELECT
    *
  FROM ranked
  WHERE
    [_rank] = 1
) AS work_rows;

-- ==== The ledger, which is the same for every job ===========================

IF SCHEMA_ID(N'_loadstone') IS NULL EXEC(N'CREATE SCHEMA [_loadstone]');

IF OBJECT_ID(N'[_loadstone].[targets]') IS NULL
CREATE TABLE [_loadstone].[targets] (
  [table_name] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, [version] BIGINT NULL,
  [cleared_version] BIGINT NULL
);

IF OBJECT_ID(N'[_loadstone].[loads]') IS NULL
CREATE TABLE [_loadstone].[loads] (
  [project] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [job] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [table_name] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, [version] BIGINT NULL,
  [run_id] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [job_hash] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [watermark_column] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [watermark] NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL,
  [column_paths] NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL,
  [rules_hash] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, [total_files] BIGINT NULL,
  [total_rows] BIGINT NULL, [boundary_columns] NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL
);

IF OBJECT_ID(N'[_loadstone].[files]') IS NULL
CREATE TABLE [_loadstone].[files] (
  [project] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [job] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [table_name] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, [version] BIGINT NULL,
  [run_id] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [path] NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL,
  [content_hash] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [stamp] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [location] NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL
);

IF OBJECT_ID(N'[_loadstone].[runs]') IS NULL
CREATE TABLE [_loadstone].[runs] (
  [run_id] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [project] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [job] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [status] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, [started_at] DATETIME2(6) NULL,
  [seconds] FLOAT NULL, [read] BIGINT NULL, [loaded] BIGINT NULL, [rejected] BIGINT NULL,
  [filtered] BIGINT NULL, [superseded] BIGINT NULL, [withheld] BIGINT NULL, [nulled] BIGINT NULL,
  [flagged] BIGINT NULL, [message] NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL,
  [reject_table] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, [reject_format] INT NULL,
  [made_rejects] INT NULL
);

IF OBJECT_ID(N'[_loadstone].[boundary]') IS NULL
CREATE TABLE [_loadstone].[boundary] (
  [project] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [job] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [table_name] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, [version] BIGINT NULL,
  [run_id] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [fingerprint] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, [copies] BIGINT NULL
);

IF OBJECT_ID(N'[_loadstone].[post_sql]') IS NULL
CREATE TABLE [_loadstone].[post_sql] (
  [project] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [job] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [table_name] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, [version] BIGINT NULL,
  [run_id] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [vars] NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL, [attempt] INT NULL,
  [done] NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL,
  [message] NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL
);

IF OBJECT_ID(N'[_loadstone].[format]') IS NULL
CREATE TABLE [_loadstone].[format] (
  [version] INT NULL
);

INSERT INTO [_loadstone].[format] ([version])
SELECT 2
WHERE NOT EXISTS (SELECT 1 FROM [_loadstone].[format]);

-- ==== Prepare ===============================================================

INSERT INTO [_loadstone].[targets] ([table_name], [version], [cleared_version])
SELECT N'shop.items', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM [_loadstone].[targets] WHERE [table_name] = N'shop.items');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE [_loadstone].[targets] SET [cleared_version] = [version]
WHERE [table_name] = N'shop.items' AND [version] = N'${version}';

IF SCHEMA_ID(N'shop') IS NULL EXEC(N'CREATE SCHEMA [shop]');

-- The target, from the effective schema.
IF OBJECT_ID(N'[shop].[items]') IS NULL
CREATE TABLE [shop].[items] (
  [sku] NVARCHAR(40) NULL CONSTRAINT [loadstone_varchar_372739e8c57d_${run_id}] DEFAULT NULL,
  [name] NVARCHAR(MAX) NULL,
  [changed] DATETIME2(6) NULL
);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'[shop].[items_rejects]') IS NULL
CREATE TABLE [shop].[items_rejects] (
  [sku] NVARCHAR(MAX) NULL,
  [name] NVARCHAR(MAX) NULL,
  [changed] NVARCHAR(MAX) NULL,
  [_run_id] NVARCHAR(MAX) NULL,
  [_job] NVARCHAR(MAX) NULL,
  [_file] NVARCHAR(MAX) NULL,
  [_line] BIGINT NULL,
  [_errors] NVARCHAR(MAX) NULL,
  [_raw] NVARCHAR(MAX) NULL
);

-- ==== Write =================================================================

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Changes no row if another run has committed since this one began; then this one rolls back.
UPDATE [_loadstone].[targets] SET [version] = [version] + 1
WHERE [table_name] = N'shop.items' AND [version] = N'${version}';

-- Keep each rejected or flagged row.
INSERT INTO [shop].[items_rejects] (
  [sku], [name], [changed], [_run_id], [_job], [_file], [_line], [_raw], [_errors]
)
SELECT
  [sku__text],
  [name],
  [changed__text],
  N'${run_id}',
  N'merge',
  [_file],
  [_line],
  [_raw],
  [_errors]
FROM [#merge_judged_${run_id}]
WHERE
  [_errors] IS NOT NULL;

-- The rows to write. The other good rows are superseded.
SELECT
  source.[_file_number] AS [file_number],
  COUNT_BIG(*) AS [loaded]
FROM [#merge_winners_${run_id}] AS source
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM [shop].[items] AS target
    WHERE
      target.[sku] COLLATE Latin1_General_100_BIN2 = source.[sku] COLLATE Latin1_General_100_BIN2
      AND DATALENGTH(target.[sku]) = DATALENGTH(source.[sku])
      AND CASE
        WHEN source.[changed] < target.[changed] OR (source.[changed] IS NULL AND target.[changed] IS NOT NULL)
        THEN 1
        ELSE 0
      END = 1
  )
GROUP BY
  source.[_file_number];

-- Delete the keys that the source lacks. A rejected row's key is not lacking.
DELETE FROM [shop].[items]
WHERE NOT EXISTS(
  SELECT
    1
  FROM [#merge_judged_${run_id}] AS source
  WHERE
    [shop].[items].[sku] COLLATE Latin1_General_100_BIN2 = source.[sku] COLLATE Latin1_General_100_BIN2
    AND DATALENGTH([shop].[items].[sku]) = DATALENGTH(source.[sku])
);

-- Update the keys that the target has, and add the others.
MERGE INTO [shop].[items] AS target
USING [#merge_winners_${run_id}] AS source
  ON target.[sku] COLLATE Latin1_General_100_BIN2 = source.[sku] COLLATE Latin1_General_100_BIN2
  AND DATALENGTH(target.[sku]) = DATALENGTH(source.[sku])
WHEN MATCHED AND CASE
  WHEN source.[changed] < target.[changed] OR (source.[changed] IS NULL AND target.[changed] IS NOT NULL)
  THEN 1
  ELSE 0
END = 0 THEN UPDATE SET
  [name] = source.[name],
  [changed] = source.[changed]
WHEN NOT MATCHED THEN INSERT (
  [sku], [name], [changed]
) VALUES (
  source.[sku], source.[name], source.[changed]
);

-- ==== Record and commit =====================================================

-- This run has read every file anew.
DELETE FROM [_loadstone].[files]
WHERE [project] = N'site' AND [job] = N'merge' AND [table_name] = N'shop.items';

-- Record each file, with the rows that it gave.
INSERT INTO [_loadstone].[files] (
  [project], [job], [table_name], [version], [run_id], [path], [content_hash], [stamp], [location]
)
SELECT
  N'site', N'merge', N'shop.items', N'${new_version}', N'${run_id}', N'${path}', N'${content_hash}',
  N'${stamp}', N'${location}';

-- Record what the next run must know.
INSERT INTO [_loadstone].[loads] (
  [project], [job], [table_name], [version], [run_id], [job_hash], [watermark_column], [watermark],
  [column_paths], [rules_hash], [total_files], [total_rows], [boundary_columns]
)
SELECT
  N'site', N'merge', N'shop.items', N'${new_version}', N'${run_id}', N'${job_hash}',
  N'${watermark_column}', N'${watermark}', N'${column_paths}', N'${rules_hash}', N'${total_files}',
  N'${total_rows}', N'${boundary_columns}';

-- Record this run.
INSERT INTO [_loadstone].[runs] (
  [run_id], [project], [job], [status], [started_at], [seconds], [read], [loaded], [rejected],
  [filtered], [superseded], [withheld], [nulled], [flagged], [message], [reject_table],
  [reject_format], [made_rejects]
)
SELECT
  N'${run_id}', N'site', N'merge', N'${status}', CAST(N'${started_at}' AS DATETIME2(6)), N'${seconds}',
  N'${read}', N'${loaded}', N'${rejected}', N'${filtered}', N'${superseded}', N'${withheld}', N'${nulled}',
  N'${flagged}', N'${message}', N'shop.items_rejects', 1, N'${made_rejects}';

COMMIT;

-- ==== Clean up ==============================================================

IF OBJECT_ID(N'tempdb..[#merge_winners_${run_id}]') IS NOT NULL DROP TABLE [#merge_winners_${run_id}];

IF OBJECT_ID(N'tempdb..[#merge_judged_${run_id}]') IS NOT NULL DROP TABLE [#merge_judged_${run_id}];

IF OBJECT_ID(N'[_loadstone].[merge_landed_${run_id}]') IS NOT NULL DROP TABLE [_loadstone].[merge_landed_${run_id}];
