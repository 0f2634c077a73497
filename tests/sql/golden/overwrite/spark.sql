-- overwrite, for spark. Compiled by Loadstone from jobs/overwrite.yml.
-- A whole table, with a guessed double and hooks.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== pre_sql ===============================================================

DELETE FROM shop.audit
WHERE
  day < CURRENT_DATE;

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS `_loadstone`;

-- The day's files, read locally and staged as Parquet parts of text.
CREATE OR REPLACE TEMPORARY VIEW `overwrite_staged_${run_id}` USING PARQUET OPTIONS (path '${staged_folder}');

-- Land the parts.
CREATE TABLE `_loadstone`.`overwrite_landed_${run_id}` USING PARQUET AS
SELECT
  `_file_number`,
  `_file`,
  `_line`,
  `_raw`,
  `_problem`,
  `currency__text`,
  `rate__text`
FROM `overwrite_staged_${run_id}`;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TABLE `_loadstone`.`overwrite_judged_${run_id}` USING PARQUET AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    `currency__text` AS `currency`,
    CASE
      WHEN NOT REGEXP_LIKE(`rate__text`, '^(?:[+-]?0[0-9].*|[+][0-9]{7,})\\z')
      THEN CASE
        WHEN REGEXP_LIKE(`rate__text`, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?)\\z')
        AND ABS(TRY_CAST(`rate__text` AS DOUBLE)) < CAST('Infinity' AS DOUBLE)
        AND (
          REGEXP_LIKE(`rate__text`, '^(?:[+-]?[0-9.]{1,15})\\z')
          OR (
            LENGTH(BTRIM(REGEXP_REPLACE(`rate__text`, '[.]|[eE].*', ''), ' +-0')) <= 15
            AND NOT (
              TRY_CAST(`rate__text` AS DOUBLE) = 0
              AND BTRIM(REGEXP_REPLACE(`rate__text`, '[.]|[eE].*', ''), ' +-0') <> ''
            )
          )
          OR BTRIM(REGEXP_REPLACE(`rate__text`, '[.]|[eE].*', ''), ' +-0') IN (
            BTRIM(REGEXP_REPLACE(FORMAT_STRING('%.15e', TRY_CAST(`rate__text` AS DOUBLE)), '[.]|[eE].*', ''), ' +-0'),
            BTRIM(REGEXP_REPLACE(FORMAT_STRING('%.16e', TRY_CAST(`rate__text` AS DOUBLE)), '[.]|[eE].*', ''), ' +-0')
          )
        )
        THEN TRY_CAST(`rate__text` AS DOUBLE)
      END
    END AS `rate`
  FROM `_loadstone`.`overwrite_landed_${run_id}`
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    CASE
      WHEN `_problem` IS NOT NULL
      THEN '{"column": null, "rule": "malformed", "message": ' || `_problem` || '}'
      ELSE CASE
        WHEN `rate__text` IS NOT NULL AND `rate` IS NULL
        THEN '{"column": "rate", "rule": "type", "message": "not a number, or has more digits than the guessed double keeps, or a code that the guessed type would change"}'
      END
    END AS `_failures`
  FROM converted
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    '[' || `_failures` || ']' AS `_errors`
  FROM checked
)
SELECT
  `_file_number`,
  `_line`,
  `currency`,
  `rate`,
  `_errors`,
  CASE WHEN `_errors` IS NOT NULL THEN `_file` END AS `_file`,
  CASE WHEN `_errors` IS NOT NULL THEN `_raw` END AS `_raw`,
  CASE WHEN `_errors` IS NOT NULL THEN `rate__text` END AS `rate__text`
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS `records`
FROM `_loadstone`.`overwrite_landed_${run_id}`;

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  `_file_number` AS `file_number`,
  COUNT(*) AS `read`,
  COUNT(CASE WHEN `_errors` IS NULL THEN 1 END) AS `accepted`,
  COUNT(CASE WHEN `_errors` IS NOT NULL THEN 1 END) AS `rejected`
FROM `_loadstone`.`overwrite_judged_${run_id}`
GROUP BY
  `_file_number`;

-- ==== Lock ==================================================================

-- One run writes at a time. This fails while another holds the lock, and then this run waits.
CREATE VIEW `_loadstone`.`${lock}` AS
SELECT
  '${holder}' AS `holder`,
  '${session}' AS `session`,
  '${expires}' AS `expires`;

-- ==== The ledger, which is the same for every job ===========================

CREATE SCHEMA IF NOT EXISTS `_loadstone`;

CREATE TABLE IF NOT EXISTS `_loadstone`.`targets` (
  `table_name` VARCHAR(400), `version` BIGINT, `cleared_version` BIGINT
)
USING DELTA;

CREATE TABLE IF NOT EXISTS `_loadstone`.`loads` (
  `project` VARCHAR(400), `job` VARCHAR(400), `table_name` VARCHAR(400), `version` BIGINT,
  `run_id` VARCHAR(400), `job_hash` VARCHAR(400), `watermark_column` VARCHAR(400),
  `watermark` STRING, `column_paths` STRING, `rules_hash` VARCHAR(400), `total_files` BIGINT,
  `total_rows` BIGINT, `boundary_columns` STRING
)
USING DELTA;

CREATE TABLE IF NOT EXISTS `_loadstone`.`files` (
  `project` VARCHAR(400), `job` VARCHAR(400), `table_name` VARCHAR(400), `version` BIGINT,
  `run_id` VARCHAR(400), `path` VARCHAR(4000), `content_hash` VARCHAR(400), `stamp` VARCHAR(400),
  `location` VARCHAR(4000)
)
USING DELTA;

CREATE TABLE IF NOT EXISTS `_loadstone`.`runs` (
  `run_id` VARCHAR(400), `project` VARCHAR(400), `job` VARCHAR(400), `status` VARCHAR(400),
  `started_at` TIMESTAMP_NTZ, `seconds` DOUBLE, `read` BIGINT, `loaded` BIGINT, `rejected` BIGINT,
  `filtered` BIGINT, `superseded` BIGINT, `withheld` BIGINT, `nulled` BIGINT, `flagged` BIGINT,
  `message` STRING, `reject_table` VARCHAR(400), `reject_format` INT, `made_rejects` INT
)
USING DELTA;

CREATE TABLE IF NOT EXISTS `_loadstone`.`boundary` (
  `project` VARCHAR(400), `job` VARCHAR(400), `table_name` VARCHAR(400), `version` BIGINT,
  `run_id` VARCHAR(400), `fingerprint` VARCHAR(400), `copies` BIGINT
)
USING DELTA;

CREATE TABLE IF NOT EXISTS `_loadstone`.`post_sql` (
  `project` VARCHAR(400), `job` VARCHAR(400), `table_name` VARCHAR(400), `version` BIGINT,
  `run_id` VARCHAR(400), `vars` STRING, `attempt` INT, `done` STRING, `message` STRING
)
USING DELTA;

CREATE TABLE IF NOT EXISTS `_loadstone`.`format` (
  `version` INT
)
USING DELTA;

INSERT INTO `_loadstone`.`format` (`version`)
SELECT 2
WHERE NOT EXISTS (SELECT 1 FROM `_loadstone`.`format`);

-- ==== Prepare ===============================================================

-- If another run has committed since this one began, this one stops here.
SELECT
  `version`,
  `cleared_version`
FROM `_loadstone`.`targets`
WHERE
  `table_name` = 'shop.rates';

-- Only where the target is created or fully refreshed: clear its record.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'shop.rates', '${version}', '${version}'
);

CREATE SCHEMA IF NOT EXISTS `shop`;

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS `shop`.`rates` (
  `currency` STRING,
  `rate` DOUBLE
)
USING DELTA;

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS `shop`.`rates_rejects` (
  `currency` STRING,
  `rate` STRING,
  `_run_id` STRING,
  `_job` STRING,
  `_file` STRING,
  `_line` BIGINT,
  `_errors` STRING,
  `_raw` STRING
)
USING DELTA;

-- ==== Record the intent =====================================================

-- Spark reports no rows written, so count the target's.
SELECT
  COUNT(*) AS `rows`
FROM `shop`.`rates` AS target;

-- Record the writes below and the counts above. After a crash, the next run finishes from these.
CREATE TABLE `_loadstone`.`overwrite_intent_${run_id}` USING PARQUET AS
SELECT
  '${intent}' AS `intent`;

-- ==== Write, one table at a time ============================================

-- Replace every partition.
SET spark.sql.sources.partitionOverwriteMode = STATIC;

-- Replace the target's rows.
INSERT OVERWRITE TABLE `shop`.`rates` (
  `currency`, `rate`
)
SELECT
  source.`currency`,
  source.`rate`
FROM `_loadstone`.`overwrite_judged_${run_id}` AS source
WHERE
  source.`_errors` IS NULL;

-- Spark reports no rows written, so count the target's.
SELECT
  COUNT(*) AS `rows`
FROM `shop`.`rates` AS target;

-- Keep each rejected or flagged row.
INSERT INTO `shop`.`rates_rejects` (
  `currency`, `rate`, `_run_id`, `_job`, `_file`, `_line`, `_raw`, `_errors`
)
SELECT
  `currency`,
  `rate__text`,
  '${run_id}',
  'overwrite',
  `_file`,
  `_line`,
  `_raw`,
  `_errors`
FROM `_loadstone`.`overwrite_judged_${run_id}`
WHERE
  `_errors` IS NOT NULL;

-- The reject table must have taken each of those rows.
SELECT
  COUNT(*) AS `rows`
FROM `shop`.`rates_rejects`
WHERE
  `_run_id` = '${run_id}' AND `_job` = 'overwrite';

-- ==== Record ================================================================

-- This run has read every file anew. A row with no path voids the job's earlier rows.
INSERT INTO `_loadstone`.`files` (
  `project`, `job`, `table_name`, `version`, `run_id`, `path`, `content_hash`, `stamp`, `location`
)
VALUES (
  'site', 'overwrite', 'shop.rates', '${new_version}', '${run_id}', NULL, NULL, NULL, NULL
);

-- Record each file, with the rows that it gave.
INSERT INTO `_loadstone`.`files` (
  `project`, `job`, `table_name`, `version`, `run_id`, `path`, `content_hash`, `stamp`, `location`
)
VALUES (
  'site', 'overwrite', 'shop.rates', '${new_version}', '${run_id}', '${path}', '${content_hash}',
  '${stamp}', '${location}'
);

-- post_sql is owed from here on, until it has run.
INSERT INTO `_loadstone`.`post_sql` (
  `project`, `job`, `table_name`, `version`, `run_id`, `vars`, `attempt`, `done`, `message`
)
VALUES (
  'site', 'overwrite', 'shop.rates', '${new_version}', '${run_id}', '${vars}', '${attempt}', '${done}',
  '${message}'
);

-- Record what the next run must know.
INSERT INTO `_loadstone`.`loads` (
  `project`, `job`, `table_name`, `version`, `run_id`, `job_hash`, `watermark_column`, `watermark`,
  `column_paths`, `rules_hash`, `total_files`, `total_rows`, `boundary_columns`
)
VALUES (
  'site', 'overwrite', 'shop.rates', '${new_version}', '${run_id}', '${job_hash}',
  '${watermark_column}', '${watermark}', '${column_paths}', '${rules_hash}', '${total_files}',
  '${total_rows}', '${boundary_columns}'
);

-- Raise the target's version. A run that began before this will not write.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'shop.rates', '${new_version}', 0
);

-- Record this run.
INSERT INTO `_loadstone`.`runs` (
  `run_id`, `project`, `job`, `status`, `started_at`, `seconds`, `read`, `loaded`, `rejected`,
  `filtered`, `superseded`, `withheld`, `nulled`, `flagged`, `message`, `reject_table`,
  `reject_format`, `made_rejects`
)
VALUES (
  '${run_id}', 'site', 'overwrite', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ), '${seconds}',
  '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}', '${nulled}',
  '${flagged}', '${message}', 'shop.rates_rejects', 1, '${made_rejects}'
);

-- Nothing is left to finish.
DROP TABLE IF EXISTS `_loadstone`.`overwrite_intent_${run_id}`;

-- Let the next run write.
DROP VIEW IF EXISTS `_loadstone`.`${lock}`;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS `_loadstone`.`overwrite_judged_${run_id}`;

DROP TABLE IF EXISTS `_loadstone`.`overwrite_landed_${run_id}`;

DROP VIEW IF EXISTS `overwrite_staged_${run_id}`;

-- ==== post_sql ==============================================================

INSERT INTO shop.audit (
  day
)
SELECT
  CURRENT_DATE;

-- Record how post_sql ended.
INSERT INTO `_loadstone`.`post_sql` (
  `project`, `job`, `table_name`, `version`, `run_id`, `vars`, `attempt`, `done`, `message`
)
VALUES (
  'site', 'overwrite', 'shop.rates', '${new_version}', '${run_id}', '${vars}', '${attempt}', '${done}',
  '${message}'
);
