"""Read a project's data without changing it, for `etlxc query` and `etlxc sources`.

`prepare`, `stored` and `lowering` work on a compilation, `from_plan` on a plan, and none touches
data. They give a `request.Query`, which can leave the sandbox as JSON. `connection`, `confinement`
and `rows` run it, and import nothing of the compiler.
"""
