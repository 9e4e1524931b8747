"""The report, opened in a real browser with no network."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from gopray.columns import replace_columns
from gopray.evaluation.answers import Options
from gopray.report.page import write_report
from tests.builders import CLIP, encode, noise, run_tables, score_rows, source_rows, write_run

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
HOSTILE = "\"'><script>window.ran=1</script><img/src=x/onerror=window.ran=1>{{7*7}}"


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("GOPRAY_TEST_BROWSER") or shutil.which("chromium")
    if not path:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("there is no chromium on PATH; set GOPRAY_TEST_BROWSER")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def show(browser):
    page, problems = browser.new_page(offline=True), []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))

    def show(path):
        page.goto(Path(path).as_uri())
        return page

    yield show
    page.close()
    assert problems == []


def test_a_rated_run_has_its_charts_tables_and_playable_audio(
    learner_rows, default_model, default_spec, show, tmp_path
):
    tables = score_rows(learner_rows, default_model, default_spec)
    phones = tables["phones"].to_pandas()
    tables["phones"] = replace_columns(tables["phones"], human_score=2.0 * (phones.index % 9 > 0))
    run = write_run(tmp_path, tables)

    page = show(write_report(run, Options(native=run.folder, group_by="gender"), None))

    for chart in ("violins", "curves", "phoneme_errors", "phoneme_flags", "native_phonemes"):
        assert page.locator(f"#{chart}-chart svg").bounding_box()["height"] > 100
    assert page.locator("#agreement").inner_text().count("gop_af") >= 1
    assert "gop_af MCC" in page.locator(".headlines").text_content()
    assert page.locator("article .phone").count() == len(phones)
    assert page.locator("article .flagged").count() == phones.mispronounced.sum()
    colours = "all => new Set(all.map(one => getComputedStyle(one).backgroundColor)).size"
    assert page.locator("article .phone").evaluate_all(colours) > 5

    word, audio = page.locator(".word").nth(1), page.locator("audio").first
    page.wait_for_function("() => document.querySelector('audio').readyState > 0")
    word.click()
    page.wait_for_function("() => document.querySelector('audio').played.length > 0")
    start = float(word.get_attribute("data-start"))
    assert audio.evaluate("audio => audio.played.start(0)") == pytest.approx(start, abs=0.2)
    name = page.locator("article b").first.inner_text()
    seconds = tables["utterances"].to_pandas().set_index("utt_id").duration_s[name]
    assert audio.evaluate("audio => audio.duration") == pytest.approx(seconds, abs=0.2)


def test_an_unrated_run_with_hostile_text_and_a_moved_recording(
    default_model, default_spec, show, tmp_path
):
    moved = shutil.copy(CLIP, tmp_path / "moved.flac")
    hostile = {"utt_id": HOSTILE, "speaker": HOSTILE, "split": HOSTILE}
    rows = source_rows(
        hostile | {"text": "<s><q>", "phones": "DH AH"},
        {"audio_path": str(moved)},
        hostile | {"audio_path": HOSTILE},
    )
    run = write_run(tmp_path / "<run>", score_rows(rows, default_model, default_spec))
    moved.write_bytes(encode(noise(16_000)))

    page = show(write_report(run, Options(group_by="speaker"), None))

    text = page.locator("body").inner_text()
    assert page.evaluate("window.ran") is None
    for shown in (HOSTILE, "<S><Q>", "<run>", "missing_audio", "moved or changed", "has none"):
        assert shown in text
    assert page.locator("audio").count() == 1
    assert page.locator("svg").count() == 2
    assert "<audio" not in Path(write_report(run, Options(), None, with_audio=False)).read_text()


def test_the_longest_clips_and_texts_stay_under_15_mb(tmp_path):
    (tmp_path / "long.wav").write_bytes(encode(noise(60 * 16_000)))
    utterances = [
        {"input_row": n, "utt_id": "<" * 10_000, "speaker": f"{n}" + "<" * 10_000}
        | {"duration_s": 60.0, "audio_path": str(tmp_path / "long.wav")}
        for n in range(30)
    ]
    phones = [
        {"input_row": row, "word_index": n, "phone_index": n, "word": "<" * 100, "gop_af": -1.0}
        | {"phone": "TH", "heard": "ZH", "start_s": 59.1234, "end_s": 59.2345, "score": 0.1}
        for row in range(30)
        for n in range(3000)
    ]
    run = write_run(tmp_path / "run", run_tables(phones=phones, utterances=utterances))
    report = Path(write_report(run, Options(group_by="speaker"), None))
    assert report.read_text().count("<audio") == 24
    assert report.stat().st_size < 15_000_000
