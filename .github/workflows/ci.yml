name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  make:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.11", targets: lint test demo }
          - { python: "3.13", targets: test }
          - { python: "3.11", targets: test-oldest }
          - { python: "3.11", targets: check-install }
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # check-install installs from this repository's git URL
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: make ${{ matrix.targets }}
