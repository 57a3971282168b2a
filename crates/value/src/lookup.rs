//! `a:b:c` look-up.

use crate::{Map, Value, yaml};

impl Map {
    /// Follows a path such as `site:racks:0`, as `grains.get` and `pillar.get` do.
    pub fn lookup(&self, path: &str, delimiter: &str) -> Option<&Value> {
        let mut steps = path.split(delimiter);
        let first = self.step(steps.next()?)?;
        steps.try_fold(first, Value::step)
    }

    /// One step of a path. A step such as `80` or `true` also finds a key that is not text.
    pub fn step(&self, step: &str) -> Option<&Value> {
        // Most misses are ordinary words, which do not need a parser.
        let is_word = || step.starts_with(|c: char| c.is_alphabetic() || c == '_') && step != "None";
        self.get(step)
            .or_else(|| self.get(&if is_word() { yaml::resolve_plain(step) } else { yaml::load_argument(step) }))
    }
}

impl Value {
    /// One step of a path. In a list it is a key of a mapping inside the list, or else an index.
    pub fn step(&self, step: &str) -> Option<&Value> {
        match self {
            Value::Map(map) => map.step(step),
            Value::List(items) => {
                let index = step.parse::<i64>().ok();
                let key = index.map_or_else(|| Value::from(step), Value::Int);
                items.iter().find_map(|item| item.as_map()?.get(&key)).or_else(|| {
                    let index = index?;
                    let from_start = if index < 0 { index + items.len() as i64 } else { index };
                    items.get(usize::try_from(from_start).ok()?)
                })
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{Value, map};

    #[test]
    fn walks_mappings_and_lists() {
        let data = map! { "a" => map! { 80 => "http", "l" => vec![Value::from("x"), map! { "k" => 1 }.into()] } };
        assert_eq!(data.lookup("a:80", ":"), Some(&"http".into()));
        assert_eq!(data.lookup("a/l/-2", "/"), Some(&"x".into()));
        assert_eq!(data.lookup("a:l:k", ":"), Some(&1.into()));
        assert_eq!(data.lookup("a:l:2", ":"), None);
        assert_eq!(data.lookup("a:80:deeper", ":"), None);
    }
}
