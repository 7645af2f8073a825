"""The exception for a dataset of which no digest can be had."""

NO_TOKEN = "is in a store that cannot show whether it has changed"


class Unprovable(Exception):
    """The message continues a sentence that begins with the dataset's name: "is a URL"."""
