-- insert_new, for spark. Compiled by Loadstone from jobs/insert_new.yml.
-- A run fills in the placeholders, such as ${run_id}.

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

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS `_loadstone`;

-- Read the source as text, so that it is judged like a file.
CREATE TABLE `_loadstone`.`insert_new_arrived_${run_id}` USING PARQUET AS
SELECT
  CAST(`id` AS STRING) AS `id__text`,
  CAST(`kind` AS STRING) AS `kind__text`,
  CASE
    WHEN REGEXP_LIKE(NULLIF(TRIM(`id`), ''), '^(?:[+-]?([0-9]+([.]0*)?|[.]0+))\\z')
    OR (
      REGEXP_LIKE(NULLIF(TRIM(`id`), ''), '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3})\\z')
      AND BTRIM(REGEXP_REPLACE(NULLIF(TRIM(`id`), ''), '[.]|[eE].*', ''), ' +-0') = BTRIM(
        REGEXP_REPLACE(CAST(TRY_CAST(TRY_CAST(NULLIF(TRIM(`id`), '') AS DECIMAL(38, 0)) AS BIGINT) AS STRING), '[.]|[eE].*', ''),
        ' +-0'
      )
    )
    THEN TRY_CAST(TRY_CAST(NULLIF(TRIM(`id`), '') AS DECIMAL(38, 0)) AS BIGINT)
  END AS `_watermark`
FROM `raw`.`events`
WHERE
  '${watermark}' IS NULL
  OR CASE
    WHEN REGEXP_LIKE(NULLIF(TRIM(`id`), ''), '^(?:[+-]?([0-9]+([.]0*)?|[.]0+))\\z')
    OR (
      REGEXP_LIKE(NULLIF(TRIM(`id`), ''), '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3})\\z')
      AND BTRIM(REGEXP_REPLACE(NULLIF(TRIM(`id`), ''), '[.]|[eE].*', ''), ' +-0') = BTRIM(
        REGEXP_REPLACE(CAST(TRY_CAST(TRY_CAST(NULLIF(TRIM(`id`), '') AS DECIMAL(38, 0)) AS BIGINT) AS STRING), '[.]|[eE].*', ''),
        ' +-0'
      )
    )
    THEN TRY_CAST(TRY_CAST(NULLIF(TRIM(`id`), '') AS DECIMAL(38, 0)) AS BIGINT)
  END >= CAST('${watermark}' AS BIGINT);

-- Pass over the rows that were read before.
CREATE TABLE `_loadstone`.`insert_new_landed_${run_id}` USING PARQUET AS
WITH
-- The rows at the last run's watermark.
ties AS (
  SELECT
    *,
    SHA2(COALESCE(SHA2(`kind__text`, 256), 'null'), 256) AS `_fingerprint`
  FROM `_loadstone`.`insert_new_arrived_${run_id}`
  WHERE
    `_watermark` = CAST('${watermark}' AS BIGINT)
),
-- Equal rows are told apart by number.
copies AS (
  SELECT
    *,
    ROW_NUMBER() OVER (PARTITION BY `_fingerprint` ORDER BY `_fingerprint`) AS `_copy`
  FROM ties
),
-- The last run read these.
remembered AS (
  SELECT
    `fingerprint`,
    MAX(`copies`) AS `copies`
  FROM `_loadstone`.`boundary`
  WHERE
    `project` = 'site'
    AND `job` = 'insert_new'
    AND `table_name` = 'shop.events'
    AND `version` = '${last_version}'
  GROUP BY
    `fingerprint`
)
SELECT
  `id__text`,
  `kind__text`,
  `_watermark`
FROM `_loadstone`.`insert_new_arrived_${run_id}`
WHERE
  '${watermark}' IS NULL OR `_watermark` > CAST('${watermark}' AS BIGINT)
UNION ALL
SELECT
  `id__text`,
  `kind__text`,
  `_watermark`
FROM copies
LEFT JOIN remembered ON `_fingerprint` = remembered.`fingerprint`
WHERE
  `_copy` > COALESCE(remembered.`copies`, 0) AND '${reads_ties}' = 1;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TABLE `_loadstone`.`insert_new_judged_${run_id}` USING PARQUET AS
WITH
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    NULLIF(TRIM(`id__text`), '') AS `id__trimmed`
  FROM `_loadstone`.`insert_new_landed_${run_id}`
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_LIKE(`id__trimmed`, '^(?:[+-]?([0-9]+([.]0*)?|[.]0+))\\z')
      OR (
        REGEXP_LIKE(`id__trimmed`, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3})\\z')
        AND BTRIM(REGEXP_REPLACE(`id__trimmed`, '[.]|[eE].*', ''), ' +-0') = BTRIM(
          REGEXP_REPLACE(CAST(TRY_CAST(TRY_CAST(`id__trimmed` AS DECIMAL(38, 0)) AS BIGINT) AS STRING), '[.]|[eE].*', ''),
          ' +-0'
        )
      )
      THEN TRY_CAST(TRY_CAST(`id__trimmed` AS DECIMAL(38, 0)) AS BIGINT)
    END AS `id`,
    CASE WHEN LENGTH(`kind__text`) <= 10 THEN `kind__text` END AS `kind`
  FROM tidied
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    NULLIF(
      CONCAT_WS(
        ', ',
        CASE
          WHEN `id__trimmed` IS NOT NULL AND `id` IS NULL
          THEN '{"column": "id", "rule": "type", "message": "not a whole number that fits bigint"}'
        END,
        CASE
          WHEN `kind__text` IS NOT NULL AND `kind` IS NULL
          THEN '{"column": "kind", "rule": "length", "message": "longer than 10 characters"}'
        END,
        CASE
          WHEN `id__trimmed` IS NULL
          THEN '{"column": "id", "rule": "required", "message": "is empty, and a key cannot be"}'
        END
      ),
      ''
    ) AS `_failures`
  FROM converted
),
-- Count the good rows that share each key.
keyed AS (
  SELECT
    *,
    COUNT(CASE WHEN `_failures` IS NULL THEN 1 END) OVER (PARTITION BY `id`) AS `_key_copies`
  FROM checked
),
-- Reject every copy of a key.
deduplicated AS (
  SELECT
    *,
    CASE
      WHEN `_key_copies` > 1 AND `_failures` IS NULL
      THEN '{"column": null, "rule": "duplicate_key", "message": "another row has the same key (id); set target.order_by"}'
    END AS `_duplicates`
  FROM keyed
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    '[' || NULLIF(CONCAT_WS(', ', `_failures`, `_duplicates`), '') || ']' AS `_errors`
  FROM deduplicated
)
SELECT
  `_watermark`,
  `id`,
  `kind`,
  `_errors`,
  CASE WHEN `_errors` IS NOT NULL THEN `id__text` END AS `id__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `kind__text` END AS `kind__text`
FROM verdicts;

-- ==== Count =================================================================

-- A run warns where rows at the watermark have changed.
SELECT
  (SELECT
    COUNT(*)
  FROM `_loadstone`.`insert_new_arrived_${run_id}`
  WHERE
    `_watermark` = CAST('${watermark}' AS BIGINT)) AS `ties`,
  (SELECT
    COUNT(*)
  FROM `_loadstone`.`insert_new_landed_${run_id}`
  WHERE
    `_watermark` = CAST('${watermark}' AS BIGINT)) AS `unread`,
  (SELECT
    SUM(`copies`)
  FROM (
    SELECT
      `fingerprint`,
      MAX(`copies`) AS `copies`
    FROM `_loadstone`.`boundary`
    WHERE
      `project` = 'site'
      AND `job` = 'insert_new'
      AND `table_name` = 'shop.events'
      AND `version` = '${last_version}'
    GROUP BY
      `fingerprint`
  ) AS remembered) AS `remembered`;

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS `records`
FROM `_loadstone`.`insert_new_landed_${run_id}`;

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  COUNT(*) AS `read`,
  COUNT(CASE WHEN `_errors` IS NULL THEN 1 END) AS `accepted`,
  COUNT(CASE WHEN `_errors` IS NOT NULL THEN 1 END) AS `rejected`,
  CAST(MAX(`_watermark`) AS STRING) AS `watermark`
FROM `_loadstone`.`insert_new_judged_${run_id}`;

-- ==== Lock ==================================================================

-- One run writes at a time. This fails while another holds the lock, and then this run waits.
CREATE VIEW `_loadstone`.`${lock}` AS
SELECT
  '${holder}' AS `holder`,
  '${session}' AS `session`,
  '${expires}' AS `expires`;

-- ==== Prepare ===============================================================

-- If another run has committed since this one began, this one stops here.
SELECT
  `version`,
  `cleared_version`
FROM `_loadstone`.`targets`
WHERE
  `table_name` = 'shop.events';

-- If another run has committed since this one began, this one stops here.
SELECT
  `version`,
  `cleared_version`
FROM `_loadstone`.`targets`
WHERE
  `table_name` = 'archive.events';

-- Only where the target is created or fully refreshed: clear its record.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'shop.events', '${version}', '${version}'
);

CREATE SCHEMA IF NOT EXISTS `shop`;

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS `shop`.`events` (
  `id` BIGINT,
  `kind` VARCHAR(10)
)
USING DELTA;

-- Only where the target is created or fully refreshed: clear its record.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'archive.events', '${version}', '${version}'
);

CREATE SCHEMA IF NOT EXISTS `archive`;

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS `archive`.`events` (
  `id` BIGINT,
  `kind` VARCHAR(10)
)
USING DELTA;

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS `shop`.`events_rejects` (
  `id` STRING,
  `kind` STRING,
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
  COUNT(*) AS `loaded`
FROM `_loadstone`.`insert_new_judged_${run_id}` AS source
WHERE
  source.`_errors` IS NULL
  AND NOT EXISTS(
    SELECT
      1
    FROM `shop`.`events` AS target
    WHERE
      target.`id` = source.`id`
  );

-- Spark reports no rows written, so count the target's.
SELECT
  COUNT(*) AS `rows`
FROM `shop`.`events` AS target;

-- The rows to write. The other good rows are superseded.
SELECT
  COUNT(*) AS `loaded`
FROM `_loadstone`.`insert_new_judged_${run_id}` AS source
WHERE
  source.`_errors` IS NULL
  AND NOT EXISTS(
    SELECT
      1
    FROM `archive`.`events` AS target
    WHERE
      target.`id` = source.`id`
  );

-- Spark reports no rows written, so count the target's.
SELECT
  COUNT(*) AS `rows`
FROM `archive`.`events` AS target;

-- Record the writes below and the counts above. After a crash, the next run finishes from these.
CREATE TABLE `_loadstone`.`insert_new_intent_${run_id}` USING PARQUET AS
SELECT
  '${intent}' AS `intent`;

-- ==== Write, one table at a time ============================================

-- Add the keys that the target lacks.
INSERT INTO `shop`.`events` (
  `id`, `kind`
)
SELECT
  source.`id`,
  source.`kind`
FROM `_loadstone`.`insert_new_judged_${run_id}` AS source
WHERE
  source.`_errors` IS NULL
  AND NOT EXISTS(
    SELECT
      1
    FROM `shop`.`events` AS target
    WHERE
      target.`id` = source.`id`
  );

-- Spark reports no rows written, so count the target's.
SELECT
  COUNT(*) AS `rows`
FROM `shop`.`events` AS target;

-- Add the keys that the target lacks.
INSERT INTO `archive`.`events` (
  `id`, `kind`
)
SELECT
  source.`id`,
  source.`kind`
FROM `_loadstone`.`insert_new_judged_${run_id}` AS source
WHERE
  source.`_errors` IS NULL
  AND NOT EXISTS(
    SELECT
      1
    FROM `archive`.`events` AS target
    WHERE
      target.`id` = source.`id`
  );

-- Spark reports no rows written, so count the target's.
SELECT
  COUNT(*) AS `rows`
FROM `archive`.`events` AS target;

-- Keep each rejected or flagged row.
INSERT INTO `shop`.`events_rejects` (
  `id`, `kind`, `_run_id`, `_job`, `_errors`
)
SELECT
  `id__text`,
  `kind__text`,
  '${run_id}',
  'insert_new',
  `_errors`
FROM `_loadstone`.`insert_new_judged_${run_id}`
WHERE
  `_errors` IS NOT NULL;

-- The reject table must have taken each of those rows.
SELECT
  COUNT(*) AS `rows`
FROM `shop`.`events_rejects`
WHERE
  `_run_id` = '${run_id}' AND `_job` = 'insert_new';

-- ==== Record ================================================================

-- Remember the rows at the new watermark. Where it has not moved, an append forgets none.
INSERT INTO `_loadstone`.`boundary` (
  `project`, `job`, `table_name`, `version`, `run_id`, `fingerprint`, `copies`
)
SELECT
  'site',
  'insert_new',
  'shop.events',
  '${new_version}',
  '${run_id}',
  `_fingerprint`,
  COUNT(*)
FROM (
  SELECT
    SHA2(COALESCE(SHA2(`kind__text`, 256), 'null'), 256) AS `_fingerprint`
  FROM `_loadstone`.`insert_new_arrived_${run_id}`
  WHERE
    `_watermark` = (SELECT
      MAX(`_watermark`)
    FROM `_loadstone`.`insert_new_arrived_${run_id}`)
) AS ties
GROUP BY
  `_fingerprint`
UNION ALL
SELECT
  'site',
  'insert_new',
  'shop.events',
  '${new_version}',
  '${run_id}',
  `fingerprint`,
  `copies`
FROM (
  SELECT
    `fingerprint`,
    MAX(`copies`) AS `copies`
  FROM `_loadstone`.`boundary`
  WHERE
    `project` = 'site'
    AND `job` = 'insert_new'
    AND `table_name` = 'shop.events'
    AND `version` = '${kept_version}'
  GROUP BY
    `fingerprint`
) AS remembered;

-- Record what the next run must know.
INSERT INTO `_loadstone`.`loads` (
  `project`, `job`, `table_name`, `version`, `run_id`, `job_hash`, `watermark_column`, `watermark`,
  `column_paths`, `rules_hash`, `total_files`, `total_rows`, `boundary_columns`
)
VALUES (
  'site', 'insert_new', 'shop.events', '${new_version}', '${run_id}', '${job_hash}',
  '${watermark_column}', '${watermark}', '${column_paths}', '${rules_hash}', '${total_files}',
  '${total_rows}', '${boundary_columns}'
);

-- Raise the target's version. A run that began before this will not write.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'shop.events', '${new_version}', 0
);

-- Record what the next run must know.
INSERT INTO `_loadstone`.`loads` (
  `project`, `job`, `table_name`, `version`, `run_id`, `job_hash`, `watermark_column`, `watermark`,
  `column_paths`, `rules_hash`, `total_files`, `total_rows`, `boundary_columns`
)
VALUES (
  'site', 'insert_new', 'archive.events', '${new_version}', '${run_id}', '${job_hash}',
  '${watermark_column}', '${watermark}', '${column_paths}', '${rules_hash}', '${total_files}',
  '${total_rows}', '${boundary_columns}'
);

-- Raise the target's version. A run that began before this will not write.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'archive.events', '${new_version}', 0
);

-- Record this run.
INSERT INTO `_loadstone`.`runs` (
  `run_id`, `project`, `job`, `status`, `started_at`, `seconds`, `read`, `loaded`, `rejected`,
  `filtered`, `superseded`, `withheld`, `nulled`, `flagged`, `message`, `reject_table`,
  `reject_format`, `made_rejects`
)
VALUES (
  '${run_id}', 'site', 'insert_new', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ), '${seconds}',
  '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}', '${nulled}',
  '${flagged}', '${message}', 'shop.events_rejects', 1, '${made_rejects}'
);

-- Nothing is left to finish.
DROP TABLE IF EXISTS `_loadstone`.`insert_new_intent_${run_id}`;

-- Let the next run write.
DROP VIEW IF EXISTS `_loadstone`.`${lock}`;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS `_loadstone`.`insert_new_judged_${run_id}`;

DROP TABLE IF EXISTS `_loadstone`.`insert_new_landed_${run_id}`;

DROP TABLE IF EXISTS `_loadstone`.`insert_new_arrived_${run_id}`;
