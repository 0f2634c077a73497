"""fakesnow's server, with a bridge over the statements that it refuses or answers unlike Snowflake.

It runs in the emulator's environment, on the listening socket whose number it is given.
"""

import gc
import json
import re
import shutil
import socket
import sys
from hashlib import sha256
from importlib import import_module

import fakesnow.cursor
import sqlglot
import uvicorn
from fakesnow import rowtype, transforms
from fakesnow.cursor import FakeSnowflakeCursor
from fakesnow.transforms import stage
from snowflake.connector.errors import ProgrammingError
from sqlglot import exp
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.engines.stand_ins import fakesnow_sql

server = import_module("fakesnow.server")  # the package has a function of this name too

_SPELLINGS = {
    "SMALLINT": "NUMBER(38,0)",
    "INT": "NUMBER(38,0)",
    "BIGINT": "NUMBER(38,0)",
    "DOUBLE": "FLOAT",
    "VARCHAR": "VARCHAR(16777216)",
    **{name: f"{name}(9)" for name in ("TIME", "TIMESTAMP_NTZ", "TIMESTAMP_LTZ", "TIMESTAMP_TZ")},
}
_NEEDED = (
    transforms.upper_case_unquoted_identifiers,
    transforms.semi_structured_types,
    transforms.timestamp_ntz,
    transforms.float_to_double,
)
_declared = {}  # what DESCRIBE says of each column, by schema and table: DuckDB forgets most of it
_stage_info = server.gcs_stage_info
_write_bucket_file = server._write_bucket_file
_transform = FakeSnowflakeCursor._transform
_execute = FakeSnowflakeCursor.execute


def execute(cursor, command, *arguments, **options):
    try:
        for start, answer in _OWN_ANSWERS.items():
            if match := re.match(start, command, re.DOTALL):
                cursor._execute(sqlglot.parse_one(answer(cursor, match), read="duckdb"))
                return cursor
        if command.startswith(("CREATE", "ALTER", "DROP")) and getattr(cursor._conn, "has_begun", False):
            raise ProgrammingError(msg="DDL would commit the open transaction", errno=1)
        if command.startswith(("BEGIN", "COMMIT", "ROLLBACK")):
            cursor._conn.has_begun = command.startswith("BEGIN")
        # DuckDB's temporary tables have no schema. As lasting ones, they also show what a run leaves behind.
        command = command.replace("CREATE TEMPORARY TABLE", "CREATE TABLE", 1)
        command = command.removesuffix(" DEFAULT_DDL_COLLATION = ''")  # The emulator has no collations.
        _execute(cursor, command, *arguments, **options)
        _remember_columns(cursor, command)
        if created := re.fullmatch(r"CREATE SCHEMA IF NOT EXISTS (.+)", command):
            _execute(cursor, f"USE SCHEMA {created[1]}")  # Snowflake moves the session there.
    except ProgrammingError:
        raise
    except Exception as error:
        # fakesnow would answer 500, which the connector sends again and again.
        raise ProgrammingError(msg=repr(error), errno=1) from error
    return cursor


def transform(cursor, statement, parameters):
    """fakesnow walks a statement 75 times. After the bridge, one that reads or changes rows needs four."""
    is_ours = isinstance(statement, exp.Select | exp.Insert | exp.Update | exp.Delete | exp.Merge)
    if not is_ours and not (isinstance(statement, exp.Create) and statement.kind == "TABLE"):
        return _transform(cursor, statement, parameters)
    for step in _NEEDED:
        statement = statement.transform(step, copy=False)
    return statement


def describe_result(cursor):
    return cursor._duck_conn.execute(f"DESCRIBE {cursor._last_sql}").fetchall()


def parse_kind(command):
    """The server parses a statement only to learn its kind, and all DDL is of one kind."""
    try:
        return sqlglot.parse_one("DROP TABLE t" if command.startswith("CREATE") else command, "snowflake")
    except sqlglot.errors.SqlglotError as error:
        raise ProgrammingError(msg=str(error), errno=1003) from error


def _stored(name):
    return name[1:-1] if name[0] == '"' else name.upper()


def _key(cursor, table):
    return tuple(part.upper() for part in (table.db or cursor._conn.schema, table.name))


def _remember_columns(cursor, command):
    if not re.match(r"(CREATE|ALTER|DROP) TABLE", command) or " AS\n" in command:
        return
    statement = sqlglot.parse_one(command, read="snowflake")
    key = _key(cursor, statement.find(exp.Table))
    if command.startswith("DROP"):
        _declared.pop(key, None)
    elif dropped := re.search(r"DROP COLUMN (.+)", command):
        _declared[key] = [column for column in _declared[key] if column[0] != _stored(dropped[1])]
    elif columns := [*map(_described, statement.find_all(exp.ColumnDef))]:
        known = _declared.get(key, [])
        _declared[key] = known + columns if command.startswith("ALTER") else known or columns


def _described(column):
    spelled = column.kind.sql("snowflake").replace("DECIMAL", "NUMBER").replace(", ", ",")
    spelled = re.sub("^TIMESTAMP(?=[NL]?TZ)", "TIMESTAMP_", spelled)
    default, comment = column.find(exp.DefaultColumnConstraint), column.find(exp.CommentColumnConstraint)
    return (
        column.name if column.this.quoted else column.name.upper(),
        _SPELLINGS.get(spelled, spelled),
        default and default.this.sql("snowflake"),
        comment and comment.name,
    )


def _describe(cursor, match):
    columns = _declared.get(_key(cursor, exp.to_table(match[1], dialect="snowflake")))
    if columns is None:
        columns = [(row[0], row[1], None, None) for row in _execute(cursor, match[0]).fetchall()]
    rows = ", ".join(exp.convert(column).sql("duckdb") for column in columns)
    names = """name, type, "default"::VARCHAR AS "default", comment::VARCHAR AS comment"""
    return f"""SELECT {names} FROM (VALUES {rows}) AS columns (name, type, "default", comment)"""


def _alter_column(cursor, match):
    """Only what Snowflake allows: the same kind of type, with the same scale."""
    table, name, action, argument = match.groups()
    columns = _declared[_key(cursor, exp.to_table(table, dialect="snowflake"))]
    at = [column[0] for column in columns].index(_stored(name))
    stored, spelled, default, comment = columns[at]
    if action == "SET DATA TYPE":
        wider = _described(
            exp.ColumnDef(this=exp.to_identifier("c"), kind=exp.DataType.build(argument, "snowflake"))
        )[1]
        if re.sub(r"\(\d+", "", wider) != re.sub(r"\(\d+", "", spelled):
            raise ProgrammingError(msg=f"cannot change column {name} from {spelled} to {wider}", errno=40050)
        spelled = wider
    else:
        comment = argument.strip(" '") or None
    columns[at] = stored, spelled, default, comment
    # The emulator keeps a SMALLINT in 16 bits, where Snowflake has 38 digits.
    held = "BIGINT" if "loadstone: " in (comment or "") else spelled.replace("NUMBER", "DECIMAL")
    if action == "SET DATA TYPE" or spelled.startswith("NUMBER"):
        cursor._duck_conn.execute(f"ALTER TABLE {table} ALTER {name} TYPE {held}")
    return "SELECT 'Statement executed successfully.' AS status"


def _show_schemas(cursor, match):
    return f"SELECT schema_name AS name FROM information_schema.schemata WHERE schema_name ILIKE {match[1]}"


def _merge(cursor, match):
    """fakesnow splits a MERGE into statements that cannot run inside a transaction."""
    merge = cursor._transform(fakesnow_sql.parse(match[0]), None)
    done = cursor._duck_conn.execute(f"{merge.sql('duckdb')} RETURNING merge_action").fetchall()
    inserted, updated = done.count(("INSERT",)), done.count(("UPDATE",))
    return f'SELECT {inserted} AS "number of rows inserted", {updated} AS "number of rows updated"'


def _create_function(cursor, match):
    body = fakesnow_sql.parse(f"SELECT {match[3]}").sql("duckdb").removeprefix("SELECT ")
    parameters = re.sub(" (VARIANT|VARCHAR)", "", match[2])
    cursor._duck_conn.execute(f"CREATE OR REPLACE TEMPORARY MACRO {match[1]}({parameters}) AS {body}")
    return fakesnow.cursor.SQL_SUCCESS


def _drop_stage(cursor, match):
    stages = "_fs_global._fs_information_schema._fs_stages"
    names = [*map(_stored, match.groups())]
    cursor._duck_conn.execute(f"DELETE FROM {stages} WHERE schema_name = ? AND name = ?", names)
    shutil.rmtree(stage.internal_dir(".".join((cursor._conn.database, *names))), ignore_errors=True)
    return fakesnow.cursor.SQL_SUCCESS


def _copy_in_place(cursor, match):
    """It has no METADATA$FILE_ROW_NUMBER. The path after a stage's name is taken for a local folder."""
    table, fields, folder, files = match.groups()
    names = "".join(f", {name}" for name in re.findall(r'\$1:(".+")::', fields))
    paths = [folder + name for name in re.findall("'([^']+)'", files)]
    rows = "read_parquet(?, filename = true, file_row_number = true, hive_partitioning = false)"
    cursor._duck_conn.execute(
        f"INSERT INTO {table} SELECT filename, file_row_number + 1{names} FROM {rows}",
        [paths],
    )
    return fakesnow.cursor.SQL_SUCCESS


_OWN_ANSWERS = {
    r"COPY INTO (\S+)(.*METADATA.*)FROM @[\w.]+(\S+).*FILES =(.*)FILE_FORMAT.*PURGE = FALSE": _copy_in_place,
    r"ALTER TABLE (\S+) ALTER COLUMN (\S+) (SET DATA TYPE|COMMENT|UNSET COMMENT)(.*)": _alter_column,
    r"DESCRIBE TABLE (.+)": _describe,
    r"SHOW TERSE SCHEMAS LIKE ('.+') IN DATABASE": _show_schemas,
    r"MERGE .+": _merge,
    r"CREATE OR REPLACE TEMPORARY FUNCTION \w+\.(\w+)\((.+?)\)\n.+?\$\$(.+)\$\$": _create_function,
    r'DROP STAGE IF EXISTS (\w+)\.("\w+")': _drop_stage,
}


async def login(request):
    reply = json.loads((await server.login_request(request)).body)
    token = reply["data"]["token"]
    lifetimes = {"validityInSeconds": 3600, "masterValidityInSeconds": 3600}
    reply["data"] |= {"masterToken": token, "sessionId": len(server.sessions), **lifetimes}
    reply["data"]["parameters"].append({"name": "CLIENT_TELEMETRY_ENABLED", "value": False})
    return JSONResponse(reply)


def stage_info(request, statement, upload):
    upload["overwrite"] = True
    return _stage_info(request, statement, upload) | {"region": "local"}


def write_part(path, body):
    """All the files of one PUT are sent to one address, which ends in its pattern."""
    return _write_bucket_file(path.replace("*", sha256(body).hexdigest()), body)


def main():
    FakeSnowflakeCursor.execute = execute
    FakeSnowflakeCursor._transform = transform
    FakeSnowflakeCursor._describe_last_sql = describe_result
    server.parse_one = parse_kind
    # It takes a stage's qualified name for a bare table's. DuckDB refuses a missing table anyway.
    FakeSnowflakeCursor.check_db_and_schema = lambda cursor, statement: None
    fakesnow.cursor.parse_one = fakesnow_sql.parse
    server.gcs_stage_info = stage_info
    server._write_bucket_file = write_part
    server.shared_fs.create_schema_on_connect = False
    server.shared_fs.duck_conn.execute("SET autoinstall_known_extensions = false; SET threads = 1")
    database = server.shared_fs.connect("db")._duck_conn
    for name, definition in fakesnow_sql.MACROS.items():
        database.execute(f'CREATE MACRO "sf_{name}"{definition}')
    server.shared_fs.create_database_on_connect = False
    rowtype.duckdb_to_sf_type["SMALLINT"] = "fixed"
    app = Starlette(routes=[Route("/session/v1/login-request", login, methods=["POST"]), *server.routes])
    gc.freeze()
    print("ready", flush=True)
    listener = socket.socket(fileno=int(sys.argv[1]))
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


if __name__ == "__main__":
    main()
