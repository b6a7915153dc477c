PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test kill-test cluster-test lint bench clean

demo: $(INSTALLED)
	$(BIN)/rlsweep run demo

test: $(INSTALLED)
	$(BIN)/pytest -q -n 2 --dist worksteal

kill-test: $(INSTALLED)
	$(BIN)/python -m tests.sweeps.interruptions 50

# Needs root, and openssh-server, rsync, tmux and iproute2.
cluster-test: $(INSTALLED)
	$(BIN)/python -m tests.cluster.rehearse

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/pip install -q -c constraints.txt -e '.[bench]'
	$(BIN)/python -m benchmarks $(ROWS)

clean:
	rm -rf .venv

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@
