"""Column lineage as text, Mermaid, JSON or OpenLineage events."""
