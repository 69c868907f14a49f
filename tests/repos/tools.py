import os
from pathlib import Path

from useagent.journeys.forge import git


def completed(run):
    assert run["status"] == "completed", (run["failure"], run["result"])
    return run


def failure(run, code):
    assert (run["failure"] or {}).get("code") == code, (run["failure"], run["result"])
    return run["failure"]["message"]


def diff(user, run, *, thread=False):
    response = user.http.get(f"/threads/{run['thread_id']}/diff" if thread else f"/runs/{run['id']}/diff")
    assert response.status_code == 200, response.text
    return response.content


def files_in(patch):
    return [line.rpartition(" b/")[2] for line in patch.decode().splitlines() if line.startswith("diff --git")]


def warnings(user, run):
    return [event["data"]["code"] for event in user.events(run, "warning")]


def apply(folder, patch):
    git(folder, "apply", "--whitespace=nowarn", stdin=patch)


def contents(root):
    """Each file's bytes and whether it is executable, and each link's target."""
    found = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(folder, name) for name in (*files, *folders) if name != ".git"):
            if path.is_symlink():
                found[str(path.relative_to(root))] = str(path.readlink())
            elif path.is_file():
                found[str(path.relative_to(root))] = (path.read_bytes(), bool(path.stat().st_mode & 0o100))
    return found


def with_submodule(forge, repo, name, url=None, **options):
    inner = forge.create(name, {"lib.txt": "lib\n"}, **options)
    listing = f'[submodule "lib"]\n\tpath = lib\n\turl = {url or inner.url}\n'
    repo.commit({".gitmodules": listing}, submodules={"lib": inner.git("rev-parse", "main")})
    return inner
