//! `test.*`: checking that a minion answers, and how it reads arguments.

use std::time::{Duration, Instant};

use natron_engine::Context;
use natron_model::{CallError, CallResult, Keywords, Registry, Rest, Returned, SALT_VERSION, arguments};
use natron_value::{Map, Value, map};

pub fn register(registry: &mut Registry<Context>) {
    registry
        .add(|_, Succeed {}| Ok(true))
        .add(|_, False {}| Ok(false))
        .add(|_, args: Echo| Ok(args.text))
        .add(|_, args: Outputter| Ok(args.data))
        .add(|_, args: Kwarg| Ok(args.kwargs.0));
    registry.add(arg).add(arg_type).add(version).add(sleep).add(retcode).add(exception).add(fib);
}

arguments! {
    /// Returns `True`, which shows that the minion answers.
    #[nature(read_only, instant)]
    struct Succeed for "test.ping" | "test.true" {}

    /// Returns `False`.
    #[nature(read_only, instant)]
    struct False for "test.false" {}

    /// Returns its argument.
    #[nature(read_only, instant)]
    struct Echo for "test.echo" {
        /// What to return.
        text: Value,
    }

    /// Returns its argument, to try an outputter on.
    #[nature(read_only)]
    struct Outputter for "test.outputter" {
        /// What to return.
        data: Value,
    }

    /// Returns its arguments as they were understood.
    #[nature(read_only, instant)]
    struct Arg for "test.arg" | "test.arg_clean" {
        /// Any arguments.
        args: Rest<Value>,
        /// Any keyword arguments.
        kwargs: Keywords,
    }

    /// Returns the Python type of each argument.
    #[nature(read_only)]
    struct ArgType for "test.arg_type" {
        /// Any arguments.
        args: Rest<Value>,
        /// Any keyword arguments.
        kwargs: Keywords,
    }

    /// Returns its keyword arguments.
    #[nature(read_only)]
    struct Kwarg for "test.kwarg" {
        /// Any keyword arguments.
        kwargs: Keywords,
    }

    /// Returns the Salt release that this minion follows.
    #[nature(read_only, instant)]
    struct Version for "test.version" {}

    /// Waits, and returns `True`.
    #[nature(read_only, varies)]
    struct Sleep for "test.sleep" {
        /// For how many seconds.
        length: Duration,
    }

    /// Returns `True` with a return code.
    #[nature(read_only)]
    struct Retcode for "test.retcode" {
        /// The return code. All but 0 fail the job.
        code: i32 = 42,
    }

    /// Fails.
    #[nature(read_only)]
    struct Exception for "test.exception" {
        /// The error's text.
        message: String = "Test Exception",
    }

    /// Returns a Fibonacci number and the seconds that it took.
    #[nature(read_only, varies)]
    struct Fib for "test.fib" {
        /// Which one, up to 92.
        num: u32,
    }
}

fn arg(_: &Context, args: Arg) -> CallResult<Map> {
    Ok(map! { "args" => args.args.0, "kwargs" => args.kwargs.0 })
}

fn arg_type(_: &Context, args: ArgType) -> CallResult<Map> {
    let class = |value: &Value| {
        let name = match value {
            Value::Null => "NoneType",
            Value::Bool(_) => "bool",
            Value::Int(_) => "int",
            Value::Float(_) => "float",
            Value::Str(_) => "str",
            Value::Bytes(_) => "bytes",
            Value::List(_) => "list",
            Value::Map(_) => "dict",
        };
        format!("<class '{name}'>")
    };
    Ok(map! {
        "args" => args.args.0.iter().map(class).collect::<Value>(),
        "kwargs" => args.kwargs.0.iter().map(|(key, value)| (key, class(value))).collect::<Map>(),
    })
}

fn version(_: &Context, _: Version) -> CallResult<String> {
    Ok(format!("{}.{}", SALT_VERSION.0, SALT_VERSION.1))
}

fn sleep(_: &Context, args: Sleep) -> CallResult<bool> {
    std::thread::sleep(args.length);
    Ok(true)
}

fn retcode(_: &Context, args: Retcode) -> CallResult {
    Ok(Returned { value: true.into(), retcode: args.code })
}

fn exception(_: &Context, args: Exception) -> CallResult {
    Err(CallError::failed(args.message))
}

fn fib(_: &Context, args: Fib) -> CallResult<Vec<Value>> {
    let started = Instant::now();
    let too_large = || CallError::arguments("test.fib: the argument 'num' must be at most 92");
    let mut previous = 1_i64;
    let mut number = 0_i64;
    for _ in 0..args.num {
        let next = previous.checked_add(number).ok_or_else(too_large)?;
        previous = std::mem::replace(&mut number, next);
    }
    Ok(vec![number.into(), started.elapsed().as_secs_f64().into()])
}
