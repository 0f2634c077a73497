-- merge, for duckdb. Compiled by Loadstone from jobs/merge.yml.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

-- The day's files as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY VIEW "merge_landed_${run_id}" AS
SELECT
  CASE WHEN COALESCE(c1, c2, c3) IS NOT NULL THEN 0 END AS "_file_number",
  '${file}' AS "_file",
  CAST(2 AS BIGINT) AS "_line",
  CAST(NULL AS VARCHAR) AS "_raw",
  CAST(NULL AS VARCHAR) AS "_problem",
  c1 AS "sku__text",
  c2 AS "name__text",
  c3 AS "changed__text"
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
CREATE TEMPORARY TABLE "merge_scanned_${run_id}" AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE WHEN LENGTH("sku__text") <= 20 THEN "sku__text" END AS "sku",
    "name__text" AS "name",
    CASE
      WHEN STRLEN("changed__text") = 19
      AND CAST(TRY_CAST("changed__text" AS TIMESTAMP) AS VARCHAR) = "changed__text"
      THEN TRY_CAST("changed__text" AS TIMESTAMP)
      WHEN REGEXP_FULL_MATCH(
        "changed__text",
        '[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?)?'
      )
      AND "changed__text" >= '0001'
      THEN TRY_CAST("changed__text" AS TIMESTAMP)
    END AS "changed"
  FROM "merge_landed_${run_id}"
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
            WHEN "sku__text" IS NOT NULL AND "sku" IS NULL
            THEN '{"column": "sku", "rule": "length", "message": "longer than 20 characters"}'
          END,
          CASE
            WHEN "changed__text" IS NOT NULL AND "changed" IS NULL
            THEN '{"column": "changed", "rule": "type", "message": "not a timestamp like 2024-01-31 13:45:00.123456, with no offset"}'
          END,
          CASE
            WHEN "sku__text" IS NULL
            THEN '{"column": "sku", "rule": "required", "message": "is empty, and a key cannot be"}'
          END
        ),
        ''
      )
    END AS "_failures",
    CASE
      WHEN "_problem" IS NOT NULL OR ("sku__text" IS NOT NULL AND "sku" IS NULL)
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
  "changed",
  "_fatal",
  "_errors",
  CASE WHEN "_errors" IS NOT NULL THEN LIST_VALUE("_file", "_raw", "sku__text", "changed__text") END AS "_texts"
FROM verdicts;

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "merge_judged_${run_id}" AS
SELECT * REPLACE ("_line" + rowid AS "_line")
FROM "merge_scanned_${run_id}"
WHERE "_file_number" IS NOT NULL;

-- ==== Count =================================================================

-- A scan must give a row for each line. Blank rows are not records.
SELECT
  COUNT(*) AS "rows",
  COUNT("_file_number") AS "records"
FROM "merge_scanned_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  "_file_number" AS "file_number",
  COUNT(*) AS "read",
  COUNT(CASE WHEN "_errors" IS NULL THEN 1 END) AS "accepted",
  COUNT(CASE WHEN "_errors" IS NOT NULL THEN 1 END) AS "rejected",
  MIN("_fatal") AS "fatal",
  MIN(CASE WHEN "_fatal" IS NOT NULL THEN "_line" END) AS "fatal_line"
FROM "merge_judged_${run_id}"
GROUP BY
  "_file_number";

-- The last good row of each key wins.
CREATE TEMPORARY TABLE "merge_winners_${run_id}" AS
WITH
-- Number each key's good rows, latest first.
ranked AS (
  SELECT
    "_file_number",
    "sku",
    "name",
    "changed",
    ROW_NUMBER() OVER (PARTITION BY "sku" ORDER BY "changed" DESC NULLS LAST, "_file_number" DESC, "_line" DESC) AS "_rank"
  FROM "merge_judged_${run_id}"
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
SELECT 'shop.items', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_loadstone"."targets" WHERE "table_name" = 'shop.items');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_loadstone"."targets" SET "cleared_version" = "version"
WHERE "table_name" = 'shop.items' AND "version" = '${version}';

CREATE SCHEMA IF NOT EXISTS "shop";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "shop"."items" (
  "sku" VARCHAR(20),
  "name" VARCHAR,
  "changed" TIMESTAMP
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "shop"."items_rejects" (
  "sku" VARCHAR,
  "name" VARCHAR,
  "changed" VARCHAR,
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
WHERE "table_name" = 'shop.items' AND "version" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "shop"."items_rejects" (
  "sku", "name", "changed", "_run_id", "_job", "_file", "_line", "_raw", "_errors"
)
SELECT
  "_texts"[3],
  "name",
  "_texts"[4],
  '${run_id}',
  'merge',
  "_texts"[1],
  "_line",
  "_texts"[2],
  "_errors"
FROM "merge_judged_${run_id}"
WHERE
  "_errors" IS NOT NULL;

-- The rows to write. The other good rows are superseded.
SELECT
  source."_file_number" AS "file_number",
  COUNT(*) AS "loaded"
FROM "merge_winners_${run_id}" AS source
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "shop"."items" AS target
    WHERE
      target."sku" = source."sku"
      AND CASE
        WHEN source."changed" < target."changed" OR (source."changed" IS NULL AND target."changed" IS NOT NULL)
        THEN 1
        ELSE 0
      END = 1
  )
GROUP BY
  source."_file_number";

-- Delete the keys that the source lacks. A rejected row's key is not lacking.
DELETE FROM "shop"."items" AS target
WHERE NOT EXISTS(
  SELECT
    1
  FROM "merge_judged_${run_id}" AS source
  WHERE
    target."sku" = source."sku"
);

-- Update the keys that the target has, and add the others.
MERGE INTO "shop"."items" AS target
USING "merge_winners_${run_id}" AS source
  ON target."sku" = source."sku"
WHEN MATCHED AND CASE
  WHEN source."changed" < target."changed" OR (source."changed" IS NULL AND target."changed" IS NOT NULL)
  THEN 1
  ELSE 0
END = 0 THEN UPDATE SET
  "name" = source."name",
  "changed" = source."changed"
WHEN NOT MATCHED THEN INSERT (
  "sku", "name", "changed"
) VALUES (
  source."sku", source."name", source."changed"
);

-- ==== Record and commit =====================================================

-- This run has read every file anew.
DELETE FROM "_loadstone"."files"
WHERE "project" = 'site' AND "job" = 'merge' AND "table_name" = 'shop.items';

-- Record each file, with the rows that it gave.
INSERT INTO "_loadstone"."files" (
  "project", "job", "table_name", "version", "run_id", "path", "content_hash", "stamp", "location"
)
VALUES (
  'site', 'merge', 'shop.items', '${new_version}', '${run_id}', '${path}', '${content_hash}', '${stamp}',
  '${location}'
);

-- Record what the next run must know.
INSERT INTO "_loadstone"."loads" (
  "project", "job", "table_name", "version", "run_id", "job_hash", "watermark_column", "watermark",
  "column_paths", "rules_hash", "total_files", "total_rows", "boundary_columns"
)
VALUES (
  'site', 'merge', 'shop.items', '${new_version}', '${run_id}', '${job_hash}', '${watermark_column}',
  '${watermark}', '${column_paths}', '${rules_hash}', '${total_files}', '${total_rows}',
  '${boundary_columns}'
);

-- Record this run.
INSERT INTO "_loadstone"."runs" (
  "run_id", "project", "job", "status", "started_at", "seconds", "read", "loaded", "rejected",
  "filtered", "superseded", "withheld", "nulled", "flagged", "message", "reject_table",
  "reject_format", "made_rejects"
)
VALUES (
  '${run_id}', 'site', 'merge', '${status}', CAST('${started_at}' AS TIMESTAMP), '${seconds}', '${read}',
  '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}', '${nulled}', '${flagged}',
  '${message}', 'shop.items_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP VIEW IF EXISTS "merge_judged_${run_id}";

DROP VIEW IF EXISTS "merge_landed_${run_id}";

DROP TABLE IF EXISTS "merge_winners_${run_id}";

DROP TABLE IF EXISTS "merge_scanned_${run_id}";
