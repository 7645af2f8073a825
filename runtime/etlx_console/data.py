"""A pipeline's data, as the console may show it: the tables and files that its plan names."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import cached_property
from pathlib import Path

from dotenv import dotenv_values

from etlx_console.errors import NotFound
from etlx_console.plans import Workflow
from etlx_plan.datasets import Dataset
from etlx_plan.files import PlanFiles, with_holes
from etlx_plan.plan import Node
from etlx_plan.text import DateHole, ScratchHole


@dataclass(frozen=True)
class File:
    path: Path
    # Its path from the working folder, or from the folder that the plan gives in full.
    name: str
    size: int
    changed_at: datetime


@dataclass(frozen=True)
class PipelineData:
    workflow: Workflow
    folder: Path
    # Those from Settings.
    variables: Mapping[str, str]
    # The console's data folder, which holds the registry and other pipelines.
    hidden: Path
    # Whether the working folder is a project's, and not one that the console makes.
    is_project: bool

    @cached_property
    def files(self) -> PlanFiles:
        stored: dict[str, str | None] = {}
        with suppress(OSError, UnicodeError):  # a run reports it
            stored = dotenv_values(self.folder / ".env", interpolate=False, encoding="utf-8-sig")
        environment = {name: value for name, value in stored.items() if value is not None}
        environment |= {**os.environ, **self.variables}
        return PlanFiles(self.workflow.plan, self.folder, environment, [self.hidden])

    @cached_property
    def places(self) -> set[Path | str]:
        """What a run may lock. Pipelines that share one of these get in each other's way."""
        servers = (store.location for store in self.workflow.plan.stores if not store.path)
        addresses = filter(None, (self.files.pattern(each, None) for each in servers))
        return {self.files.folder, *self.files.stores, *addresses}

    @cached_property
    def datasets(self) -> dict[str, Dataset]:
        return {dataset.id: dataset for dataset in self.workflow.plan.datasets}

    @cached_property
    def scratch_files(self) -> set[str]:
        """The ids of those that a run keeps for itself."""
        return {file.id for file in self.files.datasets if ScratchHole() in with_holes(file.name)}

    def create_folder(self) -> None:
        if not self.is_project:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    @staticmethod
    def day_of(node: Node, run_date: date) -> date:
        return datetime.fromisoformat(node.date).date() if node.date else run_date

    @staticmethod
    def is_dated(dataset: Dataset) -> bool:
        return any(isinstance(part, DateHole) for part in with_holes(dataset.name))

    def dataset(self, id: str, *kinds: str) -> Dataset:
        if id not in self.datasets or self.datasets[id].kind not in kinds:
            raise NotFound(f"The pipeline has no such {kinds[0]}.")
        return self.datasets[id]

    def listing(self, dataset: Dataset, day: date | None = None) -> list[File]:
        """Newest first. Without a day, those of every run date."""
        moment = datetime.combine(day, time()) if day else None
        base, found = self.files.base(self.files.pattern_of(dataset)), []
        for path in self.files.find(dataset, moment):
            with suppress(FileNotFoundError):  # a run has just replaced it
                status = path.stat()
                changed_at = datetime.fromtimestamp(status.st_mtime, UTC)
                name = os.fsencode(os.path.relpath(path, base)).decode(errors="replace")
                found.append(File(path, name, status.st_size, changed_at))
        return sorted(found, key=lambda file: file.changed_at, reverse=True)

    def export(self, id: str, name: str) -> File:
        """The name is looked up among the exported files, and never used as a path."""
        dataset = self.dataset(id, "file")
        for file in () if self.files.is_input(dataset) else self.listing(dataset):
            if file.name == name:
                return file
        raise NotFound("The pipeline has exported no such file. It may have been removed.")
