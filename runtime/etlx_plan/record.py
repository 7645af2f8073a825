"""The base of every type in a plan."""

import msgspec


class Record(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """Defaults are left out to keep diffs short; unknown keys are refused, never ignored.

    A record is never part of a cycle, so the garbage collector need not visit a large plan.
    """
