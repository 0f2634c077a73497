import tracemalloc

import pytest
from jinja2 import StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from loadstone.project.parsing import limits as render_limits

JOB = "source: {files: a.csv}\ntarget: {table: t}\n"
ENDLESS = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"


def described(template):
    return f"{JOB}description: |-\n  {template}\n"


def repeating(start, step):
    loop = f"{{% for _ in range(200) %}}{{% set n.v = {step} %}}{{% endfor %}}"
    return f"{{% set n = namespace(v={start}) %}}{loop}{{{{ n.v }}}}"


@pytest.fixture
def impatient(monkeypatch, load):
    load(described("{{ 1 }}"))  # Imports Jinja.
    monkeypatch.setattr(render_limits, "MOST_SECONDS", 0.1)


@pytest.mark.parametrize(
    "template",
    [
        "{{ 9**(9**9) }}",
        "{{ 2 ** (10**400) }}",
        "{% if 9**(9**9) %}{% endif %}",
        "{{ 'x' * 10**10 }}",
        "{{ 10**10 * [0] }}",
        "{{ [[[0] * 999] * 999] * 999 }}",
        "{{ '%999999999d' % 1 }}",
        "{{ '%.999999999f' | format(1) }}",
        "{{ '%*d' % (10**9, 1) }}",
        "{{ '{:999999999}'.format(1) }}",
        "{{ '{:{w}}'.format(1, w=10**9) }}",
        "{{ ('{0}' * 9999).format('x' * 99999) }}",
        "{{ 'x' | center(999999999) }}",
        "{{ 'x' | center(width=999999999) }}",
        "{{ 'x'.ljust(10**9) }}",
        "{% for i in [1] %}{% set y = 1 %}{{ 'x'.zfill(10**9) }}{% endfor %}",
        "{{ '\\t'.expandtabs(10**9) }}",
        "{{ ('a\\n' * 9999) | indent(99999) }}",
        "{{ range(999) | map('string') | join('x' * 999999) }}",
        "{{ ('x' * 999999).join(range(999) | map('string')) }}",
        "{{ ('x' * 99999) | replace('x', 'y' * 9999) }}",
        "{{ ('x' * 99999).replace('', 'y' * 9999) }}",
        "{{ range(9999) | map('center', 99999) | list }}",
        "{{ [1] | batch(10**9, 0) | list }}",
        "{{ [1] | slice(10**9) | list }}",
        "{{ [1] | tojson(10**9) }}",
        "{{ 5 | round(-999999999) }}",
        "{{ range(10**9) | list }}",
        repeating("'x'", "n.v ~ n.v"),
        repeating("'x'", "n.v + n.v"),
        repeating("[1]", "n.v + n.v"),
        repeating("1", "[n.v, n.v]"),
        repeating("1", "(n.v, n.v)"),
        repeating("1", "dict(a=n.v, b=n.v)"),
        repeating("3", "n.v * n.v"),
        "{% for i in range(99999) %}{{ 'x' * 99999 }}{% endfor %}",
        "{% set t %}{% for i in range(99999) %}{{ 'x' * 99999 }}{% endfor %}{% endset %}",
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
        "{% macro m(t) %}{{ m(t ~ t) }}{% endmacro %}{{ m('x') }}",
        "{% for i in [1] recursive %}{{ loop([1]) }}{% endfor %}",
    ],
)
def test_growth_is_refused_before_it_takes_the_memory(mistake, monkeypatch, template):
    monkeypatch.setattr(render_limits, "MOST_SECONDS", 60)  # Tracing is slow.
    tracemalloc.start()
    try:
        message = mistake(described(template))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert message.startswith("jobs/j.yml:3: ")
    assert "over the limit of" in message or "Range too big" in message
    assert "seconds" not in message
    assert peak < 100 << 20


@pytest.mark.parametrize(
    "template",
    [
        ENDLESS,
        "{% set r = range(99999) | list %}{% for a in r if -1 in r %}{% endfor %}",
        "{% set r = range(99999) | list %}{{ r | reject('in', r) | list }}",
        "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(60) }}",
        "{{ range(99999) | batch(1) | sum(start=[]) }}",
        "{{ ('x' * 999999) | wordwrap(1) }}",
        "{{ lipsum(10**9) }}",
    ],
)
def test_endless_work_is_refused(impatient, mistake, template):
    assert mistake(described(template)).startswith("jobs/j.yml:3: the Jinja runs over the limit")


@pytest.mark.parametrize(
    ("last", "step", "says"),
    [("''", '"X X"', "MiB"), ("a", '["X", "X"]', "limit"), ("''", '"XX"', "seconds")],
)
def test_variables_that_multiply_each_other(impatient, mistake, last, step, says):
    lines = [f"  v{n}: {step}".replace("X", f"{{{{ var('v{n + 1}') }}}}") for n in range(60)]
    last = last if says != "MiB" else "x" * 9999
    project = "\n".join(["name: p", "vars:", *lines, f"  v60: {last}"])
    message = mistake({"loadstone.yml": project, "jobs/j.yml": described("{{ var('v0') }}")})
    assert message.startswith("jobs/j.yml:3: ")
    assert says in message


def test_an_endless_macro_is_waited_for_once(impatient, mistake):
    jobs = {f"jobs/j{number}.yml": described("{{ m() }}") for number in range(5)}
    assert "jobs/j0.yml:3" in mistake({"macros/m.sql": f"{{% macro m() %}}{ENDLESS}{{% endmacro %}}", **jobs})


def test_limits_hold_in_every_file(impatient, mistake):
    assert mistake({"macros/m.sql": f"\n\n{ENDLESS}"}).startswith("macros/m.sql:3: the Jinja runs over")
    huge = "\"{{ 'x' * 10**10 }}\""
    assert mistake({"macros/m.sql": "", "loadstone.yml": f"\nname: {huge}"}).startswith("loadstone.yml:2: ")
    profile = f"p:\n  outputs:\n    dev: {{type: duckdb, path: {huge}}}"
    assert mistake({"profiles.yml": profile}).startswith("profiles.yml:3: the Jinja makes a value over")


@pytest.mark.parametrize(
    "template",
    [
        "{{ 2**64 }} {{ 2**-1 }} {{ 1**(10**9) }} {{ 7 % 4 }} {{ 1.5 * 2 }} {{ 'ab' * 2 }} {{ [1] + [2] }}",
        "{{ '%05d %s' % (1, 10**12) }} {{ '{:>4}{a}'.format(1, a=10**12) }} {{ '%(a)s%%' % {'a': 1} }}",
        "{% for a, b in {'k': 1, 'l': 2}.items() if b %}{{ a }}{{ loop.length }}{% else %}-{% endfor %}",
        "{% set a, b = 1, 2 %}{{ (a, b) }}{% filter upper %}x{{ a ~ b }}{% endfilter %}",
        "{{ ['b', 'a'] | map('upper') | sort | join(', ') }} {{ ', '.join(['a'] | select('string')) }}",
        "{{ [{'n': 1}, {'n': 2}] | sum(attribute='n') }} {{ [1, 2, 3] | batch(2, 0) | list | tojson(2) }}",
        "{{ nothing | default('d') }} {{ nothing is defined }} {{ 1.25 | round(1) }}",
        "{% macro m(context, function) %}{{ caller(function) }}{% endmacro %}"
        "{% call(x) m(context=1, function=2) %}{{ x }}{% endcall %}",
        "{% for i in [[[]], []] recursive %}({{ loop(i) }}){% endfor %}",
        "{% autoescape true %}<{{ '<' ~ 1 }}{% endautoescape %}",
        "{% set n = namespace(v=[]) %}{% for i in range(5000) %}{% set n.v = n.v + [[i, 'c']] %}{% endfor %}"
        "{{ n.v | length }}",
        "{% for i in range(99999) %}{{ i }},{% endfor %}",
    ],
)
def test_within_the_limits_jinja_is_unchanged(load, template):
    plain = ImmutableSandboxedEnvironment(undefined=StrictUndefined).from_string(template).render()
    assert load(described(template)).jobs["j"].description == plain
