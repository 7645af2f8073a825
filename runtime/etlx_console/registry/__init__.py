"""All that the console remembers, in one SQLite file."""

from pathlib import Path

from etlx_console.registry.database import Database
from etlx_console.registry.jobs import Jobs
from etlx_console.registry.pipelines import Pipelines
from etlx_console.registry.results import Results
from etlx_console.registry.runs import Runs


class Registry:
    def __init__(self, path: Path) -> None:
        self.database = Database(path)
        self.pipelines = Pipelines(self.database)
        self.jobs = Jobs(self.database)
        self.runs = Runs(self.database)
        self.results = Results(self.database)

    def close(self) -> None:
        self.database.close()
