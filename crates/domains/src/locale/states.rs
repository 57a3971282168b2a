//! `locale.present` and `locale.system`.

use natron_engine::{Observer, Outcome, Planned, Proposal, fail};
use natron_host::fs::Attributes;
use natron_model::{CallResult, arguments};
use natron_value::{Map, map};

use super::actions::{CompileLocale, DefaultLocale, SetDefaultLocale};
use super::client::{LOCALE_GEN, Locale, default_in, settings_path, with_listing};
use crate::file::actions::EditFile;
use crate::file::current_text;

arguments! {
    /// Generates a locale.
    #[nature(strict_arguments)]
    pub struct Present for "locale.present" {
        /// The locale, with or without its character map: `en_US.UTF-8 UTF-8`.
        name: String,
    }

    /// Sets the system's default locale.
    #[nature(strict_arguments)]
    pub struct System for "locale.system" {
        /// The locale, such as `en_US.UTF-8`.
        name: String,
    }
}

pub fn present(state: Observer<'_>, Present { name }: Present) -> Planned<'_> {
    let locale = Locale::named(&name)?;
    let proposal = state.propose(|state| {
        if state.current(&locale)?.is_some() {
            return Ok(Proposal::nothing(format!("Locale {name} is already present")));
        }
        let failure = format!("Failed to generate locale {name}");
        let done = Outcome::changed(format!("Generated locale {name}"), map! { "locale" => &name });
        let mut proposal = Proposal::pending(format!("Locale {name} needs to be generated"), Map::new());
        proposal = match listing_edit(state, &locale) {
            Ok(edit) => proposal.then_all(edit),
            Err(error) => proposal.blocked_by(Some(format!("{failure}: {error}"))),
        };
        Ok(proposal.then(CompileLocale(locale.clone())).done_with(move |applied| match applied.check() {
            Ok(()) => Ok(done),
            Err(error) => fail(format!("{failure}: {error}")),
        }))
    });
    Ok(proposal.about(&locale))
}

/// The edit that lists a locale in `locale.gen`, if that needs one.
fn listing_edit(state: Observer<'_>, locale: &Locale) -> CallResult<Option<EditFile>> {
    let listing = locale.listing(state.view)?;
    let file = current_text(state, LOCALE_GEN)?;
    with_listing(&file, &listing).map(|text| EditFile::of(&file, text, Attributes::KEEP)).transpose()
}

pub fn system(state: Observer<'_>, System { name }: System) -> Planned<'_> {
    let locale = Locale::named(&name)?;
    let proposal = state.propose(|state| {
        let settings = current_text(state, settings_path(state.view))?;
        if default_in(&settings).as_ref() == Some(&locale.name) {
            return Ok(Proposal::nothing(format!("System locale {name} already set")));
        }
        Ok(Proposal::pending(format!("System locale {name} needs to be set"), Map::new())
            .then(SetDefaultLocale(locale.clone()))
            .done(Outcome::changed(format!("Set system locale {name}"), map! { "locale" => &name })))
    });
    Ok(proposal.about(&DefaultLocale))
}
