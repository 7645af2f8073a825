"""What the work on one item asks of the rest of the project."""

from collections.abc import Callable, Iterable
from hashlib import sha256

from msgspec import msgpack

# A topic, and the arguments of the function that answers it.
Question = tuple[str, ...]
# Work that notes this is done again in every compile.
UNRECORDABLE: Question = ("",)

_encode = msgpack.Encoder().encode


def digest(*values: object) -> bytes:
    """It is empty for a name that is not UTF-8, which an argument or a file may have."""
    try:
        return sha256(_encode(values)).digest()[:20]
    except UnicodeEncodeError:
        return b""


class Questions:
    """Whoever looks something up for an item notes it here, and can give the answer again."""

    def __init__(self) -> None:
        self.asked: list[Question] = []
        # By topic: a function that gives a digest of today's answer, or nothing if it cannot.
        self.answerers: dict[str, Callable[..., bytes]] = {}

    def note(self, question: Question) -> None:
        self.asked.append(question)

    def answer(self, question: Question) -> bytes:
        answerer = self.answerers.get(question[0])
        return answerer(*question[1:]) if answerer else b""

    def have_same(self, answers: Iterable[tuple[Question, bytes]]) -> bool:
        """Ask again. Work that contains a recorded piece of work depends on these answers too."""
        for question, answer in answers:
            self.asked.append(question)
            if self.answer(question) != answer:
                return False
        return True
