rule shard:
    """Ask for a part of a run on a compute node, with the model's server if it has one."""
    input:
        plan="results/runs/{run}/plan.json",
        admitted=lambda wildcards: wiring.admission(wildcards.run.partition("/")[0]),
        pilots=lambda wildcards: ancient(wiring.pilots(wildcards.run)),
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
