.PHONY: accuracy scaling

accuracy: setup  ## Score the merge on the public Flight data: make accuracy DATA=FOLDER
	$(BIN)/python benchmarks/accuracy.py "$(DATA)"

scaling: setup  ## Time the merge of one run with up to 2,000 producers
	$(BIN)/python benchmarks/scaling.py
