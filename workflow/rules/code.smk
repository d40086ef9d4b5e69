wildcard_constraints:
    run=wiring.pattern(wiring.run_names),


rule prepare:
    """Check the table, select rows and write the exact requests."""
    input:
        lambda wildcards: wiring.plan_inputs(wildcards.run),
    output:
        plan="results/runs/{run}/plan.json",
        review="results/runs/{run}/REVIEW.md",
        manifest="results/runs/{run}/manifest.json",
        rows="results/runs/{run}/input_snapshot/canonical_input.parquet",
    log:
        "logs/prepare/{run}.log",
    conda:
        "../../envs/rubricate.yaml"
    script:
        "../scripts/step.py"


rule check:
    """Hold back every request until the whole study has been found in order."""
    input:
        plans=wiring.in_runs("plan.json"),
        measures=measures.checks,
        estimates=estimates.checks,
    output:
        touch("results/.checked"),
    localrule: True


# Runs with nothing to ask must not hang on the check at all: behind an `ancient` input that is
# being remade, Snakemake overlooks every other reason to run a job.
rule admit:
    """Let a run that may have to ask go ahead, once the study has been checked."""
    input:
        rules.check.output,
        lambda wildcards: wiring.stamp(f"store for {wildcards.subject}", lambda: True),
        lambda wildcards: wiring.pilots(wildcards.subject),
    output:
        touch(wiring.admission("{subject}")),
    wildcard_constraints:
        subject=wiring.pattern(wiring.may_ask),
    localrule: True


rule answer:
    """Ask for what the store lacks. The store is no output, since Snakemake deletes those."""
    input:
        plan=rules.prepare.output.plan,
        admitted=lambda wildcards: wiring.admission(wildcards.run.partition("/")[0]),
        shards=lambda wildcards: wiring.shards(wildcards.run),
    output:
        responses="results/runs/{run}/raw_responses/responses.jsonl",
        answered="results/runs/{run}/run_reports/answered.json",
    log:
        "logs/answer/{run}.log",
    conda:
        "../../envs/rubricate.yaml"
    # It may wait for a day, which must not keep other jobs from a core.
    threads: 0
    script:
        "../scripts/step.py"


rule validate:
    """Check each reply against the schema, row by row."""
    input:
        rules.answer.output.responses,
    output:
        results="results/runs/{run}/outputs/results.parquet",
        csv="results/runs/{run}/outputs/results.csv",
        failures="results/runs/{run}/outputs/failures.jsonl",
        usage="results/runs/{run}/run_reports/usage.json",
    log:
        "logs/validate/{run}.log",
    conda:
        "../../envs/rubricate.yaml"
    script:
        "../scripts/step.py"


rule merge:
    """Give every selected row its answer or its reason, in input order."""
    input:
        rules.validate.output,
        rules.answer.output.answered,
    output:
        merged="results/runs/{run}/outputs/merged.parquet",
        csv="results/runs/{run}/outputs/merged.csv",
        audit="results/runs/{run}/run_reports/audit.json",
        summary="results/runs/{run}/run_reports/run_summary.json",
    log:
        "logs/merge/{run}.log",
    conda:
        "../../envs/rubricate.yaml"
    script:
        "../scripts/step.py"


rule provisional:
    """On request: what has been answered so far."""
    input:
        rules.prepare.output.plan,
        lambda wildcards: wiring.stamp("now", lambda: True),
    output:
        "results/runs/{run}/provisional.csv",
    log:
        "logs/provisional/{run}.log",
    conda:
        "../../envs/rubricate.yaml"
    script:
        "../scripts/step.py"


rule export:
    """On request: the merged table for Excel, Stata or SPSS."""
    input:
        merged="results/runs/{name}/outputs/merged.parquet",
        summary="results/runs/{name}/run_reports/run_summary.json",
    output:
        "results/runs/{name}/outputs/merged.{suffix,xlsx|dta|sav}",
    log:
        "logs/export/{name}.{suffix}.log",
    conda:
        "../../envs/rubricate.yaml"
    script:
        "../scripts/step.py"
