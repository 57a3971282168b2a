//! `kmod.present` and `kmod.absent`.

use natron_engine::{Applied, Observer, Outcome, Planned, Proposal, Resource, Ticket};
use natron_model::{CallResult, Verdict, arguments};
use natron_value::Map;

use super::actions::{KernelModule, SetModule};
use super::client::{self, BootList, BootListEdit, ModuleNames, canonical};
use crate::file::current_text;

arguments! {
    /// Loads kernel modules. One that is built into the kernel counts as loaded.
    #[nature(strict_arguments)]
    pub struct Present for "kmod.present" {
        /// The module.
        name: String,
        /// Whether to load it at boot too.
        persist: bool = false,
        /// Several modules, in place of `name`.
        mods: Option<Vec<String>>,
    }

    /// Unloads kernel modules.
    #[nature(strict_arguments)]
    pub struct Absent for "kmod.absent" {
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

/// Which of the modules are loaded.
fn loaded_among(state: Observer<'_>, modules: &[String]) -> CallResult<ModuleNames> {
    let on_host = if state.awaits_program("lsmod") { ModuleNames::new() } else { client::loaded(state.view)? };
    let is_loaded =
        |name: &String| state.would_exist(&KernelModule::named(name).id()).unwrap_or(on_host.contains(name));
    Ok(modules.iter().map(|module| canonical(module)).filter(is_loaded).collect())
}

fn loaded_at_boot(state: Observer<'_>) -> CallResult<ModuleNames> {
    Ok(BootList(current_text(state, BootList::path(state.view))?).modules())
}

/// The modules that are among `names`, and the others.
fn partition(modules: &[String], names: &ModuleNames) -> (Vec<String>, Vec<String>) {
    modules.iter().cloned().partition(|module| names.contains(&canonical(module)))
}

/// The actions of a state, one for each module. Each is applied, whatever becomes of the others.
struct ModuleTickets {
    load: bool,
    tickets: Vec<(String, Ticket<ModuleNames>)>,
}

impl ModuleTickets {
    fn push(proposal: &mut Proposal<'_>, modules: Vec<String>, load: bool, at_boot: Option<BootListEdit>) -> Self {
        let mut tickets = Vec::new();
        for module in modules {
            let ticket = proposal.push(SetModule { module: module.clone(), load, at_boot });
            tickets.push((module, ticket));
        }
        ModuleTickets { load, tickets }
    }

    /// The comment starts with `lines`.
    fn report(self, applied: &mut Applied<'_>, mut lines: Vec<String>) -> Outcome {
        let verb = if self.load { "load" } else { "remove" };
        let participle = if self.load { "Loaded" } else { "Removed" };
        let mut changes = Map::new();
        let mut done = Vec::new();
        let mut failures = Vec::new();
        for (module, ticket) in self.tickets {
            match applied.output(ticket) {
                Ok(changed) => {
                    for name in changed {
                        changes.insert(name, participle.to_lowercase());
                    }
                    if changes.contains_key(&canonical(&module)) {
                        done.push(module);
                    } else {
                        failures.push(format!("Failed to {verb} kernel module {module}"));
                    }
                }
                Err(error) => failures.push(format!("Failed to {verb} kernel module {module}: {error}")),
            }
        }
        let verdict = if failures.is_empty() { Verdict::Succeeded } else { Verdict::Failed };
        if !done.is_empty() {
            lines.push(format!("{participle} kernel {}", listed(&done)));
        }
        lines.extend(failures);
        Outcome::new(verdict, lines.join("\n"), changes)
    }
}

pub fn present(state: Observer<'_>, Present { name, persist, mods }: Present) -> Planned<'_> {
    let modules = mods.unwrap_or(vec![name]);
    let proposal = state.propose(|state| propose_present(state, &modules, persist));
    Ok(proposal.about_all(modules.iter().map(|module| KernelModule::named(module).id())))
}

fn propose_present<'a>(state: Observer<'a>, modules: &[String], persist: bool) -> CallResult<Proposal<'a>> {
    let mut in_place = &loaded_among(state, modules)? | &client::built_in(state.view)?;
    if persist {
        in_place = &in_place & &loaded_at_boot(state)?;
    }
    let (kept, missing) = partition(modules, &in_place);
    let mut lines = Vec::from_iter(sentence(&kept, "already present"));
    let Some(pending) = sentence(&missing, "set to be loaded") else { return Ok(Proposal::nothing(lines.concat())) };
    let preview = [lines.as_slice(), &[pending]].concat().join("\n");

    let (wanted, unavailable) = partition(&missing, &client::available(state.view)?);
    let complaint = sentence(&unavailable, "unavailable");
    lines.extend(complaint.clone());
    let mut proposal = Proposal::pending(preview, Map::new()).keep_going().expect_partial_failure(complaint);
    let tickets = ModuleTickets::push(&mut proposal, wanted, true, persist.then_some(BootListEdit::Add));
    Ok(proposal.done_with(move |applied| {
        let outcome = tickets.report(applied, lines);
        Ok(if unavailable.is_empty() { outcome } else { Outcome { verdict: Verdict::Failed, ..outcome } })
    }))
}

pub fn absent(state: Observer<'_>, Absent { name, persist, comment, mods }: Absent) -> Planned<'_> {
    let modules = mods.unwrap_or(vec![name]);
    let proposal = state.propose(|state| {
        let mut in_place = loaded_among(state, &modules)?;
        if persist {
            in_place.extend(loaded_at_boot(state)?);
        }
        let (unwanted, gone) = partition(&modules, &in_place);
        let Some(preview) = sentence(&unwanted, "set to be removed") else {
            return Ok(Proposal::nothing(sentence(&gone, "already removed").unwrap_or_default()));
        };
        let mut proposal = Proposal::pending(preview, Map::new()).keep_going();
        let at_boot = persist.then(|| BootListEdit::removal(comment));
        let tickets = ModuleTickets::push(&mut proposal, unwanted, false, at_boot);
        Ok(proposal.done_with(|applied| Ok(tickets.report(applied, Vec::new()))))
    });
    Ok(proposal.about_all(modules.iter().map(|module| KernelModule::named(module).id())))
}
