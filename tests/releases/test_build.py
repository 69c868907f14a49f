import subprocess
import sys

import pytest
from click.testing import CliRunner

from apps.releases import build
from apps.releases.pointer import Busy, Pointer, Shelf
from useagent.cli.commands.release import command


def test_a_dirty_tree_is_refused_with_its_files(source):
    (source.folder / "stray.txt").touch()
    (source.folder / "useagent/config.py").write_text("")
    with pytest.raises(build.Refused, match=r"(?s)useagent/config\.py.*stray\.txt"):
        build.choose(source.folder, "HEAD")


def test_an_unknown_ref_is_named(source):
    with pytest.raises(build.Refused, match="no commit named '--all'"):
        build.choose(source.folder, "--all")


def test_a_release_on_trial_lasts_only_as_long_as_its_shipper(tmp_path):
    shelf = Shelf(tmp_path)
    with shelf.one_at_a_time():
        shelf.point(Pointer("new", "old", on_trial=True, earlier="older"))
        assert shelf.settle().active == "new"
    assert shelf.settle() == shelf.settle() == Pointer("old", "older")


def test_the_lane_takes_one_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr("apps.releases.pointer.LOCK_SECONDS", 0)
    with Shelf(tmp_path).one_at_a_time(), pytest.raises(Busy), Shelf(tmp_path).one_at_a_time():
        pass


def test_two_processes_that_withdraw_one_trial_go_back_one_release(tmp_path):
    shelf, other = Shelf(tmp_path), Shelf(tmp_path)
    shelf.point(Pointer("new", "old", on_trial=True))
    write = shelf.point
    shelf.point = lambda pointer: (other.settle(), write(pointer))
    assert shelf.settle() == Pointer("old")


@pytest.mark.parametrize("budget", ["0", "-1", "nan", "inf", "2,50"])
def test_a_budget_must_be_an_amount(budget):
    assert "not an amount above 0" in CliRunner().invoke(command, ["verify", "--live", f"--budget={budget}"]).output


def test_pruning_spares_the_newest_the_named_and_those_in_use(tmp_path):
    shelf = Shelf(tmp_path)
    for name in "abcdefgh":
        shelf.tree(name).mkdir(parents=True)
    shelf.point(Pointer("b", "a"))
    waiting = [sys.executable, "-uc", "print(); input()", shelf.python("d")]
    with subprocess.Popen(waiting, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as keeper:
        keeper.stdout.readline()  # Until it runs, it may show no command line.
        build.prune(shelf)
        keeper.kill()
    assert "".join(sorted(path.name for path in shelf.folder.iterdir() if path.is_dir())) == "abdfgh"
