# A run that awaits approval does not hold up the others.
keep-going: true
# After a kill, the same command resumes. rubricate's own lock dies with its process.
rerun-incomplete: true
nolock: true
# The default scheduler starts a solver for each choice.
scheduler: greedy
# Snakemake waits out this span before it exits, and by default that is a second.
max-jobs-per-timespan: 100/0s
