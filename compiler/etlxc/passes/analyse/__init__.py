"""The analyse pass: what each statement, step and job reads and writes."""
