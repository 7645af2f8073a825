"""Problems in a pipeline, and where they are."""

from etlxc.diagnostics.places import Place, SourceFile, Span
from etlxc.diagnostics.report import Code, Diagnostic, Problem, Report
from etlxc.diagnostics.suggestions import did_you_mean

__all__ = [
    "Code",
    "Diagnostic",
    "Place",
    "Problem",
    "Report",
    "SourceFile",
    "Span",
    "did_you_mean",
]
