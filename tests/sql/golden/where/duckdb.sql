-- where, for duckdb. Compiled by Loadstone from jobs/where.yml.
-- Replaces the rows of shop.yearly that match its `where` with a query.
-- Reads every row.
-- Takes only the listed columns.
-- Bad rows go to shop.yearly_rejects. The project is site.
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.

-- Read the source as text, so that it is judged like a file.
CREATE TEMPORARY TABLE "where_landed_${run_id}" AS
SELECT
  CAST(year AS VARCHAR) AS year__text,
  CAST(amount AS VARCHAR) AS amount__text
FROM (
  with recent as (select year, amount from shop.sales where year >= 2020)
select year, sum(amount) as amount from recent group by year
) AS source_query;

CREATE TEMPORARY TABLE "where_judged_${run_id}" AS
WITH
-- Trim, and spell numbers with a point and no other mark.
tidied AS (
  SELECT *,
    _trimmed(year__text) AS year__trimmed,
    _trimmed(amount__text) AS amount__trimmed
  FROM "where_landed_${run_id}"
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _as_integer(year__trimmed) AS year,
    _as_decimal_18_2(amount__trimmed) AS amount
  FROM tidied
),
-- List every failure of each row.
checked AS (
  SELECT *,
    _listed(CONCAT(
      CASE WHEN year__trimmed IS NOT NULL AND year IS NULL THEN _not_integer('year') END,
      CASE WHEN amount__trimmed IS NOT NULL AND amount IS NULL THEN _not_decimal_18_2('amount') END,
      CASE WHEN CASE WHEN (year >= 2020) THEN 1 ELSE 0 END = 0 AND NOT (year__trimmed IS NOT NULL AND year IS NULL)
        THEN _row_failure('check', 'outside the rows that this job replaces, target.where: year >= 2020') END
    )) AS _failures
  FROM converted
),
verdicts AS (SELECT *, '[' || _failures || ']' AS _errors FROM checked)
SELECT
  _errors, year, amount,
  CASE WHEN _errors IS NOT NULL THEN [
    year__text, amount__text
  ] END AS _texts
FROM verdicts;

FROM _count_landed_of_table("where_landed_${run_id}");
FROM _count_verdicts_of_table("where_judged_${run_id}");
-- Shared: ledger

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Shared: register, forget
CREATE SCHEMA IF NOT EXISTS shop;

CREATE TABLE IF NOT EXISTS shop.yearly (
  year INTEGER,
  amount DECIMAL(18, 2)
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS shop.yearly_rejects (
  year VARCHAR,
  amount VARCHAR,
  _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR, _resolved_by VARCHAR
);

-- Shared: claim

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO shop.yearly_rejects (year, amount, _run_id, _job, _errors)
SELECT
  _texts[1], _texts[2],
  '${run_id}', 'where', _errors
FROM "where_judged_${run_id}"
WHERE _errors IS NOT NULL;

UPDATE shop.yearly_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN (VALUES ('${lot}'));

-- Delete the rows that this job replaces.
DELETE FROM shop.yearly
WHERE (year >= 2020);

-- Add the good rows.
INSERT INTO shop.yearly (year, amount)
SELECT source.year, source.amount FROM "where_judged_${run_id}" AS source WHERE source._errors IS NULL;

-- Shared: record_load, record_run
COMMIT;
-- Shared: clean_up_table
