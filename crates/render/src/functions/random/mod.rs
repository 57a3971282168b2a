//! Chance: unpredictable, or repeatable from a seed.

mod twister;

use std::collections::HashSet;

use natron_inputs::Inputs;
use natron_model::{CallError, CallResult, Registry, Scope, arguments};
use natron_value::Value;

use self::twister::Twister;
use super::hashutil::Data;
use super::{Context, check_size};

arguments! {
    /// Returns a random text that is fit for a password.
    #[nature(read_only)]
    struct Text for "random.get_str" {
        /// How many characters it has.
        length: usize = 20,
        /// The characters to choose from, in place of the classes below.
        chars: Option<String>,
        /// Whether to use lower-case letters.
        lowercase: bool = true,
        /// Whether to use capitals.
        uppercase: bool = true,
        /// Whether to use digits.
        digits: bool = true,
        /// Whether to use punctuation.
        punctuation: bool = true,
        /// Whether to use white space.
        whitespace: bool = false,
        /// Whether to use every class, whatever the other arguments say.
        printable: bool = false,
    }

    /// Returns a random integer.
    #[nature(read_only)]
    struct Integer for "random.rand_int" {
        /// The least that it can be.
        start: i64 = 1,
        /// The most that it can be.
        end: i64 = 10,
        /// Text or an integer that makes the result the same every time, and the same as Salt's.
        seed: Option<Value>,
    }

    /// Returns a number that is the same every time for one minion, and the same as Salt's. It spreads jobs over time.
    #[nature(read_only)]
    struct Seeded for "random.seed" {
        /// The result is below this.
        range: u64 = 10,
        /// Text or an integer to use in place of the minion's id.
        hash: Option<Value>,
    }

    /// Picks distinct items of a list at random.
    #[nature(read_only)]
    struct Sample for "random.sample" {
        /// The list.
        value: Vec<Value>,
        /// How many to pick.
        size: usize,
        /// Text that makes the result the same every time, and the same as Salt's.
        seed: Option<Data>,
    }

    /// Returns a list in random order.
    #[nature(read_only)]
    struct Shuffle for "random.shuffle" {
        /// The list.
        value: Vec<Value>,
        /// Text that makes the result the same every time, and the same as Salt's.
        seed: Option<Data>,
    }

    /// Returns the digest of a text, in hexadecimal.
    #[nature(read_only)]
    struct Hash for "random.hash" {
        /// The text.
        value: Data,
        /// `md5`, `sha1`, `sha256`, `sha384` or `sha512`.
        algorithm: String = "sha512",
    }

    /// Encodes a text.
    #[nature(read_only)]
    struct Encode for "random.str_encode" {
        /// The text.
        value: Data,
        /// Only `base64` is supported.
        encoder: String = "base64",
    }
}

pub fn register(registry: &mut Registry<Context>) {
    registry
        .add(text)
        .add(|inputs, Integer { start, end, seed }| {
            let count = u64::try_from(i128::from(end) - i128::from(start) + 1).unwrap_or(0);
            Ok(start.wrapping_add_unsigned(Chance::new(inputs, seed)?.below(count)?))
        })
        .add(|inputs, Seeded { range, hash }| {
            Chance::new(inputs, hash.or(inputs.get(Scope::Grains, "id")))?.below(range)
        })
        .add(|inputs, Sample { value, size, seed }| sample(inputs, value, Some(size), seed))
        .add(|inputs, Shuffle { value, seed }| sample(inputs, value, None, seed))
        .add(|_, Hash { value, algorithm }| value.hex_digest(&algorithm))
        .add(|_, Encode { value, encoder }| match encoder.as_str() {
            "base64" => Ok(value.base64()),
            other => Err(CallError::arguments(format!("random.str_encode: the encoder '{other}' is not supported"))),
        });
}

pub enum Chance<'a> {
    Unpredictable(&'a Inputs),
    Seeded(Twister),
}

impl Chance<'_> {
    fn new(inputs: &Inputs, seed: Option<Value>) -> CallResult<Chance<'_>> {
        match seed {
            None => Ok(Chance::Unpredictable(inputs)),
            Some(Value::Int(number)) => Ok(Chance::Seeded(Twister::from_number(number))),
            Some(Value::Str(text)) => Ok(Chance::Seeded(Twister::from_text(&text))),
            Some(other) => {
                Err(CallError::arguments(format!("a seed must be text or an integer, not {}", other.kind())))
            }
        }
    }

    /// A uniform number below `count`, drawn as Python draws it.
    pub fn below(&mut self, count: u64) -> CallResult<u64> {
        let bits = 1 + count.checked_ilog2().ok_or_else(|| CallError::arguments("there is nothing to choose from"))?;
        loop {
            let drawn = match self {
                Chance::Unpredictable(inputs) => inputs.random() >> (64 - bits),
                Chance::Seeded(twister) => twister.bits(bits),
            };
            if drawn < count {
                return Ok(drawn);
            }
        }
    }

    fn index(&mut self, length: usize) -> CallResult<usize> {
        self.below(length as u64).map(|index| index as usize)
    }

    pub fn text(&mut self, alphabet: &str, length: usize) -> CallResult<String> {
        let alphabet: Vec<char> = alphabet.chars().collect();
        (0..check_size(length, "characters")?).map(|_| Ok(alphabet[self.index(alphabet.len())?])).collect()
    }
}

fn text(inputs: &Context, text: Text) -> CallResult<String> {
    let is_wanted = |c: &char| match c {
        'a'..='z' => text.lowercase || text.printable,
        'A'..='Z' => text.uppercase || text.printable,
        '0'..='9' => text.digits || text.printable,
        ' ' | '\t'..='\r' => text.whitespace || text.printable,
        _ => c.is_ascii_punctuation() && (text.punctuation || text.printable),
    };
    let classes = || ('\t'..='~').filter(is_wanted).collect();
    let alphabet = text.chars.clone().filter(|chars| !chars.is_empty() && !text.printable).unwrap_or_else(classes);
    Chance::Unpredictable(inputs).text(&alphabet, text.length)
}

/// Picks `size` items, or all of them.
pub fn sample(inputs: &Inputs, mut items: Vec<Value>, size: Option<usize>, seed: Option<Data>) -> CallResult<Value> {
    let length = items.len();
    let size = size.unwrap_or(items.len());
    if size > length {
        return Err(CallError::arguments(format!("cannot pick {size} items from a list of {length}")));
    }
    let mut chance = Chance::new(inputs, seed.map(|seed| seed.hex_digest("sha512")).transpose()?.map(Value::Str))?;
    // Python changes method at this length, and a seed has to give the picks that it gave there.
    let longest_pool = 21 + if size > 5 { 4_usize.pow((size * 3).ilog(4) + 1) } else { 0 };
    if length <= longest_pool {
        return (0..size).map(|_| Ok(items.swap_remove(chance.index(items.len())?))).collect();
    }
    let mut taken = HashSet::new();
    let mut picks = Vec::new();
    while picks.len() < size {
        let index = chance.index(length)?;
        picks.extend(taken.insert(index).then(|| std::mem::take(&mut items[index])));
    }
    Ok(picks.into())
}
