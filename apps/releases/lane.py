"""The guarded release lane: build, prove, activate, prove again."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User

from apps.accounts import keys, membership
from apps.accounts.actors import current_members, member_actor
from apps.core.crash import crash_point
from apps.releases import build, proofs, records
from apps.releases.build import Refused
from apps.releases.models import CaseResult, Release, State
from apps.releases.pointer import Busy, Pointer
from apps.releases.proofs import Result
from apps.releases.records import shelf
from useagent import config
from useagent.journeys.stack import until

Say = Callable[[str], object]
CHECKER = "release-checks"
SWITCH_SECONDS = 600  # The new web process migrates before it serves.


@contextmanager
def _the_lane() -> Iterator[None]:
    try:
        with shelf().one_at_a_time():
            records.settle("Its shipper died.")
            yield
    except Busy:
        raise Refused("Another release is under way. Wait for it to end.") from None


def ship(source: Path, ref: str, *, plans: Sequence[dict[str, Any]], by: str, say: Say) -> Release:
    """`plans` has one plan of journeys for each engine. Raises `Refused`, with the old release still active."""
    chosen = build.choose(source, ref)
    with _the_lane():
        release = Release.objects.create(machine=config.machine(), shipped_by=by, **chosen._asdict())
        name, current, reason = str(release.id), shelf().pointer().active, "It was interrupted."
        try:
            say(f"Building {release}")
            build.build(shelf(), name, chosen)
            _enter(release, State.PROVING)
            crash_point("release.after_build")
            say("Checking its migrations")
            proofs.check_order(shelf(), name)
            require(proofs.there_and_back(shelf(), current, name), say, release)
            for plan in plans:
                say(f"Running the matrix on {plan['engine']}")
                require(proofs.journeys(shelf(), name, plan["engine"], plan), say, release)
            build.verify(shelf(), name, release.tree)
            _try_in_production(release, current, say)
        except Refused as refusal:
            reason = str(refusal)
            raise
        finally:
            if shelf().pointer().on_trial:
                say("Rolling back")
                shelf().withdraw()
                _served(shelf().pointer().active)
            records.settle(reason)
            build.prune(shelf())
    return release


def roll_back(*, by: str) -> str:
    """Returns a description of what is active now."""
    with _the_lane():
        previous = shelf().pointer().previous
        if previous is None:
            raise Refused("There is no earlier release to go back to.")
        earlier = Release.objects.get(id=previous) if previous else None
        if earlier:
            build.verify(shelf(), previous, earlier.tree)
        shelf().withdraw()
        records.settle(f"Rolled back by {by}.")
        _served(previous)
    return str(earlier or "the installed code")


def require(results: Iterable[Result], say: Say, release: Release | None = None) -> None:
    failed, count = [], 0
    for result in results:
        count += 1
        say(f"  {'ok' if result.passed else 'FAILED':<7}{result.case:<40}{result.seconds:6.1f} s")
        if release:
            CaseResult.objects.create(release=release, **{**result._asdict(), "log": result.log.replace("\0", "")})
        if not result.passed:
            say(result.log)
            failed.append(f"{result.case} ({result.column})")
    if failed or not count:
        raise Refused(f"These cases failed: {', '.join(failed)}." if failed else "No case ran.")


def _enter(release: Release, state: State) -> None:
    release.state = state
    release.save(update_fields=["state"])


def _try_in_production(release: Release, current: str, say: Say) -> None:
    say("Activating")
    _enter(release, State.ON_TRIAL)
    shelf().point(Pointer(str(release.id), current, on_trial=True))
    crash_point("release.after_pointing")
    _served(str(release.id))
    crash_point("release.after_activation")
    say("Checking it in production")
    with _checker_key() as key:
        plan = {"url": settings.LOCAL_URL, "key": key}
        require(proofs.journeys(shelf(), str(release.id), "production", plan), say, release)
    shelf().point(Pointer(str(release.id), current))
    crash_point("release.after_proof")


def _served(name: str) -> None:
    try:
        until(lambda: shelf().serving() == name or shelf().pointer().active != name, SWITCH_SECONDS)
    except TimeoutError:
        raise Refused("The server did not switch over. Is `useagent serve` running with this home?") from None
    if shelf().pointer().active != name:
        raise Refused("It did not boot here. The server's log says why.")


@contextmanager
def _checker_key() -> Iterator[str]:
    """A key to the organization that the checks have to themselves, which is revoked afterwards."""
    user = User.objects.filter(username=CHECKER, password__startswith="!").first()
    user = user or User.objects.create_user(CHECKER)
    owner = current_members().filter(user=user).first() or membership.create_organization(name=CHECKER, owner=user)
    _, token = keys.create_key(member_actor(owner), owner, name="Release checks")
    try:
        yield token
    finally:
        for key in owner.keys.filter(revoked_at=None):
            keys.revoke_key(member_actor(owner), key)
