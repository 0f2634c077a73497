-- insert_new, for duckdb. Compiled by Loadstone from jobs/insert_new.yml.
-- A run fills in the placeholders, such as ${run_id}.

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

-- ==== Land ==================================================================

-- Read the source as text, so that it is judged like a file.
CREATE TEMPORARY TABLE "insert_new_arrived_${run_id}" AS
SELECT
  CAST("id" AS VARCHAR) AS "id__text",
  CAST("kind" AS VARCHAR) AS "kind__text",
  CASE
    WHEN CAST(TRY_CAST(CASE WHEN "id" < '!' OR SUFFIX("id", ' ') THEN NULLIF(TRIM("id", ' '), '') ELSE "id" END AS BIGINT) AS VARCHAR) = CASE WHEN "id" < '!' OR SUFFIX("id", ' ') THEN NULLIF(TRIM("id", ' '), '') ELSE "id" END
    OR REGEXP_FULL_MATCH(
      CASE WHEN "id" < '!' OR SUFFIX("id", ' ') THEN NULLIF(TRIM("id", ' '), '') ELSE "id" END,
      '[+-]?([0-9]+([.]0*)?|[.]0+)'
    )
    THEN TRY_CAST(CASE WHEN "id" < '!' OR SUFFIX("id", ' ') THEN NULLIF(TRIM("id", ' '), '') ELSE "id" END AS BIGINT)
    WHEN REGEXP_FULL_MATCH(
      CASE WHEN "id" < '!' OR SUFFIX("id", ' ') THEN NULLIF(TRIM("id", ' '), '') ELSE "id" END,
      '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}'
    )
    AND TRIM(
      REGEXP_REPLACE(
        CASE WHEN "id" < '!' OR SUFFIX("id", ' ') THEN NULLIF(TRIM("id", ' '), '') ELSE "id" END,
        '[.]|[eE].*',
        '',
        'g'
      ),
      '+-0'
    ) = TRIM(
      REGEXP_REPLACE(
        CAST(TRY_CAST(CASE WHEN "id" < '!' OR SUFFIX("id", ' ') THEN NULLIF(TRIM("id", ' '), '') ELSE "id" END AS DECIMAL(38, 0)) AS VARCHAR),
        '[.]|[eE].*',
        '',
        'g'
      ),
      '+-0'
    )
    THEN TRY_CAST(TRY_CAST(CASE WHEN "id" < '!' OR SUFFIX("id", ' ') THEN NULLIF(TRIM("id", ' '), '') ELSE "id" END AS DECIMAL(38, 0)) AS BIGINT)
  END AS "_watermark"
FROM "raw"."events"
WHERE
  '${watermark}' IS NULL
  OR CASE
    WHEN CAST(TRY_CAST(CASE WHEN "id" < '!' OR SUFFIX("id", ' ') THEN NULLIF(TRIM("id", ' '), '') ELSE "id" END AS BIGINT) AS VARCHAR) = CASE WHEN "id" < '!' OR SUFFIX("id", ' ') THEN NULLIF(TRIM("id", ' '), '') ELSE "id" END
    OR REGEXP_FULL_MATCH(
      CASE WHEN "id" < '!' OR SUFFIX("id", ' ') THEN NULLIF(TRIM("id", ' '), '') ELSE "id" END,
      '[+-]?([0-9]+([.]0*)?|[.]0+)'
    )
    THEN TRY_CAST(CASE WHEN "id" < '!' OR SUFFIX("id", ' ') THEN NULLIF(TRIM("id", ' '), '') ELSE "id" END AS BIGINT)
    WHEN REGEXP_FULL_MATCH(
      CASE WHEN "id" < '!' OR SUFFIX("id", ' ') THEN NULLIF(TRIM("id", ' '), '') ELSE "id" END,
      '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}'
    )
    AND TRIM(
      REGEXP_REPLACE(
        CASE WHEN "id" < '!' OR SUFFIX("id", ' ') THEN NULLIF(TRIM("id", ' '), '') ELSE "id" END,
        '[.]|[eE].*',
        '',
        'g'
      ),
      '+-0'
    ) = TRIM(
      REGEXP_REPLACE(
        CAST(TRY_CAST(CASE WHEN "id" < '!' OR SUFFIX("id", ' ') THEN NULLIF(TRIM("id", ' '), '') ELSE "id" END AS DECIMAL(38, 0)) AS VARCHAR),
        '[.]|[eE].*',
        '',
        'g'
      ),
      '+-0'
    )
    THEN TRY_CAST(TRY_CAST(CASE WHEN "id" < '!' OR SUFFIX("id", ' ') THEN NULLIF(TRIM("id", ' '), '') ELSE "id" END AS DECIMAL(38, 0)) AS BIGINT)
  END >= CAST('${watermark}' AS BIGINT);

-- Pass over the rows that were read before.
CREATE TEMPORARY TABLE "insert_new_landed_${run_id}" AS
WITH
-- The rows at the last run's watermark.
ties AS (
  SELECT
    *,
    SHA256(COALESCE(SHA256("kind__text"), 'null')) AS "_fingerprint"
  FROM "insert_new_arrived_${run_id}"
  WHERE
    "_watermark" = CAST('${watermark}' AS BIGINT)
),
-- Equal rows are told apart by number.
copies AS (
  SELECT
    *,
    ROW_NUMBER() OVER (PARTITION BY "_fingerprint" ORDER BY "_fingerprint") AS "_copy"
  FROM ties
),
-- The last run read these.
remembered AS (
  SELECT
    "fingerprint",
    MAX("copies") AS "copies"
  FROM "_loadstone"."boundary"
  WHERE
    "project" = 'site'
    AND "job" = 'insert_new'
    AND "table_name" = 'shop.events'
    AND "version" = '${last_version}'
  GROUP BY
    "fingerprint"
)
SELECT
  "id__text",
  "kind__text",
  "_watermark"
FROM "insert_new_arrived_${run_id}"
WHERE
  '${watermark}' IS NULL OR "_watermark" > CAST('${watermark}' AS BIGINT)
UNION ALL
SELECT
  "id__text",
  "kind__text",
  "_watermark"
FROM copies
LEFT JOIN remembered ON "_fingerprint" = remembered."fingerprint"
WHERE
  "_copy" > COALESCE(remembered."copies", 0) AND '${reads_ties}' = 1;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TEMPORARY TABLE "insert_new_judged_${run_id}" AS
WITH
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    CASE
      WHEN "id__text" < '!' OR SUFFIX("id__text", ' ')
      THEN NULLIF(TRIM("id__text", ' '), '')
      ELSE "id__text"
    END AS "id__trimmed"
  FROM "insert_new_landed_${run_id}"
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
    CASE WHEN LENGTH("kind__text") <= 10 THEN "kind__text" END AS "kind"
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
          WHEN "id__trimmed" IS NOT NULL AND "id" IS NULL
          THEN '{"column": "id", "rule": "type", "message": "not a whole number that fits bigint"}'
        END,
        CASE
          WHEN "kind__text" IS NOT NULL AND "kind" IS NULL
          THEN '{"column": "kind", "rule": "length", "message": "longer than 10 characters"}'
        END,
        CASE
          WHEN "id__trimmed" IS NULL
          THEN '{"column": "id", "rule": "required", "message": "is empty, and a key cannot be"}'
        END
      ),
      ''
    ) AS "_failures"
  FROM converted
),
-- Count the good rows that share each key.
keyed AS (
  SELECT
    *,
    COUNT(CASE WHEN "_failures" IS NULL THEN 1 END) OVER (PARTITION BY "id") AS "_key_copies"
  FROM checked
),
-- Reject every copy of a key.
deduplicated AS (
  SELECT
    *,
    CASE
      WHEN "_key_copies" > 1 AND "_failures" IS NULL
      THEN '{"column": null, "rule": "duplicate_key", "message": "another row has the same key (id); set target.order_by"}'
    END AS "_duplicates"
  FROM keyed
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    '[' || NULLIF(CONCAT_WS(', ', "_failures", "_duplicates"), '') || ']' AS "_errors"
  FROM deduplicated
)
SELECT
  "_watermark",
  "id",
  "kind",
  "_errors",
  CASE WHEN "_errors" IS NOT NULL THEN LIST_VALUE("id__text", "kind__text") END AS "_texts"
FROM verdicts;

-- ==== Count =================================================================

-- A run warns where rows at the watermark have changed.
SELECT
  (SELECT
    COUNT(*)
  FROM "insert_new_arrived_${run_id}"
  WHERE
    "_watermark" = CAST('${watermark}' AS BIGINT)) AS "ties",
  (SELECT
    COUNT(*)
  FROM "insert_new_landed_${run_id}"
  WHERE
    "_watermark" = CAST('${watermark}' AS BIGINT)) AS "unread",
  (SELECT
    SUM("copies")
  FROM (
    SELECT
      "fingerprint",
      MAX("copies") AS "copies"
    FROM "_loadstone"."boundary"
    WHERE
      "project" = 'site'
      AND "job" = 'insert_new'
      AND "table_name" = 'shop.events'
      AND "version" = '${last_version}'
    GROUP BY
      "fingerprint"
  ) AS remembered) AS "remembered";

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS "records"
FROM "insert_new_landed_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  COUNT(*) AS "read",
  COUNT(CASE WHEN "_errors" IS NULL THEN 1 END) AS "accepted",
  COUNT(CASE WHEN "_errors" IS NOT NULL THEN 1 END) AS "rejected",
  CAST(MAX("_watermark") AS VARCHAR) AS "watermark"
FROM "insert_new_judged_${run_id}";

-- ==== Prepare ===============================================================

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

INSERT INTO "_loadstone"."targets" ("table_name", "version", "cleared_version")
SELECT 'shop.events', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_loadstone"."targets" WHERE "table_name" = 'shop.events');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_loadstone"."targets" SET "cleared_version" = "version"
WHERE "table_name" = 'shop.events' AND "version" = '${version}';

CREATE SCHEMA IF NOT EXISTS "shop";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "shop"."events" (
  "id" BIGINT,
  "kind" VARCHAR(10)
);

INSERT INTO "_loadstone"."targets" ("table_name", "version", "cleared_version")
SELECT 'archive.events', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_loadstone"."targets" WHERE "table_name" = 'archive.events');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_loadstone"."targets" SET "cleared_version" = "version"
WHERE "table_name" = 'archive.events' AND "version" = '${version}';

CREATE SCHEMA IF NOT EXISTS "archive";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "archive"."events" (
  "id" BIGINT,
  "kind" VARCHAR(10)
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "shop"."events_rejects" (
  "id" VARCHAR,
  "kind" VARCHAR,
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
WHERE "table_name" = 'shop.events' AND "version" = '${version}';

-- Changes no row if another run has committed since this one began; then this one rolls back.
UPDATE "_loadstone"."targets" SET "version" = "version" + 1
WHERE "table_name" = 'archive.events' AND "version" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "shop"."events_rejects" (
  "id", "kind", "_run_id", "_job", "_errors"
)
SELECT
  "_texts"[1],
  "_texts"[2],
  '${run_id}',
  'insert_new',
  "_errors"
FROM "insert_new_judged_${run_id}"
WHERE
  "_errors" IS NOT NULL;

-- The rows to write. The other good rows are superseded.
SELECT
  COUNT(*) AS "loaded"
FROM "insert_new_judged_${run_id}" AS source
WHERE
  source."_errors" IS NULL
  AND NOT EXISTS(
    SELECT
      1
    FROM "shop"."events" AS target
    WHERE
      target."id" = source."id"
  );

-- Add the keys that the target lacks.
INSERT INTO "shop"."events" (
  "id", "kind"
)
SELECT
  source."id",
  source."kind"
FROM "insert_new_judged_${run_id}" AS source
WHERE
  source."_errors" IS NULL
  AND NOT EXISTS(
    SELECT
      1
    FROM "shop"."events" AS target
    WHERE
      target."id" = source."id"
  );

-- The rows to write. The other good rows are superseded.
SELECT
  COUNT(*) AS "loaded"
FROM "insert_new_judged_${run_id}" AS source
WHERE
  source."_errors" IS NULL
  AND NOT EXISTS(
    SELECT
      1
    FROM "archive"."events" AS target
    WHERE
      target."id" = source."id"
  );

-- Add the keys that the target lacks.
INSERT INTO "archive"."events" (
  "id", "kind"
)
SELECT
  source."id",
  source."kind"
FROM "insert_new_judged_${run_id}" AS source
WHERE
  source."_errors" IS NULL
  AND NOT EXISTS(
    SELECT
      1
    FROM "archive"."events" AS target
    WHERE
      target."id" = source."id"
  );

-- ==== Record and commit =====================================================

-- Remember the rows at the new watermark. Where it has not moved, an append forgets none.
INSERT INTO "_loadstone"."boundary" (
  "project", "job", "table_name", "version", "run_id", "fingerprint", "copies"
)
SELECT
  'site',
  'insert_new',
  'shop.events',
  '${new_version}',
  '${run_id}',
  "_fingerprint",
  COUNT(*)
FROM (
  SELECT
    SHA256(COALESCE(SHA256("kind__text"), 'null')) AS "_fingerprint"
  FROM "insert_new_arrived_${run_id}"
  WHERE
    "_watermark" = (SELECT
      MAX("_watermark")
    FROM "insert_new_arrived_${run_id}")
) AS ties
GROUP BY
  "_fingerprint"
UNION ALL
SELECT
  'site',
  'insert_new',
  'shop.events',
  '${new_version}',
  '${run_id}',
  "fingerprint",
  "copies"
FROM (
  SELECT
    "fingerprint",
    MAX("copies") AS "copies"
  FROM "_loadstone"."boundary"
  WHERE
    "project" = 'site'
    AND "job" = 'insert_new'
    AND "table_name" = 'shop.events'
    AND "version" = '${kept_version}'
  GROUP BY
    "fingerprint"
) AS remembered;

DELETE FROM "_loadstone"."boundary"
WHERE "project" = 'site'
  AND "job" = 'insert_new'
  AND "table_name" = 'shop.events'
  AND "version" < '${new_version}';

-- Record what the next run must know.
INSERT INTO "_loadstone"."loads" (
  "project", "job", "table_name", "version", "run_id", "job_hash", "watermark_column", "watermark",
  "column_paths", "rules_hash", "total_files", "total_rows", "boundary_columns"
)
VALUES (
  'site', 'insert_new', 'shop.events', '${new_version}', '${run_id}', '${job_hash}',
  '${watermark_column}', '${watermark}', '${column_paths}', '${rules_hash}', '${total_files}',
  '${total_rows}', '${boundary_columns}'
);

-- Record what the next run must know.
INSERT INTO "_loadstone"."loads" (
  "project", "job", "table_name", "version", "run_id", "job_hash", "watermark_column", "watermark",
  "column_paths", "rules_hash", "total_files", "total_rows", "boundary_columns"
)
VALUES (
  'site', 'insert_new', 'archive.events', '${new_version}', '${run_id}', '${job_hash}',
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
  '${run_id}', 'site', 'insert_new', '${status}', CAST('${started_at}' AS TIMESTAMP), '${seconds}',
  '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}', '${nulled}',
  '${flagged}', '${message}', 'shop.events_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS "insert_new_judged_${run_id}";

DROP TABLE IF EXISTS "insert_new_landed_${run_id}";

DROP TABLE IF EXISTS "insert_new_arrived_${run_id}";
