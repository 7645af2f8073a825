"""The governance page: a plan as one HTML file that needs nothing else."""
