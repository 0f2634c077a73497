-- reference.depots, for spark. Compiled by Loadstone from jobs/reference.yml.
-- Code lists from the old Oracle system, typed by its metadata.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS `_loadstone`;

-- The day's files, read locally and staged as Parquet parts of text.
CREATE OR REPLACE TEMPORARY VIEW `reference_depots_staged_${run_id}_8ee0cebc` USING PARQUET OPTIONS (path '${staged_folder}');

-- Land the parts.
CREATE TABLE `_loadstone`.`reference_depots_landed_${run_id}_8ee0cebc` USING PARQUET AS
SELECT
  `_file_number`,
  `_file`,
  `_line`,
  `_raw`,
  `_problem`,
  `id__text`,
  `town__text`,
  `opened__text`
FROM `reference_depots_staged_${run_id}_8ee0cebc`;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TABLE `_loadstone`.`reference_depots_judged_${run_id}_8ee0cebc` USING PARQUET AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_LIKE(`id__text`, '^(?:[+-]?([0-9]+([.]0*)?|[.]0+))\\z')
      OR (
        REGEXP_LIKE(`id__text`, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3})\\z')
        AND BTRIM(REGEXP_REPLACE(`id__text`, '[.]|[eE].*', ''), ' +-0') = BTRIM(REGEXP_REPLACE(CAST(TRY_CAST(`id__text` AS DECIMAL(3, 0)) AS STRING), '[.]|[eE].*', ''), ' +-0')
      )
      THEN TRY_CAST(`id__text` AS DECIMAL(3, 0))
    END AS `id`,
    CASE WHEN LENGTH(`town__text`) <= 20 THEN `town__text` END AS `town`,
    CASE
      WHEN REGEXP_LIKE(
        `opened__text`,
        '^(?:[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?)?)\\z'
      )
      AND `opened__text` >= '0001'
      THEN TRY_CAST(REGEXP_REPLACE(`opened__text`, '^(.{16})( ?[Z+-]|$)', '$1:00$2') AS TIMESTAMP_NTZ)
    END AS `opened`
  FROM `_loadstone`.`reference_depots_landed_${run_id}_8ee0cebc`
),
-- Count each value's copies in this batch.
compared AS (
  SELECT
    *,
    COUNT(*) OVER (PARTITION BY `id`) AS `id__copies`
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
            WHEN `id__text` IS NOT NULL AND `id` IS NULL
            THEN '{"column": "id", "rule": "type", "message": "not a number that fits decimal(3,0) without rounding"}'
          END,
          CASE
            WHEN `town__text` IS NOT NULL AND `town` IS NULL
            THEN '{"column": "town", "rule": "length", "message": "longer than 20 characters"}'
          END,
          CASE
            WHEN `opened__text` IS NOT NULL AND `opened` IS NULL
            THEN '{"column": "opened", "rule": "type", "message": "not a timestamp like 2024-01-31 13:45:00.123456, with no offset"}'
          END,
          CASE
            WHEN `id__text` IS NULL
            THEN '{"column": "id", "rule": "required", "message": "is empty, but required"}'
          END,
          CASE
            WHEN `id` IS NOT NULL AND `id__copies` > 1
            THEN '{"column": "id", "rule": "unique", "message": "another row of this batch has the same value"}'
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
  `id`,
  `town`,
  `opened`,
  `_errors`,
  CASE WHEN `_errors` IS NOT NULL THEN `_file` END AS `_file`,
  CASE WHEN `_errors` IS NOT NULL THEN `_raw` END AS `_raw`,
  CASE WHEN `_errors` IS NOT NULL THEN `id__text` END AS `id__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `town__text` END AS `town__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `opened__text` END AS `opened__text`
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS `records`
FROM `_loadstone`.`reference_depots_landed_${run_id}_8ee0cebc`;

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  `_file_number` AS `file_number`,
  COUNT(*) AS `read`,
  COUNT(CASE WHEN `_errors` IS NULL THEN 1 END) AS `accepted`,
  COUNT(CASE WHEN `_errors` IS NOT NULL THEN 1 END) AS `rejected`
FROM `_loadstone`.`reference_depots_judged_${run_id}_8ee0cebc`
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
  `table_name` = 'reference.depots';

-- Only where the target is created or fully refreshed: clear its record.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'reference.depots', '${version}', '${version}'
);

CREATE SCHEMA IF NOT EXISTS `reference`;

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS `reference`.`depots` (
  `id` DECIMAL(3, 0),
  `town` VARCHAR(20),
  `opened` TIMESTAMP_NTZ
)
USING DELTA;

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS `reference`.`depots_rejects` (
  `id` STRING,
  `town` STRING,
  `opened` STRING,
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
FROM `reference`.`depots` AS target;

-- Record the writes below and the counts above. After a crash, the next run finishes from these.
CREATE TABLE `_loadstone`.`reference_depots_intent_${run_id}_8ee0cebc` USING PARQUET AS
SELECT
  '${intent}' AS `intent`;

-- ==== Write, one table at a time ============================================

-- Replace every partition.
SET spark.sql.sources.partitionOverwriteMode = STATIC;

-- Replace the target's rows.
INSERT OVERWRITE TABLE `reference`.`depots` (
  `id`, `town`, `opened`
)
SELECT
  source.`id`,
  source.`town`,
  source.`opened`
FROM `_loadstone`.`reference_depots_judged_${run_id}_8ee0cebc` AS source
WHERE
  source.`_errors` IS NULL;

-- Spark reports no rows written, so count the target's.
SELECT
  COUNT(*) AS `rows`
FROM `reference`.`depots` AS target;

-- Keep each rejected or flagged row.
INSERT INTO `reference`.`depots_rejects` (
  `id`, `town`, `opened`, `_run_id`, `_job`, `_file`, `_line`, `_raw`, `_errors`
)
SELECT
  `id__text`,
  `town__text`,
  `opened__text`,
  '${run_id}',
  'reference.depots',
  `_file`,
  `_line`,
  `_raw`,
  `_errors`
FROM `_loadstone`.`reference_depots_judged_${run_id}_8ee0cebc`
WHERE
  `_errors` IS NOT NULL;

-- The reject table must have taken each of those rows.
SELECT
  COUNT(*) AS `rows`
FROM `reference`.`depots_rejects`
WHERE
  `_run_id` = '${run_id}' AND `_job` = 'reference.depots';

-- ==== Record ================================================================

-- This run has read every file anew. A row with no path voids the job's earlier rows.
INSERT INTO `_loadstone`.`files` (
  `project`, `job`, `table_name`, `version`, `run_id`, `path`, `content_hash`, `stamp`, `location`
)
VALUES (
  'garden_shop', 'reference.depots', 'reference.depots', '${new_version}', '${run_id}', NULL, NULL,
  NULL, NULL
);

-- Record each file, with the rows that it gave.
INSERT INTO `_loadstone`.`files` (
  `project`, `job`, `table_name`, `version`, `run_id`, `path`, `content_hash`, `stamp`, `location`
)
VALUES (
  'garden_shop', 'reference.depots', 'reference.depots', '${new_version}', '${run_id}', '${path}',
  '${content_hash}', '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO `_loadstone`.`loads` (
  `project`, `job`, `table_name`, `version`, `run_id`, `job_hash`, `watermark_column`, `watermark`,
  `column_paths`, `rules_hash`, `total_files`, `total_rows`, `boundary_columns`
)
VALUES (
  'garden_shop', 'reference.depots', 'reference.depots', '${new_version}', '${run_id}', '${job_hash}',
  '${watermark_column}', '${watermark}', '${column_paths}', '${rules_hash}', '${total_files}',
  '${total_rows}', '${boundary_columns}'
);

-- Raise the target's version. A run that began before this will not write.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'reference.depots', '${new_version}', 0
);

-- Record this run.
INSERT INTO `_loadstone`.`runs` (
  `run_id`, `project`, `job`, `status`, `started_at`, `seconds`, `read`, `loaded`, `rejected`,
  `filtered`, `superseded`, `withheld`, `nulled`, `flagged`, `message`, `reject_table`,
  `reject_format`, `made_rejects`
)
VALUES (
  '${run_id}', 'garden_shop', 'reference.depots', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ),
  '${seconds}', '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}',
  '${nulled}', '${flagged}', '${message}', 'reference.depots_rejects', 1, '${made_rejects}'
);

-- Nothing is left to finish.
DROP TABLE IF EXISTS `_loadstone`.`reference_depots_intent_${run_id}_8ee0cebc`;

-- Let the next run write.
DROP VIEW IF EXISTS `_loadstone`.`${lock}`;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS `_loadstone`.`reference_depots_judged_${run_id}_8ee0cebc`;

DROP TABLE IF EXISTS `_loadstone`.`reference_depots_landed_${run_id}_8ee0cebc`;

DROP VIEW IF EXISTS `reference_depots_staged_${run_id}_8ee0cebc`;
