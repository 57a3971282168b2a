//! Names of locales, `localedef`, and the files that list the locales and name the default one.

use natron_host::fs::{Attributes, lines};
use natron_host::{Host, View};
use natron_model::{CallError, CallResult};

use crate::service::is_booted;
use crate::support::fields::split_word;
use crate::support::text::TextFile;

const SUPPORTED: &str = "/usr/share/i18n/SUPPORTED";
const ALIASES: &str = "/usr/share/locale/locale.alias";
/// Debian's list of the locales to keep. Any other is dropped whenever the package `locales` is upgraded.
pub const LOCALE_GEN: &str = "/etc/locale.gen";
/// The mode of a file that has to be made.
pub const FILE_MODE: u32 = 0o644;

/// `language_TERRITORY.codeset@modifier charmap`, of which all but the language may be empty.
#[derive(Clone)]
pub struct Locale {
    /// All but the character map.
    pub name: String,
    /// Language and territory.
    base: String,
    codeset: String,
    modifier: String,
    charmap: String,
}

impl Locale {
    pub fn parse(text: &str) -> Locale {
        let (name, charmap) = split_word(text.trim());
        let (rest, modifier) = name.split_at(name.find('@').unwrap_or(name.len()));
        let (base, codeset) = rest.split_once('.').unwrap_or((rest, ""));
        Locale {
            name: name.into(),
            base: base.into(),
            codeset: codeset.into(),
            modifier: modifier.into(),
            charmap: charmap.into(),
        }
    }

    /// Refuses a name that is not safe to put in a file or a command.
    pub fn named(text: &str) -> CallResult<Locale> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_.@- ".contains(c);
        if !text.starts_with(|c: char| c.is_ascii_alphabetic()) || !text.chars().all(is_allowed) {
            return Err(CallError::failed(format!("'{}' is not the name of a locale", text.escape_debug())));
        }
        Ok(Locale::parse(text))
    }

    /// One spelling for names such as `en_US.UTF-8` and `en_US.utf8`, which are the same locale.
    pub fn canonical_name(&self) -> String {
        self.name.to_lowercase().replace('-', "")
    }

    fn is(&self, text: &str) -> bool {
        self.canonical_name() == Locale::parse(text).canonical_name()
    }

    pub fn is_generated(&self, view: &View) -> CallResult<bool> {
        Ok(generated(view)?.iter().any(|name| self.is(name)))
    }

    /// The file of definitions that it is compiled from.
    fn source(&self) -> String {
        format!("{}{}", self.base, self.modifier)
    }

    /// Its line for `locale.gen`: name and character map.
    pub fn listing(&self, view: &View) -> CallResult<String> {
        if let Some(line) = TextFile::read(view, SUPPORTED)?.text.lines().find(|line| self.is(line)) {
            return Ok(line.to_owned());
        }
        let source = format!("/usr/share/i18n/locales/{}", self.source());
        if !view.is_file(&source) {
            return Err(CallError::failed(format!("there is no definition in {source}")));
        }
        let charmap = if self.charmap.is_empty() { &self.codeset } else { &self.charmap };
        if charmap.is_empty() {
            return Err(CallError::failed(format!("it needs a character set, as in {}.UTF-8", self.base)));
        }
        Ok(format!("{} {}", self.name, charmap.to_uppercase().replace("UTF8", "UTF-8")))
    }

    /// Lists it in `locale.gen`, and compiles it.
    pub fn generate(&self, host: &Host) -> CallResult<()> {
        let file = TextFile::read(host, LOCALE_GEN)?;
        if let Some(text) = with_listing(&file, &self.listing(host)?) {
            file.write(host, &text, Attributes::KEEP)?;
        }
        self.compile(host)
    }

    pub fn compile(&self, host: &Host) -> CallResult<()> {
        let listing = self.listing(host)?;
        let (name, charmap) = split_word(&listing);
        let source = self.source();
        let mut arguments = vec!["-c", "-i", &source, "-f", charmap];
        if host.exists(ALIASES) {
            arguments.extend(["-A", ALIASES]);
        }
        arguments.push(name);
        let output = host.run_tool("localedef", &arguments);
        // Mere warnings give a failing exit code too, so the result decides.
        if self.is_generated(host)? {
            return Ok(());
        }
        output?;
        Err(CallError::failed("'locale -a' does not list it"))
    }

    pub fn make_default(&self, host: &Host) -> CallResult<()> {
        // `localectl` tells systemd too. Some distributions forbid it, which leaves the file to edit.
        if is_booted(host)
            && let Err(error) = host.run_tool("localectl", &["set-locale", &format!("LANG={}", self.name)])
        {
            tracing::debug!("{error}");
        }
        let file = TextFile::read(host, settings_path(host))?;
        if default_in(&file).as_ref() == Some(&self.name) {
            return Ok(());
        }
        file.write(host, &self.as_default_in(&file), Attributes::mode(FILE_MODE))
    }

    /// The text of the settings file with this locale as the default.
    pub fn as_default_in(&self, file: &TextFile) -> String {
        with_line(file, |line| line.starts_with("LANG="), &format!("LANG=\"{}\"", self.name))
    }
}

/// The text of `locale.gen` with a locale's line switched on. `None` if it is on already, or there is no such file.
pub fn with_listing(file: &TextFile, listing: &str) -> Option<String> {
    let is_it = |line: &str| line.trim_start_matches(['#', ' ']).trim_end() == listing;
    Some(with_line(file, is_it, listing)).filter(|text| file.exists && *text != file.text)
}

/// Replaces the matching lines of a file, or else adds the line.
fn with_line(file: &TextFile, is_it: impl Fn(&str) -> bool, new: &str) -> String {
    let mut lines = file.lines();
    let mut is_there = false;
    for line in lines.iter_mut().filter(|line| is_it(lines::content(line))) {
        is_there = true;
        if lines::content(line) != new {
            new.clone_into(line);
        }
    }
    if !is_there {
        lines.push(new.to_owned());
    }
    file.join(&lines)
}

pub fn generated(view: &View) -> CallResult<Vec<String>> {
    Ok(view.query_tool("locale", &["-a"])?.lines().map(str::to_owned).collect())
}

/// The file that names the default locale.
pub fn settings_path(view: &View) -> &'static str {
    if view.exists("/etc/debian_version") { "/etc/default/locale" } else { "/etc/locale.conf" }
}

pub fn default_in(settings: &TextFile) -> Option<String> {
    let value = settings.text.lines().rev().find_map(|line| line.strip_prefix("LANG="))?;
    Some(value.trim().trim_matches(['"', '\'']).to_owned())
}

pub fn read_default(view: &View) -> CallResult<Option<String>> {
    Ok(default_in(&TextFile::read(view, settings_path(view))?))
}
