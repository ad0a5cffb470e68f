"""Benchmarks of /verify, /complete, /probe, /relation and /type."""
