"""Pictures: a diagram of boxes and arrows, drawn as Mermaid, DOT or SVG."""
