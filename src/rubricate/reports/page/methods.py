"""The methods paragraph and the GUIDE-LLM checklist, from what the study recorded."""

import json
from dataclasses import dataclass

from rubricate import __version__
from rubricate.errors import listed
from rubricate.reports.page.accuracy import split_sizes
from rubricate.reports.page.blocks import Blank, Table, Text, counted, joined, number, parts
from rubricate.reports.page.estimates import subject
from rubricate.reports.page.findings import Findings, Finished
from rubricate.reports.page.summary import accuracy_text
from rubricate.study.model import Run

ACCESS = {
    "openai": "through the OpenAI API",
    "anthropic": "through the Anthropic API",
    "openai_compatible": "through an OpenAI-compatible server",
    "local": "locally, as a sentence-embedding model that picks the nearest category description",
    "python": "through a Python function",
}
CORRECTIONS = {
    "stratified": "a stratified estimator",
    "difference": "the difference estimator",
    "full": "design-based supervised learning",
    "tuned": "prediction-powered inference with tuned reliance (PPI++)",
}


@dataclass
class Account:
    """The sentences about one run. The paragraph and the checklist are both made from them."""

    found: Findings
    one: Finished

    @property
    def run(self) -> Run | None:
        return self.one.run if isinstance(self.one.run, Run) else None

    def purpose(self) -> Text:
        summary = self.one.summary
        fields = joined(field["name"] for field in summary["fields"])
        selection = (
            f" ({self.run.selection})" if self.run and self.run.selection != "all rows" else ""
        )
        return [
            f"We coded {fields} for {counted(summary['rows'], 'row')}{selection} of ",
            Blank("name and cite the data"),
            ".",
        ]

    def model(self) -> Text:
        if not self.run:
            return ["The labels were made by ", Blank("model, version, dates and settings"), "."]
        served, days = self.one.summary["models_returned"], self.one.days
        name = self.found.model_of(self.run)
        version = f" (served as {joined(served)})" if served and served != [name] else ""
        when = f" between {days[0]} and {days[1]}" if days[1:] else f" on {days[0]}" if days else ""
        return f"We used {name}{version}{when}."

    def access(self) -> Text:
        if not self.run:
            return Blank("API or local; separate calls or a running chat")
        provider, size = self.run.protocol.provider, self.run.protocol.task.rows_per_request
        mode = ", in batches" * (self.run.execution == "batch")
        host = [" (", Blank("who hosted it"), ")"] if provider.base_url or provider.serve else []
        rows = "one row" if size == 1 else f"up to {size:,} rows"
        return [f"It was run {ACCESS[provider.kind]}", *host, f"{mode}, with {rows} to a request."]

    def settings(self) -> Text:
        if not self.run:
            return Blank("temperature and other settings")
        protocol = self.run.protocol
        if protocol.provider.kind == "local":
            return "It has no sampling settings."
        options = joined(f"{key} = {json.dumps(value)}" for key, value in protocol.options.items())
        given = f"We set {options}, and left other" if options else "We left all"
        limit = f"Replies were limited to {protocol.task.max_output_tokens:,} tokens"
        repeats = f", and each row got the most frequent of {protocol.replicates} answers"
        return f"{given} settings at their defaults. {limit}{repeats * (protocol.replicates > 1)}."

    def prompts(self) -> Text:
        if not self.run:
            return ["The prompts are at ", Blank("where the prompts can be read"), "."]
        shown = len(self.run.protocol.examples)
        examples = f"The prompt showed {counted(shown, 'labelled example')}. " * bool(shown)
        withheld = "" if self.found.shows_texts else ", without the texts that they quote,"
        return f"{examples}The exact prompts{withheld} are in the replication package."

    def processing(self) -> Text:
        summary, checked = self.one.summary, ""
        if self.run:
            attempts = counted(self.run.protocol.task.max_attempts, "attempt")
            checked = (
                f"Each reply was checked against the schema, with up to {attempts} for a row. "
            )
        reasons = joined(f"{n:,} {status}" for status, n in self.one.failures.items())
        outcome = "Every row received an answer."
        if reasons:
            outcome = (
                f"{summary['statuses']['ok']:,} rows received an answer; of the rest, {reasons}."
            )
        cut, dropped = summary.get("truncated_rows"), summary.get("dropped_rows")
        outcome += f" We shortened {counted(cut, 'long row')} before sending." if cut else ""
        return (
            checked + outcome + (f" We dropped {counted(dropped, 'duplicate')}." if dropped else "")
        )

    def gold(self) -> Text:
        found, settings = self.found, self.found.config.gold
        if not (settings and found.gold):
            return [Blank("no human labels check this coding; describe any validation"), "."]
        drawn: Text = "drawn with known probabilities"
        if not all(row["probability"] for row in found.gold):
            partly = any(row["probability"] for row in found.gold)
            drawn = "drawn at random" if settings.sampling and not partly else Blank("how chosen")
        alphas = [
            f"{number(row['krippendorff_alpha'], '.2f')} for {row['field']}"
            for row in found.agreement
            if not row["coder_a"]
        ]
        rule = "a majority" if settings.settle == "majority" else "unanimity"
        agreement = (
            f" Krippendorff's alpha between the coders was {joined(alphas)}; a row without an "
            f"adjudicated label needed {rule}."
        )
        return [
            *(f"The gold set has {counted(len(found.gold), 'row')} (", *parts(drawn)),
            f"), split into {split_sizes(found)} rows and labelled by ",
            Blank("number of coders, their expertise, training and independence"),
            "." + agreement * bool(alphas),
        ]

    def tuning(self) -> Text:
        tuning, tried = self.found.config.tuning, self.found.study.tuned
        if not (tuning and self.found.tunings):
            return ""
        models = listed(list(dict.fromkeys(map(self.found.model_of, tried))))
        return (
            f"We compared {counted(len(tried), 'protocol')} ({models}) on the {tuning.split} rows."
        )

    def holdout(self) -> Text:
        scores = [
            f"for {row['field']} was {number(row['accuracy'], '.1%')} ({accuracy_text(row)}; "
            + "".join(
                f"{name} {number(row[key], '.2f')}; "
                for key, name in (("macro_f1", "macro-F1"), ("kappa", "kappa"))
                if row[key]
            )
            + f"n = {int(row['n']):,})"
            for row in self.found.holdout_of(self.one)
        ]
        if not scores:
            return "This protocol was not scored on the holdout." * bool(self.found.gold)
        looks = len(self.found.looks)
        return (
            f"On the holdout, accuracy {joined(scores)}, with unusable replies counted as wrong. "
            f"The holdout was scored {'once' if looks == 1 else f'{looks:,} times'} in all."
        )

    def correction(self) -> Text:
        named = [self.found.study.estimates[name].settings for name in self.found.estimates]
        methods = [
            f"the {'regression ' * bool(own.formula)}{subject(own)} with "
            + CORRECTIONS[own.method if own.share else own.reliance]
            + (f", clustered by {own.cluster}" if own.cluster else "")
            for own in named
        ]
        lead = "We used the sampled holdout rows to correct for the model's errors, estimating "
        return f"{lead}{'; and '.join(methods)}." if methods else ""

    def code(self) -> Text:
        place = self.found.config.sharing.url or Blank("address of the deposit")
        return [f"The workflow (rubricate {__version__}) is deposited at ", place, "."]

    def privacy(self) -> Text:
        table = self.found.config.input
        sent = [*table.fields_sent.values(), *["an attached file"] * bool(table.attachment)]
        known = f"Of each row, the model was sent {joined(sent)}. " * bool(self.run)
        return [known, Blank("personal data: consent, masking, and what the provider retains")]


def _sentences(*texts: Text) -> list[str]:
    return [part for text in texts if text for part in (*parts(text), " ")][:-1]


def paragraph(found: Findings) -> Text:
    if not found.main:
        return Blank("no run is finished yet")
    a = Account(found, found.main)
    how = [a.access(), a.settings()] if a.run else []
    return _sentences(
        *(a.purpose(), a.model(), *how, a.prompts(), a.processing()),
        *(a.gold(), a.tuning(), a.holdout(), a.correction(), a.code()),
    )


def checklists(found: Findings) -> list[Table]:
    """One for each model, by the run that matters most."""
    runs: dict[str, Finished] = {}
    for one in filter(None, [found.main, *found.corpus, *found.finished.values()]):
        runs.setdefault(found.model_of(one.run), one)
    return [_checklist(Account(found, one), model) for model, one in runs.items()]


def _checklist(a: Account, model: str) -> Table:
    definition = a.run and a.found.definitions.get(a.run.protocol.name)
    system = a.prompts() if not definition or definition.system else "There were none."
    remembers = not a.run or a.run.protocol.provider.kind == "python"
    memory = "Each request stood alone. Only the rows of one request shared a context."
    blanks = {
        "oversight": Blank("who oversaw the model, and how"),
        "choice": Blank("the model's size, and why it was chosen"),
        "changes": Blank("any fine-tuning, retrieval, tools, search or prompt optimisation"),
        "use": Blank("whether the human labels also shaped the prompt"),
        "edits": Blank("any corrections by hand"),
    }
    items: list[tuple[str, str, list[Text]]] = [
        ("A.1", "Purpose", [a.purpose()]),
        ("A.2", "Human oversight", [blanks["oversight"]]),
        ("B.1", "Model and dates", [a.model(), a.tuning(), blanks["choice"]]),
        ("B.2", "Access", [a.access()]),
        ("B.3", "Settings", [a.settings()]),
        ("B.4", "Customisation", [blanks["changes"]]),
        ("B.5", "Memory", [Blank("what was remembered between calls") if remembers else memory]),
        ("C.1", "Prompts", [a.prompts()]),
        ("C.2", "System instructions", [system]),
        ("D.1", "Personal data", [a.privacy()]),
        ("E.1", "Human validation", [a.gold(), a.holdout(), blanks["use"]]),
        ("E.2", "Post-processing", [a.processing(), a.correction(), blanks["edits"]]),
        ("F.1", "Code", [a.code()]),
        ("G.1", "Interests", [Blank("funding, free credits, and ties to AI companies")]),
    ]
    rows: list[list[Text]] = [[item, topic, _sentences(*answer)] for item, topic, answer in items]
    note = "The core items of GUIDE-LLM v1.0. Its authors' form has the full wording of each."
    return Table(f"GUIDE-LLM checklist: {model}", ["Item", "Topic", "Answer"], rows, note)
