-- repricing, for duckdb. Compiled by Loadstone from jobs/catalog/repricing.yml.
-- New prices from a German supplier. Columns that the file lacks keep their values.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

-- The day's files as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY VIEW "repricing_landed_${run_id}" AS
SELECT
  CASE WHEN COALESCE(c1, c2, c3) IS NOT NULL THEN 0 END AS "_file_number",
  '${file}' AS "_file",
  CAST(2 AS BIGINT) AS "_line",
  CAST(NULL AS VARCHAR) AS "_raw",
  CAST(NULL AS VARCHAR) AS "_problem",
  c1 AS "sku__text",
  c2 AS "cost__text",
  c3 AS "price__text"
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
    END AS c3
  FROM read_csv(
    ['${file}'],
    columns = {c1: 'VARCHAR', c2: 'VARCHAR', c3: 'VARCHAR'},
    delim = '${separator}', quote = '"', escape = '"', skip = 1,
    header = false, auto_detect = false, strict_mode = true, comment = '',
    hive_partitioning = false, compression = 'none'
  )
);

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TEMPORARY TABLE "repricing_scanned_${run_id}" AS
WITH
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_FULL_MATCH("cost__text", '[+-]?[0-9]*(,[0-9]*)?([eE][+-]?[0-9]+)?')
      THEN REPLACE("cost__text", ',', '.')
    END AS "cost__plain",
    CASE
      WHEN REGEXP_FULL_MATCH("price__text", '[+-]?[0-9]*(,[0-9]*)?([eE][+-]?[0-9]+)?')
      THEN REPLACE("price__text", ',', '.')
    END AS "price__plain"
  FROM "repricing_landed_${run_id}"
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    "sku__text" AS "sku",
    CASE
      WHEN CAST(TRY_CAST("cost__plain" AS DECIMAL(10, 2)) AS VARCHAR) = "cost__plain"
      OR REGEXP_FULL_MATCH("cost__plain", '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*)')
      THEN TRY_CAST("cost__plain" AS DECIMAL(10, 2))
      WHEN REGEXP_FULL_MATCH("cost__plain", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REGEXP_REPLACE("cost__plain", '[.]|[eE].*', '', 'g'), '+-0') = TRIM(
        REGEXP_REPLACE(CAST(TRY_CAST("cost__plain" AS DECIMAL(38, 2)) AS VARCHAR), '[.]|[eE].*', '', 'g'),
        '+-0'
      )
      THEN TRY_CAST(TRY_CAST("cost__plain" AS DECIMAL(38, 2)) AS DECIMAL(10, 2))
    END AS "cost",
    CASE
      WHEN CAST(TRY_CAST("price__plain" AS DECIMAL(10, 2)) AS VARCHAR) = "price__plain"
      OR REGEXP_FULL_MATCH("price__plain", '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*)')
      THEN TRY_CAST("price__plain" AS DECIMAL(10, 2))
      WHEN REGEXP_FULL_MATCH("price__plain", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REGEXP_REPLACE("price__plain", '[.]|[eE].*', '', 'g'), '+-0') = TRIM(
        REGEXP_REPLACE(CAST(TRY_CAST("price__plain" AS DECIMAL(38, 2)) AS VARCHAR), '[.]|[eE].*', '', 'g'),
        '+-0'
      )
      THEN TRY_CAST(TRY_CAST("price__plain" AS DECIMAL(38, 2)) AS DECIMAL(10, 2))
    END AS "price"
  FROM tidied
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    CASE
      WHEN "_problem" IS NOT NULL
      THEN '{"column": null, "rule": "malformed", "message": ' || "_problem" || '}'
      ELSE NULLIF(
        CONCAT_WS(
          ', ',
          CASE
            WHEN "cost__text" IS NOT NULL AND "cost" IS NULL
            THEN '{"column": "cost", "rule": "type", "message": "not a number that fits decimal(10,2) without rounding, where numbers look like 1234,5"}'
          END,
          CASE
            WHEN "price__text" IS NOT NULL AND "price" IS NULL
            THEN '{"column": "price", "rule": "type", "message": "not a number that fits decimal(10,2) without rounding, where numbers look like 1234,5"}'
          END,
          CASE
            WHEN "sku" IS NULL
            THEN '{"column": "sku", "rule": "required", "message": "is empty, and a key cannot be"}'
          END
        ),
        ''
      )
    END AS "_failures"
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
  "cost",
  "price",
  "_errors",
  CASE WHEN "_errors" IS NOT NULL THEN LIST_VALUE("_file", "_raw", "cost__text", "price__text") END AS "_texts"
FROM verdicts;

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "repricing_judged_${run_id}" AS
SELECT * REPLACE ("_line" + rowid AS "_line")
FROM "repricing_scanned_${run_id}"
WHERE "_file_number" IS NOT NULL;

-- ==== Count =================================================================

-- A scan must give a row for each line. Blank rows are not records.
SELECT
  COUNT(*) AS "rows",
  COUNT("_file_number") AS "records"
FROM "repricing_scanned_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  "_file_number" AS "file_number",
  COUNT(*) AS "read",
  COUNT(CASE WHEN "_errors" IS NULL THEN 1 END) AS "accepted",
  COUNT(CASE WHEN "_errors" IS NOT NULL THEN 1 END) AS "rejected"
FROM "repricing_judged_${run_id}"
GROUP BY
  "_file_number";

-- The last good row of each key wins.
CREATE TEMPORARY TABLE "repricing_winners_${run_id}" AS
WITH
-- Number each key's good rows, latest first.
ranked AS (
  SELECT
    "_file_number",
    "sku",
    "cost",
    "price",
    ROW_NUMBER() OVER (PARTITION BY "sku" ORDER BY "_file_number" DESC, "_line" DESC) AS "_rank"
  FROM "repricing_judged_${run_id}"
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

CREATE SCHEMA IF NOT EXISTS "catalog";

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "catalog"."repricing_rejects" (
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
INSERT INTO "catalog"."repricing_rejects" (
  "sku", "cost", "price", "_run_id", "_job", "_file", "_line", "_raw", "_errors"
)
SELECT
  "sku",
  "_texts"[3],
  "_texts"[4],
  '${run_id}',
  'repricing',
  "_texts"[1],
  "_line",
  "_texts"[2],
  "_errors"
FROM "repricing_judged_${run_id}"
WHERE
  "_errors" IS NOT NULL;

-- The rows to write. The other good rows are superseded.
SELECT
  source."_file_number" AS "file_number",
  COUNT(*) AS "loaded"
FROM "repricing_winners_${run_id}" AS source
GROUP BY
  source."_file_number";

-- Update the keys that the target has, and add the others.
MERGE INTO "catalog"."products" AS target
USING "repricing_winners_${run_id}" AS source
  ON target."sku" = source."sku"
WHEN MATCHED THEN UPDATE SET
  "cost" = source."cost",
  "price" = source."price"
WHEN NOT MATCHED THEN INSERT (
  "sku", "cost", "price"
) VALUES (
  source."sku", source."cost", source."price"
);

-- ==== Record and commit =====================================================

-- Record each file, with the rows that it gave.
INSERT INTO "_loadstone"."files" (
  "project", "job", "table_name", "version", "run_id", "path", "content_hash", "stamp", "location"
)
VALUES (
  'garden_shop', 'repricing', 'catalog.products', '${new_version}', '${run_id}', '${path}',
  '${content_hash}', '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO "_loadstone"."loads" (
  "project", "job", "table_name", "version", "run_id", "job_hash", "watermark_column", "watermark",
  "column_paths", "rules_hash", "total_files", "total_rows", "boundary_columns"
)
VALUES (
  'garden_shop', 'repricing', 'catalog.products', '${new_version}', '${run_id}', '${job_hash}',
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
  '${run_id}', 'garden_shop', 'repricing', '${status}', CAST('${started_at}' AS TIMESTAMP),
  '${seconds}', '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}',
  '${nulled}', '${flagged}', '${message}', 'catalog.repricing_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP VIEW IF EXISTS "repricing_judged_${run_id}";

DROP VIEW IF EXISTS "repricing_landed_${run_id}";

DROP TABLE IF EXISTS "repricing_winners_${run_id}";

DROP TABLE IF EXISTS "repricing_scanned_${run_id}";
