//! The locales that are generated, and the system's default one.

use natron_engine::{Library, Observer, Outcome, Plan, Planned};
use natron_model::{CallError, arguments};
use natron_value::{Map, map};

use super::functions::Locale;

pub fn register(library: &mut Library) {
    library.add(present).add(system);
}

arguments! {
    /// Generates a locale.
    #[nature(strict_arguments)]
    struct Present for "locale.present" {
        /// The locale, with or without its character map: `en_US.UTF-8 UTF-8`.
        name: String,
    }

    /// Sets the system's default locale.
    #[nature(strict_arguments)]
    struct System for "locale.system" {
        /// The locale, such as `en_US.UTF-8`.
        name: String,
    }
}

fn present(state: Observer<'_>, Present { name }: Present) -> Planned<'_> {
    let locale = Locale::named(&name)?;
    if locale.is_generated(state.view)? {
        return Ok(Plan::nothing(format!("Locale {name} is already present")));
    }
    let failure = format!("Failed to generate locale {name}");
    let obstacle = locale.recipe(state.view).err().map(|error| format!("{failure}: {error}"));
    let plan = Plan::change(format!("Locale {name} needs to be generated"), Map::new(), move |host| {
        Locale::named(&name)?.generate(host).map_err(|error| CallError::failed(format!("{failure}: {error}")))?;
        Ok(Outcome::changed(format!("Generated locale {name}"), map! { "locale" => name }))
    });
    Ok(plan.doomed_by(obstacle))
}

fn system(state: Observer<'_>, System { name }: System) -> Planned<'_> {
    if Locale::named(&name)?.is_default(state.view)? {
        return Ok(Plan::nothing(format!("System locale {name} already set")));
    }
    Ok(Plan::change(format!("System locale {name} needs to be set"), Map::new(), move |host| {
        Locale::named(&name)?.make_default(host)?;
        Ok(Outcome::changed(format!("Set system locale {name}"), map! { "locale" => name }))
    }))
}
