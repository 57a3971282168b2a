//! The `docker.*` functions for images.

use std::path::PathBuf;
use std::time::Duration;

use natron_engine::{Context, fail};
use natron_model::{CallResult, Registry, Rest, Returned, Unsupported, arguments};
use natron_value::{Map, Value};

use super::build::Recipe;
use super::tags_of;
use crate::docker::client::{Control, Document, Engine, no_such};
use crate::docker::functions::name_creation_time;
use crate::docker::names::Reference;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(images).add(list_tags).add(inspect).add(resolve_id).add(resolve_tag);
    registry.add(pull).add(build).add(load).add(tag).add(rmi);
}

arguments! {
    /// Returns the images by ID.
    #[nature(read_only, varies)]
    struct Images for "docker.images" {
        /// Whether to add each one's details, as `Info`.
        verbose: bool = false,
        /// Whether to include those without a tag.
        all: bool = false,
    }

    /// Lists the tags of all images.
    #[nature(read_only, varies)]
    struct ListTags for "docker.list_tags" {}

    /// Returns the details of an image.
    #[nature(read_only, varies)]
    struct Inspect for "docker.inspect_image" {
        /// The image.
        name: Reference,
    }

    /// Returns an image's ID, or `False` if it is not there.
    #[nature(read_only, varies)]
    struct ResolveId for "docker.resolve_image_id" {
        /// The image.
        name: Reference,
    }

    /// Returns an image's first tag or else its ID, or `False` if it is not there.
    #[nature(read_only, varies)]
    struct ResolveTag for "docker.resolve_tag" {
        /// The image.
        name: Reference,
        /// Whether to return a list of all its tags.
        all: bool = false,
    }

    /// Pulls an image from its registry.
    struct Pull for "docker.pull" {
        /// The image.
        image: Reference,
        /// Has no effect: the engine's own configuration says which registries are insecure.
        _insecure_registry: Option<Value>,
        _api_response: Unsupported,
        /// How many seconds the engine may stay silent.
        client_timeout: Duration = 60,
    }

    /// Builds an image from a Dockerfile.
    #[secret(buildargs)]
    pub struct Build for "docker.build" {
        /// The folder to build from, or a URL that the engine fetches.
        path: String,
        /// The repository to give the image.
        repository: Option<String>,
        /// The tag to give it.
        tag: Option<String>,
        /// Whether the results of earlier builds may be used.
        cache: bool = true,
        /// Whether to remove the containers of its steps.
        rm: bool = true,
        _api_response: Unsupported,
        _fileobj: Unsupported,
        /// The Dockerfile, relative to `path`.
        dockerfile: Option<PathBuf>,
        /// The values of its `ARG` lines.
        buildargs: Option<Map>,
    }

    /// Loads an archive that `docker save` made.
    struct Load for "docker.load" {
        /// Its path or URL.
        path: String,
        /// The repository to give the image.
        repository: Option<String>,
        /// The tag to give it.
        tag: Option<String>,
    }

    /// Gives an image a further name.
    struct Tag for "docker.tag" {
        /// The image.
        name: Reference,
        /// The new repository.
        repository: String,
        /// The new tag.
        tag: String = "latest",
        /// Has no effect: the engine always moves a tag that exists.
        _force: Option<Value>,
    }

    /// Removes tags, and each image with its last one.
    struct Rmi for "docker.rmi" {
        /// The images.
        names: Rest<Reference>,
        /// Whether to remove an image that a container uses.
        force: bool = false,
        /// Whether to remove its parents too, if they have no tag.
        prune: bool = true,
    }
}

fn images(context: &Context, args: Images) -> CallResult<Map> {
    let engine = Engine::for_function(context)?;
    let mut images = Map::new();
    for mut image in engine.images(args.all)? {
        if !args.all && tags_of(&image).is_empty() {
            continue;
        }
        let id = image.remove("Id").unwrap_or_default();
        name_creation_time(&mut image);
        if args.verbose {
            image.insert("Info", engine.inspect_image(&Reference::new(&id.to_string())?)?.map(with_readable_sizes));
        }
        images.insert(id, with_readable_sizes(image));
    }
    Ok(images)
}

fn with_readable_sizes(mut image: Map) -> Map {
    for field in ["Size", "VirtualSize"] {
        if let Some(bytes) = image.field(field).as_int() {
            image.insert(format!("{field}_Human"), readable_size(bytes));
        }
    }
    image
}

fn readable_size(bytes: i64) -> String {
    let units = [("PiB", 50), ("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10)];
    match units.into_iter().find(|(_, bits)| bytes >= 1 << bits) {
        Some((unit, bits)) => format!("{:.1} {unit}", bytes as f64 / 2f64.powi(bits)),
        None => format!("{bytes} bytes"),
    }
}

fn list_tags(context: &Context, _: ListTags) -> CallResult<Value> {
    Ok(Engine::for_function(context)?.inventory()?.tags.into_iter().collect())
}

fn inspect(context: &Context, args: Inspect) -> CallResult<Map> {
    let image = Engine::for_function(context)?.inspect_image(&args.name)?;
    image.map(with_readable_sizes).ok_or_else(|| no_such("image", &args.name))
}

fn resolve_id(context: &Context, args: ResolveId) -> CallResult<Value> {
    Ok(Engine::for_function(context)?.image_id(&args.name)?.map_or(Value::Bool(false), Value::from))
}

fn resolve_tag(context: &Context, args: ResolveTag) -> CallResult<Value> {
    let Some(image) = Engine::for_function(context)?.inspect_image(&args.name)? else { return Ok(false.into()) };
    let mut names = tags_of(&image);
    if names.is_empty() {
        names.push(image.text("Id"));
    }
    Ok(if args.all { names.into() } else { names.first().into() })
}

fn pull(context: &Context, args: Pull) -> CallResult<Map> {
    Control::for_function(context)?.pull(&args.image, args.client_timeout)
}

fn name_to_give(repository: Option<String>, tag: Option<String>) -> CallResult<Option<Reference>> {
    match (repository, tag) {
        (Some(repository), Some(tag)) => Reference::new(&format!("{repository}:{tag}")).map(Some),
        (None, None) => Ok(None),
        _ => fail("If tagging, both a repository and tag are required"),
    }
}

impl Build {
    pub fn recipe(&self) -> Recipe {
        Recipe {
            source: self.path.clone(),
            dockerfile: self.dockerfile.clone(),
            arguments: self.buildargs.clone().unwrap_or_default(),
            uses_cache: self.cache,
            cleans_up: self.rm,
        }
    }
}

fn build(context: &Context, args: Build) -> CallResult<Map> {
    let recipe = args.recipe();
    let tag_as = name_to_give(args.repository, args.tag)?;
    Control::for_function(context)?.build(&recipe, tag_as.as_ref())
}

fn load(context: &Context, args: Load) -> CallResult<Map> {
    let tag_as = name_to_give(args.repository, args.tag)?;
    let opts = context.minion.opts();
    Control::for_function(context)?.load(&args.path, opts.get_str("saltenv").unwrap_or("base"), tag_as.as_ref())
}

fn tag(context: &Context, args: Tag) -> CallResult<bool> {
    let new = Reference::new(&format!("{}:{}", args.repository, args.tag))?;
    Control::for_function(context)?.tag(&args.name, &new).map(|()| true)
}

fn rmi(context: &Context, args: Rmi) -> CallResult<Returned> {
    let report = Control::for_function(context)?.remove_images(&args.names.0, args.force, args.prune)?;
    Ok(Returned { retcode: i32::from(report.flag("Errors")), value: report.into() })
}
