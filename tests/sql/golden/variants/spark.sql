-- variants, for spark. Compiled by Loadstone from jobs/variants.yml.
-- Appends orders.jsonl to shop.lots.
-- Reads each file once.
-- Also takes the source's other columns, of which there are 9.
-- Bad rows go to shop.lots_rejects. The project is site.
-- Also set: flatten.explode ["lines", "lines.lots"], flatten.keep false.
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as not every Spark has SQL functions: see compile --expand.

-- Shared: land

CREATE TABLE _loadstone.`variants_judged_${run_id}` USING PARQUET AS
WITH
-- Blank text is no document.
trimmed_who AS (
  SELECT *,
    _trimmed(who__text) AS who__trimmed
  FROM _loadstone.`variants_landed_${run_id}`
),
-- Read who as JSON. Numbers travel as marked strings, which keeps their digits.
opened_who AS (
  SELECT *,
    _json_document(who__trimmed) AS who__document
  FROM trimmed_who
),
-- Pick the values inside who.
picked_who_pieces AS (
  SELECT *,
    NULLIF(TO_JSON(TRY_VARIANT_GET(who__document, '$.name')), 'null') AS who__document_1,
    NULLIF(TO_JSON(TRY_VARIANT_GET(who__document, '$.ref')), 'null') AS who__document_2,
    NULLIF(TO_JSON(TRY_ELEMENT_AT(TRY_CAST(who__document AS MAP<STRING, VARIANT>), 'odd.key')),
      'null') AS who__document_3,
    NULLIF(
      TO_JSON(TRY_VARIANT_GET(TRY_ELEMENT_AT(TRY_CAST(who__document AS MAP<STRING, VARIANT>), 'odd.key'), '$[0]')),
      'null'
    ) AS who__document_4,
    NULLIF(TO_JSON(who__document), 'null') AS who__document_5
  FROM opened_who
),
-- Each piece's text and kind.
picked_who AS (
  SELECT *,
    CASE
      WHEN REGEXP_LIKE(who__document_1, '^"[^\ufdd2]')
      THEN CAST(TRY_VARIANT_GET(who__document, '$.name') AS STRING)
      ELSE _json_source(who__document_1)
    END AS who_name__leaf,
    _json_kind(who__document_1) AS who_name__kind,
    CASE
      WHEN REGEXP_LIKE(who__document_2, '^"[^\ufdd2]')
      THEN CAST(TRY_VARIANT_GET(who__document, '$.ref') AS STRING)
      ELSE _json_source(who__document_2)
    END AS who_ref__leaf,
    _json_kind(who__document_2) AS who_ref__kind,
    _json_source(who__document_3) AS who_odd_key__json,
    CASE
      WHEN REGEXP_LIKE(who__document_4, '^"[^\ufdd2]')
      THEN CAST(TRY_VARIANT_GET(TRY_ELEMENT_AT(TRY_CAST(who__document AS MAP<STRING, VARIANT>), 'odd.key'),
        '$[0]') AS STRING)
      ELSE _json_source(who__document_4)
    END AS who_odd_key_0__leaf,
    _json_kind(who__document_5) AS who__kind
  FROM picked_who_pieces
),
-- Blank text is no document.
trimmed_lines AS (
  SELECT *,
    _trimmed(lines__text) AS lines__trimmed
  FROM picked_who
),
-- Read lines as JSON. Numbers travel as marked strings, which keeps their digits.
opened_lines AS (
  SELECT *,
    _json_document(lines__trimmed) AS lines__document
  FROM trimmed_lines
),
-- Pick the values inside lines.
picked_lines_pieces AS (
  SELECT *,
    NULLIF(TO_JSON(lines__document), 'null') AS lines__document_1
  FROM opened_lines
),
-- Each piece's text and kind.
picked_lines AS (
  SELECT *,
    _json_kind(lines__document_1) AS lines__kind
  FROM picked_lines_pieces
),
-- A row for each element of lines; a row with none stays.
exploded_lines AS (
  SELECT *, POSEXPLODE_OUTER(TRY_CAST(lines__document AS ARRAY<VARIANT>)) AS (lines__position, lines__item)
  FROM picked_lines
),
-- Pick the values inside lines[*].
picked_each_lines_pieces AS (
  SELECT *,
    NULLIF(TO_JSON(TRY_VARIANT_GET(lines__item, '$.sku')), 'null') AS lines__item_1,
    NULLIF(TO_JSON(lines__item), 'null') AS lines__item_2,
    NULLIF(TO_JSON(TRY_VARIANT_GET(lines__item, '$.lots')), 'null') AS lines__item_3
  FROM exploded_lines
),
-- Each piece's text and kind.
picked_each_lines AS (
  SELECT *,
    CASE
      WHEN REGEXP_LIKE(lines__item_1, '^"[^\ufdd2]')
      THEN CAST(TRY_VARIANT_GET(lines__item, '$.sku') AS STRING)
      ELSE _json_source(lines__item_1)
    END AS lines_sku__leaf,
    _json_kind(lines__item_1) AS lines_sku__kind,
    _json_kind(lines__item_2) AS lines_item__kind,
    _json_kind(lines__item_3) AS lines_lots__kind
  FROM picked_each_lines_pieces
),
-- A row for each element of lines[*].lots; a row with none stays.
exploded_lots AS (
  SELECT
    *,
    POSEXPLODE_OUTER(TRY_CAST(TRY_VARIANT_GET(lines__item, '$.lots') AS ARRAY<VARIANT>)) AS (lots__position,
      lots__item)
  FROM picked_each_lines
),
-- Pick the values inside lines[*].lots[*].
picked_each_lots_pieces AS (
  SELECT *,
    NULLIF(TO_JSON(lots__item), 'null') AS lots__item_1
  FROM exploded_lots
),
-- Each piece's text and kind.
picked_each_lots AS (
  SELECT *,
    CASE
      WHEN REGEXP_LIKE(lots__item_1, '^"[^\ufdd2]')
      THEN CAST(lots__item AS STRING)
      ELSE _json_source(lots__item_1)
    END AS lines_lots_item__leaf,
    _json_kind(lots__item_1) AS lines_lots_item__kind
  FROM picked_each_lots_pieces
),
-- Each kind of value fills only its own column.
leaves AS (
  SELECT *,
    CASE WHEN who_name__kind IN ('number', 'text', 'boolean') THEN who_name__leaf END AS who_name__picked,
    CASE WHEN who_ref__kind = 'number' THEN who_ref__leaf END AS who_ref_number__picked,
    CASE WHEN who_ref__kind = 'text' THEN who_ref__leaf END AS who_ref_text__picked,
    CASE WHEN lines_sku__kind IN ('number', 'text', 'boolean') THEN lines_sku__leaf END AS lines_sku__picked,
    CASE WHEN lines_lots_item__kind = 'number' THEN lines_lots_item__leaf END AS lines_lots_value__picked
  FROM picked_each_lots
),
-- Trim, and spell numbers with a point and no other mark.
tidied AS (
  SELECT *,
    _trimmed(id__text) AS id__trimmed
  FROM leaves
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _as_bigint(id__trimmed) AS id,
    who_name__picked AS who_name,
    _as_bigint_json(who_ref_number__picked) AS who_ref_number,
    who_ref_text__picked AS who_ref_text,
    _as_variant_json(who_odd_key__json) AS who_odd_key,
    lines__position AS lines_index,
    lines_sku__picked AS lines_sku,
    lots__position AS lines_lots_index,
    _as_bigint_json(lines_lots_value__picked) AS lines_lots_value,
    who_odd_key_0__leaf AS first_tag
  FROM tidied
),
-- List every failure of each row.
checked AS (
  SELECT *,
    COALESCE(_malformed(_problem), NULLIF(CONCAT_WS(', ',
      CASE WHEN who_name__kind IN ('object', 'array')
        THEN _failure('who_name', 'type',
          'who.name is an object or array, where a single value was expected; raise flatten.sample, '
          || 'or list the column with type: variant') END,
      CASE WHEN lines_sku__kind IN ('object', 'array')
        THEN _failure('lines_sku', 'type',
          'lines[*].sku is an object or array, where a single value was expected; raise '
          || 'flatten.sample, or list the column with type: variant') END,
      CASE WHEN lines_lots_item__kind <> 'number'
        THEN _failure('lines_lots_value', 'type',
          'lines[*].lots[*] is not a number; to take any single value, list the column with type: ' || 'text') END,
      CASE WHEN who_ref__kind NOT IN ('number', 'text')
        THEN _failure('who_ref', 'type',
          'who.ref is not a number or a string; for a column of its kind, raise flatten.sample') END,
      CASE WHEN who__kind <> 'object'
        THEN _failure('who', 'type', 'who is not an object; for a column of its kind, raise flatten.sample') END,
      CASE WHEN lines__kind <> 'array'
        THEN _failure('lines', 'type', 'lines is not an array; for a column of its kind, raise flatten.sample') END,
      CASE WHEN lines_item__kind <> 'object'
        THEN _failure('lines', 'type',
          'lines[*] is not an object; for a column of its kind, raise flatten.sample') END,
      CASE WHEN lines_lots__kind <> 'array'
        THEN _failure('lines_lots', 'type',
          'lines[*].lots is not an array; for a column of its kind, raise flatten.sample') END,
      CASE WHEN who__trimmed IS NOT NULL AND who__document IS NULL THEN _failure('who', 'type', 'not valid JSON') END,
      CASE WHEN lines__trimmed IS NOT NULL AND lines__document IS NULL
        THEN _failure('lines', 'type', 'not valid JSON') END,
      CASE WHEN id__trimmed IS NOT NULL AND id IS NULL THEN _not_bigint('id') END,
      CASE WHEN who_ref_number__picked IS NOT NULL AND who_ref_number IS NULL THEN _not_bigint('who_ref_number') END,
      CASE WHEN who_odd_key__json IS NOT NULL AND who_odd_key IS NULL THEN _not_variant('who_odd_key') END,
      CASE WHEN lines_lots_value__picked IS NOT NULL AND lines_lots_value IS NULL
        THEN _not_bigint('lines_lots_value') END
    ), '')) AS _failures
  FROM converted
),
verdicts AS (SELECT *, '[' || _failures || ']' AS _errors FROM checked)
SELECT
  _file_number, _line, lines__position, lots__position, _errors,
  CASE WHEN _errors IS NOT NULL THEN _file END AS _file, CASE WHEN _errors IS NOT NULL THEN _raw END AS _raw,
  id, CASE WHEN _errors IS NOT NULL THEN id__text END AS id__text,
  who_name, CASE WHEN _errors IS NOT NULL THEN COALESCE(who_name__picked, who_name__leaf) END AS who_name__text,
  who_ref_number, CASE WHEN _errors IS NOT NULL THEN who_ref_number__picked END AS who_ref_number__text,
  who_ref_text,
  who_odd_key, CASE WHEN _errors IS NOT NULL THEN who_odd_key__json END AS who_odd_key__text,
  lines_index, CASE WHEN _errors IS NOT NULL THEN CAST(lines__position AS STRING) END AS lines_index__text,
  lines_sku, CASE WHEN _errors IS NOT NULL THEN COALESCE(lines_sku__picked, lines_sku__leaf) END AS lines_sku__text,
  lines_lots_index, CASE WHEN _errors IS NOT NULL THEN CAST(lots__position AS STRING) END AS lines_lots_index__text,
  lines_lots_value,
  CASE WHEN _errors IS NOT NULL
    THEN COALESCE(lines_lots_value__picked, lines_lots_item__leaf) END AS lines_lots_value__text,
  first_tag
FROM verdicts;

-- Shared: count_landed

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  _file_number AS file_number,
  COUNT(*) AS read,
  COUNT(CASE WHEN _errors IS NULL THEN 1 END) AS accepted,
  COUNT(CASE WHEN COALESCE(lines__position, 0) = 0 AND COALESCE(lots__position, 0) = 0 THEN 1 END) AS records,
  COUNT(CASE WHEN _errors IS NOT NULL THEN 1 END) AS rejected
FROM _loadstone.`variants_judged_${run_id}`
GROUP BY _file_number;

-- Shared: lock, ledger, check_version, forget
CREATE SCHEMA IF NOT EXISTS shop;

CREATE TABLE IF NOT EXISTS shop.lots (
  id BIGINT,
  who_name STRING,
  who_ref_number BIGINT,
  who_ref_text STRING,
  who_odd_key VARIANT,
  lines_index BIGINT,
  lines_sku STRING,
  lines_lots_index BIGINT,
  lines_lots_value BIGINT,
  first_tag STRING
)
USING DELTA;

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS shop.lots_rejects (
  id STRING,
  who_name STRING,
  who_ref_number STRING,
  who_ref_text STRING,
  who_odd_key STRING,
  lines_index STRING,
  lines_sku STRING,
  lines_lots_index STRING,
  lines_lots_value STRING,
  first_tag STRING,
  _run_id STRING, _job STRING, _file STRING, _line BIGINT, _errors STRING, _raw STRING, _resolved_by STRING
)
USING DELTA;

-- Spark reports no rows written, so count the target's.
SELECT COUNT(*) AS rows FROM shop.lots AS target;

-- Shared: record_intent

-- Add the good rows.
INSERT INTO shop.lots (
  id,
  who_name,
  who_ref_number,
  who_ref_text,
  who_odd_key,
  lines_index,
  lines_sku,
  lines_lots_index,
  lines_lots_value,
  first_tag
)
SELECT
  source.id,
  source.who_name,
  source.who_ref_number,
  source.who_ref_text,
  source.who_odd_key,
  source.lines_index,
  source.lines_sku,
  source.lines_lots_index,
  source.lines_lots_value,
  source.first_tag
FROM _loadstone.`variants_judged_${run_id}` AS source
WHERE source._errors IS NULL;

-- Spark reports no rows written, so count the target's.
SELECT COUNT(*) AS rows FROM shop.lots AS target;

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO shop.lots_rejects (
  id,
  who_name,
  who_ref_number,
  who_ref_text,
  who_odd_key,
  lines_index,
  lines_sku,
  lines_lots_index,
  lines_lots_value,
  first_tag,
  _run_id,
  _job,
  _file,
  _line,
  _raw,
  _errors
)
SELECT
  id__text,
  who_name__text,
  who_ref_number__text,
  who_ref_text,
  who_odd_key__text,
  lines_index__text,
  lines_sku__text,
  lines_lots_index__text,
  lines_lots_value__text,
  first_tag,
  '${run_id}', 'variants', _file, _line, _raw, _errors
FROM _loadstone.`variants_judged_${run_id}`
WHERE _errors IS NOT NULL;

UPDATE shop.lots_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN ('${lot}');

-- The reject table must have taken each of those rows.
SELECT COUNT(*) AS rows FROM shop.lots_rejects WHERE _run_id = '${run_id}' AND _job = 'variants';

-- Shared: record_files, record_load, claim, record_run, drop_intent, unlock, clean_up
