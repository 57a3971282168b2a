//! The functions that show a layer of a compile and run nothing.

use std::sync::Arc;

use indexmap::IndexSet;
use natron_bus::layer::{CompileLayer, High, Low, LowAsWritten, Top};
use natron_model::{CallResult, Keywords, LowState, Registry, Returned, Selection, arguments};
use natron_python::Folder;
use natron_value::{Map, Value};

use super::OPTIONS;
use super::options::{Names, Run, named_sls};
use crate::session::Session;

arguments! {
    /// Shows which SLS the top file assigns to the minion, by environment.
    #[nature(compiles_states, shares_options(OPTIONS))]
    struct ShowTop for "state.show_top" {
        /// The options of `state.apply`.
        options: Keywords,
    }

    /// Shows the high data of everything that the top file assigns.
    #[nature(compiles_states, shares_options(OPTIONS))]
    struct ShowHighstate for "state.show_highstate" {
        /// The options of `state.apply`.
        options: Keywords,
    }

    /// Shows the low chunks of everything that the top file assigns, in the order in which they run.
    #[nature(compiles_states, shares_options(OPTIONS))]
    struct ShowLowstate for "state.show_lowstate" {
        /// The options of `state.apply`.
        options: Keywords,
    }

    /// Lists the SLS that a highstate would run states from.
    #[nature(compiles_states, shares_options(OPTIONS))]
    struct ShowStates for "state.show_states" {
        /// The options of `state.apply`.
        options: Keywords,
    }

    /// Shows the high data of SLS.
    #[nature(compiles_states, shares_options(OPTIONS))]
    struct ShowSls for "state.show_sls" {
        /// The SLS.
        mods: Names,
        /// The options of `state.apply`.
        options: Keywords,
    }

    /// Shows the low chunks of SLS, in the order in which they run.
    #[nature(compiles_states, shares_options(OPTIONS))]
    struct ShowLowSls for "state.show_low_sls" {
        /// The SLS.
        mods: Names,
        /// The options of `state.apply`.
        options: Keywords,
    }

    /// Whether SLS exist and compile.
    struct SlsExists for "state.sls_exists" {
        /// The SLS.
        mods: Names,
        /// The options of `state.apply`.
        options: Keywords,
    }
}

pub fn register(registry: &mut Registry<Arc<Session>>) {
    const TOP: Selection = Selection::Top(None);
    registry
        .add(|session, args: ShowTop| show::<Top>(session, args.options, TOP))
        .add(|session, args: ShowHighstate| show::<High>(session, args.options, TOP))
        .add(|session, args: ShowLowstate| show_chunks::<Low>(session, args.options, TOP))
        .add(|session, args: ShowSls| show::<High>(session, args.options, named_sls(args.mods)?))
        .add(|session, args: ShowLowSls| show_chunks::<LowAsWritten>(session, args.options, named_sls(args.mods)?))
        .add(|session, args: SlsExists| Ok(show::<High>(session, args.options, named_sls(args.mods)?)?.retcode == 0))
        .add(|session, args: ShowStates| Ok(sls_names(show_chunks::<Low>(session, args.options, TOP)?)));
}

fn show<L: CompileLayer<Output = Map>>(caller: &Session, options: Keywords, selection: Selection) -> CallResult {
    let run = Run::new(caller, options, false)?;
    Ok(super::compile::<L>(&run.session, &run.request(selection)).map_or_else(|errors| errors, Returned::from))
}

fn show_chunks<L: CompileLayer<Output = LowState>>(
    caller: &Session,
    options: Keywords,
    selection: Selection,
) -> CallResult {
    let run = Run::new(caller, options, false)?;
    let low = match super::compile::<L>(&run.session, &run.request(selection)) {
        Ok(low) => low,
        Err(errors) => return Ok(errors),
    };
    let python = run.session.job.python();
    let has_watcher = |module: &str| {
        natron_domains::library().has_watcher(module)
            || python.library().may_define(Folder::States, &format!("{module}.mod_watch"))
    };
    Ok(natron_compile::show_chunks(low, &has_watcher).into())
}

fn sls_names(chunks: Returned) -> Returned {
    if chunks.retcode != 0 {
        return chunks;
    }
    let names: IndexSet<&Value> = chunks.value.one_or_many().iter().filter_map(|chunk| chunk.get("__sls__")).collect();
    names.into_iter().collect::<Value>().into()
}
