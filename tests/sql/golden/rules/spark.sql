-- rules, for spark. Compiled by Loadstone from jobs/rules.yml.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS `_loadstone`;

-- The day's files, read locally and staged as Parquet parts of text.
CREATE OR REPLACE TEMPORARY VIEW `rules_staged_${run_id}` USING PARQUET OPTIONS (path '${staged_folder}');

-- Land the parts.
CREATE TABLE `_loadstone`.`rules_landed_${run_id}` USING PARQUET AS
SELECT
  `_file_number`,
  `_file`,
  `_line`,
  `_raw`,
  `_problem`,
  `at__text`,
  `code__text`,
  `seen__text`,
  `tags__text`
FROM `rules_staged_${run_id}`;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TABLE `_loadstone`.`rules_judged_${run_id}` USING PARQUET AS
WITH
-- Rule 1 of source.rules: date_replace on at.
source_rule_1 AS (
  SELECT
    *,
    DATE_FORMAT(
      CASE
        WHEN REGEXP_LIKE(
          NULLIF(TRIM(`at__text`), ''),
          '^(?:[0-9]{1,2}/[0-9]{1,2}/[0-9]{4} ([01]?[0-9]|2[0-3]):[0-5]?[0-9]:[0-5]?[0-9])\\z'
        )
        THEN CASE
          WHEN YEAR(TRY_TO_TIMESTAMP(NULLIF(TRIM(`at__text`), ''), 'd/M/yyyy H:m:s')) > 0
          THEN TRY_TO_TIMESTAMP(NULLIF(TRIM(`at__text`), ''), 'd/M/yyyy H:m:s')
        END
      END,
      'yyyy-MM-dd HH:mm:ss'
    ) AS `at__date_replace`
  FROM `_loadstone`.`rules_landed_${run_id}`
),
-- Rule 1 of rules: replace on code.
rule_1 AS (
  SELECT
    *,
    REPLACE(`code__text`, '-', '') AS `code__replace`
  FROM source_rule_1
),
-- Rule 2 of rules: substring on code.
rule_2 AS (
  SELECT
    *,
    SUBSTRING(`code__replace`, 1, 4) AS `code__substring`
  FROM rule_1
),
-- Rule 3 of rules: default on seen.
rule_3 AS (
  SELECT
    *,
    CASE WHEN (`seen__text` IS NULL) THEN DATE_FORMAT(CURRENT_DATE(), 'yyyy-MM-dd') ELSE `seen__text` END AS `seen__default`
  FROM rule_2
),
-- Rule 6 of rules: a row for each piece of tags.
pieces AS (
  SELECT
    *,
    POSEXPLODE_OUTER(TRANSFORM(FILTER(SPLIT(`tags__text`, ';'), piece -> TRIM(piece) <> ''), piece -> TRIM(piece))) AS (`tags__position`, `tags__piece`)
  FROM rule_3
),
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    NULLIF(TRIM(`at__date_replace`), '') AS `at__trimmed`,
    NULLIF(TRIM(`seen__default`), '') AS `seen__trimmed`
  FROM pieces
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_LIKE(
        `at__trimmed`,
        '^(?:[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?)?)\\z'
      )
      AND `at__trimmed` >= '0001'
      THEN TRY_CAST(REGEXP_REPLACE(`at__trimmed`, '^(.{16})( ?[Z+-]|$)', '$1:00$2') AS TIMESTAMP_NTZ)
    END AS `at`,
    `code__substring` AS `code`,
    CASE
      WHEN REGEXP_LIKE(`seen__trimmed`, '^(?:[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]00:00(:00([.]0+)?)?)?)\\z')
      AND `seen__trimmed` >= '0001'
      THEN TRY_CAST(LEFT(`seen__trimmed`, 10) AS DATE)
    END AS `seen`,
    CASE WHEN LENGTH(`tags__piece`) <= 20 THEN `tags__piece` END AS `tags`
  FROM tidied
),
-- Mark the rows to leave out. One that cannot be decided for a bad value is rejected instead.
filtered AS (
  SELECT
    *,
    CASE WHEN `_problem` IS NOT NULL THEN 0 WHEN (`code__substring` = 'test') THEN 1 ELSE 0 END AS `_filtered`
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
            WHEN `at__text` IS NOT NULL AND `at__date_replace` IS NULL
            THEN '{"column": "at", "rule": "rule", "message": "does not match %d/%m/%Y %H:%i:%s, the input pattern of rule 1 of source.rules"}'
          END,
          CASE
            WHEN (`code__substring` = 'stop') AND CASE WHEN (`code__substring` = 'test') THEN 1 ELSE 0 END = 0
            THEN '{"column": null, "rule": "rule", "message": "matches rule `stop marker`, which fails the job"}'
          END,
          CASE
            WHEN `at__trimmed` IS NOT NULL
            AND `at` IS NULL
            AND NOT (`at__text` IS NOT NULL AND `at__date_replace` IS NULL)
            THEN '{"column": "at", "rule": "type", "message": "not a timestamp like 2024-01-31 13:45:00.123456, with no offset"}'
          END,
          CASE
            WHEN `seen__trimmed` IS NOT NULL AND `seen` IS NULL
            THEN '{"column": "seen", "rule": "type", "message": "not a date like 2024-01-31"}'
          END,
          CASE
            WHEN `tags__piece` IS NOT NULL AND `tags` IS NULL
            THEN '{"column": "tags", "rule": "length", "message": "longer than 20 characters"}'
          END
        ),
        ''
      )
    END AS `_failures`,
    CASE
      WHEN (`code__substring` = 'stop') AND CASE WHEN (`code__substring` = 'test') THEN 1 ELSE 0 END = 0
      THEN 'a row matches rule `stop marker`, whose action is `fail`'
    END AS `_fatal`
  FROM filtered
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    CASE WHEN `_filtered` = 0 THEN '[' || `_failures` || ']' END AS `_errors`
  FROM checked
)
SELECT
  `_file_number`,
  `_line`,
  `tags__position`,
  `at`,
  `code`,
  `seen`,
  `tags`,
  `_filtered`,
  `_fatal`,
  `_errors`,
  CASE WHEN `_errors` IS NOT NULL THEN `_file` END AS `_file`,
  CASE WHEN `_errors` IS NOT NULL THEN `_raw` END AS `_raw`,
  CASE WHEN `_errors` IS NOT NULL THEN COALESCE(`at__date_replace`, `at__text`) END AS `at__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `seen__default` END AS `seen__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `tags__piece` END AS `tags__text`
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS `records`
FROM `_loadstone`.`rules_landed_${run_id}`;

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  `_file_number` AS `file_number`,
  COUNT(*) AS `read`,
  COUNT(CASE WHEN `_errors` IS NULL AND `_filtered` = 0 THEN 1 END) AS `accepted`,
  COUNT(CASE WHEN COALESCE(`tags__position`, 0) = 0 THEN 1 END) AS `records`,
  COUNT(CASE WHEN `_errors` IS NOT NULL THEN 1 END) AS `rejected`,
  COUNT(CASE WHEN `_filtered` = 1 THEN 1 END) AS `filtered`,
  MIN(`_fatal`) AS `fatal`,
  MIN(CASE WHEN `_fatal` IS NOT NULL THEN `_line` END) AS `fatal_line`
FROM `_loadstone`.`rules_judged_${run_id}`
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
  `table_name` = 'shop.tags';

-- Only where the target is created or fully refreshed: clear its record.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'shop.tags', '${version}', '${version}'
);

CREATE SCHEMA IF NOT EXISTS `shop`;

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS `shop`.`tags` (
  `at` TIMESTAMP_NTZ,
  `code` STRING,
  `seen` DATE,
  `tags` VARCHAR(20)
)
USING DELTA;

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS `shop`.`tags_rejects` (
  `at` STRING,
  `code` STRING,
  `seen` STRING,
  `tags` STRING,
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
FROM `shop`.`tags` AS target;

-- Record the writes below and the counts above. After a crash, the next run finishes from these.
CREATE TABLE `_loadstone`.`rules_intent_${run_id}` USING PARQUET AS
SELECT
  '${intent}' AS `intent`;

-- ==== Write, one table at a time ============================================

-- Add the good rows.
INSERT INTO `shop`.`tags` (
  `at`, `code`, `seen`, `tags`
)
SELECT
  source.`at`,
  source.`code`,
  source.`seen`,
  source.`tags`
FROM `_loadstone`.`rules_judged_${run_id}` AS source
WHERE
  source.`_errors` IS NULL AND source.`_filtered` = 0;

-- Spark reports no rows written, so count the target's.
SELECT
  COUNT(*) AS `rows`
FROM `shop`.`tags` AS target;

-- Keep each rejected or flagged row.
INSERT INTO `shop`.`tags_rejects` (
  `at`, `code`, `seen`, `tags`, `_run_id`, `_job`, `_file`, `_line`, `_raw`, `_errors`
)
SELECT
  `at__text`,
  `code`,
  `seen__text`,
  `tags__text`,
  '${run_id}',
  'rules',
  `_file`,
  `_line`,
  `_raw`,
  `_errors`
FROM `_loadstone`.`rules_judged_${run_id}`
WHERE
  `_errors` IS NOT NULL;

-- The reject table must have taken each of those rows.
SELECT
  COUNT(*) AS `rows`
FROM `shop`.`tags_rejects`
WHERE
  `_run_id` = '${run_id}' AND `_job` = 'rules';

-- ==== Record ================================================================

-- Record each file, with the rows that it gave.
INSERT INTO `_loadstone`.`files` (
  `project`, `job`, `table_name`, `version`, `run_id`, `path`, `content_hash`, `stamp`, `location`
)
VALUES (
  'site', 'rules', 'shop.tags', '${new_version}', '${run_id}', '${path}', '${content_hash}', '${stamp}',
  '${location}'
);

-- Record what the next run must know.
INSERT INTO `_loadstone`.`loads` (
  `project`, `job`, `table_name`, `version`, `run_id`, `job_hash`, `watermark_column`, `watermark`,
  `column_paths`, `rules_hash`, `total_files`, `total_rows`, `boundary_columns`
)
VALUES (
  'site', 'rules', 'shop.tags', '${new_version}', '${run_id}', '${job_hash}', '${watermark_column}',
  '${watermark}', '${column_paths}', '${rules_hash}', '${total_files}', '${total_rows}',
  '${boundary_columns}'
);

-- Raise the target's version. A run that began before this will not write.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'shop.tags', '${new_version}', 0
);

-- Record this run.
INSERT INTO `_loadstone`.`runs` (
  `run_id`, `project`, `job`, `status`, `started_at`, `seconds`, `read`, `loaded`, `rejected`,
  `filtered`, `superseded`, `withheld`, `nulled`, `flagged`, `message`, `reject_table`,
  `reject_format`, `made_rejects`
)
VALUES (
  '${run_id}', 'site', 'rules', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ), '${seconds}',
  '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}', '${nulled}',
  '${flagged}', '${message}', 'shop.tags_rejects', 1, '${made_rejects}'
);

-- Nothing is left to finish.
DROP TABLE IF EXISTS `_loadstone`.`rules_intent_${run_id}`;

-- Let the next run write.
DROP VIEW IF EXISTS `_loadstone`.`${lock}`;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS `_loadstone`.`rules_judged_${run_id}`;

DROP TABLE IF EXISTS `_loadstone`.`rules_landed_${run_id}`;

DROP VIEW IF EXISTS `rules_staged_${run_id}`;
