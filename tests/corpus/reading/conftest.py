import pytest

from tests import helpers


@pytest.fixture
def read(tmp_path):
    """Reads content from a file whose name says nothing about its format."""

    def read(content, **options):
        if isinstance(content, list):
            content = helpers.json_lines(content)
        return helpers.read(helpers.write(tmp_path / "input", content), **options)

    return read
