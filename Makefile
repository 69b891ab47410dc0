PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint

install: .venv/installed

demo: .venv/installed
	$(BIN)/wayside run wayside/simulation/demo --out demo-inventory
	$(BIN)/wayside eval inventory demo-inventory wayside/simulation/demo

test: .venv/installed-dev
	.ci/system-packages
	$(BIN)/pytest -q

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e '.[web,open3d]'
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install -q -e '.[web,open3d,ray,yolo,dev]'
	touch $@
