PYTHON ?= python3
GRIDS ?= *
ACTIVE := . .venv/bin/activate &&

.PHONY: help setup repro repro-full figures compare lab test check test-browser bench

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-13s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

setup: .venv/installed ## Build .venv; every other command does this when it has to

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("mipll needs Python 3.11 or newer: set PYTHON=...")'
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

repro: setup ## Train the core tier, and regenerate every figure, table and verdict
	$(ACTIVE) dvc repro

repro-full: setup ## Also run the full tier, or the grids that GRIDS='pattern' names
	$(ACTIVE) python -m mipll.experiments --tier full '$(GRIDS)'; status=$$?; dvc repro && exit $$status

figures: setup ## Redraw the talk's figures from the committed records, with no data and no training
	$(ACTIVE) python -m mipll.report.notebook --figures && python -m mipll.report.ledger && python -m mipll.report.talk

compare: setup ## Run the grid that GRID=name names, and write its CSV, LaTeX table and PDF figure to comparisons/
	$(ACTIVE) python -m mipll.compare $(GRID)

lab: setup ## Open the notebooks in JupyterLab
	$(ACTIVE) jupyter lab --notebook-dir=. --FileContentsManager.preferred_dir=notebooks

test: setup ## Lint, types, tests, doctests, the pipeline at tiny sizes, and nbval
	$(ACTIVE) $(MAKE) --no-print-directory check

check: ## The same checks in the environment that is already active, such as conda's
	ruff check .
	ruff format --check .
	lint-imports --no-cache
	mypy
	OMP_NUM_THREADS=1 pytest --nbval --nbval-current-env --numprocesses=2 --dist=loadfile --no-loadscope-reorder

test-browser: setup ## Open the report, the audit page and the explorer; needs chromium on the PATH
	$(ACTIVE) pytest -m browser tests/browser

bench: setup .venv-peers ## Time the loss beside its peers, and the trainer, on an idle machine
	$(ACTIVE) export OMP_NUM_THREADS=1 && PYTHONPATH=.venv-peers python benchmarks/loss.py && python benchmarks/training.py

.venv-peers: | setup
	.venv/bin/python -m pip install --no-deps --target $@ klaycircuits==0.1.2 deepproblog==2.1.0
