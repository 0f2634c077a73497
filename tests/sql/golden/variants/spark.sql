-- variants, for spark. Compiled by Loadstone from jobs/variants.yml.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS `_loadstone`;

-- The day's files, read locally and staged as Parquet parts of text.
CREATE OR REPLACE TEMPORARY VIEW `variants_staged_${run_id}` USING PARQUET OPTIONS (path '${staged_folder}');

-- Land the parts.
CREATE TABLE `_loadstone`.`variants_landed_${run_id}` USING PARQUET AS
SELECT
  `_file_number`,
  `_file`,
  `_line`,
  `_raw`,
  `_problem`,
  `id__text`,
  `who__text`,
  `lines__text`
FROM `variants_staged_${run_id}`;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TABLE `_loadstone`.`variants_judged_${run_id}` USING PARQUET AS
WITH
-- Blank text is no document.
trimmed_who AS (
  SELECT
    *,
    NULLIF(TRIM(`who__text`), '') AS `who__trimmed`
  FROM `_loadstone`.`variants_landed_${run_id}`
),
-- Read who as JSON. Numbers travel as marked strings, which keeps their digits.
opened_who AS (
  SELECT
    *,
    CASE
      WHEN TRY_VARIANT_GET(TRY_PARSE_JSON('[' || `who__trimmed` || ',"\ufdd2"]'), '$[1]', 'string') = '\ufdd2'
      THEN TRY_PARSE_JSON(
        REPLACE(
          REGEXP_REPLACE(`who__trimmed`, '("[^"\\\\]*+(?:\\\\.[^"\\\\]*+)*+")|(-?[0-9][0-9.eE+-]*)', '$1"\ufdd2$2"'),
          '"\ufdd2"',
          ''
        )
      )
    END AS `who__document`
  FROM trimmed_who
),
-- Pick the values inside who.
picked_who_pieces AS (
  SELECT
    *,
    NULLIF(TO_JSON(TRY_VARIANT_GET(`who__document`, '$.name')), 'null') AS `who__document_1`,
    NULLIF(TO_JSON(TRY_VARIANT_GET(`who__document`, '$.ref')), 'null') AS `who__document_2`,
    NULLIF(TO_JSON(TRY_ELEMENT_AT(TRY_CAST(`who__document` AS MAP<STRING, VARIANT>), 'odd.key')), 'null') AS `who__document_3`,
    NULLIF(
      TO_JSON(
        TRY_VARIANT_GET(TRY_ELEMENT_AT(TRY_CAST(`who__document` AS MAP<STRING, VARIANT>), 'odd.key'), '$[0]')
      ),
      'null'
    ) AS `who__document_4`,
    NULLIF(TO_JSON(`who__document`), 'null') AS `who__document_5`
  FROM opened_who
),
-- Each piece's text and kind.
picked_who AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_LIKE(`who__document_1`, '^"[^\ufdd2]')
      THEN CAST(TRY_VARIANT_GET(`who__document`, '$.name') AS STRING)
      ELSE REGEXP_REPLACE(`who__document_1`, '"\ufdd2([^"]*)"', '$1')
    END AS `who_name__leaf`,
    CASE
      WHEN REGEXP_LIKE(`who__document_1`, '^"[^\ufdd2]')
      THEN 'text'
      WHEN LEFT(`who__document_1`, 1) = '"'
      THEN 'number'
      WHEN LEFT(`who__document_1`, 1) = '{'
      THEN 'object'
      WHEN LEFT(`who__document_1`, 1) = '['
      THEN 'array'
      WHEN LEFT(`who__document_1`, 1) IN ('t', 'f')
      THEN 'boolean'
      ELSE NULL
    END AS `who_name__kind`,
    CASE
      WHEN REGEXP_LIKE(`who__document_2`, '^"[^\ufdd2]')
      THEN CAST(TRY_VARIANT_GET(`who__document`, '$.ref') AS STRING)
      ELSE REGEXP_REPLACE(`who__document_2`, '"\ufdd2([^"]*)"', '$1')
    END AS `who_ref__leaf`,
    CASE
      WHEN REGEXP_LIKE(`who__document_2`, '^"[^\ufdd2]')
      THEN 'text'
      WHEN LEFT(`who__document_2`, 1) = '"'
      THEN 'number'
      WHEN LEFT(`who__document_2`, 1) = '{'
      THEN 'object'
      WHEN LEFT(`who__document_2`, 1) = '['
      THEN 'array'
      WHEN LEFT(`who__document_2`, 1) IN ('t', 'f')
      THEN 'boolean'
      ELSE NULL
    END AS `who_ref__kind`,
    REGEXP_REPLACE(`who__document_3`, '"\ufdd2([^"]*)"', '$1') AS `who_odd_key__json`,
    CASE
      WHEN REGEXP_LIKE(`who__document_4`, '^"[^\ufdd2]')
      THEN CAST(TRY_VARIANT_GET(TRY_ELEMENT_AT(TRY_CAST(`who__document` AS MAP<STRING, VARIANT>), 'odd.key'), '$[0]') AS STRING)
      ELSE REGEXP_REPLACE(`who__document_4`, '"\ufdd2([^"]*)"', '$1')
    END AS `who_odd_key_0__leaf`,
    CASE
      WHEN REGEXP_LIKE(`who__document_5`, '^"[^\ufdd2]')
      THEN 'text'
      WHEN LEFT(`who__document_5`, 1) = '"'
      THEN 'number'
      WHEN LEFT(`who__document_5`, 1) = '{'
      THEN 'object'
      WHEN LEFT(`who__document_5`, 1) = '['
      THEN 'array'
      WHEN LEFT(`who__document_5`, 1) IN ('t', 'f')
      THEN 'boolean'
      ELSE NULL
    END AS `who__kind`
  FROM picked_who_pieces
),
-- Blank text is no document.
trimmed_lines AS (
  SELECT
    *,
    NULLIF(TRIM(`lines__text`), '') AS `lines__trimmed`
  FROM picked_who
),
-- Read lines as JSON. Numbers travel as marked strings, which keeps their digits.
opened_lines AS (
  SELECT
    *,
    CASE
      WHEN TRY_VARIANT_GET(TRY_PARSE_JSON('[' || `lines__trimmed` || ',"\ufdd2"]'), '$[1]', 'string') = '\ufdd2'
      THEN TRY_PARSE_JSON(
        REPLACE(
          REGEXP_REPLACE(`lines__trimmed`, '("[^"\\\\]*+(?:\\\\.[^"\\\\]*+)*+")|(-?[0-9][0-9.eE+-]*)', '$1"\ufdd2$2"'),
          '"\ufdd2"',
          ''
        )
      )
    END AS `lines__document`
  FROM trimmed_lines
),
-- Pick the values inside lines.
picked_lines_pieces AS (
  SELECT
    *,
    NULLIF(TO_JSON(`lines__document`), 'null') AS `lines__document_1`
  FROM opened_lines
),
-- Each piece's text and kind.
picked_lines AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_LIKE(`lines__document_1`, '^"[^\ufdd2]')
      THEN 'text'
      WHEN LEFT(`lines__document_1`, 1) = '"'
      THEN 'number'
      WHEN LEFT(`lines__document_1`, 1) = '{'
      THEN 'object'
      WHEN LEFT(`lines__document_1`, 1) = '['
      THEN 'array'
      WHEN LEFT(`lines__document_1`, 1) IN ('t', 'f')
      THEN 'boolean'
      ELSE NULL
    END AS `lines__kind`
  FROM picked_lines_pieces
),
-- A row for each element of lines; a row with none stays.
exploded_lines AS (
  SELECT
    *,
    POSEXPLODE_OUTER(TRY_CAST(`lines__document` AS ARRAY<VARIANT>)) AS (`lines__position`, `lines__item`)
  FROM picked_lines
),
-- Pick the values inside lines[*].
picked_each_lines_pieces AS (
  SELECT
    *,
    NULLIF(TO_JSON(TRY_VARIANT_GET(`lines__item`, '$.sku')), 'null') AS `lines__item_1`,
    NULLIF(TO_JSON(`lines__item`), 'null') AS `lines__item_2`,
    NULLIF(TO_JSON(TRY_VARIANT_GET(`lines__item`, '$.lots')), 'null') AS `lines__item_3`
  FROM exploded_lines
),
-- Each piece's text and kind.
picked_each_lines AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_LIKE(`lines__item_1`, '^"[^\ufdd2]')
      THEN CAST(TRY_VARIANT_GET(`lines__item`, '$.sku') AS STRING)
      ELSE REGEXP_REPLACE(`lines__item_1`, '"\ufdd2([^"]*)"', '$1')
    END AS `lines_sku__leaf`,
    CASE
      WHEN REGEXP_LIKE(`lines__item_1`, '^"[^\ufdd2]')
      THEN 'text'
      WHEN LEFT(`lines__item_1`, 1) = '"'
      THEN 'number'
      WHEN LEFT(`lines__item_1`, 1) = '{'
      THEN 'object'
      WHEN LEFT(`lines__item_1`, 1) = '['
      THEN 'array'
      WHEN LEFT(`lines__item_1`, 1) IN ('t', 'f')
      THEN 'boolean'
      ELSE NULL
    END AS `lines_sku__kind`,
    CASE
      WHEN REGEXP_LIKE(`lines__item_2`, '^"[^\ufdd2]')
      THEN 'text'
      WHEN LEFT(`lines__item_2`, 1) = '"'
      THEN 'number'
      WHEN LEFT(`lines__item_2`, 1) = '{'
      THEN 'object'
      WHEN LEFT(`lines__item_2`, 1) = '['
      THEN 'array'
      WHEN LEFT(`lines__item_2`, 1) IN ('t', 'f')
      THEN 'boolean'
      ELSE NULL
    END AS `lines_item__kind`,
    CASE
      WHEN REGEXP_LIKE(`lines__item_3`, '^"[^\ufdd2]')
      THEN 'text'
      WHEN LEFT(`lines__item_3`, 1) = '"'
      THEN 'number'
      WHEN LEFT(`lines__item_3`, 1) = '{'
      THEN 'object'
      WHEN LEFT(`lines__item_3`, 1) = '['
      THEN 'array'
      WHEN LEFT(`lines__item_3`, 1) IN ('t', 'f')
      THEN 'boolean'
      ELSE NULL
    END AS `lines_lots__kind`
  FROM picked_each_lines_pieces
),
-- A row for each element of lines[*].lots; a row with none stays.
exploded_lots AS (
  SELECT
    *,
    POSEXPLODE_OUTER(TRY_CAST(TRY_VARIANT_GET(`lines__item`, '$.lots') AS ARRAY<VARIANT>)) AS (`lots__position`, `lots__item`)
  FROM picked_each_lines
),
-- Pick the values inside lines[*].lots[*].
picked_each_lots_pieces AS (
  SELECT
    *,
    NULLIF(TO_JSON(`lots__item`), 'null') AS `lots__item_1`
  FROM exploded_lots
),
-- Each piece's text and kind.
picked_each_lots AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_LIKE(`lots__item_1`, '^"[^\ufdd2]')
      THEN CAST(`lots__item` AS STRING)
      ELSE REGEXP_REPLACE(`lots__item_1`, '"\ufdd2([^"]*)"', '$1')
    END AS `lines_lots_item__leaf`,
    CASE
      WHEN REGEXP_LIKE(`lots__item_1`, '^"[^\ufdd2]')
      THEN 'text'
      WHEN LEFT(`lots__item_1`, 1) = '"'
      THEN 'number'
      WHEN LEFT(`lots__item_1`, 1) = '{'
      THEN 'object'
      WHEN LEFT(`lots__item_1`, 1) = '['
      THEN 'array'
      WHEN LEFT(`lots__item_1`, 1) IN ('t', 'f')
      THEN 'boolean'
      ELSE NULL
    END AS `lines_lots_item__kind`
  FROM picked_each_lots_pieces
),
-- Each kind of value fills only its own column.
leaves AS (
  SELECT
    *,
    CASE WHEN `who_name__kind` IN ('number', 'text', 'boolean') THEN `who_name__leaf` END AS `who_name__picked`,
    CASE WHEN `who_ref__kind` = 'number' THEN `who_ref__leaf` END AS `who_ref_number__picked`,
    CASE WHEN `who_ref__kind` = 'text' THEN `who_ref__leaf` END AS `who_ref_text__picked`,
    CASE WHEN `lines_sku__kind` IN ('number', 'text', 'boolean') THEN `lines_sku__leaf` END AS `lines_sku__picked`,
    CASE WHEN `lines_lots_item__kind` = 'number' THEN `lines_lots_item__leaf` END AS `lines_lots_value__picked`
  FROM picked_each_lots
),
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    NULLIF(TRIM(`id__text`), '') AS `id__trimmed`
  FROM leaves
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
    `who_name__picked` AS `who_name`,
    CASE
      WHEN REGEXP_LIKE(`who_ref_number__picked`, '^(?:[+-]?([0-9]+([.]0*)?|[.]0+))\\z')
      OR (
        REGEXP_LIKE(`who_ref_number__picked`, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3})\\z')
        AND BTRIM(REGEXP_REPLACE(`who_ref_number__picked`, '[.]|[eE].*', ''), ' +-0') = BTRIM(
          REGEXP_REPLACE(CAST(TRY_CAST(TRY_CAST(`who_ref_number__picked` AS DECIMAL(38, 0)) AS BIGINT) AS STRING), '[.]|[eE].*', ''),
          ' +-0'
        )
      )
      THEN TRY_CAST(TRY_CAST(`who_ref_number__picked` AS DECIMAL(38, 0)) AS BIGINT)
    END AS `who_ref_number`,
    `who_ref_text__picked` AS `who_ref_text`,
    CASE
      WHEN `who_odd_key__json` <> 'null'
      AND NOT REGEXP_LIKE(
        REGEXP_REPLACE(`who_odd_key__json`, '"[^"\\\\]*+(?:\\\\.[^"\\\\]*+)*+"', ''),
        '[0-9]{39}|[0-9.]{40}|[eE][+]?0*(309|3[1-9][0-9]|[4-9][0-9]{2}|[1-9][0-9]{3})'
      )
      AND TRY_VARIANT_GET(TRY_PARSE_JSON('[' || `who_odd_key__json` || ',"\ufdd2"]'), '$[1]', 'string') = '\ufdd2'
      THEN TRY_PARSE_JSON(`who_odd_key__json`)
    END AS `who_odd_key`,
    `lines__position` AS `lines_index`,
    `lines_sku__picked` AS `lines_sku`,
    `lots__position` AS `lines_lots_index`,
    CASE
      WHEN REGEXP_LIKE(`lines_lots_value__picked`, '^(?:[+-]?([0-9]+([.]0*)?|[.]0+))\\z')
      OR (
        REGEXP_LIKE(`lines_lots_value__picked`, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3})\\z')
        AND BTRIM(REGEXP_REPLACE(`lines_lots_value__picked`, '[.]|[eE].*', ''), ' +-0') = BTRIM(
          REGEXP_REPLACE(CAST(TRY_CAST(TRY_CAST(`lines_lots_value__picked` AS DECIMAL(38, 0)) AS BIGINT) AS STRING), '[.]|[eE].*', ''),
          ' +-0'
        )
      )
      THEN TRY_CAST(TRY_CAST(`lines_lots_value__picked` AS DECIMAL(38, 0)) AS BIGINT)
    END AS `lines_lots_value`,
    `who_odd_key_0__leaf` AS `first_tag`
  FROM tidied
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
            WHEN `who_name__kind` IN ('object', 'array')
            THEN '{"column": "who_name", "rule": "type", "message": "who.name is an object or array, where a single value was expected; raise flatten.sample, or list the column with type: variant"}'
          END,
          CASE
            WHEN `lines_sku__kind` IN ('object', 'array')
            THEN '{"column": "lines_sku", "rule": "type", "message": "lines[*].sku is an object or array, where a single value was expected; raise flatten.sample, or list the column with type: variant"}'
          END,
          CASE
            WHEN `lines_lots_item__kind` <> 'number'
            THEN '{"column": "lines_lots_value", "rule": "type", "message": "lines[*].lots[*] is not a number; to take any single value, list the column with type: text"}'
          END,
          CASE
            WHEN `who_ref__kind` NOT IN ('number', 'text')
            THEN '{"column": "who_ref", "rule": "type", "message": "who.ref is not a number or a string; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN `who__kind` <> 'object'
            THEN '{"column": "who", "rule": "type", "message": "who is not an object; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN `lines__kind` <> 'array'
            THEN '{"column": "lines", "rule": "type", "message": "lines is not an array; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN `lines_item__kind` <> 'object'
            THEN '{"column": "lines", "rule": "type", "message": "lines[*] is not an object; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN `lines_lots__kind` <> 'array'
            THEN '{"column": "lines_lots", "rule": "type", "message": "lines[*].lots is not an array; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN `who__trimmed` IS NOT NULL AND `who__document` IS NULL
            THEN '{"column": "who", "rule": "type", "message": "not valid JSON"}'
          END,
          CASE
            WHEN `lines__trimmed` IS NOT NULL AND `lines__document` IS NULL
            THEN '{"column": "lines", "rule": "type", "message": "not valid JSON"}'
          END,
          CASE
            WHEN `id__trimmed` IS NOT NULL AND `id` IS NULL
            THEN '{"column": "id", "rule": "type", "message": "not a whole number that fits bigint"}'
          END,
          CASE
            WHEN `who_ref_number__picked` IS NOT NULL AND `who_ref_number` IS NULL
            THEN '{"column": "who_ref_number", "rule": "type", "message": "not a whole number that fits bigint"}'
          END,
          CASE
            WHEN `who_odd_key__json` IS NOT NULL AND `who_odd_key` IS NULL
            THEN '{"column": "who_odd_key", "rule": "type", "message": "not valid JSON"}'
          END,
          CASE
            WHEN `lines_lots_value__picked` IS NOT NULL AND `lines_lots_value` IS NULL
            THEN '{"column": "lines_lots_value", "rule": "type", "message": "not a whole number that fits bigint"}'
          END
        ),
        ''
      )
    END AS `_failures`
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
  `lines__position`,
  `lots__position`,
  `id`,
  `who_name`,
  `who_ref_number`,
  `who_ref_text`,
  `who_odd_key`,
  `lines_index`,
  `lines_sku`,
  `lines_lots_index`,
  `lines_lots_value`,
  `first_tag`,
  `_errors`,
  CASE WHEN `_errors` IS NOT NULL THEN `_file` END AS `_file`,
  CASE WHEN `_errors` IS NOT NULL THEN `_raw` END AS `_raw`,
  CASE WHEN `_errors` IS NOT NULL THEN `id__text` END AS `id__text`,
  CASE WHEN `_errors` IS NOT NULL THEN COALESCE(`who_name__picked`, `who_name__leaf`) END AS `who_name__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `who_ref_number__picked` END AS `who_ref_number__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `who_odd_key__json` END AS `who_odd_key__text`,
  CASE WHEN `_errors` IS NOT NULL THEN CAST(`lines__position` AS STRING) END AS `lines_index__text`,
  CASE WHEN `_errors` IS NOT NULL THEN COALESCE(`lines_sku__picked`, `lines_sku__leaf`) END AS `lines_sku__text`,
  CASE WHEN `_errors` IS NOT NULL THEN CAST(`lots__position` AS STRING) END AS `lines_lots_index__text`,
  CASE WHEN `_errors` IS NOT NULL THEN COALESCE(`lines_lots_value__picked`, `lines_lots_item__leaf`) END AS `lines_lots_value__text`
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS `records`
FROM `_loadstone`.`variants_landed_${run_id}`;

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  `_file_number` AS `file_number`,
  COUNT(*) AS `read`,
  COUNT(CASE WHEN `_errors` IS NULL THEN 1 END) AS `accepted`,
  COUNT(CASE WHEN COALESCE(`lines__position`, 0) = 0 AND COALESCE(`lots__position`, 0) = 0 THEN 1 END) AS `records`,
  COUNT(CASE WHEN `_errors` IS NOT NULL THEN 1 END) AS `rejected`
FROM `_loadstone`.`variants_judged_${run_id}`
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
  `table_name` = 'shop.lots';

-- Only where the target is created or fully refreshed: clear its record.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'shop.lots', '${version}', '${version}'
);

CREATE SCHEMA IF NOT EXISTS `shop`;

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS `shop`.`lots` (
  `id` BIGINT,
  `who_name` STRING,
  `who_ref_number` BIGINT,
  `who_ref_text` STRING,
  `who_odd_key` VARIANT,
  `lines_index` BIGINT,
  `lines_sku` STRING,
  `lines_lots_index` BIGINT,
  `lines_lots_value` BIGINT,
  `first_tag` STRING
)
USING DELTA;

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS `shop`.`lots_rejects` (
  `id` STRING,
  `who_name` STRING,
  `who_ref_number` STRING,
  `who_ref_text` STRING,
  `who_odd_key` STRING,
  `lines_index` STRING,
  `lines_sku` STRING,
  `lines_lots_index` STRING,
  `lines_lots_value` STRING,
  `first_tag` STRING,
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
FROM `shop`.`lots` AS target;

-- Record the writes below and the counts above. After a crash, the next run finishes from these.
CREATE TABLE `_loadstone`.`variants_intent_${run_id}` USING PARQUET AS
SELECT
  '${intent}' AS `intent`;

-- ==== Write, one table at a time ============================================

-- Add the good rows.
INSERT INTO `shop`.`lots` (
  `id`, `who_name`, `who_ref_number`, `who_ref_text`, `who_odd_key`, `lines_index`, `lines_sku`,
  `lines_lots_index`, `lines_lots_value`, `first_tag`
)
SELECT
  source.`id`,
  source.`who_name`,
  source.`who_ref_number`,
  source.`who_ref_text`,
  source.`who_odd_key`,
  source.`lines_index`,
  source.`lines_sku`,
  source.`lines_lots_index`,
  source.`lines_lots_value`,
  source.`first_tag`
FROM `_loadstone`.`variants_judged_${run_id}` AS source
WHERE
  source.`_errors` IS NULL;

-- Spark reports no rows written, so count the target's.
SELECT
  COUNT(*) AS `rows`
FROM `shop`.`lots` AS target;

-- Keep each rejected or flagged row.
INSERT INTO `shop`.`lots_rejects` (
  `id`, `who_name`, `who_ref_number`, `who_ref_text`, `who_odd_key`, `lines_index`, `lines_sku`,
  `lines_lots_index`, `lines_lots_value`, `first_tag`, `_run_id`, `_job`, `_file`, `_line`, `_raw`,
  `_errors`
)
SELECT
  `id__text`,
  `who_name__text`,
  `who_ref_number__text`,
  `who_ref_text`,
  `who_odd_key__text`,
  `lines_index__text`,
  `lines_sku__text`,
  `lines_lots_index__text`,
  `lines_lots_value__text`,
  `first_tag`,
  '${run_id}',
  'variants',
  `_file`,
  `_line`,
  `_raw`,
  `_errors`
FROM `_loadstone`.`variants_judged_${run_id}`
WHERE
  `_errors` IS NOT NULL;

-- The reject table must have taken each of those rows.
SELECT
  COUNT(*) AS `rows`
FROM `shop`.`lots_rejects`
WHERE
  `_run_id` = '${run_id}' AND `_job` = 'variants';

-- ==== Record ================================================================

-- Record each file, with the rows that it gave.
INSERT INTO `_loadstone`.`files` (
  `project`, `job`, `table_name`, `version`, `run_id`, `path`, `content_hash`, `stamp`, `location`
)
VALUES (
  'site', 'variants', 'shop.lots', '${new_version}', '${run_id}', '${path}', '${content_hash}',
  '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO `_loadstone`.`loads` (
  `project`, `job`, `table_name`, `version`, `run_id`, `job_hash`, `watermark_column`, `watermark`,
  `column_paths`, `rules_hash`, `total_files`, `total_rows`, `boundary_columns`
)
VALUES (
  'site', 'variants', 'shop.lots', '${new_version}', '${run_id}', '${job_hash}', '${watermark_column}',
  '${watermark}', '${column_paths}', '${rules_hash}', '${total_files}', '${total_rows}',
  '${boundary_columns}'
);

-- Raise the target's version. A run that began before this will not write.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'shop.lots', '${new_version}', 0
);

-- Record this run.
INSERT INTO `_loadstone`.`runs` (
  `run_id`, `project`, `job`, `status`, `started_at`, `seconds`, `read`, `loaded`, `rejected`,
  `filtered`, `superseded`, `withheld`, `nulled`, `flagged`, `message`, `reject_table`,
  `reject_format`, `made_rejects`
)
VALUES (
  '${run_id}', 'site', 'variants', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ), '${seconds}',
  '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}', '${nulled}',
  '${flagged}', '${message}', 'shop.lots_rejects', 1, '${made_rejects}'
);

-- Nothing is left to finish.
DROP TABLE IF EXISTS `_loadstone`.`variants_intent_${run_id}`;

-- Let the next run write.
DROP VIEW IF EXISTS `_loadstone`.`${lock}`;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS `_loadstone`.`variants_judged_${run_id}`;

DROP TABLE IF EXISTS `_loadstone`.`variants_landed_${run_id}`;

DROP VIEW IF EXISTS `variants_staged_${run_id}`;
