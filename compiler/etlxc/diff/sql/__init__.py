"""Compare two statements, and follow a difference through one."""
