"""Benchmarks of multi-hop questions, choices and fused embeddings."""
