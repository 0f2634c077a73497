-- returns, for azuresql. Compiled by Loadstone from jobs/sales/returns.json.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

IF SCHEMA_ID(N'_loadstone') IS NULL EXEC(N'CREATE SCHEMA [_loadstone]');

-- The day's files as text, with each record's file and line.
CREATE TABLE [_loadstone].[returns_landed_${run_id}] (
  [_file_number] INT NULL,
  [_file] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_line] BIGINT NULL,
  [_raw] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_problem] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [order__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [day__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [reason__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL
);

-- The driver's bulk insert sends the rows, on a connection of its own.
INSERT BULK [_loadstone].[returns_landed_${run_id}] (
  [_file_number] INT, [_file] NVARCHAR(MAX), [_line] BIGINT, [_raw] NVARCHAR(MAX),
  [_problem] NVARCHAR(MAX), [order__text] NVARCHAR(MAX), [day__text] NVARCHAR(MAX),
  [reason__text] NVARCHAR(MAX)
);

-- ==== Judge =================================================================

-- Convert and check every row.
WITH
-- Constants, as text: they convert like any other value.
constants AS (
  SELECT
    *,
    N'portal' AS [origin__constant]
  FROM [_loadstone].[returns_landed_${run_id}]
),
-- Values that `rule_1` reads more than once.
before_rule_1_1 AS (
  SELECT
    *,
    CASE
      WHEN DATALENGTH(CASE WHEN LEN([day__text]) > 0 THEN TRIM([day__text]) END) <= 4000
      THEN CAST(CASE WHEN LEN([day__text]) > 0 THEN TRIM([day__text]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [returned__date_replace__short]
  FROM constants
),
-- Values that `rule_1` reads more than once.
before_rule_1_2 AS (
  SELECT
    *,
    LEFT([returned__date_replace__short], PATINDEX(N'%[^0-9]%', [returned__date_replace__short] + N'.') - 1) AS [returned__date_replace__day],
    SUBSTRING(
      [returned__date_replace__short],
      PATINDEX(N'%[^0-9]%', [returned__date_replace__short] + N'.') - 1 + 1,
      2000
    ) AS [returned__date_replace__after_day]
  FROM before_rule_1_1
),
-- Values that `rule_1` reads more than once.
before_rule_1_3 AS (
  SELECT
    *,
    LEFT(
      SUBSTRING([returned__date_replace__after_day], 2, 2000),
      PATINDEX(N'%[^0-9]%', SUBSTRING([returned__date_replace__after_day], 2, 2000) + N'.') - 1
    ) AS [returned__date_replace__month],
    SUBSTRING(
      SUBSTRING([returned__date_replace__after_day], 2, 2000),
      PATINDEX(N'%[^0-9]%', SUBSTRING([returned__date_replace__after_day], 2, 2000) + N'.') - 1 + 1,
      2000
    ) AS [returned__date_replace__after_month]
  FROM before_rule_1_2
),
-- Values that `rule_1` reads more than once.
before_rule_1_4 AS (
  SELECT
    *,
    CASE
      WHEN [returned__date_replace__short] LIKE N'[0-9]%'
      AND LEN([returned__date_replace__day]) <= 2
      AND [returned__date_replace__after_day] LIKE N'/[0-9]%'
      AND LEN([returned__date_replace__month]) <= 2
      AND [returned__date_replace__after_month] LIKE N'/[0-9][0-9][0-9][0-9]'
      THEN TRY_CAST(SUBSTRING([returned__date_replace__after_month], 2, 4) + N'-' + RIGHT(N'0' + [returned__date_replace__month], 2) + N'-' + RIGHT(N'0' + [returned__date_replace__day], 2) + N' ' + N'00' + N':' + N'00' + N':' + N'00' AS DATETIME2(6))
    END AS [returned__date_replace__moment]
  FROM before_rule_1_3
),
-- Values that `rule_1` reads more than once.
before_rule_1_5 AS (
  SELECT
    *,
    CONVERT(NVARCHAR(MAX), [returned__date_replace__moment], 121) AS [returned__date_replace__iso]
  FROM before_rule_1_4
),
-- Rule 1 of rules: date_replace on returned.
rule_1 AS (
  SELECT
    *,
    CASE
      WHEN [returned__date_replace__moment] IS NOT NULL
      THEN SUBSTRING([returned__date_replace__iso], 1, 4) + N'-' + SUBSTRING([returned__date_replace__iso], 6, 2) + N'-' + SUBSTRING([returned__date_replace__iso], 9, 2)
    END AS [returned__date_replace]
  FROM before_rule_1_5
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    [order__text] AS [order_id],
    [returned__date_replace] AS [returned],
    [origin__constant] AS [origin]
  FROM rule_1
),
-- Compute as text, so that each result is checked like a value that was read.
computed_reason AS (
  SELECT
    *,
    CAST(UPPER([reason__text]) AS NVARCHAR(MAX)) AS [reason__result]
  FROM converted
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted_reason AS (
  SELECT
    *,
    [reason__result] AS [reason]
  FROM computed_reason
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    CASE
      WHEN [_problem] IS NOT NULL
      THEN N'{"column": null, "rule": "malformed", "message": ' + [_problem] + N'}'
      ELSE CASE
        WHEN [day__text] IS NOT NULL AND [returned__date_replace] IS NULL
        THEN N'{"column": "returned", "rule": "rule", "message": "does not match %d/%m/%Y, the input pattern of rule 1 of rules"}'
      END
    END AS [_failures]
  FROM converted_reason
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    N'[' + [_failures] + N']' AS [_errors]
  FROM checked
)
SELECT *
INTO [#returns_judged_${run_id}]
FROM (
  SELECT
    [_file_number],
    [_line],
    [order_id],
    [returned],
    [reason],
    [origin],
    [_errors],
    CASE WHEN [_errors] IS NOT NULL THEN [_file] END AS [_file],
    CASE WHEN [_errors] IS NOT NULL THEN [_raw] END AS [_raw],
    CASE WHEN [_errors] IS NOT NULL THEN COALESCE([returned__date_replace], [day__text]) END AS [returned__text]
  FROM verdicts
) AS work_rows;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT_BIG(*) AS [records]
FROM [_loadstone].[returns_landed_${run_id}];

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  [_file_number] AS [file_number],
  COUNT_BIG(*) AS [read],
  COUNT_BIG(CASE WHEN [_errors] IS NULL THEN 1 END) AS [accepted],
  COUNT_BIG(CASE WHEN [_errors] IS NOT NULL THEN 1 END) AS [rejected]
FROM [#returns_judged_${run_id}]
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
SELECT N'sales.returns', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM [_loadstone].[targets] WHERE [table_name] = N'sales.returns');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE [_loadstone].[targets] SET [cleared_version] = [version]
WHERE [table_name] = N'sales.returns' AND [version] = N'${version}';

IF SCHEMA_ID(N'sales') IS NULL EXEC(N'CREATE SCHEMA [sales]');

-- The target, from the effective schema.
IF OBJECT_ID(N'[sales].[returns]') IS NULL
CREATE TABLE [sales].[returns] (
  [order_id] NVARCHAR(MAX) NULL,
  [returned] NVARCHAR(MAX) NULL,
  [reason] NVARCHAR(MAX) NULL,
  [origin] NVARCHAR(MAX) NULL
);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'[sales].[returns_rejects]') IS NULL
CREATE TABLE [sales].[returns_rejects] (
  [order_id] NVARCHAR(MAX) NULL,
  [returned] NVARCHAR(MAX) NULL,
  [reason] NVARCHAR(MAX) NULL,
  [origin] NVARCHAR(MAX) NULL,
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
WHERE [table_name] = N'sales.returns' AND [version] = N'${version}';

-- Keep each rejected or flagged row.
INSERT INTO [sales].[returns_rejects] (
  [order_id], [returned], [reason], [origin], [_run_id], [_job], [_file], [_line], [_raw],
  [_errors]
)
SELECT
  [order_id],
  [returned__text],
  [reason],
  [origin],
  N'${run_id}',
  N'returns',
  [_file],
  [_line],
  [_raw],
  [_errors]
FROM [#returns_judged_${run_id}]
WHERE
  [_errors] IS NOT NULL;

-- Add the good rows.
INSERT INTO [sales].[returns] (
  [order_id], [returned], [reason], [origin]
)
SELECT
  source.[order_id],
  source.[returned],
  source.[reason],
  source.[origin]
FROM [#returns_judged_${run_id}] AS source
WHERE
  source.[_errors] IS NULL;

-- ==== Record and commit =====================================================

-- Record each file, with the rows that it gave.
INSERT INTO [_loadstone].[files] (
  [project], [job], [table_name], [version], [run_id], [path], [content_hash], [stamp], [location]
)
SELECT
  N'garden_shop', N'returns', N'sales.returns', N'${new_version}', N'${run_id}', N'${path}',
  N'${content_hash}', N'${stamp}', N'${location}';

-- Record what the next run must know.
INSERT INTO [_loadstone].[loads] (
  [project], [job], [table_name], [version], [run_id], [job_hash], [watermark_column], [watermark],
  [column_paths], [rules_hash], [total_files], [total_rows], [boundary_columns]
)
SELECT
  N'garden_shop', N'returns', N'sales.returns', N'${new_version}', N'${run_id}', N'${job_hash}',
  N'${watermark_column}', N'${watermark}', N'${column_paths}', N'${rules_hash}', N'${total_files}',
  N'${total_rows}', N'${boundary_columns}';

-- Record this run.
INSERT INTO [_loadstone].[runs] (
  [run_id], [project], [job], [status], [started_at], [seconds], [read], [loaded], [rejected],
  [filtered], [superseded], [withheld], [nulled], [flagged], [message], [reject_table],
  [reject_format], [made_rejects]
)
SELECT
  N'${run_id}', N'garden_shop', N'returns', N'${status}', CAST(N'${started_at}' AS DATETIME2(6)),
  N'${seconds}', N'${read}', N'${loaded}', N'${rejected}', N'${filtered}', N'${superseded}',
  N'${withheld}', N'${nulled}', N'${flagged}', N'${message}', N'sales.returns_rejects', 1,
  N'${made_rejects}';

COMMIT;

-- ==== Clean up ==============================================================

IF OBJECT_ID(N'tempdb..[#returns_judged_${run_id}]') IS NOT NULL DROP TABLE [#returns_judged_${run_id}];

IF OBJECT_ID(N'[_loadstone].[returns_landed_${run_id}]') IS NOT NULL DROP TABLE [_loadstone].[returns_landed_${run_id}];
