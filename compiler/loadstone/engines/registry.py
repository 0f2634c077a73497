"""Finds an engine by name, importing only that one."""

from importlib import import_module

from loadstone.engines.base import Connection, ConnectionOptions
from loadstone.model.output import Output
from loadstone.sql.dialect import Dialect

_MODULES = {
    "duckdb": ("duckdb.dialect", "duckdb.connection"),
    "snowflake": ("snowflake.dialect", "snowflake.connection"),
    "synapse": ("tsql.dialect", "tsql.synapse"),
    "azuresql": ("tsql.azuresql_dialect", "tsql.azuresql"),
    "spark": ("spark.dialect", "spark.connection"),
}


def get_dialect(name: str) -> Dialect:
    dialect: Dialect = import_module(f"loadstone.engines.{_MODULES[name][0]}").DIALECT
    return dialect


def dialect_of(output: Output) -> Dialect:
    dialect = get_dialect(output.type)
    return dialect.with_format(output.format) if dialect.with_format and output.format else dialect


def open_warehouse(access: ConnectionOptions) -> Connection:
    module = import_module(f"loadstone.engines.{_MODULES[access.output.type][1]}")
    warehouse: type[Connection] = module.WAREHOUSE
    return warehouse(access, dialect_of(access.output))
