"""The page and /docs in a real browser. Any script error, refused resource or request to another host fails a test."""

import random
import re
from urllib.parse import quote, urlencode

import pytest
from playwright.sync_api import expect

from benchmarks.browser import CHROMIUM, chromium
from benchmarks.server import Server
from tests.helpers import facts

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")
PATIENCE = 30_000
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser, server):
    faults, contexts = [], []

    def open_page(path="/", at=server, **options):
        contexts.append(browser.new_context(base_url=at.url, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: line.type == "error" and "status of 4" not in line.text and faults.append(line))
        page.on("request", lambda request: request.url.startswith((at.url, "data:")) or faults.append(request))
        page.goto(path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


def asking(question):
    return f"/#ask?{urlencode({'q': question})}"


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_a_newcomer_sees_an_answer_at_once(visit):
    page = visit()
    expect(page.locator("#answer")).to_have_text("Warsaw")
    expect(page.locator("#result mark")).to_have_text("Marie Curie")
    expect(page.locator("#result .evidence")).to_contain_text("place of birth")
    expect(page.locator(".with .measures")).to_contain_text("% confidence")
    expect(page.locator(".with .time")).to_have_text(re.compile(r"[\d.]+ ms"))
    expect(page.locator("#bare-answer")).not_to_be_empty()
    expect(page.locator("#entity .cited dt")).to_have_text("place of birth")
    page.locator("#neighbours").get_by_text("Pierre Curie").click()
    expect(page.locator("#entity .name")).to_have_text("Pierre Curie")
    page.go_back()
    expect(page.locator("#entity .name")).to_have_text("Marie Curie")


def test_a_chain_of_facts_is_shown_in_order(visit):
    page = visit(asking("Where was the author of Emma born?"))
    expect(page.locator("#answer")).to_have_text("Steventon")
    expect(page.locator(".evidence .relation")).to_have_text(["author", "place of birth"])


def test_a_namesake_is_one_click_away(visit):
    page = visit(asking("🎻 Where was Curie born?"))
    expect(page.locator("#result mark")).to_have_text("Curie")
    for name, town in [("Marie Curie", "Warsaw"), ("Pierre Curie", "Paris")]:
        page.locator("#namesakes").get_by_text(name).click()
        expect(page.locator("#answer")).to_have_text(town)


def test_an_edit_by_keyboard_changes_the_answer(visit, http):
    http.put("/kp/page-mill", json={"label": "Harrow Mill", "facts": facts(owner="Ann Reed")})
    page = visit("/#ask?entity=page-mill")
    page.get_by_label("Question", exact=True).fill("Who owns Harrow Mill?")
    page.keyboard.press("Enter")
    expect(page.locator("#entity .cited")).to_be_visible()
    for _ in range(40):
        if page.locator(":focus").text_content() != "Ann Reed" or not page.locator(".editable:focus").count():
            page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.keyboard.type("Tam Orrel\n")
    expect(page.locator("#answer")).to_have_text("Tam Orrel")
    expect(page.locator(".was")).to_contain_text("Ann Reed")
    expect(page.locator(":focus")).to_have_text("Tam Orrel")
    button(page, "Undo").click()
    expect(page.locator("#answer")).to_have_text("Ann Reed")
    assert http.get("/kp/page-mill").json()["facts"] == facts(owner="Ann Reed")


def test_an_edit_does_not_overwrite_someone_elses(visit, http):
    http.put("/kp/page-quay", json={"label": "Pell Quay", "facts": facts(owner="Ann Reed")})
    page = visit("/#entities?entity=page-quay")
    button(page, "Ann Reed").click()
    http.patch("/kp/page-quay", json={"set": facts(owner="Bo Lund")})
    page.keyboard.type("Tam Orrel\n")
    expect(page.locator("#toast")).to_contain_text("Not saved")
    expect(button(page, "Bo Lund")).to_be_visible()


def test_an_entity_is_added_linked_and_deleted(visit, http):
    page = visit("/#entities")
    button(page, "New entity").click()
    page.get_by_label("Name", exact=True).fill("Sandbox")
    page.keyboard.press("Enter")
    expect(page.locator("dialog .error")).to_contain_text("Sandbox Lighthouse")  # whose id that would be
    page.get_by_label("Name", exact=True).fill("Quillon Works")
    page.keyboard.press("Enter")
    page.get_by_label("New fact’s relation").fill("supplier")
    page.get_by_label("New fact’s value").fill("sandbox light")
    page.get_by_role("option", name="Sandbox Lighthouse").click()
    expect(page.get_by_label("Open Sandbox Lighthouse")).to_be_visible()
    assert http.get("/kp/quillon-works").json()["facts"] == [{"relation": "supplier", "object_id": "sandbox"}]
    button(page, "supplier").click()
    expect(page.locator("#answer")).to_have_text("Sandbox Lighthouse")
    button(page, "Delete").click()
    page.locator("dialog[open]").get_by_role("button", name="Delete").click()
    expect(page.locator("#answer")).to_have_text("No answer")
    assert http.get("/kp/quillon-works").status_code == 404


def test_stored_text_stays_text(visit, http):
    text, entity = "<b>Vex</b> &amp; <img src=x>", 'a/b?c#d"<i>'
    record = {"label": text, "aliases": [text], "description": text, "sentences": [text]}
    path = f"/kp/{quote(entity, safe='')}"
    http.put(path, json={**record, "facts": [{"relation": r, "object": text} for r in (text, "owner", "constructor")]})
    page = visit(f"/#entities?{urlencode({'entity': entity})}")
    expect(page.locator("#entity .name")).to_have_text(text)
    page.get_by_label("Find by name").fill("vex")
    expect(page.locator(".rows strong")).to_have_text([text])
    button(page, "owner").click()
    expect(page.locator("#answer")).to_have_text(text)
    assert page.locator("main :is(b, i, img)").count() == 0
    http.delete(path)


def test_the_map_finds_and_opens_an_entity(visit):
    page = visit("/#map")
    expect(page.locator("#legend")).to_contain_text("human")
    for steps in (lambda: page.locator("#plot").click(), lambda: page.locator("#plot").press("Enter")):
        page.get_by_label("Find on the map").fill("danub")
        page.get_by_role("option", name="Danube").click()
        button(page, "Close").click()
        expect(page.locator("#entity")).to_be_hidden()
        steps()
        expect(page.locator("#entity .name")).to_have_text("Danube")


def test_the_map_draws_100000_points(visit):
    page, count, draw = visit("/#entities"), 100_000, random.Random(0).uniform
    names = [f"point {at}" for at in range(count)]
    x, y = ([round(draw(-1, 1), 4) for _ in names] for _ in "xy")
    points = {"status": "ready", "total": count, "types": ["a"], "ids": names, "labels": names, "x": x, "y": y}
    page.route("**/map?*", lambda route: route.fulfill(json=points | {"type": [0] * count}))
    page.get_by_role("link", name="Map", exact=True).click()
    expect(page.locator("#map-status")).to_have_text("100,000 entities")
    whole = page.locator("#plot").screenshot()
    button(page, "Zoom in").click()
    assert page.locator("#plot").screenshot() != whole
    page.locator("#plot").click()
    assert "entity=point" in page.url


def test_a_file_is_previewed_corrected_and_imported(visit, http):
    page = visit("/#import")
    rows = b"Thing,Maker,Secret\nDorrel Pump,Fenwick Ltd,x\nDorrel Valve,Garrow Ltd,y\n"
    page.locator("#files").set_input_files({"name": "parts.csv", "mimeType": "text/csv", "buffer": rows})
    page.get_by_label("Role of Thing").select_option("label")
    expect(page.locator("#go-on")).to_be_enabled()
    page.get_by_label("Role of Secret").select_option("ignore")
    expect(page.locator(".figures")).to_contain_text("2facts added")
    assert not http.get("/kp", params={"q": "dorrel"}).json()["entities"]
    page.locator("#go-on").click()
    expect(page.locator("#job")).to_contain_text("Imported parts.csv")
    button(page, "Ask about it").click()
    button(page, "What is the maker of Dorrel Valve?").click()
    expect(page.locator("#answer")).to_have_text("Garrow Ltd")
    pump, _ = http.get("/kp", params={"q": "dorrel"}).json()["entities"]
    assert http.get(f"/kp/{quote(pump['id'])}").json()["facts"] == facts(Maker="Fenwick Ltd")


def test_verification_and_completion(visit):
    page = visit("/#tasks")
    for claim, verdict in [
        ("Marie Curie was born in Warsaw.", "supported"),
        ("Marie Curie was born in Ulm.", "refuted"),
    ]:
        page.get_by_label("Claim", exact=True).fill(claim)
        page.keyboard.press("Enter")
        expect(page.locator(".verdict")).to_have_text(verdict)
    button(page, "The capital of Japan is").click()
    expect(page.locator("#completion mark")).to_have_text("Tokyo")


def test_every_view_fits_a_phone(visit):
    page = visit(viewport={"width": 340, "height": 700}, color_scheme="dark", has_touch=True)
    expect(page.locator("#neighbours")).to_be_visible()
    for view in ("Ask", "Entities", "Map", "Tasks", "Import"):
        page.get_by_role("navigation").get_by_text(view, exact=True).tap()
        assert page.locator("html").evaluate("root => root.scrollWidth") == 340
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 22, 21)")


def test_the_page_asks_for_a_key(visit, tmp_path):
    with Server(tmp_path, "--api-key", "writer-key", "--read-key", "reader-key") as server:
        page = visit("/#entities", at=server)

        def give(key):
            page.get_by_label("Key", exact=True).fill(key)
            page.keyboard.press("Enter")

        give("wrong")
        expect(page.locator("dialog .error")).to_contain_text("not this server’s key")
        give("reader-key")
        expect(page.locator("#entity-list")).to_have_text("The store is empty.")
        button(page, "New entity").click()
        page.keyboard.type("Keyed Mill\n")
        expect(page.locator("#key-reason")).to_contain_text("only read")
        give("writer-key")
        expect(page.locator("#entity .name")).to_have_text("Keyed Mill")
        page.close()


def test_docs_runs_an_example_offline(visit):
    page = visit("/docs")
    page.locator("[data-path='/answer']").click()
    button(page, "Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("Berlin")
    page.locator(".opblock-patch [data-path='/kp/{qid}']").click()
    expect(page.locator(".opblock-patch").get_by_placeholder("qid")).to_have_value("sandbox")
