.PHONY: test-models bench-contradictions

# torch is several gigabytes, so the models get a virtualenv of their own.
MODELS_VENV ?= .venv-models

$(MODELS_VENV)/.installed: pyproject.toml | setup
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(MODELS_VENV)
	$(BIN)/uv pip install --quiet --python $(MODELS_VENV)/bin/python --editable '.[dev,llm,nli]' 'transformers[serving]'
	touch $@

test-models: $(MODELS_VENV)/.installed  ## Screen and synthesize with real models (downloads torch, and 2 GB of weights)
	$(MODELS_VENV)/bin/python -m pytest -m slow tests/prose

bench-contradictions: $(MODELS_VENV)/.installed  ## Measure the detector on the labelled pairs in DATA=FOLDER
	$(MODELS_VENV)/bin/python benchmarks/contradictions.py $(DATA)
