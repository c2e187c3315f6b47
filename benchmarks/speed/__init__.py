"""The speed and memory benchmarks behind docs/performance.md. `make bench` runs them."""
