//! What a template's calls on the minion cost a compile on the master, and that no saving changes its result.

use natron_bus::minion::{Compile, JobRequest, PauseToken, Reply};
use natron_model::{Answer, Call, CompileRequest, Layer, Moment, PillarRequest, Selection};
use natron_value::{Map, map};

use crate::harness::peer::Peer;
use crate::harness::{Fleet, gate, json};

const SLS_FILES: usize = 20;

/// Each SLS under `app` imports a `map.jinja` with one call, as formulas do.
fn write_formula(fleet: &Fleet) {
    fleet.state("map.jinja", "{% set found = salt['file.file_exists']('/etc/app') %}");
    for number in 0..SLS_FILES {
        let sls = "{% from 'map.jinja' import found with context %}\n{{ sls }}-{{ found }}: test.nop";
        fleet.state(&format!("app/part{number}.sls"), sls);
    }
}

fn compile(answers: Vec<Answer>, can_resume: bool) -> JobRequest {
    JobRequest::Compile(Box::new(Compile {
        request: CompileRequest::new(Selection::Sls(vec!["app.*".into()]), Layer::Low),
        pillar: PillarRequest::default(),
        opts: Map::new(),
        grains: Map::new(),
        moment: Moment::default(),
        overridden: None,
        answers,
        can_resume,
    }))
}

fn answer(call: Call, is_steady: bool) -> Answer {
    Answer { is_steady, ..Answer::new(call, Ok(true.into())) }
}

#[track_caller]
fn pause(reply: Reply) -> (Call, PauseToken) {
    let Reply::Paused(call, token) = reply else { panic!("the compile did not pause: {reply:?}") };
    (call, token)
}

#[track_caller]
fn assert_is_whole(reply: &Reply) {
    let Reply::Compiled(compiled) = reply else { panic!("the compile did not end: {reply:?}") };
    let answered = compiled.low().unwrap().chunks.iter().filter(|chunk| chunk.id.ends_with("-True"));
    assert_eq!(answered.count(), SLS_FILES);
}

#[test]
fn a_compile_goes_on_where_it_paused_and_asks_only_once_for_a_steady_answer() {
    let fleet = Fleet::with(&[]);
    write_formula(&fleet);
    let mut peer = Peer::join(&fleet, "web1", map! {});
    for (is_steady, round_trips) in [(true, 1), (false, SLS_FILES)] {
        let mut reply = peer.ask(compile(Vec::new(), true));
        for _ in 0..round_trips {
            let (call, token) = pause(reply);
            reply = peer.ask(JobRequest::Resume(token, answer(call, is_steady).into()));
        }
        assert_is_whole(&reply);
    }
}

#[test]
fn a_minion_that_cannot_resume_starts_over_with_its_answers() {
    let fleet = Fleet::with(&[]);
    write_formula(&fleet);
    let mut peer = Peer::join(&fleet, "web1", map! {});
    let mut answers = Vec::new();
    let mut reply = peer.ask(compile(Vec::new(), false));
    while let Reply::Suspended(call) = reply {
        answers.push(answer(call, false));
        reply = peer.ask(compile(answers.clone(), false));
    }
    assert_eq!(answers.len(), SLS_FILES);
    assert_is_whole(&reply);
}

#[test]
fn a_token_fits_only_its_own_minion_and_only_once() {
    let fleet = Fleet::with(&[]);
    write_formula(&fleet);
    let [mut owner, mut other] = ["web1", "web2"].map(|id| Peer::join(&fleet, id, map! {}));
    let (call, token) = pause(owner.ask(compile(Vec::new(), true)));
    let resume = || JobRequest::Resume(token, answer(call.clone(), true).into());
    assert!(matches!(other.ask(resume()), Reply::Forgotten));
    assert_is_whole(&owner.ask(resume()));
    assert!(matches!(owner.ask(resume()), Reply::Forgotten));
}

#[test]
fn minions_that_never_answer_hold_up_no_other() {
    let fleet = Fleet::plan(&["web1"]).master_config("worker_threads: 1").start();
    write_formula(&fleet);
    // More of them than there is room for.
    let mut silent: Vec<_> = (0..20).map(|number| Peer::join(&fleet, &format!("silent{number}"), map! {})).collect();
    let replies: Vec<_> = silent.iter_mut().map(|peer| peer.ask(compile(Vec::new(), true))).collect();
    assert!(replies.iter().all(|reply| matches!(reply, Reply::Paused(..) | Reply::Suspended(_))), "{replies:?}");
    fleet.natron(&["web1", "state.apply", "app.*"]).ok().has(&format!("Succeeded: {SLS_FILES}"));
}

#[test]
fn a_call_that_may_change_something_outdates_the_earlier_answers() {
    let fleet = Fleet::with(&["web1"]);
    fleet.state(
        "look.sls",
        "{% set path = grains.host_dir ~ '/flag' %}{% set seen = [] %}\n\
         {% for command in ['touch', 'rm'] %}\n\
         {% do seen.extend([salt.file.file_exists(path), salt.file.file_exists(path)]) %}\n\
         {% do salt.cmd.run(command ~ ' ' ~ path) %}\n\
         {% endfor %}\n\
         {% do salt.file.readdir(grains.host_dir).append('planted') %}\n\
         {% do seen.extend([salt.file.file_exists(path), 'planted' in salt.file.readdir(grains.host_dir)]) %}\n\
         look: {test.nop: [seen: {{ seen | json }}]}",
    );
    let chunks = fleet.natron_json(&["web1", "state.show_low_sls", "look"]);
    assert_eq!(chunks["web1"][0]["seen"], json!([false, false, true, true, false, false]));
}

#[test]
fn each_reading_of_a_random_source_is_new() {
    let fleet = Fleet::with(&["web1"]);
    let read = "{{ salt.file.read('/proc/sys/kernel/random/uuid') | trim }}";
    fleet.state("tokens.sls", &format!("tokens: {{test.nop: [one: '{read}', other: '{read}']}}"));
    let chunk = &fleet.natron_json(&["web1", "state.show_low_sls", "tokens"])["web1"][0];
    assert_ne!(chunk["one"].as_str().unwrap(), chunk["other"].as_str().unwrap());
}

#[test]
fn a_master_that_restarts_during_a_call_does_not_repeat_it() {
    let fleet = Fleet::with(&["web1"]);
    let sls = format!(
        "{{% do salt.cmd.shell('echo 1 >> $HOST_DIR/before') %}}\nsaid-{{{{ salt.cmd.shell('{}') }}}}: test.nop",
        gate("call")
    );
    fleet.state("app.sls", &sls);
    let minion = fleet.minion("web1");
    let jid = fleet.submit(&["web1", "state.apply", "app"]);
    minion.wait_at_gate("call");
    fleet.master.restart();
    minion.open_gate("call");
    fleet.wait_for_standing(&jid, "web1", "succeeded");
    fleet.run(&["jobs.lookup_jid", &jid]).ok().has("said-passed");
    assert_eq!((minion.host_file("before").as_str(), minion.runs("call")), ("1\n", 1));
}
