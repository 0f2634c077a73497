source: {connection: lake, files: "az://lake/orders/*.parquet", stage: "{{ 'raw.lake/orders' if target.type == 'snowflake' else 'https://lake.blob.core.windows.net/lake/orders' }}"}
inherit: none
columns: {id: integer, day: date}
target: orders
