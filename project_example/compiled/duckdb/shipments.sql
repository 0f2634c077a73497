-- shipments, for duckdb. Compiled by Loadstone from jobs/logistics/shipments.yml.
-- The carrier's tracking feed, with a row for each parcel.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

-- The day's files as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY VIEW "shipments_landed_${run_id}" AS
SELECT
  CAST(cells[1] AS INTEGER) AS "_file_number",
  '${file}' AS "_file",
  CAST(cells[2] AS BIGINT) AS "_line",
  cells[3] AS "_raw",
  cells[4] AS "_problem",
  cells[5] AS "shipment__text",
  cells[6] AS "order_id__text",
  cells[7] AS "updated__text",
  cells[8] AS "delivery__text"
FROM read_json(
  ['${staged_part}'],
  columns = {cells: 'VARCHAR[]'}, format = 'newline_delimited', records = false,
  maximum_object_size = 1048576, hive_partitioning = false
)
UNION ALL
SELECT
  CASE
    WHEN COALESCE(CAST(c1 AS VARCHAR), CAST(c2 AS VARCHAR), CAST(c3 AS VARCHAR), CAST(c4 AS VARCHAR)) IS NOT NULL
    THEN 0
  END AS "_file_number",
  '${file}' AS "_file",
  CAST(1 AS BIGINT) AS "_line",
  CAST(NULL AS VARCHAR) AS "_raw",
  CAST(NULL AS VARCHAR) AS "_problem",
  CAST(c1 AS VARCHAR) AS "shipment__text",
  CAST(c2 AS VARCHAR) AS "order_id__text",
  CAST(c3 AS VARCHAR) AS "updated__text",
  CAST(c4 AS VARCHAR) AS "delivery__text"
FROM read_json(
  ['${file}'],
  columns = {"shipment": 'VARCHAR', "order_id": 'VARCHAR', "updated": 'VARCHAR',
    "delivery": 'JSON'},
  format = 'newline_delimited', records = true, hive_partitioning = false, compression = 'uncompressed'
) AS lines (c1, c2, c3, c4);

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
CREATE TEMPORARY TABLE "shipments_scanned_${run_id}" AS
WITH
-- Blank text is no document.
trimmed_delivery AS (
  SELECT
    *,
    CASE
      WHEN "delivery__text" < '!' OR SUFFIX("delivery__text", ' ')
      THEN NULLIF(TRIM("delivery__text", ' '), '')
      ELSE "delivery__text"
    END AS "delivery__trimmed"
  FROM "shipments_landed_${run_id}"
),
-- Read delivery as JSON.
opened_delivery AS (
  SELECT
    *,
    json_document("delivery__trimmed") AS "delivery__document"
  FROM trimmed_delivery
),
-- One call for all paths, so one parse.
picked_delivery_paths AS (
  SELECT
    *,
    JSON_EXTRACT("delivery__document", LIST_VALUE('$.carrier', '$.status', '$.to.town', '$.to', '$.parcels')) AS "delivery__document_pieces"
  FROM opened_delivery
),
-- Pick the values inside delivery.
picked_delivery AS (
  SELECT
    *,
    json_text("delivery__document_pieces"[1]) AS "delivery_carrier__leaf",
    json_kind("delivery__document_pieces"[1]) AS "delivery_carrier__kind",
    json_text("delivery__document_pieces"[2]) AS "delivery_status__leaf",
    json_kind("delivery__document_pieces"[2]) AS "delivery_status__kind",
    json_text("delivery__document_pieces"[3]) AS "delivery_to_town__leaf",
    json_kind("delivery__document_pieces"[3]) AS "delivery_to_town__kind",
    json_kind("delivery__document") AS "delivery__kind",
    json_kind("delivery__document_pieces"[4]) AS "delivery_to__kind",
    json_kind("delivery__document_pieces"[5]) AS "delivery_parcels__kind"
  FROM picked_delivery_paths
),
-- The list to unnest.
exploded_parcels_list AS (
  SELECT
    *,
    JSON_EXTRACT("delivery__document", '$.parcels[*]') AS "parcels__items"
  FROM picked_delivery
),
-- A row for each element of delivery.parcels; a row with none stays.
exploded_parcels AS (
  SELECT
    *,
    UNNEST(CASE WHEN LEN("parcels__items") > 0 THEN "parcels__items" ELSE [NULL] END) AS "parcels__item",
    UNNEST(RANGE(LEN("parcels__items"))) AS "parcels__position"
  FROM exploded_parcels_list
),
-- One call for all paths, so one parse.
picked_each_parcels_paths AS (
  SELECT
    *,
    JSON_EXTRACT("parcels__item", LIST_VALUE('$.barcode', '$.kg')) AS "parcels__item_pieces"
  FROM exploded_parcels
),
-- Pick the values inside delivery.parcels[*].
picked_each_parcels AS (
  SELECT
    *,
    json_text("parcels__item_pieces"[1]) AS "delivery_parcels_barcode__leaf",
    json_kind("parcels__item_pieces"[1]) AS "delivery_parcels_barcode__kind",
    json_text("parcels__item_pieces"[2]) AS "delivery_parcels_kg__leaf",
    json_kind("parcels__item_pieces"[2]) AS "delivery_parcels_kg__kind",
    json_kind("parcels__item") AS "delivery_parcels_item__kind"
  FROM picked_each_parcels_paths
),
-- Each kind of value fills only its own column.
leaves AS (
  SELECT
    *,
    CASE WHEN "delivery_carrier__kind" IN ('number', 'text', 'boolean') THEN "delivery_carrier__leaf" END AS "delivery_carrier__picked",
    CASE WHEN "delivery_status__kind" IN ('number', 'text', 'boolean') THEN "delivery_status__leaf" END AS "delivery_status__picked",
    CASE WHEN "delivery_to_town__kind" IN ('number', 'text', 'boolean') THEN "delivery_to_town__leaf" END AS "delivery_to_town__picked",
    CASE
      WHEN "delivery_parcels_barcode__kind" IN ('number', 'text', 'boolean')
      THEN "delivery_parcels_barcode__leaf"
    END AS "delivery_parcels_barcode__picked",
    CASE WHEN "delivery_parcels_kg__kind" = 'number' THEN "delivery_parcels_kg__leaf" END AS "delivery_parcels_kg__picked"
  FROM picked_each_parcels
),
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    CASE
      WHEN "order_id__text" < '!' OR SUFFIX("order_id__text", ' ')
      THEN NULLIF(TRIM("order_id__text", ' '), '')
      ELSE "order_id__text"
    END AS "order_id__trimmed",
    CASE
      WHEN "updated__text" < '!' OR SUFFIX("updated__text", ' ')
      THEN NULLIF(TRIM("updated__text", ' '), '')
      ELSE "updated__text"
    END AS "updated__trimmed"
  FROM leaves
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE WHEN LENGTH("shipment__text") <= 20 THEN "shipment__text" END AS "shipment",
    CASE
      WHEN CAST(TRY_CAST("order_id__trimmed" AS BIGINT) AS VARCHAR) = "order_id__trimmed"
      OR REGEXP_FULL_MATCH("order_id__trimmed", '[+-]?([0-9]+([.]0*)?|[.]0+)')
      THEN TRY_CAST("order_id__trimmed" AS BIGINT)
      WHEN REGEXP_FULL_MATCH("order_id__trimmed", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REGEXP_REPLACE("order_id__trimmed", '[.]|[eE].*', '', 'g'), '+-0') = TRIM(
        REGEXP_REPLACE(CAST(TRY_CAST("order_id__trimmed" AS DECIMAL(38, 0)) AS VARCHAR), '[.]|[eE].*', '', 'g'),
        '+-0'
      )
      THEN TRY_CAST(TRY_CAST("order_id__trimmed" AS DECIMAL(38, 0)) AS BIGINT)
    END AS "order_id",
    CASE
      WHEN REGEXP_FULL_MATCH(
        "updated__trimmed",
        '[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?(Z| ?[+-](0[0-9]|1[0-4])(:?[0-5][0-9])?)?)?'
      )
      AND "updated__trimmed" >= '0001'
      THEN COALESCE(
        TRY_CAST("updated__trimmed" AS TIMESTAMPTZ),
        TRY_CAST(REGEXP_REPLACE(REGEXP_REPLACE("updated__trimmed", '^(.{16})( ?[Z+-])', '\1:00\2', 'g'), ' ([+-])', '\1', 'g') AS TIMESTAMPTZ)
      )
    END AS "updated",
    "delivery_carrier__picked" AS "delivery_carrier",
    "delivery_status__picked" AS "delivery_status",
    "delivery_to_town__picked" AS "delivery_to_town",
    "parcels__position" AS "delivery_parcels_index",
    CASE WHEN LENGTH("delivery_parcels_barcode__picked") <= 20 THEN "delivery_parcels_barcode__picked" END AS "delivery_parcels_barcode",
    CASE
      WHEN REGEXP_FULL_MATCH("delivery_parcels_kg__picked", '[+-]?[0-9.]{1,15}')
      OR TRIM(REGEXP_REPLACE("delivery_parcels_kg__picked", '[.]|[eE].*', '', 'g'), '+-0') IN (
        TRIM(REGEXP_REPLACE(CAST(TRY_CAST("delivery_parcels_kg__picked" AS DOUBLE) AS VARCHAR), '[.]|[eE].*', '', 'g'), '+-0'),
        TRIM(REGEXP_REPLACE(PRINTF('%.15e', TRY_CAST("delivery_parcels_kg__picked" AS DOUBLE)), '[.]|[eE].*', '', 'g'), '+-0'),
        TRIM(REGEXP_REPLACE(PRINTF('%.16e', TRY_CAST("delivery_parcels_kg__picked" AS DOUBLE)), '[.]|[eE].*', '', 'g'), '+-0')
      )
      THEN TRY_CAST("delivery_parcels_kg__picked" AS DOUBLE)
    END AS "delivery_parcels_kg"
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
        WHEN "delivery_carrier__kind" IN ('object', 'array')
        OR "delivery_status__kind" IN ('object', 'array')
        OR "delivery_to_town__kind" IN ('object', 'array')
        OR "delivery_parcels_barcode__kind" IN ('object', 'array')
        OR "delivery_parcels_kg__kind" <> 'number'
        OR "delivery__kind" <> 'object'
        OR "delivery_to__kind" <> 'object'
        OR "delivery_parcels__kind" <> 'array'
        OR "delivery_parcels_item__kind" <> 'object'
        OR ("delivery__trimmed" IS NOT NULL AND "delivery__document" IS NULL)
        OR ("shipment__text" IS NOT NULL AND "shipment" IS NULL)
        OR ("order_id__trimmed" IS NOT NULL AND "order_id" IS NULL)
        OR ("updated__trimmed" IS NOT NULL AND "updated" IS NULL)
        OR ("delivery_parcels_barcode__picked" IS NOT NULL AND "delivery_parcels_barcode" IS NULL)
        OR ("delivery_parcels_kg__picked" IS NOT NULL AND "delivery_parcels_kg" IS NULL)
        OR "shipment__text" IS NULL
        OR (
          "delivery_parcels_barcode__picked" IS NULL
          AND NOT (
            "delivery_parcels_barcode__kind" IS NOT NULL
            AND "delivery_parcels_barcode__kind" IN ('object', 'array')
          )
        )
        THEN CONCAT_WS(
          ', ',
          CASE
            WHEN "delivery_carrier__kind" IN ('object', 'array')
            THEN '{"column": "delivery_carrier", "rule": "type", "message": "delivery.carrier is an object or array, where a single value was expected; raise flatten.sample, or list the column with type: variant"}'
          END,
          CASE
            WHEN "delivery_status__kind" IN ('object', 'array')
            THEN '{"column": "delivery_status", "rule": "type", "message": "delivery.status is an object or array, where a single value was expected; raise flatten.sample, or list the column with type: variant"}'
          END,
          CASE
            WHEN "delivery_to_town__kind" IN ('object', 'array')
            THEN '{"column": "delivery_to_town", "rule": "type", "message": "delivery.to.town is an object or array, where a single value was expected; raise flatten.sample, or list the column with type: variant"}'
          END,
          CASE
            WHEN "delivery_parcels_barcode__kind" IN ('object', 'array')
            THEN '{"column": "delivery_parcels_barcode", "rule": "type", "message": "delivery.parcels[*].barcode is an object or array, where a single value was expected; raise flatten.sample, or list the column with type: variant"}'
          END,
          CASE
            WHEN "delivery_parcels_kg__kind" <> 'number'
            THEN '{"column": "delivery_parcels_kg", "rule": "type", "message": "delivery.parcels[*].kg is not a number; to take any single value, list the column with type: text"}'
          END,
          CASE
            WHEN "delivery__kind" <> 'object'
            THEN '{"column": "delivery", "rule": "type", "message": "delivery is not an object; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN "delivery_to__kind" <> 'object'
            THEN '{"column": "delivery_to", "rule": "type", "message": "delivery.to is not an object; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN "delivery_parcels__kind" <> 'array'
            THEN '{"column": "delivery_parcels", "rule": "type", "message": "delivery.parcels is not an array; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN "delivery_parcels_item__kind" <> 'object'
            THEN '{"column": "delivery_parcels", "rule": "type", "message": "delivery.parcels[*] is not an object; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN "delivery__trimmed" IS NOT NULL AND "delivery__document" IS NULL
            THEN '{"column": "delivery", "rule": "type", "message": "not valid JSON"}'
          END,
          CASE
            WHEN "shipment__text" IS NOT NULL AND "shipment" IS NULL
            THEN '{"column": "shipment", "rule": "length", "message": "longer than 20 characters"}'
          END,
          CASE
            WHEN "order_id__trimmed" IS NOT NULL AND "order_id" IS NULL
            THEN '{"column": "order_id", "rule": "type", "message": "not a whole number that fits bigint"}'
          END,
          CASE
            WHEN "updated__trimmed" IS NOT NULL AND "updated" IS NULL
            THEN '{"column": "updated", "rule": "type", "message": "not a timestamp like 2024-01-31 13:45:00.123456+01:00"}'
          END,
          CASE
            WHEN "delivery_parcels_barcode__picked" IS NOT NULL AND "delivery_parcels_barcode" IS NULL
            THEN '{"column": "delivery_parcels_barcode", "rule": "length", "message": "longer than 20 characters"}'
          END,
          CASE
            WHEN "delivery_parcels_kg__picked" IS NOT NULL AND "delivery_parcels_kg" IS NULL
            THEN '{"column": "delivery_parcels_kg", "rule": "type", "message": "not a number, or has more digits than the guessed double keeps"}'
          END,
          CASE
            WHEN "shipment__text" IS NULL
            THEN '{"column": "shipment", "rule": "required", "message": "is empty, and a key cannot be"}'
          END,
          CASE
            WHEN "delivery_parcels_barcode__picked" IS NULL
            AND NOT (
              "delivery_parcels_barcode__kind" IS NOT NULL
              AND "delivery_parcels_barcode__kind" IN ('object', 'array')
            )
            THEN '{"column": "delivery_parcels_barcode", "rule": "required", "message": "is empty, and a key cannot be"}'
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
  "parcels__position",
  "shipment",
  "order_id",
  "updated",
  "delivery_carrier",
  "delivery_status",
  "delivery_to_town",
  "delivery_parcels_index",
  "delivery_parcels_barcode",
  "delivery_parcels_kg",
  "_errors",
  CASE
    WHEN "_errors" IS NOT NULL
    THEN LIST_VALUE(
      "_file",
      "_raw",
      "shipment__text",
      "order_id__text",
      "updated__text",
      COALESCE("delivery_carrier__picked", "delivery_carrier__leaf"),
      COALESCE("delivery_status__picked", "delivery_status__leaf"),
      COALESCE("delivery_to_town__picked", "delivery_to_town__leaf"),
      CAST("parcels__position" AS VARCHAR),
      COALESCE("delivery_parcels_barcode__picked", "delivery_parcels_barcode__leaf"),
      COALESCE("delivery_parcels_kg__picked", "delivery_parcels_kg__leaf")
    )
  END AS "_texts"
FROM verdicts;

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "shipments_judged_${run_id}" AS
SELECT * REPLACE (
  "_line" + rowid - COUNT(*) FILTER ("parcels__position" > 0) OVER (ROWS UNBOUNDED PRECEDING) AS "_line"
)
FROM "shipments_scanned_${run_id}"
WHERE "_file_number" IS NOT NULL;

-- ==== Count =================================================================

-- A scan must give a row for each line. Blank rows are not records.
SELECT
  COUNT(*) AS "rows",
  COUNT("_file_number") AS "records"
FROM "shipments_scanned_${run_id}"
WHERE
  CASE WHEN "parcels__position" > 0 THEN 1 ELSE 0 END = 0;

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  "_file_number" AS "file_number",
  COUNT(*) AS "read",
  COUNT(CASE WHEN "_errors" IS NULL THEN 1 END) AS "accepted",
  COUNT(CASE WHEN COALESCE("parcels__position", 0) = 0 THEN 1 END) AS "records",
  COUNT(CASE WHEN "_errors" IS NOT NULL THEN 1 END) AS "rejected"
FROM "shipments_judged_${run_id}"
GROUP BY
  "_file_number";

-- The last good row of each key wins.
CREATE TEMPORARY TABLE "shipments_winners_${run_id}" AS
WITH
-- Number each key's good rows, latest first.
ranked AS (
  SELECT
    "_file_number",
    "shipment",
    "order_id",
    "updated",
    "delivery_carrier",
    "delivery_status",
    "delivery_to_town",
    "delivery_parcels_index",
    "delivery_parcels_barcode",
    "delivery_parcels_kg",
    ROW_NUMBER() OVER (
      PARTITION BY "shipment", "delivery_parcels_barcode"
      ORDER BY "updated" DESC NULLS LAST, "_file_number" DESC, "_line" DESC, "parcels__position" DESC
    ) AS "_rank"
  FROM "shipments_judged_${run_id}"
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
SELECT 'logistics.parcels', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_loadstone"."targets" WHERE "table_name" = 'logistics.parcels');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_loadstone"."targets" SET "cleared_version" = "version"
WHERE "table_name" = 'logistics.parcels' AND "version" = '${version}';

CREATE SCHEMA IF NOT EXISTS "logistics";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "logistics"."parcels" (
  "shipment" VARCHAR(20),
  "order_id" BIGINT,
  "updated" TIMESTAMPTZ,
  "delivery_carrier" VARCHAR,
  "delivery_status" VARCHAR,
  "delivery_to_town" VARCHAR,
  "delivery_parcels_index" BIGINT,
  "delivery_parcels_barcode" VARCHAR(20),
  "delivery_parcels_kg" DOUBLE
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "logistics"."parcels_rejects" (
  "shipment" VARCHAR,
  "order_id" VARCHAR,
  "updated" VARCHAR,
  "delivery_carrier" VARCHAR,
  "delivery_status" VARCHAR,
  "delivery_to_town" VARCHAR,
  "delivery_parcels_index" VARCHAR,
  "delivery_parcels_barcode" VARCHAR,
  "delivery_parcels_kg" VARCHAR,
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
WHERE "table_name" = 'logistics.parcels' AND "version" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "logistics"."parcels_rejects" (
  "shipment", "order_id", "updated", "delivery_carrier", "delivery_status", "delivery_to_town",
  "delivery_parcels_index", "delivery_parcels_barcode", "delivery_parcels_kg", "_run_id", "_job",
  "_file", "_line", "_raw", "_errors"
)
SELECT
  "_texts"[3],
  "_texts"[4],
  "_texts"[5],
  "_texts"[6],
  "_texts"[7],
  "_texts"[8],
  "_texts"[9],
  "_texts"[10],
  "_texts"[11],
  '${run_id}',
  'shipments',
  "_texts"[1],
  "_line",
  "_texts"[2],
  "_errors"
FROM "shipments_judged_${run_id}"
WHERE
  "_errors" IS NOT NULL;

-- The rows to write. The other good rows are superseded.
SELECT
  source."_file_number" AS "file_number",
  COUNT(*) AS "loaded"
FROM "shipments_winners_${run_id}" AS source
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "logistics"."parcels" AS target
    WHERE
      target."shipment" = source."shipment"
      AND target."delivery_parcels_barcode" = source."delivery_parcels_barcode"
      AND CASE
        WHEN source."updated" < target."updated" OR (source."updated" IS NULL AND target."updated" IS NOT NULL)
        THEN 1
        ELSE 0
      END = 1
  )
GROUP BY
  source."_file_number";

-- Update the keys that the target has, and add the others.
MERGE INTO "logistics"."parcels" AS target
USING "shipments_winners_${run_id}" AS source
  ON target."shipment" = source."shipment"
  AND target."delivery_parcels_barcode" = source."delivery_parcels_barcode"
WHEN MATCHED AND CASE
  WHEN source."updated" < target."updated" OR (source."updated" IS NULL AND target."updated" IS NOT NULL)
  THEN 1
  ELSE 0
END = 0 THEN UPDATE SET
  "order_id" = source."order_id",
  "updated" = source."updated",
  "delivery_carrier" = source."delivery_carrier",
  "delivery_status" = source."delivery_status",
  "delivery_to_town" = source."delivery_to_town",
  "delivery_parcels_index" = source."delivery_parcels_index",
  "delivery_parcels_kg" = source."delivery_parcels_kg"
WHEN NOT MATCHED THEN INSERT (
  "shipment", "order_id", "updated", "delivery_carrier", "delivery_status", "delivery_to_town",
  "delivery_parcels_index", "delivery_parcels_barcode", "delivery_parcels_kg"
) VALUES (
  source."shipment", source."order_id", source."updated", source."delivery_carrier",
  source."delivery_status", source."delivery_to_town", source."delivery_parcels_index",
  source."delivery_parcels_barcode", source."delivery_parcels_kg"
);

-- ==== Record and commit =====================================================

-- Record each file, with the rows that it gave.
INSERT INTO "_loadstone"."files" (
  "project", "job", "table_name", "version", "run_id", "path", "content_hash", "stamp", "location"
)
VALUES (
  'garden_shop', 'shipments', 'logistics.parcels', '${new_version}', '${run_id}', '${path}',
  '${content_hash}', '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO "_loadstone"."loads" (
  "project", "job", "table_name", "version", "run_id", "job_hash", "watermark_column", "watermark",
  "column_paths", "rules_hash", "total_files", "total_rows", "boundary_columns"
)
VALUES (
  'garden_shop', 'shipments', 'logistics.parcels', '${new_version}', '${run_id}', '${job_hash}',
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
  '${run_id}', 'garden_shop', 'shipments', '${status}', CAST('${started_at}' AS TIMESTAMP),
  '${seconds}', '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}',
  '${nulled}', '${flagged}', '${message}', 'logistics.parcels_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP VIEW IF EXISTS "shipments_judged_${run_id}";

DROP VIEW IF EXISTS "shipments_landed_${run_id}";

DROP TABLE IF EXISTS "shipments_winners_${run_id}";

DROP TABLE IF EXISTS "shipments_scanned_${run_id}";
