-- variants, for duckdb. Compiled by Loadstone from jobs/variants.yml.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

-- The day's files as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY VIEW "variants_landed_${run_id}" AS
SELECT
  CAST(cells[1] AS INTEGER) AS "_file_number",
  '${file}' AS "_file",
  CAST(cells[2] AS BIGINT) AS "_line",
  cells[3] AS "_raw",
  cells[4] AS "_problem",
  cells[5] AS "id__text",
  cells[6] AS "who__text",
  cells[7] AS "lines__text"
FROM read_json(
  ['${staged_part}'],
  columns = {cells: 'VARCHAR[]'}, format = 'newline_delimited', records = false,
  maximum_object_size = 1048576, hive_partitioning = false
)
UNION ALL
SELECT
  CASE
    WHEN COALESCE(CAST(c1 AS VARCHAR), CAST(c2 AS VARCHAR), CAST(c3 AS VARCHAR)) IS NOT NULL
    THEN 0
  END AS "_file_number",
  '${file}' AS "_file",
  CAST(1 AS BIGINT) AS "_line",
  CAST(NULL AS VARCHAR) AS "_raw",
  CAST(NULL AS VARCHAR) AS "_problem",
  CAST(c1 AS VARCHAR) AS "id__text",
  CAST(c2 AS VARCHAR) AS "who__text",
  CAST(c3 AS VARCHAR) AS "lines__text"
FROM read_json(
  ['${file}'],
  columns = {"id": 'VARCHAR', "who": 'JSON', "lines": 'JSON'},
  format = 'newline_delimited', records = true, hive_partitioning = false, compression = 'uncompressed'
) AS lines (c1, c2, c3);

-- ==== Judge =================================================================

-- NULL unless it is JSON. Numbers that DuckDB would respell travel as marked strings.
CREATE OR REPLACE TEMPORARY MACRO json_document(text) AS CASE
  WHEN NOT JSON_VALID(text) THEN NULL
  -- Most documents stop here: strict JSON with no space around it, and no number such as 1.50, 1e2 or -0.
  WHEN NOT REGEXP_MATCHES(
    text,
    '^\s|\s$|^(?:[^"]|"(?:[^"\\]|\\.)*")*(,\s*[\]}]|(?i:nan|inf)|[0-9.]{17}|[0-9][eE]|\.[0-9]+0\b|\.0000|-0([^.]|$))'
  ) THEN text
  -- JSON_VALID takes trailing commas, NaN and Infinity.
  WHEN REGEXP_MATCHES(text, '^(?:[^"]|"(?:[^"\\]|\\.)*")*(,\s*[\]}]|(?i:nan|inf))') THEN NULL
  ELSE REPLACE(
    REGEXP_REPLACE(
      TRIM(text, E' \t\r\n'),
      '((?:[^"0-9-]|"(?:[^"\\]|\\.)*")*)([0-9-][0-9.eE+-]*|$)', '\1"' || CHR(64978) || '\2"', 'g'
    ),
    '"' || CHR(64978) || '"',
    ''
  )
END;

-- What kind of value a piece of a document is.
CREATE OR REPLACE TEMPORARY MACRO json_kind(piece) AS CASE
  WHEN PREFIX(piece, '"') THEN IF(PREFIX(piece, '"' || CHR(64978)), 'number', 'text')
  WHEN ASCII(piece) <= ASCII('9') THEN 'number'
  WHEN PREFIX(piece, '{') THEN 'object'
  WHEN PREFIX(piece, '[') THEN 'array'
  WHEN NOT PREFIX(piece, 'null') THEN 'boolean'
END;

-- A piece of a document as JSON, with its marked numbers restored.
CREATE OR REPLACE TEMPORARY MACRO json_source(piece) AS CASE
  WHEN CONTAINS(piece, CHR(64978)) THEN REGEXP_REPLACE(piece, '"' || CHR(64978) || '([^"]*)"', '\1', 'g')
  ELSE NULLIF(CAST(piece AS VARCHAR), 'null')
END;

-- A string's content, a number's digits, or a container's JSON.
CREATE OR REPLACE TEMPORARY MACRO json_text(piece) AS CASE
  WHEN PREFIX(piece, '"') AND NOT PREFIX(piece, '"' || CHR(64978)) THEN piece ->> '$'
  ELSE json_source(piece)
END;

-- Convert and check every row.
CREATE TEMPORARY TABLE "variants_scanned_${run_id}" AS
WITH
-- Blank text is no document.
trimmed_who AS (
  SELECT
    *,
    CASE
      WHEN "who__text" < '!' OR SUFFIX("who__text", ' ')
      THEN NULLIF(TRIM("who__text", ' '), '')
      ELSE "who__text"
    END AS "who__trimmed"
  FROM "variants_landed_${run_id}"
),
-- Read who as JSON.
opened_who AS (
  SELECT
    *,
    json_document("who__trimmed") AS "who__document"
  FROM trimmed_who
),
-- One call for all paths, so one parse.
picked_who_paths AS (
  SELECT
    *,
    JSON_EXTRACT("who__document", LIST_VALUE('$.name', '$.ref', '/odd.key', '/odd.key/0')) AS "who__document_pieces"
  FROM opened_who
),
-- Pick the values inside who.
picked_who AS (
  SELECT
    *,
    json_text("who__document_pieces"[1]) AS "who_name__leaf",
    json_kind("who__document_pieces"[1]) AS "who_name__kind",
    json_text("who__document_pieces"[2]) AS "who_ref__leaf",
    json_kind("who__document_pieces"[2]) AS "who_ref__kind",
    json_source("who__document_pieces"[3]) AS "who_odd_key__json",
    json_text("who__document_pieces"[4]) AS "who_odd_key_0__leaf",
    json_kind("who__document") AS "who__kind"
  FROM picked_who_paths
),
-- Blank text is no document.
trimmed_lines AS (
  SELECT
    *,
    CASE
      WHEN "lines__text" < '!' OR SUFFIX("lines__text", ' ')
      THEN NULLIF(TRIM("lines__text", ' '), '')
      ELSE "lines__text"
    END AS "lines__trimmed"
  FROM picked_who
),
-- Read lines as JSON.
opened_lines AS (
  SELECT
    *,
    json_document("lines__trimmed") AS "lines__document"
  FROM trimmed_lines
),
-- Pick the values inside lines.
picked_lines AS (
  SELECT
    *,
    json_kind("lines__document") AS "lines__kind"
  FROM opened_lines
),
-- The list to unnest.
exploded_lines_list AS (
  SELECT
    *,
    JSON_EXTRACT("lines__document", '$[*]') AS "lines__items"
  FROM picked_lines
),
-- A row for each element of lines; a row with none stays.
exploded_lines AS (
  SELECT
    *,
    UNNEST(CASE WHEN LEN("lines__items") > 0 THEN "lines__items" ELSE [NULL] END) AS "lines__item",
    UNNEST(RANGE(LEN("lines__items"))) AS "lines__position"
  FROM exploded_lines_list
),
-- One call for all paths, so one parse.
picked_each_lines_paths AS (
  SELECT
    *,
    JSON_EXTRACT("lines__item", LIST_VALUE('$.sku', '$.lots')) AS "lines__item_pieces"
  FROM exploded_lines
),
-- Pick the values inside lines[*].
picked_each_lines AS (
  SELECT
    *,
    json_text("lines__item_pieces"[1]) AS "lines_sku__leaf",
    json_kind("lines__item_pieces"[1]) AS "lines_sku__kind",
    json_kind("lines__item") AS "lines_item__kind",
    json_kind("lines__item_pieces"[2]) AS "lines_lots__kind"
  FROM picked_each_lines_paths
),
-- The list to unnest.
exploded_lots_list AS (
  SELECT
    *,
    JSON_EXTRACT("lines__item", '$.lots[*]') AS "lots__items"
  FROM picked_each_lines
),
-- A row for each element of lines[*].lots; a row with none stays.
exploded_lots AS (
  SELECT
    *,
    UNNEST(CASE WHEN LEN("lots__items") > 0 THEN "lots__items" ELSE [NULL] END) AS "lots__item",
    UNNEST(RANGE(LEN("lots__items"))) AS "lots__position"
  FROM exploded_lots_list
),
-- Pick the values inside lines[*].lots[*].
picked_each_lots AS (
  SELECT
    *,
    json_text("lots__item") AS "lines_lots_item__leaf",
    json_kind("lots__item") AS "lines_lots_item__kind"
  FROM exploded_lots
),
-- Each kind of value fills only its own column.
leaves AS (
  SELECT
    *,
    CASE WHEN "who_name__kind" IN ('number', 'text', 'boolean') THEN "who_name__leaf" END AS "who_name__picked",
    CASE WHEN "who_ref__kind" = 'number' THEN "who_ref__leaf" END AS "who_ref_number__picked",
    CASE WHEN "who_ref__kind" = 'text' THEN "who_ref__leaf" END AS "who_ref_text__picked",
    CASE WHEN "lines_sku__kind" IN ('number', 'text', 'boolean') THEN "lines_sku__leaf" END AS "lines_sku__picked",
    CASE WHEN "lines_lots_item__kind" = 'number' THEN "lines_lots_item__leaf" END AS "lines_lots_value__picked"
  FROM picked_each_lots
),
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    CASE
      WHEN "id__text" < '!' OR SUFFIX("id__text", ' ')
      THEN NULLIF(TRIM("id__text", ' '), '')
      ELSE "id__text"
    END AS "id__trimmed"
  FROM leaves
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN CAST(TRY_CAST("id__trimmed" AS BIGINT) AS VARCHAR) = "id__trimmed"
      OR REGEXP_FULL_MATCH("id__trimmed", '[+-]?([0-9]+([.]0*)?|[.]0+)')
      THEN TRY_CAST("id__trimmed" AS BIGINT)
      WHEN REGEXP_FULL_MATCH("id__trimmed", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REGEXP_REPLACE("id__trimmed", '[.]|[eE].*', '', 'g'), '+-0') = TRIM(
        REGEXP_REPLACE(CAST(TRY_CAST("id__trimmed" AS DECIMAL(38, 0)) AS VARCHAR), '[.]|[eE].*', '', 'g'),
        '+-0'
      )
      THEN TRY_CAST(TRY_CAST("id__trimmed" AS DECIMAL(38, 0)) AS BIGINT)
    END AS "id",
    "who_name__picked" AS "who_name",
    CASE
      WHEN CAST(TRY_CAST("who_ref_number__picked" AS BIGINT) AS VARCHAR) = "who_ref_number__picked"
      OR REGEXP_FULL_MATCH("who_ref_number__picked", '[+-]?([0-9]+([.]0*)?|[.]0+)')
      THEN TRY_CAST("who_ref_number__picked" AS BIGINT)
      WHEN REGEXP_FULL_MATCH("who_ref_number__picked", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REGEXP_REPLACE("who_ref_number__picked", '[.]|[eE].*', '', 'g'), '+-0') = TRIM(
        REGEXP_REPLACE(CAST(TRY_CAST("who_ref_number__picked" AS DECIMAL(38, 0)) AS VARCHAR), '[.]|[eE].*', '', 'g'),
        '+-0'
      )
      THEN TRY_CAST(TRY_CAST("who_ref_number__picked" AS DECIMAL(38, 0)) AS BIGINT)
    END AS "who_ref_number",
    "who_ref_text__picked" AS "who_ref_text",
    CAST("who_odd_key__json" AS JSON) AS "who_odd_key",
    "lines__position" AS "lines_index",
    "lines_sku__picked" AS "lines_sku",
    "lots__position" AS "lines_lots_index",
    CASE
      WHEN CAST(TRY_CAST("lines_lots_value__picked" AS BIGINT) AS VARCHAR) = "lines_lots_value__picked"
      OR REGEXP_FULL_MATCH("lines_lots_value__picked", '[+-]?([0-9]+([.]0*)?|[.]0+)')
      THEN TRY_CAST("lines_lots_value__picked" AS BIGINT)
      WHEN REGEXP_FULL_MATCH("lines_lots_value__picked", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REGEXP_REPLACE("lines_lots_value__picked", '[.]|[eE].*', '', 'g'), '+-0') = TRIM(
        REGEXP_REPLACE(CAST(TRY_CAST("lines_lots_value__picked" AS DECIMAL(38, 0)) AS VARCHAR), '[.]|[eE].*', '', 'g'),
        '+-0'
      )
      THEN TRY_CAST(TRY_CAST("lines_lots_value__picked" AS DECIMAL(38, 0)) AS BIGINT)
    END AS "lines_lots_value",
    "who_odd_key_0__leaf" AS "first_tag"
  FROM tidied
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    CASE
      WHEN "_problem" IS NOT NULL
      THEN '{"column": null, "rule": "malformed", "message": ' || "_problem" || '}'
      ELSE CASE
        WHEN "who_name__kind" IN ('object', 'array')
        OR "lines_sku__kind" IN ('object', 'array')
        OR "lines_lots_item__kind" <> 'number'
        OR "who_ref__kind" NOT IN ('number', 'text')
        OR "who__kind" <> 'object'
        OR "lines__kind" <> 'array'
        OR "lines_item__kind" <> 'object'
        OR "lines_lots__kind" <> 'array'
        OR ("who__trimmed" IS NOT NULL AND "who__document" IS NULL)
        OR ("lines__trimmed" IS NOT NULL AND "lines__document" IS NULL)
        OR ("id__trimmed" IS NOT NULL AND "id" IS NULL)
        OR ("who_ref_number__picked" IS NOT NULL AND "who_ref_number" IS NULL)
        OR ("who_odd_key__json" IS NOT NULL AND "who_odd_key" IS NULL)
        OR ("lines_lots_value__picked" IS NOT NULL AND "lines_lots_value" IS NULL)
        THEN CONCAT_WS(
          ', ',
          CASE
            WHEN "who_name__kind" IN ('object', 'array')
            THEN '{"column": "who_name", "rule": "type", "message": "who.name is an object or array, where a single value was expected; raise flatten.sample, or list the column with type: variant"}'
          END,
          CASE
            WHEN "lines_sku__kind" IN ('object', 'array')
            THEN '{"column": "lines_sku", "rule": "type", "message": "lines[*].sku is an object or array, where a single value was expected; raise flatten.sample, or list the column with type: variant"}'
          END,
          CASE
            WHEN "lines_lots_item__kind" <> 'number'
            THEN '{"column": "lines_lots_value", "rule": "type", "message": "lines[*].lots[*] is not a number; to take any single value, list the column with type: text"}'
          END,
          CASE
            WHEN "who_ref__kind" NOT IN ('number', 'text')
            THEN '{"column": "who_ref", "rule": "type", "message": "who.ref is not a number or a string; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN "who__kind" <> 'object'
            THEN '{"column": "who", "rule": "type", "message": "who is not an object; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN "lines__kind" <> 'array'
            THEN '{"column": "lines", "rule": "type", "message": "lines is not an array; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN "lines_item__kind" <> 'object'
            THEN '{"column": "lines", "rule": "type", "message": "lines[*] is not an object; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN "lines_lots__kind" <> 'array'
            THEN '{"column": "lines_lots", "rule": "type", "message": "lines[*].lots is not an array; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN "who__trimmed" IS NOT NULL AND "who__document" IS NULL
            THEN '{"column": "who", "rule": "type", "message": "not valid JSON"}'
          END,
          CASE
            WHEN "lines__trimmed" IS NOT NULL AND "lines__document" IS NULL
            THEN '{"column": "lines", "rule": "type", "message": "not valid JSON"}'
          END,
          CASE
            WHEN "id__trimmed" IS NOT NULL AND "id" IS NULL
            THEN '{"column": "id", "rule": "type", "message": "not a whole number that fits bigint"}'
          END,
          CASE
            WHEN "who_ref_number__picked" IS NOT NULL AND "who_ref_number" IS NULL
            THEN '{"column": "who_ref_number", "rule": "type", "message": "not a whole number that fits bigint"}'
          END,
          CASE
            WHEN "who_odd_key__json" IS NOT NULL AND "who_odd_key" IS NULL
            THEN '{"column": "who_odd_key", "rule": "type", "message": "not valid JSON"}'
          END,
          CASE
            WHEN "lines_lots_value__picked" IS NOT NULL AND "lines_lots_value" IS NULL
            THEN '{"column": "lines_lots_value", "rule": "type", "message": "not a whole number that fits bigint"}'
          END
        )
      END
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
  "lines__position",
  "lots__position",
  "id",
  "who_name",
  "who_ref_number",
  "who_ref_text",
  "who_odd_key",
  "lines_index",
  "lines_sku",
  "lines_lots_index",
  "lines_lots_value",
  "first_tag",
  "_errors",
  CASE
    WHEN "_errors" IS NOT NULL
    THEN LIST_VALUE(
      "_file",
      "_raw",
      "id__text",
      COALESCE("who_name__picked", "who_name__leaf"),
      "who_ref_number__picked",
      "who_odd_key__json",
      CAST("lines__position" AS VARCHAR),
      COALESCE("lines_sku__picked", "lines_sku__leaf"),
      CAST("lots__position" AS VARCHAR),
      COALESCE("lines_lots_value__picked", "lines_lots_item__leaf")
    )
  END AS "_texts"
FROM verdicts;

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "variants_judged_${run_id}" AS
SELECT * REPLACE (
  "_line" + rowid - COUNT(*) FILTER ("lines__position" > 0 OR "lots__position" > 0) OVER (ROWS UNBOUNDED PRECEDING) AS "_line"
)
FROM "variants_scanned_${run_id}"
WHERE "_file_number" IS NOT NULL;

-- ==== Count =================================================================

-- A scan must give a row for each line. Blank rows are not records.
SELECT
  COUNT(*) AS "rows",
  COUNT("_file_number") AS "records"
FROM "variants_scanned_${run_id}"
WHERE
  CASE WHEN "lines__position" > 0 OR "lots__position" > 0 THEN 1 ELSE 0 END = 0;

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  "_file_number" AS "file_number",
  COUNT(*) AS "read",
  COUNT(CASE WHEN "_errors" IS NULL THEN 1 END) AS "accepted",
  COUNT(CASE WHEN COALESCE("lines__position", 0) = 0 AND COALESCE("lots__position", 0) = 0 THEN 1 END) AS "records",
  COUNT(CASE WHEN "_errors" IS NOT NULL THEN 1 END) AS "rejected"
FROM "variants_judged_${run_id}"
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
SELECT 'shop.lots', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_loadstone"."targets" WHERE "table_name" = 'shop.lots');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_loadstone"."targets" SET "cleared_version" = "version"
WHERE "table_name" = 'shop.lots' AND "version" = '${version}';

CREATE SCHEMA IF NOT EXISTS "shop";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "shop"."lots" (
  "id" BIGINT,
  "who_name" VARCHAR,
  "who_ref_number" BIGINT,
  "who_ref_text" VARCHAR,
  "who_odd_key" JSON,
  "lines_index" BIGINT,
  "lines_sku" VARCHAR,
  "lines_lots_index" BIGINT,
  "lines_lots_value" BIGINT,
  "first_tag" VARCHAR
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "shop"."lots_rejects" (
  "id" VARCHAR,
  "who_name" VARCHAR,
  "who_ref_number" VARCHAR,
  "who_ref_text" VARCHAR,
  "who_odd_key" VARCHAR,
  "lines_index" VARCHAR,
  "lines_sku" VARCHAR,
  "lines_lots_index" VARCHAR,
  "lines_lots_value" VARCHAR,
  "first_tag" VARCHAR,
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
WHERE "table_name" = 'shop.lots' AND "version" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "shop"."lots_rejects" (
  "id", "who_name", "who_ref_number", "who_ref_text", "who_odd_key", "lines_index", "lines_sku",
  "lines_lots_index", "lines_lots_value", "first_tag", "_run_id", "_job", "_file", "_line", "_raw",
  "_errors"
)
SELECT
  "_texts"[3],
  "_texts"[4],
  "_texts"[5],
  "who_ref_text",
  "_texts"[6],
  "_texts"[7],
  "_texts"[8],
  "_texts"[9],
  "_texts"[10],
  "first_tag",
  '${run_id}',
  'variants',
  "_texts"[1],
  "_line",
  "_texts"[2],
  "_errors"
FROM "variants_judged_${run_id}"
WHERE
  "_errors" IS NOT NULL;

-- Add the good rows.
INSERT INTO "shop"."lots" (
  "id", "who_name", "who_ref_number", "who_ref_text", "who_odd_key", "lines_index", "lines_sku",
  "lines_lots_index", "lines_lots_value", "first_tag"
)
SELECT
  source."id",
  source."who_name",
  source."who_ref_number",
  source."who_ref_text",
  source."who_odd_key",
  source."lines_index",
  source."lines_sku",
  source."lines_lots_index",
  source."lines_lots_value",
  source."first_tag"
FROM "variants_judged_${run_id}" AS source
WHERE
  source."_errors" IS NULL;

-- ==== Record and commit =====================================================

-- Record each file, with the rows that it gave.
INSERT INTO "_loadstone"."files" (
  "project", "job", "table_name", "version", "run_id", "path", "content_hash", "stamp", "location"
)
VALUES (
  'site', 'variants', 'shop.lots', '${new_version}', '${run_id}', '${path}', '${content_hash}',
  '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO "_loadstone"."loads" (
  "project", "job", "table_name", "version", "run_id", "job_hash", "watermark_column", "watermark",
  "column_paths", "rules_hash", "total_files", "total_rows", "boundary_columns"
)
VALUES (
  'site', 'variants', 'shop.lots', '${new_version}', '${run_id}', '${job_hash}', '${watermark_column}',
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
  '${run_id}', 'site', 'variants', '${status}', CAST('${started_at}' AS TIMESTAMP), '${seconds}',
  '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}', '${nulled}',
  '${flagged}', '${message}', 'shop.lots_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP VIEW IF EXISTS "variants_judged_${run_id}";

DROP VIEW IF EXISTS "variants_landed_${run_id}";

DROP TABLE IF EXISTS "variants_scanned_${run_id}";
