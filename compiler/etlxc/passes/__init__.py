"""The compiler's passes. `compiler.py` calls them in order, and none imports another."""
