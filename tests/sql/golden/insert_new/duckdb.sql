-- insert_new, for duckdb. Compiled by Loadstone from jobs/insert_new.yml.
-- Adds to shop.events the rows of raw.events whose id it lacks.
-- Adds to archive.events the rows of raw.events whose id it lacks.
-- Reads the rows that are new by id.
-- Takes only the listed columns.
-- Bad rows go to shop.events_rejects. The project is site.
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.

-- Shared: ledger

-- Read the source as text, so that it is judged like a file.
CREATE TEMPORARY TABLE "insert_new_arrived_${run_id}" AS
SELECT
  CAST(id AS VARCHAR) AS id__text,
  CAST(kind AS VARCHAR) AS kind__text,
  _as_bigint(_trimmed(id)) AS _watermark
FROM raw.events
WHERE '${watermark}' IS NULL
  OR _as_bigint(_trimmed(id)) >= CAST('${watermark}' AS BIGINT)
  OR (_as_bigint(_trimmed(id)) IS NULL AND _trimmed(id) IS NOT NULL);

-- Pass over the rows that were read before.
CREATE TEMPORARY TABLE "insert_new_landed_${run_id}" AS
WITH
-- The rows at the last run's watermark.
ties AS (
  SELECT *, SHA256(COALESCE(SHA256(kind__text), 'null')) AS _fingerprint
  FROM "insert_new_arrived_${run_id}"
  WHERE _watermark = CAST('${watermark}' AS BIGINT)
),
-- Equal rows are told apart by number.
copies AS (SELECT *, ROW_NUMBER() OVER (PARTITION BY _fingerprint ORDER BY _fingerprint) AS _copy FROM ties),
-- The last run read these.
remembered AS (
  SELECT fingerprint, MAX(copies) AS copies
  FROM _loadstone.boundary
  WHERE project = 'site' AND job = 'insert_new' AND table_name = 'shop.events' AND version = '${last_version}'
  GROUP BY fingerprint
)
SELECT id__text, kind__text, _watermark
FROM "insert_new_arrived_${run_id}"
WHERE '${watermark}' IS NULL OR _watermark > CAST('${watermark}' AS BIGINT)
UNION ALL
SELECT id__text, kind__text, _watermark
FROM copies
LEFT JOIN remembered ON _fingerprint = remembered.fingerprint
WHERE _copy > COALESCE(remembered.copies, 0) AND '${reads_ties}' = 1;

CREATE TEMPORARY TABLE "insert_new_judged_${run_id}" AS
WITH
-- Trim, and spell numbers with a point and no other mark.
tidied AS (
  SELECT *,
    _trimmed(id__text) AS id__trimmed
  FROM "insert_new_landed_${run_id}"
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _as_bigint(id__trimmed) AS id,
    _as_varchar_10(kind__text) AS kind
  FROM tidied
),
-- List every failure of each row.
checked AS (
  SELECT *,
    _listed(CONCAT(
      CASE WHEN id__trimmed IS NOT NULL AND id IS NULL THEN _not_bigint('id') END,
      CASE WHEN kind__text IS NOT NULL AND kind IS NULL THEN _not_varchar_10('kind') END,
      CASE WHEN id__trimmed IS NULL THEN _failure('id', 'required', 'is empty, and a key cannot be') END
    )) AS _failures
  FROM converted
),
-- Count the good rows that share each key.
keyed AS (
  SELECT *,
    COUNT(CASE WHEN _failures IS NULL THEN 1 END) OVER (PARTITION BY id) AS _key_copies
  FROM checked
),
-- Reject every copy of a key.
deduplicated AS (
  SELECT *,
    CASE WHEN _key_copies > 1 AND _failures IS NULL
      THEN _row_failure('duplicate_key', 'another row has the same key (id); set target.order_by') END AS _duplicates
  FROM keyed
),
verdicts AS (
  SELECT
    *,
    '[' || NULLIF(CONCAT_WS(', ',
      _failures,
      _duplicates
    ), '') || ']' AS _errors
  FROM deduplicated
)
SELECT
  _watermark, _errors, id, kind,
  CASE WHEN _errors IS NOT NULL THEN [
    id__text, kind__text
  ] END AS _texts
FROM verdicts;

-- A run warns where rows at the watermark have changed.
SELECT
  (SELECT COUNT(*) FROM "insert_new_arrived_${run_id}" WHERE _watermark = CAST('${watermark}' AS BIGINT)) AS ties,
  (SELECT COUNT(*) FROM "insert_new_landed_${run_id}" WHERE _watermark = CAST('${watermark}' AS BIGINT)) AS unread,
  (SELECT SUM(copies)
  FROM (
    SELECT fingerprint, MAX(copies) AS copies
    FROM _loadstone.boundary
    WHERE project = 'site' AND job = 'insert_new' AND table_name = 'shop.events' AND version = '${last_version}'
    GROUP BY fingerprint
  ) AS remembered) AS remembered,
  (SELECT COUNT(*) FROM "insert_new_arrived_${run_id}" WHERE _watermark IS NULL) AS unplaced;

FROM _count_landed_of_table("insert_new_landed_${run_id}");

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  COUNT(*) AS read,
  COUNT(CASE WHEN _errors IS NULL THEN 1 END) AS accepted,
  COUNT(CASE WHEN _errors IS NOT NULL THEN 1 END) AS rejected,
  CAST(MAX(_watermark) AS VARCHAR) AS watermark
FROM "insert_new_judged_${run_id}";

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Shared: register for shop.events, forget for shop.events
CREATE SCHEMA IF NOT EXISTS shop;

CREATE TABLE IF NOT EXISTS shop.events (
  id BIGINT,
  kind VARCHAR(10)
);

-- Shared: register for archive.events, forget for archive.events
CREATE SCHEMA IF NOT EXISTS archive;

CREATE TABLE IF NOT EXISTS archive.events (
  id BIGINT,
  kind VARCHAR(10)
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS shop.events_rejects (
  id VARCHAR,
  kind VARCHAR,
  _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR, _resolved_by VARCHAR
);

-- Shared: claim for shop.events, claim for archive.events

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO shop.events_rejects (id, kind, _run_id, _job, _errors)
SELECT
  _texts[1], _texts[2],
  '${run_id}', 'insert_new', _errors
FROM "insert_new_judged_${run_id}"
WHERE _errors IS NOT NULL;

UPDATE shop.events_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN (VALUES ('${lot}'));

-- The rows to write. The other good rows are superseded.
SELECT COUNT(*) AS loaded
FROM "insert_new_judged_${run_id}" AS source
WHERE source._errors IS NULL
  AND NOT EXISTS (SELECT 1 FROM shop.events AS target WHERE target.id = source.id);

-- Add the keys that the target lacks.
INSERT INTO shop.events (id, kind)
SELECT source.id, source.kind
FROM "insert_new_judged_${run_id}" AS source
WHERE source._errors IS NULL
  AND NOT EXISTS (SELECT 1 FROM shop.events AS target WHERE target.id = source.id);

-- The rows to write. The other good rows are superseded.
SELECT COUNT(*) AS loaded
FROM "insert_new_judged_${run_id}" AS source
WHERE source._errors IS NULL
  AND NOT EXISTS (SELECT 1 FROM archive.events AS target WHERE target.id = source.id);

-- Add the keys that the target lacks.
INSERT INTO archive.events (id, kind)
SELECT source.id, source.kind
FROM "insert_new_judged_${run_id}" AS source
WHERE source._errors IS NULL
  AND NOT EXISTS (SELECT 1 FROM archive.events AS target WHERE target.id = source.id);

-- Remember the rows at the new watermark. Where it has not moved, an append forgets none.
INSERT INTO _loadstone.boundary (project, job, table_name, version, run_id, fingerprint, copies)
SELECT 'site', 'insert_new', 'shop.events', '${new_version}', '${run_id}', _fingerprint, COUNT(*)
FROM (
  SELECT SHA256(COALESCE(SHA256(kind__text), 'null')) AS _fingerprint
  FROM "insert_new_arrived_${run_id}"
  WHERE _watermark = (SELECT MAX(_watermark) FROM "insert_new_arrived_${run_id}")
) AS ties
GROUP BY _fingerprint
UNION ALL
SELECT 'site', 'insert_new', 'shop.events', '${new_version}', '${run_id}', fingerprint, copies
FROM (
  SELECT fingerprint, MAX(copies) AS copies
  FROM _loadstone.boundary
  WHERE project = 'site' AND job = 'insert_new' AND table_name = 'shop.events' AND version = '${kept_version}'
  GROUP BY fingerprint
) AS remembered;

DELETE FROM _loadstone.boundary
WHERE project = 'site' AND job = 'insert_new' AND table_name = 'shop.events' AND version < '${new_version}';

-- Shared: record_load for shop.events, record_load for archive.events, record_run
COMMIT;
-- Shared: clean_up_table_watermark
