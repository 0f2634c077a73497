-- daily_sales, for azuresql. Compiled by Loadstone from jobs/sales/daily_sales.yml.
-- Units and revenue for each day and currency.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

-- Read the source as text, so that it is judged like a file.
SELECT *
INTO [#daily_sales_landed_${run_id}]
FROM (
  SELECT
    ISNULL(
      CAST(CASE
        WHEN TRY_CAST(FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([ordered]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([ordered]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([ordered]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([ordered]), 3) AS FLOAT)
          END,
          N'G15',
          N'en-US'
        ) AS FLOAT) = CASE
          WHEN TRY_CONVERT(NVARCHAR(40), ([ordered]), 3) LIKE N'%[0-9]e[-+][0-9]%'
          AND LEN(TRY_CONVERT(NVARCHAR(40), ([ordered]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([ordered]), 2)) + 1
          THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([ordered]), 3) AS FLOAT)
        END
        THEN FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([ordered]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([ordered]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([ordered]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([ordered]), 3) AS FLOAT)
          END,
          N'G15',
          N'en-US'
        )
        WHEN TRY_CAST(FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([ordered]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([ordered]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([ordered]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([ordered]), 3) AS FLOAT)
          END,
          N'G16',
          N'en-US'
        ) AS FLOAT) = CASE
          WHEN TRY_CONVERT(NVARCHAR(40), ([ordered]), 3) LIKE N'%[0-9]e[-+][0-9]%'
          AND LEN(TRY_CONVERT(NVARCHAR(40), ([ordered]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([ordered]), 2)) + 1
          THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([ordered]), 3) AS FLOAT)
        END
        THEN FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([ordered]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([ordered]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([ordered]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([ordered]), 3) AS FLOAT)
          END,
          N'G16',
          N'en-US'
        )
        ELSE FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([ordered]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([ordered]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([ordered]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([ordered]), 3) AS FLOAT)
          END,
          N'G17',
          N'en-US'
        )
      END AS NVARCHAR(MAX)),
      CONVERT(NVARCHAR(MAX), ([ordered]), 126)
    ) AS [ordered__text],
    ISNULL(
      CAST(CASE
        WHEN TRY_CAST(FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([currency]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([currency]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([currency]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([currency]), 3) AS FLOAT)
          END,
          N'G15',
          N'en-US'
        ) AS FLOAT) = CASE
          WHEN TRY_CONVERT(NVARCHAR(40), ([currency]), 3) LIKE N'%[0-9]e[-+][0-9]%'
          AND LEN(TRY_CONVERT(NVARCHAR(40), ([currency]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([currency]), 2)) + 1
          THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([currency]), 3) AS FLOAT)
        END
        THEN FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([currency]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([currency]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([currency]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([currency]), 3) AS FLOAT)
          END,
          N'G15',
          N'en-US'
        )
        WHEN TRY_CAST(FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([currency]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([currency]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([currency]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([currency]), 3) AS FLOAT)
          END,
          N'G16',
          N'en-US'
        ) AS FLOAT) = CASE
          WHEN TRY_CONVERT(NVARCHAR(40), ([currency]), 3) LIKE N'%[0-9]e[-+][0-9]%'
          AND LEN(TRY_CONVERT(NVARCHAR(40), ([currency]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([currency]), 2)) + 1
          THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([currency]), 3) AS FLOAT)
        END
        THEN FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([currency]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([currency]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([currency]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([currency]), 3) AS FLOAT)
          END,
          N'G16',
          N'en-US'
        )
        ELSE FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([currency]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([currency]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([currency]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([currency]), 3) AS FLOAT)
          END,
          N'G17',
          N'en-US'
        )
      END AS NVARCHAR(MAX)),
      CONVERT(NVARCHAR(MAX), ([currency]), 126)
    ) AS [currency__text],
    ISNULL(
      CAST(CASE
        WHEN TRY_CAST(FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([units]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([units]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([units]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([units]), 3) AS FLOAT)
          END,
          N'G15',
          N'en-US'
        ) AS FLOAT) = CASE
          WHEN TRY_CONVERT(NVARCHAR(40), ([units]), 3) LIKE N'%[0-9]e[-+][0-9]%'
          AND LEN(TRY_CONVERT(NVARCHAR(40), ([units]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([units]), 2)) + 1
          THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([units]), 3) AS FLOAT)
        END
        THEN FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([units]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([units]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([units]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([units]), 3) AS FLOAT)
          END,
          N'G15',
          N'en-US'
        )
        WHEN TRY_CAST(FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([units]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([units]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([units]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([units]), 3) AS FLOAT)
          END,
          N'G16',
          N'en-US'
        ) AS FLOAT) = CASE
          WHEN TRY_CONVERT(NVARCHAR(40), ([units]), 3) LIKE N'%[0-9]e[-+][0-9]%'
          AND LEN(TRY_CONVERT(NVARCHAR(40), ([units]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([units]), 2)) + 1
          THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([units]), 3) AS FLOAT)
        END
        THEN FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([units]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([units]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([units]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([units]), 3) AS FLOAT)
          END,
          N'G16',
          N'en-US'
        )
        ELSE FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([units]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([units]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([units]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([units]), 3) AS FLOAT)
          END,
          N'G17',
          N'en-US'
        )
      END AS NVARCHAR(MAX)),
      CONVERT(NVARCHAR(MAX), ([units]), 126)
    ) AS [units__text],
    ISNULL(
      CAST(CASE
        WHEN TRY_CAST(FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([net]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([net]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([net]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([net]), 3) AS FLOAT)
          END,
          N'G15',
          N'en-US'
        ) AS FLOAT) = CASE
          WHEN TRY_CONVERT(NVARCHAR(40), ([net]), 3) LIKE N'%[0-9]e[-+][0-9]%'
          AND LEN(TRY_CONVERT(NVARCHAR(40), ([net]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([net]), 2)) + 1
          THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([net]), 3) AS FLOAT)
        END
        THEN FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([net]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([net]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([net]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([net]), 3) AS FLOAT)
          END,
          N'G15',
          N'en-US'
        )
        WHEN TRY_CAST(FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([net]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([net]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([net]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([net]), 3) AS FLOAT)
          END,
          N'G16',
          N'en-US'
        ) AS FLOAT) = CASE
          WHEN TRY_CONVERT(NVARCHAR(40), ([net]), 3) LIKE N'%[0-9]e[-+][0-9]%'
          AND LEN(TRY_CONVERT(NVARCHAR(40), ([net]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([net]), 2)) + 1
          THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([net]), 3) AS FLOAT)
        END
        THEN FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([net]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([net]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([net]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([net]), 3) AS FLOAT)
          END,
          N'G16',
          N'en-US'
        )
        ELSE FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([net]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([net]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([net]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([net]), 3) AS FLOAT)
          END,
          N'G17',
          N'en-US'
        )
      END AS NVARCHAR(MAX)),
      CONVERT(NVARCHAR(MAX), ([net]), 126)
    ) AS [net__text]
  FROM (
    SELECT
      o.ordered,
      p.currency,
      SUM(o.quantity) AS units,
      SUM(o.quantity * p.price) AS net
    FROM sales.orders AS o
    JOIN catalog.products AS p
      ON p.sku = o.sku
    GROUP BY
      o.ordered,
      p.currency
  ) AS source_query
) AS work_rows;

-- ==== Judge =================================================================

-- Convert and check every row.
WITH
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    CASE WHEN LEN([ordered__text]) > 0 THEN TRIM([ordered__text]) END AS [ordered__trimmed],
    CASE WHEN LEN([units__text]) > 0 THEN TRIM([units__text]) END AS [units__trimmed],
    CASE WHEN LEN([net__text]) > 0 THEN TRIM([net__text]) END AS [net__trimmed]
  FROM [#daily_sales_landed_${run_id}]
),
-- Values that `converted` reads more than once.
before_converted_1 AS (
  SELECT
    *,
    CASE
      WHEN DATALENGTH([ordered__trimmed]) <= 4000
      THEN CAST([ordered__trimmed] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [ordered__short],
    CASE
      WHEN DATALENGTH([units__trimmed]) <= 4000
      THEN CAST([units__trimmed] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [units__short],
    CASE
      WHEN DATALENGTH([net__trimmed]) <= 4000
      THEN CAST([net__trimmed] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [net__short]
  FROM tidied
),
-- Values that `converted` reads more than once.
before_converted_2 AS (
  SELECT
    *,
    CASE
      WHEN [ordered__short] LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]'
      THEN N'00:00'
      WHEN [ordered__short] LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9][T ]%'
      THEN SUBSTRING([ordered__short], 12, 2000)
    END AS [ordered__clock],
    REPLACE(REPLACE(LEFT([units__short], PATINDEX(N'%[Ee]%', [units__short] + N'E') - 1), N'-', N''), N'+', N'') AS [units__mantissa],
    ISNULL(
      TRY_CAST(SUBSTRING(SUBSTRING([units__short], PATINDEX(N'%[Ee]%', [units__short] + N'E'), 5), 2, 4) AS INT),
      0
    ) AS [units__exponent],
    REPLACE(REPLACE(LEFT([net__short], PATINDEX(N'%[Ee]%', [net__short] + N'E') - 1), N'-', N''), N'+', N'') AS [net__mantissa],
    ISNULL(
      TRY_CAST(SUBSTRING(SUBSTRING([net__short], PATINDEX(N'%[Ee]%', [net__short] + N'E'), 5), 2, 4) AS INT),
      0
    ) AS [net__exponent]
  FROM before_converted_1
),
-- Values that `converted` reads more than once.
before_converted_3 AS (
  SELECT
    *,
    REPLACE(REPLACE([units__mantissa], N'.', N''), N'0', N' ') AS [units__spaced],
    REPLACE(REPLACE([net__mantissa], N'.', N''), N'0', N' ') AS [net__spaced]
  FROM before_converted_2
),
-- Values that `converted` reads more than once.
before_converted_4 AS (
  SELECT
    *,
    CASE
      WHEN LEN([units__spaced]) = 0
      THEN N'0'
      ELSE REPLACE(TRIM([units__spaced]), N' ', N'0') + REPLICATE(N'0', PATINDEX(N'%.%', [units__mantissa] + N'.') - 1 + [units__exponent] - LEN([units__spaced]))
    END AS [units__scaled],
    CASE
      WHEN LEN([net__spaced]) = 0
      THEN N'0'
      ELSE REPLACE(TRIM([net__spaced]), N' ', N'0') + REPLICATE(N'0', PATINDEX(N'%.%', [net__mantissa] + N'.') - 1 + [net__exponent] + 2 - LEN([net__spaced]))
    END AS [net__scaled]
  FROM before_converted_3
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CASE
      WHEN (
        [ordered__clock] LIKE N'[0-2][0-9]:[0-5][0-9]'
        OR [ordered__clock] LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9]'
        OR (
          [ordered__clock] LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9].[0-9]%'
          AND [ordered__clock] NOT LIKE N'%.%[^0-9]%'
          AND PATINDEX(N'%[^0]%', SUBSTRING([ordered__clock], 16, 2000)) = 0
        )
      )
      AND [ordered__clock] NOT LIKE N'%[1-9]%'
      THEN TRY_CAST(LEFT([ordered__short], 10) AS DATE)
    END AS [ordered],
    CAST(CASE
      WHEN LEN([currency__text] COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 3
      THEN [currency__text]
    END AS NVARCHAR(6)) AS [currency],
    CASE
      WHEN [units__short] NOT LIKE N'%[^-+.0-9Ee]%'
      AND [units__short] NOT LIKE N'%[^Ee][-+]%'
      AND [units__short] NOT LIKE N'%[.Ee]%.%'
      AND [units__short] NOT LIKE N'%[Ee]%[Ee]%'
      AND [units__short] LIKE N'%[0-9]%'
      AND ([units__short] NOT LIKE N'%[Ee]%' OR [units__short] LIKE N'%[0-9]%[Ee]%[0-9]')
      AND [units__short] NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
      THEN TRY_CAST(CASE WHEN [units__short] LIKE N'-%' THEN N'-' ELSE N'' END + [units__scaled] AS INT)
    END AS [units],
    CASE
      WHEN [net__short] NOT LIKE N'%[^-+.0-9Ee]%'
      AND [net__short] NOT LIKE N'%[^Ee][-+]%'
      AND [net__short] NOT LIKE N'%[.Ee]%.%'
      AND [net__short] NOT LIKE N'%[Ee]%[Ee]%'
      AND [net__short] LIKE N'%[0-9]%'
      AND ([net__short] NOT LIKE N'%[Ee]%' OR [net__short] LIKE N'%[0-9]%[Ee]%[0-9]')
      AND [net__short] NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
      AND LEN([net__scaled]) <= 12
      THEN TRY_CAST(CASE WHEN [net__short] LIKE N'-%' THEN N'-' ELSE N'' END + STUFF(RIGHT(REPLICATE(N'0', 12) + [net__scaled], 12), 11, 0, N'.') AS DECIMAL(12, 2))
    END AS [net]
  FROM before_converted_4
),
-- Values that `computed_gross` reads more than once.
before_computed_gross_1 AS (
  SELECT
    *,
    (ROUND([net] * (100 + 20) * 0.01, 2)) AS [gross__result__value]
  FROM converted
),
-- Values that `computed_gross` reads more than once.
before_computed_gross_2 AS (
  SELECT
    *,
    TRY_CONVERT(NVARCHAR(40), [gross__result__value], 3) AS [gross__result__precise]
  FROM before_computed_gross_1
),
-- Values that `computed_gross` reads more than once.
before_computed_gross_3 AS (
  SELECT
    *,
    CASE
      WHEN [gross__result__precise] LIKE N'%[0-9]e[-+][0-9]%'
      AND LEN([gross__result__precise]) = LEN(TRY_CONVERT(NVARCHAR(40), [gross__result__value], 2)) + 1
      THEN TRY_CAST([gross__result__precise] AS FLOAT)
    END AS [gross__result__float]
  FROM before_computed_gross_2
),
-- Compute as text, so that each result is checked like a value that was read.
computed_gross AS (
  SELECT
    *,
    ISNULL(
      CAST(CASE
        WHEN TRY_CAST(FORMAT([gross__result__float], N'G15', N'en-US') AS FLOAT) = [gross__result__float]
        THEN FORMAT([gross__result__float], N'G15', N'en-US')
        WHEN TRY_CAST(FORMAT([gross__result__float], N'G16', N'en-US') AS FLOAT) = [gross__result__float]
        THEN FORMAT([gross__result__float], N'G16', N'en-US')
        ELSE FORMAT([gross__result__float], N'G17', N'en-US')
      END AS NVARCHAR(MAX)),
      CONVERT(NVARCHAR(MAX), [gross__result__value], 126)
    ) AS [gross__result]
  FROM before_computed_gross_3
),
-- Drop the spaces and digit groups that conversions ignore.
tidied_0 AS (
  SELECT
    *,
    CASE WHEN LEN([gross__result]) > 0 THEN TRIM([gross__result]) END AS [gross__trimmed]
  FROM computed_gross
),
-- Values that `converted_gross` reads more than once.
before_converted_gross_1 AS (
  SELECT
    *,
    CASE
      WHEN DATALENGTH([gross__trimmed]) <= 4000
      THEN CAST([gross__trimmed] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [gross__short]
  FROM tidied_0
),
-- Values that `converted_gross` reads more than once.
before_converted_gross_2 AS (
  SELECT
    *,
    REPLACE(REPLACE(LEFT([gross__short], PATINDEX(N'%[Ee]%', [gross__short] + N'E') - 1), N'-', N''), N'+', N'') AS [gross__mantissa],
    ISNULL(
      TRY_CAST(SUBSTRING(SUBSTRING([gross__short], PATINDEX(N'%[Ee]%', [gross__short] + N'E'), 5), 2, 4) AS INT),
      0
    ) AS [gross__exponent]
  FROM before_converted_gross_1
),
-- Values that `converted_gross` reads more than once.
before_converted_gross_3 AS (
  SELECT
    *,
    REPLACE(REPLACE([gross__mantissa], N'.', N''), N'0', N' ') AS [gross__spaced]
  FROM before_converted_gross_2
),
-- Values that `converted_gross` reads more than once.
before_converted_gross_4 AS (
  SELECT
    *,
    CASE
      WHEN LEN([gross__spaced]) = 0
      THEN N'0'
      ELSE REPLACE(TRIM([gross__spaced]), N' ', N'0') + REPLICATE(N'0', PATINDEX(N'%.%', [gross__mantissa] + N'.') - 1 + [gross__exponent] + 2 - LEN([gross__spaced]))
    END AS [gross__scaled]
  FROM before_converted_gross_3
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted_gross AS (
  SELECT
    *,
    CASE
      WHEN [gross__short] NOT LIKE N'%[^-+.0-9Ee]%'
      AND [gross__short] NOT LIKE N'%[^Ee][-+]%'
      AND [gross__short] NOT LIKE N'%[.Ee]%.%'
      AND [gross__short] NOT LIKE N'%[Ee]%[Ee]%'
      AND [gross__short] LIKE N'%[0-9]%'
      AND ([gross__short] NOT LIKE N'%[Ee]%' OR [gross__short] LIKE N'%[0-9]%[Ee]%[0-9]')
      AND [gross__short] NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
      AND LEN([gross__scaled]) <= 12
      THEN TRY_CAST(CASE WHEN [gross__short] LIKE N'-%' THEN N'-' ELSE N'' END + STUFF(RIGHT(REPLICATE(N'0', 12) + [gross__scaled], 12), 11, 0, N'.') AS DECIMAL(12, 2))
    END AS [gross]
  FROM before_converted_gross_4
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    NULLIF(
      CONCAT_WS(
        CAST(N', ' AS NVARCHAR(MAX)),
        CASE
          WHEN [ordered__trimmed] IS NOT NULL AND [ordered] IS NULL
          THEN N'{"column": "ordered", "rule": "type", "message": "not a date like 2024-01-31"}'
        END,
        CASE
          WHEN [currency__text] IS NOT NULL AND [currency] IS NULL
          THEN N'{"column": "currency", "rule": "length", "message": "longer than 3 characters"}'
        END,
        CASE
          WHEN [units__trimmed] IS NOT NULL AND [units] IS NULL
          THEN N'{"column": "units", "rule": "type", "message": "not a whole number that fits integer"}'
        END,
        CASE
          WHEN [net__trimmed] IS NOT NULL AND [net] IS NULL
          THEN N'{"column": "net", "rule": "type", "message": "not a number that fits decimal(12,2) without rounding"}'
        END,
        CASE
          WHEN [gross__trimmed] IS NOT NULL
          AND [gross] IS NULL
          AND NOT ([net__trimmed] IS NOT NULL AND [net] IS NULL)
          THEN N'{"column": "gross", "rule": "type", "message": "not a number that fits decimal(12,2) without rounding"}'
        END,
        CASE
          WHEN [ordered__trimmed] IS NULL
          THEN N'{"column": "ordered", "rule": "required", "message": "is empty, but required"}'
        END
      ),
      N''
    ) AS [_failures]
  FROM converted_gross
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    N'[' + [_failures] + N']' AS [_errors]
  FROM checked
)
SELECT *
INTO [#daily_sales_judged_${run_id}]
FROM (
  SELECT
    [ordered],
    [currency],
    [units],
    [net],
    [gross],
    [_errors],
    CASE WHEN [_errors] IS NOT NULL THEN [ordered__text] END AS [ordered__text],
    CASE WHEN [_errors] IS NOT NULL THEN [currency__text] END AS [currency__text],
    CASE WHEN [_errors] IS NOT NULL THEN [units__text] END AS [units__text],
    CASE WHEN [_errors] IS NOT NULL THEN [net__text] END AS [net__text],
    CASE WHEN [_errors] IS NOT NULL THEN [gross__result] END AS [gross__text]
  FROM verdicts
) AS work_rows;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT_BIG(*) AS [records]
FROM [#daily_sales_landed_${run_id}];

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  COUNT_BIG(*) AS [read],
  COUNT_BIG(CASE WHEN [_errors] IS NULL THEN 1 END) AS [accepted],
  COUNT_BIG(CASE WHEN [_errors] IS NOT NULL THEN 1 END) AS [rejected]
FROM [#daily_sales_judged_${run_id}];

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
SELECT N'sales.daily_sales', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM [_loadstone].[targets] WHERE [table_name] = N'sales.daily_sales');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE [_loadstone].[targets] SET [cleared_version] = [version]
WHERE [table_name] = N'sales.daily_sales' AND [version] = N'${version}';

IF SCHEMA_ID(N'sales') IS NULL EXEC(N'CREATE SCHEMA [sales]');

-- The target, from the effective schema.
IF OBJECT_ID(N'[sales].[daily_sales]') IS NULL
CREATE TABLE [sales].[daily_sales] (
  [ordered] DATE NULL,
  [currency] NVARCHAR(6) NULL CONSTRAINT [loadstone_varchar_5f223e3d6497_${run_id}] DEFAULT NULL,
  [units] INT NULL,
  [net] DECIMAL(12, 2) NULL,
  [gross] DECIMAL(12, 2) NULL
);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'[sales].[daily_sales_rejects]') IS NULL
CREATE TABLE [sales].[daily_sales_rejects] (
  [ordered] NVARCHAR(MAX) NULL,
  [currency] NVARCHAR(MAX) NULL,
  [units] NVARCHAR(MAX) NULL,
  [net] NVARCHAR(MAX) NULL,
  [gross] NVARCHAR(MAX) NULL,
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
WHERE [table_name] = N'sales.daily_sales' AND [version] = N'${version}';

-- Keep each rejected or flagged row.
INSERT INTO [sales].[daily_sales_rejects] (
  [ordered], [currency], [units], [net], [gross], [_run_id], [_job], [_errors]
)
SELECT
  [ordered__text],
  [currency__text],
  [units__text],
  [net__text],
  [gross__text],
  N'${run_id}',
  N'daily_sales',
  [_errors]
FROM [#daily_sales_judged_${run_id}]
WHERE
  [_errors] IS NOT NULL;

-- Empty the target.
DELETE FROM [sales].[daily_sales];

-- Add the good rows.
INSERT INTO [sales].[daily_sales] (
  [ordered], [currency], [units], [net], [gross]
)
SELECT
  source.[ordered],
  source.[currency],
  source.[units],
  source.[net],
  source.[gross]
FROM [#daily_sales_judged_${run_id}] AS source
WHERE
  source.[_errors] IS NULL;

-- ==== Record and commit =====================================================

-- Record what the next run must know.
INSERT INTO [_loadstone].[loads] (
  [project], [job], [table_name], [version], [run_id], [job_hash], [watermark_column], [watermark],
  [column_paths], [rules_hash], [total_files], [total_rows], [boundary_columns]
)
SELECT
  N'garden_shop', N'daily_sales', N'sales.daily_sales', N'${new_version}', N'${run_id}',
  N'${job_hash}', N'${watermark_column}', N'${watermark}', N'${column_paths}', N'${rules_hash}',
  N'${total_files}', N'${total_rows}', N'${boundary_columns}';

-- Record this run.
INSERT INTO [_loadstone].[runs] (
  [run_id], [project], [job], [status], [started_at], [seconds], [read], [loaded], [rejected],
  [filtered], [superseded], [withheld], [nulled], [flagged], [message], [reject_table],
  [reject_format], [made_rejects]
)
SELECT
  N'${run_id}', N'garden_shop', N'daily_sales', N'${status}', CAST(N'${started_at}' AS DATETIME2(6)),
  N'${seconds}', N'${read}', N'${loaded}', N'${rejected}', N'${filtered}', N'${superseded}',
  N'${withheld}', N'${nulled}', N'${flagged}', N'${message}', N'sales.daily_sales_rejects', 1,
  N'${made_rejects}';

COMMIT;

-- ==== Clean up ==============================================================

IF OBJECT_ID(N'tempdb..[#daily_sales_judged_${run_id}]') IS NOT NULL DROP TABLE [#daily_sales_judged_${run_id}];

IF OBJECT_ID(N'tempdb..[#daily_sales_landed_${run_id}]') IS NOT NULL DROP TABLE [#daily_sales_landed_${run_id}];
