PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TREE := build/tree
HEAVY := $(addprefix $(VENV)/.with-,reference train ray)

.PHONY: demo study docs test test-slow test-live lint clean

demo: $(VENV)/.with-core
	$(BIN)/vcheck score example:medical --store build/demo > /dev/null
	$(BIN)/vcheck stats build/demo --compare nli

# make study [CHECKERS="jev qwen"] [BUDGET=5] [DATA=folder of local copies] [LIMIT=rows a set] [SCORES=stored scores]
study: $(VENV)/.with-core
	$(BIN)/python benchmarks/study.py $(foreach name,$(CHECKERS),-c $(name)) $(if $(BUDGET),--budget $(BUDGET)) \
		$(if $(DATA),--data "$(DATA)") $(if $(LIMIT),--limit $(LIMIT)) $(if $(SCORES),--scores "$(SCORES)")

docs: $(VENV)/.with-core
	$(BIN)/python docs/write_commands.py > docs/commands.md

# More workers than two cores, since many tests wait on timers.
test: $(VENV)/.with-test
	$(BIN)/pytest -n 3 --dist worksteal -m "not slow and not live"

test-slow: $(VENV)/.with-test $(HEAVY)
	$(BIN)/pytest -n 2 --dist loadfile -m slow

# Spends a few cents on each service that has a key here.
test-live: $(VENV)/.with-test
	VCHECK_LIVE=1 $(BIN)/pytest -m live

# mypy and import-linter cannot follow setup.cfg's folder mapping, so they get the package as links.
lint: $(VENV)/.with-test $(VENV)/.with-lint $(HEAVY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf $(TREE) && mkdir -p $(TREE)/vcheck
	ln -s $(abspath $(filter-out %/__pycache__,$(wildcard core/*)) cli clients manifests onnx_models stats) $(TREE)/vcheck
	MYPYPATH=$(TREE) $(BIN)/mypy -p vcheck
	PYTHONPATH=$(TREE) $(BIN)/lint-imports --no-cache

clean:
	rm -rf $(VENV) build dist *.egg-info

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "vcheck needs Python 3.11 or newer: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.with-core: setup.cfg | $(BIN)/python
	$(BIN)/pip install --quiet -e .
	touch $@

$(VENV)/.with-%: setup.cfg | $(BIN)/python
	$(BIN)/pip install --quiet -e ".[$*]"
	touch $@
