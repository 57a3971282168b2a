//! A whole site: two databases, a firewall, a certificate, a web server and a user, through a master.

use crate::fleet::{accept_key, start_daemons, with_units};
use crate::host::{Image, TestHost};
use crate::states::Run;

const STATES: &str = r#"
deploy:
  user.present:
    - shell: /bin/sh

servers:
  pkg.installed:
    - pkgs: [iptables-persistent, mariadb-server, nginx, postgresql]

open_ports:
  iptables.append:
    - save: true
    - rules:
      - {chain: INPUT, i: lo, jump: ACCEPT}
      {% for port in pillar['ports'] %}
      - {chain: INPUT, proto: tcp, dport: {{ port }}, jump: ACCEPT}
      {% endfor %}
    - require: [pkg: servers]

closed_otherwise:
  iptables.set_policy: [chain: INPUT, policy: DROP, save: true, require: [iptables: open_ports]]

databases:
  service.running: [names: [postgresql, mariadb], require: [pkg: servers]]

shop:
  postgres_user.present: [password: {{ pillar['shop_password'] }}, require: [service: databases]]
  postgres_database.present: [owner: shop, require: [postgres_user: shop]]

blog:
  mysql_user.present: [password: {{ pillar['blog_password'] }}, require: [service: databases]]
  mysql_database.present: [character_set: utf8mb4, require: [service: databases]]
  mysql_grants.present:
    - user: blog
    - grant: select, insert
    - database: blog.*
    - require: [mysql_user: blog, mysql_database: blog]

/etc/ssl/private/www.key:
  x509.private_key_managed: [algo: ec]

/etc/ssl/www.crt:
  x509.certificate_managed:
    - signing_private_key: /etc/ssl/private/www.key
    - CN: www.example.com
    - subjectAltName: DNS:{{ pillar['host_name'] }}
    - require: [x509: /etc/ssl/private/www.key]

/etc/nginx/conf.d/www.conf:
  file.managed:
    - contents: |
        server {
            listen 127.0.0.1:443 ssl;
            ssl_certificate /etc/ssl/www.crt;
            ssl_certificate_key /etc/ssl/private/www.key;
        }
    - require: [pkg: servers]

nginx:
  service.running: [watch: [x509: /etc/ssl/www.crt, file: /etc/nginx/conf.d/www.conf]]
"#;

const STATE_COUNT: usize = 15;

struct Pillar {
    ports: &'static str,
    shop_password: &'static str,
    blog_password: &'static str,
    host_name: &'static str,
}

impl Pillar {
    fn write_to(&self, host: &TestHost) {
        let Pillar { ports, shop_password, blog_password, host_name } = self;
        let passwords = format!("shop_password: {shop_password}\nblog_password: {blog_password}\n");
        host.write("/srv/pillar/site.sls", &format!("{passwords}ports: [{ports}]\nhost_name: {host_name}\n"));
    }

    /// Asks the servers themselves.
    fn check_holds_on(&self, host: &TestHost) {
        let Pillar { ports, shop_password, blog_password, host_name } = self;
        host.sh(&format!(
            "PGPASSWORD={shop_password} psql -h 127.0.0.1 -U shop shop -c 'create schema if not exists a'"
        ));
        let grants = host.sh(&format!("MYSQL_PWD={blog_password} mariadb -u blog blog -Ne 'show grants'"));
        assert!(grants.contains("GRANT SELECT, INSERT ON `blog`.*"), "{grants}");
        host.sh(&format!(
            "openssl s_client -connect 127.0.0.1:443 -CAfile /etc/ssl/www.crt -verify_hostname {host_name} \
                -verify_return_error </dev/null"
        ));
        for rules in [host.sh("iptables-save"), host.sh("cat /etc/iptables/rules.v4")] {
            let open = rules.lines().filter_map(|line| line.split_once("--dport ")?.1.strip_suffix(" -j ACCEPT"));
            assert_eq!(open.collect::<Vec<_>>().join(", "), *ports);
            assert!(rules.contains(":INPUT DROP"), "{rules}");
        }
        assert_eq!(host.sh("getent passwd deploy | cut -d: -f7"), "/bin/sh");
    }
}

fn highstate(host: &TestHost, options: &str) -> Run {
    Run::parse(&host.sh(&format!("natron --out=json db1 state.apply {options} || true")))
}

fn check_at_rest(host: &TestHost) {
    for options in ["test=True", ""] {
        highstate(host, options).expect(&"kept:\n".repeat(STATE_COUNT));
    }
}

#[test]
#[ignore = "needs root and the test host images; see .ci/build-test-host"]
fn a_site_converges_rests_and_follows_its_pillar() {
    let host = with_units(Image::Servers);
    start_daemons(&host);
    accept_key(&host);
    host.write("/srv/salt/site.sls", STATES);
    for top in ["/srv/salt/top.sls", "/srv/pillar/top.sls"] {
        host.write(top, "base: {'*': [site]}\n");
    }
    let first =
        Pillar { ports: "443", shop_password: "first-shop", blog_password: "first-blog", host_name: "a.example.com" };
    first.write_to(&host);

    highstate(&host, "test=True").expect(&"pending\n".repeat(STATE_COUNT));
    host.sh(r#"test -z "$(getent passwd deploy postgres)" -a ! -e /etc/ssl/www.crt"#);
    // Debian starts both databases as it installs them.
    highstate(&host, "").expect(&["changed:\n".repeat(4), "kept:\n".repeat(2), "changed:\n".repeat(9)].concat());
    first.check_holds_on(&host);
    check_at_rest(&host);

    let later =
        Pillar { ports: "443, 22", shop_password: "new-shop", blog_password: "new-blog", host_name: "b.example.com" };
    later.write_to(&host);
    let verdicts = "kept kept changed kept kept kept changed kept changed kept kept kept changed kept changed";
    highstate(&host, "test=True").expect(&verdicts.replace("changed", "pending").replace(' ', "\n"));
    first.check_holds_on(&host);
    highstate(&host, "").expect(&verdicts.replace(' ', "\n"));
    later.check_holds_on(&host);
    check_at_rest(&host);
}
