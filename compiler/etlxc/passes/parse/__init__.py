r"""The parse pass: turn each file into headings, metadata and blocks.

>>> from etlxc.diagnostics import SourceFile
>>> from etlxc.passes.parse.outline import parse
>>> text = "# Shop\n## orders\n```yaml\nload_sql: load\n```\n```sql load\nSELECT 1\n```"
>>> [item] = parse(SourceFile("shop.md", text)).sections[0].items
>>> item.id, item.metadata, item.blocks["load"].text
('Shop.orders', {'load_sql': 'load'}, 'SELECT 1\n')
"""
