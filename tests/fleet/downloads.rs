//! Fetching over HTTP and TLS: proxies, redirects and certificates, and the archives that are fetched.

mod archives;
pub mod certificates;
mod https;
mod proxies;
mod redirects;
mod server;

use crate::harness::{Fleet, Json, Output};

/// A minion without a master.
struct Local(Fleet);

impl Local {
    fn new(config: &str) -> Local {
        let fleet = Fleet::plan(&["web1"]);
        let roots = format!("file_roots: {{base: [{}]}}\npillar_roots: {{}}", fleet.path("salt").display());
        Local(fleet.minion_config("web1", &format!("{roots}\n{config}")))
    }

    /// `natron-call --local`, which sees no variable about proxies or certificates but those given.
    fn call(&self, variables: &[(&str, &str)], args: &[&str]) -> Output {
        let mut program = self.0.minion("web1").program("natron-call", &[&["--local", "--out=json"], args].concat());
        without_network_variables(&mut program.command).envs(variables.iter().copied());
        program.output()
    }

    /// The body of the answer, or the error.
    fn query(&self, variables: &[(&str, &str)], args: &[&str]) -> Result<String, String> {
        let answer = self.call(variables, &[&["http.query"], args].concat()).json()["local"].take();
        let text = |value: &Json| value.as_str().map(str::to_owned);
        text(&answer["error"]).map_or_else(|| text(&answer["body"]).ok_or(answer.to_string()), Err)
    }
}

fn without_network_variables(command: &mut std::process::Command) -> &mut std::process::Command {
    for name in ["http_proxy", "https_proxy", "all_proxy", "no_proxy", "ssl_cert_file", "ssl_cert_dir"] {
        command.env_remove(name).env_remove(name.to_uppercase());
    }
    command
}

#[test]
fn an_answer_is_read_in_its_charset() {
    let url = format!("http://127.0.0.1:{}/latin1", server::serve("site", None));
    assert_eq!(Local::new("").query(&[], &[&url]).unwrap(), "Zürich");
}

#[test]
fn a_mirror_that_fails_is_passed_over_with_the_reason() {
    let minion = Local::new("");
    let port = server::serve("site", None);
    let target = minion.0.path("file");
    let mirror = |status: u16| format!("http://ann:sesame@127.0.0.1:{port}/{status}?");
    let sources = format!("source=['{}', '{}', 'http://127.0.0.1:{port}/']", mirror(404), mirror(503));
    let args = ["state.single", "file.managed", target.to_str().unwrap(), &sources, "skip_verify=True"];
    minion.call(&[], &args).ok().has("passed over: HTTP 503").lacks("HTTP 404").lacks("sesame");
    assert!(crate::harness::read(&target).starts_with("site: GET / "));
}
