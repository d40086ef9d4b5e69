"""The append-only record of what was bought and decided."""
