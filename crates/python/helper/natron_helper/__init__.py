"""Runs Python for Natron: a tree's own, and with `salt_python` an installed Salt's.

`server` talks to Natron through `channel`, in the format of `wire`. `tasks` does what Natron asks, with the modules
that a `folder` loads from the `tree` or from the `installed` Salt. They get the `dunders`, and reach each other and
Natron through `functions` and `clients`. `isolation` keeps a real Salt from its daemons, and `stand_ins` fills the
gaps of Natron's own `salt` package.
"""
