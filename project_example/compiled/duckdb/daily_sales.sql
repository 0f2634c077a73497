-- daily_sales, for duckdb. Compiled by Loadstone from jobs/sales/daily_sales.yml.
-- Units and revenue for each day and currency.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

-- Read the source as text, so that it is judged like a file.
CREATE TEMPORARY TABLE "daily_sales_landed_${run_id}" AS
SELECT
  CAST("ordered" AS VARCHAR) AS "ordered__text",
  "currency" AS "currency__text",
  CAST("units" AS VARCHAR) AS "units__text",
  CAST("net" AS VARCHAR) AS "net__text"
FROM (
  select o.ordered, p.currency, sum(o.quantity) as units, sum(o.quantity * p.price) as net
from sales.orders as o
join catalog.products as p on p.sku = o.sku
group by o.ordered, p.currency
) AS source_query;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TEMPORARY TABLE "daily_sales_judged_${run_id}" AS
WITH
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    CASE
      WHEN "ordered__text" < '!' OR SUFFIX("ordered__text", ' ')
      THEN NULLIF(TRIM("ordered__text", ' '), '')
      ELSE "ordered__text"
    END AS "ordered__trimmed",
    CASE
      WHEN "units__text" < '!' OR SUFFIX("units__text", ' ')
      THEN NULLIF(TRIM("units__text", ' '), '')
      ELSE "units__text"
    END AS "units__trimmed",
    CASE
      WHEN "net__text" < '!' OR SUFFIX("net__text", ' ')
      THEN NULLIF(TRIM("net__text", ' '), '')
      ELSE "net__text"
    END AS "net__trimmed"
  FROM "daily_sales_landed_${run_id}"
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN STRLEN("ordered__trimmed") = 10 AND CAST(TRY_CAST("ordered__trimmed" AS DATE) AS VARCHAR) = "ordered__trimmed"
      THEN TRY_CAST("ordered__trimmed" AS DATE)
      WHEN REGEXP_FULL_MATCH("ordered__trimmed", '[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]00:00(:00([.]0+)?)?)?')
      AND "ordered__trimmed" >= '0001'
      THEN TRY_CAST("ordered__trimmed" AS DATE)
    END AS "ordered",
    CASE WHEN LENGTH("currency__text") <= 3 THEN "currency__text" END AS "currency",
    CASE
      WHEN CAST(TRY_CAST("units__trimmed" AS INTEGER) AS VARCHAR) = "units__trimmed"
      OR REGEXP_FULL_MATCH("units__trimmed", '[+-]?([0-9]+([.]0*)?|[.]0+)')
      THEN TRY_CAST("units__trimmed" AS INTEGER)
      WHEN REGEXP_FULL_MATCH("units__trimmed", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REGEXP_REPLACE("units__trimmed", '[.]|[eE].*', '', 'g'), '+-0') = TRIM(
        REGEXP_REPLACE(CAST(TRY_CAST("units__trimmed" AS DECIMAL(38, 0)) AS VARCHAR), '[.]|[eE].*', '', 'g'),
        '+-0'
      )
      THEN TRY_CAST(TRY_CAST("units__trimmed" AS DECIMAL(38, 0)) AS INTEGER)
    END AS "units",
    CASE
      WHEN CAST(TRY_CAST("net__trimmed" AS DECIMAL(12, 2)) AS VARCHAR) = "net__trimmed"
      OR REGEXP_FULL_MATCH("net__trimmed", '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*)')
      THEN TRY_CAST("net__trimmed" AS DECIMAL(12, 2))
      WHEN REGEXP_FULL_MATCH("net__trimmed", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REGEXP_REPLACE("net__trimmed", '[.]|[eE].*', '', 'g'), '+-0') = TRIM(
        REGEXP_REPLACE(CAST(TRY_CAST("net__trimmed" AS DECIMAL(38, 2)) AS VARCHAR), '[.]|[eE].*', '', 'g'),
        '+-0'
      )
      THEN TRY_CAST(TRY_CAST("net__trimmed" AS DECIMAL(38, 2)) AS DECIMAL(12, 2))
    END AS "net"
  FROM tidied
),
-- Compute as text, so that each result is checked like a value that was read.
computed_gross AS (
  SELECT
    *,
    CAST(ROUND("net" * (100 + 20) * 0.01, 2) AS VARCHAR) AS "gross__result"
  FROM converted
),
-- Drop the spaces and digit groups that conversions ignore.
tidied_0 AS (
  SELECT
    *,
    CASE
      WHEN "gross__result" < '!' OR SUFFIX("gross__result", ' ')
      THEN NULLIF(TRIM("gross__result", ' '), '')
      ELSE "gross__result"
    END AS "gross__trimmed"
  FROM computed_gross
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted_gross AS (
  SELECT
    *,
    CASE
      WHEN CAST(TRY_CAST("gross__trimmed" AS DECIMAL(12, 2)) AS VARCHAR) = "gross__trimmed"
      OR REGEXP_FULL_MATCH("gross__trimmed", '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*)')
      THEN TRY_CAST("gross__trimmed" AS DECIMAL(12, 2))
      WHEN REGEXP_FULL_MATCH("gross__trimmed", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REGEXP_REPLACE("gross__trimmed", '[.]|[eE].*', '', 'g'), '+-0') = TRIM(
        REGEXP_REPLACE(CAST(TRY_CAST("gross__trimmed" AS DECIMAL(38, 2)) AS VARCHAR), '[.]|[eE].*', '', 'g'),
        '+-0'
      )
      THEN TRY_CAST(TRY_CAST("gross__trimmed" AS DECIMAL(38, 2)) AS DECIMAL(12, 2))
    END AS "gross"
  FROM tidied_0
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    CASE
      WHEN ("ordered__trimmed" IS NOT NULL AND "ordered" IS NULL)
      OR ("currency__text" IS NOT NULL AND "currency" IS NULL)
      OR ("units__trimmed" IS NOT NULL AND "units" IS NULL)
      OR ("net__trimmed" IS NOT NULL AND "net" IS NULL)
      OR (
        "gross__trimmed" IS NOT NULL
        AND "gross" IS NULL
        AND NOT ("net__trimmed" IS NOT NULL AND "net" IS NULL)
      )
      OR "ordered__trimmed" IS NULL
      THEN CONCAT_WS(
        ', ',
        CASE
          WHEN "ordered__trimmed" IS NOT NULL AND "ordered" IS NULL
          THEN '{"column": "ordered", "rule": "type", "message": "not a date like 2024-01-31"}'
        END,
        CASE
          WHEN "currency__text" IS NOT NULL AND "currency" IS NULL
          THEN '{"column": "currency", "rule": "length", "message": "longer than 3 characters"}'
        END,
        CASE
          WHEN "units__trimmed" IS NOT NULL AND "units" IS NULL
          THEN '{"column": "units", "rule": "type", "message": "not a whole number that fits integer"}'
        END,
        CASE
          WHEN "net__trimmed" IS NOT NULL AND "net" IS NULL
          THEN '{"column": "net", "rule": "type", "message": "not a number that fits decimal(12,2) without rounding"}'
        END,
        CASE
          WHEN "gross__trimmed" IS NOT NULL
          AND "gross" IS NULL
          AND NOT ("net__trimmed" IS NOT NULL AND "net" IS NULL)
          THEN '{"column": "gross", "rule": "type", "message": "not a number that fits decimal(12,2) without rounding"}'
        END,
        CASE
          WHEN "ordered__trimmed" IS NULL
          THEN '{"column": "ordered", "rule": "required", "message": "is empty, but required"}'
        END
      )
    END AS "_failures"
  FROM converted_gross
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    '[' || "_failures" || ']' AS "_errors"
  FROM checked
)
SELECT
  "ordered",
  "currency",
  "units",
  "net",
  "gross",
  "_errors",
  CASE
    WHEN "_errors" IS NOT NULL
    THEN LIST_VALUE("ordered__text", "currency__text", "units__text", "net__text", "gross__result")
  END AS "_texts"
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS "records"
FROM "daily_sales_landed_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  COUNT(*) AS "read",
  COUNT(CASE WHEN "_errors" IS NULL THEN 1 END) AS "accepted",
  COUNT(CASE WHEN "_errors" IS NOT NULL THEN 1 END) AS "rejected"
FROM "daily_sales_judged_${run_id}";

-- ==== The ledger, which is the same for every job ===========================

CREATE SCHEMA IF NOT EXISTS "_loadstone";

CREATE TABLE IF NOT EXISTS "_loadstone"."targets" (
  "table_name" VARCHAR(400), "version" BIGINT, "cleared_version" BIGINT
);

CREATE TABLE IF NOT EXISTS "_loadstone"."loads" (
  "project" VARCHAR(400), "job" VARCHAR(400), "table_name" VARCHAR(400), "version" BIGINT,
  "run_id" VARCHAR(400), "job_hash" VARCHAR(400), "watermark_column" VARCHAR(400),
  "watermark" VARCHAR, "column_paths" VARCHAR, "rules_hash" VARCHAR(400), "total_files" BIGINT,
  "total_rows" BIGINT, "boundary_columns" VARCHAR
);

CREATE TABLE IF NOT EXISTS "_loadstone"."files" (
  "project" VARCHAR(400), "job" VARCHAR(400), "table_name" VARCHAR(400), "version" BIGINT,
  "run_id" VARCHAR(400), "path" VARCHAR(4000), "content_hash" VARCHAR(400), "stamp" VARCHAR(400),
  "location" VARCHAR(4000)
);

CREATE TABLE IF NOT EXISTS "_loadstone"."runs" (
  "run_id" VARCHAR(400), "project" VARCHAR(400), "job" VARCHAR(400), "status" VARCHAR(400),
  "started_at" TIMESTAMP, "seconds" DOUBLE, "read" BIGINT, "loaded" BIGINT, "rejected" BIGINT,
  "filtered" BIGINT, "superseded" BIGINT, "withheld" BIGINT, "nulled" BIGINT, "flagged" BIGINT,
  "message" VARCHAR, "reject_table" VARCHAR(400), "reject_format" INTEGER, "made_rejects" INTEGER
);

CREATE TABLE IF NOT EXISTS "_loadstone"."boundary" (
  "project" VARCHAR(400), "job" VARCHAR(400), "table_name" VARCHAR(400), "version" BIGINT,
  "run_id" VARCHAR(400), "fingerprint" VARCHAR(400), "copies" BIGINT
);

CREATE TABLE IF NOT EXISTS "_loadstone"."post_sql" (
  "project" VARCHAR(400), "job" VARCHAR(400), "table_name" VARCHAR(400), "version" BIGINT,
  "run_id" VARCHAR(400), "vars" VARCHAR, "attempt" INTEGER, "done" VARCHAR, "message" VARCHAR
);

CREATE TABLE IF NOT EXISTS "_loadstone"."format" (
  "version" INTEGER
);

INSERT INTO "_loadstone"."format" ("version")
SELECT 2
WHERE NOT EXISTS (SELECT 1 FROM "_loadstone"."format");

-- ==== Prepare ===============================================================

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

INSERT INTO "_loadstone"."targets" ("table_name", "version", "cleared_version")
SELECT 'sales.daily_sales', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_loadstone"."targets" WHERE "table_name" = 'sales.daily_sales');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_loadstone"."targets" SET "cleared_version" = "version"
WHERE "table_name" = 'sales.daily_sales' AND "version" = '${version}';

CREATE SCHEMA IF NOT EXISTS "sales";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "sales"."daily_sales" (
  "ordered" DATE,
  "currency" VARCHAR(3),
  "units" INTEGER,
  "net" DECIMAL(12, 2),
  "gross" DECIMAL(12, 2)
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "sales"."daily_sales_rejects" (
  "ordered" VARCHAR,
  "currency" VARCHAR,
  "units" VARCHAR,
  "net" VARCHAR,
  "gross" VARCHAR,
  "_run_id" VARCHAR,
  "_job" VARCHAR,
  "_file" VARCHAR,
  "_line" BIGINT,
  "_errors" VARCHAR,
  "_raw" VARCHAR
);

-- ==== Write =================================================================

-- Changes no row if another run has committed since this one began; then this one rolls back.
UPDATE "_loadstone"."targets" SET "version" = "version" + 1
WHERE "table_name" = 'sales.daily_sales' AND "version" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "sales"."daily_sales_rejects" (
  "ordered", "currency", "units", "net", "gross", "_run_id", "_job", "_errors"
)
SELECT
  "_texts"[1],
  "_texts"[2],
  "_texts"[3],
  "_texts"[4],
  "_texts"[5],
  '${run_id}',
  'daily_sales',
  "_errors"
FROM "daily_sales_judged_${run_id}"
WHERE
  "_errors" IS NOT NULL;

-- Empty the target.
DELETE FROM "sales"."daily_sales";

-- Add the good rows.
INSERT INTO "sales"."daily_sales" (
  "ordered", "currency", "units", "net", "gross"
)
SELECT
  source."ordered",
  source."currency",
  source."units",
  source."net",
  source."gross"
FROM "daily_sales_judged_${run_id}" AS source
WHERE
  source."_errors" IS NULL;

-- ==== Record and commit =====================================================

-- Record what the next run must know.
INSERT INTO "_loadstone"."loads" (
  "project", "job", "table_name", "version", "run_id", "job_hash", "watermark_column", "watermark",
  "column_paths", "rules_hash", "total_files", "total_rows", "boundary_columns"
)
VALUES (
  'garden_shop', 'daily_sales', 'sales.daily_sales', '${new_version}', '${run_id}', '${job_hash}',
  '${watermark_column}', '${watermark}', '${column_paths}', '${rules_hash}', '${total_files}',
  '${total_rows}', '${boundary_columns}'
);

-- Record this run.
INSERT INTO "_loadstone"."runs" (
  "run_id", "project", "job", "status", "started_at", "seconds", "read", "loaded", "rejected",
  "filtered", "superseded", "withheld", "nulled", "flagged", "message", "reject_table",
  "reject_format", "made_rejects"
)
VALUES (
  '${run_id}', 'garden_shop', 'daily_sales', '${status}', CAST('${started_at}' AS TIMESTAMP),
  '${seconds}', '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}',
  '${nulled}', '${flagged}', '${message}', 'sales.daily_sales_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS "daily_sales_judged_${run_id}";

DROP TABLE IF EXISTS "daily_sales_landed_${run_id}";
