-- returns, for synapse. Compiled by Loadstone from jobs/sales/returns.json.
-- Appends data/portal/returns.json to sales.returns.
-- Reads each file once, with records "data".
-- Takes only the listed columns.
-- Bad rows go to sales.returns_rejects. A file fails above 40% rejected. The project is garden_shop.
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as T-SQL has no temporary functions: see compile --expand.

-- Shared: land

CREATE TABLE [#returns_judged_${run_id}] WITH (DISTRIBUTION = ROUND_ROBIN, HEAP) AS
WITH
-- Constants, as text: they convert like any other value.
constants AS (
  SELECT *,
    N'portal' AS origin__constant
  FROM [#returns_landed_${run_id}]
),
-- Rule 1 of rules: date_replace on returned.
rule_1 AS (
  SELECT *,
    _loadstone.reformatted_23fe90(day__text) /* %d/%m/%Y to %Y-%m-%d */ AS returned__date_replace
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
    CAST(UPPER(REPLACE(reason__text COLLATE Latin1_General_100_BIN2, N'ß',
      N'ẞ')) COLLATE DATABASE_DEFAULT AS NVARCHAR(MAX)) AS reason__result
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
    COALESCE(_loadstone.malformed(_problem), CASE WHEN day__text IS NOT NULL AND returned__date_replace IS NULL
      THEN _loadstone.failure(N'returned', N'rule',
        N'does not match %d/%m/%Y, the input pattern of rule 1 of rules') END) AS _failures
  FROM converted_reason
),
verdicts AS (SELECT *, N'[' + _failures + N']' AS _errors FROM checked)
SELECT
  _file_number, _line, _errors,
  CASE WHEN _errors IS NOT NULL THEN _file END AS _file, CASE WHEN _errors IS NOT NULL THEN _raw END AS _raw,
  order_id,
  returned, CASE WHEN _errors IS NOT NULL THEN COALESCE(returned__date_replace, day__text) END AS returned__text,
  reason,
  origin
FROM verdicts;

-- Shared: count_landed, count_verdicts, ledger, register, forget
IF SCHEMA_ID(N'sales') IS NULL EXEC(N'CREATE SCHEMA sales');

-- Only where columns are made: note afresh the types that NVARCHAR does not tell.
DELETE FROM _loadstone.column_types WHERE table_name = N'sales.returns';

IF OBJECT_ID(N'sales.returns') IS NULL
CREATE TABLE sales.returns (
  order_id NVARCHAR(MAX) NULL,
  returned NVARCHAR(MAX) NULL,
  reason NVARCHAR(MAX) NULL,
  origin NVARCHAR(MAX) NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'sales.returns_rejects') IS NULL
CREATE TABLE sales.returns_rejects (
  order_id NVARCHAR(MAX) NULL,
  returned NVARCHAR(MAX) NULL,
  reason NVARCHAR(MAX) NULL,
  origin NVARCHAR(MAX) NULL,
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
INSERT INTO sales.returns_rejects (order_id, returned, reason, origin, _run_id, _job, _file, _line, _raw, _errors)
SELECT
  order_id,
  returned__text,
  reason,
  origin,
  N'${run_id}', N'returns', _file, _line, _raw, _errors
FROM [#returns_judged_${run_id}]
WHERE _errors IS NOT NULL;

UPDATE sales.returns_rejects SET _resolved_by = N'${run_id}'
WHERE _resolved_by IS NULL
  AND _job + N' ' + _run_id + N' ' + COALESCE(_file, N'') COLLATE Latin1_General_100_BIN2 IN (N'${lot}');

-- Add the good rows.
INSERT INTO sales.returns (order_id, returned, reason, origin)
SELECT source.order_id, source.returned, source.reason, source.origin
FROM [#returns_judged_${run_id}] AS source
WHERE source._errors IS NULL;

-- Shared: record_files, record_load, record_run
COMMIT;
-- Shared: clean_up
