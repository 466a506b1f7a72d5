import shutil
import socket
import threading

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from app.api.application import create_app
from benchmarks.server import wait_for
from workers import fit

expect.set_options(timeout=30_000)


@pytest.fixture(autouse=True)
def untrained_methods_only(monkeypatch):
    monkeypatch.setattr(fit, "TRAINERS", {})


# Playwright holds the thread's event loop, so it must not outlive these tests.
@pytest.fixture(scope="package")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium not on PATH: see .ci/install-programs")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def site(service):
    """The address of `service`. It runs no job until a test does."""
    server = uvicorn.Server(uvicorn.Config(create_app(service), log_config=None, access_log=False))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        wait_for(lambda: server.started, "the server")
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


@pytest.fixture
def page(browser, site):
    """It fails its test on a script's error, a breach of the policy, or a call elsewhere."""
    faults = []

    def heard(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    with browser.new_context(base_url=site) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", heard)
        page.on("request", lambda sent: sent.url.startswith(site) or faults.append(sent.url))
        yield page
    assert not faults
