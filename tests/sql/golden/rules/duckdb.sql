-- rules, for duckdb. Compiled by Loadstone from jobs/rules.yml.
-- Appends posts.csv to shop.tags.
-- Reads each file once.
-- Takes only the listed columns.
-- Bad rows go to shop.tags_rejects. The project is site.
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.

-- The records as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY VIEW "rules_landed_${run_id}" AS
SELECT
  CASE WHEN first_text IS NOT NULL THEN 0 END AS _file_number,
  '${file}' AS _file, CAST(2 AS BIGINT) AS _line, CAST(NULL AS VARCHAR) AS _raw, CAST(NULL AS VARCHAR) AS _problem,
  c1 AS at__text,
  c2 AS code__text,
  c3 AS seen__text,
  c4 AS tags__text
FROM (
  SELECT
    file_index, COALESCE(UNPACK(_trimmed(COLUMNS('^c')))) AS first_text,
    _trimmed(COLUMNS('^c'))
  FROM _csv_fields(
    ['${file}'], separator := '${separator}', quote_mark := '"', skipped_lines := 1,
    fields := {c1: 'VARCHAR', c2: 'VARCHAR', c3: 'VARCHAR', c4: 'VARCHAR'}
  )
);

CREATE TEMPORARY TABLE "rules_scanned_${run_id}" AS
WITH
-- Rule 1 of source.rules: date_replace on at.
source_rule_1 AS (
  SELECT *,
    _reformatted_4aac07(at__text) /* %d/%m/%Y %H:%M:%S to %Y-%m-%d %H:%M:%S */ AS at__date_replace
  FROM "rules_landed_${run_id}"
),
-- Rule 1 of rules: replace on code.
rule_1 AS (
  SELECT *,
    REPLACE(code__text, '-', '') AS code__replace
  FROM source_rule_1
),
-- Rule 2 of rules: substring on code.
rule_2 AS (
  SELECT *,
    SUBSTRING(code__replace, 1, 4) AS code__substring
  FROM rule_1
),
-- Rule 3 of rules: default on seen.
rule_3 AS (
  SELECT *,
    CASE WHEN (seen__text IS NULL) THEN STRFTIME(CURRENT_DATE, '%Y-%m-%d') ELSE seen__text END AS seen__default
  FROM rule_2
),
-- The list to unnest.
pieces_list AS (
  SELECT *,
    [TRIM(piece, ' ') FOR piece IN STRING_SPLIT(tags__text, ';') IF TRIM(piece, ' ') <> ''] AS tags__pieces
  FROM rule_3
),
-- Rule 6 of rules: a row for each piece of tags.
pieces AS (
  SELECT *,
    UNNEST(CASE WHEN LEN(tags__pieces) > 0 THEN tags__pieces ELSE [NULL] END) AS tags__piece,
    UNNEST(RANGE(LEN(tags__pieces))) AS tags__position
  FROM pieces_list
),
-- Trim, and spell numbers with a point and no other mark.
tidied AS (
  SELECT *,
    _trimmed(at__date_replace) AS at__trimmed,
    _trimmed(seen__default) AS seen__trimmed
  FROM pieces
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _as_timestamp(at__trimmed) AS "at",
    code__substring AS code,
    _as_date(seen__trimmed) AS seen,
    _as_varchar_20(tags__piece) AS tags
  FROM tidied
),
-- Mark the rows to leave out. One that cannot be decided for a bad value is rejected instead.
filtered AS (
  SELECT *,
    CASE WHEN _problem IS NOT NULL THEN 0 WHEN (code__substring = 'test') THEN 1 ELSE 0 END AS _filtered
  FROM converted
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_malformed(_problem), _listed(CONCAT(
      CASE WHEN at__text IS NOT NULL AND at__date_replace IS NULL
        THEN _failure('at', 'rule',
          'does not match %d/%m/%Y %H:%i:%s, the input pattern of rule 1 of source.rules') END,
      CASE WHEN (code__substring = 'stop') AND CASE WHEN (code__substring = 'test') THEN 1 ELSE 0 END = 0
        THEN _row_failure('rule', 'matches rule `stop marker`, which fails the job') END,
      CASE WHEN at__trimmed IS NOT NULL AND "at" IS NULL AND NOT (at__text IS NOT NULL AND at__date_replace IS NULL)
        THEN _not_timestamp('at') END,
      CASE WHEN seen__trimmed IS NOT NULL AND seen IS NULL THEN _not_date('seen') END,
      CASE WHEN tags__piece IS NOT NULL AND tags IS NULL THEN _not_varchar_20('tags') END
    ))) AS _failures,
    CASE
      WHEN (code__substring = 'stop') AND CASE WHEN (code__substring = 'test') THEN 1 ELSE 0 END = 0
      THEN 'a row matches rule `stop marker`, whose action is `fail`'
    END AS _fatal
  FROM filtered
),
verdicts AS (SELECT *, CASE WHEN _filtered = 0 THEN '[' || _failures || ']' END AS _errors FROM checked)
SELECT
  _file_number, _line, tags__position, _filtered, _fatal, _errors, "at", code, seen, tags,
  CASE WHEN _errors IS NOT NULL THEN [
    _file, _raw, COALESCE(at__date_replace, at__text), seen__default, tags__piece
  ] END AS _texts
FROM verdicts;

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "rules_judged_${run_id}" AS
SELECT * REPLACE (_line + rowid - COUNT(*) FILTER (tags__position > 0) OVER (ROWS UNBOUNDED PRECEDING) AS _line)
FROM "rules_scanned_${run_id}" WHERE _file_number IS NOT NULL;

-- A scan must give a row for each line. Blank rows are not records.
SELECT COUNT(*) AS rows, COUNT(_file_number) AS records
FROM "rules_scanned_${run_id}"
WHERE CASE WHEN tags__position > 0 THEN 1 ELSE 0 END = 0;

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  _file_number AS file_number,
  COUNT(*) AS read,
  COUNT(CASE WHEN _errors IS NULL AND _filtered = 0 THEN 1 END) AS accepted,
  COUNT(CASE WHEN COALESCE(tags__position, 0) = 0 THEN 1 END) AS records,
  COUNT(CASE WHEN _errors IS NOT NULL THEN 1 END) AS rejected,
  COUNT(CASE WHEN _filtered = 1 THEN 1 END) AS filtered,
  MIN(_fatal) AS fatal,
  CASE WHEN MIN(_fatal) = MAX(_fatal) THEN MIN(CASE WHEN _fatal IS NOT NULL THEN _line END) END AS fatal_line
FROM "rules_judged_${run_id}"
GROUP BY _file_number;

-- Shared: ledger

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Shared: register, forget
CREATE SCHEMA IF NOT EXISTS shop;

CREATE TABLE IF NOT EXISTS shop.tags (
  "at" TIMESTAMP,
  code VARCHAR,
  seen DATE,
  tags VARCHAR(20)
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS shop.tags_rejects (
  "at" VARCHAR,
  code VARCHAR,
  seen VARCHAR,
  tags VARCHAR,
  _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR, _resolved_by VARCHAR
);

-- Shared: claim

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO shop.tags_rejects ("at", code, seen, tags, _run_id, _job, _file, _line, _raw, _errors)
SELECT
  _texts[3], code, _texts[4], _texts[5],
  '${run_id}', 'rules', _texts[1], _line, _texts[2], _errors
FROM "rules_judged_${run_id}"
WHERE _errors IS NOT NULL;

UPDATE shop.tags_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN (VALUES ('${lot}'));

-- Add the good rows.
INSERT INTO shop.tags ("at", code, seen, tags)
SELECT source."at", source.code, source.seen, source.tags
FROM "rules_judged_${run_id}" AS source
WHERE source._errors IS NULL AND source._filtered = 0;

-- Shared: record_files, record_load, record_run
COMMIT;
-- Shared: clean_up
