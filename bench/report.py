"""Printing figures beside their goals."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass

import answers


@dataclass(frozen=True)
class Figure:
    """Seconds or megabytes, and the answer that came with them, ready to be compared."""

    value: float
    answer: str = ""


@dataclass(frozen=True)
class Row:
    title: str
    unit: str
    # For seconds the least ratio, and for megabytes the most that Natron may take.
    goal: int | None

    def judge(self, salts: float, natrons: float) -> str:
        if self.goal is None:
            return "none"
        if self.unit == "MB":
            return verdict(f"{self.goal} MB", natrons <= self.goal)
        return verdict(f"{self.goal} times", salts / natrons >= self.goal)


def amount(value: float, unit: str) -> str:
    if unit == "MB":
        return f"{value:.1f} MB"
    return f"{value:.2f} s" if value >= 1 else f"{value * 1000:.1f} ms"


def print_line(title: str, first: str, second: str, ratio: str, goal: str) -> None:
    print(f"{title:<60}{first:>11}{second:>11}{ratio:>8}  {goal}", flush=True)


def verdict(goal: str, is_met: bool) -> str:
    return f"{goal}: {'met' if is_met else 'MISSED'}"


def print_worst_round(row: Row, salts: Sequence[Figure], natrons: Sequence[Figure]) -> None:
    """Each program has a figure for each round. Salt has none if it was left out."""
    if not salts:
        return print_line(row.title, "", amount(max(figure.value for figure in natrons), row.unit), "", "")
    rounds = []
    for salt, natron in zip(salts, natrons, strict=True):
        answers.check_same(row.title, salt.answer, natron.answer)
        rounds.append((salt.value, natron.value))
    if row.unit == "MB":
        theirs, ours = max(rounds, key=lambda pair: pair[1])
    else:
        theirs, ours = min(rounds, key=lambda pair: pair[0] / pair[1])
    ratios = ", ".join(f"{salt / natron:.1f}" for salt, natron in rounds)
    figures = (amount(theirs, row.unit), amount(ours, row.unit), f"{theirs / ours:.1f}")
    return print_line(row.title, *figures, f"{row.judge(theirs, ours)} (all rounds: {ratios})")


def count(text: str) -> int:
    """An argument that is a positive number."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)
