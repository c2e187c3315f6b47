.PHONY: simulate fuzz

SEEDS ?= 10000
FUZZ_SECONDS ?= 120

simulate: setup  ## Check the six guarantees on SEEDS simulated pipelines; SEED=N replays one
	$(BIN)/python -m tests.simulation $(if $(SEED),--seed $(SEED),--seeds $(SEEDS))

fuzz: setup  ## Fuzz each reader with atheris for FUZZ_SECONDS
	@$(BIN)/python -c 'import atheris' 2>/dev/null || $(PIP) atheris
	$(BIN)/python -m fuzz --seconds $(FUZZ_SECONDS)
