name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make test
      - name: The tests leave the tree clean
        run: test -z "$(git status --porcelain)"

  library:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install --editable '.[dev]'
      - run: OMP_NUM_THREADS=1 pytest --numprocesses=2 tests lib --ignore=tests/pipeline --ignore=tests/notebooks
