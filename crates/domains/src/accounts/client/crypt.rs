//! Password hashes in the SHA-crypt format.

use natron_host::{HostError, HostResult};
use sha_crypt::{Params, sha256_crypt, sha512_crypt};

const ALPHABET: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const LONGEST_SALT: usize = 16;
/// The C library's limit. The cost grows with the square of the length.
const LONGEST_PASSWORD: usize = 511;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CryptScheme {
    Sha256,
    Sha512,
}

/// Hashes with the given salt, or else a random one.
pub fn hash_password(password: &str, scheme: CryptScheme, salt: Option<&str>) -> HostResult<String> {
    if password.len() > LONGEST_PASSWORD {
        return Err(HostError::other(format!("A password can have at most {LONGEST_PASSWORD} bytes")));
    }
    let salt = match salt {
        Some(salt) if salt.bytes().all(|byte| ALPHABET.contains(&byte)) => salt.chars().take(LONGEST_SALT).collect(),
        Some(_) => return Err(HostError::other("A password's salt can hold only letters, digits, '.' and '/'")),
        None => random_salt()?,
    };
    let password = password.as_bytes();
    let rounds = Params::RECOMMENDED;
    let (prefix, digits) = match scheme {
        CryptScheme::Sha256 => ("$5$", encode(&sha256_crypt(password, salt.as_bytes(), rounds), 2)),
        CryptScheme::Sha512 => ("$6$", encode(&sha512_crypt(password, salt.as_bytes(), rounds), 1)),
    };
    Ok(format!("{prefix}{salt}${digits}"))
}

/// Hashes with the scheme and salt of `current` if it can, so that the same password gives the same hash.
pub fn hash_password_like(password: &str, current: &str) -> HostResult<String> {
    let again = match current.split('$').collect::<Vec<_>>()[..] {
        [_, "5", salt, _] => hash_password(password, CryptScheme::Sha256, Some(salt)).ok(),
        [_, "6", salt, _] => hash_password(password, CryptScheme::Sha512, Some(salt)).ok(),
        _ => None,
    };
    again.map_or_else(|| hash_password(password, CryptScheme::Sha512, None), Ok)
}

fn random_salt() -> HostResult<String> {
    let random = ring::rand::generate::<[u8; LONGEST_SALT]>(&ring::rand::SystemRandom::new());
    let random = random.map_err(|_| HostError::other("The kernel gave no random bytes for a password's salt"))?;
    Ok(random.expose().iter().map(|byte| char::from(ALPHABET[usize::from(byte % 64)])).collect())
}

/// The format takes one byte from each third of the digest, turns each triple `turn` places further than the last,
/// and writes six bits at a time, lowest first.
fn encode(digest: &[u8], turn: usize) -> String {
    let third = digest.len() / 3;
    let mut text = String::new();
    for index in 0..third {
        let mut triple = [digest[index], digest[index + third], digest[index + 2 * third]];
        triple.rotate_left(index * turn % 3);
        push_digits(&mut text, &triple);
    }
    let rest: Vec<u8> = digest[3 * third..].iter().rev().copied().collect();
    push_digits(&mut text, &rest);
    text
}

/// Writes up to three bytes, as one digit more than there are bytes.
fn push_digits(text: &mut String, bytes: &[u8]) {
    let bits = bytes.iter().fold(0, |bits, byte| (bits << 8) | usize::from(*byte));
    for place in 0..=bytes.len() {
        text.push(char::from(ALPHABET[(bits >> (6 * place)) & 63]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_openssl() {
        let hash = |scheme| hash_password("Hello world!", scheme, Some("saltstring")).unwrap();
        assert_eq!(hash(CryptScheme::Sha256), "$5$saltstring$5B8vYYiY.CVt1RlTTf8KbXBH3hsxY/GNooZaBBGWEc5");
        assert_eq!(
            hash(CryptScheme::Sha512),
            "$6$saltstring$svn8UoSVapNtMuq1ukKS4tPQd8iKwSMHWjl/O817G3uBnIFNjnQJuesI68u4OTLiBFdcbYEdFCoEOfaS35inz1"
        );
    }

    #[test]
    fn the_same_password_keeps_its_hash() {
        let first = hash_password_like("secret", "!").unwrap();
        assert_eq!(hash_password_like("secret", &first).unwrap(), first);
        assert_ne!(hash_password_like("other", &first).unwrap(), first);
    }
}
