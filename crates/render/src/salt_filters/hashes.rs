//! Filters for digests, base64 and random names.

use natron_model::{CallResult, Registry, arguments};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use super::Context;
use crate::functions::hashutil::Data;
use crate::functions::random::Chance;

arguments! {
    struct Md5 for "md5" { instr: Data }
    struct Sha1 for "sha1" { instr: Data }
    struct Sha256 for "sha256" { instr: Data }
    struct Sha512 for "sha512" { instr: Data }
    struct Encode for "base64_encode" { instr: Data }
    struct Decode for "base64_decode" { instr: Data }
    struct Sign for "hmac_compute" { string: Data, shared_secret: Data }
    struct Verify for "hmac" { string: Data, shared_secret: Data, challenge_hmac: Data }
    struct Uuid for "uuid" { val: Data }
    struct RandomHash for "random_hash" | "rand_str" { size: u64 = 9_999_999_999_i64, hash_type: String = "md5" }
    struct RandomText for "random_str" { size: usize = 32 }
    struct RandomMac for "gen_mac" { prefix: String = "AC:DE:48" }
}

pub fn register(registry: &mut Registry<Context>) {
    registry
        .add(|_, Md5 { instr }| instr.hex_digest("md5"))
        .add(|_, Sha1 { instr }| instr.hex_digest("sha1"))
        .add(|_, Sha256 { instr }| instr.hex_digest("sha256"))
        .add(|_, Sha512 { instr }| instr.hex_digest("sha512"))
        .add(|_, Encode { instr }| Ok(instr.base64()))
        .add(|_, Decode { instr }| instr.decode_base64())
        .add(|_, Sign { string, shared_secret }| Ok(string.sign(&shared_secret)))
        .add(|_, verify: Verify| Ok(verify.string.is_signed(&verify.shared_secret, &verify.challenge_hmac)))
        .add(uuid)
        .add(|inputs, RandomHash { size, hash_type }| {
            Data(Chance::Unpredictable(inputs).below(size.saturating_add(1))?.to_string().into()).hex_digest(&hash_type)
        })
        .add(|inputs, RandomText { size }| {
            Chance::Unpredictable(inputs).text(base64::alphabet::STANDARD.as_str(), size)
        })
        .add(|inputs, RandomMac { prefix }| {
            let [a, b, c, ..] = inputs.random().to_be_bytes();
            Ok(format!("{prefix}:{a:02X}:{b:02X}:{c:02X}"))
        });
}

/// A version 5 UUID in Salt's namespace.
fn uuid(_: &Context, Uuid { val }: Uuid) -> CallResult<String> {
    const NAMESPACE: [u8; 16] = 0x91633ebf_1c86_5e33_935a_28061f4b480e_u128.to_be_bytes();
    let mut bytes = digest(&SHA1_FOR_LEGACY_USE_ONLY, &[NAMESPACE.as_slice(), &val.0].concat()).as_ref().to_vec();
    bytes[6] = bytes[6] & 0x0f | 0x50;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&bytes[part])).join("-"))
}
