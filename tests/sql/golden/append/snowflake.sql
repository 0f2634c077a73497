-- append, for snowflake. Compiled by Loadstone from jobs/append.yml.
-- Every type and every check, appended from files.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS "_LOADSTONE" DEFAULT_DDL_COLLATION = '';

-- It ends with the session, and its files with it.
CREATE TEMPORARY STAGE "_LOADSTONE"."APPEND_STAGE_${run_id}";

-- Upload the day's files, which were read into Parquet parts of text.
PUT 'file://${parts}' @"_LOADSTONE"."APPEND_STAGE_${run_id}"
  AUTO_COMPRESS = FALSE
  OVERWRITE = TRUE;

-- Every value lands as text, with its file and line.
CREATE TEMPORARY TABLE "_LOADSTONE"."APPEND_LANDED_${run_id}" (
  "_FILE_NUMBER" INTEGER,
  "_FILE" VARCHAR,
  "_LINE" BIGINT,
  "_RAW" VARCHAR,
  "_PROBLEM" VARCHAR,
  "ID__TEXT" VARCHAR,
  "CODE__TEXT" VARCHAR,
  "SIZE__TEXT" VARCHAR,
  "QTY__TEXT" VARCHAR,
  "PRICE__TEXT" VARCHAR,
  "WEIGHT__TEXT" VARCHAR,
  "ACTIVE__TEXT" VARCHAR,
  "ORDER_DATE__TEXT" VARCHAR,
  "OPENS__TEXT" VARCHAR,
  "PACKED_AT__TEXT" VARCHAR,
  "SENT_AT__TEXT" VARCHAR,
  "EXTRA__TEXT" VARCHAR
);

-- NULL_IF names a text that never occurs, so that \N stays text.
COPY INTO "_LOADSTONE"."APPEND_LANDED_${run_id}"
FROM (
  SELECT
    $1:"_file_number"::INTEGER,
    $1:"_file"::VARCHAR,
    $1:"_line"::BIGINT,
    $1:"_raw"::VARCHAR,
    $1:"_problem"::VARCHAR,
    $1:"id__text"::VARCHAR,
    $1:"code__text"::VARCHAR,
    $1:"size__text"::VARCHAR,
    $1:"qty__text"::VARCHAR,
    $1:"price__text"::VARCHAR,
    $1:"weight__text"::VARCHAR,
    $1:"active__text"::VARCHAR,
    $1:"order_date__text"::VARCHAR,
    $1:"opens__text"::VARCHAR,
    $1:"packed_at__text"::VARCHAR,
    $1:"sent_at__text"::VARCHAR,
    $1:"extra__text"::VARCHAR
  FROM @"_LOADSTONE"."APPEND_STAGE_${run_id}"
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

-- Convert and check every row.
CREATE TEMPORARY TABLE "_LOADSTONE"."APPEND_JUDGED_${run_id}" AS
WITH
-- Constants, as text: they convert like any other value.
constants AS (
  SELECT
    *,
    'it\'s summer' AS "SEASON__CONSTANT"
  FROM "_LOADSTONE"."APPEND_LANDED_${run_id}"
),
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_LIKE("ID__TEXT", '[+-]?([0-9]*|[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3})([.][0-9]*)?([eE][+-]?[0-9]+)?')
      THEN REPLACE("ID__TEXT", ',', '')
    END AS "ID__PLAIN",
    CASE
      WHEN REGEXP_LIKE("QTY__TEXT", '[+-]?([0-9]*|[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3})([.][0-9]*)?([eE][+-]?[0-9]+)?')
      THEN REPLACE("QTY__TEXT", ',', '')
    END AS "QTY__PLAIN",
    CASE
      WHEN REGEXP_LIKE("PRICE__TEXT", '[+-]?([0-9]*|[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3})([.][0-9]*)?([eE][+-]?[0-9]+)?')
      THEN REPLACE("PRICE__TEXT", ',', '')
    END AS "PRICE__PLAIN",
    CASE
      WHEN REGEXP_LIKE("WEIGHT__TEXT", '[+-]?([0-9]*|[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3})([.][0-9]*)?([eE][+-]?[0-9]+)?')
      THEN REPLACE("WEIGHT__TEXT", ',', '')
    END AS "WEIGHT__PLAIN"
  FROM constants
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN (
        REGEXP_LIKE("ID__PLAIN", '[+-]?([0-9]+([.]0*)?|[.]0+)')
        OR (
          REGEXP_LIKE("ID__PLAIN", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
          AND TRIM(REPLACE(SPLIT_PART(UPPER("ID__PLAIN"), 'E', 1), '.', ''), ' +-0') = TRIM(
            REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST("ID__PLAIN" AS BIGINT) AS VARCHAR)), 'E', 1), '.', ''),
            ' +-0'
          )
        )
      )
      AND TRY_CAST("ID__PLAIN" AS BIGINT) BETWEEN -9223372036854775808 AND 9223372036854775807
      THEN TRY_CAST("ID__PLAIN" AS BIGINT)
    END AS "ID",
    CASE WHEN LENGTH("CODE__TEXT") <= 8 THEN "CODE__TEXT" END AS "CODE",
    "SIZE__TEXT" AS "SIZE",
    CASE
      WHEN (
        REGEXP_LIKE("QTY__PLAIN", '[+-]?([0-9]+([.]0*)?|[.]0+)')
        OR (
          REGEXP_LIKE("QTY__PLAIN", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
          AND TRIM(REPLACE(SPLIT_PART(UPPER("QTY__PLAIN"), 'E', 1), '.', ''), ' +-0') = TRIM(
            REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST("QTY__PLAIN" AS SMALLINT) AS VARCHAR)), 'E', 1), '.', ''),
            ' +-0'
          )
        )
      )
      AND TRY_CAST("QTY__PLAIN" AS SMALLINT) BETWEEN -32768 AND 32767
      THEN TRY_CAST("QTY__PLAIN" AS SMALLINT)
    END AS "QTY",
    CASE
      WHEN REGEXP_LIKE("PRICE__PLAIN", '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*)')
      OR (
        REGEXP_LIKE("PRICE__PLAIN", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
        AND TRIM(REPLACE(SPLIT_PART(UPPER("PRICE__PLAIN"), 'E', 1), '.', ''), ' +-0') = TRIM(
          REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST("PRICE__PLAIN" AS NUMBER(12, 2)) AS VARCHAR)), 'E', 1), '.', ''),
          ' +-0'
        )
      )
      THEN TRY_CAST("PRICE__PLAIN" AS NUMBER(12, 2))
    END AS "PRICE",
    CASE
      WHEN REGEXP_LIKE("WEIGHT__PLAIN", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?')
      AND ABS(TRY_CAST("WEIGHT__PLAIN" AS DOUBLE)) < CAST('inf' AS DOUBLE)
      THEN TRY_CAST("WEIGHT__PLAIN" AS DOUBLE)
    END AS "WEIGHT",
    CASE
      WHEN LOWER("ACTIVE__TEXT") IN ('true', 't', 'yes', 'y', 'on', '1')
      THEN TRUE
      WHEN LOWER("ACTIVE__TEXT") IN ('false', 'f', 'no', 'n', 'off', '0')
      THEN FALSE
    END AS "ACTIVE",
    CASE
      WHEN REGEXP_LIKE("ORDER_DATE__TEXT", '[0-9]{1,2}/[0-9]{1,2}/[0-9]{4}')
      THEN CASE
        WHEN YEAR(TRY_TO_DATE("ORDER_DATE__TEXT", 'DD/MM/YYYY')) > 0
        AND (
          DAY(TRY_TO_DATE("ORDER_DATE__TEXT", 'DD/MM/YYYY')) > 3 OR NOT REGEXP_LIKE("ORDER_DATE__TEXT", '(29|30|31).*')
        )
        THEN TRY_TO_DATE("ORDER_DATE__TEXT", 'DD/MM/YYYY')
      END
    END AS "ORDERED",
    CASE
      WHEN REGEXP_LIKE("OPENS__TEXT", '([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?')
      THEN TRY_CAST(LEFT("OPENS__TEXT", 15) AS TIME(6))
    END AS "OPENS",
    CASE
      WHEN REGEXP_LIKE(
        "PACKED_AT__TEXT",
        '[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?)?'
      )
      AND "PACKED_AT__TEXT" >= '0001'
      THEN CASE
        WHEN TO_VARCHAR(TRY_CAST(LEFT("PACKED_AT__TEXT", 10) AS DATE), 'YYYY-MM-DD') = LEFT("PACKED_AT__TEXT", 10)
        THEN TRY_CAST(LEFT("PACKED_AT__TEXT", 26) AS TIMESTAMP_NTZ(6))
      END
    END AS "PACKED_AT",
    CASE
      WHEN REGEXP_LIKE(
        "SENT_AT__TEXT",
        '[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?(Z| ?[+-](0[0-9]|1[0-4])(:?[0-5][0-9])?)?)?'
      )
      AND "SENT_AT__TEXT" >= '0001'
      THEN CASE
        WHEN TO_VARCHAR(TRY_CAST(LEFT("SENT_AT__TEXT", 10) AS DATE), 'YYYY-MM-DD') = LEFT("SENT_AT__TEXT", 10)
        THEN CONVERT_TIMEZONE(
          'UTC',
          TRY_CAST(REGEXP_SUBSTR("SENT_AT__TEXT", '^.{10}(.[0-9:.]{5,15})?') || COALESCE(
            INSERT(RPAD(REPLACE(REGEXP_SUBSTR("SENT_AT__TEXT", '[+-][0-9:]+$', 11), ':', ''), 5, '0'), 4, 0, ':'),
            ''
          ) AS TIMESTAMP_TZ(6))
        )
      END
    END AS "SENT_AT",
    STRIP_NULL_VALUE(
      CASE
        WHEN REGEXP_LIKE(
          "EXTRA__TEXT" || ',',
          '([[{[:space:]]*("([^"\\\\]|\\\\["\\\\/bfnrtu])*"\\s*:|("([^"\\\\]|\\\\["\\\\/bfnrtu])*"|-?(0|[1-9][0-9]*)([.][0-9]+)?([eE][+-]?[0-9]+)?|true|false|null|[[{]\\s*[]}])[]}[:space:]]*,))+'
        )
        THEN TRY_PARSE_JSON("EXTRA__TEXT", 'd')
      END
    ) AS "EXTRA",
    "SEASON__CONSTANT" AS "SEASON"
  FROM tidied
),
-- Compute as text, so that each result is checked like a value that was read.
computed_total AS (
  SELECT
    *,
    "_LOADSTONE"."EXACT_TEXT"(TO_VARIANT("QTY" * "PRICE")) AS "TOTAL__RESULT"
  FROM converted
),
-- Drop the spaces and digit groups that conversions ignore.
tidied_0 AS (
  SELECT
    *,
    NULLIF(TRIM("TOTAL__RESULT", ' '), '') AS "TOTAL__TRIMMED"
  FROM computed_total
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted_total AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_LIKE("TOTAL__TRIMMED", '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*)')
      OR (
        REGEXP_LIKE("TOTAL__TRIMMED", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
        AND TRIM(REPLACE(SPLIT_PART(UPPER("TOTAL__TRIMMED"), 'E', 1), '.', ''), ' +-0') = TRIM(
          REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST("TOTAL__TRIMMED" AS NUMBER(14, 2)) AS VARCHAR)), 'E', 1), '.', ''),
          ' +-0'
        )
      )
      THEN TRY_CAST("TOTAL__TRIMMED" AS NUMBER(14, 2))
    END AS "TOTAL"
  FROM tidied_0
),
-- List the failures so far.
screened AS (
  SELECT
    *,
    CASE
      WHEN "_PROBLEM" IS NOT NULL
      THEN '{"column": null, "rule": "malformed", "message": ' || "_PROBLEM" || '}'
      ELSE NULLIF(
        ARRAY_TO_STRING(
          ARRAY_CONSTRUCT_COMPACT(
            CASE
              WHEN "ID__TEXT" IS NOT NULL AND "ID" IS NULL
              THEN '{"column": "id", "rule": "type", "message": "not a whole number that fits bigint, where numbers look like 1,234.5"}'
            END,
            CASE
              WHEN "CODE__TEXT" IS NOT NULL AND "CODE" IS NULL
              THEN '{"column": "code", "rule": "length", "message": "longer than 8 characters"}'
            END,
            CASE
              WHEN "QTY__TEXT" IS NOT NULL AND "QTY" IS NULL
              THEN '{"column": "qty", "rule": "type", "message": "not a whole number that fits smallint, where numbers look like 1,234.5"}'
            END,
            CASE
              WHEN "PRICE__TEXT" IS NOT NULL AND "PRICE" IS NULL
              THEN '{"column": "price", "rule": "type", "message": "not a number that fits decimal(12,2) without rounding, where numbers look like 1,234.5"}'
            END,
            CASE
              WHEN "ACTIVE__TEXT" IS NOT NULL AND "ACTIVE" IS NULL
              THEN '{"column": "active", "rule": "type", "message": "not a boolean: true/false, t/f, yes/no, y/n, on/off or 1/0"}'
            END,
            CASE
              WHEN "ORDER_DATE__TEXT" IS NOT NULL AND "ORDERED" IS NULL
              THEN '{"column": "ordered", "rule": "type", "message": "not a date in the format %d/%m/%Y"}'
            END,
            CASE
              WHEN "OPENS__TEXT" IS NOT NULL AND "OPENS" IS NULL
              THEN '{"column": "opens", "rule": "type", "message": "not a time like 13:45:00.123456"}'
            END,
            CASE
              WHEN "PACKED_AT__TEXT" IS NOT NULL AND "PACKED_AT" IS NULL
              THEN '{"column": "packed_at", "rule": "type", "message": "not a timestamp like 2024-01-31 13:45:00.123456, with no offset"}'
            END,
            CASE
              WHEN "SENT_AT__TEXT" IS NOT NULL AND "SENT_AT" IS NULL
              THEN '{"column": "sent_at", "rule": "type", "message": "not a timestamp like 2024-01-31 13:45:00.123456+01:00"}'
            END,
            CASE
              WHEN "EXTRA__TEXT" IS NOT NULL AND "EXTRA" IS NULL AND "EXTRA__TEXT" <> 'null'
              THEN '{"column": "extra", "rule": "type", "message": "not valid JSON"}'
            END,
            CASE
              WHEN "TOTAL__TRIMMED" IS NOT NULL
              AND "TOTAL" IS NULL
              AND NOT (("QTY__TEXT" IS NOT NULL AND "QTY" IS NULL) OR ("PRICE__TEXT" IS NOT NULL AND "PRICE" IS NULL))
              THEN '{"column": "total", "rule": "type", "message": "not a number that fits decimal(14,2) without rounding"}'
            END
          ),
          ', '
        ),
        ''
      )
    END AS "_MISFITS"
  FROM converted_total
),
-- Mark the rows to leave out. One that cannot be decided for a bad value is rejected instead.
filtered AS (
  SELECT
    *,
    CASE
      WHEN "_PROBLEM" IS NOT NULL
      THEN 0
      WHEN ("QTY" > 0)
      THEN 0
      WHEN "_MISFITS" IS NOT NULL AND CASE WHEN NOT ("QTY" > 0) THEN 1 ELSE 0 END = 0
      THEN 0
      ELSE 1
    END AS "_FILTERED"
  FROM screened
),
-- Count each value's copies in this batch.
compared AS (
  SELECT
    *,
    COUNT(CASE WHEN "_FILTERED" = 0 THEN 1 END) OVER (PARTITION BY "ID") AS "ID__COPIES"
  FROM filtered
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    CASE
      WHEN "_PROBLEM" IS NULL
      THEN NULLIF(
        ARRAY_TO_STRING(
          ARRAY_CONSTRUCT_COMPACT(
            CASE
              WHEN "ID__TEXT" IS NULL
              THEN '{"column": "id", "rule": "required", "message": "is empty, but required"}'
            END,
            CASE
              WHEN "ID" IS NOT NULL AND "ID__COPIES" > 1
              THEN '{"column": "id", "rule": "unique", "message": "another row of this batch has the same value"}'
            END,
            CASE
              WHEN "CODE" IS NOT NULL AND NOT REGEXP_LIKE("CODE", '[A-Z]{2}[0-9]+')
              THEN '{"column": "code", "rule": "pattern", "message": "does not match the pattern [A-Z]{2}[0-9]+"}'
            END,
            CASE
              WHEN "SIZE" NOT IN ('S', 'M', 'L')
              THEN '{"column": "size", "rule": "accepted", "message": "not one of the accepted values: S, M, L"}'
            END,
            CASE WHEN "QTY" < 1 THEN '{"column": "qty", "rule": "range", "message": "below the min of 1"}' END,
            CASE WHEN "QTY" > 99 THEN '{"column": "qty", "rule": "range", "message": "above the max of 99"}' END,
            CASE
              WHEN NOT ("ORDERED" <= CURRENT_DATE) AND NOT ("ORDER_DATE__TEXT" IS NOT NULL AND "ORDERED" IS NULL)
              THEN '{"column": null, "rule": "check", "message": "fails the check not_in_future: ordered <= current_date"}'
            END
          ),
          ', '
        ),
        ''
      )
    END AS "_FAILURES",
    CASE WHEN "WEIGHT__TEXT" IS NOT NULL AND "WEIGHT" IS NULL THEN 1 ELSE 0 END AS "_NULLED",
    CASE
      WHEN "_PROBLEM" IS NULL
      THEN CASE
        WHEN "TOTAL" IS NOT NULL AND NOT ("TOTAL" < 1000)
        THEN '{"column": "total", "rule": "check", "message": "fails the check total < 1000"}'
      END
    END AS "_WARNINGS"
  FROM compared
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    CASE
      WHEN "_FILTERED" = 0
      THEN '[' || NULLIF(ARRAY_TO_STRING(ARRAY_CONSTRUCT_COMPACT("_MISFITS", "_FAILURES", "_WARNINGS"), ', '), '') || ']'
    END AS "_ERRORS",
    CASE WHEN ("_MISFITS" IS NOT NULL OR "_FAILURES" IS NOT NULL) AND "_FILTERED" = 0 THEN 1 ELSE 0 END AS "_REJECTED"
  FROM checked
)
SELECT
  "_FILE_NUMBER",
  "_LINE",
  "ID",
  "CODE",
  "SIZE",
  "QTY",
  "PRICE",
  "WEIGHT",
  "ACTIVE",
  "ORDERED",
  "OPENS",
  "PACKED_AT",
  "SENT_AT",
  "EXTRA",
  "TOTAL",
  "SEASON",
  "_FILTERED",
  "_NULLED",
  "_ERRORS",
  "_REJECTED",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "_FILE" END AS "_FILE",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "_RAW" END AS "_RAW",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "ID__TEXT" END AS "ID__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "CODE__TEXT" END AS "CODE__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "QTY__TEXT" END AS "QTY__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "PRICE__TEXT" END AS "PRICE__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "WEIGHT__TEXT" END AS "WEIGHT__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "ACTIVE__TEXT" END AS "ACTIVE__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "ORDER_DATE__TEXT" END AS "ORDERED__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "OPENS__TEXT" END AS "OPENS__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "PACKED_AT__TEXT" END AS "PACKED_AT__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "SENT_AT__TEXT" END AS "SENT_AT__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "EXTRA__TEXT" END AS "EXTRA__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "TOTAL__RESULT" END AS "TOTAL__TEXT"
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS "RECORDS"
FROM "_LOADSTONE"."APPEND_LANDED_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  "_FILE_NUMBER" AS "FILE_NUMBER",
  COUNT(*) AS "READ",
  COUNT(CASE WHEN "_REJECTED" = 0 AND "_FILTERED" = 0 THEN 1 END) AS "ACCEPTED",
  COUNT(CASE WHEN "_REJECTED" = 1 THEN 1 END) AS "REJECTED",
  COUNT(CASE WHEN "_REJECTED" = 0 AND "_FILTERED" = 0 AND "_ERRORS" IS NOT NULL THEN 1 END) AS "FLAGGED",
  COUNT(CASE WHEN "_FILTERED" = 1 THEN 1 END) AS "FILTERED",
  COUNT(CASE WHEN "_REJECTED" = 0 AND "_FILTERED" = 0 AND "_NULLED" = 1 THEN 1 END) AS "NULLED"
FROM "_LOADSTONE"."APPEND_JUDGED_${run_id}"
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
SELECT 'shop.orders', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_LOADSTONE"."TARGETS" WHERE "TABLE_NAME" = 'shop.orders');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_LOADSTONE"."TARGETS" SET "CLEARED_VERSION" = "VERSION"
WHERE "TABLE_NAME" = 'shop.orders' AND "VERSION" = '${version}';

CREATE SCHEMA IF NOT EXISTS "SHOP";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "SHOP"."ORDERS" (
  "ID" BIGINT COMMENT 'loadstone: bigint',
  "CODE" VARCHAR(8),
  "SIZE" VARCHAR,
  "QTY" SMALLINT COMMENT 'loadstone: smallint',
  "PRICE" NUMBER(12, 2),
  "WEIGHT" DOUBLE,
  "ACTIVE" BOOLEAN,
  "ORDERED" DATE,
  "OPENS" TIME(6),
  "PACKED_AT" TIMESTAMP_NTZ(6),
  "SENT_AT" TIMESTAMP_TZ(6),
  "EXTRA" VARIANT,
  "TOTAL" NUMBER(14, 2),
  "SEASON" VARCHAR
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "SHOP"."ORDERS_REJECTS" (
  "ID" VARCHAR,
  "CODE" VARCHAR,
  "SIZE" VARCHAR,
  "QTY" VARCHAR,
  "PRICE" VARCHAR,
  "WEIGHT" VARCHAR,
  "ACTIVE" VARCHAR,
  "ORDERED" VARCHAR,
  "OPENS" VARCHAR,
  "PACKED_AT" VARCHAR,
  "SENT_AT" VARCHAR,
  "EXTRA" VARCHAR,
  "TOTAL" VARCHAR,
  "SEASON" VARCHAR,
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
WHERE "TABLE_NAME" = 'shop.orders' AND "VERSION" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "SHOP"."ORDERS_REJECTS" (
  "ID", "CODE", "SIZE", "QTY", "PRICE", "WEIGHT", "ACTIVE", "ORDERED", "OPENS", "PACKED_AT",
  "SENT_AT", "EXTRA", "TOTAL", "SEASON", "_RUN_ID", "_JOB", "_FILE", "_LINE", "_RAW", "_ERRORS"
)
SELECT
  "ID__TEXT",
  "CODE__TEXT",
  "SIZE",
  "QTY__TEXT",
  "PRICE__TEXT",
  "WEIGHT__TEXT",
  "ACTIVE__TEXT",
  "ORDERED__TEXT",
  "OPENS__TEXT",
  "PACKED_AT__TEXT",
  "SENT_AT__TEXT",
  "EXTRA__TEXT",
  "TOTAL__TEXT",
  "SEASON",
  '${run_id}',
  'append',
  "_FILE",
  "_LINE",
  "_RAW",
  "_ERRORS"
FROM "_LOADSTONE"."APPEND_JUDGED_${run_id}"
WHERE
  "_ERRORS" IS NOT NULL;

-- Add the good rows.
INSERT INTO "SHOP"."ORDERS" (
  "ID", "CODE", "SIZE", "QTY", "PRICE", "WEIGHT", "ACTIVE", "ORDERED", "OPENS", "PACKED_AT",
  "SENT_AT", "EXTRA", "TOTAL", "SEASON"
)
SELECT
  source."ID",
  source."CODE",
  source."SIZE",
  source."QTY",
  source."PRICE",
  source."WEIGHT",
  source."ACTIVE",
  source."ORDERED",
  source."OPENS",
  source."PACKED_AT",
  source."SENT_AT",
  source."EXTRA",
  source."TOTAL",
  source."SEASON"
FROM "_LOADSTONE"."APPEND_JUDGED_${run_id}" AS source
WHERE
  source."_REJECTED" = 0
  AND source."_FILTERED" = 0
  AND NOT CONTAINS('${failed_files}', '|' || CAST(source."_FILE_NUMBER" AS VARCHAR) || '|');

-- ==== Record and commit =====================================================

-- Record each file, with the rows that it gave.
INSERT INTO "_LOADSTONE"."FILES" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "PATH", "CONTENT_HASH", "STAMP", "LOCATION"
)
VALUES (
  'site', 'append', 'shop.orders', '${new_version}', '${run_id}', '${path}', '${content_hash}',
  '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO "_LOADSTONE"."LOADS" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "JOB_HASH", "WATERMARK_COLUMN", "WATERMARK",
  "COLUMN_PATHS", "RULES_HASH", "TOTAL_FILES", "TOTAL_ROWS", "BOUNDARY_COLUMNS"
)
VALUES (
  'site', 'append', 'shop.orders', '${new_version}', '${run_id}', '${job_hash}', '${watermark_column}',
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
  '${run_id}', 'site', 'append', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ(6)), '${seconds}',
  '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}', '${nulled}',
  '${flagged}', '${message}', 'shop.orders_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS "_LOADSTONE"."APPEND_JUDGED_${run_id}";

DROP TABLE IF EXISTS "_LOADSTONE"."APPEND_LANDED_${run_id}";

DROP STAGE IF EXISTS "_LOADSTONE"."APPEND_STAGE_${run_id}";
