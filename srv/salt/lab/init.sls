# The lab's sample. It writes only below the minion's own folder, which the grain lab_dir names.
{% from "lab/map.jinja" import app with context %}

app_folder:
  file.directory:
    - name: {{ app.folder | json }}
    - makedirs: true

app_config:
  file.managed:
    - name: {{ (app.folder ~ "/app.conf") | json }}
    - source: salt://lab/app.conf.jinja
    - template: jinja
    - mode: "0640"
    - require:
      - file: app_folder

app_reload:
  cmd.run:
    - name: echo reloaded | tee -a reloads.log
    - cwd: {{ app.folder | json }}
    - onchanges:
      - file: app_config
