//! A table of functions that share a kind of context.

use std::sync::Arc;

use foldhash::HashMap;

use crate::salt_modules::ModuleKind;
use crate::{Arguments, Bound, Call, CallError, CallResult, Returned, Signature};

type Body<C> = Arc<dyn Fn(&C, Bound) -> CallResult + Send + Sync>;

/// Functions by name, each of which takes a `C` and its typed arguments.
pub struct Registry<C> {
    functions: HashMap<&'static str, (&'static Signature, Body<C>)>,
    /// What Salt would take an unknown name for.
    kind: ModuleKind,
}

/// The declarations of a [`Registry`], whatever its functions are called with.
pub trait Signatures: Sync {
    fn signature(&self, function: &str) -> Option<&'static Signature>;
    fn all(&self) -> Vec<(&'static str, &'static Signature)>;
}

impl<C: 'static> Signatures for Registry<C> {
    fn signature(&self, function: &str) -> Option<&'static Signature> {
        Registry::signature(self, function)
    }

    fn all(&self) -> Vec<(&'static str, &'static Signature)> {
        self.signatures().collect()
    }
}

impl<C> Default for Registry<C> {
    fn default() -> Self {
        Registry { functions: HashMap::default(), kind: ModuleKind::Function }
    }
}

impl<C: 'static> Registry<C> {
    pub fn of_runners() -> Registry<C> {
        Registry { kind: ModuleKind::Runner, ..Registry::default() }
    }

    /// Adds a function under the names that its argument struct declares.
    pub fn add<A: Arguments, R: Into<Returned> + 'static>(
        &mut self,
        function: fn(&C, A) -> CallResult<R>,
    ) -> &mut Self {
        let body = move |context: &C, bound| function(context, A::from_bound(bound)?).map(Into::into);
        self.insert(A::SIGNATURE, Arc::new(body))
    }

    #[inline(never)]
    fn insert(&mut self, signature: &'static Signature, body: Body<C>) -> &mut Self {
        for name in signature.names {
            let earlier = self.functions.insert(name, (signature, body.clone()));
            debug_assert!(earlier.is_none(), "{name} is registered twice");
        }
        self
    }

    pub fn signature(&self, function: &str) -> Option<&'static Signature> {
        self.functions.get(function).map(|(signature, _)| *signature)
    }

    /// Every name, aliases included, in alphabetical order.
    pub fn signatures(&self) -> impl Iterator<Item = (&'static str, &'static Signature)> {
        let mut all: Vec<_> = self.functions.iter().map(|(name, (signature, _))| (*name, *signature)).collect();
        all.sort_unstable_by_key(|(name, _)| *name);
        all.into_iter()
    }

    /// Calls a function. A keyword that it neither declares nor collects is refused.
    pub fn call(&self, context: &C, call: &Call) -> CallResult {
        let Some((signature, body)) = self.functions.get(call.function.as_str()) else {
            let names = self.signatures().map(|(name, _)| name);
            return Err(CallError::not_available_as(self.kind, &call.function, names));
        };
        let bound = signature.bind(&call.args, &call.kwargs)?;
        bound.refuse_unknown(|unknown| !unknown.collected)?;
        body(context, bound)
    }
}

#[cfg(test)]
mod tests {
    use natron_value::Value;

    use super::*;
    use crate::{Rest, Unsupported, arguments};

    arguments! {
        /// Shows its arguments.
        #[unsupported(use_vt)]
        struct Show for "test.show" {
            /// A name.
            name: String,
            _template: Unsupported,
            /// More.
            rest: Rest<i64>,
            /// A flag.
            test: bool = true,
        }
    }

    fn run(call: Call) -> String {
        let mut registry = Registry::<()>::default();
        registry.add(|_, show: Show| Ok(format!("{} {:?} {}", show.name, show.rest.0, show.test)));
        registry.call(&(), &call).map_or_else(|error| error.to_string(), |returned| returned.value.to_string())
    }

    #[test]
    fn binds_and_converts_arguments() {
        let show = || Call::new("test.show").arg(7);
        assert_eq!(run(show()), "7 [] true");
        assert_eq!(run(show().arg(Value::Null).arg(1).arg("2").kwarg("test", "False")), "7 [1, 2] false");
        assert_eq!(run(show().kwarg("tset", true)), "test.show: there is no argument 'tset'. Did you mean 'test'?");
        assert_eq!(run(show().kwarg("use_vt", true)), "test.show: Natron does not support the argument 'use_vt'");
        assert_eq!(run(show().arg("jinja")), "test.show: Natron does not support the argument 'template'");
        assert_eq!(run(show().kwarg("name", 1)), "test.show: got 'name' both by position and by name");
        assert_eq!(run(Call::new("test.show")), "test.show: the argument 'name' is required");
        assert_eq!(run(Call::new("test.shwo")), "'test.shwo' is not available. Did you mean 'test.show'?");
    }
}
