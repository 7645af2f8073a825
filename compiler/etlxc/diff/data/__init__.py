"""Measure a change: build both sides in throwaway environments, and compare their tables."""
