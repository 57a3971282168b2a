//! What Salt has, so that an error can tell a module that Natron lacks from a mistyped name.
//!
//! `list_names.py` makes `names.txt` from an installed Salt. The text is searched as it is, and only when a name was
//! not found.

use crate::{did_you_mean, nearest};

const NAMES: &str = include_str!("names.txt");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModuleKind {
    State,
    Function,
    Runner,
    Renderer,
    ExtPillar,
    Returner,
    Beacon,
}

impl ModuleKind {
    fn word(self) -> &'static str {
        match self {
            ModuleKind::State => "state",
            ModuleKind::Function => "function",
            ModuleKind::Runner => "runner",
            ModuleKind::Renderer => "renderer",
            ModuleKind::ExtPillar => "ext_pillar",
            ModuleKind::Returner => "returner",
            ModuleKind::Beacon => "beacon",
        }
    }

    /// Where a tree keeps its own modules of this kind.
    pub fn folder(self) -> &'static str {
        match self {
            ModuleKind::State => "_states",
            ModuleKind::Function => "_modules",
            ModuleKind::Runner => "_runners",
            ModuleKind::Renderer => "_renderers",
            ModuleKind::ExtPillar => "_pillar",
            ModuleKind::Returner => "_returners",
            ModuleKind::Beacon => "_beacons",
        }
    }

    /// The modules that drive Salt's own daemons, which `salt_python` therefore never offers.
    fn daemon_modules(self) -> &'static str {
        match self {
            ModuleKind::State => "beacon cloud salt salt_proxy saltutil schedule",
            ModuleKind::Function => {
                "beacons cloud event grains key mine minion publish salt_proxy saltcheck saltcloud saltutil schedule \
                 seed state"
            }
            ModuleKind::Runner => {
                "auth batch cache cluster doc event fileserver git_pillar jobs manage match mine net pillar pki \
                 reactor resource saltutil ssh state winrepo"
            }
            _ => "",
        }
    }

    /// Whether its names have the form `module.function`.
    pub fn has_functions(self) -> bool {
        matches!(self, ModuleKind::State | ModuleKind::Function | ModuleKind::Runner)
    }
}

/// Who ships a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    Salt,
    /// Salt, but the module works only with Salt's own daemons.
    SaltDaemons,
    /// The name of a package, such as `saltext-mysql`.
    Extension(&'static str),
    /// Salt 3007 had it, and no extension that is listed has taken it over.
    Removed,
}

impl Provider {
    /// Whether `salt_python` can bring the module, once that Python has it.
    pub fn is_within_reach(self) -> bool {
        matches!(self, Provider::Salt | Provider::Extension(_))
    }
}

/// One provider's part of a module.
#[derive(Clone, Copy, Debug)]
pub struct SaltModule {
    pub name: &'static str,
    pub provider: Provider,
    functions: &'static str,
}

impl SaltModule {
    /// Without the module's name. Those of a removed module are not known.
    pub fn functions(self) -> impl Iterator<Item = &'static str> {
        self.functions.split_whitespace()
    }

    fn parse(line: &'static str, kind: ModuleKind) -> Option<SaltModule> {
        let mut fields = line.strip_prefix(kind.word())?.strip_prefix(' ')?.splitn(3, ' ');
        let name = fields.next()?;
        let provider = match fields.next()? {
            "salt" if kind.daemon_modules().split(' ').any(|module| module == name) => Provider::SaltDaemons,
            "salt" => Provider::Salt,
            "removed" => Provider::Removed,
            package => Provider::Extension(package),
        };
        Some(SaltModule { name, provider, functions: fields.next().unwrap_or_default() })
    }
}

/// The modules of a kind that load on Linux, in order of their names.
pub fn modules(kind: ModuleKind) -> impl Iterator<Item = SaltModule> {
    NAMES.lines().filter_map(move |line| SaltModule::parse(line, kind))
}

/// Who has a function such as `rabbitmq_user.present`, or a module of a kind without functions, such as `mako`.
pub fn provider(kind: ModuleKind, name: &str) -> Option<Provider> {
    let (module, function) = if kind.has_functions() { name.split_once('.')? } else { (name, "") };
    let has_function = |part: &SaltModule| {
        !kind.has_functions() || part.provider == Provider::Removed || part.functions().any(|own| own == function)
    };
    modules(kind).filter(|part| part.name == module).find(has_function).map(|part| part.provider)
}

/// What to add to "not found": sentences with a leading space, or nothing. They say how to get what Natron lacks, or
/// suggest the name that was meant. `built_in` are the names that could have been found.
pub fn explain_missing<'a>(kind: ModuleKind, name: &str, built_in: impl IntoIterator<Item = &'a str>) -> String {
    let built_in: Vec<&str> = built_in.into_iter().collect();
    let suggestion = did_you_mean(name, built_in.iter().copied());
    match provider(kind, name) {
        // Any function counts as one of a removed module, so this may still be a slip for one that is built in.
        Some(Provider::Removed) if !suggestion.is_empty() => suggestion,
        Some(provider) => how_to_get(kind, provider),
        None if !suggestion.is_empty() => suggestion,
        None => suggest_from_salt(kind, name).unwrap_or_default(),
    }
}

fn suggest_from_salt(kind: ModuleKind, name: &str) -> Option<String> {
    let mut names = Vec::new();
    for module in modules(kind) {
        if kind.has_functions() {
            names.extend(module.functions().map(|function| format!("{}.{function}", module.name)));
        } else {
            names.push(module.name.to_owned());
        }
    }
    let near = nearest(name, names.iter().map(String::as_str))?;
    Some(format!(" Did you mean '{near}'?{}", how_to_get(kind, provider(kind, near)?)))
}

fn how_to_get(kind: ModuleKind, provider: Provider) -> String {
    let remedy = match provider {
        Provider::Salt => {
            "Salt has it: set `salt_python` to a Python that has Salt, and Natron runs it there.".to_owned()
        }
        Provider::SaltDaemons => "Salt's needs Salt's own daemons, so `salt_python` cannot bring it either.".to_owned(),
        Provider::Extension(package) => {
            format!("The extension {package} has it: set `salt_python` to a Python that has Salt and {package}.")
        }
        Provider::Removed => format!(
            "Salt dropped its module after 3007: copy that module's file into the tree's {}, and set `salt_python` \
             to a Python that has Salt.",
            kind.folder()
        ),
    };
    format!(" Natron does not have it built in. {remedy}")
}

#[cfg(test)]
mod tests {
    use super::ModuleKind::*;
    use super::*;

    #[test]
    fn knows_who_has_a_name() {
        assert_eq!(provider(State, "rabbitmq_user.present"), Some(Provider::Salt));
        assert_eq!(provider(Function, "apache.version"), Some(Provider::Salt));
        assert_eq!(provider(Function, "apache.a2enmod"), Some(Provider::Extension("saltext-apache")));
        assert_eq!(provider(State, "supervisord.running"), Some(Provider::Removed));
        assert_eq!(provider(State, "schedule.present"), Some(Provider::SaltDaemons));
        assert_eq!(provider(Renderer, "mako"), Some(Provider::Salt));
        assert_eq!(provider(Function, "rabbitmq_user.present"), None);
        assert_eq!(provider(State, "rabbitmq_user"), None);
    }

    #[test]
    fn tells_what_is_lacking_from_a_slip() {
        let explain = |name| explain_missing(State, name, ["cmd.wait", "gem.installed", "pkg.installed"]);
        assert_eq!(explain("pkg.instaled"), " Did you mean 'pkg.installed'?");
        assert_eq!(explain("gem.instaled"), " Did you mean 'gem.installed'?");
        assert_eq!(explain("site.deployed"), "");
        // This is one of Salt's, although it is near a name that is built in.
        assert!(explain("cmd.watch").starts_with(" Natron does not have it built in. Salt has it"));
        assert!(explain("acme.cert").contains("Salt and saltext-acme"));
        assert!(explain("rabbitmq_user.presnt").starts_with(" Did you mean 'rabbitmq_user.present'? Natron does not"));
    }
}
