"""The page in Chromium, whose microphone is a file of a synthetic voice."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from serving import TOKEN, serving
from voices import voice

from supervox import Gallery

NAME = '<b>Zoë</b> "O\'Neil" a/b'
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
MICROPHONE = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]


@pytest.fixture
def page(tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("Chromium is not on the PATH")
    (sound := tmp_path / "microphone.wav").write_bytes(voice(0, seconds=8))
    flags = [*QUIET, "--no-first-run", *MICROPHONE, f"--use-file-for-fake-audio-capture={sound}"]
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags).new_page()


def record(page, seconds):
    page.get_by_role("button", name="Record").press("Enter")
    expect(page.get_by_role("meter")).not_to_have_attribute("value", "-60")
    long_enough = re.compile(rf"Stop at ([{seconds}-9]|\d\d) s")
    expect(page.get_by_role("button", name=long_enough)).to_be_visible()


def drop(page, index, data):
    files = page.evaluate_handle(
        """hex => {
            const files = new DataTransfer(), bytes = hex.match(/../g).map(x => parseInt(x, 16));
            files.items.add(new File([Uint8Array.from(bytes)], "<i>dropped.wav"));
            return files;
        }""",
        data.hex(),
    )
    page.locator(".clip").nth(index).dispatch_event("drop", {"dataTransfer": files})


def test_enrol_verify_identify_compare_and_forget(page, tmp_path, calibrated):
    gallery, faults, requests = Gallery(tmp_path / "g", model=calibrated), [], []
    gallery.enroll("Bob", voice(1, seconds=8))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda request: requests.append(request.url))
    page.on("dialog", lambda dialog: dialog.accept())
    verdict, name = page.locator("#result h2"), page.get_by_label("Name", exact=True)

    def choose_next_mode():
        page.locator(":checked").press("ArrowRight")

    def submit():
        page.locator("#submit").press("Enter")

    with serving(gallery) as client:
        page.goto(url := str(client.base_url))
        page.get_by_label("Token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_text("That token is wrong")).to_be_visible()
        page.goto(f"{url}/#token={TOKEN}")
        expect(page.get_by_text("cloned voices are not detected")).to_be_visible()
        assert TOKEN not in page.evaluate("location.href")

        name.fill(NAME)
        record(page, 5)
        submit()
        expect(verdict).to_have_text(f"Enrolled {NAME}")
        expect(page.get_by_text("s of speech, in colour")).to_be_visible()
        drop(page, 0, voice(1, 1))
        submit()
        expect(page.get_by_role("button", name="enrol anyway")).to_be_visible()

        choose_next_mode()
        submit()
        expect(verdict).to_have_text(f"Not accepted as {NAME}")
        record(page, 3)
        submit()
        expect(verdict).to_have_text(f"Accepted as {NAME}")
        page.screenshot(path=tmp_path / "wide.png", full_page=True)

        page.set_viewport_size({"width": 340, "height": 700})
        choose_next_mode()
        submit()
        expect(verdict).to_have_text(f"Identified as {NAME}")
        expect(page.locator(".evidence bdi")).to_have_text([NAME, "Bob"])
        assert page.locator("b, i").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 340
        page.screenshot(path=tmp_path / "narrow.png", full_page=True)

        choose_next_mode()
        drop(page, 0, voice(1, seconds=8))
        upload = {"name": "b.wav", "mimeType": "audio/wav", "buffer": voice(1, 1)}
        page.locator("[type=file]").last.set_input_files(upload)
        submit()
        expect(verdict).to_have_text("Accepted as the same speaker")

        page.get_by_role("button", name=f"Forget {NAME}").press("Enter")
        expect(page.locator("#speakers bdi")).to_have_text(["Bob"])
    assert not faults and all(request.startswith(url) for request in requests)
