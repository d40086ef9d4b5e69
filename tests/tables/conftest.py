import pytest

from rubricate.errors import StudyError
from rubricate.study.tables import Source, as_text, read


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes under a name, and return the source."""

    def save(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Source(path, **options)

    return save


@pytest.fixture(scope="session")
def rows():
    """The text of the named columns, row by row."""

    def rows_of(source, columns=("id", "text")):
        table = read(source, columns)
        return list(zip(*(as_text(table[name]).to_pylist() for name in columns), strict=True))

    return rows_of


@pytest.fixture(scope="session")
def refusal():
    def message(source, columns=("id", "text")):
        with pytest.raises(StudyError) as error:
            read(source, columns)
        return str(error.value)

    return message
