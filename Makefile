PYTHON ?= python3
GRIDS ?= *
MINUTES ?= inf
SHIFT ?= 1000
QUICK := $(addprefix tests/,datalog report theory transitions io mitigation losses datasets vqa tasks test_public_api.py test_validation.py)
FROM_SOURCE := PYTHONPATH=lib$${PYTHONPATH:+:$$PYTHONPATH} $(PYTHON)

# An active conda environment that holds mipll, as environment.yml's does, takes the place of .venv.
ifneq ($(and $(CONDA_PREFIX),$(wildcard $(CONDA_PREFIX)/bin/mipll)),)
ENV := $(CONDA_PREFIX)
INSTALL := $(ENV)/bin/python -m pip install
setup:
check: setup-dev
else
ENV := .venv
INSTALL := $(ENV)/bin/python -m pip install --constraint constraints.txt
ACTIVE := . .venv/bin/activate &&
setup: .venv/installed
endif

.DEFAULT_GOAL := help
.PHONY: help setup setup-dev repro repro-full recheck figures docs compare lab test test-quick lint check test-browser bench bench-hwf gpu-check gpu-paper

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-13s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

setup: ## Build .venv; every other command does this when it has to

setup-dev: setup $(ENV)/installed-dev ## Also install the linters and the test tools

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("mipll needs Python 3.11 or newer: set PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable '.[pipeline]'
	touch $@

$(ENV)/installed-dev: pyproject.toml constraints.txt | setup
	$(INSTALL) --editable '.[dev]'
	touch $@

repro: setup ## Train the core tier, and regenerate every figure, table and verdict
	$(ACTIVE) dvc repro

repro-full: setup ## Also run the full tier, or the grids that GRIDS='pattern' names
	$(ACTIVE) python -m mipll.experiments --tier full '$(GRIDS)'; status=$$?; dvc repro && exit $$status

recheck: setup ## Train the core tier with SHIFT added to every seed, in a scratch copy, and compare the verdicts
	$(ACTIVE) python -m mipll.recheck --shift $(SHIFT)

figures: setup ## Redraw the talk's figures from the committed records, with no data and no training
	$(ACTIVE) python -m mipll.report.notebook --figures && python -m mipll.report.ledger && python -m mipll.report.talk

docs: setup ## Write the reference of the commands and of the public names from the code
	$(ACTIVE) python docs/make_reference.py

compare: setup ## Run the grid that GRID=name names, and write its CSV files, LaTeX table and PDF figure to comparisons/
	$(ACTIVE) python -m mipll.compare $(GRID)

lab: setup ## Open the notebooks in JupyterLab
	$(ACTIVE) jupyter lab --notebook-dir=. --FileContentsManager.preferred_dir=notebooks

test: setup-dev ## Lint, types, tests, doctests, the pipeline at tiny sizes, and nbval
	$(ACTIVE) $(MAKE) --no-print-directory check

test-quick: setup-dev ## Lint, types, and the unit tests that train nothing
	$(ACTIVE) $(MAKE) --no-print-directory lint && OMP_NUM_THREADS=1 pytest --numprocesses=2 --dist=loadfile $(QUICK)

lint:
	ruff check .
	ruff format --check .
	lint-imports --no-cache
	mypy

check: lint ## The checks of `make test`, in the environment that is already active
	OMP_NUM_THREADS=1 pytest --nbval --nbval-current-env --numprocesses=2 --dist=loadfile --no-loadscope-reorder

test-browser: setup-dev ## Open the report, the audit page and the explorer; needs chromium on the PATH
	$(ACTIVE) pytest -m browser tests/browser

bench: setup-dev .venv-peers ## Time the loss beside its peers, and the trainer, on an idle machine
	$(ACTIVE) export OMP_NUM_THREADS=1 && PYTHONPATH=.venv-peers python benchmarks/loss.py && python benchmarks/training.py

bench-hwf: setup .venv-peers ## Time ABLkit and mipll on handwritten formulas; needs HWF
	$(ACTIVE) OMP_NUM_THREADS=1 PYTHONPATH=.venv-peers python benchmarks/formulas.py

.venv-peers: Makefile | setup
	$(ENV)/bin/python -m pip install --no-deps --upgrade --target $@ klaycircuits==0.1.2 deepproblog==2.1.0 ablkit==1.0.0 zoopt==0.4.2 dill liac-arff termcolor
	touch $@

gpu-check: ## On a GPU host, with no set-up: run the CUDA tests, compare every loss with the CPU's, and time them
	$(FROM_SOURCE) benchmarks/gpu.py

gpu-paper: ## On a GPU host: train the paper's own networks, beginning no run after MINUTES=n; run it again to go on
	$(FROM_SOURCE) -m mipll.experiments 'paper_*' --device cuda --minutes $(MINUTES)
