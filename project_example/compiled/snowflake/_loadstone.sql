-- _loadstone, for snowflake. Compiled by Loadstone from the jobs beside it.
-- What is the same in every job: the ledger, the functions, and the steps that a job names.
-- ${job} and ${project} name the job, ${table} its target, and ${rejects} its reject table.
-- ${work} is how the names of its work tables begin.
-- A line with ${column} stands once for each text that the job reads, such as id__text.
-- A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as defining functions would need a grant: see compile --expand.

-- Step ledger.
CREATE SCHEMA IF NOT EXISTS _loadstone DEFAULT_DDL_COLLATION = '';

CREATE TABLE IF NOT EXISTS _loadstone.targets (
  table_name VARCHAR(400), version BIGINT, cleared_version BIGINT
);

CREATE TABLE IF NOT EXISTS _loadstone.loads (
  project VARCHAR(400), job VARCHAR(400), table_name VARCHAR(400), version BIGINT,
  run_id VARCHAR(400), job_hash VARCHAR(400), watermark_column VARCHAR(400), watermark VARCHAR,
  column_paths VARCHAR, rules_hash VARCHAR(400), total_files BIGINT, total_rows BIGINT,
  boundary_columns VARCHAR, effect VARCHAR(400), has_provenance INTEGER, undoes BIGINT,
  read_in BIGINT, newest_file BIGINT, reject_layout VARCHAR, kept_by VARCHAR
);

CREATE TABLE IF NOT EXISTS _loadstone.files (
  project VARCHAR(400), job VARCHAR(400), table_name VARCHAR(400), version BIGINT,
  run_id VARCHAR(400), path VARCHAR(4000), content_hash VARCHAR(400), stamp VARCHAR(400),
  location VARCHAR(4000), loaded_as VARCHAR(4000), loaded_in BIGINT
);

CREATE TABLE IF NOT EXISTS _loadstone.runs (
  run_id VARCHAR(400), project VARCHAR(400), job VARCHAR(400), status VARCHAR(400),
  started_at TIMESTAMP_NTZ(6), seconds DOUBLE, read BIGINT, loaded BIGINT, rejected BIGINT,
  filtered BIGINT, superseded BIGINT, withheld BIGINT, nulled BIGINT, flagged BIGINT,
  message VARCHAR, reject_table VARCHAR(400), reject_format INTEGER, made_rejects INTEGER,
  command VARCHAR(400), deleted BIGINT
);

CREATE TABLE IF NOT EXISTS _loadstone.boundary (
  project VARCHAR(400), job VARCHAR(400), table_name VARCHAR(400), version BIGINT,
  run_id VARCHAR(400), fingerprint VARCHAR(400), copies BIGINT
);

CREATE TABLE IF NOT EXISTS _loadstone.post_sql (
  project VARCHAR(400), job VARCHAR(400), table_name VARCHAR(400), version BIGINT,
  run_id VARCHAR(400), vars VARCHAR, attempt INTEGER, done VARCHAR, message VARCHAR
);

CREATE TABLE IF NOT EXISTS _loadstone.format (
  version INTEGER
);

MERGE INTO _loadstone.format USING (SELECT 1 AS one) AS once ON TRUE
WHEN NOT MATCHED THEN INSERT (version) VALUES (2);

-- Function as_bigint. Text as bigint. NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.as_bigint(value VARCHAR)
RETURNS BIGINT
AS $$
  CASE
    WHEN (
      REGEXP_LIKE(value, '[+-]?([0-9]+([.]0*)?|[.]0+)')
      OR (
        REGEXP_LIKE(value, '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
        AND TRIM(REPLACE(SPLIT_PART(UPPER(value), 'E', 1), '.', ''), ' +-0')
          = TRIM(REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST(value AS BIGINT) AS VARCHAR)), 'E', 1), '.', ''), ' +-0')
      )
    )
    AND TRY_CAST(value AS BIGINT) BETWEEN -9223372036854775808 AND 9223372036854775807
    THEN TRY_CAST(value AS BIGINT)
  END
$$;

-- Function as_date. Text as date. NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.as_date(value VARCHAR)
RETURNS DATE
AS $$
  CASE
    WHEN REGEXP_LIKE(value, '[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]00:00(:00([.]0+)?)?)?') AND value >= '0001'
    THEN CASE
      WHEN TO_VARCHAR(TRY_CAST(LEFT(value, 10) AS DATE), 'YYYY-MM-DD') = LEFT(value, 10)
      THEN TRY_CAST(LEFT(value, 10) AS DATE)
    END
  END
$$;

-- Function as_date_d_m_y. Text as date, in the format %d/%m/%Y. NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.as_date_d_m_y(value VARCHAR)
RETURNS DATE
AS $$
  CASE
    WHEN REGEXP_LIKE(value, '[0-9]{1,2}/[0-9]{1,2}/[0-9]{4}')
    THEN CASE
      WHEN YEAR(TRY_TO_DATE(value, 'DD/MM/YYYY')) > 0
      AND (DAY(TRY_TO_DATE(value, 'DD/MM/YYYY')) > 3 OR NOT REGEXP_LIKE(value, '(29|30|31).*'))
      THEN TRY_TO_DATE(value, 'DD/MM/YYYY')
    END
  END
$$;

-- Function as_date_y_m_d_packed. Text as date, in the format %Y%m%d. NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.as_date_y_m_d_packed(value VARCHAR)
RETURNS DATE
AS $$
  CASE
    WHEN REGEXP_LIKE(value, '[0-9]{4}[0-9]{2}[0-9]{2}')
    THEN CASE
      WHEN YEAR(TRY_TO_DATE(value, 'YYYYMMDD')) > 0
      AND (DAY(TRY_TO_DATE(value, 'YYYYMMDD')) > 3 OR NOT REGEXP_LIKE(value, '[0-9]{4}[0-9]{2}(29|30|31).*'))
      THEN TRY_TO_DATE(value, 'YYYYMMDD')
    END
  END
$$;

-- Function as_decimal_10_2. Text as decimal(10,2). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.as_decimal_10_2(value VARCHAR)
RETURNS NUMBER(10, 2)
AS $$
  CASE
    WHEN REGEXP_LIKE(value, '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*)')
    OR (
      REGEXP_LIKE(value, '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REPLACE(SPLIT_PART(UPPER(value), 'E', 1), '.', ''), ' +-0')
        = TRIM(REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST(value AS NUMBER(10, 2)) AS VARCHAR)), 'E', 1), '.', ''), ' +-0')
    )
    THEN TRY_CAST(value AS NUMBER(10, 2))
  END
$$;

-- Function as_decimal_12_2. Text as decimal(12,2). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.as_decimal_12_2(value VARCHAR)
RETURNS NUMBER(12, 2)
AS $$
  CASE
    WHEN REGEXP_LIKE(value, '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*)')
    OR (
      REGEXP_LIKE(value, '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REPLACE(SPLIT_PART(UPPER(value), 'E', 1), '.', ''), ' +-0')
        = TRIM(REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST(value AS NUMBER(12, 2)) AS VARCHAR)), 'E', 1), '.', ''), ' +-0')
    )
    THEN TRY_CAST(value AS NUMBER(12, 2))
  END
$$;

-- Function as_decimal_38_12. Text as decimal(38,12). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.as_decimal_38_12(value VARCHAR)
RETURNS NUMBER(38, 12)
AS $$
  CASE
    WHEN REGEXP_LIKE(value, '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,12}0*)')
    OR (
      REGEXP_LIKE(value, '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REPLACE(SPLIT_PART(UPPER(value), 'E', 1), '.', ''), ' +-0') = TRIM(
        REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST(value AS NUMBER(38, 12)) AS VARCHAR)), 'E', 1), '.', ''),
        ' +-0'
      )
    )
    THEN TRY_CAST(value AS NUMBER(38, 12))
  END
$$;

-- Function as_decimal_3_0. Text as decimal(3,0). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.as_decimal_3_0(value VARCHAR)
RETURNS NUMBER(3, 0)
AS $$
  CASE
    WHEN REGEXP_LIKE(value, '[+-]?([0-9]+([.]0*)?|[.]0+)')
    OR (
      REGEXP_LIKE(value, '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REPLACE(SPLIT_PART(UPPER(value), 'E', 1), '.', ''), ' +-0')
        = TRIM(REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST(value AS NUMBER(3, 0)) AS VARCHAR)), 'E', 1), '.', ''), ' +-0')
    )
    THEN TRY_CAST(value AS NUMBER(3, 0))
  END
$$;

-- Function as_decimal_4_1. Text as decimal(4,1). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.as_decimal_4_1(value VARCHAR)
RETURNS NUMBER(4, 1)
AS $$
  CASE
    WHEN REGEXP_LIKE(value, '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,1}0*)')
    OR (
      REGEXP_LIKE(value, '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
      AND TRIM(REPLACE(SPLIT_PART(UPPER(value), 'E', 1), '.', ''), ' +-0')
        = TRIM(REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST(value AS NUMBER(4, 1)) AS VARCHAR)), 'E', 1), '.', ''), ' +-0')
    )
    THEN TRY_CAST(value AS NUMBER(4, 1))
  END
$$;

-- Function as_double_json_exact. Text as double, from a JSON value, if a double keeps its digits. NULL where it is
--   none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.as_double_json_exact(value VARCHAR)
RETURNS DOUBLE
AS $$
  CASE
    WHEN REGEXP_LIKE(value, '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?')
    AND ABS(TRY_CAST(value AS DOUBLE)) < CAST('inf' AS DOUBLE)
    AND (
      REGEXP_LIKE(value, '[+-]?[0-9.]{1,15}')
      OR (
        LENGTH(TRIM(REPLACE(SPLIT_PART(UPPER(value), 'E', 1), '.', ''), ' +-0')) <= 15
        AND NOT (
          TRY_CAST(value AS DOUBLE) = 0
          AND TRIM(REPLACE(SPLIT_PART(UPPER(value), 'E', 1), '.', ''), ' +-0') <> ''
        )
      )
      OR TRIM(REPLACE(SPLIT_PART(UPPER(value), 'E', 1), '.', ''), ' +-0') IN (
        TRIM(
          REPLACE(SPLIT_PART(UPPER(TO_VARCHAR(TRY_CAST(value AS DOUBLE), 'FM0.000000000000000EE')), 'E', 1), '.', ''),
          ' +-0'
        ),
        TRIM(
          REPLACE(SPLIT_PART(UPPER(TO_VARCHAR(TRY_CAST(value AS DOUBLE), 'FM0.0000000000000000EE')), 'E', 1), '.', ''),
          ' +-0'
        )
      )
    )
    THEN TRY_CAST(value AS DOUBLE)
  END
$$;

-- Function as_integer. Text as integer. NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.as_integer(value VARCHAR)
RETURNS INTEGER
AS $$
  CASE
    WHEN (
      REGEXP_LIKE(value, '[+-]?([0-9]+([.]0*)?|[.]0+)')
      OR (
        REGEXP_LIKE(value, '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
        AND TRIM(REPLACE(SPLIT_PART(UPPER(value), 'E', 1), '.', ''), ' +-0')
          = TRIM(REPLACE(SPLIT_PART(UPPER(CAST(TRY_CAST(value AS INTEGER) AS VARCHAR)), 'E', 1), '.', ''), ' +-0')
      )
    )
    AND TRY_CAST(value AS INTEGER) BETWEEN -2147483648 AND 2147483647
    THEN TRY_CAST(value AS INTEGER)
  END
$$;

-- Function as_timestamp. Text as timestamp. NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.as_timestamp(value VARCHAR)
RETURNS TIMESTAMP_NTZ(6)
AS $$
  CASE
    WHEN REGEXP_LIKE(
      value,
      '[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?)?'
    )
    AND value >= '0001'
    THEN CASE
      WHEN TO_VARCHAR(TRY_CAST(LEFT(value, 10) AS DATE), 'YYYY-MM-DD') = LEFT(value, 10)
      THEN TRY_CAST(LEFT(value, 26) AS TIMESTAMP_NTZ(6))
    END
  END
$$;

-- Function as_timestamptz. Text as timestamptz. NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.as_timestamptz(value VARCHAR)
RETURNS TIMESTAMP_TZ(6)
AS $$
  CASE
    WHEN REGEXP_LIKE(
      value,
      '[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?(Z| ?[+-](0[0-9]|1[0-4])(:?[0-5][0-9])?)?)?'
    )
    AND value >= '0001'
    THEN CASE
      WHEN TO_VARCHAR(TRY_CAST(LEFT(value, 10) AS DATE), 'YYYY-MM-DD') = LEFT(value, 10)
      THEN CONVERT_TIMEZONE(
        'UTC',
        TRY_CAST(REGEXP_SUBSTR(value, '^.{10}(.[0-9:.]{5,15})?')
          || COALESCE(INSERT(RPAD(REPLACE(REGEXP_SUBSTR(value, '[+-][0-9:]+$', 11), ':', ''), 5, '0'), 4, 0, ':'),
          '') AS TIMESTAMP_TZ(6))
      )
    END
  END
$$;

-- Function as_varchar_10. Text as varchar(10). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.as_varchar_10(value VARCHAR)
RETURNS VARCHAR
AS $$
  CASE WHEN LENGTH(value) <= 10 THEN value END
$$;

-- Function as_varchar_12. Text as varchar(12). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.as_varchar_12(value VARCHAR)
RETURNS VARCHAR
AS $$
  CASE WHEN LENGTH(value) <= 12 THEN value END
$$;

-- Function as_varchar_2. Text as varchar(2). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.as_varchar_2(value VARCHAR)
RETURNS VARCHAR
AS $$
  CASE WHEN LENGTH(value) <= 2 THEN value END
$$;

-- Function as_varchar_20. Text as varchar(20). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.as_varchar_20(value VARCHAR)
RETURNS VARCHAR
AS $$
  CASE WHEN LENGTH(value) <= 20 THEN value END
$$;

-- Function as_varchar_3. Text as varchar(3). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.as_varchar_3(value VARCHAR)
RETURNS VARCHAR
AS $$
  CASE WHEN LENGTH(value) <= 3 THEN value END
$$;

-- Function as_varchar_30. Text as varchar(30). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.as_varchar_30(value VARCHAR)
RETURNS VARCHAR
AS $$
  CASE WHEN LENGTH(value) <= 30 THEN value END
$$;

-- Function as_varchar_60. Text as varchar(60). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.as_varchar_60(value VARCHAR)
RETURNS VARCHAR
AS $$
  CASE WHEN LENGTH(value) <= 60 THEN value END
$$;

-- Function exact_text. A value as text. A plain cast would keep only about ten digits of a double.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.exact_text(piece VARIANT)
RETURNS VARCHAR
AS $$
  CASE
    WHEN TYPEOF(piece) = 'DOUBLE'
    THEN CASE
      WHEN TRY_CAST(CAST(AS_DOUBLE(piece) AS VARCHAR) AS DOUBLE) = AS_DOUBLE(piece)
      THEN CAST(AS_DOUBLE(piece) AS VARCHAR)
      WHEN TRY_CAST(TO_VARCHAR(AS_DOUBLE(piece), 'FM0.00000000000000EE') AS DOUBLE) = AS_DOUBLE(piece)
      THEN TO_VARCHAR(AS_DOUBLE(piece), 'FM0.00000000000000EE')
      WHEN TRY_CAST(TO_VARCHAR(AS_DOUBLE(piece), 'FM0.000000000000000EE') AS DOUBLE) = AS_DOUBLE(piece)
      THEN TO_VARCHAR(AS_DOUBLE(piece), 'FM0.000000000000000EE')
      ELSE TO_VARCHAR(AS_DOUBLE(piece), 'FM0.0000000000000000EE')
    END
    ELSE CAST(piece AS VARCHAR)
  END
$$;

-- Function failure. An entry of _errors.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.failure(column_name VARCHAR, rule_name VARCHAR, message VARCHAR)
RETURNS VARCHAR
AS $$
  '{"column": "' || column_name || '", "rule": "' || rule_name || '", "message": "' || message || '"}'
$$;

-- Function json_document. JSON text, in the form that paths are read from. NULL unless it is JSON.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.json_document(value VARCHAR)
RETURNS VARIANT
AS $$
  CASE
    WHEN REGEXP_LIKE(
      value || ',',
      '([[{[:space:]]*("([^"\\\\]|\\\\["\\\\/bfnrtu])*"\\s*:|("([^"\\\\]|\\\\["\\\\/bfnrtu])*"|-?(0|[1-9][0-9]*)([.][0-9]+)?([eE][+-]?[0-9]+)?|true|false|null|[[{]\\s*[]}])[]}[:space:]]*,))+'
    )
    THEN TRY_PARSE_JSON(value, 'd')
  END
$$;

-- Function json_kind. What kind of value a piece of a document is.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.json_kind(piece VARIANT)
RETURNS VARCHAR
AS $$
  CASE
    WHEN TYPEOF(piece) IN ('INTEGER', 'DECIMAL', 'DOUBLE') THEN 'number'
    WHEN TYPEOF(piece) IN ('BOOLEAN', 'ARRAY', 'OBJECT') THEN LOWER(TYPEOF(piece))
    WHEN TYPEOF(piece) = 'VARCHAR' THEN 'text'
  END
$$;

-- Function malformed. An entry of _errors, for a record that could not be split into fields.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.malformed(problem VARCHAR)
RETURNS VARCHAR
AS $$
  '{"column": null, "rule": "malformed", "message": ' || problem || '}'
$$;

-- Function not_bigint. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.not_bigint(column_name VARCHAR)
RETURNS VARCHAR
AS $$
  '{"column": "' || column_name || '", "rule": "type", "message": "' || 'not a whole number that fits bigint"}'
$$;

-- Function not_date. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.not_date(column_name VARCHAR)
RETURNS VARCHAR
AS $$
  '{"column": "' || column_name || '", "rule": "type", "message": "' || 'not a date like 2024-01-31"}'
$$;

-- Function not_date_d_m_y. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.not_date_d_m_y(column_name VARCHAR)
RETURNS VARCHAR
AS $$
  '{"column": "' || column_name || '", "rule": "type", "message": "' || 'not a date in the format %d/%m/%Y"}'
$$;

-- Function not_date_y_m_d_packed. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.not_date_y_m_d_packed(column_name VARCHAR)
RETURNS VARCHAR
AS $$
  '{"column": "' || column_name || '", "rule": "type", "message": "' || 'not a date in the format %Y%m%d"}'
$$;

-- Function not_decimal_10_2. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.not_decimal_10_2(column_name VARCHAR)
RETURNS VARCHAR
AS $$
  '{"column": "' || column_name || '", "rule": "type", "message": "'
    || 'not a number that fits decimal(10,2) without rounding"}'
$$;

-- Function not_decimal_12_2. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.not_decimal_12_2(column_name VARCHAR)
RETURNS VARCHAR
AS $$
  '{"column": "' || column_name || '", "rule": "type", "message": "'
    || 'not a number that fits decimal(12,2) without rounding"}'
$$;

-- Function not_decimal_3_0. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.not_decimal_3_0(column_name VARCHAR)
RETURNS VARCHAR
AS $$
  '{"column": "' || column_name || '", "rule": "type", "message": "'
    || 'not a number that fits decimal(3,0) without rounding"}'
$$;

-- Function not_decimal_4_1. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.not_decimal_4_1(column_name VARCHAR)
RETURNS VARCHAR
AS $$
  '{"column": "' || column_name || '", "rule": "type", "message": "'
    || 'not a number that fits decimal(4,1) without rounding"}'
$$;

-- Function not_double_exact. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.not_double_exact(column_name VARCHAR)
RETURNS VARCHAR
AS $$
  '{"column": "' || column_name || '", "rule": "type", "message": "'
    || 'not a number, or has more digits than the guessed double keeps"}'
$$;

-- Function not_integer. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.not_integer(column_name VARCHAR)
RETURNS VARCHAR
AS $$
  '{"column": "' || column_name || '", "rule": "type", "message": "' || 'not a whole number that fits integer"}'
$$;

-- Function not_timestamp. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.not_timestamp(column_name VARCHAR)
RETURNS VARCHAR
AS $$
  '{"column": "' || column_name || '", "rule": "type", "message": "'
    || 'not a timestamp like 2024-01-31 13:45:00.123456, with no offset"}'
$$;

-- Function not_timestamptz. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.not_timestamptz(column_name VARCHAR)
RETURNS VARCHAR
AS $$
  '{"column": "' || column_name || '", "rule": "type", "message": "'
    || 'not a timestamp like 2024-01-31 13:45:00.123456+01:00"}'
$$;

-- Function not_varchar_10. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.not_varchar_10(column_name VARCHAR)
RETURNS VARCHAR
AS $$
  '{"column": "' || column_name || '", "rule": "length", "message": "' || 'longer than 10 characters"}'
$$;

-- Function not_varchar_12. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.not_varchar_12(column_name VARCHAR)
RETURNS VARCHAR
AS $$
  '{"column": "' || column_name || '", "rule": "length", "message": "' || 'longer than 12 characters"}'
$$;

-- Function not_varchar_2. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.not_varchar_2(column_name VARCHAR)
RETURNS VARCHAR
AS $$
  '{"column": "' || column_name || '", "rule": "length", "message": "' || 'longer than 2 characters"}'
$$;

-- Function not_varchar_20. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.not_varchar_20(column_name VARCHAR)
RETURNS VARCHAR
AS $$
  '{"column": "' || column_name || '", "rule": "length", "message": "' || 'longer than 20 characters"}'
$$;

-- Function not_varchar_3. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.not_varchar_3(column_name VARCHAR)
RETURNS VARCHAR
AS $$
  '{"column": "' || column_name || '", "rule": "length", "message": "' || 'longer than 3 characters"}'
$$;

-- Function not_varchar_30. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.not_varchar_30(column_name VARCHAR)
RETURNS VARCHAR
AS $$
  '{"column": "' || column_name || '", "rule": "length", "message": "' || 'longer than 30 characters"}'
$$;

-- Function not_varchar_60. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.not_varchar_60(column_name VARCHAR)
RETURNS VARCHAR
AS $$
  '{"column": "' || column_name || '", "rule": "length", "message": "' || 'longer than 60 characters"}'
$$;

-- Function plain_number_comma_none. A number that looks like 1234,5, respelled as 1234.5.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.plain_number_comma_none(value VARCHAR)
RETURNS VARCHAR
AS $$
  CASE
    WHEN REGEXP_LIKE(value, '[+-]?[0-9]*(,[0-9]*)?([eE][+-]?[0-9]+)?')
    THEN REPLACE(value, ',', '.')
  END
$$;

-- Function reformatted_23fe90. A date's text in the format %d/%m/%Y, respelled as %Y-%m-%d.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.reformatted_23fe90(value VARCHAR)
RETURNS VARCHAR
AS $$
  TO_VARCHAR(
    CASE
      WHEN REGEXP_LIKE(NULLIF(TRIM(value, ' '), ''), '[0-9]{1,2}/[0-9]{1,2}/[0-9]{4}')
      THEN CASE
        WHEN YEAR(TRY_TO_TIMESTAMP_NTZ(NULLIF(TRIM(value, ' '), ''), 'DD/MM/YYYY')) > 0
        AND (
          DAY(TRY_TO_TIMESTAMP_NTZ(NULLIF(TRIM(value, ' '), ''), 'DD/MM/YYYY')) > 3
          OR NOT REGEXP_LIKE(NULLIF(TRIM(value, ' '), ''), '(29|30|31).*')
        )
        THEN CAST(TRY_TO_TIMESTAMP_NTZ(NULLIF(TRIM(value, ' '), ''), 'DD/MM/YYYY') AS TIMESTAMP_NTZ(6))
      END
    END,
    'YYYY-MM-DD'
  )
$$;

-- Function row_failure. An entry of _errors, for a whole row.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.row_failure(rule_name VARCHAR, message VARCHAR)
RETURNS VARCHAR
AS $$
  '{"column": null, "rule": "' || rule_name || '", "message": "' || message || '"}'
$$;

-- Function trimmed. Text without the spaces around it. NULL if nothing is left.
CREATE OR REPLACE TEMPORARY FUNCTION _loadstone.trimmed(value VARCHAR)
RETURNS VARCHAR
AS $$
  NULLIF(TRIM(value, ' '), '')
$$;

-- Step land.
CREATE SCHEMA IF NOT EXISTS _loadstone DEFAULT_DDL_COLLATION = '';

-- It ends with the session, and its files with it.
CREATE TEMPORARY STAGE _loadstone."${work}_STAGE_${run_id}";

-- Upload the records, which were read into Parquet parts of text.
PUT 'file://${parts}' @_loadstone."${work}_STAGE_${run_id}"
  AUTO_COMPRESS = FALSE
  OVERWRITE = TRUE;

-- Every value lands as text, with its file and line.
CREATE TEMPORARY TABLE _loadstone."${work}_LANDED_${run_id}" (
  _file_number INTEGER,
  _file VARCHAR,
  _line BIGINT,
  _raw VARCHAR,
  _problem VARCHAR,
  "${column}" VARCHAR
);

-- NULL_IF names a text that never occurs, so that \N stays text.
COPY INTO _loadstone."${work}_LANDED_${run_id}"
FROM (
  SELECT
    $1:"_file_number"::INTEGER,
    $1:"_file"::VARCHAR,
    $1:"_line"::BIGINT,
    $1:"_raw"::VARCHAR,
    $1:"_problem"::VARCHAR,
    $1:"${column}"::VARCHAR
  FROM @_loadstone."${work}_STAGE_${run_id}"
)
FILE_FORMAT = (TYPE = PARQUET NULL_IF = ('\uFDD0'))
ON_ERROR = ABORT_STATEMENT
PURGE = TRUE;

-- Step count_landed. Each of these records must be accounted for.
SELECT COUNT(*) AS records FROM _loadstone."${work}_LANDED_${run_id}";

-- Step count_landed_of_table. Each of these records must be accounted for.
SELECT COUNT(*) AS records FROM _loadstone."${work}_LANDED_${run_id}";

-- Step count_verdicts. These must add up to the reader's count; the thresholds are held to them.
SELECT
  _file_number AS file_number,
  COUNT(*) AS read,
  COUNT(CASE WHEN _errors IS NULL THEN 1 END) AS accepted,
  COUNT(CASE WHEN _errors IS NOT NULL THEN 1 END) AS rejected
FROM _loadstone."${work}_JUDGED_${run_id}"
GROUP BY _file_number;

-- Step count_verdicts_fatal. These must add up to the reader's count; the thresholds are held to them.
SELECT
  _file_number AS file_number,
  COUNT(*) AS read,
  COUNT(CASE WHEN _errors IS NULL THEN 1 END) AS accepted,
  COUNT(CASE WHEN _errors IS NOT NULL THEN 1 END) AS rejected,
  MIN(_fatal) AS fatal,
  CASE WHEN MIN(_fatal) = MAX(_fatal) THEN MIN(CASE WHEN _fatal IS NOT NULL THEN _line END) END AS fatal_line
FROM _loadstone."${work}_JUDGED_${run_id}"
GROUP BY _file_number;

-- Step count_verdicts_flagged_filtered. These must add up to the reader's count; the thresholds are held to them.
SELECT
  _file_number AS file_number,
  COUNT(*) AS read,
  COUNT(CASE WHEN _rejected = 0 AND _filtered = 0 THEN 1 END) AS accepted,
  COUNT(CASE WHEN _rejected = 1 THEN 1 END) AS rejected,
  COUNT(CASE WHEN _rejected = 0 AND _filtered = 0 AND _errors IS NOT NULL THEN 1 END) AS flagged,
  COUNT(CASE WHEN _filtered = 1 THEN 1 END) AS filtered
FROM _loadstone."${work}_JUDGED_${run_id}"
GROUP BY _file_number;

-- Step count_verdicts_nulled. These must add up to the reader's count; the thresholds are held to them.
SELECT
  _file_number AS file_number,
  COUNT(*) AS read,
  COUNT(CASE WHEN _errors IS NULL THEN 1 END) AS accepted,
  COUNT(CASE WHEN _errors IS NOT NULL THEN 1 END) AS rejected,
  COUNT(CASE WHEN _errors IS NULL AND _nulled = 1 THEN 1 END) AS nulled
FROM _loadstone."${work}_JUDGED_${run_id}"
GROUP BY _file_number;

-- Step count_verdicts_of_table. These must add up to the reader's count; the thresholds are held to them.
SELECT
  COUNT(*) AS read,
  COUNT(CASE WHEN _errors IS NULL THEN 1 END) AS accepted,
  COUNT(CASE WHEN _errors IS NOT NULL THEN 1 END) AS rejected
FROM _loadstone."${work}_JUDGED_${run_id}";

-- Step count_winners. The rows to write. The other good rows are superseded.
SELECT source._file_number AS file_number, COUNT(*) AS loaded
FROM _loadstone."${work}_WINNERS_${run_id}" AS source
GROUP BY source._file_number;

-- Step register.
MERGE INTO _loadstone.targets USING (SELECT 1 AS one) AS once ON table_name = '${table}'
WHEN NOT MATCHED THEN INSERT (table_name, version, cleared_version) VALUES ('${table}', 0, 0);

-- Step forget. Only where the target is created or fully refreshed: clear its record.
UPDATE _loadstone.targets SET cleared_version = version
WHERE table_name = '${table}'
  AND version = '${version}'
  AND NOT EXISTS (
    SELECT 1 FROM _loadstone.targets AS later WHERE later.table_name = '${table}' AND later.version > '${version}'
  );

-- Step forget_files. This run has read every file anew.
DELETE FROM _loadstone.files
WHERE project = '${project}' AND job = '${job}' AND table_name = '${table}';

-- Step claim. Changes no row if another run has committed since this one began; then this one rolls back.
UPDATE _loadstone.targets SET version = version + 1
WHERE table_name = '${table}'
  AND version = '${version}'
  AND NOT EXISTS (
    SELECT 1 FROM _loadstone.targets AS later WHERE later.table_name = '${table}' AND later.version > '${version}'
  );

-- Step record_files. Record each file.
INSERT INTO _loadstone.files (
  project, job, table_name, version, run_id, path, content_hash, stamp, location, loaded_as, loaded_in
)
VALUES (
  '${project}', '${job}', '${table}', '${new_version}', '${run_id}', '${path}', '${content_hash}',
  '${stamp}', '${location}', '${loaded_as}', '${loaded_in}'
);

-- Step record_load. Record what the next run must know.
INSERT INTO _loadstone.loads (
  project, job, table_name, version, run_id, job_hash, watermark_column, watermark, column_paths,
  rules_hash, total_files, total_rows, boundary_columns, effect, has_provenance, undoes, read_in,
  newest_file, reject_layout, kept_by
)
VALUES (
  '${project}', '${job}', '${table}', '${new_version}', '${run_id}', '${job_hash}', '${watermark_column}',
  '${watermark}', '${column_paths}', '${rules_hash}', '${total_files}', '${total_rows}',
  '${boundary_columns}', '${effect}', '${has_provenance}', '${undoes}', '${read_in}', '${newest_file}',
  '${reject_layout}', '${kept_by}'
);

-- Step record_run. Record this run.
INSERT INTO _loadstone.runs (
  run_id, project, job, status, started_at, seconds, read, loaded, rejected, filtered, superseded,
  withheld, nulled, flagged, message, reject_table, reject_format, made_rejects, command, deleted
)
VALUES (
  '${run_id}', '${project}', '${job}', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ(6)),
  '${seconds}', '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}',
  '${nulled}', '${flagged}', '${message}', '${rejects}', '${reject_format}', '${made_rejects}',
  '${command}', '${deleted}'
);

-- Step clean_up.
DROP TABLE IF EXISTS _loadstone."${work}_JUDGED_${run_id}";

DROP TABLE IF EXISTS _loadstone."${work}_LANDED_${run_id}";

DROP STAGE IF EXISTS _loadstone."${work}_STAGE_${run_id}";

-- Step clean_up_keyed.
DROP TABLE IF EXISTS _loadstone."${work}_WINNERS_${run_id}";

DROP TABLE IF EXISTS _loadstone."${work}_JUDGED_${run_id}";

DROP TABLE IF EXISTS _loadstone."${work}_LANDED_${run_id}";

DROP STAGE IF EXISTS _loadstone."${work}_STAGE_${run_id}";

-- Step clean_up_table.
DROP TABLE IF EXISTS _loadstone."${work}_JUDGED_${run_id}";

DROP TABLE IF EXISTS _loadstone."${work}_LANDED_${run_id}";
