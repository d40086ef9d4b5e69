"""What must hold before a study measures anything, and the locks on the holdout."""

from pathlib import Path
from shlex import quote

from rubricate.errors import Problems, StudyError, suggest
from rubricate.protocol.define import define
from rubricate.protocol.examples import shown_rows
from rubricate.results.imported import fingerprint, read_imported
from rubricate.steps.job import Job
from rubricate.store.looks import is_edited, lock
from rubricate.store.splits import load_gold, rows_of_split
from rubricate.store.store import Store
from rubricate.study.compared import comparison_problems
from rubricate.study.gold import Gold
from rubricate.study.model import ImportedRun, Run, Study
from rubricate.study.rows import read_rows


def run(job: Job) -> None:
    problems = Problems()
    check_gold(job.study, Gold.load(Path(job.input.gold)), problems)
    problems.raise_any()
    for run in job.study.validated:
        lock(Store(job.study.root), run.source_name, seal(job.study, run))


def check_measures(study: Study, problems: Problems) -> None:
    """Add all that the steps that measure would refuse, and write nothing."""
    problems += comparison_problems(study)
    if not (study.imported or study.config.gold or study.estimates):
        return
    rows = read_rows(study)
    for run in study.imported.values():
        with problems.gather():
            read_imported(study, rows, run)
    if study.config.gold:
        with problems.gather():
            check_gold(study, load_gold(study, rows), problems)
    if study.estimates:
        from rubricate.steps.covariates import check_estimates  # It loads SciPy.

        check_estimates(study, rows, problems)


def check_gold(study: Study, gold: Gold, problems: Problems) -> None:
    tuning = study.config.tuning
    for protocol in {run.protocol.name: run.protocol for run in study.runs.values()}.values():
        with problems.gather():
            shown_rows(study, gold, protocol, define(study, protocol))
    for run in study.tuned if tuning else ():
        with problems.gather():
            assert tuning
            _check_scorable(study, "tuning", run, rows_of_split(study, gold, tuning.split))
    for run in study.validated:
        with problems.gather():
            _check_scorable(study, "validation", run, rows_of_split(study, gold, gold.holdout))
            refuse_if_edited(study, run)


def _check_scorable(study: Study, section: str, run: Run | ImportedRun, gold: Gold) -> None:
    own = study.fields_of(run)
    shared = [name for name in gold.fields if name in own and len(gold.settled(name))]
    found = [] if shared else ["answers no field for which these gold rows have a label."]
    for name in shared:
        ours, theirs = own[name].level, study.fields[name].level
        if own[name].family != study.fields[name].family:
            found.append(
                f"has {name} as {ours}, but gold has it as {theirs}. Give it another name."
            )
    located = (study.document.problem((section,), f'"{run.source_name}" {one}') for one in found)
    Problems(located).raise_any()


def seal(study: Study, run: Run | ImportedRun) -> str:
    if isinstance(run, ImportedRun):
        return fingerprint(run)
    replicates = run.protocol.replicates
    return define(study, run.protocol).fingerprint + (f"x{replicates}" if replicates > 1 else "")


def refuse_if_edited(study: Study, run: Run | ImportedRun) -> None:
    if is_edited(Store(study.root), run.source_name, seal(study, run)):
        raise StudyError(
            f'"{run.source_name}" has been edited since it was locked for the holdout. Undo the '
            "edit, take it out of `validation`, or allow one more look, which the ledger will "
            f"show: rubricate lock {quote(run.source_name)}{study.config_flag}"
        )


def lock_by_name(study: Study, name: str) -> bool:
    """Lock a protocol or an imported run as it is now. Returns whether that is a new lock."""
    if name in study.protocols:
        run: Run | ImportedRun = Run(name, study.protocols[name], study.results, "sync")
    elif name in study.imported:
        run = study.imported[name]
    else:
        known = [*study.protocols, *study.imported]
        raise StudyError(f'There is no protocol "{name}". {suggest(name, known)}')
    return lock(Store(study.root), name, seal(study, run))
