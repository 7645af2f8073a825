"""A digest of what a step does, to tell whether a new compile has changed it."""

import hashlib
from typing import Any, get_args

import msgspec

from etlx_plan.delivery import Template
from etlx_plan.plan import Maintenance, Node, Step
from etlx_plan.record import Record
from etlx_plan.statement import Sql
from etlx_plan.text import CredentialHole
from etlx_plan.walk import find_all

# Journals store fingerprints, so adding a field to a type must not change them. This many leading
# fields of a type always count, by position. Any other counts by name, unless it is at its default.
# fmt: off
_BY_POSITION = {
    "Work": 4, "Fallback": 3, "LoadExtension": 1, "Attach": 6, "Detach": 2, "Generate": 2,
    "RunGenerated": 1, "Guard": 6, "Rule": 5, "IfExists": 7, "ByExtension": 3, "WriteLog": 1,
    "DateHole": 2, "NowHole": 1, "EnvHole": 2, "TmpHole": 1, "ScratchHole": 1, "FileHole": 2,
    "OutputHole": 3, "Template": 5, "RenderTemplate": 2, "ColumnFormula": 2, "Placement": 13,
    "FillWorkbook": 5, "MailServer": 5, "SendMail": 9, "Local": 1, "Http": 4, "Ftp": 7, "Sftp": 9,
    "S3": 4, "Transfer": 3, "Pack": 3, "Unpack": 3, "TableName": 3, "ReadExactly": 3,
    "InsertExactly": 6,
}
# fmt: on


def fingerprint(step: Step) -> str:
    main: object = step.main
    if step.name in get_args(Maintenance):  # Stored fingerprints of these include `atomic`.
        main = (None, (*_fields(step.main), step.atomic))
    parts = (step.connect, step.before, step.guards, main, step.after)
    return _digest(_content(parts))


def fingerprint_of_context(node: Node, conf: dict[str, Any] | None) -> str:
    """What a node's result depends on beside its steps: its own date, and the plan's `conf`."""
    templates = find_all(Template, node.steps) if conf else ()
    if any("conf" in line for template in templates for line in template.lines):
        return _digest((node.date, conf))
    return node.date


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:16]


def _content(value: object) -> object:
    """Leaves out where SQL was written, and passwords, which could be guessed from a digest."""
    match value:
        case Sql():
            return _content(value.sql)
        case CredentialHole():
            return None
        case Record():
            return (value.__struct_config__.tag, _content(_fields(value)))
        case tuple():
            return [part if type(part) is str or not part else _content(part) for part in value]
        case dict():
            return {key: _content(part) for key, part in value.items()}
    return value


def _fields(record: Record) -> tuple[object, ...]:
    values, count = msgspec.structs.astuple(record), _BY_POSITION.get(type(record).__name__, 0)
    if len(values) == count:
        return values
    written = msgspec.to_builtins(record)  # which leaves out the defaults
    others = zip(record.__struct_encode_fields__[count:], values[count:], strict=True)
    return (*values[:count], *((name, value) for name, value in others if name in written))
