"""What the `rubricate` command and the app do outside the workflow."""
