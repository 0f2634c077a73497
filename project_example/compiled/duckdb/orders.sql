-- orders, for duckdb. Compiled by Loadstone from jobs/sales/orders.yml.
-- The web shop's daily orders. Each file loads once.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

-- The day's files as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY VIEW "orders_landed_${run_id}" AS
SELECT
  CASE WHEN COALESCE(c1, c2, c3, c4, c5, c6) IS NOT NULL THEN 0 END AS "_file_number",
  '${file}' AS "_file",
  CAST(2 AS BIGINT) AS "_line",
  CAST(NULL AS VARCHAR) AS "_raw",
  CAST(NULL AS VARCHAR) AS "_problem",
  c6 AS "channel__text",
  c3 AS "sku__text",
  c1 AS "order_id__text",
  c2 AS "ordered__text",
  c4 AS "quantity__text",
  c5 AS "postcode__text"
FROM (
  SELECT
    file_index,
    CASE
      WHEN c1 < '!' OR SUFFIX(c1, ' ')
      THEN NULLIF(TRIM(c1, ' '), '')
      ELSE c1
    END AS c1,
    CASE
      WHEN c2 < '!' OR SUFFIX(c2, ' ')
      THEN NULLIF(TRIM(c2, ' '), '')
      ELSE c2
    END AS c2,
    CASE
      WHEN c3 < '!' OR SUFFIX(c3, ' ')
      THEN NULLIF(TRIM(c3, ' '), '')
      ELSE c3
    END AS c3,
    CASE
      WHEN c4 < '!' OR SUFFIX(c4, ' ')
      THEN NULLIF(TRIM(c4, ' '), '')
      ELSE c4
    END AS c4,
    CASE
      WHEN c5 < '!' OR SUFFIX(c5, ' ')
      THEN NULLIF(TRIM(c5, ' '), '')
      ELSE c5
    END AS c5,
    CASE
      WHEN c6 < '!' OR SUFFIX(c6, ' ')
      THEN NULLIF(TRIM(c6, ' '), '')
      ELSE c6
    END AS c6
  FROM read_csv(
    ['${file}'],
    columns = {c1: 'VARCHAR', c2: 'VARCHAR', c3: 'VARCHAR', c4: 'VARCHAR', c5: 'VARCHAR',
      c6: 'VARCHAR'},
    delim = '${separator}', quote = '"', escape = '"', skip = 1,
    header = false, auto_detect = false, strict_mode = true, comment = '',
    hive_partitioning = false, compression = 'none'
  )
);

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TEMPORARY TABLE "orders_scanned_${run_id}" AS
WITH
-- Rule 2 of source.rules: replace on sku.
source_rule_2 AS (
  SELECT
    *,
    REPLACE("sku__text", ' ', '-') AS "sku__replace"
  FROM "orders_landed_${run_id}"
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN CAST(TRY_CAST("order_id__text" AS BIGINT) AS VARCHAR) = "order_id__text"
      OR REGEXP_FULL_MATCH("order_id__text", '[+-]?([0-9]+([.]0*)?|[.]0+)')
      THEN TRY_CAST("order_id__text" AS BIGINT)
      WHEN REGEXP_FULL_MATCH("order_id__text", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REGEXP_REPLACE("order_id__text", '[.]|[eE].*', '', 'g'), '+-0') = TRIM(
        REGEXP_REPLACE(CAST(TRY_CAST("order_id__text" AS DECIMAL(38, 0)) AS VARCHAR), '[.]|[eE].*', '', 'g'),
        '+-0'
      )
      THEN TRY_CAST(TRY_CAST("order_id__text" AS DECIMAL(38, 0)) AS BIGINT)
    END AS "order_id",
    CASE
      WHEN REGEXP_FULL_MATCH("ordered__text", '[0-9]{1,2}/[0-9]{1,2}/[0-9]{4}')
      THEN CASE
        WHEN TRY_STRPTIME("ordered__text", '%d/%m/%Y') >= TIMESTAMP '0001-01-01'
        THEN CAST(TRY_STRPTIME("ordered__text", '%d/%m/%Y') AS DATE)
      END
    END AS "ordered",
    CASE WHEN LENGTH("sku__replace") <= 12 THEN "sku__replace" END AS "sku",
    CASE
      WHEN CAST(TRY_CAST("quantity__text" AS INTEGER) AS VARCHAR) = "quantity__text"
      OR REGEXP_FULL_MATCH("quantity__text", '[+-]?([0-9]+([.]0*)?|[.]0+)')
      THEN TRY_CAST("quantity__text" AS INTEGER)
      WHEN REGEXP_FULL_MATCH("quantity__text", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REGEXP_REPLACE("quantity__text", '[.]|[eE].*', '', 'g'), '+-0') = TRIM(
        REGEXP_REPLACE(CAST(TRY_CAST("quantity__text" AS DECIMAL(38, 0)) AS VARCHAR), '[.]|[eE].*', '', 'g'),
        '+-0'
      )
      THEN TRY_CAST(TRY_CAST("quantity__text" AS DECIMAL(38, 0)) AS INTEGER)
    END AS "quantity",
    CASE WHEN LENGTH("postcode__text") <= 10 THEN "postcode__text" END AS "postcode",
    CASE WHEN LENGTH("channel__text") <= 10 THEN "channel__text" END AS "channel"
  FROM source_rule_2
),
-- Mark the rows to leave out. One that cannot be decided for a bad value is rejected instead.
filtered AS (
  SELECT
    *,
    CASE WHEN "_problem" IS NOT NULL THEN 0 WHEN ("channel__text" = 'test') THEN 1 ELSE 0 END AS "_filtered"
  FROM converted
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    CASE
      WHEN "_problem" IS NOT NULL
      THEN '{"column": null, "rule": "malformed", "message": ' || "_problem" || '}'
      ELSE CASE
        WHEN ("order_id__text" IS NOT NULL AND "order_id" IS NULL)
        OR ("ordered__text" IS NOT NULL AND "ordered" IS NULL)
        OR ("sku__replace" IS NOT NULL AND "sku" IS NULL)
        OR ("quantity__text" IS NOT NULL AND "quantity" IS NULL)
        OR ("postcode__text" IS NOT NULL AND "postcode" IS NULL)
        OR ("channel__text" IS NOT NULL AND "channel" IS NULL)
        OR "order_id__text" IS NULL
        OR "quantity" < 1
        THEN CONCAT_WS(
          ', ',
          CASE
            WHEN "order_id__text" IS NOT NULL AND "order_id" IS NULL
            THEN '{"column": "order_id", "rule": "type", "message": "not a whole number that fits bigint"}'
          END,
          CASE
            WHEN "ordered__text" IS NOT NULL AND "ordered" IS NULL
            THEN '{"column": "ordered", "rule": "type", "message": "not a date in the format %d/%m/%Y"}'
          END,
          CASE
            WHEN "sku__replace" IS NOT NULL AND "sku" IS NULL
            THEN '{"column": "sku", "rule": "length", "message": "longer than 12 characters"}'
          END,
          CASE
            WHEN "quantity__text" IS NOT NULL AND "quantity" IS NULL
            THEN '{"column": "quantity", "rule": "type", "message": "not a whole number that fits integer"}'
          END,
          CASE
            WHEN "postcode__text" IS NOT NULL AND "postcode" IS NULL
            THEN '{"column": "postcode", "rule": "length", "message": "longer than 10 characters"}'
          END,
          CASE
            WHEN "channel__text" IS NOT NULL AND "channel" IS NULL
            THEN '{"column": "channel", "rule": "length", "message": "longer than 10 characters"}'
          END,
          CASE
            WHEN "order_id__text" IS NULL
            THEN '{"column": "order_id", "rule": "required", "message": "is empty, but required"}'
          END,
          CASE
            WHEN "quantity" < 1
            THEN '{"column": "quantity", "rule": "range", "message": "below the min of 1"}'
          END
        )
      END
    END AS "_failures",
    CASE
      WHEN "_problem" IS NULL
      THEN CASE
        WHEN "postcode__text" IS NULL
        THEN '{"column": "postcode", "rule": "required", "message": "is empty, but required"}'
      END
    END AS "_warnings"
  FROM filtered
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    CASE WHEN "_filtered" = 0 THEN '[' || NULLIF(CONCAT_WS(', ', "_failures", "_warnings"), '') || ']' END AS "_errors",
    CASE WHEN "_failures" IS NOT NULL AND "_filtered" = 0 THEN 1 ELSE 0 END AS "_rejected"
  FROM checked
)
SELECT
  "_file_number",
  "_line",
  "order_id",
  "ordered",
  "sku",
  "quantity",
  "postcode",
  "channel",
  "_filtered",
  "_errors",
  "_rejected",
  CASE
    WHEN "_errors" IS NOT NULL
    THEN LIST_VALUE(
      "_file",
      "_raw",
      "order_id__text",
      "ordered__text",
      "sku__replace",
      "quantity__text",
      "postcode__text",
      "channel__text"
    )
  END AS "_texts"
FROM verdicts;

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "orders_judged_${run_id}" AS
SELECT * REPLACE ("_line" + rowid AS "_line")
FROM "orders_scanned_${run_id}"
WHERE "_file_number" IS NOT NULL;

-- ==== Count =================================================================

-- A scan must give a row for each line. Blank rows are not records.
SELECT
  COUNT(*) AS "rows",
  COUNT("_file_number") AS "records"
FROM "orders_scanned_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  "_file_number" AS "file_number",
  COUNT(*) AS "read",
  COUNT(CASE WHEN "_rejected" = 0 AND "_filtered" = 0 THEN 1 END) AS "accepted",
  COUNT(CASE WHEN "_rejected" = 1 THEN 1 END) AS "rejected",
  COUNT(CASE WHEN "_rejected" = 0 AND "_filtered" = 0 AND "_errors" IS NOT NULL THEN 1 END) AS "flagged",
  COUNT(CASE WHEN "_filtered" = 1 THEN 1 END) AS "filtered"
FROM "orders_judged_${run_id}"
GROUP BY
  "_file_number";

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
SELECT 'sales.orders', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_loadstone"."targets" WHERE "table_name" = 'sales.orders');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_loadstone"."targets" SET "cleared_version" = "version"
WHERE "table_name" = 'sales.orders' AND "version" = '${version}';

CREATE SCHEMA IF NOT EXISTS "sales";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "sales"."orders" (
  "order_id" BIGINT,
  "ordered" DATE,
  "sku" VARCHAR(12),
  "quantity" INTEGER,
  "postcode" VARCHAR(10),
  "channel" VARCHAR(10)
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "sales"."orders_rejects" (
  "order_id" VARCHAR,
  "ordered" VARCHAR,
  "sku" VARCHAR,
  "quantity" VARCHAR,
  "postcode" VARCHAR,
  "channel" VARCHAR,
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
WHERE "table_name" = 'sales.orders' AND "version" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "sales"."orders_rejects" (
  "order_id", "ordered", "sku", "quantity", "postcode", "channel", "_run_id", "_job", "_file",
  "_line", "_raw", "_errors"
)
SELECT
  "_texts"[3],
  "_texts"[4],
  "_texts"[5],
  "_texts"[6],
  "_texts"[7],
  "_texts"[8],
  '${run_id}',
  'orders',
  "_texts"[1],
  "_line",
  "_texts"[2],
  "_errors"
FROM "orders_judged_${run_id}"
WHERE
  "_errors" IS NOT NULL;

-- Add the good rows.
INSERT INTO "sales"."orders" (
  "order_id", "ordered", "sku", "quantity", "postcode", "channel"
)
SELECT
  source."order_id",
  source."ordered",
  source."sku",
  source."quantity",
  source."postcode",
  source."channel"
FROM "orders_judged_${run_id}" AS source
WHERE
  source."_rejected" = 0 AND source."_filtered" = 0;

-- ==== Record and commit =====================================================

-- Record each file, with the rows that it gave.
INSERT INTO "_loadstone"."files" (
  "project", "job", "table_name", "version", "run_id", "path", "content_hash", "stamp", "location"
)
VALUES (
  'garden_shop', 'orders', 'sales.orders', '${new_version}', '${run_id}', '${path}', '${content_hash}',
  '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO "_loadstone"."loads" (
  "project", "job", "table_name", "version", "run_id", "job_hash", "watermark_column", "watermark",
  "column_paths", "rules_hash", "total_files", "total_rows", "boundary_columns"
)
VALUES (
  'garden_shop', 'orders', 'sales.orders', '${new_version}', '${run_id}', '${job_hash}',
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
  '${run_id}', 'garden_shop', 'orders', '${status}', CAST('${started_at}' AS TIMESTAMP), '${seconds}',
  '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}', '${nulled}',
  '${flagged}', '${message}', 'sales.orders_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP VIEW IF EXISTS "orders_judged_${run_id}";

DROP VIEW IF EXISTS "orders_landed_${run_id}";

DROP TABLE IF EXISTS "orders_scanned_${run_id}";
