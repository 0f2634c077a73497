-- customers, for synapse. Compiled by Loadstone from jobs/sales/customers.yml.
-- Each address that a customer has had, from the shop's change feed.
-- Adds to sales.customers each version of each customer_id of data/crm/customers_*.csv.
-- Reads new and changed files.
-- Takes only the listed columns.
-- Bad rows go to sales.customers_rejects. A file fails above 40% rejected. The project is garden_shop.
-- Also set: target.order_by ["changed_at"], target.track ["postcode"], target.delete_when "op = 'D'".
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as T-SQL has no temporary functions: see compile --expand.

-- Shared: land

CREATE TABLE [#customers_judged_${run_id}] WITH (DISTRIBUTION = ROUND_ROBIN, HEAP) AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _loadstone.as_bigint(customer_id__text) AS customer_id,
    _loadstone.as_timestamp(changed_at__text) AS changed_at,
    _loadstone.as_varchar_10(postcode__text) AS postcode,
    _loadstone.as_integer(visits__text) AS visits
  FROM [#customers_landed_${run_id}]
),
-- Mark the deletes. Only their key and order must be valid.
marked AS (
  SELECT *,
    CASE WHEN (op__text COLLATE Latin1_General_100_BIN2 + N'.' = N'D.') THEN 1 ELSE 0 END AS _deletes
  FROM converted
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_loadstone.malformed(_problem), NULLIF(CONCAT_WS(CAST(N', ' AS NVARCHAR(MAX)),
      CASE WHEN customer_id__text IS NOT NULL AND customer_id IS NULL THEN _loadstone.not_bigint(N'customer_id') END,
      CASE WHEN changed_at__text IS NOT NULL AND changed_at IS NULL THEN _loadstone.not_timestamp(N'changed_at') END,
      CASE WHEN _deletes = 0 AND postcode__text IS NOT NULL AND postcode IS NULL
        THEN _loadstone.not_varchar_10(N'postcode') END,
      CASE WHEN _deletes = 0 AND visits__text IS NOT NULL AND visits IS NULL
        THEN _loadstone.not_integer(N'visits') END,
      CASE WHEN customer_id__text IS NULL
        THEN _loadstone.failure(N'customer_id', N'required', N'is empty, and a key cannot be') END,
      CASE WHEN changed_at__text IS NULL
        THEN _loadstone.failure(N'changed_at', N'required', N'is empty, and a version must start at some time') END,
      CASE WHEN _deletes = 0 AND postcode__text IS NULL
        THEN _loadstone.failure(N'postcode', N'required', N'is empty, but required') END
    ), N'')) AS _failures
  FROM marked
),
verdicts AS (SELECT *, N'[' + _failures + N']' AS _errors FROM checked)
SELECT
  _file_number, _file, _line, _deletes, _errors,
  CASE WHEN _errors IS NOT NULL THEN _raw END AS _raw,
  customer_id, CASE WHEN _errors IS NOT NULL THEN customer_id__text END AS customer_id__text,
  changed_at, CASE WHEN _errors IS NOT NULL THEN changed_at__text END AS changed_at__text,
  postcode, CASE WHEN _errors IS NOT NULL THEN postcode__text END AS postcode__text,
  visits, CASE WHEN _errors IS NOT NULL THEN visits__text END AS visits__text
FROM verdicts;

-- Shared: count_landed, count_verdicts

-- The last good row of each key at each moment wins.
CREATE TABLE [#customers_winners_${run_id}] WITH (DISTRIBUTION = ROUND_ROBIN, HEAP) AS
SELECT *
FROM (
  SELECT
    _file_number, _file, _line, customer_id, changed_at, postcode, visits, _deletes,
    ROW_NUMBER() OVER (PARTITION BY customer_id, changed_at ORDER BY _file_number DESC, _line DESC) AS _rank
  FROM [#customers_judged_${run_id}]
  WHERE _errors IS NULL
) AS ranked
WHERE _rank = 1;

-- Shared: ledger, register, forget
IF SCHEMA_ID(N'sales') IS NULL EXEC(N'CREATE SCHEMA sales');

-- Only where columns are made: note afresh the types that NVARCHAR does not tell.
DELETE FROM _loadstone.column_types WHERE table_name = N'sales.customers';

INSERT INTO _loadstone.column_types
SELECT N'sales.customers', N'postcode', N'varchar';

IF OBJECT_ID(N'sales.customers') IS NULL
CREATE TABLE sales.customers (
  customer_id BIGINT NOT NULL,
  changed_at DATETIME2(6) NULL,
  postcode NVARCHAR(20) NULL,
  visits INT NULL,
  _valid_from DATETIME2(6) NULL,
  _valid_to DATETIME2(6) NULL
)
WITH (DISTRIBUTION = HASH(customer_id), CLUSTERED COLUMNSTORE INDEX);

-- Only where columns are made: note afresh the types that NVARCHAR does not tell.
DELETE FROM _loadstone.column_types WHERE table_name = N'sales.customers__changes';

INSERT INTO _loadstone.column_types
SELECT N'sales.customers__changes', N'_file', N'varchar'
UNION ALL SELECT N'sales.customers__changes', N'_run_id', N'varchar';

-- Each change that a late row must be held against.
IF OBJECT_ID(N'sales.customers__changes') IS NULL
CREATE TABLE sales.customers__changes (
  customer_id BIGINT NOT NULL,
  changed_at DATETIME2(6) NULL,
  postcode NVARCHAR(MAX) NULL,
  visits INT NULL,
  _valid_from DATETIME2(6) NULL,
  _deletes INT NULL,
  _columns NVARCHAR(MAX) NULL,
  _file NVARCHAR(4000) NULL,
  _line BIGINT NULL,
  _run_id NVARCHAR(80) NULL,
  _loaded_at DATETIME2(6) NULL
)
WITH (DISTRIBUTION = HASH(customer_id), HEAP);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'sales.customers_rejects') IS NULL
CREATE TABLE sales.customers_rejects (
  customer_id NVARCHAR(MAX) NULL,
  changed_at NVARCHAR(MAX) NULL,
  postcode NVARCHAR(MAX) NULL,
  visits NVARCHAR(MAX) NULL,
  _run_id NVARCHAR(40) NOT NULL,
  _job NVARCHAR(800) NOT NULL,
  _file NVARCHAR(4000) NULL,
  _line BIGINT NULL,
  _errors NVARCHAR(MAX) NULL,
  _raw NVARCHAR(MAX) NULL,
  _resolved_by NVARCHAR(40) NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

-- What is known of each key that this run touches, by moment.
CREATE TABLE [#customers_events_${run_id}] WITH (DISTRIBUTION = ROUND_ROBIN, HEAP) AS
WITH
-- This run's rows.
arrived AS (
  SELECT
    source.customer_id, source.changed_at, source.postcode COLLATE Latin1_General_100_BIN2 AS postcode, source.visits,
    source.changed_at AS _valid_from,
    source._deletes,
    N'|customer_id|changed_at|postcode|visits|' COLLATE Latin1_General_100_BIN2 AS _columns,
    source._file COLLATE Latin1_General_100_BIN2 AS _file, source._line, source._file_number, 1 AS _is_new
  FROM [#customers_winners_${run_id}] AS source
),
-- And what came before.
known AS (
  SELECT * FROM arrived
  UNION ALL
  SELECT
    target.customer_id, target.changed_at, target.postcode COLLATE Latin1_General_100_BIN2 AS postcode, target.visits,
    target._valid_from, target._deletes, target._columns COLLATE Latin1_General_100_BIN2 AS _columns,
    target._file COLLATE Latin1_General_100_BIN2 AS _file,
    target._line,
    CAST(NULL AS INT) AS _file_number,
    0 AS _is_new
  FROM sales.customers__changes AS target
  WHERE EXISTS (SELECT 1 FROM arrived AS source WHERE target.customer_id = source.customer_id)
),
-- Of two at one moment, the later wins.
ranked AS (
  SELECT
    *,
    ROW_NUMBER() OVER (
      PARTITION BY customer_id, _valid_from
      ORDER BY COALESCE(CHARINDEX(N'//' + _file + N'//', N'${file_order}' COLLATE Latin1_General_100_BIN2), 0) DESC,
        _is_new DESC
    ) AS _rank
  FROM known
)
SELECT * FROM ranked WHERE _rank = 1;

CREATE TABLE [#customers_versions_${run_id}] WITH (DISTRIBUTION = ROUND_ROBIN, HEAP) AS
WITH
-- Each event beside the one before it.
compared AS (
  SELECT *,
    LAG(postcode) OVER (PARTITION BY customer_id ORDER BY _valid_from) AS postcode__before,
    LAG(visits) OVER (PARTITION BY customer_id ORDER BY _valid_from) AS visits__before,
    LAG(_deletes) OVER (PARTITION BY customer_id ORDER BY _valid_from) AS _deletes__before
  FROM [#customers_events_${run_id}]
),
-- An event starts a version unless it repeats the one before.
marked AS (
  SELECT *,
    CASE
      WHEN (_deletes > 0 AND _deletes__before > 0)
      OR (
        _deletes = 0
        AND _deletes__before = 0
        AND (
          (
            postcode COLLATE Latin1_General_100_BIN2 = postcode__before COLLATE Latin1_General_100_BIN2
            AND DATALENGTH(postcode) = DATALENGTH(postcode__before)
          )
          OR (postcode IS NULL AND postcode__before IS NULL)
        )
      )
      THEN 0
      ELSE 1
    END AS _starts,
    CASE
      WHEN (_deletes > 0 AND _deletes__before > 0)
      OR (
        _deletes = 0
        AND _deletes__before = 0
        AND (
          (
            postcode COLLATE Latin1_General_100_BIN2 = postcode__before COLLATE Latin1_General_100_BIN2
            AND DATALENGTH(postcode) = DATALENGTH(postcode__before)
          )
          OR (postcode IS NULL AND postcode__before IS NULL)
        )
        AND (visits = visits__before OR (visits IS NULL AND visits__before IS NULL))
      )
      THEN 0
      ELSE 1
    END AS _differs,
    CASE WHEN _is_new > 0 AND _deletes > 0 AND _deletes__before = 0 THEN 1 ELSE 0 END AS _closes
  FROM compared
),
-- Each event's version, by its start.
grouped AS (
  SELECT *,
    MAX(CASE WHEN _starts = 1 THEN _valid_from END) OVER (PARTITION BY customer_id ORDER BY _valid_from) AS _version
  FROM marked
),
-- A version ends where the next starts, and has its last event's other values.
ended AS (
  SELECT *,
    LEAD(_valid_from) OVER (PARTITION BY customer_id, _starts ORDER BY _valid_from) AS _valid_to,
    FIRST_VALUE(visits) OVER (PARTITION BY customer_id, _version ORDER BY _valid_from DESC) AS visits__last
  FROM grouped
)
SELECT
  source.customer_id, source.changed_at, source.postcode, source.visits__last AS visits,
  source._valid_from,
  source._valid_to,
  source._deletes,
  source._file_number,
  source._is_new,
  source._starts,
  source._differs,
  CASE
    WHEN source._is_new > 0 AND source._deletes > 0 AND source._starts = 1 AND target._valid_from IS NOT NULL
    THEN 1
    ELSE source._closes
  END AS _closes,
  CASE
    WHEN target._valid_from IS NOT NULL
    AND (
      (
        target.postcode COLLATE Latin1_General_100_BIN2 = source.postcode COLLATE Latin1_General_100_BIN2
        AND DATALENGTH(target.postcode) = DATALENGTH(source.postcode)
      )
      OR (target.postcode IS NULL AND source.postcode IS NULL)
    )
    AND (target.visits = source.visits__last OR (target.visits IS NULL AND source.visits__last IS NULL))
    THEN 1
    ELSE 0
  END AS _is_held,
  CASE
    WHEN target._valid_from IS NOT NULL
    AND (
      (
        target.postcode COLLATE Latin1_General_100_BIN2 = source.postcode COLLATE Latin1_General_100_BIN2
        AND DATALENGTH(target.postcode) = DATALENGTH(source.postcode)
      )
      OR (target.postcode IS NULL AND source.postcode IS NULL)
    )
    AND (target.visits = source.visits__last OR (target.visits IS NULL AND source.visits__last IS NULL))
    AND (target._valid_to = source._valid_to OR (target._valid_to IS NULL AND source._valid_to IS NULL))
    THEN 0
    WHEN source._starts = 1 AND source._deletes = 0
    THEN 1
    ELSE 0
  END AS _is_written
FROM ended AS source
LEFT JOIN (
  SELECT *
  FROM sales.customers AS target
  WHERE EXISTS (SELECT 1 FROM [#customers_winners_${run_id}] AS source WHERE target.customer_id = source.customer_id)
) AS target
  ON target.customer_id = source.customer_id AND target._valid_from = source._version;

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Shared: claim

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO sales.customers_rejects (
  customer_id, changed_at, postcode, visits, _run_id, _job, _file, _line, _raw, _errors
)
SELECT
  customer_id__text,
  changed_at__text,
  postcode__text,
  visits__text,
  N'${run_id}', N'customers', _file, _line, _raw, _errors
FROM [#customers_judged_${run_id}]
WHERE _errors IS NOT NULL;

UPDATE sales.customers_rejects SET _resolved_by = N'${run_id}'
WHERE _resolved_by IS NULL
  AND _job + N' ' + _run_id + N' ' + COALESCE(_file, N'') COLLATE Latin1_General_100_BIN2 IN (N'${lot}');

-- The rows that count, and the rows to write. The other good rows are superseded.
SELECT
  _file_number AS file_number,
  COUNT_BIG(CASE WHEN _is_new = 1 AND (_deletes > 0 OR (_differs = 1 AND _is_held = 0)) THEN 1 END) AS loaded,
  COUNT_BIG(CASE WHEN _is_written = 1 THEN 1 END) AS written
FROM [#customers_versions_${run_id}]
GROUP BY _file_number;

-- The versions that a delete closes.
SELECT COUNT_BIG(*) AS rows
FROM [#customers_versions_${run_id}] AS source
WHERE source._closes = 1
  AND NOT EXISTS (
    SELECT 1
    FROM sales.customers__changes AS target
    WHERE target.customer_id = source.customer_id
      AND target._valid_from = source._valid_from
      AND target._deletes > 0
  );

-- Delete the versions that no longer start one.
DELETE FROM sales.customers
WHERE EXISTS (
  SELECT 1
  FROM (
    SELECT customer_id, _valid_from FROM [#customers_versions_${run_id}] WHERE _starts = 0 OR _deletes > 0
  ) AS source
  WHERE sales.customers.customer_id = source.customer_id AND sales.customers._valid_from = source._valid_from
);

-- Write the versions that are new, or have changed.
UPDATE target SET
  changed_at = source.changed_at,
  postcode = source.postcode,
  visits = source.visits,
  _valid_to = source._valid_to
FROM sales.customers AS target
JOIN (SELECT * FROM [#customers_versions_${run_id}] WHERE _is_written = 1) AS source
  ON target.customer_id = source.customer_id AND target._valid_from = source._valid_from;

-- Add the other keys.
INSERT INTO sales.customers (customer_id, changed_at, postcode, visits, _valid_from, _valid_to)
SELECT source.customer_id, source.changed_at, source.postcode, source.visits, source._valid_from, source._valid_to
FROM (SELECT * FROM [#customers_versions_${run_id}] WHERE _is_written = 1) AS source
WHERE NOT EXISTS (
    SELECT 1
    FROM sales.customers AS target
    WHERE target.customer_id = source.customer_id AND target._valid_from = source._valid_from
  );

-- Remember each event.
UPDATE target SET
  changed_at = source.changed_at,
  postcode = source.postcode,
  visits = source.visits,
  _deletes = source._deletes,
  _columns = source._columns,
  _file = source._file,
  _line = source._line,
  _run_id = N'${run_id}',
  _loaded_at = CAST(N'${loaded_at}' AS DATETIME2(6))
FROM sales.customers__changes AS target
JOIN (SELECT * FROM [#customers_events_${run_id}] WHERE _is_new > 0) AS source
  ON target.customer_id = source.customer_id AND target._valid_from = source._valid_from;

-- Add the other keys.
INSERT INTO sales.customers__changes (
  customer_id, changed_at, postcode, visits, _valid_from, _deletes, _columns, _file, _line, _run_id, _loaded_at
)
SELECT
  source.customer_id,
  source.changed_at,
  source.postcode,
  source.visits,
  source._valid_from,
  source._deletes,
  source._columns,
  source._file,
  source._line,
  N'${run_id}',
  CAST(N'${loaded_at}' AS DATETIME2(6))
FROM (SELECT * FROM [#customers_events_${run_id}] WHERE _is_new > 0) AS source
WHERE NOT EXISTS (
    SELECT 1
    FROM sales.customers__changes AS target
    WHERE target.customer_id = source.customer_id AND target._valid_from = source._valid_from
  );

-- Shared: record_files, record_load, record_run
COMMIT;
IF OBJECT_ID(N'tempdb..[#customers_events_${run_id}]') IS NOT NULL DROP TABLE [#customers_events_${run_id}];
IF OBJECT_ID(N'tempdb..[#customers_versions_${run_id}]') IS NOT NULL DROP TABLE [#customers_versions_${run_id}];
-- Shared: clean_up_keyed
