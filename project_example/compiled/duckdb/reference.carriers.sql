-- reference.carriers, for duckdb. Compiled by Loadstone from jobs/reference.yml.
-- Code lists from the old Oracle system, typed by its metadata.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

-- The day's files as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY TABLE "reference_carriers_scanned_${run_id}" AS
SELECT
  CASE WHEN COALESCE(c1, c2, c3) IS NOT NULL THEN 0 END AS "_file_number",
  '${file}' AS "_file",
  CAST(2 AS BIGINT) AS "_line",
  CAST(NULL AS VARCHAR) AS "_raw",
  CAST(NULL AS VARCHAR) AS "_problem",
  c1 AS "code__text",
  c2 AS "name__text",
  c3 AS "max_kg__text"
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

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "reference_carriers_landed_${run_id}" AS
SELECT * REPLACE ("_line" + rowid AS "_line")
FROM "reference_carriers_scanned_${run_id}"
WHERE "_file_number" IS NOT NULL;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TEMPORARY TABLE "reference_carriers_judged_${run_id}" AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE WHEN LENGTH("code__text") <= 3 THEN "code__text" END AS "code",
    CASE WHEN LENGTH("name__text") <= 30 THEN "name__text" END AS "name",
    CASE
      WHEN CAST(TRY_CAST("max_kg__text" AS DECIMAL(4, 1)) AS VARCHAR) = "max_kg__text"
      OR REGEXP_FULL_MATCH("max_kg__text", '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,1}0*)')
      THEN TRY_CAST("max_kg__text" AS DECIMAL(4, 1))
      WHEN REGEXP_FULL_MATCH("max_kg__text", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REGEXP_REPLACE("max_kg__text", '[.]|[eE].*', '', 'g'), '+-0') = TRIM(
        REGEXP_REPLACE(CAST(TRY_CAST("max_kg__text" AS DECIMAL(38, 1)) AS VARCHAR), '[.]|[eE].*', '', 'g'),
        '+-0'
      )
      THEN TRY_CAST(TRY_CAST("max_kg__text" AS DECIMAL(38, 1)) AS DECIMAL(4, 1))
    END AS "max_kg"
  FROM "reference_carriers_landed_${run_id}"
),
-- Count each value's copies in this batch.
compared AS (
  SELECT
    *,
    COUNT(*) OVER (PARTITION BY "code") AS "code__copies"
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
        WHEN ("code__text" IS NOT NULL AND "code" IS NULL)
        OR ("name__text" IS NOT NULL AND "name" IS NULL)
        OR ("max_kg__text" IS NOT NULL AND "max_kg" IS NULL)
        OR "code__text" IS NULL
        OR ("code" IS NOT NULL AND "code__copies" > 1)
        THEN CONCAT_WS(
          ', ',
          CASE
            WHEN "code__text" IS NOT NULL AND "code" IS NULL
            THEN '{"column": "code", "rule": "length", "message": "longer than 3 characters"}'
          END,
          CASE
            WHEN "name__text" IS NOT NULL AND "name" IS NULL
            THEN '{"column": "name", "rule": "length", "message": "longer than 30 characters"}'
          END,
          CASE
            WHEN "max_kg__text" IS NOT NULL AND "max_kg" IS NULL
            THEN '{"column": "max_kg", "rule": "type", "message": "not a number that fits decimal(4,1) without rounding"}'
          END,
          CASE
            WHEN "code__text" IS NULL
            THEN '{"column": "code", "rule": "required", "message": "is empty, but required"}'
          END,
          CASE
            WHEN "code" IS NOT NULL AND "code__copies" > 1
            THEN '{"column": "code", "rule": "unique", "message": "another row of this batch has the same value"}'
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
  "code",
  "name",
  "max_kg",
  "_errors",
  CASE
    WHEN "_errors" IS NOT NULL
    THEN LIST_VALUE("_file", "_raw", "code__text", "name__text", "max_kg__text")
  END AS "_texts"
FROM verdicts;

-- ==== Count =================================================================

-- A scan must give a row for each line. Blank rows are not records.
SELECT
  COUNT(*) AS "rows",
  COUNT("_file_number") AS "records"
FROM "reference_carriers_scanned_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  "_file_number" AS "file_number",
  COUNT(*) AS "read",
  COUNT(CASE WHEN "_errors" IS NULL THEN 1 END) AS "accepted",
  COUNT(CASE WHEN "_errors" IS NOT NULL THEN 1 END) AS "rejected"
FROM "reference_carriers_judged_${run_id}"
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
SELECT 'reference.carriers', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_loadstone"."targets" WHERE "table_name" = 'reference.carriers');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_loadstone"."targets" SET "cleared_version" = "version"
WHERE "table_name" = 'reference.carriers' AND "version" = '${version}';

CREATE SCHEMA IF NOT EXISTS "reference";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "reference"."carriers" (
  "code" VARCHAR(3),
  "name" VARCHAR(30),
  "max_kg" DECIMAL(4, 1)
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "reference"."carriers_rejects" (
  "code" VARCHAR,
  "name" VARCHAR,
  "max_kg" VARCHAR,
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
WHERE "table_name" = 'reference.carriers' AND "version" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "reference"."carriers_rejects" (
  "code", "name", "max_kg", "_run_id", "_job", "_file", "_line", "_raw", "_errors"
)
SELECT
  "_texts"[3],
  "_texts"[4],
  "_texts"[5],
  '${run_id}',
  'reference.carriers',
  "_texts"[1],
  "_line",
  "_texts"[2],
  "_errors"
FROM "reference_carriers_judged_${run_id}"
WHERE
  "_errors" IS NOT NULL;

-- Empty the target.
DELETE FROM "reference"."carriers";

-- Add the good rows.
INSERT INTO "reference"."carriers" (
  "code", "name", "max_kg"
)
SELECT
  source."code",
  source."name",
  source."max_kg"
FROM "reference_carriers_judged_${run_id}" AS source
WHERE
  source."_errors" IS NULL;

-- ==== Record and commit =====================================================

-- This run has read every file anew.
DELETE FROM "_loadstone"."files"
WHERE "project" = 'garden_shop' AND "job" = 'reference.carriers' AND "table_name" = 'reference.carriers';

-- Record each file, with the rows that it gave.
INSERT INTO "_loadstone"."files" (
  "project", "job", "table_name", "version", "run_id", "path", "content_hash", "stamp", "location"
)
VALUES (
  'garden_shop', 'reference.carriers', 'reference.carriers', '${new_version}', '${run_id}', '${path}',
  '${content_hash}', '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO "_loadstone"."loads" (
  "project", "job", "table_name", "version", "run_id", "job_hash", "watermark_column", "watermark",
  "column_paths", "rules_hash", "total_files", "total_rows", "boundary_columns"
)
VALUES (
  'garden_shop', 'reference.carriers', 'reference.carriers', '${new_version}', '${run_id}',
  '${job_hash}', '${watermark_column}', '${watermark}', '${column_paths}', '${rules_hash}',
  '${total_files}', '${total_rows}', '${boundary_columns}'
);

-- Record this run.
INSERT INTO "_loadstone"."runs" (
  "run_id", "project", "job", "status", "started_at", "seconds", "read", "loaded", "rejected",
  "filtered", "superseded", "withheld", "nulled", "flagged", "message", "reject_table",
  "reject_format", "made_rejects"
)
VALUES (
  '${run_id}', 'garden_shop', 'reference.carriers', '${status}', CAST('${started_at}' AS TIMESTAMP),
  '${seconds}', '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}',
  '${nulled}', '${flagged}', '${message}', 'reference.carriers_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP VIEW IF EXISTS "reference_carriers_landed_${run_id}";

DROP TABLE IF EXISTS "reference_carriers_judged_${run_id}";

DROP TABLE IF EXISTS "reference_carriers_scanned_${run_id}";
