"""Short ways to write the documents that these tests run."""

from support import item, section


def action(type, keys=None, title="a", **params):
    return item(title, type=type, params=params, **(keys or {}))


def actions(*items, **metadata):
    return section("DO", *items, runs_as="ACTIONS", **metadata)


def exports(*items, **metadata):
    return section("OUT", *items, runs_as="EXPORTS", **metadata)


def outcome(project, text, **options):
    """How the last node ended."""
    return list(project.run(text, **options).nodes.values())[-1]


def act(project, type, keys=None, **params):
    return outcome(project, actions(action(type, keys, **params)), retry_pause=0)


def succeeded(node):
    assert node.status == "ok", node.message
    return node


def failed(node):
    """The failure's message."""
    assert node.status == "failed"
    return node.message


def files_in(folder):
    """Every file's content by its name, hidden ones too."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
