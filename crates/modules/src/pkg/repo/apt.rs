//! apt's repositories.

use std::path::{Path, PathBuf};

use natron_host::View;
use natron_host::packages::apt_sources::{self, Source, SourceFile, has};
use natron_model::{CallError, CallResult};
use natron_value::{Map, Value, map};

use super::keys::Key;
use super::{Definition, RepoPlan, Step, differences};
use crate::source::Fetcher;

/// A definition and its place.
struct Found {
    file: SourceFile,
    position: usize,
    source: Source,
    text: String,
}

fn parse(line: &str) -> CallResult<Source> {
    Source::parse_line(line).filter(|_| !line.trim().contains('\n')).ok_or_else(|| {
        CallError::arguments(format!(
            "Name {line} is not valid. This must be the complete repo entry as seen in the sources file"
        ))
    })
}

fn find_all(view: &View, fits: impl Fn(&Source) -> bool) -> CallResult<Vec<Found>> {
    let mut found = Vec::new();
    for file in SourceFile::all(view)? {
        for (position, source, text) in file.sources().filter(|(_, source, _)| fits(source)) {
            found.push(Found { file: file.clone(), position, source: source.clone(), text: text.to_owned() });
        }
    }
    Ok(found)
}

/// The line of `name`, with what the other arguments replace.
fn wanted(definition: &Definition, named: &Source) -> CallResult<Source> {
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
        value.iter().filter(|value| !value.is_empty()).for_each(|value| source.set_option(option, value));
    }
    source.disabled = !definition.wants_enabled()?.unwrap_or(!named.disabled);
    if !definition.comments.0.is_empty() {
        source.comment = definition.comments.0.join(" ").trim().replace('\n', " ");
    }
    Ok(source)
}

impl Found {
    /// What this definition should become. A stanza keeps the suites and the fields that `wanted` does not speak of.
    fn updated(&self, wanted: &Source, named: &Source) -> Source {
        let mut updated = wanted.clone();
        if self.file.has_stanzas() {
            let lists = [
                (&mut updated.types, &self.source.types, &named.types),
                (&mut updated.uris, &self.source.uris, &named.uris),
                (&mut updated.suites, &self.source.suites, &named.suites),
            ];
            for (words, had, _) in lists
                .into_iter()
                .filter(|(words, had, named)| words == named && words.iter().all(|word| has(had, word)))
            {
                words.clone_from(had);
            }
            updated.options.clone_from(&self.source.options);
            wanted.options.iter().for_each(|(option, value)| updated.set_option(option, value));
        }
        if updated.comment.is_empty() {
            updated.comment.clone_from(&self.source.comment);
        }
        updated
    }

    fn is_equivalent(&self, other: &Source) -> bool {
        let canonical = |source: &Source| {
            let mut source = Source { comment: source.comment.trim().to_owned(), ..source.clone() };
            source.components.sort();
            source.options.sort();
            source
        };
        canonical(&self.source) == canonical(other)
    }
}

pub(super) fn plan<'a>(view: &View, definition: &Definition, fetcher: Fetcher<'a>) -> CallResult<RepoPlan<'a>> {
    if let Some(archive) = definition.ppa.as_deref().or(definition.name.strip_prefix("ppa:")) {
        return plan_ppa(view, archive.trim_start_matches("ppa:"));
    }
    let named = parse(&definition.name)?;
    let wanted = wanted(definition, &named)?;
    let key = Key::of(view, definition, &wanted)?;
    let path = definition.file.as_deref().filter(|path| !path.is_empty()).map(PathBuf::from);
    if path.as_ref().is_some_and(|path| path.is_relative()) || (definition.clean_file && path.is_none()) {
        return Err(CallError::arguments("'file' must be an absolute path"));
    }

    let candidates = find_all(view, |source| source.overlaps(&wanted) || source.overlaps(&named))?;
    let rank = |found: &Found| (!found.is_equivalent(&found.updated(&wanted, &named)), found.source.disabled);
    let found = candidates.into_iter().min_by_key(rank);
    let source = found.as_ref().map_or_else(|| wanted.clone(), |found| found.updated(&wanted, &named));
    let mut target = match (&path, &found) {
        (None, Some(found)) => found.file.clone(),
        (path, _) => SourceFile::read(view, path.as_deref().unwrap_or(Path::new(apt_sources::MAIN_FILE)))?,
    };
    let in_target = found.as_ref().filter(|found| found.file.path == target.path).map(|found| found.position);
    let has_strays = definition.clean_file
        && target.sources().any(|(position, other, _)| !other.disabled && Some(position) != in_target);
    let missing_keyring = key.as_ref().and_then(|key| key.missing_keyring(view));

    let mut changes = Map::new();
    if let Some(found) = &found {
        if !found.is_equivalent(&source) {
            changes = differences(
                &describe(&found.source, &found.source.to_string()),
                &describe(&source, &source.to_string()),
            );
            changes.remove("enabled");
        } else if let Some(keyring) = missing_keyring {
            changes.insert("key", keyring.as_path());
        } else if !has_strays {
            let is_plain = |(option, _): &(String, String)| matches!(option.as_str(), "arch" | "signed-by");
            return Ok(RepoPlan::Configured { verbatim: named.options.iter().all(is_plain) });
        }
    }
    let left = found.filter(|_| in_target.is_none()).map(|mut found| {
        found.file.replace(found.position, found.source.without(&named));
        found.file
    });
    match in_target {
        _ if definition.clean_file => {
            target.clear();
            target.push(wanted);
        }
        Some(position) => target.replace(position, vec![source]),
        None => target.push(wanted),
    }
    let write: Step<()> = Box::new(move |host| {
        key.map_or(Ok(()), |key| key.install(host, fetcher))?;
        Ok(std::iter::once(&target).chain(&left).try_for_each(|file| file.save(host))?)
    });
    Ok(RepoPlan::Change { changes, write })
}

fn is_ppa(source: &Source, archive: &str) -> bool {
    let endings = ["launchpad.net", "launchpadcontent.net"].map(|site| format!("//ppa.{site}/{archive}/ubuntu"));
    source.uris.iter().any(|uri| endings.iter().any(|ending| uri.trim_end_matches('/').ends_with(ending)))
}

fn plan_ppa<'a>(view: &View, archive: &str) -> CallResult<RepoPlan<'a>> {
    if !find_all(view, |source| !source.disabled && is_ppa(source, archive))?.is_empty() {
        return Ok(RepoPlan::Configured { verbatim: true });
    }
    let archive = format!("ppa:{archive}");
    let write: Step<()> = Box::new(move |host| Ok(host.run_tool("add-apt-repository", &["-y", &archive]).map(drop)?));
    Ok(RepoPlan::Change { changes: Map::new(), write })
}

pub(super) fn plan_removal<'a>(view: &View, name: &str) -> CallResult<Option<Step<'a, String>>> {
    let archive = name.strip_prefix("ppa:");
    let named = if archive.is_some() { Source::default() } else { parse(name)? };
    let remainder = |source: &Source| match archive {
        Some(archive) => is_ppa(source, archive).then(Vec::new),
        None => {
            (source.overlaps(&named) && source.architectures() == named.architectures()).then(|| source.without(&named))
        }
    };
    let mut files = SourceFile::all(view)?;
    files.retain_mut(|file| {
        let edits: Vec<_> =
            file.sources().filter_map(|(position, source, _)| Some((position, remainder(source)?))).collect();
        edits.iter().rev().for_each(|(position, rest)| file.replace(*position, rest.clone()));
        !edits.is_empty()
    });
    let name = name.to_owned();
    Ok((!files.is_empty()).then(|| -> Step<String> {
        Box::new(move |host| {
            let mut report = String::new();
            for file in &files {
                file.save(host)?;
                report += &match (host.exists(&file.path), file.path.display()) {
                    (true, path) => format!("Repo '{name}' has been removed from {path}.\n"),
                    (false, path) => format!("File {path} containing repo '{name}' has been removed."),
                };
            }
            Ok(report)
        })
    }))
}

/// Salt's description of the first repository that a definition stands for.
fn describe(source: &Source, line: &str) -> Map {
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
fn spell_out(Found { file, source, text, .. }: &Found) -> Vec<(Source, Map)> {
    let mut all = Vec::new();
    for uri in &source.uris {
        for suite in &source.suites {
            for kind in &source.types {
                let one = Source {
                    types: vec![kind.clone()],
                    uris: vec![uri.clone()],
                    suites: vec![suite.clone()],
                    comment: String::new(),
                    ..source.clone()
                };
                let mut description = map! { "file" => file.path.as_path() };
                description.update(&describe(source, &if file.has_stanzas() { one.to_string() } else { text.clone() }));
                description.update(&map! { "dist" => suite, "type" => kind, "uri" => uri });
                all.push((one, description));
            }
        }
    }
    all
}

pub(super) fn list(view: &View) -> CallResult<Map> {
    let mut by_uri = Map::new();
    for (source, description) in find_all(view, |_| true)?.iter().flat_map(spell_out) {
        if let Value::List(list) = by_uri.get_or_insert_with(source.uris.concat(), || Value::List(Vec::new())) {
            list.push(description.into());
        }
    }
    Ok(by_uri)
}

pub(super) fn get(view: &View, name: &str) -> CallResult<Map> {
    let archive = name.strip_prefix("ppa:");
    let named = if archive.is_some() { Source::default() } else { parse(name)? };
    let fits = |source: &Source| archive.map_or_else(|| source.overlaps(&named), |archive| is_ppa(source, archive));
    let first = find_all(view, fits)?.iter().flat_map(spell_out).find(|(source, _)| fits(source));
    Ok(first.map(|(_, description)| description).unwrap_or_default())
}
