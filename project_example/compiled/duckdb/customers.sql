-- customers, for duckdb. Compiled by Loadstone from jobs/sales/customers.yml.
-- Each address that a customer has had, from the shop's change feed.
-- Adds to sales.customers each version of each customer_id of data/crm/customers_*.csv.
-- Reads new and changed files.
-- Takes only the listed columns.
-- Bad rows go to sales.customers_rejects. A file fails above 40% rejected. The project is garden_shop.
-- Also set: target.order_by ["changed_at"], target.track ["postcode"], target.delete_when "op = 'D'".
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.

-- The records as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY VIEW "customers_landed_${run_id}" AS
SELECT
  CASE WHEN first_text IS NOT NULL THEN 0 END AS _file_number,
  '${file}' AS _file, CAST(2 AS BIGINT) AS _line, CAST(NULL AS VARCHAR) AS _raw, CAST(NULL AS VARCHAR) AS _problem,
  c2 AS customer_id__text,
  c3 AS changed_at__text,
  c4 AS postcode__text,
  c5 AS visits__text,
  c1 AS op__text
FROM (
  SELECT
    file_index, COALESCE(UNPACK(_trimmed(COLUMNS('^c')))) AS first_text,
    _trimmed(COLUMNS('^c'))
  FROM _csv_fields(
    ['${file}'], separator := '${separator}', quote_mark := '"', skipped_lines := 1,
    fields := {c1: 'VARCHAR', c2: 'VARCHAR', c3: 'VARCHAR', c4: 'VARCHAR', c5: 'VARCHAR'}
  )
);

CREATE TEMPORARY TABLE "customers_scanned_${run_id}" AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _as_bigint(customer_id__text) AS customer_id,
    _as_timestamp(changed_at__text) AS changed_at,
    _as_varchar_10(postcode__text) AS postcode,
    _as_integer(visits__text) AS visits
  FROM "customers_landed_${run_id}"
),
-- Mark the deletes. Only their key and order must be valid.
marked AS (
  SELECT *,
    CASE WHEN (op__text = 'D') THEN 1 ELSE 0 END AS _deletes
  FROM converted
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_malformed(_problem), _listed(CONCAT(
      CASE WHEN customer_id__text IS NOT NULL AND customer_id IS NULL THEN _not_bigint('customer_id') END,
      CASE WHEN changed_at__text IS NOT NULL AND changed_at IS NULL THEN _not_timestamp('changed_at') END,
      CASE WHEN _deletes = 0 AND postcode__text IS NOT NULL AND postcode IS NULL THEN _not_varchar_10('postcode') END,
      CASE WHEN _deletes = 0 AND visits__text IS NOT NULL AND visits IS NULL THEN _not_integer('visits') END,
      CASE WHEN customer_id__text IS NULL
        THEN _failure('customer_id', 'required', 'is empty, and a key cannot be') END,
      CASE WHEN changed_at__text IS NULL
        THEN _failure('changed_at', 'required', 'is empty, and a version must start at some time') END,
      CASE WHEN _deletes = 0 AND postcode__text IS NULL
        THEN _failure('postcode', 'required', 'is empty, but required') END
    ))) AS _failures
  FROM marked
),
verdicts AS (SELECT *, '[' || _failures || ']' AS _errors FROM checked)
SELECT
  _file_number, _file, _line, _deletes, _errors, customer_id, changed_at, postcode, visits,
  CASE WHEN _errors IS NOT NULL THEN [
    _raw, customer_id__text, changed_at__text, postcode__text, visits__text
  ] END AS _texts
FROM verdicts;

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "customers_judged_${run_id}" AS
SELECT * REPLACE (_line + rowid AS _line) FROM "customers_scanned_${run_id}" WHERE _file_number IS NOT NULL;

FROM _count_scanned("customers_scanned_${run_id}");
FROM _count_verdicts("customers_judged_${run_id}");

-- The last good row of each key at each moment wins.
CREATE TEMPORARY TABLE "customers_winners_${run_id}" AS
SELECT * EXCLUDE (_errors, _texts) FROM "customers_judged_${run_id}" WHERE _errors IS NULL
QUALIFY ROW_NUMBER() OVER (PARTITION BY customer_id, changed_at ORDER BY _file_number DESC, _line DESC) = 1;

-- Shared: ledger

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Shared: register, forget
CREATE SCHEMA IF NOT EXISTS sales;

CREATE TABLE IF NOT EXISTS sales.customers (
  customer_id BIGINT,
  changed_at TIMESTAMP,
  postcode VARCHAR(10),
  visits INTEGER,
  _valid_from TIMESTAMP,
  _valid_to TIMESTAMP
);

-- Each change that a late row must be held against.
CREATE TABLE IF NOT EXISTS sales.customers__changes (
  customer_id BIGINT,
  changed_at TIMESTAMP,
  postcode VARCHAR,
  visits INTEGER,
  _valid_from TIMESTAMP,
  _deletes INTEGER,
  _columns VARCHAR,
  _file VARCHAR(2000), _line BIGINT, _run_id VARCHAR(40), _loaded_at TIMESTAMP
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS sales.customers_rejects (
  customer_id VARCHAR,
  changed_at VARCHAR,
  postcode VARCHAR,
  visits VARCHAR,
  _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR, _resolved_by VARCHAR
);

-- What is known of each key that this run touches, by moment.
CREATE TEMPORARY TABLE "customers_events_${run_id}" AS
WITH
-- This run's rows.
arrived AS (
  SELECT
    source.customer_id, source.changed_at, source.postcode, source.visits,
    source.changed_at AS _valid_from, source._deletes, '|customer_id|changed_at|postcode|visits|' AS _columns,
    source._file, source._line, source._file_number, 1 AS _is_new
  FROM "customers_winners_${run_id}" AS source
),
-- And what came before.
known AS (
  SELECT * FROM arrived
  UNION ALL
  SELECT
    target.customer_id, target.changed_at, target.postcode, target.visits,
    target._valid_from, target._deletes, target._columns,
    target._file, target._line, CAST(NULL AS INTEGER) AS _file_number, 0 AS _is_new
  FROM sales.customers__changes AS target
  WHERE EXISTS (SELECT 1 FROM arrived AS source WHERE target.customer_id = source.customer_id)
),
-- Of two at one moment, the later wins.
ranked AS (
  SELECT
    *,
    ROW_NUMBER() OVER (
      PARTITION BY customer_id, _valid_from
      ORDER BY COALESCE(POSITION('//' || _file || '//' IN '${file_order}'), 0) DESC, _is_new DESC
    ) AS _rank
  FROM known
)
SELECT * FROM ranked WHERE _rank = 1;

CREATE TEMPORARY TABLE "customers_versions_${run_id}" AS
WITH
-- Each event beside the one before it.
compared AS (
  SELECT *,
    LAG(postcode) OVER (PARTITION BY customer_id ORDER BY _valid_from) AS postcode__before,
    LAG(visits) OVER (PARTITION BY customer_id ORDER BY _valid_from) AS visits__before,
    LAG(_deletes) OVER (PARTITION BY customer_id ORDER BY _valid_from) AS _deletes__before
  FROM "customers_events_${run_id}"
),
-- An event starts a version unless it repeats the one before.
marked AS (
  SELECT *,
    CASE
      WHEN (_deletes > 0 AND _deletes__before > 0)
      OR (_deletes = 0 AND _deletes__before = 0 AND postcode IS NOT DISTINCT FROM postcode__before)
      THEN 0
      ELSE 1
    END AS _starts,
    CASE
      WHEN (_deletes > 0 AND _deletes__before > 0)
      OR (
        _deletes = 0
        AND _deletes__before = 0
        AND postcode IS NOT DISTINCT FROM postcode__before
        AND visits IS NOT DISTINCT FROM visits__before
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
    AND target.postcode IS NOT DISTINCT FROM source.postcode
    AND target.visits IS NOT DISTINCT FROM source.visits__last
    THEN 1
    ELSE 0
  END AS _is_held,
  CASE
    WHEN target._valid_from IS NOT NULL
    AND target.postcode IS NOT DISTINCT FROM source.postcode
    AND target.visits IS NOT DISTINCT FROM source.visits__last
    AND target._valid_to IS NOT DISTINCT FROM source._valid_to
    THEN 0
    WHEN source._starts = 1 AND source._deletes = 0
    THEN 1
    ELSE 0
  END AS _is_written
FROM ended AS source
LEFT JOIN (
  SELECT *
  FROM sales.customers AS target
  WHERE EXISTS (SELECT 1 FROM "customers_winners_${run_id}" AS source WHERE target.customer_id = source.customer_id)
) AS target
  ON target.customer_id = source.customer_id AND target._valid_from = source._version;

-- Shared: claim

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO sales.customers_rejects (
  customer_id, changed_at, postcode, visits, _run_id, _job, _file, _line, _raw, _errors
)
SELECT
  _texts[2], _texts[3], _texts[4], _texts[5],
  '${run_id}', 'customers', _file, _line, _texts[1], _errors
FROM "customers_judged_${run_id}"
WHERE _errors IS NOT NULL;

UPDATE sales.customers_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN (VALUES ('${lot}'));

-- The rows that count, and the rows to write. The other good rows are superseded.
SELECT
  _file_number AS file_number,
  COUNT(CASE WHEN _is_new = 1 AND (_deletes > 0 OR (_differs = 1 AND _is_held = 0)) THEN 1 END) AS loaded,
  COUNT(CASE WHEN _is_written = 1 THEN 1 END) AS written
FROM "customers_versions_${run_id}"
GROUP BY _file_number;

-- The versions that a delete closes.
SELECT COUNT(*) AS rows
FROM "customers_versions_${run_id}" AS source
WHERE source._closes = 1
  AND NOT EXISTS (
    SELECT 1
    FROM sales.customers__changes AS target
    WHERE target.customer_id = source.customer_id
      AND target._valid_from = source._valid_from
      AND target._deletes > 0
  );

-- Delete the versions that no longer start one.
DELETE FROM sales.customers AS target
WHERE EXISTS (
  SELECT 1
  FROM (SELECT customer_id, _valid_from FROM "customers_versions_${run_id}" WHERE _starts = 0
    OR _deletes > 0) AS source
  WHERE target.customer_id = source.customer_id AND target._valid_from = source._valid_from
);

-- Write the versions that are new, or have changed.
MERGE INTO sales.customers AS target
USING (SELECT * FROM "customers_versions_${run_id}" WHERE _is_written = 1) AS source
  ON target.customer_id = source.customer_id AND target._valid_from = source._valid_from
WHEN MATCHED AND source._is_held = 1 THEN UPDATE SET
  changed_at = source.changed_at,
  _valid_to = source._valid_to
WHEN MATCHED THEN UPDATE SET
  changed_at = source.changed_at,
  postcode = source.postcode,
  visits = source.visits,
  _valid_to = source._valid_to
WHEN NOT MATCHED THEN INSERT (customer_id, changed_at, postcode, visits, _valid_from, _valid_to)
VALUES (
  source.customer_id, source.changed_at, source.postcode, source.visits, source._valid_from, source._valid_to
);

-- Remember each event.
MERGE INTO sales.customers__changes AS target
USING (SELECT * FROM "customers_events_${run_id}" WHERE _is_new > 0) AS source
  ON target.customer_id = source.customer_id AND target._valid_from = source._valid_from
WHEN MATCHED THEN UPDATE SET
  changed_at = source.changed_at,
  postcode = source.postcode,
  visits = source.visits,
  _deletes = source._deletes,
  _columns = source._columns,
  _file = source._file,
  _line = source._line,
  _run_id = '${run_id}',
  _loaded_at = CAST('${loaded_at}' AS TIMESTAMP)
WHEN NOT MATCHED THEN INSERT (
  customer_id, changed_at, postcode, visits, _valid_from, _deletes, _columns, _file, _line, _run_id, _loaded_at
)
VALUES (
  source.customer_id,
  source.changed_at,
  source.postcode,
  source.visits,
  source._valid_from,
  source._deletes,
  source._columns,
  source._file,
  source._line,
  '${run_id}',
  CAST('${loaded_at}' AS TIMESTAMP)
);

-- Shared: record_files, record_load, record_run
COMMIT;
DROP TABLE IF EXISTS "customers_events_${run_id}";
DROP TABLE IF EXISTS "customers_versions_${run_id}";
-- Shared: clean_up_keyed
