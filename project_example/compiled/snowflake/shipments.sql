-- shipments, for snowflake. Compiled by Loadstone from jobs/logistics/shipments.yml.
-- The carrier's tracking feed, with a row for each parcel.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS "_LOADSTONE" DEFAULT_DDL_COLLATION = '';

-- It ends with the session, and its files with it.
CREATE TEMPORARY STAGE "_LOADSTONE"."SHIPMENTS_STAGE_${run_id}";

-- Upload the day's files, which were read into Parquet parts of text.
PUT 'file://${parts}' @"_LOADSTONE"."SHIPMENTS_STAGE_${run_id}"
  AUTO_COMPRESS = FALSE
  OVERWRITE = TRUE;

-- Every value lands as text, with its file and line.
CREATE TEMPORARY TABLE "_LOADSTONE"."SHIPMENTS_LANDED_${run_id}" (
  "_FILE_NUMBER" INTEGER,
  "_FILE" VARCHAR,
  "_LINE" BIGINT,
  "_RAW" VARCHAR,
  "_PROBLEM" VARCHAR,
  "SHIPMENT__TEXT" VARCHAR,
  "ORDER_ID__TEXT" VARCHAR,
  "UPDATED__TEXT" VARCHAR,
  "DELIVERY__TEXT" VARCHAR
);

-- NULL_IF names a text that never occurs, so that \N stays text.
COPY INTO "_LOADSTONE"."SHIPMENTS_LANDED_${run_id}"
FROM (
  SELECT
    $1:"_file_number"::INTEGER,
    $1:"_file"::VARCHAR,
    $1:"_line"::BIGINT,
    $1:"_raw"::VARCHAR,
    $1:"_problem"::VARCHAR,
    $1:"shipment__text"::VARCHAR,
    $1:"order_id__text"::VARCHAR,
    $1:"updated__text"::VARCHAR,
    $1:"delivery__text"::VARCHAR
  FROM @"_LOADSTONE"."SHIPMENTS_STAGE_${run_id}"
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
CREATE TEMPORARY TABLE "_LOADSTONE"."SHIPMENTS_JUDGED_${run_id}" AS
WITH
-- Blank text is no document.
trimmed_delivery AS (
  SELECT
    *,
    NULLIF(TRIM("DELIVERY__TEXT", ' '), '') AS "DELIVERY__TRIMMED"
  FROM "_LOADSTONE"."SHIPMENTS_LANDED_${run_id}"
),
-- Read delivery as JSON.
opened_delivery AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_LIKE(
        "DELIVERY__TRIMMED" || ',',
        '([[{[:space:]]*("([^"\\\\]|\\\\["\\\\/bfnrtu])*"\\s*:|("([^"\\\\]|\\\\["\\\\/bfnrtu])*"|-?(0|[1-9][0-9]*)([.][0-9]+)?([eE][+-]?[0-9]+)?|true|false|null|[[{]\\s*[]}])[]}[:space:]]*,))+'
      )
      THEN TRY_PARSE_JSON("DELIVERY__TRIMMED", 'd')
    END AS "DELIVERY__DOCUMENT"
  FROM trimmed_delivery
),
-- Pick the values inside delivery.
picked_delivery AS (
  SELECT
    *,
    "_LOADSTONE"."EXACT_TEXT"("DELIVERY__DOCUMENT"['carrier']) AS "DELIVERY_CARRIER__LEAF",
    "_LOADSTONE"."JSON_KIND"("DELIVERY__DOCUMENT"['carrier']) AS "DELIVERY_CARRIER__KIND",
    "_LOADSTONE"."EXACT_TEXT"("DELIVERY__DOCUMENT"['status']) AS "DELIVERY_STATUS__LEAF",
    "_LOADSTONE"."JSON_KIND"("DELIVERY__DOCUMENT"['status']) AS "DELIVERY_STATUS__KIND",
    "_LOADSTONE"."EXACT_TEXT"("DELIVERY__DOCUMENT"['to']['town']) AS "DELIVERY_TO_TOWN__LEAF",
    "_LOADSTONE"."JSON_KIND"("DELIVERY__DOCUMENT"['to']['town']) AS "DELIVERY_TO_TOWN__KIND",
    "_LOADSTONE"."JSON_KIND"("DELIVERY__DOCUMENT") AS "DELIVERY__KIND",
    "_LOADSTONE"."JSON_KIND"("DELIVERY__DOCUMENT"['to']) AS "DELIVERY_TO__KIND",
    "_LOADSTONE"."JSON_KIND"("DELIVERY__DOCUMENT"['parcels']) AS "DELIVERY_PARCELS__KIND"
  FROM opened_delivery
),
-- A row for each element of delivery.parcels; a row with none stays.
exploded_parcels AS (
  SELECT
    parent.*,
    element.value AS "PARCELS__ITEM",
    element.index AS "PARCELS__POSITION"
  FROM picked_delivery AS parent,
    LATERAL FLATTEN(INPUT => "DELIVERY__DOCUMENT"['parcels'], OUTER => TRUE, MODE => 'ARRAY') AS element
),
-- Pick the values inside delivery.parcels[*].
picked_each_parcels AS (
  SELECT
    *,
    "_LOADSTONE"."EXACT_TEXT"("PARCELS__ITEM"['barcode']) AS "DELIVERY_PARCELS_BARCODE__LEAF",
    "_LOADSTONE"."JSON_KIND"("PARCELS__ITEM"['barcode']) AS "DELIVERY_PARCELS_BARCODE__KIND",
    "_LOADSTONE"."EXACT_TEXT"("PARCELS__ITEM"['kg']) AS "DELIVERY_PARCELS_KG__LEAF",
    "_LOADSTONE"."JSON_KIND"("PARCELS__ITEM"['kg']) AS "DELIVERY_PARCELS_KG__KIND",
    "_LOADSTONE"."JSON_KIND"("PARCELS__ITEM") AS "DELIVERY_PARCELS_ITEM__KIND"
  FROM exploded_parcels
),
-- Each kind of value fills only its own column.
leaves AS (
  SELECT
    *,
    CASE WHEN "DELIVERY_CARRIER__KIND" IN ('number', 'text', 'boolean') THEN "DELIVERY_CARRIER__LEAF" END AS "DELIVERY_CARRIER__PICKED",
    CASE WHEN "DELIVERY_STATUS__KIND" IN ('number', 'text', 'boolean') THEN "DELIVERY_STATUS__LEAF" END AS "DELIVERY_STATUS__PICKED",
    CASE WHEN "DELIVERY_TO_TOWN__KIND" IN ('number', 'text', 'boolean') THEN "DELIVERY_TO_TOWN__LEAF" END AS "DELIVERY_TO_TOWN__PICKED",
    CASE
      WHEN "DELIVERY_PARCELS_BARCODE__KIND" IN ('number', 'text', 'boolean')
      THEN "DELIVERY_PARCELS_BARCODE__LEAF"
    END AS "DELIVERY_PARCELS_BARCODE__PICKED",
    CASE WHEN "DELIVERY_PARCELS_KG__KIND" = 'number' THEN "DELIVERY_PARCELS_KG__LEAF" END AS "DELIVERY_PARCELS_KG__PICKED"
  FROM picked_each_parcels
),
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    NULLIF(TRIM("ORDER_ID__TEXT", ' '), '') AS "ORDER_ID__TRIMMED",
    NULLIF(TRIM("UPDATED__TEXT", ' '), '') AS "UPDATED__TRIMMED"
  FROM leaves
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE WHEN LENGTH("SHIPMENT__TEXT") <= 20 THEN "SHIPMENT__TEXT" END AS "SHIPMENT",
    CASE
      WHEN (
        REGEXP_LIKE("ORDER_ID__TRIMMED", '[+-]?([0-9]+([.]0*)?|[.]0+)')
        OR (
          REGEXP_LIKE("ORDER_ID__TRIMMED", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
          AND TRIM(REPLACE(SPLIT_PART(UPPER("ORDER_ID__TRIMMED"), 'E', 1), '.', ''), ' +-0') = TRIM(
            REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST("ORDER_ID__TRIMMED" AS BIGINT) AS VARCHAR)), 'E', 1), '.', ''),
            ' +-0'
          )
        )
      )
      AND TRY_CAST("ORDER_ID__TRIMMED" AS BIGINT) BETWEEN -9223372036854775808 AND 9223372036854775807
      THEN TRY_CAST("ORDER_ID__TRIMMED" AS BIGINT)
    END AS "ORDER_ID",
    CASE
      WHEN REGEXP_LIKE(
        "UPDATED__TRIMMED",
        '[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?(Z| ?[+-](0[0-9]|1[0-4])(:?[0-5][0-9])?)?)?'
      )
      AND "UPDATED__TRIMMED" >= '0001'
      THEN CASE
        WHEN TO_VARCHAR(TRY_CAST(LEFT("UPDATED__TRIMMED", 10) AS DATE), 'YYYY-MM-DD') = LEFT("UPDATED__TRIMMED", 10)
        THEN CONVERT_TIMEZONE(
          'UTC',
          TRY_CAST(REGEXP_SUBSTR("UPDATED__TRIMMED", '^.{10}(.[0-9:.]{5,15})?') || COALESCE(
            INSERT(RPAD(REPLACE(REGEXP_SUBSTR("UPDATED__TRIMMED", '[+-][0-9:]+$', 11), ':', ''), 5, '0'), 4, 0, ':'),
            ''
          ) AS TIMESTAMP_TZ(6))
        )
      END
    END AS "UPDATED",
    "DELIVERY_CARRIER__PICKED" AS "DELIVERY_CARRIER",
    "DELIVERY_STATUS__PICKED" AS "DELIVERY_STATUS",
    "DELIVERY_TO_TOWN__PICKED" AS "DELIVERY_TO_TOWN",
    "PARCELS__POSITION" AS "DELIVERY_PARCELS_INDEX",
    CASE WHEN LENGTH("DELIVERY_PARCELS_BARCODE__PICKED") <= 20 THEN "DELIVERY_PARCELS_BARCODE__PICKED" END AS "DELIVERY_PARCELS_BARCODE",
    CASE
      WHEN REGEXP_LIKE("DELIVERY_PARCELS_KG__PICKED", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?')
      AND ABS(TRY_CAST("DELIVERY_PARCELS_KG__PICKED" AS DOUBLE)) < CAST('inf' AS DOUBLE)
      AND (
        REGEXP_LIKE("DELIVERY_PARCELS_KG__PICKED", '[+-]?[0-9.]{1,15}')
        OR (
          LENGTH(TRIM(REPLACE(SPLIT_PART(UPPER("DELIVERY_PARCELS_KG__PICKED"), 'E', 1), '.', ''), ' +-0')) <= 15
          AND NOT (
            TRY_CAST("DELIVERY_PARCELS_KG__PICKED" AS DOUBLE) = 0
            AND TRIM(REPLACE(SPLIT_PART(UPPER("DELIVERY_PARCELS_KG__PICKED"), 'E', 1), '.', ''), ' +-0') <> ''
          )
        )
        OR TRIM(REPLACE(SPLIT_PART(UPPER("DELIVERY_PARCELS_KG__PICKED"), 'E', 1), '.', ''), ' +-0') IN (
          TRIM(
            REPLACE(
              SPLIT_PART(UPPER(TO_VARCHAR(TRY_CAST("DELIVERY_PARCELS_KG__PICKED" AS DOUBLE), 'FM0.000000000000000EE')), 'E', 1),
              '.',
              ''
            ),
            ' +-0'
          ),
          TRIM(
            REPLACE(
              SPLIT_PART(UPPER(TO_VARCHAR(TRY_CAST("DELIVERY_PARCELS_KG__PICKED" AS DOUBLE), 'FM0.0000000000000000EE')), 'E', 1),
              '.',
              ''
            ),
            ' +-0'
          )
        )
      )
      THEN TRY_CAST("DELIVERY_PARCELS_KG__PICKED" AS DOUBLE)
    END AS "DELIVERY_PARCELS_KG"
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
              WHEN "DELIVERY_CARRIER__KIND" IN ('object', 'array')
              THEN '{"column": "delivery_carrier", "rule": "type", "message": "delivery.carrier is an object or array, where a single value was expected; raise flatten.sample, or list the column with type: variant"}'
            END,
            CASE
              WHEN "DELIVERY_STATUS__KIND" IN ('object', 'array')
              THEN '{"column": "delivery_status", "rule": "type", "message": "delivery.status is an object or array, where a single value was expected; raise flatten.sample, or list the column with type: variant"}'
            END,
            CASE
              WHEN "DELIVERY_TO_TOWN__KIND" IN ('object', 'array')
              THEN '{"column": "delivery_to_town", "rule": "type", "message": "delivery.to.town is an object or array, where a single value was expected; raise flatten.sample, or list the column with type: variant"}'
            END,
            CASE
              WHEN "DELIVERY_PARCELS_BARCODE__KIND" IN ('object', 'array')
              THEN '{"column": "delivery_parcels_barcode", "rule": "type", "message": "delivery.parcels[*].barcode is an object or array, where a single value was expected; raise flatten.sample, or list the column with type: variant"}'
            END,
            CASE
              WHEN "DELIVERY_PARCELS_KG__KIND" <> 'number'
              THEN '{"column": "delivery_parcels_kg", "rule": "type", "message": "delivery.parcels[*].kg is not a number; to take any single value, list the column with type: text"}'
            END,
            CASE
              WHEN "DELIVERY__KIND" <> 'object'
              THEN '{"column": "delivery", "rule": "type", "message": "delivery is not an object; for a column of its kind, raise flatten.sample"}'
            END,
            CASE
              WHEN "DELIVERY_TO__KIND" <> 'object'
              THEN '{"column": "delivery_to", "rule": "type", "message": "delivery.to is not an object; for a column of its kind, raise flatten.sample"}'
            END,
            CASE
              WHEN "DELIVERY_PARCELS__KIND" <> 'array'
              THEN '{"column": "delivery_parcels", "rule": "type", "message": "delivery.parcels is not an array; for a column of its kind, raise flatten.sample"}'
            END,
            CASE
              WHEN "DELIVERY_PARCELS_ITEM__KIND" <> 'object'
              THEN '{"column": "delivery_parcels", "rule": "type", "message": "delivery.parcels[*] is not an object; for a column of its kind, raise flatten.sample"}'
            END,
            CASE
              WHEN "DELIVERY__TRIMMED" IS NOT NULL AND "DELIVERY__DOCUMENT" IS NULL
              THEN '{"column": "delivery", "rule": "type", "message": "not valid JSON"}'
            END,
            CASE
              WHEN "SHIPMENT__TEXT" IS NOT NULL AND "SHIPMENT" IS NULL
              THEN '{"column": "shipment", "rule": "length", "message": "longer than 20 characters"}'
            END,
            CASE
              WHEN "ORDER_ID__TRIMMED" IS NOT NULL AND "ORDER_ID" IS NULL
              THEN '{"column": "order_id", "rule": "type", "message": "not a whole number that fits bigint"}'
            END,
            CASE
              WHEN "UPDATED__TRIMMED" IS NOT NULL AND "UPDATED" IS NULL
              THEN '{"column": "updated", "rule": "type", "message": "not a timestamp like 2024-01-31 13:45:00.123456+01:00"}'
            END,
            CASE
              WHEN "DELIVERY_PARCELS_BARCODE__PICKED" IS NOT NULL AND "DELIVERY_PARCELS_BARCODE" IS NULL
              THEN '{"column": "delivery_parcels_barcode", "rule": "length", "message": "longer than 20 characters"}'
            END,
            CASE
              WHEN "DELIVERY_PARCELS_KG__PICKED" IS NOT NULL AND "DELIVERY_PARCELS_KG" IS NULL
              THEN '{"column": "delivery_parcels_kg", "rule": "type", "message": "not a number, or has more digits than the guessed double keeps"}'
            END,
            CASE
              WHEN "SHIPMENT__TEXT" IS NULL
              THEN '{"column": "shipment", "rule": "required", "message": "is empty, and a key cannot be"}'
            END,
            CASE
              WHEN "DELIVERY_PARCELS_BARCODE__PICKED" IS NULL
              AND NOT (
                "DELIVERY_PARCELS_BARCODE__KIND" IS NOT NULL
                AND "DELIVERY_PARCELS_BARCODE__KIND" IN ('object', 'array')
              )
              THEN '{"column": "delivery_parcels_barcode", "rule": "required", "message": "is empty, and a key cannot be"}'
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
  "PARCELS__POSITION",
  "SHIPMENT",
  "ORDER_ID",
  "UPDATED",
  "DELIVERY_CARRIER",
  "DELIVERY_STATUS",
  "DELIVERY_TO_TOWN",
  "DELIVERY_PARCELS_INDEX",
  "DELIVERY_PARCELS_BARCODE",
  "DELIVERY_PARCELS_KG",
  "_ERRORS",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "_FILE" END AS "_FILE",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "_RAW" END AS "_RAW",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "SHIPMENT__TEXT" END AS "SHIPMENT__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "ORDER_ID__TEXT" END AS "ORDER_ID__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "UPDATED__TEXT" END AS "UPDATED__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN COALESCE("DELIVERY_CARRIER__PICKED", "DELIVERY_CARRIER__LEAF") END AS "DELIVERY_CARRIER__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN COALESCE("DELIVERY_STATUS__PICKED", "DELIVERY_STATUS__LEAF") END AS "DELIVERY_STATUS__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN COALESCE("DELIVERY_TO_TOWN__PICKED", "DELIVERY_TO_TOWN__LEAF") END AS "DELIVERY_TO_TOWN__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN CAST("PARCELS__POSITION" AS VARCHAR) END AS "DELIVERY_PARCELS_INDEX__TEXT",
  CASE
    WHEN "_ERRORS" IS NOT NULL
    THEN COALESCE("DELIVERY_PARCELS_BARCODE__PICKED", "DELIVERY_PARCELS_BARCODE__LEAF")
  END AS "DELIVERY_PARCELS_BARCODE__TEXT",
  CASE
    WHEN "_ERRORS" IS NOT NULL
    THEN COALESCE("DELIVERY_PARCELS_KG__PICKED", "DELIVERY_PARCELS_KG__LEAF")
  END AS "DELIVERY_PARCELS_KG__TEXT"
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS "RECORDS"
FROM "_LOADSTONE"."SHIPMENTS_LANDED_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  "_FILE_NUMBER" AS "FILE_NUMBER",
  COUNT(*) AS "READ",
  COUNT(CASE WHEN "_ERRORS" IS NULL THEN 1 END) AS "ACCEPTED",
  COUNT(CASE WHEN COALESCE("PARCELS__POSITION", 0) = 0 THEN 1 END) AS "RECORDS",
  COUNT(CASE WHEN "_ERRORS" IS NOT NULL THEN 1 END) AS "REJECTED"
FROM "_LOADSTONE"."SHIPMENTS_JUDGED_${run_id}"
GROUP BY
  "_FILE_NUMBER";

-- The last good row of each key wins.
CREATE TEMPORARY TABLE "_LOADSTONE"."SHIPMENTS_WINNERS_${run_id}" AS
WITH
-- Number each key's good rows, latest first.
ranked AS (
  SELECT
    "_FILE_NUMBER",
    "SHIPMENT",
    "ORDER_ID",
    "UPDATED",
    "DELIVERY_CARRIER",
    "DELIVERY_STATUS",
    "DELIVERY_TO_TOWN",
    "DELIVERY_PARCELS_INDEX",
    "DELIVERY_PARCELS_BARCODE",
    "DELIVERY_PARCELS_KG",
    ROW_NUMBER() OVER (
      PARTITION BY "SHIPMENT", "DELIVERY_PARCELS_BARCODE"
      ORDER BY "UPDATED" DESC NULLS LAST, "_FILE_NUMBER" DESC, "_LINE" DESC, "PARCELS__POSITION" DESC
    ) AS "_RANK"
  FROM "_LOADSTONE"."SHIPMENTS_JUDGED_${run_id}"
  WHERE
    "_ERRORS" IS NULL
)
SELECT
  *
FROM ranked
WHERE
  "_RANK" = 1;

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
SELECT 'logistics.parcels', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_LOADSTONE"."TARGETS" WHERE "TABLE_NAME" = 'logistics.parcels');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_LOADSTONE"."TARGETS" SET "CLEARED_VERSION" = "VERSION"
WHERE "TABLE_NAME" = 'logistics.parcels' AND "VERSION" = '${version}';

CREATE SCHEMA IF NOT EXISTS "LOGISTICS";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "LOGISTICS"."PARCELS" (
  "SHIPMENT" VARCHAR(20),
  "ORDER_ID" BIGINT COMMENT 'loadstone: bigint',
  "UPDATED" TIMESTAMP_TZ(6),
  "DELIVERY_CARRIER" VARCHAR,
  "DELIVERY_STATUS" VARCHAR,
  "DELIVERY_TO_TOWN" VARCHAR,
  "DELIVERY_PARCELS_INDEX" BIGINT COMMENT 'loadstone: bigint',
  "DELIVERY_PARCELS_BARCODE" VARCHAR(20),
  "DELIVERY_PARCELS_KG" DOUBLE
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "LOGISTICS"."PARCELS_REJECTS" (
  "SHIPMENT" VARCHAR,
  "ORDER_ID" VARCHAR,
  "UPDATED" VARCHAR,
  "DELIVERY_CARRIER" VARCHAR,
  "DELIVERY_STATUS" VARCHAR,
  "DELIVERY_TO_TOWN" VARCHAR,
  "DELIVERY_PARCELS_INDEX" VARCHAR,
  "DELIVERY_PARCELS_BARCODE" VARCHAR,
  "DELIVERY_PARCELS_KG" VARCHAR,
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
WHERE "TABLE_NAME" = 'logistics.parcels' AND "VERSION" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "LOGISTICS"."PARCELS_REJECTS" (
  "SHIPMENT", "ORDER_ID", "UPDATED", "DELIVERY_CARRIER", "DELIVERY_STATUS", "DELIVERY_TO_TOWN",
  "DELIVERY_PARCELS_INDEX", "DELIVERY_PARCELS_BARCODE", "DELIVERY_PARCELS_KG", "_RUN_ID", "_JOB",
  "_FILE", "_LINE", "_RAW", "_ERRORS"
)
SELECT
  "SHIPMENT__TEXT",
  "ORDER_ID__TEXT",
  "UPDATED__TEXT",
  "DELIVERY_CARRIER__TEXT",
  "DELIVERY_STATUS__TEXT",
  "DELIVERY_TO_TOWN__TEXT",
  "DELIVERY_PARCELS_INDEX__TEXT",
  "DELIVERY_PARCELS_BARCODE__TEXT",
  "DELIVERY_PARCELS_KG__TEXT",
  '${run_id}',
  'shipments',
  "_FILE",
  "_LINE",
  "_RAW",
  "_ERRORS"
FROM "_LOADSTONE"."SHIPMENTS_JUDGED_${run_id}"
WHERE
  "_ERRORS" IS NOT NULL;

-- The rows to write. The other good rows are superseded.
SELECT
  source."_FILE_NUMBER" AS "FILE_NUMBER",
  COUNT(*) AS "LOADED"
FROM "_LOADSTONE"."SHIPMENTS_WINNERS_${run_id}" AS source
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM (
      SELECT
        source."SHIPMENT",
        source."DELIVERY_PARCELS_BARCODE"
      FROM "_LOADSTONE"."SHIPMENTS_WINNERS_${run_id}" AS source
      JOIN "LOGISTICS"."PARCELS" AS target
        ON target."SHIPMENT" = source."SHIPMENT"
      AND target."DELIVERY_PARCELS_BARCODE" = source."DELIVERY_PARCELS_BARCODE"
      WHERE
        CASE
          WHEN source."UPDATED" < target."UPDATED" OR (source."UPDATED" IS NULL AND target."UPDATED" IS NOT NULL)
          THEN 1
          ELSE 0
        END <> 0
    ) AS stale
    WHERE
      stale."SHIPMENT" = source."SHIPMENT"
      AND stale."DELIVERY_PARCELS_BARCODE" = source."DELIVERY_PARCELS_BARCODE"
  )
GROUP BY
  source."_FILE_NUMBER";

-- Update the keys that the target has, and add the others.
MERGE INTO "LOGISTICS"."PARCELS" AS target
USING "_LOADSTONE"."SHIPMENTS_WINNERS_${run_id}" AS source
  ON target."SHIPMENT" = source."SHIPMENT"
  AND target."DELIVERY_PARCELS_BARCODE" = source."DELIVERY_PARCELS_BARCODE"
WHEN MATCHED AND CASE
  WHEN source."UPDATED" < target."UPDATED" OR (source."UPDATED" IS NULL AND target."UPDATED" IS NOT NULL)
  THEN 1
  ELSE 0
END = 0 THEN UPDATE SET
  "ORDER_ID" = source."ORDER_ID",
  "UPDATED" = source."UPDATED",
  "DELIVERY_CARRIER" = source."DELIVERY_CARRIER",
  "DELIVERY_STATUS" = source."DELIVERY_STATUS",
  "DELIVERY_TO_TOWN" = source."DELIVERY_TO_TOWN",
  "DELIVERY_PARCELS_INDEX" = source."DELIVERY_PARCELS_INDEX",
  "DELIVERY_PARCELS_KG" = source."DELIVERY_PARCELS_KG"
WHEN NOT MATCHED THEN INSERT (
  "SHIPMENT", "ORDER_ID", "UPDATED", "DELIVERY_CARRIER", "DELIVERY_STATUS", "DELIVERY_TO_TOWN",
  "DELIVERY_PARCELS_INDEX", "DELIVERY_PARCELS_BARCODE", "DELIVERY_PARCELS_KG"
) VALUES (
  source."SHIPMENT", source."ORDER_ID", source."UPDATED", source."DELIVERY_CARRIER",
  source."DELIVERY_STATUS", source."DELIVERY_TO_TOWN", source."DELIVERY_PARCELS_INDEX",
  source."DELIVERY_PARCELS_BARCODE", source."DELIVERY_PARCELS_KG"
);

-- ==== Record and commit =====================================================

-- Record each file, with the rows that it gave.
INSERT INTO "_LOADSTONE"."FILES" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "PATH", "CONTENT_HASH", "STAMP", "LOCATION"
)
VALUES (
  'garden_shop', 'shipments', 'logistics.parcels', '${new_version}', '${run_id}', '${path}',
  '${content_hash}', '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO "_LOADSTONE"."LOADS" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "JOB_HASH", "WATERMARK_COLUMN", "WATERMARK",
  "COLUMN_PATHS", "RULES_HASH", "TOTAL_FILES", "TOTAL_ROWS", "BOUNDARY_COLUMNS"
)
VALUES (
  'garden_shop', 'shipments', 'logistics.parcels', '${new_version}', '${run_id}', '${job_hash}',
  '${watermark_column}', '${watermark}', '${column_paths}', '${rules_hash}', '${total_files}',
  '${total_rows}', '${boundary_columns}'
);

-- Record this run.
INSERT INTO "_LOADSTONE"."RUNS" (
  "RUN_ID", "PROJECT", "JOB", "STATUS", "STARTED_AT", "SECONDS", "READ", "LOADED", "REJECTED",
  "FILTERED", "SUPERSEDED", "WITHHELD", "NULLED", "FLAGGED", "MESSAGE", "REJECT_TABLE",
  "REJECT_FORMAT", "MADE_REJECTS"
)
VALUES (
  '${run_id}', 'garden_shop', 'shipments', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ(6)),
  '${seconds}', '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}',
  '${nulled}', '${flagged}', '${message}', 'logistics.parcels_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS "_LOADSTONE"."SHIPMENTS_WINNERS_${run_id}";

DROP TABLE IF EXISTS "_LOADSTONE"."SHIPMENTS_JUDGED_${run_id}";

DROP TABLE IF EXISTS "_LOADSTONE"."SHIPMENTS_LANDED_${run_id}";

DROP STAGE IF EXISTS "_LOADSTONE"."SHIPMENTS_STAGE_${run_id}";
