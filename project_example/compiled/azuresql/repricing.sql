-- repricing, for azuresql. Compiled by Loadstone from jobs/catalog/repricing.yml.
-- New prices from a German supplier. Columns that the file lacks keep their values.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

IF SCHEMA_ID(N'_loadstone') IS NULL EXEC(N'CREATE SCHEMA [_loadstone]');

-- The day's files as text, with each record's file and line.
CREATE TABLE [_loadstone].[repricing_landed_${run_id}] (
  [_file_number] INT NULL,
  [_file] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_line] BIGINT NULL,
  [_raw] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_problem] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [sku__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [cost__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [price__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL
);

-- The driver's bulk insert sends the rows, on a connection of its own.
INSERT BULK [_loadstone].[repricing_landed_${run_id}] (
  [_file_number] INT, [_file] NVARCHAR(MAX), [_line] BIGINT, [_raw] NVARCHAR(MAX),
  [_problem] NVARCHAR(MAX), [sku__text] NVARCHAR(MAX), [cost__text] NVARCHAR(MAX),
  [price__text] NVARCHAR(MAX)
);

-- ==== Judge =================================================================

-- Convert and check every row.
WITH
-- Values that `tidied` reads more than once.
before_tidied_1 AS (
  SELECT
    *,
    CASE
      WHEN DATALENGTH([cost__text]) <= 4000
      THEN CAST([cost__text] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [cost__plain__short],
    CASE
      WHEN DATALENGTH([price__text]) <= 4000
      THEN CAST([price__text] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [price__plain__short]
  FROM [_loadstone].[repricing_landed_${run_id}]
),
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    CASE
      WHEN [cost__plain__short] NOT LIKE N'%.%'
      THEN REPLACE([cost__plain__short], N',', N'.') COLLATE DATABASE_DEFAULT
    END AS [cost__plain],
    CASE
      WHEN [price__plain__short] NOT LIKE N'%.%'
      THEN REPLACE([price__plain__short], N',', N'.') COLLATE DATABASE_DEFAULT
    END AS [price__plain]
  FROM before_tidied_1
),
-- Values that `converted` reads more than once.
before_converted_1 AS (
  SELECT
    *,
    CASE
      WHEN DATALENGTH([cost__plain]) <= 4000
      THEN CAST([cost__plain] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [cost__short],
    CASE
      WHEN DATALENGTH([price__plain]) <= 4000
      THEN CAST([price__plain] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [price__short]
  FROM tidied
),
-- Values that `converted` reads more than once.
before_converted_2 AS (
  SELECT
    *,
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
    REPLACE(REPLACE([cost__mantissa], N'.', N''), N'0', N' ') AS [cost__spaced],
    REPLACE(REPLACE([price__mantissa], N'.', N''), N'0', N' ') AS [price__spaced]
  FROM before_converted_2
),
-- Values that `converted` reads more than once.
before_converted_4 AS (
  SELECT
    *,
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
    CAST(CASE WHEN LEN([sku__text] COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 12 THEN [sku__text] END AS NVARCHAR(24)) AS [sku],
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
    END AS [price]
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
            WHEN [sku__text] IS NOT NULL AND [sku] IS NULL
            THEN N'{"column": "sku", "rule": "length", "message": "longer than 12 characters"}'
          END,
          CASE
            WHEN [cost__text] IS NOT NULL AND [cost] IS NULL
            THEN N'{"column": "cost", "rule": "type", "message": "not a number that fits decimal(10,2) without rounding, where numbers look like 1234,5"}'
          END,
          CASE
            WHEN [price__text] IS NOT NULL AND [price] IS NULL
            THEN N'{"column": "price", "rule": "type", "message": "not a number that fits decimal(10,2) without rounding, where numbers look like 1234,5"}'
          END,
          CASE
            WHEN [sku__text] IS NULL
            THEN N'{"column": "sku", "rule": "required", "message": "is empty, and a key cannot be"}'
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
INTO [#repricing_judged_${run_id}]
FROM (
  SELECT
    [_file_number],
    [_line],
    [sku],
    [cost],
    [price],
    [_errors],
    CASE WHEN [_errors] IS NOT NULL THEN [_file] END AS [_file],
    CASE WHEN [_errors] IS NOT NULL THEN [_raw] END AS [_raw],
    CASE WHEN [_errors] IS NOT NULL THEN [sku__text] END AS [sku__text],
    CASE WHEN [_errors] IS NOT NULL THEN [cost__text] END AS [cost__text],
    CASE WHEN [_errors] IS NOT NULL THEN [price__text] END AS [price__text]
  FROM verdicts
) AS work_rows;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT_BIG(*) AS [records]
FROM [_loadstone].[repricing_landed_${run_id}];

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  [_file_number] AS [file_number],
  COUNT_BIG(*) AS [read],
  COUNT_BIG(CASE WHEN [_errors] IS NULL THEN 1 END) AS [accepted],
  COUNT_BIG(CASE WHEN [_errors] IS NOT NULL THEN 1 END) AS [rejected]
FROM [#repricing_judged_${run_id}]
GROUP BY
  [_file_number];

-- The last good row of each key wins.
WITH
-- Number each key's good rows, latest first.
ranked AS (
  SELECT
    [_file_number],
    [sku],
    [cost],
    [price],
    ROW_NUMBER() OVER (
      PARTITION BY [sku] COLLATE Latin1_General_100_BIN2, DATALENGTH([sku])
      ORDER BY [_file_number] DESC, [_line] DESC
    ) AS [_rank]
  FROM [#repricing_judged_${run_id}]
  WHERE
    [_errors] IS NULL
)
SELECT *
INTO [#repricing_winners_${run_id}]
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

IF SCHEMA_ID(N'catalog') IS NULL EXEC(N'CREATE SCHEMA [catalog]');

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'[catalog].[repricing_rejects]') IS NULL
CREATE TABLE [catalog].[repricing_rejects] (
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
INSERT INTO [catalog].[repricing_rejects] (
  [sku], [cost], [price], [_run_id], [_job], [_file], [_line], [_raw], [_errors]
)
SELECT
  [sku__text],
  [cost__text],
  [price__text],
  N'${run_id}',
  N'repricing',
  [_file],
  [_line],
  [_raw],
  [_errors]
FROM [#repricing_judged_${run_id}]
WHERE
  [_errors] IS NOT NULL;

-- The rows to write. The other good rows are superseded.
SELECT
  source.[_file_number] AS [file_number],
  COUNT_BIG(*) AS [loaded]
FROM [#repricing_winners_${run_id}] AS source
GROUP BY
  source.[_file_number];

-- Update the keys that the target has, and add the others.
MERGE INTO [catalog].[products] AS target
USING [#repricing_winners_${run_id}] AS source
  ON target.[sku] COLLATE Latin1_General_100_BIN2 = source.[sku] COLLATE Latin1_General_100_BIN2
  AND DATALENGTH(target.[sku]) = DATALENGTH(source.[sku])
WHEN MATCHED THEN UPDATE SET
  [cost] = source.[cost],
  [price] = source.[price]
WHEN NOT MATCHED THEN INSERT (
  [sku], [cost], [price]
) VALUES (
  source.[sku], source.[cost], source.[price]
);

-- ==== Record and commit =====================================================

-- Record each file, with the rows that it gave.
INSERT INTO [_loadstone].[files] (
  [project], [job], [table_name], [version], [run_id], [path], [content_hash], [stamp], [location]
)
SELECT
  N'garden_shop', N'repricing', N'catalog.products', N'${new_version}', N'${run_id}', N'${path}',
  N'${content_hash}', N'${stamp}', N'${location}';

-- Record what the next run must know.
INSERT INTO [_loadstone].[loads] (
  [project], [job], [table_name], [version], [run_id], [job_hash], [watermark_column], [watermark],
  [column_paths], [rules_hash], [total_files], [total_rows], [boundary_columns]
)
SELECT
  N'garden_shop', N'repricing', N'catalog.products', N'${new_version}', N'${run_id}', N'${job_hash}',
  N'${watermark_column}', N'${watermark}', N'${column_paths}', N'${rules_hash}', N'${total_files}',
  N'${total_rows}', N'${boundary_columns}';

-- Record this run.
INSERT INTO [_loadstone].[runs] (
  [run_id], [project], [job], [status], [started_at], [seconds], [read], [loaded], [rejected],
  [filtered], [superseded], [withheld], [nulled], [flagged], [message], [reject_table],
  [reject_format], [made_rejects]
)
SELECT
  N'${run_id}', N'garden_shop', N'repricing', N'${status}', CAST(N'${started_at}' AS DATETIME2(6)),
  N'${seconds}', N'${read}', N'${loaded}', N'${rejected}', N'${filtered}', N'${superseded}',
  N'${withheld}', N'${nulled}', N'${flagged}', N'${message}', N'catalog.repricing_rejects', 1,
  N'${made_rejects}';

COMMIT;

-- ==== Clean up ==============================================================

IF OBJECT_ID(N'tempdb..[#repricing_winners_${run_id}]') IS NOT NULL DROP TABLE [#repricing_winners_${run_id}];

IF OBJECT_ID(N'tempdb..[#repricing_judged_${run_id}]') IS NOT NULL DROP TABLE [#repricing_judged_${run_id}];

IF OBJECT_ID(N'[_loadstone].[repricing_landed_${run_id}]') IS NOT NULL DROP TABLE [_loadstone].[repricing_landed_${run_id}];
