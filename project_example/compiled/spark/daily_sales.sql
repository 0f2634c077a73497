-- daily_sales, for spark. Compiled by Loadstone from jobs/sales/daily_sales.yml.
-- Units and revenue for each day and currency.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS `_loadstone`;

-- Read the source as text, so that it is judged like a file.
CREATE TABLE `_loadstone`.`daily_sales_landed_${run_id}` USING PARQUET AS
SELECT
  CAST(`ordered` AS STRING) AS `ordered__text`,
  CAST(`currency` AS STRING) AS `currency__text`,
  CAST(`units` AS STRING) AS `units__text`,
  CAST(`net` AS STRING) AS `net__text`
FROM (
  SELECT
    o.ordered,
    p.currency,
    SUM(o.quantity) AS units,
    SUM(o.quantity * p.price) AS net
  FROM sales.orders AS o
  JOIN catalog.products AS p
    ON p.sku = o.sku
  GROUP BY
    o.ordered,
    p.currency
) AS source_query;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TABLE `_loadstone`.`daily_sales_judged_${run_id}` USING PARQUET AS
WITH
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    NULLIF(TRIM(`ordered__text`), '') AS `ordered__trimmed`,
    NULLIF(TRIM(`units__text`), '') AS `units__trimmed`,
    NULLIF(TRIM(`net__text`), '') AS `net__trimmed`
  FROM `_loadstone`.`daily_sales_landed_${run_id}`
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_LIKE(`ordered__trimmed`, '^(?:[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]00:00(:00([.]0+)?)?)?)\\z')
      AND `ordered__trimmed` >= '0001'
      THEN TRY_CAST(LEFT(`ordered__trimmed`, 10) AS DATE)
    END AS `ordered`,
    CASE WHEN LENGTH(`currency__text`) <= 3 THEN `currency__text` END AS `currency`,
    CASE
      WHEN REGEXP_LIKE(`units__trimmed`, '^(?:[+-]?([0-9]+([.]0*)?|[.]0+))\\z')
      OR (
        REGEXP_LIKE(`units__trimmed`, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3})\\z')
        AND BTRIM(REGEXP_REPLACE(`units__trimmed`, '[.]|[eE].*', ''), ' +-0') = BTRIM(
          REGEXP_REPLACE(CAST(TRY_CAST(TRY_CAST(`units__trimmed` AS DECIMAL(38, 0)) AS INT) AS STRING), '[.]|[eE].*', ''),
          ' +-0'
        )
      )
      THEN TRY_CAST(TRY_CAST(`units__trimmed` AS DECIMAL(38, 0)) AS INT)
    END AS `units`,
    CASE
      WHEN REGEXP_LIKE(`net__trimmed`, '^(?:[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*))\\z')
      OR (
        REGEXP_LIKE(`net__trimmed`, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3})\\z')
        AND BTRIM(REGEXP_REPLACE(`net__trimmed`, '[.]|[eE].*', ''), ' +-0') = BTRIM(REGEXP_REPLACE(CAST(TRY_CAST(`net__trimmed` AS DECIMAL(12, 2)) AS STRING), '[.]|[eE].*', ''), ' +-0')
      )
      THEN TRY_CAST(`net__trimmed` AS DECIMAL(12, 2))
    END AS `net`
  FROM tidied
),
-- Compute as text, so that each result is checked like a value that was read.
computed_gross AS (
  SELECT
    *,
    CAST(ROUND(`net` * (100 + 20) * 0.01, 2) AS STRING) AS `gross__result`
  FROM converted
),
-- Drop the spaces and digit groups that conversions ignore.
tidied_0 AS (
  SELECT
    *,
    NULLIF(TRIM(`gross__result`), '') AS `gross__trimmed`
  FROM computed_gross
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted_gross AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_LIKE(`gross__trimmed`, '^(?:[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*))\\z')
      OR (
        REGEXP_LIKE(`gross__trimmed`, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3})\\z')
        AND BTRIM(REGEXP_REPLACE(`gross__trimmed`, '[.]|[eE].*', ''), ' +-0') = BTRIM(REGEXP_REPLACE(CAST(TRY_CAST(`gross__trimmed` AS DECIMAL(12, 2)) AS STRING), '[.]|[eE].*', ''), ' +-0')
      )
      THEN TRY_CAST(`gross__trimmed` AS DECIMAL(12, 2))
    END AS `gross`
  FROM tidied_0
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    NULLIF(
      CONCAT_WS(
        ', ',
        CASE
          WHEN `ordered__trimmed` IS NOT NULL AND `ordered` IS NULL
          THEN '{"column": "ordered", "rule": "type", "message": "not a date like 2024-01-31"}'
        END,
        CASE
          WHEN `currency__text` IS NOT NULL AND `currency` IS NULL
          THEN '{"column": "currency", "rule": "length", "message": "longer than 3 characters"}'
        END,
        CASE
          WHEN `units__trimmed` IS NOT NULL AND `units` IS NULL
          THEN '{"column": "units", "rule": "type", "message": "not a whole number that fits integer"}'
        END,
        CASE
          WHEN `net__trimmed` IS NOT NULL AND `net` IS NULL
          THEN '{"column": "net", "rule": "type", "message": "not a number that fits decimal(12,2) without rounding"}'
        END,
        CASE
          WHEN `gross__trimmed` IS NOT NULL
          AND `gross` IS NULL
          AND NOT (`net__trimmed` IS NOT NULL AND `net` IS NULL)
          THEN '{"column": "gross", "rule": "type", "message": "not a number that fits decimal(12,2) without rounding"}'
        END,
        CASE
          WHEN `ordered__trimmed` IS NULL
          THEN '{"column": "ordered", "rule": "required", "message": "is empty, but required"}'
        END
      ),
      ''
    ) AS `_failures`
  FROM converted_gross
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    '[' || `_failures` || ']' AS `_errors`
  FROM checked
)
SELECT
  `ordered`,
  `currency`,
  `units`,
  `net`,
  `gross`,
  `_errors`,
  CASE WHEN `_errors` IS NOT NULL THEN `ordered__text` END AS `ordered__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `currency__text` END AS `currency__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `units__text` END AS `units__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `net__text` END AS `net__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `gross__result` END AS `gross__text`
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS `records`
FROM `_loadstone`.`daily_sales_landed_${run_id}`;

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  COUNT(*) AS `read`,
  COUNT(CASE WHEN `_errors` IS NULL THEN 1 END) AS `accepted`,
  COUNT(CASE WHEN `_errors` IS NOT NULL THEN 1 END) AS `rejected`
FROM `_loadstone`.`daily_sales_judged_${run_id}`;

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
  `table_name` = 'sales.daily_sales';

-- Only where the target is created or fully refreshed: clear its record.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'sales.daily_sales', '${version}', '${version}'
);

CREATE SCHEMA IF NOT EXISTS `sales`;

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS `sales`.`daily_sales` (
  `ordered` DATE,
  `currency` VARCHAR(3),
  `units` INT,
  `net` DECIMAL(12, 2),
  `gross` DECIMAL(12, 2)
)
USING DELTA;

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS `sales`.`daily_sales_rejects` (
  `ordered` STRING,
  `currency` STRING,
  `units` STRING,
  `net` STRING,
  `gross` STRING,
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
FROM `sales`.`daily_sales` AS target;

-- Record the writes below and the counts above. After a crash, the next run finishes from these.
CREATE TABLE `_loadstone`.`daily_sales_intent_${run_id}` USING PARQUET AS
SELECT
  '${intent}' AS `intent`;

-- ==== Write, one table at a time ============================================

-- Replace every partition.
SET spark.sql.sources.partitionOverwriteMode = STATIC;

-- Replace the target's rows.
INSERT OVERWRITE TABLE `sales`.`daily_sales` (
  `ordered`, `currency`, `units`, `net`, `gross`
)
SELECT
  source.`ordered`,
  source.`currency`,
  source.`units`,
  source.`net`,
  source.`gross`
FROM `_loadstone`.`daily_sales_judged_${run_id}` AS source
WHERE
  source.`_errors` IS NULL;

-- Spark reports no rows written, so count the target's.
SELECT
  COUNT(*) AS `rows`
FROM `sales`.`daily_sales` AS target;

-- Keep each rejected or flagged row.
INSERT INTO `sales`.`daily_sales_rejects` (
  `ordered`, `currency`, `units`, `net`, `gross`, `_run_id`, `_job`, `_errors`
)
SELECT
  `ordered__text`,
  `currency__text`,
  `units__text`,
  `net__text`,
  `gross__text`,
  '${run_id}',
  'daily_sales',
  `_errors`
FROM `_loadstone`.`daily_sales_judged_${run_id}`
WHERE
  `_errors` IS NOT NULL;

-- The reject table must have taken each of those rows.
SELECT
  COUNT(*) AS `rows`
FROM `sales`.`daily_sales_rejects`
WHERE
  `_run_id` = '${run_id}' AND `_job` = 'daily_sales';

-- ==== Record ================================================================

-- Record what the next run must know.
INSERT INTO `_loadstone`.`loads` (
  `project`, `job`, `table_name`, `version`, `run_id`, `job_hash`, `watermark_column`, `watermark`,
  `column_paths`, `rules_hash`, `total_files`, `total_rows`, `boundary_columns`
)
VALUES (
  'garden_shop', 'daily_sales', 'sales.daily_sales', '${new_version}', '${run_id}', '${job_hash}',
  '${watermark_column}', '${watermark}', '${column_paths}', '${rules_hash}', '${total_files}',
  '${total_rows}', '${boundary_columns}'
);

-- Raise the target's version. A run that began before this will not write.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'sales.daily_sales', '${new_version}', 0
);

-- Record this run.
INSERT INTO `_loadstone`.`runs` (
  `run_id`, `project`, `job`, `status`, `started_at`, `seconds`, `read`, `loaded`, `rejected`,
  `filtered`, `superseded`, `withheld`, `nulled`, `flagged`, `message`, `reject_table`,
  `reject_format`, `made_rejects`
)
VALUES (
  '${run_id}', 'garden_shop', 'daily_sales', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ),
  '${seconds}', '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}',
  '${nulled}', '${flagged}', '${message}', 'sales.daily_sales_rejects', 1, '${made_rejects}'
);

-- Nothing is left to finish.
DROP TABLE IF EXISTS `_loadstone`.`daily_sales_intent_${run_id}`;

-- Let the next run write.
DROP VIEW IF EXISTS `_loadstone`.`${lock}`;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS `_loadstone`.`daily_sales_judged_${run_id}`;

DROP TABLE IF EXISTS `_loadstone`.`daily_sales_landed_${run_id}`;
