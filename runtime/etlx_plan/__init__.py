"""The plan: the one thing that the compiler and the runtime share."""
