"""Run a plan on many machines: through Dask (`--cluster`), or as the tasks of an Airflow DAG."""

import os
from collections.abc import Sequence
from importlib.metadata import version
from importlib.util import find_spec
from typing import TYPE_CHECKING

from etlx_exec.errors import UsageError
from etlx_exec.scheduling import preflight
from etlx_exec.settings import Settings
from etlx_exec.stopping import Stop
from etlx_plan.placement import Environment, why_tied
from etlx_plan.plan import Node, Plan

if TYPE_CHECKING:
    from etlx_exec.cluster.dask_executor import DaskExecutor

# Read once, so that a process that outlives an upgrade reports the code that it runs.
RELEASE = version("etlxc")


def check_portable(plan: Plan, nodes: Sequence[Node], environment: Environment = None) -> None:
    if reason := why_tied(plan, nodes, environment):
        raise UsageError(reason)


def check_worker(plan: Plan) -> None:
    """The checks that need the environment of the machine that will run the steps."""
    preflight.check_machine(plan, plan.nodes)
    check_portable(plan, plan.nodes, os.environ)


def connect(
    address: str, plan: Plan, nodes: Sequence[Node], settings: Settings, stop: Stop
) -> "DaskExecutor":
    """An executor on a Dask cluster whose workers are all fit to run these nodes."""
    if not find_spec("distributed"):
        raise UsageError("--cluster needs Dask: install etlxc with its `cluster` extra")
    from etlx_exec.cluster.dask_executor import DaskExecutor
    from etlx_exec.cluster.dask_link import Link

    link = Link(address)
    try:
        link.check_workers(plan, nodes, settings, stop)
        return DaskExecutor(link, nodes, settings)
    except BaseException:
        link.close()
        raise
