//! What a compile of states gives.

use natron_model::LowState;
use natron_model::plan::RunOrder;
use natron_secrets::{Secrets, Trail};
use natron_value::Map;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Compiled {
    /// SLS names by environment, as `state.show_top` returns them.
    Top(Map),
    /// As `state.show_highstate` returns it.
    High(Map),
    Low(LowState),
    Plan(RunOrder),
    /// One of the above, with what its templates did that bears on secrets. [`Compiled::teach`] unwraps it.
    Traced(Box<Compiled>, Trail),
}

impl Compiled {
    /// The low chunks, also of a compile that comes with its trail.
    pub fn low(&self) -> Option<&LowState> {
        match self {
            Compiled::Low(low) => Some(low),
            Compiled::Traced(compiled, _) => compiled.low(),
            _ => None,
        }
    }

    pub fn low_mut(&mut self) -> Option<&mut LowState> {
        match self {
            Compiled::Low(low) => Some(low),
            Compiled::Traced(compiled, _) => compiled.low_mut(),
            _ => None,
        }
    }

    pub fn trail(&self) -> Trail {
        if let Compiled::Traced(_, trail) = self { trail.clone() } else { Trail::default() }
    }

    /// Adds to `secrets` those among the states' arguments, the commands with `no_log`, and what the templates left a
    /// trail of. Gives the compile without that trail.
    pub fn teach(self, secrets: &mut Secrets) -> Compiled {
        match self {
            Compiled::Traced(compiled, trail) => {
                let compiled = compiled.teach(secrets);
                secrets.follow(&trail);
                return compiled;
            }
            Compiled::Low(ref low) => secrets.learn_low(low),
            Compiled::High(ref high) => secrets.learn_high(high),
            Compiled::Top(_) | Compiled::Plan(_) => {}
        }
        self
    }
}
