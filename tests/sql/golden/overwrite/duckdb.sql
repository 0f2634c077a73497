-- overwrite, for duckdb. Compiled by Loadstone from jobs/overwrite.yml.
-- A whole table, with a guessed double and hooks.
-- Replaces all rows of shop.rates with rates.csv.
-- Reads every file whenever the files or the job have changed.
-- Also takes the source's other columns, of which there are 2.
-- Bad rows go to shop.rates_rejects. The project is site.
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.

-- pre_sql, before reading.
delete from shop.audit where day < current_date;

-- The records as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY VIEW "overwrite_landed_${run_id}" AS
SELECT
  CASE WHEN first_text IS NOT NULL THEN 0 END AS _file_number,
  '${file}' AS _file, CAST(2 AS BIGINT) AS _line, CAST(NULL AS VARCHAR) AS _raw, CAST(NULL AS VARCHAR) AS _problem,
  c1 AS currency__text,
  c2 AS rate__text
FROM (
  SELECT
    file_index, COALESCE(UNPACK(_trimmed(COLUMNS('^c')))) AS first_text,
    _trimmed(COLUMNS('^c'))
  FROM _csv_fields(
    ['${file}'], separator := '${separator}', quote_mark := '"', skipped_lines := 1,
    fields := {c1: 'VARCHAR', c2: 'VARCHAR'}
  )
);

CREATE TEMPORARY TABLE "overwrite_scanned_${run_id}" AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    currency__text AS currency,
    _as_double_exact_guessed_38be26(rate__text) AS rate
  FROM "overwrite_landed_${run_id}"
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_malformed(_problem), CASE WHEN rate__text IS NOT NULL AND rate IS NULL
      THEN _not_double_exact_guessed_38be26('rate') END) AS _failures
  FROM converted
),
verdicts AS (SELECT *, '[' || _failures || ']' AS _errors FROM checked)
SELECT
  _file_number, _line, _errors, currency, rate,
  CASE WHEN _errors IS NOT NULL THEN [
    _file, _raw, rate__text
  ] END AS _texts
FROM verdicts;

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "overwrite_judged_${run_id}" AS
SELECT * REPLACE (_line + rowid AS _line) FROM "overwrite_scanned_${run_id}" WHERE _file_number IS NOT NULL;

FROM _count_scanned("overwrite_scanned_${run_id}");
FROM _count_verdicts("overwrite_judged_${run_id}");
-- Shared: ledger

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Shared: register, forget
CREATE SCHEMA IF NOT EXISTS shop;

CREATE TABLE IF NOT EXISTS shop.rates (
  currency VARCHAR,
  rate DOUBLE
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS shop.rates_rejects (
  currency VARCHAR,
  rate VARCHAR,
  _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR, _resolved_by VARCHAR
);

-- Shared: claim

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO shop.rates_rejects (currency, rate, _run_id, _job, _file, _line, _raw, _errors)
SELECT
  currency, _texts[3],
  '${run_id}', 'overwrite', _texts[1], _line, _texts[2], _errors
FROM "overwrite_judged_${run_id}"
WHERE _errors IS NOT NULL;

UPDATE shop.rates_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN (VALUES ('${lot}'));

-- Empty the target.
DELETE FROM shop.rates;

-- Add the good rows.
INSERT INTO shop.rates (currency, rate)
SELECT source.currency, source.rate FROM "overwrite_judged_${run_id}" AS source WHERE source._errors IS NULL;

-- Shared: forget_files, record_files, owe_post_sql, record_load, record_run
COMMIT;
-- Shared: clean_up

-- post_sql, after the commit.
insert into shop.audit (day) select current_date;

-- Shared: settle_post_sql
