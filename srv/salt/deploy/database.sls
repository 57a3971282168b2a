schema:
  file.managed:
    - name: {{ (grains["lab_dir"] ~ "/database/schema") | json }}
    - contents: {{ pillar["release"] | string | json }}
    - makedirs: true
