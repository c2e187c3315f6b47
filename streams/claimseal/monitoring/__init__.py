"""What an operator sees of a worker: metrics, health endpoints and logs."""
