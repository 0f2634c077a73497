-- append, for synapse. Compiled by Loadstone from jobs/append.yml.
-- Every type and every check, appended from files.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

-- The day's files as text, with each record's file and line.
CREATE TABLE [#append_landed_${run_id}] (
  [_file_number] INT NULL,
  [_file] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_line] BIGINT NULL,
  [_raw] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_problem] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [id__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [code__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [size__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [qty__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [price__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [weight__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [active__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [order_date__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [opens__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [packed_at__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [sent_at__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [extra__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

-- Parts are matched by position. The profile's credential is added only as this is sent.
COPY INTO [#append_landed_${run_id}]
FROM '${staged_folder}/*.parquet'
WITH (FILE_TYPE = 'PARQUET', COMPRESSION = 'Snappy');

-- ==== Judge =================================================================

-- Convert and check every row.
CREATE TABLE [#append_judged_${run_id}]
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP)
AS
WITH
-- Constants, as text: they convert like any other value.
constants AS (
  SELECT
    *,
    N'it''s summer' AS [season__constant]
  FROM [#append_landed_${run_id}]
),
-- Values that `tidied` reads more than once.
before_tidied_1 AS (
  SELECT
    *,
    CASE
      WHEN DATALENGTH([id__text]) <= 4000
      THEN CAST([id__text] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [id__plain__short],
    CASE
      WHEN DATALENGTH([qty__text]) <= 4000
      THEN CAST([qty__text] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [qty__plain__short],
    CASE
      WHEN DATALENGTH([price__text]) <= 4000
      THEN CAST([price__text] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [price__plain__short],
    CASE
      WHEN DATALENGTH([weight__text]) <= 4000
      THEN CAST([weight__text] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [weight__plain__short]
  FROM constants
),
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    CASE
      WHEN [id__plain__short] NOT LIKE N'%,%'
      OR (
        ([id__plain__short] LIKE N'[1-9]%' OR [id__plain__short] LIKE N'[-+][1-9]%')
        AND [id__plain__short] + N'E' LIKE N'%,[0-9][0-9][0-9][.Ee]%'
        AND [id__plain__short] NOT LIKE N'%[.Ee]%,%'
        AND [id__plain__short] NOT LIKE N'%[0-9][0-9][0-9][0-9]%,%'
        AND [id__plain__short] NOT LIKE N'%,,%'
        AND [id__plain__short] NOT LIKE N'%,_,%'
      )
      THEN REPLACE([id__plain__short], N',', N'') COLLATE DATABASE_DEFAULT
    END AS [id__plain],
    CASE
      WHEN [qty__plain__short] NOT LIKE N'%,%'
      OR (
        ([qty__plain__short] LIKE N'[1-9]%' OR [qty__plain__short] LIKE N'[-+][1-9]%')
        AND [qty__plain__short] + N'E' LIKE N'%,[0-9][0-9][0-9][.Ee]%'
        AND [qty__plain__short] NOT LIKE N'%[.Ee]%,%'
        AND [qty__plain__short] NOT LIKE N'%[0-9][0-9][0-9][0-9]%,%'
        AND [qty__plain__short] NOT LIKE N'%,,%'
        AND [qty__plain__short] NOT LIKE N'%,_,%'
      )
      THEN REPLACE([qty__plain__short], N',', N'') COLLATE DATABASE_DEFAULT
    END AS [qty__plain],
    CASE
      WHEN [price__plain__short] NOT LIKE N'%,%'
      OR (
        ([price__plain__short] LIKE N'[1-9]%' OR [price__plain__short] LIKE N'[-+][1-9]%')
        AND [price__plain__short] + N'E' LIKE N'%,[0-9][0-9][0-9][.Ee]%'
        AND [price__plain__short] NOT LIKE N'%[.Ee]%,%'
        AND [price__plain__short] NOT LIKE N'%[0-9][0-9][0-9][0-9]%,%'
        AND [price__plain__short] NOT LIKE N'%,,%'
        AND [price__plain__short] NOT LIKE N'%,_,%'
      )
      THEN REPLACE([price__plain__short], N',', N'') COLLATE DATABASE_DEFAULT
    END AS [price__plain],
    CASE
      WHEN [weight__plain__short] NOT LIKE N'%,%'
      OR (
        ([weight__plain__short] LIKE N'[1-9]%' OR [weight__plain__short] LIKE N'[-+][1-9]%')
        AND [weight__plain__short] + N'E' LIKE N'%,[0-9][0-9][0-9][.Ee]%'
        AND [weight__plain__short] NOT LIKE N'%[.Ee]%,%'
        AND [weight__plain__short] NOT LIKE N'%[0-9][0-9][0-9][0-9]%,%'
        AND [weight__plain__short] NOT LIKE N'%,,%'
        AND [weight__plain__short] NOT LIKE N'%,_,%'
      )
      THEN REPLACE([weight__plain__short], N',', N'') COLLATE DATABASE_DEFAULT
    END AS [weight__plain]
  FROM before_tidied_1
),
-- Values that `converted` reads more than once.
before_converted_1 AS (
  SELECT
    *,
    CASE
      WHEN DATALENGTH([id__plain]) <= 4000
      THEN CAST([id__plain] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [id__short],
    CASE
      WHEN DATALENGTH([qty__plain]) <= 4000
      THEN CAST([qty__plain] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [qty__short],
    CASE
      WHEN DATALENGTH([price__plain]) <= 4000
      THEN CAST([price__plain] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [price__short],
    CASE
      WHEN DATALENGTH([weight__plain]) <= 4000
      THEN CAST([weight__plain] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [weight__short],
    CASE
      WHEN DATALENGTH([order_date__text]) <= 4000
      THEN CAST([order_date__text] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [ordered__short],
    CASE
      WHEN DATALENGTH([opens__text]) <= 4000
      THEN CAST([opens__text] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [opens__short],
    CASE
      WHEN DATALENGTH([packed_at__text]) <= 4000
      THEN CAST([packed_at__text] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [packed_at__short],
    CASE
      WHEN DATALENGTH([sent_at__text]) <= 4000
      THEN CAST([sent_at__text] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [sent_at__short]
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
    REPLACE(REPLACE(LEFT([qty__short], PATINDEX(N'%[Ee]%', [qty__short] + N'E') - 1), N'-', N''), N'+', N'') AS [qty__mantissa],
    ISNULL(
      TRY_CAST(SUBSTRING(SUBSTRING([qty__short], PATINDEX(N'%[Ee]%', [qty__short] + N'E'), 5), 2, 4) AS INT),
      0
    ) AS [qty__exponent],
    REPLACE(REPLACE(LEFT([price__short], PATINDEX(N'%[Ee]%', [price__short] + N'E') - 1), N'-', N''), N'+', N'') AS [price__mantissa],
    ISNULL(
      TRY_CAST(SUBSTRING(SUBSTRING([price__short], PATINDEX(N'%[Ee]%', [price__short] + N'E'), 5), 2, 4) AS INT),
      0
    ) AS [price__exponent],
    LEFT([ordered__short], PATINDEX(N'%[^0-9]%', [ordered__short] + N'.') - 1) AS [ordered__day],
    SUBSTRING([ordered__short], PATINDEX(N'%[^0-9]%', [ordered__short] + N'.') - 1 + 1, 2000) AS [ordered__after_day],
    CASE
      WHEN [packed_at__short] LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]'
      THEN N'00:00'
      WHEN [packed_at__short] LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9][T ]%'
      THEN SUBSTRING([packed_at__short], 12, 2000)
    END AS [packed_at__clock],
    CASE
      WHEN [sent_at__short] LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]'
      THEN N'00:00'
      WHEN [sent_at__short] LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9][T ]%'
      THEN SUBSTRING([sent_at__short], 12, 2000)
    END AS [sent_at__rest]
  FROM before_converted_1
),
-- Values that `converted` reads more than once.
before_converted_3 AS (
  SELECT
    *,
    REPLACE(REPLACE([id__mantissa], N'.', N''), N'0', N' ') AS [id__spaced],
    REPLACE(REPLACE([qty__mantissa], N'.', N''), N'0', N' ') AS [qty__spaced],
    REPLACE(REPLACE([price__mantissa], N'.', N''), N'0', N' ') AS [price__spaced],
    LEFT(
      SUBSTRING([ordered__after_day], 2, 2000),
      PATINDEX(N'%[^0-9]%', SUBSTRING([ordered__after_day], 2, 2000) + N'.') - 1
    ) AS [ordered__month],
    SUBSTRING(
      SUBSTRING([ordered__after_day], 2, 2000),
      PATINDEX(N'%[^0-9]%', SUBSTRING([ordered__after_day], 2, 2000) + N'.') - 1 + 1,
      2000
    ) AS [ordered__after_month],
    LEFT([sent_at__rest], PATINDEX(N'%[-+Z ]%', [sent_at__rest] + N'Z') - 1) AS [sent_at__clock],
    SUBSTRING([sent_at__rest], PATINDEX(N'%[-+Z ]%', [sent_at__rest] + N'Z') - 1 + 1, 2000) AS [sent_at__zone]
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
      WHEN LEN([qty__spaced]) = 0
      THEN N'0'
      ELSE REPLACE(TRIM([qty__spaced]), N' ', N'0') + REPLICATE(N'0', PATINDEX(N'%.%', [qty__mantissa] + N'.') - 1 + [qty__exponent] - LEN([qty__spaced]))
    END AS [qty__scaled],
    CASE
      WHEN LEN([price__spaced]) = 0
      THEN N'0'
      ELSE REPLACE(TRIM([price__spaced]), N' ', N'0') + REPLICATE(N'0', PATINDEX(N'%.%', [price__mantissa] + N'.') - 1 + [price__exponent] + 2 - LEN([price__spaced]))
    END AS [price__scaled],
    CASE WHEN [sent_at__zone] LIKE N' %' THEN SUBSTRING([sent_at__zone], 2, 2000) ELSE [sent_at__zone] END AS [sent_at__unspaced]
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
    CAST(CASE WHEN LEN([code__text] COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 8 THEN [code__text] END AS NVARCHAR(16)) AS [code],
    [size__text] AS [size],
    CASE
      WHEN [qty__short] NOT LIKE N'%[^-+.0-9Ee]%'
      AND [qty__short] NOT LIKE N'%[^Ee][-+]%'
      AND [qty__short] NOT LIKE N'%[.Ee]%.%'
      AND [qty__short] NOT LIKE N'%[Ee]%[Ee]%'
      AND [qty__short] LIKE N'%[0-9]%'
      AND ([qty__short] NOT LIKE N'%[Ee]%' OR [qty__short] LIKE N'%[0-9]%[Ee]%[0-9]')
      AND [qty__short] NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
      THEN TRY_CAST(CASE WHEN [qty__short] LIKE N'-%' THEN N'-' ELSE N'' END + [qty__scaled] AS SMALLINT)
    END AS [qty],
    CASE
      WHEN [price__short] NOT LIKE N'%[^-+.0-9Ee]%'
      AND [price__short] NOT LIKE N'%[^Ee][-+]%'
      AND [price__short] NOT LIKE N'%[.Ee]%.%'
      AND [price__short] NOT LIKE N'%[Ee]%[Ee]%'
      AND [price__short] LIKE N'%[0-9]%'
      AND ([price__short] NOT LIKE N'%[Ee]%' OR [price__short] LIKE N'%[0-9]%[Ee]%[0-9]')
      AND [price__short] NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
      AND LEN([price__scaled]) <= 12
      THEN TRY_CAST(CASE WHEN [price__short] LIKE N'-%' THEN N'-' ELSE N'' END + STUFF(RIGHT(REPLICATE(N'0', 12) + [price__scaled], 12), 11, 0, N'.') AS DECIMAL(12, 2))
    END AS [price],
    CASE
      WHEN [weight__short] NOT LIKE N'%[^-+.0-9Ee]%'
      AND [weight__short] NOT LIKE N'%[^Ee][-+]%'
      AND [weight__short] NOT LIKE N'%[.Ee]%.%'
      AND [weight__short] NOT LIKE N'%[Ee]%[Ee]%'
      AND [weight__short] LIKE N'%[0-9]%'
      AND ([weight__short] NOT LIKE N'%[Ee]%' OR [weight__short] LIKE N'%[0-9]%[Ee]%[0-9]')
      THEN TRY_CAST([weight__short] AS FLOAT)
    END AS [weight],
    CAST(CASE
      WHEN LOWER([active__text] COLLATE Latin1_General_100_BIN2) IN (N'true', N't', N'yes', N'y', N'on', N'1')
      THEN 1
      WHEN LOWER([active__text] COLLATE Latin1_General_100_BIN2) IN (N'false', N'f', N'no', N'n', N'off', N'0')
      THEN 0
    END AS BIT) AS [active],
    CASE
      WHEN [ordered__short] LIKE N'[0-9]%'
      AND LEN([ordered__day]) <= 2
      AND [ordered__after_day] LIKE N'/[0-9]%'
      AND LEN([ordered__month]) <= 2
      AND [ordered__after_month] LIKE N'/[0-9][0-9][0-9][0-9]'
      THEN TRY_CAST(SUBSTRING([ordered__after_month], 2, 4) + N'-' + RIGHT(N'0' + [ordered__month], 2) + N'-' + RIGHT(N'0' + [ordered__day], 2) AS DATE)
    END AS [ordered],
    CASE
      WHEN [opens__short] LIKE N'[0-2][0-9]:[0-5][0-9]'
      OR [opens__short] LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9]'
      OR (
        [opens__short] LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9].[0-9]%'
        AND [opens__short] NOT LIKE N'%.%[^0-9]%'
        AND PATINDEX(N'%[^0]%', SUBSTRING([opens__short], 16, 2000)) = 0
      )
      THEN TRY_CAST(LEFT([opens__short], 15) AS TIME(6))
    END AS [opens],
    CASE
      WHEN [packed_at__clock] LIKE N'[0-2][0-9]:[0-5][0-9]'
      OR [packed_at__clock] LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9]'
      OR (
        [packed_at__clock] LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9].[0-9]%'
        AND [packed_at__clock] NOT LIKE N'%.%[^0-9]%'
        AND PATINDEX(N'%[^0]%', SUBSTRING([packed_at__clock], 16, 2000)) = 0
      )
      THEN TRY_CAST(LEFT([packed_at__short], 10) + N' ' + LEFT([packed_at__clock], 15) AS DATETIME2(6))
    END AS [packed_at],
    CASE
      WHEN [sent_at__clock] LIKE N'[0-2][0-9]:[0-5][0-9]'
      OR [sent_at__clock] LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9]'
      OR (
        [sent_at__clock] LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9].[0-9]%'
        AND [sent_at__clock] NOT LIKE N'%.%[^0-9]%'
        AND PATINDEX(N'%[^0]%', SUBSTRING([sent_at__clock], 16, 2000)) = 0
      )
      THEN SWITCHOFFSET(
        TRY_CAST(LEFT([sent_at__short], 10) + N' ' + LEFT([sent_at__clock], 15) + N' ' + CASE
          WHEN [sent_at__zone] IN (N'', N'Z')
          THEN N'+00:00'
          ELSE CASE
            WHEN [sent_at__unspaced] LIKE N'[-+][01][0-9]'
            THEN [sent_at__unspaced] + N':00'
            WHEN [sent_at__unspaced] LIKE N'[-+][01][0-9][0-5][0-9]'
            THEN STUFF([sent_at__unspaced], 4, 0, N':')
            WHEN [sent_at__unspaced] LIKE N'[-+][01][0-9]:[0-5][0-9]'
            THEN [sent_at__unspaced]
          END
        END AS DATETIMEOFFSET(6)),
        N'+00:00'
      )
    END AS [sent_at],
    CASE
      WHEN ISJSON(N'[' + [extra__text] + N']') = 1
      AND ISJSON(N'{"":' + [extra__text] + N'}') = 1
      AND [extra__text] COLLATE Latin1_General_100_BIN2 <> N'null'
      THEN [extra__text]
    END AS [extra],
    [season__constant] AS [season]
  FROM before_converted_4
),
-- Values that `computed_total` reads more than once.
before_computed_total_1 AS (
  SELECT
    *,
    ([qty] * [price]) AS [total__result__value]
  FROM converted
),
-- Values that `computed_total` reads more than once.
before_computed_total_2 AS (
  SELECT
    *,
    TRY_CONVERT(NVARCHAR(40), [total__result__value], 3) AS [total__result__precise]
  FROM before_computed_total_1
),
-- Values that `computed_total` reads more than once.
before_computed_total_3 AS (
  SELECT
    *,
    CASE
      WHEN [total__result__precise] LIKE N'%[0-9]e[-+][0-9]%'
      AND LEN([total__result__precise]) = LEN(TRY_CONVERT(NVARCHAR(40), [total__result__value], 2)) + 1
      THEN TRY_CAST([total__result__precise] AS FLOAT)
    END AS [total__result__float]
  FROM before_computed_total_2
),
-- Compute as text, so that each result is checked like a value that was read.
computed_total AS (
  SELECT
    *,
    ISNULL(
      CAST(CASE
        WHEN TRY_CAST(FORMAT([total__result__float], N'G15', N'en-US') AS FLOAT) = [total__result__float]
        THEN FORMAT([total__result__float], N'G15', N'en-US')
        WHEN TRY_CAST(FORMAT([total__result__float], N'G16', N'en-US') AS FLOAT) = [total__result__float]
        THEN FORMAT([total__result__float], N'G16', N'en-US')
        ELSE FORMAT([total__result__float], N'G17', N'en-US')
      END AS NVARCHAR(MAX)),
      CONVERT(NVARCHAR(MAX), [total__result__value], 126)
    ) AS [total__result]
  FROM before_computed_total_3
),
-- Drop the spaces and digit groups that conversions ignore.
tidied_0 AS (
  SELECT
    *,
    CASE WHEN LEN([total__result]) > 0 THEN TRIM([total__result]) END AS [total__trimmed]
  FROM computed_total
),
-- Values that `converted_total` reads more than once.
before_converted_total_1 AS (
  SELECT
    *,
    CASE
      WHEN DATALENGTH([total__trimmed]) <= 4000
      THEN CAST([total__trimmed] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [total__short]
  FROM tidied_0
),
-- Values that `converted_total` reads more than once.
before_converted_total_2 AS (
  SELECT
    *,
    REPLACE(REPLACE(LEFT([total__short], PATINDEX(N'%[Ee]%', [total__short] + N'E') - 1), N'-', N''), N'+', N'') AS [total__mantissa],
    ISNULL(
      TRY_CAST(SUBSTRING(SUBSTRING([total__short], PATINDEX(N'%[Ee]%', [total__short] + N'E'), 5), 2, 4) AS INT),
      0
    ) AS [total__exponent]
  FROM before_converted_total_1
),
-- Values that `converted_total` reads more than once.
before_converted_total_3 AS (
  SELECT
    *,
    REPLACE(REPLACE([total__mantissa], N'.', N''), N'0', N' ') AS [total__spaced]
  FROM before_converted_total_2
),
-- Values that `converted_total` reads more than once.
before_converted_total_4 AS (
  SELECT
    *,
    CASE
      WHEN LEN([total__spaced]) = 0
      THEN N'0'
      ELSE REPLACE(TRIM([total__spaced]), N' ', N'0') + REPLICATE(N'0', PATINDEX(N'%.%', [total__mantissa] + N'.') - 1 + [total__exponent] + 2 - LEN([total__spaced]))
    END AS [total__scaled]
  FROM before_converted_total_3
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted_total AS (
  SELECT
    *,
    CASE
      WHEN [total__short] NOT LIKE N'%[^-+.0-9Ee]%'
      AND [total__short] NOT LIKE N'%[^Ee][-+]%'
      AND [total__short] NOT LIKE N'%[.Ee]%.%'
      AND [total__short] NOT LIKE N'%[Ee]%[Ee]%'
      AND [total__short] LIKE N'%[0-9]%'
      AND ([total__short] NOT LIKE N'%[Ee]%' OR [total__short] LIKE N'%[0-9]%[Ee]%[0-9]')
      AND [total__short] NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
      AND LEN([total__scaled]) <= 14
      THEN TRY_CAST(CASE WHEN [total__short] LIKE N'-%' THEN N'-' ELSE N'' END + STUFF(RIGHT(REPLICATE(N'0', 14) + [total__scaled], 14), 13, 0, N'.') AS DECIMAL(14, 2))
    END AS [total]
  FROM before_converted_total_4
),
-- List the failures so far.
screened AS (
  SELECT
    *,
    CASE
      WHEN [_problem] IS NOT NULL
      THEN N'{"column": null, "rule": "malformed", "message": ' + [_problem] + N'}'
      ELSE NULLIF(
        CONCAT_WS(
          CAST(N', ' AS NVARCHAR(MAX)),
          CASE
            WHEN [id__text] IS NOT NULL AND [id] IS NULL
            THEN N'{"column": "id", "rule": "type", "message": "not a whole number that fits bigint, where numbers look like 1,234.5"}'
          END,
          CASE
            WHEN [code__text] IS NOT NULL AND [code] IS NULL
            THEN N'{"column": "code", "rule": "length", "message": "longer than 8 characters"}'
          END,
          CASE
            WHEN [qty__text] IS NOT NULL AND [qty] IS NULL
            THEN N'{"column": "qty", "rule": "type", "message": "not a whole number that fits smallint, where numbers look like 1,234.5"}'
          END,
          CASE
            WHEN [price__text] IS NOT NULL AND [price] IS NULL
            THEN N'{"column": "price", "rule": "type", "message": "not a number that fits decimal(12,2) without rounding, where numbers look like 1,234.5"}'
          END,
          CASE
            WHEN [active__text] IS NOT NULL AND [active] IS NULL
            THEN N'{"column": "active", "rule": "type", "message": "not a boolean: true/false, t/f, yes/no, y/n, on/off or 1/0"}'
          END,
          CASE
            WHEN [order_date__text] IS NOT NULL AND [ordered] IS NULL
            THEN N'{"column": "ordered", "rule": "type", "message": "not a date in the format %d/%m/%Y"}'
          END,
          CASE
            WHEN [opens__text] IS NOT NULL AND [opens] IS NULL
            THEN N'{"column": "opens", "rule": "type", "message": "not a time like 13:45:00.123456"}'
          END,
          CASE
            WHEN [packed_at__text] IS NOT NULL AND [packed_at] IS NULL
            THEN N'{"column": "packed_at", "rule": "type", "message": "not a timestamp like 2024-01-31 13:45:00.123456, with no offset"}'
          END,
          CASE
            WHEN [sent_at__text] IS NOT NULL AND [sent_at] IS NULL
            THEN N'{"column": "sent_at", "rule": "type", "message": "not a timestamp like 2024-01-31 13:45:00.123456+01:00"}'
          END,
          CASE
            WHEN [extra__text] IS NOT NULL
            AND [extra] IS NULL
            AND [extra__text] COLLATE Latin1_General_100_BIN2 <> N'null'
            THEN N'{"column": "extra", "rule": "type", "message": "not valid JSON"}'
          END,
          CASE
            WHEN [total__trimmed] IS NOT NULL
            AND [total] IS NULL
            AND NOT (([qty__text] IS NOT NULL AND [qty] IS NULL) OR ([price__text] IS NOT NULL AND [price] IS NULL))
            THEN N'{"column": "total", "rule": "type", "message": "not a number that fits decimal(14,2) without rounding"}'
          END
        ),
        N''
      )
    END AS [_misfits]
  FROM converted_total
),
-- Mark the rows to leave out. One that cannot be decided for a bad value is rejected instead.
filtered AS (
  SELECT
    *,
    CASE
      WHEN [_problem] IS NOT NULL
      THEN 0
      WHEN ([qty] > 0)
      THEN 0
      WHEN [_misfits] IS NOT NULL AND CASE WHEN NOT ([qty] > 0) THEN 1 ELSE 0 END = 0
      THEN 0
      ELSE 1
    END AS [_filtered]
  FROM screened
),
-- Count each value's copies in this batch.
compared AS (
  SELECT
    *,
    COUNT_BIG(CASE WHEN [_filtered] = 0 THEN 1 END) OVER (PARTITION BY [id]) AS [id__copies]
  FROM filtered
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    CASE
      WHEN [_problem] IS NULL
      THEN NULLIF(
        CONCAT_WS(
          CAST(N', ' AS NVARCHAR(MAX)),
          CASE
            WHEN [id__text] IS NULL
            THEN N'{"column": "id", "rule": "required", "message": "is empty, but required"}'
          END,
          CASE
            WHEN [id] IS NOT NULL AND [id__copies] > 1
            THEN N'{"column": "id", "rule": "unique", "message": "another row of this batch has the same value"}'
          END,
          CASE
            WHEN [code] IS NOT NULL
            AND NOT (
              [code] COLLATE Latin1_General_100_BIN2 LIKE N'[A-Z][A-Z][0-9]%'
              AND [code] COLLATE Latin1_General_100_BIN2 NOT LIKE N'___%[^0-9]%'
            )
            THEN N'{"column": "code", "rule": "pattern", "message": "does not match the pattern [A-Z]{2}[0-9]+"}'
          END,
          CASE
            WHEN NOT (
              [size] COLLATE Latin1_General_100_BIN2 IN (N'S', N'M', N'L')
              AND [size] COLLATE Latin1_General_100_BIN2 NOT LIKE N'% '
            )
            THEN N'{"column": "size", "rule": "accepted", "message": "not one of the accepted values: S, M, L"}'
          END,
          CASE WHEN [qty] < 1 THEN N'{"column": "qty", "rule": "range", "message": "below the min of 1"}' END,
          CASE WHEN [qty] > 99 THEN N'{"column": "qty", "rule": "range", "message": "above the max of 99"}' END,
          CASE
            WHEN NOT ([ordered] <= CAST(SYSUTCDATETIME() AS DATE))
            AND NOT ([order_date__text] IS NOT NULL AND [ordered] IS NULL)
            THEN N'{"column": null, "rule": "check", "message": "fails the check not_in_future: ordered <= current_date"}'
          END
        ),
        N''
      )
    END AS [_failures],
    CASE WHEN [weight__text] IS NOT NULL AND [weight] IS NULL THEN 1 ELSE 0 END AS [_nulled],
    CASE
      WHEN [_problem] IS NULL
      THEN CASE
        WHEN [total] IS NOT NULL AND NOT ([total] < 1000)
        THEN N'{"column": "total", "rule": "check", "message": "fails the check total < 1000"}'
      END
    END AS [_warnings]
  FROM compared
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    CASE
      WHEN [_filtered] = 0
      THEN N'[' + NULLIF(CONCAT_WS(CAST(N', ' AS NVARCHAR(MAX)), [_misfits], [_failures], [_warnings]), N'') + N']'
    END AS [_errors],
    CASE WHEN ([_misfits] IS NOT NULL OR [_failures] IS NOT NULL) AND [_filtered] = 0 THEN 1 ELSE 0 END AS [_rejected]
  FROM checked
)
SELECT
  [_file_number],
  [_line],
  [id],
  [code],
  [size],
  [qty],
  [price],
  [weight],
  [active],
  [ordered],
  [opens],
  [packed_at],
  [sent_at],
  [extra],
  [total],
  [season],
  [_filtered],
  [_nulled],
  [_errors],
  [_rejected],
  CASE WHEN [_errors] IS NOT NULL THEN [_file] END AS [_file],
  CASE WHEN [_errors] IS NOT NULL THEN [_raw] END AS [_raw],
  CASE WHEN [_errors] IS NOT NULL THEN [id__text] END AS [id__text],
  CASE WHEN [_errors] IS NOT NULL THEN [code__text] END AS [code__text],
  CASE WHEN [_errors] IS NOT NULL THEN [qty__text] END AS [qty__text],
  CASE WHEN [_errors] IS NOT NULL THEN [price__text] END AS [price__text],
  CASE WHEN [_errors] IS NOT NULL THEN [weight__text] END AS [weight__text],
  CASE WHEN [_errors] IS NOT NULL THEN [active__text] END AS [active__text],
  CASE WHEN [_errors] IS NOT NULL THEN [order_date__text] END AS [ordered__text],
  CASE WHEN [_errors] IS NOT NULL THEN [opens__text] END AS [opens__text],
  CASE WHEN [_errors] IS NOT NULL THEN [packed_at__text] END AS [packed_at__text],
  CASE WHEN [_errors] IS NOT NULL THEN [sent_at__text] END AS [sent_at__text],
  CASE WHEN [_errors] IS NOT NULL THEN [extra__text] END AS [extra__text],
  CASE WHEN [_errors] IS NOT NULL THEN [total__result] END AS [total__text]
FROM verdicts;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT_BIG(*) AS [records]
FROM [#append_landed_${run_id}];

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  [_file_number] AS [file_number],
  COUNT_BIG(*) AS [read],
  COUNT_BIG(CASE WHEN [_rejected] = 0 AND [_filtered] = 0 THEN 1 END) AS [accepted],
  COUNT_BIG(CASE WHEN [_rejected] = 1 THEN 1 END) AS [rejected],
  COUNT_BIG(CASE WHEN [_rejected] = 0 AND [_filtered] = 0 AND [_errors] IS NOT NULL THEN 1 END) AS [flagged],
  COUNT_BIG(CASE WHEN [_filtered] = 1 THEN 1 END) AS [filtered],
  COUNT_BIG(CASE WHEN [_rejected] = 0 AND [_filtered] = 0 AND [_nulled] = 1 THEN 1 END) AS [nulled]
FROM [#append_judged_${run_id}]
GROUP BY
  [_file_number];

-- ==== The ledger, which is the same for every job ===========================

IF SCHEMA_ID(N'_loadstone') IS NULL EXEC(N'CREATE SCHEMA [_loadstone]');

IF OBJECT_ID(N'[_loadstone].[targets]') IS NULL
CREATE TABLE [_loadstone].[targets] (
  [table_name] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, [version] BIGINT NULL,
  [cleared_version] BIGINT NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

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
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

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
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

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
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

IF OBJECT_ID(N'[_loadstone].[boundary]') IS NULL
CREATE TABLE [_loadstone].[boundary] (
  [project] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [job] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [table_name] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, [version] BIGINT NULL,
  [run_id] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [fingerprint] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, [copies] BIGINT NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

IF OBJECT_ID(N'[_loadstone].[post_sql]') IS NULL
CREATE TABLE [_loadstone].[post_sql] (
  [project] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [job] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [table_name] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, [version] BIGINT NULL,
  [run_id] NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  [vars] NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL, [attempt] INT NULL,
  [done] NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL,
  [message] NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

IF OBJECT_ID(N'[_loadstone].[format]') IS NULL
CREATE TABLE [_loadstone].[format] (
  [version] INT NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

INSERT INTO [_loadstone].[format] ([version])
SELECT 2
WHERE NOT EXISTS (SELECT 1 FROM [_loadstone].[format]);

-- ==== Prepare ===============================================================

INSERT INTO [_loadstone].[targets] ([table_name], [version], [cleared_version])
SELECT N'shop.orders', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM [_loadstone].[targets] WHERE [table_name] = N'shop.orders');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE [_loadstone].[targets] SET [cleared_version] = [version]
WHERE [table_name] = N'shop.orders' AND [version] = N'${version}';

IF SCHEMA_ID(N'shop') IS NULL EXEC(N'CREATE SCHEMA [shop]');

-- The target, from the effective schema.
IF OBJECT_ID(N'[shop].[orders]') IS NULL
CREATE TABLE [shop].[orders] (
  [id] BIGINT NULL,
  [code] NVARCHAR(16) NULL CONSTRAINT [loadstone_varchar_7f8e67b0937b_${run_id}] DEFAULT NULL,
  [size] NVARCHAR(MAX) NULL,
  [qty] SMALLINT NULL,
  [price] DECIMAL(12, 2) NULL,
  [weight] FLOAT NULL,
  [active] BIT NULL,
  [ordered] DATE NULL,
  [opens] TIME(6) NULL,
  [packed_at] DATETIME2(6) NULL,
  [sent_at] DATETIMEOFFSET(6) NULL,
  [extra] NVARCHAR(MAX) NULL CONSTRAINT [loadstone_variant_74430fe8fbe9_${run_id}] DEFAULT NULL,
  [total] DECIMAL(14, 2) NULL,
  [season] NVARCHAR(MAX) NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'[shop].[orders_rejects]') IS NULL
CREATE TABLE [shop].[orders_rejects] (
  [id] NVARCHAR(MAX) NULL,
  [code] NVARCHAR(MAX) NULL,
  [size] NVARCHAR(MAX) NULL,
  [qty] NVARCHAR(MAX) NULL,
  [price] NVARCHAR(MAX) NULL,
  [weight] NVARCHAR(MAX) NULL,
  [active] NVARCHAR(MAX) NULL,
  [ordered] NVARCHAR(MAX) NULL,
  [opens] NVARCHAR(MAX) NULL,
  [packed_at] NVARCHAR(MAX) NULL,
  [sent_at] NVARCHAR(MAX) NULL,
  [extra] NVARCHAR(MAX) NULL,
  [total] NVARCHAR(MAX) NULL,
  [season] NVARCHAR(MAX) NULL,
  [_run_id] NVARCHAR(MAX) NULL,
  [_job] NVARCHAR(MAX) NULL,
  [_file] NVARCHAR(MAX) NULL,
  [_line] BIGINT NULL,
  [_errors] NVARCHAR(MAX) NULL,
  [_raw] NVARCHAR(MAX) NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

-- ==== Write =================================================================

-- All that follows is committed together, or not at all.
BEGIN TRANSACTION;

-- Changes no row if another run has committed since this one began; then this one rolls back.
UPDATE [_loadstone].[targets] SET [version] = [version] + 1
WHERE [table_name] = N'shop.orders' AND [version] = N'${version}';

-- Keep each rejected or flagged row.
INSERT INTO [shop].[orders_rejects] (
  [id], [code], [size], [qty], [price], [weight], [active], [ordered], [opens], [packed_at],
  [sent_at], [extra], [total], [season], [_run_id], [_job], [_file], [_line], [_raw], [_errors]
)
SELECT
  [id__text],
  [code__text],
  [size],
  [qty__text],
  [price__text],
  [weight__text],
  [active__text],
  [ordered__text],
  [opens__text],
  [packed_at__text],
  [sent_at__text],
  [extra__text],
  [total__text],
  [season],
  N'${run_id}',
  N'append',
  [_file],
  [_line],
  [_raw],
  [_errors]
FROM [#append_judged_${run_id}]
WHERE
  [_errors] IS NOT NULL;

-- Add the good rows.
INSERT INTO [shop].[orders] (
  [id], [code], [size], [qty], [price], [weight], [active], [ordered], [opens], [packed_at],
  [sent_at], [extra], [total], [season]
)
SELECT
  source.[id],
  source.[code],
  source.[size],
  source.[qty],
  source.[price],
  source.[weight],
  source.[active],
  source.[ordered],
  source.[opens],
  source.[packed_at],
  source.[sent_at],
  source.[extra],
  source.[total],
  source.[season]
FROM [#append_judged_${run_id}] AS source
WHERE
  source.[_rejected] = 0
  AND source.[_filtered] = 0
  AND NOT (
    CHARINDEX(
      N'|' + CAST(source.[_file_number] AS NVARCHAR(MAX)) + N'|',
      N'${failed_files}' COLLATE Latin1_General_100_BIN2
    ) > 0
  );

-- ==== Record and commit =====================================================

-- Record each file, with the rows that it gave.
INSERT INTO [_loadstone].[files] (
  [project], [job], [table_name], [version], [run_id], [path], [content_hash], [stamp], [location]
)
SELECT
  N'site', N'append', N'shop.orders', N'${new_version}', N'${run_id}', N'${path}', N'${content_hash}',
  N'${stamp}', N'${location}';

-- Record what the next run must know.
INSERT INTO [_loadstone].[loads] (
  [project], [job], [table_name], [version], [run_id], [job_hash], [watermark_column], [watermark],
  [column_paths], [rules_hash], [total_files], [total_rows], [boundary_columns]
)
SELECT
  N'site', N'append', N'shop.orders', N'${new_version}', N'${run_id}', N'${job_hash}',
  N'${watermark_column}', N'${watermark}', N'${column_paths}', N'${rules_hash}', N'${total_files}',
  N'${total_rows}', N'${boundary_columns}';

-- Record this run.
INSERT INTO [_loadstone].[runs] (
  [run_id], [project], [job], [status], [started_at], [seconds], [read], [loaded], [rejected],
  [filtered], [superseded], [withheld], [nulled], [flagged], [message], [reject_table],
  [reject_format], [made_rejects]
)
SELECT
  N'${run_id}', N'site', N'append', N'${status}', CAST(N'${started_at}' AS DATETIME2(6)), N'${seconds}',
  N'${read}', N'${loaded}', N'${rejected}', N'${filtered}', N'${superseded}', N'${withheld}', N'${nulled}',
  N'${flagged}', N'${message}', N'shop.orders_rejects', 1, N'${made_rejects}';

COMMIT;

-- ==== Clean up ==============================================================

IF OBJECT_ID(N'tempdb..[#append_judged_${run_id}]') IS NOT NULL DROP TABLE [#append_judged_${run_id}];

IF OBJECT_ID(N'tempdb..[#append_landed_${run_id}]') IS NOT NULL DROP TABLE [#append_landed_${run_id}];
