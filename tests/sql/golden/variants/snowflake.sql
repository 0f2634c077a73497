-- variants, for snowflake. Compiled by Loadstone from jobs/variants.yml.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS "_LOADSTONE" DEFAULT_DDL_COLLATION = '';

-- It ends with the session, and its files with it.
CREATE TEMPORARY STAGE "_LOADSTONE"."VARIANTS_STAGE_${run_id}";

-- Upload the day's files, which were read into Parquet parts of text.
PUT 'file://${parts}' @"_LOADSTONE"."VARIANTS_STAGE_${run_id}"
  AUTO_COMPRESS = FALSE
  OVERWRITE = TRUE;

-- Every value lands as text, with its file and line.
CREATE TEMPORARY TABLE "_LOADSTONE"."VARIANTS_LANDED_${run_id}" (
  "_FILE_NUMBER" INTEGER,
  "_FILE" VARCHAR,
  "_LINE" BIGINT,
  "_RAW" VARCHAR,
  "_PROBLEM" VARCHAR,
  "ID__TEXT" VARCHAR,
  "WHO__TEXT" VARCHAR,
  "LINES__TEXT" VARCHAR
);

-- NULL_IF names a text that never occurs, so that \N stays text.
COPY INTO "_LOADSTONE"."VARIANTS_LANDED_${run_id}"
FROM (
  SELECT
    $1:"_file_number"::INTEGER,
    $1:"_file"::VARCHAR,
    $1:"_line"::BIGINT,
    $1:"_raw"::VARCHAR,
    $1:"_problem"::VARCHAR,
    $1:"id__text"::VARCHAR,
    $1:"who__text"::VARCHAR,
    $1:"lines__text"::VARCHAR
  FROM @"_LOADSTONE"."VARIANTS_STAGE_${run_id}"
)
FILE_FORMAT = (TYPE = PARQUET NULL_IF = ('\uFDD0'))
ON_ERROR = ABORT_STATEMENT
PURGE = TRUE;

-- ==== Judge =================================================================

-- A value as text. A plain cast would keep only about ten digits of a double.
CREATE OR REPLACE TEMPORARY FUNCTION "_LOADSTONE"."EXACT_TEXT"(piece VARIANT)
RETURNS VARCHAR
AS $$
  CASE
    WHEN TYPEOF(piece) = 'DOUBLE'
    THEN CASE
      WHEN TRY_CAST(CAST(AS_DOUBLE(piece) AS VARCHAR) AS DOUBLE) = AS_DOUBLE(piece)
      THEN CAST(AS_DOUBLE(piece) AS VARCHAR)
      WHEN TRY_CAST(TO_VARCHAR(AS_DOUBLE(piece), 'FM0.00000000000000EE') AS DOUBLE) = AS_DOUBLE(piece)
      THEN TO_VARCHAR(AS_DOUBLE(piece), 'FM0.00000000000000EE')
      WHEN TRY_CAST(TO_VARCHAR(AS_DOUBLE(piece), 'FM0.000000000000000EE') AS DOUBLE) = AS_DOUBLE(piece)
      THEN TO_VARCHAR(AS_DOUBLE(piece), 'FM0.000000000000000EE')
      ELSE TO_VARCHAR(AS_DOUBLE(piece), 'FM0.0000000000000000EE')
    END
    ELSE CAST(piece AS VARCHAR)
  END
$$;

-- What kind of value a piece of a document is.
CREATE OR REPLACE TEMPORARY FUNCTION "_LOADSTONE"."JSON_KIND"(piece VARIANT)
RETURNS VARCHAR
AS $$
  CASE
    WHEN TYPEOF(piece) IN ('INTEGER', 'DECIMAL', 'DOUBLE') THEN 'number'
    WHEN TYPEOF(piece) IN ('BOOLEAN', 'ARRAY', 'OBJECT') THEN LOWER(TYPEOF(piece))
    WHEN TYPEOF(piece) = 'VARCHAR' THEN 'text'
  END
$$;

-- Convert and check every row.
CREATE TEMPORARY TABLE "_LOADSTONE"."VARIANTS_JUDGED_${run_id}" AS
WITH
-- Blank text is no document.
trimmed_who AS (
  SELECT
    *,
    NULLIF(TRIM("WHO__TEXT", ' '), '') AS "WHO__TRIMMED"
  FROM "_LOADSTONE"."VARIANTS_LANDED_${run_id}"
),
-- Read who as JSON.
opened_who AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_LIKE(
        "WHO__TRIMMED" || ',',
        '([[{[:space:]]*("([^"\\\\]|\\\\["\\\\/bfnrtu])*"\\s*:|("([^"\\\\]|\\\\["\\\\/bfnrtu])*"|-?(0|[1-9][0-9]*)([.][0-9]+)?([eE][+-]?[0-9]+)?|true|false|null|[[{]\\s*[]}])[]}[:space:]]*,))+'
      )
      THEN TRY_PARSE_JSON("WHO__TRIMMED", 'd')
    END AS "WHO__DOCUMENT"
  FROM trimmed_who
),
-- Pick the values inside who.
picked_who AS (
  SELECT
    *,
    "_LOADSTONE"."EXACT_TEXT"("WHO__DOCUMENT"['name']) AS "WHO_NAME__LEAF",
    "_LOADSTONE"."JSON_KIND"("WHO__DOCUMENT"['name']) AS "WHO_NAME__KIND",
    "_LOADSTONE"."EXACT_TEXT"("WHO__DOCUMENT"['ref']) AS "WHO_REF__LEAF",
    "_LOADSTONE"."JSON_KIND"("WHO__DOCUMENT"['ref']) AS "WHO_REF__KIND",
    TO_JSON(STRIP_NULL_VALUE("WHO__DOCUMENT"['odd.key'])) AS "WHO_ODD_KEY__JSON",
    "_LOADSTONE"."EXACT_TEXT"("WHO__DOCUMENT"['odd.key'][0]) AS "WHO_ODD_KEY_0__LEAF",
    "_LOADSTONE"."JSON_KIND"("WHO__DOCUMENT") AS "WHO__KIND"
  FROM opened_who
),
-- Blank text is no document.
trimmed_lines AS (
  SELECT
    *,
    NULLIF(TRIM("LINES__TEXT", ' '), '') AS "LINES__TRIMMED"
  FROM picked_who
),
-- Read lines as JSON.
opened_lines AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_LIKE(
        "LINES__TRIMMED" || ',',
        '([[{[:space:]]*("([^"\\\\]|\\\\["\\\\/bfnrtu])*"\\s*:|("([^"\\\\]|\\\\["\\\\/bfnrtu])*"|-?(0|[1-9][0-9]*)([.][0-9]+)?([eE][+-]?[0-9]+)?|true|false|null|[[{]\\s*[]}])[]}[:space:]]*,))+'
      )
      THEN TRY_PARSE_JSON("LINES__TRIMMED", 'd')
    END AS "LINES__DOCUMENT"
  FROM trimmed_lines
),
-- Pick the values inside lines.
picked_lines AS (
  SELECT
    *,
    "_LOADSTONE"."JSON_KIND"("LINES__DOCUMENT") AS "LINES__KIND"
  FROM opened_lines
),
-- A row for each element of lines; a row with none stays.
exploded_lines AS (
  SELECT
    parent.*,
    element.value AS "LINES__ITEM",
    element.index AS "LINES__POSITION"
  FROM picked_lines AS parent,
    LATERAL FLATTEN(INPUT => "LINES__DOCUMENT", OUTER => TRUE, MODE => 'ARRAY') AS element
),
-- Pick the values inside lines[*].
picked_each_lines AS (
  SELECT
    *,
    "_LOADSTONE"."EXACT_TEXT"("LINES__ITEM"['sku']) AS "LINES_SKU__LEAF",
    "_LOADSTONE"."JSON_KIND"("LINES__ITEM"['sku']) AS "LINES_SKU__KIND",
    "_LOADSTONE"."JSON_KIND"("LINES__ITEM") AS "LINES_ITEM__KIND",
    "_LOADSTONE"."JSON_KIND"("LINES__ITEM"['lots']) AS "LINES_LOTS__KIND"
  FROM exploded_lines
),
-- A row for each element of lines[*].lots; a row with none stays.
exploded_lots AS (
  SELECT
    parent.*,
    element.value AS "LOTS__ITEM",
    element.index AS "LOTS__POSITION"
  FROM picked_each_lines AS parent,
    LATERAL FLATTEN(INPUT => "LINES__ITEM"['lots'], OUTER => TRUE, MODE => 'ARRAY') AS element
),
-- Pick the values inside lines[*].lots[*].
picked_each_lots AS (
  SELECT
    *,
    "_LOADSTONE"."EXACT_TEXT"("LOTS__ITEM") AS "LINES_LOTS_ITEM__LEAF",
    "_LOADSTONE"."JSON_KIND"("LOTS__ITEM") AS "LINES_LOTS_ITEM__KIND"
  FROM exploded_lots
),
-- Each kind of value fills only its own column.
leaves AS (
  SELECT
    *,
    CASE WHEN "WHO_NAME__KIND" IN ('number', 'text', 'boolean') THEN "WHO_NAME__LEAF" END AS "WHO_NAME__PICKED",
    CASE WHEN "WHO_REF__KIND" = 'number' THEN "WHO_REF__LEAF" END AS "WHO_REF_NUMBER__PICKED",
    CASE WHEN "WHO_REF__KIND" = 'text' THEN "WHO_REF__LEAF" END AS "WHO_REF_TEXT__PICKED",
    CASE WHEN "LINES_SKU__KIND" IN ('number', 'text', 'boolean') THEN "LINES_SKU__LEAF" END AS "LINES_SKU__PICKED",
    CASE WHEN "LINES_LOTS_ITEM__KIND" = 'number' THEN "LINES_LOTS_ITEM__LEAF" END AS "LINES_LOTS_VALUE__PICKED"
  FROM picked_each_lots
),
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    NULLIF(TRIM("ID__TEXT", ' '), '') AS "ID__TRIMMED"
  FROM leaves
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN (
        REGEXP_LIKE("ID__TRIMMED", '[+-]?([0-9]+([.]0*)?|[.]0+)')
        OR (
          REGEXP_LIKE("ID__TRIMMED", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
          AND TRIM(REPLACE(SPLIT_PART(UPPER("ID__TRIMMED"), 'E', 1), '.', ''), ' +-0') = TRIM(
            REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST("ID__TRIMMED" AS BIGINT) AS VARCHAR)), 'E', 1), '.', ''),
            ' +-0'
          )
        )
      )
      AND TRY_CAST("ID__TRIMMED" AS BIGINT) BETWEEN -9223372036854775808 AND 9223372036854775807
      THEN TRY_CAST("ID__TRIMMED" AS BIGINT)
    END AS "ID",
    "WHO_NAME__PICKED" AS "WHO_NAME",
    CASE
      WHEN (
        REGEXP_LIKE("WHO_REF_NUMBER__PICKED", '[+-]?([0-9]+([.]0*)?|[.]0+)')
        OR (
          REGEXP_LIKE("WHO_REF_NUMBER__PICKED", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
          AND TRIM(REPLACE(SPLIT_PART(UPPER("WHO_REF_NUMBER__PICKED"), 'E', 1), '.', ''), ' +-0') = TRIM(
            REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST("WHO_REF_NUMBER__PICKED" AS BIGINT) AS VARCHAR)), 'E', 1), '.', ''),
            ' +-0'
          )
        )
      )
      AND TRY_CAST("WHO_REF_NUMBER__PICKED" AS BIGINT) BETWEEN -9223372036854775808 AND 9223372036854775807
      THEN TRY_CAST("WHO_REF_NUMBER__PICKED" AS BIGINT)
    END AS "WHO_REF_NUMBER",
    "WHO_REF_TEXT__PICKED" AS "WHO_REF_TEXT",
    STRIP_NULL_VALUE(
      CASE
        WHEN REGEXP_LIKE(
          "WHO_ODD_KEY__JSON" || ',',
          '([[{[:space:]]*("([^"\\\\]|\\\\["\\\\/bfnrtu])*"\\s*:|("([^"\\\\]|\\\\["\\\\/bfnrtu])*"|-?(0|[1-9][0-9]*)([.][0-9]+)?([eE][+-]?[0-9]+)?|true|false|null|[[{]\\s*[]}])[]}[:space:]]*,))+'
        )
        THEN TRY_PARSE_JSON("WHO_ODD_KEY__JSON", 'd')
      END
    ) AS "WHO_ODD_KEY",
    "LINES__POSITION" AS "LINES_INDEX",
    "LINES_SKU__PICKED" AS "LINES_SKU",
    "LOTS__POSITION" AS "LINES_LOTS_INDEX",
    CASE
      WHEN (
        REGEXP_LIKE("LINES_LOTS_VALUE__PICKED", '[+-]?([0-9]+([.]0*)?|[.]0+)')
        OR (
          REGEXP_LIKE("LINES_LOTS_VALUE__PICKED", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
          AND TRIM(REPLACE(SPLIT_PART(UPPER("LINES_LOTS_VALUE__PICKED"), 'E', 1), '.', ''), ' +-0') = TRIM(
            REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST("LINES_LOTS_VALUE__PICKED" AS BIGINT) AS VARCHAR)), 'E', 1), '.', ''),
            ' +-0'
          )
        )
      )
      AND TRY_CAST("LINES_LOTS_VALUE__PICKED" AS BIGINT) BETWEEN -9223372036854775808 AND 9223372036854775807
      THEN TRY_CAST("LINES_LOTS_VALUE__PICKED" AS BIGINT)
    END AS "LINES_LOTS_VALUE",
    "WHO_ODD_KEY_0__LEAF" AS "FIRST_TAG"
  FROM tidied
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
              WHEN "WHO_NAME__KIND" IN ('object', 'array')
              THEN '{"column": "who_name", "rule": "type", "message": "who.name is an object or array, where a single value was expected; raise flatten.sample, or list the column with type: variant"}'
            END,
            CASE
              WHEN "LINES_SKU__KIND" IN ('object', 'array')
              THEN '{"column": "lines_sku", "rule": "type", "message": "lines[*].sku is an object or array, where a single value was expected; raise flatten.sample, or list the column with type: variant"}'
            END,
            CASE
              WHEN "LINES_LOTS_ITEM__KIND" <> 'number'
              THEN '{"column": "lines_lots_value", "rule": "type", "message": "lines[*].lots[*] is not a number; to take any single value, list the column with type: text"}'
            END,
            CASE
              WHEN "WHO_REF__KIND" NOT IN ('number', 'text')
              THEN '{"column": "who_ref", "rule": "type", "message": "who.ref is not a number or a string; for a column of its kind, raise flatten.sample"}'
            END,
            CASE
              WHEN "WHO__KIND" <> 'object'
              THEN '{"column": "who", "rule": "type", "message": "who is not an object; for a column of its kind, raise flatten.sample"}'
            END,
            CASE
              WHEN "LINES__KIND" <> 'array'
              THEN '{"column": "lines", "rule": "type", "message": "lines is not an array; for a column of its kind, raise flatten.sample"}'
            END,
            CASE
              WHEN "LINES_ITEM__KIND" <> 'object'
              THEN '{"column": "lines", "rule": "type", "message": "lines[*] is not an object; for a column of its kind, raise flatten.sample"}'
            END,
            CASE
              WHEN "LINES_LOTS__KIND" <> 'array'
              THEN '{"column": "lines_lots", "rule": "type", "message": "lines[*].lots is not an array; for a column of its kind, raise flatten.sample"}'
            END,
            CASE
              WHEN "WHO__TRIMMED" IS NOT NULL AND "WHO__DOCUMENT" IS NULL
              THEN '{"column": "who", "rule": "type", "message": "not valid JSON"}'
            END,
            CASE
              WHEN "LINES__TRIMMED" IS NOT NULL AND "LINES__DOCUMENT" IS NULL
              THEN '{"column": "lines", "rule": "type", "message": "not valid JSON"}'
            END,
            CASE
              WHEN "ID__TRIMMED" IS NOT NULL AND "ID" IS NULL
              THEN '{"column": "id", "rule": "type", "message": "not a whole number that fits bigint"}'
            END,
            CASE
              WHEN "WHO_REF_NUMBER__PICKED" IS NOT NULL AND "WHO_REF_NUMBER" IS NULL
              THEN '{"column": "who_ref_number", "rule": "type", "message": "not a whole number that fits bigint"}'
            END,
            CASE
              WHEN "WHO_ODD_KEY__JSON" IS NOT NULL AND "WHO_ODD_KEY" IS NULL
              THEN '{"column": "who_odd_key", "rule": "type", "message": "not valid JSON"}'
            END,
            CASE
              WHEN "LINES_LOTS_VALUE__PICKED" IS NOT NULL AND "LINES_LOTS_VALUE" IS NULL
              THEN '{"column": "lines_lots_value", "rule": "type", "message": "not a whole number that fits bigint"}'
            END
          ),
          ', '
        ),
        ''
      )
    END AS "_FAILURES"
  FROM converted
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    '[' || "_FAILURES" || ']' AS "_ERRORS"
  FROM checked
)
SELECT
  "_FILE_NUMBER",
  "_LINE",
  "LINES__POSITION",
  "LOTS__POSITION",
  "ID",
  "WHO_NAME",
  "WHO_REF_NUMBER",
  "WHO_REF_TEXT",
  "WHO_ODD_KEY",
  "LINES_INDEX",
  "LINES_SKU",
  "LINES_LOTS_INDEX",
  "LINES_LOTS_VALUE",
  "FIRST_TAG",
  "_ERRORS",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "_FILE" END AS "_FILE",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "_RAW" END AS "_RAW",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "ID__TEXT" END AS "ID__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN COALESCE("WHO_NAME__PICKED", "WHO_NAME__LEAF") END AS "WHO_NAME__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "WHO_REF_NUMBER__PICKED" END AS "WHO_REF_NUMBER__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "WHO_ODD_KEY__JSON" END AS "WHO_ODD_KEY__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN CAST("LINES__POSITION" AS VARCHAR) END AS "LINES_INDEX__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN COALESCE("LINES_SKU__PICKED", "LINES_SKU__LEAF") END AS "LINES_SKU__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN CAST("LOTS__POSITION" AS VARCHAR) END AS "LINES_LOTS_INDEX__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN COALESCE("LINES_LOTS_VALUE__PICKED", "LINES_LOTS_ITEM__LEAF") END AS "LINES_LOTS_VALUE__TEXT"
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS "RECORDS"
FROM "_LOADSTONE"."VARIANTS_LANDED_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  "_FILE_NUMBER" AS "FILE_NUMBER",
  COUNT(*) AS "READ",
  COUNT(CASE WHEN "_ERRORS" IS NULL THEN 1 END) AS "ACCEPTED",
  COUNT(CASE WHEN COALESCE("LINES__POSITION", 0) = 0 AND COALESCE("LOTS__POSITION", 0) = 0 THEN 1 END) AS "RECORDS",
  COUNT(CASE WHEN "_ERRORS" IS NOT NULL THEN 1 END) AS "REJECTED"
FROM "_LOADSTONE"."VARIANTS_JUDGED_${run_id}"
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
SELECT 'shop.lots', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_LOADSTONE"."TARGETS" WHERE "TABLE_NAME" = 'shop.lots');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_LOADSTONE"."TARGETS" SET "CLEARED_VERSION" = "VERSION"
WHERE "TABLE_NAME" = 'shop.lots' AND "VERSION" = '${version}';

CREATE SCHEMA IF NOT EXISTS "SHOP";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "SHOP"."LOTS" (
  "ID" BIGINT COMMENT 'loadstone: bigint',
  "WHO_NAME" VARCHAR,
  "WHO_REF_NUMBER" BIGINT COMMENT 'loadstone: bigint',
  "WHO_REF_TEXT" VARCHAR,
  "WHO_ODD_KEY" VARIANT,
  "LINES_INDEX" BIGINT COMMENT 'loadstone: bigint',
  "LINES_SKU" VARCHAR,
  "LINES_LOTS_INDEX" BIGINT COMMENT 'loadstone: bigint',
  "LINES_LOTS_VALUE" BIGINT COMMENT 'loadstone: bigint',
  "FIRST_TAG" VARCHAR
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "SHOP"."LOTS_REJECTS" (
  "ID" VARCHAR,
  "WHO_NAME" VARCHAR,
  "WHO_REF_NUMBER" VARCHAR,
  "WHO_REF_TEXT" VARCHAR,
  "WHO_ODD_KEY" VARCHAR,
  "LINES_INDEX" VARCHAR,
  "LINES_SKU" VARCHAR,
  "LINES_LOTS_INDEX" VARCHAR,
  "LINES_LOTS_VALUE" VARCHAR,
  "FIRST_TAG" VARCHAR,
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
WHERE "TABLE_NAME" = 'shop.lots' AND "VERSION" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "SHOP"."LOTS_REJECTS" (
  "ID", "WHO_NAME", "WHO_REF_NUMBER", "WHO_REF_TEXT", "WHO_ODD_KEY", "LINES_INDEX", "LINES_SKU",
  "LINES_LOTS_INDEX", "LINES_LOTS_VALUE", "FIRST_TAG", "_RUN_ID", "_JOB", "_FILE", "_LINE", "_RAW",
  "_ERRORS"
)
SELECT
  "ID__TEXT",
  "WHO_NAME__TEXT",
  "WHO_REF_NUMBER__TEXT",
  "WHO_REF_TEXT",
  "WHO_ODD_KEY__TEXT",
  "LINES_INDEX__TEXT",
  "LINES_SKU__TEXT",
  "LINES_LOTS_INDEX__TEXT",
  "LINES_LOTS_VALUE__TEXT",
  "FIRST_TAG",
  '${run_id}',
  'variants',
  "_FILE",
  "_LINE",
  "_RAW",
  "_ERRORS"
FROM "_LOADSTONE"."VARIANTS_JUDGED_${run_id}"
WHERE
  "_ERRORS" IS NOT NULL;

-- Add the good rows.
INSERT INTO "SHOP"."LOTS" (
  "ID", "WHO_NAME", "WHO_REF_NUMBER", "WHO_REF_TEXT", "WHO_ODD_KEY", "LINES_INDEX", "LINES_SKU",
  "LINES_LOTS_INDEX", "LINES_LOTS_VALUE", "FIRST_TAG"
)
SELECT
  source."ID",
  source."WHO_NAME",
  source."WHO_REF_NUMBER",
  source."WHO_REF_TEXT",
  source."WHO_ODD_KEY",
  source."LINES_INDEX",
  source."LINES_SKU",
  source."LINES_LOTS_INDEX",
  source."LINES_LOTS_VALUE",
  source."FIRST_TAG"
FROM "_LOADSTONE"."VARIANTS_JUDGED_${run_id}" AS source
WHERE
  source."_ERRORS" IS NULL;

-- ==== Record and commit =====================================================

-- Record each file, with the rows that it gave.
INSERT INTO "_LOADSTONE"."FILES" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "PATH", "CONTENT_HASH", "STAMP", "LOCATION"
)
VALUES (
  'site', 'variants', 'shop.lots', '${new_version}', '${run_id}', '${path}', '${content_hash}',
  '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO "_LOADSTONE"."LOADS" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "JOB_HASH", "WATERMARK_COLUMN", "WATERMARK",
  "COLUMN_PATHS", "RULES_HASH", "TOTAL_FILES", "TOTAL_ROWS", "BOUNDARY_COLUMNS"
)
VALUES (
  'site', 'variants', 'shop.lots', '${new_version}', '${run_id}', '${job_hash}', '${watermark_column}',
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
  '${run_id}', 'site', 'variants', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ(6)), '${seconds}',
  '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}', '${nulled}',
  '${flagged}', '${message}', 'shop.lots_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS "_LOADSTONE"."VARIANTS_JUDGED_${run_id}";

DROP TABLE IF EXISTS "_LOADSTONE"."VARIANTS_LANDED_${run_id}";

DROP STAGE IF EXISTS "_LOADSTONE"."VARIANTS_STAGE_${run_id}";
