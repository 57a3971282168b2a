//! Images as resources, and what the engine can do with them.

mod actions;
mod build;
mod context;
mod credentials;
mod functions;
mod states;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use natron_engine::{Findable, Library, Resource, fail};
use natron_host::View;
use natron_model::{CallError, CallResult, MinionView, ResourceId};
use natron_value::{Map, Value, map};

pub use self::actions::{Fetched, PullImage};
use self::credentials::Credentials;
use super::client::{Control, Document, Engine, Route, no_such};
use super::names::{Reference, SHORT_ID, joined};
use crate::support::source::Fetcher;

pub fn register(library: &mut Library) {
    functions::register(&mut library.functions);
    library.add(states::present).add(states::absent).on_watch("docker_image", states::on_watch);
    library.watch::<Image>();
}

#[derive(Clone)]
pub struct Image(pub Reference);

#[derive(Clone)]
pub struct ImageState {
    pub id: String,
    /// The defaults of its containers.
    pub config: Map,
    tags: Vec<String>,
    /// A dry run has passed over fetching it anew.
    pub may_be_outdated: bool,
}

impl ImageState {
    /// One that is yet to be fetched, so that only its name is known.
    pub fn awaited(reference: &Reference) -> ImageState {
        let tag = reference.canonical();
        ImageState { id: tag.clone(), config: Map::new(), tags: vec![tag], may_be_outdated: false }
    }
}

impl Resource for Image {
    type State = ImageState;

    fn id(&self) -> ResourceId {
        ResourceId::new("container_image", self.0.canonical())
    }

    fn read(&self, view: &View, minion: MinionView<'_>) -> CallResult<Option<ImageState>> {
        let image = Engine::connect(view, minion)?.inspect_image(&self.0)?;
        Ok(image.map(|image| ImageState {
            id: image.text("Id"),
            config: image.section("Config"),
            tags: image.texts("RepoTags"),
            may_be_outdated: false,
        }))
    }

    fn describe(_: &View, image: &ImageState) -> Map {
        map! { "id" => &image.id }
    }
}

/// The IDs and tags of all images, to tell what an operation added or removed.
#[derive(Default)]
struct Inventory {
    ids: BTreeSet<String>,
    tags: BTreeSet<String>,
}

fn tags_of(image: &Map) -> Vec<String> {
    image.texts("RepoTags").into_iter().filter(|tag| tag != "<none>:<none>").collect()
}

impl Engine<'_> {
    pub fn inspect_image(&self, image: &Reference) -> CallResult<Option<Map>> {
        self.find(Route::new(format!("/images/{}/json", image.full())))
    }

    fn image_id(&self, image: &Reference) -> CallResult<Option<String>> {
        Ok(self.inspect_image(image)?.map(|image| image.text("Id")))
    }

    fn images(&self, all: bool) -> CallResult<Vec<Map>> {
        self.get(Route::new("/images/json").with("all", all))?.maps()
    }

    fn inventory(&self) -> CallResult<Inventory> {
        let mut inventory = Inventory::default();
        for image in self.images(true)? {
            inventory.ids.insert(image.text("Id"));
            inventory.tags.extend(tags_of(&image));
        }
        Ok(inventory)
    }
}

impl Control<'_> {
    /// Gives Salt's report of the pull.
    fn pull(&self, image: &Reference, patience: Duration) -> CallResult<Map> {
        let started = Instant::now();
        let credentials = Credentials::for_registry(self.view, self.minion, image.registry())?;
        let login = credentials.header();
        let headers: Vec<_> = login.iter().map(|value| ("x-registry-auth", value.as_str())).collect();
        let (repository, version) = image.parts();
        let route = Route::new("/images/create").with("fromImage", repository).with("tag", version);
        let events = self.command_with(route, &headers, Some(patience))?.events();
        let events = events.map_err(|error| credentials.explain(error))?;
        if self.image_id(image)?.is_none() {
            return fail(format!("Image '{image}' not present despite a docker pull raising no errors"));
        }

        let mut report = map! { "Time_Elapsed" => started.elapsed().as_secs_f64(), "retcode" => 0 };
        let mut layers = Map::new();
        for (heading, status) in [("Already_Pulled", "Already exists"), ("Pulled", "Pull complete")] {
            let reported = events.iter().filter(|event| event.text("status") == status);
            let ids: indexmap::IndexSet<String> = reported.map(|event| event.text("id")).collect();
            if !ids.is_empty() {
                layers.insert(heading, ids.into_iter().collect::<Value>());
            }
        }
        if !layers.is_empty() {
            report.insert("Layers", layers);
        }
        if let Some(status) = events.iter().find_map(|event| event.get("status")?.as_str()?.strip_prefix("Status: ")) {
            report.insert("Status", status);
        }
        Ok(report)
    }

    pub fn pull_if_missing(&self, image: &Reference, patience: Duration) -> CallResult<()> {
        match self.image_id(image)? {
            Some(_) => Ok(()),
            None => self.pull(image, patience).map(drop),
        }
    }

    /// Loads an archive that `docker save` made, and gives Salt's report.
    fn load(&self, source: &str, environment: &str, tag_as: Option<&Reference>) -> CallResult<Map> {
        let started = Instant::now();
        let fetcher = Fetcher::new(self.view, self.minion, environment);
        let found = fetcher.find(source)?;
        let archive = fetcher.fetch(&found)?;
        let before = self.inventory()?;
        let route = Route::new("/images/load").with("quiet", true);
        let events = self.post_archive(route, &[], &mut archive.open(self.view)?, archive.size())?.events()?;

        let short = |id: &String| id.chars().take(SHORT_ID).collect::<String>();
        let layers: Value = self.inventory()?.ids.difference(&before.ids).map(short).collect();
        let elapsed = started.elapsed().as_secs_f64();
        let mut report = map! { "Time_Elapsed" => elapsed, "Path" => found.shown(), "Layers" => layers };
        if let Some(wanted) = tag_as {
            self.tag(&self.choose_loaded(&events, wanted)?, wanted)?;
            report.insert("Image", wanted.full());
        }
        Ok(report)
    }

    /// The archive's image of that name, or else its only one.
    fn choose_loaded(&self, events: &[Value], wanted: &Reference) -> CallResult<Reference> {
        let said: Vec<String> = events.iter().map(|event| event.text("stream")).collect();
        let lines = said.iter().flat_map(|text| text.lines());
        let names = lines.filter_map(|line| Some(line.strip_prefix("Loaded image")?.split_once(": ")?.1));
        let mut ids = BTreeSet::new();
        for name in names.flat_map(|names| names.split(',')) {
            let loaded = Reference::new(name.trim())?;
            if loaded.canonical() == wanted.canonical() {
                return Ok(loaded);
            }
            ids.extend(self.image_id(&loaded)?);
        }
        match ids.first() {
            Some(id) if ids.len() == 1 => Reference::new(id),
            _ => fail(format!("The archive holds {} images, and none of them is {wanted}", ids.len())),
        }
    }

    fn tag(&self, image: &Reference, new: &Reference) -> CallResult<()> {
        let (repository, tag) = new.parts();
        self.command(Route::new(format!("/images/{}/tag", image.full())).with("repo", repository).with("tag", tag))?
            .check()
    }

    /// Removes the tag, and the image with its last one.
    fn remove_image(&self, image: &Reference, force: bool, prune: bool) -> CallResult<()> {
        let found = self.inspect_image(image)?.ok_or_else(|| no_such("image", image))?;
        if force && self.is_podman && (image.is_id() || tags_of(&found).len() <= 1) {
            // With force, podman would remove these containers too.
            let mut users = self.list_containers(true, &Map::new())?;
            users.retain(|container| container.text("ImageID") == found.text("Id"));
            if !users.is_empty() {
                let names = users.iter().flat_map(|container| container.texts("Names"));
                return Err(in_use(names.map(|name| name.replace('/', ""))));
            }
        }
        let route = Route::new(format!("/images/{}", image.full())).with("force", force).with("noprune", !prune);
        self.delete(route)?.check()
    }

    /// Tries each, and gives Salt's report, which has `Errors` if any remains.
    fn remove_images(&self, images: &[Reference], force: bool, prune: bool) -> CallResult<Map> {
        let before = self.inventory()?;
        let errors = images.iter().filter_map(|image| self.remove_image(image, force, prune).err());
        let errors: Vec<String> = errors.map(|error| error.to_string()).collect();
        let after = self.inventory()?;
        let mut report = map! {
            "Layers" => before.ids.difference(&after.ids).collect::<Value>(),
            "Tags" => before.tags.difference(&after.tags).collect::<Value>(),
            "retcode" => i32::from(!errors.is_empty()),
        };
        if !errors.is_empty() {
            report.insert("Errors", errors);
        }
        Ok(report)
    }
}

fn in_use(containers: impl IntoIterator<Item: ToString>) -> CallError {
    CallError::failed(format!("Image is in use by container(s): {}", joined(containers)))
}

impl Findable for Image {
    const KIND: &'static str = "container_image";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<Image> {
        Reference::new(&id.name).ok().map(Image)
    }
}
