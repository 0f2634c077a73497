-- products, for azuresql. Compiled by Loadstone from jobs/catalog/products.yml.
-- The full catalogue. A product that leaves the file leaves the table.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

IF SCHEMA_ID(N'_loadstone') IS NULL EXEC(N'CREATE SCHEMA [_loadstone]');

-- The day's files as text, with each record's file and line.
CREATE TABLE [_loadstone].[products_landed_${run_id}] (
  [_file_number] INT NULL,
  [_file] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_line] BIGINT NULL,
  [_raw] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_problem] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [article_no__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [name__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [supplier__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [cost__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [price__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [currency__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL
);

-- The driver's bulk insert sends the rows, on a connection of its own.
INSERT BULK [_loadstone].[products_landed_${run_id}] (
  [_file_number] INT, [_file] NVARCHAR(MAX), [_line] BIGINT, [_raw] NVARCHAR(MAX),
  [_problem] NVARCHAR(MAX), [article_no__text] NVARCHAR(MAX), [name__text] NVARCHAR(MAX),
  [supplier__text] NVARCHAR(MAX), [cost__text] NVARCHAR(MAX), [price__text] NVARCHAR(MAX),
  [currency__text] NVARCHAR(MAX)
);

-- ==== Judge =================================================================

-- Convert and check every row.
WITH
-- Values that `converted` reads more than once.
before_converted_1 AS (
  SELECT
    *,
    CASE
      WHEN DATALENGTH([supplier__text]) <= 4000
      THEN CAST([supplier__text] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [supplier_id__short],
    CASE
      WHEN DATALENGTH([cost__text]) <= 4000
      THEN CAST([cost__text] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [cost__short],
    CASE
      WHEN DATALENGTH([price__text]) <= 4000
      THEN CAST([price__text] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [price__short]
  FROM [_loadstone].[products_landed_${run_id}]
),
-- Values that `converted` reads more than once.
before_converted_2 AS (
  SELECT
    *,
    REPLACE(
      REPLACE(LEFT([supplier_id__short], PATINDEX(N'%[Ee]%', [supplier_id__short] + N'E') - 1), N'-', N''),
      N'+',
      N''
    ) AS [supplier_id__mantissa],
    ISNULL(
      TRY_CAST(SUBSTRING(SUBSTRING([supplier_id__short], PATINDEX(N'%[Ee]%', [supplier_id__short] + N'E'), 5), 2, 4) AS INT),
      0
    ) AS [supplier_id__exponent],
    REPLACE(REPLACE(LEFT([cost__short], PATINDEX(N'%[Ee]%', [cost__short] + N'E') - 1), N'-', N''), N'+', N'') AS [cost__mantissa],
    ISNULL(
      TRY_CAST(SUBSTRING(SUBSTRING([cost__short], PATINDEX(N'%[Ee]%', [cost__short] + N'E'), 5), 2, 4) AS INT),
      0
    ) AS [cost__exponent],
    REPLACE(REPLACE(LEFT([price__short], PATINDEX(N'%[Ee]%', [price__short] + N'E') - 1), N'-', N''), N'+', N'') AS [price__mantissa],
    ISNULL(
      TRY_CAST(SUBSTRING(SUBSTRING([price__short], PATINDEX(N'%[Ee]%', [price__short] + N'E'), 5), 2, 4) AS INT),
      0
    ) AS [price__exponent]
  FROM before_converted_1
),
-- Values that `converted` reads more than once.
before_converted_3 AS (
  SELECT
    *,
    REPLACE(REPLACE([supplier_id__mantissa], N'.', N''), N'0', N' ') AS [supplier_id__spaced],
    REPLACE(REPLACE([cost__mantissa], N'.', N''), N'0', N' ') AS [cost__spaced],
    REPLACE(REPLACE([price__mantissa], N'.', N''), N'0', N' ') AS [price__spaced]
  FROM before_converted_2
),
-- Values that `converted` reads more than once.
before_converted_4 AS (
  SELECT
    *,
    CASE
      WHEN LEN([supplier_id__spaced]) = 0
      THEN N'0'
      ELSE REPLACE(TRIM([supplier_id__spaced]), N' ', N'0') + REPLICATE(
        N'0',
        PATINDEX(N'%.%', [supplier_id__mantissa] + N'.') - 1 + [supplier_id__exponent] - LEN([supplier_id__spaced])
      )
    END AS [supplier_id__scaled],
    CASE
      WHEN LEN([cost__spaced]) = 0
      THEN N'0'
      ELSE REPLACE(TRIM([cost__spaced]), N' ', N'0') + REPLICATE(N'0', PATINDEX(N'%.%', [cost__mantissa] + N'.') - 1 + [cost__exponent] + 2 - LEN([cost__spaced]))
    END AS [cost__scaled],
    CASE
      WHEN LEN([price__spaced]) = 0
      THEN N'0'
      ELSE REPLACE(TRIM([price__spaced]), N' ', N'0') + REPLICATE(N'0', PATINDEX(N'%.%', [price__mantissa] + N'.') - 1 + [price__exponent] + 2 - LEN([price__spaced]))
    END AS [price__scaled]
  FROM before_converted_3
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CAST(CASE
      WHEN LEN([article_no__text] COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 12
      THEN [article_no__text]
    END AS NVARCHAR(24)) AS [sku],
    CAST(CASE WHEN LEN([name__text] COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 60 THEN [name__text] END AS NVARCHAR(120)) AS [name],
    CASE
      WHEN [supplier_id__short] NOT LIKE N'%[^-+.0-9Ee]%'
      AND [supplier_id__short] NOT LIKE N'%[^Ee][-+]%'
      AND [supplier_id__short] NOT LIKE N'%[.Ee]%.%'
      AND [supplier_id__short] NOT LIKE N'%[Ee]%[Ee]%'
      AND [supplier_id__short] LIKE N'%[0-9]%'
      AND ([supplier_id__short] NOT LIKE N'%[Ee]%' OR [supplier_id__short] LIKE N'%[0-9]%[Ee]%[0-9]')
      AND [supplier_id__short] NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
      THEN TRY_CAST(CASE WHEN [supplier_id__short] LIKE N'-%' THEN N'-' ELSE N'' END + [supplier_id__scaled] AS INT)
    END AS [supplier_id],
    CASE
      WHEN [cost__short] NOT LIKE N'%[^-+.0-9Ee]%'
      AND [cost__short] NOT LIKE N'%[^Ee][-+]%'
      AND [cost__short] NOT LIKE N'%[.Ee]%.%'
      AND [cost__short] NOT LIKE N'%[Ee]%[Ee]%'
      AND [cost__short] LIKE N'%[0-9]%'
      AND ([cost__short] NOT LIKE N'%[Ee]%' OR [cost__short] LIKE N'%[0-9]%[Ee]%[0-9]')
      AND [cost__short] NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
      AND LEN([cost__scaled]) <= 10
      THEN TRY_CAST(CASE WHEN [cost__short] LIKE N'-%' THEN N'-' ELSE N'' END + STUFF(RIGHT(REPLICATE(N'0', 10) + [cost__scaled], 10), 9, 0, N'.') AS DECIMAL(10, 2))
    END AS [cost],
    CASE
      WHEN [price__short] NOT LIKE N'%[^-+.0-9Ee]%'
      AND [price__short] NOT LIKE N'%[^Ee][-+]%'
      AND [price__short] NOT LIKE N'%[.Ee]%.%'
      AND [price__short] NOT LIKE N'%[Ee]%[Ee]%'
      AND [price__short] LIKE N'%[0-9]%'
      AND ([price__short] NOT LIKE N'%[Ee]%' OR [price__short] LIKE N'%[0-9]%[Ee]%[0-9]')
      AND [price__short] NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
      AND LEN([price__scaled]) <= 10
      THEN TRY_CAST(CASE WHEN [price__short] LIKE N'-%' THEN N'-' ELSE N'' END + STUFF(RIGHT(REPLICATE(N'0', 10) + [price__scaled], 10), 9, 0, N'.') AS DECIMAL(10, 2))
    END AS [price],
    CAST(CASE
      WHEN LEN([currency__text] COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 3
      THEN [currency__text]
    END AS NVARCHAR(6)) AS [currency]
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
            WHEN [article_no__text] IS NOT NULL AND [sku] IS NULL
            THEN N'{"column": "sku", "rule": "length", "message": "longer than 12 characters"}'
          END,
          CASE
            WHEN [name__text] IS NOT NULL AND [name] IS NULL
            THEN N'{"column": "name", "rule": "length", "message": "longer than 60 characters"}'
          END,
          CASE
            WHEN [supplier__text] IS NOT NULL AND [supplier_id] IS NULL
            THEN N'{"column": "supplier_id", "rule": "type", "message": "not a whole number that fits integer"}'
          END,
          CASE
            WHEN [cost__text] IS NOT NULL AND [cost] IS NULL
            THEN N'{"column": "cost", "rule": "type", "message": "not a number that fits decimal(10,2) without rounding"}'
          END,
          CASE
            WHEN [price__text] IS NOT NULL AND [price] IS NULL
            THEN N'{"column": "price", "rule": "type", "message": "not a number that fits decimal(10,2) without rounding"}'
          END,
          CASE
            WHEN [currency__text] IS NOT NULL AND [currency] IS NULL
            THEN N'{"column": "currency", "rule": "length", "message": "longer than 3 characters"}'
          END,
          CASE
            WHEN [article_no__text] IS NULL
            THEN N'{"column": "sku", "rule": "required", "message": "is empty, and a key cannot be"}'
          END,
          CASE
            WHEN [name__text] IS NULL
            THEN N'{"column": "name", "rule": "required", "message": "is empty, but required"}'
          END,
          CASE WHEN [cost] < 0 THEN N'{"column": "cost", "rule": "range", "message": "below the min of 0"}' END,
          CASE
            WHEN [price__text] IS NULL
            THEN N'{"column": "price", "rule": "required", "message": "is empty, but required"}'
          END,
          CASE
            WHEN NOT (
              [currency] COLLATE Latin1_General_100_BIN2 IN (N'EUR', N'GBP')
              AND [currency] COLLATE Latin1_General_100_BIN2 NOT LIKE N'% '
            )
            THEN N'{"column": "currency", "rule": "accepted", "message": "not one of the accepted values: EUR, GBP"}'
          END,
          CASE
            WHEN NOT ([price] >= [cost])
            AND NOT (([price__text] IS NOT NULL AND [price] IS NULL) OR ([cost__text] IS NOT NULL AND [cost] IS NULL))
            THEN N'{"column": null, "rule": "check", "message": "fails the check sold_above_cost: price >= cost"}'
          END
        ),
        N''
      )
    END AS [_failures],
    CASE
      WHEN [_problem] IS NOT NULL OR ([article_no__text] IS NOT NULL AND [sku] IS NULL)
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
INTO [#products_judged_${run_id}]
FROM (
  SELECT
    [_file_number],
    [_line],
    [sku],
    [name],
    [supplier_id],
    [cost],
    [price],
    [currency],
    [_fatal],
    [_errors],
    CASE WHEN [_errors] IS NOT NULL THEN [_file] END AS [_file],
    CASE WHEN [_errors] IS NOT NULL THEN [_raw] END AS [_raw],
    CASE WHEN [_errors] IS NOT NULL THEN [article_no__text] END AS [sku__text],
    CASE WHEN [_errors] IS NOT NULL THEN [name__text] END AS [name__text],
    CASE WHEN [_errors] IS NOT NULL THEN [supplier__text] END AS [supplier_id__text],
    CASE WHEN [_errors] IS NOT NULL THEN [cost__text] END AS [cost__text],
    CASE WHEN [_errors] IS NOT NULL THEN [price__text] END AS [price__text],
    CASE WHEN [_errors] IS NOT NULL THEN [currency__text] END AS [currency__text]
  FROM verdicts
) AS work_rows;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT_BIG(*) AS [records]
FROM [_loadstone].[products_landed_${run_id}];

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  [_file_number] AS [file_number],
  COUNT_BIG(*) AS [read],
  COUNT_BIG(CASE WHEN [_errors] IS NULL THEN 1 END) AS [accepted],
  COUNT_BIG(CASE WHEN [_errors] IS NOT NULL THEN 1 END) AS [rejected],
  MIN([_fatal]) AS [fatal],
  MIN(CASE WHEN [_fatal] IS NOT NULL THEN [_line] END) AS [fatal_line]
FROM [#products_judged_${run_id}]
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
    [supplier_id],
    [cost],
    [price],
    [currency],
    ROW_NUMBER() OVER (
      PARTITION BY [sku] COLLATE Latin1_General_100_BIN2, DATALENGTH([sku])
      ORDER BY [_file_number] DESC, [_line] DESC
    ) AS [_rank]
  FROM [#products_judged_${run_id}]
  WHERE
    [_errors] IS NULL
)
SELECT *
INTO [#products_winners_${run_id}]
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
SELECT N'catalog.products', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM [_loadstone].[targets] WHERE [table_name] = N'catalog.products');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE [_loadstone].[targets] SET [cleared_version] = [version]
WHERE [table_name] = N'catalog.products' AND [version] = N'${version}';

IF SCHEMA_ID(N'catalog') IS NULL EXEC(N'CREATE SCHEMA [catalog]');

-- The target, from the effective schema.
IF OBJECT_ID(N'[catalog].[products]') IS NULL
CREATE TABLE [catalog].[products] (
  [sku] NVARCHAR(24) NULL CONSTRAINT [loadstone_varchar_714dd2c40027_${run_id}] DEFAULT NULL,
  [name] NVARCHAR(120) NULL CONSTRAINT [loadstone_varchar_b6b16af5f69d_${run_id}] DEFAULT NULL,
  [supplier_id] INT NULL,
  [cost] DECIMAL(10, 2) NULL,
  [price] DECIMAL(10, 2) NULL,
  [currency] NVARCHAR(6) NULL CONSTRAINT [loadstone_varchar_ce89c8eba0aa_${run_id}] DEFAULT NULL
);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'[catalog].[products_rejects]') IS NULL
CREATE TABLE [catalog].[products_rejects] (
  [sku] NVARCHAR(MAX) NULL,
  [name] NVARCHAR(MAX) NULL,
  [supplier_id] NVARCHAR(MAX) NULL,
  [cost] NVARCHAR(MAX) NULL,
  [price] NVARCHAR(MAX) NULL,
  [currency] NVARCHAR(MAX) NULL,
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
WHERE [table_name] = N'catalog.products' AND [version] = N'${version}';

-- Keep each rejected or flagged row.
INSERT INTO [catalog].[products_rejects] (
  [sku], [name], [supplier_id], [cost], [price], [currency], [_run_id], [_job], [_file], [_line],
  [_raw], [_errors]
)
SELECT
  [sku__text],
  [name__text],
  [supplier_id__text],
  [cost__text],
  [price__text],
  [currency__text],
  N'${run_id}',
  N'products',
  [_file],
  [_line],
  [_raw],
  [_errors]
FROM [#products_judged_${run_id}]
WHERE
  [_errors] IS NOT NULL;

-- The rows to write. The other good rows are superseded.
SELECT
  source.[_file_number] AS [file_number],
  COUNT_BIG(*) AS [loaded]
FROM [#products_winners_${run_id}] AS source
GROUP BY
  source.[_file_number];

-- Delete the keys that the source lacks. A rejected row's key is not lacking.
DELETE FROM [catalog].[products]
WHERE NOT EXISTS(
  SELECT
    1
  FROM [#products_judged_${run_id}] AS source
  WHERE
    [catalog].[products].[sku] COLLATE Latin1_General_100_BIN2 = source.[sku] COLLATE Latin1_General_100_BIN2
    AND DATALENGTH([catalog].[products].[sku]) = DATALENGTH(source.[sku])
);

-- Update the keys that the target has, and add the others.
MERGE INTO [catalog].[products] AS target
USING [#products_winners_${run_id}] AS source
  ON target.[sku] COLLATE Latin1_General_100_BIN2 = source.[sku] COLLATE Latin1_General_100_BIN2
  AND DATALENGTH(target.[sku]) = DATALENGTH(source.[sku])
WHEN MATCHED THEN UPDATE SET
  [name] = source.[name],
  [supplier_id] = source.[supplier_id],
  [cost] = source.[cost],
  [price] = source.[price],
  [currency] = source.[currency]
WHEN NOT MATCHED THEN INSERT (
  [sku], [name], [supplier_id], [cost], [price], [currency]
) VALUES (
  source.[sku], source.[name], source.[supplier_id], source.[cost], source.[price],
  source.[currency]
);

-- ==== Record and commit =====================================================

-- This run has read every file anew.
DELETE FROM [_loadstone].[files]
WHERE [project] = N'garden_shop' AND [job] = N'products' AND [table_name] = N'catalog.products';

-- Record each file, with the rows that it gave.
INSERT INTO [_loadstone].[files] (
  [project], [job], [table_name], [version], [run_id], [path], [content_hash], [stamp], [location]
)
SELECT
  N'garden_shop', N'products', N'catalog.products', N'${new_version}', N'${run_id}', N'${path}',
  N'${content_hash}', N'${stamp}', N'${location}';

-- Record what the next run must know.
INSERT INTO [_loadstone].[loads] (
  [project], [job], [table_name], [version], [run_id], [job_hash], [watermark_column], [watermark],
  [column_paths], [rules_hash], [total_files], [total_rows], [boundary_columns]
)
SELECT
  N'garden_shop', N'products', N'catalog.products', N'${new_version}', N'${run_id}', N'${job_hash}',
  N'${watermark_column}', N'${watermark}', N'${column_paths}', N'${rules_hash}', N'${total_files}',
  N'${total_rows}', N'${boundary_columns}';

-- Record this run.
INSERT INTO [_loadstone].[runs] (
  [run_id], [project], [job], [status], [started_at], [seconds], [read], [loaded], [rejected],
  [filtered], [superseded], [withheld], [nulled], [flagged], [message], [reject_table],
  [reject_format], [made_rejects]
)
SELECT
  N'${run_id}', N'garden_shop', N'products', N'${status}', CAST(N'${started_at}' AS DATETIME2(6)),
  N'${seconds}', N'${read}', N'${loaded}', N'${rejected}', N'${filtered}', N'${superseded}',
  N'${withheld}', N'${nulled}', N'${flagged}', N'${message}', N'catalog.products_rejects', 1,
  N'${made_rejects}';

COMMIT;

-- ==== Clean up ==============================================================

IF OBJECT_ID(N'tempdb..[#products_winners_${run_id}]') IS NOT NULL DROP TABLE [#products_winners_${run_id}];

IF OBJECT_ID(N'tempdb..[#products_judged_${run_id}]') IS NOT NULL DROP TABLE [#products_judged_${run_id}];

IF OBJECT_ID(N'[_loadstone].[products_landed_${run_id}]') IS NOT NULL DROP TABLE [_loadstone].[products_landed_${run_id}];
