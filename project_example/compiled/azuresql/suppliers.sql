-- suppliers, for azuresql. Compiled by Loadstone from jobs/catalog/suppliers.yml.
-- The supplier directory, as the purchasing system exports it.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

IF SCHEMA_ID(N'_loadstone') IS NULL EXEC(N'CREATE SCHEMA [_loadstone]');

-- The day's files as text, with each record's file and line.
CREATE TABLE [_loadstone].[suppliers_landed_${run_id}] (
  [_file_number] INT NULL,
  [_file] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_line] BIGINT NULL,
  [_raw] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_problem] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [id__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [name__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [country__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [since__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL
);

-- The driver's bulk insert sends the rows, on a connection of its own.
INSERT BULK [_loadstone].[suppliers_landed_${run_id}] (
  [_file_number] INT, [_file] NVARCHAR(MAX), [_line] BIGINT, [_raw] NVARCHAR(MAX),
  [_problem] NVARCHAR(MAX), [id__text] NVARCHAR(MAX), [name__text] NVARCHAR(MAX),
  [country__text] NVARCHAR(MAX), [since__text] NVARCHAR(MAX)
);

-- ==== Judge =================================================================

-- Convert and check every row.
WITH
-- Values that `converted` reads more than once.
before_converted_1 AS (
  SELECT
    *,
    CASE
      WHEN DATALENGTH([id__text]) <= 4000
      THEN CAST([id__text] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [id__short],
    CASE
      WHEN DATALENGTH([since__text]) <= 4000
      THEN CAST([since__text] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [since__short]
  FROM [_loadstone].[suppliers_landed_${run_id}]
),
-- Values that `converted` reads more than once.
before_converted_2 AS (
  SELECT
    *,
    REPLACE(REPLACE(LEFT([id__short], PATINDEX(N'%[Ee]%', [id__short] + N'E') - 1), N'-', N''), N'+', N'') AS [id__mantissa],
    ISNULL(
      TRY_CAST(SUBSTRING(SUBSTRING([id__short], PATINDEX(N'%[Ee]%', [id__short] + N'E'), 5), 2, 4) AS INT),
      0
    ) AS [id__exponent],
    CASE
      WHEN [since__short] LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]'
      THEN N'00:00'
      WHEN [since__short] LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9][T ]%'
      THEN SUBSTRING([since__short], 12, 2000)
    END AS [since__clock]
  FROM before_converted_1
),
-- Values that `converted` reads more than once.
before_converted_3 AS (
  SELECT
    *,
    REPLACE(REPLACE([id__mantissa], N'.', N''), N'0', N' ') AS [id__spaced]
  FROM before_converted_2
),
-- Values that `converted` reads more than once.
before_converted_4 AS (
  SELECT
    *,
    CASE
      WHEN LEN([id__spaced]) = 0
      THEN N'0'
      ELSE REPLACE(TRIM([id__spaced]), N' ', N'0') + REPLICATE(N'0', PATINDEX(N'%.%', [id__mantissa] + N'.') - 1 + [id__exponent] - LEN([id__spaced]))
    END AS [id__scaled]
  FROM before_converted_3
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN [id__short] NOT LIKE N'%[^-+.0-9Ee]%'
      AND [id__short] NOT LIKE N'%[^Ee][-+]%'
      AND [id__short] NOT LIKE N'%[.Ee]%.%'
      AND [id__short] NOT LIKE N'%[Ee]%[Ee]%'
      AND [id__short] LIKE N'%[0-9]%'
      AND ([id__short] NOT LIKE N'%[Ee]%' OR [id__short] LIKE N'%[0-9]%[Ee]%[0-9]')
      AND [id__short] NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
      THEN TRY_CAST(CASE WHEN [id__short] LIKE N'-%' THEN N'-' ELSE N'' END + [id__scaled] AS INT)
    END AS [id],
    CAST(CASE WHEN LEN([name__text] COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 60 THEN [name__text] END AS NVARCHAR(120)) AS [name],
    CAST(CASE
      WHEN LEN([country__text] COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 2
      THEN [country__text]
    END AS NVARCHAR(4)) AS [country],
    CASE
      WHEN (
        [since__clock] LIKE N'[0-2][0-9]:[0-5][0-9]'
        OR [since__clock] LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9]'
        OR (
          [since__clock] LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9].[0-9]%'
          AND [since__clock] NOT LIKE N'%.%[^0-9]%'
          AND PATINDEX(N'%[^0]%', SUBSTRING([since__clock], 16, 2000)) = 0
        )
      )
      AND [since__clock] NOT LIKE N'%[1-9]%'
      THEN TRY_CAST(LEFT([since__short], 10) AS DATE)
    END AS [since]
  FROM before_converted_4
),
-- Count each value's copies in this batch.
compared AS (
  SELECT
    *,
    COUNT_BIG(*) OVER (PARTITION BY [id]) AS [id__copies]
  FROM converted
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
            WHEN [id__text] IS NOT NULL AND [id] IS NULL
            THEN N'{"column": "id", "rule": "type", "message": "not a whole number that fits integer"}'
          END,
          CASE
            WHEN [name__text] IS NOT NULL AND [name] IS NULL
            THEN N'{"column": "name", "rule": "length", "message": "longer than 60 characters"}'
          END,
          CASE
            WHEN [country__text] IS NOT NULL AND [country] IS NULL
            THEN N'{"column": "country", "rule": "length", "message": "longer than 2 characters"}'
          END,
          CASE
            WHEN [since__text] IS NOT NULL AND [since] IS NULL
            THEN N'{"column": "since", "rule": "type", "message": "not a date like 2024-01-31"}'
          END,
          CASE
            WHEN [id__text] IS NULL
            THEN N'{"column": "id", "rule": "required", "message": "is empty, but required"}'
          END,
          CASE
            WHEN [id] IS NOT NULL AND [id__copies] > 1
            THEN N'{"column": "id", "rule": "unique", "message": "another row of this batch has the same value"}'
          END,
          CASE
            WHEN [country__text] IS NULL
            THEN N'{"column": "country", "rule": "required", "message": "is empty, but required"}'
          END
        ),
        N''
      )
    END AS [_failures]
  FROM compared
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    N'[' + [_failures] + N']' AS [_errors]
  FROM checked
)
SELECT *
INTO [#suppliers_judged_${run_id}]
FROM (
  SELECT
    [_file_number],
    [_line],
    [id],
    [name],
    [country],
    [since],
    [_errors],
    CASE WHEN [_errors] IS NOT NULL THEN [_file] END AS [_file],
    CASE WHEN [_errors] IS NOT NULL THEN [_raw] END AS [_raw],
    CASE WHEN [_errors] IS NOT NULL THEN [id__text] END AS [id__text],
    CASE WHEN [_errors] IS NOT NULL THEN [name__text] END AS [name__text],
    CASE WHEN [_errors] IS NOT NULL THEN [country__text] END AS [country__text],
    CASE WHEN [_errors] IS NOT NULL THEN [since__text] END AS [since__text]
  FROM verdicts
) AS work_rows;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT_BIG(*) AS [records]
FROM [_loadstone].[suppliers_landed_${run_id}];

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  [_file_number] AS [file_number],
  COUNT_BIG(*) AS [read],
  COUNT_BIG(CASE WHEN [_errors] IS NULL THEN 1 END) AS [accepted],
  COUNT_BIG(CASE WHEN [_errors] IS NOT NULL THEN 1 END) AS [rejected]
FROM [#suppliers_judged_${run_id}]
GROUP BY
  [_file_number];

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
SELECT N'catalog.suppliers', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM [_loadstone].[targets] WHERE [table_name] = N'catalog.suppliers');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE [_loadstone].[targets] SET [cleared_version] = [version]
WHERE [table_name] = N'catalog.suppliers' AND [version] = N'${version}';

IF SCHEMA_ID(N'catalog') IS NULL EXEC(N'CREATE SCHEMA [catalog]');

-- The target, from the effective schema.
IF OBJECT_ID(N'[catalog].[suppliers]') IS NULL
CREATE TABLE [catalog].[suppliers] (
  [id] INT NULL,
  [name] NVARCHAR(120) NULL CONSTRAINT [loadstone_varchar_8cd13986aa40_${run_id}] DEFAULT NULL,
  [country] NVARCHAR(4) NULL CONSTRAINT [loadstone_varchar_3e462a5bcb10_${run_id}] DEFAULT NULL,
  [since] DATE NULL
);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'[catalog].[suppliers_rejects]') IS NULL
CREATE TABLE [catalog].[suppliers_rejects] (
  [id] NVARCHAR(MAX) NULL,
  [name] NVARCHAR(MAX) NULL,
  [country] NVARCHAR(MAX) NULL,
  [since] NVARCHAR(MAX) NULL,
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
WHERE [table_name] = N'catalog.suppliers' AND [version] = N'${version}';

-- Keep each rejected or flagged row.
INSERT INTO [catalog].[suppliers_rejects] (
  [id], [name], [country], [since], [_run_id], [_job], [_file], [_line], [_raw], [_errors]
)
SELECT
  [id__text],
  [name__text],
  [country__text],
  [since__text],
  N'${run_id}',
  N'suppliers',
  [_file],
  [_line],
  [_raw],
  [_errors]
FROM [#suppliers_judged_${run_id}]
WHERE
  [_errors] IS NOT NULL;

-- Empty the target.
DELETE FROM [catalog].[suppliers];

-- Add the good rows.
INSERT INTO [catalog].[suppliers] (
  [id], [name], [country], [since]
)
SELECT
  source.[id],
  source.[name],
  source.[country],
  source.[since]
FROM [#suppliers_judged_${run_id}] AS source
WHERE
  source.[_errors] IS NULL;

-- ==== Record and commit =====================================================

-- This run has read every file anew.
DELETE FROM [_loadstone].[files]
WHERE [project] = N'garden_shop' AND [job] = N'suppliers' AND [table_name] = N'catalog.suppliers';

-- Record each file, with the rows that it gave.
INSERT INTO [_loadstone].[files] (
  [project], [job], [table_name], [version], [run_id], [path], [content_hash], [stamp], [location]
)
SELECT
  N'garden_shop', N'suppliers', N'catalog.suppliers', N'${new_version}', N'${run_id}', N'${path}',
  N'${content_hash}', N'${stamp}', N'${location}';

-- Record what the next run must know.
INSERT INTO [_loadstone].[loads] (
  [project], [job], [table_name], [version], [run_id], [job_hash], [watermark_column], [watermark],
  [column_paths], [rules_hash], [total_files], [total_rows], [boundary_columns]
)
SELECT
  N'garden_shop', N'suppliers', N'catalog.suppliers', N'${new_version}', N'${run_id}', N'${job_hash}',
  N'${watermark_column}', N'${watermark}', N'${column_paths}', N'${rules_hash}', N'${total_files}',
  N'${total_rows}', N'${boundary_columns}';

-- Record this run.
INSERT INTO [_loadstone].[runs] (
  [run_id], [project], [job], [status], [started_at], [seconds], [read], [loaded], [rejected],
  [filtered], [superseded], [withheld], [nulled], [flagged], [message], [reject_table],
  [reject_format], [made_rejects]
)
SELECT
  N'${run_id}', N'garden_shop', N'suppliers', N'${status}', CAST(N'${started_at}' AS DATETIME2(6)),
  N'${seconds}', N'${read}', N'${loaded}', N'${rejected}', N'${filtered}', N'${superseded}',
  N'${withheld}', N'${nulled}', N'${flagged}', N'${message}', N'catalog.suppliers_rejects', 1,
  N'${made_rejects}';

COMMIT;

-- ==== Clean up ==============================================================

IF OBJECT_ID(N'tempdb..[#suppliers_judged_${run_id}]') IS NOT NULL DROP TABLE [#suppliers_judged_${run_id}];

IF OBJECT_ID(N'[_loadstone].[suppliers_landed_${run_id}]') IS NOT NULL DROP TABLE [_loadstone].[suppliers_landed_${run_id}];
