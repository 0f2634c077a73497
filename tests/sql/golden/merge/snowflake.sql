-- merge, for snowflake. Compiled by Loadstone from jobs/merge.yml.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS "_LOADSTONE" DEFAULT_DDL_COLLATION = '';

-- It ends with the session, and its files with it.
CREATE TEMPORARY STAGE "_LOADSTONE"."MERGE_STAGE_${run_id}";

-- Upload the day's files, which were read into Parquet parts of text.
PUT 'file://${parts}' @"_LOADSTONE"."MERGE_STAGE_${run_id}"
  AUTO_COMPRESS = FALSE
  OVERWRITE = TRUE;

-- Every value lands as text, with its file and line.
CREATE TEMPORARY TABLE "_LOADSTONE"."MERGE_LANDED_${run_id}" (
  "_FILE_NUMBER" INTEGER,
  "_FILE" VARCHAR,
  "_LINE" BIGINT,
  "_RAW" VARCHAR,
  "_PROBLEM" VARCHAR,
  "SKU__TEXT" VARCHAR,
  "NAME__TEXT" VARCHAR,
  "CHANGED__TEXT" VARCHAR
);

-- NULL_IF names a text that never occurs, so that \N stays text.
COPY INTO "_LOADSTONE"."MERGE_LANDED_${run_id}"
FROM (
  SELECT
    $1:"_file_number"::INTEGER,
    $1:"_file"::VARCHAR,
    $1:"_line"::BIGINT,
    $1:"_raw"::VARCHAR,
    $1:"_problem"::VARCHAR,
    $1:"sku__text"::VARCHAR,
    $1:"name__text"::VARCHAR,
    $1:"changed__text"::VARCHAR
  FROM @"_LOADSTONE"."MERGE_STAGE_${run_id}"
)
FILE_FORMAT = (TYPE = PARQUET NULL_IF = ('\uFDD0'))
ON_ERROR = ABORT_STATEMENT
PURGE = TRUE;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TEMPORARY TABLE "_LOADSTONE"."MERGE_JUDGED_${run_id}" AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE WHEN LENGTH("SKU__TEXT") <= 20 THEN "SKU__TEXT" END AS "SKU",
    "NAME__TEXT" AS "NAME",
    CASE
      WHEN REGEXP_LIKE(
        "CHANGED__TEXT",
        '[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?)?'
      )
      AND "CHANGED__TEXT" >= '0001'
      THEN CASE
        WHEN TO_VARCHAR(TRY_CAST(LEFT("CHANGED__TEXT", 10) AS DATE), 'YYYY-MM-DD') = LEFT("CHANGED__TEXT", 10)
        THEN TRY_CAST(LEFT("CHANGED__TEXT", 26) AS TIMESTAMP_NTZ(6))
      END
    END AS "CHANGED"
  FROM "_LOADSTONE"."MERGE_LANDED_${run_id}"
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
              WHEN "SKU__TEXT" IS NOT NULL AND "SKU" IS NULL
              THEN '{"column": "sku", "rule": "length", "message": "longer than 20 characters"}'
            END,
            CASE
              WHEN "CHANGED__TEXT" IS NOT NULL AND "CHANGED" IS NULL
              THEN '{"column": "changed", "rule": "type", "message": "not a timestamp like 2024-01-31 13:45:00.123456, with no offset"}'
            END,
            CASE
              WHEN "SKU__TEXT" IS NULL
              THEN '{"column": "sku", "rule": "required", "message": "is empty, and a key cannot be"}'
            END
          ),
          ', '
        ),
        ''
      )
    END AS "_FAILURES",
    CASE
      WHEN "_PROBLEM" IS NOT NULL OR ("SKU__TEXT" IS NOT NULL AND "SKU" IS NULL)
      THEN 'a record\'s key cannot be read, so `on_missing: delete` might delete its row'
    END AS "_FATAL"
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
  "SKU",
  "NAME",
  "CHANGED",
  "_FATAL",
  "_ERRORS",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "_FILE" END AS "_FILE",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "_RAW" END AS "_RAW",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "SKU__TEXT" END AS "SKU__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "CHANGED__TEXT" END AS "CHANGED__TEXT"
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS "RECORDS"
FROM "_LOADSTONE"."MERGE_LANDED_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  "_FILE_NUMBER" AS "FILE_NUMBER",
  COUNT(*) AS "READ",
  COUNT(CASE WHEN "_ERRORS" IS NULL THEN 1 END) AS "ACCEPTED",
  COUNT(CASE WHEN "_ERRORS" IS NOT NULL THEN 1 END) AS "REJECTED",
  MIN("_FATAL") AS "FATAL",
  MIN(CASE WHEN "_FATAL" IS NOT NULL THEN "_LINE" END) AS "FATAL_LINE"
FROM "_LOADSTONE"."MERGE_JUDGED_${run_id}"
GROUP BY
  "_FILE_NUMBER";

-- The last good row of each key wins.
CREATE TEMPORARY TABLE "_LOADSTONE"."MERGE_WINNERS_${run_id}" AS
WITH
-- Number each key's good rows, latest first.
ranked AS (
  SELECT
    "_FILE_NUMBER",
    "SKU",
    "NAME",
    "CHANGED",
    ROW_NUMBER() OVER (PARTITION BY "SKU" ORDER BY "CHANGED" DESC NULLS LAST, "_FILE_NUMBER" DESC, "_LINE" DESC) AS "_RANK"
  FROM "_LOADSTONE"."MERGE_JUDGED_${run_id}"
  WHERE
    "_ERRORS" IS NULL
)
SELECT
  *
FROM ranked
WHERE
  "_RANK" = 1;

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
SELECT 'shop.items', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_LOADSTONE"."TARGETS" WHERE "TABLE_NAME" = 'shop.items');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_LOADSTONE"."TARGETS" SET "CLEARED_VERSION" = "VERSION"
WHERE "TABLE_NAME" = 'shop.items' AND "VERSION" = '${version}';

CREATE SCHEMA IF NOT EXISTS "SHOP";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "SHOP"."ITEMS" (
  "SKU" VARCHAR(20),
  "NAME" VARCHAR,
  "CHANGED" TIMESTAMP_NTZ(6)
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "SHOP"."ITEMS_REJECTS" (
  "SKU" VARCHAR,
  "NAME" VARCHAR,
  "CHANGED" VARCHAR,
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
WHERE "TABLE_NAME" = 'shop.items' AND "VERSION" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "SHOP"."ITEMS_REJECTS" (
  "SKU", "NAME", "CHANGED", "_RUN_ID", "_JOB", "_FILE", "_LINE", "_RAW", "_ERRORS"
)
SELECT
  "SKU__TEXT",
  "NAME",
  "CHANGED__TEXT",
  '${run_id}',
  'merge',
  "_FILE",
  "_LINE",
  "_RAW",
  "_ERRORS"
FROM "_LOADSTONE"."MERGE_JUDGED_${run_id}"
WHERE
  "_ERRORS" IS NOT NULL;

-- The rows to write. The other good rows are superseded.
SELECT
  source."_FILE_NUMBER" AS "FILE_NUMBER",
  COUNT(*) AS "LOADED"
FROM "_LOADSTONE"."MERGE_WINNERS_${run_id}" AS source
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM (
      SELECT
        source."SKU"
      FROM "_LOADSTONE"."MERGE_WINNERS_${run_id}" AS source
      JOIN "SHOP"."ITEMS" AS target
        ON target."SKU" = source."SKU"
      WHERE
        CASE
          WHEN source."CHANGED" < target."CHANGED" OR (source."CHANGED" IS NULL AND target."CHANGED" IS NOT NULL)
          THEN 1
          ELSE 0
        END <> 0
    ) AS stale
    WHERE
      stale."SKU" = source."SKU"
  )
GROUP BY
  source."_FILE_NUMBER";

-- Delete the keys that the source lacks. A rejected row's key is not lacking.
DELETE FROM "SHOP"."ITEMS" AS target
WHERE NOT EXISTS(
  SELECT
    1
  FROM "_LOADSTONE"."MERGE_JUDGED_${run_id}" AS source
  WHERE
    target."SKU" = source."SKU"
);

-- Update the keys that the target has, and add the others.
MERGE INTO "SHOP"."ITEMS" AS target
USING "_LOADSTONE"."MERGE_WINNERS_${run_id}" AS source
  ON target."SKU" = source."SKU"
WHEN MATCHED AND CASE
  WHEN source."CHANGED" < target."CHANGED" OR (source."CHANGED" IS NULL AND target."CHANGED" IS NOT NULL)
  THEN 1
  ELSE 0
END = 0 THEN UPDATE SET
  "NAME" = source."NAME",
  "CHANGED" = source."CHANGED"
WHEN NOT MATCHED THEN INSERT (
  "SKU", "NAME", "CHANGED"
) VALUES (
  source."SKU", source."NAME", source."CHANGED"
);

-- ==== Record and commit =====================================================

-- This run has read every file anew.
DELETE FROM "_LOADSTONE"."FILES"
WHERE "PROJECT" = 'site' AND "JOB" = 'merge' AND "TABLE_NAME" = 'shop.items';

-- Record each file, with the rows that it gave.
INSERT INTO "_LOADSTONE"."FILES" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "PATH", "CONTENT_HASH", "STAMP", "LOCATION"
)
VALUES (
  'site', 'merge', 'shop.items', '${new_version}', '${run_id}', '${path}', '${content_hash}', '${stamp}',
  '${location}'
);

-- Record what the next run must know.
INSERT INTO "_LOADSTONE"."LOADS" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "JOB_HASH", "WATERMARK_COLUMN", "WATERMARK",
  "COLUMN_PATHS", "RULES_HASH", "TOTAL_FILES", "TOTAL_ROWS", "BOUNDARY_COLUMNS"
)
VALUES (
  'site', 'merge', 'shop.items', '${new_version}', '${run_id}', '${job_hash}', '${watermark_column}',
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
  '${run_id}', 'site', 'merge', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ(6)), '${seconds}',
  '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}', '${nulled}',
  '${flagged}', '${message}', 'shop.items_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS "_LOADSTONE"."MERGE_WINNERS_${run_id}";

DROP TABLE IF EXISTS "_LOADSTONE"."MERGE_JUDGED_${run_id}";

DROP TABLE IF EXISTS "_LOADSTONE"."MERGE_LANDED_${run_id}";

DROP STAGE IF EXISTS "_LOADSTONE"."MERGE_STAGE_${run_id}";
