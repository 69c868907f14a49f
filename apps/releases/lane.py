"""The guarded release lane: build, prove, activate, prove again."""

import os
import socket
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings

from apps.core.crash import crash_point
from apps.releases import build, checks, proofs, records
from apps.releases.build import Commit, Refused
from apps.releases.models import CaseResult, Release, State
from apps.releases.pointer import INSTALLED, Busy, Pointer
from apps.releases.proofs import Result
from apps.releases.records import shelf
from useagent import config
from useagent.journeys.stack import until

Say = Callable[[str], object]
SWITCH_SECONDS = 600  # The new web process migrates before it serves.


@contextmanager
def _the_lane(reason: str) -> Iterator[None]:
    """`reason` is recorded for a release that does not end up active, unless a refusal gives a better one."""
    try:
        with shelf().one_at_a_time():
            records.settle(records.ABANDONED)
            shelf().scratch.mkdir(exist_ok=True)
            tempfile.tempdir = os.environ["TMPDIR"] = str(shelf().scratch)
            try:
                yield
            except Refused as refusal:
                reason = str(refusal)
                raise
            finally:
                records.settle(reason)
    except Busy:
        raise Refused("Another release is under way. Wait for it to end.") from None


def ship(source: Path, ref: str, *, plans: Sequence[dict[str, Any]], by: str, say: Say) -> Release:
    """`plans` has one plan of journeys for each engine. Raises `Refused`, with the old release still active."""
    chosen = build.choose(source, ref)
    _require_a_server()
    with _the_lane("It was interrupted."):
        _leave_the_checkout(chosen.source, by, say)
        release = _build(chosen, by, say)
        name = str(release.id)
        _enter(release, State.PROVING)
        crash_point("release.after_build")
        say("Checking its migrations")
        proofs.check_order(shelf(), name)
        require(proofs.there_and_back(shelf(), shelf().pointer().active, name), say, release)
        for plan in plans:
            say(f"Running the matrix on {plan['engine']}")
            require(proofs.journeys(shelf(), name, plan["engine"], plan), say, release)
        build.verify(shelf(), name, release.tree)
        _try_in_production(release, say)
    return release


def roll_back(*, by: str) -> str:
    """Returns a description of what is active now. It needs no server, since the release may be why there is none."""
    with _the_lane(f"Rolled back by {by}."):
        pointer = shelf().pointer()
        if pointer.previous is None:
            raise Refused("There is no earlier release to go back to.")
        earlier = Release.objects.get(id=pointer.previous) if pointer.previous else None
        if earlier:
            build.verify(shelf(), pointer.previous, earlier.tree)
        shelf().point(pointer.withdrawn)
        crash_point("release.after_rollback")
        if _listening():
            _served(pointer.previous)
    return str(earlier or "the installed code")


def require(results: Iterable[Result], say: Say, release: Release | None = None) -> None:
    failed, count = [], 0
    for result in results:
        count += 1
        say(f"  {'ok' if result.passed else 'FAILED':<7}{result.case:<40}{result.seconds:6.1f} s")
        if release:
            CaseResult.objects.create(release=release, **{**result._asdict(), "log": result.log.replace("\0", "")})
        crash_point(f"release.after_case.{result.column}")
        if not result.passed:
            say(result.log)
            failed.append(f"{result.case} ({result.column})")
    if failed or not count:
        raise Refused(f"These cases failed: {', '.join(failed)}." if failed else "No case ran.")


def _enter(release: Release, state: State) -> None:
    release.state = state
    release.save(update_fields=["state"])


def _build(chosen: Commit, by: str, say: Say) -> Release:
    release = Release.objects.create(machine=config.machine(), shipped_by=by, **chosen._asdict())
    say(f"Building {release}")
    build.build(shelf(), str(release.id), chosen)
    return release


def _leave_the_checkout(source: str, by: str, say: Say) -> None:
    """A server that runs from the checkout has nothing to go back to: after a pull, that holds the candidate."""
    serving = shelf().serving()
    if shelf().pointer().active == INSTALLED and serving and serving.checkout == source and serving.commit:
        say("The server runs from this checkout. The commit that it started with becomes the release to go back to.")
        name = str(_build(build.choose(Path(source), serving.commit), by, say).id)
        shelf().point(Pointer(name))
        _served(name)
        records.follow_the_pointer("")


def _try_in_production(release: Release, say: Say) -> None:
    say("Activating")
    name, before = str(release.id), shelf().pointer()
    _enter(release, State.ON_TRIAL)
    try:
        shelf().point(Pointer(name, before.active, on_trial=True, earlier=before.previous))
        crash_point("release.after_pointing")
        _served(name)
        crash_point("release.after_activation")
        say("Checking it in production")
        plan = {"url": settings.LOCAL_URL, "key": checks.new_key()}
        require(proofs.journeys(shelf(), name, "production", plan), say, release)
    except BaseException:
        say("Rolling back")
        shelf().point(before)
        with suppress(Refused):  # The first failure is the one to tell.
            _served(before.active)
        raise
    shelf().point(Pointer(name, before.active))
    crash_point("release.after_proof")


def _listening() -> bool:
    address = urlsplit(settings.LOCAL_URL)
    with suppress(OSError), socket.create_connection((address.hostname, address.port or 80), timeout=30):
        return True
    return False


def _require_a_server() -> None:
    if not _listening():
        fix = "Start `useagent serve`, and give this command the same USEAGENT_HOST and USEAGENT_PORT."
        raise Refused(f"No server listens at {settings.LOCAL_URL}. {fix}")


def _served(name: str) -> None:
    def switched() -> bool:
        if shelf().pointer().active != name:
            raise Refused("It did not boot here. The server's log says why.")
        _require_a_server()
        return (serving := shelf().serving()) is not None and serving.release == name

    try:
        until(switched, SWITCH_SECONDS)
    except TimeoutError:
        raise Refused("The server did not switch over. Is `useagent serve` running with this home?") from None
