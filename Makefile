PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint dist

demo: .venv/installed
	$(BIN)/gopray demo

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# What cluster.yaml installs. A build's suffix, such as +cpu, would not suit every node.
dist: .venv/installed
	rm -rf dist
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .
	$(BIN)/python -m pip list --format freeze --exclude-editable | sed 's/+.*//' > dist/versions.txt

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
