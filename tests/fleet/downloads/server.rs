//! A web server that tells what it was asked, and so also passes for a proxy.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

use rustls::{ServerConfig, ServerConnection, StreamOwned};

/// Answers a path that ends in `/STATUS?LOCATION` with that redirect, and any other with its own name and the request.
/// A `CONNECT` is refused, and so is a `HEAD`. `/latin1` is text in that encoding. Gives its port.
pub fn serve(name: &'static str, tls: Option<ServerConfig>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let tls = tls.map(Arc::new);
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            // A client may refuse the certificate.
            let _ = match &tls {
                Some(tls) => answer(name, StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), socket)),
                None => answer(name, socket),
            };
        }
    });
    port
}

fn answer(name: &str, stream: impl Read + Write) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let mut request = String::new();
    while !request.ends_with("\r\n\r\n") && stream.read_line(&mut request)? > 0 {}
    let length = request.lines().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request)?;

    let target = request.split(' ').nth(1).unwrap_or_default();
    let redirect =
        target.split_once('?').and_then(|(path, to)| Some((path.rsplit('/').next()?.parse::<u16>().ok()?, to)));
    let head = match redirect {
        Some((status, location)) => format!("{status} Elsewhere\r\nLocation: {}", location.replace("%20", " ")),
        None if request.starts_with("CONNECT") => "403 Forbidden".to_owned(),
        None if request.starts_with("HEAD") => "405 Method Not Allowed".to_owned(),
        None if target == "/latin1" => "200 OK\r\nContent-Type: text/plain; charset=\"ISO-8859-1\"".to_owned(),
        None => "200 OK".to_owned(),
    };
    let body = if target == "/latin1" { b"Z\xfcrich".into() } else { format!("{name}: {request}").into_bytes() };
    write!(stream.get_mut(), "HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len())?;
    stream.get_mut().write_all(&body)?;
    stream.get_mut().flush()
}
