# Each target sets up all that it needs.
PYTHON ?= $(firstword $(foreach name,python3 python3.12 python3.11 python3.13,$(shell \
	$(name) -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12), (3, 13)])' 2>/dev/null && echo $(name))))
VENV := .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/python -m pytest --numprocesses auto --maxprocesses 8 --dist worksteal
EVERYWHERE := not slurm and not gpu and not compiled and not install and not pretrained
MESA := libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri
TEX := texlive-latex-recommended poppler-utils

.PHONY: setup gl compiler browser tex lint test-quick test record-numbers test-compiled test-pretrained test-install test-slurm gpu quickstart benchmark

setup: gl compiler

$(VENV)/installed: pyproject.toml constraints.txt
	@test -n "$(PYTHON)" || { echo "Q2Bench needs Python 3.11, 3.12 or 3.13. Install one, or name it: make PYTHON=/path/to/python"; exit 2; }
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --no-deps dm_control
	touch $@

gl: $(VENV)/installed
	@$(BIN)/python -m q2bench.envs.gl 2>/dev/null || { \
		if [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
			apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $(MESA); \
		fi; \
		$(BIN)/python -m q2bench.envs.gl; }

compiler:
	@command -v "$${CXX:-g++}" >/dev/null || \
		if [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
			apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends g++; \
		else echo "Training is faster with a C++ compiler, and the tests need one: sudo apt-get install -y g++"; fi

browser:
	@command -v chromium chromium-browser google-chrome >/dev/null || \
		if [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
			apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends chromium; \
		else echo "The report's page is tested in Chromium. To install it: sudo apt-get install -y chromium"; fi

tex:
	@{ command -v pdffonts && kpsewhich booktabs.sty; } >/dev/null 2>&1 || \
		if [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
			apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $(TEX); \
		else echo "The report's tables are tested in LaTeX. To install it: sudo apt-get install -y $(TEX)"; fi

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-quick: setup lint
	$(PYTEST) -m '$(EVERYWHERE) and not slow'

test: setup browser tex lint
	$(PYTEST) -m '$(EVERYWHERE)'

record-numbers: gl
	$(BIN)/python -m tests.revisions

test-compiled: setup
	$(PYTEST) -m compiled

# timm needs torchvision, which must come with its own build of torch. So these tests get an environment of their own.
test-pretrained: setup
	$(PYTHON) -m venv $(VENV)-pretrained
	grep -v '^torch==' constraints.txt > $(VENV)-pretrained/constraints.txt
	$(VENV)-pretrained/bin/python -m pip install --quiet --constraint $(VENV)-pretrained/constraints.txt --editable '.[pretrained]' pytest
	$(VENV)-pretrained/bin/python -m pip install --quiet --constraint constraints.txt --no-deps dm_control
	$(VENV)-pretrained/bin/python -m pytest -m pretrained tests/pretrained

test-install: setup
	$(BIN)/python -m pytest -m install

test-slurm: setup
	tests/slurm/run.sh $(abspath $(BIN))/python

gpu: setup
	@$(BIN)/python -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "torch finds no GPU. See: q2bench doctor")'
	$(BIN)/python -m pytest -m gpu tests/gpu --numprocesses 8 --dist worksteal
	$(BIN)/python benchmarks/gpu.py

quickstart: setup
	$(BIN)/q2bench run suites/quickstart.yaml
	$(BIN)/q2bench evaluate results/quickstart --video
	$(BIN)/q2bench report results/quickstart

benchmark: setup
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[benchmark]'
	$(BIN)/python benchmarks/updates.py
	$(BIN)/python benchmarks/products.py
	$(BIN)/python benchmarks/drq_v2.py
	$(BIN)/python benchmarks/campaigns.py
	$(BIN)/python benchmarks/frames.py
	$(BIN)/python benchmarks/whole_run.py
	$(BIN)/python benchmarks/fixed_data.py
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/report.py
