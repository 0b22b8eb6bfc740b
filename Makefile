# Every target sets up .venv first. ARGS="..." passes overrides: make reproduce-table1 ARGS="pairs.limit=200"
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --no-warn-conflicts --constraint constraints.txt
RUN := $(BIN)/python run.py
# Where LibriSpeech is, for smoke and benchmark; empty downloads it.
DATA_ROOT ?= $(if $(STATEVC_SHARED),$(STATEVC_SHARED)/data/LibriSpeech)

.PHONY: install install-listen install-mos demo test lint smoke benchmark check-wheel \
	reproduce reproduce-table1 reproduce-table2 reproduce-figure2

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(None if (3, 11) <= sys.version_info < (3, 14) else "needs Python 3.11 to 3.13: make PYTHON=python3.12 ...")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	@echo "Installing into $(VENV): about 6 GB, a few minutes."
	$(PIP) --editable .
	@# Only its GE2E weights are read. Its own requirements are stale, and one needs a C compiler.
	$(PIP) --no-deps resemblyzer
	@touch $@

$(VENV)/.extra-%: $(VENV)/.installed
	$(PIP) --editable '.[$*]'
	@touch $@

install-listen install-mos: install-%: $(VENV)/.extra-%

demo: install
	$(RUN) stack=embedded data=demo experiment=table1 output_dir=outputs/demo $(ARGS)

test: $(VENV)/.extra-dev
	$(BIN)/pytest $(ARGS)

lint: $(VENV)/.extra-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

smoke: install
	$(RUN) stack=embedded pairs.limit=10 $(if $(DATA_ROOT),"data.root=$(DATA_ROOT)") $(ARGS) output_dir=outputs/smoke
	$(BIN)/python -m scripts.check_smoke outputs/smoke

reproduce: install
	$(RUN) experiment=all output_dir=outputs/reproduce $(ARGS)

reproduce-table1 reproduce-table2 reproduce-figure2: reproduce-%: install
	$(RUN) experiment=$* output_dir=outputs/$* $(ARGS)

benchmark: $(VENV)/.extra-benchmark
	$(BIN)/python -m scripts.speed $(if $(DATA_ROOT),--data-root "$(DATA_ROOT)") $(ARGS)

check-wheel: install
	bash scripts/check_wheel.sh $(BIN)/python
