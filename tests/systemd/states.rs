//! Applying states on a test host, and reading what they report.

use serde_json::Value;

use crate::host::TestHost;

/// The results of one state run.
pub struct Run(Vec<Value>);

impl Run {
    /// Reads what `--out=json` prints for one minion.
    #[track_caller]
    pub fn parse(json: &str) -> Run {
        let answer: Value = serde_json::from_str(json).unwrap_or_else(|_| panic!("not JSON: {json}"));
        let states = answer.as_object().and_then(|minions| minions.values().next()?.as_object());
        let mut states: Vec<_> =
            states.unwrap_or_else(|| panic!("not state results: {json}")).values().cloned().collect();
        states.sort_by_key(|state| state["__run_num__"].as_u64());
        Run(states)
    }

    #[track_caller]
    pub fn state(&self, id: &str) -> &Value {
        self.0.iter().find(|state| state["__id__"] == id).unwrap_or_else(|| panic!("no state {id}"))
    }

    /// Checks the verdict and the start of the comment of every state, one on each line, as in `changed: Started`.
    #[track_caller]
    pub fn expect(&self, expected: &str) -> &Run {
        let actual: Vec<_> = self.0.iter().map(summary).collect();
        let expected: Vec<_> = expected.trim().lines().map(str::trim).collect();
        let fits =
            actual.len() == expected.len() && actual.iter().zip(&expected).all(|(line, start)| line.starts_with(start));
        assert!(fits, "expected:\n{}\n\ngot:\n{}", expected.join("\n"), actual.join("\n"));
        self
    }

    #[track_caller]
    pub fn expect_no_change(&self) {
        self.expect(&"kept:\n".repeat(self.0.len()));
    }
}

fn summary(state: &Value) -> String {
    let verdict = match (state["result"].as_bool(), state["changes"].as_object().unwrap().is_empty()) {
        (None, _) => "pending",
        (Some(false), _) => "failed",
        (Some(true), false) => "changed",
        (Some(true), true) => "kept",
    };
    let warned = if state.get("warnings").is_some() { " with a warning" } else { "" };
    format!("{verdict}{warned}: {}", state["comment"].as_str().unwrap().replace('\n', " "))
}

impl TestHost {
    pub fn apply(&self, sls: &str) -> Run {
        self.run_sls(sls, "")
    }

    pub fn preview(&self, sls: &str) -> Run {
        self.run_sls(sls, "test=True")
    }

    /// Applies states while another program holds a lock by `lockf` or `flock`. That one lets go once Natron says that
    /// it waits, and the shell script `meanwhile` has succeeded.
    #[track_caller]
    pub fn apply_behind_lock(&self, method: &str, path: &str, sls: &str, meanwhile: &str) -> Run {
        self.sh(&format!("rm -f /run/lock-is-held /run/said; systemd-run --unit holder hold-lock {method} {path}"));
        self.wait_until("test -e /run/lock-is-held");
        self.write_sls(sls);
        Run::parse(&self.sh(&format!(
            "natron-call --local --out=json state.apply case 2>/run/said & run=$!
            until grep -qs 'waiting for the lock on {path},' /run/said; do kill -0 $run; sleep 0.1; done
            {meanwhile}
            systemctl stop holder
            wait $run || true"
        )))
    }

    fn write_sls(&self, sls: &str) {
        self.write("/srv/salt/case.sls", &sls.lines().map(|line| format!("{}\n", line.trim())).collect::<String>());
    }

    fn run_sls(&self, sls: &str, options: &str) -> Run {
        self.write_sls(sls);
        Run::parse(&self.sh(&format!("natron-call --local --out=json state.apply case {options} || true")))
    }

    /// What an execution function returns. It must succeed.
    #[track_caller]
    pub fn call(&self, call: &str) -> Value {
        let answer: Value = serde_json::from_str(&self.sh(&format!("natron-call --local --out=json {call}"))).unwrap();
        answer["local"].clone()
    }
}
