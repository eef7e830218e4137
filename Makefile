# Every target does its own set-up. It needs Python 3.11 or later, and Rust.
PYTHON ?= python3
VENV := .venv
BIN := $(abspath $(VENV))/bin
SOURCES := $(shell find rust python app -type f -not -name '*.so' -not -name '*.pyc') Cargo.toml Cargo.lock pyproject.toml

.PHONY: run test lint format app-benchmarks coverage-study sampling-study sampling-benchmarks gibbs-benchmarks jump-benchmarks benchmarks clean

run: build/installed
	$(BIN)/ulam app

# The tests import the installed wheel: python/ is not on their path.
test: build/installed build/group-test lint
	cargo test --quiet -p ulam-core
	cd build && $(BIN)/python -m mypy.stubtest ulam._core --ignore-disjoint-bases
	$(BIN)/pytest

lint: build/installed build/group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	cargo fmt --check
	PYO3_PYTHON=$(BIN)/python cargo clippy --quiet --all-targets -- -D warnings

format: build/group-lint
	$(BIN)/ruff format .
	cargo fmt

coverage-study: build/installed build/group-peers
	PYTHONPATH=tests $(BIN)/python benchmarks/integration_coverage.py

gibbs-benchmarks: build/installed build/group-peers
	$(BIN)/python benchmarks/gibbs_speed.py

benchmarks: build/installed build/group-peers
	PYTHONPATH=tests $(BIN)/python benchmarks/integration_speed.py
	$(BIN)/python benchmarks/tracing.py
	$(BIN)/python benchmarks/tables_speed.py
	PYTHONPATH=tests $(BIN)/python benchmarks/model_speed.py

app-benchmarks: build/installed build/group-test
	PYTHONPATH=tests $(BIN)/python benchmarks/app_speed.py
	PYTHONPATH=tests $(BIN)/python benchmarks/app_speed.py million

sampling-study: build/installed build/group-test
	PYTHONPATH=tests $(BIN)/python benchmarks/sampling_study.py

sampling-benchmarks: build/installed build/group-test build/sampling-peers.json
	$(BIN)/pip install --quiet emcee
	PYTHONPATH=tests $(BIN)/python benchmarks/sampling_speed.py
	$(BIN)/python benchmarks/sampling_tools.py

# The peers pin their own versions of numba and NumPy, so they get an environment of their own.
build/sampling-peers.json: benchmarks/sampling_peers.py benchmarks/sampling_data.py $(VENV)/pyvenv.cfg
	$(PYTHON) -m venv build/peers
	$(BIN)/pip --python build/peers/bin/python install --quiet --group sampling-peers
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 build/peers/bin/python benchmarks/sampling_peers.py

jump-benchmarks: build/installed build/group-jump-peers
	$(BIN)/python benchmarks/jumps_speed.py

clean:
	rm -rf build dist target $(VENV)

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet "pip>=25.1"

build/group-%: pyproject.toml $(VENV)/pyvenv.cfg
	$(BIN)/pip install --quiet --group $*
	mkdir -p build && touch $@

# The wheel is built from the sdist, so a file that the sdist lacks fails here and not on a user's machine.
build/installed: $(SOURCES) build/group-build
	rm -rf dist build/sdist && mkdir -p build/sdist
	$(BIN)/maturin sdist --out dist
	tar -xmzf dist/*.tar.gz -C build/sdist --strip-components=1
	cd build/sdist && $(BIN)/maturin build --release --locked -i $(BIN)/python --target-dir $(abspath target) --out $(abspath dist)
	$(BIN)/pip install --quiet "$$(echo dist/*.whl)[app]"
	$(BIN)/pip install --quiet --force-reinstall --no-deps dist/*.whl
	touch $@

.PRECIOUS: build/group-%

.PHONY: planets-benchmarks
planets-benchmarks: build/installed
	$(BIN)/pip install --quiet kima
	PYTHONPATH=tests $(BIN)/python benchmarks/radial_velocity_speed.py
	PYTHONPATH=tests $(BIN)/python benchmarks/radial_velocity_speed.py kima
	PYTHONPATH=tests $(BIN)/python benchmarks/radial_velocity_recovery.py
