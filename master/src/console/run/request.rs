//! The fields of the form as an order, and the other way round.

use natron_jobs::{BatchSize, Order, Rollout};
use natron_model::Call;
use natron_model::target::TargetKind;

use crate::console::address::Fields;
use crate::console::command::{Command, argument_line};
use crate::console::page::{Problem, Shown};
use crate::console::visitor::Visitor;
use crate::ledger::applies_states;

pub const ROLLOUT_FIELDS: [&str; 4] = ["waves", "batch", "health_check", "on_failure"];
/// Proxies and this master bound the size of a request's head.
const LONGEST_QUERY: usize = 2000;

pub struct Request {
    pub order: Order,
    /// The same without its secrets.
    pub masked: Order,
}

impl Request {
    pub fn read(visitor: &Visitor, fields: &Fields) -> Shown<Request> {
        let target = fields.target()?.ok_or_else(|| Problem::mistake("Give a target. * is all minions."))?;
        let call = call(fields)?;
        let rollout = rollout(fields)?;
        if rollout.undoes_on_failure && !applies_states(&call.function) {
            return Err(Problem::mistake("Only a state run can be undone on failure."));
        }
        let order = Order { rollout, ..Order::new(target, call, visitor.user.name()) };
        Ok(Request { masked: Order { call: masked(visitor, &order.call), ..order.clone() }, order })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::on_target(&self.masked.target).word(&self.masked.call.function);
        for (name, value) in rollout_fields(&self.order.rollout).iter() {
            command = command.flag(format!("--{}={value}", name.replace('_', "-")));
        }
        command.arguments(&self.masked.call)
    }
}

fn rollout(fields: &Fields) -> Shown<Rollout> {
    let size =
        |text: &str| text.trim().parse::<BatchSize>().map_err(|reason| Problem::mistake(format!("'{text}': {reason}")));
    Ok(Rollout {
        waves: fields.all("waves").flat_map(|list| list.split(',')).map(size).collect::<Shown<_>>()?,
        batch: fields.get("batch").map(size).transpose()?,
        health_check: fields.get("health_check").map(str::to_owned),
        undoes_on_failure: fields.has("on_failure"),
        ..Rollout::default()
    })
}

pub fn call(fields: &Fields) -> Shown<Call> {
    let function = fields.get("fun").ok_or_else(|| Problem::mistake("Choose a function."))?;
    let words = shlex::split(fields.get("args").unwrap_or_default());
    let words = words.ok_or_else(|| Problem::mistake("The arguments have a quote that is never closed."))?;
    words
        .iter()
        .try_for_each(|word| crate::api::argument(word.split_once('=').map_or(word, |(_, value)| value)).map(drop))?;
    natron_model::spelling::read_call(function.trim(), &words, &[], natron_catalogue::signatures_for)
        .map_err(Problem::mistake)
}

fn masked(visitor: &Visitor, call: &Call) -> Call {
    let mut secrets = visitor.secrets();
    secrets.learn_declared(call, natron_catalogue::signature(&call.function));
    secrets.redactor().call(call)
}

/// Whether `test=True` is sure to make a dry run of it.
pub fn can_preview(call: &Call) -> bool {
    let signatures = natron_catalogue::signatures_for(call);
    applies_states(&call.function) && signatures.iter().any(|signature| signature.keywords().any(|name| name == "test"))
}

fn rollout_fields(rollout: &Rollout) -> Fields {
    let mut fields = Fields::default();
    fields.set("waves", rollout.waves.iter().map(ToString::to_string).collect::<Vec<_>>().join(","));
    fields.set("batch", rollout.batch.map(|size| size.to_string()).unwrap_or_default());
    fields.set("health_check", rollout.health_check.as_deref().unwrap_or_default());
    fields.set("on_failure", if rollout.undoes_on_failure { "undo" } else { "" });
    fields
}

/// `None` if the form cannot say all that the order does, since it would then run something else.
pub fn fields_of(order: &Order) -> Option<Fields> {
    let target = &order.target;
    let mut fields = rollout_fields(&order.rollout);
    fields.set("tgt", &target.expression);
    let is_as_guessed = (target.kind == TargetKind::Compound) == target.expression.contains([' ', '@']);
    if !is_as_guessed || !matches!(target.kind, TargetKind::Glob | TargetKind::Compound) {
        fields.set("tgt_type", target.kind.name());
    }
    fields.set("fun", &order.call.function);
    fields.set("args", argument_line(&order.call));
    let has_more = !order.returners.is_empty() || order.metadata.is_some();
    let is_the_same = call(&fields).is_ok_and(|call| call == order.call)
        && rollout(&fields).is_ok_and(|rollout| rollout == order.rollout)
        && fields.target().is_ok_and(|read| read.as_ref() == Some(target));
    (is_the_same && !has_more && fields.encoded().len() <= LONGEST_QUERY).then_some(fields)
}
