-- append, for spark. Compiled by Loadstone from jobs/append.yml.
-- Every type and every check, appended from files.
-- Appends in/*.csv to shop.orders.
-- Reads each file once, with thousands ",".
-- Takes only the listed columns.
-- Bad rows go to shop.orders_rejects. The project is site.
-- Also set: source.partial_load true.
-- The functions and shared steps are in _loadstone.sql. A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as not every Spark has SQL functions: see compile --expand.

-- Shared: land

CREATE TABLE _loadstone.`append_judged_${run_id}` USING PARQUET AS
WITH
-- Constants, as text: they convert like any other value.
constants AS (
  SELECT *,
    'it\'s summer' AS season__constant
  FROM _loadstone.`append_landed_${run_id}`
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
    CAST(qty * price AS STRING) AS total__result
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
    COALESCE(_malformed(_problem), NULLIF(CONCAT_WS(', ',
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
    ), '')) AS _misfits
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
    CASE WHEN _problem IS NULL THEN NULLIF(CONCAT_WS(', ',
      CASE WHEN id__text IS NULL THEN _failure('id', 'required', 'is empty, but required') END,
      CASE WHEN id IS NOT NULL AND id__copies > 1
        THEN _failure('id', 'unique', 'another row of this batch has the same value') END,
      CASE WHEN code IS NOT NULL AND NOT REGEXP_LIKE(code, '^(?:[A-Z]{2}[0-9]+)\\z')
        THEN _failure('code', 'pattern', 'does not match the pattern [A-Z]{2}[0-9]+') END,
      CASE WHEN size NOT IN ('S', 'M', 'L')
        THEN _failure('size', 'accepted', 'not one of the accepted values: S, M, L') END,
      CASE WHEN qty < 1 THEN _failure('qty', 'range', 'below the min of 1') END,
      CASE WHEN qty > 99 THEN _failure('qty', 'range', 'above the max of 99') END,
      CASE WHEN NOT (ordered <= CURRENT_DATE) AND NOT (order_date__text IS NOT NULL AND ordered IS NULL)
        THEN _row_failure('check', 'fails the check not_in_future: ordered <= current_date') END
    ), '') END AS _failures,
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
  _file_number, _line, _filtered, _nulled, _errors, _rejected,
  CASE WHEN _errors IS NOT NULL THEN _file END AS _file, CASE WHEN _errors IS NOT NULL THEN _raw END AS _raw,
  id, CASE WHEN _errors IS NOT NULL THEN id__text END AS id__text,
  code, CASE WHEN _errors IS NOT NULL THEN code__text END AS code__text,
  size,
  qty, CASE WHEN _errors IS NOT NULL THEN qty__text END AS qty__text,
  price, CASE WHEN _errors IS NOT NULL THEN price__text END AS price__text,
  weight, CASE WHEN _errors IS NOT NULL THEN weight__text END AS weight__text,
  active, CASE WHEN _errors IS NOT NULL THEN active__text END AS active__text,
  ordered, CASE WHEN _errors IS NOT NULL THEN order_date__text END AS ordered__text,
  opens, CASE WHEN _errors IS NOT NULL THEN opens__text END AS opens__text,
  packed_at, CASE WHEN _errors IS NOT NULL THEN packed_at__text END AS packed_at__text,
  sent_at, CASE WHEN _errors IS NOT NULL THEN sent_at__text END AS sent_at__text,
  extra, CASE WHEN _errors IS NOT NULL THEN extra__text END AS extra__text,
  total, CASE WHEN _errors IS NOT NULL THEN total__result END AS total__text,
  season
FROM verdicts;

-- Shared: count_landed, count_verdicts_flagged_filtered_nulled, lock, ledger, check_version, forget
CREATE SCHEMA IF NOT EXISTS shop;

CREATE TABLE IF NOT EXISTS shop.orders (
  id BIGINT,
  code VARCHAR(8),
  size STRING,
  qty SMALLINT,
  price DECIMAL(12, 2),
  weight DOUBLE,
  active BOOLEAN,
  ordered DATE,
  opens STRING COMMENT 'time of day, as HH:MM:SS[.ffffff]',
  packed_at TIMESTAMP_NTZ,
  sent_at TIMESTAMP,
  extra VARIANT,
  total DECIMAL(14, 2),
  season STRING
)
USING DELTA;

-- Bad rows of every run, as text, with their place and reasons.
CREATE TABLE IF NOT EXISTS shop.orders_rejects (
  id STRING,
  code STRING,
  size STRING,
  qty STRING,
  price STRING,
  weight STRING,
  active STRING,
  ordered STRING,
  opens STRING,
  packed_at STRING,
  sent_at STRING,
  extra STRING,
  total STRING,
  season STRING,
  _run_id STRING, _job STRING, _file STRING, _line BIGINT, _errors STRING, _raw STRING, _resolved_by STRING
)
USING DELTA;

-- Spark reports no rows written, so count the target's.
SELECT COUNT(*) AS rows FROM shop.orders AS target;

-- Shared: record_intent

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
FROM _loadstone.`append_judged_${run_id}` AS source
WHERE source._rejected = 0
  AND source._filtered = 0
  AND NOT CONTAINS('${failed_files}', '|' || CAST(source._file_number AS STRING) || '|');

-- Spark reports no rows written, so count the target's.
SELECT COUNT(*) AS rows FROM shop.orders AS target;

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
  id__text,
  code__text,
  size,
  qty__text,
  price__text,
  weight__text,
  active__text,
  ordered__text,
  opens__text,
  packed_at__text,
  sent_at__text,
  extra__text,
  total__text,
  season,
  '${run_id}', 'append', _file, _line, _raw, _errors,
  CASE WHEN _rejected = 0 AND _filtered = 0 THEN '${run_id}' END
FROM _loadstone.`append_judged_${run_id}`
WHERE _errors IS NOT NULL;

UPDATE shop.orders_rejects SET _resolved_by = '${run_id}'
WHERE _resolved_by IS NULL AND _job || ' ' || _run_id || ' ' || COALESCE(_file, '') IN ('${lot}');

-- The reject table must have taken each of those rows.
SELECT COUNT(*) AS rows FROM shop.orders_rejects WHERE _run_id = '${run_id}' AND _job = 'append';

-- Shared: record_files, record_load, claim, record_run, drop_intent, unlock, clean_up
