"""What writers and readers of results agree on. Importing this loads no Arrow."""

MERGED, SUMMARY = "outputs/merged.parquet", "run_reports/run_summary.json"
FORMULA = r"^(\s*[=+\-@]|[\t\r])"
"""Text that a spreadsheet would run, and that gets an apostrophe in a CSV file."""
