"""Seeded synthetic data with real signal, for the demo, the tests and the benchmarks."""
