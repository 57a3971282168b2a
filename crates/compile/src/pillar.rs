//! Pillar: the SLS that the pillar top files assign, with their includes, merged in order.

use foldhash::{HashMap, HashSet};
use natron_model::provenance::{Route, TopMatch};
use natron_model::{Diagnostic, PillarRequest};
use natron_value::{Lists, MAX_DEPTH, Map, MergeStrategy, Origin, Size, Value, map};

use crate::explain::DataLayer;
use crate::report::{Problems, problem};
use crate::top::{self, Assignment, Assignments, Listing, Repeated, Top};
use crate::tree::{Tree, TreeFile};
use crate::{decryption, ext_pillar, git_pillar, remarks};

const DEEPEST_INCLUDE: usize = 100;

/// What a render counts as beyond its data, so that includes whose `defaults` multiply soon reach the limit on that.
const COST_OF_RENDER: Size = Size { values: 100, bytes: 0 };

/// What a pillar was made of.
#[derive(Default)]
pub struct Trace {
    /// Each file's own data, weakest first.
    pub layers: Vec<DataLayer>,
    /// What the top file lists for other minions, with its environment.
    pub unmatched: Vec<(String, Assignment)>,
}

/// The environments that a run asks for, itself or by its config.
pub struct Environments {
    pub pillarenv: Option<String>,
    pub saltenv: Option<String>,
}

impl Environments {
    fn of(tree: &Tree, request: &PillarRequest) -> Environments {
        let follows_saltenv = tree.flag_setting("pillarenv_from_saltenv", false);
        let saltenv = request.saltenv.clone().or_else(|| tree.text_setting("saltenv"));
        let pillarenv = (request.pillarenv.clone())
            .or_else(|| request.saltenv.clone().filter(|_| follows_saltenv))
            .or_else(|| tree.text_setting("pillarenv"))
            .or_else(|| saltenv.clone().filter(|_| follows_saltenv));
        Environments { pillarenv, saltenv }
    }
}

pub fn compile(tree: &Tree, request: &PillarRequest, report: &mut Problems, mut trace: Option<&mut Trace>) -> Map {
    let merging = Merging::configured(tree, report);
    let run = Environments::of(tree, request);
    if let Some(unknown) = run.pillarenv.as_ref().filter(|name| !tree.has_environment(name))
        && !git_pillar::has_environment(tree, &run)
    {
        let error = Diagnostic::new(format!("there is no pillar environment '{unknown}'"));
        report.add(tree.with_known_environments(error, unknown));
        return Map::new();
    }
    // Salt starts from the overrides as well as ending with them, which shows in the order of merged lists.
    let mut layers = vec![request.overrides.clone()];
    let mut external = ext_pillar::sources(tree);
    if !external.is_empty() && tree.flag_setting("ext_pillar_first", false) {
        let sources = std::mem::take(&mut external);
        let earlier = Earlier { so_far: merging.fold(layers), assigned: Map::new() };
        let first = add_external(tree, &sources, &run, earlier, &merging, report, trace.as_deref_mut());
        ext_pillar::share(tree, &first).unwrap_or_else(|reason| report.error(None, reason));
        tree.inputs().set_pillar(first.clone());
        layers = vec![first];
    }
    layers.extend(load_assigned(tree, &run, &merging, report, trace.as_deref_mut()));
    if !external.is_empty() {
        let assigned = merging.fold(layers[1..].to_vec());
        layers.push(request.overrides.clone());
        let earlier = Earlier { so_far: merging.fold(layers), assigned };
        layers = vec![add_external(tree, &external, &run, earlier, &merging, report, trace)];
    }
    layers.push(request.overrides.clone());
    let mut pillar = merging.fold(layers);
    decryption::decrypt_listed(tree, &mut pillar, report);
    pillar
}

/// The SLS that a tree's top files assign, weakest first.
pub fn load_assigned(
    tree: &Tree,
    run: &Environments,
    merging: &Merging,
    report: &mut Problems,
    mut trace: Option<&mut Trace>,
) -> Vec<Map> {
    let mut layers = Vec::new();
    let (assignments, optional) = assign(tree, run, merging, report, trace.as_deref_mut());
    for (environment, assigned) in &assignments.0 {
        let traced = trace.as_mut().map(|trace| &mut trace.layers);
        let mut loader = Loader::new(tree, environment, merging, &optional, traced, report);
        for assignment in assigned {
            for name in tree.expand(environment, &assignment.pattern) {
                let layer = loader.load(&name, &Map::new(), assignment.listing.clone().map_or(Via::Asked, Via::Listed));
                remarks::pillar_loaded(environment, &assignment.pattern, &layer);
                layers.push(layer);
            }
        }
    }
    layers
}

/// The pillar before a source, as in [`ext_pillar::Context`].
struct Earlier {
    so_far: Map,
    assigned: Map,
}

/// Merges each source's data in. A source sees all that came before it.
fn add_external(
    tree: &Tree,
    sources: &[ext_pillar::Source],
    run: &Environments,
    earlier: Earlier,
    merging: &Merging,
    report: &mut Problems,
    mut trace: Option<&mut Trace>,
) -> Map {
    let Earlier { so_far: mut pillar, mut assigned } = earlier;
    let mut git_items = 0;
    for source in sources {
        let data = match source.kind.as_str() {
            "gpg" => {
                pillar = decryption::decrypt_all(tree, pillar, source.origin.clone(), report);
                continue;
            }
            "git" => {
                git_items += 1;
                git_pillar::load(tree, git_items - 1, run, merging, report, trace.as_deref_mut())
            }
            kind => {
                let context = ext_pillar::Context { tree, run, so_far: &pillar, assigned: &assigned };
                let data = source.load(&context).map_err(|error| report.add(error)).unwrap_or_default();
                if let Some(trace) = &mut trace {
                    let layer = DataLayer::new(&format!("ext_pillar {kind}"), data.clone());
                    trace.layers.push(DataLayer { start: source.origin.clone(), ..layer });
                }
                data
            }
        };
        assigned = merging.fold(vec![assigned, data.clone()]);
        pillar = merging.fold(vec![pillar, data]);
    }
    pillar
}

/// What one SLS and its includes would add to a pillar, as far as they render.
pub fn layers_of(tree: &Tree, environment: &str, name: &str) -> Vec<DataLayer> {
    let report = &mut Problems::new(tree);
    let mut layers = Vec::new();
    let merging = &Merging::configured(tree, report);
    let optional = &Optional::default();
    Loader::new(tree, environment, merging, optional, Some(&mut layers), report).load(name, &Map::new(), Via::Asked);
    layers
}

pub struct Merging {
    strategy: MergeStrategy,
    lists: Lists,
    includes_win: bool,
    /// The strategy `none`: only the run's own environment has a say.
    one_environment: bool,
}

impl Merging {
    fn configured(tree: &Tree, report: &mut Problems) -> Merging {
        let name = tree.text_setting("pillar_source_merging_strategy").unwrap_or("smart".to_owned());
        let renderer = tree.text_setting("renderer").unwrap_or_default();
        let strategy = MergeStrategy::for_renderer(&name, &renderer).unwrap_or_else(|error| {
            report.error(None, format!("pillar_source_merging_strategy: {error}"));
            MergeStrategy::Recurse
        });
        let one_environment = name == "none";
        let lists = Lists::extend_if(!one_environment && tree.flag_setting("pillar_merge_lists", false));
        let includes_win = tree.flag_setting("pillar_includes_override_sls", false);
        Merging { strategy, lists, includes_win, one_environment }
    }

    /// Later layers win.
    pub fn fold(&self, layers: Vec<Map>) -> Map {
        let merge = |mut merged: Map, layer: Map| {
            merged.merge_with(&layer, self.strategy, self.lists);
            merged
        };
        layers.into_iter().reduce(merge).unwrap_or_default()
    }
}

/// The SLS that `ignore_missing` covers, with their environment.
type Optional = HashSet<(String, String)>;

fn assign(
    tree: &Tree,
    run: &Environments,
    merging: &Merging,
    report: &mut Problems,
    mut trace: Option<&mut Trace>,
) -> (Assignments, Optional) {
    let pillarenv = run.pillarenv.clone();
    let saltenv = run.saltenv.clone();
    let only = pillarenv.clone().or_else(|| merging.one_environment.then(|| saltenv.unwrap_or("base".to_owned())));

    let mut top = Top::default();
    for source in only.map_or_else(|| tree.environments().to_vec(), |only| vec![only]) {
        for file in top::read_files(tree, &source, None, report) {
            top.add(&file, Repeated::Replace, |section| pillarenv.as_ref().is_none_or(|only| only == section), report);
        }
    }
    let mut assignments = Assignments::default();
    let mut optional = Optional::default();
    for (environment, entries) in &mut top.0 {
        entries.sort_by_cached_key(|_, entry| entry.order());
        let mut seen = HashSet::default();
        for entry in entries.values() {
            if entry.option("ignore_missing").is_some_and(Value::is_truthy) {
                optional.extend(entry.assignments().map(|assigned| (environment.clone(), assigned.pattern)));
            }
            if remarks::pillar_entry_matches(entry, environment, tree, report) {
                assignments.of(environment).extend(entry.assignments().filter(|one| seen.insert(one.pattern.clone())));
                for (key, _, origin) in entry.foreign_items() {
                    report.error(origin, format!("'{key}' is not an option of a pillar top file"));
                }
            } else if let Some(trace) = &mut trace {
                trace.unmatched.extend(entry.assignments().map(|assigned| (environment.clone(), assigned)));
            }
        }
    }
    let env_order = tree.list_setting("env_order");
    let rank = |environment: &String| env_order.iter().position(|listed| listed == environment).unwrap_or(usize::MAX);
    assignments.0.sort_by_cached_key(|environment, _| rank(environment));
    (assignments, optional)
}

/// One link of the chain by which a file was reached.
enum Via {
    Asked,
    Listed(Listing),
    Included(Origin),
}

impl Via {
    fn origin(&self) -> Option<&Origin> {
        match self {
            Via::Asked => None,
            Via::Listed(listing) => listing.origin.as_ref(),
            Via::Included(origin) => Some(origin),
        }
    }

    fn describe(&self) -> Option<String> {
        match self {
            Via::Asked => None,
            Via::Listed(listing) => Some(listing.describe()),
            Via::Included(origin) => Some(format!("included from {origin}")),
        }
    }
}

/// Loads the pillar SLS of one environment.
struct Loader<'a, 'r> {
    tree: &'a Tree,
    environment: &'a str,
    merging: &'a Merging,
    optional: &'a Optional,
    /// Each file's own data, by its name and `defaults`. As in Salt, that is all a second include of it gives.
    rendered: HashMap<(String, Map), (Map, Origin)>,
    /// The files whose includes are being loaded, with their `defaults`. One that includes itself gets those again,
    /// which ends cycles.
    open: Vec<(String, Map)>,
    /// How the current file was reached, outermost first.
    chain: Vec<Via>,
    traced: Option<&'a mut Vec<DataLayer>>,
    report: &'a mut Problems<'r>,
}

impl<'a, 'r> Loader<'a, 'r> {
    fn new(
        tree: &'a Tree,
        environment: &'a str,
        merging: &'a Merging,
        optional: &'a Optional,
        traced: Option<&'a mut Vec<DataLayer>>,
        report: &'a mut Problems<'r>,
    ) -> Loader<'a, 'r> {
        let rendered = HashMap::default();
        Loader { tree, environment, merging, optional, rendered, open: Vec::new(), chain: Vec::new(), traced, report }
    }

    /// One SLS merged with what it includes.
    fn load(&mut self, name: &str, defaults: &Map, via: Via) -> Map {
        let Some(file) = self.locate(name, via.origin()) else { return Map::new() };
        self.chain.push(via);
        let mut own = self.tree.render(&file, Some(name), defaults.clone()).unwrap_or_else(|mut error| {
            error.chain.push(format!("in the pillar SLS '{name}'"));
            self.fail(error);
            Map::new()
        });
        if !self.report.admit(Size::of_map(&own) + COST_OF_RENDER, "this file", Some(&file.start())) {
            own = Map::new();
        }
        let whole = own.clone();
        own.remove("include");
        let rendering = (name.to_owned(), defaults.clone());
        self.rendered.insert(rendering.clone(), (own.clone(), file.start()));
        self.open.push(rendering);
        let before_includes = self.traced_count();
        let mut layers = self.load_includes(&whole, name, &file, defaults.clone());
        self.trace(if self.merging.includes_win { before_includes } else { self.traced_count() }, &own, file.start());
        layers.insert(if self.merging.includes_win { 0 } else { layers.len() }, own);
        self.open.pop();
        self.chain.pop();
        self.merging.fold(layers)
    }

    /// What an include adds, under `key` if it has one.
    fn include(&mut self, name: &str, defaults: &Map, key: Option<&str>, via: Via) -> Map {
        let first = self.traced_count();
        let in_cycle = self.open.iter().find(|(open, _)| open == name).cloned();
        let rendering = in_cycle.unwrap_or_else(|| (name.to_owned(), defaults.clone()));
        let layer = match self.rendered.get(&rendering).cloned() {
            Some((own, _)) if !self.report.admit(Size::of_map(&own), "this include", via.origin()) => Map::new(),
            Some((own, start)) => {
                self.chain.push(via);
                self.trace(first, &own, start);
                self.chain.pop();
                own
            }
            None => self.load(name, defaults, via),
        };
        let nest = |data: Map| match key.filter(|_| !data.is_empty()) {
            Some(key) => key.rsplit(':').fold(data, |inner, part| map! { part => inner }),
            None => data,
        };
        for traced in self.traced.iter_mut().flat_map(|traced| &mut traced[first..]) {
            traced.data = nest(std::mem::take(&mut traced.data));
        }
        nest(layer)
    }

    fn traced_count(&self) -> usize {
        self.traced.as_ref().map_or(0, |traced| traced.len())
    }

    /// Notes the current file's own data at a position among the traced layers.
    fn trace(&mut self, position: usize, data: &Map, start: Origin) {
        let Some(traced) = &mut self.traced else { return };
        let mut route = Route::default();
        for via in self.chain.iter().rev() {
            match via {
                Via::Asked => {}
                Via::Listed(listing) => route.top = Some(TopMatch::from(listing)),
                Via::Included(origin) => route.included_from.push(origin.clone()),
            }
        }
        traced.insert(position, DataLayer { start: Some(start), route, ..DataLayer::new("pillar", data.clone()) });
    }

    fn locate(&mut self, name: &str, origin: Option<&Origin>) -> Option<TreeFile> {
        if self.tree.is_suspended() || self.report.is_full() {
            return None;
        }
        let error = match self.tree.sls_file(self.environment, name) {
            Ok(Some(file)) if self.chain.len() <= DEEPEST_INCLUDE => return Some(file),
            Ok(Some(_)) => problem(None, format!("pillar includes nest deeper than the limit of {DEEPEST_INCLUDE}")),
            Ok(None) if self.optional.contains(&(self.environment.to_owned(), name.to_owned())) => return None,
            Ok(None) => self.tree.missing_sls(self.environment, name),
            Err(error) => error,
        };
        self.fail(error.at(origin.cloned()));
        None
    }

    fn load_includes(&mut self, data: &Map, name: &str, file: &TreeFile, mut defaults: Map) -> Vec<Map> {
        let mut layers = Vec::new();
        let Some(includes) = data.get("include") else { return layers };
        let Value::List(includes) = includes else {
            let message = format!("'include' in the pillar SLS '{name}' must be a list, not {}", includes.kind());
            self.fail(problem(data.origin("include"), message));
            return layers;
        };
        for (at, item) in includes.iter().enumerate() {
            if self.report.has_too_much_data() {
                break;
            }
            let origin = data.item_origin("include", at);
            let (pattern, options) = match (item, item.as_map().and_then(Map::first)) {
                (Value::Str(pattern), _) => (pattern, None),
                (_, Some((Value::Str(pattern), Value::Map(options)))) => (pattern, Some(options)),
                _ => {
                    let message = "a pillar include must be an SLS name, or one with 'key' or 'defaults' under it";
                    self.fail(problem(origin, message));
                    continue;
                }
            };
            // In Salt the defaults stay in force for the plain includes that follow.
            if let Some(options) = options {
                defaults = options.get("defaults").and_then(Value::as_map).cloned().unwrap_or_default();
            }
            let key =
                options.and_then(|options| options.get("key")).filter(|key| key.is_truthy()).map(Value::to_string);
            if key.as_ref().is_some_and(|key| key.split(':').count() > MAX_DEPTH / 8) {
                self.fail(problem(origin, format!("this 'key' has more than the limit of {} parts", MAX_DEPTH / 8)));
                continue;
            }
            for included in self.resolve(pattern, file) {
                let via = Via::Included(origin.cloned().unwrap_or_else(|| file.start()));
                layers.push(self.include(&included, &defaults, key.as_deref(), via));
            }
        }
        layers.retain(|layer| !layer.is_empty());
        layers
    }

    /// Salt looks a name up twice, from the root without its leading dots and then as written, and merges all it finds.
    fn resolve(&self, pattern: &str, file: &TreeFile) -> Vec<String> {
        let package = file.package();
        let written = match pattern.strip_prefix('.') {
            Some(_) if !package.is_empty() => format!("{package}{pattern}"),
            relative => relative.unwrap_or(pattern).to_owned(),
        };
        let names = self.tree.sls_names(self.environment);
        let mut found = names.matching(&pattern.trim_start_matches('.').replace('/', "."));
        found.extend(names.matching(&written));
        if found.is_empty() { vec![written] } else { found.into_iter().map(str::to_owned).collect() }
    }

    fn fail(&mut self, mut error: Diagnostic) {
        error.chain.extend(self.chain.iter().rev().filter_map(Via::describe));
        self.report.add(error);
    }
}
