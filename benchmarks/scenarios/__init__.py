"""Each scenario takes the scale and gives its contenders, the baseline first."""

from collections.abc import Callable

from benchmarks.contender import Contender
from benchmarks.scenarios import (
    commands,
    deliveries,
    formats,
    history,
    load,
    merge,
    remote,
    shapes,
    small_files,
    validate,
)

SCENARIOS: dict[str, Callable[[float], list[Contender]]] = {
    "load": load.clean,
    "provenance": deliveries.provenance,
    "replay": deliveries.replay,
    "damaged": load.damaged,
    "untidy": load.untidy,
    "large": load.large,
    "merge": merge.contenders,
    "history": history.contenders,
    "small-files": small_files.contenders,
    "long-ledger": small_files.long_ledger,
    "small-parquet": shapes.small_parquet,
    "guess": shapes.guess,
    "blank-lines": shapes.blank_lines,
    "jsonl": formats.jsonl,
    "short-jsonl": formats.short_jsonl,
    "parquet": formats.parquet,
    "xlsx": formats.xlsx,
    "xml": formats.xml,
    "postgres": remote.into_postgres,
    "database": remote.from_postgres,
    "bucket": remote.from_bucket,
    "validate": validate.contenders,
    "compile": commands.compile_jobs,
    "test": commands.job_tests,
    "help": commands.show_help,
}
