"""The pages. Each view reads its form, calls the console, and fills a template."""
