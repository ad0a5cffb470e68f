"""The HTTP interface: thin routes over `service.memory.Memory`."""
