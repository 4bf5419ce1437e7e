"""Stand-ins, workloads and simulations that the tests and the benchmarks share. It is not installed."""
