"""The parser and the small heads that serve /verify, /complete, /probe, /relation and /type."""
