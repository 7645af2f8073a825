"""The declare pass: sections to typed jobs."""
