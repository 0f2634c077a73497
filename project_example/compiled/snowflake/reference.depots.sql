-- reference.depots, for snowflake. Compiled by Loadstone from jobs/reference.yml.
-- Code lists from the old Oracle system, typed by its metadata.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS "_LOADSTONE" DEFAULT_DDL_COLLATION = '';

-- It ends with the session, and its files with it.
CREATE TEMPORARY STAGE "_LOADSTONE"."REFERENCE_DEPOTS_STAGE_${run_id}";

-- Upload the day's files, which were read into Parquet parts of text.
PUT 'file://${parts}' @"_LOADSTONE"."REFERENCE_DEPOTS_STAGE_${run_id}"
  AUTO_COMPRESS = FALSE
  OVERWRITE = TRUE;

-- Every value lands as text, with its file and line.
CREATE TEMPORARY TABLE "_LOADSTONE"."REFERENCE_DEPOTS_LANDED_${run_id}" (
  "_FILE_NUMBER" INTEGER,
  "_FILE" VARCHAR,
  "_LINE" BIGINT,
  "_RAW" VARCHAR,
  "_PROBLEM" VARCHAR,
  "ID__TEXT" VARCHAR,
  "TOWN__TEXT" VARCHAR,
  "OPENED__TEXT" VARCHAR
);

-- NULL_IF names a text that never occurs, so that \N stays text.
COPY INTO "_LOADSTONE"."REFERENCE_DEPOTS_LANDED_${run_id}"
FROM (
  SELECT
    $1:"_file_number"::INTEGER,
    $1:"_file"::VARCHAR,
    $1:"_line"::BIGINT,
    $1:"_raw"::VARCHAR,
    $1:"_problem"::VARCHAR,
    $1:"id__text"::VARCHAR,
    $1:"town__text"::VARCHAR,
    $1:"opened__text"::VARCHAR
  FROM @"_LOADSTONE"."REFERENCE_DEPOTS_STAGE_${run_id}"
)
FILE_FORMAT = (TYPE = PARQUET NULL_IF = ('\uFDD0'))
ON_ERROR = ABORT_STATEMENT
PURGE = TRUE;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TEMPORARY TABLE "_LOADSTONE"."REFERENCE_DEPOTS_JUDGED_${run_id}" AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_LIKE("ID__TEXT", '[+-]?([0-9]+([.]0*)?|[.]0+)')
      OR (
        REGEXP_LIKE("ID__TEXT", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
        AND TRIM(REPLACE(SPLIT_PART(UPPER("ID__TEXT"), 'E', 1), '.', ''), ' +-0') = TRIM(
          REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST("ID__TEXT" AS NUMBER(3, 0)) AS VARCHAR)), 'E', 1), '.', ''),
          ' +-0'
        )
      )
      THEN TRY_CAST("ID__TEXT" AS NUMBER(3, 0))
    END AS "ID",
    CASE WHEN LENGTH("TOWN__TEXT") <= 20 THEN "TOWN__TEXT" END AS "TOWN",
    CASE
      WHEN REGEXP_LIKE(
        "OPENED__TEXT",
        '[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?)?'
      )
      AND "OPENED__TEXT" >= '0001'
      THEN CASE
        WHEN TO_VARCHAR(TRY_CAST(LEFT("OPENED__TEXT", 10) AS DATE), 'YYYY-MM-DD') = LEFT("OPENED__TEXT", 10)
        THEN TRY_CAST(LEFT("OPENED__TEXT", 26) AS TIMESTAMP_NTZ(6))
      END
    END AS "OPENED"
  FROM "_LOADSTONE"."REFERENCE_DEPOTS_LANDED_${run_id}"
),
-- Count each value's copies in this batch.
compared AS (
  SELECT
    *,
    COUNT(*) OVER (PARTITION BY "ID") AS "ID__COPIES"
  FROM converted
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    CASE
      WHEN "_PROBLEM" IS NOT NULL
      THEN '{"column": null, "rule": "malformed", "message": ' || "_PROBLEM" || '}'
      ELSE NULLIF(
        ARRAY_TO_STRING(
          ARRAY_CONSTRUCT_COMPACT(
            CASE
              WHEN "ID__TEXT" IS NOT NULL AND "ID" IS NULL
              THEN '{"column": "id", "rule": "type", "message": "not a number that fits decimal(3,0) without rounding"}'
            END,
            CASE
              WHEN "TOWN__TEXT" IS NOT NULL AND "TOWN" IS NULL
              THEN '{"column": "town", "rule": "length", "message": "longer than 20 characters"}'
            END,
            CASE
              WHEN "OPENED__TEXT" IS NOT NULL AND "OPENED" IS NULL
              THEN '{"column": "opened", "rule": "type", "message": "not a timestamp like 2024-01-31 13:45:00.123456, with no offset"}'
            END,
            CASE
              WHEN "ID__TEXT" IS NULL
              THEN '{"column": "id", "rule": "required", "message": "is empty, but required"}'
            END,
            CASE
              WHEN "ID" IS NOT NULL AND "ID__COPIES" > 1
              THEN '{"column": "id", "rule": "unique", "message": "another row of this batch has the same value"}'
            END
          ),
          ', '
        ),
        ''
      )
    END AS "_FAILURES"
  FROM compared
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
  "ID",
  "TOWN",
  "OPENED",
  "_ERRORS",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "_FILE" END AS "_FILE",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "_RAW" END AS "_RAW",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "ID__TEXT" END AS "ID__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "TOWN__TEXT" END AS "TOWN__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "OPENED__TEXT" END AS "OPENED__TEXT"
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS "RECORDS"
FROM "_LOADSTONE"."REFERENCE_DEPOTS_LANDED_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  "_FILE_NUMBER" AS "FILE_NUMBER",
  COUNT(*) AS "READ",
  COUNT(CASE WHEN "_ERRORS" IS NULL THEN 1 END) AS "ACCEPTED",
  COUNT(CASE WHEN "_ERRORS" IS NOT NULL THEN 1 END) AS "REJECTED"
FROM "_LOADSTONE"."REFERENCE_DEPOTS_JUDGED_${run_id}"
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
SELECT 'reference.depots', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_LOADSTONE"."TARGETS" WHERE "TABLE_NAME" = 'reference.depots');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_LOADSTONE"."TARGETS" SET "CLEARED_VERSION" = "VERSION"
WHERE "TABLE_NAME" = 'reference.depots' AND "VERSION" = '${version}';

CREATE SCHEMA IF NOT EXISTS "REFERENCE";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "REFERENCE"."DEPOTS" (
  "ID" NUMBER(3, 0),
  "TOWN" VARCHAR(20),
  "OPENED" TIMESTAMP_NTZ(6)
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "REFERENCE"."DEPOTS_REJECTS" (
  "ID" VARCHAR,
  "TOWN" VARCHAR,
  "OPENED" VARCHAR,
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
WHERE "TABLE_NAME" = 'reference.depots' AND "VERSION" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "REFERENCE"."DEPOTS_REJECTS" (
  "ID", "TOWN", "OPENED", "_RUN_ID", "_JOB", "_FILE", "_LINE", "_RAW", "_ERRORS"
)
SELECT
  "ID__TEXT",
  "TOWN__TEXT",
  "OPENED__TEXT",
  '${run_id}',
  'reference.depots',
  "_FILE",
  "_LINE",
  "_RAW",
  "_ERRORS"
FROM "_LOADSTONE"."REFERENCE_DEPOTS_JUDGED_${run_id}"
WHERE
  "_ERRORS" IS NOT NULL;

-- Replace the target's rows with the good rows.
INSERT OVERWRITE INTO "REFERENCE"."DEPOTS" (
  "ID", "TOWN", "OPENED"
)
SELECT
  source."ID",
  source."TOWN",
  source."OPENED"
FROM "_LOADSTONE"."REFERENCE_DEPOTS_JUDGED_${run_id}" AS source
WHERE
  source."_ERRORS" IS NULL;

-- ==== Record and commit =====================================================

-- This run has read every file anew.
DELETE FROM "_LOADSTONE"."FILES"
WHERE "PROJECT" = 'garden_shop' AND "JOB" = 'reference.depots' AND "TABLE_NAME" = 'reference.depots';

-- Record each file, with the rows that it gave.
INSERT INTO "_LOADSTONE"."FILES" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "PATH", "CONTENT_HASH", "STAMP", "LOCATION"
)
VALUES (
  'garden_shop', 'reference.depots', 'reference.depots', '${new_version}', '${run_id}', '${path}',
  '${content_hash}', '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO "_LOADSTONE"."LOADS" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "JOB_HASH", "WATERMARK_COLUMN", "WATERMARK",
  "COLUMN_PATHS", "RULES_HASH", "TOTAL_FILES", "TOTAL_ROWS", "BOUNDARY_COLUMNS"
)
VALUES (
  'garden_shop', 'reference.depots', 'reference.depots', '${new_version}', '${run_id}', '${job_hash}',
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
  '${run_id}', 'garden_shop', 'reference.depots', '${status}',
  CAST('${started_at}' AS TIMESTAMP_NTZ(6)), '${seconds}', '${read}', '${loaded}', '${rejected}',
  '${filtered}', '${superseded}', '${withheld}', '${nulled}', '${flagged}', '${message}',
  'reference.depots_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS "_LOADSTONE"."REFERENCE_DEPOTS_JUDGED_${run_id}";

DROP TABLE IF EXISTS "_LOADSTONE"."REFERENCE_DEPOTS_LANDED_${run_id}";

DROP STAGE IF EXISTS "_LOADSTONE"."REFERENCE_DEPOTS_STAGE_${run_id}";
