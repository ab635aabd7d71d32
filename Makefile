PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: chat test test-all lint types reference

chat: .venv/.installed
	@$(BIN)/python run_chat.py $(ARGS)

# Tests start processes, which should not each compile ltm anew.
unexport PYTHONDONTWRITEBYTECODE
# Side by side, NumPy's idle threads would spin.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n 3 --dist worksteal

test: lint
	$(PYTEST) $(ARGS)

# The embedded model needs every core, so its tests run alone.
test-all: test types
	$(PYTEST) -m "(postgres or redis or browser or frameworks) and not real_model"
	$(BIN)/python -m pytest -m real_model

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy and import-linter do not follow the package mapping in pyproject.toml, so they check a copy laid out as installed.
types: .venv/.installed-dev
	rm -rf build/types && mkdir -p build/types && cp -R ltm benchmarks examples training run_chat.py build/types
	cp -R agents memory_store prompts build/types/ltm && touch build/types/ltm/agents/__init__.py
	cd build/types && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache .
	cd build/types && ../../$(BIN)/lint-imports ../../pyproject.toml --no-cache --no-logo

# After a change to the commands or to the public surface.
reference: .venv/.installed-dev
	$(BIN)/python tests/support/surface.py

.venv/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "ltm needs Python 3.11 or later. Try: make chat PYTHON=python3.12")'
	@echo "Setting up .venv; this takes a minute, once." >&2
	@$(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable . >&2
	@touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@
