"""A finished study to the folder that its author deposits."""

import shutil
from pathlib import Path

from rubricate import BUNDLE
from rubricate.errors import Problems, StudyError, listed
from rubricate.files import write_text
from rubricate.reports.checksums import SUMS, write_sums
from rubricate.reports.package import software
from rubricate.reports.package.deposited import deposit
from rubricate.reports.package.folder import ConfigFolder, write_yaml
from rubricate.reports.package.readme import write_citation, write_pdf, write_readme
from rubricate.reports.package.records import copy_store
from rubricate.reports.package.textless import Textless
from rubricate.reports.package.verify import SCRIPT, packaged_files, results_problems
from rubricate.reports.package.whole import copy_study
from rubricate.reports.page.findings import Findings
from rubricate.steps.acts.init import SNAKEFILE
from rubricate.steps.job import Job
from rubricate.study.variables import covariates_of

PROFILE = "profiles/default/config.yaml"
CHUNK, OVERLAP = 1 << 24, 1000


def run(job: Job) -> None:
    found, package = Findings(job.study), Path(job.output[0]).parent
    # An earlier package may hold what is now withheld, and half of one must not be deposited.
    shutil.rmtree(package, ignore_errors=True)
    try:
        _build(found, package)
        job.closing_lines += _leaks(found, package)
        write_sums(package / SUMS, packaged_files(package))
    except BaseException:
        shutil.rmtree(package, ignore_errors=True)
        raise
    kind = "" if found.shows_texts else ", without the texts"
    job.closing_lines.append(
        f"Replication package{kind}: {package}\n  To try it: sh {package / SCRIPT}"
    )


def _build(found: Findings, package: Path) -> None:
    study = found.study
    own = [study.folder / name for name in study.config.sharing.files]
    problems = Problems(
        study.document.problem(("sharing", "files"), f"{path} is no file. Correct the path.")
        for path in own
        if not path.is_file()
    )
    if edited := results_problems(study.root):
        problems += [*edited, "Delete results/ and run this again: the store rebuilds the tables."]
    problems.raise_any()
    folder = ConfigFolder(package / "config")
    if found.shows_texts:
        config = copy_study(found, folder)
        copy_store(found, package / "store")
    else:
        textless = Textless(found, folder)
        if not textless.fields:
            message = "every answer is free text, which may quote the rows, so none can be shared."
            raise StudyError(study.document.problem(("sharing", "texts"), message))
        config = textless.write()
        textless.copy_samples(package / "store")
    write_yaml(folder.path / "config.yaml", config)
    rebuilt = deposit(found, package)
    software.copy_software(package)
    write_text(package / "Snakefile", SNAKEFILE)
    write_text(package / PROFILE, (BUNDLE / "workflow" / PROFILE).read_text("utf-8"))
    shutil.copyfile(Path(software.__file__).with_name(SCRIPT), package / SCRIPT)
    (package / SCRIPT).chmod(0o755)
    write_citation(found, package)
    write_readme(found, package, folder.columns, rebuilt)
    for path in own:
        shutil.copyfile(path, package / path.name)
    write_pdf(package)


def _leaks(found: Findings, package: Path) -> list[str]:
    """What could not be taken out, since the fingerprints or the tables rest on it."""
    keys, homes = dict[str, None](), dict[str, None]()
    secrets, home = [secret.encode() for secret in found.scrub.secrets], bytes(Path.home()) + b"/"
    for path in sorted(packaged_files(package)):
        name, text = path.relative_to(package).as_posix(), b""
        with path.open("rb") as file:
            while not name.startswith("software/") and (chunk := file.read(CHUNK)):
                text = text[-OVERLAP:] + chunk
                if any(secret in text for secret in secrets):
                    keys[name] = None
                if home in text and found.scrub.home.search(text.decode(errors="replace")):
                    homes[name] = None
    if keys:
        raise StudyError(
            f"No package was made: a provider's key or password would stand in {listed([*keys])}. "
            "Take it out of the study's own files, or revoke it and use a new one."
        )
    lines = [f"Check before you deposit: your home folder is named in {listed([*homes])}."]
    sent = set(found.config.input.fields_sent.values())
    needed = [name for name in covariates_of(found.study) if name in sent]
    warning = f"Check before you deposit: estimates need the sent column {listed(needed)}."
    return lines * bool(homes) + [warning] * bool(needed and not found.shows_texts)
