"""Files of unusual shape, each against a usual load that does as much work."""

from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.cache import generated, scaled
from benchmarks.contender import Contender, connect, expect, has_rows, query
from benchmarks.measure import time_command
from benchmarks.projects import RUN, loadstone_project

WIDE_FILES = ((400, 20_000), (1_200, 10_000))  # columns and rows
PARQUET_FILES, ROWS_A_FILE = 300, 20
BLANK_LINES = 4_000_000

# For each type, a value that differs by row `n` and by column.
_VALUES = {
    "BIGINT": "(hash(n, {0}) % 1000000)::bigint",
    "DOUBLE": "(hash(n, {0}) % 1000000)::bigint / 100",
    "DATE": "DATE '2020-01-01' + (hash(n, {0}) % 2000)::int",
    "VARCHAR": "'item-' || hash(n, {0}) % 100000",
}


def guess(scale: float) -> list[Contender]:
    return [each for columns, rows in WIDE_FILES for each in _guess(columns, scaled(rows, scale))]


def _guess(columns: int, rows: int) -> Iterator[Contender]:
    data, project = generated(_wide_file, columns, rows), _project("data/wide.csv")

    def with_schema_file(folder: Path) -> None:
        project(folder)
        time_command(("loadstone", "infer", "items"), folder)

    def check(folder: Path) -> None:
        has_rows({"items": rows})(folder)
        _expect_types(folder, columns)

    name = f"{columns:,} columns, schema file"
    yield Contender(name, RUN, check, data, with_schema_file, against=name)
    yield Contender(
        f"{columns:,} columns, guessed", RUN, check, data, project, against=name, target="1.5x, under 1 GiB"
    )


def small_parquet(scale: float) -> list[Contender]:
    files, columns = scaled(PARQUET_FILES, scale), 2 * len(_VALUES)
    data, rows = generated(_small_files, files, columns), files * ROWS_A_FILE

    def check(folder: Path) -> None:
        has_rows({"items": rows, f"(FROM items INTERSECT {_select(columns, 0, rows)})": rows})(folder)
        _expect_types(folder, columns)

    return [
        Contender(f"{files} CSV files", RUN, check, data, _project("data/*.csv")),
        Contender(f"{files} Parquet files", RUN, check, data, _project("data/*.parquet"), target="1.5x"),
    ]


def blank_lines(scale: float) -> list[Contender]:
    lines = scaled(BLANK_LINES, scale)
    data = generated(_blank_and_real_lines, lines)

    def contender(kind: str, rows: int, target: str = "") -> Contender:
        check = has_rows({"items": rows, f"items_rejects WHERE _line = {lines + 3}": 1})
        project = _project(f"data/{kind}.csv", columns={"id": "bigint", "name": "text"})
        return Contender(f"{lines:,} {kind} lines", RUN, check, data, project, target=target)

    return [contender("real", lines + 1), contender("blank", 1, "1x")]


def _project(files: str, **keys: object) -> Callable[[Path], None]:
    return loadstone_project({"items": {"source": {"files": files}, **keys, "target": "items"}})


def _types(columns: int) -> list[str]:
    return [list(_VALUES)[at % len(_VALUES)] for at in range(columns)]


def _expect_types(folder: Path, columns: int) -> None:
    expect("types", [column[1] for column in query(folder, "DESCRIBE items")], _types(columns))


def _select(columns: int, start: int, rows: int) -> str:
    values = (f"{_VALUES[kind].format(at)} AS c{at}" for at, kind in enumerate(_types(columns)))
    return f"SELECT {', '.join(values)} FROM range({start}, {start + rows}) AS numbers(n)"


def _wide_file(folder: Path, columns: int, rows: int) -> None:
    with connect() as connection:
        connection.sql(_select(columns, 0, rows)).write_csv(str(folder / "wide.csv"))


def _small_files(folder: Path, files: int, columns: int) -> None:
    with connect() as connection:
        for number in range(files):
            rows = connection.sql(_select(columns, number * ROWS_A_FILE, ROWS_A_FILE))
            rows.write_csv(str(folder / f"items_{number}.csv"))
            rows.write_parquet(str(folder / f"items_{number}.parquet"))


def _blank_and_real_lines(folder: Path, lines: int) -> None:
    """Each file ends with a reject, whose line shows that those above it were counted."""
    middles = {"blank": "\n" * lines, "real": "".join(f"{n},item\n" for n in range(1, lines + 1))}
    for kind, middle in middles.items():
        (folder / f"{kind}.csv").write_text(f"id,name\n0,first\n{middle}unknown,last\n")
