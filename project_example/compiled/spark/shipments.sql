-- shipments, for spark. Compiled by Loadstone from jobs/logistics/shipments.yml.
-- The carrier's tracking feed, with a row for each parcel.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

CREATE SCHEMA IF NOT EXISTS `_loadstone`;

-- The day's files, read locally and staged as Parquet parts of text.
CREATE OR REPLACE TEMPORARY VIEW `shipments_staged_${run_id}` USING PARQUET OPTIONS (path '${staged_folder}');

-- Land the parts.
CREATE TABLE `_loadstone`.`shipments_landed_${run_id}` USING PARQUET AS
SELECT
  `_file_number`,
  `_file`,
  `_line`,
  `_raw`,
  `_problem`,
  `shipment__text`,
  `order_id__text`,
  `updated__text`,
  `delivery__text`
FROM `shipments_staged_${run_id}`;

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TABLE `_loadstone`.`shipments_judged_${run_id}` USING PARQUET AS
WITH
-- Blank text is no document.
trimmed_delivery AS (
  SELECT
    *,
    NULLIF(TRIM(`delivery__text`), '') AS `delivery__trimmed`
  FROM `_loadstone`.`shipments_landed_${run_id}`
),
-- Read delivery as JSON. Numbers travel as marked strings, which keeps their digits.
opened_delivery AS (
  SELECT
    *,
    CASE
      WHEN TRY_VARIANT_GET(TRY_PARSE_JSON('[' || `delivery__trimmed` || ',"\ufdd2"]'), '$[1]', 'string') = '\ufdd2'
      THEN TRY_PARSE_JSON(
        REPLACE(
          REGEXP_REPLACE(`delivery__trimmed`, '("[^"\\\\]*+(?:\\\\.[^"\\\\]*+)*+")|(-?[0-9][0-9.eE+-]*)', '$1"\ufdd2$2"'),
          '"\ufdd2"',
          ''
        )
      )
    END AS `delivery__document`
  FROM trimmed_delivery
),
-- Pick the values inside delivery.
picked_delivery_pieces AS (
  SELECT
    *,
    NULLIF(TO_JSON(TRY_VARIANT_GET(`delivery__document`, '$.carrier')), 'null') AS `delivery__document_1`,
    NULLIF(TO_JSON(TRY_VARIANT_GET(`delivery__document`, '$.status')), 'null') AS `delivery__document_2`,
    NULLIF(TO_JSON(TRY_VARIANT_GET(`delivery__document`, '$.to.town')), 'null') AS `delivery__document_3`,
    NULLIF(TO_JSON(`delivery__document`), 'null') AS `delivery__document_4`,
    NULLIF(TO_JSON(TRY_VARIANT_GET(`delivery__document`, '$.to')), 'null') AS `delivery__document_5`,
    NULLIF(TO_JSON(TRY_VARIANT_GET(`delivery__document`, '$.parcels')), 'null') AS `delivery__document_6`
  FROM opened_delivery
),
-- Each piece's text and kind.
picked_delivery AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_LIKE(`delivery__document_1`, '^"[^\ufdd2]')
      THEN CAST(TRY_VARIANT_GET(`delivery__document`, '$.carrier') AS STRING)
      ELSE REGEXP_REPLACE(`delivery__document_1`, '"\ufdd2([^"]*)"', '$1')
    END AS `delivery_carrier__leaf`,
    CASE
      WHEN REGEXP_LIKE(`delivery__document_1`, '^"[^\ufdd2]')
      THEN 'text'
      WHEN LEFT(`delivery__document_1`, 1) = '"'
      THEN 'number'
      WHEN LEFT(`delivery__document_1`, 1) = '{'
      THEN 'object'
      WHEN LEFT(`delivery__document_1`, 1) = '['
      THEN 'array'
      WHEN LEFT(`delivery__document_1`, 1) IN ('t', 'f')
      THEN 'boolean'
      ELSE NULL
    END AS `delivery_carrier__kind`,
    CASE
      WHEN REGEXP_LIKE(`delivery__document_2`, '^"[^\ufdd2]')
      THEN CAST(TRY_VARIANT_GET(`delivery__document`, '$.status') AS STRING)
      ELSE REGEXP_REPLACE(`delivery__document_2`, '"\ufdd2([^"]*)"', '$1')
    END AS `delivery_status__leaf`,
    CASE
      WHEN REGEXP_LIKE(`delivery__document_2`, '^"[^\ufdd2]')
      THEN 'text'
      WHEN LEFT(`delivery__document_2`, 1) = '"'
      THEN 'number'
      WHEN LEFT(`delivery__document_2`, 1) = '{'
      THEN 'object'
      WHEN LEFT(`delivery__document_2`, 1) = '['
      THEN 'array'
      WHEN LEFT(`delivery__document_2`, 1) IN ('t', 'f')
      THEN 'boolean'
      ELSE NULL
    END AS `delivery_status__kind`,
    CASE
      WHEN REGEXP_LIKE(`delivery__document_3`, '^"[^\ufdd2]')
      THEN CAST(TRY_VARIANT_GET(`delivery__document`, '$.to.town') AS STRING)
      ELSE REGEXP_REPLACE(`delivery__document_3`, '"\ufdd2([^"]*)"', '$1')
    END AS `delivery_to_town__leaf`,
    CASE
      WHEN REGEXP_LIKE(`delivery__document_3`, '^"[^\ufdd2]')
      THEN 'text'
      WHEN LEFT(`delivery__document_3`, 1) = '"'
      THEN 'number'
      WHEN LEFT(`delivery__document_3`, 1) = '{'
      THEN 'object'
      WHEN LEFT(`delivery__document_3`, 1) = '['
      THEN 'array'
      WHEN LEFT(`delivery__document_3`, 1) IN ('t', 'f')
      THEN 'boolean'
      ELSE NULL
    END AS `delivery_to_town__kind`,
    CASE
      WHEN REGEXP_LIKE(`delivery__document_4`, '^"[^\ufdd2]')
      THEN 'text'
      WHEN LEFT(`delivery__document_4`, 1) = '"'
      THEN 'number'
      WHEN LEFT(`delivery__document_4`, 1) = '{'
      THEN 'object'
      WHEN LEFT(`delivery__document_4`, 1) = '['
      THEN 'array'
      WHEN LEFT(`delivery__document_4`, 1) IN ('t', 'f')
      THEN 'boolean'
      ELSE NULL
    END AS `delivery__kind`,
    CASE
      WHEN REGEXP_LIKE(`delivery__document_5`, '^"[^\ufdd2]')
      THEN 'text'
      WHEN LEFT(`delivery__document_5`, 1) = '"'
      THEN 'number'
      WHEN LEFT(`delivery__document_5`, 1) = '{'
      THEN 'object'
      WHEN LEFT(`delivery__document_5`, 1) = '['
      THEN 'array'
      WHEN LEFT(`delivery__document_5`, 1) IN ('t', 'f')
      THEN 'boolean'
      ELSE NULL
    END AS `delivery_to__kind`,
    CASE
      WHEN REGEXP_LIKE(`delivery__document_6`, '^"[^\ufdd2]')
      THEN 'text'
      WHEN LEFT(`delivery__document_6`, 1) = '"'
      THEN 'number'
      WHEN LEFT(`delivery__document_6`, 1) = '{'
      THEN 'object'
      WHEN LEFT(`delivery__document_6`, 1) = '['
      THEN 'array'
      WHEN LEFT(`delivery__document_6`, 1) IN ('t', 'f')
      THEN 'boolean'
      ELSE NULL
    END AS `delivery_parcels__kind`
  FROM picked_delivery_pieces
),
-- A row for each element of delivery.parcels; a row with none stays.
exploded_parcels AS (
  SELECT
    *,
    POSEXPLODE_OUTER(TRY_CAST(TRY_VARIANT_GET(`delivery__document`, '$.parcels') AS ARRAY<VARIANT>)) AS (`parcels__position`, `parcels__item`)
  FROM picked_delivery
),
-- Pick the values inside delivery.parcels[*].
picked_each_parcels_pieces AS (
  SELECT
    *,
    NULLIF(TO_JSON(TRY_VARIANT_GET(`parcels__item`, '$.barcode')), 'null') AS `parcels__item_1`,
    NULLIF(TO_JSON(TRY_VARIANT_GET(`parcels__item`, '$.kg')), 'null') AS `parcels__item_2`,
    NULLIF(TO_JSON(`parcels__item`), 'null') AS `parcels__item_3`
  FROM exploded_parcels
),
-- Each piece's text and kind.
picked_each_parcels AS (
  SELECT
    *,
    CASE
      WHEN REGEXP_LIKE(`parcels__item_1`, '^"[^\ufdd2]')
      THEN CAST(TRY_VARIANT_GET(`parcels__item`, '$.barcode') AS STRING)
      ELSE REGEXP_REPLACE(`parcels__item_1`, '"\ufdd2([^"]*)"', '$1')
    END AS `delivery_parcels_barcode__leaf`,
    CASE
      WHEN REGEXP_LIKE(`parcels__item_1`, '^"[^\ufdd2]')
      THEN 'text'
      WHEN LEFT(`parcels__item_1`, 1) = '"'
      THEN 'number'
      WHEN LEFT(`parcels__item_1`, 1) = '{'
      THEN 'object'
      WHEN LEFT(`parcels__item_1`, 1) = '['
      THEN 'array'
      WHEN LEFT(`parcels__item_1`, 1) IN ('t', 'f')
      THEN 'boolean'
      ELSE NULL
    END AS `delivery_parcels_barcode__kind`,
    CASE
      WHEN REGEXP_LIKE(`parcels__item_2`, '^"[^\ufdd2]')
      THEN CAST(TRY_VARIANT_GET(`parcels__item`, '$.kg') AS STRING)
      ELSE REGEXP_REPLACE(`parcels__item_2`, '"\ufdd2([^"]*)"', '$1')
    END AS `delivery_parcels_kg__leaf`,
    CASE
      WHEN REGEXP_LIKE(`parcels__item_2`, '^"[^\ufdd2]')
      THEN 'text'
      WHEN LEFT(`parcels__item_2`, 1) = '"'
      THEN 'number'
      WHEN LEFT(`parcels__item_2`, 1) = '{'
      THEN 'object'
      WHEN LEFT(`parcels__item_2`, 1) = '['
      THEN 'array'
      WHEN LEFT(`parcels__item_2`, 1) IN ('t', 'f')
      THEN 'boolean'
      ELSE NULL
    END AS `delivery_parcels_kg__kind`,
    CASE
      WHEN REGEXP_LIKE(`parcels__item_3`, '^"[^\ufdd2]')
      THEN 'text'
      WHEN LEFT(`parcels__item_3`, 1) = '"'
      THEN 'number'
      WHEN LEFT(`parcels__item_3`, 1) = '{'
      THEN 'object'
      WHEN LEFT(`parcels__item_3`, 1) = '['
      THEN 'array'
      WHEN LEFT(`parcels__item_3`, 1) IN ('t', 'f')
      THEN 'boolean'
      ELSE NULL
    END AS `delivery_parcels_item__kind`
  FROM picked_each_parcels_pieces
),
-- Each kind of value fills only its own column.
leaves AS (
  SELECT
    *,
    CASE WHEN `delivery_carrier__kind` IN ('number', 'text', 'boolean') THEN `delivery_carrier__leaf` END AS `delivery_carrier__picked`,
    CASE WHEN `delivery_status__kind` IN ('number', 'text', 'boolean') THEN `delivery_status__leaf` END AS `delivery_status__picked`,
    CASE WHEN `delivery_to_town__kind` IN ('number', 'text', 'boolean') THEN `delivery_to_town__leaf` END AS `delivery_to_town__picked`,
    CASE
      WHEN `delivery_parcels_barcode__kind` IN ('number', 'text', 'boolean')
      THEN `delivery_parcels_barcode__leaf`
    END AS `delivery_parcels_barcode__picked`,
    CASE WHEN `delivery_parcels_kg__kind` = 'number' THEN `delivery_parcels_kg__leaf` END AS `delivery_parcels_kg__picked`
  FROM picked_each_parcels
),
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    NULLIF(TRIM(`order_id__text`), '') AS `order_id__trimmed`,
    NULLIF(TRIM(`updated__text`), '') AS `updated__trimmed`
  FROM leaves
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE WHEN LENGTH(`shipment__text`) <= 20 THEN `shipment__text` END AS `shipment`,
    CASE
      WHEN REGEXP_LIKE(`order_id__trimmed`, '^(?:[+-]?([0-9]+([.]0*)?|[.]0+))\\z')
      OR (
        REGEXP_LIKE(`order_id__trimmed`, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3})\\z')
        AND BTRIM(REGEXP_REPLACE(`order_id__trimmed`, '[.]|[eE].*', ''), ' +-0') = BTRIM(
          REGEXP_REPLACE(CAST(TRY_CAST(TRY_CAST(`order_id__trimmed` AS DECIMAL(38, 0)) AS BIGINT) AS STRING), '[.]|[eE].*', ''),
          ' +-0'
        )
      )
      THEN TRY_CAST(TRY_CAST(`order_id__trimmed` AS DECIMAL(38, 0)) AS BIGINT)
    END AS `order_id`,
    CASE
      WHEN REGEXP_LIKE(
        `updated__trimmed`,
        '^(?:[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?(Z| ?[+-](0[0-9]|1[0-4])(:?[0-5][0-9])?)?)?)\\z'
      )
      AND `updated__trimmed` >= '0001'
      THEN TRY_CAST(REGEXP_REPLACE(`updated__trimmed`, '^(.{16})( ?[Z+-]|$)', '$1:00$2') AS TIMESTAMP)
    END AS `updated`,
    `delivery_carrier__picked` AS `delivery_carrier`,
    `delivery_status__picked` AS `delivery_status`,
    `delivery_to_town__picked` AS `delivery_to_town`,
    `parcels__position` AS `delivery_parcels_index`,
    CASE WHEN LENGTH(`delivery_parcels_barcode__picked`) <= 20 THEN `delivery_parcels_barcode__picked` END AS `delivery_parcels_barcode`,
    CASE
      WHEN REGEXP_LIKE(`delivery_parcels_kg__picked`, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?)\\z')
      AND ABS(TRY_CAST(`delivery_parcels_kg__picked` AS DOUBLE)) < CAST('Infinity' AS DOUBLE)
      AND (
        REGEXP_LIKE(`delivery_parcels_kg__picked`, '^(?:[+-]?[0-9.]{1,15})\\z')
        OR (
          LENGTH(BTRIM(REGEXP_REPLACE(`delivery_parcels_kg__picked`, '[.]|[eE].*', ''), ' +-0')) <= 15
          AND NOT (
            TRY_CAST(`delivery_parcels_kg__picked` AS DOUBLE) = 0
            AND BTRIM(REGEXP_REPLACE(`delivery_parcels_kg__picked`, '[.]|[eE].*', ''), ' +-0') <> ''
          )
        )
        OR BTRIM(REGEXP_REPLACE(`delivery_parcels_kg__picked`, '[.]|[eE].*', ''), ' +-0') IN (
          BTRIM(REGEXP_REPLACE(FORMAT_STRING('%.15e', TRY_CAST(`delivery_parcels_kg__picked` AS DOUBLE)), '[.]|[eE].*', ''), ' +-0'),
          BTRIM(REGEXP_REPLACE(FORMAT_STRING('%.16e', TRY_CAST(`delivery_parcels_kg__picked` AS DOUBLE)), '[.]|[eE].*', ''), ' +-0')
        )
      )
      THEN TRY_CAST(`delivery_parcels_kg__picked` AS DOUBLE)
    END AS `delivery_parcels_kg`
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
            WHEN `delivery_carrier__kind` IN ('object', 'array')
            THEN '{"column": "delivery_carrier", "rule": "type", "message": "delivery.carrier is an object or array, where a single value was expected; raise flatten.sample, or list the column with type: variant"}'
          END,
          CASE
            WHEN `delivery_status__kind` IN ('object', 'array')
            THEN '{"column": "delivery_status", "rule": "type", "message": "delivery.status is an object or array, where a single value was expected; raise flatten.sample, or list the column with type: variant"}'
          END,
          CASE
            WHEN `delivery_to_town__kind` IN ('object', 'array')
            THEN '{"column": "delivery_to_town", "rule": "type", "message": "delivery.to.town is an object or array, where a single value was expected; raise flatten.sample, or list the column with type: variant"}'
          END,
          CASE
            WHEN `delivery_parcels_barcode__kind` IN ('object', 'array')
            THEN '{"column": "delivery_parcels_barcode", "rule": "type", "message": "delivery.parcels[*].barcode is an object or array, where a single value was expected; raise flatten.sample, or list the column with type: variant"}'
          END,
          CASE
            WHEN `delivery_parcels_kg__kind` <> 'number'
            THEN '{"column": "delivery_parcels_kg", "rule": "type", "message": "delivery.parcels[*].kg is not a number; to take any single value, list the column with type: text"}'
          END,
          CASE
            WHEN `delivery__kind` <> 'object'
            THEN '{"column": "delivery", "rule": "type", "message": "delivery is not an object; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN `delivery_to__kind` <> 'object'
            THEN '{"column": "delivery_to", "rule": "type", "message": "delivery.to is not an object; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN `delivery_parcels__kind` <> 'array'
            THEN '{"column": "delivery_parcels", "rule": "type", "message": "delivery.parcels is not an array; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN `delivery_parcels_item__kind` <> 'object'
            THEN '{"column": "delivery_parcels", "rule": "type", "message": "delivery.parcels[*] is not an object; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN `delivery__trimmed` IS NOT NULL AND `delivery__document` IS NULL
            THEN '{"column": "delivery", "rule": "type", "message": "not valid JSON"}'
          END,
          CASE
            WHEN `shipment__text` IS NOT NULL AND `shipment` IS NULL
            THEN '{"column": "shipment", "rule": "length", "message": "longer than 20 characters"}'
          END,
          CASE
            WHEN `order_id__trimmed` IS NOT NULL AND `order_id` IS NULL
            THEN '{"column": "order_id", "rule": "type", "message": "not a whole number that fits bigint"}'
          END,
          CASE
            WHEN `updated__trimmed` IS NOT NULL AND `updated` IS NULL
            THEN '{"column": "updated", "rule": "type", "message": "not a timestamp like 2024-01-31 13:45:00.123456+01:00"}'
          END,
          CASE
            WHEN `delivery_parcels_barcode__picked` IS NOT NULL AND `delivery_parcels_barcode` IS NULL
            THEN '{"column": "delivery_parcels_barcode", "rule": "length", "message": "longer than 20 characters"}'
          END,
          CASE
            WHEN `delivery_parcels_kg__picked` IS NOT NULL AND `delivery_parcels_kg` IS NULL
            THEN '{"column": "delivery_parcels_kg", "rule": "type", "message": "not a number, or has more digits than the guessed double keeps"}'
          END,
          CASE
            WHEN `shipment__text` IS NULL
            THEN '{"column": "shipment", "rule": "required", "message": "is empty, and a key cannot be"}'
          END,
          CASE
            WHEN `delivery_parcels_barcode__picked` IS NULL
            AND NOT (
              `delivery_parcels_barcode__kind` IS NOT NULL
              AND `delivery_parcels_barcode__kind` IN ('object', 'array')
            )
            THEN '{"column": "delivery_parcels_barcode", "rule": "required", "message": "is empty, and a key cannot be"}'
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
  `parcels__position`,
  `shipment`,
  `order_id`,
  `updated`,
  `delivery_carrier`,
  `delivery_status`,
  `delivery_to_town`,
  `delivery_parcels_index`,
  `delivery_parcels_barcode`,
  `delivery_parcels_kg`,
  `_errors`,
  CASE WHEN `_errors` IS NOT NULL THEN `_file` END AS `_file`,
  CASE WHEN `_errors` IS NOT NULL THEN `_raw` END AS `_raw`,
  CASE WHEN `_errors` IS NOT NULL THEN `shipment__text` END AS `shipment__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `order_id__text` END AS `order_id__text`,
  CASE WHEN `_errors` IS NOT NULL THEN `updated__text` END AS `updated__text`,
  CASE WHEN `_errors` IS NOT NULL THEN COALESCE(`delivery_carrier__picked`, `delivery_carrier__leaf`) END AS `delivery_carrier__text`,
  CASE WHEN `_errors` IS NOT NULL THEN COALESCE(`delivery_status__picked`, `delivery_status__leaf`) END AS `delivery_status__text`,
  CASE WHEN `_errors` IS NOT NULL THEN COALESCE(`delivery_to_town__picked`, `delivery_to_town__leaf`) END AS `delivery_to_town__text`,
  CASE WHEN `_errors` IS NOT NULL THEN CAST(`parcels__position` AS STRING) END AS `delivery_parcels_index__text`,
  CASE
    WHEN `_errors` IS NOT NULL
    THEN COALESCE(`delivery_parcels_barcode__picked`, `delivery_parcels_barcode__leaf`)
  END AS `delivery_parcels_barcode__text`,
  CASE
    WHEN `_errors` IS NOT NULL
    THEN COALESCE(`delivery_parcels_kg__picked`, `delivery_parcels_kg__leaf`)
  END AS `delivery_parcels_kg__text`
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT(*) AS `records`
FROM `_loadstone`.`shipments_landed_${run_id}`;

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  `_file_number` AS `file_number`,
  COUNT(*) AS `read`,
  COUNT(CASE WHEN `_errors` IS NULL THEN 1 END) AS `accepted`,
  COUNT(CASE WHEN COALESCE(`parcels__position`, 0) = 0 THEN 1 END) AS `records`,
  COUNT(CASE WHEN `_errors` IS NOT NULL THEN 1 END) AS `rejected`
FROM `_loadstone`.`shipments_judged_${run_id}`
GROUP BY
  `_file_number`;

-- The last good row of each key wins.
CREATE TABLE `_loadstone`.`shipments_winners_${run_id}` USING PARQUET AS
WITH
-- Number each key's good rows, latest first.
ranked AS (
  SELECT
    `_file_number`,
    `shipment`,
    `order_id`,
    `updated`,
    `delivery_carrier`,
    `delivery_status`,
    `delivery_to_town`,
    `delivery_parcels_index`,
    `delivery_parcels_barcode`,
    `delivery_parcels_kg`,
    ROW_NUMBER() OVER (
      PARTITION BY `shipment`, `delivery_parcels_barcode`
      ORDER BY `updated` DESC NULLS LAST, `_file_number` DESC, `_line` DESC, `parcels__position` DESC
    ) AS `_rank`
  FROM `_loadstone`.`shipments_judged_${run_id}`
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
  `table_name` = 'logistics.parcels';

-- Only where the target is created or fully refreshed: clear its record.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'logistics.parcels', '${version}', '${version}'
);

CREATE SCHEMA IF NOT EXISTS `logistics`;

-- The target, from the effective schema.
CREATE TABLE IF NOT EXISTS `logistics`.`parcels` (
  `shipment` VARCHAR(20),
  `order_id` BIGINT,
  `updated` TIMESTAMP,
  `delivery_carrier` STRING,
  `delivery_status` STRING,
  `delivery_to_town` STRING,
  `delivery_parcels_index` BIGINT,
  `delivery_parcels_barcode` VARCHAR(20),
  `delivery_parcels_kg` DOUBLE
)
USING DELTA;

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS `logistics`.`parcels_rejects` (
  `shipment` STRING,
  `order_id` STRING,
  `updated` STRING,
  `delivery_carrier` STRING,
  `delivery_status` STRING,
  `delivery_to_town` STRING,
  `delivery_parcels_index` STRING,
  `delivery_parcels_barcode` STRING,
  `delivery_parcels_kg` STRING,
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
FROM `_loadstone`.`shipments_winners_${run_id}` AS source
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM `logistics`.`parcels` AS target
    WHERE
      target.`shipment` = source.`shipment`
      AND target.`delivery_parcels_barcode` = source.`delivery_parcels_barcode`
      AND CASE
        WHEN source.`updated` < target.`updated` OR (source.`updated` IS NULL AND target.`updated` IS NOT NULL)
        THEN 1
        ELSE 0
      END = 1
  )
GROUP BY
  source.`_file_number`;

-- Spark reports no rows written, so count the target's.
SELECT
  COUNT(*) AS `rows`
FROM `logistics`.`parcels` AS target;

-- Record the writes below and the counts above. After a crash, the next run finishes from these.
CREATE TABLE `_loadstone`.`shipments_intent_${run_id}` USING PARQUET AS
SELECT
  '${intent}' AS `intent`;

-- ==== Write, one table at a time ============================================

-- Update the keys that the target has, and add the others.
MERGE INTO `logistics`.`parcels` AS target
USING `_loadstone`.`shipments_winners_${run_id}` AS source
  ON target.`shipment` = source.`shipment`
  AND target.`delivery_parcels_barcode` = source.`delivery_parcels_barcode`
WHEN MATCHED AND CASE
  WHEN source.`updated` < target.`updated` OR (source.`updated` IS NULL AND target.`updated` IS NOT NULL)
  THEN 1
  ELSE 0
END = 0 THEN UPDATE SET
  `order_id` = source.`order_id`,
  `updated` = source.`updated`,
  `delivery_carrier` = source.`delivery_carrier`,
  `delivery_status` = source.`delivery_status`,
  `delivery_to_town` = source.`delivery_to_town`,
  `delivery_parcels_index` = source.`delivery_parcels_index`,
  `delivery_parcels_kg` = source.`delivery_parcels_kg`
WHEN NOT MATCHED THEN INSERT (
  `shipment`, `order_id`, `updated`, `delivery_carrier`, `delivery_status`, `delivery_to_town`,
  `delivery_parcels_index`, `delivery_parcels_barcode`, `delivery_parcels_kg`
) VALUES (
  source.`shipment`, source.`order_id`, source.`updated`, source.`delivery_carrier`,
  source.`delivery_status`, source.`delivery_to_town`, source.`delivery_parcels_index`,
  source.`delivery_parcels_barcode`, source.`delivery_parcels_kg`
);

-- The good rows that the target now holds as they are.
SELECT
  COUNT(*) AS `rows`
FROM `_loadstone`.`shipments_winners_${run_id}` AS source
LEFT SEMI JOIN `logistics`.`parcels` AS target
  ON target.`shipment` = source.`shipment`
  AND target.`delivery_parcels_barcode` = source.`delivery_parcels_barcode`
  AND target.`order_id` <=> source.`order_id`
  AND target.`updated` <=> source.`updated`
  AND target.`delivery_carrier` <=> source.`delivery_carrier`
  AND target.`delivery_status` <=> source.`delivery_status`
  AND target.`delivery_to_town` <=> source.`delivery_to_town`
  AND target.`delivery_parcels_index` <=> source.`delivery_parcels_index`
  AND target.`delivery_parcels_kg` <=> source.`delivery_parcels_kg`;

-- Keep each rejected or flagged row.
INSERT INTO `logistics`.`parcels_rejects` (
  `shipment`, `order_id`, `updated`, `delivery_carrier`, `delivery_status`, `delivery_to_town`,
  `delivery_parcels_index`, `delivery_parcels_barcode`, `delivery_parcels_kg`, `_run_id`, `_job`,
  `_file`, `_line`, `_raw`, `_errors`
)
SELECT
  `shipment__text`,
  `order_id__text`,
  `updated__text`,
  `delivery_carrier__text`,
  `delivery_status__text`,
  `delivery_to_town__text`,
  `delivery_parcels_index__text`,
  `delivery_parcels_barcode__text`,
  `delivery_parcels_kg__text`,
  '${run_id}',
  'shipments',
  `_file`,
  `_line`,
  `_raw`,
  `_errors`
FROM `_loadstone`.`shipments_judged_${run_id}`
WHERE
  `_errors` IS NOT NULL;

-- The reject table must have taken each of those rows.
SELECT
  COUNT(*) AS `rows`
FROM `logistics`.`parcels_rejects`
WHERE
  `_run_id` = '${run_id}' AND `_job` = 'shipments';

-- ==== Record ================================================================

-- Record each file, with the rows that it gave.
INSERT INTO `_loadstone`.`files` (
  `project`, `job`, `table_name`, `version`, `run_id`, `path`, `content_hash`, `stamp`, `location`
)
VALUES (
  'garden_shop', 'shipments', 'logistics.parcels', '${new_version}', '${run_id}', '${path}',
  '${content_hash}', '${stamp}', '${location}'
);

-- Record what the next run must know.
INSERT INTO `_loadstone`.`loads` (
  `project`, `job`, `table_name`, `version`, `run_id`, `job_hash`, `watermark_column`, `watermark`,
  `column_paths`, `rules_hash`, `total_files`, `total_rows`, `boundary_columns`
)
VALUES (
  'garden_shop', 'shipments', 'logistics.parcels', '${new_version}', '${run_id}', '${job_hash}',
  '${watermark_column}', '${watermark}', '${column_paths}', '${rules_hash}', '${total_files}',
  '${total_rows}', '${boundary_columns}'
);

-- Raise the target's version. A run that began before this will not write.
INSERT INTO `_loadstone`.`targets` (
  `table_name`, `version`, `cleared_version`
)
VALUES (
  'logistics.parcels', '${new_version}', 0
);

-- Record this run.
INSERT INTO `_loadstone`.`runs` (
  `run_id`, `project`, `job`, `status`, `started_at`, `seconds`, `read`, `loaded`, `rejected`,
  `filtered`, `superseded`, `withheld`, `nulled`, `flagged`, `message`, `reject_table`,
  `reject_format`, `made_rejects`
)
VALUES (
  '${run_id}', 'garden_shop', 'shipments', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ),
  '${seconds}', '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}',
  '${nulled}', '${flagged}', '${message}', 'logistics.parcels_rejects', 1, '${made_rejects}'
);

-- Nothing is left to finish.
DROP TABLE IF EXISTS `_loadstone`.`shipments_intent_${run_id}`;

-- Let the next run write.
DROP VIEW IF EXISTS `_loadstone`.`${lock}`;

-- ==== Clean up ==============================================================

DROP TABLE IF EXISTS `_loadstone`.`shipments_winners_${run_id}`;

DROP TABLE IF EXISTS `_loadstone`.`shipments_judged_${run_id}`;

DROP TABLE IF EXISTS `_loadstone`.`shipments_landed_${run_id}`;

DROP VIEW IF EXISTS `shipments_staged_${run_id}`;
