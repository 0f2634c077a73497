-- daily_sales, for snowflake. Compiled by Loadstone from jobs/sales/daily_sales.yml.
-- Units and revenue for each day and currency.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS "_LOADSTONE" DEFAULT_DDL_COLLATION = '';

-- Read the source as text, so that it is judged like a file.
CREATE TEMPORARY TABLE "_LOADSTONE"."DAILY_SALES_LANDED_${run_id}" AS
SELECT
  TO_VARCHAR("ORDERED", 'YYYY-MM-DD') AS "ORDERED__TEXT",
  "CURRENCY" AS "CURRENCY__TEXT",
  CAST("UNITS" AS VARCHAR) AS "UNITS__TEXT",
  CAST("NET" AS VARCHAR) AS "NET__TEXT"
FROM (
  SELECT
    o.ordered,
    p.currency,
    SUM(o.quantity) AS units,
    SUM(o.quantity * p.price) AS net
  FROM sales.orders AS o
  JOIN catalog.products AS p
    ON p.sku = o.sku
  GROUP BY
    o.ordered,
    p.currency
) AS source_query;

-- ==== Judge =================================================================

-- A value as text. A plain cast would keep only about ten digits of a double.
CREATE OR REPLACE TEMPORARY FUNCTION "_LOADSTONE"."EXACT_TEXT"(piece VARIANT)
RETURNS VARCHAR
AS $$
  CASE
    WHEN TYPEOF(piece) = 'DOUBLE'
    THEN CASE
      WHEN TRY_CAST(CAST(AS_DOUBLE(piece) AS VARCHAR) AS DOUBLE) = AS_DOUBLE(piece)
      THEN CAST(AS_DOUBLE(piece) AS VARCHAR)
      WHEN TRY_CAST(TO_VARCHAR(AS_DOUBLE(piece), 'FM0.00000000000000EE') AS DOUBLE) = AS_DOUBLE(piece)
      THEN TO_VARCHAR(AS_DOUBLE(piece), 'FM0.00000000000000EE')
      WHEN TRY_CAST(TO_VARCHAR(AS_DOUBLE(piece), 'FM0.000000000000000EE') AS DOUBLE) = AS_DOUBLE(piece)
      THEN TO_VARCHAR(AS_DOUBLE(piece), 'FM0.000000000000000EE')
      ELSE TO_VARCHAR(AS_DOUBLE(piece), 'FM0.0000000000000000EE')
    END
    ELSE CAST(piece AS VARCHAR)
  END
$$;

-- Convert and check every row.
CREATE TEMPORARY TABLE "_LOADSTONE"."DAILY_SALES_JUDGED_${run_id}" AS
WITH
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    NULLIF(TRIM("ORDERED__TEXT", ' '), '') AS "ORDERED__TRIMMED",
    NULLIF(TRIM("UNITS__TEXT", ' '), '') AS "UNITS__TRIMMED",
    NULLIF(TRIM("NET__TEXT", ' '), '') AS "NET__TRIMMED"
  FROM "_LOADSTONE"."DAILY_SALES_LANDED_${run_id}"
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_LIKE("ORDERED__TRIMMED", '[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]00:00(:00([.]0+)?)?)?')
      AND "ORDERED__TRIMMED" >= '0001'
      THEN CASE
        WHEN TO_VARCHAR(TRY_CAST(LEFT("ORDERED__TRIMMED", 10) AS DATE), 'YYYY-MM-DD') = LEFT("ORDERED__TRIMMED", 10)
        THEN TRY_CAST(LEFT("ORDERED__TRIMMED", 10) AS DATE)
      END
    END AS "ORDERED",
    CASE WHEN LENGTH("CURRENCY__TEXT") <= 3 THEN "CURRENCY__TEXT" END AS "CURRENCY",
    CASE
      WHEN (
        REGEXP_LIKE("UNITS__TRIMMED", '[+-]?([0-9]+([.]0*)?|[.]0+)')
        OR (
          REGEXP_LIKE("UNITS__TRIMMED", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
          AND TRIM(REPLACE(SPLIT_PART(UPPER("UNITS__TRIMMED"), 'E', 1), '.', ''), ' +-0') = TRIM(
            REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST("UNITS__TRIMMED" AS INTEGER) AS VARCHAR)), 'E', 1), '.', ''),
            ' +-0'
          )
        )
      )
      AND TRY_CAST("UNITS__TRIMMED" AS INTEGER) BETWEEN -2147483648 AND 2147483647
      THEN TRY_CAST("UNITS__TRIMMED" AS INTEGER)
    END AS "UNITS",
    CASE
      WHEN REGEXP_LIKE("NET__TRIMMED", '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*)')
      OR (
        REGEXP_LIKE("NET__TRIMMED", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
        AND TRIM(REPLACE(SPLIT_PART(UPPER("NET__TRIMMED"), 'E', 1), '.', ''), ' +-0') = TRIM(
          REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST("NET__TRIMMED" AS NUMBER(12, 2)) AS VARCHAR)), 'E', 1), '.', ''),
          ' +-0'
        )
      )
      THEN TRY_CAST("NET__TRIMMED" AS NUMBER(12, 2))
    END AS "NET"
  FROM tidied
),
-- Compute as text, so that each result is checked like a value that was read.
computed_gross AS (
  SELECT
    *,
    "_LOADSTONE"."EXACT_TEXT"(TO_VARIANT(ROUND("NET" * (100 + 20) * 0.01, 2))) AS "GROSS__RESULT"
  FROM converted
),
-- Drop the spaces and digit groups that conversions ignore.
tidied_0 AS (
  SELECT
    *,
    NULLIF(TRIM("GROSS__RESULT", ' '), '') AS "GROSS__TRIMMED"
  FROM computed_gross
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted_gross AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_LIKE("GROSS__TRIMMED", '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*)')
      OR (
        REGEXP_LIKE("GROSS__TRIMMED", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
        AND TRIM(REPLACE(SPLIT_PART(UPPER("GROSS__TRIMMED"), 'E', 1), '.', ''), ' +-0') = TRIM(
          REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST("GROSS__TRIMMED" AS NUMBER(12, 2)) AS VARCHAR)), 'E', 1), '.', ''),
          ' +-0'
        )
      )
      THEN TRY_CAST("GROSS__TRIMMED" AS NUMBER(12, 2))
    END AS "GROSS"
  FROM tidied_0
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    NULLIF(
      ARRAY_TO_STRING(
        ARRAY_CONSTRUCT_COMPACT(
          CASE
            WHEN "ORDERED__TRIMMED" IS NOT NULL AND "ORDERED" IS NULL
            THEN '{"column": "ordered", "rule": "type", "message": "not a date like 2024-01-31"}'
          END,
          CASE
            WHEN "CURRENCY__TEXT" IS NOT NULL AND "CURRENCY" IS NULL
            THEN '{"column": "currency", "rule": "length", "message": "longer than 3 characters"}'
          END,
          CASE
            WHEN "UNITS__TRIMMED" IS NOT NULL AND "UNITS" IS NULL
            THEN '{"column": "units", "rule": "type", "message": "not a whole number that fits integer"}'
          END,
          CASE
            WHEN "NET__TRIMMED" IS NOT NULL AND "NET" IS NULL
            THEN '{"column": "net", "rule": "type", "message": "not a number that fits decimal(12,2) without rounding"}'
          END,
          CASE
            WHEN "GROSS__TRIMMED" IS NOT NULL
            AND "GROSS" IS NULL
            AND NOT ("NET__TRIMMED" IS NOT NULL AND "NET" IS NULL)
            THEN '{"column": "gross", "rule": "type", "message": "not a number that fits decimal(12,2) without rounding"}'
          END,
          CASE
            WHEN "ORDERED__TRIMMED" IS NULL
            THEN '{"column": "ordered", "rule": "required", "message": "is empty, but required"}'
          END
        ),
        ', '
      ),
      ''
    ) AS "_FAILURES"
  FROM converted_gross
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    '[' || "_FAILURES" || ']' AS "_ERRORS"
  FROM checked
)
SELECT
  "ORDERED",
  "CURRENCY",
  "UNITS",
  "NET",
  "GROSS",
  "_ERRORS",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "ORDERED__TEXT" END AS "ORDERED__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "CURRENCY__TEXT" END AS "CURRENCY__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "UNITS__TEXT" END AS "UNITS__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "NET__TEXT" END AS "NET__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "GROSS__RESULT" END AS "GROSS__TEXT"
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS "RECORDS"
FROM "_LOADSTONE"."DAILY_SALES_LANDED_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  COUNT(*) AS "READ",
  COUNT(CASE WHEN "_ERRORS" IS NULL THEN 1 END) AS "ACCEPTED",
  COUNT(CASE WHEN "_ERRORS" IS NOT NULL THEN 1 END) AS "REJECTED"
FROM "_LOADSTONE"."DAILY_SALES_JUDGED_${run_id}";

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
SELECT 'sales.daily_sales', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_LOADSTONE"."TARGETS" WHERE "TABLE_NAME" = 'sales.daily_sales');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_LOADSTONE"."TARGETS" SET "CLEARED_VERSION" = "VERSION"
WHERE "TABLE_NAME" = 'sales.daily_sales' AND "VERSION" = '${version}';

CREATE SCHEMA IF NOT EXISTS "SALES";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "SALES"."DAILY_SALES" (
  "ORDERED" DATE,
  "CURRENCY" VARCHAR(3),
  "UNITS" INTEGER COMMENT 'loadstone: integer',
  "NET" NUMBER(12, 2),
  "GROSS" NUMBER(12, 2)
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "SALES"."DAILY_SALES_REJECTS" (
  "ORDERED" VARCHAR,
  "CURRENCY" VARCHAR,
  "UNITS" VARCHAR,
  "NET" VARCHAR,
  "GROSS" VARCHAR,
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
WHERE "TABLE_NAME" = 'sales.daily_sales' AND "VERSION" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "SALES"."DAILY_SALES_REJECTS" (
  "ORDERED", "CURRENCY", "UNITS", "NET", "GROSS", "_RUN_ID", "_JOB", "_ERRORS"
)
SELECT
  "ORDERED__TEXT",
  "CURRENCY__TEXT",
  "UNITS__TEXT",
  "NET__TEXT",
  "GROSS__TEXT",
  '${run_id}',
  'daily_sales',
  "_ERRORS"
FROM "_LOADSTONE"."DAILY_SALES_JUDGED_${run_id}"
WHERE
  "_ERRORS" IS NOT NULL;

-- Replace the target's rows with the good rows.
INSERT OVERWRITE INTO "SALES"."DAILY_SALES" (
  "ORDERED", "CURRENCY", "UNITS", "NET", "GROSS"
)
SELECT
  source."ORDERED",
  source."CURRENCY",
  source."UNITS",
  source."NET",
  source."GROSS"
FROM "_LOADSTONE"."DAILY_SALES_JUDGED_${run_id}" AS source
WHERE
  source."_ERRORS" IS NULL;

-- ==== Record and commit =====================================================

-- Record what the next run must know.
INSERT INTO "_LOADSTONE"."LOADS" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "JOB_HASH", "WATERMARK_COLUMN", "WATERMARK",
  "COLUMN_PATHS", "RULES_HASH", "TOTAL_FILES", "TOTAL_ROWS", "BOUNDARY_COLUMNS"
)
VALUES (
  'garden_shop', 'daily_sales', 'sales.daily_sales', '${new_version}', '${run_id}', '${job_hash}',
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
  '${run_id}', 'garden_shop', 'daily_sales', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ(6)),
  '${seconds}', '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}',
  '${nulled}', '${flagged}', '${message}', 'sales.daily_sales_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS "_LOADSTONE"."DAILY_SALES_JUDGED_${run_id}";

DROP TABLE IF EXISTS "_LOADSTONE"."DAILY_SALES_LANDED_${run_id}";
