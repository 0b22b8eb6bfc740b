# Every target sets up .venv first. ARGS="..." passes overrides: make reproduce-table1 ARGS="pairs.limit=200"
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --no-warn-conflicts --constraint constraints.txt
RUN := $(BIN)/python run.py
# Two processes share the cores, so idle threads must sleep. ARGS="-n 0" gives one.
PYTEST := OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest -n 2
# torch and torchaudio, unless VENV has them. TORCH_INDEX takes the newest of another CUDA build.
TORCH := $(if $(TORCH_INDEX),--index-url $(TORCH_INDEX) torch torchaudio,torch==2.14.1 torchaudio==2.11.1)
# Where LibriSpeech is, for smoke, check and benchmark; empty downloads it.
DATA_ROOT ?= $(if $(STATEVC_SHARED),$(STATEVC_SHARED)/data/LibriSpeech)

.PHONY: install install-torch install-dev install-listen install-mos install-dnsmos demo download check gpu-kit test lint smoke benchmark check-wheel \
	reproduce reproduce-table1 reproduce-table2 reproduce-figure2

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(None if (3, 11) <= sys.version_info < (3, 14) else "needs Python 3.11 to 3.13: make PYTHON=python3.12 ...")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	@echo "Installing into $(VENV): about 6 GB, a few minutes."
	$(BIN)/pip show --quiet torch 2>/dev/null || $(BIN)/pip install --quiet $(TORCH)
	$(PIP) --editable .
	@$(BIN)/python -c 'import torchaudio' || { echo "torchaudio doesn't fit this torch: make install-torch"; exit 1; }
	@# Only its GE2E weights are read. Its own requirements are stale, and one needs a C compiler.
	$(PIP) --no-deps resemblyzer
	@touch $@

install-torch:
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip uninstall --quiet --yes torch torchaudio $$($(BIN)/pip freeze | grep -oE '^(nvidia|cuda)-[^=]+')
	$(BIN)/pip install $(TORCH)

$(VENV)/.extra-%: $(VENV)/.installed
	$(PIP) --editable '.[$*]'
	@touch $@

install-dev install-listen install-mos install-dnsmos: install-%: $(VENV)/.extra-%

demo: install
	$(RUN) stack=embedded data=demo experiment=table1 output_dir=outputs/demo $(ARGS)

download: install
	$(RUN) experiment=all download_only=true $(ARGS)

check: install
	$(BIN)/statevc-check $(if $(DATA_ROOT),"data.root=$(DATA_ROOT)") $(ARGS)

gpu-kit: install
	$(BIN)/python -m scripts.gpu_kit.build outputs/gpu-kit $(ARGS)

# Simulating a GPU changes torch for the whole process. Status 5 means that ARGS chose no test.
test: $(VENV)/.extra-dev
	$(PYTEST) --dist worksteal -m cuda --simulate-gpu $(ARGS) || test $$? = 5
	$(PYTEST) --dist loadfile -m 'not cuda' $(ARGS) || test $$? = 5 -a -n "$(firstword $(ARGS))"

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
