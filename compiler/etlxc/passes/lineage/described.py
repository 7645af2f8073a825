"""Check that the columns which a model describes exist."""

from collections.abc import Mapping

from etlxc.diagnostics import Report, codes, did_you_mean
from etlxc.ir.effects import Analysis
from etlxc.passes.lineage.summary import Summary
from etlxc.sql.names import fold_case


def check_described_columns(
    analysis: Analysis, summaries: Mapping[str, Summary], report: Report
) -> None:
    for analysed in analysis.jobs:
        job = analysed.job
        written = [summaries[dataset] for dataset in analysed.writes if job.columns]
        # A table whose columns are not all known may have any.
        if not written or any(summary.open for summary in written):
            continue
        known = {name for summary in written for name in summary.columns}
        for name in job.columns:
            if fold_case(name) not in known:
                label = f"`columns` describes `{name}`, which the query does not give"
                advice = did_you_mean(name, known, "remove its description")
                report.add(codes.UNKNOWN_COLUMN, job.place, label, advice)
