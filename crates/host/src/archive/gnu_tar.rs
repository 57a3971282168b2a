//! Tar archives through the system's GNU tar, which takes users' options as they wrote them, and reads rare kinds.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use super::compression::{Compression, TAR_BLOCK};
use super::{Archive, ArchiveMember};
use crate::fs::FileKind;
use crate::{AtPath, Command, Host, HostResult, View};

/// The options that Natron sets itself.
const ACTION_LETTERS: [char; 3] = ['x', 'v', 'f'];
const ACTION_WORDS: [&str; 3] = ["--extract", "--get", "--verbose"];
/// The options for the compressions that Natron undoes itself.
const COMPRESSION_LETTERS: [char; 4] = ['a', 'j', 'J', 'z'];
const COMPRESSION_WORDS: [&str; 8] =
    ["--auto-compress", "--bzip2", "--gunzip", "--gzip", "--lzma", "--ungzip", "--xz", "--zstd"];

fn is_letters(word: &str) -> bool {
    word.bytes().all(|letter| letter.is_ascii_alphabetic())
}

/// The user's options, after the `action` (`t` or `x`), and without those that Natron sets or handles itself.
fn arguments(options: &[String], action: char, is_decompressed: bool) -> Vec<String> {
    let is_dropped =
        |letter| ACTION_LETTERS.contains(&letter) || is_decompressed && COMPRESSION_LETTERS.contains(&letter);
    let is_word_dropped =
        |word: &str| ACTION_WORDS.contains(&word) || is_decompressed && COMPRESSION_WORDS.contains(&word);
    // A first word without a dash is tar's old style of options.
    let (letters, options) = match options.split_first() {
        Some((first, rest)) if is_letters(first) => (first.replace(is_dropped, ""), rest),
        _ => (String::new(), options),
    };
    let options = options.iter().filter_map(|option| match option.strip_prefix('-') {
        Some(letters) if is_letters(letters) => Some(option.replace(is_dropped, "")).filter(|left| left != "-"),
        _ => (!is_word_dropped(option)).then(|| option.clone()),
    });
    [format!("{action}v{letters}")].into_iter().chain(options).collect()
}

/// Whether the options hold one, by its letter or the start of its word.
fn has_option(options: &[String], letter: char, word: &str) -> bool {
    options.iter().enumerate().any(|(place, option)| {
        let letters = option.strip_prefix('-').or((place == 0).then_some(option));
        // The values of `-C` and `-I` may follow them directly.
        let letters = letters.and_then(|letters| letters.split_inclusive(['C', 'I']).next());
        option.starts_with(word) || letters.is_some_and(|letters| is_letters(letters) && letters.contains(letter))
    })
}

/// What tar prints. `complete` adds to the command.
fn run(view: &View, archive: &Archive, action: char, complete: impl FnOnce(Command) -> Command) -> HostResult<String> {
    let options = archive.options.unwrap_or_default();
    let mut file = view.open(archive.file)?;
    let names_decompressor = has_option(options, 'I', "--use");
    let compression = Compression::of(&mut file).at(archive.file)?.filter(|_| !names_decompressor);
    // Tar does not run as the state's `runas`, who could read neither the cache nor the private folder.
    let user = view.runas().and(view.current_user());
    let command = Command::tool("tar")
        .args(arguments(options, action, compression.is_some()))
        .args(["--quoting-style=c", "--force-local"])
        .env("TAR_OPTIONS", "")
        .runas(user.as_ref().map(|user| user.name.as_str()));
    let command = complete(command).arg("-f");
    match compression {
        Some(compression) => compression
            .read_through(file, archive.file, |pipe| view.query_with_input(&command.arg("-"), pipe)?.checked()),
        None => view.query(&command.arg(archive.file))?.checked(),
    }
}

/// Whether the compression rules out a cut, and the content ends with a full block. Tar overlooks a part of a header.
fn is_whole_without_end(view: &View, path: &Path) -> HostResult<bool> {
    let mut file = view.open(path)?;
    let compression = Compression::of(&mut file).at(path)?;
    let Some(compression) = compression.filter(|compression| compression.proves_whole()) else { return Ok(false) };
    let size = compression.read_through(file, path, |mut pipe| io::copy(&mut pipe, &mut io::sink()).at(path))?;
    Ok(size > 0 && size.is_multiple_of(TAR_BLOCK))
}

pub(super) fn list(view: &View, archive: &Archive) -> HostResult<Vec<ArchiveMember>> {
    let details = ["--numeric-owner", "--show-transformed-names", "--block-number"];
    let listing = run(view, archive, 't', |command| command.args(details))?;
    // Tar takes an archive that is cut between two members for whole, and tells only in this way.
    let lacks_end = listing.trim_end().ends_with(": ** End of File **");
    let ignores_end = has_option(archive.options.unwrap_or_default(), 'i', "--ignore-zeros");
    if lacks_end && !ignores_end && !is_whole_without_end(view, archive.file)? {
        return Err(super::tar::cut_short(archive.file));
    }
    let member = |line: &str| {
        let (_block_number, line) = line.split_once(": ")?;
        let kind = match line.chars().next()? {
            'd' => FileKind::Directory,
            'l' => FileKind::Symlink,
            // A volume's label.
            'V' => return None,
            _ => FileKind::File,
        };
        Some(ArchiveMember { name: quoted_name(line)?, kind, mode: None, link_target: None, needs_program: true })
    };
    Ok(listing.lines().filter_map(member).collect())
}

pub(super) fn unpack(host: &Host, archive: &Archive, folder: &Path) -> HostResult<Vec<String>> {
    let listing = run(host, archive, 'x', |command| command.cwd(folder))?;
    // Salt shows a folder's final slash only when there are options.
    let ending: &[char] = if archive.options.is_some() { &[] } else { &['/'] };
    let names = listing.lines().filter_map(quoted_name);
    Ok(names.map(|name| name.to_string_lossy().trim_end_matches(ending).to_owned()).collect())
}

/// The first C string of a line, unless it is empty.
fn quoted_name(line: &str) -> Option<PathBuf> {
    let mut bytes = line.split_once('"')?.1.bytes();
    let mut name = Vec::new();
    loop {
        name.push(match bytes.next()? {
            b'"' => return (!name.is_empty()).then(|| OsString::from_vec(name).into()),
            b'\\' => match bytes.next()? {
                first @ b'0'..=b'3' => {
                    let octal_digits = [first, bytes.next()?, bytes.next()?];
                    octal_digits.iter().fold(0, |byte, digit| byte << 3 | digit & 7)
                }
                // The escapes from `\a` to `\r` stand for the codes from 7 to 13.
                letter => b"abtnvfr".iter().position(|known| *known == letter).map_or(letter, |at| at as u8 + 7),
            },
            plain => plain,
        });
    }
}
