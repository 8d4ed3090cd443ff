PYTHON ?= python3
VENV ?= .venv
TESTS ?= --numprocesses=auto --dist=loadfile
BIN := $(VENV)/bin

.PHONY: demo test lint benchmark check-floors check-gpu

demo: $(VENV)/installed
	$(BIN)/python tutorials/dlrm.py

test: $(VENV)/installed-dev
	$(BIN)/python -m pytest $(TESTS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/installed-dev
	bash benchmarks/install-peers
	$(BIN)/python benchmarks/compare.py

# Tests with exactly the oldest versions that setup.cfg allows. Not all of them have wheels past Python 3.12.
# onnxruntime is then upgraded: the tests take it as their reference, and its older releases have bugs of their own.
# The node cases are left out, because older releases of onnx store them in another form.
check-floors:
	$(PYTHON) -m venv --clear build/floors
	sed -nE '/^dev =/q; s/^ +([[:alnum:]_-]+)>=([0-9.]+).*/\1==\2/p' setup.cfg >build/floors/constraints.txt
	build/floors/bin/python -m pip install --quiet --constraint build/floors/constraints.txt --editable ".[all,tutorials]" \
		build hypothesis pytest pytest-timeout pytest-xdist
	build/floors/bin/python -m pip install --quiet --upgrade --no-deps onnxruntime
	build/floors/bin/python -m pytest --ignore=tests/netbuilder/onnx/importing/test_node_cases.py $(TESTS)

# Installs nothing: a machine with a card often has its packages already, and no network.
check-gpu:
	$(PYTHON) -m tests.check_gpu

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
