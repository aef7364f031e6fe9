import pytest


@pytest.fixture(scope="session")
def grammars(reference_data):
    return reference_data / "grammars"


@pytest.fixture
def written(tmp_path):
    def write(text, name="tableaux.txt", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write
