//! apt's repositories.

use std::path::{Path, PathBuf};

use natron_host::View;
use natron_model::{CallError, CallResult};
use natron_value::{Map, Value, map};

use super::keys::Key;
use super::{Definition, RepoPlan, Step, differences};
use crate::pkg::client::add_ppa;
use crate::pkg::client::apt_sources::{self, Source, SourceFile, has, truth};
use crate::support::source::Fetcher;

/// A definition and its place.
struct Found {
    file: SourceFile,
    position: usize,
    source: Source,
}

fn parse(line: &str) -> CallResult<Source> {
    Source::parse_line(line).filter(|_| !line.trim().contains('\n')).ok_or_else(|| {
        CallError::arguments(format!(
            "Name {line} is not valid. This must be the complete repo entry as seen in the sources file"
        ))
    })
}

fn find_all(view: &View, fits: impl Fn(&Source) -> bool) -> CallResult<Vec<Found>> {
    Ok(find_in(&SourceFile::all(view)?, fits))
}

fn find_in(files: &[SourceFile], fits: impl Fn(&Source) -> bool) -> Vec<Found> {
    let mut found = Vec::new();
    for file in files {
        for (position, source) in file.sources().filter(|(_, source)| fits(source)) {
            found.push(Found { file: file.clone(), position, source: source.clone() });
        }
    }
    found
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
    fn replacements(&self, updated: Source, wanted: &Source) -> Vec<Source> {
        let is_switched = self.source.disabled != updated.disabled;
        if !(self.file.has_stanzas() && is_switched && self.source.overlaps(wanted)) {
            return vec![updated];
        }
        let mut definitions = self.source.without(&Source { components: Vec::new(), ..wanted.clone() });
        let Source { types, uris, suites, .. } = wanted.clone();
        definitions.push(if definitions.is_empty() { updated } else { Source { types, uris, suites, ..updated } });
        definitions
    }

    fn is_equivalent(&self, other: &Source) -> bool {
        let canonical = |source: &Source| {
            let mut source = Source { comment: source.comment.trim().to_owned(), ..source.clone() };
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

    let named_file = path.as_deref().map(|path| SourceFile::read(view, path)).transpose()?;
    if let Some(file) = named_file.as_ref().filter(|file| file.is_ignored()) {
        return Err(CallError::arguments(format!(
            "apt would not read {}: its name must end in .list or .sources, and have only letters, digits and _-:.",
            file.path.display()
        )));
    }

    let mut files = SourceFile::all(view)?;
    files.extend(named_file.clone().filter(|file| files.iter().all(|known| known.path != file.path)));
    let candidates = find_in(&files, |source| source.overlaps(&wanted) || source.overlaps(&named));
    let rank = |found: &Found| (!found.is_equivalent(&found.updated(&wanted, &named)), found.source.disabled);
    let found = candidates.into_iter().min_by_key(rank);
    let source = found.as_ref().map_or_else(|| wanted.clone(), |found| found.updated(&wanted, &named));
    let mut target = match (named_file, &found) {
        (Some(file), _) => file,
        (None, Some(found)) => found.file.clone(),
        (None, None) => SourceFile::read(view, Path::new(apt_sources::MAIN_FILE))?,
    };
    let in_target = found.as_ref().filter(|found| found.file.path == target.path).map(|found| found.position);
    let has_strays = definition.clean_file
        && target.sources().any(|(position, other)| !other.disabled && Some(position) != in_target);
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
    let replacements = found.as_ref().map(|found| found.replacements(source, &wanted)).unwrap_or_default();
    let left = found.filter(|_| in_target.is_none()).map(|mut found| {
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
    let write: Step<()> = Box::new(move |host| Ok(add_ppa(host, &archive)?));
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
            file.sources().filter_map(|(position, source)| Some((position, remainder(source)?))).collect();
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
fn spell_out(Found { file, position, source }: &Found) -> Vec<(Source, Map)> {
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
                let line = if file.has_stanzas() { one.to_string() } else { file.line(*position) };
                description.update(&describe(source, &line));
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
