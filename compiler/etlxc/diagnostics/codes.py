"""Every problem that the compiler and its tools report. The manual explains each."""

from etlxc.diagnostics.report import Code

# Files and Markdown
UNREADABLE = Code("E001", "cannot read source")
OUTSIDE_PROJECT = Code("E002", "file outside the project")
OVER_LIMIT = Code("E003", "limit exceeded")
BROKEN_FENCE = Code("E004", "fence closed in the wrong place")
HIDDEN_BY_HTML = Code("E005", "HTML hides part of the document")
BAD_METADATA = Code("E006", "invalid metadata")
REPEATED = Code("E007", "repeated name")
FAULT_IN_INACTIVE = Code("W008", "fault in an inactive item")

# Sections and keys
BAD_VALUE = Code("E101", "invalid value")
MISSING_KEY = Code("E102", "missing key")
UNSUPPORTED = Code("E103", "not supported")
BAD_CONNECTION = Code("E104", "invalid connection")
NEAR_MISS = Code("W105", "possible misspelling")
NOTHING_TO_RUN = Code("W106", "nothing to run")
TYPED_CREDENTIAL = Code("W107", "credential in the document")
MISSPELT = Code("E120", "misspelt name")
NO_EFFECT = Code("E121", "this has no effect")
UNKNOWN_KEY = Code("E122", "unknown key")
UNUSED = Code("W123", "not used")
DIFFERS_FROM_GO = Code("W124", "the Go ETLX reads this differently")
TWO_READINGS = Code("E125", "this has two readings")

# SQL
UNKNOWN_BLOCK = Code("E201", "unknown SQL block")
INSERTION_LOOP = Code("E202", "SQL inserts itself")
BAD_SQL = Code("E203", "invalid SQL")
BAD_PLACEHOLDER = Code("E204", "placeholder cannot stand here")
BAD_QUERYDOC = Code("E205", "incomplete QueryDoc")
NOT_A_QUERY = Code("E206", "one query expected")
VANISHING_TABLE = Code("E207", "table would vanish")
SHORT_VARIABLE = Code("W208", "not a placeholder here")
NOT_ATOMIC = Code("W209", "step is not all or nothing")
NO_STORE = Code("W210", "table has no store")
DIALECTS_DIFFER = Code("W211", "two engines read this differently")
UNTRANSLATED = Code("W212", "not translated")

# Order
CYCLE = Code("E301", "dependency cycle")
AMBIGUOUS = Code("E302", "ambiguous name")
UNKNOWN_DEPENDENCY = Code("W303", "unknown dependency")
READS_PREVIOUS = Code("W304", "reads the previous run's data")
MOVED_DOWN = Code("W305", "step runs later than it stands")
UNKNOWN_READS = Code("E306", "cannot tell what a model reads")

# Column lineage
UNKNOWN_COLUMN = Code("W401", "unknown column")
SOURCE_NOT_READ = Code("W402", "source is not read")
SOURCE_OMITTED = Code("W403", "`source` omits a read")
DERIVATION_NOT_USED = Code("W404", "`derived_from` names what the SQL does not use")
DERIVATION_OMITTED = Code("W405", "`derived_from` omits an input")
FIELD_MISNAMED = Code("W406", "field and column have different names")
SOURCE_ELSEWHERE = Code("W407", "source describes another table than the one that is read")

# Models and JavaScript
BAD_MODEL = Code("E501", "invalid model")
BAD_NAME = Code("E510", "the store cannot keep this name")
JAVASCRIPT_ERROR = Code("E502", "JavaScript error")
UNKNOWN_REF = Code("E503", "unknown table in ref")
BAD_SQLX = Code("E504", "invalid SQLX")
BIGQUERY_ONLY = Code("W505", "setting has no effect")

# `etlxc check`
REFUSED = Code("E601", "DuckDB refuses this")
WRONG_TYPE = Code("E602", "the query contradicts the type")
ALWAYS_FALLS_BACK = Code("W603", "the fallback hides an error")

# `etlxc test`
UNKNOWN_MODEL = Code("E611", "nothing to test")
MISSING_INPUT = Code("E612", "missing input")
UNUSED_INPUT = Code("E613", "unused input")
UNKNOWN_TEST_COLUMN = Code("E614", "unknown column")
BAD_ROWS = Code("E615", "invalid rows")

# Exports, mail and actions
BAD_TEMPLATE = Code("E701", "invalid template")
BAD_MAPPING = Code("E702", "invalid mapping entry")
BAD_INSERT = Code("E703", "INSERT with no rows expected")
