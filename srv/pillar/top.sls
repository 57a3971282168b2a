# Later entries win.
base:
  '*':
    - common
  web1:
    - canary
