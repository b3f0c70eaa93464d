PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: run test lint nightly bench mutants sabotage rule-mutants identity track-record docs lock clean

run: $(READY)  ## fuzz the implementation against the spec
	$(BIN)/allocheck fuzz --time 20s

test: $(READY)  ## more workers than cores, since many tests wait for a server
	$(BIN)/pytest -n 3 --dist worksteal

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

nightly: $(READY)  ## the tests with the slow ones and on fresh seeds, and the deep model check
	ALLOCHECK_PROFILE=nightly $(BIN)/pytest -n 3 --dist worksteal
	$(BIN)/allocheck explore --profile deep

bench: $(READY)  ## speed and memory, each beside its baseline; PARTS picks some
	$(BIN)/python -m benchmarks.speed $(PARTS)

mutants: $(READY)  ## mutation testing of impl/, with the fuzzers as the only tests
	$(BIN)/python -m benchmarks.mutation.run

sabotage: $(READY)  ## damage sound steps of the reference, and count how often a rule objects
	$(BIN)/python -m benchmarks.sabotage

rule-mutants: $(READY)  ## weaken each condition of the rules, and count how often a test fails
	$(BIN)/python -m benchmarks.rule_mutants

identity: $(READY)  ## whether one cause is one finding, and whether a baseline hides anything
	$(BIN)/python -m benchmarks.identity.planted
	$(BIN)/python -m benchmarks.identity.catalogued

track-record: $(READY)  ## write docs/track-record.md from the catalogue and the recorded hunts
	$(BIN)/python benchmarks/track_record.py

docs: $(READY)  ## write the tables of docs/scenarios.md from the spec's types
	$(BIN)/python docs/scenario_tables.py

lock: $(READY)  ## after a change to the dependencies in pyproject.toml
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --generate-hashes \
		--no-header --extra dev pyproject.toml --output-file requirements.lock

clean:
	rm -rf .venv build dist src/*.egg-info

$(READY): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --require-hashes --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@
