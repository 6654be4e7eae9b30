PYTHON ?= python$(shell cat .python-version)
VENV := .venv
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)

CPP_FILES := $(shell find src/cpp tests/cpp tests/platforms bench -name '*.?pp')
PLATFORMS := $(basename $(notdir $(wildcard tests/platforms/toolchains/*.cmake)))
TEST_BUILD := -G Ninja -DTDQ_BUILD_TESTS=ON -DTDQ_WARNINGS_AS_ERRORS=$(if $(CI),ON,OFF)
CTEST := $(VENV)/bin/ctest --output-on-failure --no-tests=error --timeout 600 -j 2
BUILT := build/python/built

.PHONY: demo test native platforms routes newest oldest lint format bench clean

demo: $(BUILT)
	$(VENV)/bin/python examples/demo.py build/demo

test: $(BUILT) native
	$(CTEST) --test-dir build/cpp
	$(VENV)/bin/pytest -q

native: $(VENV)/installed
	$(VENV)/bin/cmake -S . -B build/cpp $(TEST_BUILD)
	$(VENV)/bin/cmake --build build/cpp

# Other processors, systems and compilers, and the sanitizers. .ci/run installs what they need.
platforms: $(addprefix platform-,$(PLATFORMS))

# Wine emulates no processor, so on another than x86-64 this platform only compiles.
platform-mingw: CTEST := $(if $(filter x86_64,$(shell uname -m)),tests/platforms/with_wine.sh $(CTEST),true)

# GCC 12's sanitizers crash at random where the kernel spreads addresses widely.
platform-asan platform-tsan: CTEST := $(shell setarch -R true 2>/dev/null && echo setarch -R) $(CTEST)

platform-%: native
	$(VENV)/bin/cmake -S . -B build/$* $(TEST_BUILD) --toolchain tests/platforms/toolchains/$*.cmake \
		-DTDQ_NATIVE_DIGEST="$(CURDIR)/build/cpp/tests/platforms/digest"
	$(VENV)/bin/cmake --build build/$*
	TSAN_OPTIONS=halt_on_error=1 $(CTEST) --test-dir build/$*

# Each way for another project to get the library.
routes: $(BUILT) native
	$(VENV)/bin/pytest -q tests/platforms/routes.py

# What users of the newest Python and torch get. ONNX Runtime and LiteRT have no build for it yet.
newest:
	python3.15 -m venv build/newest
	sed 's/^torch==.*/torch==2.16.0/' constraints.txt > build/newest/constraints.txt
	build/newest/bin/pip install -q ".[torch,image]" pytest safetensors transformers \
		-c build/newest/constraints.txt
	build/newest/bin/pytest -q tests/store tests/capture/test_torch*.py tests/capture/test_checkpoints.py \
		tests/arrays --ignore tests/arrays/test_oracles.py

# The lowest version of each library that pyproject.toml allows.
oldest:
	$(PYTHON) -m venv --clear build/oldest
	grep -oE '[A-Za-z0-9_-]+>=[0-9.]+' pyproject.toml | sed 's/>=/==/' > build/oldest/constraints.txt
	build/oldest/bin/pip install -q ".[all]" pytest safetensors transformers \
		-c build/oldest/constraints.txt --build-constraint build/oldest/constraints.txt
	build/oldest/bin/pytest -q

lint: $(BUILT)
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache
	$(VENV)/bin/clang-format --dry-run --Werror $(CPP_FILES)
	echo $(filter %.cpp,$(CPP_FILES)) | xargs -P 4 -n 4 sh -c 'clang-tidy --quiet "$$@" -- $(TIDY_FLAGS)' sh

TIDY_FLAGS = -std=c++17 -Isrc/cpp -Isrc/cpp/include -DTDQ_KERNELS=kernels_baseline \
	$(subst -I,-isystem ,$(shell $(VENV)/bin/python -m pybind11 --includes))

format: $(VENV)/installed
	$(VENV)/bin/ruff format .
	$(VENV)/bin/clang-format -i $(CPP_FILES)

bench: $(BUILT)
	$(VENV)/bin/python bench/arrays.py
	$(VENV)/bin/python bench/cpp.py
	$(VENV)/bin/python bench/boards.py
	$(VENV)/bin/python bench/export.py
	$(VENV)/bin/python bench/integers.py
	$(VENV)/bin/python bench/models.py
	$(VENV)/bin/pip install -q -r bench/requirements.txt -c constraints.txt
	$(VENV)/bin/python bench/tools.py

clean:
	rm -rf build

$(VENV)/installed: requirements-dev.txt constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install -q -r requirements-dev.txt -c constraints.txt
	touch $@

$(BUILT): $(VENV)/installed CMakeLists.txt src/cpp/CMakeLists.txt $(wildcard cmake/*) pyproject.toml $(filter src/%,$(CPP_FILES))
	$(VENV)/bin/pip install -q --no-build-isolation -c constraints.txt -e . -Cbuild-dir=build/python \
		-Ccmake.define.TDQ_WARNINGS_AS_ERRORS=$(if $(CI),ON,OFF)
	touch $@
