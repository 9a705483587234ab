import sys

import pytest

from vcheck.manifests.errors import ConfigError
from vcheck.onnx_models import training
from vcheck.onnx_models.training.folder import RECORD, Folder

PLAN = {"data": "a", "batch_size": 8}


@pytest.mark.parametrize("name", ["config.json", RECORD])
def test_a_folder_of_other_files_is_left_as_it_is(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(ConfigError, match="no training run's"), Folder(tmp_path, PLAN).claimed():
        pass
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "{}"}


def test_the_plan_may_change_until_there_is_work_to_lose(tmp_path):
    other = PLAN | {"batch_size": 4}
    with Folder(tmp_path, other).claimed():
        pass
    with Folder(tmp_path, PLAN).claimed() as folder:
        folder.checkpoint.touch()
    with (
        pytest.raises(ConfigError, match=r"checkpoint .* in: batch size\."),
        Folder(tmp_path, other).claimed(),
    ):
        pass
    with Folder(tmp_path, PLAN).claimed() as folder:
        folder.note(finished=True)
    assert [path.name for path in tmp_path.iterdir()] == [RECORD]
    with pytest.raises(ConfigError, match="holds a model"), Folder(tmp_path, other).claimed():
        pass
    assert [path.name for path in tmp_path.iterdir()] == [RECORD]


def test_two_runs_cannot_share_a_folder(tmp_path):
    first, second = Folder(tmp_path, PLAN), Folder(tmp_path, PLAN)
    with first.claimed(), pytest.raises(ConfigError, match="Another run"), second.claimed():
        pass


def test_without_the_extra_it_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(ConfigError, match=r"peft\. .*pip install '\.\[train\]'"):
        training.require_extra()
