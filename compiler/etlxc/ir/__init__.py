"""The types that one pass hands to the next."""
