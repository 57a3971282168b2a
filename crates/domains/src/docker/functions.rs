//! The `docker.*` functions that are about the engine as a whole.

use natron_engine::{Context, fail};
use natron_model::{CallResult, Registry, Secrecy, arguments};
use natron_value::{Map, Value};

use super::client::{Document, Engine, Route};
use super::names::{Name, Reference};

pub fn register(registry: &mut Registry<Context>) {
    registry.add(version).add(info).add(inspect);
}

arguments! {
    /// Returns the versions of the container engine and of its API.
    #[nature(read_only)]
    struct Version for "docker.version" {}

    /// Returns what the container engine tells about itself and its host.
    #[nature(read_only, varies)]
    struct Info for "docker.info" {}

    /// Returns the details of the container, image, volume or network with a name, looking in that order.
    #[nature(read_only, varies, returns_secret(Secrecy::Possible))]
    struct Inspect for "docker.inspect" {
        /// Its name or ID.
        name: String,
    }
}

fn version(context: &Context, _: Version) -> CallResult<Map> {
    let mut version = Engine::for_function(context)?.get(Route::new("/version"))?.map()?;
    for field in ["Version", "ApiVersion"] {
        let text = version.text(field);
        let numeric = text.split(|letter: char| !letter.is_ascii_digit() && letter != '.').next().unwrap_or_default();
        let numbers: Value = numeric.split('.').map_while(|number| number.parse::<i64>().ok()).collect();
        version.insert(format!("{field}Info"), numbers);
    }
    Ok(version)
}

fn info(context: &Context, _: Info) -> CallResult<Map> {
    Engine::for_function(context)?.get(Route::new("/info"))?.map()
}

fn inspect(context: &Context, args: Inspect) -> CallResult<Map> {
    let engine = Engine::for_function(context)?;
    let name = Name::parse(&args.name).ok();
    if let Some(name) = &name
        && let Some(container) = engine.inspect_container(name)?
    {
        return Ok(container);
    }
    // The engine refuses to look for an image with capitals in its repository.
    let reference = Reference::new(&args.name)?;
    if !reference.parts().0.contains(char::is_uppercase)
        && let Some(image) = engine.inspect_image(&reference)?
    {
        return Ok(image);
    }
    if let Some(name) = &name {
        if let Some(volume) = engine.inspect_volume(name)? {
            return Ok(volume);
        }
        if let Some(network) = engine.inspect_network(name)? {
            return Ok(network);
        }
    }
    fail(format!("Error 404: No such image/container/volume/network: {}", args.name))
}

/// Gives `Created` of a listed container or image the two names that Salt has for it.
pub fn name_creation_time(listed: &mut Map) {
    let Some(seconds) = listed.remove("Created").and_then(|created| created.as_int()) else { return };
    listed.insert("Time_Created_Epoch", seconds);
    if let Ok(moment) = jiff::Timestamp::from_second(seconds) {
        let local = moment.to_zoned_datetime(natron_host::local_zone());
        listed.insert("Time_Created_Local", local.strftime("%Y-%m-%d %H:%M:%S %Z").to_string());
    }
}
