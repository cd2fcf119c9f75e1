# Copy this to .github/workflows/ in a repository that holds the fuzzer and a corpus.
# GitHub's runners have no GPU, so entries that need one are skipped. With a self-hosted GPU runner
# in `runs-on`, the same commands replay and search on it.
#
# CuTe DSL is proprietary, and its licence limits it to systems with NVIDIA GPUs. So BACKENDS leaves
# it out. Read its licence, and add `cute` on a GPU runner.
name: tile-fuzzer

on:
  push:
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  # What to install: this checkout, or a pip requirement that points at your copy of the fuzzer.
  FUZZER: .
  BACKENDS: cutile,warp

jobs:
  replay:
    if: github.event_name == 'push' || github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$FUZZER"
      - name: Fail if an entry differs from its record
        run: tile-fuzzer replay --corpus corpus --backend "$BACKENDS" --junit replay.xml
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: replay
          path: replay.xml

  campaign:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 150
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$FUZZER"
      - name: Fail on a new finding
        run: tile-fuzzer --backend "$BACKENDS" --budget 2h --json campaign.json
      - if: ${{ !cancelled() }}
        run: tile-fuzzer report --output report.html
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: findings
          include-hidden-files: true # corpus/.pending
          path: |
            corpus
            campaign.json
            report.html
