-- products, for duckdb. Compiled by Loadstone from jobs/catalog/products.yml.
-- The full catalogue. A product that leaves the file leaves the table.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

-- The day's files as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY VIEW "products_landed_${run_id}" AS
SELECT
  CASE WHEN COALESCE(c1, c2, c3, c4, c5, c6, c7) IS NOT NULL THEN 0 END AS "_file_number",
  '${file}' AS "_file",
  CAST(2 AS BIGINT) AS "_line",
  CAST(NULL AS VARCHAR) AS "_raw",
  CAST(NULL AS VARCHAR) AS "_problem",
  c1 AS "article_no__text",
  c2 AS "name__text",
  c3 AS "supplier__text",
  c4 AS "cost__text",
  c5 AS "price__text",
  c6 AS "currency__text"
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
    END AS c6,
    CASE
      WHEN c7 < '!' OR SUFFIX(c7, ' ')
      THEN NULLIF(TRIM(c7, ' '), '')
      ELSE c7
    END AS c7
  FROM read_csv(
    ['${file}'],
    columns = {c1: 'VARCHAR', c2: 'VARCHAR', c3: 'VARCHAR', c4: 'VARCHAR', c5: 'VARCHAR',
      c6: 'VARCHAR', c7: 'VARCHAR'},
    delim = '${separator}', quote = '"', escape = '"', skip = 1,
    header = false, auto_detect = false, strict_mode = true, comment = '',
    hive_partitioning = false, compression = 'none'
  )
);

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TEMPORARY TABLE "products_scanned_${run_id}" AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE WHEN LENGTH("article_no__text") <= 12 THEN "article_no__text" END AS "sku",
    CASE WHEN LENGTH("name__text") <= 60 THEN "name__text" END AS "name",
    CASE
      WHEN CAST(TRY_CAST("supplier__text" AS INTEGER) AS VARCHAR) = "supplier__text"
      OR REGEXP_FULL_MATCH("supplier__text", '[+-]?([0-9]+([.]0*)?|[.]0+)')
      THEN TRY_CAST("supplier__text" AS INTEGER)
      WHEN REGEXP_FULL_MATCH("supplier__text", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REGEXP_REPLACE("supplier__text", '[.]|[eE].*', '', 'g'), '+-0') = TRIM(
        REGEXP_REPLACE(CAST(TRY_CAST("supplier__text" AS DECIMAL(38, 0)) AS VARCHAR), '[.]|[eE].*', '', 'g'),
        '+-0'
      )
      THEN TRY_CAST(TRY_CAST("supplier__text" AS DECIMAL(38, 0)) AS INTEGER)
    END AS "supplier_id",
    CASE
      WHEN CAST(TRY_CAST("cost__text" AS DECIMAL(10, 2)) AS VARCHAR) = "cost__text"
      OR REGEXP_FULL_MATCH("cost__text", '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*)')
      THEN TRY_CAST("cost__text" AS DECIMAL(10, 2))
      WHEN REGEXP_FULL_MATCH("cost__text", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REGEXP_REPLACE("cost__text", '[.]|[eE].*', '', 'g'), '+-0') = TRIM(
        REGEXP_REPLACE(CAST(TRY_CAST("cost__text" AS DECIMAL(38, 2)) AS VARCHAR), '[.]|[eE].*', '', 'g'),
        '+-0'
      )
      THEN TRY_CAST(TRY_CAST("cost__text" AS DECIMAL(38, 2)) AS DECIMAL(10, 2))
    END AS "cost",
    CASE
      WHEN CAST(TRY_CAST("price__text" AS DECIMAL(10, 2)) AS VARCHAR) = "price__text"
      OR REGEXP_FULL_MATCH("price__text", '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*)')
      THEN TRY_CAST("price__text" AS DECIMAL(10, 2))
      WHEN REGEXP_FULL_MATCH("price__text", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REGEXP_REPLACE("price__text", '[.]|[eE].*', '', 'g'), '+-0') = TRIM(
        REGEXP_REPLACE(CAST(TRY_CAST("price__text" AS DECIMAL(38, 2)) AS VARCHAR), '[.]|[eE].*', '', 'g'),
        '+-0'
      )
      THEN TRY_CAST(TRY_CAST("price__text" AS DECIMAL(38, 2)) AS DECIMAL(10, 2))
    END AS "price",
    CASE WHEN LENGTH("currency__text") <= 3 THEN "currency__text" END AS "currency"
  FROM "products_landed_${run_id}"
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    CASE
      WHEN "_problem" IS NOT NULL
      THEN '{"column": null, "rule": "malformed", "message": ' || "_problem" || '}'
      ELSE CASE
        WHEN ("article_no__text" IS NOT NULL AND "sku" IS NULL)
        OR ("name__text" IS NOT NULL AND "name" IS NULL)
        OR ("supplier__text" IS NOT NULL AND "supplier_id" IS NULL)
        OR ("cost__text" IS NOT NULL AND "cost" IS NULL)
        OR ("price__text" IS NOT NULL AND "price" IS NULL)
        OR ("currency__text" IS NOT NULL AND "currency" IS NULL)
        OR "article_no__text" IS NULL
        OR "name__text" IS NULL
        OR "cost" < 0
        OR "price__text" IS NULL
        OR "currency" NOT IN ('EUR', 'GBP')
        OR (
          NOT ("price" >= "cost")
          AND NOT (("price__text" IS NOT NULL AND "price" IS NULL) OR ("cost__text" IS NOT NULL AND "cost" IS NULL))
        )
        THEN CONCAT_WS(
          ', ',
          CASE
            WHEN "article_no__text" IS NOT NULL AND "sku" IS NULL
            THEN '{"column": "sku", "rule": "length", "message": "longer than 12 characters"}'
          END,
          CASE
            WHEN "name__text" IS NOT NULL AND "name" IS NULL
            THEN '{"column": "name", "rule": "length", "message": "longer than 60 characters"}'
          END,
          CASE
            WHEN "supplier__text" IS NOT NULL AND "supplier_id" IS NULL
            THEN '{"column": "supplier_id", "rule": "type", "message": "not a whole number that fits integer"}'
          END,
          CASE
            WHEN "cost__text" IS NOT NULL AND "cost" IS NULL
            THEN '{"column": "cost", "rule": "type", "message": "not a number that fits decimal(10,2) without rounding"}'
          END,
          CASE
            WHEN "price__text" IS NOT NULL AND "price" IS NULL
            THEN '{"column": "price", "rule": "type", "message": "not a number that fits decimal(10,2) without rounding"}'
          END,
          CASE
            WHEN "currency__text" IS NOT NULL AND "currency" IS NULL
            THEN '{"column": "currency", "rule": "length", "message": "longer than 3 characters"}'
          END,
          CASE
            WHEN "article_no__text" IS NULL
            THEN '{"column": "sku", "rule": "required", "message": "is empty, and a key cannot be"}'
          END,
          CASE
            WHEN "name__text" IS NULL
            THEN '{"column": "name", "rule": "required", "message": "is empty, but required"}'
          END,
          CASE WHEN "cost" < 0 THEN '{"column": "cost", "rule": "range", "message": "below the min of 0"}' END,
          CASE
            WHEN "price__text" IS NULL
            THEN '{"column": "price", "rule": "required", "message": "is empty, but required"}'
          END,
          CASE
            WHEN "currency" NOT IN ('EUR', 'GBP')
            THEN '{"column": "currency", "rule": "accepted", "message": "not one of the accepted values: EUR, GBP"}'
          END,
          CASE
            WHEN NOT ("price" >= "cost")
            AND NOT (("price__text" IS NOT NULL AND "price" IS NULL) OR ("cost__text" IS NOT NULL AND "cost" IS NULL))
            THEN '{"column": null, "rule": "check", "message": "fails the check sold_above_cost: price >= cost"}'
          END
        )
      END
    END AS "_failures",
    CASE
      WHEN "_problem" IS NOT NULL OR ("article_no__text" IS NOT NULL AND "sku" IS NULL)
      THEN 'a record''s key cannot be read, so `on_missing: delete` might delete its row'
    END AS "_fatal"
  FROM converted
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    '[' || "_failures" || ']' AS "_errors"
  FROM checked
)
SELECT
  "_file_number",
  "_line",
  "sku",
  "name",
  "supplier_id",
  "cost",
  "price",
  "currency",
  "_fatal",
  "_errors",
  CASE
    WHEN "_errors" IS NOT NULL
    THEN LIST_VALUE("_file", "_raw", "article_no__text", "name__text", "supplier__text", "cost__text", "price__text", "currency__text")
  END AS "_texts"
FROM verdicts;

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "products_judged_${run_id}" AS
SELECT * REPLACE ("_line" + rowid AS "_line")
FROM "products_scanned_${run_id}"
WHERE "_file_number" IS NOT NULL;

-- ==== Count =================================================================

-- A scan must give a row for each line. Blank rows are not records.
SELECT
  COUNT(*) AS "rows",
  COUNT("_file_number") AS "records"
FROM "products_scanned_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  "_file_number" AS "file_number",
  COUNT(*) AS "read",
  COUNT(CASE WHEN "_errors" IS NULL THEN 1 END) AS "accepted",
  COUNT(CASE WHEN "_errors" IS NOT NULL THEN 1 END) AS "rejected",
  MIN("_fatal") AS "fatal",
  MIN(CASE WHEN "_fatal" IS NOT NULL THEN "_line" END) AS "fatal_line"
FROM "products_judged_${run_id}"
GROUP BY
  "_file_number";

-- The last good row of each key wins.
CREATE TEMPORARY TABLE "products_winners_${run_id}" AS
WITH
-- Number each key's good rows, latest first.
ranked AS (
  SELECT
    "_file_number",
    "sku",
    "name",
    "supplier_id",
    "cost",
    "price",
    "currency",
    ROW_NUMBER() OVER (PARTITION BY "sku" ORDER BY "_file_number" DESC, "_line" DESC) AS "_rank"
  FROM "products_judged_${run_id}"
  WHERE
    "_errors" IS NULL
)
SELECT
  *
FROM ranked
WHERE
  "_rank" = 1;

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
SELECT 'catalog.products', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_loadstone"."targets" WHERE "table_name" = 'catalog.products');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_loadstone"."targets" SET "cleared_version" = "version"
WHERE "table_name" = 'catalog.products' AND "version" = '${version}';

CREATE SCHEMA IF NOT EXISTS "catalog";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "catalog"."products" (
  "sku" VARCHAR(12),
  "name" VARCHAR(60),
  "supplier_id" INTEGER,
  "cost" DECIMAL(10, 2),
  "price" DECIMAL(10, 2),
  "currency" VARCHAR(3)
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "catalog"."products_rejects" (
  "sku" VARCHAR,
  "name" VARCHAR,
  "supplier_id" VARCHAR,
  "cost" VARCHAR,
  "price" VARCHAR,
  "currency" VARCHAR,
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
WHERE "table_name" = 'catalog.products' AND "version" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "catalog"."products_rejects" (
  "sku", "name", "supplier_id", "cost", "price", "currency", "_run_id", "_job", "_file", "_line",
  "_raw", "_errors"
)
SELECT
  "_texts"[3],
  "_texts"[4],
  "_texts"[5],
  "_texts"[6],
  "_texts"[7],
  "_texts"[8],
  '${run_id}',
  'products',
  "_texts"[1],
  "_line",
  "_texts"[2],
  "_errors"
FROM "products_judged_${run_id}"
WHERE
  "_errors" IS NOT NULL;

-- The rows to write. The other good rows are superseded.
SELECT
  source."_file_number" AS "file_number",
  COUNT(*) AS "loaded"
FROM "products_winners_${run_id}" AS source
GROUP BY
  source."_file_number";

-- Delete the keys that the source lacks. A rejected row's key is not lacking.
DELETE FROM "catalog"."products" AS target
WHERE NOT EXISTS(
  SELECT
    1
  FROM "products_judged_${run_id}" AS source
  WHERE
    target."sku" = source."sku"
);

-- Update the keys that the target has, and add the others.
MERGE INTO "catalog"."products" AS target
USING "products_winners_${run_id}" AS source
  ON target."sku" = source."sku"
WHEN MATCHED THEN UPDATE SET
  "name" = source."name",
  "supplier_id" = source."supplier_id",
  "cost" = source."cost",
  "price" = source."price",
  "currency" = source."currency"
WHEN NOT MATCHED THEN INSERT (
  "sku", "name", "supplier_id", "cost", "price", "currency"
) VALUES (
  source."sku", source."name", source."supplier_id", source."cost", source."price",
  source."currency"
);

-- ==== Record and commit =====================================================

-- This run has read every file anew.
DELETE FROM "_loadstone"."files"
WHERE "project" = 'garden_shop' AND "job" = 'products' AND "table_name" = 'catalog.products';

-- Record each file, with the rows that it gave.
INSERT INTO "_loadstone"."files" (
  "project", "job", "table_name", "version", "run_id", "path", "content_hash", "stamp", "location"
)
VALUES (
  'garden_shop', 'products', 'catalog.products', '${new_version}', '${run_id}', '${path}',
  '${content_hash}', '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO "_loadstone"."loads" (
  "project", "job", "table_name", "version", "run_id", "job_hash", "watermark_column", "watermark",
  "column_paths", "rules_hash", "total_files", "total_rows", "boundary_columns"
)
VALUES (
  'garden_shop', 'products', 'catalog.products', '${new_version}', '${run_id}', '${job_hash}',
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
  '${run_id}', 'garden_shop', 'products', '${status}', CAST('${started_at}' AS TIMESTAMP), '${seconds}',
  '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}', '${nulled}',
  '${flagged}', '${message}', 'catalog.products_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP VIEW IF EXISTS "products_judged_${run_id}";

DROP VIEW IF EXISTS "products_landed_${run_id}";

DROP TABLE IF EXISTS "products_winners_${run_id}";

DROP TABLE IF EXISTS "products_scanned_${run_id}";
