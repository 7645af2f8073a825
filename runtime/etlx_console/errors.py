"""The console's errors. Each message is written for the person who made the request."""


class Refused(Exception):
    """What was asked for is wrong, and nothing has changed."""


class NotFound(Refused):
    """It names something that does not exist, or no longer does."""


class Conflict(Refused):
    """Something changed after the page was loaded, so the request no longer applies."""
