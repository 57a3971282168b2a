{% set folder = grains["lab_dir"] ~ "/site" %}

release:
  file.managed:
    - name: {{ (folder ~ "/release") | json }}
    - contents: {{ pillar["release"] | string | json }}
    - makedirs: true

# Stands in for a health check. To see a rollout stop, create this file.
healthy:
  file.missing:
    - name: {{ (folder ~ "/broken") | json }}
    - require:
      - file: release
