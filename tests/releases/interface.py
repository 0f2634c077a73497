"""What a program can rely on, as lines of `subject` or `subject: detail`.

Run as a script, in a release's restored project and by that release's Python, it prints the release's lines.
"""

import ast
import inspect
import json
import re
import shlex
from pathlib import Path

import click
from click.testing import CliRunner

import loadstone
from loadstone.cli.group import cli
from loadstone.project.project_file import ProjectKeys

PACKAGE = Path(loadstone.__file__).parent
# Between them these give every documented key a value.
JSON_COMMANDS = [
    "ls",
    "compile",
    "compile --stdout --select orders",
    "compile --check --out elsewhere --select orders",
    "history",
    "rejects returns",
    "show returns",
    "infer events",
    "report",
    "debug",
    "profile in/orders/1.csv in/parts/1.csv",
    "validate delivery/parts.csv --metadata delivery/parts.json",
    "load in/parts --into more_parts",
    "run --dry-run --select returns",
    "retry",
    "run --select returns+ --vars {} --target dev --threads 1",
    "init new",
]


def offered():
    """Runs commands in the working directory."""
    documents = {line.split()[0] + " --json": [] for line in JSON_COMMANDS}
    for line in JSON_COMMANDS:
        done = CliRunner().invoke(cli, [*shlex.split(line), "--json"], catch_exceptions=False)
        documents[line.split()[0] + " --json"].append(json.loads(done.stdout))
        yield f"exit code of {line}: {done.exit_code}"
    documents["run_results.json"] = [json.loads(Path("target/run_results.json").read_bytes())]
    manifest = json.loads(Path("target/manifest.json").read_bytes())
    documents["manifest.json"] = [manifest | {"jobs": {"*": job}} for job in manifest["jobs"].values()]
    for name, each in documents.items():
        yield from _json_keys(f"json {name} ", each, is_list=False)
    yield from _flags()
    yield from _job_keys("job ", json.loads(Path("new/.loadstone/job.schema.json").read_bytes()))
    yield from (f"project {key}" for key in ProjectKeys.model_fields)
    yield from _python_api()


def _flags():
    for name in ["", *cli.list_commands(None)]:
        command = cli.get_command(None, name) if name else cli
        subject = f"loadstone {name}".strip()
        needed = [
            param.opts[-1] if isinstance(param, click.Option) else "an argument"
            for param in command.params
            if param.required
        ]
        yield f"{subject}: needs {' and '.join(needed) or 'nothing'}"
        for param in command.params:
            if isinstance(param, click.Argument):
                yield f"{subject}: takes {'arguments' if param.nargs < 0 else 'one argument'}"
                continue
            kind = "a switch" if param.is_flag else "takes values" if param.multiple else "takes a value"
            yield from (f"{subject} {flag}: {kind}" for flag in param.opts + param.secondary_opts)


def _job_keys(path, schema):
    for choice in schema.get("anyOf", ()):
        yield from _job_keys(path, choice)
    for key, inner in schema.get("properties", {}).items():
        yield f"{path}{key}"
        yield from _job_keys(f"{path}{key}.", inner)
    if isinstance(schema.get("additionalProperties"), dict):
        yield from _job_keys(f"{path}*.", schema["additionalProperties"])
    subject = path.removesuffix(".")
    if "items" in schema:
        yield f"{subject}: takes a list"
    if "default" in schema:
        yield f"{subject}: is {json.dumps(schema['default'])} by default"
    yield from (f"{subject}: takes {word}" for word in schema.get("enum", schema.get("examples", ())))


def _json_keys(path, value, *, is_list=True):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _json_keys(f"{path}.{key}", inner)
    elif isinstance(value, list):
        yield from [f"{path}: list"] if is_list else ()
        for inner in value:
            yield from _json_keys(path + "[]" * is_list, inner)
    elif value is None:
        yield path
    else:
        yield f"{path}: { {bool: 'boolean', str: 'text'}.get(type(value), 'number') }"


def _python_api():
    for name in loadstone.__all__:
        bases = getattr(loadstone, name).__mro__[1:]
        yield f"python {name}"
        yield from (
            f"python {name}: is a {b.__name__}"
            for b in bases
            if b is Exception or b.__name__ in loadstone.__all__
        )
    for name in ("load", "compile", "run"):
        parameters = inspect.signature(getattr(loadstone.Project, name)).parameters
        for position, each in enumerate(each for each in parameters.values() if each.name != "self"):
            place = "" if each.kind is each.KEYWORD_ONLY else f", at position {position}"
            yield f"python Project.{name}: takes {each.name}={each.default!r}{place}"
    project = loadstone.Project.load(".")
    yield from _json_keys("python Project.compile() ", project.compile(select="orders"))
    yield from _attributes("python Project.run()", project.run(select="returns"))
    Path("jobs/mistaken.yml").write_text("source: {files: a.csv}\ntarget: {table: t, mode: add}\n")
    try:
        loadstone.Project.load(".")
    except loadstone.ProjectError as error:
        yield from _attributes("python ProjectError.diagnostics[]", error.diagnostics[0])


def _attributes(path, thing):
    for name in (name for name in dir(thing) if not name.startswith("_")):
        value = getattr(thing, name)
        if isinstance(value, list) and value and hasattr(value[0], "__dict__"):
            yield from _attributes(f"{path}.{name}[]", value[0])
        elif not callable(value):
            yield f"{path}.{name}"


def texts_in(paths):
    """The string constants in these modules, and the names of their models' fields."""
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_bytes()))]
    fields = {ast.unparse(node.target) for node in nodes if isinstance(node, ast.AnnAssign)}
    return fields | {
        node.value for node in nodes if isinstance(node, ast.Constant) and type(node.value) is str
    }


def profile_words():
    """Profiles have no model to ask. These are the words that the docs give and the code looks for."""
    pages = (page.read_text("utf-8") for page in (PACKAGE.parents[1] / "docs").rglob("*.md"))
    sections = "".join(part for page in pages for part in page.split("\n## ") if part.startswith("Profile"))
    found = re.findall(r"(?m)`(\w+)(?:: (\w+))?`|^ +(\w+):", sections.lower())
    looked_for = texts_in([*PACKAGE.glob("warehouses/*.py"), PACKAGE / "project/profiles.py"])
    return looked_for.intersection(word for words in found for word in words if word.islower())


def subjects(lines):
    return {line.partition(": ")[0] for line in lines if ": " in line}


if __name__ == "__main__":
    lines = {*offered(), *(f"profile {word}" for word in profile_words())}
    print(*sorted(lines - subjects(lines)), sep="\n")
