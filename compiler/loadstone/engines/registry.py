"""Finds an engine by name, importing only that one."""

from functools import cache
from pkgutil import resolve_name

from loadstone.engines.base import Connection, ConnectionOptions, Engine
from loadstone.model.output import IN_MEMORY, Output
from loadstone.sql.dialect import Dialect

ENGINES = {
    "duckdb": "loadstone.engines.duckdb.engine:DuckDbEngine",
    "snowflake": "loadstone.engines.snowflake.engine:SnowflakeEngine",
    "synapse": "loadstone.engines.tsql.engine:SynapseEngine",
    "azuresql": "loadstone.engines.tsql.engine:AzureSqlEngine",
    "spark": "loadstone.engines.spark.engine:SparkEngine",
    "postgres": "loadstone.engines.postgres.engine:PostgresEngine",
}
ALIASES = {"sqlserver": "azuresql"}  # dbt's names for an output's `type`
DEFAULT_ENGINE = "duckdb"  # where no profile names one


@cache
def get_engine(name: str) -> Engine:
    engine: Engine = resolve_name(ENGINES[name])()
    return engine


def local_output(name: str, path: str = IN_MEMORY) -> Output:
    """For a command that needs no profile."""
    engine = get_engine(DEFAULT_ENGINE)
    return engine.in_file(engine.output(name), path)


def get_dialect(name: str) -> Dialect:
    return get_engine(name).dialect


def dialect_of(output: Output) -> Dialect:
    return get_engine(output.type).dialect_for(output)


def open_connection(options: ConnectionOptions) -> Connection:
    return get_engine(options.output.type).connect(options)
