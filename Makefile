# Each target makes its own environment in .venv. Choose another interpreter with PYTHON=python3.13.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
READY := .venv/.ready
NPM := _build/npm/.ready
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

# The arrays here are small, and extra BLAS threads only get in each other's way.
export OMP_NUM_THREADS ?= 1
export OPENBLAS_NUM_THREADS ?= 1

.PHONY: book serve check test test-zip test-newest test-lab test-online lab edit lint clean

# With PYODIDE=DIR, the site holds that Pyodide distribution, and its lab needs no other site.
book: $(READY)
	$(BIN)/python -m scripts.site $(if $(PYODIDE),--pyodide "$(PYODIDE)")

# The lab does not work from a file: address.
serve: $(READY)
	$(BIN)/python -m http.server --bind 127.0.0.1 --directory _build/html

check: lint
	$(PYTEST) --ignore tests/site

test: book $(NPM)
	$(PYTEST) -m "not zip and not (pyodide and chapters)"

# After make book. Follows the README of the students' zip, which installs from the package index.
test-zip: $(READY)
	$(BIN)/pytest tests/site -m zip

# The module alone, on the newest Python and pandas, for which there is no lifelines yet.
test-newest:
	PYENV_VERSION=3.15 python3.15 -m venv --clear _build/newest
	_build/newest/bin/pip install --quiet ".[spss]" polars pytest pytest-xdist xlwt
	_build/newest/bin/pytest --numprocesses auto --maxprocesses 4 bhrlab tests/data \
		$(patsubst %,tests/test_%.py,analysis inputs patients rule web)

# Runs the chapters in the lab, on PYODIDE=DIR. CHAPTERS="07 13" chooses some.
test-lab: book
	BHRLAB_CHAPTERS="$(CHAPTERS)" BHRLAB_REQUIRE_PYODIDE=1 BHRLAB_REQUIRE_BROWSER=1 $(PYTEST) tests/site -m pyodide

# The same on the Pyodide of the CDN, so it needs the internet.
test-online:
	BHRLAB_ONLINE=1 $(MAKE) test-lab PYODIDE=

# The students' notebooks, in a folder where nothing is ever overwritten.
lab: $(READY)
	$(BIN)/bhrlab notebooks course
	$(BIN)/jupyter lab course/intro.ipynb

edit: $(READY)
	$(BIN)/jupyter lab book/intro.ipynb

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

clean:
	rm -rf _build

$(READY): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.txt --editable .
	touch $@

# For the tests: the accessibility checker, and the list of packages in the lab's Pyodide.
$(NPM): Makefile
	npm install --silent --no-save --ignore-scripts --prefix $(@D) axe-core@4.14.2 pyodide@0.29.3
	touch $@
