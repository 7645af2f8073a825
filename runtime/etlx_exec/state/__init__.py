"""What the runtime keeps in `.etlx/`."""
