-- repricing, for synapse. Compiled by Loadstone from jobs/catalog/repricing.yml.
-- New prices from a German supplier. Columns that the file lacks keep their values.
-- Merges data/catalog/preise_*.csv into catalog.products, by sku.
-- Reads new and changed files, with decimal ",".
-- Also takes the target's other columns, of which there are 6.
-- Bad rows go to catalog.repricing_rejects. A file fails above 40% rejected. The project is garden_shop.
-- Also set: depends_on ["products"].
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as T-SQL has no temporary functions: see compile --expand.

-- Shared: land

CREATE TABLE [#repricing_judged_${run_id}] WITH (DISTRIBUTION = ROUND_ROBIN, HEAP) AS
WITH
-- Trim, and spell numbers with a point and no other mark.
tidied AS (
  SELECT *,
    _loadstone.plain_number_comma_none(cost__text) AS cost__plain,
    _loadstone.plain_number_comma_none(price__text) AS price__plain
  FROM [#repricing_landed_${run_id}]
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _loadstone.as_varchar_12(sku__text) AS sku,
    _loadstone.as_decimal_10_2(cost__plain) AS cost,
    _loadstone.as_decimal_10_2(price__plain) AS price
  FROM tidied
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_loadstone.malformed(_problem), NULLIF(CONCAT_WS(CAST(N', ' AS NVARCHAR(MAX)),
      CASE WHEN sku__text IS NOT NULL AND sku IS NULL THEN _loadstone.not_varchar_12(N'sku') END,
      CASE WHEN cost__text IS NOT NULL AND cost IS NULL
        THEN _loadstone.failure(N'cost', N'type',
          N'not a number that fits decimal(10,2) without rounding, where numbers look like 1234,5') END,
      CASE WHEN price__text IS NOT NULL AND price IS NULL
        THEN _loadstone.failure(N'price', N'type',
          N'not a number that fits decimal(10,2) without rounding, where numbers look like 1234,5') END,
      CASE WHEN sku__text IS NULL THEN _loadstone.failure(N'sku', N'required', N'is empty, and a key cannot be') END
    ), N'')) AS _failures
  FROM converted
),
verdicts AS (SELECT *, N'[' + _failures + N']' AS _errors FROM checked)
SELECT
  _file_number, _line, _errors,
  CASE WHEN _errors IS NOT NULL THEN _file END AS _file, CASE WHEN _errors IS NOT NULL THEN _raw END AS _raw,
  sku, CASE WHEN _errors IS NOT NULL THEN sku__text END AS sku__text,
  cost, CASE WHEN _errors IS NOT NULL THEN cost__text END AS cost__text,
  price, CASE WHEN _errors IS NOT NULL THEN price__text END AS price__text
FROM verdicts;

-- Shared: count_landed, count_verdicts

-- The last good row of each key wins.
CREATE TABLE [#repricing_winners_${run_id}] WITH (DISTRIBUTION = ROUND_ROBIN, HEAP) AS
SELECT *
FROM (
  SELECT
    _file_number, sku, cost, price,
    ROW_NUMBER() OVER (
      PARTITION BY sku COLLATE Latin1_General_100_BIN2, DATALENGTH(sku)
      ORDER BY _file_number DESC, _line DESC
    ) AS _rank
  FROM [#repricing_judged_${run_id}]
  WHERE _errors IS NULL
) AS ranked
WHERE _rank = 1;

-- Shared: ledger, register
IF SCHEMA_ID(N'catalog') IS NULL EXEC(N'CREATE SCHEMA catalog');

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'catalog.repricing_rejects') IS NULL
CREATE TABLE catalog.repricing_rejects (
  sku NVARCHAR(MAX) NULL,
  name NVARCHAR(MAX) NULL,
  supplier_id NVARCHAR(MAX) NULL,
  cost NVARCHAR(MAX) NULL,
  price NVARCHAR(MAX) NULL,
  currency NVARCHAR(MAX) NULL,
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
INSERT INTO catalog.repricing_rejects (sku, cost, price, _run_id, _job, _file, _line, _raw, _errors)
SELECT
  sku__text,
  cost__text,
  price__text,
  N'${run_id}', N'repricing', _file, _line, _raw, _errors
FROM [#repricing_judged_${run_id}]
WHERE _errors IS NOT NULL;

UPDATE catalog.repricing_rejects SET _resolved_by = N'${run_id}'
WHERE _resolved_by IS NULL
  AND _job + N' ' + _run_id + N' ' + COALESCE(_file, N'') COLLATE Latin1_General_100_BIN2 IN (N'${lot}');

-- Shared: count_winners

-- Update the keys that the target has. MERGE cannot insert into this table.
UPDATE target SET
  cost = source.cost,
  price = source.price
FROM catalog.products AS target
JOIN [#repricing_winners_${run_id}] AS source
  ON target.sku = source.sku COLLATE DATABASE_DEFAULT
  AND target.sku COLLATE Latin1_General_100_BIN2 = source.sku COLLATE Latin1_General_100_BIN2
  AND DATALENGTH(target.sku) = DATALENGTH(source.sku);

-- Add the other keys.
INSERT INTO catalog.products (sku, cost, price)
SELECT source.sku, source.cost, source.price
FROM [#repricing_winners_${run_id}] AS source
WHERE NOT EXISTS (
    SELECT 1
    FROM catalog.products AS target
    WHERE target.sku = source.sku COLLATE DATABASE_DEFAULT
      AND target.sku COLLATE Latin1_General_100_BIN2 = source.sku COLLATE Latin1_General_100_BIN2
      AND DATALENGTH(target.sku) = DATALENGTH(source.sku)
  );

-- Shared: record_files, record_load, record_run
COMMIT;
-- Shared: clean_up_keyed
