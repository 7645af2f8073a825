"""ACTIONS: copy, pack and move files, and copy rows between databases."""

from etlxc.diagnostics import Problem, codes
from etlxc.ir.jobs import Job
from etlxc.passes.declare.item import Item, Section
from etlxc.passes.declare.kinds import each_job
from etlxc.passes.declare.kinds.delivery import archives, row_copy, settings, transfers

_FILE_ACTIONS = {
    "compress": archives.compress,
    "decompress": archives.decompress,
    **transfers.ACTIONS,
}


def declare(section: Section) -> list[object]:
    return each_job(section, _job)


def _job(item: Item) -> Job:
    named = item.keys.required("type")
    if named.text.lower().startswith("imap"):
        advice = "fetch the mail with another tool, and read the files that it saves"
        raise Problem(codes.UNSUPPORTED, named, "etlxc does not read mailboxes", advice)
    kind = item.keys.choice("type", [*_FILE_ACTIONS, "db_2_db"])
    if (entry := item.keys.entry("params")) is None:
        raise item.keys.missing("params")
    params = item.keys.nested(entry)
    if declare_action := _FILE_ACTIONS.get(kind or ""):
        action = declare_action(item, params)
        step = settings.delivery_step(item, action, file=action.written.path)
    else:
        step = row_copy.declare_step(item, params)
    return item.job("actions", [step])
