-- orders, for snowflake. Compiled by Loadstone from jobs/sales/orders.yml.
-- The web shop's daily orders. Each file loads once.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS "_LOADSTONE" DEFAULT_DDL_COLLATION = '';

-- It ends with the session, and its files with it.
CREATE TEMPORARY STAGE "_LOADSTONE"."ORDERS_STAGE_${run_id}";

-- Upload the day's files, which were read into Parquet parts of text.
PUT 'file://${parts}' @"_LOADSTONE"."ORDERS_STAGE_${run_id}"
  AUTO_COMPRESS = FALSE
  OVERWRITE = TRUE;

-- Every value lands as text, with its file and line.
CREATE TEMPORARY TABLE "_LOADSTONE"."ORDERS_LANDED_${run_id}" (
  "_FILE_NUMBER" INTEGER,
  "_FILE" VARCHAR,
  "_LINE" BIGINT,
  "_RAW" VARCHAR,
  "_PROBLEM" VARCHAR,
  "CHANNEL__TEXT" VARCHAR,
  "SKU__TEXT" VARCHAR,
  "ORDER_ID__TEXT" VARCHAR,
  "ORDERED__TEXT" VARCHAR,
  "QUANTITY__TEXT" VARCHAR,
  "POSTCODE__TEXT" VARCHAR
);

-- NULL_IF names a text that never occurs, so that \N stays text.
COPY INTO "_LOADSTONE"."ORDERS_LANDED_${run_id}"
FROM (
  SELECT
    $1:"_file_number"::INTEGER,
    $1:"_file"::VARCHAR,
    $1:"_line"::BIGINT,
    $1:"_raw"::VARCHAR,
    $1:"_problem"::VARCHAR,
    $1:"channel__text"::VARCHAR,
    $1:"sku__text"::VARCHAR,
    $1:"order_id__text"::VARCHAR,
    $1:"ordered__text"::VARCHAR,
    $1:"quantity__text"::VARCHAR,
    $1:"postcode__text"::VARCHAR
  FROM @"_LOADSTONE"."ORDERS_STAGE_${run_id}"
)
FILE_FORMAT = (TYPE = PARQUET NULL_IF = ('\uFDD0'))
ON_ERROR = ABORT_STATEMENT
PURGE = TRUE;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TEMPORARY TABLE "_LOADSTONE"."ORDERS_JUDGED_${run_id}" AS
WITH
-- Rule 2 of source.rules: replace on sku.
source_rule_2 AS (
  SELECT
    *,
    REPLACE("SKU__TEXT", ' ', '-') AS "SKU__REPLACE"
  FROM "_LOADSTONE"."ORDERS_LANDED_${run_id}"
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN (
        REGEXP_LIKE("ORDER_ID__TEXT", '[+-]?([0-9]+([.]0*)?|[.]0+)')
        OR (
          REGEXP_LIKE("ORDER_ID__TEXT", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
          AND TRIM(REPLACE(SPLIT_PART(UPPER("ORDER_ID__TEXT"), 'E', 1), '.', ''), ' +-0') = TRIM(
            REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST("ORDER_ID__TEXT" AS BIGINT) AS VARCHAR)), 'E', 1), '.', ''),
            ' +-0'
          )
        )
      )
      AND TRY_CAST("ORDER_ID__TEXT" AS BIGINT) BETWEEN -9223372036854775808 AND 9223372036854775807
      THEN TRY_CAST("ORDER_ID__TEXT" AS BIGINT)
    END AS "ORDER_ID",
    CASE
      WHEN REGEXP_LIKE("ORDERED__TEXT", '[0-9]{1,2}/[0-9]{1,2}/[0-9]{4}')
      THEN CASE
        WHEN YEAR(TRY_TO_DATE("ORDERED__TEXT", 'DD/MM/YYYY')) > 0
        AND (
          DAY(TRY_TO_DATE("ORDERED__TEXT", 'DD/MM/YYYY')) > 3 OR NOT REGEXP_LIKE("ORDERED__TEXT", '(29|30|31).*')
        )
        THEN TRY_TO_DATE("ORDERED__TEXT", 'DD/MM/YYYY')
      END
    END AS "ORDERED",
    CASE WHEN LENGTH("SKU__REPLACE") <= 12 THEN "SKU__REPLACE" END AS "SKU",
    CASE
      WHEN (
        REGEXP_LIKE("QUANTITY__TEXT", '[+-]?([0-9]+([.]0*)?|[.]0+)')
        OR (
          REGEXP_LIKE("QUANTITY__TEXT", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
          AND TRIM(REPLACE(SPLIT_PART(UPPER("QUANTITY__TEXT"), 'E', 1), '.', ''), ' +-0') = TRIM(
            REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST("QUANTITY__TEXT" AS INTEGER) AS VARCHAR)), 'E', 1), '.', ''),
            ' +-0'
          )
        )
      )
      AND TRY_CAST("QUANTITY__TEXT" AS INTEGER) BETWEEN -2147483648 AND 2147483647
      THEN TRY_CAST("QUANTITY__TEXT" AS INTEGER)
    END AS "QUANTITY",
    CASE WHEN LENGTH("POSTCODE__TEXT") <= 10 THEN "POSTCODE__TEXT" END AS "POSTCODE",
    CASE WHEN LENGTH("CHANNEL__TEXT") <= 10 THEN "CHANNEL__TEXT" END AS "CHANNEL"
  FROM source_rule_2
),
-- Mark the rows to leave out. One that cannot be decided for a bad value is rejected instead.
filtered AS (
  SELECT
    *,
    CASE WHEN "_PROBLEM" IS NOT NULL THEN 0 WHEN ("CHANNEL__TEXT" = 'test') THEN 1 ELSE 0 END AS "_FILTERED"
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
              WHEN "ORDER_ID__TEXT" IS NOT NULL AND "ORDER_ID" IS NULL
              THEN '{"column": "order_id", "rule": "type", "message": "not a whole number that fits bigint"}'
            END,
            CASE
              WHEN "ORDERED__TEXT" IS NOT NULL AND "ORDERED" IS NULL
              THEN '{"column": "ordered", "rule": "type", "message": "not a date in the format %d/%m/%Y"}'
            END,
            CASE
              WHEN "SKU__REPLACE" IS NOT NULL AND "SKU" IS NULL
              THEN '{"column": "sku", "rule": "length", "message": "longer than 12 characters"}'
            END,
            CASE
              WHEN "QUANTITY__TEXT" IS NOT NULL AND "QUANTITY" IS NULL
              THEN '{"column": "quantity", "rule": "type", "message": "not a whole number that fits integer"}'
            END,
            CASE
              WHEN "POSTCODE__TEXT" IS NOT NULL AND "POSTCODE" IS NULL
              THEN '{"column": "postcode", "rule": "length", "message": "longer than 10 characters"}'
            END,
            CASE
              WHEN "CHANNEL__TEXT" IS NOT NULL AND "CHANNEL" IS NULL
              THEN '{"column": "channel", "rule": "length", "message": "longer than 10 characters"}'
            END,
            CASE
              WHEN "ORDER_ID__TEXT" IS NULL
              THEN '{"column": "order_id", "rule": "required", "message": "is empty, but required"}'
            END,
            CASE
              WHEN "QUANTITY" < 1
              THEN '{"column": "quantity", "rule": "range", "message": "below the min of 1"}'
            END
          ),
          ', '
        ),
        ''
      )
    END AS "_FAILURES",
    CASE
      WHEN "_PROBLEM" IS NULL
      THEN CASE
        WHEN "POSTCODE__TEXT" IS NULL
        THEN '{"column": "postcode", "rule": "required", "message": "is empty, but required"}'
      END
    END AS "_WARNINGS"
  FROM filtered
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    CASE
      WHEN "_FILTERED" = 0
      THEN '[' || NULLIF(ARRAY_TO_STRING(ARRAY_CONSTRUCT_COMPACT("_FAILURES", "_WARNINGS"), ', '), '') || ']'
    END AS "_ERRORS",
    CASE WHEN "_FAILURES" IS NOT NULL AND "_FILTERED" = 0 THEN 1 ELSE 0 END AS "_REJECTED"
  FROM checked
)
SELECT
  "_FILE_NUMBER",
  "_LINE",
  "ORDER_ID",
  "ORDERED",
  "SKU",
  "QUANTITY",
  "POSTCODE",
  "CHANNEL",
  "_FILTERED",
  "_ERRORS",
  "_REJECTED",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "_FILE" END AS "_FILE",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "_RAW" END AS "_RAW",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "ORDER_ID__TEXT" END AS "ORDER_ID__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "ORDERED__TEXT" END AS "ORDERED__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "SKU__REPLACE" END AS "SKU__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "QUANTITY__TEXT" END AS "QUANTITY__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "POSTCODE__TEXT" END AS "POSTCODE__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "CHANNEL__TEXT" END AS "CHANNEL__TEXT"
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS "RECORDS"
FROM "_LOADSTONE"."ORDERS_LANDED_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  "_FILE_NUMBER" AS "FILE_NUMBER",
  COUNT(*) AS "READ",
  COUNT(CASE WHEN "_REJECTED" = 0 AND "_FILTERED" = 0 THEN 1 END) AS "ACCEPTED",
  COUNT(CASE WHEN "_REJECTED" = 1 THEN 1 END) AS "REJECTED",
  COUNT(CASE WHEN "_REJECTED" = 0 AND "_FILTERED" = 0 AND "_ERRORS" IS NOT NULL THEN 1 END) AS "FLAGGED",
  COUNT(CASE WHEN "_FILTERED" = 1 THEN 1 END) AS "FILTERED"
FROM "_LOADSTONE"."ORDERS_JUDGED_${run_id}"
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
SELECT 'sales.orders', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_LOADSTONE"."TARGETS" WHERE "TABLE_NAME" = 'sales.orders');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_LOADSTONE"."TARGETS" SET "CLEARED_VERSION" = "VERSION"
WHERE "TABLE_NAME" = 'sales.orders' AND "VERSION" = '${version}';

CREATE SCHEMA IF NOT EXISTS "SALES";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "SALES"."ORDERS" (
  "ORDER_ID" BIGINT COMMENT 'loadstone: bigint',
  "ORDERED" DATE,
  "SKU" VARCHAR(12),
  "QUANTITY" INTEGER COMMENT 'loadstone: integer',
  "POSTCODE" VARCHAR(10),
  "CHANNEL" VARCHAR(10)
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "SALES"."ORDERS_REJECTS" (
  "ORDER_ID" VARCHAR,
  "ORDERED" VARCHAR,
  "SKU" VARCHAR,
  "QUANTITY" VARCHAR,
  "POSTCODE" VARCHAR,
  "CHANNEL" VARCHAR,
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
WHERE "TABLE_NAME" = 'sales.orders' AND "VERSION" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "SALES"."ORDERS_REJECTS" (
  "ORDER_ID", "ORDERED", "SKU", "QUANTITY", "POSTCODE", "CHANNEL", "_RUN_ID", "_JOB", "_FILE",
  "_LINE", "_RAW", "_ERRORS"
)
SELECT
  "ORDER_ID__TEXT",
  "ORDERED__TEXT",
  "SKU__TEXT",
  "QUANTITY__TEXT",
  "POSTCODE__TEXT",
  "CHANNEL__TEXT",
  '${run_id}',
  'orders',
  "_FILE",
  "_LINE",
  "_RAW",
  "_ERRORS"
FROM "_LOADSTONE"."ORDERS_JUDGED_${run_id}"
WHERE
  "_ERRORS" IS NOT NULL;

-- Add the good rows.
INSERT INTO "SALES"."ORDERS" (
  "ORDER_ID", "ORDERED", "SKU", "QUANTITY", "POSTCODE", "CHANNEL"
)
SELECT
  source."ORDER_ID",
  source."ORDERED",
  source."SKU",
  source."QUANTITY",
  source."POSTCODE",
  source."CHANNEL"
FROM "_LOADSTONE"."ORDERS_JUDGED_${run_id}" AS source
WHERE
  source."_REJECTED" = 0 AND source."_FILTERED" = 0;

-- ==== Record and commit =====================================================

-- Record each file, with the rows that it gave.
INSERT INTO "_LOADSTONE"."FILES" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "PATH", "CONTENT_HASH", "STAMP", "LOCATION"
)
VALUES (
  'garden_shop', 'orders', 'sales.orders', '${new_version}', '${run_id}', '${path}', '${content_hash}',
  '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO "_LOADSTONE"."LOADS" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "JOB_HASH", "WATERMARK_COLUMN", "WATERMARK",
  "COLUMN_PATHS", "RULES_HASH", "TOTAL_FILES", "TOTAL_ROWS", "BOUNDARY_COLUMNS"
)
VALUES (
  'garden_shop', 'orders', 'sales.orders', '${new_version}', '${run_id}', '${job_hash}',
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
  '${run_id}', 'garden_shop', 'orders', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ(6)),
  '${seconds}', '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}',
  '${nulled}', '${flagged}', '${message}', 'sales.orders_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS "_LOADSTONE"."ORDERS_JUDGED_${run_id}";

DROP TABLE IF EXISTS "_LOADSTONE"."ORDERS_LANDED_${run_id}";

DROP STAGE IF EXISTS "_LOADSTONE"."ORDERS_STAGE_${run_id}";
