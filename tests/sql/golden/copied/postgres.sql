-- copied, for postgres. Compiled by Loadstone from jobs/copied.yml.
-- Appends public.payments on shop to public.payments.
-- Reads the rows that are new by id.
-- Takes only the listed columns.
-- Bad rows go to public.payments_rejects. The project is site.
-- Also set: source.connection "shop".
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.

-- Shared: ledger

-- Every value lands as text, with its file and line.
CREATE TEMPORARY TABLE "copied_copied_${run_id}" (
  _file_number INTEGER,
  _file TEXT,
  _line BIGINT,
  _raw TEXT,
  _problem TEXT,
  id__text TEXT,
  amount__text TEXT
);

-- The records, as Loadstone has read them.
COPY "copied_copied_${run_id}" FROM STDIN (FORMAT csv);

-- Read the source as text, so that it is judged like a file.
CREATE TEMPORARY TABLE "copied_arrived_${run_id}" AS
SELECT
  id__text AS id__text,
  amount__text AS amount__text,
  pg_temp.as_bigint(pg_temp.trimmed(id__text)) AS _watermark
FROM "copied_copied_${run_id}"
WHERE '${watermark}' IS NULL
  OR pg_temp.as_bigint(pg_temp.trimmed(id__text)) >= CAST('${watermark}' AS BIGINT)
  OR (pg_temp.as_bigint(pg_temp.trimmed(id__text)) IS NULL AND pg_temp.trimmed(id__text) IS NOT NULL);
ANALYZE "copied_arrived_${run_id}";

-- Pass over the rows that were read before.
CREATE TEMPORARY TABLE "copied_landed_${run_id}" AS
WITH
-- The rows at the last run's watermark.
ties AS (
  SELECT
    *,
    ENCODE(SHA256(CONVERT_TO(COALESCE(ENCODE(SHA256(CONVERT_TO(amount__text, 'UTF8')), 'hex'), 'null'), 'UTF8')),
      'hex') AS _fingerprint
  FROM "copied_arrived_${run_id}"
  WHERE _watermark = CAST('${watermark}' AS BIGINT)
),
-- Equal rows are told apart by number.
copies AS (SELECT *, ROW_NUMBER() OVER (PARTITION BY _fingerprint ORDER BY _fingerprint) AS _copy FROM ties),
-- The last run read these.
remembered AS (
  SELECT fingerprint, MAX(copies) AS copies
  FROM _loadstone.boundary
  WHERE project = 'site' AND job = 'copied' AND table_name = 'public.payments' AND version = '${last_version}'
  GROUP BY fingerprint
)
SELECT id__text, amount__text, _watermark
FROM "copied_arrived_${run_id}"
WHERE '${watermark}' IS NULL OR _watermark > CAST('${watermark}' AS BIGINT)
UNION ALL
SELECT id__text, amount__text, _watermark
FROM copies
LEFT JOIN remembered ON _fingerprint = remembered.fingerprint
WHERE _copy > COALESCE(remembered.copies, 0) AND '${reads_ties}' = 1;
ANALYZE "copied_landed_${run_id}";

CREATE TEMPORARY TABLE "copied_judged_${run_id}" AS
WITH
-- Trim, and spell numbers with a point and no other mark.
tidied AS (
  SELECT *,
    pg_temp.trimmed(id__text) AS id__trimmed,
    pg_temp.trimmed(amount__text) AS amount__trimmed
  FROM "copied_landed_${run_id}" OFFSET 0
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    pg_temp.as_bigint(id__trimmed) AS id,
    pg_temp.as_decimal_10_2(amount__trimmed) AS amount
  FROM tidied OFFSET 0
),
-- List every failure of each row.
checked AS (
  SELECT *,
    NULLIF(CONCAT_WS(', ',
      CASE WHEN id__trimmed IS NOT NULL AND id IS NULL THEN pg_temp.not_bigint('id') END,
      CASE WHEN amount__trimmed IS NOT NULL AND amount IS NULL THEN pg_temp.not_decimal_10_2('amount') END
    ), '') AS _failures
  FROM converted OFFSET 0
),
verdicts AS (SELECT *, '[' || _failures || ']' AS _errors FROM checked)
SELECT
  _watermark, _errors,
  id, CASE WHEN _errors IS NOT NULL THEN id__text END AS id__text,
  amount, CASE WHEN _errors IS NOT NULL THEN amount__text END AS amount__text
FROM verdicts;
ANALYZE "copied_judged_${run_id}";

-- A run warns where rows at the watermark have changed.
SELECT
  (SELECT COUNT(*) FROM "copied_arrived_${run_id}" WHERE _watermark = CAST('${watermark}' AS BIGINT)) AS ties,
  (SELECT COUNT(*) FROM "copied_landed_${run_id}" WHERE _watermark = CAST('${watermark}' AS BIGINT)) AS unread,
  (SELECT SUM(copies)
  FROM (
    SELECT fingerprint, MAX(copies) AS copies
    FROM _loadstone.boundary
    WHERE project = 'site' AND job = 'copied' AND table_name = 'public.payments' AND version = '${last_version}'
    GROUP BY fingerprint
  ) AS remembered) AS remembered,
  (SELECT COUNT(*) FROM "copied_arrived_${run_id}" WHERE _watermark IS NULL) AS unplaced;

-- Shared: count_landed_of_table

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  COUNT(*) AS read,
  COUNT(CASE WHEN _errors IS NULL THEN 1 END) AS accepted,
  COUNT(CASE WHEN _errors IS NOT NULL THEN 1 END) AS rejected,
  CAST(MAX(_watermark) AS TEXT) AS watermark
FROM "copied_judged_${run_id}";

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Shared: register, forget
CREATE SCHEMA IF NOT EXISTS public;

CREATE TABLE IF NOT EXISTS public.payments (
  id BIGINT,
  amount NUMERIC(10, 2)
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS public.payments_rejects (
  id TEXT,
  amount TEXT,
  _run_id TEXT, _job TEXT, _file TEXT, _line BIGINT, _errors TEXT, _raw TEXT, _resolved_by TEXT
);

-- Shared: claim

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO public.payments_rejects (id, amount, _run_id, _job, _errors)
SELECT
  id__text,
  amount__text,
  '${run_id}', 'copied', _errors
FROM "copied_judged_${run_id}"
WHERE _errors IS NOT NULL;

UPDATE public.payments_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN ('${lot}');

-- Add the good rows.
INSERT INTO public.payments (id, amount)
SELECT source.id, source.amount FROM "copied_judged_${run_id}" AS source WHERE source._errors IS NULL;

-- Remember the rows at the new watermark. Where it has not moved, an append forgets none.
INSERT INTO _loadstone.boundary (project, job, table_name, version, run_id, fingerprint, copies)
SELECT 'site', 'copied', 'public.payments', '${new_version}', '${run_id}', _fingerprint, COUNT(*)
FROM (
  SELECT
    ENCODE(SHA256(CONVERT_TO(COALESCE(ENCODE(SHA256(CONVERT_TO(amount__text, 'UTF8')), 'hex'), 'null'), 'UTF8')),
      'hex') AS _fingerprint
  FROM "copied_arrived_${run_id}"
  WHERE _watermark = (SELECT MAX(_watermark) FROM "copied_arrived_${run_id}")
) AS ties
GROUP BY _fingerprint
UNION ALL
SELECT 'site', 'copied', 'public.payments', '${new_version}', '${run_id}', fingerprint, copies
FROM (
  SELECT fingerprint, MAX(copies) AS copies
  FROM _loadstone.boundary
  WHERE project = 'site' AND job = 'copied' AND table_name = 'public.payments' AND version = '${kept_version}'
  GROUP BY fingerprint
) AS remembered;

DELETE FROM _loadstone.boundary
WHERE project = 'site' AND job = 'copied' AND table_name = 'public.payments' AND version < '${new_version}';

-- Shared: record_load, record_run
COMMIT;
-- Shared: clean_up_table_copied_watermark
