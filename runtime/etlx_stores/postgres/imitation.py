from etlx_plan.filling import quote_string
from etlx_stores.imitation import COMPUTED, SERIAL, Imitation
from etlx_stores.link import Link, Table


class PostgresImitation(Imitation):
    identity = "SELECT system_identifier, current_database()::text FROM pg_control_system()"
    view_listing = (
        "SELECT schemaname::text, viewname::text, rtrim(definition, ';') FROM pg_views"
        " WHERE schemaname NOT IN ('pg_catalog', 'information_schema')"
    )
    kinds = ("schema", "table")

    def defaults(self, link: Link, table: Table) -> dict[str, str]:
        listing = f"""
            SELECT attname::text, CASE
                WHEN attgenerated <> '' THEN '{COMPUTED}'
                WHEN attidentity <> '' OR pg_get_expr(adbin, adrelid) LIKE 'nextval(%'
                THEN '{SERIAL}'
                ELSE pg_get_expr(adbin, adrelid)
              END
            FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
            WHERE attrelid = {quote_string(self.store.name(table))}::regclass
              AND (atthasdef OR attidentity <> '')"""
        return dict(self.store.ask(link, table.database, listing))
