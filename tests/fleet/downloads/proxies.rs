//! Going through a proxy. Only the proxy knows the hosts that are not loopback.

use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use super::certificates::Authority;
use super::server::serve;
use super::{Local, without_network_variables};
use crate::harness::{Fleet, read, wait_until, write};

const PASSWORD: &str = "p@ss:w/rd%41";
/// `ann:PASSWORD`
const PROXY_LOGIN: &str = "proxy-authorization: Basic YW5uOnBAc3M6dy9yZCU0MQ==";

fn settings(port: u16, password: &str) -> String {
    format!("proxy_host: 127.0.0.1\nproxy_port: {port}\nproxy_username: ann\nproxy_password: '{password}'")
}

#[test]
fn the_minions_settings_choose_the_proxy() {
    let proxy = serve("proxy", None);
    let site = serve("site", None);
    let config = format!("{}\nno_proxy: [localhost]", settings(proxy, PASSWORD));
    let fleet = Fleet::plan(&["web1"]).minion_config("web1", &config).start();
    let target = fleet.minion("web1").host_path("file");
    let download = |url: &str| {
        let name = format!("name={}", target.display());
        fleet.natron(&["web1", "state.single", "file.managed", &name, &format!("source={url}"), "skip_verify=True"])
    };
    download(&format!("http://127.0.0.1:{site}/a?b")).ok();
    let seen = read(&target);
    assert!(seen.starts_with(&format!("proxy: GET http://127.0.0.1:{site}/a?b HTTP/1.1")), "{seen}");
    assert!(seen.contains(PROXY_LOGIN), "{seen}");

    // The choice is made anew after a redirect, and the proxy's login stays behind.
    download(&format!("http://127.0.0.1:{site}/302?http://localhost:{site}/b")).ok();
    let seen = read(&target);
    assert!(seen.starts_with("site: GET /b ") && !seen.contains("authorization"), "{seen}");

    let refusal = download(&format!("https://127.0.0.1:{site}/"));
    refusal.has("403").has(&format!("through the proxy 127.0.0.1:{proxy}")).lacks(PASSWORD);
    assert!(!fleet.minion("web1").log().contains(PASSWORD));
}

#[test]
fn each_scheme_has_its_own_variable() {
    let minion = Local::new("");
    let proxy = format!("http://127.0.0.1:{}", serve("proxy", None));
    let url = format!("http://127.0.0.1:{}/", serve("site", None));
    let answerer = |variables: &[(&str, &str)]| minion.query(variables, &[&url]).unwrap()[..4].to_owned();
    assert_eq!(answerer(&[("http_proxy", &proxy)]), "prox");
    assert_eq!(answerer(&[("http_proxy", &format!("{}/", proxy.trim_start_matches("http://")))]), "prox");
    assert_eq!(answerer(&[("https_proxy", &proxy)]), "site");
    assert_eq!(answerer(&[("ALL_PROXY", &proxy), ("NO_PROXY", "x, 127.0.0.0/8")]), "site");
}

struct Squid {
    process: Child,
    fleet: Fleet,
}

impl Squid {
    /// With Debian's rule that tunnels go to the HTTPS port alone, and a login.
    fn start(https_port: u16) -> Squid {
        let fleet = Fleet::plan(&[]);
        std::fs::set_permissions(fleet.path(""), std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
        write(&fleet.path("hosts"), "127.0.0.1 site.test\n");
        let judge = "while read -r _ word; do case $word in p?ss*|p%40ss*) echo OK;; *) echo ERR;; esac; done";
        write(&fleet.path("judge"), judge);
        let config = format!(
            "http_port 127.0.0.1:{port}\nvisible_hostname squid.test\nhosts_file {0}/hosts\ndns_nameservers 127.0.0.1\n\
             pid_filename none\ncache_log /dev/null\naccess_log stdio:{0}/access\nnetdb_filename none\n\
             pinger_enable off\ncache deny all\nshutdown_lifetime 0 seconds\n\
             auth_param basic program /bin/sh {0}/judge\nauth_param basic children 1\nacl known proxy_auth REQUIRED\n\
             acl SSL_ports port {https_port}\nacl site dstdomain -n site.test\nhttp_access deny !site\n\
             http_access deny CONNECT !SSL_ports\nhttp_access allow known\nhttp_access deny all\n",
            fleet.path("").display(),
            port = fleet.port
        );
        write(&fleet.path("squid.conf"), &config);
        let mut command = Command::new("/usr/sbin/squid");
        command.args(["-N", "-n", &format!("natron{}", fleet.port), "-f"]).arg(fleet.path("squid.conf"));
        let process = command.stdin(Stdio::null()).spawn().expect("Squid is installed");
        let squid = Squid { process, fleet };
        wait_until("Squid listens", || TcpStream::connect(("127.0.0.1", squid.fleet.port)).is_ok());
        squid
    }
}

impl Drop for Squid {
    fn drop(&mut self) {
        // A killed Squid would leave its shared memory behind.
        let pid = nix::unistd::Pid::from_raw(self.process.id() as i32);
        let _ = nix::sys::signal::kill(pid, nix::sys::signal::Signal::SIGINT);
        let _ = self.process.wait();
    }
}

#[test]
#[ignore = "needs Squid, curl and openssl"]
fn squid_serves_natron_as_it_serves_curl() {
    let authority = Authority::new();
    authority.issue("site", "root", "site.test", "subjectAltName=DNS:site.test");
    let secure = serve("secure", Some(authority.server("site", "site", rustls::ALL_VERSIONS)));
    let plain = serve("plain", None);
    let squid = Squid::start(secure);
    let root = authority.path("root.crt").display().to_string();
    let proxy_url = format!("http://ann:p%40ss%3Aw%2Frd%2541@127.0.0.1:{}", squid.fleet.port);
    let variables = [("http_proxy", &*proxy_url), ("https_proxy", &proxy_url), ("SSL_CERT_FILE", &root)];

    let by_settings = Local::new(&format!("{}\nca_bundle: {root}", settings(squid.fleet.port, PASSWORD)));
    let by_variables = Local::new("");
    let refused = Local::new(&settings(squid.fleet.port, "hunter2"));
    for (url, start) in [
        (format!("http://site.test:{plain}/a"), "plain: POST /a "),
        (format!("https://site.test:{secure}/a"), "secure: POST /a "),
        (format!("http://site.test:{plain}/307?https://site.test:{secure}/b"), "secure: POST /b "),
    ] {
        let mut curl = Command::new("curl");
        without_network_variables(&mut curl).envs(variables).args(["-qsSL", "--cacert", &root, "-d", "payload", &url]);
        let args = [&url, "method=POST", "data=payload"];
        for seen in [
            crate::harness::postgres::succeed(&mut curl),
            by_settings.query(&[], &args).unwrap(),
            by_variables.query(&variables, &args).unwrap(),
        ] {
            assert!(seen.starts_with(start) && seen.ends_with("payload"), "{seen}");
            assert!(!seen.to_lowercase().contains("authorization"), "{seen}");
        }
        refused.call(&[], &["-l", "trace", "http.query", &url]).has("407").lacks("hunter2");
    }
}
