-- where, for spark. Compiled by Loadstone from jobs/where.yml.
-- Replaces the rows of shop.yearly that match its `where` with a query.
-- Reads every row.
-- Takes only the listed columns.
-- Bad rows go to shop.yearly_rejects. The project is site.
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as not every Spark has SQL functions: see compile --expand.

CREATE SCHEMA IF NOT EXISTS _loadstone;

-- Read the source as text, so that it is judged like a file.
CREATE TABLE _loadstone.`where_landed_${run_id}` USING PARQUET AS
SELECT
  CAST(year AS STRING) AS year__text,
  CAST(amount AS STRING) AS amount__text
FROM (
  WITH recent AS (
    SELECT
      year,
      amount
    FROM shop.sales
    WHERE
      year >= 2020
  )
  SELECT
    year,
    SUM(amount) AS amount
  FROM recent
  GROUP BY
    year
) AS source_query;

CREATE TABLE _loadstone.`where_judged_${run_id}` USING PARQUET AS
WITH
-- Trim, and spell numbers with a point and no other mark.
tidied AS (
  SELECT *,
    _trimmed(year__text) AS year__trimmed,
    _trimmed(amount__text) AS amount__trimmed
  FROM _loadstone.`where_landed_${run_id}`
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
    NULLIF(CONCAT_WS(', ',
      CASE WHEN year__trimmed IS NOT NULL AND year IS NULL THEN _not_integer('year') END,
      CASE WHEN amount__trimmed IS NOT NULL AND amount IS NULL THEN _not_decimal_18_2('amount') END,
      CASE WHEN CASE WHEN (year >= 2020) THEN 1 ELSE 0 END = 0 AND NOT (year__trimmed IS NOT NULL AND year IS NULL)
        THEN _row_failure('check', 'outside the rows that this job replaces, target.where: year >= 2020') END
    ), '') AS _failures
  FROM converted
),
verdicts AS (SELECT *, '[' || _failures || ']' AS _errors FROM checked)
SELECT
  _errors,
  year, CASE WHEN _errors IS NOT NULL THEN year__text END AS year__text,
  amount, CASE WHEN _errors IS NOT NULL THEN amount__text END AS amount__text
FROM verdicts;

-- Shared: count_landed_of_table, count_verdicts_of_table, lock, ledger, check_version, forget
CREATE SCHEMA IF NOT EXISTS shop;

CREATE TABLE IF NOT EXISTS shop.yearly (
  year INT,
  amount DECIMAL(18, 2)
)
USING DELTA;

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS shop.yearly_rejects (
  year STRING,
  amount STRING,
  _run_id STRING, _job STRING, _file STRING, _line BIGINT, _errors STRING, _raw STRING, _resolved_by STRING
)
USING DELTA;

-- Spark reports no rows written, so count the target's.
SELECT COUNT(*) AS rows FROM shop.yearly AS target;

-- The rows that must stay.
SELECT COUNT(*) AS rows FROM shop.yearly AS target WHERE CASE WHEN (year >= 2020) THEN 1 ELSE 0 END = 0;

-- Shared: record_intent

-- Replace the rows that match.
INSERT INTO shop.yearly
REPLACE WHERE (year >= 2020)
SELECT source.year AS year, source.amount AS amount
FROM _loadstone.`where_judged_${run_id}` AS source
WHERE source._errors IS NULL;

-- Spark reports no rows written, so count the target's.
SELECT COUNT(*) AS rows FROM shop.yearly AS target;

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO shop.yearly_rejects (year, amount, _run_id, _job, _errors)
SELECT
  year__text,
  amount__text,
  '${run_id}', 'where', _errors
FROM _loadstone.`where_judged_${run_id}`
WHERE _errors IS NOT NULL;

UPDATE shop.yearly_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN ('${lot}');

-- The reject table must have taken each of those rows.
SELECT COUNT(*) AS rows FROM shop.yearly_rejects WHERE _run_id = '${run_id}' AND _job = 'where';

-- Shared: record_load, claim, record_run, drop_intent, unlock, clean_up_table
