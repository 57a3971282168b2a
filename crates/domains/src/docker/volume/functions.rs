//! The `docker.*` functions for volumes.

use natron_engine::Context;
use natron_model::{CallResult, Registry, Secrecy, arguments};
use natron_value::Map;

use super::DriverOptions;
use crate::docker::client::{Control, Engine, Route, no_such};
use crate::docker::names::Name;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(volumes).add(inspect).add(create).add(remove);
}

arguments! {
    /// Lists the volumes.
    #[nature(read_only, varies, returns_secret(Secrecy::Possible))]
    struct Volumes for "docker.volumes" {
        /// The engine's filters, such as `{dangling: true}`.
        filters: Option<Map>,
    }

    /// Returns the details of a volume.
    #[nature(read_only, varies, returns_secret(Secrecy::Possible))]
    struct Inspect for "docker.inspect_volume" {
        /// The volume.
        name: Name,
    }

    /// Creates a volume, and returns its details.
    #[secret(driver_opts)]
    struct Create for "docker.create_volume" {
        /// Its name.
        name: Name,
        /// Its driver.
        driver: Option<String>,
        /// The driver's options.
        driver_opts: Option<DriverOptions>,
    }

    /// Removes a volume with its data.
    struct Remove for "docker.remove_volume" {
        /// The volume.
        name: Name,
    }
}

fn volumes(context: &Context, args: Volumes) -> CallResult<Map> {
    let route = Route::new("/volumes").with_filters(&args.filters.unwrap_or_default());
    Engine::for_function(context)?.get(route)?.map()
}

fn inspect(context: &Context, args: Inspect) -> CallResult<Map> {
    Engine::for_function(context)?.inspect_volume(&args.name)?.ok_or_else(|| no_such("volume", &args.name))
}

fn create(context: &Context, args: Create) -> CallResult<Map> {
    let options = args.driver_opts.map(|options| options.0).unwrap_or_default();
    Control::for_function(context)?.create_volume(&args.name, args.driver.as_deref(), &options)
}

fn remove(context: &Context, args: Remove) -> CallResult<bool> {
    Control::for_function(context)?.remove_volume(&args.name).map(|()| true)
}
