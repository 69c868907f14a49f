"""The thread list and the thread page. Their scripts do the rest through the REST API."""

from collections.abc import AsyncIterator
from pathlib import Path
from typing import cast
from uuid import UUID

import msgspec
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.db import connection
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache

from apps.accounts.actors import current_members
from apps.accounts.admin_base import is_superuser, signed_in
from apps.accounts.models import Role
from apps.core import kinds
from apps.core.background import in_database
from apps.events import log
from apps.events.models import Thread
from apps.events.snapshot import snapshot
from apps.runs.models import Run
from apps.timeline import advice

_STATIC = Path(__file__).with_name("static")
_NOT_AT_FIRST = ("list.js", "forms.js", "syntax-worker.js", "highlight.js")
#: Named in the page, so that the browser fetches them together, and not one level of imports at a time.
SCRIPTS = sorted(str(path.relative_to(_STATIC)) for path in _STATIC.rglob("*.js") if path.name not in _NOT_AT_FIRST)
VIEWS = {"": "All", "needs_you": "Needs you", "active": "Active", "completed": "Completed", "failed": "Failed"}


@login_required
def threads(request: HttpRequest) -> HttpResponse:
    if not signed_in(request):
        return redirect("account")
    show = request.GET.get("show", "")
    context = {"section": "needs_you" if show == "needs_you" else "threads", "views": VIEWS, "show": show}
    return render(request, "timeline/threads.html", context)


def _check_reader(request: HttpRequest, organization_id: UUID) -> bool:
    """Whether the reader is a member. A superuser, who sees every run in the admin, may read without being one."""
    member = current_members().filter(user=cast(User, request.user), organization_id=organization_id).exists()
    if not member and not is_superuser(request):
        raise Http404
    return member


@never_cache
@login_required
def thread(request: HttpRequest, thread_id: UUID) -> HttpResponse:
    found, actor = get_object_or_404(Thread, id=thread_id), signed_in(request)
    member = _check_reader(request, found.organization_id)
    # The API answers for the session's organization alone, so a thread of another one is shown as it stands.
    live = bool(actor and actor.organization_id == found.organization_id)
    may_write = bool(actor and live and actor.has(Role.MEMBER))
    page = {
        "snapshot": snapshot(found.organization_id, found.id),
        "live": live,
        "mayWrite": may_write,
        "failures": advice.FAILURES,
        "waits": advice.WAITS,
    }
    context = {"section": "threads", "thread": found, "page": page, "member": member, "scripts": SCRIPTS}
    return render(request, "timeline/thread.html", context)


@login_required
def output(request: HttpRequest, run_id: UUID) -> StreamingHttpResponse:
    """All that one tool call printed, or with no `tool`, all the run's text. Pages keep only the end of each."""
    run = get_object_or_404(Run.objects.select_related("thread"), id=run_id)
    _check_reader(request, run.organization_id)
    connection.close()
    headers = {"Content-Disposition": f'attachment; filename="{run.id}.txt"'}
    text = _text_of(run, request.GET.get("tool"))
    return StreamingHttpResponse(text, content_type="text/plain; charset=utf-8", headers=headers)


async def _text_of(run: Run, tool_id: str | None) -> AsyncIterator[str]:
    after, last = run.first_cursor or run.position, run.last_cursor or run.thread.cursor
    while after < last and (page := await in_database(log.read, run.thread_id, after)).parts:
        own = (e for e in msgspec.json.decode(page.json) if e["run_id"] == str(run.id) and e["kind"] in kinds.STREAMED)
        yield "".join(e["data"]["text"] for e in own if tool_id in (None, e["data"].get("tool_id")))
        after = page.cursor
