"""Multi-hop questions, choices, questions that no lookup answers, and outside embeddings."""
