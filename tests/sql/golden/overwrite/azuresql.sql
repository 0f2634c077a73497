-- overwrite, for azuresql. Compiled by Loadstone from jobs/overwrite.yml.
-- A whole table, with a guessed double and hooks.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== pre_sql ===============================================================

DELETE FROM shop.audit
WHERE
  day < CAST(SYSUTCDATETIME() AS DATE);

-- ==== Land ==================================================================

IF SCHEMA_ID(N'_loadstone') IS NULL EXEC(N'CREATE SCHEMA [_loadstone]');

-- The day's files as text, with each record's file and line.
CREATE TABLE [_loadstone].[overwrite_landed_${run_id}] (
  [_file_number] INT NULL,
  [_file] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_line] BIGINT NULL,
  [_raw] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_problem] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [currency__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [rate__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL
);

-- The driver's bulk insert sends the rows, on a connection of its own.
INSERT BULK [_loadstone].[overwrite_landed_${run_id}] (
  [_file_number] INT, [_file] NVARCHAR(MAX), [_line] BIGINT, [_raw] NVARCHAR(MAX),
  [_problem] NVARCHAR(MAX), [currency__text] NVARCHAR(MAX), [rate__text] NVARCHAR(MAX)
);

-- ==== Judge =================================================================

-- Convert and check every row.
WITH
-- Values that `converted` reads more than once.
before_converted_1 AS (
  SELECT
    *,
    CASE
      WHEN DATALENGTH([rate__text]) <= 4000
      THEN CAST([rate__text] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [rate__short]
  FROM [_loadstone].[overwrite_landed_${run_id}]
),
-- Values that `converted` reads more than once.
before_converted_2 AS (
  SELECT
    *,
    CASE
      WHEN [rate__short] NOT LIKE N'%[^-+.0-9Ee]%'
      AND [rate__short] NOT LIKE N'%[^Ee][-+]%'
      AND [rate__short] NOT LIKE N'%[.Ee]%.%'
      AND [rate__short] NOT LIKE N'%[Ee]%[Ee]%'
      AND [rate__short] LIKE N'%[0-9]%'
      AND ([rate__short] NOT LIKE N'%[Ee]%' OR [rate__short] LIKE N'%[0-9]%[Ee]%[0-9]')
      THEN TRY_CAST([rate__short] AS FLOAT)
    END AS [rate__nearest],
    REPLACE(
      TRIM(
        REPLACE(
          REPLACE(
            REPLACE(REPLACE(LEFT([rate__short], PATINDEX(N'%[Ee]%', [rate__short] + N'E') - 1), N'-', N''), N'+', N''),
            N'.',
            N''
          ),
          N'0',
          N' '
        )
      ),
      N' ',
      N'0'
    ) AS [rate__digits]
  FROM before_converted_1
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    [currency__text] AS [currency],
    CASE
      WHEN NOT (
        (
          [rate__text] COLLATE Latin1_General_100_BIN2 LIKE N'0[0-9]%'
          AND [rate__text] COLLATE Latin1_General_100_BIN2 NOT LIKE N'__%
%'
        )
        OR (
          [rate__text] COLLATE Latin1_General_100_BIN2 LIKE N'[-+]0[0-9]%'
          AND [rate__text] COLLATE Latin1_General_100_BIN2 NOT LIKE N'___%
%'
        )
        OR (
          [rate__text] COLLATE Latin1_General_100_BIN2 LIKE N'+[0-9][0-9][0-9][0-9][0-9][0-9][0-9]%'
          AND [rate__text] COLLATE Latin1_General_100_BIN2 NOT LIKE N'________%[^0-9]%'
        )
      )
      THEN CASE
        WHEN [rate__nearest] IS NOT NULL
        AND (
          (LEN([rate__digits]) <= 15 AND ([rate__nearest] <> 0 OR LEN([rate__digits]) = 0))
          OR [rate__digits] IN (
            REPLACE(
              TRIM(
                REPLACE(
                  REPLACE(
                    REPLACE(
                      REPLACE(
                        LEFT(
                          FORMAT([rate__nearest], N'G16', N'en-US') COLLATE Latin1_General_100_BIN2,
                          PATINDEX(N'%[Ee]%', FORMAT([rate__nearest], N'G16', N'en-US') COLLATE Latin1_General_100_BIN2 + N'E') - 1
                        ),
                        N'-',
                        N''
                      ),
                      N'+',
                      N''
                    ),
                    N'.',
                    N''
                  ),
                  N'0',
                  N' '
                )
              ),
              N' ',
              N'0'
            ),
            REPLACE(
              TRIM(
                REPLACE(
                  REPLACE(
                    REPLACE(
                      REPLACE(
                        LEFT(
                          FORMAT([rate__nearest], N'G17', N'en-US') COLLATE Latin1_General_100_BIN2,
                          PATINDEX(N'%[Ee]%', FORMAT([rate__nearest], N'G17', N'en-US') COLLATE Latin1_General_100_BIN2 + N'E') - 1
                        ),
                        N'-',
                        N''
                      ),
                      N'+',
                      N''
                    ),
                    N'.',
                    N''
                  ),
                  N'0',
                  N' '
                )
              ),
              N' ',
              N'0'
            )
          )
        )
        THEN [rate__nearest]
      END
    END AS [rate]
  FROM before_converted_2
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    CASE
      WHEN [_problem] IS NOT NULL
      THEN N'{"column": null, "rule": "malformed", "message": ' + [_problem] + N'}'
      ELSE CASE
        WHEN [rate__text] IS NOT NULL AND [rate] IS NULL
        THEN N'{"column": "rate", "rule": "type", "message": "not a number, or has more digits than the guessed double keeps, or a code that the guessed type would change"}'
      END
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
INTO [#overwrite_judged_${run_id}]
FROM (
  SELECT
    [_file_number],
    [_line],
    [currency],
    [rate],
    [_errors],
    CASE WHEN [_errors] IS NOT NULL THEN [_file] END AS [_file],
    CASE WHEN [_errors] IS NOT NULL THEN [_raw] END AS [_raw],
    CASE WHEN [_errors] IS NOT NULL THEN [rate__text] END AS [rate__text]
  FROM verdicts
) AS work_rows;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT_BIG(*) AS [records]
FROM [_loadstone].[overwrite_landed_${run_id}];

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  [_file_number] AS [file_number],
  COUNT_BIG(*) AS [read],
  COUNT_BIG(CASE WHEN [_errors] IS NULL THEN 1 END) AS [accepted],
  COUNT_BIG(CASE WHEN [_errors] IS NOT NULL THEN 1 END) AS [rejected]
FROM [#overwrite_judged_${run_id}]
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
SELECT N'shop.rates', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM [_loadstone].[targets] WHERE [table_name] = N'shop.rates');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE [_loadstone].[targets] SET [cleared_version] = [version]
WHERE [table_name] = N'shop.rates' AND [version] = N'${version}';

IF SCHEMA_ID(N'shop') IS NULL EXEC(N'CREATE SCHEMA [shop]');

-- The target, from the effective schema.
IF OBJECT_ID(N'[shop].[rates]') IS NULL
CREATE TABLE [shop].[rates] (
  [currency] NVARCHAR(MAX) NULL,
  [rate] FLOAT NULL
);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'[shop].[rates_rejects]') IS NULL
CREATE TABLE [shop].[rates_rejects] (
  [currency] NVARCHAR(MAX) NULL,
  [rate] NVARCHAR(MAX) NULL,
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
WHERE [table_name] = N'shop.rates' AND [version] = N'${version}';

-- Keep each rejected or flagged row.
INSERT INTO [shop].[rates_rejects] (
  [currency], [rate], [_run_id], [_job], [_file], [_line], [_raw], [_errors]
)
SELECT
  [currency],
  [rate__text],
  N'${run_id}',
  N'overwrite',
  [_file],
  [_line],
  [_raw],
  [_errors]
FROM [#overwrite_judged_${run_id}]
WHERE
  [_errors] IS NOT NULL;

-- Empty the target.
DELETE FROM [shop].[rates];

-- Add the good rows.
INSERT INTO [shop].[rates] (
  [currency], [rate]
)
SELECT
  source.[currency],
  source.[rate]
FROM [#overwrite_judged_${run_id}] AS source
WHERE
  source.[_errors] IS NULL;

-- ==== Record and commit =====================================================

-- This run has read every file anew.
DELETE FROM [_loadstone].[files]
WHERE [project] = N'site' AND [job] = N'overwrite' AND [table_name] = N'shop.rates';

-- Record each file, with the rows that it gave.
INSERT INTO [_loadstone].[files] (
  [project], [job], [table_name], [version], [run_id], [path], [content_hash], [stamp], [location]
)
SELECT
  N'site', N'overwrite', N'shop.rates', N'${new_version}', N'${run_id}', N'${path}', N'${content_hash}',
  N'${stamp}', N'${location}';

-- post_sql is owed from here on, until it has run.
INSERT INTO [_loadstone].[post_sql] (
  [project], [job], [table_name], [version], [run_id], [vars], [attempt], [done], [message]
)
SELECT
  N'site', N'overwrite', N'shop.rates', N'${new_version}', N'${run_id}', N'${vars}', N'${attempt}',
  N'${done}', N'${message}';

-- Record what the next run must know.
INSERT INTO [_loadstone].[loads] (
  [project], [job], [table_name], [version], [run_id], [job_hash], [watermark_column], [watermark],
  [column_paths], [rules_hash], [total_files], [total_rows], [boundary_columns]
)
SELECT
  N'site', N'overwrite', N'shop.rates', N'${new_version}', N'${run_id}', N'${job_hash}',
  N'${watermark_column}', N'${watermark}', N'${column_paths}', N'${rules_hash}', N'${total_files}',
  N'${total_rows}', N'${boundary_columns}';

-- Record this run.
INSERT INTO [_loadstone].[runs] (
  [run_id], [project], [job], [status], [started_at], [seconds], [read], [loaded], [rejected],
  [filtered], [superseded], [withheld], [nulled], [flagged], [message], [reject_table],
  [reject_format], [made_rejects]
)
SELECT
  N'${run_id}', N'site', N'overwrite', N'${status}', CAST(N'${started_at}' AS DATETIME2(6)),
  N'${seconds}', N'${read}', N'${loaded}', N'${rejected}', N'${filtered}', N'${superseded}',
  N'${withheld}', N'${nulled}', N'${flagged}', N'${message}', N'shop.rates_rejects', 1,
  N'${made_rejects}';

COMMIT;

-- ==== Clean up ==============================================================

IF OBJECT_ID(N'tempdb..[#overwrite_judged_${run_id}]') IS NOT NULL DROP TABLE [#overwrite_judged_${run_id}];

IF OBJECT_ID(N'[_loadstone].[overwrite_landed_${run_id}]') IS NOT NULL DROP TABLE [_loadstone].[overwrite_landed_${run_id}];

-- ==== post_sql ==============================================================

INSERT INTO shop.audit (
  day
)
SELECT
  CAST(SYSUTCDATETIME() AS DATE);

-- Record how post_sql ended.
INSERT INTO [_loadstone].[post_sql] (
  [project], [job], [table_name], [version], [run_id], [vars], [attempt], [done], [message]
)
SELECT
  N'site', N'overwrite', N'shop.rates', N'${new_version}', N'${run_id}', N'${vars}', N'${attempt}',
  N'${done}', N'${message}';
