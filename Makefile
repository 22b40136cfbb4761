PYTHON ?= python3
KAFKA_PORT ?= 9092
BIN := .venv/bin

.PHONY: demo kafka test test-long test-quick lint lock

demo: .venv/installed
	$(BIN)/ranlsh demo

# Needs Java 17 and Maven.
kafka:
	$(PYTHON) tests/support/broker.py --port $(KAFKA_PORT)

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 3 --dist loadfile -m "not long"

test-long: .venv/installed-dev
	$(BIN)/pytest --numprocesses 3 --dist loadfile -m long

test-quick: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not broker and not slow and not long"

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Needs uv. Pins names and versions for every platform, and no URLs.
lock:
	uv pip compile --quiet --universal --no-header --no-annotate --extra dev pyproject.toml -o requirements.lock

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint requirements.lock --editable .
	touch $@

.venv/installed-dev: pyproject.toml requirements.lock | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[dev]'
	touch $@ .venv/installed
