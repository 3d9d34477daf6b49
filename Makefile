# Each target sets up what it needs, in .venv and build/.

PYTHON ?= python3
PYTEST_ARGS ?=

BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
export ORT_DISABLE_TELEMETRY ?= 1
export RAY_USAGE_STATS_ENABLED ?= 0

INSTALL := $(BIN)/python -m pip install -qq --disable-pip-version-check
UV_INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python
BUILT_FROM := pyproject.toml CMakeLists.txt $(wildcard build_*.py) $(shell find csrc cmake -type f)

.PHONY: demo test dev lint check portability benchmarks clean

demo: .venv/.package
	@$(BIN)/pytensor demo

# The C tests, then the Python tests. Those that need a runtime which `make dev` installs skip.
test: .venv/.test
	$(BIN)/cmake -S . -B build/tests -DPYTENSOR_BUILD_TESTS=ON --log-level=WARNING
	$(BIN)/cmake --build build/tests --parallel $(shell getconf _NPROCESSORS_ONLN) -- --silent
	$(BIN)/ctest --test-dir build/tests --output-on-failure --label-exclude valgrind
	$(BIN)/python -m pytest --quiet --numprocesses 2 --dist loadfile $(PYTEST_ARGS)

# Every runtime, the libraries that the tests compare with, and the linters: several gigabytes.
dev: .venv/.dev

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir build/mypy-windows --follow-imports silent \
	  pytensor/_core/system/win*.py
	scripts/lint-c.sh
	scripts/lint-workflows.sh

# valgrind, the sanitizers, failed allocations, fuzzing and coverage.
check: .venv/.dev
	scripts/check.sh

portability: .venv/.dev
	scripts/check-abi.sh
	scripts/check-portability.sh
	scripts/test-aarch64.sh

benchmarks: .venv/.dev
	$(BIN)/python -m benchmarks

clean:
	rm -rf .venv build dist

.venv/.created:
	$(PYTHON) -m venv .venv
	@touch $@

.venv/.package: .venv/.created $(BUILT_FROM)
	@echo "Building pytensor and installing it in .venv, which takes a minute or so."
	@$(INSTALL) --no-compile --editable ".[onnx]"
	@touch $@

.venv/.test: .venv/.package
	$(INSTALL) uv
	$(UV_INSTALL) --group test
	@touch $@

# All but onnx-gpu, whose runtime would overwrite onnx's.
DEV_EXTRAS := onnx tensorflow litert xla onert opencl ray heif

# pip installs PyTorch, so that its settings can choose a CPU build.
.venv/.dev: .venv/.test
	$(INSTALL) --no-compile torch==2.13.0
	$(UV_INSTALL) --requirements pyproject.toml $(DEV_EXTRAS:%=--extra %) --group peers --group checks
	@touch $@
