//! What a piece of text looks like: a word, a path, a public key, or something made to be hard to guess.

use std::ops::Range;

use super::REDACTED;

/// Switches, and words that Natron or the system puts where a secret could stand.
const ORDINARY_WORDS: &str = "yes no true false on off none null nil ~ x auto present absent enabled disabled required \
    optional installed removed purged latest unset files compat systemd sss nis winbind xxx-redacted-xxx <_null_> \
    ed25519 curve25519 secp256r1 secp384r1 secp521r1 prime256v1 argon2id bcrypt md5 sha1 sha256 sha512";

/// The top folders in which any path is taken for one, however odd its other parts are.
const TOP_FOLDERS: &str = "etc var srv opt home root usr run tmp mnt dev data proc sys boot lib bin sbin";

const FILE_ENDINGS: &str = "key pem crt cer pub gpg asc p12 pfx jks keytab json txt conf cnf yml yaml ini sls env";

/// How SSH's public keys start. The `AAAA` ones are keys without their type.
const PUBLIC_STARTS: [&str; 9] = [
    "ssh-rsa ",
    "ssh-dss ",
    "ssh-ed25519",
    "ecdsa-sha2-",
    "sk-ssh-",
    "sk-ecdsa-",
    "AAAAB3NzaC1",
    "AAAAC3NzaC1",
    "AAAAE2VjZHNh",
];

/// Whether `word` is in a list whose words are in lower case and have spaces between them. Its case does not count.
pub fn is_among(word: &str, list: &str) -> bool {
    if word.bytes().any(|byte| byte.is_ascii_uppercase()) {
        return is_among(&word.to_ascii_lowercase(), list);
    }
    // The search for a substring is far quicker, and rules out most words.
    list.contains(word) && list.split(' ').any(|listed| listed == word)
}

/// Whether the text is no secret under any name.
pub fn is_harmless(text: &str) -> bool {
    let text = text.trim();
    let is_ordinary = text.split_whitespace().all(|word| is_among(word, ORDINARY_WORDS));
    let is_count = text.len() <= 2 && text.parse::<u8>().is_ok();
    is_ordinary || is_count || text == REDACTED || text == "(password hidden)" || is_path(text) || is_public(text)
}

/// Whether the text stands for a value that is filled in elsewhere, as `${PASSWORD}` does.
pub fn is_placeholder(text: &str) -> bool {
    let pairs = [("${", "}"), ("$(", ")"), ("%(", ")s"), ("%{", "}"), ("<%", "%>")];
    let is_enclosed = pairs.iter().any(|(open, close)| text.starts_with(open) && text.ends_with(close));
    let is_jinja = text.contains("{{ ") || text.contains("{% ") || text.starts_with("{{") && text.ends_with("}}");
    let is_variable = |name: &str| name.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    is_enclosed || is_jinja || text.strip_prefix('$').is_some_and(is_variable) || text == "%s"
}

pub fn is_path(text: &str) -> bool {
    if !text.chars().all(|c| c.is_alphanumeric() || "/._-@~%:".contains(c)) {
        return false;
    }
    if text.starts_with("salt://") {
        return true;
    }
    let has_ending = text.rsplit_once('.').is_some_and(|(_, ending)| is_among(ending, FILE_ENDINGS));
    let Some(rest) = ["/", "~/", "./", "../", "file:///"].iter().find_map(|start| text.strip_prefix(start)) else {
        return has_ending && is_wordy(text);
    };
    match rest.split_once('/') {
        Some((top, _)) => has_ending || is_among(top, TOP_FOLDERS) || is_wordy(rest),
        None => has_ending || is_among(rest, TOP_FOLDERS),
    }
}

pub fn is_url(text: &str) -> bool {
    let is_scheme = |scheme: &str| scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
    text.split_once("://").is_some_and(|(scheme, _)| is_scheme(scheme)) && !text.contains(char::is_whitespace)
}

/// A host's full name or a mail address, perhaps with a port.
pub fn is_address(text: &str) -> bool {
    let host = text.split_once('@').map_or(text, |(_, host)| host);
    let host = host.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches(':');
    let Some((labels, top)) = host.rsplit_once('.') else { return false };
    let is_label_part = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '.';
    (2..=11).contains(&top.len()) && top.chars().all(|c| c.is_ascii_lowercase()) && labels.chars().all(is_label_part)
}

/// A package's version, such as `1:4.13+dfsg1-1`.
pub fn is_version(text: &str) -> bool {
    let has_dotted_digits = text.as_bytes().windows(2).any(|pair| pair[0].is_ascii_digit() && pair[1] == b'.');
    let is_part = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || ".+~:-_,".contains(c);
    text.starts_with(|c: char| c.is_ascii_digit()) && has_dotted_digits && text.chars().all(is_part)
}

/// A public key, a certificate or a fingerprint, with nothing private beside it.
pub fn is_public(text: &str) -> bool {
    if text.starts_with("-----BEGIN ") {
        let is_closed = text.ends_with("-----");
        return is_closed && text.lines().filter(|line| line.starts_with("-----")).all(is_public_armour);
    }
    let is_hex_pair = |pair: &str| pair.len() == 2 && pair.chars().all(|c| c.is_ascii_hexdigit());
    let is_fingerprint = match text.strip_prefix("SHA256:") {
        Some(digest) => digest.len() == 43,
        None => text.len() >= 47 && text.trim_start_matches("MD5:").split(':').all(is_hex_pair),
    };
    // Options or a host's name may stand before a key's type.
    let is_key = |line: &str| PUBLIC_STARTS.iter().any(|start| line.starts_with(start)) || line.contains(" AAAAC3Nza");
    is_fingerprint || text.lines().all(|line| is_key(line.trim()) || line.contains("ssh-rsa AAAA"))
}

/// The id or the fingerprint of a PGP key.
pub fn is_key_id(text: &str) -> bool {
    let digits = text.strip_prefix("0x").unwrap_or(text);
    (digits.len() == 40 || text.len() == 18) && digits.chars().all(|c| matches!(c, '0'..='9' | 'A'..='F'))
}

/// Whether a `-----BEGIN` or `-----END` line is that of something that anybody may see.
pub fn is_public_armour(line: &str) -> bool {
    ["CERTIFICATE", "PUBLIC KEY", "PARAMETERS", "SIGNATURE", "CRL"].iter().any(|label| line.contains(label))
}

/// Whether the text is made of words and small numbers, as `scram-sha-256` and `net.ipv4.ip_forward` are.
pub fn is_wordy(text: &str) -> bool {
    let is_word = |run: &str| {
        let letters = run.trim_end_matches(|c: char| c.is_ascii_digit());
        let digits = run.len() - letters.len();
        let is_short = digits == 0 || letters.len() <= 4 && digits <= 3 || letters.is_empty() && digits <= 5;
        is_short && letters.chars().all(char::is_alphabetic) && !is_random_run(run)
    };
    text.split([' ', '.', '_', '-', ':', '/', ',', '\'']).all(is_word)
}

/// Whether some part of the text is unlike any word, number, path or host's name.
pub fn is_random(text: &str) -> bool {
    random_words(text).next().is_some()
}

/// Where the text has such parts.
pub fn random_words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let words = text.split(|c: char| c.is_whitespace() || "\"'`=:,;()<>[]{}".contains(c));
    words.filter(|word| is_random_word(word)).map(move |word| range_in(text, word))
}

fn is_random_word(word: &str) -> bool {
    if word.len() < 8 || is_address(word) || is_path(word) || is_version(word) || is_public(word) {
        return false;
    }
    // In a URL, these symbols are only its syntax.
    let symbols = if word.starts_with("//") { "" } else { "!#$%^&*?@" };
    let has_symbol = word.trim_end_matches(['?', '!']).contains(|c| symbols.contains(c));
    let is_mixed = word.contains(char::is_lowercase) && word.contains(|c: char| c.is_ascii_digit() || c.is_uppercase());
    has_symbol && is_mixed || word.split(|c: char| !c.is_alphanumeric()).any(is_random_run)
}

/// `run` has only letters and digits. Names such as `postgres15` and `PermitRootLogin` are not random.
fn is_random_run(run: &str) -> bool {
    let bytes = run.as_bytes();
    if bytes.len() < 8 || !run.is_ascii() || bytes.iter().all(u8::is_ascii_digit) {
        return false;
    }
    let digits = bytes.iter().filter(|byte| byte.is_ascii_digit()).count();
    let has_inner_digit = bytes.windows(2).any(|pair| pair[0].is_ascii_digit() && pair[1].is_ascii_alphabetic());
    let has_both_cases = bytes.iter().any(u8::is_ascii_lowercase) && bytes.iter().any(u8::is_ascii_uppercase);
    let humps = bytes.windows(2).filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()).count();
    has_inner_digit || digits >= 4 || digits > 0 && has_both_cases || humps * 5 > bytes.len() + 2 || bytes.len() >= 32
}

/// Where `part`, which is a slice of `text`, lies in it.
pub fn range_in(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// Whether no word runs across `position`.
pub fn is_word_edge(text: &[u8], position: usize) -> bool {
    let is_in_word = |at: usize| text.get(at).is_some_and(u8::is_ascii_alphanumeric);
    position == 0 || !is_in_word(position - 1) || !is_in_word(position)
}

/// How many bytes two texts share at their starts, without a part of a word.
pub fn shared_start(first: &str, second: &str) -> usize {
    let shared = first.bytes().zip(second.bytes()).take_while(|(a, b)| a == b).count();
    let is_edge = |text: &str, at: usize| text.is_char_boundary(at) && is_word_edge(text.as_bytes(), at);
    (0..=shared).rev().find(|at| is_edge(first, *at) && is_edge(second, *at)).unwrap_or(0)
}

/// How many bytes two texts share at their ends, without a part of a word.
pub fn shared_end(first: &str, second: &str) -> usize {
    let shared = first.bytes().rev().zip(second.bytes().rev()).take_while(|(a, b)| a == b).count();
    let is_edge = |text: &str, length: usize| {
        let at = text.len() - length;
        text.is_char_boundary(at) && is_word_edge(text.as_bytes(), at)
    };
    (0..=shared).rev().find(|length| is_edge(first, *length) && is_edge(second, *length)).unwrap_or(0)
}
