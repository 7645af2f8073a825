"""Views: functions from a plan to text."""
