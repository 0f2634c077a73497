-- shipments, for duckdb. Compiled by Loadstone from jobs/logistics/shipments.yml.
-- The carrier's tracking feed, with a row for each parcel.
-- Merges data/logistics/shipments_*.jsonl into logistics.parcels, by shipment, delivery_parcels_barcode.
-- Reads new and changed files.
-- Also takes the source's other columns, of which there are 9.
-- Bad rows go to logistics.parcels_rejects. A file fails above 40% rejected. The project is garden_shop.
-- Also set: flatten.explode ["delivery.parcels"], flatten.keep false, target.order_by ["updated"].
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.

-- The records as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY VIEW "shipments_landed_${run_id}" AS
SELECT
  CAST(cells[1] AS INTEGER) AS _file_number,
  '${file}' AS _file, CAST(cells[2] AS BIGINT) AS _line, cells[3] AS _raw, cells[4] AS _problem,
  cells[5] AS shipment__text,
  cells[6] AS order_id__text,
  cells[7] AS updated__text,
  cells[8] AS delivery__text
FROM read_json(
  ['${staged_part}'],
  columns = {cells: 'VARCHAR[]'}, format = 'newline_delimited', records = false,
  maximum_object_size = 1048576, hive_partitioning = false
)
UNION ALL
SELECT
  CASE
    WHEN COALESCE(CAST(c1 AS VARCHAR), CAST(c2 AS VARCHAR), CAST(c3 AS VARCHAR), CAST(c4 AS VARCHAR)) IS NOT NULL
    THEN 0
  END AS _file_number,
  '${file}' AS _file, CAST(1 AS BIGINT) AS _line, CAST(NULL AS VARCHAR) AS _raw, CAST(NULL AS VARCHAR) AS _problem,
  CAST(c1 AS VARCHAR) AS shipment__text,
  CAST(c2 AS VARCHAR) AS order_id__text,
  CAST(c3 AS VARCHAR) AS updated__text,
  CAST(c4 AS VARCHAR) AS delivery__text
FROM read_json(
  ['${file}'],
  columns = {shipment: 'VARCHAR', order_id: 'VARCHAR', updated: 'VARCHAR', delivery: 'JSON'},
  format = 'newline_delimited', records = true, hive_partitioning = false, compression = 'uncompressed'
) AS lines (c1, c2, c3, c4);

CREATE TEMPORARY TABLE "shipments_scanned_${run_id}" AS
WITH
-- Blank text is no document.
trimmed_delivery AS (
  SELECT *,
    _trimmed(delivery__text) AS delivery__trimmed
  FROM "shipments_landed_${run_id}"
),
-- Read delivery as JSON.
opened_delivery AS (
  SELECT *,
    json_document(delivery__trimmed) AS delivery__document
  FROM trimmed_delivery
),
-- One call for all paths, so one parse.
picked_delivery_paths AS (
  SELECT *,
    JSON_EXTRACT(delivery__document,
      LIST_VALUE('$.carrier', '$.status', '$.to.town', '$.to', '$.parcels')) AS delivery__document_pieces
  FROM opened_delivery
),
-- Pick the values inside delivery.
picked_delivery AS (
  SELECT *,
    json_text(delivery__document_pieces[1]) AS delivery_carrier__leaf,
    json_kind(delivery__document_pieces[1]) AS delivery_carrier__kind,
    json_text(delivery__document_pieces[2]) AS delivery_status__leaf,
    json_kind(delivery__document_pieces[2]) AS delivery_status__kind,
    json_text(delivery__document_pieces[3]) AS delivery_to_town__leaf,
    json_kind(delivery__document_pieces[3]) AS delivery_to_town__kind,
    json_kind(delivery__document) AS delivery__kind,
    json_kind(delivery__document_pieces[4]) AS delivery_to__kind,
    json_kind(delivery__document_pieces[5]) AS delivery_parcels__kind
  FROM picked_delivery_paths
),
-- The list to unnest.
exploded_parcels_list AS (
  SELECT *,
    JSON_EXTRACT(delivery__document, '$.parcels[*]') AS parcels__items
  FROM picked_delivery
),
-- A row for each element of delivery.parcels; a row with none stays.
exploded_parcels AS (
  SELECT *,
    UNNEST(CASE WHEN LEN(parcels__items) > 0 THEN parcels__items ELSE [NULL] END) AS parcels__item,
    UNNEST(RANGE(LEN(parcels__items))) AS parcels__position
  FROM exploded_parcels_list
),
-- One call for all paths, so one parse.
picked_each_parcels_paths AS (
  SELECT *,
    JSON_EXTRACT(parcels__item, LIST_VALUE('$.barcode', '$.kg')) AS parcels__item_pieces
  FROM exploded_parcels
),
-- Pick the values inside delivery.parcels[*].
picked_each_parcels AS (
  SELECT *,
    json_text(parcels__item_pieces[1]) AS delivery_parcels_barcode__leaf,
    json_kind(parcels__item_pieces[1]) AS delivery_parcels_barcode__kind,
    json_text(parcels__item_pieces[2]) AS delivery_parcels_kg__leaf,
    json_kind(parcels__item_pieces[2]) AS delivery_parcels_kg__kind,
    json_kind(parcels__item) AS delivery_parcels_item__kind
  FROM picked_each_parcels_paths
),
-- Each kind of value fills only its own column.
leaves AS (
  SELECT *,
    CASE WHEN delivery_carrier__kind IN ('number', 'text', 'boolean')
      THEN delivery_carrier__leaf END AS delivery_carrier__picked,
    CASE WHEN delivery_status__kind IN ('number', 'text', 'boolean')
      THEN delivery_status__leaf END AS delivery_status__picked,
    CASE WHEN delivery_to_town__kind IN ('number', 'text', 'boolean')
      THEN delivery_to_town__leaf END AS delivery_to_town__picked,
    CASE
      WHEN delivery_parcels_barcode__kind IN ('number', 'text', 'boolean')
      THEN delivery_parcels_barcode__leaf
    END AS delivery_parcels_barcode__picked,
    CASE WHEN delivery_parcels_kg__kind = 'number' THEN delivery_parcels_kg__leaf END AS delivery_parcels_kg__picked
  FROM picked_each_parcels
),
-- Trim, and spell numbers with a point and no other mark.
tidied AS (
  SELECT *,
    _trimmed(order_id__text) AS order_id__trimmed,
    _trimmed(updated__text) AS updated__trimmed
  FROM leaves
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _as_varchar_20(shipment__text) AS shipment,
    _as_bigint(order_id__trimmed) AS order_id,
    _as_timestamptz(updated__trimmed) AS updated,
    delivery_carrier__picked AS delivery_carrier,
    delivery_status__picked AS delivery_status,
    delivery_to_town__picked AS delivery_to_town,
    parcels__position AS delivery_parcels_index,
    _as_varchar_20(delivery_parcels_barcode__picked) AS delivery_parcels_barcode,
    _as_double_json_exact(delivery_parcels_kg__picked) AS delivery_parcels_kg
  FROM tidied
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_malformed(_problem), _listed(CONCAT(
      CASE WHEN delivery_carrier__kind IN ('object', 'array')
        THEN _failure('delivery_carrier', 'type',
          'delivery.carrier is an object or array, where a single value was expected; raise '
          || 'flatten.sample, or list the column with type: variant') END,
      CASE WHEN delivery_status__kind IN ('object', 'array')
        THEN _failure('delivery_status', 'type',
          'delivery.status is an object or array, where a single value was expected; raise '
          || 'flatten.sample, or list the column with type: variant') END,
      CASE WHEN delivery_to_town__kind IN ('object', 'array')
        THEN _failure('delivery_to_town', 'type',
          'delivery.to.town is an object or array, where a single value was expected; raise '
          || 'flatten.sample, or list the column with type: variant') END,
      CASE WHEN delivery_parcels_barcode__kind IN ('object', 'array')
        THEN _failure('delivery_parcels_barcode', 'type',
          'delivery.parcels[*].barcode is an object or array, where a single value was expected; '
          || 'raise flatten.sample, or list the column with type: variant') END,
      CASE WHEN delivery_parcels_kg__kind <> 'number'
        THEN _failure('delivery_parcels_kg', 'type',
          'delivery.parcels[*].kg is not a number; to take any single value, list the column with '
          || 'type: text') END,
      CASE WHEN delivery__kind <> 'object'
        THEN _failure('delivery', 'type',
          'delivery is not an object; for a column of its kind, raise flatten.sample') END,
      CASE WHEN delivery_to__kind <> 'object'
        THEN _failure('delivery_to', 'type',
          'delivery.to is not an object; for a column of its kind, raise flatten.sample') END,
      CASE WHEN delivery_parcels__kind <> 'array'
        THEN _failure('delivery_parcels', 'type',
          'delivery.parcels is not an array; for a column of its kind, raise flatten.sample') END,
      CASE WHEN delivery_parcels_item__kind <> 'object'
        THEN _failure('delivery_parcels', 'type',
          'delivery.parcels[*] is not an object; for a column of its kind, raise flatten.sample') END,
      CASE WHEN delivery__trimmed IS NOT NULL AND delivery__document IS NULL
        THEN _failure('delivery', 'type', 'not valid JSON') END,
      CASE WHEN shipment__text IS NOT NULL AND shipment IS NULL THEN _not_varchar_20('shipment') END,
      CASE WHEN order_id__trimmed IS NOT NULL AND order_id IS NULL THEN _not_bigint('order_id') END,
      CASE WHEN updated__trimmed IS NOT NULL AND updated IS NULL THEN _not_timestamptz('updated') END,
      CASE WHEN delivery_parcels_barcode__picked IS NOT NULL AND delivery_parcels_barcode IS NULL
        THEN _not_varchar_20('delivery_parcels_barcode') END,
      CASE WHEN delivery_parcels_kg__picked IS NOT NULL AND delivery_parcels_kg IS NULL
        THEN _not_double_exact('delivery_parcels_kg') END,
      CASE WHEN shipment__text IS NULL THEN _failure('shipment', 'required', 'is empty, and a key cannot be') END,
      CASE WHEN delivery_parcels_barcode__picked IS NULL
        AND NOT (delivery_parcels_barcode__kind IS NOT NULL AND delivery_parcels_barcode__kind IN ('object', 'array'))
        THEN _failure('delivery_parcels_barcode', 'required', 'is empty, and a key cannot be') END
    ))) AS _failures
  FROM converted
),
verdicts AS (SELECT *, '[' || _failures || ']' AS _errors FROM checked)
SELECT
  _file_number,
  _line,
  parcels__position,
  _errors,
  shipment,
  order_id,
  updated,
  delivery_carrier,
  delivery_status,
  delivery_to_town,
  delivery_parcels_index,
  delivery_parcels_barcode,
  delivery_parcels_kg,
  CASE WHEN _errors IS NOT NULL THEN [
    _file,
    _raw,
    shipment__text,
    order_id__text,
    updated__text,
    COALESCE(delivery_carrier__picked, delivery_carrier__leaf),
    COALESCE(delivery_status__picked, delivery_status__leaf),
    COALESCE(delivery_to_town__picked, delivery_to_town__leaf),
    CAST(parcels__position AS VARCHAR),
    COALESCE(delivery_parcels_barcode__picked, delivery_parcels_barcode__leaf),
    COALESCE(delivery_parcels_kg__picked, delivery_parcels_kg__leaf)
  ] END AS _texts
FROM verdicts;

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "shipments_judged_${run_id}" AS
SELECT * REPLACE (_line + rowid - COUNT(*) FILTER (parcels__position > 0) OVER (ROWS UNBOUNDED PRECEDING) AS _line)
FROM "shipments_scanned_${run_id}" WHERE _file_number IS NOT NULL;

-- A scan must give a row for each line. Blank rows are not records.
SELECT COUNT(*) AS rows, COUNT(_file_number) AS records
FROM "shipments_scanned_${run_id}"
WHERE CASE WHEN parcels__position > 0 THEN 1 ELSE 0 END = 0;

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  _file_number AS file_number,
  COUNT(*) AS read,
  COUNT(CASE WHEN _errors IS NULL THEN 1 END) AS accepted,
  COUNT(CASE WHEN COALESCE(parcels__position, 0) = 0 THEN 1 END) AS records,
  COUNT(CASE WHEN _errors IS NOT NULL THEN 1 END) AS rejected
FROM "shipments_judged_${run_id}"
GROUP BY _file_number;

-- The last good row of each key wins.
CREATE TEMPORARY TABLE "shipments_winners_${run_id}" AS
SELECT * EXCLUDE (_errors, _line, _texts) FROM "shipments_judged_${run_id}" WHERE _errors IS NULL
QUALIFY ROW_NUMBER() OVER (
  PARTITION BY shipment, delivery_parcels_barcode
  ORDER BY updated DESC NULLS LAST, _file_number DESC, _line DESC, parcels__position DESC
) = 1;

-- Shared: ledger

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Shared: register, forget
CREATE SCHEMA IF NOT EXISTS logistics;

CREATE TABLE IF NOT EXISTS logistics.parcels (
  shipment VARCHAR(20),
  order_id BIGINT,
  updated TIMESTAMPTZ,
  delivery_carrier VARCHAR,
  delivery_status VARCHAR,
  delivery_to_town VARCHAR,
  delivery_parcels_index BIGINT,
  delivery_parcels_barcode VARCHAR(20),
  delivery_parcels_kg DOUBLE
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS logistics.parcels_rejects (
  shipment VARCHAR,
  order_id VARCHAR,
  updated VARCHAR,
  delivery_carrier VARCHAR,
  delivery_status VARCHAR,
  delivery_to_town VARCHAR,
  delivery_parcels_index VARCHAR,
  delivery_parcels_barcode VARCHAR,
  delivery_parcels_kg VARCHAR,
  _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR, _resolved_by VARCHAR
);

-- Shared: claim

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO logistics.parcels_rejects (
  shipment,
  order_id,
  updated,
  delivery_carrier,
  delivery_status,
  delivery_to_town,
  delivery_parcels_index,
  delivery_parcels_barcode,
  delivery_parcels_kg,
  _run_id,
  _job,
  _file,
  _line,
  _raw,
  _errors
)
SELECT
  _texts[3], _texts[4], _texts[5], _texts[6], _texts[7], _texts[8], _texts[9], _texts[10], _texts[11],
  '${run_id}', 'shipments', _texts[1], _line, _texts[2], _errors
FROM "shipments_judged_${run_id}"
WHERE _errors IS NOT NULL;

UPDATE logistics.parcels_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN (VALUES ('${lot}'));

-- The rows to write. The other good rows are superseded.
SELECT source._file_number AS file_number, COUNT(*) AS loaded
FROM "shipments_winners_${run_id}" AS source
WHERE NOT EXISTS (
    SELECT 1
    FROM logistics.parcels AS target
    WHERE target.shipment = source.shipment
      AND target.delivery_parcels_barcode = source.delivery_parcels_barcode
      AND CASE
        WHEN source.updated < target.updated OR (source.updated IS NULL AND target.updated IS NOT NULL)
        THEN 1
        ELSE 0
      END = 1
  )
GROUP BY source._file_number;

-- Update the keys that the target has, and add the others.
MERGE INTO logistics.parcels AS target
USING "shipments_winners_${run_id}" AS source
  ON target.shipment = source.shipment
  AND target.delivery_parcels_barcode = source.delivery_parcels_barcode
WHEN MATCHED AND CASE
  WHEN source.updated < target.updated OR (source.updated IS NULL AND target.updated IS NOT NULL)
  THEN 1
  ELSE 0
END = 0 THEN UPDATE SET
  order_id = source.order_id,
  updated = source.updated,
  delivery_carrier = source.delivery_carrier,
  delivery_status = source.delivery_status,
  delivery_to_town = source.delivery_to_town,
  delivery_parcels_index = source.delivery_parcels_index,
  delivery_parcels_kg = source.delivery_parcels_kg
WHEN NOT MATCHED THEN INSERT (
  shipment,
  order_id,
  updated,
  delivery_carrier,
  delivery_status,
  delivery_to_town,
  delivery_parcels_index,
  delivery_parcels_barcode,
  delivery_parcels_kg
)
VALUES (
  source.shipment,
  source.order_id,
  source.updated,
  source.delivery_carrier,
  source.delivery_status,
  source.delivery_to_town,
  source.delivery_parcels_index,
  source.delivery_parcels_barcode,
  source.delivery_parcels_kg
);

-- Shared: record_files, record_load, record_run
COMMIT;
-- Shared: clean_up_keyed
