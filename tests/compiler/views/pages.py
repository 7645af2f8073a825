"""Write the docs page of a pipeline, and read its lists in a browser."""

from etlxc.cli.docs import document
from etlxc.views.docs.documented import Documented
from etlxc.views.docs.page import page


def save(documented, folder):
    path = folder / "docs.html"
    path.write_text(page(documented), "utf-8")
    return path.as_uri()


def page_of_plan(plan, folder):
    return save(Documented(plan), folder)


def page_of_project(project, text=None):
    return save(document(project.compilation(text)), project.root)


def first_cells(within):
    return within.locator(".grid > table > tbody > tr > td:first-child")
