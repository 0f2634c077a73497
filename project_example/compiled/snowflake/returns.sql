-- returns, for snowflake. Compiled by Loadstone from jobs/sales/returns.json.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS "_LOADSTONE" DEFAULT_DDL_COLLATION = '';

-- It ends with the session, and its files with it.
CREATE TEMPORARY STAGE "_LOADSTONE"."RETURNS_STAGE_${run_id}";

-- Upload the day's files, which were read into Parquet parts of text.
PUT 'file://${parts}' @"_LOADSTONE"."RETURNS_STAGE_${run_id}"
  AUTO_COMPRESS = FALSE
  OVERWRITE = TRUE;

-- Every value lands as text, with its file and line.
CREATE TEMPORARY TABLE "_LOADSTONE"."RETURNS_LANDED_${run_id}" (
  "_FILE_NUMBER" INTEGER,
  "_FILE" VARCHAR,
  "_LINE" BIGINT,
  "_RAW" VARCHAR,
  "_PROBLEM" VARCHAR,
  "ORDER__TEXT" VARCHAR,
  "DAY__TEXT" VARCHAR,
  "REASON__TEXT" VARCHAR
);

-- NULL_IF names a text that never occurs, so that \N stays text.
COPY INTO "_LOADSTONE"."RETURNS_LANDED_${run_id}"
FROM (
  SELECT
    $1:"_file_number"::INTEGER,
    $1:"_file"::VARCHAR,
    $1:"_line"::BIGINT,
    $1:"_raw"::VARCHAR,
    $1:"_problem"::VARCHAR,
    $1:"order__text"::VARCHAR,
    $1:"day__text"::VARCHAR,
    $1:"reason__text"::VARCHAR
  FROM @"_LOADSTONE"."RETURNS_STAGE_${run_id}"
)
FILE_FORMAT = (TYPE = PARQUET NULL_IF = ('\uFDD0'))
ON_ERROR = ABORT_STATEMENT
PURGE = TRUE;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TEMPORARY TABLE "_LOADSTONE"."RETURNS_JUDGED_${run_id}" AS
WITH
-- Constants, as text: they convert like any other value.
constants AS (
  SELECT
    *,
    'portal' AS "ORIGIN__CONSTANT"
  FROM "_LOADSTONE"."RETURNS_LANDED_${run_id}"
),
-- Rule 1 of rules: date_replace on returned.
rule_1 AS (
  SELECT
    *,
    TO_VARCHAR(
      CASE
        WHEN REGEXP_LIKE(NULLIF(TRIM("DAY__TEXT", ' '), ''), '[0-9]{1,2}/[0-9]{1,2}/[0-9]{4}')
        THEN CASE
          WHEN YEAR(TRY_TO_TIMESTAMP_NTZ(NULLIF(TRIM("DAY__TEXT", ' '), ''), 'DD/MM/YYYY')) > 0
          AND (
            DAY(TRY_TO_TIMESTAMP_NTZ(NULLIF(TRIM("DAY__TEXT", ' '), ''), 'DD/MM/YYYY')) > 3
            OR NOT REGEXP_LIKE(NULLIF(TRIM("DAY__TEXT", ' '), ''), '(29|30|31).*')
          )
          THEN CAST(TRY_TO_TIMESTAMP_NTZ(NULLIF(TRIM("DAY__TEXT", ' '), ''), 'DD/MM/YYYY') AS TIMESTAMP_NTZ(6))
        END
      END,
      'YYYY-MM-DD'
    ) AS "RETURNED__DATE_REPLACE"
  FROM constants
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    "ORDER__TEXT" AS "ORDER_ID",
    "RETURNED__DATE_REPLACE" AS "RETURNED",
    "ORIGIN__CONSTANT" AS "ORIGIN"
  FROM rule_1
),
-- Compute as text, so that each result is checked like a value that was read.
computed_reason AS (
  SELECT
    *,
    CAST(UPPER("REASON__TEXT") AS VARCHAR) AS "REASON__RESULT"
  FROM converted
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted_reason AS (
  SELECT
    *,
    "REASON__RESULT" AS "REASON"
  FROM computed_reason
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    CASE
      WHEN "_PROBLEM" IS NOT NULL
      THEN '{"column": null, "rule": "malformed", "message": ' || "_PROBLEM" || '}'
      ELSE CASE
        WHEN "DAY__TEXT" IS NOT NULL AND "RETURNED__DATE_REPLACE" IS NULL
        THEN '{"column": "returned", "rule": "rule", "message": "does not match %d/%m/%Y, the input pattern of rule 1 of rules"}'
      END
    END AS "_FAILURES"
  FROM converted_reason
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    '[' || "_FAILURES" || ']' AS "_ERRORS"
  FROM checked
)
SELECT
  "_FILE_NUMBER",
  "_LINE",
  "ORDER_ID",
  "RETURNED",
  "REASON",
  "ORIGIN",
  "_ERRORS",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "_FILE" END AS "_FILE",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "_RAW" END AS "_RAW",
  CASE WHEN "_ERRORS" IS NOT NULL THEN COALESCE("RETURNED__DATE_REPLACE", "DAY__TEXT") END AS "RETURNED__TEXT"
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS "RECORDS"
FROM "_LOADSTONE"."RETURNS_LANDED_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  "_FILE_NUMBER" AS "FILE_NUMBER",
  COUNT(*) AS "READ",
  COUNT(CASE WHEN "_ERRORS" IS NULL THEN 1 END) AS "ACCEPTED",
  COUNT(CASE WHEN "_ERRORS" IS NOT NULL THEN 1 END) AS "REJECTED"
FROM "_LOADSTONE"."RETURNS_JUDGED_${run_id}"
GROUP BY
  "_FILE_NUMBER";

-- ==== The ledger, which is the same for every job ===========================

CREATE SCHEMA IF NOT EXISTS "_LOADSTONE" DEFAULT_DDL_COLLATION = '';

CREATE TABLE IF NOT EXISTS "_LOADSTONE"."TARGETS" (
  "TABLE_NAME" VARCHAR(400), "VERSION" BIGINT, "CLEARED_VERSION" BIGINT
);

CREATE TABLE IF NOT EXISTS "_LOADSTONE"."LOADS" (
  "PROJECT" VARCHAR(400), "JOB" VARCHAR(400), "TABLE_NAME" VARCHAR(400), "VERSION" BIGINT,
  "RUN_ID" VARCHAR(400), "JOB_HASH" VARCHAR(400), "WATERMARK_COLUMN" VARCHAR(400),
  "WATERMARK" VARCHAR, "COLUMN_PATHS" VARCHAR, "RULES_HASH" VARCHAR(400), "TOTAL_FILES" BIGINT,
  "TOTAL_ROWS" BIGINT, "BOUNDARY_COLUMNS" VARCHAR
);

CREATE TABLE IF NOT EXISTS "_LOADSTONE"."FILES" (
  "PROJECT" VARCHAR(400), "JOB" VARCHAR(400), "TABLE_NAME" VARCHAR(400), "VERSION" BIGINT,
  "RUN_ID" VARCHAR(400), "PATH" VARCHAR(4000), "CONTENT_HASH" VARCHAR(400), "STAMP" VARCHAR(400),
  "LOCATION" VARCHAR(4000)
);

CREATE TABLE IF NOT EXISTS "_LOADSTONE"."RUNS" (
  "RUN_ID" VARCHAR(400), "PROJECT" VARCHAR(400), "JOB" VARCHAR(400), "STATUS" VARCHAR(400),
  "STARTED_AT" TIMESTAMP_NTZ(6), "SECONDS" DOUBLE, "READ" BIGINT, "LOADED" BIGINT,
  "REJECTED" BIGINT, "FILTERED" BIGINT, "SUPERSEDED" BIGINT, "WITHHELD" BIGINT, "NULLED" BIGINT,
  "FLAGGED" BIGINT, "MESSAGE" VARCHAR, "REJECT_TABLE" VARCHAR(400), "REJECT_FORMAT" INTEGER,
  "MADE_REJECTS" INTEGER
);

CREATE TABLE IF NOT EXISTS "_LOADSTONE"."BOUNDARY" (
  "PROJECT" VARCHAR(400), "JOB" VARCHAR(400), "TABLE_NAME" VARCHAR(400), "VERSION" BIGINT,
  "RUN_ID" VARCHAR(400), "FINGERPRINT" VARCHAR(400), "COPIES" BIGINT
);

CREATE TABLE IF NOT EXISTS "_LOADSTONE"."POST_SQL" (
  "PROJECT" VARCHAR(400), "JOB" VARCHAR(400), "TABLE_NAME" VARCHAR(400), "VERSION" BIGINT,
  "RUN_ID" VARCHAR(400), "VARS" VARCHAR, "ATTEMPT" INTEGER, "DONE" VARCHAR, "MESSAGE" VARCHAR
);

CREATE TABLE IF NOT EXISTS "_LOADSTONE"."FORMAT" (
  "VERSION" INTEGER
);

INSERT INTO "_LOADSTONE"."FORMAT" ("VERSION")
SELECT 2
WHERE NOT EXISTS (SELECT 1 FROM "_LOADSTONE"."FORMAT");

-- ==== Prepare ===============================================================

INSERT INTO "_LOADSTONE"."TARGETS" ("TABLE_NAME", "VERSION", "CLEARED_VERSION")
SELECT 'sales.returns', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_LOADSTONE"."TARGETS" WHERE "TABLE_NAME" = 'sales.returns');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_LOADSTONE"."TARGETS" SET "CLEARED_VERSION" = "VERSION"
WHERE "TABLE_NAME" = 'sales.returns' AND "VERSION" = '${version}';

CREATE SCHEMA IF NOT EXISTS "SALES";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "SALES"."RETURNS" (
  "ORDER_ID" VARCHAR,
  "RETURNED" VARCHAR,
  "REASON" VARCHAR,
  "ORIGIN" VARCHAR
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "SALES"."RETURNS_REJECTS" (
  "ORDER_ID" VARCHAR,
  "RETURNED" VARCHAR,
  "REASON" VARCHAR,
  "ORIGIN" VARCHAR,
  "_RUN_ID" VARCHAR,
  "_JOB" VARCHAR,
  "_FILE" VARCHAR,
  "_LINE" BIGINT COMMENT 'loadstone: bigint',
  "_ERRORS" VARCHAR,
  "_RAW" VARCHAR
);

-- ==== Write =================================================================

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Changes no row if another run has committed since this one began; then this one rolls back.
UPDATE "_LOADSTONE"."TARGETS" SET "VERSION" = "VERSION" + 1
WHERE "TABLE_NAME" = 'sales.returns' AND "VERSION" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "SALES"."RETURNS_REJECTS" (
  "ORDER_ID", "RETURNED", "REASON", "ORIGIN", "_RUN_ID", "_JOB", "_FILE", "_LINE", "_RAW",
  "_ERRORS"
)
SELECT
  "ORDER_ID",
  "RETURNED__TEXT",
  "REASON",
  "ORIGIN",
  '${run_id}',
  'returns',
  "_FILE",
  "_LINE",
  "_RAW",
  "_ERRORS"
FROM "_LOADSTONE"."RETURNS_JUDGED_${run_id}"
WHERE
  "_ERRORS" IS NOT NULL;

-- Add the good rows.
INSERT INTO "SALES"."RETURNS" (
  "ORDER_ID", "RETURNED", "REASON", "ORIGIN"
)
SELECT
  source."ORDER_ID",
  source."RETURNED",
  source."REASON",
  source."ORIGIN"
FROM "_LOADSTONE"."RETURNS_JUDGED_${run_id}" AS source
WHERE
  source."_ERRORS" IS NULL;

-- ==== Record and commit =====================================================

-- Record each file, with the rows that it gave.
INSERT INTO "_LOADSTONE"."FILES" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "PATH", "CONTENT_HASH", "STAMP", "LOCATION"
)
VALUES (
  'garden_shop', 'returns', 'sales.returns', '${new_version}', '${run_id}', '${path}',
  '${content_hash}', '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO "_LOADSTONE"."LOADS" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "JOB_HASH", "WATERMARK_COLUMN", "WATERMARK",
  "COLUMN_PATHS", "RULES_HASH", "TOTAL_FILES", "TOTAL_ROWS", "BOUNDARY_COLUMNS"
)
VALUES (
  'garden_shop', 'returns', 'sales.returns', '${new_version}', '${run_id}', '${job_hash}',
  '${watermark_column}', '${watermark}', '${column_paths}', '${rules_hash}', '${total_files}',
  '${total_rows}', '${boundary_columns}'
);

-- Record this run.
INSERT INTO "_LOADSTONE"."RUNS" (
  "RUN_ID", "PROJECT", "JOB", "STATUS", "STARTED_AT", "SECONDS", "READ", "LOADED", "REJECTED",
  "FILTERED", "SUPERSEDED", "WITHHELD", "NULLED", "FLAGGED", "MESSAGE", "REJECT_TABLE",
  "REJECT_FORMAT", "MADE_REJECTS"
)
VALUES (
  '${run_id}', 'garden_shop', 'returns', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ(6)),
  '${seconds}', '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}',
  '${nulled}', '${flagged}', '${message}', 'sales.returns_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS "_LOADSTONE"."RETURNS_JUDGED_${run_id}";

DROP TABLE IF EXISTS "_LOADSTONE"."RETURNS_LANDED_${run_id}";

DROP STAGE IF EXISTS "_LOADSTONE"."RETURNS_STAGE_${run_id}";
