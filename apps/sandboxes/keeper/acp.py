"""An engine that speaks the Agent Client Protocol. Its process and session live on from turn to turn."""

import asyncio
import json
from contextlib import suppress
from typing import Any

from apps.engines import inside
from apps.sandboxes.keeper.outcome import Failure
from apps.sandboxes.keeper.rpc import Message, Refusal, Rpc
from apps.sandboxes.keeper.turn import Turn

MCP_SERVER = {"type": "http", "name": "useagent", "url": f"{inside.DESK_URL}/mcp", "headers": []}
CUT_SHORT = {
    "max_tokens": "The model reached its limit of tokens.",
    "max_turn_requests": "The engine reached its limit of model requests.",
    "refusal": "The model refused to go on.",
    "cancelled": "The engine ended the turn early.",
}
#: With it, engines report a command's plain output and its exit code.
CLIENT = {"protocolVersion": 1, "clientCapabilities": {"_meta": {"terminal_output_delta": True}}}
DESCRIBING = ("title", "kind", "rawInput", "locations")
MAX_DESCRIBED = 200


def _environment(turn: Turn) -> dict[str, str]:
    engine = turn.prompt["engine"]
    asking = engine.get("asking_env", {}) if "approvals" in turn.prompt["features"] else {}
    return turn.env | engine.get("env", {}) | asking


def _trouble(turn: Turn) -> Failure | None:
    """Why the engine's last model call failed, if it did. The relay knows better than the engine tells."""
    relay: Any = turn.keeper.feature("model") if "model" in turn.prompt["features"] else None
    return relay.account.trouble if relay else None


def _identity(turn: Turn) -> str:
    """All that an engine reads only as it starts."""
    return json.dumps([turn.prompt["engine"], _environment(turn), turn.prompt["tools"]], sort_keys=True)


class Acp:
    def __init__(self, turn: Turn) -> None:
        self._keeper, self._identity = turn.keeper, _identity(turn)
        self._rpc: Rpc | None = None
        self._session: str | None = None
        #: The turn that hears the engine. There is none between turns.
        self._turn: Turn | None = None
        self._prompted = self._denied = self._gave_up = False
        #: What the engine has said of each open tool call. Its request for permission may leave that out.
        self._described: dict[str, Message] = {}
        self._answering: set[asyncio.Task[None]] = set()

    def serves(self, turn: Turn) -> bool:
        return bool(self._rpc and self._rpc.alive and self._session) and _identity(turn) == self._identity

    async def prompt(self, turn: Turn) -> None:
        self._turn, self._denied, self._gave_up, self._described = turn, False, False, {}
        try:
            rpc = self._rpc or await self._start(turn)
            rpc.max_line = turn.limits.values["max_frame_bytes"]
            self._prompted = True
            asked = {"sessionId": self._session, "prompt": [{"type": "text", "text": turn.text}]}
            reason = (await rpc.request("session/prompt", asked)).get("stopReason")
        except Refusal as refusal:
            raise _trouble(turn) or Failure("engine_error", f"The engine reported an error: {refusal}") from None
        finally:
            self._turn, self._prompted = None, False
            for task in self._answering:
                task.cancel()
        if trouble := _trouble(turn):
            raise trouble
        if self._gave_up:
            raise Failure("engine_error", f"The engine gave up: {turn.recorder.answer.strip()[-1000:]}")
        if reason == "cancelled" and self._denied and not turn.stopping:
            turn.warn("ended_by_denial", "The engine ends its turn when a tool call is denied. Reply to go on.")
        elif reason != "end_turn":
            raise Failure("engine_error", CUT_SHORT.get(str(reason), f"The engine stopped with {reason!r}."))

    async def ask_to_stop(self) -> bool:
        """Whether there is an answer to wait for."""
        if not (self._rpc and self._turn and self._prompted):
            return False
        self._turn.record({"type": "stopping"})
        await self._rpc.send(method="session/cancel", params={"sessionId": self._session})
        for task in self._answering:
            task.cancel()
        return True

    def close(self) -> None:
        if self._rpc:
            self._rpc.close()

    async def _start(self, turn: Turn) -> Rpc:
        engine = turn.prompt["engine"]
        rpc = self._rpc = Rpc(
            await self._keeper.box.spawn(engine["command"], _environment(turn)),
            max_line=turn.limits.values["max_frame_bytes"],
            on_message=self._hear,
            on_noise=self._hear_noise,
            room=lambda: self._turn.recorder.room() if self._turn else asyncio.sleep(0.01),
        )
        hello = await rpc.request("initialize", CLIENT)
        session = await self._open_session(turn, rpc, hello.get("agentCapabilities") or {})
        for method, params in engine.get("setup", ()):
            await rpc.request(method, {"sessionId": session, **params})
        if engine.get("model"):
            choice = {"sessionId": session, "configId": "model", "value": engine["model"]}
            try:
                await rpc.request("session/set_config_option", choice)
            except Refusal as refusal:
                turn.warn("model_not_set", f"The engine keeps its own model: {refusal}")
        self._session = session
        return rpc

    async def _open_session(self, turn: Turn, rpc: Rpc, able: dict[str, Any]) -> str:
        """The thread's earlier session if the engine can restore it, or else a new one."""
        offer = (able.get("mcpCapabilities") or {}).get("http") and not turn.prompt["engine"].get("has_gateway")
        place = {"cwd": inside.WORKSPACE, "mcpServers": [MCP_SERVER] if offer else []}
        name, earlier = turn.prompt["engine"]["name"], self._keeper.notes.read("session")
        if earlier and earlier["engine"] == name:
            ways = {
                "resume": "resume" in (able.get("sessionCapabilities") or {}),
                "load": able.get("loadSession"),
            }
            for way in filter(ways.get, ways):
                try:
                    await rpc.request(f"session/{way}", {"sessionId": earlier["id"], **place})
                    return earlier["id"]
                except Refusal as refusal:
                    self._hear_noise(f"session/{way} failed: {refusal}\n", "stdout")
        session = str((await rpc.request("session/new", place)).get("sessionId"))
        self._keeper.notes.write("session", {"engine": name, "id": session})
        if earlier:
            turn.warn("context_lost", "The engine could not restore the conversation. The files are as they were.")
        return session

    def _hear(self, message: Message) -> None:
        turn = self._turn
        if "method" in message and "id" in message:
            task = asyncio.create_task(self._answer(turn, message))
            self._answering.add(task)
            task.add_done_callback(self._answering.discard)
        # Updates before the prompt are a restored session's history, which is already stored.
        if not turn or (not self._prompted and message.get("method") == "session/update"):
            return
        turn.limits.heard()
        match message:
            case {"params": {"update": {"toolCallId": str(tool_id)} as update}}:
                self._follow(turn, tool_id, update)
            # Codex ends a failed turn like any other, and this is the only sign.
            case {"params": {"update": {"_meta": {"codex": {"threadStatus": {"type": "systemError"}}}}}}:
                self._gave_up = True
        turn.record({"type": "acp", "message": message})

    def _follow(self, turn: Turn, tool_id: str, update: Message) -> None:
        if update.get("sessionUpdate") == "tool_call":
            turn.limits.tool_opened(tool_id)
            if len(self._described) < MAX_DESCRIBED:
                self._described[tool_id] = {}
        if update.get("status") in ("completed", "failed"):
            turn.limits.tool_closed(tool_id)
            self._described.pop(tool_id, None)
        elif tool_id in self._described:
            self._described[tool_id] |= {name: update[name] for name in DESCRIBING if update.get(name)}

    def _hear_noise(self, text: str, pipe: str) -> None:
        if self._turn:
            self._turn.record({"type": "stderr", "pipe": pipe, "text": text})

    async def _answer(self, turn: Turn | None, request: Message) -> None:
        assert self._rpc
        if request["method"] != "session/request_permission":
            return await self._rpc.send(id=request["id"], error={"code": -32601, "message": "Method not found"})
        outcome = {"outcome": "cancelled"}
        with suppress(asyncio.CancelledError, LookupError, TypeError):
            if turn and not turn.stopping:
                call = request["params"]["toolCall"]
                allowed = await turn.permit(self._described.get(call["toolCallId"], {}) | call)
                self._denied |= not allowed
                verb = "allow" if allowed else "reject"
                options = {option["kind"]: option["optionId"] for option in request["params"]["options"]}
                outcome = {
                    "outcome": "selected",
                    "optionId": options.get(f"{verb}_once") or options[f"{verb}_always"],
                }
        await self._rpc.send(id=request["id"], result={"outcome": outcome})
