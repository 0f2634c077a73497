"""Copies a table from PostgreSQL to DuckDB by dlt's pyarrow backend. Takes the server's URL and the table."""

import sys

import dlt
import duckdb
from dlt.sources.sql_database import sql_table

address, table = sys.argv[1:]
warehouse = duckdb.connect("warehouse.duckdb", config={"autoinstall_known_extensions": False})
pipeline = dlt.pipeline(
    "bench", pipelines_dir="pipelines", destination=dlt.destinations.duckdb(warehouse), dataset_name="raw"
)
rows = sql_table(address, table, "public", backend="pyarrow", chunk_size=100_000)
pipeline.run(rows, table_name="orders", loader_file_format="parquet")
warehouse.close()
