"""One module for each command. Each has `run(settings, arguments)`, which returns the exit status."""
