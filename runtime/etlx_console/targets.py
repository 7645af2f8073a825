"""A target says what a run or a job is for: `all`, `section:HEADING` or `item:NODE`."""

from msgspec import Struct

EVERYTHING = "all"


def section_target(heading: str) -> str:
    return f"section:{heading}"


def item_target(node: str) -> str:
    return f"item:{node}"


def target_name(target: str) -> str:
    kind, _, name = target.partition(":")
    return {"section": f"section {name}", "item": name}.get(kind, "the whole pipeline")


class Renames(Struct, frozen=True):
    """The new names that a version gave, by the old ones."""

    items: dict[str, str] = {}
    sections: dict[str, str] = {}

    def target(self, old: str) -> str:
        kind, _, name = old.partition(":")
        names = {"item": self.items, "section": self.sections}.get(kind, {})
        return f"{kind}:{names[name]}" if name in names else old
