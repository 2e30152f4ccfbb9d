PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test bench reference docs gpu gpu-bundle

demo: .venv/.product
	$(BIN)/arcuate demo

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

reference: .venv/.product
	$(BIN)/python docs/make_reference.py

docs: .venv/.docs
	$(BIN)/sphinx-build --fail-on-warning docs site

bench: .venv/.bench
	for job in benchmarks/bench_*.py; do $(BIN)/python $$job || exit 1; done

# These two use $(PYTHON) as it is, with its own torch. docs/gpu.md describes them.
gpu:
	PYTHON=$(PYTHON) bash benchmarks/gpu.sh

gpu-bundle:
	PYTHON=$(PYTHON) bash benchmarks/gpu_bundle.sh

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.dev .venv/.bench .venv/.docs: .venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]'
	touch $@
