-- old_orders, for snowflake. Compiled by Loadstone from jobs/sales/old_orders.yml.
-- Orders from the former shop. Those that the new shop has too are left alone.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS "_LOADSTONE" DEFAULT_DDL_COLLATION = '';

-- It ends with the session, and its files with it.
CREATE TEMPORARY STAGE "_LOADSTONE"."OLD_ORDERS_STAGE_${run_id}";

-- Upload the day's files, which were read into Parquet parts of text.
PUT 'file://${parts}' @"_LOADSTONE"."OLD_ORDERS_STAGE_${run_id}"
  AUTO_COMPRESS = FALSE
  OVERWRITE = TRUE;

-- Every value lands as text, with its file and line.
CREATE TEMPORARY TABLE "_LOADSTONE"."OLD_ORDERS_LANDED_${run_id}" (
  "_FILE_NUMBER" INTEGER,
  "_FILE" VARCHAR,
  "_LINE" BIGINT,
  "_RAW" VARCHAR,
  "_PROBLEM" VARCHAR,
  "ORDER_ID__TEXT" VARCHAR,
  "ORDERED__TEXT" VARCHAR,
  "SKU__TEXT" VARCHAR,
  "QUANTITY__TEXT" VARCHAR,
  "POSTCODE__TEXT" VARCHAR,
  "CHANNEL__TEXT" VARCHAR
);

-- NULL_IF names a text that never occurs, so that \N stays text.
COPY INTO "_LOADSTONE"."OLD_ORDERS_LANDED_${run_id}"
FROM (
  SELECT
    $1:"_file_number"::INTEGER,
    $1:"_file"::VARCHAR,
    $1:"_line"::BIGINT,
    $1:"_raw"::VARCHAR,
    $1:"_problem"::VARCHAR,
    $1:"order_id__text"::VARCHAR,
    $1:"ordered__text"::VARCHAR,
    $1:"sku__text"::VARCHAR,
    $1:"quantity__text"::VARCHAR,
    $1:"postcode__text"::VARCHAR,
    $1:"channel__text"::VARCHAR
  FROM @"_LOADSTONE"."OLD_ORDERS_STAGE_${run_id}"
)
FILE_FORMAT = (TYPE = PARQUET NULL_IF = ('\uFDD0'))
ON_ERROR = ABORT_STATEMENT
PURGE = TRUE;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TEMPORARY TABLE "_LOADSTONE"."OLD_ORDERS_JUDGED_${run_id}" AS
WITH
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
      WHEN REGEXP_LIKE("ORDERED__TEXT", '[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]00:00(:00([.]0+)?)?)?')
      AND "ORDERED__TEXT" >= '0001'
      THEN CASE
        WHEN TO_VARCHAR(TRY_CAST(LEFT("ORDERED__TEXT", 10) AS DATE), 'YYYY-MM-DD') = LEFT("ORDERED__TEXT", 10)
        THEN TRY_CAST(LEFT("ORDERED__TEXT", 10) AS DATE)
      END
    END AS "ORDERED",
    CASE WHEN LENGTH("SKU__TEXT") <= 12 THEN "SKU__TEXT" END AS "SKU",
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
  FROM "_LOADSTONE"."OLD_ORDERS_LANDED_${run_id}"
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    CASE
      WHEN "_PROBLEM" IS NOT NULL
      THEN '{"column": null, "rule": "malformed", "message": ' || "_PROBLEM" || '}'
      ELSE CASE
        WHEN "ORDER_ID" IS NULL
        THEN '{"column": "order_id", "rule": "required", "message": "is empty, and a key cannot be"}'
      END
    END AS "_FAILURES",
    CASE
      WHEN ("ORDER_ID__TEXT" IS NOT NULL AND "ORDER_ID" IS NULL)
      OR ("ORDERED__TEXT" IS NOT NULL AND "ORDERED" IS NULL)
      OR ("SKU__TEXT" IS NOT NULL AND "SKU" IS NULL)
      OR ("QUANTITY__TEXT" IS NOT NULL AND "QUANTITY" IS NULL)
      OR ("POSTCODE__TEXT" IS NOT NULL AND "POSTCODE" IS NULL)
      OR ("CHANNEL__TEXT" IS NOT NULL AND "CHANNEL" IS NULL)
      THEN 1
      ELSE 0
    END AS "_NULLED"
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
  "ORDER_ID",
  "ORDERED",
  "SKU",
  "QUANTITY",
  "POSTCODE",
  "CHANNEL",
  "_NULLED",
  "_ERRORS",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "_FILE" END AS "_FILE",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "_RAW" END AS "_RAW",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "ORDER_ID__TEXT" END AS "ORDER_ID__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "ORDERED__TEXT" END AS "ORDERED__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "SKU__TEXT" END AS "SKU__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "QUANTITY__TEXT" END AS "QUANTITY__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "POSTCODE__TEXT" END AS "POSTCODE__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "CHANNEL__TEXT" END AS "CHANNEL__TEXT"
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS "RECORDS"
FROM "_LOADSTONE"."OLD_ORDERS_LANDED_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  "_FILE_NUMBER" AS "FILE_NUMBER",
  COUNT(*) AS "READ",
  COUNT(CASE WHEN "_ERRORS" IS NULL THEN 1 END) AS "ACCEPTED",
  COUNT(CASE WHEN "_ERRORS" IS NOT NULL THEN 1 END) AS "REJECTED",
  COUNT(CASE WHEN "_ERRORS" IS NULL AND "_NULLED" = 1 THEN 1 END) AS "NULLED"
FROM "_LOADSTONE"."OLD_ORDERS_JUDGED_${run_id}"
GROUP BY
  "_FILE_NUMBER";

-- The last good row of each key wins.
CREATE TEMPORARY TABLE "_LOADSTONE"."OLD_ORDERS_WINNERS_${run_id}" AS
WITH
-- Number each key's good rows, latest first.
ranked AS (
  SELECT
    "_FILE_NUMBER",
    "ORDER_ID",
    "ORDERED",
    "SKU",
    "QUANTITY",
    "POSTCODE",
    "CHANNEL",
    ROW_NUMBER() OVER (PARTITION BY "ORDER_ID" ORDER BY "_FILE_NUMBER" DESC, "_LINE" DESC) AS "_RANK"
  FROM "_LOADSTONE"."OLD_ORDERS_JUDGED_${run_id}"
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
SELECT 'sales.orders', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_LOADSTONE"."TARGETS" WHERE "TABLE_NAME" = 'sales.orders');

CREATE SCHEMA IF NOT EXISTS "SALES";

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
  'old_orders',
  "_FILE",
  "_LINE",
  "_RAW",
  "_ERRORS"
FROM "_LOADSTONE"."OLD_ORDERS_JUDGED_${run_id}"
WHERE
  "_ERRORS" IS NOT NULL;

-- The rows to write. The other good rows are superseded.
SELECT
  source."_FILE_NUMBER" AS "FILE_NUMBER",
  COUNT(*) AS "LOADED"
FROM "_LOADSTONE"."OLD_ORDERS_WINNERS_${run_id}" AS source
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "SALES"."ORDERS" AS target
    WHERE
      target."ORDER_ID" = source."ORDER_ID"
  )
GROUP BY
  source."_FILE_NUMBER";

-- Add the keys that the target lacks.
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
FROM "_LOADSTONE"."OLD_ORDERS_WINNERS_${run_id}" AS source
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "SALES"."ORDERS" AS target
    WHERE
      target."ORDER_ID" = source."ORDER_ID"
  );

-- ==== Record and commit =====================================================

-- Record each file, with the rows that it gave.
INSERT INTO "_LOADSTONE"."FILES" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "PATH", "CONTENT_HASH", "STAMP", "LOCATION"
)
VALUES (
  'garden_shop', 'old_orders', 'sales.orders', '${new_version}', '${run_id}', '${path}',
  '${content_hash}', '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO "_LOADSTONE"."LOADS" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "JOB_HASH", "WATERMARK_COLUMN", "WATERMARK",
  "COLUMN_PATHS", "RULES_HASH", "TOTAL_FILES", "TOTAL_ROWS", "BOUNDARY_COLUMNS"
)
VALUES (
  'garden_shop', 'old_orders', 'sales.orders', '${new_version}', '${run_id}', '${job_hash}',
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
  '${run_id}', 'garden_shop', 'old_orders', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ(6)),
  '${seconds}', '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}',
  '${nulled}', '${flagged}', '${message}', 'sales.orders_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS "_LOADSTONE"."OLD_ORDERS_WINNERS_${run_id}";

DROP TABLE IF EXISTS "_LOADSTONE"."OLD_ORDERS_JUDGED_${run_id}";

DROP TABLE IF EXISTS "_LOADSTONE"."OLD_ORDERS_LANDED_${run_id}";

DROP STAGE IF EXISTS "_LOADSTONE"."OLD_ORDERS_STAGE_${run_id}";
