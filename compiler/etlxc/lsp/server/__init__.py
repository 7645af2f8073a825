"""The process that talks to the editor."""
