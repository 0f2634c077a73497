PYTHON ?= python3
# Some machines turn bytecode off, which would make every test process compile the package again.
unexport PYTHONDONTWRITEBYTECODE
BIN := .venv/bin
INSTALLED := .venv/.installed
DIALECTS := duckdb snowflake synapse
# The planner's and the SQL's tests, the rules of the layout, and one load for each write mode.
WRITES := tests/conformance/test_writes.py
QUICK := tests/plan tests/planning/test_planner.py tests/schema tests/sql tests/engines/test_registry.py \
  tests/sources/test_seam.py \
  $(WRITES)::test_append_reads_each_file_once_and_adds_new_columns \
  $(WRITES)::test_overwrite_replaces_every_row \
  $(WRITES)::test_merge_lets_the_last_row_win_and_leaves_lacked_columns_alone \
  $(WRITES)::test_insert_new_supersedes_known_keys

.PHONY: demo demo-bucket quick test lint install-engines test-engines compiled check-compiled bench

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

demo: $(INSTALLED)
	rm -rf project_example/warehouse.duckdb project_example/target
	$(BIN)/loadstone run --project-dir project_example

demo-bucket: $(INSTALLED)
	bash tests/engines/install/servers.sh
	$(BIN)/python -m tests.bucket_demo

quick: $(INSTALLED)
	$(BIN)/pytest --quiet $(QUICK)

test: $(INSTALLED)
	$(BIN)/pytest --quiet --numprocesses auto

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Each script in tests/engines/install puts one emulator, parser or engine in place.
install-engines: $(INSTALLED)
	for script in tests/engines/install/*.sh; do bash $$script || exit 1; done

test-engines: install-engines
	$(BIN)/pytest --quiet -m engines --numprocesses 2 --dist worksteal

compiled: $(INSTALLED)
	for dialect in $(DIALECTS); do \
	  $(BIN)/loadstone compile --project-dir project_example --dialect $$dialect \
	    --out project_example/compiled/$$dialect $(CHECK) || exit 1; \
	done

check-compiled:
	$(MAKE) compiled CHECK=--check

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ONLY)
