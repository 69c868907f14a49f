import pytest

from apps.accounts.encryption import decrypt
from apps.accounts.views import BACKEND
from apps.core.problems import Problem
from apps.engines.catalog import NODE, PACKAGED
from apps.engines.launch import launch
from apps.engines.models import ModelConnection
from tests import factories
from useagent.journeys.model import MISSING_MODEL


@pytest.fixture
def connect(api, model, settings):
    settings.MODEL_PRIVATE_HOSTS = [model.url]

    def post(provider="openai", **body):
        fixed = {"provider": provider, "base_url": model.base_url(provider), "key": model.key}
        return api.post("/api/v1/connections", fixed | body)

    return post


@pytest.fixture
def installed(settings, tmp_path):
    settings.ENGINES_DIR = tmp_path
    for path in (NODE, *(engine.folder for engine in PACKAGED.values())):
        (tmp_path / path).mkdir(parents=True)


@pytest.mark.parametrize(("provider", "engine"), [("anthropic", "claude"), ("openai", "codex"), ("google", "gemini")])
def test_a_checked_key_is_stored_encrypted_and_its_engine_becomes_the_default(
    api, connect, model, installed, provider, engine
):
    assert (connect(provider).json()["engine"], len(model.requests)) == (engine, 1)
    stored = ModelConnection.objects.get().encrypted_key
    assert (decrypt(stored), model.key in stored) == (model.key, False)
    assert model.key not in api.get("/api/v1/connections").text
    engines = api.get("/api/v1/engines").json()["results"]
    assert [each["name"] for each in engines if not each["problem"]] == ["shell", engine, "opencode"]
    assert [each["name"] for each in engines if each["default"]] == [engine]


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        ({"key": "sk-wrong"}, "model_auth", "refused the key"),
        ({"key": ""}, "invalid", "needs a key"),
        ({"key": "two words"}, "invalid", "one word"),
        ({"model": MISSING_MODEL}, "unknown_model", MISSING_MODEL),
        ({"provider": "mine"}, "unknown_model", "It has: scripted, scripted-large."),
        ({"engine": "claude"}, "invalid", "claude cannot use openai"),
        ({"engine": "shell"}, "unknown_engine", "No engine named 'shell'"),
        ({"base_url": "localhost:11434"}, "invalid", "http://"),
        ({"base_url": "https://me:pw@models.invalid"}, "invalid", "no login"),
        ({"base_url": "https://models.invalid:99999"}, "invalid", "not a host"),
        ({"base_url": "https://models.invalid"}, "model_unavailable", "did not answer"),
    ],
)
def test_a_bad_connection_names_the_cause_and_leaves_the_good_one(connect, model, body, code, words):
    connect()
    refused = connect(**body).json()
    assert (refused["status"], refused["code"], words in refused["detail"]) == (400, code, True), refused
    assert decrypt(ModelConnection.objects.get().encrypted_key) == model.key


@pytest.mark.parametrize("typed", [" {}\r\n", '"{}"', "export OPENAI_API_KEY='{}'", "Bearer {}", "\ufeff{}"])
def test_a_key_may_be_pasted_as_it_was_found(connect, model, typed):
    assert connect(key=typed.format(model.key)).status_code == 201


@pytest.mark.parametrize("path", ["", "/", "/v1/", "/v1/chat/completions"])
def test_an_address_may_be_typed_as_it_was_found(connect, model, path):
    assert connect("Ollama", base_url=model.url + path, model="scripted").json()["base_url"] == f"{model.url}/v1"


def test_a_private_address_needs_the_operator_s_leave(connect, model, settings):
    settings.MODEL_PRIVATE_HOSTS = []
    assert (connect().json()["code"], model.requests) == ("private_address", [])


def test_only_an_owner_connects_and_only_for_their_organization(api, api_for, owner, connect):
    connect()
    member, stranger = (factories.MemberFactory(organization=owner.organization), factories.MemberFactory(role="owner"))
    assert api_for(member).delete("/api/v1/connections/openai").status_code == 403
    assert api_for(stranger).delete("/api/v1/connections/openai").status_code == 404
    assert api.delete("/api/v1/connections/openai").status_code == 204
    assert "useagent connect openai" in api.post("/api/v1/runs", {"prompt": "Hi"}).json()["detail"]


def test_an_engine_prefers_its_own_connection_and_a_model_may_name_another(owner, connect, installed):
    connect("ollama", model="qwen3:8b")
    connect("anthropic")

    def chosen(engine, model):
        return tuple(launch(owner.organization_id, engine, model)["features"]["model"].values())

    assert chosen("opencode", None) == chosen("opencode", "qwen3:8b") == ("ollama", "qwen3:8b")
    assert chosen("opencode", "anthropic:claude-haiku-4-5") == ("anthropic", "claude-haiku-4-5")
    with pytest.raises(Problem, match="claude cannot use ollama"):
        chosen("claude", "ollama:qwen3:8b")


def test_an_engine_that_is_not_installed_says_how(api, connect, settings, tmp_path):
    settings.ENGINES_DIR = tmp_path
    connect()
    assert "useagent engines install codex" in api.post("/api/v1/runs", {"prompt": "Hi"}).json()["detail"]


def test_an_owner_connects_and_removes_a_provider_in_the_admin(owner, client, model, settings, tmp_path):
    settings.MODEL_PRIVATE_HOSTS, settings.ENGINES_DIR = [model.url], tmp_path
    client.force_login(owner.user, BACKEND)
    page = "/admin/engines/modelconnection/"
    asked = {"organization": owner.organization_id, "provider": "OpenAI", "base_url": model.base_url("openai")}
    for key, words in (("sk-wrong", "refused the key"), ("two words", "one word"), (model.key, "Runs now use codex")):
        answer = client.post(f"{page}add/", {**asked, "key": key}, follow=True).text
        assert (words in answer, key in answer) == (True, False)
    assert "useagent engines install" in answer
    made = ModelConnection.objects.get()
    assert decrypt(made.encrypted_key) == model.key
    client.post(page, {"action": "remove", "index": 0, "_selected_action": made.pk})
    assert not ModelConnection.objects.exists()
