-- returns, for duckdb. Compiled by Loadstone from jobs/sales/returns.json.
-- Appends data/portal/returns.json to sales.returns.
-- Reads each file once, with records "data".
-- Takes only the listed columns.
-- Bad rows go to sales.returns_rejects. A file fails above 40% rejected. The project is garden_shop.
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.

-- The records as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY VIEW "returns_landed_${run_id}" AS
SELECT
  CAST(cells[1] AS INTEGER) AS _file_number,
  '${file}' AS _file, CAST(cells[2] AS BIGINT) AS _line, cells[3] AS _raw, cells[4] AS _problem,
  cells[5] AS order__text,
  cells[6] AS day__text,
  cells[7] AS reason__text
FROM read_json(
  ['${staged_part}'],
  columns = {cells: 'VARCHAR[]'}, format = 'newline_delimited', records = false,
  maximum_object_size = 1048576, hive_partitioning = false
)
UNION ALL
SELECT
  CASE
    WHEN COALESCE(CAST(c1 AS VARCHAR), CAST(c2 AS VARCHAR), CAST(c3 AS VARCHAR)) IS NOT NULL
    THEN 0
  END AS _file_number,
  '${file}' AS _file, CAST(1 AS BIGINT) AS _line, CAST(NULL AS VARCHAR) AS _raw, CAST(NULL AS VARCHAR) AS _problem,
  CAST(c1 AS VARCHAR) AS order__text,
  CAST(c2 AS VARCHAR) AS day__text,
  CAST(c3 AS VARCHAR) AS reason__text
FROM read_json(
  ['${file}'],
  columns = {"order": 'VARCHAR', day: 'VARCHAR', reason: 'VARCHAR'},
  format = 'newline_delimited', records = true, hive_partitioning = false, compression = 'uncompressed'
) AS lines (c1, c2, c3);

CREATE TEMPORARY TABLE "returns_scanned_${run_id}" AS
WITH
-- Constants, as text: they convert like any other value.
constants AS (
  SELECT *,
    'portal' AS origin__constant
  FROM "returns_landed_${run_id}"
),
-- Rule 1 of rules: date_replace on returned.
rule_1 AS (
  SELECT *,
    _reformatted_23fe90(day__text) /* %d/%m/%Y to %Y-%m-%d */ AS returned__date_replace
  FROM constants
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    order__text AS order_id,
    returned__date_replace AS returned,
    origin__constant AS origin
  FROM rule_1
),
-- Compute as text, so that each result is checked like a value that was read.
computed_reason AS (
  SELECT *,
    CAST(UPPER(reason__text) AS VARCHAR) AS reason__result
  FROM converted
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted_reason AS (
  SELECT *,
    reason__result AS reason
  FROM computed_reason
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_malformed(_problem), CASE WHEN day__text IS NOT NULL AND returned__date_replace IS NULL
      THEN _failure('returned', 'rule',
        'does not match %d/%m/%Y, the input pattern of rule 1 of rules') END) AS _failures
  FROM converted_reason
),
verdicts AS (SELECT *, '[' || _failures || ']' AS _errors FROM checked)
SELECT
  _file_number, _line, _errors, order_id, returned, reason, origin,
  CASE WHEN _errors IS NOT NULL THEN [
    _file, _raw, COALESCE(returned__date_replace, day__text)
  ] END AS _texts
FROM verdicts;

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "returns_judged_${run_id}" AS
SELECT * REPLACE (_line + rowid AS _line) FROM "returns_scanned_${run_id}" WHERE _file_number IS NOT NULL;

FROM _count_scanned("returns_scanned_${run_id}");
FROM _count_verdicts("returns_judged_${run_id}");
-- Shared: ledger

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Shared: register, forget
CREATE SCHEMA IF NOT EXISTS sales;

CREATE TABLE IF NOT EXISTS sales.returns (
  order_id VARCHAR,
  returned VARCHAR,
  reason VARCHAR,
  origin VARCHAR
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS sales.returns_rejects (
  order_id VARCHAR,
  returned VARCHAR,
  reason VARCHAR,
  origin VARCHAR,
  _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR, _resolved_by VARCHAR
);

-- Shared: claim

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO sales.returns_rejects (order_id, returned, reason, origin, _run_id, _job, _file, _line, _raw, _errors)
SELECT
  order_id, _texts[3], reason, origin,
  '${run_id}', 'returns', _texts[1], _line, _texts[2], _errors
FROM "returns_judged_${run_id}"
WHERE _errors IS NOT NULL;

UPDATE sales.returns_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN (VALUES ('${lot}'));

-- Add the good rows.
INSERT INTO sales.returns (order_id, returned, reason, origin)
SELECT source.order_id, source.returned, source.reason, source.origin
FROM "returns_judged_${run_id}" AS source
WHERE source._errors IS NULL;

-- Shared: record_files, record_load, record_run
COMMIT;
-- Shared: clean_up
