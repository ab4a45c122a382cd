# Needs only Python 3.11 and make. CONTRIBUTING.md describes the targets.
PYTHON ?= $(shell command -v python3.11 || echo python3)
export SOLUTIONS ?= yes

# Programs and kernels come from .venv, whatever else is installed.
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
export JUPYTER_PREFER_ENV_PATH := 1
# Many containers set this, and each process that a test starts would then compile labkit again.
unexport PYTHONDONTWRITEBYTECODE
# glibc then reuses the memory of large tensors, which saves about a fifth of a training step.
export MALLOC_MMAP_THRESHOLD_ := 1073741824
export MALLOC_TRIM_THRESHOLD_ := 1073741824

# The term edition ends before the staff's pages.
LAST := $(if $(filter no,$(SOLUTIONS)),/caption: For instructors/q;)
PAGES := index $(shell sed -nE '$(LAST) s/^ *(root|- file): //p' _toc.yml)
# One test file to a core, each on one thread.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -n logical --maxprocesses 4 --dist loadfile
UNIT := $(PYTEST) --doctest-modules labkit tests

.PHONY: book pack slides handouts figures test quick browser lint lab peers bench bench-flow bench-grading \
	bench-desk ddpm clean

book: .venv/installed
	$(BIN)/jupyter-book build . --warningiserror --keep-going
	@for page in $(PAGES); do \
		test -s _build/html/$$page.html || { echo "$$page.html was not built"; exit 1; }; done

pack: handouts slides figures

slides handouts figures: .venv/installed
	PYTHONPATH=book $(BIN)/python -m teaching_pack $@

test: .venv/installed
	$(UNIT) -m "not browser and not peers"
	$(PYTEST) --nbval-lax --nbval-current-env notebooks/solved/*.ipynb

quick: .venv/installed
	$(UNIT) -m "not slow and not browser and not peers"

browser: book slides figures
	$(PYTEST) -m browser

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lab: .venv/installed
	$(BIN)/labkit lab my-lab --allow-root

peers: .venv-peers/installed
	.venv-peers/bin/pytest -m peers $(wildcard tests/*/test_*peers.py)

bench: .venv-peers/installed
	.venv-peers/bin/python benchmarks/harness.py
	.venv-peers/bin/python benchmarks/extractors.py

bench-flow: .venv-peers/installed
	.venv-peers/bin/python benchmarks/flow.py

bench-grading: .venv/installed
	$(BIN)/python benchmarks/grading.py

bench-desk: .venv/installed
	$(BIN)/python benchmarks/desk.py

ddpm: .venv-peers/installed
	.venv-peers/bin/python benchmarks/ddpm.py

clean:
	rm -rf _build .pytest_cache .mypy_cache .ruff_cache

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("Needs Python 3.11: make PYTHON=/path/to/python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -c constraints.txt -e ".[lab,book,test]"
	touch $@

.venv-peers/installed: pyproject.toml benchmarks/requirements.txt
	test -x .venv-peers/bin/pip || $(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --no-compile -r benchmarks/requirements.txt -e .
	touch $@
