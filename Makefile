PYTHON ?= python3
MARKS ?= journey
BIN := .venv/bin
PINS := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --editable .

.PHONY: run test journeys check format bench storm pins

run: .venv/.base
	@echo 'To have the useagent command: export PATH="$(CURDIR)/$(BIN):$$PATH"'
	@exec $(BIN)/python -P -m useagent serve

test: .venv/.dev
	@$(BIN)/python -m useagent.server.system
	$(BIN)/python -m pytest --numprocesses 3 --dist worksteal

journeys: .venv/.dev
	$(BIN)/python -m pytest -m "$(MARKS)" --numprocesses 3 --dist worksteal

check: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	USEAGENT_HOME=.cache/home $(BIN)/mypy
	$(BIN)/lint-imports
	USEAGENT_HOME=.cache/home $(BIN)/python -W ignore manage.py makemigrations --check --dry-run

format: .venv/.dev
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .

bench: .venv/.dev .venv/.bench
	$(BIN)/python -m tests.benchmarks $(ONLY)

storm: .venv/.dev
	$(BIN)/python -m tests.storms $(STORM)

pins: $(BIN)/uv
	$(PINS) --extra dev --output-file requirements/dev.txt
	$(PINS) --constraint requirements/dev.txt --output-file requirements/base.txt
	$(PINS) --constraint requirements/dev.txt --extra bench --output-file requirements/bench.txt

$(BIN)/uv:
	@$(PYTHON) -m useagent.server.system venv
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements/dev.txt uv

.venv/.%: requirements/%.txt pyproject.toml | $(BIN)/uv
	$(INSTALL) --requirement $<
	@$(BIN)/python -m compileall -q apps useagent
	@touch $@
