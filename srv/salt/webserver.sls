# Installs and starts Apache. It needs root, so it is for real hosts and not for the lab.
{% set pkg = "apache2" if grains["os_family"] == "Debian" else "httpd" %}

web_server:
  pkg.installed:
    - name: {{ pkg }}
  service.running:
    - name: {{ pkg }}
    - enable: true
    - require:
      - pkg: web_server
