//! A web server on loopback, which lasts as long as the test's process.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use parking_lot::Mutex;

pub struct WebServer {
    pub address: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl WebServer {
    /// `answer` gets a request's text and the number of those before it, and gives a status and a body.
    pub fn start(answer: impl Fn(&str, usize) -> (u16, String) + Send + 'static) -> WebServer {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = WebServer { address: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Some(request) = read_request(&stream) else { continue };
                let (status, body) = answer(&request, requests.lock().len());
                requests.lock().push(request);
                let length = body.len();
                let _ = write!(stream, "HTTP/1.0 {status} X\r\nContent-Length: {length}\r\n\r\n{body}");
            }
        });
        server
    }

    /// Each request so far, with its headers and body.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().clone()
    }
}

fn read_request(stream: &TcpStream) -> Option<String> {
    let mut reader = BufReader::new(stream);
    let mut request = String::new();
    while !request.ends_with("\r\n\r\n") {
        reader.read_line(&mut request).ok().filter(|length| *length > 0)?;
    }
    let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.take(length.unwrap_or(0)).read_to_string(&mut request).ok()?;
    Some(request)
}
