-- returns, for spark. Compiled by Loadstone from jobs/sales/returns.json.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS `_loadstone`;

-- The day's files, read locally and staged as Parquet parts of text.
CREATE OR REPLACE TEMPORARY VIEW `returns_staged_${run_id}` USING PARQUET OPTIONS (path '${staged_folder}');

-- Land the parts.
CREATE TABLE `_loadstone`.`returns_landed_${run_id}` USING PARQUET AS
SELECT
  `_file_number`,
  `_file`,
  `_line`,
  `_raw`,
  `_problem`,
  `order__text`,
  `day__text`,
  `reason__text`
FROM `returns_staged_${run_id}`;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TABLE `_loadstone`.`returns_judged_${run_id}` USING PARQUET AS
WITH
-- Constants, as text: they convert like any other value.
constants AS (
  SELECT
    *,
    'portal' AS `origin__constant`
  FROM `_loadstone`.`returns_landed_${run_id}`
),
-- Rule 1 of rules: date_replace on returned.
rule_1 AS (
  SELECT
    *,
    DATE_FORMAT(
      CASE
        WHEN REGEXP_LIKE(NULLIF(TRIM(`day__text`), ''), '^(?:[0-9]{1,2}/[0-9]{1,2}/[0-9]{4})\\z')
        THEN CASE
          WHEN YEAR(TRY_TO_TIMESTAMP(NULLIF(TRIM(`day__text`), ''), 'd/M/yyyy')) > 0
          THEN TRY_TO_TIMESTAMP(NULLIF(TRIM(`day__text`), ''), 'd/M/yyyy')
        END
      END,
      'yyyy-MM-dd'
    ) AS `returned__date_replace`
  FROM constants
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    `order__text` AS `order_id`,
    `returned__date_replace` AS `returned`,
    `origin__constant` AS `origin`
  FROM rule_1
),
-- Compute as text, so that each result is checked like a value that was read.
computed_reason AS (
  SELECT
    *,
    CAST(UPPER(`reason__text`) AS STRING) AS `reason__result`
  FROM converted
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted_reason AS (
  SELECT
    *,
    `reason__result` AS `reason`
  FROM computed_reason
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    CASE
      WHEN `_problem` IS NOT NULL
      THEN '{"column": null, "rule": "malformed", "message": ' || `_problem` || '}'
      ELSE CASE
        WHEN `day__text` IS NOT NULL AND `returned__date_replace` IS NULL
        THEN '{"column": "returned", "rule": "rule", "message": "does not match %d/%m/%Y, the input pattern of rule 1 of rules"}'
      END
    END AS `_failures`
  FROM converted_reason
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
  `returned`,
  `reason`,
  `origin`,
  `_errors`,
  CASE WHEN `_errors` IS NOT NULL THEN `_file` END AS `_file`,
  CASE WHEN `_errors` IS NOT NULL THEN `_raw` END AS `_raw`,
  CASE WHEN `_errors` IS NOT NULL THEN COALESCE(`returned__date_replace`, `day__text`) END AS `returned__text`
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS `records`
FROM `_loadstone`.`returns_landed_${run_id}`;

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  `_file_number` AS `file_number`,
  COUNT(*) AS `read`,
  COUNT(CASE WHEN `_errors` IS NULL THEN 1 END) AS `accepted`,
  COUNT(CASE WHEN `_errors` IS NOT NULL THEN 1 END) AS `rejected`
FROM `_loadstone`.`returns_judged_${run_id}`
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
  `table_name` = 'sales.returns';

-- Only where the target is created or fully refreshed: clear its record.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'sales.returns', '${version}', '${version}'
);

CREATE SCHEMA IF NOT EXISTS `sales`;

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS `sales`.`returns` (
  `order_id` STRING,
  `returned` STRING,
  `reason` STRING,
  `origin` STRING
)
USING DELTA;

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS `sales`.`returns_rejects` (
  `order_id` STRING,
  `returned` STRING,
  `reason` STRING,
  `origin` STRING,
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
FROM `sales`.`returns` AS target;

-- Record the writes below and the counts above. After a crash, the next run finishes from these.
CREATE TABLE `_loadstone`.`returns_intent_${run_id}` USING PARQUET AS
SELECT
  '${intent}' AS `intent`;

-- ==== Write, one table at a time ============================================

-- Add the good rows.
INSERT INTO `sales`.`returns` (
  `order_id`, `returned`, `reason`, `origin`
)
SELECT
  source.`order_id`,
  source.`returned`,
  source.`reason`,
  source.`origin`
FROM `_loadstone`.`returns_judged_${run_id}` AS source
WHERE
  source.`_errors` IS NULL;

-- Spark reports no rows written, so count the target's.
SELECT
  COUNT(*) AS `rows`
FROM `sales`.`returns` AS target;

-- Keep each rejected or flagged row.
INSERT INTO `sales`.`returns_rejects` (
  `order_id`, `returned`, `reason`, `origin`, `_run_id`, `_job`, `_file`, `_line`, `_raw`,
  `_errors`
)
SELECT
  `order_id`,
  `returned__text`,
  `reason`,
  `origin`,
  '${run_id}',
  'returns',
  `_file`,
  `_line`,
  `_raw`,
  `_errors`
FROM `_loadstone`.`returns_judged_${run_id}`
WHERE
  `_errors` IS NOT NULL;

-- The reject table must have taken each of those rows.
SELECT
  COUNT(*) AS `rows`
FROM `sales`.`returns_rejects`
WHERE
  `_run_id` = '${run_id}' AND `_job` = 'returns';

-- ==== Record ================================================================

-- Record each file, with the rows that it gave.
INSERT INTO `_loadstone`.`files` (
  `project`, `job`, `table_name`, `version`, `run_id`, `path`, `content_hash`, `stamp`, `location`
)
VALUES (
  'garden_shop', 'returns', 'sales.returns', '${new_version}', '${run_id}', '${path}',
  '${content_hash}', '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO `_loadstone`.`loads` (
  `project`, `job`, `table_name`, `version`, `run_id`, `job_hash`, `watermark_column`, `watermark`,
  `column_paths`, `rules_hash`, `total_files`, `total_rows`, `boundary_columns`
)
VALUES (
  'garden_shop', 'returns', 'sales.returns', '${new_version}', '${run_id}', '${job_hash}',
  '${watermark_column}', '${watermark}', '${column_paths}', '${rules_hash}', '${total_files}',
  '${total_rows}', '${boundary_columns}'
);

-- Raise the target's version. A run that began before this will not write.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'sales.returns', '${new_version}', 0
);

-- Record this run.
INSERT INTO `_loadstone`.`runs` (
  `run_id`, `project`, `job`, `status`, `started_at`, `seconds`, `read`, `loaded`, `rejected`,
  `filtered`, `superseded`, `withheld`, `nulled`, `flagged`, `message`, `reject_table`,
  `reject_format`, `made_rejects`
)
VALUES (
  '${run_id}', 'garden_shop', 'returns', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ),
  '${seconds}', '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}',
  '${nulled}', '${flagged}', '${message}', 'sales.returns_rejects', 1, '${made_rejects}'
);

-- Nothing is left to finish.
DROP TABLE IF EXISTS `_loadstone`.`returns_intent_${run_id}`;

-- Let the next run write.
DROP VIEW IF EXISTS `_loadstone`.`${lock}`;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS `_loadstone`.`returns_judged_${run_id}`;

DROP TABLE IF EXISTS `_loadstone`.`returns_landed_${run_id}`;

DROP VIEW IF EXISTS `returns_staged_${run_id}`;
