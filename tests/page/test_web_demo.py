"""`ranlsh demo --web`, which needs no broker."""

import signal

import pytest
from playwright.sync_api import expect

from tests.support.process import Process


@pytest.mark.slow
def test_the_demo_has_something_to_see_on_each_view_and_ends_on_ctrl_c(tmp_path, visit):
    demo = Process(["demo", "--web", "--port", 0], tmp_path / "demo.log")
    try:
        tab = visit(demo.await_log(r"Open (\S+) ")[1])
        expect(tab.locator("#tiles")).to_contain_text("for always")
        tab.get_by_role("link", name="Label").click()
        expect(tab.locator("#request .text")).to_be_visible()
        tab.keyboard.press("s")
        expect(tab.locator("#notice")).to_contain_text("Skipped")
        tab.locator("#request a").click()
        expect(tab.locator("#found .past")).to_contain_text("this customer")
        expect(tab.locator("#found .reasons li").first).to_be_visible()
        expect(tab.locator("#found")).not_to_contain_text("differs")
        demo.signal(signal.SIGINT)
        assert demo.wait() == 0, demo.output
        assert "Traceback" not in demo.output
    finally:
        demo.kill()
