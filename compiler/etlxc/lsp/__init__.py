"""`etlxc lsp`, the language server.

`server` talks to the editor, and reads files but parses none. For each pipeline it starts a
`worker`: a locked process that compiles, and answers questions about the result. `messages` is all
that passes between the two.
"""
