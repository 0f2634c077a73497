-- orders, for spark. Compiled by Loadstone from jobs/sales/orders.yml.
-- The web shop's daily orders. Each file loads once.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS `_loadstone`;

-- The day's files, read locally and staged as Parquet parts of text.
CREATE OR REPLACE TEMPORARY VIEW `orders_staged_${run_id}` USING PARQUET OPTIONS (path '${staged_folder}');

-- Land the parts.
CREATE TABLE `_loadstone`.`orders_landed_${run_id}` USING PARQUET AS
SELECT
  `_file_number`,
  `_file`,
  `_line`,
  `_raw`,
  `_problem`,
  `channel__text`,
  `sku__text`,
  `order_id__text`,
  `ordered__text`,
  `quantity__text`,
  `postcode__text`
FROM `orders_staged_${run_id}`;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TABLE `_loadstone`.`orders_judged_${run_id}` USING PARQUET AS
WITH
-- Rule 2 of source.rules: replace on sku.
source_rule_2 AS (
  SELECT
    *,
    REPLACE(`sku__text`, ' ', '-') AS `sku__replace`
  FROM `_loadstone`.`orders_landed_${run_id}`
),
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
      WHEN REGEXP_LIKE(`ordered__text`, '^(?:[0-9]{1,2}/[0-9]{1,2}/[0-9]{4})\\z')
      THEN CASE
        WHEN YEAR(TRY_TO_TIMESTAMP(`ordered__text`, 'd/M/yyyy')) > 0
        THEN CAST(TRY_TO_TIMESTAMP(`ordered__text`, 'd/M/yyyy') AS DATE)
      END
    END AS `ordered`,
    CASE WHEN LENGTH(`sku__replace`) <= 12 THEN `sku__replace` END AS `sku`,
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
  FROM source_rule_2
),
-- Mark the rows to leave out. One that cannot be decided for a bad value is rejected instead.
filtered AS (
  SELECT
    *,
    CASE WHEN `_problem` IS NOT NULL THEN 0 WHEN (`channel__text` = 'test') THEN 1 ELSE 0 END AS `_filtered`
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
            WHEN `order_id__text` IS NOT NULL AND `order_id` IS NULL
            THEN '{"column": "order_id", "rule": "type", "message": "not a whole number that fits bigint"}'
          END,
          CASE
            WHEN `ordered__text` IS NOT NULL AND `ordered` IS NULL
            THEN '{"column": "ordered", "rule": "type", "message": "not a date in the format %d/%m/%Y"}'
          END,
          CASE
            WHEN `sku__replace` IS NOT NULL AND `sku` IS NULL
            THEN '{"column": "sku", "rule": "length", "message": "longer than 12 characters"}'
          END,
          CASE
            WHEN `quantity__text` IS NOT NULL AND `quantity` IS NULL
            THEN '{"column": "quantity", "rule": "type", "message": "not a whole number that fits integer"}'
          END,
          CASE
            WHEN `postcode__text` IS NOT NULL AND `postcode` IS NULL
            THEN '{"column": "postcode", "rule": "length", "message": "longer than 10 characters"}'
          END,
          CASE
            WHEN `channel__text` IS NOT NULL AND `channel` IS NULL
            THEN '{"column": "channel", "rule": "length", "message": "longer than 10 characters"}'
          END,
          CASE
            WHEN `order_id__text` IS NULL
            THEN '{"column": "order_id", "rule": "required", "message": "is empty, but required"}'
          END,
          CASE
            WHEN `quantity` < 1
            THEN '{"column": "quantity", "rule": "range", "message": "below the min of 1"}'
          END
        ),
        ''
      )
    END AS `_failures`,
    CASE
      WHEN `_problem` IS NULL
      THEN CASE
        WHEN `postcode__text` IS NULL
        THEN '{"column": "postcode", "rule": "required", "message": "is empty, but required"}'
      END
    END AS `_warnings`
  FROM filtered
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    CASE WHEN `_filtered` = 0 THEN '[' || NULLIF(CONCAT_WS(', ', `_failures`, `_warnings`), '') || ']' END AS `_errors`,
    CASE WHEN `_failures` IS NOT NULL AND `_filtered` = 0 THEN 1 ELSE 0 END AS `_rejected`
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
  `_filtered`,
  `_errors`,
  `_rejected`,
  CASE WHEN `_errors` IS NOT NULL THEN `_file` END AS `_file`,
  CASE WHEN `_errors` IS NOT NULL THEN `_raw` END AS `_raw`,
  CASE WHEN `_errors` IS NOT NULL THEN `order_id__text` END AS `order_id__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `ordered__text` END AS `ordered__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `sku__replace` END AS `sku__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `quantity__text` END AS `quantity__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `postcode__text` END AS `postcode__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `channel__text` END AS `channel__text`
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS `records`
FROM `_loadstone`.`orders_landed_${run_id}`;

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  `_file_number` AS `file_number`,
  COUNT(*) AS `read`,
  COUNT(CASE WHEN `_rejected` = 0 AND `_filtered` = 0 THEN 1 END) AS `accepted`,
  COUNT(CASE WHEN `_rejected` = 1 THEN 1 END) AS `rejected`,
  COUNT(CASE WHEN `_rejected` = 0 AND `_filtered` = 0 AND `_errors` IS NOT NULL THEN 1 END) AS `flagged`,
  COUNT(CASE WHEN `_filtered` = 1 THEN 1 END) AS `filtered`
FROM `_loadstone`.`orders_judged_${run_id}`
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
  `table_name` = 'sales.orders';

-- Only where the target is created or fully refreshed: clear its record.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'sales.orders', '${version}', '${version}'
);

CREATE SCHEMA IF NOT EXISTS `sales`;

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS `sales`.`orders` (
  `order_id` BIGINT,
  `ordered` DATE,
  `sku` VARCHAR(12),
  `quantity` INT,
  `postcode` VARCHAR(10),
  `channel` VARCHAR(10)
)
USING DELTA;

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

-- Spark reports no rows written, so count the target's.
SELECT
  COUNT(*) AS `rows`
FROM `sales`.`orders` AS target;

-- Record the writes below and the counts above. After a crash, the next run finishes from these.
CREATE TABLE `_loadstone`.`orders_intent_${run_id}` USING PARQUET AS
SELECT
  '${intent}' AS `intent`;

-- ==== Write, one table at a time ============================================

-- Add the good rows.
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
FROM `_loadstone`.`orders_judged_${run_id}` AS source
WHERE
  source.`_rejected` = 0 AND source.`_filtered` = 0;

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
  'orders',
  `_file`,
  `_line`,
  `_raw`,
  `_errors`
FROM `_loadstone`.`orders_judged_${run_id}`
WHERE
  `_errors` IS NOT NULL;

-- The reject table must have taken each of those rows.
SELECT
  COUNT(*) AS `rows`
FROM `sales`.`orders_rejects`
WHERE
  `_run_id` = '${run_id}' AND `_job` = 'orders';

-- ==== Record ================================================================

-- Record each file, with the rows that it gave.
INSERT INTO `_loadstone`.`files` (
  `project`, `job`, `table_name`, `version`, `run_id`, `path`, `content_hash`, `stamp`, `location`
)
VALUES (
  'garden_shop', 'orders', 'sales.orders', '${new_version}', '${run_id}', '${path}', '${content_hash}',
  '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO `_loadstone`.`loads` (
  `project`, `job`, `table_name`, `version`, `run_id`, `job_hash`, `watermark_column`, `watermark`,
  `column_paths`, `rules_hash`, `total_files`, `total_rows`, `boundary_columns`
)
VALUES (
  'garden_shop', 'orders', 'sales.orders', '${new_version}', '${run_id}', '${job_hash}',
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
  '${run_id}', 'garden_shop', 'orders', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ),
  '${seconds}', '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}',
  '${nulled}', '${flagged}', '${message}', 'sales.orders_rejects', 1, '${made_rejects}'
);

-- Nothing is left to finish.
DROP TABLE IF EXISTS `_loadstone`.`orders_intent_${run_id}`;

-- Let the next run write.
DROP VIEW IF EXISTS `_loadstone`.`${lock}`;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS `_loadstone`.`orders_judged_${run_id}`;

DROP TABLE IF EXISTS `_loadstone`.`orders_landed_${run_id}`;

DROP VIEW IF EXISTS `orders_staged_${run_id}`;
