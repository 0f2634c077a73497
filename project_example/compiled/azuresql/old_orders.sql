-- old_orders, for azuresql. Compiled by Loadstone from jobs/sales/old_orders.yml.
-- Orders from the former shop. Those that the new shop has too are left alone.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

IF SCHEMA_ID(N'_loadstone') IS NULL EXEC(N'CREATE SCHEMA [_loadstone]');

-- The day's files as text, with each record's file and line.
CREATE TABLE [_loadstone].[old_orders_landed_${run_id}] (
  [_file_number] INT NULL,
  [_file] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_line] BIGINT NULL,
  [_raw] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_problem] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [order_id__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [ordered__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [sku__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [quantity__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [postcode__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [channel__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL
);

-- The driver's bulk insert sends the rows, on a connection of its own.
INSERT BULK [_loadstone].[old_orders_landed_${run_id}] (
  [_file_number] INT, [_file] NVARCHAR(MAX), [_line] BIGINT, [_raw] NVARCHAR(MAX),
  [_problem] NVARCHAR(MAX), [order_id__text] NVARCHAR(MAX), [ordered__text] NVARCHAR(MAX),
  [sku__text] NVARCHAR(MAX), [quantity__text] NVARCHAR(MAX), [postcode__text] NVARCHAR(MAX),
  [channel__text] NVARCHAR(MAX)
);

-- ==== Judge =================================================================

-- Convert and check every row.
WITH
-- Values that `converted` reads more than once.
before_converted_1 AS (
  SELECT
    *,
    CASE
      WHEN DATALENGTH([order_id__text]) <= 4000
      THEN CAST([order_id__text] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [order_id__short],
    CASE
      WHEN DATALENGTH([ordered__text]) <= 4000
      THEN CAST([ordered__text] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [ordered__short],
    CASE
      WHEN DATALENGTH([quantity__text]) <= 4000
      THEN CAST([quantity__text] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [quantity__short]
  FROM [_loadstone].[old_orders_landed_${run_id}]
),
-- Values that `converted` reads more than once.
before_converted_2 AS (
  SELECT
    *,
    REPLACE(
      REPLACE(LEFT([order_id__short], PATINDEX(N'%[Ee]%', [order_id__short] + N'E') - 1), N'-', N''),
      N'+',
      N''
    ) AS [order_id__mantissa],
    ISNULL(
      TRY_CAST(SUBSTRING(SUBSTRING([order_id__short], PATINDEX(N'%[Ee]%', [order_id__short] + N'E'), 5), 2, 4) AS INT),
      0
    ) AS [order_id__exponent],
    CASE
      WHEN [ordered__short] LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]'
      THEN N'00:00'
      WHEN [ordered__short] LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9][T ]%'
      THEN SUBSTRING([ordered__short], 12, 2000)
    END AS [ordered__clock],
    REPLACE(
      REPLACE(LEFT([quantity__short], PATINDEX(N'%[Ee]%', [quantity__short] + N'E') - 1), N'-', N''),
      N'+',
      N''
    ) AS [quantity__mantissa],
    ISNULL(
      TRY_CAST(SUBSTRING(SUBSTRING([quantity__short], PATINDEX(N'%[Ee]%', [quantity__short] + N'E'), 5), 2, 4) AS INT),
      0
    ) AS [quantity__exponent]
  FROM before_converted_1
),
-- Values that `converted` reads more than once.
before_converted_3 AS (
  SELECT
    *,
    REPLACE(REPLACE([order_id__mantissa], N'.', N''), N'0', N' ') AS [order_id__spaced],
    REPLACE(REPLACE([quantity__mantissa], N'.', N''), N'0', N' ') AS [quantity__spaced]
  FROM before_converted_2
),
-- Values that `converted` reads more than once.
before_converted_4 AS (
  SELECT
    *,
    CASE
      WHEN LEN([order_id__spaced]) = 0
      THEN N'0'
      ELSE REPLACE(TRIM([order_id__spaced]), N' ', N'0') + REPLICATE(
        N'0',
        PATINDEX(N'%.%', [order_id__mantissa] + N'.') - 1 + [order_id__exponent] - LEN([order_id__spaced])
      )
    END AS [order_id__scaled],
    CASE
      WHEN LEN([quantity__spaced]) = 0
      THEN N'0'
      ELSE REPLACE(TRIM([quantity__spaced]), N' ', N'0') + REPLICATE(
        N'0',
        PATINDEX(N'%.%', [quantity__mantissa] + N'.') - 1 + [quantity__exponent] - LEN([quantity__spaced])
      )
    END AS [quantity__scaled]
  FROM before_converted_3
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN [order_id__short] NOT LIKE N'%[^-+.0-9Ee]%'
      AND [order_id__short] NOT LIKE N'%[^Ee][-+]%'
      AND [order_id__short] NOT LIKE N'%[.Ee]%.%'
      AND [order_id__short] NOT LIKE N'%[Ee]%[Ee]%'
      AND [order_id__short] LIKE N'%[0-9]%'
      AND ([order_id__short] NOT LIKE N'%[Ee]%' OR [order_id__short] LIKE N'%[0-9]%[Ee]%[0-9]')
      AND [order_id__short] NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
      THEN TRY_CAST(CASE WHEN [order_id__short] LIKE N'-%' THEN N'-' ELSE N'' END + [order_id__scaled] AS BIGINT)
    END AS [order_id],
    CASE
      WHEN (
        [ordered__clock] LIKE N'[0-2][0-9]:[0-5][0-9]'
        OR [ordered__clock] LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9]'
        OR (
          [ordered__clock] LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9].[0-9]%'
          AND [ordered__clock] NOT LIKE N'%.%[^0-9]%'
          AND PATINDEX(N'%[^0]%', SUBSTRING([ordered__clock], 16, 2000)) = 0
        )
      )
      AND [ordered__clock] NOT LIKE N'%[1-9]%'
      THEN TRY_CAST(LEFT([ordered__short], 10) AS DATE)
    END AS [ordered],
    CAST(CASE WHEN LEN([sku__text] COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 12 THEN [sku__text] END AS NVARCHAR(24)) AS [sku],
    CASE
      WHEN [quantity__short] NOT LIKE N'%[^-+.0-9Ee]%'
      AND [quantity__short] NOT LIKE N'%[^Ee][-+]%'
      AND [quantity__short] NOT LIKE N'%[.Ee]%.%'
      AND [quantity__short] NOT LIKE N'%[Ee]%[Ee]%'
      AND [quantity__short] LIKE N'%[0-9]%'
      AND ([quantity__short] NOT LIKE N'%[Ee]%' OR [quantity__short] LIKE N'%[0-9]%[Ee]%[0-9]')
      AND [quantity__short] NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
      THEN TRY_CAST(CASE WHEN [quantity__short] LIKE N'-%' THEN N'-' ELSE N'' END + [quantity__scaled] AS INT)
    END AS [quantity],
    CAST(CASE
      WHEN LEN([postcode__text] COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 10
      THEN [postcode__text]
    END AS NVARCHAR(20)) AS [postcode],
    CAST(CASE
      WHEN LEN([channel__text] COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 10
      THEN [channel__text]
    END AS NVARCHAR(20)) AS [channel]
  FROM before_converted_4
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    CASE
      WHEN [_problem] IS NOT NULL
      THEN N'{"column": null, "rule": "malformed", "message": ' + [_problem] + N'}'
      ELSE CASE
        WHEN [order_id] IS NULL
        THEN N'{"column": "order_id", "rule": "required", "message": "is empty, and a key cannot be"}'
      END
    END AS [_failures],
    CASE
      WHEN ([order_id__text] IS NOT NULL AND [order_id] IS NULL)
      OR ([ordered__text] IS NOT NULL AND [ordered] IS NULL)
      OR ([sku__text] IS NOT NULL AND [sku] IS NULL)
      OR ([quantity__text] IS NOT NULL AND [quantity] IS NULL)
      OR ([postcode__text] IS NOT NULL AND [postcode] IS NULL)
      OR ([channel__text] IS NOT NULL AND [channel] IS NULL)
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
INTO [#old_orders_judged_${run_id}]
FROM (
  SELECT
    [_file_number],
    [_line],
    [order_id],
    [ordered],
    [sku],
    [quantity],
    [postcode],
    [channel],
    [_nulled],
    [_errors],
    CASE WHEN [_errors] IS NOT NULL THEN [_file] END AS [_file],
    CASE WHEN [_errors] IS NOT NULL THEN [_raw] END AS [_raw],
    CASE WHEN [_errors] IS NOT NULL THEN [order_id__text] END AS [order_id__text],
    CASE WHEN [_errors] IS NOT NULL THEN [ordered__text] END AS [ordered__text],
    CASE WHEN [_errors] IS NOT NULL THEN [sku__text] END AS [sku__text],
    CASE WHEN [_errors] IS NOT NULL THEN [quantity__text] END AS [quantity__text],
    CASE WHEN [_errors] IS NOT NULL THEN [postcode__text] END AS [postcode__text],
    CASE WHEN [_errors] IS NOT NULL THEN [channel__text] END AS [channel__text]
  FROM verdicts
) AS work_rows;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT_BIG(*) AS [records]
FROM [_loadstone].[old_orders_landed_${run_id}];

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  [_file_number] AS [file_number],
  COUNT_BIG(*) AS [read],
  COUNT_BIG(CASE WHEN [_errors] IS NULL THEN 1 END) AS [accepted],
  COUNT_BIG(CASE WHEN [_errors] IS NOT NULL THEN 1 END) AS [rejected],
  COUNT_BIG(CASE WHEN [_errors] IS NULL AND [_nulled] = 1 THEN 1 END) AS [nulled]
FROM [#old_orders_judged_${run_id}]
GROUP BY
  [_file_number];

-- The last good row of each key wins.
WITH
-- Number each key's good rows, latest first.
ranked AS (
  SELECT
    [_file_number],
    [order_id],
    [ordered],
    [sku],
    [quantity],
    [postcode],
    [channel],
    ROW_NUMBER() OVER (PARTITION BY [order_id] ORDER BY [_file_number] DESC, [_line] DESC) AS [_rank]
  FROM [#old_orders_judged_${run_id}]
  WHERE
    [_errors] IS NULL
)
SELECT *
INTO [#old_orders_winners_${run_id}]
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
SELECT N'sales.orders', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM [_loadstone].[targets] WHERE [table_name] = N'sales.orders');

IF SCHEMA_ID(N'sales') IS NULL EXEC(N'CREATE SCHEMA [sales]');

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'[sales].[orders_rejects]') IS NULL
CREATE TABLE [sales].[orders_rejects] (
  [order_id] NVARCHAR(MAX) NULL,
  [ordered] NVARCHAR(MAX) NULL,
  [sku] NVARCHAR(MAX) NULL,
  [quantity] NVARCHAR(MAX) NULL,
  [postcode] NVARCHAR(MAX) NULL,
  [channel] NVARCHAR(MAX) NULL,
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
WHERE [table_name] = N'sales.orders' AND [version] = N'${version}';

-- Keep each rejected or flagged row.
INSERT INTO [sales].[orders_rejects] (
  [order_id], [ordered], [sku], [quantity], [postcode], [channel], [_run_id], [_job], [_file],
  [_line], [_raw], [_errors]
)
SELECT
  [order_id__text],
  [ordered__text],
  [sku__text],
  [quantity__text],
  [postcode__text],
  [channel__text],
  N'${run_id}',
  N'old_orders',
  [_file],
  [_line],
  [_raw],
  [_errors]
FROM [#old_orders_judged_${run_id}]
WHERE
  [_errors] IS NOT NULL;

-- The rows to write. The other good rows are superseded.
SELECT
  source.[_file_number] AS [file_number],
  COUNT_BIG(*) AS [loaded]
FROM [#old_orders_winners_${run_id}] AS source
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM [sales].[orders] AS target
    WHERE
      target.[order_id] = source.[order_id]
  )
GROUP BY
  source.[_file_number];

-- Add the keys that the target lacks.
INSERT INTO [sales].[orders] (
  [order_id], [ordered], [sku], [quantity], [postcode], [channel]
)
SELECT
  source.[order_id],
  source.[ordered],
  source.[sku],
  source.[quantity],
  source.[postcode],
  source.[channel]
FROM [#old_orders_winners_${run_id}] AS source
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM [sales].[orders] AS target
    WHERE
      target.[order_id] = source.[order_id]
  );

-- ==== Record and commit =====================================================

-- Record each file, with the rows that it gave.
INSERT INTO [_loadstone].[files] (
  [project], [job], [table_name], [version], [run_id], [path], [content_hash], [stamp], [location]
)
SELECT
  N'garden_shop', N'old_orders', N'sales.orders', N'${new_version}', N'${run_id}', N'${path}',
  N'${content_hash}', N'${stamp}', N'${location}';

-- Record what the next run must know.
INSERT INTO [_loadstone].[loads] (
  [project], [job], [table_name], [version], [run_id], [job_hash], [watermark_column], [watermark],
  [column_paths], [rules_hash], [total_files], [total_rows], [boundary_columns]
)
SELECT
  N'garden_shop', N'old_orders', N'sales.orders', N'${new_version}', N'${run_id}', N'${job_hash}',
  N'${watermark_column}', N'${watermark}', N'${column_paths}', N'${rules_hash}', N'${total_files}',
  N'${total_rows}', N'${boundary_columns}';

-- Record this run.
INSERT INTO [_loadstone].[runs] (
  [run_id], [project], [job], [status], [started_at], [seconds], [read], [loaded], [rejected],
  [filtered], [superseded], [withheld], [nulled], [flagged], [message], [reject_table],
  [reject_format], [made_rejects]
)
SELECT
  N'${run_id}', N'garden_shop', N'old_orders', N'${status}', CAST(N'${started_at}' AS DATETIME2(6)),
  N'${seconds}', N'${read}', N'${loaded}', N'${rejected}', N'${filtered}', N'${superseded}',
  N'${withheld}', N'${nulled}', N'${flagged}', N'${message}', N'sales.orders_rejects', 1,
  N'${made_rejects}';

COMMIT;

-- ==== Clean up ==============================================================

IF OBJECT_ID(N'tempdb..[#old_orders_winners_${run_id}]') IS NOT NULL DROP TABLE [#old_orders_winners_${run_id}];

IF OBJECT_ID(N'tempdb..[#old_orders_judged_${run_id}]') IS NOT NULL DROP TABLE [#old_orders_judged_${run_id}];

IF OBJECT_ID(N'[_loadstone].[old_orders_landed_${run_id}]') IS NOT NULL DROP TABLE [_loadstone].[old_orders_landed_${run_id}];
