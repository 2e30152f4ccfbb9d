PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
PYTEST := pytest --numprocesses 2 --dist loadfile
# What leans most on other packages: their internals, every format, every family of models and every entry point.
EXPOSED := tests/test_internals.py tests/test_stored.py tests/data tests/results tests/models/test_families.py \
	tests/gpu/test_entry_points.py

.PHONY: demo test test-oldest test-oldest-quick bench reference docs gpu gpu-bundle

demo: .venv/.product
	$(BIN)/arcuate demo

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/$(PYTEST)

test-oldest: .venv/oldest/.test
	OMP_NUM_THREADS=1 $(<D)/bin/$(PYTEST)

# The oldest torch comes only with 3 GB of CUDA, so this keeps that of constraints.txt.
test-oldest-quick: .venv/oldest-but-torch/.test
	OMP_NUM_THREADS=1 $(<D)/bin/$(PYTEST) $(EXPOSED)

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

# A package's first pin counts.
.venv/oldest-but-torch/.test: FIRST_PINS := grep ^torch== constraints.txt;
.venv/oldest/.test .venv/oldest-but-torch/.test: pyproject.toml constraints.txt constraints-oldest.txt
	$(PYTHON) -m venv $(@D)
	{ $(FIRST_PINS) cat constraints-oldest.txt constraints.txt; } | awk -F== '!seen[$$1]++' > $(@D)/pins.txt
	$(@D)/bin/python -m pip install --quiet --no-compile --constraint $(@D)/pins.txt --editable '.[test]'
	touch $@
