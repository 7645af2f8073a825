"""What a statement's result depends on, besides the values in the columns that it names."""

from collections.abc import Collection, Sequence
from typing import Final, NamedTuple

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from etlxc.sql.names import fold_case
from etlxc.sql.references import with_subclasses
from etlxc.sql.tokens import tokens_of, word, words_of
from etlxc.sql.vocabulary import AGGREGATES, word_set

# Their arguments do not decide their result. A test holds this against DuckDB's own list, which
# misses those that read the clock, the catalog or a setting indirectly.
_UNSTABLE_FUNCTIONS: Final = word_set("""
    age ago col_description current_catalog current_connection_id current_database current_date
    current_localtime current_localtimestamp current_query current_query_id current_schema
    current_schemas current_setting current_transaction_id currval format_type gen_random_uuid
    get_block_size get_current_time get_current_timestamp getenv in_search_path nextval now
    obj_description pg_conf_load_time pg_get_constraintdef pg_get_viewdef pg_postmaster_start_time
    pg_sleep random reservoir_quantile setseed setval sleep_ms stats today
    transaction_timestamp txid_current uuid uuidv4 uuidv7 vector_type write_log
""")
# These read DuckDB's own state, or more than the bytes of the files that they name.
_UNSTABLE_READERS: Final = word_set("""
    delta_scan duckdb_approx_database_count duckdb_connection_count duckdb_coordinate_systems
    duckdb_extensions duckdb_external_file_cache duckdb_log_contexts duckdb_logs duckdb_logs_parsed
    duckdb_memory duckdb_prepared_statements duckdb_profiling_settings duckdb_secret_types
    duckdb_secrets duckdb_settings duckdb_temporary_files iceberg_scan pragma_platform
    pragma_storage_info read_blob read_duckdb read_text st_read which_secret
""")
# These need no brackets.
_UNSTABLE_WORDS: Final = word_set("""
    current_catalog current_date current_schema current_time current_timestamp file_search_path
    home_directory localtime localtimestamp rowid tablesample
""")
# Each with the word before it.
_UNSTABLE_PAIRS: Final = {"sample": "USING", "secret": "PERSISTENT"}
_TIME_TRAVEL: Final = "at"

_ORDER_FREE_AGGREGATES: Final = word_set("""
    avg bit_and bit_or bit_xor bool_and bool_or count count_if count_star countif max mean median
    min quantile quantile_cont quantile_disc sum
""")
_ORDERED_FUNCTIONS: Final = (AGGREGATES - _ORDER_FREE_AGGREGATES) | {"array"}
_ORDERED_WORDS: Final = word_set("""
    asof collate conflict fetch ignore limit merge offset ordinality over positional summarize
    update
""")
_ORDERED_PAIRS: Final = {"on": "DISTINCT", "into": "REPLACE"}

_UNSTABLE_CALLS: Final = _UNSTABLE_READERS | _UNSTABLE_FUNCTIONS | {_TIME_TRAVEL}
_OF_INTEREST: Final = frozenset().union(
    _UNSTABLE_CALLS, _UNSTABLE_WORDS, _UNSTABLE_PAIRS, _ORDERED_FUNCTIONS, _ORDERED_WORDS
) | {"distinct", "into"}
# Turns all but ASCII letters, digits and `_` into spaces, four times as fast as a pattern splits.
_ONLY_WORDS: Final = bytes(c if bytes([c]).isalnum() or c == ord("_") else 32 for c in range(256))
_ALL_COLUMNS: Final = (exp.Columns, exp.Pivot, exp.PositionalColumn, exp.Describe, exp.Summarize)
_NAMING: Final = with_subclasses(exp.Table, exp.TableAlias, exp.Star, exp.Join, *_ALL_COLUMNS)
_COLUMNS: Final = with_subclasses(exp.Column)


class Stability(NamedTuple):
    # A function or clause that may give another result each time, as the user would write it.
    unstable: str = ""
    # The order of the rows that it reads may change which rows or values it gives.
    ordered: bool = False
    collates: bool = False


STABLE: Final = Stability()


def stability_of(sql: str, tokens: Sequence[Token] = ()) -> Stability:
    """Pass its `tokens` if they are at hand.

    >>> stability_of("SELECT now() FROM t LIMIT 1")
    Stability(unstable='now()', ordered=True, collates=False)
    """
    # Tokenizing is slow, and most statements have none of the words, even in a comment.
    words = sql.encode(errors="replace").translate(_ONLY_WORDS).decode().lower().split()
    if _OF_INTEREST.isdisjoint(words):
        return STABLE
    tokens = tokens or tokens_of(sql)
    unstable, ordered = "", False
    for index, token in enumerate(tokens):
        name = token.text.lower()
        if (name in _OF_INTEREST or name == "on") and token.token_type != TokenType.STRING:
            is_call, before = word(tokens, index + 1) == "(", word(tokens, index - 1)
            if is_call and name in _UNSTABLE_CALLS:
                unstable = unstable or f"{name}()"
            elif name in _UNSTABLE_WORDS:
                unstable = unstable or name
            elif _UNSTABLE_PAIRS.get(name) == before:
                unstable = unstable or f"{before} {name.upper()}"
            ordered |= name in _ORDERED_WORDS or _ORDERED_PAIRS.get(name) == before
            ordered |= is_call and name in _ORDERED_FUNCTIONS
    return Stability(unstable, ordered, "collate" in words and "COLLATE" in words_of(tokens))


def uses_whole_rows(nodes: Sequence[exp.Expr], sources: Collection[int]) -> bool:
    """Whether a tree may use a column that it does not name. `sources` has its tables' `id()`."""
    names = {node.name for node in nodes if type(node) in _COLUMNS}
    relations, passes_on, has_column_list = set(), False, False
    for node in [node for node in nodes if type(node) in _NAMING]:
        if isinstance(node, exp.Table):
            relations.add(node.name)
            if id(node) in sources and not isinstance(node.parent, exp.From | exp.Join):
                return True
        elif isinstance(node, exp.TableAlias):
            relations.add(node.name)
            if node.columns and id(node.parent) in sources:
                return True
            has_column_list |= bool(node.columns)
        elif isinstance(node, exp.Join):
            if node.method == "NATURAL":
                return True
        elif isinstance(node, exp.Star) and _only_passes_on(node):
            passes_on = True
        elif not (isinstance(node.parent, exp.Count) and isinstance(node, exp.Star)):
            return True
    # A table's name, used as a column, is a struct of the whole row.
    is_struct = not set(map(fold_case, relations)).isdisjoint(map(fold_case, names))
    return is_struct or (passes_on and has_column_list)


def _only_passes_on(star: exp.Star) -> bool:
    """`WITH a AS (SELECT * FROM t WHERE ...)`: only the columns that others take from it matter."""
    select = star.parent
    if not isinstance(select, exp.Select) or any(star.args.values()):
        return False
    clauses = {name for name, value in select.args.items() if value}
    is_plain = clauses <= {"expressions", "from_", "where"} and len(select.expressions) == 1
    return is_plain and isinstance(select.parent, exp.CTE)
