"""`etlxc sources`: compare the outside tables and files with what the project says of them.

`survey` lists them from a compilation, inside the sandbox. `observing` asks each for its columns,
`drift` compares, and `writing` edits the project's SOURCES items.
"""
