//! Declaring a function's arguments once, as a struct.

use std::path::PathBuf;

use natron_regex::Flags;
use natron_value::yaml::Spelling;
use natron_value::{Map, Value};

use crate::{Bound, CallResult, ParameterKind, Signature};

/// A struct declared by [`arguments!`](crate::arguments!).
pub trait Arguments: Sized + 'static {
    const SIGNATURE: &'static Signature;
    fn from_bound(bound: Bound) -> CallResult<Self>;
}

/// Declares functions' arguments: parsing, typo suggestions and documentation all come from it.
///
/// ```text
/// arguments! {
///     /// Runs a command and returns its output.
///     #[unsupported(use_vt, password)]
///     #[nature(runs_command(CommandKind::Line))]
///     pub struct Run for "cmd.run" | "cmd.shell" {
///         /// The command line.
///         cmd: String,
///         /// The folder to run in.
///         cwd: Option<PathBuf>,
///         _template: Unsupported,
///         /// Whether to strip trailing white space.
///         rstrip: bool = true,
///         /// Has no effect: commands' output is never logged.
///         _output_loglevel: Option<String>,
///     }
/// }
/// ```
///
/// Fields stand in Salt's positional order. A default is written as the data that a user would give.
/// `#[secret(...)]`, after `#[unsupported(...)]`, names the arguments that are redacted wherever the call is recorded.
/// One with a name like `password` need not be named.
/// `#[nature(...)]` comes last, and says what kind of function it is: see [`Nature`](crate::Nature).
/// A leading `_` is not part of the argument's name: it marks a field that no code reads.
#[macro_export]
macro_rules! arguments {
    ($(
        $(#[doc = $doc:literal])*
        $(#[unsupported($($unsupported:ident),* $(,)?)])?
        $(#[secret($($secret:ident),* $(,)?)])?
        $(#[nature($($trait:ident $(($value:expr))?),* $(,)?)])?
        $visibility:vis struct $name:ident for $($function:literal)|+ {
            $($(#[doc = $field_doc:literal])* $field:ident: $type:ty $(= $default:expr)?),* $(,)?
        }
    )*) => {$(
        $(#[doc = $doc])*
        $visibility struct $name {
            $($(#[doc = $field_doc])* pub $field: $type,)*
        }

        impl $crate::Arguments for $name {
            const SIGNATURE: &'static $crate::Signature = &$crate::Signature {
                names: &[$($function),+],
                doc: concat!($($doc, "\n"),*),
                make_parameters: || {
                    static PARAMETERS: std::sync::OnceLock<Vec<$crate::Parameter>> = std::sync::OnceLock::new();
                    $crate::made_once(&PARAMETERS, || vec![$($crate::Parameter::of::<$type>(
                        stringify!($field),
                        concat!($($field_doc, "\n"),*),
                        $crate::arguments!(@default $($default)?),
                    )),*])
                },
                unsupported: &[$($(stringify!($unsupported)),*)?],
                secret: &[$($(stringify!($secret)),*)?],
                nature: $crate::Nature::PLAIN $($(.$trait($($value)?))*)?,
            };

            fn from_bound(mut _bound: $crate::Bound) -> $crate::CallResult<Self> {
                Ok($name { $($field: _bound.take()?),* })
            }
        }
    )*};
    (@default) => { None };
    (@default $default:expr) => { Some(|| $crate::MacroValue::from($default)) };
}

/// An argument as the caller left it.
pub enum Given {
    Absent,
    Value(Value),
}

/// A type that an argument can have. Most types set only `EXPECTS` and `from_value`.
pub trait FromArgument: Sized {
    /// What users may give, such as "an integer".
    const EXPECTS: &'static str;
    const KIND: ParameterKind = ParameterKind::Single;
    const OPTIONAL: bool = false;
    /// Whether `None` is a value of its own. Otherwise it selects the default.
    const TAKES_NULL: bool = false;
    /// How much of it is text when it is typed on a command line.
    const SPELLING: Spelling = Spelling::Ignored;

    /// An error continues the sentence "the argument 'mode' …".
    fn from_value(value: Value) -> Result<Self, String>;

    fn from_given(given: Given) -> Result<Self, String> {
        match given {
            Given::Value(value) => Self::from_value(value),
            Given::Absent => Err("is required".to_owned()),
        }
    }

    /// The usual error. It quotes no text, which could be a secret.
    fn mismatch<T>(value: &Value) -> Result<T, String> {
        Err(format!("must be {}, not {}", Self::EXPECTS, value.kind()))
    }
}

impl FromArgument for Value {
    const EXPECTS: &'static str = "any value";
    const TAKES_NULL: bool = true;

    fn from_value(value: Value) -> Result<Value, String> {
        Ok(value)
    }
}

/// `None` when absent or given as `None`.
impl<T: FromArgument> FromArgument for Option<T> {
    const SPELLING: Spelling = T::SPELLING;
    const EXPECTS: &'static str = T::EXPECTS;
    const OPTIONAL: bool = true;
    const TAKES_NULL: bool = true;

    fn from_value(value: Value) -> Result<Self, String> {
        if value.is_null() { Ok(None) } else { T::from_value(value).map(Some) }
    }

    fn from_given(given: Given) -> Result<Self, String> {
        if let Given::Value(value) = given { Self::from_value(value) } else { Ok(None) }
    }
}

/// Numbers and booleans count as the text that Python prints for them, since YAML types them unasked.
impl FromArgument for String {
    const SPELLING: Spelling = Spelling::Whole;
    const EXPECTS: &'static str = "text";

    fn from_value(value: Value) -> Result<String, String> {
        match value {
            Value::Str(text) => Ok(text),
            Value::Int(_) | Value::Float(_) | Value::Bool(_) => Ok(value.to_string()),
            other => Self::mismatch(&other),
        }
    }
}

impl FromArgument for PathBuf {
    const SPELLING: Spelling = Spelling::Whole;
    const EXPECTS: &'static str = "a path";

    fn from_value(value: Value) -> Result<PathBuf, String> {
        String::from_value(value).map(PathBuf::from)
    }
}

/// Python's truth, except that quoted words for false mean false: to Salt `test='False'` is true.
impl FromArgument for bool {
    const EXPECTS: &'static str = "a boolean";

    fn from_value(value: Value) -> Result<bool, String> {
        let says_no = |text: &str| ["false", "no", "off"].iter().any(|word| text.eq_ignore_ascii_case(word));
        Ok(value.is_truthy() && !value.as_str().is_some_and(says_no))
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl FromArgument for $type {
            const EXPECTS: &'static str = "an integer";

            fn from_value(value: Value) -> Result<$type, String> {
                match value.as_int().or_else(|| value.as_str()?.trim().parse().ok()) {
                    Some(number) => <$type>::try_from(number).map_err(|_| format!("is out of range: {number}")),
                    None => Self::mismatch(&value),
                }
            }
        }
    )*};
}

integers!(i32, i64, u16, u32, u64, usize);

impl FromArgument for f64 {
    const EXPECTS: &'static str = "a number";

    fn from_value(value: Value) -> Result<f64, String> {
        value.as_number().or_else(|| value.as_str()?.trim().parse().ok()).map_or_else(|| Self::mismatch(&value), Ok)
    }
}

impl FromArgument for std::time::Duration {
    const EXPECTS: &'static str = "a number of seconds";

    fn from_value(value: Value) -> Result<Self, String> {
        const CENTURY: f64 = 100.0 * 365.0 * 86_400.0;
        match f64::from_value(value)? {
            seconds @ 0.0..=CENTURY => Ok(Self::from_secs_f64(seconds)),
            seconds => Err(format!("is out of range: {seconds}")),
        }
    }
}

impl FromArgument for Map {
    const EXPECTS: &'static str = "a mapping";

    fn from_value(value: Value) -> Result<Map, String> {
        if let Value::Map(map) = value { Ok(map) } else { Self::mismatch(&value) }
    }
}

impl<T: FromArgument> FromArgument for Vec<T> {
    const SPELLING: Spelling = T::SPELLING.of_list();
    const EXPECTS: &'static str = "a list";

    fn from_value(value: Value) -> Result<Self, String> {
        let Value::List(items) = value else { return Self::mismatch(&value) };
        items
            .into_iter()
            .map(|item| T::from_value(item).map_err(|reason| format!("has an item that {reason}")))
            .collect()
    }
}

/// A list, or one item without the list around it. Empty when absent.
#[derive(Clone, Debug)]
pub struct OneOrMany<T>(pub Vec<T>);

impl<T: FromArgument> FromArgument for OneOrMany<T> {
    const SPELLING: Spelling = T::SPELLING.of_list();
    const EXPECTS: &'static str = "one value or a list";
    const OPTIONAL: bool = true;

    fn from_value(value: Value) -> Result<Self, String> {
        match value {
            Value::Null => Ok(OneOrMany(Vec::new())),
            Value::List(_) => Vec::from_value(value).map(OneOrMany),
            single => Ok(OneOrMany(vec![T::from_value(single)?])),
        }
    }

    fn from_given(given: Given) -> Result<Self, String> {
        Self::from_value(if let Given::Value(value) = given { value } else { Value::Null })
    }
}

/// The remaining positional arguments. Later fields can only be given by name.
pub struct Rest<T>(pub Vec<T>);

impl<T: FromArgument> FromArgument for Rest<T> {
    const SPELLING: Spelling = T::SPELLING;
    const EXPECTS: &'static str = T::EXPECTS;
    const KIND: ParameterKind = ParameterKind::Rest;
    const OPTIONAL: bool = true;

    fn from_value(value: Value) -> Result<Self, String> {
        Vec::from_value(value).map(Rest)
    }
}

/// The keyword arguments that no other field takes. Later fields can only be given by name.
pub struct Keywords(pub Map);

impl FromArgument for Keywords {
    const EXPECTS: &'static str = "any value";
    const KIND: ParameterKind = ParameterKind::Keywords;
    const OPTIONAL: bool = true;

    fn from_value(value: Value) -> Result<Self, String> {
        Map::from_value(value).map(Keywords)
    }
}

/// Keeps the position of an argument that Natron lacks. Giving it a value other than `None` or `False` fails by name.
pub struct Unsupported;

impl FromArgument for Unsupported {
    const EXPECTS: &'static str = "nothing";
    const KIND: ParameterKind = ParameterKind::Unsupported;
    const OPTIONAL: bool = true;

    fn from_value(_: Value) -> Result<Self, String> {
        Ok(Unsupported)
    }

    fn from_given(_: Given) -> Result<Self, String> {
        Ok(Unsupported)
    }
}

impl FromArgument for Flags {
    const EXPECTS: &'static str = "regular expression flags, as a number or a list of names";

    fn from_value(value: Value) -> Result<Flags, String> {
        value.one_or_many().iter().try_fold(Flags::NONE, |flags, item| {
            let flag = match item {
                Value::Int(number) => Flags::from_number(*number),
                Value::Str(name) => Flags::from_name(name).or_else(|| Flags::from_number(name.parse().ok()?)),
                other => return Self::mismatch(other),
            };
            Ok(flags | flag.ok_or_else(|| format!("has {}, which is not a regular expression flag", item.repr()))?)
        })
    }
}
