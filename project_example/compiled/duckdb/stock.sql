-- stock, for duckdb. Compiled by Loadstone from jobs/logistics/stock.yml.
-- Stock counts. A file replaces the rows of the depots that it holds.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

-- The day's files as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY VIEW "stock_landed_${run_id}" AS
SELECT
  CASE WHEN COALESCE(c1, c2, c3, c4) IS NOT NULL THEN 0 END AS "_file_number",
  '${file}' AS "_file",
  CAST(2 AS BIGINT) AS "_line",
  CAST(NULL AS VARCHAR) AS "_raw",
  CAST(NULL AS VARCHAR) AS "_problem",
  c1 AS "depot__text",
  c2 AS "sku__text",
  c3 AS "on_hand__text",
  c4 AS "last_counted__text"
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
    END AS c4
  FROM read_csv(
    ['${file}'],
    columns = {c1: 'VARCHAR', c2: 'VARCHAR', c3: 'VARCHAR', c4: 'VARCHAR'},
    delim = '${separator}', quote = '"', escape = '"', skip = 1,
    header = false, auto_detect = false, strict_mode = true, comment = '',
    hive_partitioning = false, compression = 'none'
  )
);

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TEMPORARY TABLE "stock_scanned_${run_id}" AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE WHEN LENGTH("depot__text") <= 20 THEN "depot__text" END AS "depot",
    CASE WHEN LENGTH("sku__text") <= 12 THEN "sku__text" END AS "sku",
    CASE
      WHEN CAST(TRY_CAST("on_hand__text" AS INTEGER) AS VARCHAR) = "on_hand__text"
      OR REGEXP_FULL_MATCH("on_hand__text", '[+-]?([0-9]+([.]0*)?|[.]0+)')
      THEN TRY_CAST("on_hand__text" AS INTEGER)
      WHEN REGEXP_FULL_MATCH("on_hand__text", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REGEXP_REPLACE("on_hand__text", '[.]|[eE].*', '', 'g'), '+-0') = TRIM(
        REGEXP_REPLACE(CAST(TRY_CAST("on_hand__text" AS DECIMAL(38, 0)) AS VARCHAR), '[.]|[eE].*', '', 'g'),
        '+-0'
      )
      THEN TRY_CAST(TRY_CAST("on_hand__text" AS DECIMAL(38, 0)) AS INTEGER)
    END AS "on_hand",
    CASE
      WHEN STRLEN("last_counted__text") = 10 AND CAST(TRY_CAST("last_counted__text" AS DATE) AS VARCHAR) = "last_counted__text"
      THEN TRY_CAST("last_counted__text" AS DATE)
      WHEN REGEXP_FULL_MATCH("last_counted__text", '[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]00:00(:00([.]0+)?)?)?')
      AND "last_counted__text" >= '0001'
      THEN TRY_CAST("last_counted__text" AS DATE)
    END AS "last_counted"
  FROM "stock_landed_${run_id}"
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    CASE
      WHEN "_problem" IS NOT NULL
      THEN '{"column": null, "rule": "malformed", "message": ' || "_problem" || '}'
      ELSE CASE
        WHEN ("depot__text" IS NOT NULL AND "depot" IS NULL)
        OR ("on_hand__text" IS NOT NULL AND "on_hand" IS NULL)
        OR "depot__text" IS NULL
        OR "on_hand" < 0
        THEN CONCAT_WS(
          ', ',
          CASE
            WHEN "depot__text" IS NOT NULL AND "depot" IS NULL
            THEN '{"column": "depot", "rule": "length", "message": "longer than 20 characters"}'
          END,
          CASE
            WHEN "on_hand__text" IS NOT NULL AND "on_hand" IS NULL
            THEN '{"column": "on_hand", "rule": "type", "message": "not a whole number that fits integer"}'
          END,
          CASE
            WHEN "depot__text" IS NULL
            THEN '{"column": "depot", "rule": "required", "message": "is empty, but required"}'
          END,
          CASE
            WHEN "on_hand" < 0
            THEN '{"column": "on_hand", "rule": "range", "message": "below the min of 0"}'
          END
        )
      END
    END AS "_failures",
    CASE
      WHEN ("sku__text" IS NOT NULL AND "sku" IS NULL)
      OR ("last_counted__text" IS NOT NULL AND "last_counted" IS NULL)
      THEN 1
      ELSE 0
    END AS "_nulled"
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
  "depot",
  "sku",
  "on_hand",
  "last_counted",
  "_nulled",
  "_errors",
  CASE
    WHEN "_errors" IS NOT NULL
    THEN LIST_VALUE("_file", "_raw", "depot__text", "sku__text", "on_hand__text", "last_counted__text")
  END AS "_texts"
FROM verdicts;

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "stock_judged_${run_id}" AS
SELECT * REPLACE ("_line" + rowid AS "_line")
FROM "stock_scanned_${run_id}"
WHERE "_file_number" IS NOT NULL;

-- ==== Count =================================================================

-- A scan must give a row for each line. Blank rows are not records.
SELECT
  COUNT(*) AS "rows",
  COUNT("_file_number") AS "records"
FROM "stock_scanned_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  "_file_number" AS "file_number",
  COUNT(*) AS "read",
  COUNT(CASE WHEN "_errors" IS NULL THEN 1 END) AS "accepted",
  COUNT(CASE WHEN "_errors" IS NOT NULL THEN 1 END) AS "rejected",
  COUNT(CASE WHEN "_errors" IS NULL AND "_nulled" = 1 THEN 1 END) AS "nulled"
FROM "stock_judged_${run_id}"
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
SELECT 'logistics.stock', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_loadstone"."targets" WHERE "table_name" = 'logistics.stock');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_loadstone"."targets" SET "cleared_version" = "version"
WHERE "table_name" = 'logistics.stock' AND "version" = '${version}';

CREATE SCHEMA IF NOT EXISTS "logistics";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "logistics"."stock" (
  "depot" VARCHAR(20),
  "sku" VARCHAR(12),
  "on_hand" INTEGER,
  "last_counted" DATE
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "logistics"."stock_rejects" (
  "depot" VARCHAR,
  "sku" VARCHAR,
  "on_hand" VARCHAR,
  "last_counted" VARCHAR,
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
WHERE "table_name" = 'logistics.stock' AND "version" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "logistics"."stock_rejects" (
  "depot", "sku", "on_hand", "last_counted", "_run_id", "_job", "_file", "_line", "_raw", "_errors"
)
SELECT
  "_texts"[3],
  "_texts"[4],
  "_texts"[5],
  "_texts"[6],
  '${run_id}',
  'stock',
  "_texts"[1],
  "_line",
  "_texts"[2],
  "_errors"
FROM "stock_judged_${run_id}"
WHERE
  "_errors" IS NOT NULL;

-- Empty only the partitions that occur among the good rows.
DELETE FROM "logistics"."stock" AS target
USING (
  SELECT DISTINCT
    source."depot" AS "depot"
  FROM "stock_judged_${run_id}" AS source
  WHERE
    source."_errors" IS NULL
) AS partitions
WHERE target."depot" IS NOT DISTINCT FROM partitions."depot";

-- Add the good rows.
INSERT INTO "logistics"."stock" (
  "depot", "sku", "on_hand", "last_counted"
)
SELECT
  source."depot",
  source."sku",
  source."on_hand",
  source."last_counted"
FROM "stock_judged_${run_id}" AS source
WHERE
  source."_errors" IS NULL;

-- ==== Record and commit =====================================================

-- This run has read every file anew.
DELETE FROM "_loadstone"."files"
WHERE "project" = 'garden_shop' AND "job" = 'stock' AND "table_name" = 'logistics.stock';

-- Record each file, with the rows that it gave.
INSERT INTO "_loadstone"."files" (
  "project", "job", "table_name", "version", "run_id", "path", "content_hash", "stamp", "location"
)
VALUES (
  'garden_shop', 'stock', 'logistics.stock', '${new_version}', '${run_id}', '${path}',
  '${content_hash}', '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO "_loadstone"."loads" (
  "project", "job", "table_name", "version", "run_id", "job_hash", "watermark_column", "watermark",
  "column_paths", "rules_hash", "total_files", "total_rows", "boundary_columns"
)
VALUES (
  'garden_shop', 'stock', 'logistics.stock', '${new_version}', '${run_id}', '${job_hash}',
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
  '${run_id}', 'garden_shop', 'stock', '${status}', CAST('${started_at}' AS TIMESTAMP), '${seconds}',
  '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}', '${nulled}',
  '${flagged}', '${message}', 'logistics.stock_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP VIEW IF EXISTS "stock_judged_${run_id}";

DROP VIEW IF EXISTS "stock_landed_${run_id}";

DROP TABLE IF EXISTS "stock_scanned_${run_id}";
