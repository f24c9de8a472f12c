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
    strategy:
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # .ci/revisions.py runs the code of earlier commits
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/cache@v4
        with:
          path: ~/mlbench-data
          key: datasets-${{ hashFiles('datasets.yaml') }}
      - name: Get the real data with `mlbench fetch`, lint, test and try the wheel
        run: MLBENCH_DATA=~/mlbench-data .ci/run
