if wiring.study.imported:

    rule ingest:
        """Read labels made elsewhere into the tables that any run has."""
        input:
            measures.ingest_inputs,
        output:
            measures.ingested,
        log:
            "logs/ingest.log",
        conda:
            "../../envs/rubricate.yaml"
        script:
            "../scripts/step.py"


if wiring.study.config.gold:

    rule gold:
        """Check the human labels, store new rows' splits, and measure the coders' agreement."""
        input:
            measures.gold_inputs,
        output:
            gold="results/gold/gold.parquet",
            splits="results/gold/splits.csv",
            agreement="results/gold/agreement.csv",
            disagreements="results/gold/disagreements.csv",
        log:
            "logs/gold.log",
        conda:
            "../../envs/rubricate.yaml"
        script:
            "../scripts/step.py"

    rule guard:
        """Refuse a protocol that quotes the holdout, or that was edited after it was locked."""
        input:
            measures.guard_inputs,
            gold=rules.gold.output.gold,
        output:
            touch("results/gold/.guarded"),
        log:
            "logs/guard.log",
        conda:
            "../../envs/rubricate.yaml"
        script:
            "../scripts/step.py"


if wiring.study.tuned:

    rule tune:
        """Rank the protocols on the dev rows, for each gold field."""
        input:
            measures.tuning_inputs,
            gold=rules.gold.output.gold,
        output:
            measures.tuning_tables,
        log:
            "logs/tune.log",
        conda:
            "../../envs/rubricate.yaml"
        script:
            "../scripts/step.py"


if measures.holdout_tables:

    rule holdout:
        """Score the locked protocols on the holdout, and list every look that was ever taken."""
        input:
            measures.holdout_inputs,
        output:
            measures.holdout_tables,
        log:
            "logs/holdout.log",
        conda:
            "../../envs/rubricate.yaml"
        script:
            "../scripts/step.py"


rule compare:
    """Join runs by id, and measure how far they agree."""
    input:
        lambda wildcards: measures.comparison_inputs(wildcards.name),
    output:
        summary="results/comparisons/{name}/comparison.json",
        pairs="results/comparisons/{name}/pairs.csv",
        disagreements="results/comparisons/{name}/disagreements.csv",
    log:
        "logs/compare/{name}.log",
    wildcard_constraints:
        name=wiring.pattern(wiring.study.config.comparisons),
    conda:
        "../../envs/rubricate.yaml"
    script:
        "../scripts/step.py"
