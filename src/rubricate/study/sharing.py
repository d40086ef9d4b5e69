"""The section of the config on what leaves the study: the report and the replication package."""

from rubricate.study.document import Section
from rubricate.study.sections import Names


class Sharing(Section):
    """What the report and the replication package hold, and how they are cited."""

    texts: bool = True
    """`false` keeps the coded texts, and all that may quote them, out of both."""
    authors: Names = []
    """Each as `Family, Given`, or an organisation's name."""
    license: str = ""
    """The package's licence, such as `CC-BY-4.0`."""
    url: str = ""
    """The address or DOI of the deposit."""
    files: Names = []
    """Files of your own for the top of the package, such as a licence. A `README.md` or
    `CITATION.cff` with the blanks filled in takes the place of the generated one."""
