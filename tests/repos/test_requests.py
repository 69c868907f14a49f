import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.repos.credentials import clean_host
from apps.runs.models import Run
from apps.sandboxes.keeper.git.remotes import Remote
from tests import factories

APP = "https://github.com/acme/app.git"


def submit(api, **request):
    return api.post("/api/v1/runs", {"prompt": "true", "engine": "shell", **request})


@pytest.mark.parametrize(
    "typed",
    [
        "git@github.com:acme/app.git",
        "ssh://git@github.com:22/acme/app.git",
        " HTTPS://GitHub.com:443/acme/app.git/\n",
        "https://someone@github.com/acme/app.git",
        "github.com/acme/app.git",
    ],
)
def test_an_address_is_understood_however_it_is_typed(typed):
    assert Remote.parse(typed).url == APP
    assert clean_host(typed) == "github.com"


@given(st.lists(st.sampled_from([*"/.:@%?#\\ a1\n", "https://", "..", "%2e", "%2F", "git@", "host.com"])).map("".join))
def test_an_address_that_is_taken_is_plain_and_stable(text):
    try:
        remote = Remote.parse(text)
    except ValueError:
        return
    assert Remote.parse(remote.url) == remote
    assert not {"", ".", ".."} & set(remote.path.split("/"))
    assert not set("?#\\ \n") & set(remote.url) and "%2e" not in remote.path and "%2F" not in remote.path


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"repos": [{"url": "/srv/git/app.git"}]}, "path on the server"),
        ({"repos": [{"url": "../app"}]}, "path on the server"),
        ({"repos": [{"url": "file:///srv/git/app.git"}]}, "file:// addresses"),
        ({"repos": [{"url": "ext::sh -c id"}]}, "path on the server"),
        ({"repos": [{"url": "https://me:hunter2@github.com/acme/app"}]}, "may not hold a password"),
        ({"repos": [{"url": APP, "ref": "--upload-pack=id"}]}, "cannot name a branch"),
        ({"repos": [{"ref": "main"}]}, "repos.0.url"),
        ({"repos": [APP], "publish": {"branch": "main"}}, "start with useagent/"),
        ({"repos": [APP], "publish": {"branch": "useagent/../main"}}, "cannot name a branch"),
        ({"repos": [APP], "publish": True}, "needs a token for github.com"),
        ({"publish": {}}, "needs a repository"),
        ({"environment": "python"}, "no environment named 'python'"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(api, request_, cause):
    response = submit(api, **request_)
    assert (response.status_code, Run.objects.count()) == (400, 0)
    assert cause in response.json()["detail"] and "hunter2" not in response.text


def test_a_thread_keeps_its_branch(api):
    api.post("/api/v1/git-credentials", {"host": "github.com", "token": "t"})
    thread = submit(api, repos=[APP], publish={"branch": "useagent/one"}).json()["thread_id"]
    assert submit(api, thread_id=thread, publish=False).status_code == 201
    assert Run.objects.get(id=submit(api, thread_id=thread, publish=True).json()["id"]).settings["branch"] == (
        "useagent/one"
    )
    assert submit(api, thread_id=thread, publish={"branch": "useagent/two"}).status_code == 400


def test_an_environment_is_kept_by_its_organization_alone(api, api_for, owner):
    made = api.post("/api/v1/environments", {"name": "Python", "image": "python:3"}).json()
    assert api.get("/api/v1/environments/python").json() == api.get(f"/api/v1/environments/{made['id']}").json()
    assert api.post("/api/v1/environments", {"name": "PYTHON"}).status_code == 409
    assert api.patch("/api/v1/environments/python", {"variables": {"CI": 1}}).json()["variables"] == {"CI": "1"}
    assert Run.objects.get(id=submit(api, environment="Python").json()["id"]).settings["image"] == "python:3"
    assert api_for(factories.MemberFactory(role="owner")).delete("/api/v1/environments/python").status_code == 404
    member = api_for(factories.MemberFactory(organization=owner.organization))
    assert member.delete("/api/v1/environments/python").status_code == 403
    assert api.delete("/api/v1/environments/python").status_code == 204


def test_only_approved_host_folders_are_taken(api, settings, tmp_path):
    (tmp_path / "tools/node").mkdir(parents=True)
    (tmp_path / "tools/link").symlink_to(tmp_path)
    settings.HOST_FOLDERS = [str(tmp_path / "tools"), str(settings.HOME)]

    def refusal(folder):
        return api.post("/api/v1/environments", {"name": "e", "folders": [str(folder)]}).json().get("detail")

    assert "not approved" in refusal(tmp_path) and "not approved" in refusal(tmp_path / "tools/link")
    assert "data folder" in refusal(settings.HOME)
    assert "not a folder" in refusal(tmp_path / "tools/none")
    assert refusal(tmp_path / "tools/node") is None


def test_a_token_is_never_read_back(api):
    for token in ("first-token", "second-token\n"):
        assert api.post("/api/v1/git-credentials", {"host": "https://GitHub.com/", "token": token}).status_code == 201
    listed = api.get("/api/v1/git-credentials")
    assert [each["host"] for each in listed.json()["results"]] == ["github.com"]
    assert "second-token" not in listed.text
    assert api.delete("/api/v1/git-credentials/github.com").status_code == 204
