PYTHON ?= python3
BIN = .venv/bin

.PHONY: run test test-slow lint

run: .venv/installed
	$(BIN)/voxelsight app

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -m "not slow" --numprocesses=logical --maxprocesses=4 --dist=worksteal

test-slow: .venv/installed-dev
	$(BIN)/pytest -m slow

# mypy cannot follow the package mapping in pyproject.toml, so it gets a link.
lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	mkdir -p .typing && ln -sfn .. .typing/voxelsight
	$(BIN)/mypy -p voxelsight.core -p voxelsight.studies -p voxelsight.pages -p voxelsight.cli -m voxelsight.app

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Voxelsight needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -r requirements.txt
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -e ".[dev]"
	touch $@ .venv/installed
