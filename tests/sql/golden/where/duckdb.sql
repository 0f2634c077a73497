-- where, for duckdb. Compiled by Loadstone from jobs/where.yml.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

-- Read the source as text, so that it is judged like a file.
CREATE TEMPORARY TABLE "where_landed_${run_id}" AS
SELECT
  CAST("year" AS VARCHAR) AS "year__text",
  CAST("amount" AS VARCHAR) AS "amount__text"
FROM (
  with recent as (select year, amount from shop.sales where year >= 2020)
select year, sum(amount) as amount from recent group by year
) AS source_query;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TEMPORARY TABLE "where_judged_${run_id}" AS
WITH
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    CASE
      WHEN "year__text" < '!' OR SUFFIX("year__text", ' ')
      THEN NULLIF(TRIM("year__text", ' '), '')
      ELSE "year__text"
    END AS "year__trimmed",
    CASE
      WHEN "amount__text" < '!' OR SUFFIX("amount__text", ' ')
      THEN NULLIF(TRIM("amount__text", ' '), '')
      ELSE "amount__text"
    END AS "amount__trimmed"
  FROM "where_landed_${run_id}"
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN CAST(TRY_CAST("year__trimmed" AS INTEGER) AS VARCHAR) = "year__trimmed"
      OR REGEXP_FULL_MATCH("year__trimmed", '[+-]?([0-9]+([.]0*)?|[.]0+)')
      THEN TRY_CAST("year__trimmed" AS INTEGER)
      WHEN REGEXP_FULL_MATCH("year__trimmed", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REGEXP_REPLACE("year__trimmed", '[.]|[eE].*', '', 'g'), '+-0') = TRIM(
        REGEXP_REPLACE(CAST(TRY_CAST("year__trimmed" AS DECIMAL(38, 0)) AS VARCHAR), '[.]|[eE].*', '', 'g'),
        '+-0'
      )
      THEN TRY_CAST(TRY_CAST("year__trimmed" AS DECIMAL(38, 0)) AS INTEGER)
    END AS "year",
    CASE
      WHEN CAST(TRY_CAST("amount__trimmed" AS DECIMAL(18, 2)) AS VARCHAR) = "amount__trimmed"
      OR REGEXP_FULL_MATCH("amount__trimmed", '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*)')
      THEN TRY_CAST("amount__trimmed" AS DECIMAL(18, 2))
      WHEN REGEXP_FULL_MATCH("amount__trimmed", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REGEXP_REPLACE("amount__trimmed", '[.]|[eE].*', '', 'g'), '+-0') = TRIM(
        REGEXP_REPLACE(CAST(TRY_CAST("amount__trimmed" AS DECIMAL(38, 2)) AS VARCHAR), '[.]|[eE].*', '', 'g'),
        '+-0'
      )
      THEN TRY_CAST(TRY_CAST("amount__trimmed" AS DECIMAL(38, 2)) AS DECIMAL(18, 2))
    END AS "amount"
  FROM tidied
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    NULLIF(
      CONCAT_WS(
        ', ',
        CASE
          WHEN "year__trimmed" IS NOT NULL AND "year" IS NULL
          THEN '{"column": "year", "rule": "type", "message": "not a whole number that fits integer"}'
        END,
        CASE
          WHEN "amount__trimmed" IS NOT NULL AND "amount" IS NULL
          THEN '{"column": "amount", "rule": "type", "message": "not a number that fits decimal(18,2) without rounding"}'
        END,
        CASE
          WHEN CASE WHEN ("year" >= 2020) THEN 1 ELSE 0 END = 0
          AND NOT ("year__trimmed" IS NOT NULL AND "year" IS NULL)
          THEN '{"column": null, "rule": "check", "message": "outside the rows that this job replaces, target.where: year >= 2020"}'
        END
      ),
      ''
    ) AS "_failures"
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
  "year",
  "amount",
  "_errors",
  CASE WHEN "_errors" IS NOT NULL THEN LIST_VALUE("year__text", "amount__text") END AS "_texts"
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS "records"
FROM "where_landed_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  COUNT(*) AS "read",
  COUNT(CASE WHEN "_errors" IS NULL THEN 1 END) AS "accepted",
  COUNT(CASE WHEN "_errors" IS NOT NULL THEN 1 END) AS "rejected"
FROM "where_judged_${run_id}";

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
SELECT 'shop.yearly', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_loadstone"."targets" WHERE "table_name" = 'shop.yearly');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_loadstone"."targets" SET "cleared_version" = "version"
WHERE "table_name" = 'shop.yearly' AND "version" = '${version}';

CREATE SCHEMA IF NOT EXISTS "shop";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "shop"."yearly" (
  "year" INTEGER,
  "amount" DECIMAL(18, 2)
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "shop"."yearly_rejects" (
  "year" VARCHAR,
  "amount" VARCHAR,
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
WHERE "table_name" = 'shop.yearly' AND "version" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "shop"."yearly_rejects" (
  "year", "amount", "_run_id", "_job", "_errors"
)
SELECT
  "_texts"[1],
  "_texts"[2],
  '${run_id}',
  'where',
  "_errors"
FROM "where_judged_${run_id}"
WHERE
  "_errors" IS NOT NULL;

-- Delete the rows that this job replaces.
DELETE FROM "shop"."yearly"
WHERE ("year" >= 2020);

-- Add the good rows.
INSERT INTO "shop"."yearly" (
  "year", "amount"
)
SELECT
  source."year",
  source."amount"
FROM "where_judged_${run_id}" AS source
WHERE
  source."_errors" IS NULL;

-- ==== Record and commit =====================================================

-- Record what the next run must know.
INSERT INTO "_loadstone"."loads" (
  "project", "job", "table_name", "version", "run_id", "job_hash", "watermark_column", "watermark",
  "column_paths", "rules_hash", "total_files", "total_rows", "boundary_columns"
)
VALUES (
  'site', 'where', 'shop.yearly', '${new_version}', '${run_id}', '${job_hash}', '${watermark_column}',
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
  '${run_id}', 'site', 'where', '${status}', CAST('${started_at}' AS TIMESTAMP), '${seconds}', '${read}',
  '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}', '${nulled}', '${flagged}',
  '${message}', 'shop.yearly_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS "where_judged_${run_id}";

DROP TABLE IF EXISTS "where_landed_${run_id}";
