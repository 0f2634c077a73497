-- append, for spark. Compiled by Loadstone from jobs/append.yml.
-- Every type and every check, appended from files.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS `_loadstone`;

-- The day's files, read locally and staged as Parquet parts of text.
CREATE OR REPLACE TEMPORARY VIEW `append_staged_${run_id}` USING PARQUET OPTIONS (path '${staged_folder}');

-- Land the parts.
CREATE TABLE `_loadstone`.`append_landed_${run_id}` USING PARQUET AS
SELECT
  `_file_number`,
  `_file`,
  `_line`,
  `_raw`,
  `_problem`,
  `id__text`,
  `code__text`,
  `size__text`,
  `qty__text`,
  `price__text`,
  `weight__text`,
  `active__text`,
  `order_date__text`,
  `opens__text`,
  `packed_at__text`,
  `sent_at__text`,
  `extra__text`
FROM `append_staged_${run_id}`;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TABLE `_loadstone`.`append_judged_${run_id}` USING PARQUET AS
WITH
-- Constants, as text: they convert like any other value.
constants AS (
  SELECT
    *,
    'it\'s summer' AS `season__constant`
  FROM `_loadstone`.`append_landed_${run_id}`
),
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_LIKE(
        `id__text`,
        '^(?:[+-]?([0-9]*|[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3})([.][0-9]*)?([eE][+-]?[0-9]+)?)\\z'
      )
      THEN REPLACE(`id__text`, ',', '')
    END AS `id__plain`,
    CASE
      WHEN REGEXP_LIKE(
        `qty__text`,
        '^(?:[+-]?([0-9]*|[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3})([.][0-9]*)?([eE][+-]?[0-9]+)?)\\z'
      )
      THEN REPLACE(`qty__text`, ',', '')
    END AS `qty__plain`,
    CASE
      WHEN REGEXP_LIKE(
        `price__text`,
        '^(?:[+-]?([0-9]*|[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3})([.][0-9]*)?([eE][+-]?[0-9]+)?)\\z'
      )
      THEN REPLACE(`price__text`, ',', '')
    END AS `price__plain`,
    CASE
      WHEN REGEXP_LIKE(
        `weight__text`,
        '^(?:[+-]?([0-9]*|[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3})([.][0-9]*)?([eE][+-]?[0-9]+)?)\\z'
      )
      THEN REPLACE(`weight__text`, ',', '')
    END AS `weight__plain`
  FROM constants
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_LIKE(`id__plain`, '^(?:[+-]?([0-9]+([.]0*)?|[.]0+))\\z')
      OR (
        REGEXP_LIKE(`id__plain`, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3})\\z')
        AND BTRIM(REGEXP_REPLACE(`id__plain`, '[.]|[eE].*', ''), ' +-0') = BTRIM(
          REGEXP_REPLACE(CAST(TRY_CAST(TRY_CAST(`id__plain` AS DECIMAL(38, 0)) AS BIGINT) AS STRING), '[.]|[eE].*', ''),
          ' +-0'
        )
      )
      THEN TRY_CAST(TRY_CAST(`id__plain` AS DECIMAL(38, 0)) AS BIGINT)
    END AS `id`,
    CASE WHEN LENGTH(`code__text`) <= 8 THEN `code__text` END AS `code`,
    `size__text` AS `size`,
    CASE
      WHEN REGEXP_LIKE(`qty__plain`, '^(?:[+-]?([0-9]+([.]0*)?|[.]0+))\\z')
      OR (
        REGEXP_LIKE(`qty__plain`, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3})\\z')
        AND BTRIM(REGEXP_REPLACE(`qty__plain`, '[.]|[eE].*', ''), ' +-0') = BTRIM(
          REGEXP_REPLACE(CAST(TRY_CAST(TRY_CAST(`qty__plain` AS DECIMAL(38, 0)) AS SMALLINT) AS STRING), '[.]|[eE].*', ''),
          ' +-0'
        )
      )
      THEN TRY_CAST(TRY_CAST(`qty__plain` AS DECIMAL(38, 0)) AS SMALLINT)
    END AS `qty`,
    CASE
      WHEN REGEXP_LIKE(`price__plain`, '^(?:[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*))\\z')
      OR (
        REGEXP_LIKE(`price__plain`, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3})\\z')
        AND BTRIM(REGEXP_REPLACE(`price__plain`, '[.]|[eE].*', ''), ' +-0') = BTRIM(REGEXP_REPLACE(CAST(TRY_CAST(`price__plain` AS DECIMAL(12, 2)) AS STRING), '[.]|[eE].*', ''), ' +-0')
      )
      THEN TRY_CAST(`price__plain` AS DECIMAL(12, 2))
    END AS `price`,
    CASE
      WHEN REGEXP_LIKE(`weight__plain`, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?)\\z')
      AND ABS(TRY_CAST(`weight__plain` AS DOUBLE)) < CAST('Infinity' AS DOUBLE)
      THEN TRY_CAST(`weight__plain` AS DOUBLE)
    END AS `weight`,
    CASE
      WHEN LOWER(`active__text`) IN ('true', 't', 'yes', 'y', 'on', '1')
      THEN TRUE
      WHEN LOWER(`active__text`) IN ('false', 'f', 'no', 'n', 'off', '0')
      THEN FALSE
    END AS `active`,
    CASE
      WHEN REGEXP_LIKE(`order_date__text`, '^(?:[0-9]{1,2}/[0-9]{1,2}/[0-9]{4})\\z')
      THEN CASE
        WHEN YEAR(TRY_TO_TIMESTAMP(`order_date__text`, 'd/M/yyyy')) > 0
        THEN CAST(TRY_TO_TIMESTAMP(`order_date__text`, 'd/M/yyyy') AS DATE)
      END
    END AS `ordered`,
    CASE
      WHEN REGEXP_LIKE(`opens__text`, '^(?:([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?)\\z')
      THEN REGEXP_REPLACE(
        LEFT(REGEXP_REPLACE(`opens__text`, '^(.{5})( ?[Z+-]|$)', '$1:00$2'), 15),
        '[.]0*$|([.][0-9]*[1-9])0+$',
        '$1'
      )
    END AS `opens`,
    CASE
      WHEN REGEXP_LIKE(
        `packed_at__text`,
        '^(?:[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?)?)\\z'
      )
      AND `packed_at__text` >= '0001'
      THEN TRY_CAST(REGEXP_REPLACE(`packed_at__text`, '^(.{16})( ?[Z+-]|$)', '$1:00$2') AS TIMESTAMP_NTZ)
    END AS `packed_at`,
    CASE
      WHEN REGEXP_LIKE(
        `sent_at__text`,
        '^(?:[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?(Z| ?[+-](0[0-9]|1[0-4])(:?[0-5][0-9])?)?)?)\\z'
      )
      AND `sent_at__text` >= '0001'
      THEN TRY_CAST(REGEXP_REPLACE(`sent_at__text`, '^(.{16})( ?[Z+-]|$)', '$1:00$2') AS TIMESTAMP)
    END AS `sent_at`,
    CASE
      WHEN `extra__text` <> 'null'
      AND NOT REGEXP_LIKE(
        REGEXP_REPLACE(`extra__text`, '"[^"\\\\]*+(?:\\\\.[^"\\\\]*+)*+"', ''),
        '[0-9]{39}|[0-9.]{40}|[eE][+]?0*(309|3[1-9][0-9]|[4-9][0-9]{2}|[1-9][0-9]{3})'
      )
      AND TRY_VARIANT_GET(TRY_PARSE_JSON('[' || `extra__text` || ',"\ufdd2"]'), '$[1]', 'string') = '\ufdd2'
      THEN TRY_PARSE_JSON(`extra__text`)
    END AS `extra`,
    `season__constant` AS `season`
  FROM tidied
),
-- Compute as text, so that each result is checked like a value that was read.
computed_total AS (
  SELECT
    *,
    CAST(`qty` * `price` AS STRING) AS `total__result`
  FROM converted
),
-- Drop the spaces and digit groups that conversions ignore.
tidied_0 AS (
  SELECT
    *,
    NULLIF(TRIM(`total__result`), '') AS `total__trimmed`
  FROM computed_total
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted_total AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_LIKE(`total__trimmed`, '^(?:[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*))\\z')
      OR (
        REGEXP_LIKE(`total__trimmed`, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3})\\z')
        AND BTRIM(REGEXP_REPLACE(`total__trimmed`, '[.]|[eE].*', ''), ' +-0') = BTRIM(REGEXP_REPLACE(CAST(TRY_CAST(`total__trimmed` AS DECIMAL(14, 2)) AS STRING), '[.]|[eE].*', ''), ' +-0')
      )
      THEN TRY_CAST(`total__trimmed` AS DECIMAL(14, 2))
    END AS `total`
  FROM tidied_0
),
-- List the failures so far.
screened AS (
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
            THEN '{"column": "id", "rule": "type", "message": "not a whole number that fits bigint, where numbers look like 1,234.5"}'
          END,
          CASE
            WHEN `code__text` IS NOT NULL AND `code` IS NULL
            THEN '{"column": "code", "rule": "length", "message": "longer than 8 characters"}'
          END,
          CASE
            WHEN `qty__text` IS NOT NULL AND `qty` IS NULL
            THEN '{"column": "qty", "rule": "type", "message": "not a whole number that fits smallint, where numbers look like 1,234.5"}'
          END,
          CASE
            WHEN `price__text` IS NOT NULL AND `price` IS NULL
            THEN '{"column": "price", "rule": "type", "message": "not a number that fits decimal(12,2) without rounding, where numbers look like 1,234.5"}'
          END,
          CASE
            WHEN `active__text` IS NOT NULL AND `active` IS NULL
            THEN '{"column": "active", "rule": "type", "message": "not a boolean: true/false, t/f, yes/no, y/n, on/off or 1/0"}'
          END,
          CASE
            WHEN `order_date__text` IS NOT NULL AND `ordered` IS NULL
            THEN '{"column": "ordered", "rule": "type", "message": "not a date in the format %d/%m/%Y"}'
          END,
          CASE
            WHEN `opens__text` IS NOT NULL AND `opens` IS NULL
            THEN '{"column": "opens", "rule": "type", "message": "not a time like 13:45:00.123456"}'
          END,
          CASE
            WHEN `packed_at__text` IS NOT NULL AND `packed_at` IS NULL
            THEN '{"column": "packed_at", "rule": "type", "message": "not a timestamp like 2024-01-31 13:45:00.123456, with no offset"}'
          END,
          CASE
            WHEN `sent_at__text` IS NOT NULL AND `sent_at` IS NULL
            THEN '{"column": "sent_at", "rule": "type", "message": "not a timestamp like 2024-01-31 13:45:00.123456+01:00"}'
          END,
          CASE
            WHEN `extra__text` IS NOT NULL AND `extra` IS NULL AND `extra__text` <> 'null'
            THEN '{"column": "extra", "rule": "type", "message": "not valid JSON"}'
          END,
          CASE
            WHEN `total__trimmed` IS NOT NULL
            AND `total` IS NULL
            AND NOT ((`qty__text` IS NOT NULL AND `qty` IS NULL) OR (`price__text` IS NOT NULL AND `price` IS NULL))
            THEN '{"column": "total", "rule": "type", "message": "not a number that fits decimal(14,2) without rounding"}'
          END
        ),
        ''
      )
    END AS `_misfits`
  FROM converted_total
),
-- Mark the rows to leave out. One that cannot be decided for a bad value is rejected instead.
filtered AS (
  SELECT
    *,
    CASE
      WHEN `_problem` IS NOT NULL
      THEN 0
      WHEN (`qty` > 0)
      THEN 0
      WHEN `_misfits` IS NOT NULL AND CASE WHEN NOT (`qty` > 0) THEN 1 ELSE 0 END = 0
      THEN 0
      ELSE 1
    END AS `_filtered`
  FROM screened
),
-- Count each value's copies in this batch.
compared AS (
  SELECT
    *,
    COUNT(CASE WHEN `_filtered` = 0 THEN 1 END) OVER (PARTITION BY `id`) AS `id__copies`
  FROM filtered
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    CASE
      WHEN `_problem` IS NULL
      THEN NULLIF(
        CONCAT_WS(
          ', ',
          CASE
            WHEN `id__text` IS NULL
            THEN '{"column": "id", "rule": "required", "message": "is empty, but required"}'
          END,
          CASE
            WHEN `id` IS NOT NULL AND `id__copies` > 1
            THEN '{"column": "id", "rule": "unique", "message": "another row of this batch has the same value"}'
          END,
          CASE
            WHEN `code` IS NOT NULL AND NOT REGEXP_LIKE(`code`, '^(?:[A-Z]{2}[0-9]+)\\z')
            THEN '{"column": "code", "rule": "pattern", "message": "does not match the pattern [A-Z]{2}[0-9]+"}'
          END,
          CASE
            WHEN `size` NOT IN ('S', 'M', 'L')
            THEN '{"column": "size", "rule": "accepted", "message": "not one of the accepted values: S, M, L"}'
          END,
          CASE WHEN `qty` < 1 THEN '{"column": "qty", "rule": "range", "message": "below the min of 1"}' END,
          CASE WHEN `qty` > 99 THEN '{"column": "qty", "rule": "range", "message": "above the max of 99"}' END,
          CASE
            WHEN NOT (`ordered` <= CURRENT_DATE) AND NOT (`order_date__text` IS NOT NULL AND `ordered` IS NULL)
            THEN '{"column": null, "rule": "check", "message": "fails the check not_in_future: ordered <= current_date"}'
          END
        ),
        ''
      )
    END AS `_failures`,
    CASE WHEN `weight__text` IS NOT NULL AND `weight` IS NULL THEN 1 ELSE 0 END AS `_nulled`,
    CASE
      WHEN `_problem` IS NULL
      THEN CASE
        WHEN `total` IS NOT NULL AND NOT (`total` < 1000)
        THEN '{"column": "total", "rule": "check", "message": "fails the check total < 1000"}'
      END
    END AS `_warnings`
  FROM compared
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    CASE
      WHEN `_filtered` = 0
      THEN '[' || NULLIF(CONCAT_WS(', ', `_misfits`, `_failures`, `_warnings`), '') || ']'
    END AS `_errors`,
    CASE WHEN (`_misfits` IS NOT NULL OR `_failures` IS NOT NULL) AND `_filtered` = 0 THEN 1 ELSE 0 END AS `_rejected`
  FROM checked
)
SELECT
  `_file_number`,
  `_line`,
  `id`,
  `code`,
  `size`,
  `qty`,
  `price`,
  `weight`,
  `active`,
  `ordered`,
  `opens`,
  `packed_at`,
  `sent_at`,
  `extra`,
  `total`,
  `season`,
  `_filtered`,
  `_nulled`,
  `_errors`,
  `_rejected`,
  CASE WHEN `_errors` IS NOT NULL THEN `_file` END AS `_file`,
  CASE WHEN `_errors` IS NOT NULL THEN `_raw` END AS `_raw`,
  CASE WHEN `_errors` IS NOT NULL THEN `id__text` END AS `id__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `code__text` END AS `code__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `qty__text` END AS `qty__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `price__text` END AS `price__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `weight__text` END AS `weight__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `active__text` END AS `active__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `order_date__text` END AS `ordered__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `opens__text` END AS `opens__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `packed_at__text` END AS `packed_at__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `sent_at__text` END AS `sent_at__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `extra__text` END AS `extra__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `total__result` END AS `total__text`
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS `records`
FROM `_loadstone`.`append_landed_${run_id}`;

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  `_file_number` AS `file_number`,
  COUNT(*) AS `read`,
  COUNT(CASE WHEN `_rejected` = 0 AND `_filtered` = 0 THEN 1 END) AS `accepted`,
  COUNT(CASE WHEN `_rejected` = 1 THEN 1 END) AS `rejected`,
  COUNT(CASE WHEN `_rejected` = 0 AND `_filtered` = 0 AND `_errors` IS NOT NULL THEN 1 END) AS `flagged`,
  COUNT(CASE WHEN `_filtered` = 1 THEN 1 END) AS `filtered`,
  COUNT(CASE WHEN `_rejected` = 0 AND `_filtered` = 0 AND `_nulled` = 1 THEN 1 END) AS `nulled`
FROM `_loadstone`.`append_judged_${run_id}`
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
  `table_name` = 'shop.orders';

-- Only where the target is created or fully refreshed: clear its record.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'shop.orders', '${version}', '${version}'
);

CREATE SCHEMA IF NOT EXISTS `shop`;

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS `shop`.`orders` (
  `id` BIGINT,
  `code` VARCHAR(8),
  `size` STRING,
  `qty` SMALLINT,
  `price` DECIMAL(12, 2),
  `weight` DOUBLE,
  `active` BOOLEAN,
  `ordered` DATE,
  `opens` STRING COMMENT 'time of day, as HH:MM:SS[.ffffff]',
  `packed_at` TIMESTAMP_NTZ,
  `sent_at` TIMESTAMP,
  `extra` VARIANT,
  `total` DECIMAL(14, 2),
  `season` STRING
)
USING DELTA;

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS `shop`.`orders_rejects` (
  `id` STRING,
  `code` STRING,
  `size` STRING,
  `qty` STRING,
  `price` STRING,
  `weight` STRING,
  `active` STRING,
  `ordered` STRING,
  `opens` STRING,
  `packed_at` STRING,
  `sent_at` STRING,
  `extra` STRING,
  `total` STRING,
  `season` STRING,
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
FROM `shop`.`orders` AS target;

-- Record the writes below and the counts above. After a crash, the next run finishes from these.
CREATE TABLE `_loadstone`.`append_intent_${run_id}` USING PARQUET AS
SELECT
  '${intent}' AS `intent`;

-- ==== Write, one table at a time ============================================

-- Add the good rows.
INSERT INTO `shop`.`orders` (
  `id`, `code`, `size`, `qty`, `price`, `weight`, `active`, `ordered`, `opens`, `packed_at`,
  `sent_at`, `extra`, `total`, `season`
)
SELECT
  source.`id`,
  source.`code`,
  source.`size`,
  source.`qty`,
  source.`price`,
  source.`weight`,
  source.`active`,
  source.`ordered`,
  source.`opens`,
  source.`packed_at`,
  source.`sent_at`,
  source.`extra`,
  source.`total`,
  source.`season`
FROM `_loadstone`.`append_judged_${run_id}` AS source
WHERE
  source.`_rejected` = 0
  AND source.`_filtered` = 0
  AND NOT CONTAINS('${failed_files}', '|' || CAST(source.`_file_number` AS STRING) || '|');

-- Spark reports no rows written, so count the target's.
SELECT
  COUNT(*) AS `rows`
FROM `shop`.`orders` AS target;

-- Keep each rejected or flagged row.
INSERT INTO `shop`.`orders_rejects` (
  `id`, `code`, `size`, `qty`, `price`, `weight`, `active`, `ordered`, `opens`, `packed_at`,
  `sent_at`, `extra`, `total`, `season`, `_run_id`, `_job`, `_file`, `_line`, `_raw`, `_errors`
)
SELECT
  `id__text`,
  `code__text`,
  `size`,
  `qty__text`,
  `price__text`,
  `weight__text`,
  `active__text`,
  `ordered__text`,
  `opens__text`,
  `packed_at__text`,
  `sent_at__text`,
  `extra__text`,
  `total__text`,
  `season`,
  '${run_id}',
  'append',
  `_file`,
  `_line`,
  `_raw`,
  `_errors`
FROM `_loadstone`.`append_judged_${run_id}`
WHERE
  `_errors` IS NOT NULL;

-- The reject table must have taken each of those rows.
SELECT
  COUNT(*) AS `rows`
FROM `shop`.`orders_rejects`
WHERE
  `_run_id` = '${run_id}' AND `_job` = 'append';

-- ==== Record ================================================================

-- Record each file, with the rows that it gave.
INSERT INTO `_loadstone`.`files` (
  `project`, `job`, `table_name`, `version`, `run_id`, `path`, `content_hash`, `stamp`, `location`
)
VALUES (
  'site', 'append', 'shop.orders', '${new_version}', '${run_id}', '${path}', '${content_hash}',
  '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO `_loadstone`.`loads` (
  `project`, `job`, `table_name`, `version`, `run_id`, `job_hash`, `watermark_column`, `watermark`,
  `column_paths`, `rules_hash`, `total_files`, `total_rows`, `boundary_columns`
)
VALUES (
  'site', 'append', 'shop.orders', '${new_version}', '${run_id}', '${job_hash}', '${watermark_column}',
  '${watermark}', '${column_paths}', '${rules_hash}', '${total_files}', '${total_rows}',
  '${boundary_columns}'
);

-- Raise the target's version. A run that began before this will not write.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'shop.orders', '${new_version}', 0
);

-- Record this run.
INSERT INTO `_loadstone`.`runs` (
  `run_id`, `project`, `job`, `status`, `started_at`, `seconds`, `read`, `loaded`, `rejected`,
  `filtered`, `superseded`, `withheld`, `nulled`, `flagged`, `message`, `reject_table`,
  `reject_format`, `made_rejects`
)
VALUES (
  '${run_id}', 'site', 'append', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ), '${seconds}',
  '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}', '${nulled}',
  '${flagged}', '${message}', 'shop.orders_rejects', 1, '${made_rejects}'
);

-- Nothing is left to finish.
DROP TABLE IF EXISTS `_loadstone`.`append_intent_${run_id}`;

-- Let the next run write.
DROP VIEW IF EXISTS `_loadstone`.`${lock}`;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS `_loadstone`.`append_judged_${run_id}`;

DROP TABLE IF EXISTS `_loadstone`.`append_landed_${run_id}`;

DROP VIEW IF EXISTS `append_staged_${run_id}`;
