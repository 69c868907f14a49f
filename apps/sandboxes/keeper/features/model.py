"""A run's account with its model provider: what it has spent, and whether the provider is answering."""

import asyncio
import time
from importlib import import_module
from typing import Any

from apps.core import kinds
from apps.sandboxes.keeper.features import Feature
from apps.sandboxes.keeper.meter import Reading, Tally, cost
from apps.sandboxes.keeper.outcome import Failure, Outcome
from apps.sandboxes.keeper.turn import Turn

DAY_IS_SPENT = "The organization has used its daily budget. It starts again at 00:00 UTC."


class Account:
    def __init__(self, turn: Turn, config: dict[str, Any]) -> None:
        self.turn, self.config = turn, config
        self.tally = Tally()
        self.calls: set[asyncio.Task[Any]] = set()
        #: Why the latest call for the run's own work failed, and since when none has worked.
        self.trouble: Failure | None = None
        self.troubled_since: float | None = None

    def note(self, trouble: Failure | None) -> None:
        self.trouble = trouble
        self.troubled_since = (self.troubled_since or time.monotonic()) if trouble else None

    def charge(self, model: str, reading: Reading) -> None:
        tokens = reading.close()
        usd = cost(self.config["prices"], model, tokens)
        self.tally.add(tokens, usd, exact=reading.exact)
        self.turn.record({"type": "charge", "model": model[:200], "tokens": sum(tokens.values()), "cost_usd": usd})
        self.turn.event(kinds.USAGE_UPDATED, **self.tally.usage())
        if failure := self.overspent():
            self.turn.stop(failure.outcome)

    def overspent(self) -> Failure | None:
        limits, tally = self.turn.limits.values, self.tally
        if tally.usd > limits["max_cost_usd"]:
            return Failure("budget_exceeded", f"The run passed max_cost_usd ({limits['max_cost_usd']:g}).")
        # The operator's limit on tokens stands in for an unknown price. One that the run asked for counts all.
        counted = tally.tokens if "max_tokens" in self.turn.prompt["asked_limits"] else tally.unpriced_tokens
        if counted > limits["max_tokens"]:
            return Failure("budget_exceeded", f"The run passed max_tokens ({limits['max_tokens']:,.0f}).")
        return None

    def out_of_budget(self) -> Failure | None:
        """Why no further call may start. A run that needs none is left to complete."""
        spent = self.tally.usd >= self.config["usd_left"] or self.tally.unpriced_tokens >= self.config["tokens_left"]
        return Failure("budget_exceeded", DAY_IS_SPENT) if spent else None

    async def settle(self) -> None:
        """End the calls in flight, so that each is charged before the seal."""
        for call in self.calls:
            call.cancel()
        if self.calls:
            await asyncio.wait(self.calls)


class Model(Feature):
    #: Early, so that calls are settled before another feature acts on the turn's success.
    ORDER = 5
    account: Account | None = None

    def configure(self, turn: Turn, config: Any) -> None:
        self.account = Account(turn, config)

    async def prepare(self, turn: Turn) -> None:
        # The relay takes a while to import, and the engine takes longer to start.
        self.keeper.background(asyncio.to_thread(import_module, "apps.sandboxes.keeper.routes.model"))

    async def conclude(self, turn: Turn) -> None:
        if self.account:
            await self.account.settle()

    async def finish(self, turn: Turn, outcome: Outcome) -> None:
        account, self.account = self.account, None
        if account:
            await account.settle()

    def obey(self, turn: Turn, instruction: dict[str, Any]) -> None:
        if self.account and self.account.turn is turn:
            self.account.config.update(instruction["left"])


FEATURE = Model
