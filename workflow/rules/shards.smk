rule shard:
    """Ask for a part of a run on a compute node, with the model's server if it has one."""
    input:
        plan="results/runs/{run}/plan.json",
        admitted=lambda wildcards: wiring.admission(wildcards.run.partition("/")[0]),
    output:
        receipt=temp("results/runs/{run}/run_reports/.shard-{part}.json"),
    log:
        "logs/shard/{run}/{part}.log",
    wildcard_constraints:
        run=wiring.pattern(wiring.study.runs),
        part=r"\d+-of-\d+",
    conda:
        "../../envs/rubricate.yaml"
    resources:
        mem_mb=wiring.placement.mem_mb,
        runtime=wiring.placement.runtime,
        cpus_per_task=wiring.placement.cpus,
    script:
        "../scripts/step.py"


# A rule queues or does not as a whole, so the samples of a large table have rules of their own.
if wiring.placement.samples:

    use rule validate as validate_sample with:
        wildcard_constraints:
            run=wiring.pattern(wiring.placement.samples),

    use rule merge as merge_sample with:
        wildcard_constraints:
            run=wiring.pattern(wiring.placement.samples),

    ruleorder: validate_sample > validate
    ruleorder: merge_sample > merge
