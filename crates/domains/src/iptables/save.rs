//! The file from which the rules are restored at boot.

use std::path::{Path, PathBuf};

use natron_engine::files::parent_of;
use natron_engine::{Action, Actor, Observer, Resources, Simulator, fail};
use natron_host::fs::{Attributes, Links};
use natron_host::{Host, View};
use natron_model::{CallError, CallResult, FromArgument, MinionView, Undo};
use natron_regex::{Flags, Regex};
use natron_value::{Map, Value};

use super::client::Family;
use super::ruleset::Ruleset;
use crate::file::actions::{MakeDirs, WriteFile};

/// A state's `save` argument.
pub enum Save {
    No,
    ToUsualFile,
    To(PathBuf),
}

impl FromArgument for Save {
    const EXPECTS: &'static str = "a boolean or an absolute path";

    fn from_value(value: Value) -> Result<Save, String> {
        match value.to_string().to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(Save::ToUsualFile),
            "false" | "no" | "off" | "0" | "" => Ok(Save::No),
            text if text.starts_with('/') => Ok(Save::To(value.to_string().into())),
            _ => Err("must be a boolean or an absolute path".to_owned()),
        }
    }
}

impl Save {
    pub fn action(self, minion: MinionView<'_>, family: Family) -> CallResult<Option<SaveRules>> {
        match self {
            Save::No => Ok(None),
            Save::ToUsualFile => SaveRules::new(minion, family, None).map(Some),
            Save::To(path) => SaveRules::new(minion, family, Some(path)).map(Some),
        }
    }
}

pub fn usual_file(minion: MinionView<'_>, family: Family) -> CallResult<PathBuf> {
    let grains = minion.grains();
    let os = grains.get_str("os").unwrap_or("this system");
    let [ipv4, ipv6] = match (grains.get_str("os_family").unwrap_or_default(), os) {
        ("Debian", _) => ["/etc/iptables/rules.v4", "/etc/iptables/rules.v6"],
        ("RedHat", _) => ["/etc/sysconfig/iptables", "/etc/sysconfig/ip6tables"],
        ("Arch" | "Void", _) => ["/etc/iptables/iptables.rules", "/etc/iptables/ip6tables.rules"],
        (_, "Gentoo") => ["/var/lib/iptables/rules-save", "/var/lib/ip6tables/rules-save"],
        (_, "Alpine") => ["/etc/iptables/rules-save", "/etc/iptables/rules6-save"],
        _ => return fail(format!("Saving iptables to file is not supported on {os}. Name the file to use")),
    };
    Ok(if family == Family::Ipv4 { ipv4 } else { ipv6 }.into())
}

/// Replaces a file with all of a family's rules.
#[derive(Clone, PartialEq)]
pub struct SaveRules {
    pub family: Family,
    pub path: PathBuf,
    /// Patterns for the lines to leave out, from the setting `iptables.save_filters`.
    filters: Vec<String>,
}

impl SaveRules {
    pub fn new(minion: MinionView<'_>, family: Family, path: Option<PathBuf>) -> CallResult<SaveRules> {
        let path = path.map_or_else(|| usual_file(minion, family), Ok)?;
        let setting = |source: Map| source.get("iptables.save_filters").cloned();
        let filters = match setting(minion.opts()).or_else(|| setting(minion.grains())) {
            Some(filters) => Some(filters),
            None => setting(minion.pillar()?),
        };
        let filters = filters.iter().flat_map(Value::one_or_many).filter(|filter| filter.is_truthy());
        let action = SaveRules { family, path, filters: filters.map(Value::to_string).collect() };
        // A bad pattern must fail the state before it changes a rule.
        action.filtered("")?;
        Ok(action)
    }

    fn filtered(&self, text: &str) -> CallResult<String> {
        let compile = |pattern: &String| {
            Regex::new(pattern, Flags::NONE)
                .map_err(|error| CallError::failed(format!("iptables.save_filters has a bad pattern: {error}")))
        };
        let filters = self.filters.iter().map(compile).collect::<CallResult<Vec<_>>>()?;
        let mut kept = String::new();
        'lines: for line in text.split_inclusive('\n') {
            for filter in &filters {
                if filter.is_found(line)? {
                    continue 'lines;
                }
            }
            kept.push_str(line);
        }
        Ok(kept)
    }

    /// Whether the file has other rules than the kernel.
    pub fn is_needed(&self, state: Observer<'_>) -> CallResult<bool> {
        let saved = state.disk().read_for_edit(&self.path)?.unwrap_or_default();
        let current = match state.simulated(&self.family).is_some() || state.awaits_program(self.family.program()) {
            true => self.family.current(state)?.to_text(),
            // The filters are written for the tool's own spelling.
            false => self.family.dump(state.view)?,
        };
        Ok(!Ruleset::parse(&self.filtered(&current)?).resembles(&Ruleset::parse(&String::from_utf8_lossy(&saved))))
    }

    /// Salt's words for a file that was written.
    pub fn report(&self) -> String {
        format!("Wrote 1 lines to \"{}\"", self.path.display())
    }

    pub fn run(&self, host: &Host) -> CallResult<()> {
        let text = self.filtered(&self.family.dump(host)?)?;
        host.make_dirs(parent_of(&self.path), Attributes::KEEP)?;
        Ok(host.write_file(&self.path, text.as_bytes(), Attributes::KEEP)?)
    }
}

fn writing(path: &Path, text: String) -> (MakeDirs, WriteFile) {
    let folder = MakeDirs { path: parent_of(path).to_owned(), attributes: Attributes::KEEP };
    let file =
        WriteFile { path: path.into(), content: text.into(), attributes: Attributes::KEEP, links: Links::Follow };
    (folder, file)
}

impl Action for SaveRules {
    type Output = ();

    /// The file actions that it applies keep the record.
    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn obstacle(&self, view: &View) -> Option<String> {
        view.is_dir(&self.path).then(|| format!("Cannot save the rules to {}: it is a folder", self.path.display()))
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let text = self.filtered(&self.family.current(simulator.state)?.to_text())?;
        let (folder, file) = writing(&self.path, text);
        folder.simulate(simulator)?;
        file.simulate(simulator)
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        let (folder, file) = writing(&self.path, self.filtered(&self.family.dump(actor.host)?)?);
        actor.apply(folder)?;
        actor.apply(file)
    }
}
