"""The parts of EXPORTS, NOTIFY and ACTIONS."""
