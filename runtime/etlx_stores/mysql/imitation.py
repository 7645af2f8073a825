from etlx_stores.imitation import COMPUTED, SERIAL, Imitation
from etlx_stores.link import Link, Table
from etlx_stores.mysql.catalog import about

_DEFAULTS = f"""
SELECT column_name, CAST(CASE
    WHEN extra LIKE '%auto_increment%' THEN '{SERIAL}'
    WHEN COALESCE(generation_expression, '') <> '' THEN '{COMPUTED}'
    ELSE replace(column_default, 'current_timestamp()', 'current_timestamp')
  END AS CHAR)
FROM information_schema.columns
WHERE {{here}} AND (column_default <> 'NULL' OR extra <> '')"""


class MySQLImitation(Imitation):
    identity = "SELECT @@hostname AS host, @@datadir AS folder, database() AS name"
    # The server prints every name in backticks.
    view_listing = (
        "SELECT table_schema, table_name, CAST(replace(view_definition, '`', '\"') AS CHAR)"
        " FROM information_schema.views"
    )
    kinds = ("schema", "table")
    own_schemas = ("information_schema", "mysql", "performance_schema", "sys")

    def defaults(self, link: Link, table: Table) -> dict[str, str]:
        found = self.store.ask(link, table.database, about(table, _DEFAULTS))
        return {name: default for name, default in found if default}
