-- suppliers, for duckdb. Compiled by Loadstone from jobs/catalog/suppliers.yml.
-- The supplier directory, as the purchasing system exports it.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

-- The day's files as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY TABLE "suppliers_scanned_${run_id}" AS
SELECT
  CAST(cells[1] AS INTEGER) AS "_file_number",
  '${file}' AS "_file",
  CAST(cells[2] AS BIGINT) AS "_line",
  cells[3] AS "_raw",
  cells[4] AS "_problem",
  cells[5] AS "id__text",
  cells[6] AS "name__text",
  cells[7] AS "country__text",
  cells[8] AS "since__text"
FROM read_json(
  ['${staged_part}'],
  columns = {cells: 'VARCHAR[]'}, format = 'newline_delimited', records = false,
  maximum_object_size = 1048576, hive_partitioning = false
);

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "suppliers_landed_${run_id}" AS
SELECT * REPLACE ("_line" + rowid AS "_line")
FROM "suppliers_scanned_${run_id}"
WHERE "_file_number" IS NOT NULL;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TEMPORARY TABLE "suppliers_judged_${run_id}" AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN CAST(TRY_CAST("id__text" AS INTEGER) AS VARCHAR) = "id__text"
      OR REGEXP_FULL_MATCH("id__text", '[+-]?([0-9]+([.]0*)?|[.]0+)')
      THEN TRY_CAST("id__text" AS INTEGER)
      WHEN REGEXP_FULL_MATCH("id__text", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REGEXP_REPLACE("id__text", '[.]|[eE].*', '', 'g'), '+-0') = TRIM(
        REGEXP_REPLACE(CAST(TRY_CAST("id__text" AS DECIMAL(38, 0)) AS VARCHAR), '[.]|[eE].*', '', 'g'),
        '+-0'
      )
      THEN TRY_CAST(TRY_CAST("id__text" AS DECIMAL(38, 0)) AS INTEGER)
    END AS "id",
    CASE WHEN LENGTH("name__text") <= 60 THEN "name__text" END AS "name",
    CASE WHEN LENGTH("country__text") <= 2 THEN "country__text" END AS "country",
    CASE
      WHEN STRLEN("since__text") = 10 AND CAST(TRY_CAST("since__text" AS DATE) AS VARCHAR) = "since__text"
      THEN TRY_CAST("since__text" AS DATE)
      WHEN REGEXP_FULL_MATCH("since__text", '[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]00:00(:00([.]0+)?)?)?')
      AND "since__text" >= '0001'
      THEN TRY_CAST("since__text" AS DATE)
    END AS "since"
  FROM "suppliers_landed_${run_id}"
),
-- Count each value's copies in this batch.
compared AS (
  SELECT
    *,
    COUNT(*) OVER (PARTITION BY "id") AS "id__copies"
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
        WHEN ("id__text" IS NOT NULL AND "id" IS NULL)
        OR ("name__text" IS NOT NULL AND "name" IS NULL)
        OR ("country__text" IS NOT NULL AND "country" IS NULL)
        OR ("since__text" IS NOT NULL AND "since" IS NULL)
        OR "id__text" IS NULL
        OR ("id" IS NOT NULL AND "id__copies" > 1)
        OR "country__text" IS NULL
        THEN CONCAT_WS(
          ', ',
          CASE
            WHEN "id__text" IS NOT NULL AND "id" IS NULL
            THEN '{"column": "id", "rule": "type", "message": "not a whole number that fits integer"}'
          END,
          CASE
            WHEN "name__text" IS NOT NULL AND "name" IS NULL
            THEN '{"column": "name", "rule": "length", "message": "longer than 60 characters"}'
          END,
          CASE
            WHEN "country__text" IS NOT NULL AND "country" IS NULL
            THEN '{"column": "country", "rule": "length", "message": "longer than 2 characters"}'
          END,
          CASE
            WHEN "since__text" IS NOT NULL AND "since" IS NULL
            THEN '{"column": "since", "rule": "type", "message": "not a date like 2024-01-31"}'
          END,
          CASE
            WHEN "id__text" IS NULL
            THEN '{"column": "id", "rule": "required", "message": "is empty, but required"}'
          END,
          CASE
            WHEN "id" IS NOT NULL AND "id__copies" > 1
            THEN '{"column": "id", "rule": "unique", "message": "another row of this batch has the same value"}'
          END,
          CASE
            WHEN "country__text" IS NULL
            THEN '{"column": "country", "rule": "required", "message": "is empty, but required"}'
          END
        )
      END
    END AS "_failures"
  FROM compared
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
  "id",
  "name",
  "country",
  "since",
  "_errors",
  CASE
    WHEN "_errors" IS NOT NULL
    THEN LIST_VALUE("_file", "_raw", "id__text", "name__text", "country__text", "since__text")
  END AS "_texts"
FROM verdicts;

-- ==== Count =================================================================

-- A scan must give a row for each line. Blank rows are not records.
SELECT
  COUNT(*) AS "rows",
  COUNT("_file_number") AS "records"
FROM "suppliers_scanned_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  "_file_number" AS "file_number",
  COUNT(*) AS "read",
  COUNT(CASE WHEN "_errors" IS NULL THEN 1 END) AS "accepted",
  COUNT(CASE WHEN "_errors" IS NOT NULL THEN 1 END) AS "rejected"
FROM "suppliers_judged_${run_id}"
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
SELECT 'catalog.suppliers', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_loadstone"."targets" WHERE "table_name" = 'catalog.suppliers');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_loadstone"."targets" SET "cleared_version" = "version"
WHERE "table_name" = 'catalog.suppliers' AND "version" = '${version}';

CREATE SCHEMA IF NOT EXISTS "catalog";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "catalog"."suppliers" (
  "id" INTEGER,
  "name" VARCHAR(60),
  "country" VARCHAR(2),
  "since" DATE
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "catalog"."suppliers_rejects" (
  "id" VARCHAR,
  "name" VARCHAR,
  "country" VARCHAR,
  "since" VARCHAR,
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
WHERE "table_name" = 'catalog.suppliers' AND "version" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "catalog"."suppliers_rejects" (
  "id", "name", "country", "since", "_run_id", "_job", "_file", "_line", "_raw", "_errors"
)
SELECT
  "_texts"[3],
  "_texts"[4],
  "_texts"[5],
  "_texts"[6],
  '${run_id}',
  'suppliers',
  "_texts"[1],
  "_line",
  "_texts"[2],
  "_errors"
FROM "suppliers_judged_${run_id}"
WHERE
  "_errors" IS NOT NULL;

-- Empty the target.
DELETE FROM "catalog"."suppliers";

-- Add the good rows.
INSERT INTO "catalog"."suppliers" (
  "id", "name", "country", "since"
)
SELECT
  source."id",
  source."name",
  source."country",
  source."since"
FROM "suppliers_judged_${run_id}" AS source
WHERE
  source."_errors" IS NULL;

-- ==== Record and commit =====================================================

-- This run has read every file anew.
DELETE FROM "_loadstone"."files"
WHERE "project" = 'garden_shop' AND "job" = 'suppliers' AND "table_name" = 'catalog.suppliers';

-- Record each file, with the rows that it gave.
INSERT INTO "_loadstone"."files" (
  "project", "job", "table_name", "version", "run_id", "path", "content_hash", "stamp", "location"
)
VALUES (
  'garden_shop', 'suppliers', 'catalog.suppliers', '${new_version}', '${run_id}', '${path}',
  '${content_hash}', '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO "_loadstone"."loads" (
  "project", "job", "table_name", "version", "run_id", "job_hash", "watermark_column", "watermark",
  "column_paths", "rules_hash", "total_files", "total_rows", "boundary_columns"
)
VALUES (
  'garden_shop', 'suppliers', 'catalog.suppliers', '${new_version}', '${run_id}', '${job_hash}',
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
  '${run_id}', 'garden_shop', 'suppliers', '${status}', CAST('${started_at}' AS TIMESTAMP),
  '${seconds}', '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}',
  '${nulled}', '${flagged}', '${message}', 'catalog.suppliers_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP VIEW IF EXISTS "suppliers_landed_${run_id}";

DROP TABLE IF EXISTS "suppliers_judged_${run_id}";

DROP TABLE IF EXISTS "suppliers_scanned_${run_id}";
