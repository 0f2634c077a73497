-- _loadstone, for spark. Compiled by Loadstone from the jobs beside it.
-- What is the same in every job: the ledger, the functions, and the steps that a job names.
-- ${job} and ${project} name the job, ${table} its target, and ${rejects} its reject table.
-- ${work} is how the names of its work tables begin.
-- A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as not every Spark has SQL functions: see compile --expand.

-- Step ledger.
CREATE SCHEMA IF NOT EXISTS _loadstone;

CREATE TABLE IF NOT EXISTS _loadstone.targets (
  table_name VARCHAR(400), version BIGINT, cleared_version BIGINT
)
USING DELTA;

CREATE TABLE IF NOT EXISTS _loadstone.loads (
  project VARCHAR(400), job VARCHAR(400), table_name VARCHAR(400), version BIGINT,
  run_id VARCHAR(400), job_hash VARCHAR(400), watermark_column VARCHAR(400), watermark STRING,
  column_paths STRING, rules_hash VARCHAR(400), total_files BIGINT, total_rows BIGINT,
  boundary_columns STRING, effect VARCHAR(400), has_provenance INT, undoes BIGINT, read_in BIGINT,
  newest_file BIGINT, reject_layout STRING, kept_by STRING
)
USING DELTA;

CREATE TABLE IF NOT EXISTS _loadstone.files (
  project VARCHAR(400), job VARCHAR(400), table_name VARCHAR(400), version BIGINT,
  run_id VARCHAR(400), path VARCHAR(4000), content_hash VARCHAR(400), stamp VARCHAR(400),
  location VARCHAR(4000), loaded_as VARCHAR(4000), loaded_in BIGINT
)
USING DELTA;

CREATE TABLE IF NOT EXISTS _loadstone.runs (
  run_id VARCHAR(400), project VARCHAR(400), job VARCHAR(400), status VARCHAR(400),
  started_at TIMESTAMP_NTZ, seconds DOUBLE, read BIGINT, loaded BIGINT, rejected BIGINT,
  filtered BIGINT, superseded BIGINT, withheld BIGINT, nulled BIGINT, flagged BIGINT,
  message STRING, reject_table VARCHAR(400), reject_format INT, made_rejects INT,
  command VARCHAR(400), deleted BIGINT
)
USING DELTA;

CREATE TABLE IF NOT EXISTS _loadstone.boundary (
  project VARCHAR(400), job VARCHAR(400), table_name VARCHAR(400), version BIGINT,
  run_id VARCHAR(400), fingerprint VARCHAR(400), copies BIGINT
)
USING DELTA;

CREATE TABLE IF NOT EXISTS _loadstone.post_sql (
  project VARCHAR(400), job VARCHAR(400), table_name VARCHAR(400), version BIGINT,
  run_id VARCHAR(400), vars STRING, attempt INT, done STRING, message STRING
)
USING DELTA;

CREATE TABLE IF NOT EXISTS _loadstone.format (
  version INT
)
USING DELTA;

INSERT INTO _loadstone.format (version)
SELECT 2
WHERE NOT EXISTS (SELECT 1 FROM _loadstone.format);

-- Function as_bigint. Text as bigint. NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _as_bigint(value STRING)
RETURNS BIGINT
RETURN CASE
  WHEN REGEXP_LIKE(value, '^(?:[+-]?([0-9]+([.]0*)?|[.]0+))\\z')
  OR (
    REGEXP_LIKE(value, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3})\\z')
    AND BTRIM(REGEXP_REPLACE(value, '[.]|[eE].*', ''), ' +-0') = BTRIM(
      REGEXP_REPLACE(CAST(TRY_CAST(TRY_CAST(value AS DECIMAL(38, 0)) AS BIGINT) AS STRING), '[.]|[eE].*', ''),
      ' +-0'
    )
  )
  THEN TRY_CAST(TRY_CAST(value AS DECIMAL(38, 0)) AS BIGINT)
END;

-- Function as_boolean. Text as boolean. NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _as_boolean(value STRING)
RETURNS BOOLEAN
RETURN CASE
  WHEN LOWER(value) IN ('true', 't', 'yes', 'y', 'on', '1')
  THEN TRUE
  WHEN LOWER(value) IN ('false', 'f', 'no', 'n', 'off', '0')
  THEN FALSE
END;

-- Function as_date_d_m_y. Text as date, in the format %d/%m/%Y. NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _as_date_d_m_y(value STRING)
RETURNS DATE
RETURN CASE
  WHEN REGEXP_LIKE(value, '^(?:[0-9]{1,2}/[0-9]{1,2}/[0-9]{4})\\z')
  THEN CASE
    WHEN YEAR(TRY_TO_TIMESTAMP(value, 'd/M/yyyy')) > 0
    THEN CAST(TRY_TO_TIMESTAMP(value, 'd/M/yyyy') AS DATE)
  END
END;

-- Function as_decimal_12_2. Text as decimal(12,2). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _as_decimal_12_2(value STRING)
RETURNS DECIMAL(12, 2)
RETURN CASE
  WHEN REGEXP_LIKE(value, '^(?:[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*))\\z')
  OR (
    REGEXP_LIKE(value, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3})\\z')
    AND BTRIM(REGEXP_REPLACE(value, '[.]|[eE].*', ''), ' +-0')
      = BTRIM(REGEXP_REPLACE(CAST(TRY_CAST(value AS DECIMAL(12, 2)) AS STRING), '[.]|[eE].*', ''), ' +-0')
  )
  THEN TRY_CAST(value AS DECIMAL(12, 2))
END;

-- Function as_decimal_14_2. Text as decimal(14,2). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _as_decimal_14_2(value STRING)
RETURNS DECIMAL(14, 2)
RETURN CASE
  WHEN REGEXP_LIKE(value, '^(?:[+-]?([0-9]+[.]?|[0-9]*[.][0-9]{1,2}0*))\\z')
  OR (
    REGEXP_LIKE(value, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3})\\z')
    AND BTRIM(REGEXP_REPLACE(value, '[.]|[eE].*', ''), ' +-0')
      = BTRIM(REGEXP_REPLACE(CAST(TRY_CAST(value AS DECIMAL(14, 2)) AS STRING), '[.]|[eE].*', ''), ' +-0')
  )
  THEN TRY_CAST(value AS DECIMAL(14, 2))
END;

-- Function as_double. Text as double. NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _as_double(value STRING)
RETURNS DOUBLE
RETURN CASE
  WHEN REGEXP_LIKE(value, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?)\\z')
  AND ABS(TRY_CAST(value AS DOUBLE)) < CAST('Infinity' AS DOUBLE)
  THEN TRY_CAST(value AS DOUBLE)
END;

-- Function as_smallint. Text as smallint. NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _as_smallint(value STRING)
RETURNS SMALLINT
RETURN CASE
  WHEN REGEXP_LIKE(value, '^(?:[+-]?([0-9]+([.]0*)?|[.]0+))\\z')
  OR (
    REGEXP_LIKE(value, '^(?:[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)[eE][+-]?[0-9]{1,3})\\z')
    AND BTRIM(REGEXP_REPLACE(value, '[.]|[eE].*', ''), ' +-0') = BTRIM(
      REGEXP_REPLACE(CAST(TRY_CAST(TRY_CAST(value AS DECIMAL(38, 0)) AS SMALLINT) AS STRING), '[.]|[eE].*', ''),
      ' +-0'
    )
  )
  THEN TRY_CAST(TRY_CAST(value AS DECIMAL(38, 0)) AS SMALLINT)
END;

-- Function as_time. Text as time. NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _as_time(value STRING)
RETURNS STRING
RETURN CASE
  WHEN REGEXP_LIKE(value, '^(?:([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?)\\z')
  THEN REGEXP_REPLACE(LEFT(REGEXP_REPLACE(value, '^(.{5})( ?[Z+-]|$)', '$1:00$2'), 15), '[.]0*$|([.][0-9]*[1-9])0+$',
    '$1')
END;

-- Function as_timestamp. Text as timestamp. NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _as_timestamp(value STRING)
RETURNS TIMESTAMP_NTZ
RETURN CASE
  WHEN REGEXP_LIKE(
    value,
    '^(?:[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?)?)\\z'
  )
  AND value >= '0001'
  THEN TRY_CAST(REGEXP_REPLACE(value, '^(.{16})( ?[Z+-]|$)', '$1:00$2') AS TIMESTAMP_NTZ)
END;

-- Function as_timestamptz. Text as timestamptz. NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _as_timestamptz(value STRING)
RETURNS TIMESTAMP
RETURN CASE
  WHEN REGEXP_LIKE(
    value,
    '^(?:[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,6}0*)?)?(Z| ?[+-](0[0-9]|1[0-4])(:?[0-5][0-9])?)?)?)\\z'
  )
  AND value >= '0001'
  THEN TRY_CAST(REGEXP_REPLACE(value, '^(.{16})( ?[Z+-]|$)', '$1:00$2') AS TIMESTAMP)
END;

-- Function as_varchar_8. Text as varchar(8). NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _as_varchar_8(value STRING)
RETURNS STRING
RETURN CASE WHEN LENGTH(value) <= 8 THEN value END;

-- Function as_variant. Text as variant. NULL where it is none, or would change.
CREATE OR REPLACE TEMPORARY FUNCTION _as_variant(value STRING)
RETURNS VARIANT
RETURN CASE
  WHEN value <> 'null'
  AND NOT REGEXP_LIKE(
    REGEXP_REPLACE(value, '"[^"\\\\]*+(?:\\\\.[^"\\\\]*+)*+"', ''),
    '[0-9]{39}|[0-9.]{40}|[eE][+]?0*(309|3[1-9][0-9]|[4-9][0-9]{2}|[1-9][0-9]{3})'
  )
  AND TRY_VARIANT_GET(TRY_PARSE_JSON('[' || value || ',"\ufdd2"]'), '$[1]', 'string') = '\ufdd2'
  THEN TRY_PARSE_JSON(value)
END;

-- Function failure. An entry of _errors.
CREATE OR REPLACE TEMPORARY FUNCTION _failure(column_name STRING, rule_name STRING, message STRING)
RETURNS STRING
RETURN '{"column": "' || column_name || '", "rule": "' || rule_name || '", "message": "' || message || '"}';

-- Function malformed. An entry of _errors, for a record that could not be split into fields.
CREATE OR REPLACE TEMPORARY FUNCTION _malformed(problem STRING)
RETURNS STRING
RETURN '{"column": null, "rule": "malformed", "message": ' || problem || '}';

-- Function not_boolean. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _not_boolean(column_name STRING)
RETURNS STRING
RETURN '{"column": "' || column_name || '", "rule": "type", "message": "'
  || 'not a boolean: true/false, t/f, yes/no, y/n, on/off or 1/0"}';

-- Function not_date_d_m_y. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _not_date_d_m_y(column_name STRING)
RETURNS STRING
RETURN '{"column": "' || column_name || '", "rule": "type", "message": "' || 'not a date in the format %d/%m/%Y"}';

-- Function not_decimal_14_2. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _not_decimal_14_2(column_name STRING)
RETURNS STRING
RETURN '{"column": "' || column_name || '", "rule": "type", "message": "'
  || 'not a number that fits decimal(14,2) without rounding"}';

-- Function not_time. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _not_time(column_name STRING)
RETURNS STRING
RETURN '{"column": "' || column_name || '", "rule": "type", "message": "' || 'not a time like 13:45:00.123456"}';

-- Function not_timestamp. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _not_timestamp(column_name STRING)
RETURNS STRING
RETURN '{"column": "' || column_name || '", "rule": "type", "message": "'
  || 'not a timestamp like 2024-01-31 13:45:00.123456, with no offset"}';

-- Function not_timestamptz. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _not_timestamptz(column_name STRING)
RETURNS STRING
RETURN '{"column": "' || column_name || '", "rule": "type", "message": "'
  || 'not a timestamp like 2024-01-31 13:45:00.123456+01:00"}';

-- Function not_varchar_8. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _not_varchar_8(column_name STRING)
RETURNS STRING
RETURN '{"column": "' || column_name || '", "rule": "length", "message": "' || 'longer than 8 characters"}';

-- Function not_variant. An entry of _errors, for a value that does not convert.
CREATE OR REPLACE TEMPORARY FUNCTION _not_variant(column_name STRING)
RETURNS STRING
RETURN '{"column": "' || column_name || '", "rule": "type", "message": "' || 'not valid JSON"}';

-- Function plain_number_point_comma. A number that looks like 1,234.5, respelled as 1234.5.
CREATE OR REPLACE TEMPORARY FUNCTION _plain_number_point_comma(value STRING)
RETURNS STRING
RETURN CASE
  WHEN REGEXP_LIKE(value, '^(?:[+-]?([0-9]*|[1-9][0-9]{0,2}(,[0-9]{2,3})*,[0-9]{3})([.][0-9]*)?([eE][+-]?[0-9]+)?)\\z')
  THEN REPLACE(value, ',', '')
END;

-- Function row_failure. An entry of _errors, for a whole row.
CREATE OR REPLACE TEMPORARY FUNCTION _row_failure(rule_name STRING, message STRING)
RETURNS STRING
RETURN '{"column": null, "rule": "' || rule_name || '", "message": "' || message || '"}';

-- Function trimmed. Text without the spaces around it. NULL if nothing is left.
CREATE OR REPLACE TEMPORARY FUNCTION _trimmed(value STRING)
RETURNS STRING
RETURN NULLIF(TRIM(value), '');

-- Step land.
CREATE SCHEMA IF NOT EXISTS _loadstone;

-- The records, read locally and staged as Parquet parts of text.
CREATE OR REPLACE TEMPORARY VIEW `${work}_staged_${run_id}` USING PARQUET OPTIONS (path '${staged_folder}');

-- Land the parts.
CREATE TABLE _loadstone.`${work}_landed_${run_id}` USING PARQUET AS
SELECT * FROM `${work}_staged_${run_id}`;

-- Step count_landed. Each of these records must be accounted for.
SELECT COUNT(*) AS records FROM _loadstone.`${work}_landed_${run_id}`;

-- Step count_verdicts_flagged_filtered_nulled. These must add up to the reader's count; the thresholds are held to
--   them.
SELECT
  _file_number AS file_number,
  COUNT(*) AS read,
  COUNT(CASE WHEN _rejected = 0 AND _filtered = 0 THEN 1 END) AS accepted,
  COUNT(CASE WHEN _rejected = 1 THEN 1 END) AS rejected,
  COUNT(CASE WHEN _rejected = 0 AND _filtered = 0 AND _errors IS NOT NULL THEN 1 END) AS flagged,
  COUNT(CASE WHEN _filtered = 1 THEN 1 END) AS filtered,
  COUNT(CASE WHEN _rejected = 0 AND _filtered = 0 AND _nulled = 1 THEN 1 END) AS nulled
FROM _loadstone.`${work}_judged_${run_id}`
GROUP BY _file_number;

-- Step lock. One run writes at a time. This fails while another holds the lock, and then this run waits.
CREATE VIEW _loadstone.`${lock}` AS
SELECT '${holder}' AS holder, '${session}' AS session, '${expires}' AS expires;

-- Step check_version. If another run has committed since this one began, this one stops here.
SELECT version, cleared_version FROM _loadstone.targets WHERE table_name = '${table}';

-- Step forget. Only where the target is created or fully refreshed: clear its record.
INSERT INTO _loadstone.targets (table_name, version, cleared_version)
VALUES ('${table}', '${version}', '${version}');

-- Step record_intent. Record the writes to come, and their counts. After a crash, the next run finishes from these.
CREATE TABLE _loadstone.`${work}_intent_${run_id}` USING PARQUET AS
SELECT '${intent}' AS intent;

-- Step claim. Raise the target's version. A run that began before this will not write.
INSERT INTO _loadstone.targets (table_name, version, cleared_version)
VALUES ('${table}', '${new_version}', 0);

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
  '${run_id}', '${project}', '${job}', '${status}', CAST('${started_at}' AS TIMESTAMP_NTZ), '${seconds}',
  '${read}', '${loaded}', '${rejected}', '${filtered}', '${superseded}', '${withheld}', '${nulled}',
  '${flagged}', '${message}', '${rejects}', '${reject_format}', '${made_rejects}', '${command}',
  '${deleted}'
);

-- Step drop_intent. Nothing is left to finish.
DROP TABLE IF EXISTS _loadstone.`${work}_intent_${run_id}`;

-- Step unlock. Let the next run write.
DROP VIEW IF EXISTS _loadstone.`${lock}`;

-- Step clean_up.
DROP TABLE IF EXISTS _loadstone.`${work}_judged_${run_id}`;

DROP TABLE IF EXISTS _loadstone.`${work}_landed_${run_id}`;

DROP VIEW IF EXISTS `${work}_staged_${run_id}`;
