//! The renderer `stateconf`. It gives an SLS IDs of its own (`.name`), a goal state, and parameters that an SLS which
//! includes it can extend.

mod rewrite;

use std::sync::LazyLock;

use natron_model::Diagnostic;
use natron_value::{Map, Origin, Value};
use regex::Regex;

use self::rewrite::{Sls, arguments_of};
use crate::Renderer;
use crate::jinja::RenderRequest;
use crate::pipeline::{self, Document};

/// What stands before this line is rendered first, and its `stateconf.set` states become variables.
static END_OF_CONFIG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"#\s*-+\s*end of state config\s*-+").expect("the pattern is valid"));

/// The arguments of the `stateconf.set` states of a compile so far, by ID.
#[derive(Default)]
pub struct StateConfigs {
    declared: Map,
    /// What the files that were rendered earlier have put under `extend`. It wins.
    extended: Map,
}

/// What follows `#!stateconf`.
#[derive(Default)]
pub struct Options {
    /// `-G`
    omits_goal: bool,
    /// `-o`: each state requires the one before it.
    chains_states: bool,
    /// `-s`
    adds_start: bool,
    /// `-p`: the renderer before it gives high data.
    takes_high: bool,
    pipeline: String,
}

impl Options {
    pub fn parse(line: &str) -> Result<Options, Diagnostic> {
        let mut options = Options::default();
        let mut words = line.split_whitespace().peekable();
        while let Some(flags) = words.next_if(|word| word.starts_with('-')) {
            for flag in flags.chars().skip(1) {
                match flag {
                    'G' => options.omits_goal = true,
                    'o' => options.chains_states = true,
                    's' => options.adds_start = true,
                    'p' => options.takes_high = true,
                    _ => return Err(Diagnostic::new(format!("the renderer 'stateconf' has no option '-{flag}'"))),
                }
            }
        }
        let renderers = words.collect::<Vec<_>>().join(" ");
        options.pipeline = match renderers.split_once(" . ") {
            _ if renderers.is_empty() => "jinja|yaml".to_owned(),
            Some((data, template)) if !renderers.contains("stateconf") => format!("{template}|{data}"),
            _ => return Err(Diagnostic::new("the renderer 'stateconf' takes two others, as in 'yaml . jinja'")),
        };
        Ok(options)
    }

    pub fn render(&self, renderer: &Renderer, source: &str, job: &RenderRequest) -> Result<Value, Diagnostic> {
        if self.takes_high {
            return Err(at_top(job, "with -p, the renderer 'stateconf' needs the data of one before it"));
        }
        let sls = Sls::of(job);
        let mut variables = job.variables.clone();
        variables.insert("sls_dir", sls.folder());
        let render = |source: &str, variables: &Map| {
            let job = RenderRequest { variables, ..*job };
            pipeline::run_passes(renderer, source, &self.pipeline, Document::Data, &job)
        };
        if let Some(marker) = END_OF_CONFIG.find(source) {
            let head = states_of(render(&source[..marker.start()], &variables)?, job)?;
            remember(renderer, &sls.with_own_ids(head)?);
        }
        let own_prefix = format!("{}::", sls.name);
        for (id, config) in &renderer.state_configs.lock().declared {
            let id = id.to_string();
            variables.insert(id.strip_prefix(&own_prefix).unwrap_or(&id), config);
        }
        self.rewrite(renderer, render(source, &variables)?, job)
    }

    pub fn take_high(&self, renderer: &Renderer, high: Value, job: &RenderRequest) -> Result<Value, Diagnostic> {
        if !self.takes_high {
            return Err(at_top(job, "the renderer 'stateconf' needs text, or -p for the data of the one before it"));
        }
        self.rewrite(renderer, high, job)
    }

    fn rewrite(&self, renderer: &Renderer, high: Value, job: &RenderRequest) -> Result<Value, Diagnostic> {
        let sls = Sls::of(job);
        let mut states = states_of(high, job)?;
        sls.resolve_includes(&mut states)?;
        if self.chains_states {
            sls.chain(&mut states)?;
        }
        if self.adds_start {
            sls.add_start(&mut states)?;
        }
        if !self.omits_goal {
            sls.add_goal(&mut states)?;
        }
        let states = sls.with_own_ids(states)?;
        remember(renderer, &states);
        Ok(states.into())
    }
}

/// Also spells out `id: module.function`.
fn states_of(high: Value, job: &RenderRequest) -> Result<Map, Diagnostic> {
    let Value::Map(mut states) = high else {
        return Err(at_top(job, &format!("the renderer 'stateconf' needs a mapping of states, not {}", high.kind())));
    };
    for (_, body) in states.iter_mut() {
        if let Value::Str(function) = body {
            *body = Map::from_iter([(function.as_str(), Value::List(Vec::new()))]).into();
        }
    }
    Ok(states)
}

/// Keeps the arguments of a file's `stateconf.set` states for it and for the files after it.
fn remember(renderer: &Renderer, states: &Map) {
    // This file's result depends on those before it, and theirs on it.
    renderer.inputs().keep_private();
    let configs = &mut *renderer.state_configs.lock();
    if let Some(extensions) = states.get("extend").and_then(Value::as_map) {
        configs_in(extensions).for_each(|(id, config)| add_config(&mut configs.extended, id, &config));
    }
    for (id, config) in configs_in(states) {
        add_config(&mut configs.declared, id, &config);
        if let Some(extension) = configs.extended.get(id).and_then(Value::as_map) {
            add_config(&mut configs.declared, id, extension);
        }
    }
}

fn configs_in(states: &Map) -> impl Iterator<Item = (&Value, Map)> {
    states.iter().filter_map(|(id, body)| {
        let items = body.get("stateconf").or_else(|| body.get("stateconf.set"))?;
        Some((id, arguments_of(items).collect()))
    })
}

fn add_config(configs: &mut Map, id: &Value, arguments: &Map) {
    if let Value::Map(config) = configs.get_or_insert_with(id, || Map::new().into()) {
        config.update(arguments);
    }
}

fn at_top(job: &RenderRequest, message: &str) -> Diagnostic {
    Diagnostic::new(message).at(Origin { file: job.file.clone(), line: 1 })
}
