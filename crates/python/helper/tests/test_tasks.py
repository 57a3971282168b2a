import sys
import unittest
from unittest import mock

from natron_helper import dunders
from natron_helper.states import RefusalError
from natron_helper.tasks import Tasks, UnavailableError, failure


class TasksTest(unittest.TestCase):
    def tasks(self, sources):
        for patch in (mock.patch.dict(sys.modules), mock.patch.object(sys, "meta_path", list(sys.meta_path))):
            patch.start()
            self.addCleanup(patch.stop)
        candidates = {folder: {} for folder in ("_modules", "_states", "_grains", "_utils")}
        for path in sources:
            folder, stem = path[: -len(".py")].split("/")[:2]
            candidates[folder][stem] = [stem]
        files = {path: {"place": f"/srv/{path}", "content": text.encode()} for path, text in sources.items()}
        return Tasks(files, candidates)

    def test_a_module_names_itself_and_its_functions(self):
        source = "from os.path import join\n__func_alias__ = {'list_': 'list'}\ndef __virtual__(): return 'b'\n"
        tasks = self.tasks({"_modules/a.py": source + "def list_(): 'Lists.'\ndef _private(): pass"})
        self.assertEqual(tasks.document("_modules"), {"b.list": "Lists."})

    def test_packages_utils_and_windows_files_load(self):
        sources = {
            "_modules/a/__init__.py": "\ufefffrom .inner import go\r\n",
            "_modules/a/inner.py": "import shared\ndef go(): return shared.WORD",
            "_utils/shared.py": "WORD = 'é'",
        }
        self.assertEqual(self.tasks(sources).call("a.go", [], {}), ("é", 0))

    def test_a_declining_override_leaves_the_built_in(self):
        tasks = self.tasks({"_modules/pkg.py": "def __virtual__(): return False, 'wrong system'\ndef install(): pass"})
        self.assertFalse(tasks.find("_modules", "pkg.install", is_built_in=True))
        with self.assertRaisesRegex(UnavailableError, "wrong system"):
            tasks.find("_modules", "pkg.other", is_built_in=False)

    def test_a_broken_override_does_not(self):
        tasks = self.tasks({"_modules/pkg.py": "import salt.cloud"})
        with self.assertLogs(), self.assertRaisesRegex(UnavailableError, "(?s)/srv/_modules/pkg.py.*own salt package"):
            tasks.find("_modules", "pkg.install", is_built_in=True)

    def test_a_result_that_says_so_fails_the_job(self):
        tasks = self.tasks({"_modules/a.py": "def go(): return {'result': False}"})
        self.assertEqual(tasks.call("a.go", [], {})[1], 1)

    def test_salts_exceptions_have_a_place_and_no_traceback(self):
        tasks = self.tasks({"_modules/a.py": "import salt\ndef go(): raise salt.exceptions.MinionError('full')"})
        try:
            tasks.call("a.go", [], {})
        except Exception as error:  # noqa: BLE001
            told = failure(error)
        self.assertEqual(told, {"Failed": "full (/srv/_modules/a.py:2)"})

    def test_a_state_gets_the_engines_keywords_only_by_name(self):
        tasks = self.tasks({"_states/a.py": "def go(name, size, runas=None, **rest): return [runas, rest, __env__]"})
        low = {"state": "a", "__env__": "dev", "name": "x", "runas": "bob", "order": 1, "colour": "red"}
        for_engine = ["state", "__env__", "runas", "order"]
        self.assertEqual(tasks.state("a.go", {**low, "size": 1}, for_engine, None), ["bob", {"colour": "red"}, "dev"])
        self.assertEqual(dunders.low, {})
        with self.assertRaisesRegex(RefusalError, "Missing parameter size for state a.go"):
            tasks.state("a.go", low, for_engine, None)

    def test_a_failing_grain_costs_only_itself(self):
        tasks = self.tasks(
            {"_grains/a.py": "def bad(): return {'x': object()}\ndef good(grains): return {'y': grains}"}
        )
        with self.assertLogs():
            collected = tasks.grains({"os": "Debian"})
        self.assertEqual(collected["grains"], {"y": {"os": "Debian"}})
        self.assertEqual((collected["givers"], list(collected["failures"])), (["a.good"], ["a.bad"]))
