.PHONY: bench-revocation

bench-revocation: setup  ## Revoke a source that 1,000 of 10,000 runs cite, behind a backlog, on Apache Kafka
	$(BIN)/python -m benchmarks.revocation
