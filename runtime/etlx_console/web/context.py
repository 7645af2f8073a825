"""What every view needs: the console, and typed values from the request."""

from datetime import date, timedelta
from typing import Any

from flask import current_app, redirect, request, url_for
from werkzeug import Response

from etlx_console.console import Console
from etlx_console.errors import Conflict, NotFound, Refused
from etlx_console.orders import Answer
from etlx_console.registry import Registry

# Longer numbers are refused, so that every accepted one fits SQLite's integers.
MOST_DIGITS = 15
# The page's script sets it.
_DATE_COOKIE = "etlx-date"


def console() -> Console:
    found: Console = current_app.extensions["console"]
    return found


def registry() -> Registry:
    return console().registry


def go_to(endpoint: str, **values: Any) -> Response:
    return redirect(url_for(endpoint, **values), 303)


def status_of(error: Refused) -> int:
    return 404 if isinstance(error, NotFound) else 409 if isinstance(error, Conflict) else 422


def text(name: str) -> str:
    return request.values.get(name, "")


def number(name: str) -> int:
    typed = text(name).strip()
    if not (typed.isdecimal() and len(typed) <= MOST_DIGITS):
        raise Refused(f"“{name.replace('_', ' ')}” must be a whole number.")
    return int(typed)


def optional_number(name: str) -> int | None:
    return number(name) if text(name) else None


def answer() -> Answer:
    """Which button of the question about repeated work was pressed, if any."""
    if left_out := optional_number("leave_out"):
        return Answer(left_out, leave_out=True)
    return Answer(optional_number("repeat") or 0)


def run_date() -> date:
    try:
        return date.fromisoformat(text("date"))
    except ValueError as error:
        raise Refused("Choose a run date, as YYYY-MM-DD.") from error


def suggested_date() -> date:
    """The one in the address, else the one this person has been using, else yesterday."""
    try:
        return date.fromisoformat(text("date") or request.cookies.get(_DATE_COOKIE, ""))
    except ValueError:
        return console().clock().astimezone().date() - timedelta(days=1)
