PYTHON ?= python3
UV_FLAGS ?= --compile-bytecode
BIN := .venv/bin

.PHONY: demo quick quick-tests test lint docs install constraints

demo: install
	$(BIN)/swelter demo

# A contributor's loop: lint, and the tests that start no server.
quick: install
	$(MAKE) --no-print-directory --jobs 2 --output-sync lint quick-tests

quick-tests: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile -m "not slow"

# Three workers on two cores, as many tests wait for a server.
test: install
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder --durations=25

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python docs/references.py
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/docs

install: .venv/installed

# constraints.txt holds the versions that the tests passed with.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python $(UV_FLAGS) --constraint constraints.txt \
		-e ".[dev]" -e plugins/example
	touch $@

# Record the versions in .venv as the tested ones. torch chooses its own CUDA libraries.
# netCDF4 and eccodeslib are held at their last wheels for macOS 14. After an upgrade, check with:
#   MACOSX_DEPLOYMENT_TARGET=14.0 uv pip compile pyproject.toml --extra dev -c constraints.txt \
#     --only-binary :all: --python-platform aarch64-apple-darwin
constraints:
	$(BIN)/pip freeze --exclude-editable | grep -viE '^(nvidia|cuda|triton|swelter)' > constraints.txt
