-- returns, for duckdb. Compiled by Loadstone from jobs/sales/returns.json.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

-- The day's files as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY VIEW "returns_landed_${run_id}" AS
SELECT
  CAST(cells[1] AS INTEGER) AS "_file_number",
  '${file}' AS "_file",
  CAST(cells[2] AS BIGINT) AS "_line",
  cells[3] AS "_raw",
  cells[4] AS "_problem",
  cells[5] AS "order__text",
  cells[6] AS "day__text",
  cells[7] AS "reason__text"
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
  CAST(c1 AS VARCHAR) AS "order__text",
  CAST(c2 AS VARCHAR) AS "day__text",
  CAST(c3 AS VARCHAR) AS "reason__text"
FROM read_json(
  ['${file}'],
  columns = {"order": 'VARCHAR', "day": 'VARCHAR', "reason": 'VARCHAR'},
  format = 'newline_delimited', records = true, hive_partitioning = false, compression = 'uncompressed'
) AS lines (c1, c2, c3);

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TEMPORARY TABLE "returns_scanned_${run_id}" AS
WITH
-- Constants, as text: they convert like any other value.
constants AS (
  SELECT
    *,
    'portal' AS "origin__constant"
  FROM "returns_landed_${run_id}"
),
-- Rule 1 of rules: date_replace on returned.
rule_1 AS (
  SELECT
    *,
    STRFTIME(
      CASE
        WHEN REGEXP_FULL_MATCH(
          CASE
            WHEN "day__text" < '!' OR SUFFIX("day__text", ' ')
            THEN NULLIF(TRIM("day__text", ' '), '')
            ELSE "day__text"
          END,
          '[0-9]{1,2}/[0-9]{1,2}/[0-9]{4}'
        )
        THEN CASE
          WHEN TRY_STRPTIME(
            CASE
              WHEN "day__text" < '!' OR SUFFIX("day__text", ' ')
              THEN NULLIF(TRIM("day__text", ' '), '')
              ELSE "day__text"
            END,
            '%d/%m/%Y'
          ) >= TIMESTAMP '0001-01-01'
          THEN TRY_STRPTIME(
            CASE
              WHEN "day__text" < '!' OR SUFFIX("day__text", ' ')
              THEN NULLIF(TRIM("day__text", ' '), '')
              ELSE "day__text"
            END,
            '%d/%m/%Y'
          )
        END
      END,
      '%Y-%m-%d'
    ) AS "returned__date_replace"
  FROM constants
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    "order__text" AS "order_id",
    "returned__date_replace" AS "returned",
    "origin__constant" AS "origin"
  FROM rule_1
),
-- Compute as text, so that each result is checked like a value that was read.
computed_reason AS (
  SELECT
    *,
    CAST(UPPER("reason__text") AS VARCHAR) AS "reason__result"
  FROM converted
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted_reason AS (
  SELECT
    *,
    "reason__result" AS "reason"
  FROM computed_reason
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    CASE
      WHEN "_problem" IS NOT NULL
      THEN '{"column": null, "rule": "malformed", "message": ' || "_problem" || '}'
      ELSE CASE
        WHEN "day__text" IS NOT NULL AND "returned__date_replace" IS NULL
        THEN '{"column": "returned", "rule": "rule", "message": "does not match %d/%m/%Y, the input pattern of rule 1 of rules"}'
      END
    END AS "_failures"
  FROM converted_reason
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
  "order_id",
  "returned",
  "reason",
  "origin",
  "_errors",
  CASE
    WHEN "_errors" IS NOT NULL
    THEN LIST_VALUE("_file", "_raw", COALESCE("returned__date_replace", "day__text"))
  END AS "_texts"
FROM verdicts;

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "returns_judged_${run_id}" AS
SELECT * REPLACE ("_line" + rowid AS "_line")
FROM "returns_scanned_${run_id}"
WHERE "_file_number" IS NOT NULL;

-- ==== Count =================================================================

-- A scan must give a row for each line. Blank rows are not records.
SELECT
  COUNT(*) AS "rows",
  COUNT("_file_number") AS "records"
FROM "returns_scanned_${run_id}";

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  "_file_number" AS "file_number",
  COUNT(*) AS "read",
  COUNT(CASE WHEN "_errors" IS NULL THEN 1 END) AS "accepted",
  COUNT(CASE WHEN "_errors" IS NOT NULL THEN 1 END) AS "rejected"
FROM "returns_judged_${run_id}"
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
SELECT 'sales.returns', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM "_loadstone"."targets" WHERE "table_name" = 'sales.returns');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE "_loadstone"."targets" SET "cleared_version" = "version"
WHERE "table_name" = 'sales.returns' AND "version" = '${version}';

CREATE SCHEMA IF NOT EXISTS "sales";

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS "sales"."returns" (
  "order_id" VARCHAR,
  "returned" VARCHAR,
  "reason" VARCHAR,
  "origin" VARCHAR
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS "sales"."returns_rejects" (
  "order_id" VARCHAR,
  "returned" VARCHAR,
  "reason" VARCHAR,
  "origin" VARCHAR,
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
WHERE "table_name" = 'sales.returns' AND "version" = '${version}';

-- Keep each rejected or flagged row.
INSERT INTO "sales"."returns_rejects" (
  "order_id", "returned", "reason", "origin", "_run_id", "_job", "_file", "_line", "_raw",
  "_errors"
)
SELECT
  "order_id",
  "_texts"[3],
  "reason",
  "origin",
  '${run_id}',
  'returns',
  "_texts"[1],
  "_line",
  "_texts"[2],
  "_errors"
FROM "returns_judged_${run_id}"
WHERE
  "_errors" IS NOT NULL;

-- Add the good rows.
INSERT INTO "sales"."returns" (
  "order_id", "returned", "reason", "origin"
)
SELECT
  source."order_id",
  source."returned",
  source."reason",
  source."origin"
FROM "returns_judged_${run_id}" AS source
WHERE
  source."_errors" IS NULL;

-- ==== Record and commit =====================================================

-- Record each file, with the rows that it gave.
INSERT INTO "_loadstone"."files" (
  "project", "job", "table_name", "version", "run_id", "path", "content_hash", "stamp", "location"
)
VALUES (
  'garden_shop', 'returns', 'sales.returns', '${new_version}', '${run_id}', '${path}',
  '${content_hash}', '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO "_loadstone"."loads" (
  "project", "job", "table_name", "version", "run_id", "job_hash", "watermark_column", "watermark",
  "column_paths", "rules_hash", "total_files", "total_rows", "boundary_columns"
)
VALUES (
  'garden_shop', 'returns', 'sales.returns', '${new_version}', '${run_id}', '${job_hash}',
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
  '${run_id}', 'garden_shop', 'returns', '${status}', CAST('${started_at}' AS TIMESTAMP), '${seconds}',
  '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}', '${nulled}',
  '${flagged}', '${message}', 'sales.returns_rejects', 1, '${made_rejects}'
);

COMMIT;

-- ==== Clean up ==============================================================

DROP VIEW IF EXISTS "returns_judged_${run_id}";

DROP VIEW IF EXISTS "returns_landed_${run_id}";

DROP TABLE IF EXISTS "returns_scanned_${run_id}";
