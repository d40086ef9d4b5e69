if estimates.all:

    rule covariates:
        """Check formulas, groups and the sampling, and read the input's columns that they name."""
        input:
            estimates.covariate_inputs,
            gold=estimates.gold,
        output:
            estimates.checks,
        log:
            "logs/covariates.log",
        conda:
            "../../envs/rubricate.yaml"
        script:
            "../scripts/step.py"

    rule dsl:
        """On request: predictions, gold labels and probabilities for R's dsl package."""
        input:
            lambda wildcards: estimates.answers([wiring.study.estimates[wildcards.name]]),
            "results/estimates/{name}/summary.json",
            corpus=estimates.checks[0],
            gold=estimates.gold,
        output:
            "results/estimates/{name}/dsl.csv",
        log:
            "logs/dsl/{name}.log",
        wildcard_constraints:
            name=wiring.pattern(wiring.study.estimates),
        conda:
            "../../envs/rubricate.yaml"
        script:
            "../scripts/step.py"


for job_name, estimands in estimates.jobs.items():

    rule:
        """Correct each estimate on one run, or one set of runs, for the model's errors."""
        name:
            job_name
        input:
            estimates.answers(estimands),
            corpus=estimates.checks[0],
            gold=estimates.gold,
        output:
            estimates.tables(estimands),
        log:
            f"logs/{job_name}.log",
        conda:
            "../../envs/rubricate.yaml"
        script:
            "../scripts/step.py"
