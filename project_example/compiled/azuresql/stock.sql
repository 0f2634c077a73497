-- stock, for azuresql. Compiled by Loadstone from jobs/logistics/stock.yml.
-- Stock counts. A file replaces the rows of the depots that it holds.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

IF SCHEMA_ID(N'_loadstone') IS NULL EXEC(N'CREATE SCHEMA [_loadstone]');

-- The day's files as text, with each record's file and line.
CREATE TABLE [_loadstone].[stock_landed_${run_id}] (
  [_file_number] INT NULL,
  [_file] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_line] BIGINT NULL,
  [_raw] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_problem] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [depot__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [sku__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [on_hand__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [last_counted__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL
);

-- The driver's bulk insert sends the rows, on a connection of its own.
INSERT BULK [_loadstone].[stock_landed_${run_id}] (
  [_file_number] INT, [_file] NVARCHAR(MAX), [_line] BIGINT, [_raw] NVARCHAR(MAX),
  [_problem] NVARCHAR(MAX), [depot__text] NVARCHAR(MAX), [sku__text] NVARCHAR(MAX),
  [on_hand__text] NVARCHAR(MAX), [last_counted__text] NVARCHAR(MAX)
);

-- ==== Judge =================================================================

-- Convert and check every row.
WITH
-- Values that `converted` reads more than once.
before_converted_1 AS (
  SELECT
    *,
    CASE
      WHEN DATALENGTH([on_hand__text]) <= 4000
      THEN CAST([on_hand__text] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [on_hand__short],
    CASE
      WHEN DATALENGTH([last_counted__text]) <= 4000
      THEN CAST([last_counted__text] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [last_counted__short]
  FROM [_loadstone].[stock_landed_${run_id}]
),
-- Values that `converted` reads more than once.
before_converted_2 AS (
  SELECT
    *,
    REPLACE(REPLACE(LEFT([on_hand__short], PATINDEX(N'%[Ee]%', [on_hand__short] + N'E') - 1), N'-', N''), N'+', N'') AS [on_hand__mantissa],
    ISNULL(
      TRY_CAST(SUBSTRING(SUBSTRING([on_hand__short], PATINDEX(N'%[Ee]%', [on_hand__short] + N'E'), 5), 2, 4) AS INT),
      0
    ) AS [on_hand__exponent],
    CASE
      WHEN [last_counted__short] LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]'
      THEN N'00:00'
      WHEN [last_counted__short] LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9][T ]%'
      THEN SUBSTRING([last_counted__short], 12, 2000)
    END AS [last_counted__clock]
  FROM before_converted_1
),
-- Values that `converted` reads more than once.
before_converted_3 AS (
  SELECT
    *,
    REPLACE(REPLACE([on_hand__mantissa], N'.', N''), N'0', N' ') AS [on_hand__spaced]
  FROM before_converted_2
),
-- Values that `converted` reads more than once.
before_converted_4 AS (
  SELECT
    *,
    CASE
      WHEN LEN([on_hand__spaced]) = 0
      THEN N'0'
      ELSE REPLACE(TRIM([on_hand__spaced]), N' ', N'0') + REPLICATE(N'0', PATINDEX(N'%.%', [on_hand__mantissa] + N'.') - 1 + [on_hand__exponent] - LEN([on_hand__spaced]))
    END AS [on_hand__scaled]
  FROM before_converted_3
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CAST(CASE
      WHEN LEN([depot__text] COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 20
      THEN [depot__text]
    END AS NVARCHAR(40)) AS [depot],
    CAST(CASE WHEN LEN([sku__text] COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 12 THEN [sku__text] END AS NVARCHAR(24)) AS [sku],
    CASE
      WHEN [on_hand__short] NOT LIKE N'%[^-+.0-9Ee]%'
      AND [on_hand__short] NOT LIKE N'%[^Ee][-+]%'
      AND [on_hand__short] NOT LIKE N'%[.Ee]%.%'
      AND [on_hand__short] NOT LIKE N'%[Ee]%[Ee]%'
      AND [on_hand__short] LIKE N'%[0-9]%'
      AND ([on_hand__short] NOT LIKE N'%[Ee]%' OR [on_hand__short] LIKE N'%[0-9]%[Ee]%[0-9]')
      AND [on_hand__short] NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
      THEN TRY_CAST(CASE WHEN [on_hand__short] LIKE N'-%' THEN N'-' ELSE N'' END + [on_hand__scaled] AS INT)
    END AS [on_hand],
    CASE
      WHEN (
        [last_counted__clock] LIKE N'[0-2][0-9]:[0-5][0-9]'
        OR [last_counted__clock] LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9]'
        OR (
          [last_counted__clock] LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9].[0-9]%'
          AND [last_counted__clock] NOT LIKE N'%.%[^0-9]%'
          AND PATINDEX(N'%[^0]%', SUBSTRING([last_counted__clock], 16, 2000)) = 0
        )
      )
      AND [last_counted__clock] NOT LIKE N'%[1-9]%'
      THEN TRY_CAST(LEFT([last_counted__short], 10) AS DATE)
    END AS [last_counted]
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
            WHEN [depot__text] IS NOT NULL AND [depot] IS NULL
            THEN N'{"column": "depot", "rule": "length", "message": "longer than 20 characters"}'
          END,
          CASE
            WHEN [on_hand__text] IS NOT NULL AND [on_hand] IS NULL
            THEN N'{"column": "on_hand", "rule": "type", "message": "not a whole number that fits integer"}'
          END,
          CASE
            WHEN [depot__text] IS NULL
            THEN N'{"column": "depot", "rule": "required", "message": "is empty, but required"}'
          END,
          CASE
            WHEN [on_hand] < 0
            THEN N'{"column": "on_hand", "rule": "range", "message": "below the min of 0"}'
          END
        ),
        N''
      )
    END AS [_failures],
    CASE
      WHEN ([sku__text] IS NOT NULL AND [sku] IS NULL)
      OR ([last_counted__text] IS NOT NULL AND [last_counted] IS NULL)
      THEN 1
      ELSE 0
    END AS [_nulled]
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
INTO [#stock_judged_${run_id}]
FROM (
  SELECT
    [_file_number],
    [_line],
    [depot],
    [sku],
    [on_hand],
    [last_counted],
    [_nulled],
    [_errors],
    CASE WHEN [_errors] IS NOT NULL THEN [_file] END AS [_file],
    CASE WHEN [_errors] IS NOT NULL THEN [_raw] END AS [_raw],
    CASE WHEN [_errors] IS NOT NULL THEN [depot__text] END AS [depot__text],
    CASE WHEN [_errors] IS NOT NULL THEN [sku__text] END AS [sku__text],
    CASE WHEN [_errors] IS NOT NULL THEN [on_hand__text] END AS [on_hand__text],
    CASE WHEN [_errors] IS NOT NULL THEN [last_counted__text] END AS [last_counted__text]
  FROM verdicts
) AS work_rows;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT_BIG(*) AS [records]
FROM [_loadstone].[stock_landed_${run_id}];

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  [_file_number] AS [file_number],
  COUNT_BIG(*) AS [read],
  COUNT_BIG(CASE WHEN [_errors] IS NULL THEN 1 END) AS [accepted],
  COUNT_BIG(CASE WHEN [_errors] IS NOT NULL THEN 1 END) AS [rejected],
  COUNT_BIG(CASE WHEN [_errors] IS NULL AND [_nulled] = 1 THEN 1 END) AS [nulled]
FROM [#stock_judged_${run_id}]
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
SELECT N'logistics.stock', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM [_loadstone].[targets] WHERE [table_name] = N'logistics.stock');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE [_loadstone].[targets] SET [cleared_version] = [version]
WHERE [table_name] = N'logistics.stock' AND [version] = N'${version}';

IF SCHEMA_ID(N'logistics') IS NULL EXEC(N'CREATE SCHEMA [logistics]');

-- The target, from the effective schema.
IF OBJECT_ID(N'[logistics].[stock]') IS NULL
CREATE TABLE [logistics].[stock] (
  [depot] NVARCHAR(40) NULL CONSTRAINT [loadstone_varchar_2dab699c672d_${run_id}] DEFAULT NULL,
  [sku] NVARCHAR(24) NULL CONSTRAINT [loadstone_varchar_132c5052d099_${run_id}] DEFAULT NULL,
  [on_hand] INT NULL,
  [last_counted] DATE NULL
);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'[logistics].[stock_rejects]') IS NULL
CREATE TABLE [logistics].[stock_rejects] (
  [depot] NVARCHAR(MAX) NULL,
  [sku] NVARCHAR(MAX) NULL,
  [on_hand] NVARCHAR(MAX) NULL,
  [last_counted] NVARCHAR(MAX) NULL,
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
WHERE [table_name] = N'logistics.stock' AND [version] = N'${version}';

-- Keep each rejected or flagged row.
INSERT INTO [logistics].[stock_rejects] (
  [depot], [sku], [on_hand], [last_counted], [_run_id], [_job], [_file], [_line], [_raw], [_errors]
)
SELECT
  [depot__text],
  [sku__text],
  [on_hand__text],
  [last_counted__text],
  N'${run_id}',
  N'stock',
  [_file],
  [_line],
  [_raw],
  [_errors]
FROM [#stock_judged_${run_id}]
WHERE
  [_errors] IS NOT NULL;

-- Empty only the partitions that occur among the good rows.
DELETE FROM [logistics].[stock]
WHERE EXISTS (
  SELECT 1
  FROM (
    SELECT
      source.[depot] AS [depot]
    FROM [#stock_judged_${run_id}] AS source
    WHERE
      source.[_errors] IS NULL
  ) AS partitions
  WHERE (
      [logistics].[stock].[depot] COLLATE Latin1_General_100_BIN2 = partitions.[depot] COLLATE Latin1_General_100_BIN2
      AND DATALENGTH([logistics].[stock].[depot]) = DATALENGTH(partitions.[depot])
    )
    OR ([logistics].[stock].[depot] IS NULL AND partitions.[depot] IS NULL)
);

-- Add the good rows.
INSERT INTO [logistics].[stock] (
  [depot], [sku], [on_hand], [last_counted]
)
SELECT
  source.[depot],
  source.[sku],
  source.[on_hand],
  source.[last_counted]
FROM [#stock_judged_${run_id}] AS source
WHERE
  source.[_errors] IS NULL;

-- ==== Record and commit =====================================================

-- This run has read every file anew.
DELETE FROM [_loadstone].[files]
WHERE [project] = N'garden_shop' AND [job] = N'stock' AND [table_name] = N'logistics.stock';

-- Record each file, with the rows that it gave.
INSERT INTO [_loadstone].[files] (
  [project], [job], [table_name], [version], [run_id], [path], [content_hash], [stamp], [location]
)
SELECT
  N'garden_shop', N'stock', N'logistics.stock', N'${new_version}', N'${run_id}', N'${path}',
  N'${content_hash}', N'${stamp}', N'${location}';

-- Record what the next run must know.
INSERT INTO [_loadstone].[loads] (
  [project], [job], [table_name], [version], [run_id], [job_hash], [watermark_column], [watermark],
  [column_paths], [rules_hash], [total_files], [total_rows], [boundary_columns]
)
SELECT
  N'garden_shop', N'stock', N'logistics.stock', N'${new_version}', N'${run_id}', N'${job_hash}',
  N'${watermark_column}', N'${watermark}', N'${column_paths}', N'${rules_hash}', N'${total_files}',
  N'${total_rows}', N'${boundary_columns}';

-- Record this run.
INSERT INTO [_loadstone].[runs] (
  [run_id], [project], [job], [status], [started_at], [seconds], [read], [loaded], [rejected],
  [filtered], [superseded], [withheld], [nulled], [flagged], [message], [reject_table],
  [reject_format], [made_rejects]
)
SELECT
  N'${run_id}', N'garden_shop', N'stock', N'${status}', CAST(N'${started_at}' AS DATETIME2(6)),
  N'${seconds}', N'${read}', N'${loaded}', N'${rejected}', N'${filtered}', N'${superseded}',
  N'${withheld}', N'${nulled}', N'${flagged}', N'${message}', N'logistics.stock_rejects', 1,
  N'${made_rejects}';

COMMIT;

-- ==== Clean up ==============================================================

IF OBJECT_ID(N'tempdb..[#stock_judged_${run_id}]') IS NOT NULL DROP TABLE [#stock_judged_${run_id}];

IF OBJECT_ID(N'[_loadstone].[stock_landed_${run_id}]') IS NOT NULL DROP TABLE [_loadstone].[stock_landed_${run_id}];
