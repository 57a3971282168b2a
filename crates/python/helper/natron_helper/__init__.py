"""Runs a tree's Python for Natron.

`channel` talks to Natron in the format of `wire`. `tasks` does what Natron asks, with the modules that `loader` finds
among the `tree`'s files and gives the `dunders`.
"""
