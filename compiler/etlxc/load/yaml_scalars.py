"""The value of an unquoted YAML scalar. It stays text unless its value is written the same way.

>>> [typed(text) for text in ("12", "True", "~", "1.10", "007", "no", "2025-03-01")]
[12, True, None, '1.10', '007', 'no', '2025-03-01']
"""

import re

_CONSTANTS: dict[str, object] = {
    spelling: value
    for word, value in {"null": None, "true": True, "false": False, "~": None, "": None}.items()
    for spelling in (word, word.title(), word.upper())
}
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,17})(\.\d+)?", re.ASCII)


def typed(text: str) -> object:
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    if text[0] in "-0123456789" and (match := _NUMBER.fullmatch(text)):
        number = float(text) if match[1] else int(text)
        return number if str(number) == text else text
    return text
