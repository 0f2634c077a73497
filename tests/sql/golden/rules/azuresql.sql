-- rules, for azuresql. Compiled by Loadstone from jobs/rules.yml.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

IF SCHEMA_ID(N'_loadstone') IS NULL EXEC(N'CREATE SCHEMA [_loadstone]');

-- The day's files as text, with each record's file and line.
CREATE TABLE [_loadstone].[rules_landed_${run_id}] (
  [_file_number] INT NULL,
  [_file] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_line] BIGINT NULL,
  [_raw] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_problem] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [at__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [code__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [seen__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [tags__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL
);

-- The driver's bulk insert sends the rows, on a connection of its own.
INSERT BULK [_loadstone].[rules_landed_${run_id}] (
  [_file_number] INT, [_file] NVARCHAR(MAX), [_line] BIGINT, [_raw] NVARCHAR(MAX),
  [_problem] NVARCHAR(MAX), [at__text] NVARCHAR(MAX), [code__text] NVARCHAR(MAX),
  [seen__text] NVARCHAR(MAX), [tags__text] NVARCHAR(MAX)
);

-- ==== Judge =================================================================

-- Convert and check every row.
WITH
-- Values that `source_rule_1` reads more than once.
before_source_rule_1_1 AS (
  SELECT
    *,
    CASE
      WHEN DATALENGTH(CASE WHEN LEN([at__text]) > 0 THEN TRIM([at__text]) END) <= 4000
      THEN CAST(CASE WHEN LEN([at__text]) > 0 THEN TRIM([at__text]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [at__date_replace__short]
  FROM [_loadstone].[rules_landed_${run_id}]
),
-- Values that `source_rule_1` reads more than once.
before_source_rule_1_2 AS (
  SELECT
    *,
    LEFT([at__date_replace__short], PATINDEX(N'%[^0-9]%', [at__date_replace__short] + N'.') - 1) AS [at__date_replace__day],
    SUBSTRING([at__date_replace__short], PATINDEX(N'%[^0-9]%', [at__date_replace__short] + N'.') - 1 + 1, 2000) AS [at__date_replace__after_day]
  FROM before_source_rule_1_1
),
-- Values that `source_rule_1` reads more than once.
before_source_rule_1_3 AS (
  SELECT
    *,
    LEFT(
      SUBSTRING([at__date_replace__after_day], 2, 2000),
      PATINDEX(N'%[^0-9]%', SUBSTRING([at__date_replace__after_day], 2, 2000) + N'.') - 1
    ) AS [at__date_replace__month],
    SUBSTRING(
      SUBSTRING([at__date_replace__after_day], 2, 2000),
      PATINDEX(N'%[^0-9]%', SUBSTRING([at__date_replace__after_day], 2, 2000) + N'.') - 1 + 1,
      2000
    ) AS [at__date_replace__after_month]
  FROM before_source_rule_1_2
),
-- Values that `source_rule_1` reads more than once.
before_source_rule_1_4 AS (
  SELECT
    *,
    LEFT(
      SUBSTRING([at__date_replace__after_month], 7, 2000),
      PATINDEX(N'%[^0-9]%', SUBSTRING([at__date_replace__after_month], 7, 2000) + N'.') - 1
    ) AS [at__date_replace__hour],
    SUBSTRING(
      SUBSTRING([at__date_replace__after_month], 7, 2000),
      PATINDEX(N'%[^0-9]%', SUBSTRING([at__date_replace__after_month], 7, 2000) + N'.') - 1 + 1,
      2000
    ) AS [at__date_replace__after_hour]
  FROM before_source_rule_1_3
),
-- Values that `source_rule_1` reads more than once.
before_source_rule_1_5 AS (
  SELECT
    *,
    LEFT(
      SUBSTRING([at__date_replace__after_hour], 2, 2000),
      PATINDEX(N'%[^0-9]%', SUBSTRING([at__date_replace__after_hour], 2, 2000) + N'.') - 1
    ) AS [at__date_replace__minute],
    SUBSTRING(
      SUBSTRING([at__date_replace__after_hour], 2, 2000),
      PATINDEX(N'%[^0-9]%', SUBSTRING([at__date_replace__after_hour], 2, 2000) + N'.') - 1 + 1,
      2000
    ) AS [at__date_replace__after_minute]
  FROM before_source_rule_1_4
),
-- Values that `source_rule_1` reads more than once.
before_source_rule_1_6 AS (
  SELECT
    *,
    SUBSTRING([at__date_replace__after_minute], 2, 2000) AS [at__date_replace__second]
  FROM before_source_rule_1_5
),
-- Values that `source_rule_1` reads more than once.
before_source_rule_1_7 AS (
  SELECT
    *,
    CASE
      WHEN [at__date_replace__short] LIKE N'[0-9]%'
      AND LEN([at__date_replace__day]) <= 2
      AND [at__date_replace__after_day] LIKE N'/[0-9]%'
      AND LEN([at__date_replace__month]) <= 2
      AND [at__date_replace__after_month] LIKE N'/[0-9][0-9][0-9][0-9] [0-9]%'
      AND LEN([at__date_replace__hour]) <= 2
      AND [at__date_replace__after_hour] LIKE N':[0-9]%'
      AND LEN([at__date_replace__minute]) <= 2
      AND [at__date_replace__after_minute] LIKE N':[0-9]%'
      AND [at__date_replace__second] NOT LIKE N'%[^0-9]%'
      AND LEN([at__date_replace__second]) <= 2
      THEN TRY_CAST(SUBSTRING([at__date_replace__after_month], 2, 4) + N'-' + RIGHT(N'0' + [at__date_replace__month], 2) + N'-' + RIGHT(N'0' + [at__date_replace__day], 2) + N' ' + RIGHT(N'0' + [at__date_replace__hour], 2) + N':' + RIGHT(N'0' + [at__date_replace__minute], 2) + N':' + RIGHT(N'0' + [at__date_replace__second], 2) AS DATETIME2(6))
    END AS [at__date_replace__moment]
  FROM before_source_rule_1_6
),
-- Values that `source_rule_1` reads more than once.
before_source_rule_1_8 AS (
  SELECT
    *,
    CONVERT(NVARCHAR(MAX), [at__date_replace__moment], 121) AS [at__date_replace__iso]
  FROM before_source_rule_1_7
),
-- Rule 1 of source.rules: date_replace on at.
source_rule_1 AS (
  SELECT
    *,
    CASE
      WHEN [at__date_replace__moment] IS NOT NULL
      THEN SUBSTRING([at__date_replace__iso], 1, 4) + N'-' + SUBSTRING([at__date_replace__iso], 6, 2) + N'-' + SUBSTRING([at__date_replace__iso], 9, 2) + N' ' + SUBSTRING([at__date_replace__iso], 12, 2) + N':' + SUBSTRING([at__date_replace__iso], 15, 2) + N':' + SUBSTRING([at__date_replace__iso], 18, 2)
    END AS [at__date_replace]
  FROM before_source_rule_1_8
),
-- Rule 1 of rules: replace on code.
rule_1 AS (
  SELECT
    *,
    REPLACE([code__text] COLLATE Latin1_General_100_BIN2, N'-', N'') COLLATE DATABASE_DEFAULT AS [code__replace]
  FROM source_rule_1
),
-- Rule 2 of rules: substring on code.
rule_2 AS (
  SELECT
    *,
    SUBSTRING([code__replace] COLLATE Latin1_General_100_CI_AS_SC, 1, 4) COLLATE DATABASE_DEFAULT AS [code__substring]
  FROM rule_1
),
-- Rule 3 of rules: default on seen.
rule_3 AS (
  SELECT
    *,
    CASE WHEN ([seen__text] IS NULL) THEN CONVERT(NVARCHAR(10), SYSUTCDATETIME(), 120) ELSE [seen__text] END AS [seen__default]
  FROM rule_2
),
-- Rule 6 of rules: a row for each piece of tags.
pieces AS (
  SELECT
    parent.*,
    TRIM(piece.[value]) AS [tags__piece],
    piece.[position] AS [tags__position]
  FROM rule_3 AS parent
  OUTER APPLY (
    SELECT [value], ROW_NUMBER() OVER (ORDER BY TRY_CAST([key] AS INT)) - 1 AS [position]
    FROM OPENJSON(
      REPLACE(
        JSON_MODIFY(
          CAST(N'[]' AS NVARCHAR(MAX)),
          N'append $',
          REPLACE(parent.[tags__text] COLLATE Latin1_General_100_BIN2, N';', NCHAR(64978)) COLLATE DATABASE_DEFAULT
        ) COLLATE Latin1_General_100_BIN2,
        NCHAR(64978),
        N'","'
      ) COLLATE DATABASE_DEFAULT
    )
    WHERE LEN([value]) > 0
  ) AS piece
),
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    CASE WHEN LEN([at__date_replace]) > 0 THEN TRIM([at__date_replace]) END AS [at__trimmed],
    CASE WHEN LEN([seen__default]) > 0 THEN TRIM([seen__default]) END AS [seen__trimmed]
  FROM pieces
),
-- Values that `converted` reads more than once.
before_converted_1 AS (
  SELECT
    *,
    CASE
      WHEN DATALENGTH([at__trimmed]) <= 4000
      THEN CAST([at__trimmed] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [at__short],
    CASE
      WHEN DATALENGTH([seen__trimmed]) <= 4000
      THEN CAST([seen__trimmed] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [seen__short]
  FROM tidied
),
-- Values that `converted` reads more than once.
before_converted_2 AS (
  SELECT
    *,
    CASE
      WHEN [at__short] LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]'
      THEN N'00:00'
      WHEN [at__short] LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9][T ]%'
      THEN SUBSTRING([at__short], 12, 2000)
    END AS [at__clock],
    CASE
      WHEN [seen__short] LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]'
      THEN N'00:00'
      WHEN [seen__short] LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9][T ]%'
      THEN SUBSTRING([seen__short], 12, 2000)
    END AS [seen__clock]
  FROM before_converted_1
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN [at__clock] LIKE N'[0-2][0-9]:[0-5][0-9]'
      OR [at__clock] LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9]'
      OR (
        [at__clock] LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9].[0-9]%'
        AND [at__clock] NOT LIKE N'%.%[^0-9]%'
        AND PATINDEX(N'%[^0]%', SUBSTRING([at__clock], 16, 2000)) = 0
      )
      THEN TRY_CAST(LEFT([at__short], 10) + N' ' + LEFT([at__clock], 15) AS DATETIME2(6))
    END AS [at],
    [code__substring] AS [code],
    CASE
      WHEN (
        [seen__clock] LIKE N'[0-2][0-9]:[0-5][0-9]'
        OR [seen__clock] LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9]'
        OR (
          [seen__clock] LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9].[0-9]%'
          AND [seen__clock] NOT LIKE N'%.%[^0-9]%'
          AND PATINDEX(N'%[^0]%', SUBSTRING([seen__clock], 16, 2000)) = 0
        )
      )
      AND [seen__clock] NOT LIKE N'%[1-9]%'
      THEN TRY_CAST(LEFT([seen__short], 10) AS DATE)
    END AS [seen],
    CAST(CASE
      WHEN LEN([tags__piece] COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 20
      THEN [tags__piece]
    END AS NVARCHAR(40)) AS [tags]
  FROM before_converted_2
),
-- Mark the rows to leave out. One that cannot be decided for a bad value is rejected instead.
filtered AS (
  SELECT
    *,
    CASE WHEN [_problem] IS NOT NULL THEN 0 WHEN ([code__substring] = N'test') THEN 1 ELSE 0 END AS [_filtered]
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
            WHEN [at__text] IS NOT NULL AND [at__date_replace] IS NULL
            THEN N'{"column": "at", "rule": "rule", "message": "does not match %d/%m/%Y %H:%i:%s, the input pattern of rule 1 of source.rules"}'
          END,
          CASE
            WHEN ([code__substring] = N'stop') AND CASE WHEN ([code__substring] = N'test') THEN 1 ELSE 0 END = 0
            THEN N'{"column": null, "rule": "rule", "message": "matches rule `stop marker`, which fails the job"}'
          END,
          CASE
            WHEN [at__trimmed] IS NOT NULL
            AND [at] IS NULL
            AND NOT ([at__text] IS NOT NULL AND [at__date_replace] IS NULL)
            THEN N'{"column": "at", "rule": "type", "message": "not a timestamp like 2024-01-31 13:45:00.123456, with no offset"}'
          END,
          CASE
            WHEN [seen__trimmed] IS NOT NULL AND [seen] IS NULL
            THEN N'{"column": "seen", "rule": "type", "message": "not a date like 2024-01-31"}'
          END,
          CASE
            WHEN [tags__piece] IS NOT NULL AND [tags] IS NULL
            THEN N'{"column": "tags", "rule": "length", "message": "longer than 20 characters"}'
          END
        ),
        N''
      )
    END AS [_failures],
    CASE
      WHEN ([code__substring] = N'stop') AND CASE WHEN ([code__substring] = N'test') THEN 1 ELSE 0 END = 0
      THEN N'a row matches rule `stop marker`, whose action is `fail`'
    END AS [_fatal]
  FROM filtered
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    CASE WHEN [_filtered] = 0 THEN N'[' + [_failures] + N']' END AS [_errors]
  FROM checked
)
SELECT *
INTO [#rules_judged_${run_id}]
FROM (
  SELECT
    [_file_number],
    [_line],
    [tags__position],
    [at],
    [code],
    [seen],
    [tags],
    [_filtered],
    [_fatal],
    [_errors],
    CASE WHEN [_errors] IS NOT NULL THEN [_file] END AS [_file],
    CASE WHEN [_errors] IS NOT NULL THEN [_raw] END AS [_raw],
    CASE WHEN [_errors] IS NOT NULL THEN COALESCE([at__date_replace], [at__text]) END AS [at__text],
    CASE WHEN [_errors] IS NOT NULL THEN [seen__default] END AS [seen__text],
    CASE WHEN [_errors] IS NOT NULL THEN [tags__piece] END AS [tags__text]
  FROM verdicts
) AS work_rows;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT_BIG(*) AS [records]
FROM [_loadstone].[rules_landed_${run_id}];

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  [_file_number] AS [file_number],
  COUNT_BIG(*) AS [read],
  COUNT_BIG(CASE WHEN [_errors] IS NULL AND [_filtered] = 0 THEN 1 END) AS [accepted],
  COUNT_BIG(CASE WHEN COALESCE([tags__position], 0) = 0 THEN 1 END) AS [records],
  COUNT_BIG(CASE WHEN [_errors] IS NOT NULL THEN 1 END) AS [rejected],
  COUNT_BIG(CASE WHEN [_filtered] = 1 THEN 1 END) AS [filtered],
  MIN([_fatal]) AS [fatal],
  MIN(CASE WHEN [_fatal] IS NOT NULL THEN [_line] END) AS [fatal_line]
FROM [#rules_judged_${run_id}]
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
SELECT N'shop.tags', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM [_loadstone].[targets] WHERE [table_name] = N'shop.tags');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE [_loadstone].[targets] SET [cleared_version] = [version]
WHERE [table_name] = N'shop.tags' AND [version] = N'${version}';

IF SCHEMA_ID(N'shop') IS NULL EXEC(N'CREATE SCHEMA [shop]');

-- The target, from the effective schema.
IF OBJECT_ID(N'[shop].[tags]') IS NULL
CREATE TABLE [shop].[tags] (
  [at] DATETIME2(6) NULL,
  [code] NVARCHAR(MAX) NULL,
  [seen] DATE NULL,
  [tags] NVARCHAR(40) NULL CONSTRAINT [loadstone_varchar_bfce6206d447_${run_id}] DEFAULT NULL
);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'[shop].[tags_rejects]') IS NULL
CREATE TABLE [shop].[tags_rejects] (
  [at] NVARCHAR(MAX) NULL,
  [code] NVARCHAR(MAX) NULL,
  [seen] NVARCHAR(MAX) NULL,
  [tags] NVARCHAR(MAX) NULL,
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
WHERE [table_name] = N'shop.tags' AND [version] = N'${version}';

-- Keep each rejected or flagged row.
INSERT INTO [shop].[tags_rejects] (
  [at], [code], [seen], [tags], [_run_id], [_job], [_file], [_line], [_raw], [_errors]
)
SELECT
  [at__text],
  [code],
  [seen__text],
  [tags__text],
  N'${run_id}',
  N'rules',
  [_file],
  [_line],
  [_raw],
  [_errors]
FROM [#rules_judged_${run_id}]
WHERE
  [_errors] IS NOT NULL;

-- Add the good rows.
INSERT INTO [shop].[tags] (
  [at], [code], [seen], [tags]
)
SELECT
  source.[at],
  source.[code],
  source.[seen],
  source.[tags]
FROM [#rules_judged_${run_id}] AS source
WHERE
  source.[_errors] IS NULL AND source.[_filtered] = 0;

-- ==== Record and commit =====================================================

-- Record each file, with the rows that it gave.
INSERT INTO [_loadstone].[files] (
  [project], [job], [table_name], [version], [run_id], [path], [content_hash], [stamp], [location]
)
SELECT
  N'site', N'rules', N'shop.tags', N'${new_version}', N'${run_id}', N'${path}', N'${content_hash}',
  N'${stamp}', N'${location}';

-- Record what the next run must know.
INSERT INTO [_loadstone].[loads] (
  [project], [job], [table_name], [version], [run_id], [job_hash], [watermark_column], [watermark],
  [column_paths], [rules_hash], [total_files], [total_rows], [boundary_columns]
)
SELECT
  N'site', N'rules', N'shop.tags', N'${new_version}', N'${run_id}', N'${job_hash}',
  N'${watermark_column}', N'${watermark}', N'${column_paths}', N'${rules_hash}', N'${total_files}',
  N'${total_rows}', N'${boundary_columns}';

-- Record this run.
INSERT INTO [_loadstone].[runs] (
  [run_id], [project], [job], [status], [started_at], [seconds], [read], [loaded], [rejected],
  [filtered], [superseded], [withheld], [nulled], [flagged], [message], [reject_table],
  [reject_format], [made_rejects]
)
SELECT
  N'${run_id}', N'site', N'rules', N'${status}', CAST(N'${started_at}' AS DATETIME2(6)), N'${seconds}',
  N'${read}', N'${loaded}', N'${rejected}', N'${filtered}', N'${superseded}', N'${withheld}', N'${nulled}',
  N'${flagged}', N'${message}', N'shop.tags_rejects', 1, N'${made_rejects}';

COMMIT;

-- ==== Clean up ==============================================================

IF OBJECT_ID(N'tempdb..[#rules_judged_${run_id}]') IS NOT NULL DROP TABLE [#rules_judged_${run_id}];

IF OBJECT_ID(N'[_loadstone].[rules_landed_${run_id}]') IS NOT NULL DROP TABLE [_loadstone].[rules_landed_${run_id}];
