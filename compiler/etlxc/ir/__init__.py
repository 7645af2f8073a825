"""The types that one pass hands to the next. "Holes marked" is explained in `sql/holes.py`."""
