name: Nightly

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:
    inputs:
      time:
        description: How long each campaign searches
        default: 3h

permissions:
  contents: read

concurrency: nightly

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 340 # shrinking may add half as much again as the search
    strategy:
      fail-fast: false
      matrix:
        target: [implementation, "1.9.7", "1.11.3"]
    env:
      TARGET: ${{ matrix.target }}
      TIME: ${{ inputs.time || '3h' }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make .venv/.ready && echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
      - name: Restore the corpus and yesterday's findings
        uses: actions/cache/restore@v4
        with:
          path: .allocheck
          key: allocheck-${{ matrix.target }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: allocheck-${{ matrix.target }}-

      - if: matrix.target == 'implementation'
        run: allocheck fuzz --time "$TIME"
      - if: ${{ !cancelled() && matrix.target == 'implementation' }}
        run: allocheck explore
      - if: ${{ !cancelled() && matrix.target == 'implementation' }}
        run: allocheck prove
      - if: ${{ !cancelled() && matrix.target != 'implementation' }}
        run: allocheck fuzz --nomad "$TARGET" --time "$TIME" --baseline catalogue
      - if: ${{ !cancelled() && matrix.target != 'implementation' }}
        run: allocheck regress --nomad "$TARGET"

      - if: always()
        run: allocheck report
      - if: always()
        uses: actions/cache/save@v4
        with:
          path: .allocheck
          key: allocheck-${{ matrix.target }}-${{ github.run_id }}-${{ github.run_attempt }}
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: part-${{ matrix.target }}
          path: .allocheck
          include-hidden-files: true

  report:
    needs: check
    if: always()
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make .venv/.ready
      - uses: actions/download-artifact@v4
        with:
          pattern: part-*
          path: parts
      - run: |
          .venv/bin/allocheck merge parts/* --out nightly
          cat nightly/report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: nightly
