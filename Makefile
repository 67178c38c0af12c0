# Each target does its own set-up, in .venv and .tools.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(CURDIR)/.tools/conda/bin:$(PATH)

# The tests start hundreds of processes, each of which would otherwise compile every library that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-long test-real real-setup test-lowest test-image test-cluster check bench stubs triton vlm

demo: .venv/product
	$(BIN)/cxrgate demo

# Each of these makes dozens of whole runs, gates or reports.
LONG_TESTS := tests/decide/test_unearned_passes.py tests/decide/test_withholding.py tests/report/test_page.py \
	tests/audit/test_standing.py tests/audit/test_probes.py tests/releases/test_stored.py tests/job/test_job.py \
	tests/runs/test_resuming.py tests/demo

# These two need no data set, model or server beyond those that the tests start.
test: .venv/dev
	$(BIN)/pytest -n auto --dist loadfile $(addprefix --ignore ,tests/real tests/cluster $(LONG_TESTS))

test-long: .venv/dev
	$(BIN)/pytest -n auto --dist loadfile $(LONG_TESTS)

# Real Triton, a real VLM, a Kubernetes API server, Chromium, and the radiographs in ../shared.
# The models' threads must not spin while they wait, since the other worker needs that core.
test-real: real-setup
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest -n 2 --dist loadgroup --durations 15 tests/real

real-setup: .venv/dev .tools/duckdb-1.2
	$(BIN)/python scripts/real_servers.py install
	scripts/install_tools.sh

# The demo, on the lowest version of each library that pyproject.toml allows.
test-lowest: .tools/lowest/installed
	scripts/test_lowest.sh .tools/lowest

test-image: .venv/dev
	scripts/test_image.sh

# The image and the chart on real pods, with a real S3 server. Needs root, buildah and debootstrap.
test-cluster: .venv/dev
	scripts/install_tools.sh helm kube-apiserver kubectl etcd weed containerd coredns prometheus
	scripts/cluster_images.sh
	scripts/with_node.sh $(BIN)/pytest --durations 0 tests/cluster

# Changes nothing.
check: .venv/dev .tools/protoc/installed
	scripts/install_tools.sh buf
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	MYPYPATH=examples/plugin $(BIN)/mypy examples/plugin/cxrgate_age
	$(BIN)/lint-imports --no-cache
	for script in scripts/*.py triton_models/*/1/model.py; do $(BIN)/mypy $$script || exit; done
	cd proto && buf lint
	for released in tests/releases/*/proto; do buf breaking proto --against $$released || exit; done
	PYTHON=.tools/protoc/bin/python scripts/stubs.sh --check

bench: .venv/dev
	$(BIN)/python -m benchmarks

stubs: .tools/protoc/installed
	PYTHON=.tools/protoc/bin/python scripts/stubs.sh

triton vlm: .venv/product
	$(BIN)/python scripts/real_servers.py $@

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "cxrgate needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/product: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[dev]'
	touch $@ .venv/product

# The stubs' text depends on the generator's version. In .venv it would keep the tests from the libraries that users get.
.tools/protoc/installed: Makefile | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python grpcio-tools==1.81.1 mypy-protobuf==5.1.0
	touch $@

# The oldest client that must open our files.
.tools/duckdb-1.2: | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --target $@ 'duckdb==1.2.0'

# Made anew, since an install leaves alone a version that is allowed but no longer the lowest.
.tools/lowest/installed: pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python --resolution lowest-direct --editable .
	touch $@
