"""Questions for `information_schema` about one table or view."""

import re

from etlx_stores.link import Table

_SYNONYMS = {"integer": "int", "boolean": "tinyint(1)", "json": "longtext", "numeric": "decimal"}


def literal(text: str) -> str:
    """In hexadecimal, since a backslash is an escape in some SQL modes and not in others."""
    return f"_utf8mb4 X'{text.encode().hex()}'"


def about(table: Table, query: str) -> str:
    schema, name = literal(table.schema), literal(table.name)
    here = f"table_schema = {schema} AND table_name = {name}"
    return query.format(schema=schema, name=name, here=here)


def is_same_type(stored: str, wanted: str) -> bool:
    """The catalog adds display widths, leaves out collations, and has its own synonyms."""

    def normal(type: str) -> str:
        type = re.sub(r" (character set|collate) \w+| ", "", type.lower())
        return re.sub(r"(?<=int)\((?!1\))\d+\)", "", _SYNONYMS.get(type, type))

    return normal(stored) == normal(wanted)


SCHEMA = "SELECT 1 FROM information_schema.schemata WHERE schema_name = {schema}"

IGNORES_CASE = "SELECT 1 FROM DUAL WHERE @@lower_case_table_names > 0"

# MariaDB's and MySQL 8's; older servers have only the last, which ignores trailing spaces.
EXACT_COLLATION = """
SELECT collation_name FROM information_schema.collations
WHERE collation_name IN ('utf8mb4_nopad_bin', 'utf8mb4_0900_bin', 'utf8mb4_bin')
ORDER BY collation_name = 'utf8mb4_bin', collation_name"""

FOREIGN_KEYS = """
SELECT table_schema, table_name, constraint_name, column_name, referenced_column_name
FROM information_schema.key_column_usage
WHERE referenced_table_schema = {schema} AND referenced_table_name = {name} AND NOT ({here})
ORDER BY table_schema, table_name, constraint_name, ordinal_position"""

# What CREATE TABLE LIKE does not copy, and RENAME TABLE would take away with the old table.
BOUND = """
SELECT CONCAT('the foreign key ', constraint_name) FROM information_schema.referential_constraints
WHERE (constraint_schema = {schema} AND table_name = {name})
  OR (unique_constraint_schema = {schema} AND referenced_table_name = {name})
UNION ALL
SELECT CONCAT('the trigger ', trigger_name) FROM information_schema.triggers
WHERE event_object_schema = {schema} AND event_object_table = {name}"""

INDEXES = "SELECT DISTINCT index_name FROM information_schema.statistics WHERE {here}"

COLUMN_USERS = """
SELECT column_name, 'its NOT NULL' FROM information_schema.columns
WHERE {here} AND is_nullable = 'NO'
UNION ALL
SELECT column_name, CONCAT('the index ', index_name)
FROM information_schema.statistics WHERE {here}"""

COMMENTS = """
SELECT column_name, CAST(QUOTE(column_comment) AS CHAR) FROM information_schema.columns
WHERE {here} AND column_comment <> ''"""

# MariaDB writes the default NULL as a word.
FILLED_COLUMNS = """
SELECT column_name FROM information_schema.columns
WHERE {here} AND (column_default <> 'NULL' OR extra <> '')"""

NUMBERED_COLUMNS = """
SELECT column_name FROM information_schema.columns WHERE {here} AND extra LIKE '%auto_increment%'
"""

STORED_COLUMNS = """
SELECT column_name FROM information_schema.columns
WHERE {here} AND COALESCE(generation_expression, '') = '' ORDER BY ordinal_position"""

LACKS_TRANSACTIONS = """
SELECT 1 FROM information_schema.tables JOIN information_schema.engines USING (engine)
WHERE {here} AND transactions <> 'YES'"""

VIEW_SECURITY = """
SELECT CONCAT('SQL SECURITY ', security_type) FROM information_schema.views WHERE {here}"""

VIEWS = """
SELECT CAST(table_name AS CHAR) AS name, CAST(view_definition AS CHAR) AS query
FROM information_schema.views WHERE locate({schema}, view_definition)"""
