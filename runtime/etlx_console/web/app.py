"""The Flask application."""

import secrets

from flask import Flask, g, render_template
from werkzeug import Response
from werkzeug.exceptions import HTTPException
from werkzeug.routing import IntegerConverter

from etlx_console.console import Console
from etlx_console.errors import Refused, Unconfirmed
from etlx_console.plans import can_maintain
from etlx_console.web import data, editing, formats, jobs, pipelines, runs, workflow
from etlx_console.web.context import MOST_DIGITS, status_of
from etlx_console.web.guard import Access, add_headers

LARGEST_REQUEST = 16 * 2**20


class _Id(IntegerConverter):
    regex = f"[0-9]{{1,{MOST_DIGITS}}}"


def create_app(console: Console, access: Access) -> Flask:
    app = Flask(__name__)
    app.extensions.update(console=console, access=access)
    app.config.update(MAX_CONTENT_LENGTH=LARGEST_REQUEST, MAX_FORM_MEMORY_SIZE=LARGEST_REQUEST)
    app.url_map.converters["int"] = _Id
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.filters.update(formats.FILTERS)
    app.jinja_env.tests["able_to"] = can_maintain
    app.before_request(access.check)
    app.add_url_rule("/sign-out", view_func=access.sign_out, methods=["POST"])
    app.after_request(add_headers)
    app.register_error_handler(Refused, _refusal)
    app.register_error_handler(Unconfirmed, _question)
    app.register_error_handler(HTTPException, _http_error)
    for views in (pipelines, editing, workflow, runs, jobs, data):
        app.register_blueprint(views.pages)
    _report_changes(app, console)
    return app


def _report_changes(app: Flask, console: Console) -> None:
    """Let pages refresh themselves: each has a stamp, and reloads when `/changes` gives another."""
    start = secrets.token_hex(4)

    @app.before_request
    def take_stamp() -> None:
        g.stamp = f"{start}-{console.changes}"

    @app.get("/changes")
    def changes() -> Response:
        return Response(g.stamp, mimetype="text/plain")


def _refusal(error: Refused) -> tuple[str, int]:
    return _problem(str(error), status_of(error))


def _question(question: Unconfirmed) -> tuple[str, int]:
    return render_template("question.html", question=question), 409


def _http_error(error: HTTPException) -> tuple[str, int]:
    messages = {
        404: "There is no such page.",
        413: f"That is over the limit of {LARGEST_REQUEST // 2**20} MiB. Use a project folder.",
        500: "Something went wrong in the console. Its log has the details.",
    }
    status = error.code or 500
    return _problem(messages.get(status, error.description or ""), status)


def _problem(message: str, status: int) -> tuple[str, int]:
    return render_template("problem.html", message=message, status=status), status
