-- repricing, for duckdb. Compiled by Loadstone from jobs/catalog/repricing.yml.
-- New prices from a German supplier. Columns that the file lacks keep their values.
-- Merges data/catalog/preise_*.csv into catalog.products, by sku.
-- Reads new and changed files, with decimal ",".
-- Also takes the target's other columns, of which there are 6.
-- Bad rows go to catalog.repricing_rejects. A file fails above 40% rejected. The project is garden_shop.
-- Also set: depends_on ["products"].
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.

-- The records as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY VIEW "repricing_landed_${run_id}" AS
SELECT
  CASE WHEN first_text IS NOT NULL THEN 0 END AS _file_number,
  '${file}' AS _file, CAST(2 AS BIGINT) AS _line, CAST(NULL AS VARCHAR) AS _raw, CAST(NULL AS VARCHAR) AS _problem,
  c1 AS sku__text,
  c2 AS cost__text,
  c3 AS price__text
FROM (
  SELECT
    file_index, COALESCE(UNPACK(_trimmed(COLUMNS('^c')))) AS first_text,
    _trimmed(COLUMNS('^c'))
  FROM _csv_fields(
    ['${file}'], separator := '${separator}', quote_mark := '"', skipped_lines := 1,
    fields := {c1: 'VARCHAR', c2: 'VARCHAR', c3: 'VARCHAR'}
  )
);

CREATE TEMPORARY TABLE "repricing_scanned_${run_id}" AS
WITH
-- Trim, and spell numbers with a point and no other mark.
tidied AS (
  SELECT *,
    _plain_number_comma_none(cost__text) AS cost__plain,
    _plain_number_comma_none(price__text) AS price__plain
  FROM "repricing_landed_${run_id}"
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    sku__text AS sku,
    _as_decimal_10_2(cost__plain) AS cost,
    _as_decimal_10_2(price__plain) AS price
  FROM tidied
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_malformed(_problem), _listed(CONCAT(
      CASE WHEN cost__text IS NOT NULL AND cost IS NULL
        THEN _failure('cost', 'type',
          'not a number that fits decimal(10,2) without rounding, where numbers look like 1234,5') END,
      CASE WHEN price__text IS NOT NULL AND price IS NULL
        THEN _failure('price', 'type',
          'not a number that fits decimal(10,2) without rounding, where numbers look like 1234,5') END,
      CASE WHEN sku IS NULL THEN _failure('sku', 'required', 'is empty, and a key cannot be') END
    ))) AS _failures
  FROM converted
),
verdicts AS (SELECT *, '[' || _failures || ']' AS _errors FROM checked)
SELECT
  _file_number, _line, _errors, sku, cost, price,
  CASE WHEN _errors IS NOT NULL THEN [
    _file, _raw, cost__text, price__text
  ] END AS _texts
FROM verdicts;

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "repricing_judged_${run_id}" AS
SELECT * REPLACE (_line + rowid AS _line) FROM "repricing_scanned_${run_id}" WHERE _file_number IS NOT NULL;

FROM _count_scanned("repricing_scanned_${run_id}");
FROM _count_verdicts("repricing_judged_${run_id}");

-- The last good row of each key wins.
CREATE TEMPORARY TABLE "repricing_winners_${run_id}" AS
SELECT * EXCLUDE (_errors, _line, _texts) FROM "repricing_judged_${run_id}" WHERE _errors IS NULL
QUALIFY ROW_NUMBER() OVER (PARTITION BY sku ORDER BY _file_number DESC, _line DESC) = 1;

-- Shared: ledger

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Shared: register
CREATE SCHEMA IF NOT EXISTS catalog;

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS catalog.repricing_rejects (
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
INSERT INTO catalog.repricing_rejects (sku, cost, price, _run_id, _job, _file, _line, _raw, _errors)
SELECT
  sku, _texts[3], _texts[4],
  '${run_id}', 'repricing', _texts[1], _line, _texts[2], _errors
FROM "repricing_judged_${run_id}"
WHERE _errors IS NOT NULL;

UPDATE catalog.repricing_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN (VALUES ('${lot}'));

FROM _count_winners("repricing_winners_${run_id}");

-- Update the keys that the target has, and add the others.
MERGE INTO catalog.products AS target
USING (SELECT * EXCLUDE (_file_number) FROM "repricing_winners_${run_id}") AS source
  ON target.sku = source.sku
WHEN MATCHED THEN UPDATE SET
  cost = source.cost,
  price = source.price
WHEN NOT MATCHED THEN INSERT BY NAME;

-- Shared: record_files, record_load, record_run
COMMIT;
-- Shared: clean_up_keyed
