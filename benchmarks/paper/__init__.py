"""The experiments of the Knowledge Prompts paper, at any scale: `python -m benchmarks.paper EXPERIMENT`."""
