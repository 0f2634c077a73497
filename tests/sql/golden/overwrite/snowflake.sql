-- overwrite, for snowflake. Compiled by Loadstone from jobs/overwrite.yml.
-- A whole table, with a guessed double and hooks.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== pre_sql ===============================================================

DELETE FROM shop.audit
WHERE
  day < CURRENT_DATE;

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS "_LOADSTONE" DEFAULT_DDL_COLLATION = '';

-- It ends with the session, and its files with it.
CREATE TEMPORARY STAGE "_LOADSTONE"."OVERWRITE_STAGE_${run_id}";

-- Upload the day's files, which were read into Parquet parts of text.
PUT 'file://${parts}' @"_LOADSTONE"."OVERWRITE_STAGE_${run_id}"
  AUTO_COMPRESS = FALSE
  OVERWRITE = TRUE;

-- Every value lands as text, with its file and line.
CREATE TEMPORARY TABLE "_LOADSTONE"."OVERWRITE_LANDED_${run_id}" (
  "_FILE_NUMBER" INTEGER,
  "_FILE" VARCHAR,
  "_LINE" BIGINT,
  "_RAW" VARCHAR,
  "_PROBLEM" VARCHAR,
  "CURRENCY__TEXT" VARCHAR,
  "RATE__TEXT" VARCHAR
);

-- NULL_IF names a text that never occurs, so that \N stays text.
COPY INTO "_LOADSTONE"."OVERWRITE_LANDED_${run_id}"
FROM (
  SELECT
    $1:"_file_number"::INTEGER,
    $1:"_file"::VARCHAR,
    $1:"_line"::BIGINT,
    $1:"_raw"::VARCHAR,
    $1:"_problem"::VARCHAR,
    $1:"currency__text"::VARCHAR,
    $1:"rate__text"::VARCHAR
  FROM @"_LOADSTONE"."OVERWRITE_STAGE_${run_id}"
)
FILE_FORMAT = (TYPE = PARQUET NULL_IF = ('\uFDD0'))
ON_ERROR = ABORT_STATEMENT
PURGE = TRUE;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TEMPORARY TABLE "_LOADSTONE"."OVERWRITE_JUDGED_${run_id}" AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    "CURRENCY__TEXT" AS "CURRENCY",
    CASE
      WHEN NOT REGEXP_LIKE("RATE__TEXT", '[+-]?0[0-9].*|[+][0-9]{7,}')
      THEN CASE
        WHEN REGEXP_LIKE("RATE__TEXT", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?')
        AND ABS(TRY_CAST("RATE__TEXT" AS DOUBLE)) < CAST('inf' AS DOUBLE)
        AND (
          REGEXP_LIKE("RATE__TEXT", '[+-]?[0-9.]{1,15}')
          OR (
            LENGTH(TRIM(REPLACE(SPLIT_PART(UPPER("RATE__TEXT"), 'E', 1), '.', ''), ' +-0')) <= 15
            AND NOT (
              TRY_CAST("RATE__TEXT" AS DOUBLE) = 0
              AND TRIM(REPLACE(SPLIT_PART(UPPER("RATE__TEXT"), 'E', 1), '.', ''), ' +-0') <> ''
            )
          )
          OR TRIM(REPLACE(SPLIT_PART(UPPER("RATE__TEXT"), 'E', 1), '.', ''), ' +-0') IN (
            TRIM(
              REPLACE(
                SPLIT_PART(UPPER(TO_VARCHAR(TRY_CAST("RATE__TEXT" AS DOUBLE), 'FM0.000000000000000EE')), 'E', 1),
                '.',
                ''
              ),
              ' +-0'
            ),
            TRIM(
              REPLACE(
                SPLIT_PART(UPPER(TO_VARCHAR(TRY_CAST("RATE__TEXT" AS DOUBLE), 'FM0.0000000000000000EE')), 'E', 1),
                '.',
                ''
              ),
              ' +-0'
            )
          )
        )
        THEN TRY_CAST("RATE__TEXT" AS DOUBLE)
      END
    END AS "RATE"
  FROM "_LOADSTONE"."OVERWRITE_LANDED_${run_id}"
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    CASE
      WHEN "_PROBLEM" IS NOT NULL
      THEN '{"column": null, "rule": "malformed", "message": ' || "_PROBLEM" || '}'
      ELSE CASE
        WHEN "RATE__TEXT" IS NOT NULL AND "RATE" IS NULL
        THEN '{"column": "rate", "rule": "type", "message": "not a number, or has more digits than the guessed double keeps, or a code that the guessed type would change"}'
      END
    END AS "_FAILURES"
  FROM converted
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
  "CURRENCY",
  "RATE",
  "_ERRORS",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "_FILE" END AS "_FILE",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "_RAW" END AS "_RAW",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "RATE__TEXT" END AS "RATE__TEXT"
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS "RECORDS"
FROM "_LOADSTONE"."OVERWRITE_LANDED_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  "_FILE_NUMBER" AS "FILE_NUMBER",
  COUNT(*) AS "READ",
  COUNT(CASE WHEN "_ERRORS" IS NULL THEN 1 END) AS "ACCEPTED",
  COUNT(CASE WHEN "_ERRORS" IS NOT NULL THEN 1 END) AS "REJECTED"
FROM "_LOADSTONE"."OVERWRITE_JUDGED_${run_id}"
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
SELECT 'shop.rates', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_LOADSTONE"."TARGETS" WHERE "TABLE_NAME" = 'shop.rates');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_LOADSTONE"."TARGETS" SET "CLEARED_VERSION" = "VERSION"
WHERE "TABLE_NAME" = 'shop.rates' AND "VERSION" = '${version}';

CREATE SCHEMA IF NOT EXISTS "SHOP";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "SHOP"."RATES" (
  "CURRENCY" VARCHAR,
  "RATE" DOUBLE
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "SHOP"."RATES_REJECTS" (
  "CURRENCY" VARCHAR,
  "RATE" VARCHAR,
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
WHERE "TABLE_NAME" = 'shop.rates' AND "VERSION" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "SHOP"."RATES_REJECTS" (
  "CURRENCY", "RATE", "_RUN_ID", "_JOB", "_FILE", "_LINE", "_RAW", "_ERRORS"
)
SELECT
  "CURRENCY",
  "RATE__TEXT",
  '${run_id}',
  'overwrite',
  "_FILE",
  "_LINE",
  "_RAW",
  "_ERRORS"
FROM "_LOADSTONE"."OVERWRITE_JUDGED_${run_id}"
WHERE
  "_ERRORS" IS NOT NULL;

-- Replace the target's rows with the good rows.
INSERT OVERWRITE INTO "SHOP"."RATES" (
  "CURRENCY", "RATE"
)
SELECT
  source."CURRENCY",
  source."RATE"
FROM "_LOADSTONE"."OVERWRITE_JUDGED_${run_id}" AS source
WHERE
  source."_ERRORS" IS NULL;

-- ==== Record and commit =====================================================

-- This run has read every file anew.
DELETE FROM "_LOADSTONE"."FILES"
WHERE "PROJECT" = 'site' AND "JOB" = 'overwrite' AND "TABLE_NAME" = 'shop.rates';

-- Record each file, with the rows that it gave.
INSERT INTO "_LOADSTONE"."FILES" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "PATH", "CONTENT_HASH", "STAMP", "LOCATION"
)
VALUES (
  'site', 'overwrite', 'shop.rates', '${new_version}', '${run_id}', '${path}', '${content_hash}',
  '${stamp}', '${location}'
);

-- post_sql is owed from here on, until it has run.
INSERT INTO "_LOADSTONE"."POST_SQL" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "VARS", "ATTEMPT", "DONE", "MESSAGE"
)
VALUES (
  'site', 'overwrite', 'shop.rates', '${new_version}', '${run_id}', '${vars}', '${attempt}', '${done}',
  '${message}'
);

-- Record what the next run must know.
INSERT INTO "_LOADSTONE"."LOADS" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "JOB_HASH", "WATERMARK_COLUMN", "WATERMARK",
  "COLUMN_PATHS", "RULES_HASH", "TOTAL_FILES", "TOTAL_ROWS", "BOUNDARY_COLUMNS"
)
VALUES (
  'site', 'overwrite', 'shop.rates', '${new_version}', '${run_id}', '${job_hash}',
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
  '${run_id}', 'site', 'overwrite', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ(6)),
  '${seconds}', '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}',
  '${nulled}', '${flagged}', '${message}', 'shop.rates_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS "_LOADSTONE"."OVERWRITE_JUDGED_${run_id}";

DROP TABLE IF EXISTS "_LOADSTONE"."OVERWRITE_LANDED_${run_id}";

DROP STAGE IF EXISTS "_LOADSTONE"."OVERWRITE_STAGE_${run_id}";

-- ==== post_sql ==============================================================

INSERT INTO shop.audit (
  day
)
SELECT
  CURRENT_DATE;

-- Record how post_sql ended.
INSERT INTO "_LOADSTONE"."POST_SQL" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "VARS", "ATTEMPT", "DONE", "MESSAGE"
)
VALUES (
  'site', 'overwrite', 'shop.rates', '${new_version}', '${run_id}', '${vars}', '${attempt}', '${done}',
  '${message}'
);
