"""The problems that `etlxc check` and `etlxc test` report. docs/testing.md explains each."""

from etlxc.diagnostics import Code

REFUSED = Code("E601", "DuckDB refuses this")
WRONG_TYPE = Code("E602", "the query contradicts the type")
ALWAYS_FALLS_BACK = Code("W603", "the fallback hides an error")

UNKNOWN_MODEL = Code("E611", "nothing to test")
MISSING_INPUT = Code("E612", "missing input")
UNUSED_INPUT = Code("E613", "unused input")
UNKNOWN_COLUMN = Code("E614", "unknown column")
BAD_ROWS = Code("E615", "invalid rows")
