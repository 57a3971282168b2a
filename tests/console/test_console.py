"""Drives the console in Chromium. With NATRON_SCREENSHOTS set to a folder, it leaves a picture of each screen there."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from lab import HOSTILE, PROGRAMS, Lab
from playwright.sync_api import expect, sync_playwright

SCREENSHOTS = os.environ.get("NATRON_SCREENSHOTS")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
SCREENS = [
    "fleet?grains=role,os",
    "jobs",
    "changes",
    "run?tgt=web*&fun=state.apply",
    "keys?state=accepted",
    "minions/web2",
    "minions/db2",
    "minions/web1/changes",
    "minions/web1/jobs",
    "minions/web6/grains",
    "minions/web1/pillar",
    "minions/web1/states",
]


class Console(unittest.TestCase):
    """The tests share one lab, and run in the order of their numbers."""

    @classmethod
    def setUpClass(cls):
        cls.lab = Lab(Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="natron-"))))
        cls.addClassCleanup(cls.lab.stop)
        cls.lab.fill()
        chromium = shutil.which("chromium")
        assert chromium, "there is no chromium on PATH"
        playwright = cls.enterClassContext(sync_playwright())
        cls.browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        cls.context = cls.browser.new_context(base_url=cls.lab.root)
        cls.context.new_page().goto(cls.lab.link)
        expect.set_options(timeout=60_000)

    def setUp(self):
        self.page = self.context.new_page()
        self.page.set_viewport_size({"width": 1280, "height": 860})
        self.page.set_default_timeout(60_000)
        self.faults = []
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("console", lambda said: "Security Policy" in said.text and self.faults.append(said.text))
        self.page.on("request", lambda it: it.url.startswith(self.lab.root) or self.faults.append(it.url))

    def tearDown(self):
        self.page.close()
        self.assertEqual(self.faults, [])

    def photograph(self, name):
        if SCREENSHOTS:
            self.page.screenshot(path=Path(SCREENSHOTS) / f"{re.sub(r'[^a-z0-9]+', '-', name)}.png")

    def shows(self, text):
        expect(self.page.locator("main")).to_contain_text(text)

    def press(self, name):
        self.page.get_by_role("button", name=name).click()

    def test_1_the_link_works_once(self):
        stranger = self.browser.new_context().new_page()
        stranger.goto(self.lab.link)
        expect(stranger.get_by_role("alert")).to_contain_text("has been used")
        stranger.close()

    def test_2_every_screen_fits_a_phone_in_light_and_dark_and_its_command_runs(self):
        backgrounds = set()
        for scheme, width, height in [("light", 1280, 860), ("dark", 1280, 860), ("light", 375, 760)]:
            self.page.emulate_media(color_scheme=scheme)
            self.page.set_viewport_size({"width": width, "height": height})
            for screen in SCREENS:
                with self.subTest(screen=screen, width=width):
                    self.assertEqual(self.page.goto(screen).status, 200)
                    self.photograph(f"{scheme}-{width}-{screen}")
                    self.assertLessEqual(self.page.evaluate("document.documentElement.scrollWidth"), width)
                    if scheme == "dark" and not screen.startswith("run"):
                        program, *words = shlex.split(self.page.locator("#command").inner_text())
                        ran = subprocess.run([PROGRAMS / program, *words], capture_output=True, text=True, check=False)
                        self.assertTrue(ran.stdout and not ran.stderr, ran)
            backgrounds.add(self.page.evaluate("getComputedStyle(document.body).backgroundColor"))
        self.assertEqual(len(backgrounds), 2)

    def test_3_the_fleet_is_narrowed_from_the_keyboard_and_exported(self):
        self.page.goto("fleet")
        for tile in ["2 drifted", "3 failed", "1 held", "1 never", "1 offline"]:
            expect(self.page.get_by_role("navigation", name="by status").get_by_role("link", name=tile)).to_be_visible()
        self.page.keyboard.press("/")
        self.page.keyboard.type("G@role:web and not web1")
        self.page.keyboard.press("Tab")
        self.page.keyboard.type("note")
        self.page.keyboard.press("Enter")
        self.shows("8 minions")
        self.shows(HOSTILE)
        self.assertEqual(self.page.title(), "Fleet · Natron")
        self.page.get_by_role("link", name="2 drifted").press("Enter")
        self.shows("2 minions")
        with self.page.expect_download() as export:
            self.page.get_by_role("link", name="Export CSV").click()
        rows = Path(export.value.path()).read_text().splitlines()[1:]
        self.assertEqual([row.split(",")[0] for row in rows], ['"web2"', '"web3"'])

    def test_4_a_secret_shows_only_when_it_is_asked_for(self):
        self.page.goto("minions/web1/pillar")
        self.assertNotIn("only-a-sample", self.page.content())
        self.press("Show secrets")
        self.shows("only-a-sample")
        self.page.goto(self.page.url)
        self.assertNotIn("only-a-sample", self.page.content())

    def test_5_a_change_is_previewed_applied_and_undone(self):
        config = self.lab.host("web2") / "app/app.conf"
        self.page.goto("run")
        self.page.get_by_label("Target").fill("web[234]")
        self.shows("Matches 3 minions")
        self.page.get_by_label("Function").fill("state.apply")
        self.shows("mods")
        self.assertIn("fun=state.apply", self.page.url)
        self.press("Preview")
        self.shows("3 of 3 minions done")
        self.shows("-debug = true")
        self.photograph("preview")
        self.press("Apply…")
        self.photograph("question")
        self.assertIn("debug", config.read_text())
        self.press("Run state.apply on 3 minions")
        self.shows("3 succeeded")
        self.assertNotIn("debug", config.read_text())
        self.press("Undo…")
        self.press("Undo this job on 2 minions")
        self.shows("2 of 2 minions done")
        self.photograph("undo")
        self.assertIn("debug", config.read_text())

    def test_6_a_job_is_followed_live_through_its_waves_and_cancelled(self):
        self.page.goto("run?tgt=db*&fun=state.apply&args=slow&waves=1,3")
        self.press("Apply…")
        self.shows("waves of 1, 2, 1")
        self.press("Run state.apply on 4 minions")
        self.shows("cmd.run wait_for_go")
        self.page.evaluate("window.isSamePage = true")
        self.page.get_by_role("button", name="Cancel…").focus()
        (self.lab.host("db1") / "go").touch()
        self.shows("2 running")
        self.photograph("live")
        self.assertTrue(self.page.evaluate("window.isSamePage"))
        self.page.keyboard.press("Enter")
        self.press("Kill it there too…")
        self.press("Kill this job for 4 minions")
        self.shows("2 killed")
        self.shows("1 skipped")

    def test_7_a_key_is_deleted_after_a_question(self):
        self.page.goto("keys?state=accepted")
        self.page.get_by_label("web9").check()
        self.press("Delete…")
        self.press("Delete 1 key")
        self.shows("12 keys")
        self.assertNotIn("web9", self.lab.run("natron-key"))

    def test_8_the_theme_is_kept(self):
        self.page.goto("fleet")
        self.press("Theme: system")
        self.press("Theme: light")
        self.page.goto("jobs")
        self.assertEqual(self.page.evaluate("getComputedStyle(document.documentElement).colorScheme"), "dark")

    def test_9_a_page_says_when_it_has_lost_the_master_or_its_login(self):
        self.page.goto("jobs")
        self.context.set_offline(True)
        expect(self.page.get_by_role("alert")).to_contain_text("The master does not answer")
        self.photograph("disconnected")
        self.context.set_offline(False)
        expect(self.page.get_by_role("alert")).to_have_count(0)
        other = self.context.new_page()
        other.goto("fleet")
        other.get_by_role("button", name="Log out").click()
        expect(self.page.get_by_role("alert")).to_contain_text("Your login has ended")
        self.page.get_by_role("link", name="Log in again").click()
        self.shows("console.link")
        self.photograph("login")
