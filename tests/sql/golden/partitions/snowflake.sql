-- partitions, for snowflake. Compiled by Loadstone from jobs/partitions.yml.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS "_LOADSTONE" DEFAULT_DDL_COLLATION = '';

-- It ends with the session, and its files with it.
CREATE TEMPORARY STAGE "_LOADSTONE"."PARTITIONS_STAGE_${run_id}";

-- Upload the day's files, which were read into Parquet parts of text.
PUT 'file://${parts}' @"_LOADSTONE"."PARTITIONS_STAGE_${run_id}"
  AUTO_COMPRESS = FALSE
  OVERWRITE = TRUE;

-- Every value lands as text, with its file and line.
CREATE TEMPORARY TABLE "_LOADSTONE"."PARTITIONS_LANDED_${run_id}" (
  "_FILE_NUMBER" INTEGER,
  "_FILE" VARCHAR,
  "_LINE" BIGINT,
  "_RAW" VARCHAR,
  "_PROBLEM" VARCHAR,
  "SITE__TEXT" VARCHAR,
  "DAY__TEXT" VARCHAR,
  "QTY__TEXT" VARCHAR
);

-- NULL_IF names a text that never occurs, so that \N stays text.
COPY INTO "_LOADSTONE"."PARTITIONS_LANDED_${run_id}"
FROM (
  SELECT
    $1:"_file_number"::INTEGER,
    $1:"_file"::VARCHAR,
    $1:"_line"::BIGINT,
    $1:"_raw"::VARCHAR,
    $1:"_problem"::VARCHAR,
    $1:"site__text"::VARCHAR,
    $1:"day__text"::VARCHAR,
    $1:"qty__text"::VARCHAR
  FROM @"_LOADSTONE"."PARTITIONS_STAGE_${run_id}"
)
FILE_FORMAT = (TYPE = PARQUET NULL_IF = ('\uFDD0'))
ON_ERROR = ABORT_STATEMENT
PURGE = TRUE;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TEMPORARY TABLE "_LOADSTONE"."PARTITIONS_JUDGED_${run_id}" AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE WHEN LENGTH("SITE__TEXT") <= 10 THEN "SITE__TEXT" END AS "SITE",
    CASE
      WHEN REGEXP_LIKE("DAY__TEXT", '[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]00:00(:00([.]0+)?)?)?')
      AND "DAY__TEXT" >= '0001'
      THEN CASE
        WHEN TO_VARCHAR(TRY_CAST(LEFT("DAY__TEXT", 10) AS DATE), 'YYYY-MM-DD') = LEFT("DAY__TEXT", 10)
        THEN TRY_CAST(LEFT("DAY__TEXT", 10) AS DATE)
      END
    END AS "DAY",
    CASE
      WHEN (
        REGEXP_LIKE("QTY__TEXT", '[+-]?([0-9]+([.]0*)?|[.]0+)')
        OR (
          REGEXP_LIKE("QTY__TEXT", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
          AND TRIM(REPLACE(SPLIT_PART(UPPER("QTY__TEXT"), 'E', 1), '.', ''), ' +-0') = TRIM(
            REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST("QTY__TEXT" AS INTEGER) AS VARCHAR)), 'E', 1), '.', ''),
            ' +-0'
          )
        )
      )
      AND TRY_CAST("QTY__TEXT" AS INTEGER) BETWEEN -2147483648 AND 2147483647
      THEN TRY_CAST("QTY__TEXT" AS INTEGER)
    END AS "QTY"
  FROM "_LOADSTONE"."PARTITIONS_LANDED_${run_id}"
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
              WHEN "SITE__TEXT" IS NOT NULL AND "SITE" IS NULL
              THEN '{"column": "site", "rule": "length", "message": "longer than 10 characters"}'
            END,
            CASE
              WHEN "DAY__TEXT" IS NOT NULL AND "DAY" IS NULL
              THEN '{"column": "day", "rule": "type", "message": "not a date like 2024-01-31"}'
            END,
            CASE
              WHEN "QTY__TEXT" IS NOT NULL AND "QTY" IS NULL
              THEN '{"column": "qty", "rule": "type", "message": "not a whole number that fits integer"}'
            END
          ),
          ', '
        ),
        ''
      )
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
  "SITE",
  "DAY",
  "QTY",
  "_ERRORS",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "_FILE" END AS "_FILE",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "_RAW" END AS "_RAW",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "SITE__TEXT" END AS "SITE__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "DAY__TEXT" END AS "DAY__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "QTY__TEXT" END AS "QTY__TEXT"
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS "RECORDS"
FROM "_LOADSTONE"."PARTITIONS_LANDED_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  "_FILE_NUMBER" AS "FILE_NUMBER",
  COUNT(*) AS "READ",
  COUNT(CASE WHEN "_ERRORS" IS NULL THEN 1 END) AS "ACCEPTED",
  COUNT(CASE WHEN "_ERRORS" IS NOT NULL THEN 1 END) AS "REJECTED"
FROM "_LOADSTONE"."PARTITIONS_JUDGED_${run_id}"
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
SELECT 'shop.stock', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_LOADSTONE"."TARGETS" WHERE "TABLE_NAME" = 'shop.stock');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_LOADSTONE"."TARGETS" SET "CLEARED_VERSION" = "VERSION"
WHERE "TABLE_NAME" = 'shop.stock' AND "VERSION" = '${version}';

CREATE SCHEMA IF NOT EXISTS "SHOP";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "SHOP"."STOCK" (
  "SITE" VARCHAR(10),
  "DAY" DATE,
  "QTY" INTEGER COMMENT 'loadstone: integer'
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "SHOP"."STOCK_REJECTS" (
  "SITE" VARCHAR,
  "DAY" VARCHAR,
  "QTY" VARCHAR,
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
WHERE "TABLE_NAME" = 'shop.stock' AND "VERSION" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "SHOP"."STOCK_REJECTS" (
  "SITE", "DAY", "QTY", "_RUN_ID", "_JOB", "_FILE", "_LINE", "_RAW", "_ERRORS"
)
SELECT
  "SITE__TEXT",
  "DAY__TEXT",
  "QTY__TEXT",
  '${run_id}',
  'partitions',
  "_FILE",
  "_LINE",
  "_RAW",
  "_ERRORS"
FROM "_LOADSTONE"."PARTITIONS_JUDGED_${run_id}"
WHERE
  "_ERRORS" IS NOT NULL;

-- Empty only the partitions that occur among the good rows.
DELETE FROM "SHOP"."STOCK" AS target
USING (
  SELECT DISTINCT
    source."SITE" AS "SITE",
    source."DAY" AS "DAY"
  FROM "_LOADSTONE"."PARTITIONS_JUDGED_${run_id}" AS source
  WHERE
    source."_ERRORS" IS NULL
) AS partitions
WHERE target."SITE" IS NOT DISTINCT FROM partitions."SITE"
  AND target."DAY" IS NOT DISTINCT FROM partitions."DAY";

-- Add the good rows.
INSERT INTO "SHOP"."STOCK" (
  "SITE", "DAY", "QTY"
)
SELECT
  source."SITE",
  source."DAY",
  source."QTY"
FROM "_LOADSTONE"."PARTITIONS_JUDGED_${run_id}" AS source
WHERE
  source."_ERRORS" IS NULL;

-- ==== Record and commit =====================================================

-- This run has read every file anew.
DELETE FROM "_LOADSTONE"."FILES"
WHERE "PROJECT" = 'site' AND "JOB" = 'partitions' AND "TABLE_NAME" = 'shop.stock';

-- Record each file, with the rows that it gave.
INSERT INTO "_LOADSTONE"."FILES" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "PATH", "CONTENT_HASH", "STAMP", "LOCATION"
)
VALUES (
  'site', 'partitions', 'shop.stock', '${new_version}', '${run_id}', '${path}', '${content_hash}',
  '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO "_LOADSTONE"."LOADS" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "JOB_HASH", "WATERMARK_COLUMN", "WATERMARK",
  "COLUMN_PATHS", "RULES_HASH", "TOTAL_FILES", "TOTAL_ROWS", "BOUNDARY_COLUMNS"
)
VALUES (
  'site', 'partitions', 'shop.stock', '${new_version}', '${run_id}', '${job_hash}',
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
  '${run_id}', 'site', 'partitions', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ(6)),
  '${seconds}', '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}',
  '${nulled}', '${flagged}', '${message}', 'shop.stock_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS "_LOADSTONE"."PARTITIONS_JUDGED_${run_id}";

DROP TABLE IF EXISTS "_LOADSTONE"."PARTITIONS_LANDED_${run_id}";

DROP STAGE IF EXISTS "_LOADSTONE"."PARTITIONS_STAGE_${run_id}";
