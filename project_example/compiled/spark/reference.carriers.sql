-- reference.carriers, for spark. Compiled by Loadstone from jobs/reference.yml.
-- Code lists from the old Oracle system, typed by its metadata.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS `_loadstone`;

-- The day's files, read locally and staged as Parquet parts of text.
CREATE OR REPLACE TEMPORARY VIEW `reference_carriers_staged_${run_id}_309a265c` USING PARQUET OPTIONS (path '${staged_folder}');

-- Land the parts.
CREATE TABLE `_loadstone`.`reference_carriers_landed_${run_id}_309a265c` USING PARQUET AS
SELECT
  `_file_number`,
  `_file`,
  `_line`,
  `_raw`,
  `_problem`,
  `code__text`,
  `name__text`,
  `max_kg__text`
FROM `reference_carriers_staged_${run_id}_309a265c`;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TABLE `_loadstone`.`reference_carriers_judged_${run_id}_309a265c` USING PARQUET AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE WHEN LENGTH(`code__text`) <= 3 THEN `code__text` END AS `code`,
    CASE WHEN LENGTH(`name__text`) <= 30 THEN `name__text` END AS `name`,
    CASE
      WHEN REGEXP_LIKE(`max_kg__text`, '^(?:[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,1}0*))\\z')
      OR (
        REGEXP_LIKE(`max_kg__text`, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3})\\z')
        AND BTRIM(REGEXP_REPLACE(`max_kg__text`, '[.]|[eE].*', ''), ' +-0') = BTRIM(REGEXP_REPLACE(CAST(TRY_CAST(`max_kg__text` AS DECIMAL(4, 1)) AS STRING), '[.]|[eE].*', ''), ' +-0')
      )
      THEN TRY_CAST(`max_kg__text` AS DECIMAL(4, 1))
    END AS `max_kg`
  FROM `_loadstone`.`reference_carriers_landed_${run_id}_309a265c`
),
-- Count each value's copies in this batch.
compared AS (
  SELECT
    *,
    COUNT(*) OVER (PARTITION BY `code`) AS `code__copies`
  FROM converted
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    CASE
      WHEN `_problem` IS NOT NULL
      THEN '{"column": null, "rule": "malformed", "message": ' || `_problem` || '}'
      ELSE NULLIF(
        CONCAT_WS(
          ', ',
          CASE
            WHEN `code__text` IS NOT NULL AND `code` IS NULL
            THEN '{"column": "code", "rule": "length", "message": "longer than 3 characters"}'
          END,
          CASE
            WHEN `name__text` IS NOT NULL AND `name` IS NULL
            THEN '{"column": "name", "rule": "length", "message": "longer than 30 characters"}'
          END,
          CASE
            WHEN `max_kg__text` IS NOT NULL AND `max_kg` IS NULL
            THEN '{"column": "max_kg", "rule": "type", "message": "not a number that fits decimal(4,1) without rounding"}'
          END,
          CASE
            WHEN `code__text` IS NULL
            THEN '{"column": "code", "rule": "required", "message": "is empty, but required"}'
          END,
          CASE
            WHEN `code` IS NOT NULL AND `code__copies` > 1
            THEN '{"column": "code", "rule": "unique", "message": "another row of this batch has the same value"}'
          END
        ),
        ''
      )
    END AS `_failures`
  FROM compared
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
  `code`,
  `name`,
  `max_kg`,
  `_errors`,
  CASE WHEN `_errors` IS NOT NULL THEN `_file` END AS `_file`,
  CASE WHEN `_errors` IS NOT NULL THEN `_raw` END AS `_raw`,
  CASE WHEN `_errors` IS NOT NULL THEN `code__text` END AS `code__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `name__text` END AS `name__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `max_kg__text` END AS `max_kg__text`
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS `records`
FROM `_loadstone`.`reference_carriers_landed_${run_id}_309a265c`;

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  `_file_number` AS `file_number`,
  COUNT(*) AS `read`,
  COUNT(CASE WHEN `_errors` IS NULL THEN 1 END) AS `accepted`,
  COUNT(CASE WHEN `_errors` IS NOT NULL THEN 1 END) AS `rejected`
FROM `_loadstone`.`reference_carriers_judged_${run_id}_309a265c`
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
  `table_name` = 'reference.carriers';

-- Only where the target is created or fully refreshed: clear its record.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'reference.carriers', '${version}', '${version}'
);

CREATE SCHEMA IF NOT EXISTS `reference`;

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS `reference`.`carriers` (
  `code` VARCHAR(3),
  `name` VARCHAR(30),
  `max_kg` DECIMAL(4, 1)
)
USING DELTA;

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS `reference`.`carriers_rejects` (
  `code` STRING,
  `name` STRING,
  `max_kg` STRING,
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
FROM `reference`.`carriers` AS target;

-- Record the writes below and the counts above. After a crash, the next run finishes from these.
CREATE TABLE `_loadstone`.`reference_carriers_intent_${run_id}_309a265c` USING PARQUET AS
SELECT
  '${intent}' AS `intent`;

-- ==== Write, one table at a time ============================================

-- Replace every partition.
SET spark.sql.sources.partitionOverwriteMode = STATIC;

-- Replace the target's rows.
INSERT OVERWRITE TABLE `reference`.`carriers` (
  `code`, `name`, `max_kg`
)
SELECT
  source.`code`,
  source.`name`,
  source.`max_kg`
FROM `_loadstone`.`reference_carriers_judged_${run_id}_309a265c` AS source
WHERE
  source.`_errors` IS NULL;

-- Spark reports no rows written, so count the target's.
SELECT
  COUNT(*) AS `rows`
FROM `reference`.`carriers` AS target;

-- Keep each rejected or flagged row.
INSERT INTO `reference`.`carriers_rejects` (
  `code`, `name`, `max_kg`, `_run_id`, `_job`, `_file`, `_line`, `_raw`, `_errors`
)
SELECT
  `code__text`,
  `name__text`,
  `max_kg__text`,
  '${run_id}',
  'reference.carriers',
  `_file`,
  `_line`,
  `_raw`,
  `_errors`
FROM `_loadstone`.`reference_carriers_judged_${run_id}_309a265c`
WHERE
  `_errors` IS NOT NULL;

-- The reject table must have taken each of those rows.
SELECT
  COUNT(*) AS `rows`
FROM `reference`.`carriers_rejects`
WHERE
  `_run_id` = '${run_id}' AND `_job` = 'reference.carriers';

-- ==== Record ================================================================

-- This run has read every file anew. A row with no path voids the job's earlier rows.
INSERT INTO `_loadstone`.`files` (
  `project`, `job`, `table_name`, `version`, `run_id`, `path`, `content_hash`, `stamp`, `location`
)
VALUES (
  'garden_shop', 'reference.carriers', 'reference.carriers', '${new_version}', '${run_id}', NULL,
  NULL, NULL, NULL
);

-- Record each file, with the rows that it gave.
INSERT INTO `_loadstone`.`files` (
  `project`, `job`, `table_name`, `version`, `run_id`, `path`, `content_hash`, `stamp`, `location`
)
VALUES (
  'garden_shop', 'reference.carriers', 'reference.carriers', '${new_version}', '${run_id}', '${path}',
  '${content_hash}', '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO `_loadstone`.`loads` (
  `project`, `job`, `table_name`, `version`, `run_id`, `job_hash`, `watermark_column`, `watermark`,
  `column_paths`, `rules_hash`, `total_files`, `total_rows`, `boundary_columns`
)
VALUES (
  'garden_shop', 'reference.carriers', 'reference.carriers', '${new_version}', '${run_id}',
  '${job_hash}', '${watermark_column}', '${watermark}', '${column_paths}', '${rules_hash}',
  '${total_files}', '${total_rows}', '${boundary_columns}'
);

-- Raise the target's version. A run that began before this will not write.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'reference.carriers', '${new_version}', 0
);

-- Record this run.
INSERT INTO `_loadstone`.`runs` (
  `run_id`, `project`, `job`, `status`, `started_at`, `seconds`, `read`, `loaded`, `rejected`,
  `filtered`, `superseded`, `withheld`, `nulled`, `flagged`, `message`, `reject_table`,
  `reject_format`, `made_rejects`
)
VALUES (
  '${run_id}', 'garden_shop', 'reference.carriers', '${status}',
  CAST('${started_at}' AS TIMESTAMP_NTZ), '${seconds}', '${read}', '${loaded}', '${rejected}',
  '${filtered}', '${superseded}', '${withheld}', '${nulled}', '${flagged}', '${message}',
  'reference.carriers_rejects', 1, '${made_rejects}'
);

-- Nothing is left to finish.
DROP TABLE IF EXISTS `_loadstone`.`reference_carriers_intent_${run_id}_309a265c`;

-- Let the next run write.
DROP VIEW IF EXISTS `_loadstone`.`${lock}`;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS `_loadstone`.`reference_carriers_judged_${run_id}_309a265c`;

DROP TABLE IF EXISTS `_loadstone`.`reference_carriers_landed_${run_id}_309a265c`;

DROP VIEW IF EXISTS `reference_carriers_staged_${run_id}_309a265c`;
