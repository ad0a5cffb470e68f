"""Reading a question as a chain of hops, scoring paths over KPs, and fusing outside embeddings."""
