//! Ordering package versions as the package managers do.

use std::cmp::Ordering;

/// Compares `epoch:upstream-revision` as `dpkg --compare-versions` does.
pub fn debian(a: &str, b: &str) -> Ordering {
    let (epoch_a, a) = split_epoch(a);
    let (epoch_b, b) = split_epoch(b);
    let (a, revision_a) = a.rsplit_once('-').unwrap_or((a, ""));
    let (b, revision_b) = b.rsplit_once('-').unwrap_or((b, ""));
    numbers(epoch_a, epoch_b).then_with(|| debian_part(a, b)).then_with(|| debian_part(revision_a, revision_b))
}

/// Compares `epoch:version-release` as rpm does. As in Salt, releases count only if both sides have one.
pub fn rpm(a: &str, b: &str) -> Ordering {
    let (epoch_a, a) = split_epoch(a);
    let (epoch_b, b) = split_epoch(b);
    let (a, release_a) = a.split_once('-').unwrap_or((a, ""));
    let (b, release_b) = b.split_once('-').unwrap_or((b, ""));
    let order = numbers(epoch_a, epoch_b).then_with(|| rpm_part(a, b));
    if release_a.is_empty() || release_b.is_empty() {
        order
    } else {
        order.then_with(|| rpm_part(release_a, release_b))
    }
}

pub fn without_epoch(version: &str) -> &str {
    split_epoch(version).1
}

fn split_epoch(version: &str) -> (&str, &str) {
    version.split_once(':').unwrap_or(("", version))
}

/// Compares runs of digits of any length.
fn numbers(a: &str, b: &str) -> Ordering {
    let a = a.trim_start_matches('0');
    let b = b.trim_start_matches('0');
    a.len().cmp(&b.len()).then(a.cmp(b))
}

fn take_while<'a>(text: &mut &'a str, belongs: impl Fn(&char) -> bool) -> &'a str {
    let taken;
    (taken, *text) = text.split_at(text.find(|c| !belongs(&c)).unwrap_or(text.len()));
    taken
}

fn debian_part(mut a: &str, mut b: &str) -> Ordering {
    // A tilde sorts before even the end of the text, and letters before other characters.
    fn ranks(text: &mut &str) -> impl Iterator<Item = i32> {
        let rank = |byte: u8| match byte {
            b'~' => -1,
            _ if byte.is_ascii_alphabetic() => i32::from(byte),
            _ => i32::from(byte) + 256,
        };
        take_while(text, |c| !c.is_ascii_digit()).bytes().map(rank).chain([0])
    }
    let mut order = Ordering::Equal;
    while order.is_eq() && !(a.is_empty() && b.is_empty()) {
        order = ranks(&mut a).cmp(ranks(&mut b));
        order = order.then(numbers(take_while(&mut a, char::is_ascii_digit), take_while(&mut b, char::is_ascii_digit)));
    }
    order
}

/// A piece of an rpm version, in ascending order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Segment<'a> {
    Tilde,
    End,
    Caret,
    Letters(&'a str),
    Number { length: usize, digits: &'a str },
}

fn take_segment<'a>(text: &mut &'a str) -> Segment<'a> {
    take_while(text, |c| !c.is_ascii_alphanumeric() && !matches!(c, '~' | '^'));
    match text.bytes().next() {
        None => Segment::End,
        Some(mark @ (b'~' | b'^')) => {
            *text = &text[1..];
            if mark == b'~' { Segment::Tilde } else { Segment::Caret }
        }
        Some(b'0'..=b'9') => {
            let digits = take_while(text, char::is_ascii_digit).trim_start_matches('0');
            Segment::Number { length: digits.len(), digits }
        }
        Some(_) => Segment::Letters(take_while(text, char::is_ascii_alphabetic)),
    }
}

fn rpm_part(mut a: &str, mut b: &str) -> Ordering {
    loop {
        let left = take_segment(&mut a);
        let right = take_segment(&mut b);
        if left != right || left == Segment::End {
            return left.cmp(&right);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_ascending(compare: fn(&str, &str) -> Ordering, versions: &[&str]) {
        for (i, a) in versions.iter().enumerate() {
            for (j, b) in versions.iter().enumerate() {
                assert_eq!(compare(a, b), i.cmp(&j), "{a} against {b}");
            }
        }
    }

    #[test]
    fn orders_debian_versions() {
        let versions =
            ["1.0~~", "1.0~rc1", "1.0", "1.0-1", "1.0-1ubuntu1", "1.0a", "1.0+dfsg", "1.0.1", "1.10", "1:0.1"];
        assert_ascending(debian, &versions);
        assert!(debian("0:1.01-0", "1.1").is_eq());
    }

    #[test]
    fn orders_rpm_versions() {
        assert_ascending(
            rpm,
            &["1.0~rc1", "1.0", "1.0^git1", "1.0a", "1.0.1", "1.9-2.el9", "1.9-10.el9", "1.10", "2:0.1"],
        );
        assert!(rpm("1_0-3", "1.00").is_eq());
    }
}
