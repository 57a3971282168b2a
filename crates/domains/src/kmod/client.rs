//! The kernel's modules, the tools that load and unload them, and the file that lists those to load at boot.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use natron_engine::files::parent_of;
use natron_host::fs::Attributes;
use natron_host::{AtPath, Command, Host, View};
use natron_model::CallResult;

use crate::support::fields::{operand, said, split_word};
use crate::support::text::TextFile;

pub const FOLDER_MODE: u32 = 0o755;
pub const FILE_MODE: u32 = 0o644;

/// [Canonical](canonical) names.
pub type ModuleNames = BTreeSet<String>;

/// The name that the kernel lists for a module, or for a line that starts with one. It takes `-` and `_` for the same,
/// and lists the second.
pub fn canonical(module: &str) -> String {
    split_word(module.trim_start()).0.replace('-', "_")
}

fn folder() -> CallResult<PathBuf> {
    let kernel = nix::sys::utsname::uname().at("uname")?;
    Ok(Path::new("/lib/modules").join(kernel.release()))
}

fn module_in(path: &Path) -> Option<String> {
    let (name, _) = path.file_name()?.to_str()?.split_once(".ko")?;
    Some(canonical(name))
}

pub fn built_in(view: &View) -> CallResult<ModuleNames> {
    let list = TextFile::read(view, folder()?.join("modules.builtin"))?.text;
    Ok(list.lines().filter_map(|line| module_in(Path::new(line))).collect())
}

pub fn available(view: &View) -> CallResult<ModuleNames> {
    let folder = folder()?;
    let files = if view.is_dir(&folder) { view.walk(folder, usize::MAX)? } else { Vec::new() };
    Ok(files.iter().filter_map(|file| module_in(&file.path)).chain(built_in(view)?).collect())
}

/// The words of each loaded module's row: name, size, use count and users.
pub fn table(view: &View) -> CallResult<Vec<Vec<String>>> {
    let listing = view.query_tool("lsmod", &[])?;
    let words = |row: &str| row.split_whitespace().map(str::to_owned).collect();
    Ok(listing.lines().skip(1).map(words).collect())
}

pub fn loaded(view: &View) -> CallResult<ModuleNames> {
    Ok(table(view)?.into_iter().filter_map(|row| row.into_iter().next()).collect())
}

/// `module` may have parameters after it. Gives all modules that were loaded.
pub fn load(host: &Host, module: &str) -> CallResult<ModuleNames> {
    let module = operand("module", module.trim())?;
    let before = loaded(host)?;
    let words = module.split_whitespace().map(|word| operand("parameter", word)).collect::<CallResult<Vec<_>>>()?;
    said(host.run(&Command::tool("modprobe").args(words))?)?;
    Ok(&loaded(host)? - &before)
}

/// Gives all modules that were unloaded.
pub fn unload(host: &Host, module: &str) -> CallResult<ModuleNames> {
    let name = canonical(operand("module", module.trim())?);
    let before = loaded(host)?;
    if before.contains(&name) {
        said(host.run(&Command::tool("rmmod").arg(&name))?)?;
    }
    Ok(&before - &loaded(host)?)
}

/// The file that lists the modules to load at boot.
pub struct BootList(pub TextFile);

#[derive(Clone, Copy)]
pub enum BootListEdit {
    Add,
    CommentOut,
    Delete,
}

impl BootListEdit {
    pub fn removal(as_comment: bool) -> BootListEdit {
        if as_comment { BootListEdit::CommentOut } else { BootListEdit::Delete }
    }
}

impl BootList {
    pub fn path(view: &View) -> &'static str {
        if view.which("systemctl").is_some() { "/etc/modules-load.d/salt_managed.conf" } else { "/etc/modules" }
    }

    pub fn read(view: &View) -> CallResult<BootList> {
        TextFile::read(view, BootList::path(view)).map(BootList)
    }

    pub fn modules(&self) -> ModuleNames {
        let names = self.0.text.lines().map(canonical);
        names.filter(|name| !name.is_empty() && !name.starts_with(['#', ';'])).collect()
    }

    /// The file's text after an edit, or `None` if that has nothing to do.
    pub fn text_with(&self, module: &str, edit: BootListEdit) -> Option<String> {
        let module = module.trim();
        let name = canonical(module);
        let mut lines = self.0.lines();
        match (edit, self.modules().contains(&name)) {
            (BootListEdit::Add, false) => {
                match lines.iter_mut().find(|line| line.trim_start_matches('#').trim() == module) {
                    Some(commented) => *commented = module.to_owned(),
                    None => lines.push(module.to_owned()),
                }
            }
            (BootListEdit::CommentOut, true) => {
                for line in lines.iter_mut().filter(|line| canonical(line) == name) {
                    line.insert(0, '#');
                }
            }
            (BootListEdit::Delete, true) => lines.retain(|line| canonical(line) != name),
            _ => return None,
        }
        Some(self.0.join(&lines))
    }

    /// Makes an edit, and tells whether it had anything to do.
    pub fn save_with(&self, host: &Host, module: &str, edit: BootListEdit) -> CallResult<bool> {
        let Some(text) = self.text_with(module, edit) else { return Ok(false) };
        host.make_dirs(parent_of(&self.0.path), Attributes::mode(FOLDER_MODE))?;
        self.0.write(host, &text, Attributes::mode(FILE_MODE))?;
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_boot_list_is_edited_by_canonical_names() {
        let list = BootList(TextFile::holding(b"#dummy\nnf-nat opt=1\n"));
        assert_eq!(list.text_with("nf_nat", BootListEdit::Add), None);
        assert_eq!(list.text_with("dummy", BootListEdit::Delete), None);
        assert_eq!(list.text_with("dummy", BootListEdit::Add).unwrap(), "dummy\nnf-nat opt=1\n");
        assert_eq!(list.text_with("nf_nat", BootListEdit::CommentOut).unwrap(), "#dummy\n#nf-nat opt=1\n");
        assert_eq!(list.text_with("nf_nat", BootListEdit::Delete).unwrap(), "#dummy\n");
    }
}
