//! Reading a compound command, such as `cmd.run,test.echo uptime , hello`.

use natron_model::Call;

use crate::arguments::CallArguments;
use crate::exit::BadUsage;

/// `functions` has commas in it.
pub fn read(functions: &str, typed: &CallArguments, separator: &str) -> Result<Call, BadUsage> {
    let names: Vec<_> = functions.split(',').collect();
    let lists = split(&typed.arguments, separator, names.len())?;
    let read_part = |(name, arguments): (&str, Vec<String>)| {
        CallArguments { function: Some(name.to_owned()), arguments, no_parse: typed.no_parse.clone() }.to_call()
    };
    let parts = names.into_iter().zip(lists).map(read_part).collect::<Result<Vec<_>, _>>()?;
    let call = Call::compound(&parts);
    natron_catalogue::check_compound(&call).map_err(|error| BadUsage(error.to_string()))?;
    Ok(call)
}

/// As in Salt, a separator counts inside a word only if those that stand alone do not make `count` lists.
fn split(words: &[String], separator: &str, count: usize) -> Result<Vec<Vec<String>>, BadUsage> {
    if words.is_empty() {
        return Ok(vec![Vec::new(); count]);
    }
    let apart: Vec<_> = words.split(|word| word == separator).map(<[String]>::to_vec).collect();
    if apart.len() == count {
        return Ok(apart);
    }
    let mut lists = Vec::new();
    let mut list = Vec::new();
    for (position, piece) in words.iter().flat_map(|word| word.split(separator).enumerate()) {
        if position > 0 {
            lists.push(std::mem::take(&mut list));
        }
        list.extend((!piece.is_empty()).then(|| piece.to_owned()));
    }
    lists.push(list);
    if lists.len() != count {
        return Err(BadUsage(format!(
            "the {count} functions need {count} lists of arguments, and there are {}. Put a lone '{separator}' \
             between the lists",
            lists.len()
        )));
    }
    Ok(lists)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_separator_wins_over_one_within_a_word() {
        let lists = |words: &[&str], count| {
            let words: Vec<_> = words.iter().map(|word| (*word).to_owned()).collect();
            let lists = split(&words, ",", count).ok()?;
            Some(lists.iter().map(|list| list.join("+")).collect::<Vec<_>>().join("|"))
        };
        assert_eq!(lists(&["a,b", "c", ",", "d"], 2).unwrap(), "a,b+c|d");
        assert_eq!(lists(&["cat x,,foo"], 3).unwrap(), "cat x||foo");
        assert_eq!(lists(&[","], 2).unwrap(), "|");
        assert_eq!(lists(&[], 2).unwrap(), "|");
        assert_eq!([lists(&["a"], 2), lists(&["a", ",", "b", ","], 2)], [None, None]);
    }
}
