import pytest
from parts import claims, write_parts

from pensolve.streaming import partitions
from pensolve.streaming.local import LocalPartitions


@pytest.fixture(scope="session")
def table():
    return claims()


@pytest.fixture(scope="session")
def folder(table, tmp_path_factory):
    return write_parts(table, tmp_path_factory.mktemp("claims"))


@pytest.fixture
def small_blocks(monkeypatch):
    """Cut even a small file into several pieces and blocks."""
    monkeypatch.setattr(partitions, "BLOCK_CELLS", 32 * 13)
    monkeypatch.setattr(partitions, "FEWEST_BLOCK_ROWS", 32)


@pytest.fixture
def passes(monkeypatch):
    """The label of each pass that is made on this machine."""
    labels, original = [], LocalPartitions._results

    def recorded(self, function, label, *others):
        labels.append(label)
        return original(self, function, label, *others)

    monkeypatch.setattr(LocalPartitions, "_results", recorded)
    return labels
