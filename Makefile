# docs/suite.md and docs/ci.md describe the targets.
PYTHON ?= python3
CASES ?=
COMMITS ?= HEAD
ROUNDS ?= 5
INSTRUCTIONS ?= yes
SWEEP ?= none
TIMED ?= all
CALLS ?= all
WORKLOAD ?= small
PARTS ?= small real sweeps overhead
RESULTS ?= .asv/results
BASE ?= origin/main
REMOTE ?= origin
GATE_ROUNDS ?= 3
FAIL_ON ?=
EDITS ?=
TRIALS ?= 20
BUSY ?= 2
PACKAGE ?=
STUDIES := bias-check explain-costs fix-costs gate-check instruction-check instruction-noise noise
STUDIES += phase-cost recording-costs rllib-costs version-times xla-flags
GATE_RESULTS := .asv/gate
GATE_CALLS = $(if $(findstring python-calls,$(FAIL_ON)),all,timed)
GATE_SETTINGS = ROUNDS=$(GATE_ROUNDS) TIMED=leading CALLS=$(GATE_CALLS) RESULTS=$(GATE_RESULTS)
# TF names versions here, and labels an environment in asv.
unexport TF

BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
SETUP := .venv/.installed
# With exec, a signal to make reaches the run, and not just a shell in between.
SUITE := exec "$(BIN)/python" -m tools.suite
PYTEST := "$(BIN)/pytest" -n 2 --dist loadgroup
MKDOCS := NO_MKDOCS_2_WARNING=1 JUPYTER_PLATFORM_DIRS=1 "$(BIN)/mkdocs"

# Prints a comparison, adds it to the job summary under GitHub Actions, and keeps its exit status.
compare = "$(BIN)/tf-retracing" compare --results $(GATE_RESULTS) --format markdown $(addprefix --fail-on=,$(FAIL_ON)) $(1) > .asv/summary.md; \
	status=$$?; tee -a "$${GITHUB_STEP_SUMMARY:-/dev/null}" < .asv/summary.md; exit $$status

.NOTPARALLEL:
.PHONY: all announce setup quick site pages serve test test-slow test-site test-packages contract lint lint-workflows
.PHONY: bench reference readme gate gate-nightly $(STUDIES) push-results lock check-releases clean

all: announce quick site
	@echo
	@echo "Done. To read the site with your results in it, run 'make serve' and open http://127.0.0.1:8000/"

announce:
	@test -e $(SETUP) || $(PYTHON) tools/preflight.py
	@echo "This sets up, measures and builds the site. With every case it takes 5 to 9 minutes on two cores."

setup: $(SETUP)

$(SETUP): envs/dev.txt pyproject.toml
	@$(PYTHON) tools/preflight.py
	test -x "$(BIN)/pip" || $(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check $$(grep '^uv==' envs/dev.txt)
	"$(BIN)/uv" pip install --quiet --python .venv --compile-bytecode --requirements envs/dev.txt --editable .
	touch $@

quick: $(SETUP)
	$(SUITE) quick --cases $(CASES)

site: $(SETUP)
	$(MKDOCS) build --strict

pages: $(SETUP)
	TF_RETRACING_PUBLISH=1 $(MKDOCS) build --strict

serve: $(SETUP)
	$(MKDOCS) serve

test: $(SETUP)
	$(PYTEST)

test-slow: $(SETUP)
	$(PYTEST) -m slow

test-site: $(SETUP)
	$(PYTEST) -m site

test-packages: $(SETUP)
	"$(BIN)/pytest" -v tests/packages/test_packages.py -k "$(subst -,_,$(PACKAGE))"

contract: $(SETUP)
	$(SUITE) contract --tf $(or $(TF),newest)

lint: $(SETUP)
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

lint-workflows:
	actionlint

bench: $(SETUP)
	$(SUITE) bench --tf $(or $(TF),newest) --cases $(CASES) --commits $(COMMITS) --rounds $(ROUNDS) --instructions $(INSTRUCTIONS) --workload $(WORKLOAD) --sweep $(SWEEP) --timed $(TIMED) --calls $(CALLS) --results $(RESULTS)

reference: $(SETUP)
	$(SUITE) reference --tf $(or $(TF),all) --cases $(CASES) --parts $(PARTS) --rounds $(ROUNDS)
	$(MAKE) readme

readme: $(SETUP)
	"$(BIN)/python" -m tools.site.readme

# A failed benchmark doesn't stop these: the comparison reports it.
gate: $(SETUP)
	rm -rf $(GATE_RESULTS)
	-$(MAKE) bench COMMITS="$(BASE) HEAD" $(GATE_SETTINGS)
	@$(call compare,$(BASE) HEAD)

gate-nightly: $(SETUP)
	rm -rf $(GATE_RESULTS)
	-$(MAKE) bench TF="newest nightly" $(GATE_SETTINGS)
	@$(call compare,newest nightly)

$(STUDIES): $(SETUP)
	exec "$(BIN)/python" -m tools.studies $@ --rounds $(ROUNDS) --trials $(TRIALS) --pairs $(GATE_ROUNDS) --busy $(BUSY) --edits $(EDITS)

push-results: $(SETUP)
	$(SUITE) push-results --results $(GATE_RESULTS) --remote $(REMOTE)

lock: $(SETUP)
	$(SUITE) lock --tf $(TF)

check-releases: $(SETUP)
	$(SUITE) check-releases

clean:
	rm -rf site .cache build
