"""How to recognise, in a plan's SQL, the query that reads a described file with its types."""

import re

OPENING, CLOSING = "( /* a described file */", "\n/* end of the file */ )"
# Its groups are the reader's name, and the path as a SQL string.
QUERY = re.compile(
    rf"(?s){re.escape(OPENING)}.*?FROM (read_\w+)\(('(?:[^']|'')*').*?{re.escape(CLOSING)}"
)
# Excel keeps a date as a number of days since this one.
EXCEL_EPOCH = "TIMESTAMP '1899-12-30'"
