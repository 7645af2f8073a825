"""The problems of exports, mail and actions. docs/delivery.md explains each."""

from etlxc.diagnostics.report import Code

BAD_TEMPLATE = Code("E701", "invalid template")
BAD_MAPPING = Code("E702", "invalid mapping entry")
BAD_INSERT = Code("E703", "INSERT with no rows expected")
