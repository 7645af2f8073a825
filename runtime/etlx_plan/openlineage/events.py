"""Build the events. Facets follow the schemas of OpenLineage 2-0-2."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import version
from typing import Any, Literal
from uuid import NAMESPACE_URL, uuid5

import msgspec

from etlx_plan.datasets import Column, Dataset, Influence, Input
from etlx_plan.events import Validation
from etlx_plan.openlineage.names import Name, Names
from etlx_plan.plan import Node, Plan
from etlx_plan.statement import Sql
from etlx_plan.text import display_lines
from etlx_plan.walk import find_all

Json = dict[str, Any]
State = Literal["START", "COMPLETE", "FAIL"]

_VERSION = version("etlxc")
_PRODUCER = f"pkg:pypi/etlxc@{_VERSION}"
_SPEC = "https://openlineage.io/spec"
_FACET_VERSIONS = {
    "ColumnLineageDataset": "1-2-0",
    "DataQualityAssertionsDataset": "1-1-0",
    "DatasetTypeDataset": "1-0-1",
    "DocumentationDataset": "1-1-0",
    "DocumentationJob": "1-1-0",
    "ErrorMessageRun": "1-0-1",
    "JobTypeJob": "2-0-4",
    "NominalTimeRun": "1-0-1",
    "OutputStatisticsOutputDataset": "1-0-2",
    "OwnershipDataset": "1-0-1",
    "OwnershipJob": "1-0-1",
    "ProcessingEngineRun": "1-1-1",
    "SQLJob": "1-1-0",
    "SchemaDataset": "1-2-0",
    "TagsJob": "1-0-0",
    "TagsRun": "1-0-0",
}
_DIRECT = ("identity", "transformation", "aggregation")

# A use of a column by a dataset: for the value of one of its columns, or else for its rows.
_Use = tuple[Column, Input] | tuple[None, Influence]


class Events:
    def __init__(self, plan: Plan, names: Names, namespace: str | None) -> None:
        self._namespace = namespace or "etlxc"
        self._prefix = f"{plan.metadata['name']}." if plan.metadata.get("name") else ""
        self._datasets = {dataset.id: dataset for dataset in plan.datasets}
        self._name = cache(lambda dataset: names.of(self._datasets[dataset]))
        # Cached, because a table may have a thousand readers or writers.
        self._described = cache(self._describe)
        self._uses = cache(self._uses_by_source)

    def event(
        self,
        node: Node,
        state: State,
        *,
        time: str,
        tags: Mapping[str, str],
        run: str = "",
        date: str = "",
        error: str = "",
        rows: int | None = None,
        validations: Iterable[Validation] = (),
    ) -> Json:
        """Build one event. Its run id comes from `run`, or from its content if `run` is empty."""
        engine = {"name": "etlxc", "version": _VERSION, "openlineageAdapterVersion": _VERSION}
        facets = {
            "processing_engine": _facet("ProcessingEngineRun", **engine),
            "tags": _facet("TagsRun", tags=_tags(tags)),
        }
        if date:
            facets["nominalTime"] = _facet("NominalTimeRun", nominalStartTime=date)
        if error:
            facets["errorMessage"] = _facet(
                "ErrorMessageRun", message=error, programmingLanguage="SQL"
            )
        outputs = [self._output(dataset, node) for dataset in self._distinct(node.writes)]
        if rows is not None and len(outputs) == 1:
            statistics = _facet("OutputStatisticsOutputDataset", rowCount=rows)
            outputs[0]["outputFacets"] = {"outputStatistics": statistics}
        job = self._job(node)
        inputs = self._inputs(node, validations)
        identity = (job["namespace"], job["name"], run) if run else (job, inputs, outputs)
        run_id = uuid5(NAMESPACE_URL, msgspec.json.encode(identity).decode())
        return {
            "eventType": state,
            "eventTime": time,
            "producer": _PRODUCER,
            "schemaURL": f"{_SPEC}/2-0-2/OpenLineage.json#/$defs/RunEvent",
            "run": {"runId": str(run_id), "facets": facets},
            "job": job,
            "inputs": inputs,
            "outputs": outputs,
        }

    def _inputs(self, node: Node, validations: Iterable[Validation]) -> list[Json]:
        """The standard puts assertions on inputs, so a table that was checked counts as one."""
        assertions: dict[str, list[Json]] = defaultdict(list)
        for each in validations:
            if each.subject and each.subject.dataset in self._datasets:
                assertions[each.subject.dataset].append(_assertion(each))
        inputs = []
        for dataset in self._distinct((*node.reads, *assertions)):
            inputs.append(dict(self._described(dataset)))
            if dataset in assertions:
                facet = _facet("DataQualityAssertionsDataset", assertions=assertions[dataset])
                inputs[-1]["inputFacets"] = {"dataQualityAssertions": facet}
        return inputs

    def _job(self, node: Node) -> Json:
        kind = {"processingType": "BATCH", "integration": "ETLXC", "jobType": node.kind.upper()}
        facets = {"jobType": _facet("JobTypeJob", **kind)} | _notes("Job", node)
        statements = find_all(Sql, [step.main for step in node.steps])
        if query := "\n;\n".join(display_lines(statement.sql) for statement in statements):
            facets["sql"] = _facet("SQLJob", query=query, dialect="duckdb")
        if node.tags:
            facets["tags"] = _facet("TagsJob", tags=_tags(dict.fromkeys(node.tags, "true")))
        return {"namespace": self._namespace, "name": self._prefix + node.id, "facets": facets}

    def _distinct(self, datasets: Iterable[str]) -> Iterable[str]:
        """One dataset for each name. URLs that differ only in their query share a name."""
        return {self._name(dataset): dataset for dataset in datasets}.values()

    def _describe(self, dataset_id: str) -> Json:
        dataset = self._datasets[dataset_id]
        kind = _facet("DatasetTypeDataset", datasetType=dataset.kind.upper())
        facets = {"datasetType": kind} | _notes("Dataset", dataset)
        if dataset.columns:
            facets["schema"] = _facet("SchemaDataset", fields=list(map(_field, dataset.columns)))
        return self._name(dataset_id)._asdict() | {"facets": facets}

    def _output(self, dataset: str, node: Node) -> Json:
        """A dataset's lineage covers all its writers, so keep only what this node reads."""
        uses = self._uses(dataset)
        by_column: dict[str | None, Json] = defaultdict(dict)
        for source in dict.fromkeys((*node.reads, *node.writes)):
            for column, use in uses.get(source, ()):
                _add_use(
                    by_column[column.name if column else None], self._name(source), use, column
                )
        described = self._described(dataset)
        if not by_column:
            return dict(described)
        rows = list(by_column.pop(None, {}).values())
        fields = {name: {"inputFields": [*inputs.values()]} for name, inputs in by_column.items()}
        lineage = _facet("ColumnLineageDataset", fields=fields, dataset=rows)
        return described | {"facets": described["facets"] | {"columnLineage": lineage}}

    def _uses_by_source(self, dataset_id: str) -> Mapping[str, list[_Use]]:
        dataset = self._datasets[dataset_id]
        uses: dict[str, list[_Use]] = defaultdict(list)
        for column in dataset.columns:
            for source in column.inputs:
                uses[source.dataset].append((column, source))
        for influence in dataset.influences:
            uses[influence.dataset].append((None, influence))
        return uses


def _add_use(inputs: Json, source: Name, use: Input | Influence, column: Column | None) -> None:
    how = {"type": "DIRECT" if use.kind in _DIRECT else "INDIRECT", "subtype": use.kind.upper()}
    if column and column.status == "declared":
        how["description"] = "declared by the author"
    blank = {"namespace": source.namespace, "name": source.name, "field": use.column}
    entry = inputs.setdefault(f"{source} {use.column}", blank)
    entry["transformations"] = [*entry.get("transformations", ()), how]


def _assertion(result: Validation) -> Json:
    """Without its message, which shows rows of data."""
    assert result.subject
    return {
        "assertion": result.subject.kind,
        "name": result.name,
        "success": result.passed,
        "severity": result.severity,
        "actual": f"{result.count:.0f}",
    } | ({"column": result.subject.column} if result.subject.column else {})


def _facet(kind: str, /, **fields: object) -> Json:
    schema = f"{_SPEC}/facets/{_FACET_VERSIONS[kind]}/{kind}Facet.json#/$defs/{kind}Facet"
    return {"_producer": _PRODUCER, "_schemaURL": schema, **fields}


def _notes(kind: Literal["Job", "Dataset"], subject: Node | Dataset) -> Json:
    facets = {}
    if subject.description:
        facets["documentation"] = _facet(f"Documentation{kind}", description=subject.description)
    if subject.owner:
        facets["ownership"] = _facet(f"Ownership{kind}", owners=[{"name": subject.owner}])
    return facets


def _field(column: Column) -> Json:
    known = {"type": column.type, "description": column.description}
    return {"name": column.name} | {key: value for key, value in known.items() if value}


def _tags(tags: Mapping[str, str]) -> list[Json]:
    return [{"key": key, "value": value, "source": "ETLXC"} for key, value in tags.items()]
