-- rules, for snowflake. Compiled by Loadstone from jobs/rules.yml.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS "_LOADSTONE" DEFAULT_DDL_COLLATION = '';

-- It ends with the session, and its files with it.
CREATE TEMPORARY STAGE "_LOADSTONE"."RULES_STAGE_${run_id}";

-- Upload the day's files, which were read into Parquet parts of text.
PUT 'file://${parts}' @"_LOADSTONE"."RULES_STAGE_${run_id}"
  AUTO_COMPRESS = FALSE
  OVERWRITE = TRUE;

-- Every value lands as text, with its file and line.
CREATE TEMPORARY TABLE "_LOADSTONE"."RULES_LANDED_${run_id}" (
  "_FILE_NUMBER" INTEGER,
  "_FILE" VARCHAR,
  "_LINE" BIGINT,
  "_RAW" VARCHAR,
  "_PROBLEM" VARCHAR,
  "AT__TEXT" VARCHAR,
  "CODE__TEXT" VARCHAR,
  "SEEN__TEXT" VARCHAR,
  "TAGS__TEXT" VARCHAR
);

-- NULL_IF names a text that never occurs, so that \N stays text.
COPY INTO "_LOADSTONE"."RULES_LANDED_${run_id}"
FROM (
  SELECT
    $1:"_file_number"::INTEGER,
    $1:"_file"::VARCHAR,
    $1:"_line"::BIGINT,
    $1:"_raw"::VARCHAR,
    $1:"_problem"::VARCHAR,
    $1:"at__text"::VARCHAR,
    $1:"code__text"::VARCHAR,
    $1:"seen__text"::VARCHAR,
    $1:"tags__text"::VARCHAR
  FROM @"_LOADSTONE"."RULES_STAGE_${run_id}"
)
FILE_FORMAT = (TYPE = PARQUET NULL_IF = ('\uFDD0'))
ON_ERROR = ABORT_STATEMENT
PURGE = TRUE;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TEMPORARY TABLE "_LOADSTONE"."RULES_JUDGED_${run_id}" AS
WITH
-- Rule 1 of source.rules: date_replace on at.
source_rule_1 AS (
  SELECT
    *,
    TO_VARCHAR(
      CASE
        WHEN REGEXP_LIKE(
          NULLIF(TRIM("AT__TEXT", ' '), ''),
          '[0-9]{1,2}/[0-9]{1,2}/[0-9]{4} ([01]?[0-9]|2[0-3]):[0-5]?[0-9]:[0-5]?[0-9]'
        )
        THEN CASE
          WHEN YEAR(TRY_TO_TIMESTAMP_NTZ(NULLIF(TRIM("AT__TEXT", ' '), ''), 'DD/MM/YYYY HH24:MI:SS')) > 0
          AND (
            DAY(TRY_TO_TIMESTAMP_NTZ(NULLIF(TRIM("AT__TEXT", ' '), ''), 'DD/MM/YYYY HH24:MI:SS')) > 3
            OR NOT REGEXP_LIKE(NULLIF(TRIM("AT__TEXT", ' '), ''), '(29|30|31).*')
          )
          THEN CAST(TRY_TO_TIMESTAMP_NTZ(NULLIF(TRIM("AT__TEXT", ' '), ''), 'DD/MM/YYYY HH24:MI:SS') AS TIMESTAMP_NTZ(6))
        END
      END,
      'YYYY-MM-DD HH24:MI:SS'
    ) AS "AT__DATE_REPLACE"
  FROM "_LOADSTONE"."RULES_LANDED_${run_id}"
),
-- Rule 1 of rules: replace on code.
rule_1 AS (
  SELECT
    *,
    REPLACE("CODE__TEXT", '-', '') AS "CODE__REPLACE"
  FROM source_rule_1
),
-- Rule 2 of rules: substring on code.
rule_2 AS (
  SELECT
    *,
    SUBSTRING("CODE__REPLACE", 1, 4) AS "CODE__SUBSTRING"
  FROM rule_1
),
-- Rule 3 of rules: default on seen.
rule_3 AS (
  SELECT
    *,
    CASE WHEN ("SEEN__TEXT" IS NULL) THEN TO_VARCHAR(SYSDATE(), 'YYYY-MM-DD') ELSE "SEEN__TEXT" END AS "SEEN__DEFAULT"
  FROM rule_2
),
-- Rule 6 of rules: a row for each piece of tags.
pieces AS (
  SELECT
    parent.*,
    TRIM(CAST(element.value AS VARCHAR), ' ') AS "TAGS__PIECE",
    element.index AS "TAGS__POSITION"
  FROM rule_3 AS parent,
    LATERAL FLATTEN(INPUT => FILTER(SPLIT("TAGS__TEXT", ';'), piece -> TRIM(CAST(piece AS VARCHAR), ' ') <> ''), OUTER => TRUE, MODE => 'ARRAY') AS element
),
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    NULLIF(TRIM("AT__DATE_REPLACE", ' '), '') AS "AT__TRIMMED",
    NULLIF(TRIM("SEEN__DEFAULT", ' '), '') AS "SEEN__TRIMMED"
  FROM pieces
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_LIKE(
        "AT__TRIMMED",
        '[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?)?'
      )
      AND "AT__TRIMMED" >= '0001'
      THEN CASE
        WHEN TO_VARCHAR(TRY_CAST(LEFT("AT__TRIMMED", 10) AS DATE), 'YYYY-MM-DD') = LEFT("AT__TRIMMED", 10)
        THEN TRY_CAST(LEFT("AT__TRIMMED", 26) AS TIMESTAMP_NTZ(6))
      END
    END AS "AT",
    "CODE__SUBSTRING" AS "CODE",
    CASE
      WHEN REGEXP_LIKE("SEEN__TRIMMED", '[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]00:00(:00([.]0+)?)?)?')
      AND "SEEN__TRIMMED" >= '0001'
      THEN CASE
        WHEN TO_VARCHAR(TRY_CAST(LEFT("SEEN__TRIMMED", 10) AS DATE), 'YYYY-MM-DD') = LEFT("SEEN__TRIMMED", 10)
        THEN TRY_CAST(LEFT("SEEN__TRIMMED", 10) AS DATE)
      END
    END AS "SEEN",
    CASE WHEN LENGTH("TAGS__PIECE") <= 20 THEN "TAGS__PIECE" END AS "TAGS"
  FROM tidied
),
-- Mark the rows to leave out. One that cannot be decided for a bad value is rejected instead.
filtered AS (
  SELECT
    *,
    CASE WHEN "_PROBLEM" IS NOT NULL THEN 0 WHEN ("CODE__SUBSTRING" = 'test') THEN 1 ELSE 0 END AS "_FILTERED"
  FROM converted
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    CASE
      WHEN "_PROBLEM" IS NOT NULL
      THEN '{"column": null, "rule": "malformed", "message": ' || "_PROBLEM" || '}'
      ELSE NULLIF(
        ARRAY_TO_STRING(
          ARRAY_CONSTRUCT_COMPACT(
            CASE
              WHEN "AT__TEXT" IS NOT NULL AND "AT__DATE_REPLACE" IS NULL
              THEN '{"column": "at", "rule": "rule", "message": "does not match %d/%m/%Y %H:%i:%s, the input pattern of rule 1 of source.rules"}'
            END,
            CASE
              WHEN ("CODE__SUBSTRING" = 'stop') AND CASE WHEN ("CODE__SUBSTRING" = 'test') THEN 1 ELSE 0 END = 0
              THEN '{"column": null, "rule": "rule", "message": "matches rule `stop marker`, which fails the job"}'
            END,
            CASE
              WHEN "AT__TRIMMED" IS NOT NULL
              AND "AT" IS NULL
              AND NOT ("AT__TEXT" IS NOT NULL AND "AT__DATE_REPLACE" IS NULL)
              THEN '{"column": "at", "rule": "type", "message": "not a timestamp like 2024-01-31 13:45:00.123456, with no offset"}'
            END,
            CASE
              WHEN "SEEN__TRIMMED" IS NOT NULL AND "SEEN" IS NULL
              THEN '{"column": "seen", "rule": "type", "message": "not a date like 2024-01-31"}'
            END,
            CASE
              WHEN "TAGS__PIECE" IS NOT NULL AND "TAGS" IS NULL
              THEN '{"column": "tags", "rule": "length", "message": "longer than 20 characters"}'
            END
          ),
          ', '
        ),
        ''
      )
    END AS "_FAILURES",
    CASE
      WHEN ("CODE__SUBSTRING" = 'stop') AND CASE WHEN ("CODE__SUBSTRING" = 'test') THEN 1 ELSE 0 END = 0
      THEN 'a row matches rule `stop marker`, whose action is `fail`'
    END AS "_FATAL"
  FROM filtered
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    CASE WHEN "_FILTERED" = 0 THEN '[' || "_FAILURES" || ']' END AS "_ERRORS"
  FROM checked
)
SELECT
  "_FILE_NUMBER",
  "_LINE",
  "TAGS__POSITION",
  "AT",
  "CODE",
  "SEEN",
  "TAGS",
  "_FILTERED",
  "_FATAL",
  "_ERRORS",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "_FILE" END AS "_FILE",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "_RAW" END AS "_RAW",
  CASE WHEN "_ERRORS" IS NOT NULL THEN COALESCE("AT__DATE_REPLACE", "AT__TEXT") END AS "AT__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "SEEN__DEFAULT" END AS "SEEN__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "TAGS__PIECE" END AS "TAGS__TEXT"
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS "RECORDS"
FROM "_LOADSTONE"."RULES_LANDED_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  "_FILE_NUMBER" AS "FILE_NUMBER",
  COUNT(*) AS "READ",
  COUNT(CASE WHEN "_ERRORS" IS NULL AND "_FILTERED" = 0 THEN 1 END) AS "ACCEPTED",
  COUNT(CASE WHEN COALESCE("TAGS__POSITION", 0) = 0 THEN 1 END) AS "RECORDS",
  COUNT(CASE WHEN "_ERRORS" IS NOT NULL THEN 1 END) AS "REJECTED",
  COUNT(CASE WHEN "_FILTERED" = 1 THEN 1 END) AS "FILTERED",
  MIN("_FATAL") AS "FATAL",
  MIN(CASE WHEN "_FATAL" IS NOT NULL THEN "_LINE" END) AS "FATAL_LINE"
FROM "_LOADSTONE"."RULES_JUDGED_${run_id}"
GROUP BY
  "_FILE_NUMBER";

-- ==== The ledger, which is the same for every job ===========================

CREATE SCHEMA IF NOT EXISTS "_LOADSTONE" DEFAULT_DDL_COLLATION = '';

CREATE TABLE IF NOT EXISTS "_LOADSTONE"."TARGETS" (
  "TABLE_NAME" VARCHAR(400), "VERSION" BIGINT, "CLEARED_VERSION" BIGINT
);

CREATE TABLE IF NOT EXISTS "_LOADSTONE"."LOADS" (
  "PROJECT" VARCHAR(400), "JOB" VARCHAR(400), "TABLE_NAME" VARCHAR(400), "VERSION" BIGINT,
  "RUN_ID" VARCHAR(400), "JOB_HASH" VARCHAR(400), "WATERMARK_COLUMN" VARCHAR(400),
  "WATERMARK" VARCHAR, "COLUMN_PATHS" VARCHAR, "RULES_HASH" VARCHAR(400), "TOTAL_FILES" BIGINT,
  "TOTAL_ROWS" BIGINT, "BOUNDARY_COLUMNS" VARCHAR
);

CREATE TABLE IF NOT EXISTS "_LOADSTONE"."FILES" (
  "PROJECT" VARCHAR(400), "JOB" VARCHAR(400), "TABLE_NAME" VARCHAR(400), "VERSION" BIGINT,
  "RUN_ID" VARCHAR(400), "PATH" VARCHAR(4000), "CONTENT_HASH" VARCHAR(400), "STAMP" VARCHAR(400),
  "LOCATION" VARCHAR(4000)
);

CREATE TABLE IF NOT EXISTS "_LOADSTONE"."RUNS" (
  "RUN_ID" VARCHAR(400), "PROJECT" VARCHAR(400), "JOB" VARCHAR(400), "STATUS" VARCHAR(400),
  "STARTED_AT" TIMESTAMP_NTZ(6), "SECONDS" DOUBLE, "READ" BIGINT, "LOADED" BIGINT,
  "REJECTED" BIGINT, "FILTERED" BIGINT, "SUPERSEDED" BIGINT, "WITHHELD" BIGINT, "NULLED" BIGINT,
  "FLAGGED" BIGINT, "MESSAGE" VARCHAR, "REJECT_TABLE" VARCHAR(400), "REJECT_FORMAT" INTEGER,
  "MADE_REJECTS" INTEGER
);

CREATE TABLE IF NOT EXISTS "_LOADSTONE"."BOUNDARY" (
  "PROJECT" VARCHAR(400), "JOB" VARCHAR(400), "TABLE_NAME" VARCHAR(400), "VERSION" BIGINT,
  "RUN_ID" VARCHAR(400), "FINGERPRINT" VARCHAR(400), "COPIES" BIGINT
);

CREATE TABLE IF NOT EXISTS "_LOADSTONE"."POST_SQL" (
  "PROJECT" VARCHAR(400), "JOB" VARCHAR(400), "TABLE_NAME" VARCHAR(400), "VERSION" BIGINT,
  "RUN_ID" VARCHAR(400), "VARS" VARCHAR, "ATTEMPT" INTEGER, "DONE" VARCHAR, "MESSAGE" VARCHAR
);

CREATE TABLE IF NOT EXISTS "_LOADSTONE"."FORMAT" (
  "VERSION" INTEGER
);

INSERT INTO "_LOADSTONE"."FORMAT" ("VERSION")
SELECT 2
WHERE NOT EXISTS (SELECT 1 FROM "_LOADSTONE"."FORMAT");

-- ==== Prepare ===============================================================

INSERT INTO "_LOADSTONE"."TARGETS" ("TABLE_NAME", "VERSION", "CLEARED_VERSION")
SELECT 'shop.tags', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_LOADSTONE"."TARGETS" WHERE "TABLE_NAME" = 'shop.tags');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_LOADSTONE"."TARGETS" SET "CLEARED_VERSION" = "VERSION"
WHERE "TABLE_NAME" = 'shop.tags' AND "VERSION" = '${version}';

CREATE SCHEMA IF NOT EXISTS "SHOP";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "SHOP"."TAGS" (
  "AT" TIMESTAMP_NTZ(6),
  "CODE" VARCHAR,
  "SEEN" DATE,
  "TAGS" VARCHAR(20)
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "SHOP"."TAGS_REJECTS" (
  "AT" VARCHAR,
  "CODE" VARCHAR,
  "SEEN" VARCHAR,
  "TAGS" VARCHAR,
  "_RUN_ID" VARCHAR,
  "_JOB" VARCHAR,
  "_FILE" VARCHAR,
  "_LINE" BIGINT COMMENT 'loadstone: bigint',
  "_ERRORS" VARCHAR,
  "_RAW" VARCHAR
);

-- ==== Write =================================================================

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Changes no row if another run has committed since this one began; then this one rolls back.
UPDATE "_LOADSTONE"."TARGETS" SET "VERSION" = "VERSION" + 1
WHERE "TABLE_NAME" = 'shop.tags' AND "VERSION" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "SHOP"."TAGS_REJECTS" (
  "AT", "CODE", "SEEN", "TAGS", "_RUN_ID", "_JOB", "_FILE", "_LINE", "_RAW", "_ERRORS"
)
SELECT
  "AT__TEXT",
  "CODE",
  "SEEN__TEXT",
  "TAGS__TEXT",
  '${run_id}',
  'rules',
  "_FILE",
  "_LINE",
  "_RAW",
  "_ERRORS"
FROM "_LOADSTONE"."RULES_JUDGED_${run_id}"
WHERE
  "_ERRORS" IS NOT NULL;

-- Add the good rows.
INSERT INTO "SHOP"."TAGS" (
  "AT", "CODE", "SEEN", "TAGS"
)
SELECT
  source."AT",
  source."CODE",
  source."SEEN",
  source."TAGS"
FROM "_LOADSTONE"."RULES_JUDGED_${run_id}" AS source
WHERE
  source."_ERRORS" IS NULL AND source."_FILTERED" = 0;

-- ==== Record and commit =====================================================

-- Record each file, with the rows that it gave.
INSERT INTO "_LOADSTONE"."FILES" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "PATH", "CONTENT_HASH", "STAMP", "LOCATION"
)
VALUES (
  'site', 'rules', 'shop.tags', '${new_version}', '${run_id}', '${path}', '${content_hash}', '${stamp}',
  '${location}'
);

-- Record what the next run must know.
INSERT INTO "_LOADSTONE"."LOADS" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "JOB_HASH", "WATERMARK_COLUMN", "WATERMARK",
  "COLUMN_PATHS", "RULES_HASH", "TOTAL_FILES", "TOTAL_ROWS", "BOUNDARY_COLUMNS"
)
VALUES (
  'site', 'rules', 'shop.tags', '${new_version}', '${run_id}', '${job_hash}', '${watermark_column}',
  '${watermark}', '${column_paths}', '${rules_hash}', '${total_files}', '${total_rows}',
  '${boundary_columns}'
);

-- Record this run.
INSERT INTO "_LOADSTONE"."RUNS" (
  "RUN_ID", "PROJECT", "JOB", "STATUS", "STARTED_AT", "SECONDS", "READ", "LOADED", "REJECTED",
  "FILTERED", "SUPERSEDED", "WITHHELD", "NULLED", "FLAGGED", "MESSAGE", "REJECT_TABLE",
  "REJECT_FORMAT", "MADE_REJECTS"
)
VALUES (
  '${run_id}', 'site', 'rules', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ(6)), '${seconds}',
  '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}', '${nulled}',
  '${flagged}', '${message}', 'shop.tags_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS "_LOADSTONE"."RULES_JUDGED_${run_id}";

DROP TABLE IF EXISTS "_LOADSTONE"."RULES_LANDED_${run_id}";

DROP STAGE IF EXISTS "_LOADSTONE"."RULES_STAGE_${run_id}";
