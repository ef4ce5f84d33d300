"""The labelling card in a real browser, over tests/support/apps/card_app.py."""

import hashlib
import io
import json

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.browser import ROOT, free_port, shown_pair, wait_until, wait_until_saved

VERDICTS = dict(
    zip("123456", ["duplicate", "version", "excerpt", "template", "distinct", "unsure"], strict=True)
)
HOSTILE = '<img src="/bait" onerror="window.ran=1"><script>window.ran=1</script> ![x](/bait) </style>'
LONG = " ".join(f"word{number}" for number in range(400))


def pair(key, a, b, side=None, **more):
    return {
        "key": key,
        "a": {"id": f"{key}-a", "text": a, **(side or {})},
        "b": {"id": f"{key}-b", "text": b, **(side or {})},
        **more,
    }


def numbered(count=80):
    return [
        pair(
            f"p{n}",
            f"Ship {n} left at noon.",
            f"Ship {n + 1} left at dusk.",
            scores={"Jaccard": 0.37},
            drawn="d",
        )
        for n in range(count)
    ]


@pytest.fixture
def serve_pairs(start_app, tmp_path):
    def serve(pairs, *host):
        (tmp_path / "pairs.json").write_text(json.dumps(pairs))
        return start_app(ROOT / "tests/support/apps/card_app.py", free_port(), *host)

    return serve


@pytest.fixture
def saved(tmp_path):
    def read(*names):
        events = map(json.loads, (tmp_path / "events.jsonl").read_text().splitlines())
        return [tuple(event[name] for name in names or ("key", "verdict")) for event in events]

    return read


def label(page, keys):
    """Press each key on the pair then shown, and return the labels that should result."""
    meant = []
    for key in keys:
        meant.append((shown_pair(page), VERDICTS[key]))
        page.keyboard.press(key)
    return meant


def reload(page):
    wait_until_saved(page)
    page.reload()
    expect(page.locator(".line").first).to_be_visible()


def reopen(page, key):
    page.locator(".line", has_text=f"{key}-a").click()
    expect(page.locator(".pair")).to_have_attribute("data-key", key)


def opacity(locator):
    """Return how opaque an element appears, which depends on all its ancestors."""
    return locator.evaluate(
        """(node) => {
            let product = 1;
            for (; node; node = node.parentElement ?? node.getRootNode().host) {
                product *= getComputedStyle(node).opacity;
            }
            return product;
        }"""
    )


@pytest.mark.parametrize("gap_ms", [50, 0])
def test_fast_keys_land_on_the_pair_shown(serve_pairs, new_visitor, saved, gap_ms):
    page = new_visitor().open(serve_pairs(numbered()).url)
    shown_pair(page)
    page.evaluate(
        """() => { window.seen = []; addEventListener("keydown", (event) => {
            const root = document.querySelector("[data-testid=stBidiComponentIsolated]").shadowRoot;
            const pair = root.querySelector(".pair");
            if (pair) seen.push([pair.querySelector(".id").textContent, event.key]);
        }, true) }"""
    )
    page.keyboard.type("123456" * 10, delay=gap_ms)
    wait_until_saved(page)
    seen = page.evaluate("seen")
    assert len(seen) >= 30
    assert saved() == [(shown.removesuffix("-a"), VERDICTS[key]) for shown, key in seen]
    assert len(dict(saved())) == len(seen)
    expect(page.get_by_text(f"{len(seen)} labelled, page runs: 1")).to_be_visible()


def test_held_keys_typing_and_double_clicks_label_no_further_pair(serve_pairs, new_visitor, saved):
    page = new_visitor().open(serve_pairs(numbered()).url)
    shown_pair(page)
    for _ in range(5):
        page.keyboard.down("1")
    page.keyboard.up("1")
    page.keyboard.press("Control+2")
    page.keyboard.type("nrecheck 12z\n4")
    page.get_by_role("button", name="different items").dblclick()
    page.get_by_label("Open a pair").press_sequentially("123")
    wait_until_saved(page)
    assert saved("key", "verdict", "note", "drawn") == [
        ("p0", "duplicate", "", "d"),
        ("p1", "template", "recheck 12z", "d"),
        ("p2", "distinct", "", "d"),
    ]


def test_undo_history_and_opening_a_pair(serve_pairs, new_visitor, saved):
    page = new_visitor().open(serve_pairs(numbered(5)).url)
    shown_pair(page)
    expect(page.locator(".card")).not_to_contain_text("0.37")
    expected = label(page, "123")
    expect(page.locator(".last")).to_contain_text("Jaccard0.37")
    page.keyboard.press("z")
    expected += [("p2", None), *label(page, "5")]
    wait_until_saved(page)

    page.reload()
    page.locator(".line", has_text="p0-a").click()
    expect(page.locator(".earlier")).to_contain_text("Duplicate")
    expected += label(page, "4")
    assert shown_pair(page) == "p3"
    page.keyboard.press("z")
    expected += [("p0", "duplicate"), *label(page, "6")]

    page.get_by_label("Open a pair").fill("p1")
    page.keyboard.press("Enter")
    expect(page.locator(".earlier")).to_contain_text("Version")
    page.locator(".texts").click()
    page.keyboard.press("Escape")
    expected += label(page, "11")
    expect(page.locator(".empty")).to_contain_text("Nothing is left")
    wait_until_saved(page)
    assert saved() == expected
    assert [key for key, _ in expected] == ["p0", "p1", "p2", "p2", "p2", "p0", "p0", "p0", "p3", "p4"]


def test_unsaved_labels_show_and_outlive_their_tabs(serve_pairs, new_visitor, saved, tmp_path):
    url = serve_pairs(numbered()).url
    visitor = new_visitor()
    first, second = visitor.open(url), visitor.open(url)
    shown_pair(first), shown_pair(second)
    (tmp_path / "broken").touch()
    expected = label(first, "123")
    expect(second.locator(".saving")).to_contain_text("3 labels not saved yet. The disk is full.")
    expected += label(second, "45")
    assert expected[-1][0] == "p3", "the second tab skips what the first has labelled"
    first.close()
    second.reload()
    expect(second.locator(".saving")).to_contain_text("5 labels not saved yet")
    second.close()

    (tmp_path / "broken").unlink()
    assert shown_pair(visitor.open(url + "?reviewer=other")) == "p0"
    assert saved() == []
    again = visitor.open(url)
    assert shown_pair(again) == "p4"
    wait_until_saved(again)
    assert saved() == expected


def test_labels_outlive_a_killed_server(serve_pairs, new_visitor, saved):
    app = serve_pairs(numbered())
    page = new_visitor().open(app.url)
    expected = label(page, "123")
    app.kill()
    expected += label(page, "456")
    expect(page.locator(".saving")).to_contain_text("not saved yet. The server cannot be reached.")
    app.start()
    wait_until_saved(page)
    assert saved() == expected
    expected += label(page, "12" * 20)
    wait_until_saved(page)
    assert saved() == expected
    assert len(dict(expected)) == 46


def test_undo_restores_each_earlier_label_across_reloads(serve_pairs, new_visitor, saved):
    page = new_visitor().open(serve_pairs(numbered()).url)
    shown_pair(page)
    page.keyboard.type("nfirst\n12")
    for key in "45":
        reload(page)
        reopen(page, "p0")
        page.keyboard.type(f"n again\n{key}" if key == "5" else key)
    reload(page)
    steps = [
        ("p0", "template", "first again"),
        ("p0", "template", "first"),
        ("p0", "duplicate", "first"),
        ("p1", None, ""),
        ("p0", None, ""),
    ]
    for step, (key, verdict, note) in enumerate(steps):
        page.keyboard.press("z")
        expect(page.locator(".pair")).to_have_attribute("data-key", key)
        expect(page.locator(".earlier .badge")).to_have_text([verdict.capitalize()] if verdict else [])
        expect(page.locator(".note")).to_have_value(note)
        if step == 2:
            reload(page)
    wait_until_saved(page)
    assert saved("key", "verdict", "note")[5:] == steps
    assert saved("undoes")[5:] == saved("id")[4::-1]
    label(page, "3")
    wait_until_saved(page)
    assert saved("key", "verdict", "drawn")[-1] == ("p0", "excerpt", "d")


def test_undo_restores_a_label_given_in_another_browser(serve_pairs, new_visitor, saved):
    url = serve_pairs(numbered()).url
    first = new_visitor().open(url)
    label(first, "12")
    wait_until_saved(first)
    page = new_visitor().open(url)
    reopen(page, "p0")
    page.keyboard.type("5zz")
    wait_until_saved(page)
    assert saved()[2:] == [("p0", "distinct"), ("p0", "duplicate"), ("p1", None)]


def test_a_note_on_an_earlier_label_is_saved_however_it_ends(serve_pairs, new_visitor, saved):
    page = new_visitor().open(serve_pairs(numbered()).url)
    label(page, "12")
    endings = {
        "enter": lambda: page.keyboard.press("Enter"),
        "leave": page.get_by_role("button", name="Leave it").click,
        "history": page.locator(".line", has_text="p1-a").click,
        "reload": page.reload,
        "": page.locator(".texts").click,
    }
    for note, end in endings.items():
        reopen(page, "p0")
        page.locator(".note").fill(note)
        expect(page.locator(".saving")).to_have_text("Enter saves the note")
        end()
        wait_until_saved(page)
    assert saved("key", "verdict", "note")[2:] == [("p0", "duplicate", note) for note in endings]


def test_any_card_sends_the_labels_of_every_queue(serve_pairs, new_visitor, saved, tmp_path):
    url = serve_pairs(numbered()).url
    page = new_visitor().open(url + "?reviewer=Ann&queue=one")
    shown_pair(page)
    (tmp_path / "broken").touch()
    expected = label(page, "12")
    page.goto(url + "?reviewer=ANN&queue=two")
    expect(page.locator(".saving")).to_contain_text("2 labels not saved yet")
    (tmp_path / "broken").unlink()
    wait_until_saved(page)
    assert saved() == expected


def test_labels_that_version_0_2_left_in_the_browser_are_sent(serve_pairs, new_visitor, saved):
    page = new_visitor().open(serve_pairs(numbered()).url)
    scope = hashlib.sha256(b'["study", "first", "pool"]').hexdigest()[:24]
    event = {"id": "e", "time": 1, "key": "p9", "title": "p9", "verdict": "version", "note": ""}
    page.evaluate("entry => localStorage.setItem(...entry)", [f"dupelab:{scope}:e", json.dumps(event)])
    assert wait_until(saved) == [("p9", "version")]
    wait_until_saved(page)


def test_a_cut_leaves_the_keyboard_and_a_new_token_is_explained(serve_pairs, new_visitor, saved):
    app = serve_pairs(numbered(), "127.0.0.1")
    visitor = new_visitor()
    page = visitor.open(app.url)
    expected = label(page, "1")
    page.evaluate(
        """() => new MutationObserver((changes) => {
            const added = changes.flatMap((change) => [...change.addedNodes]);
            window.dialogCame ||= added.some((node) => node.textContent.includes("Connection error"));
        }).observe(document.body, { childList: true, subtree: true })"""
    )
    app.kill()
    page.keyboard.type("nbefore ")
    wait_until(lambda: page.evaluate("window.dialogCame"), "Streamlit's dialog")
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.keyboard.type("after\n")
    expected += label(page, "23")
    assert opacity(page.locator(".card")) == 1
    app.start()
    expect(page.locator(".saving")).to_contain_text("Open the new link")
    expected += label(page, "4")
    page.close()
    again = visitor.open(app.url)
    wait_until_saved(again)
    assert saved() == expected
    assert saved("key", "note")[1:] == [("p1", "before after"), ("p2", ""), ("p3", "")]


def test_the_card_does_not_fade_while_the_server_works(serve_pairs, new_visitor, tmp_path):
    page = new_visitor().open(serve_pairs(numbered()).url)
    shown_pair(page)
    (tmp_path / "slow").touch()
    label(page, "1")
    expect(page.locator("[data-stale=true] .card")).to_be_attached()
    expect(page.locator(".saving")).to_contain_text("not saved yet")
    assert opacity(page.locator(".card")) == opacity(page.get_by_text("page runs")) == 1


def test_the_card_fits_a_phone(serve_pairs, new_visitor, saved):
    side = {"source": "a-long-source-name" * 4, "fields": {"title": LONG}}
    audit = pair(
        "audit" * 9, f"Cost 15. {LONG} Yes", f"Cost 17. {LONG} No", side, kept="b", remark="A remark"
    )
    page = new_visitor(390, 700, touch=True).open(serve_pairs([audit, *numbered(2)]).url)
    page.get_by_role("button", name="Next").tap()
    page.get_by_role("button", name="Wrong copy kept").tap()
    page.locator(".line").tap()
    page.locator(".saving").evaluate("saving => saving.scrollIntoView({ block: 'end' })")
    for control in page.locator(".choice, .tool, .chip, .note, .head").all():
        expect(control).to_be_in_viewport(ratio=0.99)
        assert control.evaluate("node => node.scrollWidth <= node.clientWidth + 1"), control.inner_text()
    assert min(choice.bounding_box()["height"] for choice in page.locator(".choice").all()) >= 44
    assert page.locator(".texts").bounding_box()["height"] > 150
    wait_until_saved(page)
    assert saved("verdict", "wrong_copy") == [("duplicate", True)]


@pytest.mark.parametrize("address", ["", "?read=long"])
def test_every_difference_of_a_long_pair_is_reached(serve_pairs, new_visitor, address):
    """The second text gains words all along one line, so its column would run ahead of the first."""
    shared = [" ".join(f"w{part}x{number}" for number in range(70)) for part in range(60)]
    a = " ".join(f"{text} old{part}" for part, text in enumerate(shared))
    b = " ".join(f"{text} new{part}{' added' * 30}" for part, text in enumerate(shared))
    page = new_visitor().open(serve_pairs([pair("long", a, b)]).url + address)
    expect(page.locator(".counter")).to_have_text("60 differences")
    expect(page.locator(".texts")).not_to_contain_text("old59")
    for move, part in [("Previous", 59), *(("Next", part) for part in range(60))]:
        page.get_by_role("button", name=move).dispatch_event("click")
        expect(page.locator(".a mark.current")).to_have_text(f"old{part}")
        expect(page.locator(".b mark.current")).to_be_in_viewport()


def test_show_more_keeps_what_the_queue_said_of_the_pair(serve_pairs, new_visitor, saved):
    huge = " ".join(f"item{number}" for number in range(6000))
    conflict = pair("p", f"yes {huge}", f"no {huge}", drawn="settled", remark="Two verdicts", kept="b")
    page = new_visitor().open(serve_pairs([conflict]).url)
    page.get_by_role("button", name="Unfold").click()
    page.get_by_role("button", name="show more").first.click()
    expect(page.locator(".texts")).to_contain_text("item5000")
    expect(page.locator(".cell mark")).to_have_text(["yes", "no"])
    expect(page.locator(".remark")).to_have_text("Two verdicts")
    label(page, "5")
    wait_until_saved(page)
    assert saved("verdict", "drawn") == [("distinct", "settled")]


def test_indentation_and_symbols_are_marked(serve_pairs, new_visitor):
    code = pair("code", "if x < 5:\n    pay(-500)\n    stop()", "if x > 5:\n    pay(500)\nstop()")
    page = new_visitor().open(serve_pairs([code]).url)
    expect(page.locator(".counter")).to_have_text("3 differences")
    assert page.locator(".cell.a mark").all_text_contents() == ["<", "-500", "    "]
    assert page.locator(".cell.b mark").all_text_contents() == [">", "500", ""]
    assert page.locator("mark.indent").bounding_box()["width"] > 8
    expect(page.locator(".chip")).to_have_text("-500 → 500")


def test_audit_has_a_key_for_the_wrong_copy(serve_pairs, new_visitor, saved):
    page = new_visitor().open(serve_pairs([pair("audit", "x", "y", kept="b"), pair("plain", "x", "z")]).url)
    expect(page.locator(".head.b")).to_contain_text("Kept")
    expect(page.locator(".head.a")).to_contain_text("Removed")
    page.keyboard.type("77")
    expect(page.locator(".choice:visible")).to_have_count(6)
    wait_until_saved(page)
    assert saved("key", "verdict", "wrong_copy") == [("audit", "duplicate", True)]


def test_folds_jumps_and_more_of_long_texts(serve_pairs, new_visitor):
    huge = " ".join(f"item{number}" for number in range(4000))
    pairs = [pair("long", f"Cost 15. {LONG} Yes", f"Cost 17. {LONG} No"), pair("huge", huge, "other")]
    app = serve_pairs(pairs)
    page = new_visitor().open(app.url)
    expect(page.locator(".chip")).to_have_text("15 → 17")
    expect(page.locator(".texts")).not_to_contain_text("word200")
    page.keyboard.type("fjj")
    assert "".join(page.locator(".cell.a").all_text_contents()) == pairs[0]["a"]["text"]
    expect(page.locator("mark.current")).to_have_text(["Yes", "No"])
    expect(page.locator("mark.current").first).to_be_in_viewport()
    page.keyboard.press("2")
    for reading in (False, True):
        if reading:
            page.goto(app.url + "?read=huge")
        page.get_by_role("button", name="show more").click()
        expect(page.locator(".cell.a")).to_contain_text("item3999")
    expect(page.locator(".choice")).to_have_count(0)


def test_hostile_markup_stays_text(serve_pairs, new_visitor, saved):
    png = io.BytesIO()
    Image.new("RGB", (30, 20), "teal").save(png, "PNG")
    side = {"id": HOSTILE, "source": HOSTILE, "fields": {HOSTILE: HOSTILE}}
    hostile = pair(HOSTILE, HOSTILE, f"{HOSTILE} \ud800", side, remark=HOSTILE, scores={HOSTILE: 1})
    hostile["a"]["image"] = png.getvalue().hex()
    hostile["b"]["image"] = b'<svg xmlns="http://www.w3.org/2000/svg"><image href="/bait"/></svg>'.hex()
    visitor = new_visitor()
    page = visitor.open(serve_pairs([hostile]).url)
    for place in (".id", ".source", ".field .name", ".remark"):
        expect(page.locator(place).first).to_have_text(HOSTILE)
    expect(page.locator(".cell.a").last).to_have_text(HOSTILE)
    expect(page.locator(".cell.b").first).to_have_text("This image cannot be shown.")
    wait_until(lambda: page.locator(".card img").evaluate("image => image.naturalWidth") == 30)
    page.locator(".note").fill(HOSTILE)
    page.keyboard.type("\n1")
    wait_until_saved(page)
    expect(page.locator(".line .noted")).to_have_text(HOSTILE)
    assert saved("key", "note") == [(HOSTILE, HOSTILE)]
    assert page.evaluate("window.ran") is None
    assert [url for url in visitor.requests if "bait" in url] == []
    assert visitor.outside_requests() == visitor.errors == []
