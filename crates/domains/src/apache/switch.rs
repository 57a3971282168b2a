//! Enabling and disabling, and working out beforehand which links Debian's tools will make or remove.

use std::path::{Path, PathBuf};

use natron_engine::files::PathResource;
use natron_engine::{Action, Actor, Observer, Resources, Simulator, fail};
use natron_host::View;
use natron_host::fs::{Attributes, Links};
use natron_model::{CallResult, Undo};

use super::item::{Item, Kind};

pub struct Switch {
    item: Item,
    enables: bool,
    /// Each link, with the file that it stands for.
    links: Vec<(PathBuf, PathBuf)>,
}

/// With a threaded MPM, `a2enmod cgi` enables `cgid` in its place.
fn as_enabled(state: Observer<'_>, item: &Item) -> CallResult<Item> {
    let is_replaced = *item == Item::module("cgi")
        && !state.disk().exists(&item.link())?
        && !state.disk().exists(&Item::module("mpm_prefork").link())?;
    Ok(if is_replaced { Item::module("cgid") } else { item.clone() })
}

/// A link that leads nowhere enables nothing, but still has to go if the item is to be disabled.
pub fn is_enabled(state: Observer<'_>, item: &Item, enables: bool) -> CallResult<bool> {
    match enables {
        true => state.disk().exists(&as_enabled(state, item)?.link()),
        false => Ok(state.disk().stat(&item.link(), Links::NoFollow)?.is_some()),
    }
}

/// The modules that a file's opening comments name, as in `# Depends: mime setenvif`.
fn declared(state: Observer<'_>, file: &Path, label: &str) -> CallResult<Vec<Item>> {
    let Some((content, _)) = state.disk().source(file)? else { return Ok(Vec::new()) };
    let text = String::from_utf8_lossy(&content.read(state.view)?).into_owned();
    let mut comments = text.lines().take_while(|line| line.trim().is_empty() || line.trim().starts_with('#'));
    let names = comments.find_map(|line| line.strip_prefix(&format!("# {label}:"))).unwrap_or_default();
    Ok(names.split_whitespace().map(Item::module).collect())
}

impl Switch {
    /// Gives the action, and the reason if the tool will refuse it.
    pub fn plan(state: Observer<'_>, item: Item, enables: bool) -> CallResult<(Switch, Option<String>)> {
        let mut switch = Switch { item: item.clone(), enables, links: Vec::new() };
        let obstacle = match enables {
            true => switch.plan_enabling(state, &as_enabled(state, &item)?)?,
            false => switch.plan_disabling(state, &item)?,
        };
        Ok((switch, obstacle))
    }

    fn add_links(&mut self, state: Observer<'_>, item: &Item) -> CallResult<()> {
        self.links.push((item.link(), item.file()));
        let settings = item.file().with_extension("conf");
        if item.kind == Kind::Module && state.disk().exists(&settings)? {
            self.links.push((item.link().with_extension("conf"), settings));
        }
        Ok(())
    }

    fn plan_enabling(&mut self, state: Observer<'_>, item: &Item) -> CallResult<Option<String>> {
        if self.links.iter().any(|(link, _)| *link == item.link()) {
            return Ok(None);
        }
        self.add_links(state, item)?;
        if !state.disk().exists(&item.file())? {
            return Ok(Some(format!("{} does not exist", item.file().display())));
        }
        for needed in declared(state, &item.file(), "Depends")? {
            let obstacle = match item.kind {
                _ if state.disk().exists(&needed.link())? => None,
                Kind::Module => self.plan_enabling(state, &needed)?,
                _ => Some(format!("it needs the module {}", needed.name)),
            };
            if obstacle.is_some() {
                return Ok(obstacle);
            }
        }
        for rival in declared(state, &item.file(), "Conflicts")? {
            if item.kind == Kind::Module && state.disk().exists(&rival.link())? {
                return Ok(Some(format!("it conflicts with the module {}", rival.name)));
            }
        }
        Ok(None)
    }

    fn plan_disabling(&mut self, state: Observer<'_>, item: &Item) -> CallResult<Option<String>> {
        self.add_links(state, item)?;
        if state.disk().stat(&item.link(), Links::NoFollow)?.is_some_and(|stat| !stat.is_symlink()) {
            return Ok(Some(format!("{} is not a symbolic link", item.link().display())));
        }
        if item.kind != Kind::Module {
            return Ok(None);
        }
        if item.is_essential() {
            return Ok(Some(format!("Debian deems it essential. `a2dismod --force {}` disables it", item.name)));
        }
        let folder = item.kind.folder("enabled");
        for (path, _) in state.disk().walk(&folder, 1)? {
            let file_name = path.file_name().unwrap_or_default().to_string_lossy();
            if let Some(other) = file_name.strip_suffix(".load").map(Item::module)
                && declared(state, &other.link(), "Depends")?.contains(item)
            {
                return Ok(Some(format!("the module {} depends on it", other.name)));
            }
        }
        Ok(None)
    }
}

impl Action for Switch {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        self.links.iter().map(|(link, _)| PathResource::new(link)).collect()
    }

    fn undo(&self) -> Undo {
        Undo::best_effort("Debian's tools also note that the choice was the administrator's, and upgrades respect that")
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        for (link, file) in &self.links {
            if self.enables {
                // The folder is missing if Apache has yet to be installed.
                simulator.make_dirs(&self.item.kind.folder("enabled"), Attributes::KEEP)?;
                simulator.symlink(link, file, Attributes::KEEP)?;
            } else {
                simulator.remove_path(link)?;
            }
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.item.switch(actor.host, self.enables)?;
        // The tools report success for some things that they did not do.
        match self.links.first() {
            Some((link, _)) if actor.host.exists(link) != self.enables => {
                fail(format!("{} is unchanged", link.display()))
            }
            _ => Ok(()),
        }
    }
}
