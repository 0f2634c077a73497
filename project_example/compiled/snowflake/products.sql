-- products, for snowflake. Compiled by Loadstone from jobs/catalog/products.yml.
-- The full catalogue. A product that leaves the file leaves the table.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS "_LOADSTONE" DEFAULT_DDL_COLLATION = '';

-- It ends with the session, and its files with it.
CREATE TEMPORARY STAGE "_LOADSTONE"."PRODUCTS_STAGE_${run_id}";

-- Upload the day's files, which were read into Parquet parts of text.
PUT 'file://${parts}' @"_LOADSTONE"."PRODUCTS_STAGE_${run_id}"
  AUTO_COMPRESS = FALSE
  OVERWRITE = TRUE;

-- Every value lands as text, with its file and line.
CREATE TEMPORARY TABLE "_LOADSTONE"."PRODUCTS_LANDED_${run_id}" (
  "_FILE_NUMBER" INTEGER,
  "_FILE" VARCHAR,
  "_LINE" BIGINT,
  "_RAW" VARCHAR,
  "_PROBLEM" VARCHAR,
  "ARTICLE_NO__TEXT" VARCHAR,
  "NAME__TEXT" VARCHAR,
  "SUPPLIER__TEXT" VARCHAR,
  "COST__TEXT" VARCHAR,
  "PRICE__TEXT" VARCHAR,
  "CURRENCY__TEXT" VARCHAR
);

-- NULL_IF names a text that never occurs, so that \N stays text.
COPY INTO "_LOADSTONE"."PRODUCTS_LANDED_${run_id}"
FROM (
  SELECT
    $1:"_file_number"::INTEGER,
    $1:"_file"::VARCHAR,
    $1:"_line"::BIGINT,
    $1:"_raw"::VARCHAR,
    $1:"_problem"::VARCHAR,
    $1:"article_no__text"::VARCHAR,
    $1:"name__text"::VARCHAR,
    $1:"supplier__text"::VARCHAR,
    $1:"cost__text"::VARCHAR,
    $1:"price__text"::VARCHAR,
    $1:"currency__text"::VARCHAR
  FROM @"_LOADSTONE"."PRODUCTS_STAGE_${run_id}"
)
FILE_FORMAT = (TYPE = PARQUET NULL_IF = ('\uFDD0'))
ON_ERROR = ABORT_STATEMENT
PURGE = TRUE;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TEMPORARY TABLE "_LOADSTONE"."PRODUCTS_JUDGED_${run_id}" AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE WHEN LENGTH("ARTICLE_NO__TEXT") <= 12 THEN "ARTICLE_NO__TEXT" END AS "SKU",
    CASE WHEN LENGTH("NAME__TEXT") <= 60 THEN "NAME__TEXT" END AS "NAME",
    CASE
      WHEN (
        REGEXP_LIKE("SUPPLIER__TEXT", '[+-]?([0-9]+([.]0*)?|[.]0+)')
        OR (
          REGEXP_LIKE("SUPPLIER__TEXT", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
          AND TRIM(REPLACE(SPLIT_PART(UPPER("SUPPLIER__TEXT"), 'E', 1), '.', ''), ' +-0') = TRIM(
            REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST("SUPPLIER__TEXT" AS INTEGER) AS VARCHAR)), 'E', 1), '.', ''),
            ' +-0'
          )
        )
      )
      AND TRY_CAST("SUPPLIER__TEXT" AS INTEGER) BETWEEN -2147483648 AND 2147483647
      THEN TRY_CAST("SUPPLIER__TEXT" AS INTEGER)
    END AS "SUPPLIER_ID",
    CASE
      WHEN REGEXP_LIKE("COST__TEXT", '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*)')
      OR (
        REGEXP_LIKE("COST__TEXT", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
        AND TRIM(REPLACE(SPLIT_PART(UPPER("COST__TEXT"), 'E', 1), '.', ''), ' +-0') = TRIM(
          REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST("COST__TEXT" AS NUMBER(10, 2)) AS VARCHAR)), 'E', 1), '.', ''),
          ' +-0'
        )
      )
      THEN TRY_CAST("COST__TEXT" AS NUMBER(10, 2))
    END AS "COST",
    CASE
      WHEN REGEXP_LIKE("PRICE__TEXT", '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*)')
      OR (
        REGEXP_LIKE("PRICE__TEXT", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
        AND TRIM(REPLACE(SPLIT_PART(UPPER("PRICE__TEXT"), 'E', 1), '.', ''), ' +-0') = TRIM(
          REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST("PRICE__TEXT" AS NUMBER(10, 2)) AS VARCHAR)), 'E', 1), '.', ''),
          ' +-0'
        )
      )
      THEN TRY_CAST("PRICE__TEXT" AS NUMBER(10, 2))
    END AS "PRICE",
    CASE WHEN LENGTH("CURRENCY__TEXT") <= 3 THEN "CURRENCY__TEXT" END AS "CURRENCY"
  FROM "_LOADSTONE"."PRODUCTS_LANDED_${run_id}"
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
              WHEN "ARTICLE_NO__TEXT" IS NOT NULL AND "SKU" IS NULL
              THEN '{"column": "sku", "rule": "length", "message": "longer than 12 characters"}'
            END,
            CASE
              WHEN "NAME__TEXT" IS NOT NULL AND "NAME" IS NULL
              THEN '{"column": "name", "rule": "length", "message": "longer than 60 characters"}'
            END,
            CASE
              WHEN "SUPPLIER__TEXT" IS NOT NULL AND "SUPPLIER_ID" IS NULL
              THEN '{"column": "supplier_id", "rule": "type", "message": "not a whole number that fits integer"}'
            END,
            CASE
              WHEN "COST__TEXT" IS NOT NULL AND "COST" IS NULL
              THEN '{"column": "cost", "rule": "type", "message": "not a number that fits decimal(10,2) without rounding"}'
            END,
            CASE
              WHEN "PRICE__TEXT" IS NOT NULL AND "PRICE" IS NULL
              THEN '{"column": "price", "rule": "type", "message": "not a number that fits decimal(10,2) without rounding"}'
            END,
            CASE
              WHEN "CURRENCY__TEXT" IS NOT NULL AND "CURRENCY" IS NULL
              THEN '{"column": "currency", "rule": "length", "message": "longer than 3 characters"}'
            END,
            CASE
              WHEN "ARTICLE_NO__TEXT" IS NULL
              THEN '{"column": "sku", "rule": "required", "message": "is empty, and a key cannot be"}'
            END,
            CASE
              WHEN "NAME__TEXT" IS NULL
              THEN '{"column": "name", "rule": "required", "message": "is empty, but required"}'
            END,
            CASE WHEN "COST" < 0 THEN '{"column": "cost", "rule": "range", "message": "below the min of 0"}' END,
            CASE
              WHEN "PRICE__TEXT" IS NULL
              THEN '{"column": "price", "rule": "required", "message": "is empty, but required"}'
            END,
            CASE
              WHEN "CURRENCY" NOT IN ('EUR', 'GBP')
              THEN '{"column": "currency", "rule": "accepted", "message": "not one of the accepted values: EUR, GBP"}'
            END,
            CASE
              WHEN NOT ("PRICE" >= "COST")
              AND NOT (("PRICE__TEXT" IS NOT NULL AND "PRICE" IS NULL) OR ("COST__TEXT" IS NOT NULL AND "COST" IS NULL))
              THEN '{"column": null, "rule": "check", "message": "fails the check sold_above_cost: price >= cost"}'
            END
          ),
          ', '
        ),
        ''
      )
    END AS "_FAILURES",
    CASE
      WHEN "_PROBLEM" IS NOT NULL OR ("ARTICLE_NO__TEXT" IS NOT NULL AND "SKU" IS NULL)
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
  "SUPPLIER_ID",
  "COST",
  "PRICE",
  "CURRENCY",
  "_FATAL",
  "_ERRORS",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "_FILE" END AS "_FILE",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "_RAW" END AS "_RAW",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "ARTICLE_NO__TEXT" END AS "SKU__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "NAME__TEXT" END AS "NAME__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "SUPPLIER__TEXT" END AS "SUPPLIER_ID__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "COST__TEXT" END AS "COST__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "PRICE__TEXT" END AS "PRICE__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "CURRENCY__TEXT" END AS "CURRENCY__TEXT"
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS "RECORDS"
FROM "_LOADSTONE"."PRODUCTS_LANDED_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  "_FILE_NUMBER" AS "FILE_NUMBER",
  COUNT(*) AS "READ",
  COUNT(CASE WHEN "_ERRORS" IS NULL THEN 1 END) AS "ACCEPTED",
  COUNT(CASE WHEN "_ERRORS" IS NOT NULL THEN 1 END) AS "REJECTED",
  MIN("_FATAL") AS "FATAL",
  MIN(CASE WHEN "_FATAL" IS NOT NULL THEN "_LINE" END) AS "FATAL_LINE"
FROM "_LOADSTONE"."PRODUCTS_JUDGED_${run_id}"
GROUP BY
  "_FILE_NUMBER";

-- The last good row of each key wins.
CREATE TEMPORARY TABLE "_LOADSTONE"."PRODUCTS_WINNERS_${run_id}" AS
WITH
-- Number each key's good rows, latest first.
ranked AS (
  SELECT
    "_FILE_NUMBER",
    "SKU",
    "NAME",
    "SUPPLIER_ID",
    "COST",
    "PRICE",
    "CURRENCY",
    ROW_NUMBER() OVER (PARTITION BY "SKU" ORDER BY "_FILE_NUMBER" DESC, "_LINE" DESC) AS "_RANK"
  FROM "_LOADSTONE"."PRODUCTS_JUDGED_${run_id}"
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

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_LOADSTONE"."TARGETS" SET "CLEARED_VERSION" = "VERSION"
WHERE "TABLE_NAME" = 'catalog.products' AND "VERSION" = '${version}';

CREATE SCHEMA IF NOT EXISTS "CATALOG";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "CATALOG"."PRODUCTS" (
  "SKU" VARCHAR(12),
  "NAME" VARCHAR(60),
  "SUPPLIER_ID" INTEGER COMMENT 'loadstone: integer',
  "COST" NUMBER(10, 2),
  "PRICE" NUMBER(10, 2),
  "CURRENCY" VARCHAR(3)
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "CATALOG"."PRODUCTS_REJECTS" (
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
INSERT INTO "CATALOG"."PRODUCTS_REJECTS" (
  "SKU", "NAME", "SUPPLIER_ID", "COST", "PRICE", "CURRENCY", "_RUN_ID", "_JOB", "_FILE", "_LINE",
  "_RAW", "_ERRORS"
)
SELECT
  "SKU__TEXT",
  "NAME__TEXT",
  "SUPPLIER_ID__TEXT",
  "COST__TEXT",
  "PRICE__TEXT",
  "CURRENCY__TEXT",
  '${run_id}',
  'products',
  "_FILE",
  "_LINE",
  "_RAW",
  "_ERRORS"
FROM "_LOADSTONE"."PRODUCTS_JUDGED_${run_id}"
WHERE
  "_ERRORS" IS NOT NULL;

-- The rows to write. The other good rows are superseded.
SELECT
  source."_FILE_NUMBER" AS "FILE_NUMBER",
  COUNT(*) AS "LOADED"
FROM "_LOADSTONE"."PRODUCTS_WINNERS_${run_id}" AS source
GROUP BY
  source."_FILE_NUMBER";

-- Delete the keys that the source lacks. A rejected row's key is not lacking.
DELETE FROM "CATALOG"."PRODUCTS" AS target
WHERE NOT EXISTS(
  SELECT
    1
  FROM "_LOADSTONE"."PRODUCTS_JUDGED_${run_id}" AS source
  WHERE
    target."SKU" = source."SKU"
);

-- Update the keys that the target has, and add the others.
MERGE INTO "CATALOG"."PRODUCTS" AS target
USING "_LOADSTONE"."PRODUCTS_WINNERS_${run_id}" AS source
  ON target."SKU" = source."SKU"
WHEN MATCHED THEN UPDATE SET
  "NAME" = source."NAME",
  "SUPPLIER_ID" = source."SUPPLIER_ID",
  "COST" = source."COST",
  "PRICE" = source."PRICE",
  "CURRENCY" = source."CURRENCY"
WHEN NOT MATCHED THEN INSERT (
  "SKU", "NAME", "SUPPLIER_ID", "COST", "PRICE", "CURRENCY"
) VALUES (
  source."SKU", source."NAME", source."SUPPLIER_ID", source."COST", source."PRICE",
  source."CURRENCY"
);

-- ==== Record and commit =====================================================

-- This run has read every file anew.
DELETE FROM "_LOADSTONE"."FILES"
WHERE "PROJECT" = 'garden_shop' AND "JOB" = 'products' AND "TABLE_NAME" = 'catalog.products';

-- Record each file, with the rows that it gave.
INSERT INTO "_LOADSTONE"."FILES" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "PATH", "CONTENT_HASH", "STAMP", "LOCATION"
)
VALUES (
  'garden_shop', 'products', 'catalog.products', '${new_version}', '${run_id}', '${path}',
  '${content_hash}', '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO "_LOADSTONE"."LOADS" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "JOB_HASH", "WATERMARK_COLUMN", "WATERMARK",
  "COLUMN_PATHS", "RULES_HASH", "TOTAL_FILES", "TOTAL_ROWS", "BOUNDARY_COLUMNS"
)
VALUES (
  'garden_shop', 'products', 'catalog.products', '${new_version}', '${run_id}', '${job_hash}',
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
  '${run_id}', 'garden_shop', 'products', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ(6)),
  '${seconds}', '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}',
  '${nulled}', '${flagged}', '${message}', 'catalog.products_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS "_LOADSTONE"."PRODUCTS_WINNERS_${run_id}";

DROP TABLE IF EXISTS "_LOADSTONE"."PRODUCTS_JUDGED_${run_id}";

DROP TABLE IF EXISTS "_LOADSTONE"."PRODUCTS_LANDED_${run_id}";

DROP STAGE IF EXISTS "_LOADSTONE"."PRODUCTS_STAGE_${run_id}";
