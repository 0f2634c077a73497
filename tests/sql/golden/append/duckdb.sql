-- append, for duckdb. Compiled by Loadstone from jobs/append.yml.
-- Every type and every check, appended from files.
-- Appends in/*.csv to shop.orders.
-- Reads each file once, with thousands ",".
-- Takes only the listed columns.
-- Bad rows go to shop.orders_rejects. The project is site.
-- Also set: source.partial_load true.
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.

-- The records as text: scanned where that is provably right, else read by Python.
CREATE TEMPORARY TABLE "append_scanned_${run_id}" AS
SELECT
  CASE WHEN first_text IS NOT NULL THEN 0 END AS _file_number,
  '${file}' AS _file, CAST(2 AS BIGINT) AS _line, CAST(NULL AS VARCHAR) AS _raw, CAST(NULL AS VARCHAR) AS _problem,
  c1 AS id__text,
  c2 AS code__text,
  c3 AS size__text,
  c4 AS qty__text,
  c5 AS price__text,
  c6 AS weight__text,
  c7 AS active__text,
  c8 AS order_date__text,
  c9 AS opens__text,
  c10 AS packed_at__text,
  c11 AS sent_at__text,
  c12 AS extra__text
FROM (
  SELECT
    file_index, COALESCE(UNPACK(_trimmed(COLUMNS('^c')))) AS first_text,
    _trimmed(COLUMNS('^c'))
  FROM _csv_fields(
    ['${file}'], separator := '${separator}', quote_mark := '"', skipped_lines := 1,
    fields := {c1: 'VARCHAR', c2: 'VARCHAR', c3: 'VARCHAR', c4: 'VARCHAR', c5: 'VARCHAR', c6: 'VARCHAR',
      c7: 'VARCHAR', c8: 'VARCHAR', c9: 'VARCHAR', c10: 'VARCHAR', c11: 'VARCHAR', c12: 'VARCHAR'}
  )
);

-- Give each row its line, and drop blank rows.
CREATE TEMPORARY VIEW "append_landed_${run_id}" AS
SELECT * REPLACE (_line + rowid AS _line) FROM "append_scanned_${run_id}" WHERE _file_number IS NOT NULL;

CREATE TEMPORARY TABLE "append_judged_${run_id}" AS
WITH
-- Constants, as text: they convert like any other value.
constants AS (
  SELECT *,
    'it''s summer' AS season__constant
  FROM "append_landed_${run_id}"
),
-- Trim, and spell numbers with a point and no other mark.
tidied AS (
  SELECT *,
    _plain_number_point_comma(id__text) AS id__plain,
    _plain_number_point_comma(qty__text) AS qty__plain,
    _plain_number_point_comma(price__text) AS price__plain,
    _plain_number_point_comma(weight__text) AS weight__plain
  FROM constants
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT *,
    _as_bigint(id__plain) AS id,
    _as_varchar_8(code__text) AS code,
    size__text AS size,
    _as_smallint(qty__plain) AS qty,
    _as_decimal_12_2(price__plain) AS price,
    _as_double(weight__plain) AS weight,
    _as_boolean(active__text) AS active,
    _as_date_d_m_y(order_date__text) /* %d/%m/%Y */ AS ordered,
    _as_time(opens__text) AS opens,
    _as_timestamp(packed_at__text) AS packed_at,
    _as_timestamptz(sent_at__text) AS sent_at,
    _as_variant(extra__text) AS extra,
    season__constant AS season
  FROM tidied
),
-- Compute as text, so that each result is checked like a value that was read.
computed_total AS (
  SELECT *,
    CAST(qty * price AS VARCHAR) AS total__result
  FROM converted
),
-- Trim, and spell numbers with a point and no other mark.
tidied_0 AS (
  SELECT *,
    _trimmed(total__result) AS total__trimmed
  FROM computed_total
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted_total AS (
  SELECT *,
    _as_decimal_14_2(total__trimmed) AS total
  FROM tidied_0
),
-- List the failures so far.
screened AS (
  SELECT *,
    COALESCE(_malformed(_problem), _listed(CONCAT(
      CASE WHEN id__text IS NOT NULL AND id IS NULL
        THEN _failure('id', 'type', 'not a whole number that fits bigint, where numbers look like 1,234.5') END,
      CASE WHEN code__text IS NOT NULL AND code IS NULL THEN _not_varchar_8('code') END,
      CASE WHEN qty__text IS NOT NULL AND qty IS NULL
        THEN _failure('qty', 'type', 'not a whole number that fits smallint, where numbers look like 1,234.5') END,
      CASE WHEN price__text IS NOT NULL AND price IS NULL
        THEN _failure('price', 'type',
          'not a number that fits decimal(12,2) without rounding, where numbers look like 1,234.5') END,
      CASE WHEN active__text IS NOT NULL AND active IS NULL THEN _not_boolean('active') END,
      CASE WHEN order_date__text IS NOT NULL AND ordered IS NULL THEN _not_date_d_m_y('ordered') END,
      CASE WHEN opens__text IS NOT NULL AND opens IS NULL THEN _not_time('opens') END,
      CASE WHEN packed_at__text IS NOT NULL AND packed_at IS NULL THEN _not_timestamp('packed_at') END,
      CASE WHEN sent_at__text IS NOT NULL AND sent_at IS NULL THEN _not_timestamptz('sent_at') END,
      CASE WHEN extra__text IS NOT NULL AND extra IS NULL AND extra__text <> 'null' THEN _not_variant('extra') END,
      CASE WHEN total__trimmed IS NOT NULL
        AND total IS NULL
        AND NOT ((qty__text IS NOT NULL AND qty IS NULL) OR (price__text IS NOT NULL AND price IS NULL))
        THEN _not_decimal_14_2('total') END
    ))) AS _misfits
  FROM converted_total
),
-- Mark the rows to leave out. One that cannot be decided for a bad value is rejected instead.
filtered AS (
  SELECT *,
    CASE
      WHEN _problem IS NOT NULL
      THEN 0
      WHEN (qty > 0)
      THEN 0
      WHEN _misfits IS NOT NULL AND CASE WHEN NOT (qty > 0) THEN 1 ELSE 0 END = 0
      THEN 0
      ELSE 1
    END AS _filtered
  FROM screened
),
-- Count each value's copies in this batch.
compared AS (
  SELECT *,
    COUNT(CASE WHEN _filtered = 0 THEN 1 END) OVER (PARTITION BY id) AS id__copies
  FROM filtered
),
-- List every failure of each row.
checked AS (
  SELECT *,
    CASE WHEN _problem IS NULL THEN _listed(CONCAT(
      CASE WHEN id__text IS NULL THEN _failure('id', 'required', 'is empty, but required') END,
      CASE WHEN id IS NOT NULL AND id__copies > 1
        THEN _failure('id', 'unique', 'another row of this batch has the same value') END,
      CASE WHEN code IS NOT NULL AND NOT REGEXP_FULL_MATCH(code, '[A-Z]{2}[0-9]+')
        THEN _failure('code', 'pattern', 'does not match the pattern [A-Z]{2}[0-9]+') END,
      CASE WHEN size NOT IN ('S', 'M', 'L')
        THEN _failure('size', 'accepted', 'not one of the accepted values: S, M, L') END,
      CASE WHEN qty < 1 THEN _failure('qty', 'range', 'below the min of 1') END,
      CASE WHEN qty > 99 THEN _failure('qty', 'range', 'above the max of 99') END,
      CASE WHEN NOT (ordered <= CURRENT_DATE) AND NOT (order_date__text IS NOT NULL AND ordered IS NULL)
        THEN _row_failure('check', 'fails the check not_in_future: ordered <= current_date') END
    )) END AS _failures,
    CASE WHEN weight__text IS NOT NULL AND weight IS NULL THEN 1 ELSE 0 END AS _nulled,
    CASE WHEN _problem IS NULL THEN CASE WHEN total IS NOT NULL AND NOT (total < 1000)
      THEN _failure('total', 'check', 'fails the check total < 1000') END END AS _warnings
  FROM compared
),
verdicts AS (
  SELECT
    *,
    CASE
      WHEN _filtered = 0
      THEN '[' || NULLIF(CONCAT_WS(', ',
        _misfits,
        _failures,
        _warnings
      ), '') || ']'
    END AS _errors,
    CASE WHEN (_misfits IS NOT NULL OR _failures IS NOT NULL) AND _filtered = 0 THEN 1 ELSE 0 END AS _rejected
  FROM checked
)
SELECT
  _file_number,
  _line,
  _filtered,
  _nulled,
  _errors,
  _rejected,
  id,
  code,
  size,
  qty,
  price,
  weight,
  active,
  ordered,
  opens,
  packed_at,
  sent_at,
  extra,
  total,
  season,
  CASE WHEN _errors IS NOT NULL THEN [
    _file,
    _raw,
    id__text,
    code__text,
    qty__text,
    price__text,
    weight__text,
    active__text,
    order_date__text,
    opens__text,
    packed_at__text,
    sent_at__text,
    extra__text,
    total__result
  ] END AS _texts
FROM verdicts;

FROM _count_scanned("append_scanned_${run_id}");
FROM _count_verdicts_flagged_filtered_nulled("append_judged_${run_id}");
-- Shared: ledger

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Shared: register, forget
CREATE SCHEMA IF NOT EXISTS shop;

CREATE TABLE IF NOT EXISTS shop.orders (
  id BIGINT,
  code VARCHAR(8),
  size VARCHAR,
  qty SMALLINT,
  price DECIMAL(12, 2),
  weight DOUBLE,
  active BOOLEAN,
  ordered DATE,
  opens TIME,
  packed_at TIMESTAMP,
  sent_at TIMESTAMPTZ,
  extra JSON,
  total DECIMAL(14, 2),
  season VARCHAR
);

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS shop.orders_rejects (
  id VARCHAR,
  code VARCHAR,
  size VARCHAR,
  qty VARCHAR,
  price VARCHAR,
  weight VARCHAR,
  active VARCHAR,
  ordered VARCHAR,
  opens VARCHAR,
  packed_at VARCHAR,
  sent_at VARCHAR,
  extra VARCHAR,
  total VARCHAR,
  season VARCHAR,
  _run_id VARCHAR, _job VARCHAR, _file VARCHAR, _line BIGINT, _errors VARCHAR, _raw VARCHAR, _resolved_by VARCHAR
);

-- Shared: claim

-- Keep each rejected or flagged row. If a file is read again, close its earlier rejects.
INSERT INTO shop.orders_rejects (
  id,
  code,
  size,
  qty,
  price,
  weight,
  active,
  ordered,
  opens,
  packed_at,
  sent_at,
  extra,
  total,
  season,
  _run_id,
  _job,
  _file,
  _line,
  _raw,
  _errors,
  _resolved_by
)
SELECT
  _texts[3],
  _texts[4],
  size,
  _texts[5],
  _texts[6],
  _texts[7],
  _texts[8],
  _texts[9],
  _texts[10],
  _texts[11],
  _texts[12],
  _texts[13],
  _texts[14],
  season,
  '${run_id}', 'append', _texts[1], _line, _texts[2], _errors,
  CASE WHEN _rejected = 0 AND _filtered = 0 THEN '${run_id}' END
FROM "append_judged_${run_id}"
WHERE _errors IS NOT NULL;

UPDATE shop.orders_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN (VALUES ('${lot}'));

-- Add the good rows.
INSERT INTO shop.orders (
  id, code, size, qty, price, weight, active, ordered, opens, packed_at, sent_at, extra, total, season
)
SELECT
  source.id,
  source.code,
  source.size,
  source.qty,
  source.price,
  source.weight,
  source.active,
  source.ordered,
  source.opens,
  source.packed_at,
  source.sent_at,
  source.extra,
  source.total,
  source.season
FROM "append_judged_${run_id}" AS source
WHERE source._rejected = 0
  AND source._filtered = 0
  AND NOT CONTAINS('${failed_files}', '|' || CAST(source._file_number AS VARCHAR) || '|');

-- Shared: record_files, record_load, record_run
COMMIT;
-- Shared: clean_up_landed
