"""Makes the README's picture: `python -m tests.timeline.screenshot`."""

from pathlib import Path

from playwright.sync_api import expect

from tests.benchmarks.harness import serving
from tests.timeline import scene
from tests.timeline.browser import chromium, new_page, sign_in_as_superuser

PICTURE = Path(__file__).parents[2] / "docs" / "screenshot.png"


def main():
    with serving() as (stack, user), chromium() as browser:
        _, waiting = scene.play(user)
        page = new_page(browser, stack.url, [], viewport={"width": 1200, "height": 985}, device_scale_factor=1.5)
        sign_in_as_superuser(page, stack)
        page.goto(waiting["url"])
        expect(page.locator("#needs-you")).to_have_text("1")
        expect(page.locator("#connection")).to_have_text("Live")
        expect(page.locator(".diff .hljs-keyword")).to_have_count(3)
        page.screenshot(path=PICTURE)
    print(PICTURE)


if __name__ == "__main__":
    main()
