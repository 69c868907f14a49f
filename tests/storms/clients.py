"""The storm's users: they submit, repeat themselves, cancel and watch, and try again whatever goes wrong."""

import json
import random
import threading
import time
from contextlib import suppress

import httpx
from websockets.exceptions import WebSocketException

from useagent.journeys.user import User

PROMPT = "echo in {0} >> marks; for n in 1 2 3; do echo {0} $n; sleep {1}; done; echo out {0} >> marks"


def insist(user, method, path, **options):
    deadline = time.monotonic() + 180
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            answer = user.http.request(method, path, **options)
            if answer.status_code != 503:
                assert answer.is_success, answer.text
                return answer.json()
        time.sleep(0.05)
    raise TimeoutError(f"{method} {path} was never answered.")


class Conversation:
    """One thread, with its submitter and two viewers, one of them slow and forgetful."""

    def __init__(self, stack, name, seed):
        self.user, self._name, self._dice = User(stack.url, stack.api_key), name, random.Random(f"{seed} {name}")
        self.commands, self.viewers, self.killed = {}, [[], []], 0
        self.thread_id = None
        self.thread_id = self._submit()["thread_id"]
        self.last_cursor = None

    def converse(self, may_go_on):
        while may_go_on():
            runs = [self._submit() for _ in range(self._dice.randint(1, 3))]
            if self._dice.random() < 0.1:
                doomed = self._dice.choice(runs)
                self.commands[doomed["metadata"]["key"]]["cancelled"] = True
                insist(self.user, "POST", f"/runs/{doomed['id']}/cancel")
            self.user.wait(runs[-1], 300)

    def _submit(self):
        key = f"{self._name}-{len(self.commands)}"
        prompt = PROMPT.format(key, self._dice.choice([0, 0, 0, 0.01, 0.1]))
        request = {"prompt": prompt, "engine": "shell", "thread_id": self.thread_id, "metadata": {"key": key}}
        command = self.commands[key] = {"run_ids": [], "cancelled": False}
        answers = []

        def post():
            answers.append(insist(self.user, "POST", "/runs", json=request, headers={"Idempotency-Key": key}))

        twins = [threading.Thread(target=post) for _ in range(self._dice.random() < 0.2)]
        for twin in twins:
            twin.start()
        post()
        for twin in twins:
            twin.join()
        command["run_ids"] = [answer["id"] for answer in answers]
        return answers[0]

    def watch(self, number):
        seen, dice = self.viewers[number], random.Random(self._name)

        def cursor():
            return seen[-1]["cursor"] if seen else 0

        def behind():
            return self.last_cursor is None or cursor() < self.last_cursor

        while behind():
            with suppress(OSError, WebSocketException), self.user.socket(self.thread_id, after=cursor()) as socket:
                while behind() and not (number and dice.random() < 0.02):
                    with suppress(TimeoutError):
                        seen += json.loads(socket.recv(1)).get("events", [])
                    time.sleep(dice.choice([0] * 50 + [1]) if number else 0)
            time.sleep(0.1)
