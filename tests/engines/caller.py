"""The puppet agent, with the relay. It shows in milliseconds what a real engine shows in seconds."""

from pathlib import Path

from apps.engines import inside
from useagent.journeys import puppet

CALLING = """
from http.client import HTTPConnection

def post(path, method="POST", headers={}, **body):
    desk = HTTPConnection("127.0.0.1:7411")
    desk.request(method, "/model/" + path, json.dumps(body), headers)
    answer = desk.getresponse()
    return answer.status, answer.read().decode()

def chat(prompt="Hi", model="scripted", tools=[{"name": "bash"}]):
    messages = [{"role": "user", "content": prompt}]
    return post("chat/completions", model=model, stream=True, tools=tools, messages=messages)
"""


def add_caller(user, model, /, provider="scripted", **connection):
    """Register it with a connection. Its prompts may call `post` and `chat`."""
    source = Path(puppet.__file__).read_text().replace("\nif __name__", CALLING + "\nif __name__")
    command = [f"{inside.PYTHON}/bin/python3", "-ISc", source]
    env = {"LD_LIBRARY_PATH": f"{inside.PYTHON}/lib"}
    user.post("/engines", name="caller", command=command, env=env, connection=provider)
    fixed = {"provider": provider, "engine": "caller", "base_url": model.base_url(provider), "key": model.key}
    user.post("/connections", **fixed | {"model": "scripted", "check": False} | connection)
    return "caller"


def warnings(user, run):
    return [event["data"] for event in user.events(run, "warning")]
