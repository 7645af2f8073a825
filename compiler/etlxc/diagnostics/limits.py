"""Bounds on input, far above real use, so that a runaway document is refused quickly."""

SOURCE_BYTES = 128 * 2**20
MARKDOWN_DEPTH = 32
METADATA_DEPTH = 64
# Values in one metadata block, with its aliases written out.
METADATA_VALUES = 1_000_000
INSERTION_DEPTH = 64
# Characters and insertions in one SQL value, with everything inserted.
SQL_CHARACTERS = 16 * 2**20
INSERTIONS = 20_000
SQL_DEPTH = 200
# The time is for each `js` block, include or `${...}`. The memory is for the whole engine.
JAVASCRIPT_SECONDS = 2
JAVASCRIPT_BYTES = 256 * 2**20
