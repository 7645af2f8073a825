"""The columns of a function in FROM: readers of files, `range`, `unnest` and the rest."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from sqlglot import exp

from etlxc.dataflow.builder import FrameBuilder, frame_of, renamed
from etlxc.dataflow.context import Risk
from etlxc.dataflow.expressions import evaluate
from etlxc.dataflow.frames import Frame, Rest, StarColumns, stacked, unknown_frame
from etlxc.dataflow.scope import QueryScope
from etlxc.dataflow.values import CONSTANT, TRANSFORMATION, Field, combine, either, influence
from etlxc.sql.names import fold_case
from etlxc.sql.options import is_off
from etlxc.sql.references import function_name
from etlxc.sql.vocabulary import READERS

_JSON_WALK = ("key", "value", "type", "atom", "id", "parent", "fullkey", "path")
_GENERATORS = {
    "range": ("range",),
    "generate_series": ("generate_series",),
    "unnest": ("unnest",),
    "json_each": _JSON_WALK,
    "json_tree": _JSON_WALK,
}
# Options that give a file's columns names which only the data can tell.
_RESHAPING = {"field_appearance_threshold", "hive_partitioning", "hive_types", "normalize_names"}
_RESHAPING |= {"records", "range", "schema", "skip"}
# Options that list the columns, or their types.
_FIXING = {"column_names", "column_types", "columns", "dtypes", "names", "schema", "types"}


def default_alias(node: exp.Expr) -> str:
    """What a table in FROM is called when it has no alias."""
    if type(node) is exp.Table and type(node.this) in (exp.Identifier, exp.Literal):
        name = node.name
        return PurePosixPath(name).name.split(".")[0] if "." in name else name
    return function_name(_function(node))


def call_table_function(node: exp.Expr, scope: QueryScope) -> Frame:
    function = _function(node)
    name = function_name(function)
    stored = scope.context.read(node)
    if name in scope.context.macros:
        frame = unknown_frame(f"the macro `{name}` is not followed")
    elif stored and name in READERS:
        options = _options(function)
        frame = _read(stored, options)
        if options.keys() & _FIXING:
            text = "reads the file with options that may fix its columns"
            scope.context.risks.append(Risk("unsure", text, " ".join(stored[0].columns)))
    elif name in _GENERATORS and not any(map(_is_option, function.iter_expressions())):
        frame = _generated(_GENERATORS[name], function, scope)
    else:
        frame = unknown_frame(f"the columns of `{name}` are not known")
    if node.args.get("ordinality") or (
        type(function) is exp.Unnest and function.args.get("offset")
    ):
        return _with_constants(frame, ["ordinality"])
    return frame


def _function(node: exp.Expr) -> exp.Expr:
    function: exp.Expr = node.this if isinstance(node, exp.Table | exp.Lateral) else node
    return function


def _is_option(argument: exp.Expr) -> bool:
    return isinstance(argument, exp.EQ | exp.PropertyEQ | exp.Kwarg)


def _options(function: exp.Expr) -> dict[str, exp.Expr]:
    return {
        fold_case(a.this.name): a.expression for a in function.iter_expressions() if _is_option(a)
    }


def _generated(names: Sequence[str], function: exp.Expr, scope: QueryScope) -> Frame:
    arguments = [a for a in function.iter_expressions() if a.arg_key not in ("alias", "offset")]
    value = combine([evaluate(argument, scope) for argument in arguments], TRANSFORMATION)
    frame = frame_of([StarColumns([Field(name, value) for name in names])])
    influence(frame.influences, [value], "join")
    return frame


def _read(files: Sequence[Frame], options: dict[str, exp.Expr]) -> Frame:
    """A reader shows the files' own columns, unless its options name them anew."""
    switched_on = {name: option for name, option in options.items() if not is_off(option)}
    frame = _all_of(files, "union_by_name" in switched_on)
    names = options.get("columns") or options.get("names") or options.get("column_names")
    if names is not None:
        frame = _with_names(frame, names)
    elif frame.rest is None and (is_off(options.get("header")) or _RESHAPING & switched_on.keys()):
        return unknown_frame(f"the reader's options change the columns of {files[0].label}")
    added = [
        option.name if option.is_string else name
        for name, option in switched_on.items()
        if name in ("filename", "file_row_number")
    ]
    return _with_constants(frame, added) if added else frame


def _all_of(files: Sequence[Frame], by_name: bool) -> Frame:
    """Unless they are joined by name, every file must have the columns of the first."""
    if by_name or len(files) == 1:
        return stacked(files)
    model = next((file for file in files if file.rest is None), None)
    if model is None:
        return Frame({}, set(), Rest(tuple(files)))
    fields = []
    for key, field in model.columns.items():
        found = [file.assume(field.name) if file.rest else file.get(key) for file in files]
        fields.append(Field(field.name, either([other.value for other in found if other])))
    return frame_of(
        [StarColumns(fields, None if model is files[0] else Rest(value=files[0].unlisted()))]
    )


def _with_names(frame: Frame, given: exp.Expr) -> Frame:
    names = [entry.name for entry in given.expressions]
    if type(given) not in (exp.Struct, exp.Array):
        return unknown_frame("the reader's list of columns is not spelt out")
    if frame.rest is None and not all(fold_case(name) in frame.columns for name in names):
        return renamed(frame, names)
    if frame.rest is None:
        in_order = list(map(fold_case, names)) == list(frame.columns)[: len(names)]
        if not in_order:
            return unknown_frame(f"the reader renames the columns of {frame.label or 'its files'}")
    # Nothing else is known of the file, so these are its columns' names.
    fields = [frame.assume(name) for name in names]
    if type(given) is exp.Struct:
        return frame_of([StarColumns(fields)])
    return frame if frame.rest is None else frame_of([StarColumns(fields, frame.rest, len(fields))])


def _with_constants(frame: Frame, names: Sequence[str]) -> Frame:
    # DuckDB refuses a file that has a column of such a name.
    rest = frame.rest and frame.rest.without(map(fold_case, names))
    builder = FrameBuilder()
    builder.add_run(StarColumns(list(frame.columns.values()), rest, frame.placed))
    for name in names:
        builder.add(name, CONSTANT)
    return builder.build(frame.influences)
