-- shipments, for azuresql. Compiled by Loadstone from jobs/logistics/shipments.yml.
-- The carrier's tracking feed, with a row for each parcel.
-- A run fills in the placeholders, such as ${run_id}.

-- ==== Land ==================================================================

IF SCHEMA_ID(N'_loadstone') IS NULL EXEC(N'CREATE SCHEMA [_loadstone]');

-- The day's files as text, with each record's file and line.
CREATE TABLE [_loadstone].[shipments_landed_${run_id}] (
  [_file_number] INT NULL,
  [_file] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_line] BIGINT NULL,
  [_raw] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [_problem] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [shipment__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [order_id__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [updated__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [delivery__text] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL
);

-- The driver's bulk insert sends the rows, on a connection of its own.
INSERT BULK [_loadstone].[shipments_landed_${run_id}] (
  [_file_number] INT, [_file] NVARCHAR(MAX), [_line] BIGINT, [_raw] NVARCHAR(MAX),
  [_problem] NVARCHAR(MAX), [shipment__text] NVARCHAR(MAX), [order_id__text] NVARCHAR(MAX),
  [updated__text] NVARCHAR(MAX), [delivery__text] NVARCHAR(MAX)
);

-- ==== Judge =================================================================

-- Convert and check every row.
WITH
-- Blank text is no document.
trimmed_delivery AS (
  SELECT
    *,
    CASE WHEN LEN([delivery__text]) > 0 THEN TRIM([delivery__text]) END AS [delivery__trimmed]
  FROM [_loadstone].[shipments_landed_${run_id}]
),
-- Read delivery as JSON.
opened_delivery AS (
  SELECT
    *,
    CASE
      WHEN ISJSON(N'[' + [delivery__trimmed] + N']') = 1 AND ISJSON(N'{"":' + [delivery__trimmed] + N'}') = 1
      THEN N'[' + CAST([delivery__trimmed] AS NVARCHAR(MAX)) + N']'
    END AS [delivery__document]
  FROM trimmed_delivery
),
-- Pick the values inside delivery.
picked_delivery AS (
  SELECT
    parent.*,
    leaf_1.[value] AS [delivery_carrier__leaf],
    CASE leaf_1.[type] WHEN 1 THEN N'text' WHEN 2 THEN N'number' WHEN 3 THEN N'boolean' WHEN 4 THEN N'array' WHEN 5 THEN N'object' END AS [delivery_carrier__kind],
    leaf_2.[value] AS [delivery_status__leaf],
    CASE leaf_2.[type] WHEN 1 THEN N'text' WHEN 2 THEN N'number' WHEN 3 THEN N'boolean' WHEN 4 THEN N'array' WHEN 5 THEN N'object' END AS [delivery_status__kind],
    leaf_3.[value] AS [delivery_to_town__leaf],
    CASE leaf_3.[type] WHEN 1 THEN N'text' WHEN 2 THEN N'number' WHEN 3 THEN N'boolean' WHEN 4 THEN N'array' WHEN 5 THEN N'object' END AS [delivery_to_town__kind],
    CASE leaf_4.[type] WHEN 1 THEN N'text' WHEN 2 THEN N'number' WHEN 3 THEN N'boolean' WHEN 4 THEN N'array' WHEN 5 THEN N'object' END AS [delivery__kind],
    CASE leaf_5.[type] WHEN 1 THEN N'text' WHEN 2 THEN N'number' WHEN 3 THEN N'boolean' WHEN 4 THEN N'array' WHEN 5 THEN N'object' END AS [delivery_to__kind],
    CASE leaf_6.[type] WHEN 1 THEN N'text' WHEN 2 THEN N'number' WHEN 3 THEN N'boolean' WHEN 4 THEN N'array' WHEN 5 THEN N'object' END AS [delivery_parcels__kind]
  FROM opened_delivery AS parent
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.[delivery__document], N'$[0]')
    WHERE [key] = N'carrier' AND DATALENGTH([key]) = 14
  ) AS leaf_1
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.[delivery__document], N'$[0]')
    WHERE [key] = N'status' AND DATALENGTH([key]) = 12
  ) AS leaf_2
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.[delivery__document], N'$[0].to')
    WHERE [key] = N'town' AND DATALENGTH([key]) = 8
  ) AS leaf_3
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.[delivery__document], N'$')
    WHERE [key] = N'0'
  ) AS leaf_4
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.[delivery__document], N'$[0]')
    WHERE [key] = N'to' AND DATALENGTH([key]) = 4
  ) AS leaf_5
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.[delivery__document], N'$[0]')
    WHERE [key] = N'parcels' AND DATALENGTH([key]) = 14
  ) AS leaf_6
),
-- A row for each element of delivery.parcels; a row with none stays.
exploded_parcels AS (
  SELECT
    parent.*,
    CASE
      WHEN element.[type] = 1
      THEN JSON_MODIFY(CAST(N'[]' AS NVARCHAR(MAX)), N'append $', element.[value])
      ELSE N'[' + element.[value] + N']'
    END AS [parcels__item],
    TRY_CAST(element.[key] AS BIGINT) AS [parcels__position]
  FROM picked_delivery AS parent
  OUTER APPLY OPENJSON(
    CASE
      WHEN JSON_QUERY(parent.[delivery__document], N'$[0].parcels') LIKE N'[[]%'
      THEN JSON_QUERY(parent.[delivery__document], N'$[0].parcels')
    END
  ) AS element
),
-- Pick the values inside delivery.parcels[*].
picked_each_parcels AS (
  SELECT
    parent.*,
    leaf_1.[value] AS [delivery_parcels_barcode__leaf],
    CASE leaf_1.[type] WHEN 1 THEN N'text' WHEN 2 THEN N'number' WHEN 3 THEN N'boolean' WHEN 4 THEN N'array' WHEN 5 THEN N'object' END AS [delivery_parcels_barcode__kind],
    leaf_2.[value] AS [delivery_parcels_kg__leaf],
    CASE leaf_2.[type] WHEN 1 THEN N'text' WHEN 2 THEN N'number' WHEN 3 THEN N'boolean' WHEN 4 THEN N'array' WHEN 5 THEN N'object' END AS [delivery_parcels_kg__kind],
    CASE leaf_3.[type] WHEN 1 THEN N'text' WHEN 2 THEN N'number' WHEN 3 THEN N'boolean' WHEN 4 THEN N'array' WHEN 5 THEN N'object' END AS [delivery_parcels_item__kind]
  FROM exploded_parcels AS parent
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.[parcels__item], N'$[0]')
    WHERE [key] = N'barcode' AND DATALENGTH([key]) = 14
  ) AS leaf_1
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.[parcels__item], N'$[0]')
    WHERE [key] = N'kg' AND DATALENGTH([key]) = 4
  ) AS leaf_2
  OUTER APPLY (
    SELECT TOP 1 [value], [type] FROM OPENJSON(parent.[parcels__item], N'$')
    WHERE [key] = N'0'
  ) AS leaf_3
),
-- Each kind of value fills only its own column.
leaves AS (
  SELECT
    *,
    CASE
      WHEN [delivery_carrier__kind] IN (N'number', N'text', N'boolean')
      THEN [delivery_carrier__leaf]
    END AS [delivery_carrier__picked],
    CASE WHEN [delivery_status__kind] IN (N'number', N'text', N'boolean') THEN [delivery_status__leaf] END AS [delivery_status__picked],
    CASE
      WHEN [delivery_to_town__kind] IN (N'number', N'text', N'boolean')
      THEN [delivery_to_town__leaf]
    END AS [delivery_to_town__picked],
    CASE
      WHEN [delivery_parcels_barcode__kind] IN (N'number', N'text', N'boolean')
      THEN [delivery_parcels_barcode__leaf]
    END AS [delivery_parcels_barcode__picked],
    CASE WHEN [delivery_parcels_kg__kind] = N'number' THEN [delivery_parcels_kg__leaf] END AS [delivery_parcels_kg__picked]
  FROM picked_each_parcels
),
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    CASE WHEN LEN([order_id__text]) > 0 THEN TRIM([order_id__text]) END AS [order_id__trimmed],
    CASE WHEN LEN([updated__text]) > 0 THEN TRIM([updated__text]) END AS [updated__trimmed]
  FROM leaves
),
-- Values that `converted` reads more than once.
before_converted_1 AS (
  SELECT
    *,
    CASE
      WHEN DATALENGTH([order_id__trimmed]) <= 4000
      THEN CAST([order_id__trimmed] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [order_id__short],
    CASE
      WHEN DATALENGTH([updated__trimmed]) <= 4000
      THEN CAST([updated__trimmed] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [updated__short],
    CASE
      WHEN DATALENGTH([delivery_parcels_kg__picked]) <= 4000
      THEN CAST([delivery_parcels_kg__picked] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [delivery_parcels_kg__short]
  FROM tidied
),
-- Values that `converted` reads more than once.
before_converted_2 AS (
  SELECT
    *,
    REPLACE(
      REPLACE(LEFT([order_id__short], PATINDEX(N'%[Ee]%', [order_id__short] + N'E') - 1), N'-', N''),
      N'+',
      N''
    ) AS [order_id__mantissa],
    ISNULL(
      TRY_CAST(SUBSTRING(SUBSTRING([order_id__short], PATINDEX(N'%[Ee]%', [order_id__short] + N'E'), 5), 2, 4) AS INT),
      0
    ) AS [order_id__exponent],
    CASE
      WHEN [updated__short] LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]'
      THEN N'00:00'
      WHEN [updated__short] LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9][T ]%'
      THEN SUBSTRING([updated__short], 12, 2000)
    END AS [updated__rest],
    CASE
      WHEN [delivery_parcels_kg__short] NOT LIKE N'%[^-+.0-9Ee]%'
      AND [delivery_parcels_kg__short] NOT LIKE N'%[^Ee][-+]%'
      AND [delivery_parcels_kg__short] NOT LIKE N'%[.Ee]%.%'
      AND [delivery_parcels_kg__short] NOT LIKE N'%[Ee]%[Ee]%'
      AND [delivery_parcels_kg__short] LIKE N'%[0-9]%'
      AND (
        [delivery_parcels_kg__short] NOT LIKE N'%[Ee]%'
        OR [delivery_parcels_kg__short] LIKE N'%[0-9]%[Ee]%[0-9]'
      )
      THEN TRY_CAST([delivery_parcels_kg__short] AS FLOAT)
    END AS [delivery_parcels_kg__nearest],
    REPLACE(
      TRIM(
        REPLACE(
          REPLACE(
            REPLACE(
              REPLACE(
                LEFT([delivery_parcels_kg__short], PATINDEX(N'%[Ee]%', [delivery_parcels_kg__short] + N'E') - 1),
                N'-',
                N''
              ),
              N'+',
              N''
            ),
            N'.',
            N''
          ),
          N'0',
          N' '
        )
      ),
      N' ',
      N'0'
    ) AS [delivery_parcels_kg__digits]
  FROM before_converted_1
),
-- Values that `converted` reads more than once.
before_converted_3 AS (
  SELECT
    *,
    REPLACE(REPLACE([order_id__mantissa], N'.', N''), N'0', N' ') AS [order_id__spaced],
    LEFT([updated__rest], PATINDEX(N'%[-+Z ]%', [updated__rest] + N'Z') - 1) AS [updated__clock],
    SUBSTRING([updated__rest], PATINDEX(N'%[-+Z ]%', [updated__rest] + N'Z') - 1 + 1, 2000) AS [updated__zone]
  FROM before_converted_2
),
-- Values that `converted` reads more than once.
before_converted_4 AS (
  SELECT
    *,
    CASE
      WHEN LEN([order_id__spaced]) = 0
      THEN N'0'
      ELSE REPLACE(TRIM([order_id__spaced]), N' ', N'0') + REPLICATE(
        N'0',
        PATINDEX(N'%.%', [order_id__mantissa] + N'.') - 1 + [order_id__exponent] - LEN([order_id__spaced])
      )
    END AS [order_id__scaled],
    CASE WHEN [updated__zone] LIKE N' %' THEN SUBSTRING([updated__zone], 2, 2000) ELSE [updated__zone] END AS [updated__unspaced]
  FROM before_converted_3
),
-- Convert. A value that would change becomes NULL, and is reported below.
converted AS (
  SELECT
    *,
    CAST(CASE
      WHEN LEN([shipment__text] COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 20
      THEN [shipment__text]
    END AS NVARCHAR(40)) AS [shipment],
    CASE
      WHEN [order_id__short] NOT LIKE N'%[^-+.0-9Ee]%'
      AND [order_id__short] NOT LIKE N'%[^Ee][-+]%'
      AND [order_id__short] NOT LIKE N'%[.Ee]%.%'
      AND [order_id__short] NOT LIKE N'%[Ee]%[Ee]%'
      AND [order_id__short] LIKE N'%[0-9]%'
      AND ([order_id__short] NOT LIKE N'%[Ee]%' OR [order_id__short] LIKE N'%[0-9]%[Ee]%[0-9]')
      AND [order_id__short] NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
      THEN TRY_CAST(CASE WHEN [order_id__short] LIKE N'-%' THEN N'-' ELSE N'' END + [order_id__scaled] AS BIGINT)
    END AS [order_id],
    CASE
      WHEN [updated__clock] LIKE N'[0-2][0-9]:[0-5][0-9]'
      OR [updated__clock] LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9]'
      OR (
        [updated__clock] LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9].[0-9]%'
        AND [updated__clock] NOT LIKE N'%.%[^0-9]%'
        AND PATINDEX(N'%[^0]%', SUBSTRING([updated__clock], 16, 2000)) = 0
      )
      THEN SWITCHOFFSET(
        TRY_CAST(LEFT([updated__short], 10) + N' ' + LEFT([updated__clock], 15) + N' ' + CASE
          WHEN [updated__zone] IN (N'', N'Z')
          THEN N'+00:00'
          ELSE CASE
            WHEN [updated__unspaced] LIKE N'[-+][01][0-9]'
            THEN [updated__unspaced] + N':00'
            WHEN [updated__unspaced] LIKE N'[-+][01][0-9][0-5][0-9]'
            THEN STUFF([updated__unspaced], 4, 0, N':')
            WHEN [updated__unspaced] LIKE N'[-+][01][0-9]:[0-5][0-9]'
            THEN [updated__unspaced]
          END
        END AS DATETIMEOFFSET(6)),
        N'+00:00'
      )
    END AS [updated],
    [delivery_carrier__picked] AS [delivery_carrier],
    [delivery_status__picked] AS [delivery_status],
    [delivery_to_town__picked] AS [delivery_to_town],
    [parcels__position] AS [delivery_parcels_index],
    CAST(CASE
      WHEN LEN([delivery_parcels_barcode__picked] COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 20
      THEN [delivery_parcels_barcode__picked]
    END AS NVARCHAR(40)) AS [delivery_parcels_barcode],
    CASE
      WHEN [delivery_parcels_kg__nearest] IS NOT NULL
      AND (
        (
          LEN([delivery_parcels_kg__digits]) <= 15
          AND ([delivery_parcels_kg__nearest] <> 0 OR LEN([delivery_parcels_kg__digits]) = 0)
        )
        OR [delivery_parcels_kg__digits] IN (
          REPLACE(
            TRIM(
              REPLACE(
                REPLACE(
                  REPLACE(
                    REPLACE(
                      LEFT(
                        FORMAT([delivery_parcels_kg__nearest], N'G16', N'en-US') COLLATE Latin1_General_100_BIN2,
                        PATINDEX(
                          N'%[Ee]%',
                          FORMAT([delivery_parcels_kg__nearest], N'G16', N'en-US') COLLATE Latin1_General_100_BIN2 + N'E'
                        ) - 1
                      ),
                      N'-',
                      N''
                    ),
                    N'+',
                    N''
                  ),
                  N'.',
                  N''
                ),
                N'0',
                N' '
              )
            ),
            N' ',
            N'0'
          ),
          REPLACE(
            TRIM(
              REPLACE(
                REPLACE(
                  REPLACE(
                    REPLACE(
                      LEFT(
                        FORMAT([delivery_parcels_kg__nearest], N'G17', N'en-US') COLLATE Latin1_General_100_BIN2,
                        PATINDEX(
                          N'%[Ee]%',
                          FORMAT([delivery_parcels_kg__nearest], N'G17', N'en-US') COLLATE Latin1_General_100_BIN2 + N'E'
                        ) - 1
                      ),
                      N'-',
                      N''
                    ),
                    N'+',
                    N''
                  ),
                  N'.',
                  N''
                ),
                N'0',
                N' '
              )
            ),
            N' ',
            N'0'
          )
        )
      )
      THEN [delivery_parcels_kg__nearest]
    END AS [delivery_parcels_kg]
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
            WHEN [delivery_carrier__kind] IN (N'object', N'array')
            THEN N'{"column": "delivery_carrier", "rule": "type", "message": "delivery.carrier is an object or array, where a single value was expected; raise flatten.sample, or list the column with type: variant"}'
          END,
          CASE
            WHEN [delivery_status__kind] IN (N'object', N'array')
            THEN N'{"column": "delivery_status", "rule": "type", "message": "delivery.status is an object or array, where a single value was expected; raise flatten.sample, or list the column with type: variant"}'
          END,
          CASE
            WHEN [delivery_to_town__kind] IN (N'object', N'array')
            THEN N'{"column": "delivery_to_town", "rule": "type", "message": "delivery.to.town is an object or array, where a single value was expected; raise flatten.sample, or list the column with type: variant"}'
          END,
          CASE
            WHEN [delivery_parcels_barcode__kind] IN (N'object', N'array')
            THEN N'{"column": "delivery_parcels_barcode", "rule": "type", "message": "delivery.parcels[*].barcode is an object or array, where a single value was expected; raise flatten.sample, or list the column with type: variant"}'
          END,
          CASE
            WHEN [delivery_parcels_kg__kind] <> N'number'
            THEN N'{"column": "delivery_parcels_kg", "rule": "type", "message": "delivery.parcels[*].kg is not a number; to take any single value, list the column with type: text"}'
          END,
          CASE
            WHEN [delivery__kind] <> N'object'
            THEN N'{"column": "delivery", "rule": "type", "message": "delivery is not an object; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN [delivery_to__kind] <> N'object'
            THEN N'{"column": "delivery_to", "rule": "type", "message": "delivery.to is not an object; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN [delivery_parcels__kind] <> N'array'
            THEN N'{"column": "delivery_parcels", "rule": "type", "message": "delivery.parcels is not an array; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN [delivery_parcels_item__kind] <> N'object'
            THEN N'{"column": "delivery_parcels", "rule": "type", "message": "delivery.parcels[*] is not an object; for a column of its kind, raise flatten.sample"}'
          END,
          CASE
            WHEN [delivery__trimmed] IS NOT NULL AND [delivery__document] IS NULL
            THEN N'{"column": "delivery", "rule": "type", "message": "not valid JSON"}'
          END,
          CASE
            WHEN [shipment__text] IS NOT NULL AND [shipment] IS NULL
            THEN N'{"column": "shipment", "rule": "length", "message": "longer than 20 characters"}'
          END,
          CASE
            WHEN [order_id__trimmed] IS NOT NULL AND [order_id] IS NULL
            THEN N'{"column": "order_id", "rule": "type", "message": "not a whole number that fits bigint"}'
          END,
          CASE
            WHEN [updated__trimmed] IS NOT NULL AND [updated] IS NULL
            THEN N'{"column": "updated", "rule": "type", "message": "not a timestamp like 2024-01-31 13:45:00.123456+01:00"}'
          END,
          CASE
            WHEN [delivery_parcels_barcode__picked] IS NOT NULL AND [delivery_parcels_barcode] IS NULL
            THEN N'{"column": "delivery_parcels_barcode", "rule": "length", "message": "longer than 20 characters"}'
          END,
          CASE
            WHEN [delivery_parcels_kg__picked] IS NOT NULL AND [delivery_parcels_kg] IS NULL
            THEN N'{"column": "delivery_parcels_kg", "rule": "type", "message": "not a number, or has more digits than the guessed double keeps"}'
          END,
          CASE
            WHEN [shipment__text] IS NULL
            THEN N'{"column": "shipment", "rule": "required", "message": "is empty, and a key cannot be"}'
          END,
          CASE
            WHEN [delivery_parcels_barcode__picked] IS NULL
            AND NOT (
              [delivery_parcels_barcode__kind] IS NOT NULL
              AND [delivery_parcels_barcode__kind] IN (N'object', N'array')
            )
            THEN N'{"column": "delivery_parcels_barcode", "rule": "required", "message": "is empty, and a key cannot be"}'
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
INTO [#shipments_judged_${run_id}]
FROM (
  SELECT
    [_file_number],
    [_line],
    [parcels__position],
    [shipment],
    [order_id],
    [updated],
    [delivery_carrier],
    [delivery_status],
    [delivery_to_town],
    [delivery_parcels_index],
    [delivery_parcels_barcode],
    [delivery_parcels_kg],
    [_errors],
    CASE WHEN [_errors] IS NOT NULL THEN [_file] END AS [_file],
    CASE WHEN [_errors] IS NOT NULL THEN [_raw] END AS [_raw],
    CASE WHEN [_errors] IS NOT NULL THEN [shipment__text] END AS [shipment__text],
    CASE WHEN [_errors] IS NOT NULL THEN [order_id__text] END AS [order_id__text],
    CASE WHEN [_errors] IS NOT NULL THEN [updated__text] END AS [updated__text],
    CASE WHEN [_errors] IS NOT NULL THEN COALESCE([delivery_carrier__picked], [delivery_carrier__leaf]) END AS [delivery_carrier__text],
    CASE WHEN [_errors] IS NOT NULL THEN COALESCE([delivery_status__picked], [delivery_status__leaf]) END AS [delivery_status__text],
    CASE WHEN [_errors] IS NOT NULL THEN COALESCE([delivery_to_town__picked], [delivery_to_town__leaf]) END AS [delivery_to_town__text],
    CASE WHEN [_errors] IS NOT NULL THEN CAST([parcels__position] AS NVARCHAR(MAX)) END AS [delivery_parcels_index__text],
    CASE
      WHEN [_errors] IS NOT NULL
      THEN COALESCE([delivery_parcels_barcode__picked], [delivery_parcels_barcode__leaf])
    END AS [delivery_parcels_barcode__text],
    CASE
      WHEN [_errors] IS NOT NULL
      THEN COALESCE([delivery_parcels_kg__picked], [delivery_parcels_kg__leaf])
    END AS [delivery_parcels_kg__text]
  FROM verdicts
) AS work_rows;

-- ==== Count =================================================================

-- Each of these records must be accounted for.
SELECT
  COUNT_BIG(*) AS [records]
FROM [_loadstone].[shipments_landed_${run_id}];

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  [_file_number] AS [file_number],
  COUNT_BIG(*) AS [read],
  COUNT_BIG(CASE WHEN [_errors] IS NULL THEN 1 END) AS [accepted],
  COUNT_BIG(CASE WHEN COALESCE([parcels__position], 0) = 0 THEN 1 END) AS [records],
  COUNT_BIG(CASE WHEN [_errors] IS NOT NULL THEN 1 END) AS [rejected]
FROM [#shipments_judged_${run_id}]
GROUP BY
  [_file_number];

-- The last good row of each key wins.
WITH
-- Number each key's good rows, latest first.
ranked AS (
  SELECT
    [_file_number],
    [shipment],
    [order_id],
    [updated],
    [delivery_carrier],
    [delivery_status],
    [delivery_to_town],
    [delivery_parcels_index],
    [delivery_parcels_barcode],
    [delivery_parcels_kg],
    ROW_NUMBER() OVER (
      PARTITION BY [shipment] COLLATE Latin1_General_100_BIN2, DATALENGTH([shipment]), [delivery_parcels_barcode] COLLATE Latin1_General_100_BIN2, DATALENGTH([delivery_parcels_barcode])
      ORDER BY [updated] DESC, [_file_number] DESC, [_line] DESC, [parcels__position] DESC
    ) AS [_rank]
  FROM [#shipments_judged_${run_id}]
  WHERE
    [_errors] IS NULL
)
SELECT *
INTO [#shipments_winners_${run_id}]
FROM (
  SELECT
    *
  FROM ranked
  WHERE
    [_rank] = 1
) AS work_rows;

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
SELECT N'logistics.parcels', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM [_loadstone].[targets] WHERE [table_name] = N'logistics.parcels');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE [_loadstone].[targets] SET [cleared_version] = [version]
WHERE [table_name] = N'logistics.parcels' AND [version] = N'${version}';

IF SCHEMA_ID(N'logistics') IS NULL EXEC(N'CREATE SCHEMA [logistics]');

-- The target, from the effective schema.
IF OBJECT_ID(N'[logistics].[parcels]') IS NULL
CREATE TABLE [logistics].[parcels] (
  [shipment] NVARCHAR(40) NULL CONSTRAINT [loadstone_varchar_8cfb9d40eba9_${run_id}] DEFAULT NULL,
  [order_id] BIGINT NULL,
  [updated] DATETIMEOFFSET(6) NULL,
  [delivery_carrier] NVARCHAR(MAX) NULL,
  [delivery_status] NVARCHAR(MAX) NULL,
  [delivery_to_town] NVARCHAR(MAX) NULL,
  [delivery_parcels_index] BIGINT NULL,
  [delivery_parcels_barcode] NVARCHAR(40) NULL CONSTRAINT [loadstone_varchar_0d28530d61dd_${run_id}] DEFAULT NULL,
  [delivery_parcels_kg] FLOAT NULL
);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'[logistics].[parcels_rejects]') IS NULL
CREATE TABLE [logistics].[parcels_rejects] (
  [shipment] NVARCHAR(MAX) NULL,
  [order_id] NVARCHAR(MAX) NULL,
  [updated] NVARCHAR(MAX) NULL,
  [delivery_carrier] NVARCHAR(MAX) NULL,
  [delivery_status] NVARCHAR(MAX) NULL,
  [delivery_to_town] NVARCHAR(MAX) NULL,
  [delivery_parcels_index] NVARCHAR(MAX) NULL,
  [delivery_parcels_barcode] NVARCHAR(MAX) NULL,
  [delivery_parcels_kg] NVARCHAR(MAX) NULL,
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
WHERE [table_name] = N'logistics.parcels' AND [version] = N'${version}';

-- Keep each rejected or flagged row.
INSERT INTO [logistics].[parcels_rejects] (
  [shipment], [order_id], [updated], [delivery_carrier], [delivery_status], [delivery_to_town],
  [delivery_parcels_index], [delivery_parcels_barcode], [delivery_parcels_kg], [_run_id], [_job],
  [_file], [_line], [_raw], [_errors]
)
SELECT
  [shipment__text],
  [order_id__text],
  [updated__text],
  [delivery_carrier__text],
  [delivery_status__text],
  [delivery_to_town__text],
  [delivery_parcels_index__text],
  [delivery_parcels_barcode__text],
  [delivery_parcels_kg__text],
  N'${run_id}',
  N'shipments',
  [_file],
  [_line],
  [_raw],
  [_errors]
FROM [#shipments_judged_${run_id}]
WHERE
  [_errors] IS NOT NULL;

-- The rows to write. The other good rows are superseded.
SELECT
  source.[_file_number] AS [file_number],
  COUNT_BIG(*) AS [loaded]
FROM [#shipments_winners_${run_id}] AS source
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM [logistics].[parcels] AS target
    WHERE
      target.[shipment] COLLATE Latin1_General_100_BIN2 = source.[shipment] COLLATE Latin1_General_100_BIN2
      AND DATALENGTH(target.[shipment]) = DATALENGTH(source.[shipment])
      AND target.[delivery_parcels_barcode] COLLATE Latin1_General_100_BIN2 = source.[delivery_parcels_barcode] COLLATE Latin1_General_100_BIN2
      AND DATALENGTH(target.[delivery_parcels_barcode]) = DATALENGTH(source.[delivery_parcels_barcode])
      AND CASE
        WHEN source.[updated] < target.[updated] OR (source.[updated] IS NULL AND target.[updated] IS NOT NULL)
        THEN 1
        ELSE 0
      END = 1
  )
GROUP BY
  source.[_file_number];

-- Update the keys that the target has, and add the others.
MERGE INTO [logistics].[parcels] AS target
USING [#shipments_winners_${run_id}] AS source
  ON target.[shipment] COLLATE Latin1_General_100_BIN2 = source.[shipment] COLLATE Latin1_General_100_BIN2
  AND DATALENGTH(target.[shipment]) = DATALENGTH(source.[shipment])
  AND target.[delivery_parcels_barcode] COLLATE Latin1_General_100_BIN2 = source.[delivery_parcels_barcode] COLLATE Latin1_General_100_BIN2
  AND DATALENGTH(target.[delivery_parcels_barcode]) = DATALENGTH(source.[delivery_parcels_barcode])
WHEN MATCHED AND CASE
  WHEN source.[updated] < target.[updated] OR (source.[updated] IS NULL AND target.[updated] IS NOT NULL)
  THEN 1
  ELSE 0
END = 0 THEN UPDATE SET
  [order_id] = source.[order_id],
  [updated] = source.[updated],
  [delivery_carrier] = source.[delivery_carrier],
  [delivery_status] = source.[delivery_status],
  [delivery_to_town] = source.[delivery_to_town],
  [delivery_parcels_index] = source.[delivery_parcels_index],
  [delivery_parcels_kg] = source.[delivery_parcels_kg]
WHEN NOT MATCHED THEN INSERT (
  [shipment], [order_id], [updated], [delivery_carrier], [delivery_status], [delivery_to_town],
  [delivery_parcels_index], [delivery_parcels_barcode], [delivery_parcels_kg]
) VALUES (
  source.[shipment], source.[order_id], source.[updated], source.[delivery_carrier],
  source.[delivery_status], source.[delivery_to_town], source.[delivery_parcels_index],
  source.[delivery_parcels_barcode], source.[delivery_parcels_kg]
);

-- ==== Record and commit =====================================================

-- Record each file, with the rows that it gave.
INSERT INTO [_loadstone].[files] (
  [project], [job], [table_name], [version], [run_id], [path], [content_hash], [stamp], [location]
)
SELECT
  N'garden_shop', N'shipments', N'logistics.parcels', N'${new_version}', N'${run_id}', N'${path}',
  N'${content_hash}', N'${stamp}', N'${location}';

-- Record what the next run must know.
INSERT INTO [_loadstone].[loads] (
  [project], [job], [table_name], [version], [run_id], [job_hash], [watermark_column], [watermark],
  [column_paths], [rules_hash], [total_files], [total_rows], [boundary_columns]
)
SELECT
  N'garden_shop', N'shipments', N'logistics.parcels', N'${new_version}', N'${run_id}', N'${job_hash}',
  N'${watermark_column}', N'${watermark}', N'${column_paths}', N'${rules_hash}', N'${total_files}',
  N'${total_rows}', N'${boundary_columns}';

-- Record this run.
INSERT INTO [_loadstone].[runs] (
  [run_id], [project], [job], [status], [started_at], [seconds], [read], [loaded], [rejected],
  [filtered], [superseded], [withheld], [nulled], [flagged], [message], [reject_table],
  [reject_format], [made_rejects]
)
SELECT
  N'${run_id}', N'garden_shop', N'shipments', N'${status}', CAST(N'${started_at}' AS DATETIME2(6)),
  N'${seconds}', N'${read}', N'${loaded}', N'${rejected}', N'${filtered}', N'${superseded}',
  N'${withheld}', N'${nulled}', N'${flagged}', N'${message}', N'logistics.parcels_rejects', 1,
  N'${made_rejects}';

COMMIT;

-- ==== Clean up ==============================================================

IF OBJECT_ID(N'tempdb..[#shipments_winners_${run_id}]') IS NOT NULL DROP TABLE [#shipments_winners_${run_id}];

IF OBJECT_ID(N'tempdb..[#shipments_judged_${run_id}]') IS NOT NULL DROP TABLE [#shipments_judged_${run_id}];

IF OBJECT_ID(N'[_loadstone].[shipments_landed_${run_id}]') IS NOT NULL DROP TABLE [_loadstone].[shipments_landed_${run_id}];
