"""The exception for a dataset of which no digest can be had."""


class Unprovable(Exception):
    """The message continues a sentence that begins with the dataset's name: "is a URL"."""
