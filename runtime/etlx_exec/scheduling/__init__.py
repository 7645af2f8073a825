"""Decides which step runs when. An executor performs it."""
