-- where, for snowflake. Compiled by Loadstone from jobs/where.yml.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS "_LOADSTONE" DEFAULT_DDL_COLLATION = '';

-- Read the source as text, so that it is judged like a file.
CREATE TEMPORARY TABLE "_LOADSTONE"."WHERE_LANDED_${run_id}" AS
SELECT
  "YEAR" AS "YEAR__TEXT",
  "AMOUNT" AS "AMOUNT__TEXT"
FROM (
  WITH recent AS (
    SELECT
      year,
      amount
    FROM shop.sales
    WHERE
      year >= 2020
  )
  SELECT
    year,
    SUM(amount) AS amount
  FROM recent
  GROUP BY
    year
) AS source_query;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TEMPORARY TABLE "_LOADSTONE"."WHERE_JUDGED_${run_id}" AS
WITH
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    NULLIF(TRIM("YEAR__TEXT", ' '), '') AS "YEAR__TRIMMED",
    NULLIF(TRIM("AMOUNT__TEXT", ' '), '') AS "AMOUNT__TRIMMED"
  FROM "_LOADSTONE"."WHERE_LANDED_${run_id}"
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN (
        REGEXP_LIKE("YEAR__TRIMMED", '[+-]?([0-9]+([.]0*)?|[.]0+)')
        OR (
          REGEXP_LIKE("YEAR__TRIMMED", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
          AND TRIM(REPLACE(SPLIT_PART(UPPER("YEAR__TRIMMED"), 'E', 1), '.', ''), ' +-0') = TRIM(
            REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST("YEAR__TRIMMED" AS INTEGER) AS VARCHAR)), 'E', 1), '.', ''),
            ' +-0'
          )
        )
      )
      AND TRY_CAST("YEAR__TRIMMED" AS INTEGER) BETWEEN -2147483648 AND 2147483647
      THEN TRY_CAST("YEAR__TRIMMED" AS INTEGER)
    END AS "YEAR",
    CASE
      WHEN REGEXP_LIKE("AMOUNT__TRIMMED", '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*)')
      OR (
        REGEXP_LIKE("AMOUNT__TRIMMED", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
        AND TRIM(REPLACE(SPLIT_PART(UPPER("AMOUNT__TRIMMED"), 'E', 1), '.', ''), ' +-0') = TRIM(
          REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST("AMOUNT__TRIMMED" AS NUMBER(18, 2)) AS VARCHAR)), 'E', 1), '.', ''),
          ' +-0'
        )
      )
      THEN TRY_CAST("AMOUNT__TRIMMED" AS NUMBER(18, 2))
    END AS "AMOUNT"
  FROM tidied
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    NULLIF(
      ARRAY_TO_STRING(
        ARRAY_CONSTRUCT_COMPACT(
          CASE
            WHEN "YEAR__TRIMMED" IS NOT NULL AND "YEAR" IS NULL
            THEN '{"column": "year", "rule": "type", "message": "not a whole number that fits integer"}'
          END,
          CASE
            WHEN "AMOUNT__TRIMMED" IS NOT NULL AND "AMOUNT" IS NULL
            THEN '{"column": "amount", "rule": "type", "message": "not a number that fits decimal(18,2) without rounding"}'
          END,
          CASE
            WHEN CASE WHEN ("YEAR" >= 2020) THEN 1 ELSE 0 END = 0
            AND NOT ("YEAR__TRIMMED" IS NOT NULL AND "YEAR" IS NULL)
            THEN '{"column": null, "rule": "check", "message": "outside the rows that this job replaces, target.where: year >= 2020"}'
          END
        ),
        ', '
      ),
      ''
    ) AS "_FAILURES"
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
  "YEAR",
  "AMOUNT",
  "_ERRORS",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "YEAR__TEXT" END AS "YEAR__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "AMOUNT__TEXT" END AS "AMOUNT__TEXT"
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS "RECORDS"
FROM "_LOADSTONE"."WHERE_LANDED_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  COUNT(*) AS "READ",
  COUNT(CASE WHEN "_ERRORS" IS NULL THEN 1 END) AS "ACCEPTED",
  COUNT(CASE WHEN "_ERRORS" IS NOT NULL THEN 1 END) AS "REJECTED"
FROM "_LOADSTONE"."WHERE_JUDGED_${run_id}";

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
SELECT 'shop.yearly', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_LOADSTONE"."TARGETS" WHERE "TABLE_NAME" = 'shop.yearly');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_LOADSTONE"."TARGETS" SET "CLEARED_VERSION" = "VERSION"
WHERE "TABLE_NAME" = 'shop.yearly' AND "VERSION" = '${version}';

CREATE SCHEMA IF NOT EXISTS "SHOP";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "SHOP"."YEARLY" (
  "YEAR" INTEGER COMMENT 'loadstone: integer',
  "AMOUNT" NUMBER(18, 2)
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "SHOP"."YEARLY_REJECTS" (
  "YEAR" VARCHAR,
  "AMOUNT" VARCHAR,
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
WHERE "TABLE_NAME" = 'shop.yearly' AND "VERSION" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "SHOP"."YEARLY_REJECTS" (
  "YEAR", "AMOUNT", "_RUN_ID", "_JOB", "_ERRORS"
)
SELECT
  "YEAR__TEXT",
  "AMOUNT__TEXT",
  '${run_id}',
  'where',
  "_ERRORS"
FROM "_LOADSTONE"."WHERE_JUDGED_${run_id}"
WHERE
  "_ERRORS" IS NOT NULL;

-- Delete the rows that this job replaces.
DELETE FROM "SHOP"."YEARLY"
WHERE ("YEAR" >= 2020);

-- Add the good rows.
INSERT INTO "SHOP"."YEARLY" (
  "YEAR", "AMOUNT"
)
SELECT
  source."YEAR",
  source."AMOUNT"
FROM "_LOADSTONE"."WHERE_JUDGED_${run_id}" AS source
WHERE
  source."_ERRORS" IS NULL;

-- ==== Record and commit =====================================================

-- Record what the next run must know.
INSERT INTO "_LOADSTONE"."LOADS" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "JOB_HASH", "WATERMARK_COLUMN", "WATERMARK",
  "COLUMN_PATHS", "RULES_HASH", "TOTAL_FILES", "TOTAL_ROWS", "BOUNDARY_COLUMNS"
)
VALUES (
  'site', 'where', 'shop.yearly', '${new_version}', '${run_id}', '${job_hash}', '${watermark_column}',
  '${watermark}', '${column_paths}', '${rules_hash}', '${total_files}', '${total_rows}',
  '${boundary_columns}'
);

-- Record this run.
INSERT INTO "_LOADSTONE"."RUNS" (
  "RUN_ID", "PROJECT", "JOB", "STATUS", "STARTED_AT", "SECONDS", "READ", "LOADED", "REJECTED",
  "FILTERED", "SUPERSEDED", "WITHHELD", "NULLED", "FLAGGED", "MESSAGE", "REJECT_TABLE",
  "REJECT_FORMAT", "MADE_REJECTS"
)
VALUES (
  '${run_id}', 'site', 'where', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ(6)), '${seconds}',
  '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}', '${nulled}',
  '${flagged}', '${message}', 'shop.yearly_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS "_LOADSTONE"."WHERE_JUDGED_${run_id}";

DROP TABLE IF EXISTS "_LOADSTONE"."WHERE_LANDED_${run_id}";
