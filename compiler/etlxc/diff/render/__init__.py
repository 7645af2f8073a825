"""A diff for people: in a terminal, and as a pull-request comment."""
