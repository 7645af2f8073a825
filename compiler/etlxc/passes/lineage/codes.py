"""The problems that lineage reports. docs/lineage.md explains each."""

from etlxc.diagnostics import Code

UNKNOWN_COLUMN = Code("W401", "unknown column")
SOURCE_NOT_READ = Code("W402", "source is not read")
SOURCE_OMITTED = Code("W403", "`source` omits a read")
DERIVATION_NOT_USED = Code("W404", "`derived_from` names what the SQL does not use")
DERIVATION_OMITTED = Code("W405", "`derived_from` omits an input")
FIELD_MISNAMED = Code("W406", "field and column have different names")
SOURCE_ELSEWHERE = Code("W407", "source describes another table than the one that is read")
