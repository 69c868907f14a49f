"""What every admin page builds on: scoping to the organization, and actions that report like the API."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from unfold.admin import ModelAdmin

from apps.accounts.actors import Actor, current_members, member_actor, session_actor
from apps.accounts.audit import audit
from apps.accounts.models import Organization, Role
from apps.core.problems import Problem

MOST_ROWS = 1000  # An action is done within its request.
#: Actions of these names ask first on a row's own page, where they would take a single click.
IRREVERSIBLE = ("delete", "remove", "revoke", "disconnect", "rotate")
TONES = {
    "success": ("completed", "live"),
    "danger": ("failed",),
    "info": ("running", "starting"),
    "warning": ("adopting", "stopping"),
}
#: For Unfold's `display(label=...)`.
STATUS_LABELS = {status: tone for tone, statuses in TONES.items() for status in statuses}


def admin_url(row: Any) -> str:
    return reverse(f"admin:{row._meta.app_label}_{row._meta.model_name}_change", args=[row.pk])


def signed_in(request: HttpRequest) -> Actor | None:
    if "actor" not in vars(request):
        vars(request)["actor"] = session_actor(request.user, request.session)
    return vars(request)["actor"]


def is_superuser(request: HttpRequest) -> bool:
    return getattr(request.user, "is_superuser", False)


def is_operator(request: HttpRequest) -> bool:
    actor = signed_in(request)
    return is_superuser(request) or bool(actor and actor.has(Role.OWNER))


def operator(request: HttpRequest, organization_id: UUID) -> Actor:
    """The admin's user, as an actor in the organization of a row that they can see."""
    member = current_members().filter(user_id=request.user.pk or 0, organization_id=organization_id).first()
    actor = member_actor(member) if member else Actor(organization_id, None, str(request.user), Role.VIEWER)
    return replace(actor, role=Role.OWNER, superuser=True) if is_superuser(request) else actor


def scoped(request: HttpRequest, rows: QuerySet[Any], field: str = "organization_id") -> QuerySet[Any]:
    if is_superuser(request):
        return rows
    actor = signed_in(request)
    return rows.filter(**{field: actor.organization_id}) if actor else rows.none()


class CappedPaginator(Paginator[Any]):
    """Counts no further than anybody pages, so that a list of millions of rows opens at once."""

    cap = 10_000

    @cached_property
    def count(self) -> int:
        rows: Any = self.object_list
        return rows.values("pk")[: self.cap].count()


class HistoryAdmin(ModelAdmin):
    """Read-only rows of one organization. They change only through actions."""

    organization_field = "organization_id"
    paginator = CappedPaginator
    show_full_result_count = False
    ordering: tuple[str, ...] = ("-id",)
    list_per_page = 50
    #: History grows without end, and only its order by id has an index.
    sortable_by: Any = ()
    list_before_template = "admin/capped.html"
    change_form_outer_before_template = "admin/row_actions.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        rows = super().get_queryset(request)
        # Django looks a row up before it checks the permission.
        return scoped(request, rows, self.organization_field) if self.has_view_permission(request) else rows.none()

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        if not request.GET:  # Unfold offers "Show all" whenever these differ.
            changelist.full_result_count = changelist.result_count
        return changelist

    def has_module_permission(self, request: HttpRequest) -> bool:
        return is_operator(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return is_operator(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def row_actions(self, request: HttpRequest) -> list[tuple[str, str]]:
        """A row's own page offers each of the list's actions as a button."""
        return [choice for choice in self.get_action_choices(request) if choice[0] not in ("", "delete_selected")]

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], **kwargs: Any) -> HttpResponse:
        actions = {"row_actions": self.row_actions(request), "irreversible": IRREVERSIBLE}
        return super().render_change_form(request, context | actions, **kwargs)

    def response_action(self, request: HttpRequest, queryset: QuerySet[Any]) -> HttpResponse | None:
        response = super().response_action(request, queryset)
        plain = isinstance(response, HttpResponseRedirect) and response.url == request.get_full_path()
        from_row = plain and "_from_row" in request.POST
        row = from_row and queryset.filter(pk__in=request.POST.getlist("_selected_action")).first()
        return HttpResponseRedirect(admin_url(row)) if row else response

    def act(self, request: HttpRequest, rows: Iterable[Any], do: Callable[[Actor, Any], object], done: str) -> None:
        """Call `do` for each row, and report how it went. `do` writes the audit trail."""
        chosen, count = list(rows[: MOST_ROWS + 1] if isinstance(rows, QuerySet) else rows), 0
        if not 0 < len(chosen) <= MOST_ROWS:
            advice = f"Choose at most {MOST_ROWS:,} rows." if chosen else "It applies to none of the chosen rows."
            messages.warning(request, f"Nothing was done. {advice}")
            return
        for row in chosen:
            try:
                do(operator(request, getattr(row, self.organization_field)), row)
                count += 1
            except Problem as problem:
                messages.error(request, f"{row}: {problem.detail}")
        if count:
            messages.success(request, f"{done}: {count}.")


class SettingsAdmin(HistoryAdmin):
    """Rows of one organization that operators edit in forms. Each change is audited."""

    sortable_by = None

    def has_add_permission(self, request: HttpRequest) -> bool:
        return is_operator(request)

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return is_operator(request)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return is_operator(request)

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        actor = signed_in(request)
        return {"organization": actor and actor.organization_id}

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        target = db_field.related_model
        rows = kwargs.get("queryset", target._default_manager.all())
        kwargs["queryset"] = scoped(request, rows, "id" if target is Organization else "organization_id")
        return super().formfield_for_foreignkey(db_field, request, **kwargs)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        self._audit(request, obj, "changed" if change else "created", fields=form.changed_data)

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        self._audit(request, obj, "deleted")
        super().delete_model(request, obj)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        for row in queryset:
            self.delete_model(request, row)

    def _audit(self, request: HttpRequest, row: Any, verb: str, **detail: Any) -> None:
        actor = operator(request, getattr(row, self.organization_field))
        audit(actor, f"{self.opts.model_name}.{verb}", row, **detail)
