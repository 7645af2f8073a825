"""Find the datasets that may be one dataset under different names."""

from collections import defaultdict
from collections.abc import Iterable

from etlx_plan.datasets import FILE_STORE
from etlxc.ir.effects import Analysis, Read, Write
from etlxc.sql.file_patterns import Path, PathIndex, parse_path
from etlxc.sql.names import fold_case
from etlxc.sql.patterns import Pattern, Shortlist, intersect, literal_start, pattern_of
from etlxc.sql.relations import Relation
from etlxc.sql.store_identity import database_of

Access = Read | Write


class Aliases:
    """An index of some datasets. Each is given by one read or write of it."""

    def __init__(self, accesses: Iterable[Access], analysis: Analysis) -> None:
        self._store_aliases = analysis.store_aliases
        self._stores = analysis.stores
        self._files: list[Access] = []
        self._tables: list[Access] = []
        for access in accesses:
            (self._files if access.relation.store == FILE_STORE else self._tables).append(access)
        self._paths = PathIndex([path_of(access) for access in self._files])
        self._names = Shortlist([_keys(access.relation) for access in self._tables])
        self._are_plain = all(map(self._is_plain, (access.relation for access in self._tables)))
        self._found: dict[tuple[str, str], list[Access]] = {}

    def of(self, access: Access) -> list[Access]:
        """The indexed datasets, other than this one, that it may be or overlap."""
        relation = access.relation
        key = key_of_access(access)
        if key not in self._found:
            found: Iterable[Access] = ()
            if relation.store == FILE_STORE and self._files:
                found = map(self._files.__getitem__, self._paths.overlapping(path_of(access)))
            elif relation.store != FILE_STORE and not (
                self._are_plain and self._is_plain(relation)
            ):
                named = map(
                    self._tables.__getitem__, sorted(self._names.candidates(_keys(relation)))
                )
                found = (other for other in named if self._may_be_same(relation, other.relation))
            self._found[key] = [other for other in found if other.relation.id != relation.id]
        return self._found[key]

    def pairs(self) -> dict[str, tuple[str, ...]]:
        """For each dataset that has been asked about or found, the ids of its aliases."""
        both: dict[str, set[str]] = defaultdict(set)
        for (dataset, _), others in self._found.items():
            for other in others:
                both[dataset].add(other.relation.id)
                both[other.relation.id].add(dataset)
        return {dataset: tuple(sorted(others)) for dataset, others in both.items()}

    def may_be_same_schema(self, one: Relation, other: Relation) -> bool:
        if other.store != one.store and other.store not in self._store_aliases.get(one.store, ()):
            return False
        return any(intersect(a, b) for a in self._schemas(one) for b in self._schemas(other))

    def _may_be_same(self, one: Relation, other: Relation) -> bool:
        return self.may_be_same_schema(one, other) and intersect(_name(one), _name(other))

    def _is_plain(self, relation: Relation) -> bool:
        """Whether no other id can stand for this table, unless that id has a hole."""
        _, schema, name = relation.full_name
        is_fixed = (schema, name) == (relation.schema, relation.name)
        return is_fixed and relation.store not in self._store_aliases and not _in_mysql(relation)

    def _schemas(self, relation: Relation) -> list[Pattern]:
        schema = fold_case(relation.full_name.schema)
        if schema == "main" and _in_mysql(relation) and relation.store in self._stores:
            return [database_of(self._stores[relation.store])]
        # A store that is attached with no type may be PostgreSQL, where `main` means `public`.
        is_default = schema == "public" and relation.store.startswith("postgres:")
        return [pattern_of(schema), *([tuple("main")] if is_default else [])]


def key_of_access(access: Access) -> tuple[str, str]:
    return access.relation.id, access.spelling if access.relation.store == FILE_STORE else ""


def path_of(access: Access) -> Path:
    return parse_path(access.spelling, written=isinstance(access, Write))


def _in_mysql(relation: Relation) -> bool:
    return relation.store.startswith("mysql:")


def _name(relation: Relation) -> Pattern:
    return pattern_of(fold_case(relation.full_name.name))


def _keys(relation: Relation) -> list[str]:
    """A name with no hole ends in a NUL, so that `t1` is not taken for the start of `t10`."""
    name = _name(relation)
    return [literal_start((*name, "\0")), literal_start((*name[::-1], "\0"))]
