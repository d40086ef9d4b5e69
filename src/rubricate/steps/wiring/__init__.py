"""What runs inside Snakemake's own process: the rules' files, and a command's start and end."""
