PYTHON ?= python3
VENV := .venv
CONSTRAINTS := constraints.txt
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c $(CONSTRAINTS)

NATIVE := $(wildcard evalkit/_native/*/*.hpp evalkit/_native/*/*.cpp)
BIOME := npx --yes @biomejs/biome@2.6.12
BUILD := $(BIN)/python setup.py --quiet build_ext

.PHONY: install setup demo test test-integration test-torchvision check-native test-oldest check-install lint format bench gpu-wheels gpu-check fuzz fuzz-short fuzz-native fuzz-readers generate pictures sample-data clean

# Installing also compiles the native core, if there is a C++ compiler.
$(VENV)/.installed: pyproject.toml $(CONSTRAINTS) setup.py $(NATIVE)
	$(PYTHON) -m venv $(VENV)
	$(PIP) -e .
	touch $@

# The packages of one extra. `pip install -e '.[dev]'` would compile the core a second time.
$(VENV)/.extra-%: pyproject.toml $(CONSTRAINTS) | $(VENV)/.installed
	$(BIN)/python -c "import tomllib; extras = tomllib.load(open('pyproject.toml', 'rb'))['project']['optional-dependencies']; print(*extras['$*'], sep=chr(10))" > $@.txt
	$(PIP) -r $@.txt
	mv $@.txt $@

# evalkit and its dependencies. An editable install has no bytecode, so it is compiled here.
install: $(VENV)/.installed
	@$(BIN)/python -m compileall -q evalkit

# Also the tools for testing and linting.
setup: install $(VENV)/.extra-dev

demo: install
	$(BIN)/evalkit classify sample_data/preds.pt sample_data/labels.pt --names sample_data/classes.txt
	$(BIN)/evalkit detect sample_data/coco.json sample_data/dets.json
	$(BIN)/evalkit segment sample_data/coco.json sample_data/dets.json
	$(BIN)/evalkit segment sample_data/maps/truth sample_data/maps/predicted --names sample_data/maps/classes.txt
	$(BIN)/evalkit segment sample_data/scans/truth sample_data/scans/predicted --names sample_data/scans/dataset.json \
		--per-case --tolerance 2
	$(BIN)/evalkit anomaly sample_data/plates sample_data/plates/maps --resize --target-recall 0.8
	$(BIN)/evalkit data sample_data/leaky/data.yaml
	$(BIN)/evalkit speed sample_data/model.py --batch-size 1,8 --seconds 1
	@echo; echo "A gate on every class catches what accuracy hides, with exit status 1:"; echo
	$(BIN)/evalkit classify sample_data/preds.pt sample_data/labels.pt --names sample_data/classes.txt \
		--gate 'accuracy >= 0.95' --gate 'recall[*] >= 0.8' --format json > /dev/null; test $$? -eq 1

test: setup
	$(BIN)/pytest -q -n 2 --ignore tests/integration

# The tests that train a model, or need a browser or another framework.
test-integration: setup $(VENV)/.extra-integration
	$(BIN)/pytest -q -n 2 tests/integration

# torchvision does not import beside a CPU-only torch, so it gets its own, ahead of the environment's.
test-torchvision: setup $(VENV)/.extra-integration build/torchvision/.installed
	PYTHONPATH=$(CURDIR)/build/torchvision $(BIN)/python -c "import timm, torchvision"
	PYTHONPATH=$(CURDIR)/build/torchvision $(BIN)/pytest -q tests/integration/test_torchvision.py \
		tests/integration/test_predict_libraries.py::test_timm_equals_its_model_card

build/torchvision/.installed: | $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --upgrade \
		--target build/torchvision torch==2.14.1 torchvision==0.29.1
	$(PIP) --no-deps --upgrade --target build/torchvision timm==1.0.32
	touch $@

# A failed build of the native core is silent, so CI checks that it is there.
check-native: setup
	$(BIN)/evalkit --version | grep -F '(native core)'

# Every dependency at the lowest version that pyproject.toml admits.
test-oldest: build/oldest.txt
	$(MAKE) test VENV=build/oldest CONSTRAINTS=$<

# Click is held back too: beside the newest, Typer before 0.26 drops the help of arguments.
build/oldest.txt: pyproject.toml
	mkdir -p build
	sed -n 's/^    "\([a-z0-9]*\)>=\([0-9a-z.]*\).*/\1==\2/p' $< > $@
	echo 'click<8.3' >> $@

check-install:
	PYTHON=$(PYTHON) tests/installed.sh

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(NATIVE)
	$(BIOME) check --error-on-warnings

format: setup
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(BIN)/clang-format -i $(NATIVE)
	$(BIOME) check --write

# `make bench ONLY="boxes logits"` runs some of the benchmarks.
bench: setup $(VENV)/.extra-bench build/panoptica/.installed
	$(BIN)/python -m benchmarks $(ONLY)

# panoptica needs an older NumPy, so it gets its own environment.
build/panoptica/.installed:
	$(PYTHON) -m venv build/panoptica
	build/panoptica/bin/pip install --quiet panoptica==2.1.7 nibabel
	touch $@

# The wheels that a GPU host without a network needs, in build/wheels.
GPU_PYTHON_VERSION ?= 3.12
gpu-wheels:
	PYTHON=$(PYTHON) benchmarks/gpu_host.sh wheels $(GPU_PYTHON_VERSION)

# In the host's own environment: the parity tests and timings, written to build/gpu-check.md.
gpu-check:
	PYTHON=$(PYTHON) benchmarks/gpu_host.sh check $(ONLY)

fuzz: fuzz-native fuzz-readers

# For CI: the same inputs every time, on the core as it is installed.
fuzz-short: setup
	$(BIN)/python tests/fuzz_native.py installed --seeds 2000

# The native core under AddressSanitizer and UndefinedBehaviorSanitizer, with GCC on Linux.
FUZZ_SECONDS ?= 300
fuzz-native: setup
	EVALKIT_BUILD=sanitize $(BUILD) --build-lib build/sanitized --build-temp build/sanitized/temp
	LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc \
		$(BIN)/python tests/fuzz_native.py build/sanitized/evalkit/_native $(FUZZ_SECONDS)

fuzz-readers: setup
	$(PIP) atheris
	$(BIN)/python tests/fuzz.py -max_total_time=600

# The type stub, the reference pages and the report's schema, from their declarations.
generate: setup
	$(BIN)/python -m docs.generate

pictures: setup
	$(BIN)/python docs/pictures.py

sample-data: setup
	$(BIN)/python sample_data/generate.py

clean:
	rm -rf $(VENV) build *.egg-info .*_cache .hypothesis benchmarks/data evalkit/_native/*.so
