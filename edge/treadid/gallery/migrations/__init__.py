"""All that reads what earlier releases stored.

`schema` applies the numbered SQL files in order, `format_3` moves the rows that SQL alone cannot,
and `old_formats` turns old rows and the old ledger into facts.
"""
