"""The parse pass: files to headings, metadata and blocks."""
