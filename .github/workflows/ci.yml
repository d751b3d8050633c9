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
          - { python: "3.11", targets: check-native lint test test-integration demo }
          - { python: "3.13", targets: check-native test, cc: clang, cxx: clang++ }
          - { python: "3.11", targets: test-oldest }
          - { python: "3.11", targets: test-torchvision }
          - { python: "3.11", targets: check-install }
          - { python: "3.11", targets: fuzz-native }
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # check-install installs from this repository's git URL
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: make ${{ matrix.targets }}
        env:
          CC: ${{ matrix.cc || 'gcc' }}
          CXX: ${{ matrix.cxx || 'g++' }}
          EVALKIT_BUILD: strict
