"""Sends a CSV file to a typed table with one COPY. Takes the server's address, the columns and the file."""

import sys
from pathlib import Path

import psycopg

address, columns, path = sys.argv[1:]
with psycopg.connect(address) as connection, Path(path).open("rb") as file:
    connection.execute(f"CREATE SCHEMA bench; CREATE TABLE bench.orders ({columns})")
    with connection.cursor().copy("COPY bench.orders FROM STDIN (FORMAT csv)") as copy:
        while block := file.read(1 << 17):
            copy.write(block)
