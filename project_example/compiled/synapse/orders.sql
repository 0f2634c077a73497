-- orders, for synapse. Compiled by Loadstone from jobs/sales/orders.yml.
-- The web shop's daily orders. Each file loads once.
-- Appends data/orders/orders_*.csv to sales.orders.
-- Reads each file once.
-- Also takes the source's other columns, of which there are 3.
-- Bad rows go to sales.orders_rejects. A file fails above 40% rejected. The project is garden_shop.
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as T-SQL has no temporary functions: see compile --expand.

-- Shared: land

CREATE TABLE [#orders_judged_${run_id}] WITH (DISTRIBUTION = ROUND_ROBIN, HEAP) AS
WITH
-- Rule 2 of source.rules: replace on sku.
source_rule_2 AS (
  SELECT *,
    REPLACE(sku__text COLLATE Latin1_General_100_BIN2, N' ', N'-') COLLATE DATABASE_DEFAULT AS sku__replace
  FROM [#orders_landed_${run_id}]
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _loadstone.as_bigint(order_id__text) AS order_id,
    _loadstone.as_date_d_m_y(ordered__text) /* %d/%m/%Y */ AS ordered,
    _loadstone.as_varchar_12(sku__replace) AS sku,
    _loadstone.as_integer(quantity__text) AS quantity,
    _loadstone.as_varchar_10(postcode__text) AS postcode,
    _loadstone.as_varchar_10(channel__text) AS channel
  FROM source_rule_2
),
-- Mark the rows to leave out. One that cannot be decided for a bad value is rejected instead.
filtered AS (
  SELECT *,
    CASE
      WHEN _problem IS NOT NULL
      THEN 0
      WHEN (channel__text COLLATE Latin1_General_100_BIN2 + N'.' = N'test.')
      THEN 1
      ELSE 0
    END AS _filtered
  FROM converted
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_loadstone.malformed(_problem), NULLIF(CONCAT_WS(CAST(N', ' AS NVARCHAR(MAX)),
      CASE WHEN order_id__text IS NOT NULL AND order_id IS NULL THEN _loadstone.not_bigint(N'order_id') END,
      CASE WHEN ordered__text IS NOT NULL AND ordered IS NULL THEN _loadstone.not_date_d_m_y(N'ordered') END,
      CASE WHEN sku__replace IS NOT NULL AND sku IS NULL THEN _loadstone.not_varchar_12(N'sku') END,
      CASE WHEN quantity__text IS NOT NULL AND quantity IS NULL THEN _loadstone.not_integer(N'quantity') END,
      CASE WHEN postcode__text IS NOT NULL AND postcode IS NULL THEN _loadstone.not_varchar_10(N'postcode') END,
      CASE WHEN channel__text IS NOT NULL AND channel IS NULL THEN _loadstone.not_varchar_10(N'channel') END,
      CASE WHEN order_id__text IS NULL
        THEN _loadstone.failure(N'order_id', N'required', N'is empty, but required') END,
      CASE WHEN quantity < 1 THEN _loadstone.failure(N'quantity', N'range', N'below the min of 1') END
    ), N'')) AS _failures,
    CASE WHEN _problem IS NULL THEN CASE WHEN postcode__text IS NULL
      THEN _loadstone.failure(N'postcode', N'required', N'is empty, but required') END END AS _warnings
  FROM filtered
),
verdicts AS (
  SELECT
    *,
    CASE
      WHEN _filtered = 0
      THEN N'[' + NULLIF(CONCAT_WS(CAST(N', ' AS NVARCHAR(MAX)),
        _failures,
        _warnings
      ), N'') + N']'
    END AS _errors,
    CASE WHEN _failures IS NOT NULL AND _filtered = 0 THEN 1 ELSE 0 END AS _rejected
  FROM checked
)
SELECT
  _file_number, _line, _filtered, _errors, _rejected,
  CASE WHEN _errors IS NOT NULL THEN _file END AS _file, CASE WHEN _errors IS NOT NULL THEN _raw END AS _raw,
  order_id, CASE WHEN _errors IS NOT NULL THEN order_id__text END AS order_id__text,
  ordered, CASE WHEN _errors IS NOT NULL THEN ordered__text END AS ordered__text,
  sku, CASE WHEN _errors IS NOT NULL THEN sku__replace END AS sku__text,
  quantity, CASE WHEN _errors IS NOT NULL THEN quantity__text END AS quantity__text,
  postcode, CASE WHEN _errors IS NOT NULL THEN postcode__text END AS postcode__text,
  channel, CASE WHEN _errors IS NOT NULL THEN channel__text END AS channel__text
FROM verdicts;

-- Shared: count_landed, count_verdicts_flagged_filtered, ledger, register, forget
IF SCHEMA_ID(N'sales') IS NULL EXEC(N'CREATE SCHEMA sales');

-- Only where columns are made: note afresh the types that NVARCHAR does not tell.
DELETE FROM _loadstone.column_types WHERE table_name = N'sales.orders';

INSERT INTO _loadstone.column_types
SELECT N'sales.orders', N'sku', N'varchar'
UNION ALL SELECT N'sales.orders', N'postcode', N'varchar'
UNION ALL SELECT N'sales.orders', N'channel', N'varchar';

IF OBJECT_ID(N'sales.orders') IS NULL
CREATE TABLE sales.orders (
  order_id BIGINT NULL,
  ordered DATE NULL,
  sku NVARCHAR(24) NULL,
  quantity INT NULL,
  postcode NVARCHAR(20) NULL,
  channel NVARCHAR(20) NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'sales.orders_rejects') IS NULL
CREATE TABLE sales.orders_rejects (
  order_id NVARCHAR(MAX) NULL,
  ordered NVARCHAR(MAX) NULL,
  sku NVARCHAR(MAX) NULL,
  quantity NVARCHAR(MAX) NULL,
  postcode NVARCHAR(MAX) NULL,
  channel NVARCHAR(MAX) NULL,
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
INSERT INTO sales.orders_rejects (
  order_id, ordered, sku, quantity, postcode, channel, _run_id, _job, _file, _line, _raw, _errors, _resolved_by
)
SELECT
  order_id__text,
  ordered__text,
  sku__text,
  quantity__text,
  postcode__text,
  channel__text,
  N'${run_id}', N'orders', _file, _line, _raw, _errors,
  CASE WHEN _rejected = 0 AND _filtered = 0 THEN N'${run_id}' END
FROM [#orders_judged_${run_id}]
WHERE _errors IS NOT NULL;

UPDATE sales.orders_rejects SET _resolved_by = N'${run_id}'
WHERE _resolved_by IS NULL
  AND _job + N' ' + _run_id + N' ' + COALESCE(_file, N'') COLLATE Latin1_General_100_BIN2 IN (N'${lot}');

-- Add the good rows.
INSERT INTO sales.orders (order_id, ordered, sku, quantity, postcode, channel)
SELECT source.order_id, source.ordered, source.sku, source.quantity, source.postcode, source.channel
FROM [#orders_judged_${run_id}] AS source
WHERE source._rejected = 0 AND source._filtered = 0;

-- Shared: record_files, record_load, record_run
COMMIT;
-- Shared: clean_up
