"""Rows to prompts, packs and keys; a reply's text to checked answers."""
