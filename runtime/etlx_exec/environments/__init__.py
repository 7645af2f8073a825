"""Run a plan in a private overlay on the real stores and files.

Each store gets a DuckDB file in the environment's folder, which is attached under the author's
alias. The real store is attached read-only under another, and views in the overlay pass through to
its tables until a statement writes one. Written files go to a copy of the folder tree.

Three things keep the real data safe, and none relies on the plan's analysis: the read-only
attachment, a check of each statement as it runs (`guard`), and the kernel (`confinement`).
"""
