import pytest
from projects import Project


@pytest.fixture
def project(translator, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path, translator)


def pytest_addoption(parser):
    parser.addoption("--histories", help="a folder of real projects' commits, for test_replay.py")
