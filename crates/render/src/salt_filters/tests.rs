//! What the recorded cases cannot show: limits, refusals and chance.

use natron_model::Call;
use natron_value::{Value, map};

use super::registry;
use crate::functions::tests::inputs;

fn answer(call: &Call) -> String {
    registry().call(&inputs(), call).map_or_else(|error| error.to_string(), |returned| returned.value.to_string())
}

#[test]
fn refuses_huge_results_and_bad_arguments() {
    let numbers: Value = (0..100).collect();
    for (call, words) in [
        (Call::new("permutations").arg(&numbers), "limit of 1048576 items"),
        (Call::new("product").arg(&numbers).kwarg("repeat", i64::MAX), "limit of 1048576 items"),
        (Call::new("combinations").arg(&numbers).arg(50), "limit of 1048576 items"),
        (Call::new("network_hosts").arg("10.0.0.0/8"), "limit of 1048576 addresses"),
        (Call::new("set_dict_key_value").arg(map! {}).arg(":".repeat(9999)).arg(1), "at most 128 steps"),
        (Call::new("ipv4").arg("10.0.0.1").arg("privat"), "Did you mean 'private'?"),
        (Call::new("max").arg(vec![Value::from(1), "a".into()]), "cannot compare text with an integer"),
        (Call::new("regex_search").arg("a").arg("[a"), "unterminated character set at position 0"),
        (Call::new("strftime").arg(1e300), "is not a date"),
    ] {
        assert!(answer(&call).contains(words), "{}", answer(&call));
    }
}

#[test]
fn takes_time_and_chance_from_the_inputs() {
    assert_eq!(answer(&Call::new("strftime").arg("tomorrow")), "1970-01-02");
    let mac = Call::new("gen_mac").arg("52:54:00");
    assert_eq!((answer(&mac).len(), answer(&mac)), (17, answer(&mac)));
}

#[test]
fn many_records_stay_cheap() {
    let records: Value = (0..20_000).map(|number| map! { "n" => number / 2 }).collect();
    let unique = registry().call(&inputs(), &Call::new("unique").arg(records)).unwrap().value;
    assert_eq!(unique.one_or_many().len(), 10_000);
}
