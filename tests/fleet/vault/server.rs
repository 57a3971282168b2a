//! A real Vault in development mode, on loopback.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::process::{Child, Command};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::harness::{Json, claim_port, json, read, wait_for};

pub const ROOT_TOKEN: &str = "Zq-root-token-5190";

pub struct Vault {
    pub url: String,
    port: u16,
    process: Child,
    folder: TempDir,
    unseal_key: String,
    _port_claim: UnixListener,
}

impl Vault {
    /// It has version 2 of the key-value engine at `secret`, and version 1 at `old`.
    pub fn start() -> Vault {
        let vault = Vault::launch("http");
        vault.post("sys/mounts/old", json!({"type": "kv", "options": {"version": "1"}}));
        vault
    }

    /// The methods that make requests do not work with this one.
    pub fn start_with_tls() -> Vault {
        Vault::launch("https")
    }

    fn launch(scheme: &str) -> Vault {
        let folder = TempDir::new().unwrap();
        let (port, claim) = claim_port();
        let log_path = folder.path().join("log");
        let log = File::create(&log_path).unwrap();
        let mut command = Command::new("vault");
        command.args(["server", "-dev", "-dev-no-store-token", &format!("-dev-root-token-id={ROOT_TOKEN}")]);
        command.arg(format!("-dev-listen-address=127.0.0.1:{port}")).env("HOME", folder.path());
        if scheme == "https" {
            command.arg("-dev-tls").arg(format!("-dev-tls-cert-dir={}", folder.path().display()));
        }
        let process = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().expect("vault is on PATH");
        let url = format!("{scheme}://127.0.0.1:{port}");
        let mut vault = Vault { url, port, process, folder, unseal_key: String::new(), _port_claim: claim };
        vault.unseal_key = wait_for("Vault has started", || {
            let log = read(&log_path);
            let (_, rest) = log.split_once("Unseal Key: ").filter(|_| log.contains("Root Token: "))?;
            Some(rest.split_whitespace().next()?.to_owned())
        });
        vault
    }

    pub fn authority(&self) -> PathBuf {
        self.folder.path().join("vault-ca.pem")
    }

    /// As root. Gives null for an answer without a body.
    #[track_caller]
    pub fn request(&self, method: &str, path: &str, body: Json) -> Json {
        let body = body.to_string();
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        let headers = format!("X-Vault-Token: {ROOT_TOKEN}\r\nContent-Length: {}", body.len());
        stream.write_all(format!("{method} /v1/{path} HTTP/1.0\r\n{headers}\r\n\r\n{body}").as_bytes()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        assert!(answer.starts_with("HTTP/1.0 20"), "{method} {path}: {answer}");
        serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap_or_default()
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Json) -> Json {
        self.request("POST", path, body)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Json {
        self.request("GET", path, json!({}))["data"].take()
    }

    /// Writes a secret below `secret`.
    pub fn put(&self, path: &str, data: Json) {
        self.post(&format!("secret/data/{path}"), json!({"data": data}));
    }

    /// Writes a policy that allows all on these paths.
    pub fn policy(&self, name: &str, paths: &[&str]) {
        let capabilities = r#"["create", "read", "update", "patch", "delete", "list"]"#;
        let rules: Vec<_> =
            paths.iter().map(|path| format!("path \"{path}\" {{ capabilities = {capabilities} }}")).collect();
        self.post(&format!("sys/policies/acl/{name}"), json!({"policy": rules.join("\n")}));
    }

    pub fn token(&self, options: Json) -> String {
        self.post("auth/token/create", options)["auth"]["client_token"].as_str().unwrap().to_owned()
    }

    /// The accessors of all tokens that are valid.
    pub fn accessors(&self) -> Vec<String> {
        serde_json::from_value(self.get("auth/token/accessors?list=true")["keys"].take()).unwrap()
    }

    pub fn seal(&self) {
        self.post("sys/seal", json!({}));
    }

    pub fn unseal(&self) {
        self.post("sys/unseal", json!({"key": self.unseal_key}));
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.process.id().try_into().unwrap()), signal).unwrap();
    }
}

impl Drop for Vault {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
