-- repricing, for snowflake. Compiled by Loadstone from jobs/catalog/repricing.yml.
-- New prices from a German supplier. Columns that the file lacks keep their values.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS "_LOADSTONE" DEFAULT_DDL_COLLATION = '';

-- It ends with the session, and its files with it.
CREATE TEMPORARY STAGE "_LOADSTONE"."REPRICING_STAGE_${run_id}";

-- Upload the day's files, which were read into Parquet parts of text.
PUT 'file://${parts}' @"_LOADSTONE"."REPRICING_STAGE_${run_id}"
  AUTO_COMPRESS = FALSE
  OVERWRITE = TRUE;

-- Every value lands as text, with its file and line.
CREATE TEMPORARY TABLE "_LOADSTONE"."REPRICING_LANDED_${run_id}" (
  "_FILE_NUMBER" INTEGER,
  "_FILE" VARCHAR,
  "_LINE" BIGINT,
  "_RAW" VARCHAR,
  "_PROBLEM" VARCHAR,
  "SKU__TEXT" VARCHAR,
  "COST__TEXT" VARCHAR,
  "PRICE__TEXT" VARCHAR
);

-- NULL_IF names a text that never occurs, so that \N stays text.
COPY INTO "_LOADSTONE"."REPRICING_LANDED_${run_id}"
FROM (
  SELECT
    $1:"_file_number"::INTEGER,
    $1:"_file"::VARCHAR,
    $1:"_line"::BIGINT,
    $1:"_raw"::VARCHAR,
    $1:"_problem"::VARCHAR,
    $1:"sku__text"::VARCHAR,
    $1:"cost__text"::VARCHAR,
    $1:"price__text"::VARCHAR
  FROM @"_LOADSTONE"."REPRICING_STAGE_${run_id}"
)
FILE_FORMAT = (TYPE = PARQUET NULL_IF = ('\uFDD0'))
ON_ERROR = ABORT_STATEMENT
PURGE = TRUE;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TEMPORARY TABLE "_LOADSTONE"."REPRICING_JUDGED_${run_id}" AS
WITH
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_LIKE("COST__TEXT", '[+-]?[0-9]*(,[0-9]*)?([eE][+-]?[0-9]+)?')
      THEN REPLACE("COST__TEXT", ',', '.')
    END AS "COST__PLAIN",
    CASE
      WHEN REGEXP_LIKE("PRICE__TEXT", '[+-]?[0-9]*(,[0-9]*)?([eE][+-]?[0-9]+)?')
      THEN REPLACE("PRICE__TEXT", ',', '.')
    END AS "PRICE__PLAIN"
  FROM "_LOADSTONE"."REPRICING_LANDED_${run_id}"
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE WHEN LENGTH("SKU__TEXT") <= 12 THEN "SKU__TEXT" END AS "SKU",
    CASE
      WHEN REGEXP_LIKE("COST__PLAIN", '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*)')
      OR (
        REGEXP_LIKE("COST__PLAIN", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
        AND TRIM(REPLACE(SPLIT_PART(UPPER("COST__PLAIN"), 'E', 1), '.', ''), ' +-0') = TRIM(
          REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST("COST__PLAIN" AS NUMBER(10, 2)) AS VARCHAR)), 'E', 1), '.', ''),
          ' +-0'
        )
      )
      THEN TRY_CAST("COST__PLAIN" AS NUMBER(10, 2))
    END AS "COST",
    CASE
      WHEN REGEXP_LIKE("PRICE__PLAIN", '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*)')
      OR (
        REGEXP_LIKE("PRICE__PLAIN", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
        AND TRIM(REPLACE(SPLIT_PART(UPPER("PRICE__PLAIN"), 'E', 1), '.', ''), ' +-0') = TRIM(
          REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST("PRICE__PLAIN" AS NUMBER(10, 2)) AS VARCHAR)), 'E', 1), '.', ''),
          ' +-0'
        )
      )
      THEN TRY_CAST("PRICE__PLAIN" AS NUMBER(10, 2))
    END AS "PRICE"
  FROM tidied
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
              THEN '{"column": "sku", "rule": "length", "message": "longer than 12 characters"}'
            END,
            CASE
              WHEN "COST__TEXT" IS NOT NULL AND "COST" IS NULL
              THEN '{"column": "cost", "rule": "type", "message": "not a number that fits decimal(10,2) without rounding, where numbers look like 1234,5"}'
            END,
            CASE
              WHEN "PRICE__TEXT" IS NOT NULL AND "PRICE" IS NULL
              THEN '{"column": "price", "rule": "type", "message": "not a number that fits decimal(10,2) without rounding, where numbers look like 1234,5"}'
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
  "SKU",
  "COST",
  "PRICE",
  "_ERRORS",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "_FILE" END AS "_FILE",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "_RAW" END AS "_RAW",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "SKU__TEXT" END AS "SKU__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "COST__TEXT" END AS "COST__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "PRICE__TEXT" END AS "PRICE__TEXT"
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS "RECORDS"
FROM "_LOADSTONE"."REPRICING_LANDED_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  "_FILE_NUMBER" AS "FILE_NUMBER",
  COUNT(*) AS "READ",
  COUNT(CASE WHEN "_ERRORS" IS NULL THEN 1 END) AS "ACCEPTED",
  COUNT(CASE WHEN "_ERRORS" IS NOT NULL THEN 1 END) AS "REJECTED"
FROM "_LOADSTONE"."REPRICING_JUDGED_${run_id}"
GROUP BY
  "_FILE_NUMBER";

-- The last good row of each key wins.
CREATE TEMPORARY TABLE "_LOADSTONE"."REPRICING_WINNERS_${run_id}" AS
WITH
-- Number each key's good rows, latest first.
ranked AS (
  SELECT
    "_FILE_NUMBER",
    "SKU",
    "COST",
    "PRICE",
    ROW_NUMBER() OVER (PARTITION BY "SKU" ORDER BY "_FILE_NUMBER" DESC, "_LINE" DESC) AS "_RANK"
  FROM "_LOADSTONE"."REPRICING_JUDGED_${run_id}"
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
SELECT 'catalog.products', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_LOADSTONE"."TARGETS" WHERE "TABLE_NAME" = 'catalog.products');

CREATE SCHEMA IF NOT EXISTS "CATALOG";

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "CATALOG"."REPRICING_REJECTS" (
  "SKU" VARCHAR,
  "NAME" VARCHAR,
  "SUPPLIER_ID" VARCHAR,
  "COST" VARCHAR,
  "PRICE" VARCHAR,
  "CURRENCY" VARCHAR,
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
WHERE "TABLE_NAME" = 'catalog.products' AND "VERSION" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "CATALOG"."REPRICING_REJECTS" (
  "SKU", "COST", "PRICE", "_RUN_ID", "_JOB", "_FILE", "_LINE", "_RAW", "_ERRORS"
)
SELECT
  "SKU__TEXT",
  "COST__TEXT",
  "PRICE__TEXT",
  '${run_id}',
  'repricing',
  "_FILE",
  "_LINE",
  "_RAW",
  "_ERRORS"
FROM "_LOADSTONE"."REPRICING_JUDGED_${run_id}"
WHERE
  "_ERRORS" IS NOT NULL;

-- The rows to write. The other good rows are superseded.
SELECT
  source."_FILE_NUMBER" AS "FILE_NUMBER",
  COUNT(*) AS "LOADED"
FROM "_LOADSTONE"."REPRICING_WINNERS_${run_id}" AS source
GROUP BY
  source."_FILE_NUMBER";

-- Update the keys that the target has, and add the others.
MERGE INTO "CATALOG"."PRODUCTS" AS target
USING "_LOADSTONE"."REPRICING_WINNERS_${run_id}" AS source
  ON target."SKU" = source."SKU"
WHEN MATCHED THEN UPDATE SET
  "COST" = source."COST",
  "PRICE" = source."PRICE"
WHEN NOT MATCHED THEN INSERT (
  "SKU", "COST", "PRICE"
) VALUES (
  source."SKU", source."COST", source."PRICE"
);

-- ==== Record and commit =====================================================

-- Record each file, with the rows that it gave.
INSERT INTO "_LOADSTONE"."FILES" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "PATH", "CONTENT_HASH", "STAMP", "LOCATION"
)
VALUES (
  'garden_shop', 'repricing', 'catalog.products', '${new_version}', '${run_id}', '${path}',
  '${content_hash}', '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO "_LOADSTONE"."LOADS" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "JOB_HASH", "WATERMARK_COLUMN", "WATERMARK",
  "COLUMN_PATHS", "RULES_HASH", "TOTAL_FILES", "TOTAL_ROWS", "BOUNDARY_COLUMNS"
)
VALUES (
  'garden_shop', 'repricing', 'catalog.products', '${new_version}', '${run_id}', '${job_hash}',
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
  '${run_id}', 'garden_shop', 'repricing', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ(6)),
  '${seconds}', '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}',
  '${nulled}', '${flagged}', '${message}', 'catalog.repricing_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS "_LOADSTONE"."REPRICING_WINNERS_${run_id}";

DROP TABLE IF EXISTS "_LOADSTONE"."REPRICING_JUDGED_${run_id}";

DROP TABLE IF EXISTS "_LOADSTONE"."REPRICING_LANDED_${run_id}";

DROP STAGE IF EXISTS "_LOADSTONE"."REPRICING_STAGE_${run_id}";
