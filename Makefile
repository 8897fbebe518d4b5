PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP_INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check
PYTEST := "$(abspath $(BIN))/pytest" -q --numprocesses=auto
COMPILED_TREE := $(CURDIR)/build/compiled
BENCH_BUILDS := $(CURDIR)/build/bench
BENCH_PYTHON ?= $(shell python3.15 --version >/dev/null 2>&1 && echo python3.15 || echo $(PYTHON))
BENCH_EXTRA := bench
BENCH_MODULE := benchmarks
FUZZ_SECONDS ?= 60
# The storage test starts this server. If none is on PATH, a rule below installs one.
INSTALLED_VALKEY := $(CURDIR)/build/valkey/bin/valkey-server
export VALKEY_SERVER ?= $(shell command -v valkey-server || command -v redis-server || echo $(INSTALLED_VALKEY))

.PHONY: demo test test-compiled lint docs bench bench-gateways run-benchmarks fuzz run-fuzzers

demo: $(VENV)/base.installed
	@$(BIN)/python docs/demo.py

test: $(VENV)/dev.installed $(VALKEY_SERVER)
	$(PYTEST) --expected-build=pure $(ARGS)

# The tests import the package that is beside them, so they run in a copy that has the installed one.
test-compiled: $(VENV)/dev.installed $(VALKEY_SERVER)
	rm -rf "$(COMPILED_TREE)"
	$(PIP_INSTALL) --no-deps --target "$(COMPILED_TREE)" .
	cp -R benchmarks docs fuzz tests Makefile README.md pyproject.toml setup.py "$(COMPILED_TREE)"
	cd "$(COMPILED_TREE)" && PYTHONPATH="$(COMPILED_TREE)" $(PYTEST) --expected-build=compiled $(ARGS)

lint: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict streamproto benchmarks fuzz docs/generator docs/demo.py

docs: $(VENV)/dev.installed
	$(BIN)/python -m docs.generator

# The benchmark has its own environment, so that it can use a newer Python than the other targets.
bench:
	$(MAKE) run-benchmarks PYTHON=$(BENCH_PYTHON) VENV=.venv-bench

# LiteLLM has many pinned dependencies, so the comparison with it has its own environment too.
bench-gateways:
	$(MAKE) run-benchmarks PYTHON=$(BENCH_PYTHON) VENV=.venv-gateways \
		BENCH_EXTRA=bench-gateways BENCH_MODULE=benchmarks.gateways

# The editable install is removed, because its import hook preloads modules, which lowers the import time.
run-benchmarks: $(VENV)/$(BENCH_EXTRA).installed
	$(BIN)/pip uninstall --quiet --quiet --yes streamproto
	rm -rf "$(BENCH_BUILDS)"
	STREAMPROTO_NO_EXTENSIONS=0 $(PIP_INSTALL) --no-deps --target "$(BENCH_BUILDS)/compiled" .
	STREAMPROTO_NO_EXTENSIONS=1 $(PIP_INSTALL) --no-deps --target "$(BENCH_BUILDS)/pure" .
	$(BIN)/python -m $(BENCH_MODULE) --builds "$(BENCH_BUILDS)" $(ARGS)

# atheris has no build for Python 3.15, so the fuzzers have their own environment.
fuzz:
	$(MAKE) run-fuzzers PYTHON=python3.14 VENV=.venv-fuzz

run-fuzzers: $(VENV)/fuzz.installed
	for target in sse stream connection frames capture chat; do \
		$(BIN)/python -m fuzz $$target -max_total_time=$(FUZZ_SECONDS) || exit; \
	done

$(INSTALLED_VALKEY):
	@command -v micromamba >/dev/null || { echo "Install valkey-server, redis-server or micromamba."; exit 1; }
	micromamba create --quiet --yes --prefix "$(CURDIR)/build/valkey" --channel conda-forge valkey-server

# One stamp for each extra, so that a target installs only what it needs.
$(VENV)/%.installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(PIP_INSTALL) -e '.$(filter-out [base],[$*])'
	touch $@
