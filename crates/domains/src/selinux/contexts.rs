//! The contexts that the policy has for paths.

use std::path::PathBuf;
use std::sync::Arc;

use natron_engine::{
    Action, Actor, Context, Library, Observer, Outcome, Planned, Proposal, Resource, Resources, Simulator,
};
use natron_host::View;
use natron_model::{CallResult, FromArgument, MinionView, ResourceId, Undo, arguments};
use natron_value::{Map, Value, map};

use super::{context_to_map, current, returned, semanage};

pub fn register(library: &mut Library) {
    library.functions.add(fcontext_get_policy).add(fcontext_add_policy).add(fcontext_delete_policy);
    library.functions.add(filetype_id_to_string);
    library.add(present).add(absent);
}

arguments! {
    /// Sets the context that the policy has for some paths. `fcontext_policy_applied` then labels them.
    struct Present for "selinux.fcontext_policy_present" {
        /// The regular expression for the paths.
        name: String,
        /// The type.
        sel_type: String,
        /// The kind of file: `a` for all, or one of `f d c b s l p`.
        filetype: FileType = "a",
        /// The SELinux user.
        sel_user: Option<String>,
        /// The level or range.
        sel_level: Option<String>,
    }

    /// Removes the local context for some paths.
    struct Absent for "selinux.fcontext_policy_absent" {
        /// The regular expression for the paths.
        name: String,
        /// The kind of file: `a` for all, or one of `f d c b s l p`.
        filetype: FileType = "a",
        /// The type.
        sel_type: Option<String>,
        /// The SELinux user.
        sel_user: Option<String>,
        /// The level or range.
        sel_level: Option<String>,
    }

    /// Returns the context that the policy has for an expression, if it has the given parts.
    #[nature(read_only, needs_program("semanage"))]
    struct GetPolicy for "selinux.fcontext_get_policy" {
        /// The regular expression for the paths.
        name: String,
        /// The kind of file. Without one, any.
        filetype: Option<FileType>,
        /// The type.
        sel_type: Option<String>,
        /// The SELinux user.
        sel_user: Option<String>,
        /// The level or range.
        sel_level: Option<String>,
    }

    /// Sets the context for an expression.
    #[nature(needs_program("semanage"))]
    struct AddPolicy for "selinux.fcontext_add_policy" {
        /// The regular expression for the paths.
        name: String,
        /// The kind of file: `a` for all, or one of `f d c b s l p`.
        filetype: FileType = "a",
        /// The type.
        sel_type: Option<String>,
        /// The SELinux user.
        sel_user: Option<String>,
        /// The level or range.
        sel_level: Option<String>,
    }

    /// Removes the local context for an expression.
    #[nature(needs_program("semanage"))]
    struct DeletePolicy for "selinux.fcontext_delete_policy" {
        /// The regular expression for the paths.
        name: String,
        /// The kind of file: `a` for all, or one of `f d c b s l p`.
        filetype: FileType = "a",
        /// Has no effect.
        _sel_type: Option<String>,
        /// Has no effect.
        _sel_user: Option<String>,
        /// Has no effect.
        _sel_level: Option<String>,
    }

    /// Returns semanage's words for a kind of file.
    #[nature(read_only, needs_program("semanage"))]
    struct FiletypeIdToString for "selinux.filetype_id_to_string" {
        /// The kind of file: `a` for all, or one of `f d c b s l p`.
        filetype: FileType = "a",
    }
}

/// What a dry run has passed over that bears on the labels of files.
#[derive(Default)]
pub struct ChangedPatterns {
    /// The expressions whose context would differ.
    pub patterns: Vec<String>,
    /// The paths that would have been labelled since, and whether with all below them.
    pub relabelled: Vec<(PathBuf, bool)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct FileType {
    code: &'static str,
    description: &'static str,
}

fn file_types() -> impl Iterator<Item = FileType> {
    let types = [
        ("a", "all files"),
        ("f", "regular file"),
        ("d", "directory"),
        ("c", "character device"),
        ("b", "block device"),
        ("s", "socket"),
        ("l", "symbolic link"),
        ("p", "named pipe"),
    ];
    types.into_iter().map(|(code, description)| FileType { code, description })
}

impl FromArgument for FileType {
    const EXPECTS: &'static str = "one of a, f, d, c, b, s, l, p";

    fn from_value(value: Value) -> Result<FileType, String> {
        file_types().find(|kind| value.as_str() == Some(kind.code)).ok_or(format!("must be {}", FileType::EXPECTS))
    }
}

/// An expression and a kind of file. The policy has at most one context for them.
#[derive(Clone, Debug, PartialEq)]
struct FileSpec {
    pattern: String,
    kind: FileType,
}

/// Local entries come after the distribution's, and win over them.
fn parse(listing: &str) -> Vec<(FileSpec, String)> {
    let entry = |line: &str| {
        let (pattern, rest) = line.split_once(' ')?;
        let with_context = |kind: FileType| Some((kind, rest.trim().strip_prefix(kind.description)?));
        let (kind, context) = file_types().find_map(with_context)?;
        Some((FileSpec { pattern: pattern.to_owned(), kind }, context.trim().to_owned()))
    };
    listing.lines().filter_map(entry).collect()
}

fn list(view: &View) -> CallResult<Arc<Vec<(FileSpec, String)>>> {
    Ok(view.cached(|| view.query_tool("semanage", &["fcontext", "--list", "--noheading"]).map(|text| parse(&text)))?)
}

impl FileSpec {
    fn described(&self, parts: &Map) -> Map {
        let mut described = map! { "filespec" => &self.pattern, "filetype" => self.kind.description };
        described.update(parts);
        described
    }

    fn arguments(&self, verb: &str, parts: &Map) -> Vec<String> {
        let mut arguments = vec!["fcontext".to_owned(), format!("--{verb}"), format!("--ftype={}", self.kind.code)];
        for (part, option) in [("sel_type", "type"), ("sel_user", "seuser"), ("sel_level", "range")] {
            arguments.extend(parts.get(part).map(|value| format!("--{option}={value}")));
        }
        arguments.extend(["--".to_owned(), self.pattern.clone()]);
        arguments
    }
}

impl Resource for FileSpec {
    /// The parts of its context.
    type State = Map;

    fn id(&self) -> ResourceId {
        ResourceId::new("selinux_file_context", &self.pattern).within(self.kind.description)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Map>> {
        Ok(list(view)?.iter().rfind(|(spec, _)| spec == self).map(|(_, context)| parts_of(context)))
    }

    fn describe(_: &View, parts: &Map) -> Map {
        parts.clone()
    }
}

/// The type `<<none>>`, which has files left as they are, is listed in place of a whole context.
fn parts_of(context: &str) -> Map {
    if context.contains(':') {
        context_to_map(context)
    } else {
        map! { "sel_type" => context.to_lowercase() }
    }
}

/// The parts of a context that were given.
fn given(sel_type: Option<String>, sel_user: Option<String>, sel_level: Option<String>) -> Map {
    let parts = [("sel_type", sel_type), ("sel_user", sel_user), ("sel_level", sel_level)];
    parts.into_iter().filter_map(|(part, value)| Some((part, value?))).collect()
}

fn has_all(parts: &Map, wanted: &Map) -> bool {
    wanted.iter().all(|(part, value)| parts.get(part) == Some(value))
}

struct SetContext {
    spec: FileSpec,
    /// `add`, `modify` or `delete`.
    verb: &'static str,
    /// It is empty for a removal.
    parts: Map,
}

impl Action for SetContext {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(self.spec.clone())
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("an entry that is put back comes last, and so wins over others that match the same paths")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        match self.parts.is_empty() {
            true => simulator.remove(&self.spec),
            false => simulator.set(&self.spec, self.parts.clone()),
        }
        simulator.state.scratch(|changed: &mut ChangedPatterns| {
            changed.patterns.push(self.spec.pattern.clone());
            changed.relabelled.clear();
        });
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        semanage(actor.host, &self.spec.arguments(self.verb, &self.parts))?.checked()?;
        Ok(())
    }
}

fn changing<'a>(action: SetContext, old: Map, new: Map) -> Proposal<'a> {
    let changes = map! { "old" => old, "new" => new };
    Proposal::new(Outcome::pending("", changes.clone()), Outcome::changed("", changes)).then(action)
}

fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let Present { name, sel_type, filetype, .. } = args;
    let spec = FileSpec { pattern: name.clone(), kind: filetype };
    let wanted = given(Some(sel_type.clone()), args.sel_user, args.sel_level);
    let proposal = state.propose(|state| {
        let setting = |verb| SetContext { spec: spec.clone(), verb, parts: wanted.clone() };
        Ok(match current(state, "semanage", &spec)? {
            Some(parts) if has_all(&parts, &wanted) => Proposal::nothing(format!(
                "SELinux policy for \"{name}\" already present with specified filetype \"{}\" \
                 and sel_type \"{sel_type}\".",
                filetype.description
            )),
            Some(mut parts) => {
                parts.retain(|part, _| wanted.contains_key(part));
                changing(setting("modify"), map! { &name => parts }, map! { &name => wanted.clone() })
            }
            None => {
                let new = map! { "filetype" => filetype.description, "sel_type" => &sel_type };
                changing(setting("add"), Map::new(), map! { &name => new })
            }
        })
    });
    Ok(proposal.about(&spec))
}

fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let Absent { name, filetype, .. } = args;
    let spec = FileSpec { pattern: name.clone(), kind: filetype };
    let sel_type = Value::from(args.sel_type.clone());
    let unwanted = given(args.sel_type, args.sel_user, args.sel_level);
    let proposal = state.propose(|state| {
        let Some(parts) = current(state, "semanage", &spec)?.filter(|parts| has_all(parts, &unwanted)) else {
            return Ok(Proposal::nothing(format!(
                "SELinux policy for \"{name}\" already absent with specified filetype \"{}\" \
                 and sel_type \"{sel_type}\".",
                filetype.code
            )));
        };
        let removal = SetContext { spec: spec.clone(), verb: "delete", parts: Map::new() };
        Ok(changing(removal, map! { &name => spec.described(&parts) }, Map::new()))
    });
    Ok(proposal.about(&spec))
}

fn fcontext_get_policy(context: &Context, args: GetPolicy) -> CallResult<Option<Map>> {
    let wanted = given(args.sel_type, args.sel_user, args.sel_level);
    let is_meant = |spec: &FileSpec| spec.pattern == args.name && args.filetype.is_none_or(|kind| kind == spec.kind);
    let entries = list(&context.host)?;
    let mut described =
        entries.iter().filter(|(spec, _)| is_meant(spec)).map(|(spec, text)| spec.described(&parts_of(text)));
    Ok(described.rfind(|parts| has_all(parts, &wanted)))
}

fn fcontext_add_policy(context: &Context, args: AddPolicy) -> CallResult {
    let spec = FileSpec { pattern: args.name, kind: args.filetype };
    let verb = if spec.read(&context.host, context.minion_view())?.is_some() { "modify" } else { "add" };
    let parts = given(args.sel_type, args.sel_user, args.sel_level);
    Ok(returned(&semanage(&context.host, &spec.arguments(verb, &parts))?))
}

fn fcontext_delete_policy(context: &Context, args: DeletePolicy) -> CallResult {
    let spec = FileSpec { pattern: args.name, kind: args.filetype };
    Ok(returned(&semanage(&context.host, &spec.arguments("delete", &Map::new()))?))
}

fn filetype_id_to_string(_: &Context, args: FiletypeIdToString) -> CallResult<&'static str> {
    Ok(args.filetype.description)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_listing() {
        let listing = "/srv/www(/.*)?      all files          system_u:object_r:www_t:s0:c1 \n\
            /proc               directory          <<None>>\n\nSELinux Local fcontext Equivalence \n\n/a = /b\n";
        let entries = parse(listing);
        assert_eq!(entries.len(), 2);
        assert_eq!((entries[0].0.pattern.as_str(), entries[1].0.kind.code), ("/srv/www(/.*)?", "d"));
        assert!(has_all(&parts_of(&entries[0].1), &given(Some("www_t".into()), None, Some("s0:c1".into()))));
        assert_eq!(parts_of(&entries[1].1), map! { "sel_type" => "<<none>>" });
    }
}
