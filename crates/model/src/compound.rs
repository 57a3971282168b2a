//! A compound command: several calls that one job makes, one after another.
//!
//! It is a [`Call`] in Salt's shape. The function is the names with commas between them, and there is one list of
//! arguments for each. No function has such a name, so a minion that knows no compound commands runs nothing.

use std::borrow::Cow;

use natron_value::Value;

use crate::{Call, CallError, CallResult};

/// Marks the mapping at the end of a list of arguments as the keywords.
const KEYWORDS_MARK: &str = "__kwarg__";
const MOST_PARTS: usize = 64;

impl Call {
    pub fn compound(parts: &[Call]) -> Call {
        let names: Vec<_> = parts.iter().map(|part| part.function.as_str()).collect();
        Call { args: parts.iter().map(Call::listed_arguments).collect(), ..Call::new(names.join(",")) }
    }

    pub fn is_compound(&self) -> bool {
        self.function.contains(',')
    }

    /// The calls that it stands for. An ordinary call is its own only part.
    pub fn parts(&self) -> Cow<'_, [Call]> {
        if !self.is_compound() {
            return Cow::Borrowed(std::slice::from_ref(self));
        }
        let part = |(position, function): (usize, &str)| {
            let listed = self.args.get(position).map(Value::one_or_many).unwrap_or_default();
            Call::from_listed(function, listed.to_vec())
        };
        self.function.split(',').enumerate().map(part).collect()
    }

    /// Refuses a compound call that has anything which [`Call::parts`] would drop or guess at.
    pub fn check_parts(&self) -> CallResult<()> {
        let count = self.function.split(',').count();
        let has_lists = self.args.len() == count && self.args.iter().all(|listed| listed.as_list().is_some());
        let problem = if count == 1 {
            return Ok(());
        } else if count > MOST_PARTS {
            format!("is limited to {MOST_PARTS} functions")
        } else if self.function.split(',').any(str::is_empty) {
            "needs a function on both sides of each comma".to_owned()
        } else if !has_lists || !self.kwargs.is_empty() {
            format!("needs one list of arguments for each of its {count} functions")
        } else {
            return Ok(());
        };
        Err(CallError::Arguments(format!("a compound command {problem}")))
    }

    /// All arguments as one list, as Salt's events have them.
    pub fn listed_arguments(&self) -> Value {
        let keywords = (!self.kwargs.is_empty()).then(|| {
            let mut keywords = self.kwargs.clone();
            keywords.insert(KEYWORDS_MARK, true);
            keywords.into()
        });
        self.args.iter().cloned().chain(keywords).collect()
    }

    /// The reverse of [`Call::listed_arguments`].
    pub fn from_listed(function: &str, args: Vec<Value>) -> Call {
        let mut call = Call { args, ..Call::new(function) };
        let are_keywords = |last: &mut Value| last.as_map().is_some_and(|map| map.contains_key(KEYWORDS_MARK));
        if let Some(Value::Map(keywords)) = call.args.pop_if(are_keywords) {
            call.kwargs = keywords;
            call.kwargs.remove(KEYWORDS_MARK);
        }
        call
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compound_call_gives_its_parts_back() {
        let parts = [Call::new("test.ping"), Call::new("cmd.run").arg("id").kwarg("cwd", "/")];
        let call = Call::compound(&parts);
        assert_eq!(call.check_parts(), Ok(()));
        assert_eq!(*call.parts(), parts);
        let without_lists = Call::new("test.ping,test.echo").arg("a").arg("b");
        let without_name = Call::compound(&[Call::new("test.ping"), Call::new("")]);
        for wrong in [without_lists, without_name, call.clone().arg("more"), call.kwarg("test", true)] {
            assert!(wrong.check_parts().is_err(), "{wrong:?}");
        }
    }
}
