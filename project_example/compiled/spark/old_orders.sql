-- old_orders, for spark. Compiled by Loadstone from jobs/sales/old_orders.yml.
-- Orders from the former shop. Those that the new shop has too are left alone.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS `_loadstone`;

-- The day's files, read locally and staged as Parquet parts of text.
CREATE OR REPLACE TEMPORARY VIEW `old_orders_staged_${run_id}` USING PARQUET OPTIONS (path '${staged_folder}');

-- Land the parts.
CREATE TABLE `_loadstone`.`old_orders_landed_${run_id}` USING PARQUET AS
SELECT
  `_file_number`,
  `_file`,
  `_line`,
  `_raw`,
  `_problem`,
  `order_id__text`,
  `ordered__text`,
  `sku__text`,
  `quantity__text`,
  `postcode__text`,
  `channel__text`
FROM `old_orders_staged_${run_id}`;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TABLE `_loadstone`.`old_orders_judged_${run_id}` USING PARQUET AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_LIKE(`order_id__text`, '^(?:[+-]?([0-9]+([.]0*)?|[.]0+))\\z')
      OR (
        REGEXP_LIKE(`order_id__text`, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3})\\z')
        AND BTRIM(REGEXP_REPLACE(`order_id__text`, '[.]|[eE].*', ''), ' +-0') = BTRIM(
          REGEXP_REPLACE(CAST(TRY_CAST(TRY_CAST(`order_id__text` AS DECIMAL(38, 0)) AS BIGINT) AS STRING), '[.]|[eE].*', ''),
          ' +-0'
        )
      )
      THEN TRY_CAST(TRY_CAST(`order_id__text` AS DECIMAL(38, 0)) AS BIGINT)
    END AS `order_id`,
    CASE
      WHEN REGEXP_LIKE(`ordered__text`, '^(?:[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]00:00(:00([.]0+)?)?)?)\\z')
      AND `ordered__text` >= '0001'
      THEN TRY_CAST(LEFT(`ordered__text`, 10) AS DATE)
    END AS `ordered`,
    CASE WHEN LENGTH(`sku__text`) <= 12 THEN `sku__text` END AS `sku`,
    CASE
      WHEN REGEXP_LIKE(`quantity__text`, '^(?:[+-]?([0-9]+([.]0*)?|[.]0+))\\z')
      OR (
        REGEXP_LIKE(`quantity__text`, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3})\\z')
        AND BTRIM(REGEXP_REPLACE(`quantity__text`, '[.]|[eE].*', ''), ' +-0') = BTRIM(
          REGEXP_REPLACE(CAST(TRY_CAST(TRY_CAST(`quantity__text` AS DECIMAL(38, 0)) AS INT) AS STRING), '[.]|[eE].*', ''),
          ' +-0'
        )
      )
      THEN TRY_CAST(TRY_CAST(`quantity__text` AS DECIMAL(38, 0)) AS INT)
    END AS `quantity`,
    CASE WHEN LENGTH(`postcode__text`) <= 10 THEN `postcode__text` END AS `postcode`,
    CASE WHEN LENGTH(`channel__text`) <= 10 THEN `channel__text` END AS `channel`
  FROM `_loadstone`.`old_orders_landed_${run_id}`
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    CASE
      WHEN `_problem` IS NOT NULL
      THEN '{"column": null, "rule": "malformed", "message": ' || `_problem` || '}'
      ELSE CASE
        WHEN `order_id` IS NULL
        THEN '{"column": "order_id", "rule": "required", "message": "is empty, and a key cannot be"}'
      END
    END AS `_failures`,
    CASE
      WHEN (`order_id__text` IS NOT NULL AND `order_id` IS NULL)
      OR (`ordered__text` IS NOT NULL AND `ordered` IS NULL)
      OR (`sku__text` IS NOT NULL AND `sku` IS NULL)
      OR (`quantity__text` IS NOT NULL AND `quantity` IS NULL)
      OR (`postcode__text` IS NOT NULL AND `postcode` IS NULL)
      OR (`channel__text` IS NOT NULL AND `channel` IS NULL)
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
  `order_id`,
  `ordered`,
  `sku`,
  `quantity`,
  `postcode`,
  `channel`,
  `_nulled`,
  `_errors`,
  CASE WHEN `_errors` IS NOT NULL THEN `_file` END AS `_file`,
  CASE WHEN `_errors` IS NOT NULL THEN `_raw` END AS `_raw`,
  CASE WHEN `_errors` IS NOT NULL THEN `order_id__text` END AS `order_id__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `ordered__text` END AS `ordered__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `sku__text` END AS `sku__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `quantity__text` END AS `quantity__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `postcode__text` END AS `postcode__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `channel__text` END AS `channel__text`
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS `records`
FROM `_loadstone`.`old_orders_landed_${run_id}`;

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  `_file_number` AS `file_number`,
  COUNT(*) AS `read`,
  COUNT(CASE WHEN `_errors` IS NULL THEN 1 END) AS `accepted`,
  COUNT(CASE WHEN `_errors` IS NOT NULL THEN 1 END) AS `rejected`,
  COUNT(CASE WHEN `_errors` IS NULL AND `_nulled` = 1 THEN 1 END) AS `nulled`
FROM `_loadstone`.`old_orders_judged_${run_id}`
GROUP BY
  `_file_number`;

-- The last good row of each key wins.
CREATE TABLE `_loadstone`.`old_orders_winners_${run_id}` USING PARQUET AS
WITH
-- Number each key's good rows, latest first.
ranked AS (
  SELECT
    `_file_number`,
    `order_id`,
    `ordered`,
    `sku`,
    `quantity`,
    `postcode`,
    `channel`,
    ROW_NUMBER() OVER (PARTITION BY `order_id` ORDER BY `_file_number` DESC, `_line` DESC) AS `_rank`
  FROM `_loadstone`.`old_orders_judged_${run_id}`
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
  `table_name` = 'sales.orders';

CREATE SCHEMA IF NOT EXISTS `sales`;

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS `sales`.`orders_rejects` (
  `order_id` STRING,
  `ordered` STRING,
  `sku` STRING,
  `quantity` STRING,
  `postcode` STRING,
  `channel` STRING,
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
FROM `_loadstone`.`old_orders_winners_${run_id}` AS source
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM `sales`.`orders` AS target
    WHERE
      target.`order_id` = source.`order_id`
  )
GROUP BY
  source.`_file_number`;

-- Spark reports no rows written, so count the target's.
SELECT
  COUNT(*) AS `rows`
FROM `sales`.`orders` AS target;

-- Record the writes below and the counts above. After a crash, the next run finishes from these.
CREATE TABLE `_loadstone`.`old_orders_intent_${run_id}` USING PARQUET AS
SELECT
  '${intent}' AS `intent`;

-- ==== Write, one table at a time ============================================

-- Add the keys that the target lacks.
INSERT INTO `sales`.`orders` (
  `order_id`, `ordered`, `sku`, `quantity`, `postcode`, `channel`
)
SELECT
  source.`order_id`,
  source.`ordered`,
  source.`sku`,
  source.`quantity`,
  source.`postcode`,
  source.`channel`
FROM `_loadstone`.`old_orders_winners_${run_id}` AS source
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM `sales`.`orders` AS target
    WHERE
      target.`order_id` = source.`order_id`
  );

-- Spark reports no rows written, so count the target's.
SELECT
  COUNT(*) AS `rows`
FROM `sales`.`orders` AS target;

-- Keep each rejected or flagged row.
INSERT INTO `sales`.`orders_rejects` (
  `order_id`, `ordered`, `sku`, `quantity`, `postcode`, `channel`, `_run_id`, `_job`, `_file`,
  `_line`, `_raw`, `_errors`
)
SELECT
  `order_id__text`,
  `ordered__text`,
  `sku__text`,
  `quantity__text`,
  `postcode__text`,
  `channel__text`,
  '${run_id}',
  'old_orders',
  `_file`,
  `_line`,
  `_raw`,
  `_errors`
FROM `_loadstone`.`old_orders_judged_${run_id}`
WHERE
  `_errors` IS NOT NULL;

-- The reject table must have taken each of those rows.
SELECT
  COUNT(*) AS `rows`
FROM `sales`.`orders_rejects`
WHERE
  `_run_id` = '${run_id}' AND `_job` = 'old_orders';

-- ==== Record ================================================================

-- Record each file, with the rows that it gave.
INSERT INTO `_loadstone`.`files` (
  `project`, `job`, `table_name`, `version`, `run_id`, `path`, `content_hash`, `stamp`, `location`
)
VALUES (
  'garden_shop', 'old_orders', 'sales.orders', '${new_version}', '${run_id}', '${path}',
  '${content_hash}', '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO `_loadstone`.`loads` (
  `project`, `job`, `table_name`, `version`, `run_id`, `job_hash`, `watermark_column`, `watermark`,
  `column_paths`, `rules_hash`, `total_files`, `total_rows`, `boundary_columns`
)
VALUES (
  'garden_shop', 'old_orders', 'sales.orders', '${new_version}', '${run_id}', '${job_hash}',
  '${watermark_column}', '${watermark}', '${column_paths}', '${rules_hash}', '${total_files}',
  '${total_rows}', '${boundary_columns}'
);

-- Raise the target's version. A run that began before this will not write.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'sales.orders', '${new_version}', 0
);

-- Record this run.
INSERT INTO `_loadstone`.`runs` (
  `run_id`, `project`, `job`, `status`, `started_at`, `seconds`, `read`, `loaded`, `rejected`,
  `filtered`, `superseded`, `withheld`, `nulled`, `flagged`, `message`, `reject_table`,
  `reject_format`, `made_rejects`
)
VALUES (
  '${run_id}', 'garden_shop', 'old_orders', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ),
  '${seconds}', '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}',
  '${nulled}', '${flagged}', '${message}', 'sales.orders_rejects', 1, '${made_rejects}'
);

-- Nothing is left to finish.
DROP TABLE IF EXISTS `_loadstone`.`old_orders_intent_${run_id}`;

-- Let the next run write.
DROP VIEW IF EXISTS `_loadstone`.`${lock}`;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS `_loadstone`.`old_orders_winners_${run_id}`;

DROP TABLE IF EXISTS `_loadstone`.`old_orders_judged_${run_id}`;

DROP TABLE IF EXISTS `_loadstone`.`old_orders_landed_${run_id}`;

DROP VIEW IF EXISTS `old_orders_staged_${run_id}`;
