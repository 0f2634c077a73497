-- stock, for synapse. Compiled by Loadstone from jobs/logistics/stock.yml.
-- Stock counts. A file replaces the rows of the depots that it holds.
-- Replaces each depot of logistics.stock that occurs in data/logistics/stock_*.csv.
-- Reads every file whenever the files or the job have changed.
-- Also takes the source's other columns, unchecked, of which there are 2.
-- Bad rows go to logistics.stock_rejects. A file fails above 40% rejected. The project is garden_shop.
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as T-SQL has no temporary functions: see compile --expand.

-- Shared: land

CREATE TABLE [#stock_judged_${run_id}] WITH (DISTRIBUTION = ROUND_ROBIN, HEAP) AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _loadstone.as_varchar_20(depot__text) AS depot,
    _loadstone.as_varchar_12(sku__text) AS sku,
    _loadstone.as_integer(on_hand__text) AS on_hand,
    _loadstone.as_date(last_counted__text) AS last_counted
  FROM [#stock_landed_${run_id}]
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_loadstone.malformed(_problem), NULLIF(CONCAT_WS(CAST(N', ' AS NVARCHAR(MAX)),
      CASE WHEN depot__text IS NOT NULL AND depot IS NULL THEN _loadstone.not_varchar_20(N'depot') END,
      CASE WHEN on_hand__text IS NOT NULL AND on_hand IS NULL THEN _loadstone.not_integer(N'on_hand') END,
      CASE WHEN depot__text IS NULL THEN _loadstone.failure(N'depot', N'required', N'is empty, but required') END,
      CASE WHEN on_hand < 0 THEN _loadstone.failure(N'on_hand', N'range', N'below the min of 0') END
    ), N'')) AS _failures,
    CASE
      WHEN (sku__text IS NOT NULL AND sku IS NULL) OR (last_counted__text IS NOT NULL AND last_counted IS NULL)
      THEN 1
      ELSE 0
    END AS _nulled
  FROM converted
),
verdicts AS (SELECT *, N'[' + _failures + N']' AS _errors FROM checked)
SELECT
  _file_number, _line, _nulled, _errors,
  CASE WHEN _errors IS NOT NULL THEN _file END AS _file, CASE WHEN _errors IS NOT NULL THEN _raw END AS _raw,
  depot, CASE WHEN _errors IS NOT NULL THEN depot__text END AS depot__text,
  sku, CASE WHEN _errors IS NOT NULL THEN sku__text END AS sku__text,
  on_hand, CASE WHEN _errors IS NOT NULL THEN on_hand__text END AS on_hand__text,
  last_counted, CASE WHEN _errors IS NOT NULL THEN last_counted__text END AS last_counted__text
FROM verdicts;

-- Shared: count_landed, count_verdicts_nulled, ledger, register, forget
IF SCHEMA_ID(N'logistics') IS NULL EXEC(N'CREATE SCHEMA logistics');

-- Only where columns are made: note afresh the types that NVARCHAR does not tell.
DELETE FROM _loadstone.column_types WHERE table_name = N'logistics.stock';

INSERT INTO _loadstone.column_types
SELECT N'logistics.stock', N'depot', N'varchar'
UNION ALL SELECT N'logistics.stock', N'sku', N'varchar';

IF OBJECT_ID(N'logistics.stock') IS NULL
CREATE TABLE logistics.stock (
  depot NVARCHAR(40) NULL,
  sku NVARCHAR(24) NULL,
  on_hand INT NULL,
  last_counted DATE NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'logistics.stock_rejects') IS NULL
CREATE TABLE logistics.stock_rejects (
  depot NVARCHAR(MAX) NULL,
  sku NVARCHAR(MAX) NULL,
  on_hand NVARCHAR(MAX) NULL,
  last_counted NVARCHAR(MAX) NULL,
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
INSERT INTO logistics.stock_rejects (
  depot, sku, on_hand, last_counted, _run_id, _job, _file, _line, _raw, _errors
)
SELECT
  depot__text,
  sku__text,
  on_hand__text,
  last_counted__text,
  N'${run_id}', N'stock', _file, _line, _raw, _errors
FROM [#stock_judged_${run_id}]
WHERE _errors IS NOT NULL;

UPDATE logistics.stock_rejects SET _resolved_by = N'${run_id}'
WHERE _resolved_by IS NULL
  AND _job + N' ' + _run_id + N' ' + COALESCE(_file, N'') COLLATE Latin1_General_100_BIN2 IN (N'${lot}');

-- Empty only the partitions that occur among the good rows.
DELETE FROM logistics.stock
WHERE EXISTS (
  SELECT 1
  FROM (
    SELECT source.depot AS depot FROM [#stock_judged_${run_id}] AS source WHERE source._errors IS NULL
  ) AS partitions
  WHERE (
      logistics.stock.depot COLLATE Latin1_General_100_BIN2 = partitions.depot COLLATE Latin1_General_100_BIN2
      AND DATALENGTH(logistics.stock.depot) = DATALENGTH(partitions.depot)
    )
    OR (logistics.stock.depot IS NULL AND partitions.depot IS NULL)
);

-- Add the good rows.
INSERT INTO logistics.stock (depot, sku, on_hand, last_counted)
SELECT source.depot, source.sku, source.on_hand, source.last_counted
FROM [#stock_judged_${run_id}] AS source
WHERE source._errors IS NULL;

-- Shared: forget_files, record_files, record_load, record_run
COMMIT;
-- Shared: clean_up
