//! The kind `git` of `ext_pillar`: pillar trees with top files of their own, which come with the snapshot.

use std::collections::BTreeSet;

use natron_model::git_pillar::{Applies, GitPillarTree};
use natron_model::{Diagnostic, Diagnostics};
use natron_value::Map;

use crate::pillar::{Environments, Merging, Trace, load_assigned};
use crate::report::Problems;
use crate::tree::Tree;

/// The data of one `git` item of `ext_pillar`.
pub fn load(
    tree: &Tree,
    item: usize,
    run: &Environments,
    merging: &Merging,
    report: &mut Problems,
    mut trace: Option<&mut Trace>,
) -> Map {
    let mut load_one = |environment: &str| -> Result<Map, Diagnostics> {
        // With a fallback this is any text that the minion likes, and templates paste `saltenv` into YAML.
        if !environment.chars().all(|c| c.is_alphanumeric() || "._-/+@".contains(c)) {
            let message =
                format!("ext_pillar 'git': the environment {environment:?} has more than letters, digits and ._-/+@");
            return Err(Diagnostic::new(message).into());
        }
        let own = Tree::new(tree.inputs())?;
        let mut report = Problems::new(&own);
        let mut traced = Trace::default();
        let only = Environments { pillarenv: Some(environment.to_owned()), saltenv: None };
        let layers = load_assigned(&own, &only, merging, &mut report, trace.is_some().then_some(&mut traced));
        trace.iter_mut().for_each(|trace| trace.layers.append(&mut traced.layers));
        report.finish(|_| Vec::new()).map(|()| merging.fold(layers))
    };
    let mut layers = Vec::new();
    for (files, environment) in trees(tree, item, run) {
        match tree.inputs().within(&files, &environment, || load_one(&environment)) {
            Ok(layer) => layers.push(layer),
            Err(errors) => errors.0.into_iter().for_each(|error| report.add(error)),
        }
    }
    merging.fold(layers)
}

/// Whether any `git` item of `ext_pillar` has a tree for the run's `pillarenv`.
pub fn has_environment(tree: &Tree, run: &Environments) -> bool {
    let items: BTreeSet<usize> = tree.inputs().git_pillar_trees().iter().map(|tree| tree.item).collect();
    items.into_iter().any(|item| !trees(tree, item, run).is_empty())
}

/// The trees that a run reads of one `git` item, in order, each with the name of its environment.
fn trees(tree: &Tree, item: usize, run: &Environments) -> Vec<(GitPillarTree, String)> {
    let asked = run.pillarenv.as_deref().or(run.saltenv.as_deref()).unwrap_or("base");
    let mut trees = tree.inputs().git_pillar_trees();
    trees.retain(|tree| tree.item == item && !matches!(&tree.applies, Applies::To(other) if other != asked));
    // A remote's tree for other runs comes after those for named ones.
    trees.dedup_by_key(|tree| tree.remote);
    let named = trees.into_iter().map(|tree| (tree.clone(), tree.environment.unwrap_or_else(|| asked.to_owned())));
    named.filter(|(_, environment)| run.pillarenv.as_ref().is_none_or(|only| only == environment)).collect()
}
