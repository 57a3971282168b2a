//! apt's repositories.

use std::path::{Path, PathBuf};

use natron_host::View;
use natron_model::{CallError, CallResult};
use natron_value::{Map, Value, map};

use super::keys::SigningKey;
use super::{RepositoryComparison, RepositoryDefinition, RepositoryUpdate, differences};
use crate::pkg::client::apt_sources::{self, AptSource, AptSourceFile, has, truth};
use crate::pkg::client::{FileUpdate, RepositoryFiles};

/// A definition and its place.
struct AptSourceInFile {
    file: AptSourceFile,
    position: usize,
    source: AptSource,
}

fn parse(line: &str) -> CallResult<AptSource> {
    AptSource::parse_line(line).filter(|_| !line.trim().contains('\n')).ok_or_else(|| {
        CallError::arguments(format!(
            "Name {line} is not valid. This must be the complete repo entry as seen in the sources file"
        ))
    })
}

fn find_all(disk: &RepositoryFiles, fits: impl Fn(&AptSource) -> bool) -> CallResult<Vec<AptSourceInFile>> {
    Ok(find_in(&AptSourceFile::all(disk)?, fits))
}

fn find_in(files: &[AptSourceFile], fits: impl Fn(&AptSource) -> bool) -> Vec<AptSourceInFile> {
    let mut found = Vec::new();
    for file in files {
        for (position, source) in file.sources().filter(|(_, source)| fits(source)) {
            found.push(AptSourceInFile { file: file.clone(), position, source: source.clone() });
        }
    }
    found
}

/// The line of `name`, with what the other arguments replace.
fn wanted(definition: &RepositoryDefinition, named: &AptSource) -> CallResult<AptSource> {
    let mut source = named.clone();
    let replacements = [
        (&mut source.types, [&definition.types.0[..], &[]]),
        (&mut source.uris, [&definition.uris.0, definition.uri.as_slice()]),
        (&mut source.suites, [&definition.suites.0, definition.dist.as_slice()]),
        (&mut source.components, [&definition.comps.0, &[]]),
    ];
    for (words, given) in replacements {
        if let Some(given) = given.into_iter().find(|given| given.iter().any(|word| !word.is_empty())) {
            *words = given.iter().flat_map(|word| word.split_whitespace()).map(str::to_owned).collect();
        }
    }
    let trusted = definition.trusted.map(|trusted| if trusted { "yes" } else { "no" }.to_owned());
    let options = [
        ("arch", Some(definition.architectures.0.join(","))),
        ("signed-by", definition.signedby.clone()),
        ("trusted", trusted),
    ];
    for (option, value) in options {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            source.set_option(option, &value);
        }
    }
    source.disabled = !definition.wants_enabled()?.unwrap_or(!named.disabled);
    if !definition.comments.0.is_empty() {
        source.comment = definition.comments.0.join(" ").trim().replace('\n', " ");
    }
    Ok(source)
}

impl AptSourceInFile {
    /// What this definition should become. A stanza keeps the suites and the fields that `wanted` does not speak of.
    fn updated(&self, wanted: &AptSource, named: &AptSource) -> AptSource {
        let mut updated = wanted.clone();
        if self.file.has_stanzas() {
            let lists = [
                (&mut updated.types, &self.source.types, &named.types),
                (&mut updated.uris, &self.source.uris, &named.uris),
                (&mut updated.suites, &self.source.suites, &named.suites),
            ];
            for (words, had, as_named) in lists {
                if words == as_named && words.iter().all(|word| has(had, word)) {
                    words.clone_from(had);
                }
            }
            updated.options.clone_from(&self.source.options);
            for (option, value) in &wanted.options {
                let says_the_same = truth(value).is_some() && truth(value) == updated.option(option).and_then(truth);
                if !says_the_same {
                    updated.set_option(option, value);
                }
            }
        }
        if updated.comment.is_empty() {
            updated.comment.clone_from(&self.source.comment);
        }
        updated
    }

    /// The definitions to put in its place. Switching one repository of a stanza on or off spares the others.
    fn replacements(&self, updated: AptSource, wanted: &AptSource) -> Vec<AptSource> {
        let is_switched = self.source.disabled != updated.disabled;
        if !(self.file.has_stanzas() && is_switched && self.source.overlaps(wanted)) {
            return vec![updated];
        }
        let mut definitions = self.source.without(&AptSource { components: Vec::new(), ..wanted.clone() });
        let AptSource { types, uris, suites, .. } = wanted.clone();
        definitions.push(if definitions.is_empty() { updated } else { AptSource { types, uris, suites, ..updated } });
        definitions
    }

    fn is_equivalent(&self, other: &AptSource) -> bool {
        let canonical = |source: &AptSource| {
            let mut source = AptSource { comment: source.comment.trim().to_owned(), ..source.clone() };
            source.components.sort();
            for (_, value) in &mut source.options {
                if let Some(flag) = truth(value) {
                    *value = flag.to_string();
                }
            }
            source.options.sort();
            source
        };
        canonical(&self.source) == canonical(other)
    }
}

pub(super) fn compare(
    view: &View,
    disk: &RepositoryFiles,
    definition: &RepositoryDefinition,
) -> CallResult<RepositoryComparison> {
    if let Some(archive) = definition.ppa.as_deref().or(definition.name.strip_prefix("ppa:")) {
        return compare_ppa(disk, archive.trim_start_matches("ppa:"));
    }
    let named = parse(&definition.name)?;
    let wanted = wanted(definition, &named)?;
    let key = SigningKey::of(view, definition, &wanted)?;
    let path = definition.file.as_deref().filter(|path| !path.is_empty()).map(PathBuf::from);
    if path.as_ref().is_some_and(|path| path.is_relative()) || (definition.clean_file && path.is_none()) {
        return Err(CallError::argument("file", "'file' must be an absolute path"));
    }

    let named_file = path.as_deref().map(|path| AptSourceFile::read(disk, path)).transpose()?;
    if let Some(file) = named_file.as_ref().filter(|file| file.is_ignored()) {
        return Err(CallError::arguments(format!(
            "apt would not read {}: its name must end in .list or .sources, and have only letters, digits and _-:.",
            file.path.display()
        )));
    }

    let mut files = AptSourceFile::all(disk)?;
    files.extend(named_file.clone().filter(|file| files.iter().all(|known| known.path != file.path)));
    let candidates = find_in(&files, |source| source.overlaps(&wanted) || source.overlaps(&named));
    let rank = |found: &AptSourceInFile| (!found.is_equivalent(&found.updated(&wanted, &named)), found.source.disabled);
    let found = candidates.into_iter().min_by_key(rank);
    let source = found.as_ref().map_or_else(|| wanted.clone(), |found| found.updated(&wanted, &named));
    let mut target = match (named_file, &found) {
        (Some(file), _) => file,
        (None, Some(found)) => found.file.clone(),
        (None, None) => AptSourceFile::read(disk, Path::new(apt_sources::MAIN_FILE))?,
    };
    let in_target = found.as_ref().filter(|found| found.file.path == target.path).map(|found| found.position);
    let has_others_to_clean = definition.clean_file
        && target.sources().any(|(position, other)| !other.disabled && Some(position) != in_target);
    let missing_keyring = key.as_ref().and_then(|key| key.missing_keyring(disk));

    let mut changes = Map::new();
    if let Some(found) = &found {
        if !found.is_equivalent(&source) {
            let old = describe(&found.source, &found.source.to_string());
            let new = describe(&source, &source.to_string());
            changes = differences(&old, &new);
            changes.remove("enabled");
        } else if let Some(keyring) = missing_keyring {
            changes.insert("key", keyring.as_path());
        } else if !has_others_to_clean {
            let is_plain = |(option, _): &(String, String)| matches!(option.as_str(), "arch" | "signed-by");
            return Ok(RepositoryComparison::Configured { verbatim: named.options.iter().all(is_plain) });
        }
    }
    let replacements = found.as_ref().map(|found| found.replacements(source, &wanted)).unwrap_or_default();
    // A definition that moves to another file has to leave the one that it is in.
    let earlier_file = found.filter(|_| in_target.is_none()).map(|mut found| {
        found.file.replace(found.position, found.source.without(&named));
        found.file
    });
    match in_target {
        _ if definition.clean_file => {
            target.clear();
            target.push(wanted);
        }
        Some(position) => target.replace(position, replacements),
        None => target.push(wanted),
    }
    let mut files = vec![target.update()];
    files.extend(earlier_file.map(|file| file.update()));
    Ok(RepositoryComparison::Differs(RepositoryUpdate { changes, key, files, ..RepositoryUpdate::default() }))
}

/// The type, URI and suite of a line, without any credentials.
pub(super) fn short_name(name: &str) -> CallResult<String> {
    if let Some(archive) = name.strip_prefix("ppa:") {
        return Ok(format!("ppa:{}", archive.trim_start_matches("ppa:")));
    }
    let source = parse(name)?;
    let uri = natron_host::http::redact(source.uris.concat().trim_end_matches('/'));
    Ok(format!("{} {uri} {}", source.types.concat(), source.suites.concat()))
}

fn is_ppa(source: &AptSource, archive: &str) -> bool {
    let endings = ["launchpad.net", "launchpadcontent.net"].map(|site| format!("//ppa.{site}/{archive}/ubuntu"));
    source.uris.iter().any(|uri| endings.iter().any(|ending| uri.trim_end_matches('/').ends_with(ending)))
}

fn compare_ppa(disk: &RepositoryFiles, archive: &str) -> CallResult<RepositoryComparison> {
    if !find_all(disk, |source| !source.disabled && is_ppa(source, archive))?.is_empty() {
        return Ok(RepositoryComparison::Configured { verbatim: true });
    }
    let update = RepositoryUpdate { ppa: Some(archive.to_owned()), ..RepositoryUpdate::default() };
    Ok(RepositoryComparison::Differs(update))
}

pub(super) fn without(disk: &RepositoryFiles, name: &str) -> CallResult<Vec<FileUpdate>> {
    let archive = name.strip_prefix("ppa:");
    let named = if archive.is_some() { AptSource::default() } else { parse(name)? };
    // What stays of a definition, or `None` if it is not affected.
    let remainder = |source: &AptSource| match archive {
        Some(archive) => is_ppa(source, archive).then(Vec::new),
        None => {
            let is_affected = source.overlaps(&named) && source.architectures() == named.architectures();
            is_affected.then(|| source.without(&named))
        }
    };
    let mut updates = Vec::new();
    for mut file in AptSourceFile::all(disk)? {
        let edits: Vec<_> =
            file.sources().filter_map(|(position, source)| Some((position, remainder(source)?))).collect();
        if edits.is_empty() {
            continue;
        }
        for (position, rest) in edits.into_iter().rev() {
            file.replace(position, rest);
        }
        updates.push(file.update());
    }
    Ok(updates)
}

/// Salt's description of the first repository that a definition stands for.
fn describe(source: &AptSource, line: &str) -> Map {
    map! {
        "comps" => source.components.clone(),
        "disabled" => source.disabled,
        "enabled" => !source.disabled,
        "dist" => source.suites.first(),
        "suites" => source.suites.clone(),
        "type" => source.types.first(),
        "types" => source.types.clone(),
        "uri" => source.uris.first(),
        "uris" => source.uris.clone(),
        "line" => line,
        "architectures" => source.architectures(),
        "signedby" => source.option("signed-by").unwrap_or_default(),
    }
}

/// Each repository that a definition stands for, with its description.
fn spell_out(AptSourceInFile { file, position, source }: &AptSourceInFile) -> Vec<(AptSource, Map)> {
    let mut all = Vec::new();
    for uri in &source.uris {
        for suite in &source.suites {
            for kind in &source.types {
                let one = AptSource {
                    types: vec![kind.clone()],
                    uris: vec![uri.clone()],
                    suites: vec![suite.clone()],
                    comment: String::new(),
                    ..source.clone()
                };
                let mut description = map! { "file" => file.path.as_path() };
                let line = if file.has_stanzas() { one.to_string() } else { file.line(*position) };
                description.update(&describe(source, &line));
                description.update(&map! { "dist" => suite, "type" => kind, "uri" => uri });
                all.push((one, description));
            }
        }
    }
    all
}

pub(super) fn list(disk: &RepositoryFiles) -> CallResult<Map> {
    let mut by_uri = Map::new();
    for (source, description) in find_all(disk, |_| true)?.iter().flat_map(spell_out) {
        if let Value::List(list) = by_uri.get_or_insert_with(source.uris.concat(), || Value::List(Vec::new())) {
            list.push(description.into());
        }
    }
    Ok(by_uri)
}

pub(super) fn get(disk: &RepositoryFiles, name: &str) -> CallResult<Map> {
    let archive = name.strip_prefix("ppa:");
    let named = if archive.is_some() { AptSource::default() } else { parse(name)? };
    let fits = |source: &AptSource| archive.map_or_else(|| source.overlaps(&named), |archive| is_ppa(source, archive));
    let first = find_all(disk, fits)?.iter().flat_map(spell_out).find(|(source, _)| fits(source));
    Ok(first.map(|(_, description)| description).unwrap_or_default())
}
