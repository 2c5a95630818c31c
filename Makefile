# `make test`, `make quickstart` and `make benchmark` each set up all that they need.
PYTHON ?= $(firstword $(foreach name,python3 python3.12 python3.11,$(shell \
	$(name) -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)])' 2>/dev/null && echo $(name))))
VENV := .venv
BIN := $(VENV)/bin
MESA := libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri

.PHONY: setup gl browser lint test quickstart benchmark

setup: gl

$(VENV)/installed: pyproject.toml constraints.txt
	@test -n "$(PYTHON)" || { echo "Q2Bench needs Python 3.11 or 3.12. Install one, or name it: make PYTHON=/path/to/python"; exit 2; }
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

gl: $(VENV)/installed
	@$(BIN)/python -m q2bench.envs.gl 2>/dev/null || { \
		if [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
			apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $(MESA); \
		fi; \
		$(BIN)/python -m q2bench.envs.gl; }

browser:
	@command -v chromium chromium-browser google-chrome >/dev/null || \
		if [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
			apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends chromium; \
		else echo "The report's page is tested in Chromium. To install it: sudo apt-get install -y chromium"; fi

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: setup browser lint
	$(BIN)/python -m pytest -m 'not slurm' --numprocesses auto --maxprocesses 8 --dist worksteal

quickstart: setup
	$(BIN)/q2bench run suites/quickstart.yaml
	$(BIN)/q2bench report results/quickstart

benchmark: setup
	$(BIN)/python benchmarks/updates.py
