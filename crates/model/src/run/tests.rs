use std::time::Duration;

use jiff::tz::Offset;
use natron_value::{Origin, map};

use super::*;
use crate::{Change, ContentHash, ResourceId, ResourceState, Timing, Undo};

fn state(number: usize) -> StateResult {
    let path = format!("/etc/app/{number}.conf");
    let started = "2030-01-01T23:30:00.000042Z".parse().unwrap();
    StateResult {
        sls: Some("app".to_owned()),
        origin: Some(Origin { file: format!("/srv/salt/app/part{}.sls", number / 10).into(), line: 7 }),
        comment: format!("File {path} is in the correct state"),
        run_number: number,
        timing: Some(Timing { started, offset: Offset::constant(2), duration: Duration::from_micros(1500) }),
        subjects: vec![ResourceId::new("path", &path)],
        ..StateResult::stand_in("file", "managed", &format!("f{number}"), &path, Verdict::Succeeded)
    }
}

fn run(states: Vec<StateResult>) -> Return {
    let revision = Some(TreeRevision { digest: ContentHash::of(b"tree"), commits: Vec::new() });
    let started = Timestamp::UNIX_EPOCH;
    RunRecord { revision, ..RunRecord::of_states(states, Default::default(), started, started) }.into()
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec_named(value).unwrap()
}

fn change(before: ResourceState, after: ResourceState, undo: Undo) -> Change {
    Change { resource: ResourceId::new("line", "a").within("/etc/hosts"), before, after, undo }
}

#[test]
fn a_record_comes_back_whole_also_through_a_reader_that_takes_it_for_data() {
    let mut states: Vec<_> = (0..25).map(state).collect();
    states[3].origin = None;
    states[4].verdict = Verdict::Pending;
    states[5].changes = map! { "diff" => "New file" };
    states[5].applied =
        vec![change(ResourceState::Absent, ResourceState::Present(map! { "mode" => 420 }), Undo::best_effort("why"))];
    let record = run(states);
    let as_data: Value = rmp_serde::from_slice(&encode(&record)).unwrap();
    assert_eq!(rmp_serde::from_slice::<Return>(&encode(&as_data)).unwrap(), record);
    for shape in [as_data, record.to_value()] {
        assert!(!Size::of(&shape).exceeds(record.size()));
    }
}

#[test]
fn data_that_only_resembles_a_record_stays_data() {
    for data in [Value::from("natron_run"), map! { "natron_run" => 1 }.into(), Value::Null, vec![1.5].into()] {
        assert_eq!(rmp_serde::from_slice::<Return>(&encode(&data)).unwrap(), Return::Data(data));
    }
}

#[test]
fn a_converged_run_is_smaller_than_in_salts_shape() {
    let record = run((0..1000).map(state).collect());
    assert!(encode(&record).len() < encode(&record.to_value()).len());
}

#[test]
fn salts_shape_has_the_hosts_time_of_day_and_the_declared_name() {
    let renamed = StateResult { declared_name: Some("a_|-b".to_owned()), ..state(0) };
    let shape = run(vec![renamed]).into_value();
    let result = shape.get("file_|-f0_|-a_|-b_|-managed").unwrap();
    assert_eq!(result.get("start_time"), Some(&"01:30:00.000042".into()));
    assert_eq!(result.get("duration"), Some(&1.5.into()));
    assert_eq!(salt::read(&shape).unwrap()[0].listed_name(), "a_|-b");
}

#[test]
fn states_that_redaction_makes_alike_keep_a_tag_each() {
    let masked = StateResult::stand_in("cmd", "run", MASK, MASK, Verdict::Failed);
    assert_eq!(salt::write(vec![masked; 3]).len(), 3);
}

#[test]
fn an_opaque_action_of_a_state_that_had_nothing_to_do_is_no_change() {
    let opaque = change(ResourceState::Unknown, ResourceState::Unknown, Undo::impossible("a command"));
    let refresh = Change { undo: Undo::NotNeeded, ..opaque.clone() };
    let clean = StateResult { applied: vec![refresh, opaque], ..state(0) };
    assert_eq!(clean.host_changes().count(), 0);
    assert_eq!(StateResult { verdict: Verdict::Failed, ..clean }.host_changes().count(), 1);
}
