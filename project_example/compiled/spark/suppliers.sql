-- suppliers, for spark. Compiled by Loadstone from jobs/catalog/suppliers.yml.
-- The supplier directory, as the purchasing system exports it.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS `_loadstone`;

-- The day's files, read locally and staged as Parquet parts of text.
CREATE OR REPLACE TEMPORARY VIEW `suppliers_staged_${run_id}` USING PARQUET OPTIONS (path '${staged_folder}');

-- Land the parts.
CREATE TABLE `_loadstone`.`suppliers_landed_${run_id}` USING PARQUET AS
SELECT
  `_file_number`,
  `_file`,
  `_line`,
  `_raw`,
  `_problem`,
  `id__text`,
  `name__text`,
  `country__text`,
  `since__text`
FROM `suppliers_staged_${run_id}`;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TABLE `_loadstone`.`suppliers_judged_${run_id}` USING PARQUET AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_LIKE(`id__text`, '^(?:[+-]?([0-9]+([.]0*)?|[.]0+))\\z')
      OR (
        REGEXP_LIKE(`id__text`, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3})\\z')
        AND BTRIM(REGEXP_REPLACE(`id__text`, '[.]|[eE].*', ''), ' +-0') = BTRIM(
          REGEXP_REPLACE(CAST(TRY_CAST(TRY_CAST(`id__text` AS DECIMAL(38, 0)) AS INT) AS STRING), '[.]|[eE].*', ''),
          ' +-0'
        )
      )
      THEN TRY_CAST(TRY_CAST(`id__text` AS DECIMAL(38, 0)) AS INT)
    END AS `id`,
    CASE WHEN LENGTH(`name__text`) <= 60 THEN `name__text` END AS `name`,
    CASE WHEN LENGTH(`country__text`) <= 2 THEN `country__text` END AS `country`,
    CASE
      WHEN REGEXP_LIKE(`since__text`, '^(?:[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]00:00(:00([.]0+)?)?)?)\\z')
      AND `since__text` >= '0001'
      THEN TRY_CAST(LEFT(`since__text`, 10) AS DATE)
    END AS `since`
  FROM `_loadstone`.`suppliers_landed_${run_id}`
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
            THEN '{"column": "id", "rule": "type", "message": "not a whole number that fits integer"}'
          END,
          CASE
            WHEN `name__text` IS NOT NULL AND `name` IS NULL
            THEN '{"column": "name", "rule": "length", "message": "longer than 60 characters"}'
          END,
          CASE
            WHEN `country__text` IS NOT NULL AND `country` IS NULL
            THEN '{"column": "country", "rule": "length", "message": "longer than 2 characters"}'
          END,
          CASE
            WHEN `since__text` IS NOT NULL AND `since` IS NULL
            THEN '{"column": "since", "rule": "type", "message": "not a date like 2024-01-31"}'
          END,
          CASE
            WHEN `id__text` IS NULL
            THEN '{"column": "id", "rule": "required", "message": "is empty, but required"}'
          END,
          CASE
            WHEN `id` IS NOT NULL AND `id__copies` > 1
            THEN '{"column": "id", "rule": "unique", "message": "another row of this batch has the same value"}'
          END,
          CASE
            WHEN `country__text` IS NULL
            THEN '{"column": "country", "rule": "required", "message": "is empty, but required"}'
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
  `name`,
  `country`,
  `since`,
  `_errors`,
  CASE WHEN `_errors` IS NOT NULL THEN `_file` END AS `_file`,
  CASE WHEN `_errors` IS NOT NULL THEN `_raw` END AS `_raw`,
  CASE WHEN `_errors` IS NOT NULL THEN `id__text` END AS `id__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `name__text` END AS `name__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `country__text` END AS `country__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `since__text` END AS `since__text`
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS `records`
FROM `_loadstone`.`suppliers_landed_${run_id}`;

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  `_file_number` AS `file_number`,
  COUNT(*) AS `read`,
  COUNT(CASE WHEN `_errors` IS NULL THEN 1 END) AS `accepted`,
  COUNT(CASE WHEN `_errors` IS NOT NULL THEN 1 END) AS `rejected`
FROM `_loadstone`.`suppliers_judged_${run_id}`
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
  `table_name` = 'catalog.suppliers';

-- Only where the target is created or fully refreshed: clear its record.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'catalog.suppliers', '${version}', '${version}'
);

CREATE SCHEMA IF NOT EXISTS `catalog`;

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS `catalog`.`suppliers` (
  `id` INT,
  `name` VARCHAR(60),
  `country` VARCHAR(2),
  `since` DATE
)
USING DELTA;

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS `catalog`.`suppliers_rejects` (
  `id` STRING,
  `name` STRING,
  `country` STRING,
  `since` STRING,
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
FROM `catalog`.`suppliers` AS target;

-- Record the writes below and the counts above. After a crash, the next run finishes from these.
CREATE TABLE `_loadstone`.`suppliers_intent_${run_id}` USING PARQUET AS
SELECT
  '${intent}' AS `intent`;

-- ==== Write, one table at a time ============================================

-- Replace every partition.
SET spark.sql.sources.partitionOverwriteMode = STATIC;

-- Replace the target's rows.
INSERT OVERWRITE TABLE `catalog`.`suppliers` (
  `id`, `name`, `country`, `since`
)
SELECT
  source.`id`,
  source.`name`,
  source.`country`,
  source.`since`
FROM `_loadstone`.`suppliers_judged_${run_id}` AS source
WHERE
  source.`_errors` IS NULL;

-- Spark reports no rows written, so count the target's.
SELECT
  COUNT(*) AS `rows`
FROM `catalog`.`suppliers` AS target;

-- Keep each rejected or flagged row.
INSERT INTO `catalog`.`suppliers_rejects` (
  `id`, `name`, `country`, `since`, `_run_id`, `_job`, `_file`, `_line`, `_raw`, `_errors`
)
SELECT
  `id__text`,
  `name__text`,
  `country__text`,
  `since__text`,
  '${run_id}',
  'suppliers',
  `_file`,
  `_line`,
  `_raw`,
  `_errors`
FROM `_loadstone`.`suppliers_judged_${run_id}`
WHERE
  `_errors` IS NOT NULL;

-- The reject table must have taken each of those rows.
SELECT
  COUNT(*) AS `rows`
FROM `catalog`.`suppliers_rejects`
WHERE
  `_run_id` = '${run_id}' AND `_job` = 'suppliers';

-- ==== Record ================================================================

-- This run has read every file anew. A row with no path voids the job's earlier rows.
INSERT INTO `_loadstone`.`files` (
  `project`, `job`, `table_name`, `version`, `run_id`, `path`, `content_hash`, `stamp`, `location`
)
VALUES (
  'garden_shop', 'suppliers', 'catalog.suppliers', '${new_version}', '${run_id}', NULL, NULL, NULL,
  NULL
);

-- Record each file, with the rows that it gave.
INSERT INTO `_loadstone`.`files` (
  `project`, `job`, `table_name`, `version`, `run_id`, `path`, `content_hash`, `stamp`, `location`
)
VALUES (
  'garden_shop', 'suppliers', 'catalog.suppliers', '${new_version}', '${run_id}', '${path}',
  '${content_hash}', '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO `_loadstone`.`loads` (
  `project`, `job`, `table_name`, `version`, `run_id`, `job_hash`, `watermark_column`, `watermark`,
  `column_paths`, `rules_hash`, `total_files`, `total_rows`, `boundary_columns`
)
VALUES (
  'garden_shop', 'suppliers', 'catalog.suppliers', '${new_version}', '${run_id}', '${job_hash}',
  '${watermark_column}', '${watermark}', '${column_paths}', '${rules_hash}', '${total_files}',
  '${total_rows}', '${boundary_columns}'
);

-- Raise the target's version. A run that began before this will not write.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'catalog.suppliers', '${new_version}', 0
);

-- Record this run.
INSERT INTO `_loadstone`.`runs` (
  `run_id`, `project`, `job`, `status`, `started_at`, `seconds`, `read`, `loaded`, `rejected`,
  `filtered`, `superseded`, `withheld`, `nulled`, `flagged`, `message`, `reject_table`,
  `reject_format`, `made_rejects`
)
VALUES (
  '${run_id}', 'garden_shop', 'suppliers', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ),
  '${seconds}', '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}',
  '${nulled}', '${flagged}', '${message}', 'catalog.suppliers_rejects', 1, '${made_rejects}'
);

-- Nothing is left to finish.
DROP TABLE IF EXISTS `_loadstone`.`suppliers_intent_${run_id}`;

-- Let the next run write.
DROP VIEW IF EXISTS `_loadstone`.`${lock}`;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS `_loadstone`.`suppliers_judged_${run_id}`;

DROP TABLE IF EXISTS `_loadstone`.`suppliers_landed_${run_id}`;

DROP VIEW IF EXISTS `suppliers_staged_${run_id}`;
