//! `syslog`: messages on the local socket, in the C library's format. That library's own call reports no failure.

use std::io::{self, Write};
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use natron_value::Value;
use nix::errno::Errno;

use crate::Settings;

/// Each name is preceded by `LOG_`, and its position is its number.
const LEVELS: [&str; 8] = ["EMERG", "ALERT", "CRIT", "ERR", "WARNING", "NOTICE", "INFO", "DEBUG"];
/// Likewise. Four numbers have no name.
const FACILITIES: [&str; 24] = [
    "KERN", "USER", "MAIL", "DAEMON", "AUTH", "SYSLOG", "LPR", "NEWS", "UUCP", "CRON", "AUTHPRIV", "FTP", "", "", "",
    "", "LOCAL0", "LOCAL1", "LOCAL2", "LOCAL3", "LOCAL4", "LOCAL5", "LOCAL6", "LOCAL7",
];
/// All but the first two only say when to connect, or what to do with a message that would otherwise be lost.
const OPTIONS: [&str; 6] = ["PID", "PERROR", "CONS", "NDELAY", "NOWAIT", "ODELAY"];

const LONGEST_TAG: usize = 32;
/// The kernel refuses a datagram that is larger than the socket's buffer, which has 208 KiB by default.
const LARGEST_PART: usize = 128 << 10;
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Syslog {
    pub(crate) socket: PathBuf,
    priority: usize,
    /// With the process id, if that is asked for.
    tag: String,
    copies_to_stderr: bool,
}

enum Connection {
    Datagrams(UnixDatagram),
    Stream(UnixStream),
}

impl Syslog {
    pub(crate) fn configure(settings: &Settings) -> Result<Syslog, String> {
        let number = |key: &str, value: &Value, names: &[&str]| {
            let name = value.as_str().and_then(|name| name.strip_prefix("LOG_")).filter(|name| !name.is_empty());
            names.iter().position(|known| Some(*known) == name).ok_or_else(|| {
                let known: Vec<_> = names.iter().filter(|it| !it.is_empty()).map(|it| format!("LOG_{it}")).collect();
                settings.problem(key, value, &format!("one of {}", known.join(", ")))
            })
        };
        let level = number("level", settings.get("level").unwrap_or(&"LOG_INFO".into()), &LEVELS)?;
        let facility = number("facility", settings.get("facility").unwrap_or(&"LOG_USER".into()), &FACILITIES)?;
        let mut options = Vec::new();
        for option in settings.get("options").map(Value::one_or_many).unwrap_or_default() {
            options.push(OPTIONS[number("options", option, &OPTIONS)?]);
        }
        // It is Salt's, so that the rules of a syslog daemon go on matching.
        let usual_tag = || format!("salt-{}", settings.of_daemon("__role"));
        let mut tag = settings.text("tag")?.map_or_else(usual_tag, str::to_owned);
        if tag.chars().count() > LONGEST_TAG || tag.contains(char::is_control) {
            return Err(settings.problem("tag", &tag.into(), &format!("up to {LONGEST_TAG} printable characters")));
        }
        if options.contains(&"PID") {
            tag += &format!("[{}]", std::process::id());
        }
        let socket = settings.text("socket")?.unwrap_or("/dev/log").into();
        Ok(Syslog { socket, priority: facility * 8 + level, tag, copies_to_stderr: options.contains(&"PERROR") })
    }

    pub(crate) fn send(&self, lines: impl Iterator<Item = String>) -> io::Result<()> {
        let mut connection = self.connect()?;
        for line in lines {
            // The JSON is all ASCII, so it can be cut anywhere.
            let parts = line.as_bytes().chunks(LARGEST_PART);
            let count = parts.len();
            for (part, number) in parts.zip(1..) {
                let time = Timestamp::now().to_zoned_datetime(TimeZone::system()).strftime("%b %e %T").to_string();
                let label = if count > 1 { format!("({number}/{count}) ") } else { String::new() };
                let header = format!("<{}>{time} {}: {label}", self.priority, self.tag);
                connection.send(&[header.as_bytes(), part].concat())?;
            }
            if self.copies_to_stderr {
                let _ = writeln!(io::stderr(), "{}: {line}", self.tag);
            }
        }
        Ok(())
    }

    fn connect(&self) -> io::Result<Connection> {
        let datagrams = UnixDatagram::unbound()?;
        match datagrams.connect(&self.socket) {
            Ok(()) => datagrams.set_write_timeout(Some(PATIENCE)).map(|()| Connection::Datagrams(datagrams)),
            Err(error) if error.raw_os_error() == Some(Errno::EPROTOTYPE as i32) => {
                let stream = UnixStream::connect(&self.socket)?;
                stream.set_write_timeout(Some(PATIENCE)).map(|()| Connection::Stream(stream))
            }
            Err(error) => Err(error),
        }
    }
}

impl Connection {
    fn send(&mut self, message: &[u8]) -> io::Result<()> {
        match self {
            Connection::Datagrams(socket) => socket.send(message).map(drop),
            Connection::Stream(stream) => stream.write_all(&[message, b"\0"].concat()),
        }
    }
}
