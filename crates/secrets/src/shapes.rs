//! Secrets that show by their shape: password hashes, well-known tokens, and passwords in URLs and commands.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::looks::{self, range_in};

#[derive(Clone, Copy)]
enum Shape {
    /// A hash with fields that `$` sets apart, as in `/etc/shadow`.
    Crypt,
    /// The sign is followed by at least so many characters of base64 or the like.
    Token(usize),
    /// The sign is followed by exactly so many hexadecimal digits.
    Hex(usize),
    Url,
    /// The sign follows `user:password`, as in a Go program's address of a database.
    AfterLogin,
    /// The sign is the port in a line of `.pgpass`.
    Pgpass,
    /// The next word is a secret if it is quoted or is no plain word.
    BeforeSecret,
    /// This option of a program takes a password.
    Option {
        programs: &'static [&'static str],
        has_user: bool,
    },
}

const SIGNS: &[(&str, Shape)] = &[
    (
        "$1$ $2$ $2a$ $2b$ $2x$ $2y$ $5$ $6$ $7$ $y$ $gy$ $apr1$ $md5 $sha1$ $argon2 $pbkdf2 $scrypt$ $bcrypt",
        Shape::Crypt,
    ),
    ("$A$005$ SCRAM-SHA-256$ SCRAM-SHA-1$ pbkdf2_sha pbkdf2:sha scrypt:32768", Shape::Crypt),
    ("$P$ $H$ $S$ grub.pbkdf2. {SSHA} {SHA} {SMD5} {MD5} {SSHA256} {SSHA512} {SHA256} {SHA512}", Shape::Token(20)),
    ("{CRYPT} {PBKDF2} {PBKDF2_SHA256} {PBKDF2-SHA256} {PBKDF2-SHA512}", Shape::Token(13)),
    ("ghp_ gho_ ghs_ ghu_ github_pat_ glpat- xoxb- xoxp- sk_live_ rk_live_ hvs. AGE-SECRET-KEY-1", Shape::Token(20)),
    (
        "eyJhbGciOi eyJ0eXAiOi LS0tLS1CRUdJTiBQUklWQVRF LS0tLS1CRUdJTiBSU0EgUFJJ LS0tLS1CRUdJTiBFQyBQUklW",
        Shape::Token(40),
    ),
    ("md5", Shape::Hex(32)),
    ("*", Shape::Hex(40)),
    ("://", Shape::Url),
    ("@tcp( @unix(", Shape::AfterLogin),
    (":5432: :6432:", Shape::Pgpass),
    ("Bearer IDENTIFIED identified", Shape::BeforeSecret),
    ("-p", Shape::Option { programs: &["mysql", "mariadb", "sshpass"], has_user: false }),
    ("-u --user", Shape::Option { programs: &["curl"], has_user: true }),
];

/// No credential is longer, and looking no further keeps the cost linear.
const LONGEST: usize = 4096;

struct Signs {
    finder: AhoCorasick,
    shapes: Vec<Shape>,
}

static FINDER: LazyLock<Signs> = LazyLock::new(|| {
    let each = SIGNS.iter().flat_map(|(signs, shape)| signs.split(' ').map(move |sign| (sign, *shape)));
    let (signs, shapes): (Vec<_>, Vec<_>) = each.unzip();
    // Each job builds it anew, and a DFA would take longer to build than it saves.
    let kind = Some(AhoCorasickKind::ContiguousNFA);
    let finder = AhoCorasick::builder().kind(kind).match_kind(MatchKind::LeftmostLongest).build(signs);
    Signs { finder: finder.expect("the signs are few and short"), shapes }
});

/// Adds the places of such secrets in `text` to `found`.
pub fn find(text: &str, found: &mut Vec<Range<usize>>) {
    // The shortest is `a://b:c@d`.
    if text.len() < 9 {
        return;
    }
    let mut done = 0;
    for sign in FINDER.finder.find_iter(text) {
        if sign.start() < done {
            continue;
        }
        let before = &text[text.ceil_char_boundary(sign.start().saturating_sub(LONGEST))..sign.start()];
        let after = &text[sign.end()..text.floor_char_boundary(sign.end() + LONGEST)];
        let starts_word = !before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '$');
        let with_sign = |rest: &str| &text[sign.start()..sign.end() + rest.len()];
        let secret = match FINDER.shapes[sign.pattern()] {
            Shape::Crypt => crypt(after).map(with_sign),
            Shape::Token(shortest) => token(after, shortest).filter(|_| starts_word).map(with_sign),
            Shape::Hex(length) => hex(after, length).filter(|_| starts_word).map(with_sign),
            Shape::Url => url_password(after),
            Shape::AfterLogin => before.rsplit(ends_word).next().and_then(password_of_login),
            Shape::Pgpass => leading(after, |c| !c.is_whitespace()).splitn(3, ':').nth(2),
            Shape::BeforeSecret => announced(after),
            Shape::Option { programs, has_user } => option(before, after, programs, has_user),
        };
        if let Some(secret) = secret.filter(|secret| !secret.is_empty() && !looks::is_placeholder(secret)) {
            let range = range_in(text, secret);
            done = range.end;
            found.push(range);
        }
    }
}

fn ends_word(c: char) -> bool {
    c.is_whitespace() || "\"'`<>".contains(c)
}

fn leading(text: &str, is_part: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|c| !is_part(c)).unwrap_or(text.len())]
}

fn crypt(after: &str) -> Option<&str> {
    let is_part = |c: char| c.is_ascii_alphanumeric() || "./+=,-_".contains(c);
    let mut rest = leading(after, |c| is_part(c) || c == '$' || c == ':');
    // In `/etc/shadow` and its like, further fields follow the hash after a colon. SCRAM has one inside its last field.
    let last_field = rest.rfind('$')? + 1;
    let digest = leading(&rest[last_field..], is_part);
    if !digest.ends_with('=') {
        rest = &rest[..last_field + digest.len()];
    }
    (digest.len() >= 8).then_some(rest)
}

fn token(after: &str, shortest: usize) -> Option<&str> {
    let rest = leading(after, |c| c.is_ascii_alphanumeric() || "./+=-_$".contains(c));
    (rest.len() >= shortest && !looks::is_wordy(rest)).then_some(rest)
}

fn hex(after: &str, length: usize) -> Option<&str> {
    let rest = leading(after, |c| c.is_ascii_alphanumeric());
    (rest.len() == length && rest.chars().all(|c| c.is_ascii_hexdigit())).then_some(rest)
}

/// People leave `/` and `@` unescaped in passwords, so the login runs to the last `@` before the host.
fn url_password(after: &str) -> Option<&str> {
    let url = leading(after, |c| !c.is_whitespace() && !"\"`<>".contains(c));
    let url = url.split("://").next()?;
    let first_at = url.find('@')?;
    let authority_end = url[first_at..].find(['/', '?', '\'']).map_or(url.len(), |length| first_at + length);
    let login = &url[..url[..authority_end].rfind('@')?];
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let is_port = password.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
    if user.contains(['/', '[', '\'', ',']) || is_port {
        return None;
    }
    // Some services take a token in the user's place.
    let is_token = looks::is_random(user) && (password.is_empty() || user.len() >= 20);
    Some(if is_token { login } else { password })
}

fn password_of_login(login: &str) -> Option<&str> {
    login.split_once(':').map(|(_, password)| password)
}

/// The secret after `Bearer`, or after SQL's `IDENTIFIED BY`.
fn announced(after: &str) -> Option<&str> {
    let rest = after.strip_prefix(' ')?;
    match rest.strip_prefix("BY ").or(rest.strip_prefix("by ")) {
        Some(rest) => quoted(rest),
        None => Some(leading(rest, |c| !ends_word(c))).filter(|word| word.len() >= 8 && !looks::is_wordy(word)),
    }
}

fn quoted(text: &str) -> Option<&str> {
    let quote = text.chars().next().filter(|c| "'\"".contains(*c))?;
    text[1..].split([quote, '\n']).next()
}

fn option<'a>(before: &str, after: &'a str, programs: &[&str], has_user: bool) -> Option<&'a str> {
    let command = before.strip_suffix(' ')?.rsplit(['\n', ';', '|', '&']).next()?;
    let is_program = |word: &str| {
        let name = word.rsplit(['/', '-', '+', '"', '\'']).next().unwrap_or(word);
        programs.iter().any(|program| name.starts_with(program))
    };
    let program = command.split(' ').find(|word| is_program(word))?;
    // After `mysql -p` and a space comes the database.
    let value = if program.contains("sshpass") || has_user { after.strip_prefix(' ').unwrap_or(after) } else { after };
    let value = quoted(value).unwrap_or_else(|| leading(value, |c| !ends_word(c)));
    if has_user { password_of_login(value) } else { Some(value) }
}
