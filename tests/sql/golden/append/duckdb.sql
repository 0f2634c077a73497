-- append, for duckdb. Compiled by Loadstone from jobs/append.yml.
-- Every type and every check, appended from files.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

-- The day's files as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY TABLE "append_scanned_${run_id}" AS
SELECT
  CASE WHEN COALESCE(c1, c2, c3, c4, c5, c6, c7, c8, c9, c10, c11, c12) IS NOT NULL THEN 0 END AS "_file_number",
  '${file}' AS "_file",
  CAST(2 AS BIGINT) AS "_line",
  CAST(NULL AS VARCHAR) AS "_raw",
  CAST(NULL AS VARCHAR) AS "_problem",
  c1 AS "id__text",
  c2 AS "code__text",
  c3 AS "size__text",
  c4 AS "qty__text",
  c5 AS "price__text",
  c6 AS "weight__text",
  c7 AS "active__text",
  c8 AS "order_date__text",
  c9 AS "opens__text",
  c10 AS "packed_at__text",
  c11 AS "sent_at__text",
  c12 AS "extra__text"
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
    END AS c4,
    CASE
      WHEN c5 < '!' OR SUFFIX(c5, ' ')
      THEN NULLIF(TRIM(c5, ' '), '')
      ELSE c5
    END AS c5,
    CASE
      WHEN c6 < '!' OR SUFFIX(c6, ' ')
      THEN NULLIF(TRIM(c6, ' '), '')
      ELSE c6
    END AS c6,
    CASE
      WHEN c7 < '!' OR SUFFIX(c7, ' ')
      THEN NULLIF(TRIM(c7, ' '), '')
      ELSE c7
    END AS c7,
    CASE
      WHEN c8 < '!' OR SUFFIX(c8, ' ')
      THEN NULLIF(TRIM(c8, ' '), '')
      ELSE c8
    END AS c8,
    CASE
      WHEN c9 < '!' OR SUFFIX(c9, ' ')
      THEN NULLIF(TRIM(c9, ' '), '')
      ELSE c9
    END AS c9,
    CASE
      WHEN c10 < '!' OR SUFFIX(c10, ' ')
      THEN NULLIF(TRIM(c10, ' '), '')
      ELSE c10
    END AS c10,
    CASE
      WHEN c11 < '!' OR SUFFIX(c11, ' ')
      THEN NULLIF(TRIM(c11, ' '), '')
      ELSE c11
    END AS c11,
    CASE
      WHEN c12 < '!' OR SUFFIX(c12, ' ')
      THEN NULLIF(TRIM(c12, ' '), '')
      ELSE c12
    END AS c12
  FROM read_csv(
    ['${file}'],
    columns = {c1: 'VARCHAR', c2: 'VARCHAR', c3: 'VARCHAR', c4: 'VARCHAR', c5: 'VARCHAR',
      c6: 'VARCHAR', c7: 'VARCHAR', c8: 'VARCHAR', c9: 'VARCHAR', c10: 'VARCHAR',
      c11: 'VARCHAR', c12: 'VARCHAR'},
    delim = '${separator}', quote = '"', escape = '"', skip = 1,
    header = false, auto_detect = false, strict_mode = true, comment = '',
    hive_partitioning = false, compression = 'none'
  )
);

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "append_landed_${run_id}" AS
SELECT * REPLACE ("_line" + rowid AS "_line")
FROM "append_scanned_${run_id}"
WHERE "_file_number" IS NOT NULL;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TEMPORARY TABLE "append_judged_${run_id}" AS
WITH
-- Constants, as text: they convert like any other value.
constants AS (
  SELECT
    *,
    'it''s summer' AS "season__constant"
  FROM "append_landed_${run_id}"
),
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_FULL_MATCH("id__text", '[+-]?([0-9]*|[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3})([.][0-9]*)?([eE][+-]?[0-9]+)?')
      THEN REPLACE("id__text", ',', '')
    END AS "id__plain",
    CASE
      WHEN REGEXP_FULL_MATCH("qty__text", '[+-]?([0-9]*|[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3})([.][0-9]*)?([eE][+-]?[0-9]+)?')
      THEN REPLACE("qty__text", ',', '')
    END AS "qty__plain",
    CASE
      WHEN REGEXP_FULL_MATCH("price__text", '[+-]?([0-9]*|[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3})([.][0-9]*)?([eE][+-]?[0-9]+)?')
      THEN REPLACE("price__text", ',', '')
    END AS "price__plain",
    CASE
      WHEN REGEXP_FULL_MATCH("weight__text", '[+-]?([0-9]*|[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3})([.][0-9]*)?([eE][+-]?[0-9]+)?')
      THEN REPLACE("weight__text", ',', '')
    END AS "weight__plain"
  FROM constants
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN CAST(TRY_CAST("id__plain" AS BIGINT) AS VARCHAR) = "id__plain"
      OR REGEXP_FULL_MATCH("id__plain", '[+-]?([0-9]+([.]0*)?|[.]0+)')
      THEN TRY_CAST("id__plain" AS BIGINT)
      WHEN REGEXP_FULL_MATCH("id__plain", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REGEXP_REPLACE("id__plain", '[.]|[eE].*', '', 'g'), '+-0') = TRIM(
        REGEXP_REPLACE(CAST(TRY_CAST("id__plain" AS DECIMAL(38, 0)) AS VARCHAR), '[.]|[eE].*', '', 'g'),
        '+-0'
      )
      THEN TRY_CAST(TRY_CAST("id__plain" AS DECIMAL(38, 0)) AS BIGINT)
    END AS "id",
    CASE WHEN LENGTH("code__text") <= 8 THEN "code__text" END AS "code",
    "size__text" AS "size",
    CASE
      WHEN CAST(TRY_CAST("qty__plain" AS SMALLINT) AS VARCHAR) = "qty__plain"
      OR REGEXP_FULL_MATCH("qty__plain", '[+-]?([0-9]+([.]0*)?|[.]0+)')
      THEN TRY_CAST("qty__plain" AS SMALLINT)
      WHEN REGEXP_FULL_MATCH("qty__plain", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REGEXP_REPLACE("qty__plain", '[.]|[eE].*', '', 'g'), '+-0') = TRIM(
        REGEXP_REPLACE(CAST(TRY_CAST("qty__plain" AS DECIMAL(38, 0)) AS VARCHAR), '[.]|[eE].*', '', 'g'),
        '+-0'
      )
      THEN TRY_CAST(TRY_CAST("qty__plain" AS DECIMAL(38, 0)) AS SMALLINT)
    END AS "qty",
    CASE
      WHEN CAST(TRY_CAST("price__plain" AS DECIMAL(12, 2)) AS VARCHAR) = "price__plain"
      OR REGEXP_FULL_MATCH("price__plain", '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*)')
      THEN TRY_CAST("price__plain" AS DECIMAL(12, 2))
      WHEN REGEXP_FULL_MATCH("price__plain", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REGEXP_REPLACE("price__plain", '[.]|[eE].*', '', 'g'), '+-0') = TRIM(
        REGEXP_REPLACE(CAST(TRY_CAST("price__plain" AS DECIMAL(38, 2)) AS VARCHAR), '[.]|[eE].*', '', 'g'),
        '+-0'
      )
      THEN TRY_CAST(TRY_CAST("price__plain" AS DECIMAL(38, 2)) AS DECIMAL(12, 2))
    END AS "price",
    CASE
      WHEN REGEXP_FULL_MATCH("weight__plain", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?')
      AND ISFINITE(TRY_CAST("weight__plain" AS DOUBLE))
      THEN TRY_CAST("weight__plain" AS DOUBLE)
    END AS "weight",
    CASE
      WHEN "active__text" IN ('true', 'false')
      THEN "active__text" = 'true'
      WHEN LOWER("active__text") IN ('true', 't', 'yes', 'y', 'on', '1')
      THEN TRUE
      WHEN LOWER("active__text") IN ('false', 'f', 'no', 'n', 'off', '0')
      THEN FALSE
    END AS "active",
    CASE
      WHEN REGEXP_FULL_MATCH("order_date__text", '[0-9]{1,2}/[0-9]{1,2}/[0-9]{4}')
      THEN CASE
        WHEN TRY_STRPTIME("order_date__text", '%d/%m/%Y') >= TIMESTAMP '0001-01-01'
        THEN CAST(TRY_STRPTIME("order_date__text", '%d/%m/%Y') AS DATE)
      END
    END AS "ordered",
    CASE
      WHEN REGEXP_FULL_MATCH("opens__text", '([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?')
      THEN TRY_CAST("opens__text" AS TIME)
    END AS "opens",
    CASE
      WHEN STRLEN("packed_at__text") = 19
      AND CAST(TRY_CAST("packed_at__text" AS TIMESTAMP) AS VARCHAR) = "packed_at__text"
      THEN TRY_CAST("packed_at__text" AS TIMESTAMP)
      WHEN REGEXP_FULL_MATCH(
        "packed_at__text",
        '[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?)?'
      )
      AND "packed_at__text" >= '0001'
      THEN TRY_CAST("packed_at__text" AS TIMESTAMP)
    END AS "packed_at",
    CASE
      WHEN REGEXP_FULL_MATCH(
        "sent_at__text",
        '[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?(Z| ?[+-](0[0-9]|1[0-4])(:?[0-5][0-9])?)?)?'
      )
      AND "sent_at__text" >= '0001'
      THEN COALESCE(
        TRY_CAST("sent_at__text" AS TIMESTAMPTZ),
        TRY_CAST(REGEXP_REPLACE(REGEXP_REPLACE("sent_at__text", '^(.{16})( ?[Z+-])', '\1:00\2', 'g'), ' ([+-])', '\1', 'g') AS TIMESTAMPTZ)
      )
    END AS "sent_at",
    CASE
      WHEN JSON_VALID("extra__text")
      AND NOT REGEXP_MATCHES("extra__text", '^(?:[^"]|"(?:[^"\\]|\\.)*")*(,\s*[\]}]|(?i:nan|inf))')
      AND "extra__text" <> 'null'
      THEN CAST("extra__text" AS JSON)
    END AS "extra",
    "season__constant" AS "season"
  FROM tidied
),
-- Compute as text, so that each result is checked like a value that was read.
computed_total AS (
  SELECT
    *,
    CAST("qty" * "price" AS VARCHAR) AS "total__result"
  FROM converted
),
-- Drop the spaces and digit groups that conversions ignore.
tidied_0 AS (
  SELECT
    *,
    CASE
      WHEN "total__result" < '!' OR SUFFIX("total__result", ' ')
      THEN NULLIF(TRIM("total__result", ' '), '')
      ELSE "total__result"
    END AS "total__trimmed"
  FROM computed_total
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted_total AS (
  SELECT
    *,
    CASE
      WHEN CAST(TRY_CAST("total__trimmed" AS DECIMAL(14, 2)) AS VARCHAR) = "total__trimmed"
      OR REGEXP_FULL_MATCH("total__trimmed", '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*)')
      THEN TRY_CAST("total__trimmed" AS DECIMAL(14, 2))
      WHEN REGEXP_FULL_MATCH("total__trimmed", '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REGEXP_REPLACE("total__trimmed", '[.]|[eE].*', '', 'g'), '+-0') = TRIM(
        REGEXP_REPLACE(CAST(TRY_CAST("total__trimmed" AS DECIMAL(38, 2)) AS VARCHAR), '[.]|[eE].*', '', 'g'),
        '+-0'
      )
      THEN TRY_CAST(TRY_CAST("total__trimmed" AS DECIMAL(38, 2)) AS DECIMAL(14, 2))
    END AS "total"
  FROM tidied_0
),
-- List the failures so far.
screened AS (
  SELECT
    *,
    CASE
      WHEN "_problem" IS NOT NULL
      THEN '{"column": null, "rule": "malformed", "message": ' || "_problem" || '}'
      ELSE CASE
        WHEN ("id__text" IS NOT NULL AND "id" IS NULL)
        OR ("code__text" IS NOT NULL AND "code" IS NULL)
        OR ("qty__text" IS NOT NULL AND "qty" IS NULL)
        OR ("price__text" IS NOT NULL AND "price" IS NULL)
        OR ("active__text" IS NOT NULL AND "active" IS NULL)
        OR ("order_date__text" IS NOT NULL AND "ordered" IS NULL)
        OR ("opens__text" IS NOT NULL AND "opens" IS NULL)
        OR ("packed_at__text" IS NOT NULL AND "packed_at" IS NULL)
        OR ("sent_at__text" IS NOT NULL AND "sent_at" IS NULL)
        OR ("extra__text" IS NOT NULL AND "extra" IS NULL AND "extra__text" <> 'null')
        OR (
          "total__trimmed" IS NOT NULL
          AND "total" IS NULL
          AND NOT (("qty__text" IS NOT NULL AND "qty" IS NULL) OR ("price__text" IS NOT NULL AND "price" IS NULL))
        )
        THEN CONCAT_WS(
          ', ',
          CASE
            WHEN "id__text" IS NOT NULL AND "id" IS NULL
            THEN '{"column": "id", "rule": "type", "message": "not a whole number that fits bigint, where numbers look like 1,234.5"}'
          END,
          CASE
            WHEN "code__text" IS NOT NULL AND "code" IS NULL
            THEN '{"column": "code", "rule": "length", "message": "longer than 8 characters"}'
          END,
          CASE
            WHEN "qty__text" IS NOT NULL AND "qty" IS NULL
            THEN '{"column": "qty", "rule": "type", "message": "not a whole number that fits smallint, where numbers look like 1,234.5"}'
          END,
          CASE
            WHEN "price__text" IS NOT NULL AND "price" IS NULL
            THEN '{"column": "price", "rule": "type", "message": "not a number that fits decimal(12,2) without rounding, where numbers look like 1,234.5"}'
          END,
          CASE
            WHEN "active__text" IS NOT NULL AND "active" IS NULL
            THEN '{"column": "active", "rule": "type", "message": "not a boolean: true/false, t/f, yes/no, y/n, on/off or 1/0"}'
          END,
          CASE
            WHEN "order_date__text" IS NOT NULL AND "ordered" IS NULL
            THEN '{"column": "ordered", "rule": "type", "message": "not a date in the format %d/%m/%Y"}'
          END,
          CASE
            WHEN "opens__text" IS NOT NULL AND "opens" IS NULL
            THEN '{"column": "opens", "rule": "type", "message": "not a time like 13:45:00.123456"}'
          END,
          CASE
            WHEN "packed_at__text" IS NOT NULL AND "packed_at" IS NULL
            THEN '{"column": "packed_at", "rule": "type", "message": "not a timestamp like 2024-01-31 13:45:00.123456, with no offset"}'
          END,
          CASE
            WHEN "sent_at__text" IS NOT NULL AND "sent_at" IS NULL
            THEN '{"column": "sent_at", "rule": "type", "message": "not a timestamp like 2024-01-31 13:45:00.123456+01:00"}'
          END,
          CASE
            WHEN "extra__text" IS NOT NULL AND "extra" IS NULL AND "extra__text" <> 'null'
            THEN '{"column": "extra", "rule": "type", "message": "not valid JSON"}'
          END,
          CASE
            WHEN "total__trimmed" IS NOT NULL
            AND "total" IS NULL
            AND NOT (("qty__text" IS NOT NULL AND "qty" IS NULL) OR ("price__text" IS NOT NULL AND "price" IS NULL))
            THEN '{"column": "total", "rule": "type", "message": "not a number that fits decimal(14,2) without rounding"}'
          END
        )
      END
    END AS "_misfits"
  FROM converted_total
),
-- Mark the rows to leave out. One that cannot be decided for a bad value is rejected instead.
filtered AS (
  SELECT
    *,
    CASE
      WHEN "_problem" IS NOT NULL
      THEN 0
      WHEN ("qty" > 0)
      THEN 0
      WHEN "_misfits" IS NOT NULL AND CASE WHEN NOT ("qty" > 0) THEN 1 ELSE 0 END = 0
      THEN 0
      ELSE 1
    END AS "_filtered"
  FROM screened
),
-- Count each value's copies in this batch.
compared AS (
  SELECT
    *,
    COUNT(CASE WHEN "_filtered" = 0 THEN 1 END) OVER (PARTITION BY "id") AS "id__copies"
  FROM filtered
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    CASE
      WHEN "_problem" IS NULL
      THEN CASE
        WHEN "id__text" IS NULL
        OR ("id" IS NOT NULL AND "id__copies" > 1)
        OR ("code" IS NOT NULL AND NOT REGEXP_FULL_MATCH("code", '[A-Z]{2}[0-9]+'))
        OR "size" NOT IN ('S', 'M', 'L')
        OR "qty" < 1
        OR "qty" > 99
        OR (NOT ("ordered" <= CURRENT_DATE) AND NOT ("order_date__text" IS NOT NULL AND "ordered" IS NULL))
        THEN CONCAT_WS(
          ', ',
          CASE
            WHEN "id__text" IS NULL
            THEN '{"column": "id", "rule": "required", "message": "is empty, but required"}'
          END,
          CASE
            WHEN "id" IS NOT NULL AND "id__copies" > 1
            THEN '{"column": "id", "rule": "unique", "message": "another row of this batch has the same value"}'
          END,
          CASE
            WHEN "code" IS NOT NULL AND NOT REGEXP_FULL_MATCH("code", '[A-Z]{2}[0-9]+')
            THEN '{"column": "code", "rule": "pattern", "message": "does not match the pattern [A-Z]{2}[0-9]+"}'
          END,
          CASE
            WHEN "size" NOT IN ('S', 'M', 'L')
            THEN '{"column": "size", "rule": "accepted", "message": "not one of the accepted values: S, M, L"}'
          END,
          CASE WHEN "qty" < 1 THEN '{"column": "qty", "rule": "range", "message": "below the min of 1"}' END,
          CASE WHEN "qty" > 99 THEN '{"column": "qty", "rule": "range", "message": "above the max of 99"}' END,
          CASE
            WHEN NOT ("ordered" <= CURRENT_DATE) AND NOT ("order_date__text" IS NOT NULL AND "ordered" IS NULL)
            THEN '{"column": null, "rule": "check", "message": "fails the check not_in_future: ordered <= current_date"}'
          END
        )
      END
    END AS "_failures",
    CASE WHEN "weight__text" IS NOT NULL AND "weight" IS NULL THEN 1 ELSE 0 END AS "_nulled",
    CASE
      WHEN "_problem" IS NULL
      THEN CASE
        WHEN "total" IS NOT NULL AND NOT ("total" < 1000)
        THEN '{"column": "total", "rule": "check", "message": "fails the check total < 1000"}'
      END
    END AS "_warnings"
  FROM compared
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    CASE
      WHEN "_filtered" = 0
      THEN '[' || NULLIF(CONCAT_WS(', ', "_misfits", "_failures", "_warnings"), '') || ']'
    END AS "_errors",
    CASE WHEN ("_misfits" IS NOT NULL OR "_failures" IS NOT NULL) AND "_filtered" = 0 THEN 1 ELSE 0 END AS "_rejected"
  FROM checked
)
SELECT
  "_file_number",
  "_line",
  "id",
  "code",
  "size",
  "qty",
  "price",
  "weight",
  "active",
  "ordered",
  "opens",
  "packed_at",
  "sent_at",
  "extra",
  "total",
  "season",
  "_filtered",
  "_nulled",
  "_errors",
  "_rejected",
  CASE
    WHEN "_errors" IS NOT NULL
    THEN LIST_VALUE(
      "_file",
      "_raw",
      "id__text",
      "code__text",
      "qty__text",
      "price__text",
      "weight__text",
      "active__text",
      "order_date__text",
      "opens__text",
      "packed_at__text",
      "sent_at__text",
      "extra__text",
      "total__result"
    )
  END AS "_texts"
FROM verdicts;

-- ==== Count =================================================================

-- A scan must give a row for each line. Blank rows are not records.
SELECT
  COUNT(*) AS "rows",
  COUNT("_file_number") AS "records"
FROM "append_scanned_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  "_file_number" AS "file_number",
  COUNT(*) AS "read",
  COUNT(CASE WHEN "_rejected" = 0 AND "_filtered" = 0 THEN 1 END) AS "accepted",
  COUNT(CASE WHEN "_rejected" = 1 THEN 1 END) AS "rejected",
  COUNT(CASE WHEN "_rejected" = 0 AND "_filtered" = 0 AND "_errors" IS NOT NULL THEN 1 END) AS "flagged",
  COUNT(CASE WHEN "_filtered" = 1 THEN 1 END) AS "filtered",
  COUNT(CASE WHEN "_rejected" = 0 AND "_filtered" = 0 AND "_nulled" = 1 THEN 1 END) AS "nulled"
FROM "append_judged_${run_id}"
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
SELECT 'shop.orders', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_loadstone"."targets" WHERE "table_name" = 'shop.orders');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_loadstone"."targets" SET "cleared_version" = "version"
WHERE "table_name" = 'shop.orders' AND "version" = '${version}';

CREATE SCHEMA IF NOT EXISTS "shop";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "shop"."orders" (
  "id" BIGINT,
  "code" VARCHAR(8),
  "size" VARCHAR,
  "qty" SMALLINT,
  "price" DECIMAL(12, 2),
  "weight" DOUBLE,
  "active" BOOLEAN,
  "ordered" DATE,
  "opens" TIME,
  "packed_at" TIMESTAMP,
  "sent_at" TIMESTAMPTZ,
  "extra" JSON,
  "total" DECIMAL(14, 2),
  "season" VARCHAR
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "shop"."orders_rejects" (
  "id" VARCHAR,
  "code" VARCHAR,
  "size" VARCHAR,
  "qty" VARCHAR,
  "price" VARCHAR,
  "weight" VARCHAR,
  "active" VARCHAR,
  "ordered" VARCHAR,
  "opens" VARCHAR,
  "packed_at" VARCHAR,
  "sent_at" VARCHAR,
  "extra" VARCHAR,
  "total" VARCHAR,
  "season" VARCHAR,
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
WHERE "table_name" = 'shop.orders' AND "version" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "shop"."orders_rejects" (
  "id", "code", "size", "qty", "price", "weight", "active", "ordered", "opens", "packed_at",
  "sent_at", "extra", "total", "season", "_run_id", "_job", "_file", "_line", "_raw", "_errors"
)
SELECT
  "_texts"[3],
  "_texts"[4],
  "size",
  "_texts"[5],
  "_texts"[6],
  "_texts"[7],
  "_texts"[8],
  "_texts"[9],
  "_texts"[10],
  "_texts"[11],
  "_texts"[12],
  "_texts"[13],
  "_texts"[14],
  "season",
  '${run_id}',
  'append',
  "_texts"[1],
  "_line",
  "_texts"[2],
  "_errors"
FROM "append_judged_${run_id}"
WHERE
  "_errors" IS NOT NULL;

-- Add the good rows.
INSERT INTO "shop"."orders" (
  "id", "code", "size", "qty", "price", "weight", "active", "ordered", "opens", "packed_at",
  "sent_at", "extra", "total", "season"
)
SELECT
  source."id",
  source."code",
  source."size",
  source."qty",
  source."price",
  source."weight",
  source."active",
  source."ordered",
  source."opens",
  source."packed_at",
  source."sent_at",
  source."extra",
  source."total",
  source."season"
FROM "append_judged_${run_id}" AS source
WHERE
  source."_rejected" = 0
  AND source."_filtered" = 0
  AND NOT CONTAINS('${failed_files}', '|' || CAST(source."_file_number" AS VARCHAR) || '|');

-- ==== Record and commit =====================================================

-- Record each file, with the rows that it gave.
INSERT INTO "_loadstone"."files" (
  "project", "job", "table_name", "version", "run_id", "path", "content_hash", "stamp", "location"
)
VALUES (
  'site', 'append', 'shop.orders', '${new_version}', '${run_id}', '${path}', '${content_hash}',
  '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO "_loadstone"."loads" (
  "project", "job", "table_name", "version", "run_id", "job_hash", "watermark_column", "watermark",
  "column_paths", "rules_hash", "total_files", "total_rows", "boundary_columns"
)
VALUES (
  'site', 'append', 'shop.orders', '${new_version}', '${run_id}', '${job_hash}', '${watermark_column}',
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
  '${run_id}', 'site', 'append', '${status}', CAST('${started_at}' AS TIMESTAMP), '${seconds}',
  '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}', '${nulled}',
  '${flagged}', '${message}', 'shop.orders_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP VIEW IF EXISTS "append_landed_${run_id}";

DROP TABLE IF EXISTS "append_judged_${run_id}";

DROP TABLE IF EXISTS "append_scanned_${run_id}";
