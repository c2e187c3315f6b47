"""What an operator does: revoke and wait, check evidence, export, verify, replay, prove and look around."""
