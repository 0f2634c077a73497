-- shipments, for snowflake. Compiled by Loadstone from jobs/logistics/shipments.yml.
-- The carrier's tracking feed, with a row for each parcel.
-- Merges data/logistics/shipments_*.jsonl into logistics.parcels, by shipment, delivery_parcels_barcode.
-- Reads new and changed files.
-- Also takes the source's other columns, of which there are 9.
-- Bad rows go to logistics.parcels_rejects. A file fails above 40% rejected. The project is garden_shop.
-- Also set: flatten.explode ["delivery.parcels"], flatten.keep false, target.order_by ["updated"].
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as defining functions would need a grant: see compile --expand.

-- Shared: land

CREATE TEMPORARY TABLE _loadstone."SHIPMENTS_JUDGED_${run_id}" AS
WITH
-- Blank text is no document.
trimmed_delivery AS (
  SELECT *,
    _loadstone.trimmed(delivery__text) AS delivery__trimmed
  FROM _loadstone."SHIPMENTS_LANDED_${run_id}"
),
-- Read delivery as JSON.
opened_delivery AS (
  SELECT *,
    _loadstone.json_document(delivery__trimmed) AS delivery__document
  FROM trimmed_delivery
),
-- Pick the values inside delivery.
picked_delivery AS (
  SELECT *,
    _loadstone.exact_text(delivery__document['carrier']) AS delivery_carrier__leaf,
    _loadstone.json_kind(delivery__document['carrier']) AS delivery_carrier__kind,
    _loadstone.exact_text(delivery__document['status']) AS delivery_status__leaf,
    _loadstone.json_kind(delivery__document['status']) AS delivery_status__kind,
    _loadstone.exact_text(delivery__document['to']['town']) AS delivery_to_town__leaf,
    _loadstone.json_kind(delivery__document['to']['town']) AS delivery_to_town__kind,
    _loadstone.json_kind(delivery__document) AS delivery__kind,
    _loadstone.json_kind(delivery__document['to']) AS delivery_to__kind,
    _loadstone.json_kind(delivery__document['parcels']) AS delivery_parcels__kind
  FROM opened_delivery
),
-- A row for each element of delivery.parcels; a row with none stays.
exploded_parcels AS (
  SELECT parent.*, element.value AS parcels__item, element.index AS parcels__position
  FROM picked_delivery AS parent,
    LATERAL FLATTEN(INPUT => delivery__document['parcels'], OUTER => TRUE, MODE => 'ARRAY') AS element
),
-- Pick the values inside delivery.parcels[*].
picked_each_parcels AS (
  SELECT *,
    _loadstone.exact_text(parcels__item['barcode']) AS delivery_parcels_barcode__leaf,
    _loadstone.json_kind(parcels__item['barcode']) AS delivery_parcels_barcode__kind,
    _loadstone.exact_text(parcels__item['kg']) AS delivery_parcels_kg__leaf,
    _loadstone.json_kind(parcels__item['kg']) AS delivery_parcels_kg__kind,
    _loadstone.json_kind(parcels__item) AS delivery_parcels_item__kind
  FROM exploded_parcels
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
    _loadstone.trimmed(order_id__text) AS order_id__trimmed,
    _loadstone.trimmed(updated__text) AS updated__trimmed
  FROM leaves
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _loadstone.as_varchar_20(shipment__text) AS shipment,
    _loadstone.as_bigint(order_id__trimmed) AS order_id,
    _loadstone.as_timestamptz(updated__trimmed) AS updated,
    delivery_carrier__picked AS delivery_carrier,
    delivery_status__picked AS delivery_status,
    delivery_to_town__picked AS delivery_to_town,
    parcels__position AS delivery_parcels_index,
    _loadstone.as_varchar_20(delivery_parcels_barcode__picked) AS delivery_parcels_barcode,
    _loadstone.as_double_json_exact(delivery_parcels_kg__picked) AS delivery_parcels_kg
  FROM tidied
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_loadstone.malformed(_problem), NULLIF(ARRAY_TO_STRING(ARRAY_CONSTRUCT_COMPACT(
      CASE WHEN delivery_carrier__kind IN ('object', 'array')
        THEN _loadstone.failure('delivery_carrier', 'type',
          'delivery.carrier is an object or array, where a single value was expected; raise '
          || 'flatten.sample, or list the column with type: variant') END,
      CASE WHEN delivery_status__kind IN ('object', 'array')
        THEN _loadstone.failure('delivery_status', 'type',
          'delivery.status is an object or array, where a single value was expected; raise '
          || 'flatten.sample, or list the column with type: variant') END,
      CASE WHEN delivery_to_town__kind IN ('object', 'array')
        THEN _loadstone.failure('delivery_to_town', 'type',
          'delivery.to.town is an object or array, where a single value was expected; raise '
          || 'flatten.sample, or list the column with type: variant') END,
      CASE WHEN delivery_parcels_barcode__kind IN ('object', 'array')
        THEN _loadstone.failure('delivery_parcels_barcode', 'type',
          'delivery.parcels[*].barcode is an object or array, where a single value was expected; '
          || 'raise flatten.sample, or list the column with type: variant') END,
      CASE WHEN delivery_parcels_kg__kind <> 'number'
        THEN _loadstone.failure('delivery_parcels_kg', 'type',
          'delivery.parcels[*].kg is not a number; to take any single value, list the column with '
          || 'type: text') END,
      CASE WHEN delivery__kind <> 'object'
        THEN _loadstone.failure('delivery', 'type',
          'delivery is not an object; for a column of its kind, raise flatten.sample') END,
      CASE WHEN delivery_to__kind <> 'object'
        THEN _loadstone.failure('delivery_to', 'type',
          'delivery.to is not an object; for a column of its kind, raise flatten.sample') END,
      CASE WHEN delivery_parcels__kind <> 'array'
        THEN _loadstone.failure('delivery_parcels', 'type',
          'delivery.parcels is not an array; for a column of its kind, raise flatten.sample') END,
      CASE WHEN delivery_parcels_item__kind <> 'object'
        THEN _loadstone.failure('delivery_parcels', 'type',
          'delivery.parcels[*] is not an object; for a column of its kind, raise flatten.sample') END,
      CASE WHEN delivery__trimmed IS NOT NULL AND delivery__document IS NULL
        THEN _loadstone.failure('delivery', 'type', 'not valid JSON') END,
      CASE WHEN shipment__text IS NOT NULL AND shipment IS NULL THEN _loadstone.not_varchar_20('shipment') END,
      CASE WHEN order_id__trimmed IS NOT NULL AND order_id IS NULL THEN _loadstone.not_bigint('order_id') END,
      CASE WHEN updated__trimmed IS NOT NULL AND updated IS NULL THEN _loadstone.not_timestamptz('updated') END,
      CASE WHEN delivery_parcels_barcode__picked IS NOT NULL AND delivery_parcels_barcode IS NULL
        THEN _loadstone.not_varchar_20('delivery_parcels_barcode') END,
      CASE WHEN delivery_parcels_kg__picked IS NOT NULL AND delivery_parcels_kg IS NULL
        THEN _loadstone.not_double_exact('delivery_parcels_kg') END,
      CASE WHEN shipment__text IS NULL
        THEN _loadstone.failure('shipment', 'required', 'is empty, and a key cannot be') END,
      CASE WHEN delivery_parcels_barcode__picked IS NULL
        AND NOT (delivery_parcels_barcode__kind IS NOT NULL AND delivery_parcels_barcode__kind IN ('object', 'array'))
        THEN _loadstone.failure('delivery_parcels_barcode', 'required', 'is empty, and a key cannot be') END
    ), ', '), '')) AS _failures
  FROM converted
),
verdicts AS (SELECT *, '[' || _failures || ']' AS _errors FROM checked)
SELECT
  _file_number, _line, parcels__position, _errors,
  CASE WHEN _errors IS NOT NULL THEN _file END AS _file, CASE WHEN _errors IS NOT NULL THEN _raw END AS _raw,
  shipment, CASE WHEN _errors IS NOT NULL THEN shipment__text END AS shipment__text,
  order_id, CASE WHEN _errors IS NOT NULL THEN order_id__text END AS order_id__text,
  updated, CASE WHEN _errors IS NOT NULL THEN updated__text END AS updated__text,
  delivery_carrier,
  CASE WHEN _errors IS NOT NULL
    THEN COALESCE(delivery_carrier__picked, delivery_carrier__leaf) END AS delivery_carrier__text,
  delivery_status,
  CASE WHEN _errors IS NOT NULL
    THEN COALESCE(delivery_status__picked, delivery_status__leaf) END AS delivery_status__text,
  delivery_to_town,
  CASE WHEN _errors IS NOT NULL
    THEN COALESCE(delivery_to_town__picked, delivery_to_town__leaf) END AS delivery_to_town__text,
  delivery_parcels_index,
  CASE WHEN _errors IS NOT NULL THEN CAST(parcels__position AS VARCHAR) END AS delivery_parcels_index__text,
  delivery_parcels_barcode,
  CASE
    WHEN _errors IS NOT NULL
    THEN COALESCE(delivery_parcels_barcode__picked, delivery_parcels_barcode__leaf)
  END AS delivery_parcels_barcode__text,
  delivery_parcels_kg,
  CASE WHEN _errors IS NOT NULL
    THEN COALESCE(delivery_parcels_kg__picked, delivery_parcels_kg__leaf) END AS delivery_parcels_kg__text
FROM verdicts;

-- Shared: count_landed

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  _file_number AS file_number,
  COUNT(*) AS read,
  COUNT(CASE WHEN _errors IS NULL THEN 1 END) AS accepted,
  COUNT(CASE WHEN COALESCE(parcels__position, 0) = 0 THEN 1 END) AS records,
  COUNT(CASE WHEN _errors IS NOT NULL THEN 1 END) AS rejected
FROM _loadstone."SHIPMENTS_JUDGED_${run_id}"
GROUP BY _file_number;

-- The last good row of each key wins.
CREATE TEMPORARY TABLE _loadstone."SHIPMENTS_WINNERS_${run_id}" AS
SELECT *
FROM (
  SELECT
    *,
    ROW_NUMBER() OVER (
      PARTITION BY shipment, delivery_parcels_barcode
      ORDER BY updated DESC NULLS LAST, _file_number DESC, _line DESC, parcels__position DESC
    ) AS _rank
  FROM _loadstone."SHIPMENTS_JUDGED_${run_id}"
  WHERE _errors IS NULL
) AS ranked
WHERE _rank = 1;

-- Shared: ledger, register, forget
CREATE SCHEMA IF NOT EXISTS logistics;

CREATE TABLE IF NOT EXISTS logistics.parcels (
  shipment VARCHAR(20),
  order_id BIGINT COMMENT 'loadstone: bigint',
  updated TIMESTAMP_TZ(6),
  delivery_carrier VARCHAR,
  delivery_status VARCHAR,
  delivery_to_town VARCHAR,
  delivery_parcels_index BIGINT COMMENT 'loadstone: bigint',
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
  _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT COMMENT 'loadstone: bigint', _errors VARCHAR,
  _raw VARCHAR, _resolved_by VARCHAR
);

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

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
  shipment__text,
  order_id__text,
  updated__text,
  delivery_carrier__text,
  delivery_status__text,
  delivery_to_town__text,
  delivery_parcels_index__text,
  delivery_parcels_barcode__text,
  delivery_parcels_kg__text,
  '${run_id}', 'shipments', _file, _line, _raw, _errors
FROM _loadstone."SHIPMENTS_JUDGED_${run_id}"
WHERE _errors IS NOT NULL;

UPDATE logistics.parcels_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN ('${lot}');

-- The rows to write. The other good rows are superseded.
SELECT source._file_number AS file_number, COUNT(*) AS loaded
FROM _loadstone."SHIPMENTS_WINNERS_${run_id}" AS source
WHERE NOT EXISTS (
    SELECT 1
    FROM (
      SELECT source.shipment, source.delivery_parcels_barcode
      FROM _loadstone."SHIPMENTS_WINNERS_${run_id}" AS source
      JOIN logistics.parcels AS target
        ON target.shipment = source.shipment
      AND target.delivery_parcels_barcode = source.delivery_parcels_barcode
      WHERE CASE
          WHEN source.updated < target.updated OR (source.updated IS NULL AND target.updated IS NOT NULL)
          THEN 1
          ELSE 0
        END <> 0
    ) AS stale
    WHERE stale.shipment = source.shipment AND stale.delivery_parcels_barcode = source.delivery_parcels_barcode
  )
GROUP BY source._file_number;

-- Update the keys that the target has, and add the others.
MERGE INTO logistics.parcels AS target
USING _loadstone."SHIPMENTS_WINNERS_${run_id}" AS source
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
