//! `docker_image.present` and `docker_image.absent`.

use std::path::PathBuf;
use std::time::Duration;

use natron_engine::{Observer, Outcome, Planned, Proposal, Resource, fail};
use natron_host::http::redact;
use natron_model::{Arguments, CallResult, Keywords, arguments};
use natron_value::{Map, Value, map};

use super::actions::{BuildImage, LoadImage, PullImage, RemoveImages};
use super::build::Recipe;
use super::functions::Build;
use super::{Image, ImageState, in_use};
use crate::docker::client::Document;
use crate::docker::container::Status;
use crate::docker::input;
use crate::docker::names::{Reference, joined};
use crate::docker::scene::Scene;

arguments! {
    /// Makes sure that an image is there, by pulling, building or loading it.
    #[unsupported(sls, base, pillar, pillarenv)]
    #[nature(reads_tree_files(&["load"]))]
    pub struct Present for "docker_image.present" {
        /// The image.
        name: Reference,
        /// Its tag, unless the name has one.
        tag: Option<String>,
        /// The folder to build it from, or a URL that the engine fetches.
        build: Option<String>,
        /// An archive from `docker save` to load it from: a path or a URL.
        load: Option<String>,
        /// Whether to fetch it also if it is there.
        force: bool = false,
        /// Has no effect: the engine's own configuration says which registries are insecure.
        _insecure_registry: Option<Value>,
        /// How many seconds the engine may stay silent during a pull.
        client_timeout: Duration = 60,
        /// The Dockerfile, relative to `build`.
        dockerfile: Option<PathBuf>,
        /// Further arguments for a build: `buildargs`, `cache` and `rm`, as for `docker.build`.
        kwargs: Option<Value>,
    }

    /// Removes images.
    #[nature(strict_arguments)]
    pub struct Absent for "docker_image.absent" {
        /// The image, unless `images` is given.
        name: String,
        /// Several images.
        images: Option<Vec<Reference>>,
        /// Whether to remove an image that a container uses.
        force: bool = false,
    }

    /// Fetches the image anew.
    pub struct Watch for "docker_image.mod_watch" {
        /// Those of the state.
        arguments: Keywords,
    }
}

/// Where an image comes from.
enum Origin {
    Registry,
    Archive(String),
    Build(Recipe),
}

impl Origin {
    fn of(args: &Present) -> CallResult<Origin> {
        let source = match (&args.build, &args.load) {
            (Some(_), Some(_)) => return fail("Only one of 'build', 'load', or 'sls' is permitted."),
            (None, Some(archive)) => return Ok(Origin::Archive(archive.clone())),
            (None, None) => return Ok(Origin::Registry),
            (Some(source), None) => source.clone(),
        };
        let further = args.kwargs.as_ref().map(input::mapping).transpose();
        let mut further = further.or_else(|reason| fail(format!("The argument 'kwargs' is invalid: {reason}")))?;
        let further = further.get_or_insert_default();
        further.update(&map! { "path" => source, "dockerfile" => args.dockerfile.clone() });
        Ok(Origin::Build(Build::from_bound(Build::SIGNATURE.bind(&[], further)?)?.recipe()))
    }
}

pub fn present(state: Observer<'_>, args: Present) -> Planned<'_> {
    let origin = Origin::of(&args)?;
    let reference = match (&args.tag, &origin) {
        (Some(tag), _) if !tag.is_empty() => Reference::new(&format!("{}:{tag}", args.name))?,
        (_, Origin::Registry) => args.name.clone(),
        _ => return fail("The 'tag' argument is required if any one of 'build', 'load', or 'sls' is used."),
    };
    let proposal = Scene::of(state)?.propose(|scene| propose_present(scene, &reference, &origin, &args));
    Ok(proposal.about(&Image(reference.clone())))
}

fn propose_present<'a>(
    scene: Scene<'a>,
    reference: &Reference,
    origin: &Origin,
    args: &Present,
) -> CallResult<Proposal<'a>> {
    let image = reference.clone();
    if !args.force && scene.current(&Image(image.clone()))?.is_some() {
        return Ok(Proposal::nothing(format!("Image {image} already present")));
    }
    let verb = match origin {
        Origin::Registry => "pulled",
        Origin::Archive(_) => "loaded",
        Origin::Build(_) => "built",
    };
    let mut proposal = Proposal::pending(format!("Image {image} will be {verb}"), Map::new());
    let (fetch, doing) = match origin {
        Origin::Registry => {
            let pull = PullImage { image: image.clone(), patience: args.client_timeout };
            (proposal.push(pull), format!("pulling {image}"))
        }
        Origin::Archive(source) => {
            let load = LoadImage { image: image.clone(), source: source.clone() };
            (proposal.push(load), format!("loading {} as {image}", redact(source)))
        }
        Origin::Build(recipe) => {
            if let Some(dockerfile) = recipe.folder().map(|folder| folder.join(recipe.dockerfile()))
                && !scene.state.disk().exists(&dockerfile)?
            {
                proposal = proposal.expect_failure([format!("{} does not exist", dockerfile.display())]);
            }
            let build = BuildImage { image: image.clone(), recipe: recipe.clone() };
            (proposal.push(build), format!("building {} as {image}", redact(&recipe.source)))
        }
    };
    Ok(proposal.done_with(move |applied| {
        Ok(match applied.output(fetch) {
            Ok(fetched) if fetched.is_new => Outcome::changed(format!("Image '{image}' was {verb}"), fetched.report),
            Ok(_) => Outcome::unchanged(format!("Image '{image}' was {verb}, but there were no changes")),
            Err(error) => Outcome::failed(format!("Encountered error {doing}: {error}")),
        })
    }))
}

pub fn on_watch(state: Observer<'_>, args: Watch) -> Planned<'_> {
    match state.chunk.function.as_str() {
        "present" => {
            let args = Present::from_bound(Present::SIGNATURE.bind(&[], &args.arguments.0)?)?;
            present(state, Present { force: true, ..args })
        }
        other => fail(format!("watch requisite is not implemented for {other}")),
    }
}

pub fn absent(state: Observer<'_>, args: Absent) -> Planned<'_> {
    let targets = match args.images {
        Some(images) => images,
        None => vec![Reference::new(&args.name)?],
    };
    let proposal = Scene::of(state)?.propose(|scene| propose_absent(scene, &targets, args.force));
    Ok(proposal.about_all(targets.iter().map(|target| Image(target.clone()).id())))
}

fn propose_absent<'a>(scene: Scene<'a>, targets: &[Reference], force: bool) -> CallResult<Proposal<'a>> {
    let mut images = Vec::new();
    let mut obstacle = None;
    for target in targets {
        let Some(image) = scene.current(&Image(target.clone()))? else { continue };
        obstacle = obstacle.or(reason_to_keep(scene, target, &image, force)?);
        images.push(target.clone());
    }
    let names = joined(images.iter().map(Reference::full));
    let (preview, done) = match (images.len(), targets) {
        (0, [target]) => return Ok(Proposal::nothing(format!("Image {target} is not present"))),
        (0, _) => return Ok(Proposal::nothing("All specified images are not present")),
        (1, _) => (format!("Image {names} will be removed"), format!("Image {names} was removed")),
        _ => (
            format!("The following images will be removed: {names}"),
            format!("The following images were removed: {names}"),
        ),
    };
    let mut proposal = Proposal::pending(preview, Map::new());
    let removal = proposal.push(RemoveImages { images, force });
    let proposal = proposal.done_with(|applied| {
        let report = applied.output(removal)?;
        let errors = report.texts("Errors").join("; ");
        Ok(if errors.is_empty() {
            Outcome::changed(done, report)
        } else if report.flag("Tags") || report.flag("Layers") {
            Outcome::failed(format!("Not all of the specified images were removed: {errors}")).with_changes(report)
        } else {
            Outcome::failed(none_removed(&errors))
        })
    });
    Ok(proposal.blocked_by(obstacle.as_deref().map(none_removed)))
}

fn none_removed(errors: &str) -> String {
    format!("None of the specified images were removed. The following errors were encountered: {errors}")
}

/// One of several tags can always go.
fn reason_to_keep(scene: Scene<'_>, target: &Reference, image: &ImageState, force: bool) -> CallResult<Option<String>> {
    let remains =
        |tag: &&String| Reference::new(tag).is_ok_and(|tag| scene.state.would_exist(&Image(tag).id()) != Some(false));
    if !target.is_id() && image.tags.iter().filter(remains).count() > 1 {
        return Ok(None);
    }
    let mut users = scene.containers(|container| container.image == image.id)?;
    if force && !scene.is_podman {
        // Docker then takes the name away in any case, and only refuses the ID of an image that is running.
        users.retain(|container| target.is_id() && container.status != Status::Stopped);
    }
    Ok((!users.is_empty()).then(|| in_use(users.iter().map(|container| &container.name)).to_string()))
}
