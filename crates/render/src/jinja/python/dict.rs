//! Python's mutable mapping, converted from Natron's data only as far as a template looks.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use minijinja::Value;
use minijinja::value::{DynObject, Enumerator, Object, ObjectRepr};
use natron_inputs::Inputs;
use natron_model::Scope;
use natron_value::{Key, Map, Value as Data};
use parking_lot::{Mutex, MutexGuard};

use super::convert::{from_data, from_key};
use crate::jinja::error::Result;
use crate::jinja::limits;

type Entries = IndexMap<Data, Value, foldhash::fast::RandomState>;

/// A mapping that every name for it shares.
pub struct Dict {
    /// Whether Salt would hold it as an `OrderedDict`.
    pub keeps_order: bool,
    scope: Option<(Arc<Inputs>, Scope)>,
    content: Mutex<Content>,
}

#[derive(Default)]
struct Content {
    unread: Unread,
    /// Every entry, or while some are unread, the collections that were handed out and may have changed.
    entries: Entries,
    /// What was taken from the scope, by top-level key, or `None` for all of it.
    taken: Vec<(Option<String>, Data)>,
    was_changed: bool,
}

#[derive(Default)]
enum Unread {
    #[default]
    Nothing,
    Data(Map),
    Scope,
}

impl Dict {
    pub fn new(keeps_order: bool) -> Dict {
        Dict { keeps_order, scope: None, content: Mutex::default() }
    }

    pub fn of_data(map: Map) -> Dict {
        let mut dict = Dict::new(map.keeps_order());
        dict.content.get_mut().unread = Unread::Data(map);
        dict
    }

    /// Grains, pillar or opts, read key by key so that a render depends only on what it uses.
    pub fn of_scope(inputs: Arc<Inputs>, scope: Scope) -> Dict {
        let content = Mutex::new(Content { unread: Unread::Scope, ..Content::default() });
        Dict { keeps_order: scope == Scope::Pillar, scope: Some((inputs, scope)), content }
    }

    /// The variable that this is, if it is a scope.
    pub fn name(&self) -> Option<&'static str> {
        self.scope.as_ref().map(|(_, scope)| match scope {
            Scope::Grains => "grains",
            Scope::Pillar => "pillar",
            Scope::Opts => "opts",
        })
    }

    /// Whether the scope has changed in something that was taken from it.
    pub fn is_stale(&self) -> bool {
        let Some((inputs, scope)) = &self.scope else { return false };
        self.content.lock().taken.iter().any(|(key, taken)| match key {
            Some(key) => inputs.get(*scope, key).as_ref() != Some(taken),
            None => Some(&inputs.all(*scope)) != taken.as_map(),
        })
    }

    pub fn get_str(&self, key: &str) -> Option<Value> {
        self.find(key, Some(key), || key.into())
    }

    pub fn get(&self, key: &Data) -> Option<Value> {
        self.find(key, key.as_str(), || key.clone())
    }

    fn find<K: Key + ?Sized>(&self, key: &K, text: Option<&str>, owned: impl FnOnce() -> Data) -> Option<Value> {
        let mut content = self.content.lock();
        if let Some(value) = content.entries.get(key) {
            return Some(value.clone());
        }
        let value = match (&content.unread, &self.scope, text) {
            (Unread::Data(map), ..) => from_data(map.get(key)?),
            (Unread::Scope, Some((inputs, scope)), Some(text)) => {
                let data = inputs.get(*scope, text)?;
                let value = from_data(&data);
                content.taken.extend(data.is_collection().then(|| (Some(text.to_owned()), data)));
                value
            }
            (Unread::Scope, ..) => {
                drop(content);
                return self.read_all().entries.get(key).cloned();
            }
            (Unread::Nothing, ..) => return None,
        };
        if value.as_object().is_some() {
            content.entries.insert(owned(), value.clone());
        }
        Some(value)
    }

    fn unread(&self, content: &Content) -> Option<Map> {
        match &content.unread {
            Unread::Nothing => None,
            Unread::Data(map) => Some(map.clone()),
            Unread::Scope => self.scope.as_ref().map(|(inputs, scope)| inputs.all(*scope)),
        }
    }

    fn read_all(&self) -> MutexGuard<'_, Content> {
        let mut content = self.content.lock();
        if let Some(map) = self.unread(&content) {
            let handed_out = std::mem::take(&mut content.entries);
            let read = |(key, data): (&Data, &Data)| {
                (key.clone(), handed_out.get(key).cloned().unwrap_or_else(|| from_data(data)))
            };
            content.entries = map.iter().map(read).collect();
            content.unread = Unread::Nothing;
            if self.scope.is_some() {
                content.taken = vec![(None, map.into())];
            }
        }
        content
    }

    /// The data that is still as it came, and the entries that lie over it.
    pub(super) fn parts(&self) -> (Option<Map>, Vec<(Data, Value)>) {
        let content = self.content.lock();
        (self.unread(&content), content.entries.iter().map(|(key, value)| (key.clone(), value.clone())).collect())
    }

    pub fn len(&self) -> usize {
        let content = self.content.lock();
        self.unread(&content).map_or(content.entries.len(), |map| map.len())
    }

    pub fn entries(&self) -> Result<Vec<(Data, Value)>> {
        limits::visit(self.read_all().entries.len())?;
        Ok(self.parts().1)
    }

    pub fn pairs(&self) -> Result<Vec<(Value, Value)>> {
        let content = self.read_all();
        limits::visit(content.entries.len())?;
        Ok(content.entries.iter().map(|(key, value)| (from_key(key), value.clone())).collect())
    }

    pub fn keys(&self) -> Result<Vec<Value>> {
        Ok(self.pairs()?.into_iter().map(|(key, _)| key).collect())
    }

    pub fn insert(&self, key: impl Into<Data>, value: Value) {
        self.change(|entries| entries.insert(key.into(), value));
    }

    /// `change` must not look inside any value.
    pub fn change<T>(&self, change: impl FnOnce(&mut Entries) -> T) -> T {
        let mut content = self.read_all();
        content.was_changed = true;
        change(&mut content.entries)
    }

    /// For a mapping made from data: whether no template has written to it, or to anything inside it.
    pub fn is_untouched(&self) -> bool {
        // What nobody wrote to is a tree, so no lock is taken twice.
        let content = self.content.lock();
        !content.was_changed && content.entries.values().all(is_untouched)
    }
}

pub(super) fn is_untouched(value: &Value) -> bool {
    value.downcast_object_ref().is_none_or(Dict::is_untouched)
        && value.downcast_object_ref().is_none_or(super::Seq::is_untouched)
}

impl Drop for Dict {
    fn drop(&mut self) {
        super::drop_flat(self.content.get_mut().entries.drain(..).map(|(_, value)| value));
    }
}

impl From<Dict> for Value {
    fn from(dict: Dict) -> Value {
        Value::from_object(dict)
    }
}

impl fmt::Debug for Dict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("{...}")
    }
}

/// minijinja itself looks inside a mapping only to unpack it, as in `f(**mapping)`.
impl Object for Dict {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get_str(key.as_str()?)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.read_all().entries.keys().map(from_key).collect())
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        super::compare::for_minijinja(self.clone(), other)
    }

    fn is_true(self: &Arc<Self>) -> bool {
        self.len() > 0
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

/// What `namespace()` makes: the one thing whose attributes `set` can assign.
#[derive(Debug)]
pub struct Namespace(pub Dict);

impl Object for Namespace {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.0.get_str(key.as_str()?)
    }
}
