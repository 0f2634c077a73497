-- rules, for duckdb. Compiled by Loadstone from jobs/rules.yml.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

-- The day's files as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY VIEW "rules_landed_${run_id}" AS
SELECT
  CASE WHEN COALESCE(c1, c2, c3, c4) IS NOT NULL THEN 0 END AS "_file_number",
  '${file}' AS "_file",
  CAST(2 AS BIGINT) AS "_line",
  CAST(NULL AS VARCHAR) AS "_raw",
  CAST(NULL AS VARCHAR) AS "_problem",
  c1 AS "at__text",
  c2 AS "code__text",
  c3 AS "seen__text",
  c4 AS "tags__text"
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
CREATE TEMPORARY TABLE "rules_scanned_${run_id}" AS
WITH
-- Rule 1 of source.rules: date_replace on at.
source_rule_1 AS (
  SELECT
    *,
    STRFTIME(
      CASE
        WHEN REGEXP_FULL_MATCH(
          CASE
            WHEN "at__text" < '!' OR SUFFIX("at__text", ' ')
            THEN NULLIF(TRIM("at__text", ' '), '')
            ELSE "at__text"
          END,
          '[0-9]{1,2}/[0-9]{1,2}/[0-9]{4} ([01]?[0-9]|2[0-3]):[0-5]?[0-9]:[0-5]?[0-9]'
        )
        THEN CASE
          WHEN TRY_STRPTIME(
            CASE
              WHEN "at__text" < '!' OR SUFFIX("at__text", ' ')
              THEN NULLIF(TRIM("at__text", ' '), '')
              ELSE "at__text"
            END,
            '%d/%m/%Y %H:%M:%S'
          ) >= TIMESTAMP '0001-01-01'
          THEN TRY_STRPTIME(
            CASE
              WHEN "at__text" < '!' OR SUFFIX("at__text", ' ')
              THEN NULLIF(TRIM("at__text", ' '), '')
              ELSE "at__text"
            END,
            '%d/%m/%Y %H:%M:%S'
          )
        END
      END,
      '%Y-%m-%d %H:%M:%S'
    ) AS "at__date_replace"
  FROM "rules_landed_${run_id}"
),
-- Rule 1 of rules: replace on code.
rule_1 AS (
  SELECT
    *,
    REPLACE("code__text", '-', '') AS "code__replace"
  FROM source_rule_1
),
-- Rule 2 of rules: substring on code.
rule_2 AS (
  SELECT
    *,
    SUBSTRING("code__replace", 1, 4) AS "code__substring"
  FROM rule_1
),
-- Rule 3 of rules: default on seen.
rule_3 AS (
  SELECT
    *,
    CASE WHEN ("seen__text" IS NULL) THEN STRFTIME(CURRENT_DATE, '%Y-%m-%d') ELSE "seen__text" END AS "seen__default"
  FROM rule_2
),
-- The list to unnest.
pieces_list AS (
  SELECT
    *,
    [TRIM(piece, ' ') FOR piece IN STRING_SPLIT("tags__text", ';') IF TRIM(piece, ' ') <> ''] AS "tags__pieces"
  FROM rule_3
),
-- Rule 6 of rules: a row for each piece of tags.
pieces AS (
  SELECT
    *,
    UNNEST(CASE WHEN LEN("tags__pieces") > 0 THEN "tags__pieces" ELSE [NULL] END) AS "tags__piece",
    UNNEST(RANGE(LEN("tags__pieces"))) AS "tags__position"
  FROM pieces_list
),
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    CASE
      WHEN "at__date_replace" < '!' OR SUFFIX("at__date_replace", ' ')
      THEN NULLIF(TRIM("at__date_replace", ' '), '')
      ELSE "at__date_replace"
    END AS "at__trimmed",
    CASE
      WHEN "seen__default" < '!' OR SUFFIX("seen__default", ' ')
      THEN NULLIF(TRIM("seen__default", ' '), '')
      ELSE "seen__default"
    END AS "seen__trimmed"
  FROM pieces
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN STRLEN("at__trimmed") = 19
      AND CAST(TRY_CAST("at__trimmed" AS TIMESTAMP) AS VARCHAR) = "at__trimmed"
      THEN TRY_CAST("at__trimmed" AS TIMESTAMP)
      WHEN REGEXP_FULL_MATCH(
        "at__trimmed",
        '[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?)?'
      )
      AND "at__trimmed" >= '0001'
      THEN TRY_CAST("at__trimmed" AS TIMESTAMP)
    END AS "at",
    "code__substring" AS "code",
    CASE
      WHEN STRLEN("seen__trimmed") = 10 AND CAST(TRY_CAST("seen__trimmed" AS DATE) AS VARCHAR) = "seen__trimmed"
      THEN TRY_CAST("seen__trimmed" AS DATE)
      WHEN REGEXP_FULL_MATCH("seen__trimmed", '[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]00:00(:00([.]0+)?)?)?')
      AND "seen__trimmed" >= '0001'
      THEN TRY_CAST("seen__trimmed" AS DATE)
    END AS "seen",
    CASE WHEN LENGTH("tags__piece") <= 20 THEN "tags__piece" END AS "tags"
  FROM tidied
),
-- Mark the rows to leave out. One that cannot be decided for a bad value is rejected instead.
filtered AS (
  SELECT
    *,
    CASE WHEN "_problem" IS NOT NULL THEN 0 WHEN ("code__substring" = 'test') THEN 1 ELSE 0 END AS "_filtered"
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
        WHEN ("at__text" IS NOT NULL AND "at__date_replace" IS NULL)
        OR (("code__substring" = 'stop') AND CASE WHEN ("code__substring" = 'test') THEN 1 ELSE 0 END = 0)
        OR (
          "at__trimmed" IS NOT NULL
          AND "at" IS NULL
          AND NOT ("at__text" IS NOT NULL AND "at__date_replace" IS NULL)
        )
        OR ("seen__trimmed" IS NOT NULL AND "seen" IS NULL)
        OR ("tags__piece" IS NOT NULL AND "tags" IS NULL)
        THEN CONCAT_WS(
          ', ',
          CASE
            WHEN "at__text" IS NOT NULL AND "at__date_replace" IS NULL
            THEN '{"column": "at", "rule": "rule", "message": "does not match %d/%m/%Y %H:%i:%s, the input pattern of rule 1 of source.rules"}'
          END,
          CASE
            WHEN ("code__substring" = 'stop') AND CASE WHEN ("code__substring" = 'test') THEN 1 ELSE 0 END = 0
            THEN '{"column": null, "rule": "rule", "message": "matches rule `stop marker`, which fails the job"}'
          END,
          CASE
            WHEN "at__trimmed" IS NOT NULL
            AND "at" IS NULL
            AND NOT ("at__text" IS NOT NULL AND "at__date_replace" IS NULL)
            THEN '{"column": "at", "rule": "type", "message": "not a timestamp like 2024-01-31 13:45:00.123456, with no offset"}'
          END,
          CASE
            WHEN "seen__trimmed" IS NOT NULL AND "seen" IS NULL
            THEN '{"column": "seen", "rule": "type", "message": "not a date like 2024-01-31"}'
          END,
          CASE
            WHEN "tags__piece" IS NOT NULL AND "tags" IS NULL
            THEN '{"column": "tags", "rule": "length", "message": "longer than 20 characters"}'
          END
        )
      END
    END AS "_failures",
    CASE
      WHEN ("code__substring" = 'stop') AND CASE WHEN ("code__substring" = 'test') THEN 1 ELSE 0 END = 0
      THEN 'a row matches rule `stop marker`, whose action is `fail`'
    END AS "_fatal"
  FROM filtered
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    CASE WHEN "_filtered" = 0 THEN '[' || "_failures" || ']' END AS "_errors"
  FROM checked
)
SELECT
  "_file_number",
  "_line",
  "tags__position",
  "at",
  "code",
  "seen",
  "tags",
  "_filtered",
  "_fatal",
  "_errors",
  CASE
    WHEN "_errors" IS NOT NULL
    THEN LIST_VALUE("_file", "_raw", COALESCE("at__date_replace", "at__text"), "seen__default", "tags__piece")
  END AS "_texts"
FROM verdicts;

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "rules_judged_${run_id}" AS
SELECT * REPLACE (
  "_line" + rowid - COUNT(*) FILTER ("tags__position" > 0) OVER (ROWS UNBOUNDED PRECEDING) AS "_line"
)
FROM "rules_scanned_${run_id}"
WHERE "_file_number" IS NOT NULL;

-- ==== Count =================================================================

-- A scan must give a row for each line. Blank rows are not records.
SELECT
  COUNT(*) AS "rows",
  COUNT("_file_number") AS "records"
FROM "rules_scanned_${run_id}"
WHERE
  CASE WHEN "tags__position" > 0 THEN 1 ELSE 0 END = 0;

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  "_file_number" AS "file_number",
  COUNT(*) AS "read",
  COUNT(CASE WHEN "_errors" IS NULL AND "_filtered" = 0 THEN 1 END) AS "accepted",
  COUNT(CASE WHEN COALESCE("tags__position", 0) = 0 THEN 1 END) AS "records",
  COUNT(CASE WHEN "_errors" IS NOT NULL THEN 1 END) AS "rejected",
  COUNT(CASE WHEN "_filtered" = 1 THEN 1 END) AS "filtered",
  MIN("_fatal") AS "fatal",
  MIN(CASE WHEN "_fatal" IS NOT NULL THEN "_line" END) AS "fatal_line"
FROM "rules_judged_${run_id}"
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
SELECT 'shop.tags', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_loadstone"."targets" WHERE "table_name" = 'shop.tags');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_loadstone"."targets" SET "cleared_version" = "version"
WHERE "table_name" = 'shop.tags' AND "version" = '${version}';

CREATE SCHEMA IF NOT EXISTS "shop";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "shop"."tags" (
  "at" TIMESTAMP,
  "code" VARCHAR,
  "seen" DATE,
  "tags" VARCHAR(20)
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "shop"."tags_rejects" (
  "at" VARCHAR,
  "code" VARCHAR,
  "seen" VARCHAR,
  "tags" VARCHAR,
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
WHERE "table_name" = 'shop.tags' AND "version" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "shop"."tags_rejects" (
  "at", "code", "seen", "tags", "_run_id", "_job", "_file", "_line", "_raw", "_errors"
)
SELECT
  "_texts"[3],
  "code",
  "_texts"[4],
  "_texts"[5],
  '${run_id}',
  'rules',
  "_texts"[1],
  "_line",
  "_texts"[2],
  "_errors"
FROM "rules_judged_${run_id}"
WHERE
  "_errors" IS NOT NULL;

-- Add the good rows.
INSERT INTO "shop"."tags" (
  "at", "code", "seen", "tags"
)
SELECT
  source."at",
  source."code",
  source."seen",
  source."tags"
FROM "rules_judged_${run_id}" AS source
WHERE
  source."_errors" IS NULL AND source."_filtered" = 0;

-- ==== Record and commit =====================================================

-- Record each file, with the rows that it gave.
INSERT INTO "_loadstone"."files" (
  "project", "job", "table_name", "version", "run_id", "path", "content_hash", "stamp", "location"
)
VALUES (
  'site', 'rules', 'shop.tags', '${new_version}', '${run_id}', '${path}', '${content_hash}', '${stamp}',
  '${location}'
);

-- Record what the next run must know.
INSERT INTO "_loadstone"."loads" (
  "project", "job", "table_name", "version", "run_id", "job_hash", "watermark_column", "watermark",
  "column_paths", "rules_hash", "total_files", "total_rows", "boundary_columns"
)
VALUES (
  'site', 'rules', 'shop.tags', '${new_version}', '${run_id}', '${job_hash}', '${watermark_column}',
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
  '${run_id}', 'site', 'rules', '${status}', CAST('${started_at}' AS TIMESTAMP), '${seconds}', '${read}',
  '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}', '${nulled}', '${flagged}',
  '${message}', 'shop.tags_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP VIEW IF EXISTS "rules_judged_${run_id}";

DROP VIEW IF EXISTS "rules_landed_${run_id}";

DROP TABLE IF EXISTS "rules_scanned_${run_id}";
