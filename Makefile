# Each verb sets up what it needs in .venv. Only Python 3.11+ and Rust must be there already.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
SOURCES := pyproject.toml Cargo.toml Cargo.lock $(shell find rust -name '*.rs' -o -name Cargo.toml)
export PYO3_PYTHON := $(CURDIR)/$(BIN)/python

.PHONY: demo test bench lint format wheel clean
.PRECIOUS: .venv/with-%

demo: .venv/built
	$(BIN)/fastbow demo

test: .venv/built .venv/with-test
	cargo test --quiet --locked -p fastbow-core
	$(BIN)/pytest -q

bench: .venv/built .venv/with-bench
	$(BIN)/pytest -q benches --benchmark-quiet $(ARGS)

lint: .venv/built .venv/with-test .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	cargo fmt --check
	cargo clippy --quiet --locked --workspace --all-targets -- -D warnings

format: .venv/with-lint
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	cargo fmt

wheel: $(BIN)/python
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .

clean:
	rm -rf .venv target dist python/fastbow/engine/_native.*.so

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/built: $(SOURCES) | $(BIN)/python
	@echo "Building fastbow, which takes a minute or two the first time."
	$(INSTALL) --editable .
	@touch $@

# An extra's packages, without building the project again.
.venv/with-%: pyproject.toml | $(BIN)/python
	@$(BIN)/python -c 'import tomllib; project = tomllib.load(open("pyproject.toml", "rb")); \
	  groups = project["project"]["optional-dependencies"] | project["dependency-groups"]; \
	  print(*groups["$*"], sep="\n")' > $@.txt
	$(INSTALL) --requirement $@.txt
	@touch $@
