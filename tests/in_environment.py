"""Look into an environment, and see that nothing outside it has changed."""

import contextlib
import hashlib

from etlxc.query.connection import Where
from etlxc.query.prepare import prepare_query
from etlxc.query.rows import fetch_page

_OURS = ("pipeline.md", "plan.json", "old.json")


def rows_in(project, sql, env="dev", **options):
    """The sorted rows that `etlxc query --env` gives, with each value as text."""
    query = prepare_query(project.compilation(), sql)
    return sorted(fetch_page(query, where=Where(project.root, env=env, **options)).rows, key=str)


def real_files(folder):
    """The content of each file, and the names of the folders, apart from the environments."""
    paths = (path.relative_to(folder) for path in folder.rglob("*"))
    return {
        str(path): (folder / path).is_file()
        and hashlib.sha256((folder / path).read_bytes()).digest()
        for path in paths
        if path.parts[:2] not in ((".etlx",), (".etlx", "envs"), (".etlx", ".gitignore"))
        and path.name not in _OURS
    }


@contextlib.contextmanager
def changing_nothing(folder):
    before = real_files(folder)
    yield
    assert real_files(folder) == before


def run_in(project, text=None, *, failing=False, **options):
    """Run in the environment `dev`. Gives each node's result by its title."""
    with changing_nothing(project.root):
        result = project.run(text, env="dev", **options)
    assert result.exit_status == failing, [node.message for node in result.nodes.values()]
    return {name.rpartition(".")[2]: node for name, node in result.nodes.items()}
