"""Every page in the admin's registry, whichever app put it there."""

import pytest
from django.contrib import admin
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from apps.accounts.admin_base import SettingsAdmin, admin_url
from apps.accounts.models import AuditEntry, Organization
from tests import factories
from tests.operations.rows import make_row
from useagent import urls  # noqa: F401

#: These belong to no organization, so they are for superusers alone.
INSTALLATION_WIDE = ("auth", "releases")
MODELS = sorted(admin.site._registry, key=lambda model: model._meta.label)
OWNED = [model for model in MODELS if model._meta.app_label not in INSTALLATION_WIDE]


def each(models):
    return pytest.mark.parametrize("model", models, ids=lambda model: model._meta.label)


def page_of(model, name="changelist"):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{name}")


def listed(client, model):
    return list(client.get(page_of(model)).context["cl"].result_list)


@each(OWNED)
def test_an_owner_reaches_only_their_organization_and_a_superuser_reaches_all(model, owner, as_owner, as_superuser):
    other = factories.MemberFactory(role="owner")
    ours, theirs = make_row(model, owner.organization), make_row(model, other.organization)

    listing = as_owner.get(page_of(model))
    assert ours in listing.context["cl"].result_list
    assert theirs not in listing.context["cl"].result_list
    own, add = as_owner.get(admin_url(ours)), as_owner.get(page_of(model, "add"))
    assert own.status_code == 200
    assert add.status_code in (200, 403)
    for text in (listing.text, own.text, add.text):
        assert str(other.organization_id) not in text
        assert str(other.id) not in text
    assert as_owner.get(admin_url(theirs)).status_code in (302, 404)

    trail = AuditEntry.objects.count()
    for action in admin.site._registry[model].get_actions(listing.wsgi_request):
        as_owner.post(page_of(model), {"action": action, "_selected_action": theirs.pk, "index": 0})
    assert AuditEntry.objects.count() == trail
    assert {ours, theirs} <= set(listed(as_superuser, model))


@each([model for model in MODELS if model not in OWNED])
def test_pages_of_the_whole_installation_are_for_superusers(model, owner, as_owner, as_superuser):
    row = make_row(model, owner.organization)
    for address in (page_of(model), admin_url(row)):
        assert as_owner.get(address).status_code == 403
        assert as_superuser.get(address).status_code == 200


@each([model for model in OWNED if model is not Organization])
def test_a_list_makes_a_fixed_number_of_queries(model, as_superuser):
    counts = []
    for more in (1, 3):
        for _ in range(more):
            make_row(model, factories.OrganizationFactory())
        with CaptureQueriesContext(connection) as queries:
            as_superuser.get(page_of(model))
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_history_cannot_be_edited_or_deleted_even_by_a_superuser(owner, as_superuser):
    for model in [model for model in OWNED if not isinstance(admin.site._registry[model], SettingsAdmin)]:
        row = make_row(model, owner.organization)
        assert as_superuser.post(admin_url(row), {"_save": ""}).status_code == 403, model
        assert as_superuser.post(admin_url(row).replace("/change/", "/delete/"), {"post": "y"}).status_code == 403


def test_members_and_visitors_are_kept_out(browse, client):
    member = browse(factories.MemberFactory().user)
    for address in ["/admin/", *map(page_of, MODELS), *(page_of(model, "add") for model in MODELS)]:
        assert member.get(address).url.startswith("/admin/login/")
    assert member.get("/admin/", follow=True).status_code == 403
    assert client.get("/admin/", follow=True).redirect_chain[-1][0] == "/login?next=/admin/"
