//! Kernel modules.

use natron_engine::{Library, Observer, Outcome, Plan, Planned};
use natron_host::Host;
use natron_model::{CallResult, Verdict, arguments};
use natron_value::Map;

use super::functions::{self as kmod, Names, canonical};

pub fn register(library: &mut Library) {
    library.add(present).add(absent);
}

arguments! {
    /// Loads kernel modules. One that is built into the kernel counts as loaded.
    #[nature(strict_arguments)]
    struct Present for "kmod.present" {
        /// The module.
        name: String,
        /// Whether to load it at boot too.
        persist: bool = false,
        /// Several modules, in place of `name`.
        mods: Option<Vec<String>>,
    }

    /// Unloads kernel modules.
    #[nature(strict_arguments)]
    struct Absent for "kmod.absent" {
        /// The module.
        name: String,
        /// Whether to stop loading it at boot too.
        persist: bool = false,
        /// Whether its line is commented out and not deleted.
        comment: bool = true,
        /// Several modules, in place of `name`.
        mods: Option<Vec<String>>,
    }
}

/// "module a", or "modules a, b".
fn listed(modules: &[String]) -> String {
    format!("module{} {}", if modules.len() == 1 { "" } else { "s" }, modules.join(", "))
}

/// What some modules are, if there are any.
fn sentence(modules: &[String], state: &str) -> Option<String> {
    let verb = if modules.len() == 1 { "is" } else { "are" };
    (!modules.is_empty()).then(|| format!("Kernel {} {verb} {state}", listed(modules)))
}

fn paragraph(sentences: impl IntoIterator<Item = Option<String>>) -> String {
    sentences.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

fn loaded(state: Observer<'_>) -> CallResult<Names> {
    if state.awaits_program("lsmod") { Ok(Names::new()) } else { kmod::loaded(state.view) }
}

/// Acts on each module, whatever becomes of the others. `verbs` are the present and the past.
fn change_each(modules: Vec<String>, [verb, past]: [&str; 2], act: impl Fn(&str) -> CallResult<Names>) -> Outcome {
    let (mut changes, mut done, mut failures) = (Map::new(), Vec::new(), Vec::new());
    for module in modules {
        match act(&module) {
            Ok(changed) => {
                changed.iter().for_each(|name| drop(changes.insert(name, past.to_lowercase())));
                if changes.contains_key(&canonical(&module)) {
                    done.push(module);
                } else {
                    failures.push(Some(format!("Failed to {verb} kernel module {module}")));
                }
            }
            Err(error) => failures.push(Some(format!("Failed to {verb} kernel module {module}: {error}"))),
        }
    }
    let verdict = if failures.is_empty() { Verdict::Succeeded } else { Verdict::Failed };
    let done = (!done.is_empty()).then(|| format!("{past} kernel {}", listed(&done)));
    Outcome::new(verdict, paragraph([done].into_iter().chain(failures)), changes)
}

fn present(state: Observer<'_>, Present { name, persist, mods }: Present) -> Planned<'_> {
    let mut in_place = &loaded(state)? | &kmod::built_in(state.view)?;
    if persist {
        in_place = &in_place & &kmod::persistent(state.view)?;
    }
    let (kept, missing): (Vec<_>, Vec<_>) =
        mods.unwrap_or(vec![name]).into_iter().partition(|module| in_place.contains(&canonical(module)));
    let kept = sentence(&kept, "already present");
    if missing.is_empty() {
        return Ok(Plan::nothing(kept.unwrap_or_default()));
    }
    let preview = paragraph([kept.clone(), sentence(&missing, "set to be loaded")]);
    let available = kmod::available(state.view)?;
    let (wanted, unavailable): (Vec<_>, Vec<_>) =
        missing.into_iter().partition(|it| available.contains(&canonical(it)));
    let unavailable = sentence(&unavailable, "unavailable");
    let obstacle = unavailable.clone();
    let load = move |host: &Host| {
        let outcome = change_each(wanted, ["load", "Loaded"], |module| kmod::load(host, module, persist));
        let verdict = if unavailable.is_some() { Verdict::Failed } else { outcome.verdict };
        let comment = paragraph([kept, unavailable, Some(outcome.comment).filter(|text| !text.is_empty())]);
        Ok(Outcome::new(verdict, comment, outcome.changes))
    };
    // A module brings parameters and devices that later states may need.
    let plan = Plan::change(preview, Map::new(), load).unpredictable();
    Ok(obstacle.into_iter().fold(plan, Plan::expect_failure))
}

fn absent(state: Observer<'_>, Absent { name, persist, comment, mods }: Absent) -> Planned<'_> {
    let mut in_place = loaded(state)?;
    if persist {
        in_place.extend(kmod::persistent(state.view)?);
    }
    let (unwanted, gone): (Vec<_>, Vec<_>) =
        mods.unwrap_or(vec![name]).into_iter().partition(|module| in_place.contains(&canonical(module)));
    let Some(preview) = sentence(&unwanted, "set to be removed") else {
        return Ok(Plan::nothing(sentence(&gone, "already removed").unwrap_or_default()));
    };
    Ok(Plan::change(preview, Map::new(), move |host| {
        Ok(change_each(unwanted, ["remove", "Removed"], |module| kmod::remove(host, module, persist, comment)))
    }))
}
