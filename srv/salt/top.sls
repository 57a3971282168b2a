# Which minions get which SLS in a highstate.
base:
  # Only the minions of natron-lab have this grain.
  'lab_dir:*':
    - match: grain
    - lab
