//! Whole compiles of trees in memory. What must equal Salt's answer is in the recorded cases instead.

mod ahead;
mod errors;
mod explain;
mod limits;
mod ordering;
mod top;

use std::sync::Arc;

use natron_inputs::{Compiled, HostAccess, Inputs};
use natron_model::{CompileRequest, Diagnostics, Facts, Layer, LowState, MemoryFiles, Moment, Selection};
use natron_value::Map;

fn inputs<P: AsRef<str>, T: AsRef<str>>(files: &[(P, T)]) -> Arc<Inputs> {
    inputs_with(files, Map::new())
}

fn inputs_with<P: AsRef<str>, T: AsRef<str>>(files: &[(P, T)], mut opts: Map) -> Arc<Inputs> {
    opts.insert("id", "web1");
    let files = MemoryFiles::new(files.iter().map(|(path, text)| (path.as_ref(), text.as_ref())));
    let facts = Facts { opts, ..Facts::default() };
    Inputs::new(Arc::new(files), facts, HostAccess::Recorded(Vec::new()), Moment::default())
}

/// Compiles the top file if there is one, or else the SLS `main`.
fn compile<P: AsRef<str>, T: AsRef<str>>(files: &[(P, T)]) -> Result<LowState, Diagnostics> {
    let has_top = files.iter().any(|(path, _)| path.as_ref() == "top.sls");
    let selection = if has_top { Selection::Top(None) } else { Selection::Sls(vec!["main".to_owned()]) };
    match crate::states(&inputs(files), &CompileRequest::new(selection, Layer::Low))? {
        Compiled::Low(low) => Ok(low),
        other => panic!("asked for chunks, got {other:?}"),
    }
}

fn ids(low: &LowState) -> Vec<&str> {
    low.chunks.iter().map(|chunk| chunk.id.as_str()).collect()
}

/// The IDs that the requisites of a state name.
fn targets<'a>(low: &'a LowState, id: &str) -> Vec<&'a str> {
    let requisites = low.chunks.iter().filter(|chunk| chunk.id == id).flat_map(|chunk| &chunk.requisites);
    requisites.flat_map(|requisite| &low.groups[requisite.targets]).map(|at| low.chunks[*at].id.as_str()).collect()
}
