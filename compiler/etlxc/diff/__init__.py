"""Compare two plans: what changed, how much it matters, and what it reaches."""
