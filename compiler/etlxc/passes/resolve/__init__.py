"""The resolve pass: scripts to final statements, with typed holes."""
