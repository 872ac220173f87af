# Each target makes the environment that it needs. Only Python 3.11 or later and make are required.
PYTHON ?= python3
TIER ?= standard

# The newest releases of our dependencies, and the development tools.
BIN := .venv/bin
# Arm's tools and the real backends, at the versions in constraints.txt. They hold NumPy at 2.1.
PEERS := .venv-peers/bin
BACKENDS := refmodel iree onnxruntime openvino xla vela vulkan
EXTRAS := refmodel,iree,onnxruntime,openvino,xla,vela,vulkan,browser

.PHONY: demo test test-examples crosscheck test-backends bench generated clean

demo: .venv/installed
	$(BIN)/tosavec generate out/demo/suite --tier smoke
	$(BIN)/tosavec run out/demo/suite --backend builtin --results out/demo/results > /dev/null
	$(BIN)/tosavec verify out/demo/suite --results out/demo/results --html out/demo/report.html
	@echo; echo "Now with a planted fault, a division that rounds down. The suite must catch it:"
	$(BIN)/tosavec run out/demo/suite --op intdiv --backend builtin --fault intdiv_floors; test $$? = 1
	@echo; echo "Now a small network, with a planted fault in a fusion. The check must find it:"
	$(BIN)/tosavec generate out/demo/network --ops-info examples/network.json
	$(BIN)/tosavec check out/demo/network/graph/network/graph_network_i8/test.tosa \
	    --fault zero_pad_folded_despite_zero_point --out out/demo/bugs \
	    --html out/demo/network.html; test $$? = 1

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n auto

# The C model and the Verilog bench. Each must catch its planted bug. Needs gcc and Icarus Verilog.
test-examples: .venv/installed
	$(MAKE) -C examples TOSAVEC=$(abspath $(BIN))/tosavec

crosscheck: .venv-peers/installed
	$(PEERS)/tosavec generate out/crosscheck --tier $(TIER)
	$(PEERS)/python benchmarks/crosscheck.py out/crosscheck
	$(PEERS)/tosavec generate out/crosscheck-1.1 --tier smoke --tosa-version 1.1.0-draft
	$(PEERS)/python benchmarks/crosscheck.py out/crosscheck-1.1
	$(PEERS)/tosavec generate out/crosscheck-bundles --tosa-version 1.1.0-draft -k '*calls_0*'
	$(PEERS)/python benchmarks/crosscheck.py out/crosscheck-bundles

# The tests that `make test` skips for want of a backend run here, and all of them on NumPy 2.1.
# So do the tests of the HTML pages, if chromium is on the PATH. Playwright downloads no browser.
# vulkan needs a driver. Without one it says how to install lavapipe; or leave it out of BACKENDS.
# OpenVINO's verdicts depend on the vector instructions that it picks.
test-backends: .venv-peers/installed
	$(PEERS)/pytest -q -n auto
	for backend in $(BACKENDS); do \
	    ONEDNN_MAX_CPU_ISA=AVX2 $(PEERS)/tosavec run --tier smoke --backend $$backend \
	        --expect tests/expectations/$$backend.json || exit 1; \
	done

bench: .venv-peers/installed
	$(PEERS)/python benchmarks/speed.py out/bench

# The schemas and the docs page that come from the records. Tests check that they are current.
generated: .venv/installed-dev
	$(BIN)/python -m tosavec.schemas.results
	$(BIN)/python -m tosavec.generator.profiles.schema
	$(BIN)/python -m tosavec.generator.limits.file
	$(BIN)/python -m tosavec.generator.coverage > docs/operators.md

clean:
	rm -rf .venv .venv-peers out

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install -q -e '.[dev]'
	touch $@

.venv-peers/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-peers
	$(PEERS)/pip install -q -c constraints.txt -e '.[$(EXTRAS)]' hypothesis pytest pytest-xdist
	touch $@
