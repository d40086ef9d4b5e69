# The rules of code.smk once more, with all protocols of a tuning or a validation in one job.
if "tuning" in measures.groups:

    use rule prepare as prepare_tuning with:
        input:
            wiring.plan_inputs("tuning"),
            rules.gold.output.gold,
        output:
            measures.for_group(rules.prepare.output, "tuning"),
        log:
            "logs/prepare/tuning.log",

    use rule answer as answer_tuning with:
        input:
            wiring.in_runs("plan.json", "tuning"),
            wiring.admission("tuning"),
            wiring.shards("tuning"),
        output:
            measures.for_group(rules.answer.output, "tuning"),
        log:
            "logs/answer/tuning.log",

    use rule validate as validate_tuning with:
        input:
            measures.for_group(rules.validate.input, "tuning"),
        output:
            measures.for_group(rules.validate.output, "tuning"),
        log:
            "logs/validate/tuning.log",

    use rule merge as merge_tuning with:
        input:
            measures.for_group(rules.merge.input, "tuning"),
        output:
            measures.for_group(rules.merge.output, "tuning"),
        log:
            "logs/merge/tuning.log",


if "validation" in measures.groups:

    use rule prepare as prepare_validation with:
        input:
            wiring.plan_inputs("validation"),
            rules.gold.output.gold,
        output:
            measures.for_group(rules.prepare.output, "validation"),
        log:
            "logs/prepare/validation.log",

    use rule answer as answer_validation with:
        input:
            wiring.in_runs("plan.json", "validation"),
            wiring.admission("validation"),
            wiring.shards("validation"),
        output:
            measures.for_group(rules.answer.output, "validation"),
        log:
            "logs/answer/validation.log",

    use rule validate as validate_validation with:
        input:
            measures.for_group(rules.validate.input, "validation"),
        output:
            measures.for_group(rules.validate.output, "validation"),
        log:
            "logs/validate/validation.log",

    use rule merge as merge_validation with:
        input:
            measures.for_group(rules.merge.input, "validation"),
        output:
            measures.for_group(rules.merge.output, "validation"),
        log:
            "logs/merge/validation.log",
