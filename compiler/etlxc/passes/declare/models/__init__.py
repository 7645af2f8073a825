"""Managed models: the author writes the SELECT, and the compiler the rest."""
