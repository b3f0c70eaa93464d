name: Pull request

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  suite:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: .ci/run

  # A change of the driver must raise no alarm. The corpus is vetted on 2.x, of which there is no
  # package, so only rules that 1.11.3 keeps are applied.
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
      - uses: ./
        with:
          nomad: 1.11.3
          baseline: allocheck-baseline.toml
          arguments: --engine vetted --rules intake,capacity,purity
