"""The few edits that a statement needs in an environment. All else runs as the author wrote it."""

from collections.abc import Iterator

from etlx_exec.environments.attaching import REAL
from etlx_exec.environments.files import Files
from etlx_exec.environments.guard import uncontained
from etlx_exec.environments.overlays import Overlays
from etlx_exec.environments.paths import PathRewriter
from etlx_exec.environments.targets import targets
from etlx_exec.statements.catalog import Connection
from etlx_exec.statements.references import Reference, references
from etlx_exec.statements.tokens import Edit, Tokens, edited
from etlx_plan.filling import quote_identifier, quote_name, quote_string
from etlx_plan.urls import is_url
from etlx_stores import QUERY_FUNCTIONS, SCAN_FUNCTIONS, Refused

# The catalog's lists, and their columns for the database and, of a relation, its schema and name.
_CATALOG: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(
        ("duckdb_tables", "duckdb_columns", "duckdb_constraints", "duckdb_indexes"),
        ("database_name", "schema_name", "table_name"),
    ),
    **{
        f"duckdb_{each}s": ("database_name",)
        for each in ("database", "schema", "sequence", "type", "function")
    },
    "information_schema.schemata": ("catalog_name",),
    "duckdb_views": ("database_name", "schema_name", "view_name"),
    **dict.fromkeys(
        ("information_schema.tables", "information_schema.columns"),
        ("table_catalog", "table_schema", "table_name"),
    ),
}
# These would show the overlays' own make-up.
_OTHER_CATALOGS = ("information_schema.", "pg_catalog.", "sqlite_master", "sqlite_schema")


class Rewriter:
    def __init__(self, link: Connection, overlays: Overlays, files: Files) -> None:
        self._link = link
        self._overlays = overlays
        self._files = files
        self._paths = PathRewriter(link, files, overlays.reading, overlays.may_have_macros)

    def rewrite(self, sql: str) -> str:
        tokens = Tokens(sql)
        edits = [edit for each in _references(tokens) for edit in self._edits(tokens, each)]
        edits += self._paths.in_macro_calls(tokens)
        for target in targets(tokens):
            edits += self._renamed(tokens, target.parts, target.start, target.end)
        return edited(sql, _outermost(edits))

    def in_overlay(self, parts: tuple[str, ...]) -> tuple[str, ...]:
        """`pg.orders` and `pg.main.orders` mean `pg.public.orders`, as on the real store."""
        full = parts
        if len(parts) == 2 and parts[0].lower() == "main":
            full = (self._link.fetch("SELECT current_database()")[0][0], *parts)
        if not (len(full) > 1 and (overlay := self._overlays.get(full[0]))):
            return parts
        is_default = len(full) == 2 or full[1].lower() == "main"
        schema = overlay.real.default_schema if is_default else full[1]
        is_as_written = overlay.alias.lower() == full[0].lower() and (
            schema == "main" or not is_default
        )
        return parts if is_as_written else (overlay.alias, schema, full[-1])

    def with_output_redirected(self, tokens: Tokens, *, is_generated: bool) -> str:
        """For a COPY ... TO whose path no `OutputHole` has redirected."""
        at = tokens.find({"TO", "FROM"}, 1, len(tokens)) + 1
        if not (tokens.word(0) == "COPY" and tokens.word(at - 1) == "TO"):
            return tokens.sql
        end = tokens.after(at)
        if tokens.word(end) not in ("", "(", ";") and not tokens.name(end):
            raise uncontained("a COPY to a path that is not one string")
        path = tokens.name(at) or str(self._link.fetch(f"SELECT {tokens.text(at, end)}")[0][0])
        if is_url(path) and is_generated:
            raise uncontained(f"a COPY to a URL ({path.partition(':')[0]}) in generated SQL")
        if path.lower() in ("stdout", "/dev/stdout", "/dev/stderr", "/dev/null"):
            return tokens.sql
        own = quote_string(self._files.writing(path, adds=adds_files(tokens)))
        return edited(tokens.sql, [(tokens.starts[at], tokens.ends[end - 1], own)])

    def _edits(self, tokens: Tokens, reference: Reference) -> Iterator[Edit]:
        start, end = tokens.starts[reference.start], tokens.ends[reference.end - 1]
        name = ".".join(reference.parts[-2:]).lower()
        function = name.rpartition(".")[2]
        if listing := _CATALOG.get(name) or _CATALOG.get(function):
            alias = "" if reference.has_alias else f" AS {quote_identifier(function)}"
            yield start, end, self._catalog(tokens.sql[start:end], *listing) + alias
        elif name.startswith(_OTHER_CATALOGS):
            raise Refused(f"an environment cannot imitate {name}; use duckdb_tables() and its kin")
        elif reference.is_call and function in (*QUERY_FUNCTIONS, *SCAN_FUNCTIONS):
            yield start, end, self._on_real_store(tokens, reference, function)
        elif reference.is_call and function == "query":
            yield start, end, self._in_query_text(tokens, reference)
        elif reference.is_call:
            yield from self._paths.in_call(tokens, reference)
        else:
            renamed = list(self._renamed(tokens, *reference[:3]))
            yield from renamed or self._paths.in_name(tokens, reference)

    def _renamed(
        self, tokens: Tokens, parts: tuple[str, ...], start: int, end: int
    ) -> Iterator[Edit]:
        if (name := self.in_overlay(parts)) != parts:
            yield tokens.starts[start], tokens.ends[end - 1], quote_name(*name)

    def _in_query_text(self, tokens: Tokens, call: Reference) -> str:
        text = tokens.text(tokens.find({"("}, call.start, call.end) + 1, call.end - 1)
        if not self._link.can_bind(f"SELECT {text}"):
            raise Refused("a macro computes a query's text, which an environment cannot follow")
        [(query,)] = self._link.fetch(f"SELECT {text}")
        return f"query({quote_string(self.rewrite(str(query)))})"

    def _on_real_store(self, tokens: Tokens, call: Reference, function: str) -> str:
        """These functions go past the overlay, so they may read only what is unchanged."""
        spans = tokens.items(tokens.find({"("}, call.start, call.end))
        arguments = [tokens.text(*span) for span in spans]
        [values] = self._link.fetch(f"SELECT {', '.join(arguments[:3])}")
        if self._overlays.misses_a_change(" ".join(map(str, values[1:]))):
            raise Refused(
                f"`{function}` would read the real version of a table that the environment changes;"
                " name the table in DuckDB's own SQL"
            )
        if function in SCAN_FUNCTIONS or str(values[0]).startswith(REAL):
            return tokens.text(call.start, call.end)
        overlay = self._overlays.get(str(values[0]))
        if len(arguments) != 2 or not overlay:
            raise uncontained(f"`{function}` with options, or on a store that is not attached,")
        return overlay.real.adapter.query(overlay.real.alias, values[1])

    def _catalog(self, listing: str, database: str, schema: str = "", name: str = "") -> str:
        """The list as it would be without overlays: a real table's rows replace its mirror's."""
        rows = [f"FROM {listing} WHERE NOT starts_with({database}, '{REAL}')"]
        if not name:
            return f"({rows[0]})"
        mirrors = (
            "SELECT (database_name, schema_name, view_name) FROM duckdb_views()"
            f" WHERE contains(sql, 'AS SELECT * FROM {REAL}')"
        )
        rows[0] += f" AND ({database}, {schema}, {name}) NOT IN ({mirrors})"
        for overlay in (each for each in self._overlays if each.real.alias):
            alias, real = quote_string(overlay.alias), quote_string(overlay.real.alias)
            rows.append(
                f"SELECT * REPLACE ({alias} AS {database}) FROM {listing}"
                f" WHERE {database} = {real} AND ({alias}, {schema}, {name}) IN ({mirrors})"
            )
        return f"({' UNION ALL '.join(rows)})"


def adds_files(tokens: Tokens) -> bool:
    """Whether a COPY leaves the files that are in its folder."""
    options = tokens.names[tokens.find({"TO"}, 1, len(tokens)) :]
    return not {"APPEND", "OVERWRITE_OR_IGNORE"}.isdisjoint(map(str.upper, options))


def _references(tokens: Tokens) -> Iterator[Reference]:
    yield from references(tokens)
    if tokens.word(0) in ("DESCRIBE", "DESC", "SHOW") and tokens.word(2) == ".":
        parts, end = tokens.dotted(1)
        yield Reference(parts, 1, end, is_call=False, has_alias=False)


def _outermost(edits: list[Edit]) -> Iterator[Edit]:
    done = 0
    for edit in sorted(edits, key=lambda each: (each[0], -each[1])):
        if edit[0] >= done:
            done = edit[1]
            yield edit
