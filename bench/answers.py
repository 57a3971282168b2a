"""Checking that the programs did the work, and gave the same answers."""

import difflib
import json
from pathlib import Path

from programs import BenchError

# Everything else in an answer must be the same.
# Natron also warns of arguments that Salt ignores in silence.
IGNORED_KEYS = {"start_time", "duration", "pid", "warnings"}


def comparable(answer: object, folder: Path) -> str:
    """An answer as text, without its timings, process ids, warnings and the name of the program's own folder."""
    return json.dumps(_without_ignored(answer), indent=1, sort_keys=True).replace(str(folder), "FOLDER")


def _without_ignored(data: object) -> object:
    if isinstance(data, dict):
        return {key: _without_ignored(value) for key, value in data.items() if key not in IGNORED_KEYS}
    if isinstance(data, list):
        return [_without_ignored(item) for item in data]
    return data


def files_under(folder: Path) -> dict[str, tuple[str, str]]:
    """The mode and the content of all that the states have made."""
    return {
        str(path): (oct(path.stat().st_mode), path.read_text(encoding="utf-8") if path.is_file() else "")
        for path in folder.rglob("*")
    }


def check_same(workload: str, salts: str, natrons: str) -> None:
    if salts != natrons:
        lines = difflib.unified_diff(salts.splitlines(), natrons.splitlines(), "salt", "natron", lineterm="")
        raise BenchError(f"{workload}: the answers differ\n" + "\n".join(list(lines)[:40]))


def by_minion(answer: object, minions: list[str]) -> list[object]:
    if not isinstance(answer, dict) or sorted(answer) != sorted(minions):
        raise BenchError(f"expected answers from {minions}, but got {str(answer)[:500]}")
    return list(answer.values())


def check_pings(answer: object, minions: list[str]) -> None:
    if any(pong is not True for pong in by_minion(answer, minions)):
        raise BenchError(f"a minion did not answer True: {answer}")


def check_chunks(answer: object, states: int) -> None:
    [chunks] = by_minion(answer, ["local"])
    if not isinstance(chunks, list) or len(chunks) != states:
        raise BenchError(f"expected {states} chunks, but got {str(chunks)[:500]}")


def check_succeeded(answer: object) -> None:
    [results] = by_minion(answer, ["local"])
    if not isinstance(results, dict) or not all(result["result"] is True for result in results.values()):
        raise BenchError(f"not every state has succeeded: {str(results)[:2000]}")


def check_unchanged(answer: object, minions: list[str], states: int) -> None:
    for results in by_minion(answer, minions):
        if not isinstance(results, dict) or len(results) != states:
            raise BenchError(f"expected {states} results, but got {str(results)[:500]}")
        for tag, result in results.items():
            if result["result"] is not True or result["changes"]:
                raise BenchError(f"{tag} should have had nothing to change: {result}")
