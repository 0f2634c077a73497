-- payments, for synapse. Compiled by Loadstone from jobs/sales/payments.yml.
-- Card payments from the bank, which sends a day's file again when it corrects one.
-- Appends data/bank/payments_*.csv to sales.payments.
-- Reads new and changed files.
-- Takes only the listed columns.
-- Bad rows go to sales.payments_rejects. A file fails above 40% rejected. The project is garden_shop.
-- Also set: source.on_change "replace", source.path_pattern "payments_(?P<settled>\\d{8})", source.control {"trailer":
--   "^TOTAL,(?P<rows>\\d+),(?P<amount>[\\d.-]+)"}, target.provenance true.
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as T-SQL has no temporary functions: see compile --expand.

-- Shared: land

CREATE TABLE [#payments_judged_${run_id}] WITH (DISTRIBUTION = ROUND_ROBIN, HEAP) AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _loadstone.as_date_y_m_d_packed(settled__text) /* %Y%m%d */ AS settled,
    _loadstone.as_bigint(order_id__text) AS order_id,
    _loadstone.as_decimal_10_2(amount__text) AS amount
  FROM [#payments_landed_${run_id}]
),
-- The text of a value that is summed.
figures AS (
  SELECT *,
    _loadstone.trimmed(amount__text) AS amount__figure
  FROM converted
),
-- What the control totals are held against.
summands AS (
  SELECT *,
    _loadstone.as_decimal_38_12(amount__figure) AS amount__summand
  FROM figures
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_loadstone.malformed(_problem), NULLIF(CONCAT_WS(CAST(N', ' AS NVARCHAR(MAX)),
      CASE WHEN settled__text IS NOT NULL AND settled IS NULL THEN _loadstone.not_date_y_m_d_packed(N'settled') END,
      CASE WHEN order_id__text IS NOT NULL AND order_id IS NULL THEN _loadstone.not_bigint(N'order_id') END,
      CASE WHEN amount__text IS NOT NULL AND amount IS NULL THEN _loadstone.not_decimal_10_2(N'amount') END,
      CASE WHEN order_id__text IS NULL THEN _loadstone.failure(N'order_id', N'required', N'is empty, but required') END
    ), N'')) AS _failures
  FROM summands
),
verdicts AS (SELECT *, N'[' + _failures + N']' AS _errors FROM checked)
SELECT
  _file_number, _file, _line, amount__summand, _errors,
  CASE WHEN _errors IS NOT NULL THEN _raw END AS _raw,
  settled, CASE WHEN _errors IS NOT NULL THEN settled__text END AS settled__text,
  order_id, CASE WHEN _errors IS NOT NULL THEN order_id__text END AS order_id__text,
  amount, CASE WHEN _errors IS NOT NULL THEN amount__text END AS amount__text
FROM verdicts;

-- Shared: count_landed

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  _file_number AS file_number,
  COUNT_BIG(*) AS [read],
  COUNT_BIG(CASE WHEN _errors IS NULL THEN 1 END) AS accepted,
  COUNT_BIG(CASE WHEN _errors IS NOT NULL THEN 1 END) AS rejected,
  CAST(SUM(amount__summand) AS NVARCHAR(MAX)) AS total_0
FROM [#payments_judged_${run_id}]
GROUP BY _file_number;

-- Shared: ledger, register, forget
IF SCHEMA_ID(N'sales') IS NULL EXEC(N'CREATE SCHEMA sales');

-- Only where columns are made: note afresh the types that NVARCHAR does not tell.
DELETE FROM _loadstone.column_types WHERE table_name = N'sales.payments';

INSERT INTO _loadstone.column_types
SELECT N'sales.payments', N'_file', N'varchar'
UNION ALL SELECT N'sales.payments', N'_run_id', N'varchar';

IF OBJECT_ID(N'sales.payments') IS NULL
CREATE TABLE sales.payments (
  settled DATE NULL,
  order_id BIGINT NULL,
  amount DECIMAL(10, 2) NULL,
  _file NVARCHAR(4000) NULL,
  _line BIGINT NULL,
  _run_id NVARCHAR(80) NULL,
  _loaded_at DATETIME2(6) NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, CLUSTERED COLUMNSTORE INDEX);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'sales.payments_rejects') IS NULL
CREATE TABLE sales.payments_rejects (
  settled NVARCHAR(MAX) NULL,
  order_id NVARCHAR(MAX) NULL,
  amount NVARCHAR(MAX) NULL,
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
INSERT INTO sales.payments_rejects (settled, order_id, amount, _run_id, _job, _file, _line, _raw, _errors)
SELECT
  settled__text,
  order_id__text,
  amount__text,
  N'${run_id}', N'payments', _file, _line, _raw, _errors
FROM [#payments_judged_${run_id}]
WHERE _errors IS NOT NULL;

UPDATE sales.payments_rejects SET _resolved_by = N'${run_id}'
WHERE _resolved_by IS NULL
  AND _job + N' ' + _run_id + N' ' + COALESCE(_file, N'') COLLATE Latin1_General_100_BIN2 IN (N'${lot}');

-- Only where a file has changed: delete the rows that it gave before.
DELETE FROM sales.payments
WHERE _run_id + N' ' + COALESCE(_file, N'') COLLATE Latin1_General_100_BIN2 IN (N'${lot}');

-- Add the good rows.
INSERT INTO sales.payments (settled, order_id, amount, _file, _line, _run_id, _loaded_at)
SELECT
  source.settled,
  source.order_id,
  source.amount,
  source._file,
  source._line,
  N'${run_id}',
  CAST(N'${loaded_at}' AS DATETIME2(6))
FROM [#payments_judged_${run_id}] AS source
WHERE source._errors IS NULL;

-- Shared: record_files, record_load, record_run
COMMIT;
-- Shared: clean_up
