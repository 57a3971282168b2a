import datetime
import unittest

from natron_helper import wire


class WireTest(unittest.TestCase):
    def test_data_comes_back_as_it_was(self):
        data = {1: [None, True, False, -(2**63), 0.5], "é": b"\xff", None: {}}
        self.assertEqual(wire.decode(wire.encode(data)), data)

    def test_reads_the_short_forms(self):
        self.assertEqual(wire.decode(b"\x81\xa1a\x93\x7f\xff\xcc\x80"), {"a": [127, -1, 128]})

    def test_other_types_become_plain_data(self):
        data = [(1,), {"b", "a"}, {"k": 1}.keys(), datetime.date(2020, 1, 2), 2**64]
        self.assertEqual(wire.decode(wire.encode(data)), [[1], ["a", "b"], ["k"], "2020-01-02", str(2**64)])

    def test_refuses_what_is_not_data(self):
        cycle = []
        cycle.append(cycle)
        for value, words in ((object(), "'object' is not plain data"), (cycle, "contains itself")):
            with self.assertRaisesRegex(wire.NotDataError, words):
                wire.encode(value)
