PYTHON ?= $(firstword $(foreach name,python3 python3.13 python3.12 python3.11 python3.14, \
	$(shell $(name) -c 'import sys; assert (3, 11) <= sys.version_info < (3, 15)' 2>/dev/null && echo $(name))))
BIN := .venv/bin
INSTALLED := .venv/.installed
# pip does this for a wheel, but not for a checkout, where Python may be told to keep no bytecode.
COMPILE := $(BIN)/python -m compileall -q civiclake hospital_lakehouse openarg_assets catalog_layout source_files

.PHONY: help install demo up down test test-all test-pandas test-celery test-trino test-validator lint bench docs lock

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

install: $(INSTALLED) ## Set up .venv from the pinned versions (the other targets do so too)

demo: $(INSTALLED) ## Run the whole graph on bundled samples, and show the results
	@$(BIN)/civiclake demo

up: $(INSTALLED) ## Serve the Dagster UI until Ctrl-C (PORT=3000; DEMO=1 for the demo's data)
	@$(BIN)/civiclake $(if $(DEMO),--demo) up $(if $(PORT),--port $(PORT))

down: $(INSTALLED) ## Stop everything
	@$(BIN)/civiclake down

test: test-pandas ## Run the tests (set CIVICLAKE_CORPUS for those on real files)
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist loadgroup

test-all: test-pandas ## Run the slow, exhaustive tests too
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist loadgroup -m 'not pandas'

# pandas is kept apart, because pyarrow imports it whenever it can, which slows every command.
test-pandas: $(INSTALLED)
	@test -d .venv/optional || $(BIN)/pip install --quiet --disable-pip-version-check --no-deps \
		--target .venv/optional pandas==3.1.2
	PYTHONPATH=.venv/optional $(BIN)/pytest -q -m pandas tests/civiclake/test_connection.py

test-celery: $(INSTALLED) ## Run the graph on Celery workers, and kill some (needs redis-server)
	$(if $(shell command -v redis-server),,$(error Install redis-server: see CONTRIBUTING.md))
	$(BIN)/pytest -q -m '' tests/civiclake/services/test_celery.py

test-trino: $(INSTALLED) ## Compare with Trino on Glue and S3 (TRINO_HOME=..., HOSPITAL_FILE=...)
	$(if $(and $(TRINO_HOME),$(HOSPITAL_FILE)),,$(error Set TRINO_HOME and HOSPITAL_FILE: see CONTRIBUTING.md))
	$(BIN)/pytest -q -rPs tests/catalog_layout/test_trino.py

test-validator: $(INSTALLED) ## Compare our findings with CMS's validator (needs Node.js)
	npm install --silent --prefix .bench/validator @cmsgov/hpt-validator@2.4.0
	CMS_VALIDATOR=.bench/validator $(BIN)/pytest -q -n auto -m '' tests/hospital_lakehouse/models/test_cms_rules.py

lint: $(INSTALLED) ## Check style, format and types
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: $(INSTALLED) ## Measure against the peers and the targets (ONLY=suite)
	@$(COMPILE)
	$(BIN)/python -m benchmarks $(ONLY)

docs: $(INSTALLED) ## Write the reference pages from the declarations
	$(BIN)/python -m hospital_lakehouse.models.reference > docs/hospitals/models.md
	$(BIN)/python -m hospital_lakehouse.market.tables.reference > docs/hospitals/market-tables.md

lock: ## Pin the dependencies again, with uv
	uv pip compile $(LOCKING) pyproject.toml --extra dev --extra celery -o requirements.lock
	uv pip compile $(LOCKING) benchmarks/peers.in -o benchmarks/peers.lock

LOCKING := --quiet --universal --python-version 3.11 --no-header --no-annotate

$(INSTALLED): pyproject.toml requirements.lock
	$(if $(PYTHON),,$(error civiclake needs Python 3.11 to 3.14. Name one with PYTHON=/path/to/python))
	@echo "Setting up .venv. The first time takes a minute or two."
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check --no-deps -r requirements.lock -e .
	@$(COMPILE)
	@touch $@
