"""The base of every type in a plan."""

import msgspec


class Record(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Defaults are left out to keep diffs short; unknown keys are refused, never ignored."""
