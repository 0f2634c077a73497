-- variants, for azuresql. Compiled by Loadstone from jobs/variants.yml.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

IF SCHEMA_ID(N'_loadstone') IS NULL EXEC(N'CREATE SCHEMA [_loadstone]');

-- The day's files as text, with each record's file and line.
CREATE TABLE [_loadstone].[variants_landed_${run_id}] (
  [_file_number] INT NULL,
  [_file] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_line] BIGINT NULL,
  [_raw] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_problem] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [id__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [who__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [lines__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL
);

-- The driver's bulk insert sends the rows, on a connection of its own.
INSERT BULK [_loadstone].[variants_landed_${run_id}] (
  [_file_number] INT, [_file] NVARCHAR(MAX), [_line] BIGINT, [_raw] NVARCHAR(MAX),
  [_problem] NVARCHAR(MAX), [id__text] NVARCHAR(MAX), [who__text] NVARCHAR(MAX),
  [lines__text] NVARCHAR(MAX)
);

-- ==== Judge =================================================================

-- Convert and check every row.
WITH
-- Blank text is no document.
trimmed_who AS (
  SELECT
    *,
    CASE WHEN LEN([who__text]) > 0 THEN TRIM([who__text]) END AS [who__trimmed]
  FROM [_loadstone].[variants_landed_${run_id}]
),
-- Read who as JSON.
opened_who AS (
  SELECT
    *,
    CASE
      WHEN ISJSON(N'[' + [who__trimmed] + N']') = 1 AND ISJSON(N'{"":' + [who__trimmed] + N'}') = 1
      THEN N'[' + CAST([who__trimmed] AS NVARCHAR(MAX)) + N']'
    END AS [who__document]
  FROM trimmed_who
),
-- Pick the values inside who.
picked_who AS (
  SELECT
    parent.*,
    leaf_1.[value] AS [who_name__leaf],
    CASE leaf_1.[type] WHEN 1 THEN N'text' WHEN 2 THEN N'number' WHEN 3 THEN N'boolean' WHEN 4 THEN N'array' WHEN 5 THEN N'object' END AS [who_name__kind],
    leaf_2.[value] AS [who_ref__leaf],
    CASE leaf_2.[type] WHEN 1 THEN N'text' WHEN 2 THEN N'number' WHEN 3 THEN N'boolean' WHEN 4 THEN N'array' WHEN 5 THEN N'object' END AS [who_ref__kind],
    CASE
      WHEN leaf_3.[type] = 1
      THEN SUBSTRING(
        JSON_MODIFY(CAST(N'[]' AS NVARCHAR(MAX)), N'append $', leaf_3.[value]),
        2,
        LEN(JSON_MODIFY(CAST(N'[]' AS NVARCHAR(MAX)), N'append $', leaf_3.[value])) - 2
      )
      ELSE leaf_3.[value]
    END AS [who_odd_key__json],
    leaf_4.[value] AS [who_odd_key_0__leaf],
    CASE leaf_5.[type] WHEN 1 THEN N'text' WHEN 2 THEN N'number' WHEN 3 THEN N'boolean' WHEN 4 THEN N'array' WHEN 5 THEN N'object' END AS [who__kind]
  FROM opened_who AS parent
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.[who__document], N'$[0]')
    WHERE [key] = N'name' AND DATALENGTH([key]) = 8
  ) AS leaf_1
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.[who__document], N'$[0]')
    WHERE [key] = N'ref' AND DATALENGTH([key]) = 6
  ) AS leaf_2
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.[who__document], N'$[0]')
    WHERE [key] = N'odd.key' AND DATALENGTH([key]) = 14
  ) AS leaf_3
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.[who__document], N'$[0]."odd.key"')
    WHERE [key] = N'0' AND JSON_QUERY(parent.[who__document], N'$[0]."odd.key"') LIKE N'[[]%'
  ) AS leaf_4
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.[who__document], N'$')
    WHERE [key] = N'0'
  ) AS leaf_5
),
-- Blank text is no document.
trimmed_lines AS (
  SELECT
    *,
    CASE WHEN LEN([lines__text]) > 0 THEN TRIM([lines__text]) END AS [lines__trimmed]
  FROM picked_who
),
-- Read lines as JSON.
opened_lines AS (
  SELECT
    *,
    CASE
      WHEN ISJSON(N'[' + [lines__trimmed] + N']') = 1 AND ISJSON(N'{"":' + [lines__trimmed] + N'}') = 1
      THEN N'[' + CAST([lines__trimmed] AS NVARCHAR(MAX)) + N']'
    END AS [lines__document]
  FROM trimmed_lines
),
-- Pick the values inside lines.
picked_lines AS (
  SELECT
    parent.*,
    CASE leaf_1.[type] WHEN 1 THEN N'text' WHEN 2 THEN N'number' WHEN 3 THEN N'boolean' WHEN 4 THEN N'array' WHEN 5 THEN N'object' END AS [lines__kind]
  FROM opened_lines AS parent
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.[lines__document], N'$')
    WHERE [key] = N'0'
  ) AS leaf_1
),
-- A row for each element of lines; a row with none stays.
exploded_lines AS (
  SELECT
    parent.*,
    CASE
      WHEN element.[type] = 1
      THEN JSON_MODIFY(CAST(N'[]' AS NVARCHAR(MAX)), N'append $', element.[value])
      ELSE N'[' + element.[value] + N']'
    END AS [lines__item],
    TRY_CAST(element.[key] AS BIGINT) AS [lines__position]
  FROM picked_lines AS parent
  OUTER APPLY OPENJSON(
    CASE
      WHEN JSON_QUERY(parent.[lines__document], N'$[0]') LIKE N'[[]%'
      THEN JSON_QUERY(parent.[lines__document], N'$[0]')
    END
  ) AS element
),
-- Pick the values inside lines[*].
picked_each_lines AS (
  SELECT
    parent.*,
    leaf_1.[value] AS [lines_sku__leaf],
    CASE leaf_1.[type] WHEN 1 THEN N'text' WHEN 2 THEN N'number' WHEN 3 THEN N'boolean' WHEN 4 THEN N'array' WHEN 5 THEN N'object' END AS [lines_sku__kind],
    CASE leaf_2.[type] WHEN 1 THEN N'text' WHEN 2 THEN N'number' WHEN 3 THEN N'boolean' WHEN 4 THEN N'array' WHEN 5 THEN N'object' END AS [lines_item__kind],
    CASE leaf_3.[type] WHEN 1 THEN N'text' WHEN 2 THEN N'number' WHEN 3 THEN N'boolean' WHEN 4 THEN N'array' WHEN 5 THEN N'object' END AS [lines_lots__kind]
  FROM exploded_lines AS parent
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.[lines__item], N'$[0]')
    WHERE [key] = N'sku' AND DATALENGTH([key]) = 6
  ) AS leaf_1
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.[lines__item], N'$')
    WHERE [key] = N'0'
  ) AS leaf_2
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.[lines__item], N'$[0]')
    WHERE [key] = N'lots' AND DATALENGTH([key]) = 8
  ) AS leaf_3
),
-- A row for each element of lines[*].lots; a row with none stays.
exploded_lots AS (
  SELECT
    parent.*,
    CASE
      WHEN element.[type] = 1
      THEN JSON_MODIFY(CAST(N'[]' AS NVARCHAR(MAX)), N'append $', element.[value])
      ELSE N'[' + element.[value] + N']'
    END AS [lots__item],
    TRY_CAST(element.[key] AS BIGINT) AS [lots__position]
  FROM picked_each_lines AS parent
  OUTER APPLY OPENJSON(
    CASE
      WHEN JSON_QUERY(parent.[lines__item], N'$[0].lots') LIKE N'[[]%'
      THEN JSON_QUERY(parent.[lines__item], N'$[0].lots')
    END
  ) AS element
),
-- Pick the values inside lines[*].lots[*].
picked_each_lots AS (
  SELECT
    parent.*,
    leaf_1.[value] AS [lines_lots_item__leaf],
    CASE leaf_1.[type] WHEN 1 THEN N'text' WHEN 2 THEN N'number' WHEN 3 THEN N'boolean' WHEN 4 THEN N'array' WHEN 5 THEN N'object' END AS [lines_lots_item__kind]
  FROM exploded_lots AS parent
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.[lots__item], N'$')
    WHERE [key] = N'0'
  ) AS leaf_1
),
-- Each kind of value fills only its own column.
leaves AS (
  SELECT
    *,
    CASE WHEN [who_name__kind] IN (N'number', N'text', N'boolean') THEN [who_name__leaf] END AS [who_name__picked],
    CASE WHEN [who_ref__kind] = N'number' THEN [who_ref__leaf] END AS [who_ref_number__picked],
    CASE WHEN [who_ref__kind] = N'text' THEN [who_ref__leaf] END AS [who_ref_text__picked],
    CASE WHEN [lines_sku__kind] IN (N'number', N'text', N'boolean') THEN [lines_sku__leaf] END AS [lines_sku__picked],
    CASE WHEN [lines_lots_item__kind] = N'number' THEN [lines_lots_item__leaf] END AS [lines_lots_value__picked]
  FROM picked_each_lots
),
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    CASE WHEN LEN([id__text]) > 0 THEN TRIM([id__text]) END AS [id__trimmed]
  FROM leaves
),
-- Values that `converted` reads more than once.
before_converted_1 AS (
  SELECT
    *,
    CASE
      WHEN DATALENGTH([id__trimmed]) <= 4000
      THEN CAST([id__trimmed] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [id__short],
    CASE
      WHEN DATALENGTH([who_ref_number__picked]) <= 4000
      THEN CAST([who_ref_number__picked] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [who_ref_number__short],
    CASE
      WHEN DATALENGTH([lines_lots_value__picked]) <= 4000
      THEN CAST([lines_lots_value__picked] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [lines_lots_value__short]
  FROM tidied
),
-- Values that `converted` reads more than once.
before_converted_2 AS (
  SELECT
    *,
    REPLACE(REPLACE(LEFT([id__short], PATINDEX(N'%[Ee]%', [id__short] + N'E') - 1), N'-', N''), N'+', N'') AS [id__mantissa],
    ISNULL(
      TRY_CAST(SUBSTRING(SUBSTRING([id__short], PATINDEX(N'%[Ee]%', [id__short] + N'E'), 5), 2, 4) AS INT),
      0
    ) AS [id__exponent],
    REPLACE(
      REPLACE(LEFT([who_ref_number__short], PATINDEX(N'%[Ee]%', [who_ref_number__short] + N'E') - 1), N'-', N''),
      N'+',
      N''
    ) AS [who_ref_number__mantissa],
    ISNULL(
      TRY_CAST(SUBSTRING(SUBSTRING([who_ref_number__short], PATINDEX(N'%[Ee]%', [who_ref_number__short] + N'E'), 5), 2, 4) AS INT),
      0
    ) AS [who_ref_number__exponent],
    REPLACE(
      REPLACE(LEFT([lines_lots_value__short], PATINDEX(N'%[Ee]%', [lines_lots_value__short] + N'E') - 1), N'-', N''),
      N'+',
      N''
    ) AS [lines_lots_value__mantissa],
    ISNULL(
      TRY_CAST(SUBSTRING(SUBSTRING([lines_lots_value__short], PATINDEX(N'%[Ee]%', [lines_lots_value__short] + N'E'), 5), 2, 4) AS INT),
      0
    ) AS [lines_lots_value__exponent]
  FROM before_converted_1
),
-- Values that `converted` reads more than once.
before_converted_3 AS (
  SELECT
    *,
    REPLACE(REPLACE([id__mantissa], N'.', N''), N'0', N' ') AS [id__spaced],
    REPLACE(REPLACE([who_ref_number__mantissa], N'.', N''), N'0', N' ') AS [who_ref_number__spaced],
    REPLACE(REPLACE([lines_lots_value__mantissa], N'.', N''), N'0', N' ') AS [lines_lots_value__spaced]
  FROM before_converted_2
),
-- Values that `converted` reads more than once.
before_converted_4 AS (
  SELECT
    *,
    CASE
      WHEN LEN([id__spaced]) = 0
      THEN N'0'
      ELSE REPLACE(TRIM([id__spaced]), N' ', N'0') + REPLICATE(N'0', PATINDEX(N'%.%', [id__mantissa] + N'.') - 1 + [id__exponent] - LEN([id__spaced]))
    END AS [id__scaled],
    CASE
      WHEN LEN([who_ref_number__spaced]) = 0
      THEN N'0'
      ELSE REPLACE(TRIM([who_ref_number__spaced]), N' ', N'0') + REPLICATE(
        N'0',
        PATINDEX(N'%.%', [who_ref_number__mantissa] + N'.') - 1 + [who_ref_number__exponent] - LEN([who_ref_number__spaced])
      )
    END AS [who_ref_number__scaled],
    CASE
      WHEN LEN([lines_lots_value__spaced]) = 0
      THEN N'0'
      ELSE REPLACE(TRIM([lines_lots_value__spaced]), N' ', N'0') + REPLICATE(
        N'0',
        PATINDEX(N'%.%', [lines_lots_value__mantissa] + N'.') - 1 + [lines_lots_value__exponent] - LEN([lines_lots_value__spaced])
      )
    END AS [lines_lots_value__scaled]
  FROM before_converted_3
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN [id__short] NOT LIKE N'%[^-+.0-9Ee]%'
      AND [id__short] NOT LIKE N'%[^Ee][-+]%'
      AND [id__short] NOT LIKE N'%[.Ee]%.%'
      AND [id__short] NOT LIKE N'%[Ee]%[Ee]%'
      AND [id__short] LIKE N'%[0-9]%'
      AND ([id__short] NOT LIKE N'%[Ee]%' OR [id__short] LIKE N'%[0-9]%[Ee]%[0-9]')
      AND [id__short] NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
      THEN TRY_CAST(CASE WHEN [id__short] LIKE N'-%' THEN N'-' ELSE N'' END + [id__scaled] AS BIGINT)
    END AS [id],
    [who_name__picked] AS [who_name],
    CASE
      WHEN [who_ref_number__short] NOT LIKE N'%[^-+.0-9Ee]%'
      AND [who_ref_number__short] NOT LIKE N'%[^Ee][-+]%'
      AND [who_ref_number__short] NOT LIKE N'%[.Ee]%.%'
      AND [who_ref_number__short] NOT LIKE N'%[Ee]%[Ee]%'
      AND [who_ref_number__short] LIKE N'%[0-9]%'
      AND ([who_ref_number__short] NOT LIKE N'%[Ee]%' OR [who_ref_number__short] LIKE N'%[0-9]%[Ee]%[0-9]')
      AND [who_ref_number__short] NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
      THEN TRY_CAST(CASE WHEN [who_ref_number__short] LIKE N'-%' THEN N'-' ELSE N'' END + [who_ref_number__scaled] AS BIGINT)
    END AS [who_ref_number],
    [who_ref_text__picked] AS [who_ref_text],
    CASE
      WHEN ISJSON(N'[' + [who_odd_key__json] + N']') = 1
      AND ISJSON(N'{"":' + [who_odd_key__json] + N'}') = 1
      AND [who_odd_key__json] COLLATE Latin1_General_100_BIN2 <> N'null'
      THEN [who_odd_key__json]
    END AS [who_odd_key],
    [lines__position] AS [lines_index],
    [lines_sku__picked] AS [lines_sku],
    [lots__position] AS [lines_lots_index],
    CASE
      WHEN [lines_lots_value__short] NOT LIKE N'%[^-+.0-9Ee]%'
      AND [lines_lots_value__short] NOT LIKE N'%[^Ee][-+]%'
      AND [lines_lots_value__short] NOT LIKE N'%[.Ee]%.%'
      AND [lines_lots_value__short] NOT LIKE N'%[Ee]%[Ee]%'
      AND [lines_lots_value__short] LIKE N'%[0-9]%'
      AND ([lines_lots_value__short] NOT LIKE N'%[Ee]%' OR [lines_lots_value__short] LIKE N'%[0-9]%[Ee]%[0-9]')
      AND [lines_lots_value__short] NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
      THEN TRY_CAST(CASE WHEN [lines_lots_value__short] LIKE N'-%' THEN N'-' ELSE N'' END + [lines_lots_value__scaled] AS BIGINT)
    END AS [lines_lots_value],
    [who_odd_key_0__leaf] AS [first_tag]
  FROM before_converted_4
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    CASE
      WHEN [_problem] IS NOT NULL
      THEN N'{"column": null, "rule": "malformed", "message": ' + [_problem] + N'}'
      ELSE NULLIF(
        CONCAT_WS(
          CAST(N', ' AS NVARCHAR(MAX)),
          CASE
            WHEN [who_name__kind] IN (N'object', N'array')
            THEN N'{"column": "who_name", "rule": "type", "message": "who.name is an object or array, where a single value was expected; raise flatten.sample, or list the column with type: variant"}'
          END,
          CASE
            WHEN [lines_sku__kind] IN (N'object', N'array')
            THEN N'{"column": "lines_sku", "rule": "type", "message": "lines[*].sku is an object or array, where a single value was expected; raise flatten.sample, or list the column with type: variant"}'
          END,
          CASE
            WHEN [lines_lots_item__kind] <> N'number'
            THEN N'{"column": "lines_lots_value", "rule": "type", "message": "lines[*].lots[*] is not a number; to take any single value, list the column with type: text"}'
          END,
          CASE
            WHEN [who_ref__kind] NOT IN (N'number', N'text')
            THEN N'{"column": "who_ref", "rule": "type", "message": "who.ref is not a number or a string; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN [who__kind] <> N'object'
            THEN N'{"column": "who", "rule": "type", "message": "who is not an object; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN [lines__kind] <> N'array'
            THEN N'{"column": "lines", "rule": "type", "message": "lines is not an array; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN [lines_item__kind] <> N'object'
            THEN N'{"column": "lines", "rule": "type", "message": "lines[*] is not an object; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN [lines_lots__kind] <> N'array'
            THEN N'{"column": "lines_lots", "rule": "type", "message": "lines[*].lots is not an array; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN [who__trimmed] IS NOT NULL AND [who__document] IS NULL
            THEN N'{"column": "who", "rule": "type", "message": "not valid JSON"}'
          END,
          CASE
            WHEN [lines__trimmed] IS NOT NULL AND [lines__document] IS NULL
            THEN N'{"column": "lines", "rule": "type", "message": "not valid JSON"}'
          END,
          CASE
            WHEN [id__trimmed] IS NOT NULL AND [id] IS NULL
            THEN N'{"column": "id", "rule": "type", "message": "not a whole number that fits bigint"}'
          END,
          CASE
            WHEN [who_ref_number__picked] IS NOT NULL AND [who_ref_number] IS NULL
            THEN N'{"column": "who_ref_number", "rule": "type", "message": "not a whole number that fits bigint"}'
          END,
          CASE
            WHEN [who_odd_key__json] IS NOT NULL AND [who_odd_key] IS NULL
            THEN N'{"column": "who_odd_key", "rule": "type", "message": "not valid JSON"}'
          END,
          CASE
            WHEN [lines_lots_value__picked] IS NOT NULL AND [lines_lots_value] IS NULL
            THEN N'{"column": "lines_lots_value", "rule": "type", "message": "not a whole number that fits bigint"}'
          END
        ),
        N''
      )
    END AS [_failures]
  FROM converted
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    N'[' + [_failures] + N']' AS [_errors]
  FROM checked
)
SELECT *
INTO [#variants_judged_${run_id}]
FROM (
  SELECT
    [_file_number],
    [_line],
    [lines__position],
    [lots__position],
    [id],
    [who_name],
    [who_ref_number],
    [who_ref_text],
    [who_odd_key],
    [lines_index],
    [lines_sku],
    [lines_lots_index],
    [lines_lots_value],
    [first_tag],
    [_errors],
    CASE WHEN [_errors] IS NOT NULL THEN [_file] END AS [_file],
    CASE WHEN [_errors] IS NOT NULL THEN [_raw] END AS [_raw],
    CASE WHEN [_errors] IS NOT NULL THEN [id__text] END AS [id__text],
    CASE WHEN [_errors] IS NOT NULL THEN COALESCE([who_name__picked], [who_name__leaf]) END AS [who_name__text],
    CASE WHEN [_errors] IS NOT NULL THEN [who_ref_number__picked] END AS [who_ref_number__text],
    CASE WHEN [_errors] IS NOT NULL THEN [who_odd_key__json] END AS [who_odd_key__text],
    CASE WHEN [_errors] IS NOT NULL THEN CAST([lines__position] AS NVARCHAR(MAX)) END AS [lines_index__text],
    CASE WHEN [_errors] IS NOT NULL THEN COALESCE([lines_sku__picked], [lines_sku__leaf]) END AS [lines_sku__text],
    CASE WHEN [_errors] IS NOT NULL THEN CAST([lots__position] AS NVARCHAR(MAX)) END AS [lines_lots_index__text],
    CASE WHEN [_errors] IS NOT NULL THEN COALESCE([lines_lots_value__picked], [lines_lots_item__leaf]) END AS [lines_lots_value__text]
  FROM verdicts
) AS work_rows;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT_BIG(*) AS [records]
FROM [_loadstone].[variants_landed_${run_id}];

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  [_file_number] AS [file_number],
  COUNT_BIG(*) AS [read],
  COUNT_BIG(CASE WHEN [_errors] IS NULL THEN 1 END) AS [accepted],
  COUNT_BIG(CASE WHEN COALESCE([lines__position], 0) = 0 AND COALESCE([lots__position], 0) = 0 THEN 1 END) AS [records],
  COUNT_BIG(CASE WHEN [_errors] IS NOT NULL THEN 1 END) AS [rejected]
FROM [#variants_judged_${run_id}]
GROUP BY
  [_file_number];

-- ==== The ledger, which is the same for every job ===========================

IF SCHEMA_ID(N'_loadstone') IS NULL EXEC(N'CREATE SCHEMA [_loadstone]');

IF OBJECT_ID(N'[_loadstone].[targets]') IS NULL
CREATE TABLE [_loadstone].[targets] (
  [table_name] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, [version] BIGINT NULL,
  [cleared_version] BIGINT NULL
);

IF OBJECT_ID(N'[_loadstone].[loads]') IS NULL
CREATE TABLE [_loadstone].[loads] (
  [project] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [job] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [table_name] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, [version] BIGINT NULL,
  [run_id] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [job_hash] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [watermark_column] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [watermark] NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL,
  [column_paths] NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL,
  [rules_hash] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, [total_files] BIGINT NULL,
  [total_rows] BIGINT NULL, [boundary_columns] NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL
);

IF OBJECT_ID(N'[_loadstone].[files]') IS NULL
CREATE TABLE [_loadstone].[files] (
  [project] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [job] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [table_name] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, [version] BIGINT NULL,
  [run_id] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [path] NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL,
  [content_hash] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [stamp] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [location] NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL
);

IF OBJECT_ID(N'[_loadstone].[runs]') IS NULL
CREATE TABLE [_loadstone].[runs] (
  [run_id] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [project] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [job] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [status] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, [started_at] DATETIME2(6) NULL,
  [seconds] FLOAT NULL, [read] BIGINT NULL, [loaded] BIGINT NULL, [rejected] BIGINT NULL,
  [filtered] BIGINT NULL, [superseded] BIGINT NULL, [withheld] BIGINT NULL, [nulled] BIGINT NULL,
  [flagged] BIGINT NULL, [message] NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL,
  [reject_table] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, [reject_format] INT NULL,
  [made_rejects] INT NULL
);

IF OBJECT_ID(N'[_loadstone].[boundary]') IS NULL
CREATE TABLE [_loadstone].[boundary] (
  [project] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [job] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [table_name] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, [version] BIGINT NULL,
  [run_id] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [fingerprint] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, [copies] BIGINT NULL
);

IF OBJECT_ID(N'[_loadstone].[post_sql]') IS NULL
CREATE TABLE [_loadstone].[post_sql] (
  [project] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [job] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [table_name] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, [version] BIGINT NULL,
  [run_id] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [vars] NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL, [attempt] INT NULL,
  [done] NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL,
  [message] NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL
);

IF OBJECT_ID(N'[_loadstone].[format]') IS NULL
CREATE TABLE [_loadstone].[format] (
  [version] INT NULL
);

INSERT INTO [_loadstone].[format] ([version])
SELECT 2
WHERE NOT EXISTS (SELECT 1 FROM [_loadstone].[format]);

-- ==== Prepare ===============================================================

INSERT INTO [_loadstone].[targets] ([table_name], [version], [cleared_version])
SELECT N'shop.lots', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM [_loadstone].[targets] WHERE [table_name] = N'shop.lots');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE [_loadstone].[targets] SET [cleared_version] = [version]
WHERE [table_name] = N'shop.lots' AND [version] = N'${version}';

IF SCHEMA_ID(N'shop') IS NULL EXEC(N'CREATE SCHEMA [shop]');

-- The target, from the effective schema.
IF OBJECT_ID(N'[shop].[lots]') IS NULL
CREATE TABLE [shop].[lots] (
  [id] BIGINT NULL,
  [who_name] NVARCHAR(MAX) NULL,
  [who_ref_number] BIGINT NULL,
  [who_ref_text] NVARCHAR(MAX) NULL,
  [who_odd_key] NVARCHAR(MAX) NULL CONSTRAINT [loadstone_variant_6fb5cade2624_${run_id}] DEFAULT NULL,
  [lines_index] BIGINT NULL,
  [lines_sku] NVARCHAR(MAX) NULL,
  [lines_lots_index] BIGINT NULL,
  [lines_lots_value] BIGINT NULL,
  [first_tag] NVARCHAR(MAX) NULL
);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'[shop].[lots_rejects]') IS NULL
CREATE TABLE [shop].[lots_rejects] (
  [id] NVARCHAR(MAX) NULL,
  [who_name] NVARCHAR(MAX) NULL,
  [who_ref_number] NVARCHAR(MAX) NULL,
  [who_ref_text] NVARCHAR(MAX) NULL,
  [who_odd_key] NVARCHAR(MAX) NULL,
  [lines_index] NVARCHAR(MAX) NULL,
  [lines_sku] NVARCHAR(MAX) NULL,
  [lines_lots_index] NVARCHAR(MAX) NULL,
  [lines_lots_value] NVARCHAR(MAX) NULL,
  [first_tag] NVARCHAR(MAX) NULL,
  [_run_id] NVARCHAR(MAX) NULL,
  [_job] NVARCHAR(MAX) NULL,
  [_file] NVARCHAR(MAX) NULL,
  [_line] BIGINT NULL,
  [_errors] NVARCHAR(MAX) NULL,
  [_raw] NVARCHAR(MAX) NULL
);

-- ==== Write =================================================================

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Changes no row if another run has committed since this one began; then this one rolls back.
UPDATE [_loadstone].[targets] SET [version] = [version] + 1
WHERE [table_name] = N'shop.lots' AND [version] = N'${version}';

-- Keep each rejected or flagged row.
INSERT INTO [shop].[lots_rejects] (
  [id], [who_name], [who_ref_number], [who_ref_text], [who_odd_key], [lines_index], [lines_sku],
  [lines_lots_index], [lines_lots_value], [first_tag], [_run_id], [_job], [_file], [_line], [_raw],
  [_errors]
)
SELECT
  [id__text],
  [who_name__text],
  [who_ref_number__text],
  [who_ref_text],
  [who_odd_key__text],
  [lines_index__text],
  [lines_sku__text],
  [lines_lots_index__text],
  [lines_lots_value__text],
  [first_tag],
  N'${run_id}',
  N'variants',
  [_file],
  [_line],
  [_raw],
  [_errors]
FROM [#variants_judged_${run_id}]
WHERE
  [_errors] IS NOT NULL;

-- Add the good rows.
INSERT INTO [shop].[lots] (
  [id], [who_name], [who_ref_number], [who_ref_text], [who_odd_key], [lines_index], [lines_sku],
  [lines_lots_index], [lines_lots_value], [first_tag]
)
SELECT
  source.[id],
  source.[who_name],
  source.[who_ref_number],
  source.[who_ref_text],
  source.[who_odd_key],
  source.[lines_index],
  source.[lines_sku],
  source.[lines_lots_index],
  source.[lines_lots_value],
  source.[first_tag]
FROM [#variants_judged_${run_id}] AS source
WHERE
  source.[_errors] IS NULL;

-- ==== Record and commit =====================================================

-- Record each file, with the rows that it gave.
INSERT INTO [_loadstone].[files] (
  [project], [job], [table_name], [version], [run_id], [path], [content_hash], [stamp], [location]
)
SELECT
  N'site', N'variants', N'shop.lots', N'${new_version}', N'${run_id}', N'${path}', N'${content_hash}',
  N'${stamp}', N'${location}';

-- Record what the next run must know.
INSERT INTO [_loadstone].[loads] (
  [project], [job], [table_name], [version], [run_id], [job_hash], [watermark_column], [watermark],
  [column_paths], [rules_hash], [total_files], [total_rows], [boundary_columns]
)
SELECT
  N'site', N'variants', N'shop.lots', N'${new_version}', N'${run_id}', N'${job_hash}',
  N'${watermark_column}', N'${watermark}', N'${column_paths}', N'${rules_hash}', N'${total_files}',
  N'${total_rows}', N'${boundary_columns}';

-- Record this run.
INSERT INTO [_loadstone].[runs] (
  [run_id], [project], [job], [status], [started_at], [seconds], [read], [loaded], [rejected],
  [filtered], [superseded], [withheld], [nulled], [flagged], [message], [reject_table],
  [reject_format], [made_rejects]
)
SELECT
  N'${run_id}', N'site', N'variants', N'${status}', CAST(N'${started_at}' AS DATETIME2(6)),
  N'${seconds}', N'${read}', N'${loaded}', N'${rejected}', N'${filtered}', N'${superseded}',
  N'${withheld}', N'${nulled}', N'${flagged}', N'${message}', N'shop.lots_rejects', 1,
  N'${made_rejects}';

COMMIT;

-- ==== Clean up ==============================================================

IF OBJECT_ID(N'tempdb..[#variants_judged_${run_id}]') IS NOT NULL DROP TABLE [#variants_judged_${run_id}];

IF OBJECT_ID(N'[_loadstone].[variants_landed_${run_id}]') IS NOT NULL DROP TABLE [_loadstone].[variants_landed_${run_id}];
