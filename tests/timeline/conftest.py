import pytest

from tests.timeline.browser import NETWORK_NOISE, chromium, join, new_page


# Not for the session: while Playwright's event loop runs, Django refuses queries in this thread.
@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def complaints():
    found = []
    yield found
    assert [each for each in found if not NETWORK_NOISE.search(each)] == []


@pytest.fixture
def visitor(browser, stack, complaints):
    """A page that is not signed in."""
    page = new_page(browser, stack.url, complaints)
    yield page
    page.context.close()


@pytest.fixture
def page(visitor, user):
    """A page of an owner of `user`'s organization, who is not a superuser."""
    join(visitor, user)
    return visitor
