"""T-SQL expands each CTE into its users, and refuses a SELECT list past 65,535 names and constants."""

import json
import re

import pytest
import sqlglot
from sqlglot import exp

from loadstone.core.errors import ProjectError
from loadstone.engines.tsql import layers
from tests.sql.golden.cases import SCRIPTS, compiled

LIMIT = 65_535
TYPES = ["integer", "decimal(10,2)", "timestamptz", "double", {"type": "date", "format": "%d %b %Y"}]
_TERMS = (exp.Identifier, exp.Literal, exp.National, exp.Null, exp.Func)


def largest(script):
    """The most terms in a SELECT list of the judging statements, once each column is expanded."""
    most = 0
    for statement in re.findall(r"(?ms)^WITH\n.*?(?=;\n)", script):
        query, sizes = sqlglot.parse_one(statement, "tsql"), {}
        for select in [*(cte.this for cte in query.ctes), *query.find_all(exp.Select)][: len(query.ctes) + 2]:
            own = {
                column.alias_or_name: sum(
                    sizes.get(term.name, 1) if isinstance(term, exp.Identifier) else 1
                    for term in column.unalias().find_all(*_TERMS)
                )
                for column in select.expressions
            }
            most, sizes = max(most, sum(own.values())), own | sizes
    return most


def wide(site, count, **computed):
    columns = {f"c{at}": TYPES[at % len(TYPES)] for at in range(count)}
    good = ["1", "1.5", "2026-01-02 03:04+01", "0.1", "2 Jan 2026"] * count
    site.write({"a.csv": "\n".join(map(",".join, (columns, good[:count], ["x", *good[1:count]])))})
    site.job(json.dumps({"source": {"files": "a.csv"}, "columns": columns | computed, "target": "t"}))


@pytest.mark.parametrize("dialect", ["synapse", "azuresql"])
def test_300_columns_and_a_chain_of_sql_columns_stay_below_the_limit(site, dialect):
    chain = {
        f"s{at}": {"type": "decimal(12,2)", "sql": f"{f's{at - 1}' if at else 'c1'} + c0"} for at in range(5)
    }
    wide(site, 300, **chain)
    script = site.compile(dialect, expand=True)
    assert 1000 < largest(script) < LIMIT
    made = re.findall(r"(?:CREATE TABLE|INTO) (\[#j_stage_\S+)", script)
    assert made == re.findall(r"DROP TABLE (\[#j_stage_\S+);", script) != []


@pytest.mark.parametrize("name", SCRIPTS)
def test_each_script_stays_below_the_limit(name):
    assert largest(compiled(name, "synapse")) < LIMIT


def test_with_no_stages_the_limit_is_passed(site, monkeypatch):
    monkeypatch.setattr(layers, "_MOST_TERMS", float("inf"))
    wide(site, 30)
    assert largest(site.compile("synapse", expand=True)) > LIMIT


def test_rows_come_through_a_stage_after_each_step(tsql, monkeypatch):
    monkeypatch.setattr(layers, "_MOST_TERMS", 0)
    wide(tsql, 5, total={"type": "decimal(12,2)", "sql": "c0 + c1"})
    result = tsql.load()
    assert (result.loaded, result.rejected, str(tsql.rows("t")[0][-1])) == (1, 1, "2.50")
    assert len(set(re.findall(r"#j_stage_\d+", result.sql))) > 10


def test_a_stage_that_no_table_could_hold_is_refused(site, monkeypatch):
    monkeypatch.setattr(layers, "_MOST_TERMS", 0)
    wide(site, 505)
    with pytest.raises(ProjectError, match="T-SQL allows 1,024"):
        site.compile("synapse")
