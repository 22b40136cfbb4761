"""The page in a browser, over a worker and a server on real Kafka."""

import re
from contextlib import closing
from itertools import islice

import pytest
from playwright.sync_api import expect

from ranlsh_worker.cli.demo.tickets import tickets
from tests.support.application import Application
from tests.support.commands import ranlsh
from tests.support.http import serve
from tests.support.offline import payments
from tests.support.outputs import await_examples, examples, predictions, settle
from tests.support.traffic import send
from tests.support.waiting import wait_for

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
PARCEL = "Tracking for my parcel has not moved since Monday."
PHONE = {"viewport": {"width": 360, "height": 740}, "color_scheme": "dark"}


@pytest.fixture(scope="module")
def desk(broker, tmp_path_factory):
    """It has learned tickets, a stretch of them with wrong labels. It asks for every label."""
    with closing(Application(broker, tmp_path_factory.mktemp("page"), 2)) as app:
        options = ("--http", "--text", "text", "--entity", "customer", "--ask", 1)
        app.start(*options, "--label-wait", "1h").await_ready()
        app.server = serve(app)
        rows = [row for row in islice(tickets(), 2000) if "label" in row]
        rows += [row | {"id": f"{row['id']}b"} for row in rows[: 1800 - len(rows)]]
        app.wrong = {row["id"] for row in rows[1200:1400]}
        for row in rows[1200:1400]:
            row["label"] = "delivery" if row["label"] == "billing" else "billing"
        for start in range(0, len(rows), 600):
            send(app, rows[start : start + 600])
            await_examples(app, start + 600)
        yield app
        assert "Traceback" not in app.server.process.output


@pytest.fixture
def ask(desk):
    """Sends tickets without labels. Those that a test leaves open are labelled after it."""
    asked = []

    def send_tickets(*ids, text=PARCEL):
        asked.extend(ids)
        send(desk, [{"id": each, "text": text, "customer": "C-107"} for each in ids])
        settle(desk)

    yield send_tickets
    desk.server.label([{"id": each, "label": "delivery"} for each in asked])
    wait_for(lambda: all(labels_of(desk, each) for each in asked), "the requests to be closed")


def labels_of(app, record_id):
    return [each["label"] for _, each in examples(app) if each.get("id") == record_id]


def shown_id(tab, other_than=()):
    heading = tab.locator("#request h2")
    for each in other_than:
        expect(heading).not_to_have_text(each)
    expect(tab.locator("#likeliest button").first).to_be_visible()
    return heading.inner_text()


def fits(tab):
    return tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def act(server, person, action="look", **more):
    def settled():
        view = server.post("/page/desk", {"person": person, "action": action, **more}).json()
        return view["state"] != "reading" and view

    return wait_for(settled, "the requests to be read")


def test_the_overview_has_the_status_charts_and_the_command_for_a_stretch(desk, visit):
    tab = visit(desk.server.url)
    tile = tab.locator("#tiles > div").first
    expect(tile).to_contain_text(re.compile(r"Accuracy\d+\.\d%against \d+\.\d% for always"))
    for chart, lines in (("quality", 2), ("selection", 1), ("throughput", 2), ("latency", 2)):
        expect(tab.locator(f"#{chart} .scatterlayer .trace")).to_have_count(lines)
    expect(tab.locator("#confusion tbody tr")).to_have_count(5)
    expect(tab.locator("#fields li").first).to_contain_text("text")
    expect(tab.locator("#problems")).to_contain_text("Labels have abruptly contradicted")
    assert desk.server.get("/status").json().keys() == ranlsh(desk, "status", "--json").keys()

    tab.locator("#marks summary").last.press("Enter")
    expect(tab.locator("#marks pre").last).to_be_visible()
    tab.locator("#marks summary").last.press("Enter")
    expect(tab.locator("#marks pre").last).to_be_hidden()
    band = wait_for(tab.locator("#quality .shapelayer path").first.bounding_box, "the mark")
    tab.mouse.click(band["x"] + band["width"] / 2, band["y"] + band["height"] / 2)
    command = tab.locator("#marks pre").last
    expect(command).to_be_visible()
    start, stop = re.fullmatch(
        rf"ranlsh forget --name {desk.name} --offsets (\d+):(\d*) --dry-run", command.inner_text()
    ).groups()
    wrong = [offset for offset, each in examples(desk) if each["id"] in desk.wrong]
    assert min(wrong) - 200 < int(start) < max(wrong)

    ranlsh(desk, "forget", "--offsets", f"{start}:{stop or max(wrong)}")
    expect(tab.locator("#marks")).to_contain_text(re.compile(f"Forget offsets {start}:.*in force"))

    light = tab.evaluate("getComputedStyle(document.body).backgroundColor")
    tab.get_by_role("button", name="light and dark").press("Enter")
    expect(tab.locator("body")).not_to_have_css("background-color", light)
    tab.set_viewport_size(PHONE["viewport"])
    wait_for(lambda: fits(tab), "the charts to shrink")


def test_two_people_label_by_keyboard_and_nothing_comes_twice(desk, ask, visit):
    ask("q1", "q2", "q3", "q4", text=f"{PARCEL} {MARKUP}")
    ann, bob = visit(f"{desk.server.url}/#label"), visit(f"{desk.server.url}/#label", **PHONE)
    first, bobs = shown_id(ann), shown_id(bob)
    assert first != bobs
    expect(ann.locator("#request .text p")).to_have_text(f"{PARCEL} {MARKUP}")
    expect(ann.locator("#request")).to_contain_text("The past of this customer")
    expect(ann.locator("#likeliest button")).to_have_count(5)
    assert fits(bob)
    ann.reload()
    assert shown_id(ann) == first

    likeliest = ann.locator("#likeliest button span").first.inner_text()
    ann.keyboard.press("1")
    second = shown_id(ann, [first])
    ann.keyboard.press("s")
    third = shown_id(ann, [second])
    assert len({first, second, third, bobs}) == 4
    ann.keyboard.press("u")
    assert shown_id(ann, [third]) == second
    ann.keyboard.press("/")
    ann.keyboard.type("ACC")
    ann.keyboard.press("Enter")
    assert shown_id(ann, [second]) == third

    bob.get_by_role("combobox").fill(MARKUP)
    bob.get_by_role("option", name="new class").click()
    expect(bob.locator("#request")).to_contain_text("Nothing to label right now")
    desk.server.label({"id": third, "label": "faulty"})
    wait_for(lambda: labels_of(desk, third), "another source's label")
    ann.reload()
    expect(ann.locator("#request")).to_contain_text("Nothing to label right now")

    expected = {first: [likeliest], second: ["account"], bobs: [MARKUP]}
    wait_for(lambda: {each: labels_of(desk, each) for each in expected} == expected, "the labels")
    expect(ann.locator("#gain")).to_contain_text(re.compile(r"Your labels2.*Mistakes mended.*→"))
    ann.keyboard.press("u")
    expect(ann.locator("#request")).to_contain_text("Your label “account” has been sent")
    ann.get_by_role("button", name="returns").click()
    wait_for(lambda: labels_of(desk, second) == ["account", "returns"], "the correction")
    ann.get_by_role("link", name="Overview").click()
    ask("q5")
    assert shown_id(bob) == "q5"
    bob.get_by_role("combobox").fill("onerr")
    expect(bob.get_by_role("option").first).to_have_text(MARKUP)
    assert not ann.locator("main img").count() + bob.locator("main img").count()


def test_an_answer_outlives_its_server_and_one_that_is_undone_leaves_no_trace(desk, ask):
    ask("k1", "k2")
    other = serve(desk)
    mine, theirs = act(other, "ann2")["request"], act(desk.server, "bob2")["request"]
    assert {mine["id"], theirs["id"]} == {"k1", "k2"}
    assert act(desk.server, "ann2")["request"]["id"] == mine["id"]

    act(desk.server, "bob2", "answer", key=theirs["key"], label="faulty")
    again = act(desk.server, "bob2", "undo")["request"]
    assert (again["id"], again["label"]) == (theirs["id"], None)
    act(other, "ann2", "answer", key=mine["key"], label="returns")
    other.process.kill()
    assert "someone else" in act(desk.server, "eve", "answer", key=mine["key"], label="x")["notice"]
    assert wait_for(lambda: labels_of(desk, mine["id"]), "the answer") == ["returns"]
    assert labels_of(desk, theirs["id"]) == []


def test_a_record_is_explained_tried_with_other_values_and_corrected(desk, visit):
    ticket = {"id": "a/b & 1+1", "text": f"{PARCEL} {MARKUP}", "customer": "C-107"}
    served = desk.server.predict(ticket | {"label": "billing"})
    wait_for(lambda: labels_of(desk, ticket["id"]), "its example")
    tab = visit(f"{desk.server.url}/#lookup", **PHONE)
    expect(tab.get_by_role("link", name=ticket["id"])).to_be_visible()
    tab.get_by_label("A record's id").fill("nothing")
    tab.keyboard.press("Enter")
    expect(tab.locator("#found")).to_contain_text("No record with that id was found")
    tab.get_by_label("A record's id").fill(ticket["id"])
    tab.keyboard.press("Enter")

    def card(title):
        return tab.locator("article", has=tab.get_by_role("heading", name=title, exact=True))

    expect(card("Its answer").locator(".figure")).to_contain_text(served["prediction"])
    expect(card("Why").locator(".axis i").first).to_be_visible()
    expect(card("Why")).not_to_contain_text("differs")
    expect(card("Its label")).to_contain_text("billing")
    expect(tab.locator(".past")).to_contain_text("this customer")
    expect(tab.locator("textarea")).to_have_value(ticket["text"])
    assert fits(tab)

    before = desk.ends(f"{desk.name}.http"), len(predictions(desk))
    tab.locator("textarea").fill("The link to reset my password has expired.")
    expect(tab.locator(".outcome .figure")).to_contain_text("account")
    assert (desk.ends(f"{desk.name}.http"), len(predictions(desk))) == before

    tab.get_by_role("combobox").fill("deliv")
    tab.keyboard.press("Enter")
    wait_for(lambda: labels_of(desk, ticket["id"]) == ["billing", "delivery"], "the correction")
    tab.reload()
    expect(card("Its label")).to_contain_text(re.compile("delivery.*corrects an earlier label"))


def test_bad_requests_name_the_field_and_other_sites_are_refused(desk):
    server = desk.server
    for response, word in (
        (server.get("/page/overview?seconds=0"), "seconds"),
        (server.get("/page/record"), "id"),
        (server.get("/page/reasons?topic=other&partition=0&offset=0"), "topic"),
        (server.post("/page/desk", {"person": "a/b"}), "person"),
        (server.post("/page/desk", {"person": "a", "action": "answer"}), "label"),
        (server.post("/page/label", {"id": "a", "label": " "}), "label"),
        (server.post("/page/label", {"id": "a" * 40_000, "label": "a"}), "id"),
        (server.post("/page/what_if", {"features": "{}"}), "changes"),
    ):
        assert (response.status_code, word in response.json()["error"]) == (422, True)
    assert server.get("/page/static/nothing.js").status_code == 404
    foreign = {"Origin": "http://other.example"}
    for path in ("/", "/status", "/page/overview", "/page/latest", "/page/static/main.js"):
        assert server.get(path, headers=foreign).status_code == 403
    for path in ("/page/desk", "/page/label", "/page/what_if"):
        assert server.post(path, {}, headers=foreign).status_code == 403


def test_the_page_is_honest_while_empty_warming_up_and_disconnected(narrow_app, visit):
    app = narrow_app
    worker = app.start("--http").await_ready()
    server = serve(app, RANLSH_PAGE_TOKEN="secret")
    assert server.get("/page/overview").status_code == 401
    tab = visit(server.url, http_credentials={"username": "", "password": "secret"})
    expect(tab.locator("#verdict")).to_have_text(f"{app.name} is warming up")
    expect(tab.locator("#tiles .figure").first).to_have_text("\N{EN DASH}")
    expect(tab.locator("#quality")).to_contain_text("Too few labels")
    tab.get_by_role("link", name="Label").click()
    expect(tab.locator("#request")).to_contain_text("asks for no labels")

    worker.stop()
    expect(tab.locator("#health")).to_have_text("Not serving all")
    app.start("--ask", 1, "--label-wait", "4s").await_ready()
    ids = iter(range(10**6))

    def is_asked():
        send(app, [{"id": next(ids), "amount": 5}])
        tab.wait_for_timeout(500)
        return tab.locator("#request h2").count()

    wait_for(is_asked, "a request")
    expect(tab.locator("#request")).to_contain_text("Nothing to label right now")

    server.stop()
    expect(tab.locator("#health")).to_have_text("Disconnected")
    expect(tab.get_by_role("alert")).to_contain_text("The figures are of")


def test_a_rare_class_is_scored_and_a_record_that_is_kept_nowhere_is_read_again(narrow_app, visit):
    app = narrow_app
    app.start("--http", "--positive", "fraud", "--label-wait", "0s", "--entity", "card")
    server = serve(app)
    rows = [row | {"id": n, "card": f"c{n % 20}"} for n, row in enumerate(payments(1500))]
    send(app, rows)
    await_examples(app, len(rows))
    tab = visit(server.url)
    expect(tab.locator("#tiles > div").first).to_contain_text(
        re.compile(r"Average precision\d+\.\d%against 1\d\.\d% by chance")
    )
    expect(tab.locator("#quality-legend")).to_contain_text("recall")

    send(app, [{"id": 2**60 + 1, "card": "c1", "amount": 2.5, "hour": 0}])
    app.drain()
    tab.goto(f"{server.url}/#lookup/{2**60 + 1}")
    expect(tab.locator("#found")).to_contain_text("speaks for “fraud”")
    expect(tab.locator("#found .figure").first).to_contain_text("score")
    tab.get_by_label("amount").fill("-2")
    expect(tab.locator(".outcome .figure")).to_contain_text(re.compile(r"fine · (9\d|100)%"))
    expect(tab.get_by_role("combobox")).to_have_count(0)
