import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support import need

FLAGS = [
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="package")
def browser():
    """It ends with this package, since Playwright's event loop would be in other tests' way."""
    program = need(
        shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium is not installed"
    )
    with sync_playwright() as playwright:
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        yield playwright.chromium.launch(
            executable_path=program, args=FLAGS, chromium_sandbox=not is_root
        )


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(viewport={"width": 900, "height": 600}), []
    page.set_default_timeout(60_000)
    expect.set_options(timeout=30_000)
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert errors == []
