-- orders, for azuresql. Compiled by Loadstone from jobs/sales/orders.yml.
-- The web shop's daily orders. Each file loads once.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

IF SCHEMA_ID(N'_loadstone') IS NULL EXEC(N'CREATE SCHEMA [_loadstone]');

-- The day's files as text, with each record's file and line.
CREATE TABLE [_loadstone].[orders_landed_${run_id}] (
  [_file_number] INT NULL,
  [_file] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_line] BIGINT NULL,
  [_raw] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_problem] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [channel__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [sku__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [order_id__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [ordered__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [quantity__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [postcode__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL
);

-- The driver's bulk insert sends the rows, on a connection of its own.
INSERT BULK [_loadstone].[orders_landed_${run_id}] (
  [_file_number] INT, [_file] NVARCHAR(MAX), [_line] BIGINT, [_raw] NVARCHAR(MAX),
  [_problem] NVARCHAR(MAX), [channel__text] NVARCHAR(MAX), [sku__text] NVARCHAR(MAX),
  [order_id__text] NVARCHAR(MAX), [ordered__text] NVARCHAR(MAX), [quantity__text] NVARCHAR(MAX),
  [postcode__text] NVARCHAR(MAX)
);

-- ==== Judge =================================================================

-- Convert and check every row.
WITH
-- Rule 2 of source.rules: replace on sku.
source_rule_2 AS (
  SELECT
    *,
    REPLACE([sku__text] COLLATE Latin1_General_100_BIN2, N' ', N'-') COLLATE DATABASE_DEFAULT AS [sku__replace]
  FROM [_loadstone].[orders_landed_${run_id}]
),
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
  FROM source_rule_2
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
    LEFT([ordered__short], PATINDEX(N'%[^0-9]%', [ordered__short] + N'.') - 1) AS [ordered__day],
    SUBSTRING([ordered__short], PATINDEX(N'%[^0-9]%', [ordered__short] + N'.') - 1 + 1, 2000) AS [ordered__after_day],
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
    LEFT(
      SUBSTRING([ordered__after_day], 2, 2000),
      PATINDEX(N'%[^0-9]%', SUBSTRING([ordered__after_day], 2, 2000) + N'.') - 1
    ) AS [ordered__month],
    SUBSTRING(
      SUBSTRING([ordered__after_day], 2, 2000),
      PATINDEX(N'%[^0-9]%', SUBSTRING([ordered__after_day], 2, 2000) + N'.') - 1 + 1,
      2000
    ) AS [ordered__after_month],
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
      WHEN [ordered__short] LIKE N'[0-9]%'
      AND LEN([ordered__day]) <= 2
      AND [ordered__after_day] LIKE N'/[0-9]%'
      AND LEN([ordered__month]) <= 2
      AND [ordered__after_month] LIKE N'/[0-9][0-9][0-9][0-9]'
      THEN TRY_CAST(SUBSTRING([ordered__after_month], 2, 4) + N'-' + RIGHT(N'0' + [ordered__month], 2) + N'-' + RIGHT(N'0' + [ordered__day], 2) AS DATE)
    END AS [ordered],
    CAST(CASE
      WHEN LEN([sku__replace] COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 12
      THEN [sku__replace]
    END AS NVARCHAR(24)) AS [sku],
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
-- Mark the rows to leave out. One that cannot be decided for a bad value is rejected instead.
filtered AS (
  SELECT
    *,
    CASE WHEN [_problem] IS NOT NULL THEN 0 WHEN ([channel__text] = N'test') THEN 1 ELSE 0 END AS [_filtered]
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
            WHEN [order_id__text] IS NOT NULL AND [order_id] IS NULL
            THEN N'{"column": "order_id", "rule": "type", "message": "not a whole number that fits bigint"}'
          END,
          CASE
            WHEN [ordered__text] IS NOT NULL AND [ordered] IS NULL
            THEN N'{"column": "ordered", "rule": "type", "message": "not a date in the format %d/%m/%Y"}'
          END,
          CASE
            WHEN [sku__replace] IS NOT NULL AND [sku] IS NULL
            THEN N'{"column": "sku", "rule": "length", "message": "longer than 12 characters"}'
          END,
          CASE
            WHEN [quantity__text] IS NOT NULL AND [quantity] IS NULL
            THEN N'{"column": "quantity", "rule": "type", "message": "not a whole number that fits integer"}'
          END,
          CASE
            WHEN [postcode__text] IS NOT NULL AND [postcode] IS NULL
            THEN N'{"column": "postcode", "rule": "length", "message": "longer than 10 characters"}'
          END,
          CASE
            WHEN [channel__text] IS NOT NULL AND [channel] IS NULL
            THEN N'{"column": "channel", "rule": "length", "message": "longer than 10 characters"}'
          END,
          CASE
            WHEN [order_id__text] IS NULL
            THEN N'{"column": "order_id", "rule": "required", "message": "is empty, but required"}'
          END,
          CASE
            WHEN [quantity] < 1
            THEN N'{"column": "quantity", "rule": "range", "message": "below the min of 1"}'
          END
        ),
        N''
      )
    END AS [_failures],
    CASE
      WHEN [_problem] IS NULL
      THEN CASE
        WHEN [postcode__text] IS NULL
        THEN N'{"column": "postcode", "rule": "required", "message": "is empty, but required"}'
      END
    END AS [_warnings]
  FROM filtered
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    CASE
      WHEN [_filtered] = 0
      THEN N'[' + NULLIF(CONCAT_WS(CAST(N', ' AS NVARCHAR(MAX)), [_failures], [_warnings]), N'') + N']'
    END AS [_errors],
    CASE WHEN [_failures] IS NOT NULL AND [_filtered] = 0 THEN 1 ELSE 0 END AS [_rejected]
  FROM checked
)
SELECT *
INTO [#orders_judged_${run_id}]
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
    [_filtered],
    [_errors],
    [_rejected],
    CASE WHEN [_errors] IS NOT NULL THEN [_file] END AS [_file],
    CASE WHEN [_errors] IS NOT NULL THEN [_raw] END AS [_raw],
    CASE WHEN [_errors] IS NOT NULL THEN [order_id__text] END AS [order_id__text],
    CASE WHEN [_errors] IS NOT NULL THEN [ordered__text] END AS [ordered__text],
    CASE WHEN [_errors] IS NOT NULL THEN [sku__replace] END AS [sku__text],
    CASE WHEN [_errors] IS NOT NULL THEN [quantity__text] END AS [quantity__text],
    CASE WHEN [_errors] IS NOT NULL THEN [postcode__text] END AS [postcode__text],
    CASE WHEN [_errors] IS NOT NULL THEN [channel__text] END AS [channel__text]
  FROM verdicts
) AS work_rows;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT_BIG(*) AS [records]
FROM [_loadstone].[orders_landed_${run_id}];

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  [_file_number] AS [file_number],
  COUNT_BIG(*) AS [read],
  COUNT_BIG(CASE WHEN [_rejected] = 0 AND [_filtered] = 0 THEN 1 END) AS [accepted],
  COUNT_BIG(CASE WHEN [_rejected] = 1 THEN 1 END) AS [rejected],
  COUNT_BIG(CASE WHEN [_rejected] = 0 AND [_filtered] = 0 AND [_errors] IS NOT NULL THEN 1 END) AS [flagged],
  COUNT_BIG(CASE WHEN [_filtered] = 1 THEN 1 END) AS [filtered]
FROM [#orders_judged_${run_id}]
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
SELECT N'sales.orders', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM [_loadstone].[targets] WHERE [table_name] = N'sales.orders');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE [_loadstone].[targets] SET [cleared_version] = [version]
WHERE [table_name] = N'sales.orders' AND [version] = N'${version}';

IF SCHEMA_ID(N'sales') IS NULL EXEC(N'CREATE SCHEMA [sales]');

-- The target, from the effective schema.
IF OBJECT_ID(N'[sales].[orders]') IS NULL
CREATE TABLE [sales].[orders] (
  [order_id] BIGINT NULL,
  [ordered] DATE NULL,
  [sku] NVARCHAR(24) NULL CONSTRAINT [loadstone_varchar_21e724b2d915_${run_id}] DEFAULT NULL,
  [quantity] INT NULL,
  [postcode] NVARCHAR(20) NULL CONSTRAINT [loadstone_varchar_4695440bed21_${run_id}] DEFAULT NULL,
  [channel] NVARCHAR(20) NULL CONSTRAINT [loadstone_varchar_ccdf9d6cf3e0_${run_id}] DEFAULT NULL
);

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
  N'orders',
  [_file],
  [_line],
  [_raw],
  [_errors]
FROM [#orders_judged_${run_id}]
WHERE
  [_errors] IS NOT NULL;

-- Add the good rows.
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
FROM [#orders_judged_${run_id}] AS source
WHERE
  source.[_rejected] = 0 AND source.[_filtered] = 0;

-- ==== Record and commit =====================================================

-- Record each file, with the rows that it gave.
INSERT INTO [_loadstone].[files] (
  [project], [job], [table_name], [version], [run_id], [path], [content_hash], [stamp], [location]
)
SELECT
  N'garden_shop', N'orders', N'sales.orders', N'${new_version}', N'${run_id}', N'${path}',
  N'${content_hash}', N'${stamp}', N'${location}';

-- Record what the next run must know.
INSERT INTO [_loadstone].[loads] (
  [project], [job], [table_name], [version], [run_id], [job_hash], [watermark_column], [watermark],
  [column_paths], [rules_hash], [total_files], [total_rows], [boundary_columns]
)
SELECT
  N'garden_shop', N'orders', N'sales.orders', N'${new_version}', N'${run_id}', N'${job_hash}',
  N'${watermark_column}', N'${watermark}', N'${column_paths}', N'${rules_hash}', N'${total_files}',
  N'${total_rows}', N'${boundary_columns}';

-- Record this run.
INSERT INTO [_loadstone].[runs] (
  [run_id], [project], [job], [status], [started_at], [seconds], [read], [loaded], [rejected],
  [filtered], [superseded], [withheld], [nulled], [flagged], [message], [reject_table],
  [reject_format], [made_rejects]
)
SELECT
  N'${run_id}', N'garden_shop', N'orders', N'${status}', CAST(N'${started_at}' AS DATETIME2(6)),
  N'${seconds}', N'${read}', N'${loaded}', N'${rejected}', N'${filtered}', N'${superseded}',
  N'${withheld}', N'${nulled}', N'${flagged}', N'${message}', N'sales.orders_rejects', 1,
  N'${made_rejects}';

COMMIT;

-- ==== Clean up ==============================================================

IF OBJECT_ID(N'tempdb..[#orders_judged_${run_id}]') IS NOT NULL DROP TABLE [#orders_judged_${run_id}];

IF OBJECT_ID(N'[_loadstone].[orders_landed_${run_id}]') IS NOT NULL DROP TABLE [_loadstone].[orders_landed_${run_id}];
