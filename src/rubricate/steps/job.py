"""What a step is given."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from rubricate.errors import Unfinished
from rubricate.steps.freshness import plan_is_fresh
from rubricate.study.model import Run, Study

if TYPE_CHECKING:
    from rubricate.dispatch.plan import Plan


@dataclass
class Job:
    study: Study
    subject: str
    """The `run` wildcard, or else what follows the first word of the rule's name."""
    wildcards: Any = None
    input: Any = None
    output: Any = None
    wait: bool = True
    offline: bool = False
    closing_lines: list[str] = field(default_factory=list)
    """Shown when the whole command ends."""

    @property
    def runs(self) -> list[Run]:
        return self.study.find_runs([self.subject])

    def plan(self, run: Run) -> "Plan":
        from rubricate.dispatch.plan import Plan

        if not plan_is_fresh(self.study, run):
            raise Unfinished(
                f"{run.name}: its config or files changed while the workflow ran. Nothing is "
                "lost. Run snakemake again."
            )
        return Plan.read(run.folder, self.study.attachment_folder)
