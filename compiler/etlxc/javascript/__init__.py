"""Compile-time JavaScript: `js` blocks, includes, and `${...}` in SQL."""
