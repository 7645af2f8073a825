"""Boxes and arrows, independent of the output format."""

import re
from dataclasses import dataclass
from typing import Literal

Line = Literal["solid", "dashed", "dotted"]

# Controls, and the code points that XML or UTF-8 cannot hold.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Box:
    id: str
    label: str
    # A second, smaller line.
    detail: str = ""
    # A class name, by which it is coloured.
    style: str = ""
    # It is only a dot, at which many arrows meet.
    is_junction: bool = False


@dataclass(frozen=True)
class Arrow:
    source: str
    target: str
    label: str = ""
    line: Line = "solid"


@dataclass(frozen=True)
class Diagram:
    boxes: tuple[Box, ...]
    arrows: tuple[Arrow, ...]


def one_line(text: str) -> str:
    return " ".join(UNPRINTABLE.sub(" ", text).split())
