"""Timing, the benchmark suite, sweeps and tuning."""
