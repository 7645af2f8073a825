"""The locked process that compiles one pipeline, and answers questions about it."""
