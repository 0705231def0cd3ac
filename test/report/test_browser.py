"""The page in headless Chromium, on a desktop and on a phone."""

import itertools
import os
import re
import shutil
import struct
from urllib.parse import quote
from xml.etree import ElementTree

import numpy as np
import pytest
import report_inputs as inputs
from recording_helpers import read_columns
from report_inputs import BENT_FRAMES, BENT_JOINT, GAP, MARKUP, PUSH_TIME, START

from centroidal_ros.analysis.history import BodyHistory
from centroidal_ros.analysis.report.motion import Motion
from centroidal_ros.analysis.report.recordings import write_report
from centroidal_ros.analysis.run import Analysis, RecordingLog
from centroidal_ros.analysis.summary import Summary
from centroidal_ros.cli.main import main
from centroidal_ros.core.trajectory import instants, stack
from centroidal_ros.demo.biped import URDF_PATH

pytestmark = pytest.mark.slow
_VISITS = itertools.count()
SCREENS = {
    "desktop": {"viewport": {"width": 1400, "height": 900}},
    "phone": {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True},
}
# For what does not depend on the screen, or needs a keyboard.
desktop_only = pytest.mark.parametrize("tab", ["desktop"], indirect=True)


def lacking(reason):
    """CI sets the variable, so that it cannot pass without a browser."""
    (pytest.fail if os.environ.get("CENTROIDAL_REQUIRE_BROWSER") else pytest.skip)(reason)


@pytest.fixture(scope="module")
def browser():
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        lacking("needs Playwright: pip install playwright")
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        lacking("needs a browser on the PATH: apt install chromium")
    with sync_playwright() as playwright:
        running = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        yield running
        running.close()


@pytest.fixture(scope="module")
def pages(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    walk = inputs.person(folder / "walk.csv", START, GAP)
    belt = inputs.person(folder / "belt.csv", belt=0.5, until=6)
    # Spheres at the corners of a sole, listed crosswise.
    spheres = "".join(
        f'<collision><origin xyz="{x} {y} -0.05"/>'
        '<geometry><sphere radius="0.01"/></geometry></collision>'
        for x, y in ((0.12, 0.04), (-0.06, -0.04), (0.12, -0.04), (0.03, 0.0), (-0.06, 0.04))
    )
    robot = ElementTree.fromstring(URDF_PATH.read_bytes())
    for link in robot.findall("link[collision]"):
        if link.get("name").endswith("foot"):
            link.remove(link.find("collision"))
            link.extend(ElementTree.fromstring(f"<a>{spheres}</a>"))
    (folder / "robot.urdf").write_bytes(ElementTree.tostring(robot))
    for name, *words in (
        ("walk", "analyze", *walk, "-o", folder / "table.csv"),
        ("two", "analyze", walk[0], *belt),
        (
            "push",
            "analyze",
            inputs.pushed_robot(folder / "push.csv")[0],
            "--urdf",
            folder / "robot.urdf",
        ),
        ("audit", "audit", *inputs.clips(folder / "clips")),
        ("floor", "audit", *inputs.off_the_floor(folder / "floor.pkl")),
        ("unix", "analyze", *inputs.person(folder / "unix.csv", 1_750_000_000.0, until=7)),
    ):
        assert main([*map(str, words), "--report", str(folder / f"{name}.html")]) == (
            name == "audit"
        )
    return folder


@pytest.fixture(scope="module", params=SCREENS)
def tab(browser, pages, request):
    """One for each screen, as a new one takes long, and all that it logs or fetches."""
    with browser.new_context(**SCREENS[request.param], offline=True) as context:
        page, complaints, own = context.new_page(), [], (pages.as_uri(), "blob:")
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.stack))
        page.on("request", lambda each: each.url.startswith(own) or complaints.append(each.url))
        yield page, complaints


@pytest.fixture
def visit(tab, pages):
    """Opens a page. Afterwards it must have logged nothing, fetched nothing and fit the screen."""
    page, complaints = tab
    complaints.clear()
    query = f"?{next(_VISITS)}"  # or only the link would change, and the page would stay as it is

    def open_page(name, link=""):
        page.goto((pages / f"{name}.html").as_uri() + query + link)
        return page

    yield open_page
    width = page.evaluate("document.documentElement.scrollWidth")
    assert (complaints, width) == ([], page.viewport_size["width"])


def clock(page):
    return float(page.inner_text("#clock").split()[-2])


def frame(page):
    return int(page.inner_text("#clock").split()[1])


def marks(page):
    return page.locator("#scene .mark").all_text_contents()


def plot(page, key):
    return page.locator(f'[data-plot="{key}"]')


def curves(figure):
    return figure.locator("[data-curve]").evaluate_all("all => all.map((c) => c.dataset.curve)")


def ticks(figure, axis):
    return [float(text.strip(" s%")) for text in figure.locator(f"text.{axis}").all_text_contents()]


def ranking(page, column=1):
    return page.locator(f"#ranking td:nth-child({column})").all_text_contents()


def drag(page, target, start, end):
    """Across an element, between shares of its width: by a finger on a phone."""
    target.evaluate("(node) => node.scrollIntoView({block: 'center'})")
    box = target.bounding_box()
    xs, y = box["x"] + box["width"] * np.linspace(start, end, 4), box["y"] + box["height"] / 2
    if page.evaluate("navigator.maxTouchPoints"):
        session = page.context.new_cdp_session(page)
        for kind, x in zip(("touchStart", *["touchMove"] * 3), xs, strict=True):
            session.send(
                "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]}
            )
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    else:
        page.mouse.move(xs[0], y)
        page.mouse.down()
        page.mouse.move(xs[-1], y, steps=3)
        page.mouse.up()


def until(page, condition):
    """Playwright's own wait needs `eval`, which the page forbids."""
    for _ in range(300):
        if condition():
            return
        page.wait_for_timeout(50)
    pytest.fail("the page did not respond")


def in_sight(page, selector):
    box = page.locator(selector).bounding_box()
    return 0 <= box["y"] + box["height"] / 2 <= page.viewport_size["height"]


def test_a_push_is_listed_plotted_and_drawn(visit):
    page = visit("push")
    assert curves(plot(page, "push")) == ["x", "y", "z"]
    assert curves(plot(page, "vertical")) == ["estimated", "measured"]
    assert {"ZMP", "measured"} <= set(curves(plot(page, "cop_y")))
    assert curves(plot(page, "feet")) == ["left_foot", "right_foot"]
    assert not page.locator("#scene .push").count()
    page.get_by_role("button", name="9.0 N s along -y").click()
    assert PUSH_TIME <= clock(page) <= PUSH_TIME + 0.2
    assert in_sight(page, "#scene") and page.locator("#scene .push").count()
    assert page.text_content("#scene .mark") == "Push of 9.0 N s"
    visit("push", f"#t={PUSH_TIME + 0.1}")
    until(page, lambda: clock(page) == PUSH_TIME + 0.1)
    assert float(plot(page, "push").locator(".value").nth(1).inner_text()) == pytest.approx(
        -45, abs=3
    )


@desktop_only
def test_a_sole_is_outlined_without_crossing_itself(visit):
    outline = visit("push").locator("#scene .sole").first.get_attribute("d").partition("L")[2]
    edges = np.diff(np.array(outline.split(), float).view(complex))
    turns = (np.roll(edges, -1) / edges).imag
    assert len(edges) == 4 and abs(np.sign(turns).sum()) == 4


@desktop_only
def test_the_points_are_explained_each_in_its_own_colour(visit):
    page = visit("push")
    key = page.inner_text("#key")
    assert all(words in key for words in ("capture point", "Zero-moment point", "moment pivot"))
    assert all(words in key for words in ("left_foot", "footprints", "trail"))
    colours = page.locator("#key .swatch").evaluate_all(
        "all => all.map((each) => each.style.cssText)"
    )
    assert len(set(colours)) == len(colours) >= 8


@desktop_only
def test_a_link_opens_at_the_table_s_time_and_values(visit, pages):
    table, row = read_columns(pages / "table.csv"), 400
    page = visit("walk", f"#t={table['time'][row]}")
    assert clock(page) == pytest.approx(table["time"][row], abs=1e-3)
    shown = [float(text) for text in plot(page, "momentum").locator(".value").all_inner_texts()]
    assert shown == pytest.approx([table[f"angular_momentum.{a}"][row] for a in "xyz"], abs=1e-3)
    page.get_by_role("button", name="Peak vertical force").click()
    assert clock(page) == pytest.approx(table["time"][np.nanargmax(table["force.z"])], abs=1e-3)
    page.wait_for_url(
        f"**#t={table['time'][np.nanargmax(table['force.z'])]:.4f}".rstrip("0").rstrip(".")
    )
    visit("walk", "#t=3")
    page.get_by_text("outside the motion").wait_for()


def test_a_gap_is_not_drawn_as_data(visit):
    page = visit("walk", f"#t={START + np.mean(GAP)}")
    assert "No data here" in page.text_content("#scene")
    assert "No data from 1002.20 to 1002.90 s" in page.inner_text("#findings")
    height = plot(page, "height")
    left, width = (float(height.locator(".gap").get_attribute(name)) for name in ("x", "width"))
    lines = height.locator("[data-curve]").get_attribute("d").split("M")[1:]
    before, after = (np.array(line.partition("L")[2].split(), float)[::2] for line in lines)
    assert (before[-1], after[0]) == pytest.approx((left, left + width), abs=0.2)


def test_zooming_rescales_every_plot(visit):
    page = visit("walk")
    vertical = plot(page, "vertical")
    assert np.ptp(ticks(vertical, "y")) >= 200  # the jump
    drag(page, vertical.locator(".canvas"), 0.4, 0.6)
    until(page, lambda: min(ticks(vertical, "x")) > START)
    assert min(ticks(vertical, "x")) > START + 3 and max(ticks(vertical, "x")) < START + 8
    assert ticks(plot(page, "height"), "x") == ticks(vertical, "x")
    assert np.ptp(ticks(vertical, "y")) <= 60
    dragged = page.evaluate("shown.range")
    page.select_option("#speed", "30")
    page.click("#play")
    page.wait_for_timeout(300)
    page.click("#play")
    assert page.evaluate("shown.range") == dragged
    page.keyboard.press("+")
    start, end = page.evaluate("shown.range")
    assert dragged[0] <= start < end <= dragged[1] and end - start < 0.6 * np.ptp(dragged)
    page.get_by_label("Show all of the time").click()
    assert np.ptp(ticks(vertical, "y")) >= 200


def test_the_view_turns_and_no_legend_is_cut(visit):
    page = visit("walk", f"#t={START + 4}")
    before = page.inner_html("#scene")
    drag(page, page.locator("#scene"), 0.3, 0.7)
    until(page, lambda: page.inner_html("#scene") != before)
    cut = page.locator(".legend > *, #key > *, figcaption b, .tile *").evaluate_all("""all => all
        .filter((each) => each.getBoundingClientRect().right > each.closest(".card, .tile").getBoundingClientRect().right)
        .map((each) => each.textContent)""")  # noqa: E501
    assert cut == []


def test_a_gait_has_its_own_figures_curves_and_steps(visit):
    page = visit("walk")
    tiles = page.inner_text("#tiles")
    margins = page.locator(".tile, figcaption, #steps th").filter(has_text="margin")
    assert all(re.search(r"\bcm\b", text) for text in margins.all_inner_texts())
    assert "only the points that touch" in page.inner_text("#step-hint")
    assert "Walk" in tiles and "steps/min" in tiles and "88%" not in tiles
    assert page.locator('[data-bar="bouts"]').count() == 5
    for key in ("foot_force.up", "force.up", "margin.ap", "margin.ml", "angular_momentum.frontal"):
        assert [name.split()[0] for name in curves(plot(page, key))] == ["left", "right"]
        assert plot(page, key).locator(".spread").count() == 2
    step = page.locator("#steps tbody tr").nth(3)
    side, contact = step.locator("td").all_inner_texts()[:2]
    step.get_by_role("button").click()
    assert (clock(page), page.text_content("#scene .mark")) == (float(contact), side)
    assert in_sight(page, "#scene")


def test_a_doubtful_figure_is_marked_where_it_stands(visit):
    page = visit("two")
    assert ranking(page) == ["walk.csv", "belt.csv"]
    assert not page.locator("#tiles .doubt, #warnings li, figure .doubt").count()
    page.get_by_role("button", name="belt.csv").click()
    warning = page.locator("#warnings li", has_text="ground_velocity")
    for figure, doubted in (
        (page.locator(".tile", has_text="XCoM margin"), 1),
        (plot(page, "margins"), 1),
        (plot(page, "margin.ap"), 1),
        (page.locator("#steps th", has_text="Length"), 1),
        (page.locator(".tile", has_text="Peak vertical force"), 0),
    ):
        assert figure.locator(".doubt").count() == doubted
    paper = "(node) => getComputedStyle(node).backgroundColor"
    assert warning.evaluate(paper) != page.locator("#findings li").last.evaluate(paper)


@desktop_only
def test_the_keyboard_steps_plays_and_reaches_every_control(visit):
    page = visit("audit", "#clip=bent&frame=10")
    for key, expected in (("ArrowRight", 11), ("ArrowRight", 12), ("ArrowLeft", 11)):
        page.keyboard.press(key)
        assert frame(page) == expected
    page.keyboard.press("Space")
    until(page, lambda: frame(page) != 11)
    page.keyboard.press("Space")
    assert page.inner_text("#play") == "Play"
    count = page.evaluate("""() => {
        const controls = [...document.querySelectorAll("button, select, input")];
        window.unreached = new Set(controls.filter((each) => each.offsetParent));
        addEventListener("focusin", (event) => unreached.delete(event.target));
        return unreached.size;
    }""")
    for _ in range(count + 3):
        page.keyboard.press("Tab")
    assert (count > 40, page.evaluate("unreached.size")) == (True, 0)
    page.get_by_role("button", name="slow").press("Enter")
    assert page.inner_text("#name").startswith("slow")


@desktop_only
def test_one_plot_is_saved_as_svg_and_png(visit):
    page, saved = visit("walk"), {}
    plot(page, "momentum").get_by_role("button", name="z").click()
    for kind in ("SVG", "PNG"):
        with page.expect_download() as download:
            plot(page, "momentum").get_by_text(kind).click()
        assert download.value.suggested_filename == f"walk_csv_momentum.{kind.lower()}"
        saved[kind] = download.value.path().read_bytes()
    drawing = ElementTree.fromstring(saved["SVG"])
    assert "Angular momentum about the CoM [kg m²/s]" in "".join(drawing.itertext())
    assert [each.get("data-curve") for each in drawing.iterfind(".//*[@data-curve]")] == ["x", "y"]
    with page.expect_download() as download:
        plot(page, "margins").get_by_text("SVG").click()
    assert "negative outside" in download.value.path().read_text()
    assert saved["PNG"][1:4] == b"PNG" and len(saved["PNG"]) > 30_000
    assert struct.unpack(">I", saved["PNG"][16:20]) == (3 * int(drawing.get("width")),)


def test_the_ranking_opens_on_the_worst_clip_and_sorts(visit):
    page = visit("audit")
    faults = [float(text) for text in ranking(page, 2)[:4]]
    assert faults == sorted(faults, reverse=True) and faults[0] > faults[-1]
    assert page.inner_text("#name") == ranking(page)[0] == "sliding"
    for sign in (-1, 1):
        page.locator("#ranking th").get_by_text("Length").click()
        lengths = [float(text.split()[0]) for text in ranking(page, 3)[:4]]
        assert lengths == sorted(lengths, key=lambda length: sign * length)
        assert ranking(page)[-1] == "damaged.pkl"
    page.get_by_role("button", name="damaged.pkl").click()
    assert "damaged" in (said := page.inner_text("#findings")) and "KeyError" not in said
    visit("audit", f"#clip={quote(MARKUP, safe='+')}&frame=7")
    until(page, lambda: "injected" in page.inner_text("#name"))
    assert (page.inner_text("#name"), frame(page)) == (f"{MARKUP} (set.pkl)", 7)
    assert not page.locator("#injected").count()


def test_a_finding_a_bar_and_a_tile_lead_to_their_place(visit):
    page = visit("audit", "#clip=bent")
    finding = page.locator(".fault .go", has_text="Position limits")
    assert "frames {} to {}".format(*BENT_FRAMES) in finding.inner_text()
    finding.click()
    assert (frame(page), marks(page)) == (BENT_FRAMES[0], [f"Position limit: {BENT_JOINT}"])
    assert in_sight(page, "#scene")
    page.get_by_label("Previous frame").click()
    assert BENT_JOINT not in page.text_content("#scene")
    page.locator('[data-bar="joint limits"]').first.click()
    assert frame(page) == pytest.approx(BENT_FRAMES[0], abs=1)

    page.get_by_role("button", name="sliding", exact=True).first.click()
    page.locator(".fault .go", has_text="Foot sliding").click()
    assert marks(page) in (["Foot sliding: left_foot"], ["Foot sliding: right_foot"])
    page.get_by_role("button", name="slow").first.click()
    page.locator(".tile", has_text="Gravity").click()
    assert frame(page) == pytest.approx(100, abs=4)
    assert "Wrong gravity" in marks(page)
    page.locator(".go", has_text="no contact forces").click()
    assert marks(page) == ["Infeasible wrench"]


@pytest.mark.parametrize(("clip", "name"), [("raised", "Hovering"), ("sunk", "Ground penetration")])
def test_a_clip_is_drawn_at_its_true_height(visit, clip, name):
    page, lift = visit("floor", f"#clip={clip}&frame=15"), inputs.LIFTS[clip]
    heights = [float(text) for text in plot(page, "clearance").locator(".value").all_inner_texts()]
    assert heights == pytest.approx([100 * lift] * 2, abs=0.2)
    assert marks(page)[0].startswith(name) and not page.locator("#scene .step").count()
    assert page.text_content("#scene .off-floor").startswith(f"{100 * abs(lift):.1f} cm")
    page.get_by_label("Look from the side").click()
    boxes = [
        page.locator(f"#scene .{each}").first.bounding_box() for each in ("com", "sole", "grid")
    ]
    com, sole, floor = (box["y"] + box["height"] / 2 for box in boxes)
    com_height = float(plot(page, "height").locator(".value").inner_text())
    assert (floor - sole) / (floor - com) * com_height == pytest.approx(lift, abs=0.01)


def test_a_second_motion_is_drawn_beside_the_first(visit):
    page = visit("floor", "#clip=sunk")
    assert page.locator("#ghost").is_hidden()
    page.evaluate("""() => {
        const [raised, sunk] = ["raised", "sunk"].map((n) => sections.find((s) => s.aliases.includes(n)));
        showSection({ ...sunk, motion: { ...sunk.motion, ghost: raised.motion } });
    }""")  # noqa: E501
    ghost, sole = (page.locator(f"#scene .{key}").first.bounding_box() for key in ("ghost", "sole"))
    assert ghost["y"] + ghost["height"] < sole["y"] - 20
    heights = [float(text) for text in plot(page, "height").locator(".value").all_inner_texts()]
    assert np.diff(heights) == pytest.approx([0.25], abs=0.002)
    page.uncheck("#ghost")
    assert not page.locator("#scene .ghost").count()


def test_the_ground_points_stay_in_a_close_view_and_apart(visit):
    page = visit("push")
    for _ in range(5):
        page.get_by_label("Move closer").click()
    scene = page.locator("#scene").bounding_box()
    boxes = [page.locator(f"#scene .{key}").bounding_box() for key in ("xcom", "zmp", "cmp", "cop")]
    assert all(0 < box["y"] - scene["y"] < scene["height"] - box["height"] for box in boxes)
    assert (np.diff([box["width"] for box in boxes]) > 4).all()
    if not page.evaluate("navigator.maxTouchPoints"):
        page.keyboard.down("Shift")
        drag(page, page.locator("#scene"), 0.3, 0.5)
        page.keyboard.up("Shift")
        moved = page.locator("#scene .xcom").bounding_box()["x"] - boxes[0]["x"]
        assert moved == pytest.approx(0.2 * scene["width"], abs=2)


def test_unix_times_are_shown_from_the_start(visit):
    page = visit("unix", "#t=1750000004.5")
    assert clock(page) == 4.5 and max(ticks(plot(page, "vertical"), "x")) < 8
    assert page.inner_text("main").count("17500") == 1 and "17500" in page.inner_text("#about")


@desktop_only
def test_space_plays_after_a_click_and_the_bar_s_focus_scrolls_nothing(visit):
    page = visit("walk")
    page.get_by_label("Next frame").click()
    page.keyboard.press("Space")
    assert page.inner_text("#play") == "Pause"
    page.keyboard.press("Space")
    page.get_by_label("Show all of the time").focus()
    before = page.evaluate("scrollY")
    for _ in range(6):
        page.keyboard.press("Shift+Tab")
    assert page.evaluate("scrollY") == before


@pytest.fixture(scope="module")
def hour(pages):
    """The demo person at 15 Hz, over and over, which fills the page as any faster hour does."""
    (body,) = Analysis("demo:human", {}, {}).runs(live=False)
    series = stack([state for each in body.series for state in instants(each)][::4])
    history, motion = BodyHistory(), Motion()
    for _ in range(288):
        history.add(series)
        motion.add(series)
        series.stamp_ns = series.stamp_ns + 12_533_333_333
    write_report(pages / "hour.html", [(Summary("hour", history, RecordingLog()), motion)], {})
    return pages / "hour.html"


def test_an_hour_is_one_small_page(visit, hour):
    page = visit("hour", "#t=3000")
    assert hour.stat().st_size < 8e6
    assert page.locator("*").count() < 20_000
    low, high = map(float, plot(page, "height").locator(".value").inner_text().split(" to "))
    assert 0.5 < low < high < 1.3
    assert (clock(page), max(ticks(plot(page, "vertical"), "x"))) == pytest.approx(
        (3000, 3000), abs=6
    )
