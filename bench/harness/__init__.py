"""Builds, runs and reports the benchmarks. bench/run and bench/publish are its commands."""
