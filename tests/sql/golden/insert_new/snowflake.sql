-- insert_new, for snowflake. Compiled by Loadstone from jobs/insert_new.yml.
-- A run fills in the placeholders, such as ${run_id}.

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

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS "_LOADSTONE" DEFAULT_DDL_COLLATION = '';

-- Read the source as text, so that it is judged like a file.
CREATE TEMPORARY TABLE "_LOADSTONE"."INSERT_NEW_ARRIVED_${run_id}" AS
SELECT
  "ID" AS "ID__TEXT",
  "KIND" AS "KIND__TEXT",
  CASE
    WHEN (
      REGEXP_LIKE(NULLIF(TRIM("ID", ' '), ''), '[+-]?([0-9]+([.]0*)?|[.]0+)')
      OR (
        REGEXP_LIKE(NULLIF(TRIM("ID", ' '), ''), '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
        AND TRIM(REPLACE(SPLIT_PART(UPPER(NULLIF(TRIM("ID", ' '), '')), 'E', 1), '.', ''), ' +-0') = TRIM(
          REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST(NULLIF(TRIM("ID", ' '), '') AS BIGINT) AS VARCHAR)), 'E', 1), '.', ''),
          ' +-0'
        )
      )
    )
    AND TRY_CAST(NULLIF(TRIM("ID", ' '), '') AS BIGINT) BETWEEN -9223372036854775808 AND 9223372036854775807
    THEN TRY_CAST(NULLIF(TRIM("ID", ' '), '') AS BIGINT)
  END AS "_WATERMARK"
FROM "RAW"."EVENTS"
WHERE
  '${watermark}' IS NULL
  OR CASE
    WHEN (
      REGEXP_LIKE(NULLIF(TRIM("ID", ' '), ''), '[+-]?([0-9]+([.]0*)?|[.]0+)')
      OR (
        REGEXP_LIKE(NULLIF(TRIM("ID", ' '), ''), '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
        AND TRIM(REPLACE(SPLIT_PART(UPPER(NULLIF(TRIM("ID", ' '), '')), 'E', 1), '.', ''), ' +-0') = TRIM(
          REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST(NULLIF(TRIM("ID", ' '), '') AS BIGINT) AS VARCHAR)), 'E', 1), '.', ''),
          ' +-0'
        )
      )
    )
    AND TRY_CAST(NULLIF(TRIM("ID", ' '), '') AS BIGINT) BETWEEN -9223372036854775808 AND 9223372036854775807
    THEN TRY_CAST(NULLIF(TRIM("ID", ' '), '') AS BIGINT)
  END >= CAST('${watermark}' AS BIGINT);

-- Pass over the rows that were read before.
CREATE TEMPORARY TABLE "_LOADSTONE"."INSERT_NEW_LANDED_${run_id}" AS
WITH
-- The rows at the last run's watermark.
ties AS (
  SELECT
    *,
    SHA2(COALESCE(SHA2("KIND__TEXT", 256), 'null'), 256) AS "_FINGERPRINT"
  FROM "_LOADSTONE"."INSERT_NEW_ARRIVED_${run_id}"
  WHERE
    "_WATERMARK" = CAST('${watermark}' AS BIGINT)
),
-- Equal rows are told apart by number.
copies AS (
  SELECT
    *,
    ROW_NUMBER() OVER (PARTITION BY "_FINGERPRINT" ORDER BY "_FINGERPRINT") AS "_COPY"
  FROM ties
),
-- The last run read these.
remembered AS (
  SELECT
    "FINGERPRINT",
    MAX("COPIES") AS "COPIES"
  FROM "_LOADSTONE"."BOUNDARY"
  WHERE
    "PROJECT" = 'site'
    AND "JOB" = 'insert_new'
    AND "TABLE_NAME" = 'shop.events'
    AND "VERSION" = '${last_version}'
  GROUP BY
    "FINGERPRINT"
)
SELECT
  "ID__TEXT",
  "KIND__TEXT",
  "_WATERMARK"
FROM "_LOADSTONE"."INSERT_NEW_ARRIVED_${run_id}"
WHERE
  '${watermark}' IS NULL OR "_WATERMARK" > CAST('${watermark}' AS BIGINT)
UNION ALL
SELECT
  "ID__TEXT",
  "KIND__TEXT",
  "_WATERMARK"
FROM copies
LEFT JOIN remembered ON "_FINGERPRINT" = remembered."FINGERPRINT"
WHERE
  "_COPY" > COALESCE(remembered."COPIES", 0) AND '${reads_ties}' = 1;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TEMPORARY TABLE "_LOADSTONE"."INSERT_NEW_JUDGED_${run_id}" AS
WITH
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    NULLIF(TRIM("ID__TEXT", ' '), '') AS "ID__TRIMMED"
  FROM "_LOADSTONE"."INSERT_NEW_LANDED_${run_id}"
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
    CASE WHEN LENGTH("KIND__TEXT") <= 10 THEN "KIND__TEXT" END AS "KIND"
  FROM tidied
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    NULLIF(
      ARRAY_TO_STRING(
        ARRAY_CONSTRUCT_COMPACT(
          CASE
            WHEN "ID__TRIMMED" IS NOT NULL AND "ID" IS NULL
            THEN '{"column": "id", "rule": "type", "message": "not a whole number that fits bigint"}'
          END,
          CASE
            WHEN "KIND__TEXT" IS NOT NULL AND "KIND" IS NULL
            THEN '{"column": "kind", "rule": "length", "message": "longer than 10 characters"}'
          END,
          CASE
            WHEN "ID__TRIMMED" IS NULL
            THEN '{"column": "id", "rule": "required", "message": "is empty, and a key cannot be"}'
          END
        ),
        ', '
      ),
      ''
    ) AS "_FAILURES"
  FROM converted
),
-- Count the good rows that share each key.
keyed AS (
  SELECT
    *,
    COUNT(CASE WHEN "_FAILURES" IS NULL THEN 1 END) OVER (PARTITION BY "ID") AS "_KEY_COPIES"
  FROM checked
),
-- Reject every copy of a key.
deduplicated AS (
  SELECT
    *,
    CASE
      WHEN "_KEY_COPIES" > 1 AND "_FAILURES" IS NULL
      THEN '{"column": null, "rule": "duplicate_key", "message": "another row has the same key (id); set target.order_by"}'
    END AS "_DUPLICATES"
  FROM keyed
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    '[' || NULLIF(ARRAY_TO_STRING(ARRAY_CONSTRUCT_COMPACT("_FAILURES", "_DUPLICATES"), ', '), '') || ']' AS "_ERRORS"
  FROM deduplicated
)
SELECT
  "_WATERMARK",
  "ID",
  "KIND",
  "_ERRORS",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "ID__TEXT" END AS "ID__TEXT",
  CASE WHEN "_ERRORS" IS NOT NULL THEN "KIND__TEXT" END AS "KIND__TEXT"
FROM verdicts;

-- ==== Count =================================================================

-- A run warns where rows at the watermark have changed.
SELECT
  (SELECT
    COUNT(*)
  FROM "_LOADSTONE"."INSERT_NEW_ARRIVED_${run_id}"
  WHERE
    "_WATERMARK" = CAST('${watermark}' AS BIGINT)) AS "TIES",
  (SELECT
    COUNT(*)
  FROM "_LOADSTONE"."INSERT_NEW_LANDED_${run_id}"
  WHERE
    "_WATERMARK" = CAST('${watermark}' AS BIGINT)) AS "UNREAD",
  (SELECT
    SUM("COPIES")
  FROM (
    SELECT
      "FINGERPRINT",
      MAX("COPIES") AS "COPIES"
    FROM "_LOADSTONE"."BOUNDARY"
    WHERE
      "PROJECT" = 'site'
      AND "JOB" = 'insert_new'
      AND "TABLE_NAME" = 'shop.events'
      AND "VERSION" = '${last_version}'
    GROUP BY
      "FINGERPRINT"
  ) AS remembered) AS "REMEMBERED";

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS "RECORDS"
FROM "_LOADSTONE"."INSERT_NEW_LANDED_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  COUNT(*) AS "READ",
  COUNT(CASE WHEN "_ERRORS" IS NULL THEN 1 END) AS "ACCEPTED",
  COUNT(CASE WHEN "_ERRORS" IS NOT NULL THEN 1 END) AS "REJECTED",
  CAST(MAX("_WATERMARK") AS VARCHAR) AS "WATERMARK"
FROM "_LOADSTONE"."INSERT_NEW_JUDGED_${run_id}";

-- ==== Prepare ===============================================================

INSERT INTO "_LOADSTONE"."TARGETS" ("TABLE_NAME", "VERSION", "CLEARED_VERSION")
SELECT 'shop.events', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_LOADSTONE"."TARGETS" WHERE "TABLE_NAME" = 'shop.events');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_LOADSTONE"."TARGETS" SET "CLEARED_VERSION" = "VERSION"
WHERE "TABLE_NAME" = 'shop.events' AND "VERSION" = '${version}';

CREATE SCHEMA IF NOT EXISTS "SHOP";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "SHOP"."EVENTS" (
  "ID" BIGINT COMMENT 'loadstone: bigint',
  "KIND" VARCHAR(10)
);

INSERT INTO "_LOADSTONE"."TARGETS" ("TABLE_NAME", "VERSION", "CLEARED_VERSION")
SELECT 'archive.events', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_LOADSTONE"."TARGETS" WHERE "TABLE_NAME" = 'archive.events');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_LOADSTONE"."TARGETS" SET "CLEARED_VERSION" = "VERSION"
WHERE "TABLE_NAME" = 'archive.events' AND "VERSION" = '${version}';

CREATE SCHEMA IF NOT EXISTS "ARCHIVE";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "ARCHIVE"."EVENTS" (
  "ID" BIGINT COMMENT 'loadstone: bigint',
  "KIND" VARCHAR(10)
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "SHOP"."EVENTS_REJECTS" (
  "ID" VARCHAR,
  "KIND" VARCHAR,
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
WHERE "TABLE_NAME" = 'shop.events' AND "VERSION" = '${version}';

-- Changes no row if another run has committed since this one began; then this one rolls back.
UPDATE "_LOADSTONE"."TARGETS" SET "VERSION" = "VERSION" + 1
WHERE "TABLE_NAME" = 'archive.events' AND "VERSION" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "SHOP"."EVENTS_REJECTS" (
  "ID", "KIND", "_RUN_ID", "_JOB", "_ERRORS"
)
SELECT
  "ID__TEXT",
  "KIND__TEXT",
  '${run_id}',
  'insert_new',
  "_ERRORS"
FROM "_LOADSTONE"."INSERT_NEW_JUDGED_${run_id}"
WHERE
  "_ERRORS" IS NOT NULL;

-- The rows to write. The other good rows are superseded.
SELECT
  COUNT(*) AS "LOADED"
FROM "_LOADSTONE"."INSERT_NEW_JUDGED_${run_id}" AS source
WHERE
  source."_ERRORS" IS NULL
  AND NOT EXISTS(
    SELECT
      1
    FROM "SHOP"."EVENTS" AS target
    WHERE
      target."ID" = source."ID"
  );

-- Add the keys that the target lacks.
INSERT INTO "SHOP"."EVENTS" (
  "ID", "KIND"
)
SELECT
  source."ID",
  source."KIND"
FROM "_LOADSTONE"."INSERT_NEW_JUDGED_${run_id}" AS source
WHERE
  source."_ERRORS" IS NULL
  AND NOT EXISTS(
    SELECT
      1
    FROM "SHOP"."EVENTS" AS target
    WHERE
      target."ID" = source."ID"
  );

-- The rows to write. The other good rows are superseded.
SELECT
  COUNT(*) AS "LOADED"
FROM "_LOADSTONE"."INSERT_NEW_JUDGED_${run_id}" AS source
WHERE
  source."_ERRORS" IS NULL
  AND NOT EXISTS(
    SELECT
      1
    FROM "ARCHIVE"."EVENTS" AS target
    WHERE
      target."ID" = source."ID"
  );

-- Add the keys that the target lacks.
INSERT INTO "ARCHIVE"."EVENTS" (
  "ID", "KIND"
)
SELECT
  source."ID",
  source."KIND"
FROM "_LOADSTONE"."INSERT_NEW_JUDGED_${run_id}" AS source
WHERE
  source."_ERRORS" IS NULL
  AND NOT EXISTS(
    SELECT
      1
    FROM "ARCHIVE"."EVENTS" AS target
    WHERE
      target."ID" = source."ID"
  );

-- ==== Record and commit =====================================================

-- Remember the rows at the new watermark. Where it has not moved, an append forgets none.
INSERT INTO "_LOADSTONE"."BOUNDARY" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "FINGERPRINT", "COPIES"
)
SELECT
  'site',
  'insert_new',
  'shop.events',
  '${new_version}',
  '${run_id}',
  "_FINGERPRINT",
  COUNT(*)
FROM (
  SELECT
    SHA2(COALESCE(SHA2("KIND__TEXT", 256), 'null'), 256) AS "_FINGERPRINT"
  FROM "_LOADSTONE"."INSERT_NEW_ARRIVED_${run_id}"
  WHERE
    "_WATERMARK" = (SELECT
      MAX("_WATERMARK")
    FROM "_LOADSTONE"."INSERT_NEW_ARRIVED_${run_id}")
) AS ties
GROUP BY
  "_FINGERPRINT"
UNION ALL
SELECT
  'site',
  'insert_new',
  'shop.events',
  '${new_version}',
  '${run_id}',
  "FINGERPRINT",
  "COPIES"
FROM (
  SELECT
    "FINGERPRINT",
    MAX("COPIES") AS "COPIES"
  FROM "_LOADSTONE"."BOUNDARY"
  WHERE
    "PROJECT" = 'site'
    AND "JOB" = 'insert_new'
    AND "TABLE_NAME" = 'shop.events'
    AND "VERSION" = '${kept_version}'
  GROUP BY
    "FINGERPRINT"
) AS remembered;

DELETE FROM "_LOADSTONE"."BOUNDARY"
WHERE "PROJECT" = 'site'
  AND "JOB" = 'insert_new'
  AND "TABLE_NAME" = 'shop.events'
  AND "VERSION" < '${new_version}';

-- Record what the next run must know.
INSERT INTO "_LOADSTONE"."LOADS" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "JOB_HASH", "WATERMARK_COLUMN", "WATERMARK",
  "COLUMN_PATHS", "RULES_HASH", "TOTAL_FILES", "TOTAL_ROWS", "BOUNDARY_COLUMNS"
)
VALUES (
  'site', 'insert_new', 'shop.events', '${new_version}', '${run_id}', '${job_hash}',
  '${watermark_column}', '${watermark}', '${column_paths}', '${rules_hash}', '${total_files}',
  '${total_rows}', '${boundary_columns}'
);

-- Record what the next run must know.
INSERT INTO "_LOADSTONE"."LOADS" (
  "PROJECT", "JOB", "TABLE_NAME", "VERSION", "RUN_ID", "JOB_HASH", "WATERMARK_COLUMN", "WATERMARK",
  "COLUMN_PATHS", "RULES_HASH", "TOTAL_FILES", "TOTAL_ROWS", "BOUNDARY_COLUMNS"
)
VALUES (
  'site', 'insert_new', 'archive.events', '${new_version}', '${run_id}', '${job_hash}',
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
  '${run_id}', 'site', 'insert_new', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ(6)),
  '${seconds}', '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}',
  '${nulled}', '${flagged}', '${message}', 'shop.events_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS "_LOADSTONE"."INSERT_NEW_JUDGED_${run_id}";

DROP TABLE IF EXISTS "_LOADSTONE"."INSERT_NEW_LANDED_${run_id}";

DROP TABLE IF EXISTS "_LOADSTONE"."INSERT_NEW_ARRIVED_${run_id}";
