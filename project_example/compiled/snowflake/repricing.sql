-- repricing, for snowflake. Compiled by Loadstone from jobs/catalog/repricing.yml.
-- New prices from a German supplier. Columns that the file lacks keep their values.
-- Merges data/catalog/preise_*.csv into catalog.products, by sku.
-- Reads new and changed files, with decimal ",".
-- Also takes the target's other columns, of which there are 6.
-- Bad rows go to catalog.repricing_rejects. A file fails above 40% rejected. The project is garden_shop.
-- Also set: depends_on ["products"].
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as defining functions would need a grant: see compile --expand.

-- Shared: land

CREATE TEMPORARY TABLE _loadstone."REPRICING_JUDGED_${run_id}" AS
WITH
-- Trim, and spell numbers with a point and no other mark.
tidied AS (
  SELECT *,
    _loadstone.plain_number_comma_none(cost__text) AS cost__plain,
    _loadstone.plain_number_comma_none(price__text) AS price__plain
  FROM _loadstone."REPRICING_LANDED_${run_id}"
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
    COALESCE(_loadstone.malformed(_problem), NULLIF(ARRAY_TO_STRING(ARRAY_CONSTRUCT_COMPACT(
      CASE WHEN sku__text IS NOT NULL AND sku IS NULL THEN _loadstone.not_varchar_12('sku') END,
      CASE WHEN cost__text IS NOT NULL AND cost IS NULL
        THEN _loadstone.failure('cost', 'type',
          'not a number that fits decimal(10,2) without rounding, where numbers look like 1234,5') END,
      CASE WHEN price__text IS NOT NULL AND price IS NULL
        THEN _loadstone.failure('price', 'type',
          'not a number that fits decimal(10,2) without rounding, where numbers look like 1234,5') END,
      CASE WHEN sku__text IS NULL THEN _loadstone.failure('sku', 'required', 'is empty, and a key cannot be') END
    ), ', '), '')) AS _failures
  FROM converted
),
verdicts AS (SELECT *, '[' || _failures || ']' AS _errors FROM checked)
SELECT
  _file_number, _line, _errors,
  CASE WHEN _errors IS NOT NULL THEN _file END AS _file, CASE WHEN _errors IS NOT NULL THEN _raw END AS _raw,
  sku, CASE WHEN _errors IS NOT NULL THEN sku__text END AS sku__text,
  cost, CASE WHEN _errors IS NOT NULL THEN cost__text END AS cost__text,
  price, CASE WHEN _errors IS NOT NULL THEN price__text END AS price__text
FROM verdicts;

-- Shared: count_landed, count_verdicts

-- The last good row of each key wins.
CREATE TEMPORARY TABLE _loadstone."REPRICING_WINNERS_${run_id}" AS
SELECT *
FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY sku ORDER BY _file_number DESC, _line DESC) AS _rank
  FROM _loadstone."REPRICING_JUDGED_${run_id}"
  WHERE _errors IS NULL
) AS ranked
WHERE _rank = 1;

-- Shared: ledger, register
CREATE SCHEMA IF NOT EXISTS catalog;

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS catalog.repricing_rejects (
  sku VARCHAR,
  name VARCHAR,
  supplier_id VARCHAR,
  cost VARCHAR,
  price VARCHAR,
  currency VARCHAR,
  _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT COMMENT 'loadstone: bigint', _errors VARCHAR,
  _raw VARCHAR, _resolved_by VARCHAR
);

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Shared: claim

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO catalog.repricing_rejects (sku, cost, price, _run_id, _job, _file, _line, _raw, _errors)
SELECT
  sku__text,
  cost__text,
  price__text,
  '${run_id}', 'repricing', _file, _line, _raw, _errors
FROM _loadstone."REPRICING_JUDGED_${run_id}"
WHERE _errors IS NOT NULL;

UPDATE catalog.repricing_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN ('${lot}');

-- Shared: count_winners

-- Update the keys that the target has, and add the others.
MERGE INTO catalog.products AS target
USING _loadstone."REPRICING_WINNERS_${run_id}" AS source
  ON target.sku = source.sku
WHEN MATCHED THEN UPDATE SET
  cost = source.cost,
  price = source.price
WHEN NOT MATCHED THEN INSERT (sku, cost, price)
VALUES (source.sku, source.cost, source.price);

-- Shared: record_files, record_load, record_run
COMMIT;
-- Shared: clean_up_keyed
