PYTHON ?= python3
BIN := .venv/bin
REJAX_PYTHON ?= .venv/rejax/bin/python
PRODUCT := .venv/.product
INSTALLED := .venv/.installed
UV_INSTALL := $(BIN)/uv pip install -q --system-certs
PYTEST := -m pytest -q -n 2 --dist worksteal
LOWEST := .venv/lowest

.PHONY: demo check test lowest-test kill-test cluster-test ray-rehearsal slurm-rehearsal lint bench clean

demo: $(PRODUCT)
	$(BIN)/rlsweep run demo

check: $(INSTALLED)
	$(BIN)/python $(PYTEST) -m 'not slow'

test: $(INSTALLED)
	$(BIN)/python $(PYTEST)

# Tests the oldest libraries that pyproject.toml allows, on Python 3.11.
lowest-test: $(INSTALLED)
	$(BIN)/uv venv -q --clear --python 3.11 $(LOWEST)
	$(BIN)/uv pip compile -q --system-certs --python $(LOWEST) --resolution lowest-direct --extra gymnasium \
		pyproject.toml > $(LOWEST)/constraints.txt
	$(UV_INSTALL) --python $(LOWEST) -c $(LOWEST)/constraints.txt -e '.[test]'
	$(LOWEST)/bin/python $(PYTEST) $(TESTS)

kill-test: $(INSTALLED)
	$(BIN)/python -m tests.sweeps.interruptions 50

cluster-test: ray-rehearsal slurm-rehearsal

# Needs root, and openssh-server, rsync, tmux and iproute2.
ray-rehearsal: $(INSTALLED)
	$(BIN)/python -m tests.cluster.rehearse

# Also needs slurmctld, slurmd, slurm-client and munge.
slurm-rehearsal: $(INSTALLED)
	$(BIN)/python -m tests.cluster.slurm

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED) $(REJAX_PYTHON)
	$(BIN)/pip install -q -c constraints.txt -e '.[bench]'
	REJAX_PYTHON=$(REJAX_PYTHON) $(BIN)/python -m benchmarks $(ROWS)

# rejax needs an older gymnax than it asks for, so it has an environment of its own.
.venv/rejax/bin/python:
	$(PYTHON) -m venv .venv/rejax
	$@ -m pip install -q rejax==0.1.3
	$@ -m pip install -q --no-deps gymnax==0.0.9

clean:
	rm -rf .venv

# The demo needs none of a contributor's tools.
$(PRODUCT): PACKAGE := -c constraints.txt -e .
$(INSTALLED): PACKAGE := -c constraints.txt -e '.[dev]' --compile

# uv is several times as fast as pip, but does not read pip's settings, so behind a mirror only pip may work.
$(PRODUCT) $(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt uv
	$(UV_INSTALL) --python .venv $(PACKAGE) || $(BIN)/pip install -q $(PACKAGE)
	touch $@
