"""The `estimates` section, with its runs resolved."""

from rubricate.errors import Problems, StudyError, suggest
from rubricate.study.estimating import EstimateSection
from rubricate.study.model import Estimand, ImportedRun, Run, Study


def resolve_estimates(study: Study, problems: Problems) -> None:
    for name, section in study.config.estimates.items():
        with problems.gather():
            study.estimates[name] = _resolve(study, name, section)


def corpus_runs(study: Study) -> dict[str, list[Run | ImportedRun]]:
    """The runs that are no part of a tuning or a validation. A grid's name has all its cells."""
    found: dict[str, list[Run | ImportedRun]] = {}
    for name, run in study.runs.items():
        for key in dict.fromkeys([name.partition("/")[0], name]) if not run.split else ():
            found.setdefault(key, []).append(run)
    return found | {name: [run] for name, run in study.imported.items()}


def has_own_texts(run: Run | ImportedRun) -> bool:
    return not (isinstance(run, Run) and run.texts_file)


def _resolve(study: Study, name: str, section: EstimateSection) -> Estimand:
    known = corpus_runs(study)
    choices = [key for key in known if "/" not in key]

    def refusal(key: str, message: str) -> StudyError:
        return StudyError(study.document.problem(("estimates", name, key), message))

    def named(key: str, run: str) -> list[Run | ImportedRun]:
        if run not in known:
            raise refusal(key, f'there is no run "{run}". {suggest(run, choices)}')
        return known[run]

    if not section.run and len(choices) != 1:
        raise refusal("run", f"this key is required. {suggest('', choices)}")
    runs = {run.name: run for key in section.run or choices for run in named("run", key)}
    if not all(map(has_own_texts, runs.values())):
        raise refusal("run", "a run with `texts_file` has not read the rows. Name it in `placebo`.")
    placebos = {}
    if section.placebo:
        twins = named("placebo", section.placebo)
        by_protocol = {twin.source_name: twin for twin in twins if not has_own_texts(twin)}
        if any(run.source_name not in by_protocol for run in runs.values()):
            raise refusal("placebo", "name a run that has the same protocol, and a `texts_file`.")
        placebos = {run.name: by_protocol[run.source_name] for run in runs.values()}
    return Estimand(name, section, list(runs.values()), placebos)
