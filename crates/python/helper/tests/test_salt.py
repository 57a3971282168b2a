import unittest

from salt.exceptions import CommandExecutionError
from salt.modules import cmdmod
from salt.utils import decorators, dictupdate, json, versions


class SaltPackageTest(unittest.TestCase):
    def test_merge_copies_and_update_does_not(self):
        base = {"a": {"b": 1}}
        self.assertEqual(dictupdate.merge(base, {"a": {"c": 2}}), {"a": {"b": 1, "c": 2}})
        self.assertEqual(base, {"a": {"b": 1}})
        dictupdate.update(base, {"a": {"b": 3}})
        self.assertEqual(base, {"a": {"b": 3}})

    def test_versions_are_ordered(self):
        ordered = ["1.0.dev1", "1.0a1", "1.0rc1", "1", "1.0.post1", "1.0.1", "1.9", "1.10"]
        self.assertEqual(sorted(set(ordered), key=versions.Version), ordered)
        self.assertEqual(versions.Version("1.0"), "1")

    def test_json_is_found_among_other_output(self):
        self.assertEqual(json.find_json('[warning] old\n {"a":\n1}\nbye'), {"a": 1})

    def test_memoize_takes_lists(self):
        calls = []
        remembering = decorators.memoize(calls.append)
        for argument in ([1], [1], [2]):
            remembering(argument)
        self.assertEqual(calls, [[1], [2]])

    def test_commands_use_a_shell_only_when_asked(self):
        self.assertEqual(cmdmod.run("echo a | cat"), "a | cat")
        self.assertEqual(cmdmod.run("echo a | cat", python_shell=True), "a")
        with self.assertRaises(CommandExecutionError):
            cmdmod.run("/no/such/program")
