# Every target creates .venv and installs what it needs. `make demo ARGS="trainer.epochs=2"`
# passes settings to training, and `make test ARGS="-k resume"` passes options to pytest.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs install
demo: install
	$(BIN)/mnorm prepare-data
	$(BIN)/mnorm train model=manifoldnet-gn $(ARGS)
	$(BIN)/mnorm report

# One thread in each of pytest's workers, which are as many as the cores.
test: .venv/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 $(ARGS)

lint: .venv/.installed-dev docs
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy manifoldnorm
	$(BIN)/lint-imports --no-cache --no-logo

# The manual and the API reference, in site/. Any warning is an error.
docs: .venv/.installed-dev
	$(BIN)/mkdocs build

install: .venv/.installed

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[dev]'
	touch $@ .venv/.installed

$(BIN)/pip:
	$(PYTHON) -m venv .venv
