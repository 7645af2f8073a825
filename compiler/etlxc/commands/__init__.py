"""The commands of `etlxc`. Each module has one, called `command`.

`etlxc --help` imports them all, so each imports what it works with only when it runs.
"""
