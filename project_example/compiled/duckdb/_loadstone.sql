-- _loadstone, for duckdb. Compiled by Loadstone from the jobs beside it.
-- What is the same in every job: the ledger, the functions, and the steps that a job names.
-- ${job} and ${project} name the job, ${table} its target, and ${rejects} its reject table.
-- ${work} is how the names of its work tables begin.
-- A run fills in the placeholders, such as ${run_id}.

-- Step ledger.
CREATE SCHEMA IF NOT EXISTS _loadstone;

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
  started_at TIMESTAMP, seconds DOUBLE, read BIGINT, loaded BIGINT, rejected BIGINT,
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

INSERT INTO _loadstone.format (version)
SELECT 2
WHERE NOT EXISTS (SELECT 1 FROM _loadstone.format);

-- Function as_bigint. Text as bigint. NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY MACRO _as_bigint(value) AS
CASE
  WHEN CAST(TRY_CAST(value AS BIGINT) AS VARCHAR) = value
  OR REGEXP_FULL_MATCH(value, '[+-]?([0-9]+([.]0*)?|[.]0+)')
  THEN TRY_CAST(value AS BIGINT)
  WHEN REGEXP_FULL_MATCH(value, '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
  AND TRIM(REGEXP_REPLACE(value, '[.]|[eE].*', '', 'g'), '+-0')
    = TRIM(REGEXP_REPLACE(CAST(TRY_CAST(value AS DECIMAL(38, 0)) AS VARCHAR), '[.]|[eE].*', '', 'g'), '+-0')
  THEN TRY_CAST(TRY_CAST(value AS DECIMAL(38, 0)) AS BIGINT)
END;

-- Function as_date. Text as date. NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY MACRO _as_date(value) AS
CASE
  WHEN CAST(TRY_CAST(value AS DATE) AS VARCHAR) = value AND STRLEN(value) = 10
  THEN TRY_CAST(value AS DATE)
  WHEN REGEXP_FULL_MATCH(value, '[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]00:00(:00([.]0+)?)?)?') AND value >= '0001'
  THEN TRY_CAST(value AS DATE)
END;

-- Function as_date_d_m_y. Text as date, in the format %d/%m/%Y. NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY MACRO _as_date_d_m_y(value) AS
CASE
  WHEN REGEXP_FULL_MATCH(value, '[0-9]{1,2}/[0-9]{1,2}/[0-9]{4}')
  THEN CASE
    WHEN TRY_STRPTIME(value, '%d/%m/%Y') >= TIMESTAMP '0001-01-01'
    THEN CAST(TRY_STRPTIME(value, '%d/%m/%Y') AS DATE)
  END
END;

-- Function as_date_y_m_d_packed. Text as date, in the format %Y%m%d. NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY MACRO _as_date_y_m_d_packed(value) AS
CASE
  WHEN REGEXP_FULL_MATCH(value, '[0-9]{4}[0-9]{2}[0-9]{2}')
  THEN CASE
    WHEN TRY_STRPTIME(value, '%Y%m%d') >= TIMESTAMP '0001-01-01'
    THEN CAST(TRY_STRPTIME(value, '%Y%m%d') AS DATE)
  END
END;

-- Function as_decimal_10_2. Text as decimal(10,2). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY MACRO _as_decimal_10_2(value) AS
CASE
  WHEN CAST(TRY_CAST(value AS DECIMAL(10, 2)) AS VARCHAR) = value
  OR REGEXP_FULL_MATCH(value, '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*)')
  THEN TRY_CAST(value AS DECIMAL(10, 2))
  WHEN REGEXP_FULL_MATCH(value, '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
  AND TRIM(REGEXP_REPLACE(value, '[.]|[eE].*', '', 'g'), '+-0')
    = TRIM(REGEXP_REPLACE(CAST(TRY_CAST(value AS DECIMAL(38, 2)) AS VARCHAR), '[.]|[eE].*', '', 'g'), '+-0')
  THEN TRY_CAST(TRY_CAST(value AS DECIMAL(38, 2)) AS DECIMAL(10, 2))
END;

-- Function as_decimal_12_2. Text as decimal(12,2). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY MACRO _as_decimal_12_2(value) AS
CASE
  WHEN CAST(TRY_CAST(value AS DECIMAL(12, 2)) AS VARCHAR) = value
  OR REGEXP_FULL_MATCH(value, '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*)')
  THEN TRY_CAST(value AS DECIMAL(12, 2))
  WHEN REGEXP_FULL_MATCH(value, '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
  AND TRIM(REGEXP_REPLACE(value, '[.]|[eE].*', '', 'g'), '+-0')
    = TRIM(REGEXP_REPLACE(CAST(TRY_CAST(value AS DECIMAL(38, 2)) AS VARCHAR), '[.]|[eE].*', '', 'g'), '+-0')
  THEN TRY_CAST(TRY_CAST(value AS DECIMAL(38, 2)) AS DECIMAL(12, 2))
END;

-- Function as_decimal_38_12. Text as decimal(38,12). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY MACRO _as_decimal_38_12(value) AS
CASE
  WHEN CAST(TRY_CAST(value AS DECIMAL(38, 12)) AS VARCHAR) = value
  OR REGEXP_FULL_MATCH(value, '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,12}0*)')
  THEN TRY_CAST(value AS DECIMAL(38, 12))
  WHEN REGEXP_FULL_MATCH(value, '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
  AND TRIM(REGEXP_REPLACE(value, '[.]|[eE].*', '', 'g'), '+-0')
    = TRIM(REGEXP_REPLACE(CAST(TRY_CAST(value AS DECIMAL(38, 12)) AS VARCHAR), '[.]|[eE].*', '', 'g'), '+-0')
  THEN TRY_CAST(TRY_CAST(value AS DECIMAL(38, 12)) AS DECIMAL(38, 12))
END;

-- Function as_decimal_3_0. Text as decimal(3,0). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY MACRO _as_decimal_3_0(value) AS
CASE
  WHEN CAST(TRY_CAST(value AS DECIMAL(3, 0)) AS VARCHAR) = value
  OR REGEXP_FULL_MATCH(value, '[+-]?([0-9]+([.]0*)?|[.]0+)')
  THEN TRY_CAST(value AS DECIMAL(3, 0))
  WHEN REGEXP_FULL_MATCH(value, '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
  AND TRIM(REGEXP_REPLACE(value, '[.]|[eE].*', '', 'g'), '+-0')
    = TRIM(REGEXP_REPLACE(CAST(TRY_CAST(value AS DECIMAL(38, 0)) AS VARCHAR), '[.]|[eE].*', '', 'g'), '+-0')
  THEN TRY_CAST(TRY_CAST(value AS DECIMAL(38, 0)) AS DECIMAL(3, 0))
END;

-- Function as_decimal_4_1. Text as decimal(4,1). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY MACRO _as_decimal_4_1(value) AS
CASE
  WHEN CAST(TRY_CAST(value AS DECIMAL(4, 1)) AS VARCHAR) = value
  OR REGEXP_FULL_MATCH(value, '[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,1}0*)')
  THEN TRY_CAST(value AS DECIMAL(4, 1))
  WHEN REGEXP_FULL_MATCH(value, '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
  AND TRIM(REGEXP_REPLACE(value, '[.]|[eE].*', '', 'g'), '+-0')
    = TRIM(REGEXP_REPLACE(CAST(TRY_CAST(value AS DECIMAL(38, 1)) AS VARCHAR), '[.]|[eE].*', '', 'g'), '+-0')
  THEN TRY_CAST(TRY_CAST(value AS DECIMAL(38, 1)) AS DECIMAL(4, 1))
END;

-- Function as_double_json_exact. Text as double, from a JSON value, if a double keeps its digits. NULL where it is
--   none, or would change.
CREATE OR REPLACE TEMPORARY MACRO _as_double_json_exact(value) AS
CASE
  WHEN REGEXP_FULL_MATCH(value, '[+-]?[0-9.]{1,15}')
  OR TRIM(REGEXP_REPLACE(value, '[.]|[eE].*', '', 'g'), '+-0') IN (
    TRIM(REGEXP_REPLACE(CAST(TRY_CAST(value AS DOUBLE) AS VARCHAR), '[.]|[eE].*', '', 'g'), '+-0'),
    TRIM(REGEXP_REPLACE(PRINTF('%.15e', TRY_CAST(value AS DOUBLE)), '[.]|[eE].*', '', 'g'), '+-0'),
    TRIM(REGEXP_REPLACE(PRINTF('%.16e', TRY_CAST(value AS DOUBLE)), '[.]|[eE].*', '', 'g'), '+-0')
  )
  THEN TRY_CAST(value AS DOUBLE)
END;

-- Function as_integer. Text as integer. NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY MACRO _as_integer(value) AS
CASE
  WHEN CAST(TRY_CAST(value AS INTEGER) AS VARCHAR) = value
  OR REGEXP_FULL_MATCH(value, '[+-]?([0-9]+([.]0*)?|[.]0+)')
  THEN TRY_CAST(value AS INTEGER)
  WHEN REGEXP_FULL_MATCH(value, '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3}')
  AND TRIM(REGEXP_REPLACE(value, '[.]|[eE].*', '', 'g'), '+-0')
    = TRIM(REGEXP_REPLACE(CAST(TRY_CAST(value AS DECIMAL(38, 0)) AS VARCHAR), '[.]|[eE].*', '', 'g'), '+-0')
  THEN TRY_CAST(TRY_CAST(value AS DECIMAL(38, 0)) AS INTEGER)
END;

-- Function as_timestamp. Text as timestamp. NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY MACRO _as_timestamp(value) AS
CASE
  WHEN CAST(TRY_CAST(value AS TIMESTAMP) AS VARCHAR) = value AND STRLEN(value) = 19
  THEN TRY_CAST(value AS TIMESTAMP)
  WHEN REGEXP_FULL_MATCH(
    value,
    '[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?)?'
  )
  AND value >= '0001'
  THEN TRY_CAST(value AS TIMESTAMP)
END;

-- Function as_timestamptz. Text as timestamptz. NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY MACRO _as_timestamptz(value) AS
CASE
  WHEN REGEXP_FULL_MATCH(
    value,
    '[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?(Z| ?[+-](0[0-9]|1[0-4])(:?[0-5][0-9])?)?)?'
  )
  AND value >= '0001'
  THEN COALESCE(
    TRY_CAST(value AS TIMESTAMPTZ),
    TRY_CAST(REGEXP_REPLACE(REGEXP_REPLACE(value, '^(.{16})( ?[Z+-])', '\1:00\2', 'g'), ' ([+-])', '\1',
      'g') AS TIMESTAMPTZ)
  )
END;

-- Function as_varchar_10. Text as varchar(10). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY MACRO _as_varchar_10(value) AS
CASE WHEN LENGTH(value) <= 10 THEN value END;

-- Function as_varchar_12. Text as varchar(12). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY MACRO _as_varchar_12(value) AS
CASE WHEN LENGTH(value) <= 12 THEN value END;

-- Function as_varchar_2. Text as varchar(2). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY MACRO _as_varchar_2(value) AS
CASE WHEN LENGTH(value) <= 2 THEN value END;

-- Function as_varchar_20. Text as varchar(20). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY MACRO _as_varchar_20(value) AS
CASE WHEN LENGTH(value) <= 20 THEN value END;

-- Function as_varchar_3. Text as varchar(3). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY MACRO _as_varchar_3(value) AS
CASE WHEN LENGTH(value) <= 3 THEN value END;

-- Function as_varchar_30. Text as varchar(30). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY MACRO _as_varchar_30(value) AS
CASE WHEN LENGTH(value) <= 30 THEN value END;

-- Function as_varchar_60. Text as varchar(60). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY MACRO _as_varchar_60(value) AS
CASE WHEN LENGTH(value) <= 60 THEN value END;

-- Function count_landed_of_table. Each of these records must be accounted for.
CREATE OR REPLACE TEMPORARY MACRO _count_landed_of_table(work_table) AS TABLE
SELECT COUNT(*) AS records FROM query_table(work_table);

-- Function count_scanned. A scan must give a row for each line. Blank rows are not records.
CREATE OR REPLACE TEMPORARY MACRO _count_scanned(work_table) AS TABLE
SELECT COUNT(*) AS rows, COUNT(_file_number) AS records FROM query_table(work_table);

-- Function count_verdicts. These must add up to the reader's count; the thresholds are held to them.
CREATE OR REPLACE TEMPORARY MACRO _count_verdicts(work_table) AS TABLE
SELECT
  _file_number AS file_number,
  COUNT(*) AS read,
  COUNT(CASE WHEN _errors IS NULL THEN 1 END) AS accepted,
  COUNT(CASE WHEN _errors IS NOT NULL THEN 1 END) AS rejected
FROM query_table(work_table)
GROUP BY _file_number;

-- Function count_verdicts_fatal. These must add up to the reader's count; the thresholds are held to them.
CREATE OR REPLACE TEMPORARY MACRO _count_verdicts_fatal(work_table) AS TABLE
SELECT
  _file_number AS file_number,
  COUNT(*) AS read,
  COUNT(CASE WHEN _errors IS NULL THEN 1 END) AS accepted,
  COUNT(CASE WHEN _errors IS NOT NULL THEN 1 END) AS rejected,
  MIN(_fatal) AS fatal,
  CASE WHEN MIN(_fatal) = MAX(_fatal) THEN MIN(CASE WHEN _fatal IS NOT NULL THEN _line END) END AS fatal_line
FROM query_table(work_table)
GROUP BY _file_number;

-- Function count_verdicts_flagged_filtered. These must add up to the reader's count; the thresholds are held to them.
CREATE OR REPLACE TEMPORARY MACRO _count_verdicts_flagged_filtered(work_table) AS TABLE
SELECT
  _file_number AS file_number,
  COUNT(*) AS read,
  COUNT(CASE WHEN _rejected = 0 AND _filtered = 0 THEN 1 END) AS accepted,
  COUNT(CASE WHEN _rejected = 1 THEN 1 END) AS rejected,
  COUNT(CASE WHEN _rejected = 0 AND _filtered = 0 AND _errors IS NOT NULL THEN 1 END) AS flagged,
  COUNT(CASE WHEN _filtered = 1 THEN 1 END) AS filtered
FROM query_table(work_table)
GROUP BY _file_number;

-- Function count_verdicts_nulled. These must add up to the reader's count; the thresholds are held to them.
CREATE OR REPLACE TEMPORARY MACRO _count_verdicts_nulled(work_table) AS TABLE
SELECT
  _file_number AS file_number,
  COUNT(*) AS read,
  COUNT(CASE WHEN _errors IS NULL THEN 1 END) AS accepted,
  COUNT(CASE WHEN _errors IS NOT NULL THEN 1 END) AS rejected,
  COUNT(CASE WHEN _errors IS NULL AND _nulled = 1 THEN 1 END) AS nulled
FROM query_table(work_table)
GROUP BY _file_number;

-- Function count_verdicts_of_table. These must add up to the reader's count; the thresholds are held to them.
CREATE OR REPLACE TEMPORARY MACRO _count_verdicts_of_table(work_table) AS TABLE
SELECT
  COUNT(*) AS read,
  COUNT(CASE WHEN _errors IS NULL THEN 1 END) AS accepted,
  COUNT(CASE WHEN _errors IS NOT NULL THEN 1 END) AS rejected
FROM query_table(work_table);

-- Function count_winners. The rows to write. The other good rows are superseded.
CREATE OR REPLACE TEMPORARY MACRO _count_winners(work_table) AS TABLE
SELECT source._file_number AS file_number, COUNT(*) AS loaded
FROM query_table(work_table) AS source
GROUP BY source._file_number;

-- Function csv_fields. The fields of CSV files as text, with every option fixed, so that nothing is guessed.
CREATE OR REPLACE TEMPORARY MACRO _csv_fields(files, separator, quote_mark, skipped_lines, fields) AS TABLE
SELECT file_index, *
FROM read_csv(
  files, columns = fields,
  delim = separator, quote = quote_mark, escape = quote_mark, skip = skipped_lines,
  header = false, auto_detect = false, strict_mode = true, comment = '',
  hive_partitioning = false, compression = 'none'
);

-- Function failure. An entry of _errors.
CREATE OR REPLACE TEMPORARY MACRO _failure(column_name, rule_name, message) AS
'{"column": "' || column_name || '", "rule": "' || rule_name || '", "message": "' || message || '"}';

-- Function json_document. NULL unless it is JSON. Numbers that DuckDB would respell travel as marked strings.
CREATE OR REPLACE TEMPORARY MACRO json_document(text) AS CASE
  WHEN NOT JSON_VALID(text) THEN NULL
  -- Most documents stop here: strict JSON with no space around it, and no number such as 1.50, 1e2 or -0.
  WHEN NOT REGEXP_MATCHES(
    text,
    '^\s|\s$|^(?:[^"]|"(?:[^"\\]|\\.)*")*(,\s*[\]}]|(?i:nan|inf)|[0-9.]{17}|[0-9][eE]|\.[0-9]+0\b|\.0000|-0([^.]|$))'
  ) THEN text
  -- JSON_VALID takes trailing commas, NaN and Infinity.
  WHEN REGEXP_MATCHES(text, '^(?:[^"]|"(?:[^"\\]|\\.)*")*(,\s*[\]}]|(?i:nan|inf))') THEN NULL
  ELSE REPLACE(
    REGEXP_REPLACE(
      TRIM(text, E' \t\r\n'),
      '((?:[^"0-9-]|"(?:[^"\\]|\\.)*")*)([0-9-][0-9.eE+-]*|$)', '\1"' || CHR(64978) || '\2"', 'g'
    ),
    '"' || CHR(64978) || '"',
    ''
  )
END;

-- Function json_kind. What kind of value a piece of a document is.
CREATE OR REPLACE TEMPORARY MACRO json_kind(piece) AS CASE
  WHEN PREFIX(piece, '"') THEN IF(PREFIX(piece, '"' || CHR(64978)), 'number', 'text')
  WHEN ASCII(piece) <= ASCII('9') THEN 'number'
  WHEN PREFIX(piece, '{') THEN 'object'
  WHEN PREFIX(piece, '[') THEN 'array'
  WHEN NOT PREFIX(piece, 'null') THEN 'boolean'
END;

-- Function json_source. A piece of a document as JSON, with its marked numbers restored.
CREATE OR REPLACE TEMPORARY MACRO json_source(piece) AS CASE
  WHEN CONTAINS(piece, CHR(64978)) THEN REGEXP_REPLACE(piece, '"' || CHR(64978) || '([^"]*)"', '\1', 'g')
  ELSE NULLIF(CAST(piece AS VARCHAR), 'null')
END;

-- Function json_text. A string's content, a number's digits, or a container's JSON.
CREATE OR REPLACE TEMPORARY MACRO json_text(piece) AS CASE
  WHEN PREFIX(piece, '"') AND NOT PREFIX(piece, '"' || CHR(64978)) THEN piece ->> '$'
  ELSE json_source(piece)
END;

-- Function listed. Entries of _errors, with commas between them. NULL if there is none.
CREATE OR REPLACE TEMPORARY MACRO _listed(value) AS
REPLACE(NULLIF(value, ''), '}{"column": ', '}, {"column": ');

-- Function malformed. An entry of _errors, for a record that could not be split into fields.
CREATE OR REPLACE TEMPORARY MACRO _malformed(problem) AS
'{"column": null, "rule": "malformed", "message": ' || problem || '}';

-- Function not_bigint. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY MACRO _not_bigint(column_name) AS
'{"column": "' || column_name || '", "rule": "type", "message": "' || 'not a whole number that fits bigint"}';

-- Function not_date. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY MACRO _not_date(column_name) AS
'{"column": "' || column_name || '", "rule": "type", "message": "' || 'not a date like 2024-01-31"}';

-- Function not_date_d_m_y. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY MACRO _not_date_d_m_y(column_name) AS
'{"column": "' || column_name || '", "rule": "type", "message": "' || 'not a date in the format %d/%m/%Y"}';

-- Function not_date_y_m_d_packed. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY MACRO _not_date_y_m_d_packed(column_name) AS
'{"column": "' || column_name || '", "rule": "type", "message": "' || 'not a date in the format %Y%m%d"}';

-- Function not_decimal_10_2. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY MACRO _not_decimal_10_2(column_name) AS
'{"column": "' || column_name || '", "rule": "type", "message": "'
  || 'not a number that fits decimal(10,2) without rounding"}';

-- Function not_decimal_12_2. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY MACRO _not_decimal_12_2(column_name) AS
'{"column": "' || column_name || '", "rule": "type", "message": "'
  || 'not a number that fits decimal(12,2) without rounding"}';

-- Function not_decimal_3_0. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY MACRO _not_decimal_3_0(column_name) AS
'{"column": "' || column_name || '", "rule": "type", "message": "'
  || 'not a number that fits decimal(3,0) without rounding"}';

-- Function not_decimal_4_1. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY MACRO _not_decimal_4_1(column_name) AS
'{"column": "' || column_name || '", "rule": "type", "message": "'
  || 'not a number that fits decimal(4,1) without rounding"}';

-- Function not_double_exact. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY MACRO _not_double_exact(column_name) AS
'{"column": "' || column_name || '", "rule": "type", "message": "'
  || 'not a number, or has more digits than the guessed double keeps"}';

-- Function not_integer. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY MACRO _not_integer(column_name) AS
'{"column": "' || column_name || '", "rule": "type", "message": "' || 'not a whole number that fits integer"}';

-- Function not_timestamp. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY MACRO _not_timestamp(column_name) AS
'{"column": "' || column_name || '", "rule": "type", "message": "'
  || 'not a timestamp like 2024-01-31 13:45:00.123456, with no offset"}';

-- Function not_timestamptz. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY MACRO _not_timestamptz(column_name) AS
'{"column": "' || column_name || '", "rule": "type", "message": "'
  || 'not a timestamp like 2024-01-31 13:45:00.123456+01:00"}';

-- Function not_varchar_10. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY MACRO _not_varchar_10(column_name) AS
'{"column": "' || column_name || '", "rule": "length", "message": "' || 'longer than 10 characters"}';

-- Function not_varchar_12. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY MACRO _not_varchar_12(column_name) AS
'{"column": "' || column_name || '", "rule": "length", "message": "' || 'longer than 12 characters"}';

-- Function not_varchar_2. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY MACRO _not_varchar_2(column_name) AS
'{"column": "' || column_name || '", "rule": "length", "message": "' || 'longer than 2 characters"}';

-- Function not_varchar_20. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY MACRO _not_varchar_20(column_name) AS
'{"column": "' || column_name || '", "rule": "length", "message": "' || 'longer than 20 characters"}';

-- Function not_varchar_3. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY MACRO _not_varchar_3(column_name) AS
'{"column": "' || column_name || '", "rule": "length", "message": "' || 'longer than 3 characters"}';

-- Function not_varchar_30. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY MACRO _not_varchar_30(column_name) AS
'{"column": "' || column_name || '", "rule": "length", "message": "' || 'longer than 30 characters"}';

-- Function not_varchar_60. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY MACRO _not_varchar_60(column_name) AS
'{"column": "' || column_name || '", "rule": "length", "message": "' || 'longer than 60 characters"}';

-- Function plain_number_comma_none. A number that looks like 1234,5, respelled as 1234.5.
CREATE OR REPLACE TEMPORARY MACRO _plain_number_comma_none(value) AS
CASE
  WHEN REGEXP_FULL_MATCH(value, '[+-]?[0-9]*(,[0-9]*)?([eE][+-]?[0-9]+)?')
  THEN REPLACE(value, ',', '.')
END;

-- Function reformatted_23fe90. A date's text in the format %d/%m/%Y, respelled as %Y-%m-%d.
CREATE OR REPLACE TEMPORARY MACRO _reformatted_23fe90(value) AS
STRFTIME(
  CASE
    WHEN REGEXP_FULL_MATCH(
      CASE WHEN value < '!' OR SUFFIX(value, ' ') THEN NULLIF(TRIM(value, ' '), '') ELSE value END,
      '[0-9]{1,2}/[0-9]{1,2}/[0-9]{4}'
    )
    THEN CASE
      WHEN TRY_STRPTIME(
        CASE WHEN value < '!' OR SUFFIX(value, ' ') THEN NULLIF(TRIM(value, ' '), '') ELSE value END,
        '%d/%m/%Y'
      ) >= TIMESTAMP '0001-01-01'
      THEN TRY_STRPTIME(
        CASE WHEN value < '!' OR SUFFIX(value, ' ') THEN NULLIF(TRIM(value, ' '), '') ELSE value END,
        '%d/%m/%Y'
      )
    END
  END,
  '%Y-%m-%d'
);

-- Function row_failure. An entry of _errors, for a whole row.
CREATE OR REPLACE TEMPORARY MACRO _row_failure(rule_name, message) AS
'{"column": null, "rule": "' || rule_name || '", "message": "' || message || '"}';

-- Function trimmed. Text without the spaces around it. NULL if nothing is left.
CREATE OR REPLACE TEMPORARY MACRO _trimmed(value) AS
CASE WHEN value < '!' OR SUFFIX(value, ' ') THEN NULLIF(TRIM(value, ' '), '') ELSE value END;

-- Step register.
INSERT INTO _loadstone.targets (table_name, version, cleared_version)
SELECT '${table}', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM _loadstone.targets WHERE table_name = '${table}');

-- Step forget. Only where the target is created or fully refreshed: clear its record.
UPDATE _loadstone.targets SET cleared_version = version
WHERE table_name = '${table}' AND version = '${version}';

-- Step forget_files. This run has read every file anew.
DELETE FROM _loadstone.files
WHERE project = '${project}' AND job = '${job}' AND table_name = '${table}';

-- Step claim. Changes no row if another run has committed since this one began; then this one rolls back.
UPDATE _loadstone.targets SET version = version + 1
WHERE table_name = '${table}' AND version = '${version}';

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
  '${run_id}', '${project}', '${job}', '${status}', CAST('${started_at}' AS TIMESTAMP), '${seconds}',
  '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}', '${nulled}',
  '${flagged}', '${message}', '${rejects}', '${reject_format}', '${made_rejects}', '${command}',
  '${deleted}'
);

-- Step clean_up.
DROP VIEW IF EXISTS "${work}_judged_${run_id}";

DROP VIEW IF EXISTS "${work}_landed_${run_id}";

DROP TABLE IF EXISTS "${work}_scanned_${run_id}";

-- Step clean_up_keyed.
DROP VIEW IF EXISTS "${work}_judged_${run_id}";

DROP VIEW IF EXISTS "${work}_landed_${run_id}";

DROP TABLE IF EXISTS "${work}_winners_${run_id}";

DROP TABLE IF EXISTS "${work}_scanned_${run_id}";

-- Step clean_up_landed.
DROP VIEW IF EXISTS "${work}_landed_${run_id}";

DROP TABLE IF EXISTS "${work}_judged_${run_id}";

DROP TABLE IF EXISTS "${work}_scanned_${run_id}";

-- Step clean_up_table.
DROP TABLE IF EXISTS "${work}_judged_${run_id}";

DROP TABLE IF EXISTS "${work}_landed_${run_id}";
