"""A release's project and warehouse, to and from text."""

import shutil
from pathlib import Path

import duckdb

HERE = Path(__file__).parent
RELEASES = sorted(path.parent for path in HERE.glob("*/warehouse.sql"))
WAREHOUSE = "warehouse.duckdb"


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())


def restore(release, root):
    shutil.copytree(release / "project", root, dirs_exist_ok=True)
    with duckdb.connect(root / WAREHOUSE) as warehouse:
        warehouse.execute(f"BEGIN; {(release / 'warehouse.sql').read_text('utf-8')} COMMIT;")


def dump(database):
    """SQL that builds the database again."""
    tables = contents(database)
    schemas = sorted({name.partition(".")[0] for name in tables} - {"main"})
    statements = [f"CREATE SCHEMA {schema};" for schema in schemas]
    for name, (definition, rows) in tables.items():
        statements += ["", definition]
        statements += [f"INSERT INTO {name} VALUES ({', '.join(map(_literal, row))});" for row in rows]
    return "\n".join(statements) + "\n"


def contents(database):
    """Each table's definition, and its rows as text."""
    with duckdb.connect(database, read_only=True) as warehouse:
        warehouse.execute("SET TimeZone = 'UTC'")
        tables = warehouse.sql("SELECT schema_name || '.' || table_name, sql FROM duckdb_tables() ORDER BY 1")
        return {
            name: (definition, warehouse.sql(f"SELECT COLUMNS(*)::VARCHAR FROM {name}").fetchall())
            for name, definition in tables.fetchall()
        }


def _literal(text):
    return "NULL" if text is None else "'" + text.replace("'", "''") + "'"
