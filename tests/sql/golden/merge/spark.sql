-- merge, for spark. Compiled by Loadstone from jobs/merge.yml.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS `_loadstone`;

-- The day's files, read locally and staged as Parquet parts of text.
CREATE OR REPLACE TEMPORARY VIEW `merge_staged_${run_id}` USING PARQUET OPTIONS (path '${staged_folder}');

-- Land the parts.
CREATE TABLE `_loadstone`.`merge_landed_${run_id}` USING PARQUET AS
SELECT
  `_file_number`,
  `_file`,
  `_line`,
  `_raw`,
  `_problem`,
  `sku__text`,
  `name__text`,
  `changed__text`
FROM `merge_staged_${run_id}`;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TABLE `_loadstone`.`merge_judged_${run_id}` USING PARQUET AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE WHEN LENGTH(`sku__text`) <= 20 THEN `sku__text` END AS `sku`,
    `name__text` AS `name`,
    CASE
      WHEN REGEXP_LIKE(
        `changed__text`,
        '^(?:[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?)?)\\z'
      )
      AND `changed__text` >= '0001'
      THEN TRY_CAST(REGEXP_REPLACE(`changed__text`, '^(.{16})( ?[Z+-]|$)', '$1:00$2') AS TIMESTAMP_NTZ)
    END AS `changed`
  FROM `_loadstone`.`merge_landed_${run_id}`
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
            WHEN `sku__text` IS NOT NULL AND `sku` IS NULL
            THEN '{"column": "sku", "rule": "length", "message": "longer than 20 characters"}'
          END,
          CASE
            WHEN `changed__text` IS NOT NULL AND `changed` IS NULL
            THEN '{"column": "changed", "rule": "type", "message": "not a timestamp like 2024-01-31 13:45:00.123456, with no offset"}'
          END,
          CASE
            WHEN `sku__text` IS NULL
            THEN '{"column": "sku", "rule": "required", "message": "is empty, and a key cannot be"}'
          END
        ),
        ''
      )
    END AS `_failures`,
    CASE
      WHEN `_problem` IS NOT NULL OR (`sku__text` IS NOT NULL AND `sku` IS NULL)
      THEN 'a record\'s key cannot be read, so `on_missing: delete` might delete its row'
    END AS `_fatal`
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
  `sku`,
  `name`,
  `changed`,
  `_fatal`,
  `_errors`,
  CASE WHEN `_errors` IS NOT NULL THEN `_file` END AS `_file`,
  CASE WHEN `_errors` IS NOT NULL THEN `_raw` END AS `_raw`,
  CASE WHEN `_errors` IS NOT NULL THEN `sku__text` END AS `sku__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `changed__text` END AS `changed__text`
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS `records`
FROM `_loadstone`.`merge_landed_${run_id}`;

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  `_file_number` AS `file_number`,
  COUNT(*) AS `read`,
  COUNT(CASE WHEN `_errors` IS NULL THEN 1 END) AS `accepted`,
  COUNT(CASE WHEN `_errors` IS NOT NULL THEN 1 END) AS `rejected`,
  MIN(`_fatal`) AS `fatal`,
  MIN(CASE WHEN `_fatal` IS NOT NULL THEN `_line` END) AS `fatal_line`
FROM `_loadstone`.`merge_judged_${run_id}`
GROUP BY
  `_file_number`;

-- The last good row of each key wins.
CREATE TABLE `_loadstone`.`merge_winners_${run_id}` USING PARQUET AS
WITH
-- Number each key's good rows, latest first.
ranked AS (
  SELECT
    `_file_number`,
    `sku`,
    `name`,
    `changed`,
    ROW_NUMBER() OVER (PARTITION BY `sku` ORDER BY `changed` DESC NULLS LAST, `_file_number` DESC, `_line` DESC) AS `_rank`
  FROM `_loadstone`.`merge_judged_${run_id}`
  WHERE
    `_errors` IS NULL
)
SELECT
  *
FROM ranked
WHERE
  `_rank` = 1;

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
  `table_name` = 'shop.items';

-- Only where the target is created or fully refreshed: clear its record.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'shop.items', '${version}', '${version}'
);

CREATE SCHEMA IF NOT EXISTS `shop`;

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS `shop`.`items` (
  `sku` VARCHAR(20),
  `name` STRING,
  `changed` TIMESTAMP_NTZ
)
USING DELTA;

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS `shop`.`items_rejects` (
  `sku` STRING,
  `name` STRING,
  `changed` STRING,
  `_run_id` STRING,
  `_job` STRING,
  `_file` STRING,
  `_line` BIGINT,
  `_errors` STRING,
  `_raw` STRING
)
USING DELTA;

-- ==== Record the intent =====================================================

-- The rows to write. The other good rows are superseded.
SELECT
  source.`_file_number` AS `file_number`,
  COUNT(*) AS `loaded`
FROM `_loadstone`.`merge_winners_${run_id}` AS source
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM `shop`.`items` AS target
    WHERE
      target.`sku` = source.`sku`
      AND CASE
        WHEN source.`changed` < target.`changed` OR (source.`changed` IS NULL AND target.`changed` IS NOT NULL)
        THEN 1
        ELSE 0
      END = 1
  )
GROUP BY
  source.`_file_number`;

-- Spark reports no rows written, so count the target's.
SELECT
  COUNT(*) AS `rows`
FROM `shop`.`items` AS target;

-- Record the writes below and the counts above. After a crash, the next run finishes from these.
CREATE TABLE `_loadstone`.`merge_intent_${run_id}` USING PARQUET AS
SELECT
  '${intent}' AS `intent`;

-- ==== Write, one table at a time ============================================

-- Update, add and delete keys. A rejected row's key is not lacking, so it stays as it is.
MERGE INTO `shop`.`items` AS target
USING (
  SELECT *
  FROM (
    SELECT DISTINCT
      `sku`
    FROM `_loadstone`.`merge_judged_${run_id}`
  ) AS present
  LEFT JOIN (
    SELECT
      *,
      TRUE AS `_is_good`
    FROM `_loadstone`.`merge_winners_${run_id}`
  ) AS good USING (`sku`)
) AS source
  ON target.`sku` = source.`sku`
WHEN MATCHED AND source.`_is_good` AND CASE
  WHEN source.`changed` < target.`changed` OR (source.`changed` IS NULL AND target.`changed` IS NOT NULL)
  THEN 1
  ELSE 0
END = 0 THEN UPDATE SET
  `name` = source.`name`,
  `changed` = source.`changed`
WHEN NOT MATCHED AND source.`_is_good` THEN INSERT (
  `sku`, `name`, `changed`
) VALUES (
  source.`sku`, source.`name`, source.`changed`
)
WHEN NOT MATCHED BY SOURCE THEN DELETE;

-- The good rows that the target now holds as they are.
SELECT
  COUNT(*) AS `rows`
FROM `_loadstone`.`merge_winners_${run_id}` AS source
LEFT SEMI JOIN `shop`.`items` AS target
  ON target.`sku` = source.`sku`
  AND target.`name` <=> source.`name` AND target.`changed` <=> source.`changed`;

-- Keep each rejected or flagged row.
INSERT INTO `shop`.`items_rejects` (
  `sku`, `name`, `changed`, `_run_id`, `_job`, `_file`, `_line`, `_raw`, `_errors`
)
SELECT
  `sku__text`,
  `name`,
  `changed__text`,
  '${run_id}',
  'merge',
  `_file`,
  `_line`,
  `_raw`,
  `_errors`
FROM `_loadstone`.`merge_judged_${run_id}`
WHERE
  `_errors` IS NOT NULL;

-- The reject table must have taken each of those rows.
SELECT
  COUNT(*) AS `rows`
FROM `shop`.`items_rejects`
WHERE
  `_run_id` = '${run_id}' AND `_job` = 'merge';

-- ==== Record ================================================================

-- This run has read every file anew. A row with no path voids the job's earlier rows.
INSERT INTO `_loadstone`.`files` (
  `project`, `job`, `table_name`, `version`, `run_id`, `path`, `content_hash`, `stamp`, `location`
)
VALUES (
  'site', 'merge', 'shop.items', '${new_version}', '${run_id}', NULL, NULL, NULL, NULL
);

-- Record each file, with the rows that it gave.
INSERT INTO `_loadstone`.`files` (
  `project`, `job`, `table_name`, `version`, `run_id`, `path`, `content_hash`, `stamp`, `location`
)
VALUES (
  'site', 'merge', 'shop.items', '${new_version}', '${run_id}', '${path}', '${content_hash}', '${stamp}',
  '${location}'
);

-- Record what the next run must know.
INSERT INTO `_loadstone`.`loads` (
  `project`, `job`, `table_name`, `version`, `run_id`, `job_hash`, `watermark_column`, `watermark`,
  `column_paths`, `rules_hash`, `total_files`, `total_rows`, `boundary_columns`
)
VALUES (
  'site', 'merge', 'shop.items', '${new_version}', '${run_id}', '${job_hash}', '${watermark_column}',
  '${watermark}', '${column_paths}', '${rules_hash}', '${total_files}', '${total_rows}',
  '${boundary_columns}'
);

-- Raise the target's version. A run that began before this will not write.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'shop.items', '${new_version}', 0
);

-- Record this run.
INSERT INTO `_loadstone`.`runs` (
  `run_id`, `project`, `job`, `status`, `started_at`, `seconds`, `read`, `loaded`, `rejected`,
  `filtered`, `superseded`, `withheld`, `nulled`, `flagged`, `message`, `reject_table`,
  `reject_format`, `made_rejects`
)
VALUES (
  '${run_id}', 'site', 'merge', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ), '${seconds}',
  '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}', '${nulled}',
  '${flagged}', '${message}', 'shop.items_rejects', 1, '${made_rejects}'
);

-- Nothing is left to finish.
DROP TABLE IF EXISTS `_loadstone`.`merge_intent_${run_id}`;

-- Let the next run write.
DROP VIEW IF EXISTS `_loadstone`.`${lock}`;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS `_loadstone`.`merge_winners_${run_id}`;

DROP TABLE IF EXISTS `_loadstone`.`merge_judged_${run_id}`;

DROP TABLE IF EXISTS `_loadstone`.`merge_landed_${run_id}`;

DROP VIEW IF EXISTS `merge_staged_${run_id}`;
