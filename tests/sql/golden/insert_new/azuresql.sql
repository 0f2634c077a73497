-- insert_new, for azuresql. Compiled by Loadstone from jobs/insert_new.yml.
-- A run fills in the placeholders, such as ${run_id}.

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

-- ==== Land ==================================================================

-- Read the source as text, so that it is judged like a file.
SELECT *
INTO [#insert_new_arrived_${run_id}]
FROM (
  SELECT
    ISNULL(
      CAST(CASE
        WHEN TRY_CAST(FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([id]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([id]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([id]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([id]), 3) AS FLOAT)
          END,
          N'G15',
          N'en-US'
        ) AS FLOAT) = CASE
          WHEN TRY_CONVERT(NVARCHAR(40), ([id]), 3) LIKE N'%[0-9]e[-+][0-9]%'
          AND LEN(TRY_CONVERT(NVARCHAR(40), ([id]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([id]), 2)) + 1
          THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([id]), 3) AS FLOAT)
        END
        THEN FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([id]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([id]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([id]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([id]), 3) AS FLOAT)
          END,
          N'G15',
          N'en-US'
        )
        WHEN TRY_CAST(FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([id]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([id]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([id]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([id]), 3) AS FLOAT)
          END,
          N'G16',
          N'en-US'
        ) AS FLOAT) = CASE
          WHEN TRY_CONVERT(NVARCHAR(40), ([id]), 3) LIKE N'%[0-9]e[-+][0-9]%'
          AND LEN(TRY_CONVERT(NVARCHAR(40), ([id]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([id]), 2)) + 1
          THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([id]), 3) AS FLOAT)
        END
        THEN FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([id]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([id]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([id]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([id]), 3) AS FLOAT)
          END,
          N'G16',
          N'en-US'
        )
        ELSE FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([id]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([id]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([id]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([id]), 3) AS FLOAT)
          END,
          N'G17',
          N'en-US'
        )
      END AS NVARCHAR(MAX)),
      CONVERT(NVARCHAR(MAX), ([id]), 126)
    ) AS [id__text],
    ISNULL(
      CAST(CASE
        WHEN TRY_CAST(FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([kind]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([kind]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([kind]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([kind]), 3) AS FLOAT)
          END,
          N'G15',
          N'en-US'
        ) AS FLOAT) = CASE
          WHEN TRY_CONVERT(NVARCHAR(40), ([kind]), 3) LIKE N'%[0-9]e[-+][0-9]%'
          AND LEN(TRY_CONVERT(NVARCHAR(40), ([kind]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([kind]), 2)) + 1
          THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([kind]), 3) AS FLOAT)
        END
        THEN FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([kind]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([kind]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([kind]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([kind]), 3) AS FLOAT)
          END,
          N'G15',
          N'en-US'
        )
        WHEN TRY_CAST(FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([kind]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([kind]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([kind]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([kind]), 3) AS FLOAT)
          END,
          N'G16',
          N'en-US'
        ) AS FLOAT) = CASE
          WHEN TRY_CONVERT(NVARCHAR(40), ([kind]), 3) LIKE N'%[0-9]e[-+][0-9]%'
          AND LEN(TRY_CONVERT(NVARCHAR(40), ([kind]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([kind]), 2)) + 1
          THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([kind]), 3) AS FLOAT)
        END
        THEN FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([kind]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([kind]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([kind]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([kind]), 3) AS FLOAT)
          END,
          N'G16',
          N'en-US'
        )
        ELSE FORMAT(
          CASE
            WHEN TRY_CONVERT(NVARCHAR(40), ([kind]), 3) LIKE N'%[0-9]e[-+][0-9]%'
            AND LEN(TRY_CONVERT(NVARCHAR(40), ([kind]), 3)) = LEN(TRY_CONVERT(NVARCHAR(40), ([kind]), 2)) + 1
            THEN TRY_CAST(TRY_CONVERT(NVARCHAR(40), ([kind]), 3) AS FLOAT)
          END,
          N'G17',
          N'en-US'
        )
      END AS NVARCHAR(MAX)),
      CONVERT(NVARCHAR(MAX), ([kind]), 126)
    ) AS [kind__text],
    CASE
      WHEN CASE
        WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
        THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
      END NOT LIKE N'%[^-+.0-9Ee]%'
      AND CASE
        WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
        THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
      END NOT LIKE N'%[^Ee][-+]%'
      AND CASE
        WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
        THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
      END NOT LIKE N'%[.Ee]%.%'
      AND CASE
        WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
        THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
      END NOT LIKE N'%[Ee]%[Ee]%'
      AND CASE
        WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
        THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
      END LIKE N'%[0-9]%'
      AND (
        CASE
          WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
          THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
        END NOT LIKE N'%[Ee]%'
        OR CASE
          WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
          THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
        END LIKE N'%[0-9]%[Ee]%[0-9]'
      )
      AND CASE
        WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
        THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
      END NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
      THEN TRY_CAST(CASE
        WHEN CASE
          WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
          THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
        END LIKE N'-%'
        THEN N'-'
        ELSE N''
      END + CASE
        WHEN LEN(
          REPLACE(
            REPLACE(
              REPLACE(
                REPLACE(
                  LEFT(
                    CASE
                      WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
                      THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
                    END,
                    PATINDEX(
                      N'%[Ee]%',
                      CASE
                        WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
                        THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
                      END + N'E'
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
        ) = 0
        THEN N'0'
        ELSE REPLACE(
          TRIM(
            REPLACE(
              REPLACE(
                REPLACE(
                  REPLACE(
                    LEFT(
                      CASE
                        WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
                        THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
                      END,
                      PATINDEX(
                        N'%[Ee]%',
                        CASE
                          WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
                          THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
                        END + N'E'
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
        ) + REPLICATE(
          N'0',
          PATINDEX(
            N'%.%',
            REPLACE(
              REPLACE(
                LEFT(
                  CASE
                    WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
                    THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
                  END,
                  PATINDEX(
                    N'%[Ee]%',
                    CASE
                      WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
                      THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
                    END + N'E'
                  ) - 1
                ),
                N'-',
                N''
              ),
              N'+',
              N''
            ) + N'.'
          ) - 1 + ISNULL(
            TRY_CAST(SUBSTRING(
              SUBSTRING(
                CASE
                  WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
                  THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
                END,
                PATINDEX(
                  N'%[Ee]%',
                  CASE
                    WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
                    THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
                  END + N'E'
                ),
                5
              ),
              2,
              4
            ) AS INT),
            0
          ) - LEN(
            REPLACE(
              REPLACE(
                REPLACE(
                  REPLACE(
                    LEFT(
                      CASE
                        WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
                        THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
                      END,
                      PATINDEX(
                        N'%[Ee]%',
                        CASE
                          WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
                          THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
                        END + N'E'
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
          )
        )
      END AS BIGINT)
    END AS [_watermark]
  FROM [raw].[events]
  WHERE
    N'${watermark}' IS NULL
    OR CASE
      WHEN CASE
        WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
        THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
      END NOT LIKE N'%[^-+.0-9Ee]%'
      AND CASE
        WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
        THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
      END NOT LIKE N'%[^Ee][-+]%'
      AND CASE
        WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
        THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
      END NOT LIKE N'%[.Ee]%.%'
      AND CASE
        WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
        THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
      END NOT LIKE N'%[Ee]%[Ee]%'
      AND CASE
        WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
        THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
      END LIKE N'%[0-9]%'
      AND (
        CASE
          WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
          THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
        END NOT LIKE N'%[Ee]%'
        OR CASE
          WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
          THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
        END LIKE N'%[0-9]%[Ee]%[0-9]'
      )
      AND CASE
        WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
        THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
      END NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
      THEN TRY_CAST(CASE
        WHEN CASE
          WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
          THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
        END LIKE N'-%'
        THEN N'-'
        ELSE N''
      END + CASE
        WHEN LEN(
          REPLACE(
            REPLACE(
              REPLACE(
                REPLACE(
                  LEFT(
                    CASE
                      WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
                      THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
                    END,
                    PATINDEX(
                      N'%[Ee]%',
                      CASE
                        WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
                        THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
                      END + N'E'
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
        ) = 0
        THEN N'0'
        ELSE REPLACE(
          TRIM(
            REPLACE(
              REPLACE(
                REPLACE(
                  REPLACE(
                    LEFT(
                      CASE
                        WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
                        THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
                      END,
                      PATINDEX(
                        N'%[Ee]%',
                        CASE
                          WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
                          THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
                        END + N'E'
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
        ) + REPLICATE(
          N'0',
          PATINDEX(
            N'%.%',
            REPLACE(
              REPLACE(
                LEFT(
                  CASE
                    WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
                    THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
                  END,
                  PATINDEX(
                    N'%[Ee]%',
                    CASE
                      WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
                      THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
                    END + N'E'
                  ) - 1
                ),
                N'-',
                N''
              ),
              N'+',
              N''
            ) + N'.'
          ) - 1 + ISNULL(
            TRY_CAST(SUBSTRING(
              SUBSTRING(
                CASE
                  WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
                  THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
                END,
                PATINDEX(
                  N'%[Ee]%',
                  CASE
                    WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
                    THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
                  END + N'E'
                ),
                5
              ),
              2,
              4
            ) AS INT),
            0
          ) - LEN(
            REPLACE(
              REPLACE(
                REPLACE(
                  REPLACE(
                    LEFT(
                      CASE
                        WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
                        THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
                      END,
                      PATINDEX(
                        N'%[Ee]%',
                        CASE
                          WHEN DATALENGTH(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END) <= 4000
                          THEN CAST(CASE WHEN LEN([id]) > 0 THEN TRIM([id]) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
                        END + N'E'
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
          )
        )
      END AS BIGINT)
    END >= CAST(N'${watermark}' AS BIGINT)
) AS work_rows;

-- Pass over the rows that were read before.
WITH
-- The rows at the last run's watermark.
ties AS (
  SELECT
    *,
    CONVERT(
      NVARCHAR(64),
      HASHBYTES(N'SHA2_256', COALESCE(CONVERT(NVARCHAR(64), HASHBYTES(N'SHA2_256', [kind__text]), 2), N'null')),
      2
    ) AS [_fingerprint]
  FROM [#insert_new_arrived_${run_id}]
  WHERE
    [_watermark] = CAST(N'${watermark}' AS BIGINT)
),
-- Equal rows are told apart by number.
copies AS (
  SELECT
    *,
    ROW_NUMBER() OVER (PARTITION BY [_fingerprint] ORDER BY [_fingerprint]) AS [_copy]
  FROM ties
),
-- The last run read these.
remembered AS (
  SELECT
    [fingerprint],
    MAX([copies]) AS [copies]
  FROM [_loadstone].[boundary]
  WHERE
    [project] = N'site'
    AND [job] = N'insert_new'
    AND [table_name] = N'shop.events'
    AND [version] = N'${last_version}'
  GROUP BY
    [fingerprint]
)
SELECT *
INTO [#insert_new_landed_${run_id}]
FROM (
  SELECT
    [id__text],
    [kind__text],
    [_watermark]
  FROM [#insert_new_arrived_${run_id}]
  WHERE
    N'${watermark}' IS NULL OR [_watermark] > CAST(N'${watermark}' AS BIGINT)
  UNION ALL
  SELECT
    [id__text],
    [kind__text],
    [_watermark]
  FROM copies
  LEFT JOIN remembered ON [_fingerprint] COLLATE Latin1_General_100_BIN2 = remembered.[fingerprint] COLLATE Latin1_General_100_BIN2
    AND DATALENGTH([_fingerprint]) = DATALENGTH(remembered.[fingerprint])
  WHERE
    [_copy] > COALESCE(remembered.[copies], 0) AND N'${reads_ties}' = 1
) AS work_rows;

-- ==== Judge =================================================================

-- Convert and check every row.
WITH
-- Drop the spaces and digit groups that conversions ignore.
tidied AS (
  SELECT
    *,
    CASE WHEN LEN([id__text]) > 0 THEN TRIM([id__text]) END AS [id__trimmed]
  FROM [#insert_new_landed_${run_id}]
),
-- Values that `converted` reads more than once.
before_converted_1 AS (
  SELECT
    *,
    CASE
      WHEN DATALENGTH([id__trimmed]) <= 4000
      THEN CAST([id__trimmed] AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
    END AS [id__short]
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
    ) AS [id__exponent]
  FROM before_converted_1
),
-- Values that `converted` reads more than once.
before_converted_3 AS (
  SELECT
    *,
    REPLACE(REPLACE([id__mantissa], N'.', N''), N'0', N' ') AS [id__spaced]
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
    END AS [id__scaled]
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
    CAST(CASE WHEN LEN([kind__text] COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 10 THEN [kind__text] END AS NVARCHAR(20)) AS [kind]
  FROM before_converted_4
),
-- List every failure of each row.
checked AS (
  SELECT
    *,
    NULLIF(
      CONCAT_WS(
        CAST(N', ' AS NVARCHAR(MAX)),
        CASE
          WHEN [id__trimmed] IS NOT NULL AND [id] IS NULL
          THEN N'{"column": "id", "rule": "type", "message": "not a whole number that fits bigint"}'
        END,
        CASE
          WHEN [kind__text] IS NOT NULL AND [kind] IS NULL
          THEN N'{"column": "kind", "rule": "length", "message": "longer than 10 characters"}'
        END,
        CASE
          WHEN [id__trimmed] IS NULL
          THEN N'{"column": "id", "rule": "required", "message": "is empty, and a key cannot be"}'
        END
      ),
      N''
    ) AS [_failures]
  FROM converted
),
-- Count the good rows that share each key.
keyed AS (
  SELECT
    *,
    COUNT_BIG(CASE WHEN [_failures] IS NULL THEN 1 END) OVER (PARTITION BY [id]) AS [_key_copies]
  FROM checked
),
-- Reject every copy of a key.
deduplicated AS (
  SELECT
    *,
    CASE
      WHEN [_key_copies] > 1 AND [_failures] IS NULL
      THEN N'{"column": null, "rule": "duplicate_key", "message": "another row has the same key (id); set target.order_by"}'
    END AS [_duplicates]
  FROM keyed
),
-- A row with failures goes to the reject table.
verdicts AS (
  SELECT
    *,
    N'[' + NULLIF(CONCAT_WS(CAST(N', ' AS NVARCHAR(MAX)), [_failures], [_duplicates]), N'') + N']' AS [_errors]
  FROM deduplicated
)
SELECT *
INTO [#insert_new_judged_${run_id}]
FROM (
  SELECT
    [_watermark],
    [id],
    [kind],
    [_errors],
    CASE WHEN [_errors] IS NOT NULL THEN [id__text] END AS [id__text],
    CASE WHEN [_errors] IS NOT NULL THEN [kind__text] END AS [kind__text]
  FROM verdicts
) AS work_rows;

-- ==== Count =================================================================

-- A run warns where rows at the watermark have changed.
SELECT
  (SELECT
    COUNT_BIG(*)
  FROM [#insert_new_arrived_${run_id}]
  WHERE
    [_watermark] = CAST(N'${watermark}' AS BIGINT)) AS [ties],
  (SELECT
    COUNT_BIG(*)
  FROM [#insert_new_landed_${run_id}]
  WHERE
    [_watermark] = CAST(N'${watermark}' AS BIGINT)) AS [unread],
  (SELECT
    SUM([copies])
  FROM (
    SELECT
      [fingerprint],
      MAX([copies]) AS [copies]
    FROM [_loadstone].[boundary]
    WHERE
      [project] = N'site'
      AND [job] = N'insert_new'
      AND [table_name] = N'shop.events'
      AND [version] = N'${last_version}'
    GROUP BY
      [fingerprint]
  ) AS remembered) AS [remembered];

-- Each of these records must be accounted for.
SELECT
  COUNT_BIG(*) AS [records]
FROM [#insert_new_landed_${run_id}];

-- These must add up to the reader's count; the thresholds are held to them.
SELECT
  COUNT_BIG(*) AS [read],
  COUNT_BIG(CASE WHEN [_errors] IS NULL THEN 1 END) AS [accepted],
  COUNT_BIG(CASE WHEN [_errors] IS NOT NULL THEN 1 END) AS [rejected],
  CAST(MAX([_watermark]) AS NVARCHAR(MAX)) AS [watermark]
FROM [#insert_new_judged_${run_id}];

-- ==== Prepare ===============================================================

INSERT INTO [_loadstone].[targets] ([table_name], [version], [cleared_version])
SELECT N'shop.events', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM [_loadstone].[targets] WHERE [table_name] = N'shop.events');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE [_loadstone].[targets] SET [cleared_version] = [version]
WHERE [table_name] = N'shop.events' AND [version] = N'${version}';

IF SCHEMA_ID(N'shop') IS NULL EXEC(N'CREATE SCHEMA [shop]');

-- The target, from the effective schema.
IF OBJECT_ID(N'[shop].[events]') IS NULL
CREATE TABLE [shop].[events] (
  [id] BIGINT NULL,
  [kind] NVARCHAR(20) NULL CONSTRAINT [loadstone_varchar_346b5302bafa_${run_id}] DEFAULT NULL
);

INSERT INTO [_loadstone].[targets] ([table_name], [version], [cleared_version])
SELECT N'archive.events', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM [_loadstone].[targets] WHERE [table_name] = N'archive.events');

-- Only where the target is created or fully refreshed: clear its record.
UPDATE [_loadstone].[targets] SET [cleared_version] = [version]
WHERE [table_name] = N'archive.events' AND [version] = N'${version}';

IF SCHEMA_ID(N'archive') IS NULL EXEC(N'CREATE SCHEMA [archive]');

-- The target, from the effective schema.
IF OBJECT_ID(N'[archive].[events]') IS NULL
CREATE TABLE [archive].[events] (
  [id] BIGINT NULL,
  [kind] NVARCHAR(20) NULL CONSTRAINT [loadstone_varchar_bc01f75b1211_${run_id}] DEFAULT NULL
);

-- Bad rows of every run, as text, with their place and reasons.
IF OBJECT_ID(N'[shop].[events_rejects]') IS NULL
CREATE TABLE [shop].[events_rejects] (
  [id] NVARCHAR(MAX) NULL,
  [kind] NVARCHAR(MAX) NULL,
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
WHERE [table_name] = N'shop.events' AND [version] = N'${version}';

-- Changes no row if another run has committed since this one began; then this one rolls back.
UPDATE [_loadstone].[targets] SET [version] = [version] + 1
WHERE [table_name] = N'archive.events' AND [version] = N'${version}';

-- Keep each rejected or flagged row.
INSERT INTO [shop].[events_rejects] (
  [id], [kind], [_run_id], [_job], [_errors]
)
SELECT
  [id__text],
  [kind__text],
  N'${run_id}',
  N'insert_new',
  [_errors]
FROM [#insert_new_judged_${run_id}]
WHERE
  [_errors] IS NOT NULL;

-- The rows to write. The other good rows are superseded.
SELECT
  COUNT_BIG(*) AS [loaded]
FROM [#insert_new_judged_${run_id}] AS source
WHERE
  source.[_errors] IS NULL
  AND NOT EXISTS(
    SELECT
      1
    FROM [shop].[events] AS target
    WHERE
      target.[id] = source.[id]
  );

-- Add the keys that the target lacks.
INSERT INTO [shop].[events] (
  [id], [kind]
)
SELECT
  source.[id],
  source.[kind]
FROM [#insert_new_judged_${run_id}] AS source
WHERE
  source.[_errors] IS NULL
  AND NOT EXISTS(
    SELECT
      1
    FROM [shop].[events] AS target
    WHERE
      target.[id] = source.[id]
  );

-- The rows to write. The other good rows are superseded.
SELECT
  COUNT_BIG(*) AS [loaded]
FROM [#insert_new_judged_${run_id}] AS source
WHERE
  source.[_errors] IS NULL
  AND NOT EXISTS(
    SELECT
      1
    FROM [archive].[events] AS target
    WHERE
      target.[id] = source.[id]
  );

-- Add the keys that the target lacks.
INSERT INTO [archive].[events] (
  [id], [kind]
)
SELECT
  source.[id],
  source.[kind]
FROM [#insert_new_judged_${run_id}] AS source
WHERE
  source.[_errors] IS NULL
  AND NOT EXISTS(
    SELECT
      1
    FROM [archive].[events] AS target
    WHERE
      target.[id] = source.[id]
  );

-- ==== Record and commit =====================================================

-- Remember the rows at the new watermark. Where it has not moved, an append forgets none.
INSERT INTO [_loadstone].[boundary] (
  [project], [job], [table_name], [version], [run_id], [fingerprint], [copies]
)
SELECT
  N'site',
  N'insert_new',
  N'shop.events',
  N'${new_version}',
  N'${run_id}',
  [_fingerprint],
  COUNT_BIG(*)
FROM (
  SELECT
    CONVERT(
      NVARCHAR(64),
      HASHBYTES(N'SHA2_256', COALESCE(CONVERT(NVARCHAR(64), HASHBYTES(N'SHA2_256', [kind__text]), 2), N'null')),
      2
    ) AS [_fingerprint]
  FROM [#insert_new_arrived_${run_id}]
  WHERE
    [_watermark] = (SELECT
      MAX([_watermark])
    FROM [#insert_new_arrived_${run_id}])
) AS ties
GROUP BY
  [_fingerprint]
UNION ALL
SELECT
  N'site',
  N'insert_new',
  N'shop.events',
  N'${new_version}',
  N'${run_id}',
  [fingerprint],
  [copies]
FROM (
  SELECT
    [fingerprint],
    MAX([copies]) AS [copies]
  FROM [_loadstone].[boundary]
  WHERE
    [project] = N'site'
    AND [job] = N'insert_new'
    AND [table_name] = N'shop.events'
    AND [version] = N'${kept_version}'
  GROUP BY
    [fingerprint]
) AS remembered;

DELETE FROM [_loadstone].[boundary]
WHERE [project] = N'site'
  AND [job] = N'insert_new'
  AND [table_name] = N'shop.events'
  AND [version] < N'${new_version}';

-- Record what the next run must know.
INSERT INTO [_loadstone].[loads] (
  [project], [job], [table_name], [version], [run_id], [job_hash], [watermark_column], [watermark],
  [column_paths], [rules_hash], [total_files], [total_rows], [boundary_columns]
)
SELECT
  N'site', N'insert_new', N'shop.events', N'${new_version}', N'${run_id}', N'${job_hash}',
  N'${watermark_column}', N'${watermark}', N'${column_paths}', N'${rules_hash}', N'${total_files}',
  N'${total_rows}', N'${boundary_columns}';

-- Record what the next run must know.
INSERT INTO [_loadstone].[loads] (
  [project], [job], [table_name], [version], [run_id], [job_hash], [watermark_column], [watermark],
  [column_paths], [rules_hash], [total_files], [total_rows], [boundary_columns]
)
SELECT
  N'site', N'insert_new', N'archive.events', N'${new_version}', N'${run_id}', N'${job_hash}',
  N'${watermark_column}', N'${watermark}', N'${column_paths}', N'${rules_hash}', N'${total_files}',
  N'${total_rows}', N'${boundary_columns}';

-- Record this run.
INSERT INTO [_loadstone].[runs] (
  [run_id], [project], [job], [status], [started_at], [seconds], [read], [loaded], [rejected],
  [filtered], [superseded], [withheld], [nulled], [flagged], [message], [reject_table],
  [reject_format], [made_rejects]
)
SELECT
  N'${run_id}', N'site', N'insert_new', N'${status}', CAST(N'${started_at}' AS DATETIME2(6)),
  N'${seconds}', N'${read}', N'${loaded}', N'${rejected}', N'${filtered}', N'${superseded}',
  N'${withheld}', N'${nulled}', N'${flagged}', N'${message}', N'shop.events_rejects', 1,
  N'${made_rejects}';

COMMIT;

-- ==== Clean up ==============================================================

IF OBJECT_ID(N'tempdb..[#insert_new_judged_${run_id}]') IS NOT NULL DROP TABLE [#insert_new_judged_${run_id}];

IF OBJECT_ID(N'tempdb..[#insert_new_landed_${run_id}]') IS NOT NULL DROP TABLE [#insert_new_landed_${run_id}];

IF OBJECT_ID(N'tempdb..[#insert_new_arrived_${run_id}]') IS NOT NULL DROP TABLE [#insert_new_arrived_${run_id}];
