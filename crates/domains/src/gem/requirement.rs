//! Versions, and requirements on them, by the rules of RubyGems.

use std::cmp::Ordering;

use natron_model::FromArgument;
use natron_value::Value;

/// A word marks a prerelease, so it comes before any number.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Segment {
    Word(String),
    Number(u64),
}

fn segments(version: &str) -> Vec<Segment> {
    let version = version.replace('-', ".pre.");
    let runs =
        version.split('.').flat_map(|part| part.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()));
    let segment = |run: &[u8]| {
        let run = String::from_utf8_lossy(run);
        run.parse().map_or_else(|_| Segment::Word(run.to_string()), Segment::Number)
    };
    runs.map(segment).collect()
}

/// Missing segments count as 0.
fn compare(one: &[Segment], other: &[Segment]) -> Ordering {
    let padded = |segments: &[Segment]| {
        let mut segments = segments.to_vec();
        segments.resize(one.len().max(other.len()), Segment::Number(0));
        segments
    };
    padded(one).cmp(&padded(other))
}

/// Such as `1.2.3`, `~> 1.2` or `>= 1, < 3`.
#[derive(Clone)]
pub struct Requirement {
    pub written: String,
    /// Each operator with its version.
    conditions: Vec<(&'static str, String)>,
}

impl FromArgument for Requirement {
    const EXPECTS: &'static str = "a version or a requirement";

    fn from_value(value: Value) -> Result<Requirement, String> {
        let written = String::from_value(value)?;
        let condition = |text: &str| {
            let text = text.trim();
            let operator = ["~>", ">=", "<=", "!=", ">", "<", "="].into_iter().find(|sign| text.starts_with(sign));
            let version = text[operator.map_or(0, str::len)..].trim();
            let is_version = version.starts_with(|c: char| c.is_ascii_digit())
                && version.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
            is_version.then(|| (operator.unwrap_or("="), version.to_owned()))
        };
        match written.split(',').map(condition).collect() {
            Some(conditions) => Ok(Requirement { written, conditions }),
            None => Err("must be like 1.2.3, '~> 1.2' or '>= 1, < 3'".to_owned()),
        }
    }
}

impl Requirement {
    pub fn is_exact(&self) -> bool {
        matches!(self.conditions[..], [("=", _)])
    }

    pub fn is_met_by(&self, version: &str) -> bool {
        let version = segments(version);
        self.conditions.iter().all(|(operator, bound)| {
            let bound = segments(bound);
            let order = compare(&version, &bound);
            match *operator {
                "=" => order.is_eq(),
                "!=" => order.is_ne(),
                ">" => order.is_gt(),
                "<" => order.is_lt(),
                ">=" => order.is_ge(),
                "<=" => order.is_le(),
                _ => {
                    // `~> 1.2.3` lets only the last number grow.
                    let numbers = bound.iter().take_while(|segment| matches!(segment, Segment::Number(_))).count();
                    let fixed = numbers.saturating_sub(1).max(1);
                    order.is_ge() && compare(&version[..fixed.min(version.len())], &bound[..fixed]).is_eq()
                }
            }
        })
    }

    /// A version that meets it, for a dry run, which cannot know the one that will be chosen.
    pub fn example(&self) -> String {
        let near = |(_, bound): &(&str, String)| [bound.clone(), format!("{bound}.1"), "0".to_owned()];
        self.conditions.iter().flat_map(near).find(|version| self.is_met_by(version)).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requirements_mean_what_they_mean_to_rubygems() {
        let cases = [
            ("1.2", "1.2.0", "1.2.1"),
            ("~> 1.2", "1.10", "2.0"),
            ("~>1.2.3", "1.2.9", "1.3.0"),
            (">= 1, < 2", "1.9", "2"),
            ("> 1.0.rc1", "1.0", "1.0.beta2"),
            ("!= 3", "4", "3.0"),
        ];
        for (written, good, bad) in cases {
            let requirement = Requirement::from_value(written.into()).unwrap();
            assert!(requirement.is_met_by(good) && !requirement.is_met_by(bad), "{written}");
            assert!(requirement.is_met_by(&requirement.example()), "{written}");
        }
        assert!(Requirement::from_value("1 --force".into()).is_err());
    }
}
