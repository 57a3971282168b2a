//! Following one key through the layers that pillar, grains or config are made of.

use foldhash::HashSet;
use indexmap::IndexMap;
use natron_model::nearest;
use natron_model::provenance::{Effect, Provenance, Question, Route, Setting, Source};
use natron_secrets::{REDACTED, Redactor, Secrets};
use natron_value::{Map, Origin, Value};

const MOST_NEAR_NAMES: usize = 5;

/// What one file, or another source of data, says.
#[derive(Clone, Default)]
pub struct DataLayer {
    pub name: String,
    pub data: Map,
    /// The place of keys that do not know their line.
    pub start: Option<Origin>,
    pub route: Route,
}

impl DataLayer {
    pub fn new(name: &str, data: Map) -> DataLayer {
        DataLayer { name: name.to_owned(), data, ..DataLayer::default() }
    }

    /// Where the layer sets the key, if it does.
    pub(super) fn place_of(&self, question: &Question) -> Option<Origin> {
        let root = Value::Map(self.data.clone());
        let mut steps = question.key.split(&question.delimiter);
        steps.try_fold(Say::whole(self, &root), |say, step| say.step(step))?.place.cloned()
    }
}

/// One layer's value at some path.
#[derive(Clone, Copy)]
struct Say<'a> {
    layer: &'a DataLayer,
    value: &'a Value,
    place: Option<&'a Origin>,
}

impl<'a> Say<'a> {
    fn whole(layer: &'a DataLayer, value: &'a Value) -> Say<'a> {
        Say { layer, value, place: layer.start.as_ref() }
    }

    fn step(self, step: &str) -> Option<Say<'a>> {
        let value = self.value.step(step)?;
        let place = self.value.as_map().and_then(|map| {
            let (key, _) = map.iter().find(|(_, each)| std::ptr::eq(*each, value))?;
            map.origin(key)
        });
        Some(Say { value, place: place.or(self.place), ..self })
    }

    fn children(self) -> impl Iterator<Item = (&'a Value, Say<'a>)> {
        self.value.as_map().into_iter().flat_map(move |map| {
            map.iter().map(move |(key, value)| (key, Say { value, place: map.origin(key).or(self.place), ..self }))
        })
    }

    fn source(self, effect: Effect, value: Value) -> Source {
        let DataLayer { name, route, .. } = self.layer;
        Source { effect, value, layer: name.clone(), place: self.place.cloned(), route: route.clone() }
    }
}

/// A path, with its final value and what the layers say there.
#[derive(Default)]
struct Node<'a> {
    path: Option<String>,
    is_secret: bool,
    value: Option<&'a Value>,
    /// Strongest first.
    says: Vec<Say<'a>>,
    /// The nearest path around this one that has a final value, and the strongest say on that.
    around: Option<(String, Say<'a>)>,
}

struct Tracer<'a> {
    delimiter: &'a str,
    secrets: &'a Secrets,
    redactor: Redactor<'a>,
}

/// Explains a key of `merged`, which `layers` add up to, weakest first. No secret of any layer is in the answer.
/// The empty key stands for all of it.
pub fn value(question: &Question, merged: &Map, layers: &[DataLayer]) -> Provenance {
    let Question { key, delimiter, secret_keys } = question;
    let mut secrets = Secrets::new(secret_keys);
    layers.iter().map(|layer| &layer.data).chain([merged]).for_each(|data| secrets.learn(data));
    let tracer = Tracer { delimiter, secrets: &secrets, redactor: secrets.redactor() };

    let whole = Value::Map(merged.clone());
    let roots: Vec<_> = layers.iter().map(|layer| Value::Map(layer.data.clone())).collect();
    let says = layers.iter().zip(&roots).rev().map(|(layer, root)| Say::whole(layer, root)).collect();
    let mut node = Node { value: Some(&whole), says, ..Node::default() };
    let found = if key.is_empty() { Some(&whole) } else { merged.lookup(key, delimiter) };
    for step in key.split(delimiter).filter(|_| !key.is_empty()) {
        // Layers do not line up within a list, so the list as a whole is explained.
        if matches!(node.value, Some(Value::List(_))) && found.is_some() {
            break;
        }
        let says = node.says.iter().filter_map(|say| say.step(step)).collect();
        node = tracer.child(&node, &step.into(), node.value.and_then(|value| value.step(step)), says);
    }
    let mut answer = Provenance { key: key.clone(), found: found.is_some(), ..Provenance::default() };
    tracer.visit(node, &mut answer.settings);
    match found {
        Some(value) => {
            let is_secret = key.split(delimiter).any(|step| secrets.is_secret_key(&step.into()));
            answer.value = tracer.conceal(value, is_secret);
        }
        None => answer.near = near_names(question, merged).iter().map(|name| tracer.redactor.text(name)).collect(),
    }
    answer
}

impl Tracer<'_> {
    fn child<'a>(&self, parent: &Node<'a>, key: &Value, value: Option<&'a Value>, says: Vec<Say<'a>>) -> Node<'a> {
        let path =
            parent.path.as_ref().map_or_else(|| key.to_string(), |path| format!("{path}{}{key}", self.delimiter));
        let around = match parent.value {
            Some(_) => parent.path.clone().zip(parent.says.first().copied()),
            None => parent.around.clone(),
        };
        Node { path: Some(path), is_secret: parent.is_secret || self.secrets.is_secret_key(key), value, says, around }
    }

    fn visit(&self, node: Node, settings: &mut Vec<Setting>) {
        let Some(map) = node.value.and_then(Value::as_map).filter(|map| !map.is_empty()) else {
            return settings.extend((node.value.is_some() || !node.says.is_empty()).then(|| self.setting(&node)));
        };
        if node.says.iter().any(|say| say.value.as_map().is_none()) {
            settings.push(self.setting(&node));
        }
        let mut children: IndexMap<&Value, Vec<Say>> = map.keys().map(|key| (key, Vec::new())).collect();
        for (key, say) in node.says.iter().flat_map(|say| say.children()) {
            children.entry(key).or_default().push(say);
        }
        for (key, says) in children {
            self.visit(self.child(&node, key, map.get(key), says), settings);
        }
    }

    fn setting(&self, node: &Node) -> Setting {
        // A file that is included twice has one say.
        let mut seen = HashSet::default();
        let says = node.says.iter().copied().filter(|say| seen.insert((&say.layer.name, say.place, say.value)));
        let says: Vec<Say> = says.collect();
        let remover = node.around.as_ref().filter(|_| node.value.is_none());
        let removal = remover.map(|(path, say)| say.source(Effect::Removes, path.into()));
        let sourced = says.iter().zip(effects(node.value, &says));
        let sourced = sourced.map(|(say, effect)| say.source(effect, self.conceal(say.value, node.is_secret)));
        Setting {
            key: self.redactor.text(node.path.as_deref().unwrap_or_default()),
            found: node.value.is_some(),
            value: node.value.map(|value| self.conceal(value, node.is_secret)).unwrap_or_default(),
            sources: removal.into_iter().chain(sourced).collect(),
        }
    }

    /// Hides numbers under a secret key too, which redacting text would not.
    fn conceal(&self, value: &Value, is_secret: bool) -> Value {
        match value {
            Value::Null | Value::Bool(_) => value.clone(),
            Value::List(items) => items.iter().map(|item| self.conceal(item, is_secret)).collect(),
            Value::Map(map) => {
                let entry = |(key, inner)| (key, self.conceal(inner, is_secret || self.secrets.is_secret_key(key)));
                self.redactor.map(&map.iter().map(entry).collect()).into()
            }
            _ if is_secret => REDACTED.into(),
            _ => self.redactor.value(value),
        }
    }
}

/// What became of each say, judged by the final value, since merging strategies and includes make it hard to foretell.
fn effects(value: Option<&Value>, says: &[Say]) -> Vec<Effect> {
    let items: HashSet<&Value> = value.and_then(Value::as_list).unwrap_or_default().iter().collect();
    let is_part = |say: &Say| match (value, say.value) {
        (Some(Value::Map(_)), Value::Map(_)) => true,
        (Some(Value::List(_)), Value::List(own)) => own.iter().all(|item| items.contains(item)),
        _ => items.contains(say.value),
    };
    let is_merged = says.first().is_some_and(|strongest| Some(strongest.value) != value && is_part(strongest));
    let winner = says.iter().position(|say| Some(say.value) == value).filter(|_| !is_merged);
    let effect = |(at, say)| match winner {
        Some(winner) if winner == at => Effect::Wins,
        None if is_part(say) => Effect::Merged,
        _ => Effect::Overridden,
    };
    says.iter().enumerate().map(effect).collect()
}

/// Paths that are a slip away from the key, then those that end in the same name.
fn near_names(Question { key, delimiter, .. }: &Question, merged: &Map) -> Vec<String> {
    let last = key.rsplit(delimiter).next().unwrap_or_default();
    let mut slips = Vec::new();
    let mut namesakes = Vec::new();
    let mut pending = vec![(String::new(), merged)];
    while let Some((prefix, map)) = pending.pop() {
        for (name, value) in map {
            let path = format!("{prefix}{name}");
            pending.extend(value.as_map().map(|inner| (format!("{path}{delimiter}"), inner)));
            if nearest(key, [path.as_str()]).is_some() || path.replace(delimiter, ".") == *key {
                slips.push(path);
            } else if name.as_str() == Some(last) {
                namesakes.push(path);
            }
        }
    }
    slips.sort();
    namesakes.sort();
    slips.into_iter().chain(namesakes).take(MOST_NEAR_NAMES).collect()
}
