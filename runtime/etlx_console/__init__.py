"""The web console. It reaches the compiler and the runtime only as subprocesses."""
