import pytest
from django.test import Client

from apps.accounts.views import BACKEND
from tests import factories


@pytest.fixture
def browse(db):
    def client(user):
        signed_in = Client()
        signed_in.force_login(user, BACKEND)
        return signed_in

    return client


@pytest.fixture
def as_owner(browse, owner):
    return browse(owner.user)


@pytest.fixture
def as_superuser(browse):
    """One who is in no organization."""
    return browse(factories.UserFactory(is_superuser=True))
