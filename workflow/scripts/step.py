from rubricate.steps.runner import run_step

run_step(snakemake)
