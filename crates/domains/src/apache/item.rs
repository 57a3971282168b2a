//! A file in one of Apache's `*-available` folders, and the link that enables it.

use std::path::{Path, PathBuf};

use natron_engine::fail;
use natron_host::Host;
use natron_model::CallResult;
use natron_value::Value;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Module,
    Site,
    Conf,
}

impl Kind {
    pub fn noun(self) -> &'static str {
        match self {
            Kind::Module => "module",
            Kind::Site => "site",
            Kind::Conf => "conf",
        }
    }

    pub fn program(self, enables: bool) -> String {
        let object = if self == Kind::Module { "mod" } else { self.noun() };
        format!("a2{}{object}", if enables { "en" } else { "dis" })
    }

    /// `ending` is `available` or `enabled`.
    pub fn folder(self, ending: &str) -> PathBuf {
        let start = match self {
            Kind::Module => "mods",
            Kind::Site => "sites",
            Kind::Conf => "conf",
        };
        format!("/etc/apache2/{start}-{ending}").into()
    }

    pub fn suffix(self) -> &'static str {
        if self == Kind::Module { ".load" } else { ".conf" }
    }
}

#[derive(Clone, PartialEq)]
pub struct Item {
    pub kind: Kind,
    /// Without the file's suffix.
    pub name: String,
}

impl Item {
    /// The tools take a name for a pattern, so one that could match other files is refused.
    pub fn new(kind: Kind, written: &str) -> CallResult<Item> {
        let name = written.strip_suffix(kind.suffix()).or_else(|| written.strip_suffix(".conf")).unwrap_or(written);
        let is_special = |c: char| c.is_whitespace() || c.is_control() || "/*?[]{}\\'\"".contains(c);
        if name.is_empty() || name.starts_with('-') || name.contains(is_special) {
            return fail(format!("{} is not the name of one Apache {}", Value::from(written).repr(), kind.noun()));
        }
        Ok(Item { kind, name: name.to_owned() })
    }

    pub fn module(name: &str) -> Item {
        Item { kind: Kind::Module, name: name.to_owned() }
    }

    /// The site `default` is Debian's `000-default`, unless there is one of that very name.
    pub fn or_alias(self, exists: impl Fn(&Path) -> CallResult<bool>) -> CallResult<Item> {
        let is_alias = self.kind == Kind::Site && self.name == "default" && !exists(&self.file())?;
        Ok(if is_alias { Item { name: "000-default".to_owned(), ..self } } else { self })
    }

    pub fn file(&self) -> PathBuf {
        self.kind.folder("available").join(format!("{}{}", self.name, self.kind.suffix()))
    }

    pub fn link(&self) -> PathBuf {
        self.kind.folder("enabled").join(format!("{}{}", self.name, self.kind.suffix()))
    }

    /// Debian's tool disables these modules only if somebody types a confirmation.
    pub fn is_essential(&self) -> bool {
        const ESSENTIAL: &str = "alias auth_basic authn_file authz_host authz_user autoindex deflate dir env filter \
            logio mime negotiation setenvif unixd version watchdog";
        self.kind == Kind::Module && ESSENTIAL.split(' ').any(|name| name == self.name)
    }

    pub fn switch(&self, host: &Host, enables: bool) -> CallResult<()> {
        host.run_tool(&self.kind.program(enables), &["--quiet", &self.name])?;
        Ok(())
    }
}
