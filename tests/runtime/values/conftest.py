from runtime.delivery.conftest import authority, nothing_of_this_machine  # noqa: F401
