# A rolling deploy for the lab: natron-run state.orchestrate deploy pillar='{release: v2}'
{% set release = pillar.get("release", "v1") %}

migrate_database:
  salt.state:
    - tgt: role:db
    - tgt_type: grain
    - sls: deploy.database
    - pillar: {{ {"release": release} | json }}

# One at a time. After a failure the rest keep the old release.
update_web_servers:
  salt.state:
    - tgt: role:web
    - tgt_type: grain
    - sls: deploy.web
    - pillar: {{ {"release": release} | json }}
    - batch: 1
    - failhard: true
    - require:
      - salt: migrate_database
