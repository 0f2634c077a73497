-- products, for synapse. Compiled by Loadstone from jobs/catalog/products.yml.
-- The full catalogue. A product that leaves the file leaves the table.
-- Merges data/catalog/products.csv into catalog.products, by sku, and deletes the keys that it lacks.
-- Reads every file whenever the files or the job have changed.
-- Takes only the listed columns.
-- Bad rows go to catalog.products_rejects. A file fails above 40% rejected. The project is garden_shop.
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as T-SQL has no temporary functions: see compile --expand.

-- Shared: land

CREATE TABLE [#products_judged_${run_id}] WITH (DISTRIBUTION = ROUND_ROBIN, HEAP) AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _loadstone.as_varchar_12(article_no__text) AS sku,
    _loadstone.as_varchar_60(name__text) AS name,
    _loadstone.as_integer(supplier__text) AS supplier_id,
    _loadstone.as_decimal_10_2(cost__text) AS cost,
    _loadstone.as_decimal_10_2(price__text) AS price,
    _loadstone.as_varchar_3(currency__text) AS currency
  FROM [#products_landed_${run_id}]
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_loadstone.malformed(_problem), NULLIF(CONCAT_WS(CAST(N', ' AS NVARCHAR(MAX)),
      CASE WHEN article_no__text IS NOT NULL AND sku IS NULL THEN _loadstone.not_varchar_12(N'sku') END,
      CASE WHEN name__text IS NOT NULL AND name IS NULL THEN _loadstone.not_varchar_60(N'name') END,
      CASE WHEN supplier__text IS NOT NULL AND supplier_id IS NULL THEN _loadstone.not_integer(N'supplier_id') END,
      CASE WHEN cost__text IS NOT NULL AND cost IS NULL THEN _loadstone.not_decimal_10_2(N'cost') END,
      CASE WHEN price__text IS NOT NULL AND price IS NULL THEN _loadstone.not_decimal_10_2(N'price') END,
      CASE WHEN currency__text IS NOT NULL AND currency IS NULL THEN _loadstone.not_varchar_3(N'currency') END,
      CASE WHEN article_no__text IS NULL
        THEN _loadstone.failure(N'sku', N'required', N'is empty, and a key cannot be') END,
      CASE WHEN name__text IS NULL THEN _loadstone.failure(N'name', N'required', N'is empty, but required') END,
      CASE WHEN cost < 0 THEN _loadstone.failure(N'cost', N'range', N'below the min of 0') END,
      CASE WHEN price__text IS NULL THEN _loadstone.failure(N'price', N'required', N'is empty, but required') END,
      CASE WHEN NOT (
          currency COLLATE Latin1_General_100_BIN2 IN (N'EUR', N'GBP')
          AND currency COLLATE Latin1_General_100_BIN2 NOT LIKE N'% '
        )
        THEN _loadstone.failure(N'currency', N'accepted', N'not one of the accepted values: EUR, GBP') END,
      CASE WHEN NOT (price >= cost)
        AND NOT ((price__text IS NOT NULL AND price IS NULL) OR (cost__text IS NOT NULL AND cost IS NULL))
        THEN _loadstone.row_failure(N'check', N'fails the check sold_above_cost: price >= cost') END
    ), N'')) AS _failures,
    CASE
      WHEN _problem IS NOT NULL OR (article_no__text IS NOT NULL AND sku IS NULL)
      THEN N'a record''s key cannot be read, so `on_missing: delete` might delete its row'
    END AS _fatal
  FROM converted
),
verdicts AS (SELECT *, N'[' + _failures + N']' AS _errors FROM checked)
SELECT
  _file_number, _line, _fatal, _errors,
  CASE WHEN _errors IS NOT NULL THEN _file END AS _file, CASE WHEN _errors IS NOT NULL THEN _raw END AS _raw,
  sku, CASE WHEN _errors IS NOT NULL THEN article_no__text END AS sku__text,
  name, CASE WHEN _errors IS NOT NULL THEN name__text END AS name__text,
  supplier_id, CASE WHEN _errors IS NOT NULL THEN supplier__text END AS supplier_id__text,
  cost, CASE WHEN _errors IS NOT NULL THEN cost__text END AS cost__text,
  price, CASE WHEN _errors IS NOT NULL THEN price__text END AS price__text,
  currency, CASE WHEN _errors IS NOT NULL THEN currency__text END AS currency__text
FROM verdicts;

-- Shared: count_landed, count_verdicts_fatal

-- The last good row of each key wins.
CREATE TABLE [#products_winners_${run_id}] WITH (DISTRIBUTION = ROUND_ROBIN, HEAP) AS
SELECT *
FROM (
  SELECT
    _file_number, sku, name, supplier_id, cost, price, currency,
    ROW_NUMBER() OVER (
      PARTITION BY sku COLLATE Latin1_General_100_BIN2, DATALENGTH(sku)
      ORDER BY _file_number DESC, _line DESC
    ) AS _rank
  FROM [#products_judged_${run_id}]
  WHERE _errors IS NULL
) AS ranked
WHERE _rank = 1;

-- Shared: ledger, register, forget
IF SCHEMA_ID(N'catalog') IS NULL EXEC(N'CREATE SCHEMA catalog');

-- Only where columns are made: note afresh the types that NVARCHAR does not tell.
DELETE FROM _loadstone.column_types WHERE table_name = N'catalog.products';

INSERT INTO _loadstone.column_types
SELECT N'catalog.products', N'sku', N'varchar'
UNION ALL SELECT N'catalog.products', N'name', N'varchar'
UNION ALL SELECT N'catalog.products', N'currency', N'varchar';

IF OBJECT_ID(N'catalog.products') IS NULL
CREATE TABLE catalog.products (
  sku NVARCHAR(24) NOT NULL,
  name NVARCHAR(120) NULL,
  supplier_id INT NULL,
  cost DECIMAL(10, 2) NULL,
  price DECIMAL(10, 2) NULL,
  currency NVARCHAR(6) NULL
)
WITH (DISTRIBUTION = HASH(sku), CLUSTERED COLUMNSTORE INDEX);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'catalog.products_rejects') IS NULL
CREATE TABLE catalog.products_rejects (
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
INSERT INTO catalog.products_rejects (
  sku, name, supplier_id, cost, price, currency, _run_id, _job, _file, _line, _raw, _errors
)
SELECT
  sku__text,
  name__text,
  supplier_id__text,
  cost__text,
  price__text,
  currency__text,
  N'${run_id}', N'products', _file, _line, _raw, _errors
FROM [#products_judged_${run_id}]
WHERE _errors IS NOT NULL;

UPDATE catalog.products_rejects SET _resolved_by = N'${run_id}'
WHERE _resolved_by IS NULL
  AND _job + N' ' + _run_id + N' ' + COALESCE(_file, N'') COLLATE Latin1_General_100_BIN2 IN (N'${lot}');

-- Shared: count_winners

-- Delete the keys that the source lacks. A rejected row's key is not lacking.
DELETE FROM catalog.products
WHERE NOT EXISTS (
  SELECT 1
  FROM [#products_judged_${run_id}] AS source
  WHERE catalog.products.sku = source.sku COLLATE DATABASE_DEFAULT
    AND catalog.products.sku COLLATE Latin1_General_100_BIN2 = source.sku COLLATE Latin1_General_100_BIN2
    AND DATALENGTH(catalog.products.sku) = DATALENGTH(source.sku)
);

-- Update the keys that the target has, and add the others.
MERGE INTO catalog.products AS target
USING [#products_winners_${run_id}] AS source
  ON target.sku = source.sku COLLATE DATABASE_DEFAULT
  AND target.sku COLLATE Latin1_General_100_BIN2 = source.sku COLLATE Latin1_General_100_BIN2
  AND DATALENGTH(target.sku) = DATALENGTH(source.sku)
WHEN MATCHED THEN UPDATE SET
  name = source.name,
  supplier_id = source.supplier_id,
  cost = source.cost,
  price = source.price,
  currency = source.currency
WHEN NOT MATCHED THEN INSERT (sku, name, supplier_id, cost, price, currency)
VALUES (source.sku, source.name, source.supplier_id, source.cost, source.price, source.currency);

-- Shared: forget_files, record_files, record_load, record_run
COMMIT;
-- Shared: clean_up_keyed
