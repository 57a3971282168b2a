//! A master with the HTTP API, and a client that sends exactly what it is told.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixListener;

use super::{Fleet, Json, PATIENCE, claim_port, json, write};

pub const FORM: &str = "application/x-www-form-urlencoded";

/// Each has the password `NAME-password`.
pub const USERS: &str = "
    admin: ['.*', '@runner', '@wheel']
    web: [{'web*': [test.*, grains.items, pillar.items, {cmd.run: {args: ['echo \\w+$']}}]}, '@runner', '@wheel']
    pinger: [{web1: [test.ping]}]
    masterly: ['@runner', '@wheel']
    scraper: ['@metrics']
    guest: []";

pub struct Api {
    pub fleet: Fleet,
    pub port: u16,
    _port_claim: UnixListener,
}

impl Api {
    /// Without TLS, and with every client enabled. Nothing is started.
    pub fn plan(ids: &[&str]) -> Api {
        let (port, claim) = claim_port();
        let fleet = Fleet::plan(ids);
        let names = USERS.lines().filter_map(|line| Some(line.split_once(':')?.0.trim()));
        let line = |name| format!("{name}:{}\n", bcrypt::hash(format!("{name}-password"), 4).unwrap());
        write(&fleet.master.dir.join("htpasswd"), &names.map(line).collect::<String>());
        fleet.master.configure(&format!(
            "rest_cherrypy: {{host: 127.0.0.1, port: {port}, disable_ssl: true}}\n\
             netapi_enable_clients: [local, local_async, local_batch, local_subset, runner, runner_async, wheel, wheel_async]\n\
             external_auth:\n  file:\n    ^filetype: htpasswd\n    ^filename: htpasswd{USERS}"
        ));
        Api { fleet, port, _port_claim: claim }
    }

    pub fn config(self, yaml: &str) -> Api {
        Api { fleet: self.fleet.master_config(yaml), ..self }
    }

    pub fn start(self) -> Api {
        Api { fleet: self.fleet.start(), ..self }
    }

    pub fn stranger(&self) -> Client {
        Client { port: self.port, headers: String::new() }
    }

    pub fn token(&self, user: &str) -> String {
        let session = self.stranger().post("/login", &credentials(user)).returned();
        session["token"].as_str().unwrap().to_owned()
    }

    pub fn user(&self, user: &str) -> Client {
        self.stranger().header("X-Auth-Token", &self.token(user))
    }
}

pub fn credentials(user: &str) -> Json {
    json!({"username": user, "password": format!("{user}-password"), "eauth": "file"})
}

#[derive(Clone)]
pub struct Client {
    port: u16,
    headers: String,
}

impl Client {
    pub fn header(mut self, name: &str, value: &str) -> Client {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    /// Sends a request, and reads as far as the end of the answer's headers. HTTP/1.0 has no chunks.
    fn open(&self, method: &str, path: &str, content_type: &str, body: &str) -> (String, BufReader<TcpStream>) {
        let headers = &self.headers;
        let size = body.len();
        self.open_raw(&format!(
            "{method} {path} HTTP/1.0\r\n{headers}Content-Type: {content_type}\r\nContent-Length: {size}\r\n\r\n{body}"
        ))
    }

    pub fn open_raw(&self, request: &str) -> (String, BufReader<TcpStream>) {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        let mut stream = BufReader::new(stream);
        let mut head = String::new();
        while stream.read_line(&mut head).unwrap() > 2 {}
        (head, stream)
    }

    pub fn send(&self, method: &str, path: &str, content_type: &str, body: &str) -> Response {
        let (head, mut stream) = self.open(method, path, content_type, body);
        let mut body = String::new();
        if !head.contains("text/event-stream") {
            stream.read_to_string(&mut body).unwrap();
        }
        Response { asked: format!("{method} {path}"), head, body }
    }

    pub fn get(&self, path: &str) -> Response {
        self.send("GET", path, "text/plain", "")
    }

    pub fn post(&self, path: &str, body: &Json) -> Response {
        self.send("POST", path, "application/json", &body.to_string())
    }

    pub fn local(&self, target: &str, function: &str, arguments: &[&str]) -> Response {
        self.post("/", &json!({"client": "local", "tgt": target, "fun": function, "arg": arguments}))
    }

    /// A function of the client `runner` or `wheel`.
    pub fn call(&self, client: &str, function: &str, arguments: &[&str]) -> Response {
        self.post("/", &json!({"client": client, "fun": function, "arg": arguments}))
    }

    /// The events from now on. Nothing is read until the iterator is used.
    pub fn events(&self, path: &str) -> impl Iterator<Item = Json> + use<> {
        let (head, stream) = self.open("GET", path, "text/plain", "");
        assert!(head.contains("text/event-stream"), "{head}");
        stream.lines().filter_map(|line| Some(serde_json::from_str(line.unwrap().strip_prefix("data: ")?).unwrap()))
    }
}

#[derive(Debug)]
pub struct Response {
    pub asked: String,
    pub head: String,
    pub body: String,
}

impl Response {
    pub fn code(&self) -> u16 {
        self.head.split(' ').nth(1).unwrap().parse().unwrap()
    }

    #[track_caller]
    pub fn status(self, status: u16) -> Response {
        assert_eq!(self.code(), status, "{}: {}", self.asked, self.body);
        self
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        let value = self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        value.unwrap_or_else(|| panic!("expected the header {name} in {self:?}"))
    }

    /// In the headers or the body.
    #[track_caller]
    pub fn has(self, text: &str) -> Response {
        assert!(self.head.contains(text) || self.body.contains(text), "expected {text:?} in {self:?}");
        self
    }

    #[track_caller]
    pub fn lacks(self, text: &str) -> Response {
        assert!(!self.body.contains(text), "did not expect {text:?} in {self:?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Json {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("expected JSON ({error}) in {self:?}"))
    }

    /// The first return of a request that was carried out.
    #[track_caller]
    pub fn returned(self) -> Json {
        self.status(200).json()["return"][0].take()
    }
}
