"""Write a plan as an Airflow DAG file. The author's text enters it only through `repr`."""

from string import Template

from etlx_exec.cluster import RELEASE
from etlx_exec.cluster.airflow_tasks import OUTCOME_TASK, Task, shape_of, tasks_of
from etlx_plan.plan import Plan

_LONGEST_LABEL = 250
_DAG = Template('''\
"""An Airflow DAG that runs a compiled plan. `etlxc export airflow` wrote it: do not edit it."""

from datetime import timedelta
from pathlib import Path

from airflow.sdk import DAG, BaseOperator, Context
from airflow.sdk.exceptions import AirflowException, AirflowFailException, AirflowSkipException

if "task_state_store" not in Context.__annotations__:
    raise ImportError("this DAG needs Airflow 3.3 or later, to know what a retry must not repeat")

PLAN = Path(__file__).absolute().parent / $plan
RELEASE = $release
SHAPE = $shape
SIGNALS = {"skip": AirflowSkipException, "retry": AirflowException, "fail": AirflowFailException}


class EtlxNode(BaseOperator):
    def __init__(self, *, node, **options):
        super().__init__(**options)
        self.node = node

    def execute(self, context):
        from etlx_exec.cluster.airflow import run_task

        outcome = run_task(context, self.node, plan=PLAN, release=RELEASE, shape=SHAPE)
        if outcome.action in SIGNALS:
            raise SIGNALS[outcome.action](outcome.message)


class EtlxOutcome(BaseOperator):
    """Airflow judges a run by its last tasks, and those may succeed after a failure."""

    def execute(self, context):
        raise AirflowFailException("a node failed")


dag = DAG(
    $dag_id,
    schedule=$schedule,
    catchup=False,
    max_active_runs=1,
    tags=["etlx"],
    default_args={
        "retry_delay": timedelta(seconds=1),
        "retry_exponential_backoff": 2,
        "max_retry_delay": timedelta(seconds=60),
    },
)


def add(task_id, *, node=None, after=(), retries=0, trigger_rule="none_failed"):
    node = task_id if node is None else node
    EtlxNode(
        dag=dag,
        task_id=task_id,
        task_display_name=node[:$longest_label],
        node=node,
        retries=retries,
        trigger_rule=trigger_rule,
    ).set_upstream([dag.get_task(name) for name in after])


$tasks''')
_OUTCOME = Template("""
EtlxOutcome(dag=dag, task_id=$id, retries=0, trigger_rule="one_failed").set_upstream(
    [dag.get_task(name) for name in $after]
)
""")


def airflow_dag(plan: Plan, *, dag_id: str, plan_path: str, schedule: str | None = None) -> str:
    """`plan_path` is where tasks find the plan, from the folder of the DAG file."""
    tasks = tasks_of(plan)
    return _DAG.substitute(
        plan=repr(plan_path),
        release=repr(RELEASE),
        shape=repr(shape_of(plan)),
        dag_id=repr(dag_id),
        schedule=repr(schedule),
        longest_label=_LONGEST_LABEL,
        tasks="".join(map(_line, tasks)) + _outcome(tasks),
    )


def _line(task: Task) -> str:
    options = {
        "node": task.node if task.node != task.id else None,
        "after": list(task.after),
        "retries": task.retries,
        "trigger_rule": "all_done" if task.always else None,
    }
    given = "".join(f", {name}={value!r}" for name, value in options.items() if value)
    return f"add({task.id!r}{given})\n"


def _outcome(tasks: list[Task]) -> str:
    """An extra task that fails the run, if a task that always runs could hide a failure."""
    if not any(task.always and task.after for task in tasks):
        return ""
    passed_on = {id for task in tasks if not task.always for id in task.after}
    after = [task.id for task in tasks if task.id not in passed_on]
    return _OUTCOME.substitute(id=repr(OUTCOME_TASK), after=repr(after))
