-- partitions, for azuresql. Compiled by Loadstone from jobs/partitions.yml.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

IF SCHEMA_ID(N'_loadstone') IS NULL EXEC(N'CREATE SCHEMA [_loadstone]');

-- The day's files as text, with each record's file and line.
CREATE TABLE [_loadstone].[partitions_landed_${run_id}] (
  [_file_number] INT NULL,
  [_file] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_line] BIGINT NULL,
  [_raw] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_problem] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [site__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [day__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [qty__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL
);

-- The driver's bulk insert sends the rows, on a connection of its own.
INSERT BULK [_loadstone].[partitions_landed_${run_id}] (
  [_file_number] INT, [_file] NVARCHAR(MAX), [_line] BIGINT, [_raw] NVARCHAR(MAX),
  [_problem] NVARCHAR(MAX), [site__text] NVARCHAR(MAX), [day__text] NVARCHAR(MAX),
  [qty__text] NVARCHAR(MAX)
);

-- ==== Judge =================================================================

-- Convert and check every row.
WITH
-- Values that `converted` reads more than once.
before_converted_1 AS (
  SELECT
    *,
    CASE
      WHEN DATALENGTH([day__text]) <= 4000
      THEN CAST([day__text] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [day__short],
    CASE
      WHEN DATALENGTH([qty__text]) <= 4000
      THEN CAST([qty__text] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [qty__short]
  FROM [_loadstone].[partitions_landed_${run_id}]
),
-- Values that `converted` reads more than once.
before_converted_2 AS (
  SELECT
    *,
    CASE
      WHEN [day__short] LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]'
      THEN N'00:00'
      WHEN [day__short] LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9][T ]%'
      THEN SUBSTRING([day__short], 12, 2000)
    END AS [day__clock],
    REPLACE(REPLACE(LEFT([qty__short], PATINDEX(N'%[Ee]%', [qty__short] + N'E') - 1), N'-', N''), N'+', N'') AS [qty__mantissa],
    ISNULL(
      TRY_CAST(SUBSTRING(SUBSTRING([qty__short], PATINDEX(N'%[Ee]%', [qty__short] + N'E'), 5), 2, 4) AS INT),
      0
    ) AS [qty__exponent]
  FROM before_converted_1
),
-- Values that `converted` reads more than once.
before_converted_3 AS (
  SELECT
    *,
    REPLACE(REPLACE([qty__mantissa], N'.', N''), N'0', N' ') AS [qty__spaced]
  FROM before_converted_2
),
-- Values that `converted` reads more than once.
before_converted_4 AS (
  SELECT
    *,
    CASE
      WHEN LEN([qty__spaced]) = 0
      THEN N'0'
      ELSE REPLACE(TRIM([qty__spaced]), N' ', N'0') + REPLICATE(N'0', PATINDEX(N'%.%', [qty__mantissa] + N'.') - 1 + [qty__exponent] - LEN([qty__spaced]))
    END AS [qty__scaled]
  FROM before_converted_3
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CAST(CASE WHEN LEN([site__text] COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 10 THEN [site__text] END AS NVARCHAR(20)) AS [site],
    CASE
      WHEN (
        [day__clock] LIKE N'[0-2][0-9]:[0-5][0-9]'
        OR [day__clock] LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9]'
        OR (
          [day__clock] LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9].[0-9]%'
          AND [day__clock] NOT LIKE N'%.%[^0-9]%'
          AND PATINDEX(N'%[^0]%', SUBSTRING([day__clock], 16, 2000)) = 0
        )
      )
      AND [day__clock] NOT LIKE N'%[1-9]%'
      THEN TRY_CAST(LEFT([day__short], 10) AS DATE)
    END AS [day],
    CASE
      WHEN [qty__short] NOT LIKE N'%[^-+.0-9Ee]%'
      AND [qty__short] NOT LIKE N'%[^Ee][-+]%'
      AND [qty__short] NOT LIKE N'%[.Ee]%.%'
      AND [qty__short] NOT LIKE N'%[Ee]%[Ee]%'
      AND [qty__short] LIKE N'%[0-9]%'
      AND ([qty__short] NOT LIKE N'%[Ee]%' OR [qty__short] LIKE N'%[0-9]%[Ee]%[0-9]')
      AND [qty__short] NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
      THEN TRY_CAST(CASE WHEN [qty__short] LIKE N'-%' THEN N'-' ELSE N'' END + [qty__scaled] AS INT)
    END AS [qty]
  FROM before_converted_4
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
            WHEN [site__text] IS NOT NULL AND [site] IS NULL
            THEN N'{"column": "site", "rule": "length", "message": "longer than 10 characters"}'
          END,
          CASE
            WHEN [day__text] IS NOT NULL AND [day] IS NULL
            THEN N'{"column": "day", "rule": "type", "message": "not a date like 2024-01-31"}'
          END,
          CASE
            WHEN [qty__text] IS NOT NULL AND [qty] IS NULL
            THEN N'{"column": "qty", "rule": "type", "message": "not a whole number that fits integer"}'
          END
        ),
        N''
      )
    END AS [_failures]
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
INTO [#partitions_judged_${run_id}]
FROM (
  SELECT
    [_file_number],
    [_line],
    [site],
    [day],
    [qty],
    [_errors],
    CASE WHEN [_errors] IS NOT NULL THEN [_file] END AS [_file],
    CASE WHEN [_errors] IS NOT NULL THEN [_raw] END AS [_raw],
    CASE WHEN [_errors] IS NOT NULL THEN [site__text] END AS [site__text],
    CASE WHEN [_errors] IS NOT NULL THEN [day__text] END AS [day__text],
    CASE WHEN [_errors] IS NOT NULL THEN [qty__text] END AS [qty__text]
  FROM verdicts
) AS work_rows;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT_BIG(*) AS [records]
FROM [_loadstone].[partitions_landed_${run_id}];

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  [_file_number] AS [file_number],
  COUNT_BIG(*) AS [read],
  COUNT_BIG(CASE WHEN [_errors] IS NULL THEN 1 END) AS [accepted],
  COUNT_BIG(CASE WHEN [_errors] IS NOT NULL THEN 1 END) AS [rejected]
FROM [#partitions_judged_${run_id}]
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
SELECT N'shop.stock', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM [_loadstone].[targets] WHERE [table_name] = N'shop.stock');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE [_loadstone].[targets] SET [cleared_version] = [version]
WHERE [table_name] = N'shop.stock' AND [version] = N'${version}';

IF SCHEMA_ID(N'shop') IS NULL EXEC(N'CREATE SCHEMA [shop]');

-- The target, from the effective schema.
IF OBJECT_ID(N'[shop].[stock]') IS NULL
CREATE TABLE [shop].[stock] (
  [site] NVARCHAR(20) NULL CONSTRAINT [loadstone_varchar_ab642fb4d92b_${run_id}] DEFAULT NULL,
  [day] DATE NULL,
  [qty] INT NULL
);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'[shop].[stock_rejects]') IS NULL
CREATE TABLE [shop].[stock_rejects] (
  [site] NVARCHAR(MAX) NULL,
  [day] NVARCHAR(MAX) NULL,
  [qty] NVARCHAR(MAX) NULL,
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
WHERE [table_name] = N'shop.stock' AND [version] = N'${version}';

-- Keep each rejected or flagged row.
INSERT INTO [shop].[stock_rejects] (
  [site], [day], [qty], [_run_id], [_job], [_file], [_line], [_raw], [_errors]
)
SELECT
  [site__text],
  [day__text],
  [qty__text],
  N'${run_id}',
  N'partitions',
  [_file],
  [_line],
  [_raw],
  [_errors]
FROM [#partitions_judged_${run_id}]
WHERE
  [_errors] IS NOT NULL;

-- Empty only the partitions that occur among the good rows.
DELETE FROM [shop].[stock]
WHERE EXISTS (
  SELECT 1
  FROM (
    SELECT
      source.[site] AS [site],
      source.[day] AS [day]
    FROM [#partitions_judged_${run_id}] AS source
    WHERE
      source.[_errors] IS NULL
  ) AS partitions
  WHERE (
      (
        [shop].[stock].[site] COLLATE Latin1_General_100_BIN2 = partitions.[site] COLLATE Latin1_General_100_BIN2
        AND DATALENGTH([shop].[stock].[site]) = DATALENGTH(partitions.[site])
      )
      OR ([shop].[stock].[site] IS NULL AND partitions.[site] IS NULL)
    )
    AND (
      [shop].[stock].[day] = partitions.[day]
      OR ([shop].[stock].[day] IS NULL AND partitions.[day] IS NULL)
    )
);

-- Add the good rows.
INSERT INTO [shop].[stock] (
  [site], [day], [qty]
)
SELECT
  source.[site],
  source.[day],
  source.[qty]
FROM [#partitions_judged_${run_id}] AS source
WHERE
  source.[_errors] IS NULL;

-- ==== Record and commit =====================================================

-- This run has read every file anew.
DELETE FROM [_loadstone].[files]
WHERE [project] = N'site' AND [job] = N'partitions' AND [table_name] = N'shop.stock';

-- Record each file, with the rows that it gave.
INSERT INTO [_loadstone].[files] (
  [project], [job], [table_name], [version], [run_id], [path], [content_hash], [stamp], [location]
)
SELECT
  N'site', N'partitions', N'shop.stock', N'${new_version}', N'${run_id}', N'${path}',
  N'${content_hash}', N'${stamp}', N'${location}';

-- Record what the next run must know.
INSERT INTO [_loadstone].[loads] (
  [project], [job], [table_name], [version], [run_id], [job_hash], [watermark_column], [watermark],
  [column_paths], [rules_hash], [total_files], [total_rows], [boundary_columns]
)
SELECT
  N'site', N'partitions', N'shop.stock', N'${new_version}', N'${run_id}', N'${job_hash}',
  N'${watermark_column}', N'${watermark}', N'${column_paths}', N'${rules_hash}', N'${total_files}',
  N'${total_rows}', N'${boundary_columns}';

-- Record this run.
INSERT INTO [_loadstone].[runs] (
  [run_id], [project], [job], [status], [started_at], [seconds], [read], [loaded], [rejected],
  [filtered], [superseded], [withheld], [nulled], [flagged], [message], [reject_table],
  [reject_format], [made_rejects]
)
SELECT
  N'${run_id}', N'site', N'partitions', N'${status}', CAST(N'${started_at}' AS DATETIME2(6)),
  N'${seconds}', N'${read}', N'${loaded}', N'${rejected}', N'${filtered}', N'${superseded}',
  N'${withheld}', N'${nulled}', N'${flagged}', N'${message}', N'shop.stock_rejects', 1,
  N'${made_rejects}';

COMMIT;

-- ==== Clean up ==============================================================

IF OBJECT_ID(N'tempdb..[#partitions_judged_${run_id}]') IS NOT NULL DROP TABLE [#partitions_judged_${run_id}];

IF OBJECT_ID(N'[_loadstone].[partitions_landed_${run_id}]') IS NOT NULL DROP TABLE [_loadstone].[partitions_landed_${run_id}];
