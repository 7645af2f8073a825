"""What the project's sources give to `ref()`."""

from etlxc.ir.sources import OutsideSource
from etlxc.ir.targets import Target
from etlxc.sql.names import fold


def as_target(source: OutsideSource) -> Target:
    return Target(
        source.table or source.title,
        source.place,
        source.schema,
        source.connection,
        source.file,
        title=source.title,
        typed=source.typed_file().query() if source.file else "",
        action=source.action,
    )


def with_declarations_merged(sources: list[OutsideSource]) -> list[OutsideSource]:
    """A `.sqlx` declaration has no types. A SOURCES item for the same table gives them."""
    declarations = {_table_of(source): source for source in sources if not source.item}
    if not declarations:
        return sources
    items = {_table_of(source) for source in sources if source.item}
    return [
        _merged(source, declarations.get(_table_of(source))) if source.item else source
        for source in sources
        if source.item or _table_of(source) not in items
    ]


def _table_of(source: OutsideSource) -> tuple[str, ...]:
    target = Target(source.table, source.place, source.schema, source.connection)
    store = target.attachment and target.attachment.store
    return store.id if store else "", fold(target.stored_schema), fold(target.name)


def _merged(item: OutsideSource, declaration: OutsideSource | None) -> OutsideSource:
    if declaration is None:
        return item
    described = {fold(column.name): column.description for column in declaration.columns}
    columns = tuple(
        column._replace(description=column.description or described.get(fold(column.name), ""))
        for column in item.columns
    )
    return item._replace(
        connection=declaration.connection,
        title=declaration.title,
        action=declaration.action,
        columns=columns,
        description=item.description or declaration.description,
    )
