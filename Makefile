# Each target sets up what it needs in .venv, so all of them work on a fresh machine.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
# Packages are installed without bytecode, so the first import of each module must cache its own.
unexport PYTHONDONTWRITEBYTECODE

NBVAL := pytest --nbval --nbval-current-env

.PHONY: demo test compat lint benchmarks notebooks screenshots

demo: .venv/demo.stamp
	jupyter lab notebooks/tour.ipynb $(if $(filter 0,$(shell id -u)),--allow-root) $(LAB_FLAGS)

test: lint
	cd labextension && npm test
	OMP_NUM_THREADS=1 $(NBVAL) -n 2 --dist loadscope --durations 10 \
		--doctest-modules jupyter_tensorview tests notebooks

# The framework tests under other releases of Python, torch and jax. Needs micromamba.
# They use the scripts that installing the package builds.
compat: .venv/test.stamp
	scripts/compat.sh

lint: .venv/test.stamp labextension/node_modules
	ruff check .
	ruff format --check .
	mypy
	lint-imports
	python scripts/check_private_calls.py
	cd labextension && npm run lint

benchmarks: .venv/benchmark.stamp
	python -m benchmarks

# Runs the notebooks again and stores their outputs.
notebooks: .venv/test.stamp
	python scripts/store_notebooks.py

screenshots: .venv/test.stamp
	python scripts/readme_pictures.py

.venv/bin/python:
	$(PYTHON) -m venv .venv
	python -m pip install --quiet --upgrade pip

EXTENSION := $(shell find labextension/src labextension/style jupyter_tensorview/document/schema -type f)

# The demo shows its progress, since a first install takes minutes.
.PRECIOUS: .venv/%.stamp
.venv/%.stamp: pyproject.toml $(EXTENSION) | .venv/bin/python
	python -m pip install $(if $(filter demo,$*),,--quiet) --no-compile --group $* --editable .
	touch $@

labextension/node_modules: labextension/package-lock.json
	cd labextension && npm ci
	touch $@
