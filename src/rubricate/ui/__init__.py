"""The browser app: a thin view of the study's files, and of what the commands do."""
