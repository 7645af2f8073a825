"""SQL as the compiler holds it: the author's text, where it came from, and its holes."""
