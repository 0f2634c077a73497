-- where, for synapse. Compiled by Loadstone from jobs/where.yml.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

-- Read the source as text, so that it is judged like a file.
CREATE TABLE [#where_landed_${run_id}]
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP)
AS
WITH recent AS (
  SELECT
    year AS year,
    amount AS amount
  FROM shop.sales
  WHERE
    year >= 2020
)
SELECT
  ISNULL(
    CAST(CASE
      WHEN TRY_CAST(FORMAT(
        CASE
          WHEN TRY_CONVERT(NVARCHAR(40), ([year]), 3) LIKE N'%[0-9]e[-+][0-9]%'
          AND LEN(TRY_CONVERT(NVARCHAR(40), ([year]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([year]), 2)) + 1
          THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([year]), 3) AS FLOAT)
        END,
        N'G15',
        N'en-US'
      ) AS FLOAT) = CASE
        WHEN TRY_CONVERT(NVARCHAR(40), ([year]), 3) LIKE N'%[0-9]e[-+][0-9]%'
        AND LEN(TRY_CONVERT(NVARCHAR(40), ([year]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([year]), 2)) + 1
        THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([year]), 3) AS FLOAT)
      END
      THEN FORMAT(
        CASE
          WHEN TRY_CONVERT(NVARCHAR(40), ([year]), 3) LIKE N'%[0-9]e[-+][0-9]%'
          AND LEN(TRY_CONVERT(NVARCHAR(40), ([year]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([year]), 2)) + 1
          THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([year]), 3) AS FLOAT)
        END,
        N'G15',
        N'en-US'
      )
      WHEN TRY_CAST(FORMAT(
        CASE
          WHEN TRY_CONVERT(NVARCHAR(40), ([year]), 3) LIKE N'%[0-9]e[-+][0-9]%'
          AND LEN(TRY_CONVERT(NVARCHAR(40), ([year]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([year]), 2)) + 1
          THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([year]), 3) AS FLOAT)
        END,
        N'G16',
        N'en-US'
      ) AS FLOAT) = CASE
        WHEN TRY_CONVERT(NVARCHAR(40), ([year]), 3) LIKE N'%[0-9]e[-+][0-9]%'
        AND LEN(TRY_CONVERT(NVARCHAR(40), ([year]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([year]), 2)) + 1
        THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([year]), 3) AS FLOAT)
      END
      THEN FORMAT(
        CASE
          WHEN TRY_CONVERT(NVARCHAR(40), ([year]), 3) LIKE N'%[0-9]e[-+][0-9]%'
          AND LEN(TRY_CONVERT(NVARCHAR(40), ([year]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([year]), 2)) + 1
          THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([year]), 3) AS FLOAT)
        END,
        N'G16',
        N'en-US'
      )
      ELSE FORMAT(
        CASE
          WHEN TRY_CONVERT(NVARCHAR(40), ([year]), 3) LIKE N'%[0-9]e[-+][0-9]%'
          AND LEN(TRY_CONVERT(NVARCHAR(40), ([year]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([year]), 2)) + 1
          THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([year]), 3) AS FLOAT)
        END,
        N'G17',
        N'en-US'
      )
    END AS NVARCHAR(MAX)),
    CONVERT(NVARCHAR(MAX), ([year]), 126)
  ) AS [year__text],
  ISNULL(
    CAST(CASE
      WHEN TRY_CAST(FORMAT(
        CASE
          WHEN TRY_CONVERT(NVARCHAR(40), ([amount]), 3) LIKE N'%[0-9]e[-+][0-9]%'
          AND LEN(TRY_CONVERT(NVARCHAR(40), ([amount]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([amount]), 2)) + 1
          THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([amount]), 3) AS FLOAT)
        END,
        N'G15',
        N'en-US'
      ) AS FLOAT) = CASE
        WHEN TRY_CONVERT(NVARCHAR(40), ([amount]), 3) LIKE N'%[0-9]e[-+][0-9]%'
        AND LEN(TRY_CONVERT(NVARCHAR(40), ([amount]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([amount]), 2)) + 1
        THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([amount]), 3) AS FLOAT)
      END
      THEN FORMAT(
        CASE
          WHEN TRY_CONVERT(NVARCHAR(40), ([amount]), 3) LIKE N'%[0-9]e[-+][0-9]%'
          AND LEN(TRY_CONVERT(NVARCHAR(40), ([amount]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([amount]), 2)) + 1
          THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([amount]), 3) AS FLOAT)
        END,
        N'G15',
        N'en-US'
      )
      WHEN TRY_CAST(FORMAT(
        CASE
          WHEN TRY_CONVERT(NVARCHAR(40), ([amount]), 3) LIKE N'%[0-9]e[-+][0-9]%'
          AND LEN(TRY_CONVERT(NVARCHAR(40), ([amount]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([amount]), 2)) + 1
          THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([amount]), 3) AS FLOAT)
        END,
        N'G16',
        N'en-US'
      ) AS FLOAT) = CASE
        WHEN TRY_CONVERT(NVARCHAR(40), ([amount]), 3) LIKE N'%[0-9]e[-+][0-9]%'
        AND LEN(TRY_CONVERT(NVARCHAR(40), ([amount]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([amount]), 2)) + 1
        THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([amount]), 3) AS FLOAT)
      END
      THEN FORMAT(
        CASE
          WHEN TRY_CONVERT(NVARCHAR(40), ([amount]), 3) LIKE N'%[0-9]e[-+][0-9]%'
          AND LEN(TRY_CONVERT(NVARCHAR(40), ([amount]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([amount]), 2)) + 1
          THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([amount]), 3) AS FLOAT)
        END,
        N'G16',
        N'en-US'
      )
      ELSE FORMAT(
        CASE
          WHEN TRY_CONVERT(NVARCHAR(40), ([amount]), 3) LIKE N'%[0-9]e[-+][0-9]%'
          AND LEN(TRY_CONVERT(NVARCHAR(40), ([amount]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([amount]), 2)) + 1
          THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([amount]), 3) AS FLOAT)
        END,
        N'G17',
        N'en-US'
      )
    END AS NVARCHAR(MAX)),
    CONVERT(NVARCHAR(MAX), ([amount]), 126)
  ) AS [amount__text]
FROM (
  SELECT
    year,
    SUM(amount) AS amount
  FROM recent
  GROUP BY
    year
) AS source_query;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TABLE [#where_judged_${run_id}]
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP)
AS
WITH
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    CASE WHEN LEN([year__text]) > 0 THEN TRIM([year__text]) END AS [year__trimmed],
    CASE WHEN LEN([amount__text]) > 0 THEN TRIM([amount__text]) END AS [amount__trimmed]
  FROM [#where_landed_${run_id}]
),
-- Values that `converted` reads more than once.
before_converted_1 AS (
  SELECT
    *,
    CASE
      WHEN DATALENGTH([year__trimmed]) <= 4000
      THEN CAST([year__trimmed] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [year__short],
    CASE
      WHEN DATALENGTH([amount__trimmed]) <= 4000
      THEN CAST([amount__trimmed] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [amount__short]
  FROM tidied
),
-- Values that `converted` reads more than once.
before_converted_2 AS (
  SELECT
    *,
    REPLACE(REPLACE(LEFT([year__short], PATINDEX(N'%[Ee]%', [year__short] + N'E') - 1), N'-', N''), N'+', N'') AS [year__mantissa],
    ISNULL(
      TRY_CAST(SUBSTRING(SUBSTRING([year__short], PATINDEX(N'%[Ee]%', [year__short] + N'E'), 5), 2, 4) AS INT),
      0
    ) AS [year__exponent],
    REPLACE(REPLACE(LEFT([amount__short], PATINDEX(N'%[Ee]%', [amount__short] + N'E') - 1), N'-', N''), N'+', N'') AS [amount__mantissa],
    ISNULL(
      TRY_CAST(SUBSTRING(SUBSTRING([amount__short], PATINDEX(N'%[Ee]%', [amount__short] + N'E'), 5), 2, 4) AS INT),
      0
    ) AS [amount__exponent]
  FROM before_converted_1
),
-- Values that `converted` reads more than once.
before_converted_3 AS (
  SELECT
    *,
    REPLACE(REPLACE([year__mantissa], N'.', N''), N'0', N' ') AS [year__spaced],
    REPLACE(REPLACE([amount__mantissa], N'.', N''), N'0', N' ') AS [amount__spaced]
  FROM before_converted_2
),
-- Values that `converted` reads more than once.
before_converted_4 AS (
  SELECT
    *,
    CASE
      WHEN LEN([year__spaced]) = 0
      THEN N'0'
      ELSE REPLACE(TRIM([year__spaced]), N' ', N'0') + REPLICATE(N'0', PATINDEX(N'%.%', [year__mantissa] + N'.') - 1 + [year__exponent] - LEN([year__spaced]))
    END AS [year__scaled],
    CASE
      WHEN LEN([amount__spaced]) = 0
      THEN N'0'
      ELSE REPLACE(TRIM([amount__spaced]), N' ', N'0') + REPLICATE(N'0', PATINDEX(N'%.%', [amount__mantissa] + N'.') - 1 + [amount__exponent] + 2 - LEN([amount__spaced]))
    END AS [amount__scaled]
  FROM before_converted_3
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN [year__short] NOT LIKE N'%[^-+.0-9Ee]%'
      AND [year__short] NOT LIKE N'%[^Ee][-+]%'
      AND [year__short] NOT LIKE N'%[.Ee]%.%'
      AND [year__short] NOT LIKE N'%[Ee]%[Ee]%'
      AND [year__short] LIKE N'%[0-9]%'
      AND ([year__short] NOT LIKE N'%[Ee]%' OR [year__short] LIKE N'%[0-9]%[Ee]%[0-9]')
      AND [year__short] NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
      THEN TRY_CAST(CASE WHEN [year__short] LIKE N'-%' THEN N'-' ELSE N'' END + [year__scaled] AS INT)
    END AS [year],
    CASE
      WHEN [amount__short] NOT LIKE N'%[^-+.0-9Ee]%'
      AND [amount__short] NOT LIKE N'%[^Ee][-+]%'
      AND [amount__short] NOT LIKE N'%[.Ee]%.%'
      AND [amount__short] NOT LIKE N'%[Ee]%[Ee]%'
      AND [amount__short] LIKE N'%[0-9]%'
      AND ([amount__short] NOT LIKE N'%[Ee]%' OR [amount__short] LIKE N'%[0-9]%[Ee]%[0-9]')
      AND [amount__short] NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
      AND LEN([amount__scaled]) <= 18
      THEN TRY_CAST(CASE WHEN [amount__short] LIKE N'-%' THEN N'-' ELSE N'' END + STUFF(RIGHT(REPLICATE(N'0', 18) + [amount__scaled], 18), 17, 0, N'.') AS DECIMAL(18, 2))
    END AS [amount]
  FROM before_converted_4
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    NULLIF(
      CONCAT_WS(
        CAST(N', ' AS NVARCHAR(MAX)),
        CASE
          WHEN [year__trimmed] IS NOT NULL AND [year] IS NULL
          THEN N'{"column": "year", "rule": "type", "message": "not a whole number that fits integer"}'
        END,
        CASE
          WHEN [amount__trimmed] IS NOT NULL AND [amount] IS NULL
          THEN N'{"column": "amount", "rule": "type", "message": "not a number that fits decimal(18,2) without rounding"}'
        END,
        CASE
          WHEN CASE WHEN ([year] >= 2020) THEN 1 ELSE 0 END = 0
          AND NOT ([year__trimmed] IS NOT NULL AND [year] IS NULL)
          THEN N'{"column": null, "rule": "check", "message": "outside the rows that this job replaces, target.where: year >= 2020"}'
        END
      ),
      N''
    ) AS [_failures]
  FROM converted
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    N'[' + [_failures] + N']' AS [_errors]
  FROM checked
)
SELECT
  [year],
  [amount],
  [_errors],
  CASE WHEN [_errors] IS NOT NULL THEN [year__text] END AS [year__text],
  CASE WHEN [_errors] IS NOT NULL THEN [amount__text] END AS [amount__text]
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT_BIG(*) AS [records]
FROM [#where_landed_${run_id}];

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  COUNT_BIG(*) AS [read],
  COUNT_BIG(CASE WHEN [_errors] IS NULL THEN 1 END) AS [accepted],
  COUNT_BIG(CASE WHEN [_errors] IS NOT NULL THEN 1 END) AS [rejected]
FROM [#where_judged_${run_id}];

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
SELECT N'shop.yearly', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM [_loadstone].[targets] WHERE [table_name] = N'shop.yearly');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE [_loadstone].[targets] SET [cleared_version] = [version]
WHERE [table_name] = N'shop.yearly' AND [version] = N'${version}';

IF SCHEMA_ID(N'shop') IS NULL EXEC(N'CREATE SCHEMA [shop]');

-- The target, from the effective schema.
IF OBJECT_ID(N'[shop].[yearly]') IS NULL
CREATE TABLE [shop].[yearly] (
  [year] INT NULL,
  [amount] DECIMAL(18, 2) NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, CLUSTERED COLUMNSTORE INDEX);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'[shop].[yearly_rejects]') IS NULL
CREATE TABLE [shop].[yearly_rejects] (
  [year] NVARCHAR(MAX) NULL,
  [amount] NVARCHAR(MAX) NULL,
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
WHERE [table_name] = N'shop.yearly' AND [version] = N'${version}';

-- Keep each rejected or flagged row.
INSERT INTO [shop].[yearly_rejects] (
  [year], [amount], [_run_id], [_job], [_errors]
)
SELECT
  [year__text],
  [amount__text],
  N'${run_id}',
  N'where',
  [_errors]
FROM [#where_judged_${run_id}]
WHERE
  [_errors] IS NOT NULL;

-- Delete the rows that this job replaces.
DELETE FROM [shop].[yearly]
WHERE ([year] >= 2020);

-- Add the good rows.
INSERT INTO [shop].[yearly] (
  [year], [amount]
)
SELECT
  source.[year],
  source.[amount]
FROM [#where_judged_${run_id}] AS source
WHERE
  source.[_errors] IS NULL;

-- ==== Record and commit =====================================================

-- Record what the next run must know.
INSERT INTO [_loadstone].[loads] (
  [project], [job], [table_name], [version], [run_id], [job_hash], [watermark_column], [watermark],
  [column_paths], [rules_hash], [total_files], [total_rows], [boundary_columns]
)
SELECT
  N'site', N'where', N'shop.yearly', N'${new_version}', N'${run_id}', N'${job_hash}',
  N'${watermark_column}', N'${watermark}', N'${column_paths}', N'${rules_hash}', N'${total_files}',
  N'${total_rows}', N'${boundary_columns}';

-- Record this run.
INSERT INTO [_loadstone].[runs] (
  [run_id], [project], [job], [status], [started_at], [seconds], [read], [loaded], [rejected],
  [filtered], [superseded], [withheld], [nulled], [flagged], [message], [reject_table],
  [reject_format], [made_rejects]
)
SELECT
  N'${run_id}', N'site', N'where', N'${status}', CAST(N'${started_at}' AS DATETIME2(6)), N'${seconds}',
  N'${read}', N'${loaded}', N'${rejected}', N'${filtered}', N'${superseded}', N'${withheld}', N'${nulled}',
  N'${flagged}', N'${message}', N'shop.yearly_rejects', 1, N'${made_rejects}';

COMMIT;

-- ==== Clean up ==============================================================

IF OBJECT_ID(N'tempdb..[#where_judged_${run_id}]') IS NOT NULL DROP TABLE [#where_judged_${run_id}];

IF OBJECT_ID(N'tempdb..[#where_landed_${run_id}]') IS NOT NULL DROP TABLE [#where_landed_${run_id}];
