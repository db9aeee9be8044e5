# A tag such as v0.3.0 builds, tests and attaches the files. A run by hand attaches nothing.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist
          manylinux: "2014"
          rust-toolchain: stable
      - run: python .ci/check_dist.py dist/*.whl
      - uses: actions/upload-artifact@v5
        with:
          name: dist-${{ matrix.os }}
          path: dist
          if-no-files-found: error

  test:
    needs: wheel
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v6
        with:
          name: dist-${{ matrix.os }}
          path: dist
      - name: Run the demo without the extras
        run: |
          python -m pip install dist/*.whl
          fastbow demo
      - name: Run the Python tests on the wheel
        env:
          # The tests write text files in the default encoding, which is not UTF-8 on Windows.
          PYTHONUTF8: "1"
        run: |
          python -m pip install "$(echo dist/*.whl)[test]"
          pytest -q
      - name: Run the core's tests
        if: matrix.python == '3.11'
        run: |
          rustup toolchain install stable --profile minimal --no-self-update
          cargo +stable test --locked -p fastbow-core

  sdist:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make sdist
      - name: Build it with the oldest Rust that is allowed, and test it
        env:
          RUSTUP_TOOLCHAIN: "1.89"
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
          python .ci/check_dist.py dist/*.tar.gz
          python -m pip install "$(echo dist/*.tar.gz)[test]"
          fastbow demo
          pytest -q -m "not slow"
      - uses: actions/upload-artifact@v5
        with:
          name: dist-source
          path: dist
          if-no-files-found: error

  attach:
    if: github.event_name == 'push'
    needs: [test, sdist]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          pattern: dist-*
          merge-multiple: true
          path: dist
      - name: Check that the tag names this version
        run: ls "dist/fastbow-${GITHUB_REF_NAME#v}.tar.gz"
      - name: Attach the files to the tag
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          gh release view "$GITHUB_REF_NAME" ||
            gh release create "$GITHUB_REF_NAME" --verify-tag --title "$GITHUB_REF_NAME" --notes ""
          gh release upload "$GITHUB_REF_NAME" dist/* --clobber
