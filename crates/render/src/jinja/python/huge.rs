//! Integers beyond 128 bits. Trees get them from a hash, as in `id|sha256|int(base=16) % 60`.

use std::fmt;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{Object, ObjectRepr};
use num_bigint::{BigInt, Sign};

use super::{int, view};
use crate::jinja::error::{Result, fail};

/// Several times the longest hash.
const MOST_BITS: u64 = 4096;

#[derive(Debug)]
struct Huge(BigInt);

impl Object for Huge {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)
    }
}

pub fn is_huge(value: &Value) -> bool {
    value.downcast_object_ref::<Huge>().is_some()
}

/// Whether both are the same huge integer.
pub fn are_equal(left: &Value, right: &Value) -> bool {
    matches!((left.downcast_object_ref(), right.downcast_object_ref()), (Some(Huge(a)), Some(Huge(b))) if a == b)
}

/// Reads an optional sign and digits that are valid in `base`.
pub fn parse(digits: &str, base: u32) -> Result<Value> {
    match (digits.len() as u64 <= MOST_BITS).then(|| BigInt::parse_bytes(digits.as_bytes(), base)).flatten() {
        Some(number) => narrowed(number),
        None => past_the_limit(),
    }
}

fn narrowed(number: BigInt) -> Result<Value> {
    match i128::try_from(&number) {
        Ok(small) => Ok(int(small)),
        Err(_) if number.bits() > MOST_BITS => past_the_limit(),
        Err(_) => Ok(Value::from_object(Huge(number))),
    }
}

fn past_the_limit() -> Result<Value> {
    fail!("the number is past the limit of {MOST_BITS} bits for an integer")
}

fn widened(value: &Value) -> Result<BigInt> {
    match (value.downcast_object_ref(), view(value)?) {
        (Some(Huge(number)), _) => Ok(number.clone()),
        (_, other) if let Some(number) = other.as_int() => Ok(number.into()),
        (_, other) => fail!("an integer of more than 128 bits cannot be combined with {}", other.kind()),
    }
}

/// Arithmetic on two integers of any size.
pub fn apply(left: &Value, operator: &str, right: &Value) -> Result<Value> {
    let a = widened(left)?;
    let b = widened(right)?;
    // Python's remainder has the sign of the divisor.
    let rest = || (&a % &b + &b) % &b;
    narrowed(match operator {
        "+" => &a + &b,
        "-" => &a - &b,
        "*" => &a * &b,
        "//" | "%" if b.sign() == Sign::NoSign => fail!("division by zero"),
        "//" => (&a - rest()) / &b,
        "%" => rest(),
        _ => fail!("cannot apply '{operator}' to an integer of more than 128 bits"),
    })
}
