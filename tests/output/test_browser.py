"""Flame graphs and speedscope files, as Chromium shows them."""

import base64
import json
import shutil
from collections import Counter

import pytest
from harness import stub
from harness.board import on_board
from harness.paths import BUILD
from harness.profiles import HOSTILE_NAMES, write_folded, write_recording
from harness.run import TIMEOUT_SECONDS, fpprof
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.utils import is_connectable
from selenium.webdriver.support.wait import WebDriverWait

SPEEDSCOPE = BUILD / "readers/node_modules/speedscope/dist/release/index.html"
COUNTS = {"main;parse;crc": 20, "main;parse": 20, "main;send;crc": 10, "main;send;uart": 50}

READ_FRAMES = """
return Array.from(document.querySelectorAll(".frame"), group => ({
    tooltip: group.querySelector("title").textContent,
    label: group.querySelector("text").textContent,
    labelWidth: group.querySelector("text").getBoundingClientRect().width,
    width: group.querySelector("rect").getBoundingClientRect().width,
    fill: getComputedStyle(group.querySelector("rect")).fill.match(/\\d+/g).map(Number),
    element: group.querySelector("rect"),
}));
"""


class LoopbackService(Service):
    """Reaches the driver by address: a bare Debian root has no /etc/hosts to name localhost."""

    @property
    def service_url(self):
        return f"http://127.0.0.1:{self.port}"

    def is_connectable(self):
        return is_connectable(self.port, "127.0.0.1")


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    for argument in (
        "--headless",
        "--remote-debugging-pipe",  # over a socket, the driver would look up localhost
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--enable-unsafe-swiftshader",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--window-size=1000,700",
    ):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    service = LoopbackService(shutil.which("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as driver:
        yield driver


def show_svg(browser, folder, *arguments, status=0):
    fpprof(*arguments, "-o", folder / "graph.svg", status=status)
    browser.get_log("browser")
    browser.get((folder / "graph.svg").as_uri())
    assert browser.get_log("browser") == []
    assert browser.find_elements(By.TAG_NAME, "parsererror") == []


def frames(browser):
    """The frames that can be seen, by name; of several with one name, the widest."""
    seen = [frame for frame in browser.execute_script(READ_FRAMES) if frame["width"] > 0]
    return {frame["tooltip"].rsplit(" (", 1)[0]: frame for frame in reversed(seen)}


def widths(browser):
    seen = frames(browser)
    return {name: round(100 * seen[name]["width"] / seen["all"]["width"]) for name in seen}


def text_of(browser, element_id):
    return browser.find_element(By.ID, element_id).get_attribute("textContent")


def press(browser, *keys):
    ActionChains(browser).send_keys(*keys).perform()


def click(browser, name):
    ActionChains(browser).move_to_element(frames(browser)[name]["element"]).click().perform()


def test_flame_graph_zooms_searches_and_explains(browser, tmp_path):
    show_svg(browser, tmp_path, "report", write_folded(tmp_path / "in", COUNTS))
    whole = {"all": 100, "main": 100, "parse": 40, "send": 60, "crc": 20, "uart": 50}
    assert widths(browser) == whole

    click(browser, "send")
    assert text_of(browser, "details") == "send (60 samples, 60.00%)"
    assert widths(browser) == {"all": 100, "main": 100, "send": 100, "crc": 17, "uart": 83}
    press(browser, Keys.ESCAPE)
    assert widths(browser) == whole

    plain = frames(browser)["crc"]["fill"]
    for query, matched in ("CRC", "30.0%"), ("/^(parse|crc)$/", "50.0%"):
        press(browser, "/", query)
        assert text_of(browser, "matched") == f"Matched: {matched}"
        assert frames(browser)["crc"]["fill"] != plain
        press(browser, Keys.ESCAPE)
    assert frames(browser)["crc"]["fill"] == plain


def test_idle_time_starts_folded_and_opens_on_a_click(browser, tmp_path):
    counts = {"main;parse": 15, "main;send": 5, "main;wait;[sleep]": 80}
    show_svg(browser, tmp_path, "report", write_folded(tmp_path / "in", counts))
    folded = {"all": 100, "main": 88, "parse": 66, "send": 22, "[idle]": 12}
    assert widths(browser) == folded
    labels = {frame["label"] for frame in frames(browser).values()}
    assert labels >= {"[idle] 80.0%", "parse 15.0%"}
    press(browser, "/", "main")
    assert text_of(browser, "matched") == "Matched: 100.0%"
    press(browser, Keys.ESCAPE)

    click(browser, "[idle]")
    opened = {"[idle]": 80, "main": 80, "wait": 80, "[sleep]": 80}
    assert widths(browser) == {"all": 100, "parse": 15, "send": 5, **opened}
    click(browser, "[idle]")
    assert widths(browser) == folded


def test_the_users_code_and_libraries_differ_in_colour(browser, tmp_path):
    counts = {"app::main;app::log;core::fmt::write;core::fmt::Formatter::pad": 1}
    show_svg(browser, tmp_path, "report", write_folded(tmp_path / "in", counts))
    warmth = {name: frame["fill"][0] - frame["fill"][1] for name, frame in frames(browser).items()}
    assert {name for name in warmth if warmth[name] > 50} == {"app::main", "app::log"}
    assert text_of(browser, "legend") == "your code" + "libraries"


def test_names_stay_text_in_a_flame_graph(browser, tmp_path):
    path = write_recording(tmp_path / "in", HOSTILE_NAMES, elf="<b>&.elf")
    show_svg(browser, tmp_path, "report", path)
    seen = frames(browser)
    assert set(seen) == {"all", *HOSTILE_NAMES}
    assert all(frame["label"] and frame["labelWidth"] < frame["width"] for frame in seen.values())
    assert text_of(browser, "title") == "<b>&.elf"
    assert len(browser.find_elements(By.TAG_NAME, "script")) == 1


def test_an_empty_flame_graph_opens(browser, tmp_path):
    show_svg(browser, tmp_path, "report", write_folded(tmp_path / "in", {}))
    assert text_of(browser, "subtitle") == "0 samples"


def test_differential_flame_graph_colours_only_changes_beyond_the_margin(browser, tmp_path):
    base = write_folded(tmp_path / "base", {"main;same": 8000, "main;old": 2000})
    new = write_folded(tmp_path / "new", {"main;same": 8100, "main;<new>": 4000})
    show_svg(browser, tmp_path, "diff", base, new, "--same-work", status=1)
    seen = frames(browser)
    redness = {name: frame["fill"][0] - frame["fill"][2] for name, frame in seen.items()}
    assert redness["<new>"] > 100 and redness["old"] < -100 and abs(redness["same"]) < 10
    assert "+1.00 points" in seen["same"]["tooltip"] and seen["same"]["label"] == "same"
    assert "+40.00 points" in seen["<new>"]["tooltip"]
    assert "<new> got slower" in text_of(browser, "title")


def test_speedscope_reads_our_file(browser, tmp_path):
    counts = {**COUNTS, f"main;{HOSTILE_NAMES[0]}": 100}
    path = write_recording(tmp_path / "in", Counter(counts).elements(), sleep_visible=False)
    # Half a second with no samples, which counts for no function.
    path.write_text(path.read_text().replace("s 1 1000", "s 1 500000", 1))
    content = fpprof("report", path, "--format", "speedscope", text=False).stdout
    # This is how speedscope's own command hands a file to the page.
    arguments = json.dumps(["in.speedscope.json", base64.b64encode(content).decode()])
    (tmp_path / "load.js").write_text(f"speedscope.loadFileFromBase64(...{arguments})")
    browser.get(f"{SPEEDSCOPE.as_uri()}#localProfilePath={tmp_path}/load.js&view=sandwich")

    def read_rows(browser):
        script = 'return Array.from(document.querySelectorAll("tr"), row => row.innerText)'
        rows = [row.split() for row in browser.execute_script(script)]
        return {row[-1]: " ".join(row[:3]) for row in rows if row[0][0].isdigit()}

    assert WebDriverWait(browser, TIMEOUT_SECONDS, 0.1).until(read_rows) == {
        "main": "200.00ms (100%) 0.00ns",
        HOSTILE_NAMES[0]: "100.00ms (50%) 100.00ms",
        "send": "60.00ms (30%) 0.00ns",
        "uart": "50.00ms (25%) 50.00ms",
        "parse": "40.00ms (20%) 20.00ms",
        "crc": "30.00ms (15%) 30.00ms",
    }


IMPORT_TRACE = """
const [text, done] = arguments;
import("./models/trace/trace.js").then(async Trace => {
    const model = Trace.TraceModel.Model.createWithAllHandlers();
    await model.parse(JSON.parse(text).traceEvents);
    const parsed = model.parsedTrace();
    return Trace.Handlers.Threads.threadsInTrace(parsed.data ?? parsed).flatMap(thread =>
        thread.entries.map(entry => ({
            thread: thread.name, name: entry.name, microseconds: entry.dur, args: entry.args,
            parent: thread.entryToNode.get(entry)?.parent?.entry.name,
        })));
}).then(done, failure => done(failure.stack));
"""


def test_devtools_reads_a_trace(browser, tmp_path):
    table, trace = tmp_path / "calls.json", tmp_path / "calls.trace.json"
    arguments = ["--events", 400, "--clock-rate", 250_000, "-o", table, "-o", trace]
    on_board(stub.build("stub/split.c", "trace", "TICK=9973"), "trace", *arguments)
    browser.get("devtools://devtools/bundled/trace_app.html")
    slices = browser.execute_async_script(IMPORT_TRACE, trace.read_text())
    assert {one["thread"] for one in slices} >= {"thread", "[interrupt]"}
    burns = [one for one in slices if one["name"] == "burn" and one["microseconds"] > 0]
    assert {one["parent"] for one in burns} == {"sixty", "thirty", "ten"}
    (row,) = (row for row in json.loads(table.read_text())["functions"] if row["name"] == "burn")
    assert row["timed_calls"] <= sum(not one["args"] for one in burns) <= row["calls"]
    assert 4 * row["least"] in {one["microseconds"] for one in burns}
