-- _loadstone, for synapse. Compiled by Loadstone from the jobs beside it.
-- What is the same in every job: the ledger, the functions, and the steps that a job names.
-- ${job} and ${project} name the job, ${table} its target, and ${rejects} its reject table.
-- ${work} is how the names of its work tables begin.
-- A line with ${column} stands once for each text that the job reads, such as id__text.
-- A run fills in the placeholders, such as ${run_id}.
-- A run expands each call, as T-SQL has no temporary functions: see compile --expand.

-- Step ledger.
IF SCHEMA_ID(N'_loadstone') IS NULL EXEC(N'CREATE SCHEMA _loadstone');

IF OBJECT_ID(N'_loadstone.column_types') IS NULL
CREATE TABLE _loadstone.column_types (
  table_name NVARCHAR(400) COLLATE Latin1_General_100_BIN2 NOT NULL,
  column_name NVARCHAR(256) COLLATE Latin1_General_100_BIN2 NOT NULL,
  type NVARCHAR(40) COLLATE Latin1_General_100_BIN2 NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

IF OBJECT_ID(N'_loadstone.targets') IS NULL
CREATE TABLE _loadstone.targets (
  table_name NVARCHAR(400) COLLATE Latin1_General_100_BIN2 NOT NULL, version BIGINT NOT NULL,
  cleared_version BIGINT NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

IF OBJECT_ID(N'_loadstone.loads') IS NULL
CREATE TABLE _loadstone.loads (
  project NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NOT NULL,
  job NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NOT NULL,
  table_name NVARCHAR(400) COLLATE Latin1_General_100_BIN2 NOT NULL, version BIGINT NOT NULL,
  run_id NVARCHAR(40) COLLATE Latin1_General_100_BIN2 NOT NULL,
  job_hash NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  watermark_column NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  watermark NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL,
  column_paths NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL,
  rules_hash NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, total_files BIGINT NULL,
  total_rows BIGINT NULL, boundary_columns NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL,
  effect NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, has_provenance INT NULL,
  undoes BIGINT NULL, read_in BIGINT NULL, newest_file BIGINT NULL,
  reject_layout NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL,
  kept_by NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

IF OBJECT_ID(N'_loadstone.files') IS NULL
CREATE TABLE _loadstone.files (
  project NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NOT NULL,
  job NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NOT NULL,
  table_name NVARCHAR(400) COLLATE Latin1_General_100_BIN2 NOT NULL, version BIGINT NOT NULL,
  run_id NVARCHAR(40) COLLATE Latin1_General_100_BIN2 NOT NULL,
  path NVARCHAR(4000) COLLATE Latin1_General_100_BIN2 NOT NULL,
  content_hash NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  stamp NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  location NVARCHAR(4000) COLLATE Latin1_General_100_BIN2 NULL,
  loaded_as NVARCHAR(4000) COLLATE Latin1_General_100_BIN2 NULL, loaded_in BIGINT NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

IF OBJECT_ID(N'_loadstone.runs') IS NULL
CREATE TABLE _loadstone.runs (
  run_id NVARCHAR(40) COLLATE Latin1_General_100_BIN2 NOT NULL,
  project NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NOT NULL,
  job NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NOT NULL,
  status NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, started_at DATETIME2(6) NULL,
  seconds FLOAT NULL, [read] BIGINT NULL, loaded BIGINT NULL, rejected BIGINT NULL,
  filtered BIGINT NULL, superseded BIGINT NULL, withheld BIGINT NULL, nulled BIGINT NULL,
  flagged BIGINT NULL, message NVARCHAR(4000) COLLATE Latin1_General_100_BIN2 NULL,
  reject_table NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, reject_format INT NULL,
  made_rejects INT NULL, command NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL,
  deleted BIGINT NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

IF OBJECT_ID(N'_loadstone.boundary') IS NULL
CREATE TABLE _loadstone.boundary (
  project NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NOT NULL,
  job NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NOT NULL,
  table_name NVARCHAR(400) COLLATE Latin1_General_100_BIN2 NOT NULL, version BIGINT NOT NULL,
  run_id NVARCHAR(40) COLLATE Latin1_General_100_BIN2 NOT NULL,
  fingerprint NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NULL, copies BIGINT NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

IF OBJECT_ID(N'_loadstone.post_sql') IS NULL
CREATE TABLE _loadstone.post_sql (
  project NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NOT NULL,
  job NVARCHAR(800) COLLATE Latin1_General_100_BIN2 NOT NULL,
  table_name NVARCHAR(400) COLLATE Latin1_General_100_BIN2 NOT NULL, version BIGINT NOT NULL,
  run_id NVARCHAR(40) COLLATE Latin1_General_100_BIN2 NOT NULL,
  vars NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL, attempt INT NULL,
  done NVARCHAR(MAX) COLLATE Latin1_General_100_BIN2 NULL,
  message NVARCHAR(4000) COLLATE Latin1_General_100_BIN2 NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

IF OBJECT_ID(N'_loadstone.format') IS NULL
CREATE TABLE _loadstone.format (
  version INT NOT NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

INSERT INTO _loadstone.format (version)
SELECT 2
WHERE NOT EXISTS (SELECT 1 FROM _loadstone.format);
GO

-- Function as_bigint. Text as bigint. NULL where it is none, or would change.
CREATE FUNCTION _loadstone.as_bigint(@value NVARCHAR(MAX))
RETURNS BIGINT AS
BEGIN
  DECLARE @short NVARCHAR(MAX) = CASE
    WHEN DATALENGTH(@value) <= 4000
    THEN CAST(@value AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
  END;
  DECLARE @mantissa NVARCHAR(MAX) = REPLACE(
    REPLACE(
      LEFT(
        @short COLLATE Latin1_General_100_BIN2,
        PATINDEX(N'%[Ee]%', @short COLLATE Latin1_General_100_BIN2 + N'E') - 1
      ),
      N'-',
      N''
    ),
    N'+',
    N''
  );
  DECLARE @exponent INT = ISNULL(
    TRY_CAST(SUBSTRING(
      SUBSTRING(
        @short COLLATE Latin1_General_100_BIN2,
        PATINDEX(N'%[Ee]%', @short COLLATE Latin1_General_100_BIN2 + N'E'),
        5
      ),
      2,
      4
    ) AS INT),
    0
  );
  DECLARE @spaced NVARCHAR(MAX) = REPLACE(REPLACE(@mantissa COLLATE Latin1_General_100_BIN2, N'.', N''), N'0', N' ');
  DECLARE @scaled NVARCHAR(MAX) = CASE
    WHEN LEN(@spaced COLLATE Latin1_General_100_BIN2) = 0
    THEN N'0'
    ELSE REPLACE(TRIM(@spaced COLLATE Latin1_General_100_BIN2), N' ', N'0') + REPLICATE(
      N'0',
      PATINDEX(N'%.%', @mantissa COLLATE Latin1_General_100_BIN2 + N'.') - 1
        + @exponent - LEN(@spaced COLLATE Latin1_General_100_BIN2)
    )
  END;
  RETURN CASE
    WHEN @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[^-+.0-9Ee]%'
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[^Ee][-+]%'
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[.Ee]%.%'
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[Ee]%[Ee]%'
    AND @short COLLATE Latin1_General_100_BIN2 LIKE N'%[0-9]%'
    AND (
      @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[Ee]%'
      OR @short COLLATE Latin1_General_100_BIN2 LIKE N'%[0-9]%[Ee]%[0-9]'
    )
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
    THEN TRY_CAST(CASE WHEN @short COLLATE Latin1_General_100_BIN2 LIKE N'-%' THEN N'-'
      ELSE N'' END + @scaled COLLATE Latin1_General_100_BIN2 AS BIGINT)
  END;
END;
GO

-- Function as_date. Text as date. NULL where it is none, or would change.
CREATE FUNCTION _loadstone.as_date(@value NVARCHAR(MAX))
RETURNS DATE AS
BEGIN
  DECLARE @short NVARCHAR(MAX) = CASE
    WHEN DATALENGTH(@value) <= 4000
    THEN CAST(@value AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
  END;
  DECLARE @clock NVARCHAR(MAX) = CASE
    WHEN @short COLLATE Latin1_General_100_BIN2 LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]'
    THEN N'00:00'
    WHEN @short COLLATE Latin1_General_100_BIN2 LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9][T ]%'
    THEN SUBSTRING(@short COLLATE Latin1_General_100_BIN2, 12, 2000)
  END;
  RETURN CASE
    WHEN (
      @clock COLLATE Latin1_General_100_BIN2 LIKE N'[0-2][0-9]:[0-5][0-9]'
      OR @clock COLLATE Latin1_General_100_BIN2 LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9]'
      OR (
        @clock COLLATE Latin1_General_100_BIN2 LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9].[0-9]%'
        AND @clock COLLATE Latin1_General_100_BIN2 NOT LIKE N'%.%[^0-9]%'
        AND PATINDEX(N'%[^0]%', SUBSTRING(@clock COLLATE Latin1_General_100_BIN2, 16, 2000)) = 0
      )
    )
    AND @clock COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[1-9]%'
    THEN TRY_CAST(LEFT(@short COLLATE Latin1_General_100_BIN2, 10) AS DATE)
  END;
END;
GO

-- Function as_date_d_m_y. Text as date, in the format %d/%m/%Y. NULL where it is none, or would change.
CREATE FUNCTION _loadstone.as_date_d_m_y(@value NVARCHAR(MAX))
RETURNS DATE AS
BEGIN
  DECLARE @short NVARCHAR(MAX) = CASE
    WHEN DATALENGTH(@value) <= 4000
    THEN CAST(@value AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
  END;
  DECLARE @day NVARCHAR(MAX) = LEFT(
    @short COLLATE Latin1_General_100_BIN2,
    PATINDEX(N'%[^0-9]%', @short COLLATE Latin1_General_100_BIN2 + N'.') - 1
  );
  DECLARE @after_day NVARCHAR(MAX) = SUBSTRING(
    @short COLLATE Latin1_General_100_BIN2,
    PATINDEX(N'%[^0-9]%', @short COLLATE Latin1_General_100_BIN2 + N'.') - 1 + 1,
    2000
  );
  DECLARE @month NVARCHAR(MAX) = LEFT(
    SUBSTRING(@after_day COLLATE Latin1_General_100_BIN2, 2, 2000),
    PATINDEX(N'%[^0-9]%', SUBSTRING(@after_day COLLATE Latin1_General_100_BIN2, 2, 2000) + N'.') - 1
  );
  DECLARE @after_month NVARCHAR(MAX) = SUBSTRING(
    SUBSTRING(@after_day COLLATE Latin1_General_100_BIN2, 2, 2000),
    PATINDEX(N'%[^0-9]%', SUBSTRING(@after_day COLLATE Latin1_General_100_BIN2, 2, 2000) + N'.') - 1 + 1,
    2000
  );
  RETURN CASE
    WHEN @short COLLATE Latin1_General_100_BIN2 LIKE N'[0-9]%'
    AND LEN(@day COLLATE Latin1_General_100_BIN2) <= 2
    AND @after_day COLLATE Latin1_General_100_BIN2 LIKE N'/[0-9]%'
    AND LEN(@month COLLATE Latin1_General_100_BIN2) <= 2
    AND @after_month COLLATE Latin1_General_100_BIN2 LIKE N'/[0-9][0-9][0-9][0-9]'
    THEN TRY_CAST(SUBSTRING(@after_month COLLATE Latin1_General_100_BIN2, 2, 4) + N'-'
      + RIGHT(N'0' + @month COLLATE Latin1_General_100_BIN2, 2) + N'-'
      + RIGHT(N'0' + @day COLLATE Latin1_General_100_BIN2, 2) AS DATE)
  END;
END;
GO

-- Function as_date_y_m_d_packed. Text as date, in the format %Y%m%d. NULL where it is none, or would change.
CREATE FUNCTION _loadstone.as_date_y_m_d_packed(@value NVARCHAR(MAX))
RETURNS DATE AS
BEGIN
  DECLARE @short NVARCHAR(MAX) = CASE
    WHEN DATALENGTH(@value) <= 4000
    THEN CAST(@value AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
  END;
  RETURN CASE
    WHEN @short COLLATE Latin1_General_100_BIN2 LIKE N'[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]'
    THEN TRY_CAST(SUBSTRING(@short COLLATE Latin1_General_100_BIN2, 1, 4) + N'-'
      + RIGHT(N'0' + SUBSTRING(@short COLLATE Latin1_General_100_BIN2, 5, 2), 2) + N'-'
      + RIGHT(N'0' + SUBSTRING(@short COLLATE Latin1_General_100_BIN2, 7, 2), 2) AS DATE)
  END;
END;
GO

-- Function as_decimal_10_2. Text as decimal(10,2). NULL where it is none, or would change.
CREATE FUNCTION _loadstone.as_decimal_10_2(@value NVARCHAR(MAX))
RETURNS DECIMAL(10, 2) AS
BEGIN
  DECLARE @short NVARCHAR(MAX) = CASE
    WHEN DATALENGTH(@value) <= 4000
    THEN CAST(@value AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
  END;
  DECLARE @mantissa NVARCHAR(MAX) = REPLACE(
    REPLACE(
      LEFT(
        @short COLLATE Latin1_General_100_BIN2,
        PATINDEX(N'%[Ee]%', @short COLLATE Latin1_General_100_BIN2 + N'E') - 1
      ),
      N'-',
      N''
    ),
    N'+',
    N''
  );
  DECLARE @exponent INT = ISNULL(
    TRY_CAST(SUBSTRING(
      SUBSTRING(
        @short COLLATE Latin1_General_100_BIN2,
        PATINDEX(N'%[Ee]%', @short COLLATE Latin1_General_100_BIN2 + N'E'),
        5
      ),
      2,
      4
    ) AS INT),
    0
  );
  DECLARE @spaced NVARCHAR(MAX) = REPLACE(REPLACE(@mantissa COLLATE Latin1_General_100_BIN2, N'.', N''), N'0', N' ');
  DECLARE @scaled NVARCHAR(MAX) = CASE
    WHEN LEN(@spaced COLLATE Latin1_General_100_BIN2) = 0
    THEN N'0'
    ELSE REPLACE(TRIM(@spaced COLLATE Latin1_General_100_BIN2), N' ', N'0') + REPLICATE(
      N'0',
      PATINDEX(N'%.%', @mantissa COLLATE Latin1_General_100_BIN2 + N'.') - 1 + @exponent
        + 2 - LEN(@spaced COLLATE Latin1_General_100_BIN2)
    )
  END;
  RETURN CASE
    WHEN @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[^-+.0-9Ee]%'
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[^Ee][-+]%'
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[.Ee]%.%'
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[Ee]%[Ee]%'
    AND @short COLLATE Latin1_General_100_BIN2 LIKE N'%[0-9]%'
    AND (
      @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[Ee]%'
      OR @short COLLATE Latin1_General_100_BIN2 LIKE N'%[0-9]%[Ee]%[0-9]'
    )
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
    AND LEN(@scaled COLLATE Latin1_General_100_BIN2) <= 10
    THEN TRY_CAST(CASE WHEN @short COLLATE Latin1_General_100_BIN2 LIKE N'-%' THEN N'-'
      ELSE N'' END + STUFF(RIGHT(REPLICATE(N'0', 10) + @scaled COLLATE Latin1_General_100_BIN2, 10), 9, 0,
      N'.') AS DECIMAL(10, 2))
  END;
END;
GO

-- Function as_decimal_12_2. Text as decimal(12,2). NULL where it is none, or would change.
CREATE FUNCTION _loadstone.as_decimal_12_2(@value NVARCHAR(MAX))
RETURNS DECIMAL(12, 2) AS
BEGIN
  DECLARE @short NVARCHAR(MAX) = CASE
    WHEN DATALENGTH(@value) <= 4000
    THEN CAST(@value AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
  END;
  DECLARE @mantissa NVARCHAR(MAX) = REPLACE(
    REPLACE(
      LEFT(
        @short COLLATE Latin1_General_100_BIN2,
        PATINDEX(N'%[Ee]%', @short COLLATE Latin1_General_100_BIN2 + N'E') - 1
      ),
      N'-',
      N''
    ),
    N'+',
    N''
  );
  DECLARE @exponent INT = ISNULL(
    TRY_CAST(SUBSTRING(
      SUBSTRING(
        @short COLLATE Latin1_General_100_BIN2,
        PATINDEX(N'%[Ee]%', @short COLLATE Latin1_General_100_BIN2 + N'E'),
        5
      ),
      2,
      4
    ) AS INT),
    0
  );
  DECLARE @spaced NVARCHAR(MAX) = REPLACE(REPLACE(@mantissa COLLATE Latin1_General_100_BIN2, N'.', N''), N'0', N' ');
  DECLARE @scaled NVARCHAR(MAX) = CASE
    WHEN LEN(@spaced COLLATE Latin1_General_100_BIN2) = 0
    THEN N'0'
    ELSE REPLACE(TRIM(@spaced COLLATE Latin1_General_100_BIN2), N' ', N'0') + REPLICATE(
      N'0',
      PATINDEX(N'%.%', @mantissa COLLATE Latin1_General_100_BIN2 + N'.') - 1 + @exponent
        + 2 - LEN(@spaced COLLATE Latin1_General_100_BIN2)
    )
  END;
  RETURN CASE
    WHEN @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[^-+.0-9Ee]%'
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[^Ee][-+]%'
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[.Ee]%.%'
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[Ee]%[Ee]%'
    AND @short COLLATE Latin1_General_100_BIN2 LIKE N'%[0-9]%'
    AND (
      @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[Ee]%'
      OR @short COLLATE Latin1_General_100_BIN2 LIKE N'%[0-9]%[Ee]%[0-9]'
    )
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
    AND LEN(@scaled COLLATE Latin1_General_100_BIN2) <= 12
    THEN TRY_CAST(CASE WHEN @short COLLATE Latin1_General_100_BIN2 LIKE N'-%' THEN N'-'
      ELSE N'' END + STUFF(RIGHT(REPLICATE(N'0', 12) + @scaled COLLATE Latin1_General_100_BIN2, 12), 11, 0,
      N'.') AS DECIMAL(12, 2))
  END;
END;
GO

-- Function as_decimal_38_12. Text as decimal(38,12). NULL where it is none, or would change.
CREATE FUNCTION _loadstone.as_decimal_38_12(@value NVARCHAR(MAX))
RETURNS DECIMAL(38, 12) AS
BEGIN
  DECLARE @short NVARCHAR(MAX) = CASE
    WHEN DATALENGTH(@value) <= 4000
    THEN CAST(@value AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
  END;
  DECLARE @mantissa NVARCHAR(MAX) = REPLACE(
    REPLACE(
      LEFT(
        @short COLLATE Latin1_General_100_BIN2,
        PATINDEX(N'%[Ee]%', @short COLLATE Latin1_General_100_BIN2 + N'E') - 1
      ),
      N'-',
      N''
    ),
    N'+',
    N''
  );
  DECLARE @exponent INT = ISNULL(
    TRY_CAST(SUBSTRING(
      SUBSTRING(
        @short COLLATE Latin1_General_100_BIN2,
        PATINDEX(N'%[Ee]%', @short COLLATE Latin1_General_100_BIN2 + N'E'),
        5
      ),
      2,
      4
    ) AS INT),
    0
  );
  DECLARE @spaced NVARCHAR(MAX) = REPLACE(REPLACE(@mantissa COLLATE Latin1_General_100_BIN2, N'.', N''), N'0', N' ');
  DECLARE @scaled NVARCHAR(MAX) = CASE
    WHEN LEN(@spaced COLLATE Latin1_General_100_BIN2) = 0
    THEN N'0'
    ELSE REPLACE(TRIM(@spaced COLLATE Latin1_General_100_BIN2), N' ', N'0') + REPLICATE(
      N'0',
      PATINDEX(N'%.%', @mantissa COLLATE Latin1_General_100_BIN2 + N'.') - 1 + @exponent
        + 12 - LEN(@spaced COLLATE Latin1_General_100_BIN2)
    )
  END;
  RETURN CASE
    WHEN @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[^-+.0-9Ee]%'
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[^Ee][-+]%'
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[.Ee]%.%'
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[Ee]%[Ee]%'
    AND @short COLLATE Latin1_General_100_BIN2 LIKE N'%[0-9]%'
    AND (
      @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[Ee]%'
      OR @short COLLATE Latin1_General_100_BIN2 LIKE N'%[0-9]%[Ee]%[0-9]'
    )
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
    AND LEN(@scaled COLLATE Latin1_General_100_BIN2) <= 38
    THEN TRY_CAST(CASE WHEN @short COLLATE Latin1_General_100_BIN2 LIKE N'-%' THEN N'-'
      ELSE N'' END + STUFF(RIGHT(REPLICATE(N'0', 38) + @scaled COLLATE Latin1_General_100_BIN2, 38), 27, 0,
      N'.') AS DECIMAL(38, 12))
  END;
END;
GO

-- Function as_decimal_3_0. Text as decimal(3,0). NULL where it is none, or would change.
CREATE FUNCTION _loadstone.as_decimal_3_0(@value NVARCHAR(MAX))
RETURNS DECIMAL(3, 0) AS
BEGIN
  DECLARE @short NVARCHAR(MAX) = CASE
    WHEN DATALENGTH(@value) <= 4000
    THEN CAST(@value AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
  END;
  DECLARE @mantissa NVARCHAR(MAX) = REPLACE(
    REPLACE(
      LEFT(
        @short COLLATE Latin1_General_100_BIN2,
        PATINDEX(N'%[Ee]%', @short COLLATE Latin1_General_100_BIN2 + N'E') - 1
      ),
      N'-',
      N''
    ),
    N'+',
    N''
  );
  DECLARE @exponent INT = ISNULL(
    TRY_CAST(SUBSTRING(
      SUBSTRING(
        @short COLLATE Latin1_General_100_BIN2,
        PATINDEX(N'%[Ee]%', @short COLLATE Latin1_General_100_BIN2 + N'E'),
        5
      ),
      2,
      4
    ) AS INT),
    0
  );
  DECLARE @spaced NVARCHAR(MAX) = REPLACE(REPLACE(@mantissa COLLATE Latin1_General_100_BIN2, N'.', N''), N'0', N' ');
  DECLARE @scaled NVARCHAR(MAX) = CASE
    WHEN LEN(@spaced COLLATE Latin1_General_100_BIN2) = 0
    THEN N'0'
    ELSE REPLACE(TRIM(@spaced COLLATE Latin1_General_100_BIN2), N' ', N'0') + REPLICATE(
      N'0',
      PATINDEX(N'%.%', @mantissa COLLATE Latin1_General_100_BIN2 + N'.') - 1
        + @exponent - LEN(@spaced COLLATE Latin1_General_100_BIN2)
    )
  END;
  RETURN CASE
    WHEN @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[^-+.0-9Ee]%'
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[^Ee][-+]%'
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[.Ee]%.%'
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[Ee]%[Ee]%'
    AND @short COLLATE Latin1_General_100_BIN2 LIKE N'%[0-9]%'
    AND (
      @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[Ee]%'
      OR @short COLLATE Latin1_General_100_BIN2 LIKE N'%[0-9]%[Ee]%[0-9]'
    )
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
    THEN TRY_CAST(CASE WHEN @short COLLATE Latin1_General_100_BIN2 LIKE N'-%' THEN N'-'
      ELSE N'' END + @scaled COLLATE Latin1_General_100_BIN2 AS DECIMAL(3, 0))
  END;
END;
GO

-- Function as_decimal_4_1. Text as decimal(4,1). NULL where it is none, or would change.
CREATE FUNCTION _loadstone.as_decimal_4_1(@value NVARCHAR(MAX))
RETURNS DECIMAL(4, 1) AS
BEGIN
  DECLARE @short NVARCHAR(MAX) = CASE
    WHEN DATALENGTH(@value) <= 4000
    THEN CAST(@value AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
  END;
  DECLARE @mantissa NVARCHAR(MAX) = REPLACE(
    REPLACE(
      LEFT(
        @short COLLATE Latin1_General_100_BIN2,
        PATINDEX(N'%[Ee]%', @short COLLATE Latin1_General_100_BIN2 + N'E') - 1
      ),
      N'-',
      N''
    ),
    N'+',
    N''
  );
  DECLARE @exponent INT = ISNULL(
    TRY_CAST(SUBSTRING(
      SUBSTRING(
        @short COLLATE Latin1_General_100_BIN2,
        PATINDEX(N'%[Ee]%', @short COLLATE Latin1_General_100_BIN2 + N'E'),
        5
      ),
      2,
      4
    ) AS INT),
    0
  );
  DECLARE @spaced NVARCHAR(MAX) = REPLACE(REPLACE(@mantissa COLLATE Latin1_General_100_BIN2, N'.', N''), N'0', N' ');
  DECLARE @scaled NVARCHAR(MAX) = CASE
    WHEN LEN(@spaced COLLATE Latin1_General_100_BIN2) = 0
    THEN N'0'
    ELSE REPLACE(TRIM(@spaced COLLATE Latin1_General_100_BIN2), N' ', N'0') + REPLICATE(
      N'0',
      PATINDEX(N'%.%', @mantissa COLLATE Latin1_General_100_BIN2 + N'.') - 1 + @exponent
        + 1 - LEN(@spaced COLLATE Latin1_General_100_BIN2)
    )
  END;
  RETURN CASE
    WHEN @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[^-+.0-9Ee]%'
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[^Ee][-+]%'
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[.Ee]%.%'
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[Ee]%[Ee]%'
    AND @short COLLATE Latin1_General_100_BIN2 LIKE N'%[0-9]%'
    AND (
      @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[Ee]%'
      OR @short COLLATE Latin1_General_100_BIN2 LIKE N'%[0-9]%[Ee]%[0-9]'
    )
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
    AND LEN(@scaled COLLATE Latin1_General_100_BIN2) <= 4
    THEN TRY_CAST(CASE WHEN @short COLLATE Latin1_General_100_BIN2 LIKE N'-%' THEN N'-'
      ELSE N'' END + STUFF(RIGHT(REPLICATE(N'0', 4) + @scaled COLLATE Latin1_General_100_BIN2, 4), 4, 0,
      N'.') AS DECIMAL(4, 1))
  END;
END;
GO

-- Function as_double_json_exact. Text as double, from a JSON value, if a double keeps its digits. NULL where it is
--   none, or would change.
CREATE FUNCTION _loadstone.as_double_json_exact(@value NVARCHAR(MAX))
RETURNS FLOAT AS
BEGIN
  DECLARE @short NVARCHAR(MAX) = CASE
    WHEN DATALENGTH(@value) <= 4000
    THEN CAST(@value AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
  END;
  DECLARE @nearest FLOAT = CASE
    WHEN @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[^-+.0-9Ee]%'
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[^Ee][-+]%'
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[.Ee]%.%'
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[Ee]%[Ee]%'
    AND @short COLLATE Latin1_General_100_BIN2 LIKE N'%[0-9]%'
    AND (
      @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[Ee]%'
      OR @short COLLATE Latin1_General_100_BIN2 LIKE N'%[0-9]%[Ee]%[0-9]'
    )
    THEN TRY_CAST(@short COLLATE Latin1_General_100_BIN2 AS FLOAT)
  END;
  DECLARE @digits NVARCHAR(MAX) = REPLACE(
    TRIM(
      REPLACE(
        REPLACE(
          REPLACE(
            REPLACE(
              LEFT(
                @short COLLATE Latin1_General_100_BIN2,
                PATINDEX(N'%[Ee]%', @short COLLATE Latin1_General_100_BIN2 + N'E') - 1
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
  );
  RETURN CASE
    WHEN @nearest IS NOT NULL
    AND (
      (
        LEN(@digits COLLATE Latin1_General_100_BIN2) <= 15
        AND (@nearest <> 0 OR LEN(@digits COLLATE Latin1_General_100_BIN2) = 0)
      )
      OR @digits COLLATE Latin1_General_100_BIN2 IN (
        REPLACE(
          TRIM(
            REPLACE(
              REPLACE(
                REPLACE(
                  REPLACE(
                    LEFT(
                      FORMAT(@nearest, N'G16', N'en-US') COLLATE Latin1_General_100_BIN2,
                      PATINDEX(N'%[Ee]%', FORMAT(@nearest, N'G16', N'en-US') COLLATE Latin1_General_100_BIN2
                        + N'E') - 1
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
                      FORMAT(@nearest, N'G17', N'en-US') COLLATE Latin1_General_100_BIN2,
                      PATINDEX(N'%[Ee]%', FORMAT(@nearest, N'G17', N'en-US') COLLATE Latin1_General_100_BIN2
                        + N'E') - 1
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
    THEN @nearest
  END;
END;
GO

-- Function as_integer. Text as integer. NULL where it is none, or would change.
CREATE FUNCTION _loadstone.as_integer(@value NVARCHAR(MAX))
RETURNS INT AS
BEGIN
  DECLARE @short NVARCHAR(MAX) = CASE
    WHEN DATALENGTH(@value) <= 4000
    THEN CAST(@value AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
  END;
  DECLARE @mantissa NVARCHAR(MAX) = REPLACE(
    REPLACE(
      LEFT(
        @short COLLATE Latin1_General_100_BIN2,
        PATINDEX(N'%[Ee]%', @short COLLATE Latin1_General_100_BIN2 + N'E') - 1
      ),
      N'-',
      N''
    ),
    N'+',
    N''
  );
  DECLARE @exponent INT = ISNULL(
    TRY_CAST(SUBSTRING(
      SUBSTRING(
        @short COLLATE Latin1_General_100_BIN2,
        PATINDEX(N'%[Ee]%', @short COLLATE Latin1_General_100_BIN2 + N'E'),
        5
      ),
      2,
      4
    ) AS INT),
    0
  );
  DECLARE @spaced NVARCHAR(MAX) = REPLACE(REPLACE(@mantissa COLLATE Latin1_General_100_BIN2, N'.', N''), N'0', N' ');
  DECLARE @scaled NVARCHAR(MAX) = CASE
    WHEN LEN(@spaced COLLATE Latin1_General_100_BIN2) = 0
    THEN N'0'
    ELSE REPLACE(TRIM(@spaced COLLATE Latin1_General_100_BIN2), N' ', N'0') + REPLICATE(
      N'0',
      PATINDEX(N'%.%', @mantissa COLLATE Latin1_General_100_BIN2 + N'.') - 1
        + @exponent - LEN(@spaced COLLATE Latin1_General_100_BIN2)
    )
  END;
  RETURN CASE
    WHEN @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[^-+.0-9Ee]%'
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[^Ee][-+]%'
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[.Ee]%.%'
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[Ee]%[Ee]%'
    AND @short COLLATE Latin1_General_100_BIN2 LIKE N'%[0-9]%'
    AND (
      @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[Ee]%'
      OR @short COLLATE Latin1_General_100_BIN2 LIKE N'%[0-9]%[Ee]%[0-9]'
    )
    AND @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%[Ee]%[0-9][0-9][0-9][0-9]'
    THEN TRY_CAST(CASE WHEN @short COLLATE Latin1_General_100_BIN2 LIKE N'-%' THEN N'-'
      ELSE N'' END + @scaled COLLATE Latin1_General_100_BIN2 AS INT)
  END;
END;
GO

-- Function as_timestamp. Text as timestamp. NULL where it is none, or would change.
CREATE FUNCTION _loadstone.as_timestamp(@value NVARCHAR(MAX))
RETURNS DATETIME2(6) AS
BEGIN
  DECLARE @short NVARCHAR(MAX) = CASE
    WHEN DATALENGTH(@value) <= 4000
    THEN CAST(@value AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
  END;
  DECLARE @clock NVARCHAR(MAX) = CASE
    WHEN @short COLLATE Latin1_General_100_BIN2 LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]'
    THEN N'00:00'
    WHEN @short COLLATE Latin1_General_100_BIN2 LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9][T ]%'
    THEN SUBSTRING(@short COLLATE Latin1_General_100_BIN2, 12, 2000)
  END;
  RETURN CASE
    WHEN @clock COLLATE Latin1_General_100_BIN2 LIKE N'[0-2][0-9]:[0-5][0-9]'
    OR @clock COLLATE Latin1_General_100_BIN2 LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9]'
    OR (
      @clock COLLATE Latin1_General_100_BIN2 LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9].[0-9]%'
      AND @clock COLLATE Latin1_General_100_BIN2 NOT LIKE N'%.%[^0-9]%'
      AND PATINDEX(N'%[^0]%', SUBSTRING(@clock COLLATE Latin1_General_100_BIN2, 16, 2000)) = 0
    )
    THEN TRY_CAST(LEFT(@short COLLATE Latin1_General_100_BIN2, 10) + N' '
      + LEFT(@clock COLLATE Latin1_General_100_BIN2, 15) AS DATETIME2(6))
  END;
END;
GO

-- Function as_timestamptz. Text as timestamptz. NULL where it is none, or would change.
CREATE FUNCTION _loadstone.as_timestamptz(@value NVARCHAR(MAX))
RETURNS DATETIMEOFFSET(6) AS
BEGIN
  DECLARE @short NVARCHAR(MAX) = CASE
    WHEN DATALENGTH(@value) <= 4000
    THEN CAST(@value AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
  END;
  DECLARE @rest NVARCHAR(MAX) = CASE
    WHEN @short COLLATE Latin1_General_100_BIN2 LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]'
    THEN N'00:00'
    WHEN @short COLLATE Latin1_General_100_BIN2 LIKE N'[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9][T ]%'
    THEN SUBSTRING(@short COLLATE Latin1_General_100_BIN2, 12, 2000)
  END;
  DECLARE @clock NVARCHAR(MAX) = LEFT(
    @rest COLLATE Latin1_General_100_BIN2,
    PATINDEX(N'%[-+Z ]%', @rest COLLATE Latin1_General_100_BIN2 + N'Z') - 1
  );
  DECLARE @zone NVARCHAR(MAX) = SUBSTRING(
    @rest COLLATE Latin1_General_100_BIN2,
    PATINDEX(N'%[-+Z ]%', @rest COLLATE Latin1_General_100_BIN2 + N'Z') - 1 + 1,
    2000
  );
  DECLARE @unspaced NVARCHAR(MAX) = CASE
    WHEN @zone COLLATE Latin1_General_100_BIN2 LIKE N' %'
    THEN SUBSTRING(@zone COLLATE Latin1_General_100_BIN2, 2, 2000)
    ELSE @zone COLLATE Latin1_General_100_BIN2
  END;
  RETURN CASE
    WHEN @clock COLLATE Latin1_General_100_BIN2 LIKE N'[0-2][0-9]:[0-5][0-9]'
    OR @clock COLLATE Latin1_General_100_BIN2 LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9]'
    OR (
      @clock COLLATE Latin1_General_100_BIN2 LIKE N'[0-2][0-9]:[0-5][0-9]:[0-5][0-9].[0-9]%'
      AND @clock COLLATE Latin1_General_100_BIN2 NOT LIKE N'%.%[^0-9]%'
      AND PATINDEX(N'%[^0]%', SUBSTRING(@clock COLLATE Latin1_General_100_BIN2, 16, 2000)) = 0
    )
    THEN SWITCHOFFSET(
      TRY_CAST(LEFT(@short COLLATE Latin1_General_100_BIN2, 10) + N' ' + LEFT(@clock COLLATE Latin1_General_100_BIN2,
        15) + N' ' + CASE
        WHEN @zone COLLATE Latin1_General_100_BIN2 IN (N'', N'Z')
        THEN N'+00:00'
        ELSE CASE
          WHEN @unspaced COLLATE Latin1_General_100_BIN2 LIKE N'[-+][01][0-9]'
          THEN @unspaced COLLATE Latin1_General_100_BIN2 + N':00'
          WHEN @unspaced COLLATE Latin1_General_100_BIN2 LIKE N'[-+][01][0-9][0-5][0-9]'
          THEN STUFF(@unspaced COLLATE Latin1_General_100_BIN2, 4, 0, N':')
          WHEN @unspaced COLLATE Latin1_General_100_BIN2 LIKE N'[-+][01][0-9]:[0-5][0-9]'
          THEN @unspaced COLLATE Latin1_General_100_BIN2
        END
      END AS DATETIMEOFFSET(6)),
      N'+00:00'
    )
  END;
END;
GO

-- Function as_varchar_10. Text as varchar(10). NULL where it is none, or would change.
CREATE FUNCTION _loadstone.as_varchar_10(@value NVARCHAR(MAX))
RETURNS NVARCHAR(20) AS
BEGIN
  RETURN CAST(CASE WHEN LEN(@value COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 10
    THEN @value END AS NVARCHAR(20));
END;
GO

-- Function as_varchar_12. Text as varchar(12). NULL where it is none, or would change.
CREATE FUNCTION _loadstone.as_varchar_12(@value NVARCHAR(MAX))
RETURNS NVARCHAR(24) AS
BEGIN
  RETURN CAST(CASE WHEN LEN(@value COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 12
    THEN @value END AS NVARCHAR(24));
END;
GO

-- Function as_varchar_2. Text as varchar(2). NULL where it is none, or would change.
CREATE FUNCTION _loadstone.as_varchar_2(@value NVARCHAR(MAX))
RETURNS NVARCHAR(4) AS
BEGIN
  RETURN CAST(CASE WHEN LEN(@value COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 2
    THEN @value END AS NVARCHAR(4));
END;
GO

-- Function as_varchar_20. Text as varchar(20). NULL where it is none, or would change.
CREATE FUNCTION _loadstone.as_varchar_20(@value NVARCHAR(MAX))
RETURNS NVARCHAR(40) AS
BEGIN
  RETURN CAST(CASE WHEN LEN(@value COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 20
    THEN @value END AS NVARCHAR(40));
END;
GO

-- Function as_varchar_3. Text as varchar(3). NULL where it is none, or would change.
CREATE FUNCTION _loadstone.as_varchar_3(@value NVARCHAR(MAX))
RETURNS NVARCHAR(6) AS
BEGIN
  RETURN CAST(CASE WHEN LEN(@value COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 3
    THEN @value END AS NVARCHAR(6));
END;
GO

-- Function as_varchar_30. Text as varchar(30). NULL where it is none, or would change.
CREATE FUNCTION _loadstone.as_varchar_30(@value NVARCHAR(MAX))
RETURNS NVARCHAR(60) AS
BEGIN
  RETURN CAST(CASE WHEN LEN(@value COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 30
    THEN @value END AS NVARCHAR(60));
END;
GO

-- Function as_varchar_60. Text as varchar(60). NULL where it is none, or would change.
CREATE FUNCTION _loadstone.as_varchar_60(@value NVARCHAR(MAX))
RETURNS NVARCHAR(120) AS
BEGIN
  RETURN CAST(CASE WHEN LEN(@value COLLATE Latin1_General_100_CI_AS_SC + N'.') - 1 <= 60
    THEN @value END AS NVARCHAR(120));
END;
GO

-- Function failure. An entry of _errors.
CREATE FUNCTION _loadstone.failure(@column_name NVARCHAR(MAX), @rule_name NVARCHAR(MAX), @message NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  RETURN N'{"column": "' + @column_name + N'", "rule": "' + @rule_name + N'", "message": "' + @message + N'"}';
END;
GO

-- Function float_text. A float with every digit, from its texts of 16 and 17 digits. NULL for any other value.
CREATE FUNCTION _loadstone.float_text(@rounded NVARCHAR(MAX), @precise NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  DECLARE @float FLOAT = CASE
    WHEN @precise LIKE N'%[0-9]e[-+][0-9]%' AND LEN(@precise) = LEN(@rounded) + 1
    THEN TRY_CAST(@precise AS FLOAT)
  END;
  RETURN CAST(CASE
    WHEN TRY_CAST(FORMAT(@float, N'G15', N'en-US') AS FLOAT) = @float
    THEN FORMAT(@float, N'G15', N'en-US')
    WHEN TRY_CAST(FORMAT(@float, N'G16', N'en-US') AS FLOAT) = @float
    THEN FORMAT(@float, N'G16', N'en-US')
    ELSE FORMAT(@float, N'G17', N'en-US')
  END AS NVARCHAR(MAX));
END;
GO

-- Function json_document. JSON text, in the form that paths are read from. NULL unless it is JSON.
CREATE FUNCTION _loadstone.json_document(@value NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  RETURN CASE
    WHEN ISJSON(N'[' + @value + N']') = 1 AND ISJSON(N'{"":' + @value + N'}') = 1
    THEN N'[' + CAST(@value AS NVARCHAR(MAX)) + N']'
  END;
END;
GO

-- Function malformed. An entry of _errors, for a record that could not be split into fields.
CREATE FUNCTION _loadstone.malformed(@problem NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  RETURN N'{"column": null, "rule": "malformed", "message": ' + @problem + N'}';
END;
GO

-- Function not_bigint. An entry of _errors, for a value that does not convert.
CREATE FUNCTION _loadstone.not_bigint(@column_name NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  RETURN N'{"column": "' + @column_name + N'", "rule": "type", "message": "'
    + N'not a whole number that fits bigint"}';
END;
GO

-- Function not_date. An entry of _errors, for a value that does not convert.
CREATE FUNCTION _loadstone.not_date(@column_name NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  RETURN N'{"column": "' + @column_name + N'", "rule": "type", "message": "' + N'not a date like 2024-01-31"}';
END;
GO

-- Function not_date_d_m_y. An entry of _errors, for a value that does not convert.
CREATE FUNCTION _loadstone.not_date_d_m_y(@column_name NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  RETURN N'{"column": "' + @column_name + N'", "rule": "type", "message": "' + N'not a date in the format %d/%m/%Y"}';
END;
GO

-- Function not_date_y_m_d_packed. An entry of _errors, for a value that does not convert.
CREATE FUNCTION _loadstone.not_date_y_m_d_packed(@column_name NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  RETURN N'{"column": "' + @column_name + N'", "rule": "type", "message": "' + N'not a date in the format %Y%m%d"}';
END;
GO

-- Function not_decimal_10_2. An entry of _errors, for a value that does not convert.
CREATE FUNCTION _loadstone.not_decimal_10_2(@column_name NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  RETURN N'{"column": "' + @column_name + N'", "rule": "type", "message": "'
    + N'not a number that fits decimal(10,2) without rounding"}';
END;
GO

-- Function not_decimal_12_2. An entry of _errors, for a value that does not convert.
CREATE FUNCTION _loadstone.not_decimal_12_2(@column_name NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  RETURN N'{"column": "' + @column_name + N'", "rule": "type", "message": "'
    + N'not a number that fits decimal(12,2) without rounding"}';
END;
GO

-- Function not_decimal_3_0. An entry of _errors, for a value that does not convert.
CREATE FUNCTION _loadstone.not_decimal_3_0(@column_name NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  RETURN N'{"column": "' + @column_name + N'", "rule": "type", "message": "'
    + N'not a number that fits decimal(3,0) without rounding"}';
END;
GO

-- Function not_decimal_4_1. An entry of _errors, for a value that does not convert.
CREATE FUNCTION _loadstone.not_decimal_4_1(@column_name NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  RETURN N'{"column": "' + @column_name + N'", "rule": "type", "message": "'
    + N'not a number that fits decimal(4,1) without rounding"}';
END;
GO

-- Function not_double_exact. An entry of _errors, for a value that does not convert.
CREATE FUNCTION _loadstone.not_double_exact(@column_name NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  RETURN N'{"column": "' + @column_name + N'", "rule": "type", "message": "'
    + N'not a number, or has more digits than the guessed double keeps"}';
END;
GO

-- Function not_integer. An entry of _errors, for a value that does not convert.
CREATE FUNCTION _loadstone.not_integer(@column_name NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  RETURN N'{"column": "' + @column_name + N'", "rule": "type", "message": "'
    + N'not a whole number that fits integer"}';
END;
GO

-- Function not_timestamp. An entry of _errors, for a value that does not convert.
CREATE FUNCTION _loadstone.not_timestamp(@column_name NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  RETURN N'{"column": "' + @column_name + N'", "rule": "type", "message": "'
    + N'not a timestamp like 2024-01-31 13:45:00.123456, with no offset"}';
END;
GO

-- Function not_timestamptz. An entry of _errors, for a value that does not convert.
CREATE FUNCTION _loadstone.not_timestamptz(@column_name NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  RETURN N'{"column": "' + @column_name + N'", "rule": "type", "message": "'
    + N'not a timestamp like 2024-01-31 13:45:00.123456+01:00"}';
END;
GO

-- Function not_varchar_10. An entry of _errors, for a value that does not convert.
CREATE FUNCTION _loadstone.not_varchar_10(@column_name NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  RETURN N'{"column": "' + @column_name + N'", "rule": "length", "message": "' + N'longer than 10 characters"}';
END;
GO

-- Function not_varchar_12. An entry of _errors, for a value that does not convert.
CREATE FUNCTION _loadstone.not_varchar_12(@column_name NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  RETURN N'{"column": "' + @column_name + N'", "rule": "length", "message": "' + N'longer than 12 characters"}';
END;
GO

-- Function not_varchar_2. An entry of _errors, for a value that does not convert.
CREATE FUNCTION _loadstone.not_varchar_2(@column_name NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  RETURN N'{"column": "' + @column_name + N'", "rule": "length", "message": "' + N'longer than 2 characters"}';
END;
GO

-- Function not_varchar_20. An entry of _errors, for a value that does not convert.
CREATE FUNCTION _loadstone.not_varchar_20(@column_name NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  RETURN N'{"column": "' + @column_name + N'", "rule": "length", "message": "' + N'longer than 20 characters"}';
END;
GO

-- Function not_varchar_3. An entry of _errors, for a value that does not convert.
CREATE FUNCTION _loadstone.not_varchar_3(@column_name NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  RETURN N'{"column": "' + @column_name + N'", "rule": "length", "message": "' + N'longer than 3 characters"}';
END;
GO

-- Function not_varchar_30. An entry of _errors, for a value that does not convert.
CREATE FUNCTION _loadstone.not_varchar_30(@column_name NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  RETURN N'{"column": "' + @column_name + N'", "rule": "length", "message": "' + N'longer than 30 characters"}';
END;
GO

-- Function not_varchar_60. An entry of _errors, for a value that does not convert.
CREATE FUNCTION _loadstone.not_varchar_60(@column_name NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  RETURN N'{"column": "' + @column_name + N'", "rule": "length", "message": "' + N'longer than 60 characters"}';
END;
GO

-- Function plain_number_comma_none. A number that looks like 1234,5, respelled as 1234.5.
CREATE FUNCTION _loadstone.plain_number_comma_none(@value NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  DECLARE @short NVARCHAR(MAX) = CASE
    WHEN DATALENGTH(@value) <= 4000
    THEN CAST(@value AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
  END;
  RETURN CASE
    WHEN @short COLLATE Latin1_General_100_BIN2 NOT LIKE N'%.%'
    THEN REPLACE(@short COLLATE Latin1_General_100_BIN2, N',', N'.') COLLATE DATABASE_DEFAULT
  END;
END;
GO

-- Function reformatted_23fe90. A date's text in the format %d/%m/%Y, respelled as %Y-%m-%d.
CREATE FUNCTION _loadstone.reformatted_23fe90(@value NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  DECLARE @short NVARCHAR(MAX) = CASE
    WHEN DATALENGTH(CASE WHEN LEN(@value) > 0 THEN TRIM(@value) END) <= 4000
    THEN CAST(CASE WHEN LEN(@value) > 0 THEN TRIM(@value) END AS NVARCHAR(2000)) COLLATE Latin1_General_100_BIN2
  END;
  DECLARE @day NVARCHAR(MAX) = LEFT(
    @short COLLATE Latin1_General_100_BIN2,
    PATINDEX(N'%[^0-9]%', @short COLLATE Latin1_General_100_BIN2 + N'.') - 1
  );
  DECLARE @after_day NVARCHAR(MAX) = SUBSTRING(
    @short COLLATE Latin1_General_100_BIN2,
    PATINDEX(N'%[^0-9]%', @short COLLATE Latin1_General_100_BIN2 + N'.') - 1 + 1,
    2000
  );
  DECLARE @month NVARCHAR(MAX) = LEFT(
    SUBSTRING(@after_day COLLATE Latin1_General_100_BIN2, 2, 2000),
    PATINDEX(N'%[^0-9]%', SUBSTRING(@after_day COLLATE Latin1_General_100_BIN2, 2, 2000) + N'.') - 1
  );
  DECLARE @after_month NVARCHAR(MAX) = SUBSTRING(
    SUBSTRING(@after_day COLLATE Latin1_General_100_BIN2, 2, 2000),
    PATINDEX(N'%[^0-9]%', SUBSTRING(@after_day COLLATE Latin1_General_100_BIN2, 2, 2000) + N'.') - 1 + 1,
    2000
  );
  DECLARE @moment DATETIME2(6) = CASE
    WHEN @short COLLATE Latin1_General_100_BIN2 LIKE N'[0-9]%'
    AND LEN(@day COLLATE Latin1_General_100_BIN2) <= 2
    AND @after_day COLLATE Latin1_General_100_BIN2 LIKE N'/[0-9]%'
    AND LEN(@month COLLATE Latin1_General_100_BIN2) <= 2
    AND @after_month COLLATE Latin1_General_100_BIN2 LIKE N'/[0-9][0-9][0-9][0-9]'
    THEN TRY_CAST(SUBSTRING(@after_month COLLATE Latin1_General_100_BIN2, 2, 4) + N'-'
      + RIGHT(N'0' + @month COLLATE Latin1_General_100_BIN2, 2) + N'-'
      + RIGHT(N'0' + @day COLLATE Latin1_General_100_BIN2, 2) + N' ' + N'00' + N':' + N'00' + N':'
      + N'00' AS DATETIME2(6))
  END;
  DECLARE @iso NVARCHAR(MAX) = CONVERT(NVARCHAR(MAX), @moment, 121);
  RETURN CASE
    WHEN @moment IS NOT NULL
    THEN SUBSTRING(@iso COLLATE Latin1_General_100_BIN2, 1, 4) + N'-' + SUBSTRING(@iso COLLATE Latin1_General_100_BIN2,
      6, 2) + N'-' + SUBSTRING(@iso COLLATE Latin1_General_100_BIN2, 9, 2)
  END;
END;
GO

-- Function row_failure. An entry of _errors, for a whole row.
CREATE FUNCTION _loadstone.row_failure(@rule_name NVARCHAR(MAX), @message NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  RETURN N'{"column": null, "rule": "' + @rule_name + N'", "message": "' + @message + N'"}';
END;
GO

-- Function trimmed. Text without the spaces around it. NULL if nothing is left.
CREATE FUNCTION _loadstone.trimmed(@value NVARCHAR(MAX))
RETURNS NVARCHAR(MAX) AS
BEGIN
  RETURN CASE WHEN LEN(@value) > 0 THEN TRIM(@value) END;
END;
GO

-- Step land. Every value lands as text, with its file and line.
CREATE TABLE [#${work}_landed_${run_id}] (
  _file_number INT NULL,
  _file NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  _line BIGINT NULL,
  _raw NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  _problem NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL,
  [${column}] NVARCHAR(MAX) COLLATE DATABASE_DEFAULT NULL
)
WITH (DISTRIBUTION = ROUND_ROBIN, HEAP);

-- Parts are matched by position. The profile's credential is added only as this is sent.
COPY INTO [#${work}_landed_${run_id}]
FROM '${staged_folder}/*.parquet'
WITH (FILE_TYPE = 'PARQUET', COMPRESSION = 'Snappy');

-- Step count_landed. Each of these records must be accounted for.
SELECT COUNT_BIG(*) AS records FROM [#${work}_landed_${run_id}];

-- Step count_landed_of_table. Each of these records must be accounted for.
SELECT COUNT_BIG(*) AS records FROM [#${work}_landed_${run_id}];

-- Step count_verdicts. These must add up to the reader's count; the thresholds are held to them.
SELECT
  _file_number AS file_number,
  COUNT_BIG(*) AS [read],
  COUNT_BIG(CASE WHEN _errors IS NULL THEN 1 END) AS accepted,
  COUNT_BIG(CASE WHEN _errors IS NOT NULL THEN 1 END) AS rejected
FROM [#${work}_judged_${run_id}]
GROUP BY _file_number;

-- Step count_verdicts_fatal. These must add up to the reader's count; the thresholds are held to them.
SELECT
  _file_number AS file_number,
  COUNT_BIG(*) AS [read],
  COUNT_BIG(CASE WHEN _errors IS NULL THEN 1 END) AS accepted,
  COUNT_BIG(CASE WHEN _errors IS NOT NULL THEN 1 END) AS rejected,
  MIN(_fatal) AS fatal,
  CASE WHEN MIN(_fatal) = MAX(_fatal) THEN MIN(CASE WHEN _fatal IS NOT NULL THEN _line END) END AS fatal_line
FROM [#${work}_judged_${run_id}]
GROUP BY _file_number;

-- Step count_verdicts_flagged_filtered. These must add up to the reader's count; the thresholds are held to them.
SELECT
  _file_number AS file_number,
  COUNT_BIG(*) AS [read],
  COUNT_BIG(CASE WHEN _rejected = 0 AND _filtered = 0 THEN 1 END) AS accepted,
  COUNT_BIG(CASE WHEN _rejected = 1 THEN 1 END) AS rejected,
  COUNT_BIG(CASE WHEN _rejected = 0 AND _filtered = 0 AND _errors IS NOT NULL THEN 1 END) AS flagged,
  COUNT_BIG(CASE WHEN _filtered = 1 THEN 1 END) AS filtered
FROM [#${work}_judged_${run_id}]
GROUP BY _file_number;

-- Step count_verdicts_nulled. These must add up to the reader's count; the thresholds are held to them.
SELECT
  _file_number AS file_number,
  COUNT_BIG(*) AS [read],
  COUNT_BIG(CASE WHEN _errors IS NULL THEN 1 END) AS accepted,
  COUNT_BIG(CASE WHEN _errors IS NOT NULL THEN 1 END) AS rejected,
  COUNT_BIG(CASE WHEN _errors IS NULL AND _nulled = 1 THEN 1 END) AS nulled
FROM [#${work}_judged_${run_id}]
GROUP BY _file_number;

-- Step count_verdicts_of_table. These must add up to the reader's count; the thresholds are held to them.
SELECT
  COUNT_BIG(*) AS [read],
  COUNT_BIG(CASE WHEN _errors IS NULL THEN 1 END) AS accepted,
  COUNT_BIG(CASE WHEN _errors IS NOT NULL THEN 1 END) AS rejected
FROM [#${work}_judged_${run_id}];

-- Step count_winners. The rows to write. The other good rows are superseded.
SELECT source._file_number AS file_number, COUNT_BIG(*) AS loaded
FROM [#${work}_winners_${run_id}] AS source
GROUP BY source._file_number;

-- Step register.
INSERT INTO _loadstone.targets (table_name, version, cleared_version)
SELECT N'${table}', 0, 0
WHERE NOT EXISTS (SELECT 1 FROM _loadstone.targets WHERE table_name = N'${table}');

-- Step forget. Only where the target is created or fully refreshed: clear its record.
UPDATE _loadstone.targets SET cleared_version = version
WHERE table_name = N'${table}'
  AND version = N'${version}'
  AND NOT EXISTS (
    SELECT 1 FROM _loadstone.targets AS later WHERE later.table_name = N'${table}' AND later.version > N'${version}'
  );

-- Step forget_files. This run has read every file anew.
DELETE FROM _loadstone.files
WHERE project = N'${project}' AND job = N'${job}' AND table_name = N'${table}';

-- Step claim. Changes no row if another run has committed since this one began; then this one rolls back.
UPDATE _loadstone.targets SET version = version + 1
WHERE table_name = N'${table}'
  AND version = N'${version}'
  AND NOT EXISTS (
    SELECT 1 FROM _loadstone.targets AS later WHERE later.table_name = N'${table}' AND later.version > N'${version}'
  );

-- Step record_files. Record each file.
INSERT INTO _loadstone.files (
  project, job, table_name, version, run_id, path, content_hash, stamp, location, loaded_as, loaded_in
)
SELECT
  N'${project}', N'${job}', N'${table}', N'${new_version}', N'${run_id}', N'${path}', N'${content_hash}',
  N'${stamp}', N'${location}', N'${loaded_as}', N'${loaded_in}';

-- Step record_load. Record what the next run must know.
INSERT INTO _loadstone.loads (
  project, job, table_name, version, run_id, job_hash, watermark_column, watermark, column_paths,
  rules_hash, total_files, total_rows, boundary_columns, effect, has_provenance, undoes, read_in,
  newest_file, reject_layout, kept_by
)
SELECT
  N'${project}', N'${job}', N'${table}', N'${new_version}', N'${run_id}', N'${job_hash}',
  N'${watermark_column}', N'${watermark}', N'${column_paths}', N'${rules_hash}', N'${total_files}',
  N'${total_rows}', N'${boundary_columns}', N'${effect}', N'${has_provenance}', N'${undoes}',
  N'${read_in}', N'${newest_file}', N'${reject_layout}', N'${kept_by}';

-- Step record_run. Record this run.
INSERT INTO _loadstone.runs (
  run_id, project, job, status, started_at, seconds, [read], loaded, rejected, filtered, superseded,
  withheld, nulled, flagged, message, reject_table, reject_format, made_rejects, command, deleted
)
SELECT
  N'${run_id}', N'${project}', N'${job}', N'${status}', CAST(N'${started_at}' AS DATETIME2(6)),
  N'${seconds}', N'${read}', N'${loaded}', N'${rejected}', N'${filtered}', N'${superseded}',
  N'${withheld}', N'${nulled}', N'${flagged}', N'${message}', N'${rejects}', N'${reject_format}',
  N'${made_rejects}', N'${command}', N'${deleted}';

-- Step clean_up.
IF OBJECT_ID(N'tempdb..[#${work}_judged_${run_id}]') IS NOT NULL DROP TABLE [#${work}_judged_${run_id}];

IF OBJECT_ID(N'tempdb..[#${work}_landed_${run_id}]') IS NOT NULL DROP TABLE [#${work}_landed_${run_id}];

-- Step clean_up_keyed.
IF OBJECT_ID(N'tempdb..[#${work}_winners_${run_id}]') IS NOT NULL DROP TABLE [#${work}_winners_${run_id}];

IF OBJECT_ID(N'tempdb..[#${work}_judged_${run_id}]') IS NOT NULL DROP TABLE [#${work}_judged_${run_id}];

IF OBJECT_ID(N'tempdb..[#${work}_landed_${run_id}]') IS NOT NULL DROP TABLE [#${work}_landed_${run_id}];

-- Step clean_up_table.
IF OBJECT_ID(N'tempdb..[#${work}_judged_${run_id}]') IS NOT NULL DROP TABLE [#${work}_judged_${run_id}];

IF OBJECT_ID(N'tempdb..[#${work}_landed_${run_id}]') IS NOT NULL DROP TABLE [#${work}_landed_${run_id}];
