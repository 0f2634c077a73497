-- stock, for spark. Compiled by Loadstone from jobs/logistics/stock.yml.
-- Stock counts. A file replaces the rows of the depots that it holds.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS `_loadstone`;

-- The day's files, read locally and staged as Parquet parts of text.
CREATE OR REPLACE TEMPORARY VIEW `stock_staged_${run_id}` USING PARQUET OPTIONS (path '${staged_folder}');

-- Land the parts.
CREATE TABLE `_loadstone`.`stock_landed_${run_id}` USING PARQUET AS
SELECT
  `_file_number`,
  `_file`,
  `_line`,
  `_raw`,
  `_problem`,
  `depot__text`,
  `sku__text`,
  `on_hand__text`,
  `last_counted__text`
FROM `stock_staged_${run_id}`;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TABLE `_loadstone`.`stock_judged_${run_id}` USING PARQUET AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE WHEN LENGTH(`depot__text`) <= 20 THEN `depot__text` END AS `depot`,
    CASE WHEN LENGTH(`sku__text`) <= 12 THEN `sku__text` END AS `sku`,
    CASE
      WHEN REGEXP_LIKE(`on_hand__text`, '^(?:[+-]?([0-9]+([.]0*)?|[.]0+))\\z')
      OR (
        REGEXP_LIKE(`on_hand__text`, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3})\\z')
        AND BTRIM(REGEXP_REPLACE(`on_hand__text`, '[.]|[eE].*', ''), ' +-0') = BTRIM(
          REGEXP_REPLACE(CAST(TRY_CAST(TRY_CAST(`on_hand__text` AS DECIMAL(38, 0)) AS INT) AS STRING), '[.]|[eE].*', ''),
          ' +-0'
        )
      )
      THEN TRY_CAST(TRY_CAST(`on_hand__text` AS DECIMAL(38, 0)) AS INT)
    END AS `on_hand`,
    CASE
      WHEN REGEXP_LIKE(`last_counted__text`, '^(?:[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]00:00(:00([.]0+)?)?)?)\\z')
      AND `last_counted__text` >= '0001'
      THEN TRY_CAST(LEFT(`last_counted__text`, 10) AS DATE)
    END AS `last_counted`
  FROM `_loadstone`.`stock_landed_${run_id}`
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
            WHEN `depot__text` IS NOT NULL AND `depot` IS NULL
            THEN '{"column": "depot", "rule": "length", "message": "longer than 20 characters"}'
          END,
          CASE
            WHEN `on_hand__text` IS NOT NULL AND `on_hand` IS NULL
            THEN '{"column": "on_hand", "rule": "type", "message": "not a whole number that fits integer"}'
          END,
          CASE
            WHEN `depot__text` IS NULL
            THEN '{"column": "depot", "rule": "required", "message": "is empty, but required"}'
          END,
          CASE
            WHEN `on_hand` < 0
            THEN '{"column": "on_hand", "rule": "range", "message": "below the min of 0"}'
          END
        ),
        ''
      )
    END AS `_failures`,
    CASE
      WHEN (`sku__text` IS NOT NULL AND `sku` IS NULL)
      OR (`last_counted__text` IS NOT NULL AND `last_counted` IS NULL)
      THEN 1
      ELSE 0
    END AS `_nulled`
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
  `depot`,
  `sku`,
  `on_hand`,
  `last_counted`,
  `_nulled`,
  `_errors`,
  CASE WHEN `_errors` IS NOT NULL THEN `_file` END AS `_file`,
  CASE WHEN `_errors` IS NOT NULL THEN `_raw` END AS `_raw`,
  CASE WHEN `_errors` IS NOT NULL THEN `depot__text` END AS `depot__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `sku__text` END AS `sku__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `on_hand__text` END AS `on_hand__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `last_counted__text` END AS `last_counted__text`
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS `records`
FROM `_loadstone`.`stock_landed_${run_id}`;

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  `_file_number` AS `file_number`,
  COUNT(*) AS `read`,
  COUNT(CASE WHEN `_errors` IS NULL THEN 1 END) AS `accepted`,
  COUNT(CASE WHEN `_errors` IS NOT NULL THEN 1 END) AS `rejected`,
  COUNT(CASE WHEN `_errors` IS NULL AND `_nulled` = 1 THEN 1 END) AS `nulled`
FROM `_loadstone`.`stock_judged_${run_id}`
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
  `table_name` = 'logistics.stock';

-- Only where the target is created or fully refreshed: clear its record.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'logistics.stock', '${version}', '${version}'
);

CREATE SCHEMA IF NOT EXISTS `logistics`;

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS `logistics`.`stock` (
  `depot` VARCHAR(20),
  `sku` VARCHAR(12),
  `on_hand` INT,
  `last_counted` DATE
)
USING DELTA
PARTITIONED BY (`depot`);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS `logistics`.`stock_rejects` (
  `depot` STRING,
  `sku` STRING,
  `on_hand` STRING,
  `last_counted` STRING,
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
FROM `logistics`.`stock` AS target;

-- The rows that must stay.
SELECT
  COUNT(*) AS `rows`
FROM `logistics`.`stock` AS target
LEFT ANTI JOIN (
  SELECT DISTINCT
    source.`depot` AS `depot`
  FROM `_loadstone`.`stock_judged_${run_id}` AS source
  WHERE
    source.`_errors` IS NULL
) AS incoming
  ON target.`depot` <=> incoming.`depot`;

-- Record the writes below and the counts above. After a crash, the next run finishes from these.
CREATE TABLE `_loadstone`.`stock_intent_${run_id}` USING PARQUET AS
SELECT
  '${intent}' AS `intent`;

-- ==== Write, one table at a time ============================================

-- A partition's name cannot keep an empty text.
SELECT
  RAISE_ERROR(
    'the partition column depot holds an empty text, which Spark would store as NULL. Add "" to source.null_values, or reject it with a check' || LEFT(source.`depot`, 0)
  )
FROM `_loadstone`.`stock_judged_${run_id}` AS source
WHERE
  source.`_errors` IS NULL AND source.`depot` IN ('', '__HIVE_DEFAULT_PARTITION__');

-- Leave the other partitions alone.
SET spark.sql.sources.partitionOverwriteMode = DYNAMIC;

-- Replace the partitions that occur in the good rows.
INSERT OVERWRITE TABLE `logistics`.`stock` PARTITION (`depot`) (
  `depot`, `sku`, `on_hand`, `last_counted`
)
SELECT
  source.`depot`,
  source.`sku`,
  source.`on_hand`,
  source.`last_counted`
FROM `_loadstone`.`stock_judged_${run_id}` AS source
WHERE
  source.`_errors` IS NULL;

-- Spark reports no rows written, so count the target's.
SELECT
  COUNT(*) AS `rows`
FROM `logistics`.`stock` AS target;

-- Keep each rejected or flagged row.
INSERT INTO `logistics`.`stock_rejects` (
  `depot`, `sku`, `on_hand`, `last_counted`, `_run_id`, `_job`, `_file`, `_line`, `_raw`, `_errors`
)
SELECT
  `depot__text`,
  `sku__text`,
  `on_hand__text`,
  `last_counted__text`,
  '${run_id}',
  'stock',
  `_file`,
  `_line`,
  `_raw`,
  `_errors`
FROM `_loadstone`.`stock_judged_${run_id}`
WHERE
  `_errors` IS NOT NULL;

-- The reject table must have taken each of those rows.
SELECT
  COUNT(*) AS `rows`
FROM `logistics`.`stock_rejects`
WHERE
  `_run_id` = '${run_id}' AND `_job` = 'stock';

-- ==== Record ================================================================

-- This run has read every file anew. A row with no path voids the job's earlier rows.
INSERT INTO `_loadstone`.`files` (
  `project`, `job`, `table_name`, `version`, `run_id`, `path`, `content_hash`, `stamp`, `location`
)
VALUES (
  'garden_shop', 'stock', 'logistics.stock', '${new_version}', '${run_id}', NULL, NULL, NULL, NULL
);

-- Record each file, with the rows that it gave.
INSERT INTO `_loadstone`.`files` (
  `project`, `job`, `table_name`, `version`, `run_id`, `path`, `content_hash`, `stamp`, `location`
)
VALUES (
  'garden_shop', 'stock', 'logistics.stock', '${new_version}', '${run_id}', '${path}',
  '${content_hash}', '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO `_loadstone`.`loads` (
  `project`, `job`, `table_name`, `version`, `run_id`, `job_hash`, `watermark_column`, `watermark`,
  `column_paths`, `rules_hash`, `total_files`, `total_rows`, `boundary_columns`
)
VALUES (
  'garden_shop', 'stock', 'logistics.stock', '${new_version}', '${run_id}', '${job_hash}',
  '${watermark_column}', '${watermark}', '${column_paths}', '${rules_hash}', '${total_files}',
  '${total_rows}', '${boundary_columns}'
);

-- Raise the target's version. A run that began before this will not write.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'logistics.stock', '${new_version}', 0
);

-- Record this run.
INSERT INTO `_loadstone`.`runs` (
  `run_id`, `project`, `job`, `status`, `started_at`, `seconds`, `read`, `loaded`, `rejected`,
  `filtered`, `superseded`, `withheld`, `nulled`, `flagged`, `message`, `reject_table`,
  `reject_format`, `made_rejects`
)
VALUES (
  '${run_id}', 'garden_shop', 'stock', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ),
  '${seconds}', '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}',
  '${nulled}', '${flagged}', '${message}', 'logistics.stock_rejects', 1, '${made_rejects}'
);

-- Nothing is left to finish.
DROP TABLE IF EXISTS `_loadstone`.`stock_intent_${run_id}`;

-- Let the next run write.
DROP VIEW IF EXISTS `_loadstone`.`${lock}`;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS `_loadstone`.`stock_judged_${run_id}`;

DROP TABLE IF EXISTS `_loadstone`.`stock_landed_${run_id}`;

DROP VIEW IF EXISTS `stock_staged_${run_id}`;
