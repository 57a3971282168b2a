//! `locale.*`: the locales that are generated, and the system's default one.

use natron_engine::Context;
use natron_host::fs::{Attributes, lines};
use natron_host::{Host, View};
use natron_model::{CallError, CallResult, Registry, arguments};

use crate::service::systemd;
use crate::support::fields::split_word;
use crate::support::text::TextFile;

const SUPPORTED: &str = "/usr/share/i18n/SUPPORTED";
const WANTED: &str = "/etc/locale.gen";

pub fn register(registry: &mut Registry<Context>) {
    registry.add(list_avail).add(avail).add(get_locale).add(set_locale).add(gen_locale);
}

arguments! {
    /// The locales that are generated.
    #[nature(read_only)]
    struct ListAvail for "locale.list_avail" {}

    /// Whether a locale is generated.
    #[nature(read_only)]
    struct Avail for "locale.avail" {
        /// The locale, such as `en_US.UTF-8`.
        locale: String,
    }

    /// The system's default locale, or empty text.
    #[nature(read_only)]
    struct GetLocale for "locale.get_locale" {}

    /// Sets the system's default locale.
    struct SetLocale for "locale.set_locale" {
        /// The locale.
        locale: String,
    }

    /// Generates a locale.
    #[unsupported(verbose)]
    struct GenLocale for "locale.gen_locale" {
        /// The locale, with or without its character map: `en_US.UTF-8 UTF-8`.
        locale: String,
    }
}

/// `language_TERRITORY.codeset@modifier charmap`, of which all but the language may be empty.
pub struct Locale<'t> {
    name: &'t str,
    /// Language and territory.
    base: &'t str,
    codeset: &'t str,
    modifier: &'t str,
    charmap: &'t str,
}

impl<'t> Locale<'t> {
    fn parse(text: &'t str) -> Locale<'t> {
        let (name, charmap) = split_word(text.trim());
        let (rest, modifier) = name.split_at(name.find('@').unwrap_or(name.len()));
        let (base, codeset) = rest.split_once('.').unwrap_or((rest, ""));
        Locale { name, base, codeset, modifier, charmap }
    }

    pub fn named(text: &'t str) -> CallResult<Locale<'t>> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_.@- ".contains(c);
        if !text.starts_with(|c: char| c.is_ascii_alphabetic()) || !text.chars().all(is_allowed) {
            return Err(CallError::failed(format!("'{}' is not the name of a locale", text.escape_debug())));
        }
        Ok(Locale::parse(text))
    }

    /// `en_US.UTF-8` and `en_US.utf8` are one locale.
    fn is(&self, text: &str) -> bool {
        let key = |it: &Locale| [it.base, it.codeset, it.modifier].map(|part| part.to_lowercase().replace('-', ""));
        key(self) == key(&Locale::parse(text))
    }

    pub fn is_generated(&self, view: &View) -> CallResult<bool> {
        Ok(generated(view)?.iter().any(|name| self.is(name)))
    }

    /// The file of definitions that it is compiled from.
    fn source(&self) -> String {
        format!("{}{}", self.base, self.modifier)
    }

    /// Its line for `locale.gen`: name and character map.
    pub fn recipe(&self, view: &View) -> CallResult<String> {
        if let Some(line) = TextFile::read(view, SUPPORTED)?.text.lines().find(|line| self.is(line)) {
            return Ok(line.to_owned());
        }
        let source = format!("/usr/share/i18n/locales/{}", self.source());
        let charmap = [self.charmap, self.codeset].into_iter().find(|charmap| !charmap.is_empty());
        match charmap.map(|charmap| charmap.to_uppercase().replace("UTF8", "UTF-8")) {
            _ if !view.is_file(&source) => Err(CallError::failed(format!("there is no definition in {source}"))),
            Some(charmap) => Ok(format!("{} {charmap}", self.name)),
            None => Err(CallError::failed(format!("it needs a character set, as in {}.UTF-8", self.base))),
        }
    }

    pub fn generate(&self, host: &Host) -> CallResult<()> {
        let (recipe, wanted) = (self.recipe(host)?, TextFile::read(host, WANTED)?);
        // Debian's tool drops the locales that the file does not list whenever the package is upgraded.
        if wanted.exists {
            let is_it = |line: &str| line.trim_start_matches(['#', ' ']).trim_end() == recipe;
            put_line(host, &wanted, is_it, &recipe)?;
        }
        let (name, charmap) = split_word(&recipe);
        let aliases = ["-A", "/usr/share/locale/locale.alias"];
        let aliases = if host.exists(aliases[1]) { &aliases[..] } else { &[] };
        let output =
            host.run_tool("localedef", &[&["-c", "-i", &self.source(), "-f", charmap], aliases, &[name]].concat());
        // Mere warnings give a failing exit code too, so the result decides.
        match (self.is_generated(host)?, output) {
            (true, _) => Ok(()),
            (false, Err(error)) => Err(error.into()),
            (false, Ok(_)) => Err(CallError::failed("'locale -a' does not list it")),
        }
    }

    pub fn make_default(&self, host: &Host) -> CallResult<()> {
        let is_booted = systemd::is_booted(host);
        // It tells systemd too. Some distributions forbid it, which leaves the file to edit.
        if is_booted && let Err(error) = host.run_tool("localectl", &["set-locale", &format!("LANG={}", self.name)]) {
            tracing::debug!("{error}");
        }
        if self.is_default(host)? {
            return Ok(());
        }
        put_line(host, &settings(host)?, |line| line.starts_with("LANG="), &format!("LANG=\"{}\"", self.name))
    }

    pub fn is_default(&self, view: &View) -> CallResult<bool> {
        Ok(default(view)? == self.name)
    }
}

/// Replaces the matching lines of a file, or else adds the line.
fn put_line(host: &Host, file: &TextFile, is_it: impl Fn(&str) -> bool, new: &str) -> CallResult<()> {
    let mut lines = file.lines();
    let mut is_there = false;
    for line in lines.iter_mut().filter(|line| is_it(lines::content(line))) {
        is_there = true;
        if lines::content(line) != new {
            new.clone_into(line);
        }
    }
    lines.extend((!is_there).then(|| new.to_owned()));
    file.write(host, &file.join(&lines), Attributes::mode(0o644))
}

fn generated(view: &View) -> CallResult<Vec<String>> {
    Ok(view.query_tool("locale", &["-a"])?.lines().map(str::to_owned).collect())
}

fn settings(view: &View) -> CallResult<TextFile> {
    let is_debian = view.exists("/etc/debian_version");
    TextFile::read(view, if is_debian { "/etc/default/locale" } else { "/etc/locale.conf" })
}

fn default(view: &View) -> CallResult<String> {
    let file = settings(view)?;
    let value = file.text.lines().rev().find_map(|line| line.strip_prefix("LANG=")).unwrap_or_default();
    Ok(value.trim().trim_matches(['"', '\'']).to_owned())
}

fn list_avail(context: &Context, _: ListAvail) -> CallResult<Vec<String>> {
    generated(&context.host)
}

fn avail(context: &Context, args: Avail) -> CallResult<bool> {
    Locale::parse(&args.locale).is_generated(&context.host)
}

fn get_locale(context: &Context, _: GetLocale) -> CallResult<String> {
    default(&context.host)
}

fn set_locale(context: &Context, args: SetLocale) -> CallResult<bool> {
    Locale::named(&args.locale)?.make_default(&context.host).map(|()| true)
}

fn gen_locale(context: &Context, GenLocale { locale }: GenLocale) -> CallResult<bool> {
    let failed = |error| CallError::failed(format!("Failed to generate locale {locale}: {error}"));
    Locale::named(&locale)?.generate(&context.host).map(|()| true).map_err(failed)
}
