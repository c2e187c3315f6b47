"""For those who own a policy or settle its ties: views of past merges. Nothing here changes a result."""
