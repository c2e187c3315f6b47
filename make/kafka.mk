.PHONY: test-compaction
test-compaction: setup  ## Restore from a changelog that the broker has compacted
	$(BIN)/pytest -m slow tests/kafka
