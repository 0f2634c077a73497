-- products, for duckdb. Compiled by Loadstone from jobs/catalog/products.yml.
-- The full catalogue. A product that leaves the file leaves the table.
-- Merges data/catalog/products.csv into catalog.products, by sku, and deletes the keys that it lacks.
-- Reads every file whenever the files or the job have changed.
-- Takes only the listed columns.
-- Bad rows go to catalog.products_rejects. A file fails above 40% rejected. The project is garden_shop.
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.

-- The records as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY VIEW "products_landed_${run_id}" AS
SELECT
  CASE WHEN first_text IS NOT NULL THEN 0 END AS _file_number,
  '${file}' AS _file, CAST(2 AS BIGINT) AS _line, CAST(NULL AS VARCHAR) AS _raw, CAST(NULL AS VARCHAR) AS _problem,
  c1 AS article_no__text,
  c2 AS name__text,
  c3 AS supplier__text,
  c4 AS cost__text,
  c5 AS price__text,
  c6 AS currency__text
FROM (
  SELECT
    file_index, COALESCE(UNPACK(_trimmed(COLUMNS('^c')))) AS first_text,
    _trimmed(COLUMNS('^c'))
  FROM _csv_fields(
    ['${file}'], separator := '${separator}', quote_mark := '"', skipped_lines := 1,
    fields := {c1: 'VARCHAR', c2: 'VARCHAR', c3: 'VARCHAR', c4: 'VARCHAR', c5: 'VARCHAR', c6: 'VARCHAR',
      c7: 'VARCHAR'}
  )
);

CREATE TEMPORARY TABLE "products_scanned_${run_id}" AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _as_varchar_12(article_no__text) AS sku,
    _as_varchar_60(name__text) AS name,
    _as_integer(supplier__text) AS supplier_id,
    _as_decimal_10_2(cost__text) AS cost,
    _as_decimal_10_2(price__text) AS price,
    _as_varchar_3(currency__text) AS currency
  FROM "products_landed_${run_id}"
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_malformed(_problem), _listed(CONCAT(
      CASE WHEN article_no__text IS NOT NULL AND sku IS NULL THEN _not_varchar_12('sku') END,
      CASE WHEN name__text IS NOT NULL AND name IS NULL THEN _not_varchar_60('name') END,
      CASE WHEN supplier__text IS NOT NULL AND supplier_id IS NULL THEN _not_integer('supplier_id') END,
      CASE WHEN cost__text IS NOT NULL AND cost IS NULL THEN _not_decimal_10_2('cost') END,
      CASE WHEN price__text IS NOT NULL AND price IS NULL THEN _not_decimal_10_2('price') END,
      CASE WHEN currency__text IS NOT NULL AND currency IS NULL THEN _not_varchar_3('currency') END,
      CASE WHEN article_no__text IS NULL THEN _failure('sku', 'required', 'is empty, and a key cannot be') END,
      CASE WHEN name__text IS NULL THEN _failure('name', 'required', 'is empty, but required') END,
      CASE WHEN cost < 0 THEN _failure('cost', 'range', 'below the min of 0') END,
      CASE WHEN price__text IS NULL THEN _failure('price', 'required', 'is empty, but required') END,
      CASE WHEN currency NOT IN ('EUR', 'GBP')
        THEN _failure('currency', 'accepted', 'not one of the accepted values: EUR, GBP') END,
      CASE WHEN NOT (price >= cost)
        AND NOT ((price__text IS NOT NULL AND price IS NULL) OR (cost__text IS NOT NULL AND cost IS NULL))
        THEN _row_failure('check', 'fails the check sold_above_cost: price >= cost') END
    ))) AS _failures,
    CASE
      WHEN _problem IS NOT NULL OR (article_no__text IS NOT NULL AND sku IS NULL)
      THEN 'a record''s key cannot be read, so `on_missing: delete` might delete its row'
    END AS _fatal
  FROM converted
),
verdicts AS (SELECT *, '[' || _failures || ']' AS _errors FROM checked)
SELECT
  _file_number, _line, _fatal, _errors, sku, name, supplier_id, cost, price, currency,
  CASE WHEN _errors IS NOT NULL THEN [
    _file, _raw, article_no__text, name__text, supplier__text, cost__text, price__text, currency__text
  ] END AS _texts
FROM verdicts;

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "products_judged_${run_id}" AS
SELECT * REPLACE (_line + rowid AS _line) FROM "products_scanned_${run_id}" WHERE _file_number IS NOT NULL;

FROM _count_scanned("products_scanned_${run_id}");
FROM _count_verdicts_fatal("products_judged_${run_id}");

-- The last good row of each key wins.
CREATE TEMPORARY TABLE "products_winners_${run_id}" AS
SELECT * EXCLUDE (_errors, _line, _texts) FROM "products_judged_${run_id}" WHERE _errors IS NULL
QUALIFY ROW_NUMBER() OVER (PARTITION BY sku ORDER BY _file_number DESC, _line DESC) = 1;

-- Shared: ledger

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Shared: register, forget
CREATE SCHEMA IF NOT EXISTS catalog;

CREATE TABLE IF NOT EXISTS catalog.products (
  sku VARCHAR(12),
  name VARCHAR(60),
  supplier_id INTEGER,
  cost DECIMAL(10, 2),
  price DECIMAL(10, 2),
  currency VARCHAR(3)
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS catalog.products_rejects (
  sku VARCHAR,
  name VARCHAR,
  supplier_id VARCHAR,
  cost VARCHAR,
  price VARCHAR,
  currency VARCHAR,
  _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR, _resolved_by VARCHAR
);

-- Shared: claim

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO catalog.products_rejects (
  sku, name, supplier_id, cost, price, currency, _run_id, _job, _file, _line, _raw, _errors
)
SELECT
  _texts[3], _texts[4], _texts[5], _texts[6], _texts[7], _texts[8],
  '${run_id}', 'products', _texts[1], _line, _texts[2], _errors
FROM "products_judged_${run_id}"
WHERE _errors IS NOT NULL;

UPDATE catalog.products_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN (VALUES ('${lot}'));

FROM _count_winners("products_winners_${run_id}");

-- Delete the keys that the source lacks. A rejected row's key is not lacking.
DELETE FROM catalog.products AS target
WHERE NOT EXISTS (SELECT 1 FROM "products_judged_${run_id}" AS source WHERE target.sku = source.sku);

-- Update the keys that the target has, and add the others.
MERGE INTO catalog.products AS target
USING "products_winners_${run_id}" AS source
  ON target.sku = source.sku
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
