import pytest


@pytest.fixture
def ran(project):
    """Run with `--stale`, and return the items that were not fresh, as one sorted string."""

    def run(text=None, status=0, **options):
        result = project.run(text, stale=True, **options)
        assert result.exit_status == status, [node.message for node in result.nodes.values()]
        busy = (id for id, node in result.nodes.items() if node.status != "fresh")
        return " ".join(sorted(id.rpartition(".")[2] for id in busy))

    return run
