name: Nightly

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:
    inputs:
      time:
        description: How long each campaign searches
        type: choice
        # Shrinking may add half as much again, and GitHub ends a job after six hours.
        options: [3h, 1h, 10m]

permissions:
  contents: read

concurrency: nightly

env:
  TIME: ${{ inputs.time || '3h' }}

jobs:
  implementation:
    runs-on: ubuntu-latest
    timeout-minutes: 330
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make .venv/.ready && echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
      - name: Restore the corpus and yesterday's findings
        uses: actions/cache/restore@v5
        with:
          path: .allocheck
          key: implementation-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: implementation-
      - run: allocheck fuzz --time "$TIME" --baseline allocheck-baseline.toml
      - if: ${{ !cancelled() }}
        run: allocheck explore --baseline allocheck-baseline.toml
      - if: ${{ !cancelled() }}
        run: allocheck prove --baseline allocheck-baseline.toml
      - if: always()
        uses: actions/cache/save@v5
        with:
          path: .allocheck
          key: implementation-${{ github.run_id }}-${{ github.run_attempt }}
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: part-implementation
          path: .allocheck
          include-hidden-files: true

  nomad:
    runs-on: ubuntu-latest
    timeout-minutes: 330
    strategy:
      fail-fast: false
      matrix:
        release: ["1.9.7", "1.11.3"]
    env:
      RELEASE: ${{ matrix.release }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Restore yesterday's findings
        uses: actions/cache/restore@v5
        with:
          path: .allocheck
          key: findings-${{ matrix.release }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: findings-${{ matrix.release }}-
      - run: make .venv/.ready
      - run: .venv/bin/allocheck regress --nomad "$RELEASE" --baseline allocheck-baseline.toml
      - if: ${{ !cancelled() }}
        uses: ./
        with:
          nomad: ${{ matrix.release }}
          baseline: allocheck-baseline.toml
          time: ${{ env.TIME }}
          name: part-${{ matrix.release }}
      - if: always()
        uses: actions/cache/save@v5
        with:
          path: .allocheck
          key: findings-${{ matrix.release }}-${{ github.run_id }}-${{ github.run_attempt }}

  report:
    needs: [implementation, nomad]
    if: always()
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make .venv/.ready
      - uses: actions/download-artifact@v7
        with:
          pattern: part-*
          path: parts
      - run: |
          .venv/bin/allocheck merge parts/* --out nightly
          head -c 1000000 nightly/report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: report
          path: nightly
