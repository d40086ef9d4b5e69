# snakemake --profile profiles/slurm
executor: slurm
jobs: 50
# For small steps, and for those that need the internet. They stay on the login node.
local-cores: 2
latency-wait: 60
# A job that ran out of time or memory resumes. One that says why it stopped is not tried again.
retries: 5

# For steps on a large table. A model's jobs follow the `resources` of its provider.
default-resources:
  mem_mb: min(2000 + 8 * input.size_mb, 32000) * attempt
  runtime: (15 + input.size_mb / 50) * attempt
  # slurm_account: my-project
  # slurm_partition: short

# As in the default profile.
keep-going: true
rerun-incomplete: true
nolock: true
scheduler: greedy
