-- reference.depots, for duckdb. Compiled by Loadstone from jobs/reference.yml.
-- Code lists from the old Oracle system, typed by its metadata.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

-- The day's files as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY TABLE "reference_depots_scanned_${run_id}" AS
SELECT
  CASE WHEN COALESCE(c1, c2, c3) IS NOT NULL THEN 0 END AS "_file_number",
  '${file}' AS "_file",
  CAST(2 AS BIGINT) AS "_line",
  CAST(NULL AS VARCHAR) AS "_raw",
  CAST(NULL AS VARCHAR) AS "_problem",
  c1 AS "id__text",
  c2 AS "town__text",
  c3 AS "opened__text"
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
CREATE TEMPORARY VIEW "reference_depots_landed_${run_id}" AS
SELECT * REPLACE ("_line" + rowid AS "_line")
FROM "reference_depots_scanned_${run_id}"
WHERE "_file_number" IS NOT NULL;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TEMPORARY TABLE "reference_depots_judged_${run_id}" AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN CAST(TRY_CAST("id__text" AS DECIMAL(3, 0)) AS VARCHAR) = "id__text"
      OR REGEXP_FULL_MATCH("id__text", '[+-]?([0-9]+([.]0*)?|[.]0+)')
      THEN TRY_CAST("id__text" AS DECIMAL(3, 0))
      WHEN REGEXP_FULL_MATCH("id__text", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REGEXP_REPLACE("id__text", '[.]|[eE].*', '', 'g'), '+-0') = TRIM(
        REGEXP_REPLACE(CAST(TRY_CAST("id__text" AS DECIMAL(38, 0)) AS VARCHAR), '[.]|[eE].*', '', 'g'),
        '+-0'
      )
      THEN TRY_CAST(TRY_CAST("id__text" AS DECIMAL(38, 0)) AS DECIMAL(3, 0))
    END AS "id",
    CASE WHEN LENGTH("town__text") <= 20 THEN "town__text" END AS "town",
    CASE
      WHEN STRLEN("opened__text") = 19
      AND CAST(TRY_CAST("opened__text" AS TIMESTAMP) AS VARCHAR) = "opened__text"
      THEN TRY_CAST("opened__text" AS TIMESTAMP)
      WHEN REGEXP_FULL_MATCH(
        "opened__text",
        '[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?)?'
      )
      AND "opened__text" >= '0001'
      THEN TRY_CAST("opened__text" AS TIMESTAMP)
    END AS "opened"
  FROM "reference_depots_landed_${run_id}"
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
        OR ("town__text" IS NOT NULL AND "town" IS NULL)
        OR ("opened__text" IS NOT NULL AND "opened" IS NULL)
        OR "id__text" IS NULL
        OR ("id" IS NOT NULL AND "id__copies" > 1)
        THEN CONCAT_WS(
          ', ',
          CASE
            WHEN "id__text" IS NOT NULL AND "id" IS NULL
            THEN '{"column": "id", "rule": "type", "message": "not a number that fits decimal(3,0) without rounding"}'
          END,
          CASE
            WHEN "town__text" IS NOT NULL AND "town" IS NULL
            THEN '{"column": "town", "rule": "length", "message": "longer than 20 characters"}'
          END,
          CASE
            WHEN "opened__text" IS NOT NULL AND "opened" IS NULL
            THEN '{"column": "opened", "rule": "type", "message": "not a timestamp like 2024-01-31 13:45:00.123456, with no offset"}'
          END,
          CASE
            WHEN "id__text" IS NULL
            THEN '{"column": "id", "rule": "required", "message": "is empty, but required"}'
          END,
          CASE
            WHEN "id" IS NOT NULL AND "id__copies" > 1
            THEN '{"column": "id", "rule": "unique", "message": "another row of this batch has the same value"}'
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
  "town",
  "opened",
  "_errors",
  CASE
    WHEN "_errors" IS NOT NULL
    THEN LIST_VALUE("_file", "_raw", "id__text", "town__text", "opened__text")
  END AS "_texts"
FROM verdicts;

-- ==== Count =================================================================

-- A scan must give a row for each line. Blank rows are not records.
SELECT
  COUNT(*) AS "rows",
  COUNT("_file_number") AS "records"
FROM "reference_depots_scanned_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  "_file_number" AS "file_number",
  COUNT(*) AS "read",
  COUNT(CASE WHEN "_errors" IS NULL THEN 1 END) AS "accepted",
  COUNT(CASE WHEN "_errors" IS NOT NULL THEN 1 END) AS "rejected"
FROM "reference_depots_judged_${run_id}"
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
SELECT 'reference.depots', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_loadstone"."targets" WHERE "table_name" = 'reference.depots');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_loadstone"."targets" SET "cleared_version" = "version"
WHERE "table_name" = 'reference.depots' AND "version" = '${version}';

CREATE SCHEMA IF NOT EXISTS "reference";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "reference"."depots" (
  "id" DECIMAL(3, 0),
  "town" VARCHAR(20),
  "opened" TIMESTAMP
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "reference"."depots_rejects" (
  "id" VARCHAR,
  "town" VARCHAR,
  "opened" VARCHAR,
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
WHERE "table_name" = 'reference.depots' AND "version" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "reference"."depots_rejects" (
  "id", "town", "opened", "_run_id", "_job", "_file", "_line", "_raw", "_errors"
)
SELECT
  "_texts"[3],
  "_texts"[4],
  "_texts"[5],
  '${run_id}',
  'reference.depots',
  "_texts"[1],
  "_line",
  "_texts"[2],
  "_errors"
FROM "reference_depots_judged_${run_id}"
WHERE
  "_errors" IS NOT NULL;

-- Empty the target.
DELETE FROM "reference"."depots";

-- Add the good rows.
INSERT INTO "reference"."depots" (
  "id", "town", "opened"
)
SELECT
  source."id",
  source."town",
  source."opened"
FROM "reference_depots_judged_${run_id}" AS source
WHERE
  source."_errors" IS NULL;

-- ==== Record and commit =====================================================

-- This run has read every file anew.
DELETE FROM "_loadstone"."files"
WHERE "project" = 'garden_shop' AND "job" = 'reference.depots' AND "table_name" = 'reference.depots';

-- Record each file, with the rows that it gave.
INSERT INTO "_loadstone"."files" (
  "project", "job", "table_name", "version", "run_id", "path", "content_hash", "stamp", "location"
)
VALUES (
  'garden_shop', 'reference.depots', 'reference.depots', '${new_version}', '${run_id}', '${path}',
  '${content_hash}', '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO "_loadstone"."loads" (
  "project", "job", "table_name", "version", "run_id", "job_hash", "watermark_column", "watermark",
  "column_paths", "rules_hash", "total_files", "total_rows", "boundary_columns"
)
VALUES (
  'garden_shop', 'reference.depots', 'reference.depots', '${new_version}', '${run_id}', '${job_hash}',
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
  '${run_id}', 'garden_shop', 'reference.depots', '${status}', CAST('${started_at}' AS TIMESTAMP),
  '${seconds}', '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}',
  '${nulled}', '${flagged}', '${message}', 'reference.depots_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP VIEW IF EXISTS "reference_depots_landed_${run_id}";

DROP TABLE IF EXISTS "reference_depots_judged_${run_id}";

DROP TABLE IF EXISTS "reference_depots_scanned_${run_id}";
