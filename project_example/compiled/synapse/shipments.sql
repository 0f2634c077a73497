-- shipments, for synapse. Compiled by Loadstone from jobs/logistics/shipments.yml.
-- The carrier's tracking feed, with a row for each parcel.
-- Merges data/logistics/shipments_*.jsonl into logistics.parcels, by shipment, delivery_parcels_barcode.
-- Reads new and changed files.
-- Also takes the source's other columns, of which there are 9.
-- Bad rows go to logistics.parcels_rejects. A file fails above 40% rejected. The project is garden_shop.
-- Also set: flatten.explode ["delivery.parcels"], flatten.keep false, target.order_by ["updated"].
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as T-SQL has no temporary functions: see compile --expand.

-- Shared: land

CREATE TABLE [#shipments_judged_${run_id}] WITH (DISTRIBUTION = ROUND_ROBIN, HEAP) AS
WITH
-- Blank text is no document.
trimmed_delivery AS (
  SELECT *,
    _loadstone.trimmed(delivery__text) AS delivery__trimmed
  FROM [#shipments_landed_${run_id}]
),
-- Read delivery as JSON.
opened_delivery AS (
  SELECT *,
    _loadstone.json_document(delivery__trimmed) AS delivery__document
  FROM trimmed_delivery
),
-- Pick the values inside delivery.
picked_delivery AS (
  SELECT
    parent.*,
    leaf_1.value AS delivery_carrier__leaf,
    CASE leaf_1.type WHEN 1 THEN N'text' WHEN 2 THEN N'number' WHEN 3 THEN N'boolean' WHEN 4 THEN N'array' WHEN 5
      THEN N'object' END AS delivery_carrier__kind,
    leaf_2.value AS delivery_status__leaf,
    CASE leaf_2.type WHEN 1 THEN N'text' WHEN 2 THEN N'number' WHEN 3 THEN N'boolean' WHEN 4 THEN N'array' WHEN 5
      THEN N'object' END AS delivery_status__kind,
    leaf_3.value AS delivery_to_town__leaf,
    CASE leaf_3.type WHEN 1 THEN N'text' WHEN 2 THEN N'number' WHEN 3 THEN N'boolean' WHEN 4 THEN N'array' WHEN 5
      THEN N'object' END AS delivery_to_town__kind,
    CASE leaf_4.type WHEN 1 THEN N'text' WHEN 2 THEN N'number' WHEN 3 THEN N'boolean' WHEN 4 THEN N'array' WHEN 5
      THEN N'object' END AS delivery__kind,
    CASE leaf_5.type WHEN 1 THEN N'text' WHEN 2 THEN N'number' WHEN 3 THEN N'boolean' WHEN 4 THEN N'array' WHEN 5
      THEN N'object' END AS delivery_to__kind,
    CASE leaf_6.type WHEN 1 THEN N'text' WHEN 2 THEN N'number' WHEN 3 THEN N'boolean' WHEN 4 THEN N'array' WHEN 5
      THEN N'object' END AS delivery_parcels__kind
  FROM opened_delivery AS parent
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.delivery__document, N'$[0]')
    WHERE [key] = N'carrier' AND DATALENGTH([key]) = 14
  ) AS leaf_1
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.delivery__document, N'$[0]')
    WHERE [key] = N'status' AND DATALENGTH([key]) = 12
  ) AS leaf_2
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.delivery__document, N'$[0].to')
    WHERE [key] = N'town' AND DATALENGTH([key]) = 8
  ) AS leaf_3
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.delivery__document, N'$')
    WHERE [key] = N'0'
  ) AS leaf_4
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.delivery__document, N'$[0]')
    WHERE [key] = N'to' AND DATALENGTH([key]) = 4
  ) AS leaf_5
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.delivery__document, N'$[0]')
    WHERE [key] = N'parcels' AND DATALENGTH([key]) = 14
  ) AS leaf_6
),
-- A row for each element of delivery.parcels; a row with none stays.
exploded_parcels AS (
  SELECT
    parent.*,
    CASE
      WHEN element.type = 1
      THEN JSON_MODIFY(CAST(N'[]' AS NVARCHAR(MAX)), N'append $', element.value)
      ELSE N'[' + element.value + N']'
    END AS parcels__item,
    TRY_CAST(element.[key] AS BIGINT) AS parcels__position
  FROM picked_delivery AS parent
  OUTER APPLY OPENJSON(
    CASE
      WHEN JSON_QUERY(parent.delivery__document, N'$[0].parcels') LIKE N'[[]%'
      THEN JSON_QUERY(parent.delivery__document, N'$[0].parcels')
    END
  ) AS element
),
-- Pick the values inside delivery.parcels[*].
picked_each_parcels AS (
  SELECT
    parent.*,
    leaf_1.value AS delivery_parcels_barcode__leaf,
    CASE leaf_1.type WHEN 1 THEN N'text' WHEN 2 THEN N'number' WHEN 3 THEN N'boolean' WHEN 4 THEN N'array' WHEN 5
      THEN N'object' END AS delivery_parcels_barcode__kind,
    leaf_2.value AS delivery_parcels_kg__leaf,
    CASE leaf_2.type WHEN 1 THEN N'text' WHEN 2 THEN N'number' WHEN 3 THEN N'boolean' WHEN 4 THEN N'array' WHEN 5
      THEN N'object' END AS delivery_parcels_kg__kind,
    CASE leaf_3.type WHEN 1 THEN N'text' WHEN 2 THEN N'number' WHEN 3 THEN N'boolean' WHEN 4 THEN N'array' WHEN 5
      THEN N'object' END AS delivery_parcels_item__kind
  FROM exploded_parcels AS parent
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.parcels__item, N'$[0]')
    WHERE [key] = N'barcode' AND DATALENGTH([key]) = 14
  ) AS leaf_1
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.parcels__item, N'$[0]')
    WHERE [key] = N'kg' AND DATALENGTH([key]) = 4
  ) AS leaf_2
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.parcels__item, N'$')
    WHERE [key] = N'0'
  ) AS leaf_3
),
-- Each kind of value fills only its own column.
leaves AS (
  SELECT *,
    CASE WHEN delivery_carrier__kind IN (N'number', N'text', N'boolean')
      THEN delivery_carrier__leaf END AS delivery_carrier__picked,
    CASE WHEN delivery_status__kind IN (N'number', N'text', N'boolean')
      THEN delivery_status__leaf END AS delivery_status__picked,
    CASE WHEN delivery_to_town__kind IN (N'number', N'text', N'boolean')
      THEN delivery_to_town__leaf END AS delivery_to_town__picked,
    CASE
      WHEN delivery_parcels_barcode__kind IN (N'number', N'text', N'boolean')
      THEN delivery_parcels_barcode__leaf
    END AS delivery_parcels_barcode__picked,
    CASE WHEN delivery_parcels_kg__kind = N'number' THEN delivery_parcels_kg__leaf END AS delivery_parcels_kg__picked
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
    COALESCE(_loadstone.malformed(_problem), NULLIF(CONCAT_WS(CAST(N', ' AS NVARCHAR(MAX)),
      CASE WHEN delivery_carrier__kind IN (N'object', N'array')
        THEN _loadstone.failure(N'delivery_carrier', N'type',
          N'delivery.carrier is an object or array, where a single value was expected; raise '
          + N'flatten.sample, or list the column with type: variant') END,
      CASE WHEN delivery_status__kind IN (N'object', N'array')
        THEN _loadstone.failure(N'delivery_status', N'type',
          N'delivery.status is an object or array, where a single value was expected; raise '
          + N'flatten.sample, or list the column with type: variant') END,
      CASE WHEN delivery_to_town__kind IN (N'object', N'array')
        THEN _loadstone.failure(N'delivery_to_town', N'type',
          N'delivery.to.town is an object or array, where a single value was expected; raise '
          + N'flatten.sample, or list the column with type: variant') END,
      CASE WHEN delivery_parcels_barcode__kind IN (N'object', N'array')
        THEN _loadstone.failure(N'delivery_parcels_barcode', N'type',
          N'delivery.parcels[*].barcode is an object or array, where a single value was expected; '
          + N'raise flatten.sample, or list the column with type: variant') END,
      CASE WHEN delivery_parcels_kg__kind <> N'number'
        THEN _loadstone.failure(N'delivery_parcels_kg', N'type',
          N'delivery.parcels[*].kg is not a number; to take any single value, list the column with '
          + N'type: text') END,
      CASE WHEN delivery__kind <> N'object'
        THEN _loadstone.failure(N'delivery', N'type',
          N'delivery is not an object; for a column of its kind, raise flatten.sample') END,
      CASE WHEN delivery_to__kind <> N'object'
        THEN _loadstone.failure(N'delivery_to', N'type',
          N'delivery.to is not an object; for a column of its kind, raise flatten.sample') END,
      CASE WHEN delivery_parcels__kind <> N'array'
        THEN _loadstone.failure(N'delivery_parcels', N'type',
          N'delivery.parcels is not an array; for a column of its kind, raise flatten.sample') END,
      CASE WHEN delivery_parcels_item__kind <> N'object'
        THEN _loadstone.failure(N'delivery_parcels', N'type',
          N'delivery.parcels[*] is not an object; for a column of its kind, raise flatten.sample') END,
      CASE WHEN delivery__trimmed IS NOT NULL AND delivery__document IS NULL
        THEN _loadstone.failure(N'delivery', N'type', N'not valid JSON') END,
      CASE WHEN shipment__text IS NOT NULL AND shipment IS NULL THEN _loadstone.not_varchar_20(N'shipment') END,
      CASE WHEN order_id__trimmed IS NOT NULL AND order_id IS NULL THEN _loadstone.not_bigint(N'order_id') END,
      CASE WHEN updated__trimmed IS NOT NULL AND updated IS NULL THEN _loadstone.not_timestamptz(N'updated') END,
      CASE WHEN delivery_parcels_barcode__picked IS NOT NULL AND delivery_parcels_barcode IS NULL
        THEN _loadstone.not_varchar_20(N'delivery_parcels_barcode') END,
      CASE WHEN delivery_parcels_kg__picked IS NOT NULL AND delivery_parcels_kg IS NULL
        THEN _loadstone.not_double_exact(N'delivery_parcels_kg') END,
      CASE WHEN shipment__text IS NULL
        THEN _loadstone.failure(N'shipment', N'required', N'is empty, and a key cannot be') END,
      CASE WHEN delivery_parcels_barcode__picked IS NULL
        AND NOT (
          delivery_parcels_barcode__kind IS NOT NULL
          AND delivery_parcels_barcode__kind IN (N'object', N'array')
        )
        THEN _loadstone.failure(N'delivery_parcels_barcode', N'required', N'is empty, and a key cannot be') END
    ), N'')) AS _failures
  FROM converted
),
verdicts AS (SELECT *, N'[' + _failures + N']' AS _errors FROM checked)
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
  CASE WHEN _errors IS NOT NULL THEN CAST(parcels__position AS NVARCHAR(MAX)) END AS delivery_parcels_index__text,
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
  COUNT_BIG(*) AS [read],
  COUNT_BIG(CASE WHEN _errors IS NULL THEN 1 END) AS accepted,
  COUNT_BIG(CASE WHEN COALESCE(parcels__position, 0) = 0 THEN 1 END) AS records,
  COUNT_BIG(CASE WHEN _errors IS NOT NULL THEN 1 END) AS rejected
FROM [#shipments_judged_${run_id}]
GROUP BY _file_number;

-- The last good row of each key wins.
CREATE TABLE [#shipments_winners_${run_id}] WITH (DISTRIBUTION = ROUND_ROBIN, HEAP) AS
SELECT *
FROM (
  SELECT
    _file_number,
    shipment,
    order_id,
    updated,
    delivery_carrier,
    delivery_status,
    delivery_to_town,
    delivery_parcels_index,
    delivery_parcels_barcode,
    delivery_parcels_kg,
    ROW_NUMBER() OVER (
      PARTITION BY shipment COLLATE Latin1_General_100_BIN2, DATALENGTH(shipment),
        delivery_parcels_barcode COLLATE Latin1_General_100_BIN2, DATALENGTH(delivery_parcels_barcode)
      ORDER BY updated DESC, _file_number DESC, _line DESC, parcels__position DESC
    ) AS _rank
  FROM [#shipments_judged_${run_id}]
  WHERE _errors IS NULL
) AS ranked
WHERE _rank = 1;

-- Shared: ledger, register, forget
IF SCHEMA_ID(N'logistics') IS NULL EXEC(N'CREATE SCHEMA logistics');

-- Only where columns are made: note afresh the types that NVARCHAR does not tell.
DELETE FROM _loadstone.column_types WHERE table_name = N'logistics.parcels';

INSERT INTO _loadstone.column_types
SELECT N'logistics.parcels', N'shipment', N'varchar'
UNION ALL SELECT N'logistics.parcels', N'delivery_parcels_barcode', N'varchar';

IF OBJECT_ID(N'logistics.parcels') IS NULL
CREATE TABLE logistics.parcels (
  shipment NVARCHAR(40) NOT NULL,
  order_id BIGINT NULL,
  updated DATETIMEOFFSET(6) NULL,
  delivery_carrier NVARCHAR(MAX) NULL,
  delivery_status NVARCHAR(MAX) NULL,
  delivery_to_town NVARCHAR(MAX) NULL,
  delivery_parcels_index BIGINT NULL,
  delivery_parcels_barcode NVARCHAR(40) NOT NULL,
  delivery_parcels_kg FLOAT NULL
)
WITH (DISTRIBUTION = HASH(shipment), HEAP);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'logistics.parcels_rejects') IS NULL
CREATE TABLE logistics.parcels_rejects (
  shipment NVARCHAR(MAX) NULL,
  order_id NVARCHAR(MAX) NULL,
  updated NVARCHAR(MAX) NULL,
  delivery_carrier NVARCHAR(MAX) NULL,
  delivery_status NVARCHAR(MAX) NULL,
  delivery_to_town NVARCHAR(MAX) NULL,
  delivery_parcels_index NVARCHAR(MAX) NULL,
  delivery_parcels_barcode NVARCHAR(MAX) NULL,
  delivery_parcels_kg NVARCHAR(MAX) NULL,
  _run_id NVARCHAR(40) NOT NULL,
  _job NVARCHAR(800) NOT NULL,
  _file NVARCHAR(4000) NULL,
  _line BIGINT NULL,
  _errors NVARCHAR(MAX) NULL,
  _raw NVARCHAR(MAX) NULL,
  _resolved_by NVARCHAR(40) NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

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
  N'${run_id}', N'shipments', _file, _line, _raw, _errors
FROM [#shipments_judged_${run_id}]
WHERE _errors IS NOT NULL;

UPDATE logistics.parcels_rejects SET _resolved_by = N'${run_id}'
WHERE _resolved_by IS NULL
  AND _job + N' ' + _run_id + N' ' + COALESCE(_file, N'') COLLATE Latin1_General_100_BIN2 IN (N'${lot}');

-- The rows to write. The other good rows are superseded.
SELECT source._file_number AS file_number, COUNT_BIG(*) AS loaded
FROM [#shipments_winners_${run_id}] AS source
WHERE NOT EXISTS (
    SELECT 1
    FROM logistics.parcels AS target
    WHERE target.shipment = source.shipment COLLATE DATABASE_DEFAULT
      AND target.delivery_parcels_barcode = source.delivery_parcels_barcode COLLATE DATABASE_DEFAULT
      AND target.shipment COLLATE Latin1_General_100_BIN2 = source.shipment COLLATE Latin1_General_100_BIN2
      AND DATALENGTH(target.shipment) = DATALENGTH(source.shipment)
      AND target.delivery_parcels_barcode COLLATE Latin1_General_100_BIN2
        = source.delivery_parcels_barcode COLLATE Latin1_General_100_BIN2
      AND DATALENGTH(target.delivery_parcels_barcode) = DATALENGTH(source.delivery_parcels_barcode)
      AND CASE
        WHEN source.updated < target.updated OR (source.updated IS NULL AND target.updated IS NOT NULL)
        THEN 1
        ELSE 0
      END = 1
  )
GROUP BY source._file_number;

-- Update the keys that the target has, and add the others.
MERGE INTO logistics.parcels AS target
USING [#shipments_winners_${run_id}] AS source
  ON target.shipment = source.shipment COLLATE DATABASE_DEFAULT
  AND target.delivery_parcels_barcode = source.delivery_parcels_barcode COLLATE DATABASE_DEFAULT
  AND target.shipment COLLATE Latin1_General_100_BIN2 = source.shipment COLLATE Latin1_General_100_BIN2
  AND DATALENGTH(target.shipment) = DATALENGTH(source.shipment)
  AND target.delivery_parcels_barcode COLLATE Latin1_General_100_BIN2
    = source.delivery_parcels_barcode COLLATE Latin1_General_100_BIN2
  AND DATALENGTH(target.delivery_parcels_barcode) = DATALENGTH(source.delivery_parcels_barcode)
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
