"""Why the console says no. Each message is fit to show to the person who asked."""


class Refused(Exception):
    """What was asked for is wrong, and nothing has changed."""


class NotFound(Refused):
    """It names something that does not exist, or no longer does."""


class Conflict(Refused):
    """It was right when the page was drawn, and something has changed since."""
