-- reference.carriers, for synapse. Compiled by Loadstone from jobs/reference.yml.
-- Code lists from the old Oracle system, typed by its metadata.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

-- The day's files as text, with each record's file and line.
CREATE TABLE [#reference_carriers_landed_${run_id}] (
  [_file_number] INT NULL,
  [_file] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_line] BIGINT NULL,
  [_raw] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_problem] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [code__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [name__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [max_kg__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

-- Parts are matched by position. The profile's credential is added only as this is sent.
COPY INTO [#reference_carriers_landed_${run_id}]
FROM '${staged_folder}/*.parquet'
WITH (FILE_TYPE = 'PARQUET', COMPRESSION = 'Snappy');

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TABLE [#reference_carriers_judged_${run_id}]
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP)
AS
WITH
-- Values that `converted` reads more than once.
before_converted_1 AS (
  SELECT
    *,
    CASE
      WHEN DATALENGTH([max_kg__text]) <= 4000
      THEN CAST([max_kg__text] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [max_kg__short]
  FROM [#reference_carriers_landed_${run_id}]
),
-- Values that `converted` reads more than once.
before_converted_2 AS (
  SELECT
    *,
    REPLACE(REPLACE(LEFT([max_kg__short], PATINDEX(N'%[Ee]%', [max_kg__short] + N'E') - 1), N'-', N''), N'+', N'') AS [max_kg__mantissa],
    ISNULL(
      TRY_CAST(SUBSTRING(SUBSTRING([max_kg__short], PATINDEX(N'%[Ee]%', [max_kg__short] + N'E'), 5), 2, 4) AS INT),
      0
    ) AS [max_kg__exponent]
  FROM before_converted_1
),
-- Values that `converted` reads more than once.
before_converted_3 AS (
  SELECT
    *,
    REPLACE(REPLACE([max_kg__mantissa], N'.', N''), N'0', N' ') AS [max_kg__spaced]
  FROM before_converted_2
),
-- Values that `converted` reads more than once.
before_converted_4 AS (
  SELECT
    *,
    CASE
      WHEN LEN([max_kg__spaced]) = 0
      THEN N'0'
      ELSE REPLACE(TRIM([max_kg__spaced]), N' ', N'0') + REPLICATE(N'0', PATINDEX(N'%.%', [max_kg__mantissa] + N'.') - 1 + [max_kg__exponent] + 1 - LEN([max_kg__spaced]))
    END AS [max_kg__scaled]
  FROM before_converted_3
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CAST(CASE WHEN LEN([code__text] COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 3 THEN [code__text] END AS NVARCHAR(6)) AS [code],
    CAST(CASE WHEN LEN([name__text] COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 30 THEN [name__text] END AS NVARCHAR(60)) AS [name],
    CASE
      WHEN [max_kg__short] NOT LIKE N'%[^-+.0-9Ee]%'
      AND [max_kg__short] NOT LIKE N'%[^Ee][-+]%'
      AND [max_kg__short] NOT LIKE N'%[.Ee]%.%'
      AND [max_kg__short] NOT LIKE N'%[Ee]%[Ee]%'
      AND [max_kg__short] LIKE N'%[0-9]%'
      AND ([max_kg__short] NOT LIKE N'%[Ee]%' OR [max_kg__short] LIKE N'%[0-9]%[Ee]%[0-9]')
      AND [max_kg__short] NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
      AND LEN([max_kg__scaled]) <= 4
      THEN TRY_CAST(CASE WHEN [max_kg__short] LIKE N'-%' THEN N'-' ELSE N'' END + STUFF(RIGHT(REPLICATE(N'0', 4) + [max_kg__scaled], 4), 4, 0, N'.') AS DECIMAL(4, 1))
    END AS [max_kg]
  FROM before_converted_4
),
-- Count each value's copies in this batch.
compared AS (
  SELECT
    *,
    COUNT_BIG(*) OVER (PARTITION BY [code] COLLATE Latin1_General_100_BIN2, DATALENGTH([code])) AS [code__copies]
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
            WHEN [code__text] IS NOT NULL AND [code] IS NULL
            THEN N'{"column": "code", "rule": "length", "message": "longer than 3 characters"}'
          END,
          CASE
            WHEN [name__text] IS NOT NULL AND [name] IS NULL
            THEN N'{"column": "name", "rule": "length", "message": "longer than 30 characters"}'
          END,
          CASE
            WHEN [max_kg__text] IS NOT NULL AND [max_kg] IS NULL
            THEN N'{"column": "max_kg", "rule": "type", "message": "not a number that fits decimal(4,1) without rounding"}'
          END,
          CASE
            WHEN [code__text] IS NULL
            THEN N'{"column": "code", "rule": "required", "message": "is empty, but required"}'
          END,
          CASE
            WHEN [code] IS NOT NULL AND [code__copies] > 1
            THEN N'{"column": "code", "rule": "unique", "message": "another row of this batch has the same value"}'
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
SELECT
  [_file_number],
  [_line],
  [code],
  [name],
  [max_kg],
  [_errors],
  CASE WHEN [_errors] IS NOT NULL THEN [_file] END AS [_file],
  CASE WHEN [_errors] IS NOT NULL THEN [_raw] END AS [_raw],
  CASE WHEN [_errors] IS NOT NULL THEN [code__text] END AS [code__text],
  CASE WHEN [_errors] IS NOT NULL THEN [name__text] END AS [name__text],
  CASE WHEN [_errors] IS NOT NULL THEN [max_kg__text] END AS [max_kg__text]
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT_BIG(*) AS [records]
FROM [#reference_carriers_landed_${run_id}];

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  [_file_number] AS [file_number],
  COUNT_BIG(*) AS [read],
  COUNT_BIG(CASE WHEN [_errors] IS NULL THEN 1 END) AS [accepted],
  COUNT_BIG(CASE WHEN [_errors] IS NOT NULL THEN 1 END) AS [rejected]
FROM [#reference_carriers_judged_${run_id}]
GROUP BY
  [_file_number];

-- ==== The ledger, which is the same for every job ===========================

IF SCHEMA_ID(N'_loadstone') IS NULL EXEC(N'CREATE SCHEMA [_loadstone]');

IF OBJECT_ID(N'[_loadstone].[targets]') IS NULL
CREATE TABLE [_loadstone].[targets] (
  [table_name] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, [version] BIGINT NULL,
  [cleared_version] BIGINT NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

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
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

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
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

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
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

IF OBJECT_ID(N'[_loadstone].[boundary]') IS NULL
CREATE TABLE [_loadstone].[boundary] (
  [project] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [job] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [table_name] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, [version] BIGINT NULL,
  [run_id] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [fingerprint] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, [copies] BIGINT NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

IF OBJECT_ID(N'[_loadstone].[post_sql]') IS NULL
CREATE TABLE [_loadstone].[post_sql] (
  [project] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [job] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [table_name] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, [version] BIGINT NULL,
  [run_id] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [vars] NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL, [attempt] INT NULL,
  [done] NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL,
  [message] NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

IF OBJECT_ID(N'[_loadstone].[format]') IS NULL
CREATE TABLE [_loadstone].[format] (
  [version] INT NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

INSERT INTO [_loadstone].[format] ([version])
SELECT 2
WHERE NOT EXISTS (SELECT 1 FROM [_loadstone].[format]);

-- ==== Prepare ===============================================================

INSERT INTO [_loadstone].[targets] ([table_name], [version], [cleared_version])
SELECT N'reference.carriers', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM [_loadstone].[targets] WHERE [table_name] = N'reference.carriers');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE [_loadstone].[targets] SET [cleared_version] = [version]
WHERE [table_name] = N'reference.carriers' AND [version] = N'${version}';

IF SCHEMA_ID(N'reference') IS NULL EXEC(N'CREATE SCHEMA [reference]');

-- The target, from the effective schema.
IF OBJECT_ID(N'[reference].[carriers]') IS NULL
CREATE TABLE [reference].[carriers] (
  [code] NVARCHAR(6) NULL CONSTRAINT [loadstone_varchar_7998b843fb95_${run_id}] DEFAULT NULL,
  [name] NVARCHAR(60) NULL CONSTRAINT [loadstone_varchar_5881a520ed41_${run_id}] DEFAULT NULL,
  [max_kg] DECIMAL(4, 1) NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, CLUSTERED COLUMNSTORE INDEX);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'[reference].[carriers_rejects]') IS NULL
CREATE TABLE [reference].[carriers_rejects] (
  [code] NVARCHAR(MAX) NULL,
  [name] NVARCHAR(MAX) NULL,
  [max_kg] NVARCHAR(MAX) NULL,
  [_run_id] NVARCHAR(MAX) NULL,
  [_job] NVARCHAR(MAX) NULL,
  [_file] NVARCHAR(MAX) NULL,
  [_line] BIGINT NULL,
  [_errors] NVARCHAR(MAX) NULL,
  [_raw] NVARCHAR(MAX) NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

-- ==== Write =================================================================

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Changes no row if another run has committed since this one began; then this one rolls back.
UPDATE [_loadstone].[targets] SET [version] = [version] + 1
WHERE [table_name] = N'reference.carriers' AND [version] = N'${version}';

-- Keep each rejected or flagged row.
INSERT INTO [reference].[carriers_rejects] (
  [code], [name], [max_kg], [_run_id], [_job], [_file], [_line], [_raw], [_errors]
)
SELECT
  [code__text],
  [name__text],
  [max_kg__text],
  N'${run_id}',
  N'reference.carriers',
  [_file],
  [_line],
  [_raw],
  [_errors]
FROM [#reference_carriers_judged_${run_id}]
WHERE
  [_errors] IS NOT NULL;

-- Empty the target.
DELETE FROM [reference].[carriers];

-- Add the good rows.
INSERT INTO [reference].[carriers] (
  [code], [name], [max_kg]
)
SELECT
  source.[code],
  source.[name],
  source.[max_kg]
FROM [#reference_carriers_judged_${run_id}] AS source
WHERE
  source.[_errors] IS NULL;

-- ==== Record and commit =====================================================

-- This run has read every file anew.
DELETE FROM [_loadstone].[files]
WHERE [project] = N'garden_shop' AND [job] = N'reference.carriers' AND [table_name] = N'reference.carriers';

-- Record each file, with the rows that it gave.
INSERT INTO [_loadstone].[files] (
  [project], [job], [table_name], [version], [run_id], [path], [content_hash], [stamp], [location]
)
SELECT
  N'garden_shop', N'reference.carriers', N'reference.carriers', N'${new_version}', N'${run_id}',
  N'${path}', N'${content_hash}', N'${stamp}', N'${location}';

-- Record what the next run must know.
INSERT INTO [_loadstone].[loads] (
  [project], [job], [table_name], [version], [run_id], [job_hash], [watermark_column], [watermark],
  [column_paths], [rules_hash], [total_files], [total_rows], [boundary_columns]
)
SELECT
  N'garden_shop', N'reference.carriers', N'reference.carriers', N'${new_version}', N'${run_id}',
  N'${job_hash}', N'${watermark_column}', N'${watermark}', N'${column_paths}', N'${rules_hash}',
  N'${total_files}', N'${total_rows}', N'${boundary_columns}';

-- Record this run.
INSERT INTO [_loadstone].[runs] (
  [run_id], [project], [job], [status], [started_at], [seconds], [read], [loaded], [rejected],
  [filtered], [superseded], [withheld], [nulled], [flagged], [message], [reject_table],
  [reject_format], [made_rejects]
)
SELECT
  N'${run_id}', N'garden_shop', N'reference.carriers', N'${status}',
  CAST(N'${started_at}' AS DATETIME2(6)), N'${seconds}', N'${read}', N'${loaded}', N'${rejected}',
  N'${filtered}', N'${superseded}', N'${withheld}', N'${nulled}', N'${flagged}', N'${message}',
  N'reference.carriers_rejects', 1, N'${made_rejects}';

COMMIT;

-- ==== Clean up ==============================================================

IF OBJECT_ID(N'tempdb..[#reference_carriers_judged_${run_id}]') IS NOT NULL DROP TABLE [#reference_carriers_judged_${run_id}];

IF OBJECT_ID(N'tempdb..[#reference_carriers_landed_${run_id}]') IS NOT NULL DROP TABLE [#reference_carriers_landed_${run_id}];
