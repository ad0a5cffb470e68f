"""Trained KPs, the method of the Knowledge Prompts paper: gradient descent against a frozen T5."""
