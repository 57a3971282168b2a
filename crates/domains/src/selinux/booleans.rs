//! The policy's switches.

use std::collections::BTreeMap;
use std::sync::Arc;

use natron_engine::{
    Action, Actor, Context, Findable, Library, Observer, Outcome, Planned, Proposal, Resource, Resources,
};
use natron_engine::{Simulator, fail};
use natron_host::{Command, Host, View};
use natron_model::{CallResult, MinionView, ResourceId, Undo, arguments};
use natron_value::{Map, Value, map};

use super::current;

pub fn register(library: &mut Library) {
    library.functions.add(list_sebool).add(getsebool).add(setsebool).add(setsebools);
    library.add(boolean);
    library.watch::<Boolean>();
}

arguments! {
    /// Sets SELinux booleans.
    struct BooleanState for "selinux.boolean" {
        /// The boolean, unless there are `booleans`.
        name: String,
        /// `on` or `off`.
        value: Option<Value>,
        /// Several: a mapping to their values, or a list of names and such mappings.
        booleans: Option<Value>,
        /// Whether the values also hold after a reboot.
        persist: bool = false,
    }

    /// Returns all booleans.
    #[nature(read_only, needs_program("semanage"))]
    struct ListSebool for "selinux.list_sebool" {}

    /// Returns a boolean's value now and after a reboot.
    #[nature(read_only, needs_program("semanage"))]
    struct Getsebool for "selinux.getsebool" {
        /// Its name.
        boolean: String,
    }

    /// Sets a boolean.
    #[nature(needs_program("semanage"))]
    struct Setsebool for "selinux.setsebool" {
        /// Its name.
        boolean: String,
        /// `on` or `off`.
        value: Value,
        /// Whether the value also holds after a reboot.
        persist: bool = false,
    }

    /// Sets several booleans at once.
    #[nature(needs_program("semanage"))]
    struct Setsebools for "selinux.setsebools" {
        /// Their names and values.
        pairs: Map,
        /// Whether the values also hold after a reboot.
        persist: bool = false,
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Setting {
    now: bool,
    at_boot: bool,
    description: String,
}

fn word(is_on: bool) -> &'static str {
    if is_on { "on" } else { "off" }
}

impl Setting {
    fn to_map(&self) -> Map {
        map! { "State" => word(self.now), "Default" => word(self.at_boot), "Description" => &self.description }
    }
}

fn parse(listing: &str) -> BTreeMap<String, Setting> {
    let entry = |line: &str| {
        let (name, rest) = line.split_once('(')?;
        let (values, description) = rest.split_once(')')?;
        let (now, at_boot) = values.split_once(',')?;
        let setting = Setting {
            now: now.trim() == "on",
            at_boot: at_boot.trim() == "on",
            description: description.trim().into(),
        };
        Some((name.trim().to_owned(), setting))
    };
    listing.lines().filter_map(entry).collect()
}

fn list(view: &View) -> CallResult<Arc<BTreeMap<String, Setting>>> {
    Ok(view.cached(|| view.query_tool("semanage", &["boolean", "--list", "--noheading"]).map(|text| parse(&text)))?)
}

struct Boolean(String);

impl Resource for Boolean {
    type State = Setting;

    fn id(&self) -> ResourceId {
        ResourceId::new("selinux_boolean", &self.0)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<Setting>> {
        Ok(list(view)?.get(&self.0).cloned())
    }

    fn describe(_: &View, setting: &Setting) -> Map {
        map! { "now" => setting.now, "at_boot" => setting.at_boot }
    }
}

struct SetBooleans {
    values: BTreeMap<String, bool>,
    persists: bool,
}

impl SetBooleans {
    fn new(pairs: &Map, persists: bool) -> CallResult<SetBooleans> {
        let checked = |(name, value): (&Value, &Value)| {
            let name = name.to_string();
            if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                return fail(format!("Boolean {name} is not available"));
            }
            match value.to_string().to_lowercase().as_str() {
                "1" | "on" | "yes" | "true" => Ok((name, true)),
                "0" | "off" | "no" | "false" => Ok((name, false)),
                _ => fail(format!("{value} is not a valid value for the boolean {name}")),
            }
        };
        Ok(SetBooleans { values: pairs.iter().map(checked).collect::<CallResult<_>>()?, persists })
    }

    fn run(&self, host: &Host) -> CallResult<()> {
        let pairs = self.values.iter().map(|(name, is_on)| format!("{name}={}", word(*is_on)));
        host.run(&Command::tool("setsebool").args(self.persists.then_some("-P")).args(pairs))?.checked()?;
        Ok(())
    }
}

impl Action for SetBooleans {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        self.values.keys().cloned().map(Boolean).collect()
    }

    fn undo(&self) -> Undo {
        Undo::Exact
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        for (name, &now) in &self.values {
            let boolean = Boolean(name.clone());
            let old = current(simulator.state, "semanage", &boolean)?.unwrap_or_default();
            simulator.set(&boolean, Setting { now, at_boot: if self.persists { now } else { old.at_boot }, ..old });
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.run(actor.host)
    }
}

fn boolean(state: Observer<'_>, args: BooleanState) -> Planned<'_> {
    let given = args.booleans.filter(Value::is_truthy).unwrap_or_else(|| args.name.into());
    let mut pairs = Map::new();
    for item in given.one_or_many() {
        pairs.update(&item.as_map().cloned().unwrap_or_else(|| map! { item => args.value.clone() }));
    }
    let SetBooleans { values, persists } = SetBooleans::new(&pairs, args.persist)?;
    let shown = |now, at_boot| if persists { Value::from(vec![word(now), word(at_boot)]) } else { word(now).into() };
    let proposal = state.propose(|state| {
        let mut correct = Vec::new();
        let mut action = SetBooleans { values: BTreeMap::new(), persists };
        let mut changes = Map::new();
        for (name, &wanted) in &values {
            let old = match current(state, "semanage", &Boolean(name.clone()))? {
                Some(old) if old.now == wanted && (old.at_boot == wanted || !persists) => {
                    correct.push(name.as_str());
                    continue;
                }
                Some(old) => shown(old.now, old.at_boot),
                None if state.awaits_program("semanage") => Value::Null,
                None => return fail(format!("Boolean {name} is not available")),
            };
            changes.insert(name, map! { "old" => old, "new" => shown(wanted, wanted) });
            action.values.insert(name.clone(), wanted);
        }
        let start = match correct.join(", ") {
            names if names.is_empty() => names,
            names => format!("The following booleans were in the correct state: {names}\n"),
        };
        if changes.is_empty() {
            return Ok(Proposal::nothing(start.trim_end()));
        }
        let names = action.values.keys().cloned().collect::<Vec<_>>().join(", ");
        let preview =
            Outcome::pending(format!("{start}The following booleans would be changed: {names}"), changes.clone());
        let done = Outcome::changed(format!("{start}The following booleans have been changed: {names}"), changes);
        Ok(Proposal::new(preview, done).then(action))
    });
    Ok(proposal.about_all(values.keys().map(|name| Boolean(name.clone()).id())))
}

fn list_sebool(context: &Context, _: ListSebool) -> CallResult<Map> {
    Ok(list(&context.host)?.iter().map(|(name, setting)| (name, setting.to_map())).collect())
}

fn getsebool(context: &Context, args: Getsebool) -> CallResult<Map> {
    Ok(list(&context.host)?.get(&args.boolean).map(Setting::to_map).unwrap_or_default())
}

fn setsebool(context: &Context, args: Setsebool) -> CallResult<bool> {
    setsebools(context, Setsebools { pairs: map! { args.boolean => args.value }, persist: args.persist })
}

fn setsebools(context: &Context, args: Setsebools) -> CallResult<bool> {
    SetBooleans::new(&args.pairs, args.persist)?.run(&context.host).map(|()| true)
}

impl Findable for Boolean {
    const KIND: &'static str = "selinux_boolean";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<Boolean> {
        Some(Boolean(id.name.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_listing_and_checks_what_is_set() {
        let booleans = parse("httpd_can_network_connect      (on   ,  off)  Allow httpd (all of it) to connect\n\n");
        let expected = Setting { now: true, at_boot: false, description: "Allow httpd (all of it) to connect".into() };
        assert_eq!(booleans["httpd_can_network_connect"], expected);
        for pairs in [map! { "-P" => true }, map! { "a=1 b" => true }, map! { "a" => "maybe" }] {
            assert!(SetBooleans::new(&pairs, false).is_err());
        }
    }
}
