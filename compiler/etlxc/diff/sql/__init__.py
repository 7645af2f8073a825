"""Compare the text of two statements, and say in words what differs."""
