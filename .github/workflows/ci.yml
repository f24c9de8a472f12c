name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0  # .ci/revisions.py runs the code of earlier commits
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: actions/cache@v5
        with:
          path: ~/mlbench-data
          key: datasets-${{ hashFiles('datasets.yaml') }}
      - name: Get the real data with `mlbench fetch`, lint, test and try the wheel
        run: MLBENCH_DATA=~/mlbench-data .ci/run

  # The README's tests, which need no data, on other versions and systems.
  tests:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: ubuntu-latest, python: "3.11", resolution: lowest-direct}
          - {os: ubuntu-latest, python: "3.14", resolution: highest}
          - {os: macos-latest, python: "3.13", resolution: highest}
          - {os: windows-latest, python: "3.13", resolution: highest}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - name: Install the OpenMP library that LightGBM needs
        if: runner.os == 'macOS'
        run: brew install libomp
      - run: pip install uv
      - run: uv pip install --system --resolution ${{ matrix.resolution }} --editable ".[test]"
      - run: python -m pytest --numprocesses auto
        env:
          OMP_NUM_THREADS: "1"
