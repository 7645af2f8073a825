"""Tell whether a step still does the same thing after a new compile."""

import hashlib

import msgspec

from etlx_plan.plan import Step
from etlx_plan.record import Record
from etlx_plan.statement import Sql
from etlx_plan.text import CredentialHole


def fingerprint(step: Step) -> str:
    """A digest of the step's operations."""
    parts = (step.connect, step.before, step.guards, step.main, step.after)
    return hashlib.sha256(msgspec.json.encode(_essence(parts))).hexdigest()[:16]


def _essence(value: object) -> object:
    """Leave out where SQL came from, and passwords: a digest of one could be guessed at."""
    match value:
        case Sql():
            return _essence(value.sql)
        case CredentialHole():
            return None
        case Record():
            return (value.__struct_config__.tag, _essence(msgspec.structs.astuple(value)))
        case tuple():
            return [part if type(part) is str or not part else _essence(part) for part in value]
        case dict():
            return {key: _essence(part) for key, part in value.items()}
    return value
