"""A valid pipeline, damaged as people damage one, means the same or gets a diagnostic there."""

import re
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from etlxc import CompileError
from support import ROOT, Project, examples

DELIVERY = """\
# Shop

```yaml
runs_as: ETL
connection: "duckdb:shop.duckdb"
schema: mart
```

## events

```yaml metadata
materialize: incremental
query: events
unique_key: [id]
on_schema_change: extend
protected: true
assertions:
  non_null: [id]
  row_conditions: [id > 0]
post_operations: SELECT 2
```

```sql
-- events
SELECT 1 AS id
```

## old

```yaml
active: false
load_sql: DROP TABLE mart.events
```

## log

```yaml
load_validation:
  - type: throw_if_empty
    sql: FROM mart.events
    on_fail: skip
load_sql: CREATE TABLE log AS FROM mart.events
depends_on: [events]
```

# EXPORTS

```yaml
connection: "duckdb:shop.duckdb"
```

## report

```yaml
path: report.xlsx
mapping:
  - sheet: Events
    range: B2
    header: true
    sql: FROM mart.events
```

# ACTIONS

## upload

```yaml
type: sftp_upload
retries: 2
params:
  host: files.example.com
  user: shop
  source: report.xlsx
  in_place: true
  target: incoming/
```

# NOTIFY

## team

```yaml
to: team@example.com
bcc: audit@example.com
subject: Events
when: failure
attachments: [report.xlsx]
```
"""
NO_BREAK_SPACE = "\xa0"
KEY = re.compile(r"( *(?:- )?)(\w+):(?= |$)")
# Moved to its section, such a key is a valid default for all of the items.
DEFAULTS = {"connection", "path", "retries", "timeout", "depends_on", "when", "active"}


def fixture(name):
    folder = ROOT / "fixtures" / name
    sources = (p for p in folder.rglob("*") if p.suffix in (".md", ".sqlx", ".yaml", ".js"))
    return {path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in sources}


NAMES = ("taxi", "hand_written_steps", "incremental_merge", "sqlx_project")
PROJECTS = {name: fixture(name) for name in NAMES} | {"delivery": {"pipeline.md": DELIVERY}}


class Damage(NamedTuple):
    project: str
    file: str
    # The new text of some lines, by index. It may be several lines, or none.
    edits: dict
    # The indexes of the lines at which a diagnostic counts.
    near: range


def misspellings(word):
    middle = len(word) // 2
    yield from (word.upper(), word.title(), word.replace("_", "-"), word.replace("_", ""))
    if len(word) > 3:
        yield word[:middle] + word[middle + 1 :]
        yield word[:middle] + word[middle] + word[middle:]
        yield word[: middle - 1] + word[middle] + word[middle - 1] + word[middle + 1 :]
    if len(word) > 4:
        yield word[:-1] + "z"


def metadata_lines(file, lines):
    """The range of lines of each metadata block, and of the block of its section."""
    if not file.endswith(".md"):
        end = lines.index("}") if "}" in lines else len(lines) if file.endswith(".yaml") else 1
        yield range(end), None
    level, section = 0, None
    for index, line in enumerate(lines):
        if heading := re.match("#+ ", line):
            level = len(heading[0]) - 1
            section = None if level == 1 else section
        elif line.startswith("```yaml"):
            block = range(index + 1, lines.index("```", index))
            yield block, section
            section = block if level == 1 else section


def key_damage(file, lines):
    for block, section in metadata_lines(file, lines):
        for index in block:
            line, here = lines[index], range(index, index + 1)
            if not (key := KEY.match(line)):
                continue
            indent, name, rest = key[1], key[2], line[key.end() :]
            # The author chooses the names of variables.
            for word in () if indent and file.endswith(".yaml") else misspellings(name):
                yield "spelling", {index: f"{indent}{word}:{rest}"}, here
            if file.endswith(".sqlx"):
                continue
            # YAML finds some of these only when a later line does not fit.
            for changed in ("  " + line, " " + line, line.removeprefix("  "), line.lstrip()):
                yield "indentation", {index: changed}, range(index - 1, block.stop)
            for changed in (
                indent.replace(" ", NO_BREAK_SPACE) + line[len(indent) :],
                f"{indent}{name}{NO_BREAK_SPACE}:{rest}",
                line.replace(": ", f":{NO_BREAK_SPACE}", 1),
                line.replace(": ", f": {NO_BREAK_SPACE}", 1),
                line + NO_BREAK_SPACE,
            ):
                yield "no-break space", {index: changed}, here
            if section and rest and not indent and name not in DEFAULTS:
                moved = {index: None, section[0]: f"{line}\n{lines[section[0]]}"}
                yield "place", moved, range(section[0], section[1:].start + len(section))


def markdown_damage(lines):
    for index, line in enumerate(lines):
        here = range(index, index + 1)
        if re.match("#+ ", line):
            # The heading's keys and blocks may be what has no effect.
            below = (i for i in range(index + 1, len(lines)) if re.match("#+ ", lines[i]))
            part = range(index, next(below, len(lines)))
            yield "heading", {index: f"#{line}"}, part
            yield "no-break space", {index: line.replace(" ", NO_BREAK_SPACE, 1)}, part
            yield "no-break space", {index: line + NO_BREAK_SPACE}, part
        elif language := re.match(r"```(yaml|sql)\b", line):
            yield "fence", {index: "```" + line[language.end() :]}, here
            yield "no-break space", {index: line.replace(" ", NO_BREAK_SPACE)}, here
            yield "no-break space", {index: line + NO_BREAK_SPACE}, here


def all_damage():
    by_kind = {}
    for project, files in PROJECTS.items():
        for file, text in sorted(files.items()):
            lines = text.split("\n")
            found = [*key_damage(file, lines), *(markdown_damage(lines) if ".md" in file else ())]
            for kind, edits, near in found if not file.endswith(".js") else ():
                if any(new != lines[index] for index, new in edits.items()):
                    by_kind.setdefault(kind, []).append(Damage(project, file, edits, near))
    return by_kind


DAMAGE = all_damage()


def outcome(files):
    """What the pipeline does, or `None` if it does not compile; and the diagnostics."""
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder))
        for name, text in files.items():
            project.write(name, text)
        try:
            compilation = project.compilation()
        except CompileError as error:
            return None, error.diagnostics
    describing = {"description": "", "owner": "", "tags": (), "metadata": {}}
    return [replace(node, **describing) for node in compilation.plan.nodes], compilation.diagnostics


@cache
def undamaged(project):
    nodes, diagnostics = outcome(PROJECTS[project])
    assert (bool(nodes), diagnostics) == (True, ())
    return nodes


def check(damage):
    files = PROJECTS[damage.project]
    lines = (damage.edits.get(i, line) for i, line in enumerate(files[damage.file].split("\n")))
    text = "\n".join(line for line in lines if line is not None)
    nodes, diagnostics = outcome(files | {damage.file: text})
    if nodes != undamaged(damage.project):
        places = [each.line - 1 for each in diagnostics if each.file == damage.file]
        assert any(index in damage.near for index in places), (damage, diagnostics)
        assert nodes is None, f"only a warning, though the plan has changed: {damage}"


def test_there_is_damage_of_every_kind():
    assert {kind: len(found) > 20 for kind, found in DAMAGE.items()} == dict.fromkeys(
        ("spelling", "indentation", "no-break space", "place", "heading", "fence"), True
    )


@examples(250)
@given(st.one_of([st.sampled_from(found) for found in DAMAGE.values()]))
def test_damage_changes_nothing_or_is_an_error_at_its_line(damage):
    check(damage)
