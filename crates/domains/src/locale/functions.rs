//! `locale.*`: the locales that are generated, and the system's default one.

use natron_engine::Context;
use natron_model::{CallError, CallResult, Registry, arguments};

use super::client::{self, Locale};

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

fn list_avail(context: &Context, _: ListAvail) -> CallResult<Vec<String>> {
    client::generated(&context.host)
}

fn avail(context: &Context, args: Avail) -> CallResult<bool> {
    Locale::parse(&args.locale).is_generated(&context.host)
}

fn get_locale(context: &Context, _: GetLocale) -> CallResult<String> {
    Ok(client::read_default(&context.host)?.unwrap_or_default())
}

fn set_locale(context: &Context, args: SetLocale) -> CallResult<bool> {
    Locale::named(&args.locale)?.make_default(&context.host).map(|()| true)
}

fn gen_locale(context: &Context, GenLocale { locale }: GenLocale) -> CallResult<bool> {
    let failed = |error| CallError::failed(format!("Failed to generate locale {locale}: {error}"));
    Locale::named(&locale)?.generate(&context.host).map(|()| true).map_err(failed)
}
