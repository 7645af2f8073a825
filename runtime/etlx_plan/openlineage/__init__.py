"""A plan's nodes as OpenLineage events. `etlxc lineage` prints them, and a run sends them."""
