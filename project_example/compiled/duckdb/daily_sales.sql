-- daily_sales, for duckdb. Compiled by Loadstone from jobs/sales/daily_sales.yml.
-- Units and revenue for each day and currency.
-- Replaces all rows of sales.daily_sales with a query.
-- Reads every row.
-- Takes only the listed columns.
-- Bad rows go to sales.daily_sales_rejects. The job fails above 40% rejected. The project is garden_shop.
-- Also set: depends_on ["old_orders", "orders", "products", "repricing"].
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.

-- Read the source as text, so that it is judged like a file.
CREATE TEMPORARY TABLE "daily_sales_landed_${run_id}" AS
SELECT
  CAST(ordered AS VARCHAR) AS ordered__text,
  currency AS currency__text,
  CAST(units AS VARCHAR) AS units__text,
  CAST(net AS VARCHAR) AS net__text
FROM (
  select o.ordered, p.currency, sum(o.quantity) as units, sum(o.quantity * p.price) as net
from sales.orders as o
join catalog.products as p on p.sku = o.sku
group by o.ordered, p.currency
) AS source_query;

CREATE TEMPORARY TABLE "daily_sales_judged_${run_id}" AS
WITH
-- Trim, and spell numbers with a point and no other mark.
tidied AS (
  SELECT *,
    _trimmed(ordered__text) AS ordered__trimmed,
    _trimmed(units__text) AS units__trimmed,
    _trimmed(net__text) AS net__trimmed
  FROM "daily_sales_landed_${run_id}"
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _as_date(ordered__trimmed) AS ordered,
    _as_varchar_3(currency__text) AS currency,
    _as_integer(units__trimmed) AS units,
    _as_decimal_12_2(net__trimmed) AS net
  FROM tidied
),
-- Compute as text, so that each result is checked like a value that was read.
computed_gross AS (
  SELECT *,
    CAST(ROUND(net * (100 + 20) * 0.01, 2) AS VARCHAR) AS gross__result
  FROM converted
),
-- Trim, and spell numbers with a point and no other mark.
tidied_0 AS (
  SELECT *,
    _trimmed(gross__result) AS gross__trimmed
  FROM computed_gross
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted_gross AS (
  SELECT *,
    _as_decimal_12_2(gross__trimmed) AS gross
  FROM tidied_0
),
-- List every failure of each row.
checked AS (
  SELECT *,
    _listed(CONCAT(
      CASE WHEN ordered__trimmed IS NOT NULL AND ordered IS NULL THEN _not_date('ordered') END,
      CASE WHEN currency__text IS NOT NULL AND currency IS NULL THEN _not_varchar_3('currency') END,
      CASE WHEN units__trimmed IS NOT NULL AND units IS NULL THEN _not_integer('units') END,
      CASE WHEN net__trimmed IS NOT NULL AND net IS NULL THEN _not_decimal_12_2('net') END,
      CASE WHEN gross__trimmed IS NOT NULL AND gross IS NULL AND NOT (net__trimmed IS NOT NULL AND net IS NULL)
        THEN _not_decimal_12_2('gross') END,
      CASE WHEN ordered__trimmed IS NULL THEN _failure('ordered', 'required', 'is empty, but required') END
    )) AS _failures
  FROM converted_gross
),
verdicts AS (SELECT *, '[' || _failures || ']' AS _errors FROM checked)
SELECT
  _errors, ordered, currency, units, net, gross,
  CASE WHEN _errors IS NOT NULL THEN [
    ordered__text, currency__text, units__text, net__text, gross__result
  ] END AS _texts
FROM verdicts;

FROM _count_landed_of_table("daily_sales_landed_${run_id}");
FROM _count_verdicts_of_table("daily_sales_judged_${run_id}");
-- Shared: ledger

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Shared: register, forget
CREATE SCHEMA IF NOT EXISTS sales;

CREATE TABLE IF NOT EXISTS sales.daily_sales (
  ordered DATE,
  currency VARCHAR(3),
  units INTEGER,
  net DECIMAL(12, 2),
  gross DECIMAL(12, 2)
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS sales.daily_sales_rejects (
  ordered VARCHAR,
  currency VARCHAR,
  units VARCHAR,
  net VARCHAR,
  gross VARCHAR,
  _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR, _resolved_by VARCHAR
);

-- Shared: claim

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO sales.daily_sales_rejects (ordered, currency, units, net, gross, _run_id, _job, _errors)
SELECT
  _texts[1], _texts[2], _texts[3], _texts[4], _texts[5],
  '${run_id}', 'daily_sales', _errors
FROM "daily_sales_judged_${run_id}"
WHERE _errors IS NOT NULL;

UPDATE sales.daily_sales_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN (VALUES ('${lot}'));

-- Empty the target.
DELETE FROM sales.daily_sales;

-- Add the good rows.
INSERT INTO sales.daily_sales (ordered, currency, units, net, gross)
SELECT source.ordered, source.currency, source.units, source.net, source.gross
FROM "daily_sales_judged_${run_id}" AS source
WHERE source._errors IS NULL;

-- Shared: record_load, record_run
COMMIT;
-- Shared: clean_up_table
