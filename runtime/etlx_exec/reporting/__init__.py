"""Tells people and catalogs how a run goes."""
