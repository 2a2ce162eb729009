PYTHON ?= python3
BIN := .venv/bin
# The corpora that the benchmarks read. docs/benchmarks.md gives the directory's layout.
DATA ?= ../shared/data

.PHONY: demo docs starter test test-cluster

MIN_PYTHON := 3.15
CHECK_VERSION := -c 'import sys; sys.exit(sys.version_info < tuple(map(int, "$(MIN_PYTHON)".split("."))))'
# Non-empty if .venv is missing, is broken, or was created by a Python older than MIN_PYTHON.
VENV_IS_STALE := $(shell $(BIN)/python $(CHECK_VERSION) 2>/dev/null || echo yes)
ifdef VENV_IS_STALE
.PHONY: .venv/.installed
endif

.venv/.installed: requirements.lock pyproject.toml
ifdef VENV_IS_STALE
	@$(PYTHON) $(CHECK_VERSION) 2>/dev/null || { \
		echo "Thyda requires Python $(MIN_PYTHON) or later, but '$(PYTHON) --version' prints: $$($(PYTHON) --version 2>&1)"; \
		echo "Select another interpreter with: $(strip make $(MAKECMDGOALS)) PYTHON=python$(MIN_PYTHON)"; \
		exit 1; } >&2
	@test ! -d .venv || echo "Rebuilding .venv, which has no working Python $(MIN_PYTHON) or later."
	$(PYTHON) -m venv --clear .venv
endif
	$(BIN)/pip install --quiet --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

demo: .venv/.installed
	$(BIN)/thyda run recipes/demo.toml --workdir work/demo

# Regenerates the CLI and recipe references. A test fails while they are stale.
docs: .venv/.installed
	$(BIN)/python scripts/generate_references.py

starter: .venv/.installed
	$(BIN)/thyda run recipes/starter.toml --workdir work/starter --set data.folder=$(DATA)
	find src/thyda/starter -mindepth 1 ! -name README.md -delete
	cp -r work/starter/model/* src/thyda/starter

# The page's tests are skipped where there is no Chromium and none can be installed.
test: .venv/.installed
	-command -v chromium || scripts/debian-packages chromium
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n auto --dist worksteal

test-cluster: .venv/.installed
	command -v slurmctld || scripts/debian-packages slurmctld slurmd slurm-client munge
	$(BIN)/pytest -q -m slurm tests/cluster

bench-%: .venv/.installed
	$(BIN)/python $(firstword $(wildcard benchmarks/$*.py benchmarks/$*) benchmarks/$*.py) --data $(DATA) $(ARGS)
