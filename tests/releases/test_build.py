import subprocess
import sys

import pytest

from apps.releases import build
from apps.releases.pointer import Busy, Pointer, Shelf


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
        shelf.point(Pointer("new", "old", on_trial=True))
        assert shelf.settle().active == "new"
        with pytest.raises(Busy), shelf.one_at_a_time():
            pass
    assert shelf.settle() == Pointer("old")


def test_pruning_spares_the_newest_the_named_and_those_in_use(tmp_path):
    shelf = Shelf(tmp_path)
    for name in "abcdefgh":
        shelf.tree(name).mkdir(parents=True)
    shelf.point(Pointer("b", "a"))
    with subprocess.Popen([sys.executable, "-c", "input()", shelf.python("d")], stdin=subprocess.PIPE) as keeper:
        build.prune(shelf)
        keeper.kill()
    assert "".join(sorted(path.name for path in shelf.folder.iterdir() if path.is_dir())) == "abdfgh"
