PYTHON ?= python3
VENV := .venv
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)

CPP_FILES := $(shell find src/cpp tests/cpp -name '*.?pp')
BUILT := build/python/built

.PHONY: demo test lint format bench clean

demo: $(BUILT)
	$(VENV)/bin/python examples/demo.py build/demo

test: $(BUILT)
	$(VENV)/bin/cmake -S . -B build/cpp -G Ninja -DTDQ_BUILD_TESTS=ON -DTDQ_WARNINGS_AS_ERRORS=$(if $(CI),ON,OFF)
	$(VENV)/bin/cmake --build build/cpp
	$(VENV)/bin/ctest --test-dir build/cpp --output-on-failure
	$(VENV)/bin/pytest -q

lint: $(BUILT)
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-cache
	$(VENV)/bin/clang-format --dry-run --Werror $(CPP_FILES)
	echo $(filter %.cpp,$(CPP_FILES)) | xargs -P 4 -n 4 sh -c 'clang-tidy --quiet "$$@" -- $(TIDY_FLAGS)' sh
	$(VENV)/bin/cmake -S . -B build/bare -G Ninja -DTDQ_BARE_METAL=ON -DTDQ_WARNINGS_AS_ERRORS=ON
	$(VENV)/bin/cmake --build build/bare

TIDY_FLAGS = -std=c++17 -Isrc/cpp -Isrc/cpp/include -DTDQ_KERNELS=kernels_baseline \
	$(subst -I,-isystem ,$(shell $(VENV)/bin/python -m pybind11 --includes))

format: $(VENV)/installed
	$(VENV)/bin/ruff format .
	$(VENV)/bin/clang-format -i $(CPP_FILES)

bench: $(BUILT)
	$(VENV)/bin/python bench/arrays.py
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
