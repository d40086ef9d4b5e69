report: "../report/workflow.rst"


rule report:
    """Put the study on one page, and write the pieces of a paper."""
    input:
        publishing.report_inputs,
        estimates.tables(estimates.all),
    output:
        page=report("results/report.html", caption="../report/page.rst", category="Report"),
        methods=report(
            "results/paper/methods.md", caption="../report/methods.rst", category="Paper"
        ),
        checklist=report(
            "results/paper/checklist.md", caption="../report/checklist.rst", category="Paper"
        ),
        figures=report(
            directory("results/paper/figures"),
            patterns=["{name}.svg"],
            caption="../report/figure.rst",
            category="Figures",
        ),
        tables=report(
            directory("results/paper/tables"),
            patterns=["{name}.md"],
            caption="../report/table.rst",
            category="Tables",
        ),
        sums="results/.tables.sha256",
    log:
        "logs/report.log",
    conda:
        "../../envs/rubricate.yaml"
    script:
        "../scripts/step.py"


rule replication:
    """On request: a package that rebuilds every table without a key or a model."""
    input:
        rules.report.input,
        rules.report.output,
        wiring.in_runs("outputs/results.csv"),
        wiring.in_runs("outputs/merged.csv"),
        publishing.package_inputs,
    output:
        "results/replication/SHA256SUMS",
    log:
        "logs/replication.log",
    conda:
        "../../envs/rubricate.yaml"
    script:
        "../scripts/step.py"
