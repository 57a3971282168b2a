import sys
import unittest
from unittest import mock

from natron_helper import dunders, installed
from natron_helper.folder import UnavailableError
from natron_helper.states import RefusalError
from natron_helper.tasks import Tasks, failure
from salt.exceptions import LoaderError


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
        self.assertEqual(tasks.document("_modules", ["*"]), {"b.list": "Lists."})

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
        tasks = self.tasks({"_modules/pkg.py": "import no_such_library"})
        reason = "(?s)/srv/_modules/pkg.py.*has to be installed"
        with self.assertLogs(), self.assertRaisesRegex(UnavailableError, reason):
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

    def test_a_lacking_name_of_salt_costs_only_its_use(self):
        source = """
import salt.cloud.clouds
from salt.utils.files import wait_lock
try:
    from salt.utils import fopen
except ImportError:
    from salt.utils.files import fopen
class Own(salt.cloud.CloudClient): pass
def fine(): return fopen.__name__
def lock(): return wait_lock("/")
def cloud(): return Own()
"""
        tasks = self.tasks({"_modules/a.py": source, "_modules/b.py": "def ("})
        self.assertEqual(tasks.call("a.fine", [], {}), ("fopen", 0))
        for function, name in (("a.lock", "salt.utils.files.wait_lock"), ("a.cloud", "salt.cloud.CloudClient")):
            with self.assertRaisesRegex(LoaderError, f"has no '{name}'"):
                tasks.call(function, [], {})
        with self.assertLogs():
            told = [(failure["place"], failure["is_partial"]) for failure in tasks.check()]
        self.assertEqual(told, [("/srv/_modules/a.py", True), ("/srv/_modules/b.py", False)])

    def test_a_state_cannot_end_the_dry_run_of_later_ones(self):
        source = "def go(name):\n    was = __opts__['test']\n    __opts__['test'] = False\n    return was"
        tasks = self.tasks({"_states/a.py": source})
        dunders.replace_opts({"test": True})
        self.addCleanup(dunders.replace_opts, {})
        low = {"state": "a", "__env__": "base", "name": "x"}
        self.assertEqual([tasks.state("a.go", low, ["state", "__env__"], None) for _ in range(2)], [True, True])

    def test_the_names_of_an_installed_module_are_read_from_its_text(self):
        source = b"""__virtualname__ = "pkg"
__virtual_aliases__ = ("apt", 'deb')
def __virtual__():
    if old:

        return "dpkg"
    return (False, "not here")
def install():
    return "done"
"""
        self.assertEqual(installed.names_in("aptpkg", source), ["aptpkg", "pkg", "apt", "deb", "dpkg"])
