//! The `profile` outputter: how long each state took, with the slowest last.

use natron_model::StateResult;
use natron_value::{Value, map};

use super::rows::Rows;
use super::{Options, Returns, nested, table};

/// A return that is no state run, such as an error, is shown as `nested` shows it.
pub fn format(returns: &Returns, options: &Options) -> String {
    let mut parts = Vec::new();
    for (id, value) in returns {
        let Some(states) = value.states().filter(|states| !states.is_empty()) else {
            parts.push(nested::format(&map! { id => value.to_value() }.into(), options));
            continue;
        };
        let mut states: Vec<_> = states.iter().collect();
        states.sort_by(|a, b| milliseconds(a).total_cmp(&milliseconds(b)));
        let rows: Value = states.into_iter().map(row).collect();
        parts.push(table::framed(&Rows::new(&map! { id => rows }.into()), options));
    }
    parts.iter().map(|part| format!("{}\n", part.trim_end())).collect()
}

fn row(state: &StateResult) -> Value {
    let duration = format!("{:.3}", milliseconds(state));
    let name = state.listed_name().into_owned();
    map! { "name" => name, "mod.fun" => state.full_function(), "result" => state.verdict, "duration (ms)" => duration }
        .into()
}

/// A run that came in Salt's shape has its durations among the further keys.
fn milliseconds(state: &StateResult) -> f64 {
    let reported = || state.extra.get("duration")?.as_number();
    state.timing.map(|timing| timing.duration.as_secs_f64() * 1000.0).or_else(reported).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use natron_model::{Return, Verdict};

    use super::*;

    #[test]
    fn the_slowest_state_is_last_and_an_error_is_still_shown() {
        let state = |name: &str, duration: f64| StateResult {
            extra: map! { "duration" => duration },
            ..StateResult::stand_in("cmd", "run", name, name, Verdict::Succeeded)
        };
        let run = natron_model::run::salt::write(vec![state("slow", 100.0), state("quick", 9.0)]);
        let returns = [("web1".into(), Return::from(run)), ("web2".into(), Return::from("It did not return"))];
        let text = format(&returns, &Options::default());
        let places = ["quick", "9.000", "slow", "100.000", "It did not return"].map(|word| text.find(word).unwrap());
        assert!(places.is_sorted(), "{text}");
    }
}
