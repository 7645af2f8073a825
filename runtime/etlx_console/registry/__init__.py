"""All that the console remembers, in one SQLite file."""

from datetime import datetime
from pathlib import Path

from etlx_console.registry.database import Database
from etlx_console.registry.jobs import Jobs
from etlx_console.registry.pipelines import Draft, Pipeline, Pipelines
from etlx_console.registry.results import Results
from etlx_console.registry.runs import Runs


class Registry:
    def __init__(self, path: Path) -> None:
        self.database = Database(path)
        self.pipelines = Pipelines(self.database)
        self.jobs = Jobs(self.database)
        self.runs = Runs(self.database)
        self.results = Results(self.database)

    def save(self, pipeline: int, draft: Draft, at: datetime, *, after: int, note: str) -> Pipeline:
        """Add a version. Jobs and results follow the items that it renames."""
        with self.database.transaction():
            saved = self.pipelines.add_version(pipeline, draft, at, after=after, note=note)
            self.jobs.follow(pipeline, draft.renames)
            self.results.follow(pipeline, draft.renames)
        return saved

    def close(self) -> None:
        self.database.close()
