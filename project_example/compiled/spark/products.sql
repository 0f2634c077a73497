-- products, for spark. Compiled by Loadstone from jobs/catalog/products.yml.
-- The full catalogue. A product that leaves the file leaves the table.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS `_loadstone`;

-- The day's files, read locally and staged as Parquet parts of text.
CREATE OR REPLACE TEMPORARY VIEW `products_staged_${run_id}` USING PARQUET OPTIONS (path '${staged_folder}');

-- Land the parts.
CREATE TABLE `_loadstone`.`products_landed_${run_id}` USING PARQUET AS
SELECT
  `_file_number`,
  `_file`,
  `_line`,
  `_raw`,
  `_problem`,
  `article_no__text`,
  `name__text`,
  `supplier__text`,
  `cost__text`,
  `price__text`,
  `currency__text`
FROM `products_staged_${run_id}`;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TABLE `_loadstone`.`products_judged_${run_id}` USING PARQUET AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE WHEN LENGTH(`article_no__text`) <= 12 THEN `article_no__text` END AS `sku`,
    CASE WHEN LENGTH(`name__text`) <= 60 THEN `name__text` END AS `name`,
    CASE
      WHEN REGEXP_LIKE(`supplier__text`, '^(?:[+-]?([0-9]+([.]0*)?|[.]0+))\\z')
      OR (
        REGEXP_LIKE(`supplier__text`, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3})\\z')
        AND BTRIM(REGEXP_REPLACE(`supplier__text`, '[.]|[eE].*', ''), ' +-0') = BTRIM(
          REGEXP_REPLACE(CAST(TRY_CAST(TRY_CAST(`supplier__text` AS DECIMAL(38, 0)) AS INT) AS STRING), '[.]|[eE].*', ''),
          ' +-0'
        )
      )
      THEN TRY_CAST(TRY_CAST(`supplier__text` AS DECIMAL(38, 0)) AS INT)
    END AS `supplier_id`,
    CASE
      WHEN REGEXP_LIKE(`cost__text`, '^(?:[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*))\\z')
      OR (
        REGEXP_LIKE(`cost__text`, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3})\\z')
        AND BTRIM(REGEXP_REPLACE(`cost__text`, '[.]|[eE].*', ''), ' +-0') = BTRIM(REGEXP_REPLACE(CAST(TRY_CAST(`cost__text` AS DECIMAL(10, 2)) AS STRING), '[.]|[eE].*', ''), ' +-0')
      )
      THEN TRY_CAST(`cost__text` AS DECIMAL(10, 2))
    END AS `cost`,
    CASE
      WHEN REGEXP_LIKE(`price__text`, '^(?:[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*))\\z')
      OR (
        REGEXP_LIKE(`price__text`, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3})\\z')
        AND BTRIM(REGEXP_REPLACE(`price__text`, '[.]|[eE].*', ''), ' +-0') = BTRIM(REGEXP_REPLACE(CAST(TRY_CAST(`price__text` AS DECIMAL(10, 2)) AS STRING), '[.]|[eE].*', ''), ' +-0')
      )
      THEN TRY_CAST(`price__text` AS DECIMAL(10, 2))
    END AS `price`,
    CASE WHEN LENGTH(`currency__text`) <= 3 THEN `currency__text` END AS `currency`
  FROM `_loadstone`.`products_landed_${run_id}`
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
            WHEN `article_no__text` IS NOT NULL AND `sku` IS NULL
            THEN '{"column": "sku", "rule": "length", "message": "longer than 12 characters"}'
          END,
          CASE
            WHEN `name__text` IS NOT NULL AND `name` IS NULL
            THEN '{"column": "name", "rule": "length", "message": "longer than 60 characters"}'
          END,
          CASE
            WHEN `supplier__text` IS NOT NULL AND `supplier_id` IS NULL
            THEN '{"column": "supplier_id", "rule": "type", "message": "not a whole number that fits integer"}'
          END,
          CASE
            WHEN `cost__text` IS NOT NULL AND `cost` IS NULL
            THEN '{"column": "cost", "rule": "type", "message": "not a number that fits decimal(10,2) without rounding"}'
          END,
          CASE
            WHEN `price__text` IS NOT NULL AND `price` IS NULL
            THEN '{"column": "price", "rule": "type", "message": "not a number that fits decimal(10,2) without rounding"}'
          END,
          CASE
            WHEN `currency__text` IS NOT NULL AND `currency` IS NULL
            THEN '{"column": "currency", "rule": "length", "message": "longer than 3 characters"}'
          END,
          CASE
            WHEN `article_no__text` IS NULL
            THEN '{"column": "sku", "rule": "required", "message": "is empty, and a key cannot be"}'
          END,
          CASE
            WHEN `name__text` IS NULL
            THEN '{"column": "name", "rule": "required", "message": "is empty, but required"}'
          END,
          CASE WHEN `cost` < 0 THEN '{"column": "cost", "rule": "range", "message": "below the min of 0"}' END,
          CASE
            WHEN `price__text` IS NULL
            THEN '{"column": "price", "rule": "required", "message": "is empty, but required"}'
          END,
          CASE
            WHEN `currency` NOT IN ('EUR', 'GBP')
            THEN '{"column": "currency", "rule": "accepted", "message": "not one of the accepted values: EUR, GBP"}'
          END,
          CASE
            WHEN NOT (`price` >= `cost`)
            AND NOT ((`price__text` IS NOT NULL AND `price` IS NULL) OR (`cost__text` IS NOT NULL AND `cost` IS NULL))
            THEN '{"column": null, "rule": "check", "message": "fails the check sold_above_cost: price >= cost"}'
          END
        ),
        ''
      )
    END AS `_failures`,
    CASE
      WHEN `_problem` IS NOT NULL OR (`article_no__text` IS NOT NULL AND `sku` IS NULL)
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
  `supplier_id`,
  `cost`,
  `price`,
  `currency`,
  `_fatal`,
  `_errors`,
  CASE WHEN `_errors` IS NOT NULL THEN `_file` END AS `_file`,
  CASE WHEN `_errors` IS NOT NULL THEN `_raw` END AS `_raw`,
  CASE WHEN `_errors` IS NOT NULL THEN `article_no__text` END AS `sku__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `name__text` END AS `name__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `supplier__text` END AS `supplier_id__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `cost__text` END AS `cost__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `price__text` END AS `price__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `currency__text` END AS `currency__text`
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS `records`
FROM `_loadstone`.`products_landed_${run_id}`;

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  `_file_number` AS `file_number`,
  COUNT(*) AS `read`,
  COUNT(CASE WHEN `_errors` IS NULL THEN 1 END) AS `accepted`,
  COUNT(CASE WHEN `_errors` IS NOT NULL THEN 1 END) AS `rejected`,
  MIN(`_fatal`) AS `fatal`,
  MIN(CASE WHEN `_fatal` IS NOT NULL THEN `_line` END) AS `fatal_line`
FROM `_loadstone`.`products_judged_${run_id}`
GROUP BY
  `_file_number`;

-- The last good row of each key wins.
CREATE TABLE `_loadstone`.`products_winners_${run_id}` USING PARQUET AS
WITH
-- Number each key's good rows, latest first.
ranked AS (
  SELECT
    `_file_number`,
    `sku`,
    `name`,
    `supplier_id`,
    `cost`,
    `price`,
    `currency`,
    ROW_NUMBER() OVER (PARTITION BY `sku` ORDER BY `_file_number` DESC, `_line` DESC) AS `_rank`
  FROM `_loadstone`.`products_judged_${run_id}`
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
  `table_name` = 'catalog.products';

-- Only where the target is created or fully refreshed: clear its record.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'catalog.products', '${version}', '${version}'
);

CREATE SCHEMA IF NOT EXISTS `catalog`;

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS `catalog`.`products` (
  `sku` VARCHAR(12),
  `name` VARCHAR(60),
  `supplier_id` INT,
  `cost` DECIMAL(10, 2),
  `price` DECIMAL(10, 2),
  `currency` VARCHAR(3)
)
USING DELTA;

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS `catalog`.`products_rejects` (
  `sku` STRING,
  `name` STRING,
  `supplier_id` STRING,
  `cost` STRING,
  `price` STRING,
  `currency` STRING,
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
FROM `_loadstone`.`products_winners_${run_id}` AS source
GROUP BY
  source.`_file_number`;

-- Spark reports no rows written, so count the target's.
SELECT
  COUNT(*) AS `rows`
FROM `catalog`.`products` AS target;

-- Record the writes below and the counts above. After a crash, the next run finishes from these.
CREATE TABLE `_loadstone`.`products_intent_${run_id}` USING PARQUET AS
SELECT
  '${intent}' AS `intent`;

-- ==== Write, one table at a time ============================================

-- Update, add and delete keys. A rejected row's key is not lacking, so it stays as it is.
MERGE INTO `catalog`.`products` AS target
USING (
  SELECT *
  FROM (
    SELECT DISTINCT
      `sku`
    FROM `_loadstone`.`products_judged_${run_id}`
  ) AS present
  LEFT JOIN (
    SELECT
      *,
      TRUE AS `_is_good`
    FROM `_loadstone`.`products_winners_${run_id}`
  ) AS good USING (`sku`)
) AS source
  ON target.`sku` = source.`sku`
WHEN MATCHED AND source.`_is_good` THEN UPDATE SET
  `name` = source.`name`,
  `supplier_id` = source.`supplier_id`,
  `cost` = source.`cost`,
  `price` = source.`price`,
  `currency` = source.`currency`
WHEN NOT MATCHED AND source.`_is_good` THEN INSERT (
  `sku`, `name`, `supplier_id`, `cost`, `price`, `currency`
) VALUES (
  source.`sku`, source.`name`, source.`supplier_id`, source.`cost`, source.`price`,
  source.`currency`
)
WHEN NOT MATCHED BY SOURCE THEN DELETE;

-- The good rows that the target now holds as they are.
SELECT
  COUNT(*) AS `rows`
FROM `_loadstone`.`products_winners_${run_id}` AS source
LEFT SEMI JOIN `catalog`.`products` AS target
  ON target.`sku` = source.`sku`
  AND target.`name` <=> source.`name`
  AND target.`supplier_id` <=> source.`supplier_id`
  AND target.`cost` <=> source.`cost`
  AND target.`price` <=> source.`price`
  AND target.`currency` <=> source.`currency`;

-- Keep each rejected or flagged row.
INSERT INTO `catalog`.`products_rejects` (
  `sku`, `name`, `supplier_id`, `cost`, `price`, `currency`, `_run_id`, `_job`, `_file`, `_line`,
  `_raw`, `_errors`
)
SELECT
  `sku__text`,
  `name__text`,
  `supplier_id__text`,
  `cost__text`,
  `price__text`,
  `currency__text`,
  '${run_id}',
  'products',
  `_file`,
  `_line`,
  `_raw`,
  `_errors`
FROM `_loadstone`.`products_judged_${run_id}`
WHERE
  `_errors` IS NOT NULL;

-- The reject table must have taken each of those rows.
SELECT
  COUNT(*) AS `rows`
FROM `catalog`.`products_rejects`
WHERE
  `_run_id` = '${run_id}' AND `_job` = 'products';

-- ==== Record ================================================================

-- This run has read every file anew. A row with no path voids the job's earlier rows.
INSERT INTO `_loadstone`.`files` (
  `project`, `job`, `table_name`, `version`, `run_id`, `path`, `content_hash`, `stamp`, `location`
)
VALUES (
  'garden_shop', 'products', 'catalog.products', '${new_version}', '${run_id}', NULL, NULL, NULL,
  NULL
);

-- Record each file, with the rows that it gave.
INSERT INTO `_loadstone`.`files` (
  `project`, `job`, `table_name`, `version`, `run_id`, `path`, `content_hash`, `stamp`, `location`
)
VALUES (
  'garden_shop', 'products', 'catalog.products', '${new_version}', '${run_id}', '${path}',
  '${content_hash}', '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO `_loadstone`.`loads` (
  `project`, `job`, `table_name`, `version`, `run_id`, `job_hash`, `watermark_column`, `watermark`,
  `column_paths`, `rules_hash`, `total_files`, `total_rows`, `boundary_columns`
)
VALUES (
  'garden_shop', 'products', 'catalog.products', '${new_version}', '${run_id}', '${job_hash}',
  '${watermark_column}', '${watermark}', '${column_paths}', '${rules_hash}', '${total_files}',
  '${total_rows}', '${boundary_columns}'
);

-- Raise the target's version. A run that began before this will not write.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'catalog.products', '${new_version}', 0
);

-- Record this run.
INSERT INTO `_loadstone`.`runs` (
  `run_id`, `project`, `job`, `status`, `started_at`, `seconds`, `read`, `loaded`, `rejected`,
  `filtered`, `superseded`, `withheld`, `nulled`, `flagged`, `message`, `reject_table`,
  `reject_format`, `made_rejects`
)
VALUES (
  '${run_id}', 'garden_shop', 'products', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ),
  '${seconds}', '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}',
  '${nulled}', '${flagged}', '${message}', 'catalog.products_rejects', 1, '${made_rejects}'
);

-- Nothing is left to finish.
DROP TABLE IF EXISTS `_loadstone`.`products_intent_${run_id}`;

-- Let the next run write.
DROP VIEW IF EXISTS `_loadstone`.`${lock}`;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS `_loadstone`.`products_winners_${run_id}`;

DROP TABLE IF EXISTS `_loadstone`.`products_judged_${run_id}`;

DROP TABLE IF EXISTS `_loadstone`.`products_landed_${run_id}`;

DROP VIEW IF EXISTS `products_staged_${run_id}`;
