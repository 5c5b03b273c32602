PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test benchmark

# Trains and evaluates every system on synthetic voices, or on the folder CORPUS.
demo: .venv/.has-package
	$(BIN)/supervox demo $(if $(CORPUS),--corpus "$(CORPUS)")

test: .venv/.has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

benchmark: .venv/.has-test
	$(BIN)/python -m benchmarks $(if $(CORPUS),--corpus "$(CORPUS)") $(ONLY)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.has-package: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

.venv/.has-test: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[test]"
	touch $@ .venv/.has-package
