//! `http.query` and `http.wait_for_successful_query` as states.

use std::time::Duration;

use natron_engine::{Action, Actor, Library, Observer, Outcome, Planned, Proposal, Resources, Simulator};
use natron_host::View;
use natron_host::http::redact;
use natron_model::{
    Arguments, Call, CallResult, Keywords, ResourceId, ResourceState, Undo, Verdict, arguments, did_you_mean,
};
use natron_value::{Map, Value, map};

use super::expectation::Expectation;
use super::functions::{DEFAULT_INTERVAL, Patience, has_no_error};
use super::request::Query;

const DEFAULT_WAIT: Duration = Duration::from_secs(300);
/// The methods that HTTP defines as changing nothing.
const SAFE_METHODS: [&str; 4] = ["GET", "HEAD", "OPTIONS", "TRACE"];

pub fn register(library: &mut Library) {
    library.add_open(query);
}

arguments! {
    /// Sends an HTTP request, and fails unless the answer is as expected. `http.wait_for_successful_query` repeats it
    /// until then. A dry run sends nothing, unless there is a `test_url`.
    #[secret(auth)]
    struct Expect for "http.query" | "http.wait_for_successful_query" {
        /// The URL.
        name: String,
        /// What the body must hold.
        r#match: Option<String>,
        /// `string`, or `pcre` for a regular expression.
        match_type: String = "string",
        /// The status that the answer must have.
        status: Option<Value>,
        /// `string`, `list` or `pcre`.
        status_type: String = "string",
        /// For how many seconds to try, by default 300 in `http.wait_for_successful_query`. `http.query` tries again
        /// only while there is no answer, or its status is 400 or more.
        wait_for: Option<Duration>,
        /// The seconds between two tries.
        request_interval: Duration = DEFAULT_INTERVAL,
        /// The arguments of the function `http.query`.
        options: Keywords,
    }
}

fn query(state: Observer<'_>, args: Expect) -> Planned<'_> {
    let expectation = Expectation::new(args.r#match, &args.match_type, args.status, &args.status_type)?;
    let mut call = Call::new("http.query").arg(&args.name);
    call.kwargs = args.options.0;
    call.kwargs.update(&map! { "text" => true, "status" => true });
    let bound = Query::SIGNATURE.bind(&call.args, &call.kwargs)?;
    let warnings: Vec<_> = bound.unknown.iter().filter_map(|unknown| slip(&unknown.name)).collect();
    let request = Query::from_bound(bound)?;

    let waits_for_match = state.chunk.function == "wait_for_successful_query";
    let limit = args.wait_for.unwrap_or(if waits_for_match { DEFAULT_WAIT } else { Duration::ZERO });
    let action = SendRequest {
        call,
        method: request.method.to_uppercase(),
        place: redact(args.name.split(['?', '#']).next().unwrap_or_default()),
        patience: Patience { limit, interval: args.request_interval },
        awaited: waits_for_match.then(|| expectation.clone()),
    };
    let mut preview = Outcome::pending(format!("A {} request would be sent (TEST MODE)", action.method), Map::new());
    preview.extra = map! { "data" => Map::new() };
    let mut proposal = Proposal::previewed_as(preview);
    if let Some(test_url) = request.test_url {
        let expectation = expectation.clone();
        proposal = proposal.previewed_by(action.as_test(), move |answer| {
            let mut outcome = expectation.report(answer?)?;
            outcome.verdict = Verdict::Pending;
            outcome.comment += &format!(" (TEST MODE, TEST URL WAS: {})", redact(&test_url));
            Ok(outcome)
        });
    }
    let answer = proposal.push(action);
    let proposal = proposal.done_with(move |applied| expectation.report(applied.output(answer)?));
    Ok(warnings.into_iter().fold(proposal, Proposal::warn).about_nothing())
}

/// Salt passes over any other argument, and trees have many. So only what looks like a slip gets a warning.
fn slip(name: &str) -> Option<String> {
    let hint = did_you_mean(name, Expect::SIGNATURE.keywords().chain(Query::SIGNATURE.keywords()));
    (!hint.is_empty()).then(|| format!("http.query has no argument '{name}'.{hint}"))
}

#[derive(Clone)]
struct SendRequest {
    call: Call,
    method: String,
    /// The URL without its login and query, which may be secret.
    place: String,
    patience: Patience,
    /// What ends the tries. Without it, any answer that is no error does.
    awaited: Option<Expectation>,
}

impl SendRequest {
    /// One try at the `test_url`.
    fn as_test(&self) -> SendRequest {
        let patience = Patience { limit: Duration::ZERO, ..self.patience };
        SendRequest { call: self.call.clone().kwarg("test", true), patience, ..self.clone() }
    }

    fn writes_file(&self) -> bool {
        ["text_out", "decode_out"].iter().any(|name| self.call.kwargs.get(*name).is_some_and(Value::is_truthy))
    }

    fn only_reads(&self) -> bool {
        SAFE_METHODS.contains(&self.method.as_str()) && !self.writes_file()
    }
}

impl Action for SendRequest {
    type Output = Map;

    /// What a server makes of a request cannot be read back, so `apply` records it.
    fn resources(&self, _: &View) -> Resources {
        Resources::none()
    }

    fn undo(&self) -> Undo {
        if self.only_reads() { Undo::NotNeeded } else { Undo::impossible("nobody knows what the request did") }
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        if self.writes_file() {
            simulator.note_unknown_changes();
        }
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<Map> {
        let ask = || Ok(actor.call(&self.call)?.value.as_map().cloned().unwrap_or_default());
        let is_good = |answer: &Map| self.awaited.as_ref().map_or(has_no_error(answer), |it| it.is_met_by(answer));
        let answer = self.patience.repeat(ask, is_good);
        if !self.only_reads() {
            let request = ResourceId::new("http_request", format!("{} {}", self.method, self.place));
            actor.record(request, ResourceState::Unknown, ResourceState::Unknown);
        }
        answer
    }
}
