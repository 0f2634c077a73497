-- feed, for duckdb. Compiled by Loadstone from jobs/feed.yml.
-- Merges *.csv into shop.customers, by id.
-- Reads new and changed files.
-- Takes only the listed columns.
-- Bad rows go to shop.customers_rejects. The project is site.
-- Also set: target.order_by ["seq"], target.delete_when "op = 'D'", target.soft_delete true.
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.

-- The records as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY VIEW "feed_landed_${run_id}" AS
SELECT
  CASE WHEN first_text IS NOT NULL THEN 0 END AS _file_number,
  '${file}' AS _file, CAST(2 AS BIGINT) AS _line, CAST(NULL AS VARCHAR) AS _raw, CAST(NULL AS VARCHAR) AS _problem,
  c1 AS id__text,
  c2 AS seq__text,
  c3 AS name__text,
  c4 AS op__text
FROM (
  SELECT
    file_index, COALESCE(UNPACK(_trimmed(COLUMNS('^c')))) AS first_text,
    _trimmed(COLUMNS('^c'))
  FROM _csv_fields(
    ['${file}'], separator := '${separator}', quote_mark := '"', skipped_lines := 1,
    fields := {c1: 'VARCHAR', c2: 'VARCHAR', c3: 'VARCHAR', c4: 'VARCHAR'}
  )
);

CREATE TEMPORARY TABLE "feed_scanned_${run_id}" AS
WITH
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _as_integer(id__text) AS id,
    _as_integer(seq__text) AS seq,
    _as_varchar_20(name__text) AS name
  FROM "feed_landed_${run_id}"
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
      CASE WHEN id__text IS NOT NULL AND id IS NULL THEN _not_integer('id') END,
      CASE WHEN seq__text IS NOT NULL AND seq IS NULL THEN _not_integer('seq') END,
      CASE WHEN _deletes = 0 AND name__text IS NOT NULL AND name IS NULL THEN _not_varchar_20('name') END,
      CASE WHEN id__text IS NULL THEN _failure('id', 'required', 'is empty, and a key cannot be') END
    ))) AS _failures
  FROM marked
),
verdicts AS (SELECT *, '[' || _failures || ']' AS _errors FROM checked)
SELECT
  _file_number, _file, _line, _deletes, _errors, id, seq, name,
  CASE WHEN _errors IS NOT NULL THEN [
    _raw, id__text, seq__text, name__text
  ] END AS _texts
FROM verdicts;

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "feed_judged_${run_id}" AS
SELECT * REPLACE (_line + rowid AS _line) FROM "feed_scanned_${run_id}" WHERE _file_number IS NOT NULL;

FROM _count_scanned("feed_scanned_${run_id}");
FROM _count_verdicts("feed_judged_${run_id}");

-- The last good row of each key wins.
CREATE TEMPORARY TABLE "feed_winners_${run_id}" AS
SELECT * EXCLUDE (_errors, _texts) FROM "feed_judged_${run_id}" WHERE _errors IS NULL
QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY seq DESC NULLS LAST, _file_number DESC, _line DESC) = 1;

-- Shared: ledger

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Shared: register, forget
CREATE SCHEMA IF NOT EXISTS shop;

CREATE TABLE IF NOT EXISTS shop.customers (
  id INTEGER,
  seq INTEGER,
  name VARCHAR(20),
  _deleted_at TIMESTAMP
);

-- Each change that a late row must be held against.
CREATE TABLE IF NOT EXISTS shop.customers__changes (
  id INTEGER,
  seq INTEGER,
  _columns VARCHAR,
  _file VARCHAR(2000), _line BIGINT, _run_id VARCHAR(40), _loaded_at TIMESTAMP
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS shop.customers_rejects (
  id VARCHAR,
  seq VARCHAR,
  name VARCHAR,
  _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR, _resolved_by VARCHAR
);

-- The good rows that no later row or delete supersedes.
CREATE TEMPORARY TABLE "feed_newest_${run_id}" AS
SELECT source.*
FROM "feed_winners_${run_id}" AS source
WHERE NOT EXISTS (
    SELECT 1
    FROM shop.customers AS target
    WHERE target.id = source.id
      AND target._deleted_at IS NULL
      AND CASE WHEN source.seq < target.seq OR (source.seq IS NULL AND target.seq IS NOT NULL) THEN 1 ELSE 0 END = 1
  )
  AND NOT EXISTS (
    SELECT 1
    FROM shop.customers__changes AS target
    WHERE target.id = source.id
      AND CASE
        WHEN source.seq < target.seq OR (source.seq IS NULL AND target.seq IS NOT NULL)
        THEN 1
        WHEN target.seq < source.seq OR (target.seq IS NULL AND source.seq IS NOT NULL)
        THEN 0
        ELSE _is_earlier_file(source._file, target._file, '${file_order}')
      END = 1
  );

-- Each key's last row that is no delete.
CREATE TEMPORARY TABLE "feed_last_values_${run_id}" AS
SELECT * EXCLUDE (_errors, _texts) FROM "feed_judged_${run_id}" WHERE _errors IS NULL AND _deletes = 0
QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY seq DESC NULLS LAST, _file_number DESC, _line DESC) = 1;

-- A key that is deleted has its last values too, in whichever run they come.
CREATE TEMPORARY TABLE "feed_changes_${run_id}" AS
SELECT *, CAST(NULL AS TIMESTAMP) AS _deleted_at FROM "feed_newest_${run_id}"
UNION ALL
SELECT
  source.*,
  COALESCE(
    (SELECT MAX(target._deleted_at) FROM shop.customers AS target WHERE target.id = source.id),
    CAST('${loaded_at}' AS TIMESTAMP)
  ) AS _deleted_at
FROM "feed_last_values_${run_id}" AS source
WHERE (
    EXISTS (SELECT 1 FROM "feed_newest_${run_id}" AS newest WHERE newest.id = source.id AND newest._deletes = 1)
    OR (
      NOT (
        EXISTS (SELECT 1 FROM "feed_newest_${run_id}" AS newest WHERE newest.id = source.id AND newest._deletes = 0)
      )
      AND NOT EXISTS (SELECT 1 FROM shop.customers AS target WHERE target.id = source.id
        AND target._deleted_at IS NULL)
    )
  )
  AND NOT EXISTS (
    SELECT 1
    FROM shop.customers AS target
    WHERE target.id = source.id
      AND CASE WHEN source.seq < target.seq OR (source.seq IS NULL AND target.seq IS NOT NULL) THEN 1 ELSE 0 END = 1
  );

-- The keys to delete.
CREATE TEMPORARY TABLE "feed_gone_${run_id}" AS
SELECT DISTINCT target.id
FROM shop.customers AS target
WHERE EXISTS (SELECT 1 FROM "feed_changes_${run_id}" AS source WHERE target.id = source.id AND source._deletes = 1)
  AND target._deleted_at IS NULL;

-- Shared: claim

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO shop.customers_rejects (id, seq, name, _run_id, _job, _file, _line, _raw, _errors)
SELECT
  _texts[2], _texts[3], _texts[4],
  '${run_id}', 'feed', _file, _line, _texts[1], _errors
FROM "feed_judged_${run_id}"
WHERE _errors IS NOT NULL;

UPDATE shop.customers_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN (VALUES ('${lot}'));

-- The rows that count, and the rows to write. The other good rows are superseded.
SELECT
  _file_number AS file_number,
  COUNT(CASE WHEN _deleted_at IS NULL THEN 1 END) AS loaded,
  COUNT(CASE WHEN _deletes = 0 THEN 1 END) AS written
FROM "feed_changes_${run_id}"
GROUP BY _file_number;

-- The rows to delete.
SELECT COUNT(*) AS rows FROM "feed_gone_${run_id}";

-- Mark the rows that are deleted.
UPDATE shop.customers SET _deleted_at = CAST('${loaded_at}' AS TIMESTAMP)
WHERE EXISTS (SELECT 1 FROM "feed_gone_${run_id}" AS source WHERE shop.customers.id = source.id);

-- Update the keys that the target has, and add the others.
MERGE INTO shop.customers AS target
USING (SELECT * FROM "feed_changes_${run_id}" WHERE _deletes = 0) AS source
  ON target.id = source.id
WHEN MATCHED THEN UPDATE SET
  seq = source.seq,
  name = source.name,
  _deleted_at = source._deleted_at
WHEN NOT MATCHED THEN INSERT (id, seq, name, _deleted_at)
VALUES (source.id, source.seq, source.name, source._deleted_at);

-- Remember each delete, so that an older row cannot bring its key back.
MERGE INTO shop.customers__changes AS target
USING (SELECT *, '|' AS _columns FROM "feed_changes_${run_id}" WHERE _deletes = 1) AS source
  ON target.id = source.id
WHEN MATCHED THEN UPDATE SET
  seq = source.seq,
  _columns = source._columns,
  _file = source._file,
  _line = source._line,
  _run_id = '${run_id}',
  _loaded_at = CAST('${loaded_at}' AS TIMESTAMP)
WHEN NOT MATCHED THEN INSERT (id, seq, _columns, _file, _line, _run_id, _loaded_at)
VALUES (
  source.id, source.seq, source._columns, source._file, source._line, '${run_id}', CAST('${loaded_at}' AS TIMESTAMP)
);

-- Shared: record_files, record_load, record_run
COMMIT;
DROP TABLE IF EXISTS "feed_newest_${run_id}";
DROP TABLE IF EXISTS "feed_last_values_${run_id}";
DROP TABLE IF EXISTS "feed_changes_${run_id}";
DROP TABLE IF EXISTS "feed_gone_${run_id}";
-- Shared: clean_up_keyed
