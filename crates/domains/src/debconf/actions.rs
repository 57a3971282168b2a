//! A question as a resource, and the actions that answer questions.

use std::collections::{BTreeMap, BTreeSet};

use natron_engine::files::PathResource;
use natron_engine::{Action, Actor, Findable, Resource, Resources, Simulator};
use natron_host::{Host, HostResult, View};
use natron_model::{CallResult, MinionView, ResourceId, Undo};
use natron_value::{Map, Value, map};

use super::client::{self, DebconfAnswer};
use crate::support::fields::split_word;
use crate::support::source::Fetcher;

const SEEN_FLAG: &str = "debconf also notes that the question has been seen, and a package may have read the answer";

pub struct DebconfQuestion(pub String);

/// Several packages can own one question, and then share its answer.
#[derive(Clone)]
pub struct AnsweredQuestion {
    pub answer: DebconfAnswer,
    pub owners: BTreeSet<String>,
}

impl Resource for DebconfQuestion {
    type State = AnsweredQuestion;

    fn id(&self) -> ResourceId {
        ResourceId::new("debconf_question", &self.0)
    }

    fn read(&self, view: &View, _: MinionView<'_>) -> CallResult<Option<AnsweredQuestion>> {
        Ok(view.cached(|| all_questions(view))?.get(&self.0).cloned())
    }

    fn describe(view: &View, AnsweredQuestion { answer, owners }: &AnsweredQuestion) -> Map {
        let value = if answer.kind == "password" { view.fingerprint_text(&answer.value) } else { answer.value.clone() };
        map! { "type" => &answer.kind, "value" => value, "owners" => Value::from_iter(owners) }
    }
}

fn all_questions(view: &View) -> HostResult<BTreeMap<String, AnsweredQuestion>> {
    let mut questions = BTreeMap::new();
    for (package, answers) in client::answers(view)? {
        for answer in answers {
            let entry = questions.entry(answer.question.clone());
            let question = entry.or_insert(AnsweredQuestion { answer, owners: BTreeSet::new() });
            question.owners.insert(package.clone());
        }
    }
    Ok(questions)
}

pub struct SetAnswer {
    pub package: String,
    pub answer: DebconfAnswer,
}

impl Action for SetAnswer {
    type Output = ();

    fn resources(&self, _: &View) -> Resources {
        Resources::of(DebconfQuestion(self.answer.question.clone()))
    }

    fn undo(&self) -> Undo {
        Undo::best_effort(SEEN_FLAG)
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        let question = DebconfQuestion(self.answer.question.clone());
        // The earlier owners cannot be read while debconf-utils is yet to be installed.
        let earlier = simulator.state.current(&question).unwrap_or_default();
        let mut owners = earlier.map(|earlier| earlier.owners).unwrap_or_default();
        owners.insert(self.package.clone());
        simulator.set(&question, AnsweredQuestion { answer: self.answer.clone(), owners });
        Ok(())
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        Ok(client::set(actor.host, &self.package, &self.answer)?)
    }
}

/// Loads the answers of a preseed file.
pub struct LoadSelections(pub(super) Vec<u8>);

impl LoadSelections {
    pub fn fetch(view: &View, fetcher: Fetcher, url: &str) -> CallResult<LoadSelections> {
        let content = fetcher.fetch(&fetcher.find(url)?)?;
        Ok(LoadSelections(content.read(view)?.into_owned()))
    }

    pub fn run(self, host: &Host) -> CallResult<()> {
        Ok(client::set_selections(host, self.0)?)
    }

    /// What the file's lines say: `package question type value`.
    pub(super) fn answers(&self) -> Vec<SetAnswer> {
        let text = String::from_utf8_lossy(&self.0).replace("\\\n", " ");
        let mut answers = Vec::new();
        for line in text.lines().map(str::trim_start).filter(|line| !line.starts_with('#')) {
            let (package, rest) = split_word(line);
            let (question, rest) = split_word(rest);
            let (kind, value) = split_word(rest);
            // The type `seen` only sets a flag.
            if !matches!(kind, "" | "seen") {
                let answer = DebconfAnswer { question: question.into(), kind: kind.into(), value: value.into() };
                answers.push(SetAnswer { package: package.into(), answer });
            }
        }
        answers
    }
}

impl Action for LoadSelections {
    type Output = ();

    /// Single answers can be read only with debconf-utils, which this does not need. So the databases stand for them.
    fn resources(&self, _: &View) -> Resources {
        client::DATABASES.into_iter().map(PathResource::new).collect()
    }

    fn undo(&self) -> Undo {
        Undo::best_effort(SEEN_FLAG)
    }

    fn simulate(&self, simulator: &Simulator<'_>) -> CallResult<()> {
        self.answers().iter().try_for_each(|answer| answer.simulate(simulator))
    }

    fn apply(self, actor: &mut Actor<'_>) -> CallResult<()> {
        self.run(actor.host)
    }
}

impl Findable for DebconfQuestion {
    const KIND: &'static str = "debconf_question";

    fn find(id: &ResourceId, _: &View, _: MinionView<'_>) -> Option<DebconfQuestion> {
        Some(DebconfQuestion(id.name.clone()))
    }
}
