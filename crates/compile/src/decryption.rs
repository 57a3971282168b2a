//! What a pillar compile does about encrypted values, beyond the renderer: `decrypt_pillar` and the `ext_pillar`.

use natron_render::gpg;
use natron_value::{Map, Origin, Value};

use crate::report::Problems;
use crate::tree::Tree;

/// The kind `gpg` of `ext_pillar`, which decrypts all that came before it.
pub fn decrypt_all(tree: &Tree, pillar: Map, origin: Option<Origin>, report: &mut Problems) -> Map {
    let mut data = Value::Map(pillar);
    gpg::decrypt(tree.inputs(), &mut data, "", origin).unwrap_or_else(|error| report.add(error));
    data.as_map().cloned().unwrap_or_default()
}

/// Decrypts under the keys that `decrypt_pillar` lists. The config's loader has checked their renderers.
pub fn decrypt_listed(tree: &Tree, pillar: &mut Map, report: &mut Problems) {
    let Some(listed) = tree.setting("decrypt_pillar") else { return };
    let delimiter = tree.text_setting("decrypt_pillar_delimiter").unwrap_or(":".to_owned());
    let keys =
        listed.one_or_many().iter().flat_map(|item| item.as_map().map_or(vec![item], |map| map.keys().collect()));
    for key in keys.map(Value::to_string) {
        if let Some((value, origin)) = find(pillar, &key, &delimiter) {
            gpg::decrypt(tree.inputs(), value, &key, origin).unwrap_or_else(|error| report.add(error));
        }
    }
}

fn find<'a>(map: &'a mut Map, path: &str, delimiter: &str) -> Option<(&'a mut Value, Option<Origin>)> {
    let (step, rest) = path.split_once(delimiter).map_or((path, None), |(step, rest)| (step, Some(rest)));
    let key = map.keys().find(|key| key.to_string() == step)?.clone();
    let origin = map.origin(&key).cloned();
    let value = map.get_mut(&key)?;
    match rest {
        Some(rest) => find(value.as_map_mut()?, rest, delimiter),
        None => Some((value, origin)),
    }
}
