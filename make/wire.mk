.PHONY: schemas test-registry

schemas: setup  ## Write schemas/ from the record types, unless that would break a released schema
	$(BIN)/python -m schemas.tools

test-registry: setup  ## Test Avro against Apicurio Registry, which Maven fetches (100 MB)
	$(BIN)/pytest -m slow tests/wire
