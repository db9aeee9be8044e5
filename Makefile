# Each verb sets up what it needs in .venv. Only Python 3.11+ and Rust must be there already.
PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := python -m pip install --quiet --disable-pip-version-check
INSTALL := $(BIN)/$(PIP_INSTALL)
SOURCES := pyproject.toml Cargo.toml Cargo.lock $(shell find rust -name '*.rs' -o -name Cargo.toml)
CONDA_CREATE := micromamba create --yes --channel conda-forge --prefix
export PYO3_PYTHON := $(CURDIR)/$(BIN)/python

.PHONY: demo test test-quick test-oldest test-newest test-sklearn test-arm test-install
.PHONY: release record-release bench race s3-server third-party fuzz valgrind
.PHONY: check-platforms lint lint-workflow format docs wheel sdist clean
.PRECIOUS: .venv/with-%

demo: .venv/built
	$(BIN)/fastbow demo

test: .venv/built .venv/with-test
	cargo test --quiet --locked -p fastbow-core
	$(BIN)/pytest -q --numprocesses 2 --dist worksteal

# rclone serves S3 to the tests of URLs. Without it here or on the PATH, they are skipped.
s3-server: | $(BIN)/python
	command -v rclone || test -x .venv/s3/bin/rclone || $(CONDA_CREATE) $(CURDIR)/.venv/s3 rclone

test-quick: .venv/built .venv/with-test
	$(BIN)/pytest -q -m "not slow"

# The tests that ship with the installed scikit-learn: on fastbow's classes, and under accelerate().
test-sklearn: .venv/built .venv/with-test
	$(BIN)/python -m tests.sklearn_suite $(ARGS)
	$(BIN)/python -m tests.sklearn_suite --accelerate

# Other people's libraries, with and without accelerate(). BERTopic's own list would bring in torch.
third-party: .venv/built .venv/with-test .venv/with-third-party
	$(INSTALL) --no-deps "bertopic>=0.17"
	$(BIN)/python -m benches.third_party $(ARGS)

# The wheel, beside the oldest release of each package that pyproject.toml allows.
OLDEST := .venv/oldest
test-oldest: wheel $(OLDEST)/ready
	$(OLDEST)/bin/$(PIP_INSTALL) --no-deps --force-reinstall dist/*.whl
	$(OLDEST)/bin/pytest -q $(ARGS)
	$(OLDEST)/bin/python -m tests.sklearn_suite --accelerate kernel_svm trees forests kmeans nmf svd lda

$(OLDEST)/ready: pyproject.toml | $(BIN)/python
	$(PYTHON) -m venv $(OLDEST)
	@$(BIN)/python -c 'import tomllib; project = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
	  names = project["dependencies"] + project["optional-dependencies"]["test"]; \
	  print(*(name.replace(">=", "==") + ".*" for name in names), sep="\n")' > $(OLDEST).txt
	$(OLDEST)/bin/$(PIP_INSTALL) --requirement $(OLDEST).txt
	@touch $@

# The same wheel, on the newest Python for which every package of the tests has a wheel.
NEWEST_PYTHON ?= 3.14
NEWEST := .venv/python-$(NEWEST_PYTHON)
test-newest: wheel $(NEWEST)/bin/python
	$(NEWEST)/bin/$(PIP_INSTALL) --only-binary :all: --upgrade --upgrade-strategy eager \
	  "$$(echo dist/*.whl)[test]"
	$(NEWEST)/bin/$(PIP_INSTALL) --no-deps --force-reinstall dist/*.whl
	@# It has caches of its own, so that it can run beside test-oldest.
	HYPOTHESIS_STORAGE_DIRECTORY=$(CURDIR)/$(NEWEST)/hypothesis \
	  $(NEWEST)/bin/pytest -q -o cache_dir=$(NEWEST)/pytest $(ARGS)
	$(NEWEST)/bin/python -m tests.sklearn_suite --accelerate kernel_svm trees forests kmeans nmf svd lda

$(NEWEST)/bin/python: | $(BIN)/python
	$(CONDA_CREATE) $(CURDIR)/$(NEWEST) python=$(NEWEST_PYTHON) pip

# A Rust with the standard libraries of other platforms, which must be of its own version.
CROSS_RUST ?= 1.90
ARM := aarch64-unknown-linux-gnu
PLATFORMS := $(ARM) aarch64-apple-darwin x86_64-pc-windows-msvc
CROSS := .venv/rust-$(CROSS_RUST)
CROSS_CARGO := RUSTC=$(CURDIR)/$(CROSS)/bin/rustc CARGO_TARGET_DIR=target/cross \
  PATH="$$PATH:$(CURDIR)/$(CROSS)/bin" $(CROSS)/bin/cargo

check-platforms: $(CROSS)/bin/cargo
	PYO3_NO_PYTHON=1 $(CROSS_CARGO) check --quiet --locked --workspace --all-targets \
	  $(addprefix --target ,$(PLATFORMS))

# Needs Debian's qemu-user, gcc-aarch64-linux-gnu and libc6-dev-arm64-cross.
test-arm: $(CROSS)/bin/cargo
	$(CROSS_CARGO) test --quiet --locked -p fastbow-core --lib --target $(ARM) \
	  --config 'target.$(ARM).linker="aarch64-linux-gnu-gcc"' \
	  --config 'target.$(ARM).runner="qemu-aarch64 -L /usr/aarch64-linux-gnu"'

$(CROSS)/bin/cargo: | $(BIN)/python
	$(CONDA_CREATE) $(CURDIR)/$(CROSS) rust=$(CROSS_RUST) $(addprefix rust-std-,$(PLATFORMS))

# Each way to install, in an empty environment outside the checkout. The git URL gives HEAD.
test-install: wheel sdist
	$(BIN)/python .ci/check_dist.py dist/*.whl dist/*.tar.gz
	for source in $(CURDIR)/dist/*.whl $(CURDIR)/dist/*.tar.gz git+file://$(CURDIR); do ( \
	  folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && echo "== $$source" && \
	  $(PYTHON) -m venv "$$folder/env" && cd "$$folder" && unset PYO3_PYTHON PYTHONPATH && \
	  env/bin/$(PIP_INSTALL) --no-cache-dir "$$source" && env/bin/fastbow demo \
	) || exit 1; done

bench: .venv/built .venv/with-bench
	$(BIN)/pytest -q benches --benchmark-quiet $(ARGS)

# The last release, in an environment of its own with the same packages as .venv.
RELEASE_COMMIT := 4bdf9c4
RELEASE := .venv/release
RELEASE_WHEEL := .venv/release-$(RELEASE_COMMIT)
release: $(RELEASE)/built

# Every benchmark case on the checkout and on the release, in turns.
race: .venv/built $(RELEASE)/built
	$(BIN)/python -m benches.race --against $(RELEASE)/bin/python $(ARGS)

# Stores the release's files and their answers in FOLDER, for tests/released.
record-release: $(RELEASE)/built $(OLDEST)/ready
	$(OLDEST)/bin/$(PIP_INSTALL) --no-deps --force-reinstall $(RELEASE_WHEEL)/*.whl
	$(OLDEST)/bin/python -m tests.released.write $(FOLDER)
	$(RELEASE)/bin/python -m tests.released.write $(FOLDER)

$(RELEASE)/built: $(RELEASE_WHEEL)/built .venv/with-test .venv/with-bench
	$(PYTHON) -m venv $(RELEASE)
	$(BIN)/python -m pip freeze --exclude-editable --exclude fastbow > $(RELEASE).txt
	$(RELEASE)/bin/$(PIP_INSTALL) --no-deps --requirement $(RELEASE).txt
	$(RELEASE)/bin/$(PIP_INSTALL) --no-deps --force-reinstall $(RELEASE_WHEEL)/*.whl
	@touch $@

$(RELEASE_WHEEL)/built: | $(BIN)/python
	rm -rf $(@D) && mkdir -p $(@D)/source
	git archive $(RELEASE_COMMIT) | tar -x -C $(@D)/source
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir $(@D) $(@D)/source
	rm -rf $(@D)/source
	@touch $@

# Each target of tests/fuzz in turn, on a build with coverage counters and overflow checks.
FUZZ_TARGETS ?= terms patterns tokens matrices solvers trees arrow index filters spool models nltk_tokens
FUZZ_SECONDS ?= 120
HOST = $(shell rustc --print host-tuple)
COVERAGE := -Cpasses=sancov-module $(addprefix -Cllvm-args=-sanitizer-coverage-,level=3 inline-8bit-counters pc-table)
fuzz: .venv/built .venv/with-test .venv/with-fuzz
	RUSTFLAGS="$(COVERAGE)" PYO3_BUILD_EXTENSION_MODULE=1 cargo build --quiet --locked \
	  --profile test --target $(HOST) --target-dir target/fuzz -p fastbow-bindings
	rm -rf target/fuzz/python && cp -r python target/fuzz/python
	cp target/fuzz/$(HOST)/debug/libnative.so target/fuzz/python/fastbow/core/native.abi3.so
	for name in $(FUZZ_TARGETS); do mkdir -p target/fuzz/cases/$$name && \
	  LD_PRELOAD=$$(ls .venv/lib/*/site-packages/ubsan_with_fuzzer.so) \
	  PYTHONPATH=target/fuzz/python $(BIN)/python -m tests.fuzz $$name target/fuzz/cases/$$name \
	  -max_total_time=$(FUZZ_SECONDS) -max_len=512 -len_control=0 -timeout=60 \
	  -artifact_prefix=target/fuzz/$$name- || exit 1; done

VALGRIND := valgrind --quiet --error-exitcode=1 --suppressions=$(CURDIR)/tests/fuzz/valgrind.supp
# With the tests of the switch below, these reach all the unsafe code of the bindings.
VALGRIND_TESTS ?= terms or tokens or matrices or arrow
valgrind: .venv/built .venv/with-test
	cargo test --quiet --locked -p fastbow-core --lib --config 'target.$(HOST).runner="$(VALGRIND)"'
	@# CPython itself branches on unset bytes, so only addresses are checked.
	PYTHONMALLOC=malloc $(VALGRIND) --undef-value-errors=no $(BIN)/python -m pytest -q \
	  tests/vectorizers/test_arrow_streams.py tests/fuzz -k "$(VALGRIND_TESTS)"
	PYTHONMALLOC=malloc $(VALGRIND) --undef-value-errors=no $(BIN)/python -m pytest -q \
	  tests/acceleration -k "test_snapshot or edits or inspected or first_load"

lint: .venv/built .venv/with-test .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	cargo fmt --check
	cargo clippy --quiet --locked --workspace --all-targets -- -D warnings

# actionlint hands the workflow's scripts to shellcheck.
lint-workflow: .venv/actionlint/bin/actionlint
	$< -shellcheck $(<D)/shellcheck

.venv/actionlint/bin/actionlint: | $(BIN)/python
	$(CONDA_CREATE) $(CURDIR)/.venv/actionlint actionlint=1.7 shellcheck

format: .venv/with-lint
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	cargo fmt

docs: .venv/built .venv/with-docs
	$(BIN)/mkdocs build --strict

wheel: $(BIN)/python
	rm -f dist/*.whl
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .

sdist: .venv/with-sdist
	rm -f dist/*.tar.gz
	$(BIN)/maturin sdist --out dist

clean:
	rm -rf .venv target dist site python/fastbow/core/*.so

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/built: $(SOURCES) | $(BIN)/python
	@echo "Building fastbow, which takes a few minutes the first time."
	$(INSTALL) --editable .
	@touch $@

# An extra's packages, without building the project again.
.venv/with-%: pyproject.toml | $(BIN)/python
	@$(BIN)/python -c 'import tomllib; project = tomllib.load(open("pyproject.toml", "rb")); \
	  groups = project["project"]["optional-dependencies"] | project["dependency-groups"]; \
	  print(*groups["$*"], sep="\n")' > $@.txt
	$(INSTALL) --requirement $@.txt
	@touch $@
