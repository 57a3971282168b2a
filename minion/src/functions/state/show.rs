//! The functions that show a layer of a compile and run nothing.

use std::sync::Arc;

use indexmap::IndexSet;
use natron_inputs::Compiled;
use natron_model::{CallResult, Keywords, Layer, Registry, Returned, Selection, arguments};
use natron_python::Folder;
use natron_value::Value;

use super::OPTIONS;
use super::options::{Names, Run, named_sls};
use crate::session::Session;

arguments! {
    /// Shows which SLS the top file assigns to the minion, by environment.
    #[nature(shares_options(OPTIONS))]
    struct ShowTop for "state.show_top" {
        /// The options of `state.apply`.
        options: Keywords,
    }

    /// Shows the high data of everything that the top file assigns.
    #[nature(shares_options(OPTIONS))]
    struct ShowHighstate for "state.show_highstate" {
        /// The options of `state.apply`.
        options: Keywords,
    }

    /// Shows the low chunks of everything that the top file assigns, in the order in which they run.
    #[nature(shares_options(OPTIONS))]
    struct ShowLowstate for "state.show_lowstate" {
        /// The options of `state.apply`.
        options: Keywords,
    }

    /// Lists the SLS that a highstate would run states from.
    #[nature(shares_options(OPTIONS))]
    struct ShowStates for "state.show_states" {
        /// The options of `state.apply`.
        options: Keywords,
    }

    /// Shows the high data of SLS.
    #[nature(shares_options(OPTIONS))]
    struct ShowSls for "state.show_sls" {
        /// The SLS.
        mods: Names,
        /// The options of `state.apply`.
        options: Keywords,
    }

    /// Shows the low chunks of SLS, in the order in which they run.
    #[nature(shares_options(OPTIONS))]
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
        .add(|session, args: ShowTop| show(session, args.options, TOP, Layer::Top))
        .add(|session, args: ShowHighstate| show(session, args.options, TOP, Layer::High))
        .add(|session, args: ShowLowstate| show(session, args.options, TOP, Layer::Low))
        .add(|session, args: ShowSls| show(session, args.options, named_sls(args.mods)?, Layer::High))
        .add(|session, args: ShowLowSls| show(session, args.options, named_sls(args.mods)?, Layer::LowAsWritten))
        .add(|session, args: SlsExists| {
            Ok(show(session, args.options, named_sls(args.mods)?, Layer::High)?.retcode == 0)
        })
        .add(|session, args: ShowStates| Ok(sls_names(show(session, args.options, TOP, Layer::Low)?)));
}

fn show(caller: &Session, options: Keywords, selection: Selection, layer: Layer) -> CallResult {
    let run = Run::new(caller, options, false)?;
    Ok(match super::compile(&run.session, &run.request(selection, layer)) {
        Ok(Compiled::Top(data) | Compiled::High(data)) => data.into(),
        Ok(Compiled::Low(low)) => {
            let python = run.session.job.python();
            let in_tree = |module: &str| python.library().may_define(Folder::States, &format!("{module}.mod_watch"));
            natron_compile::show_chunks(&low, &|module| {
                natron_domains::library().has_watcher(module) || in_tree(module)
            })
            .into()
        }
        Ok(Compiled::Plan(plan)) => natron_model::to_data(&plan)?.into(),
        Ok(_) => return Err(natron_model::CallError::failed("the master compiled another layer than was asked for")),
        Err(errors) => errors,
    })
}

fn sls_names(chunks: Returned) -> Returned {
    if chunks.retcode != 0 {
        return chunks;
    }
    let names: IndexSet<&Value> = chunks.value.one_or_many().iter().filter_map(|chunk| chunk.get("__sls__")).collect();
    names.into_iter().collect::<Value>().into()
}
