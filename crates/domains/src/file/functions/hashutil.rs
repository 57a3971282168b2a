//! The `hashutil` functions that work on files. Those for text are pure.

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, PAD, STANDARD};
use natron_engine::Context;
use natron_host::fs::Attributes;
use natron_model::{CallError, CallResult, Registry, arguments};

use super::inspect::hash;
use super::{not_found, path_of};

/// How many bytes fill a line of 76 characters.
const BYTES_PER_LINE: usize = 57;

pub fn register(registry: &mut Registry<Context>) {
    registry.add(encode_file).add(decode_file);
    registry.add(|context, args: DigestFile| hash(context, &args.infile, &args.checksum));
}

arguments! {
    /// A file's digest, in hexadecimal.
    #[nature(read_only)]
    struct DigestFile for "hashutil.digest_file" {
        /// The path.
        infile: String,
        /// md5, sha1, sha256, sha384 or sha512.
        checksum: String = "md5",
    }

    /// A file's content in base64, in lines of 76 characters.
    #[nature(read_only, returns_file_text, encodes_text)]
    struct EncodeFile for "hashutil.base64_encodefile" {
        /// The path.
        fname: String,
    }

    /// Writes a file from base64 text.
    #[secret(instr)]
    struct DecodeFile for "hashutil.base64_decodefile" {
        /// The text.
        instr: String,
        /// The file's path.
        outfile: String,
    }
}

/// As in Python, characters outside the alphabet are skipped. The error quotes nothing, since the text may be a secret.
pub fn decode_base64(text: &str) -> CallResult<Vec<u8>> {
    let mut digits: Vec<u8> =
        text.bytes().filter(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte)).collect();
    // Some add padding to be sure that there is enough.
    let padding = digits.iter().rev().take_while(|byte| **byte == b'=').count();
    digits.truncate((digits.len() - padding).next_multiple_of(4));
    let engine = GeneralPurpose::new(&base64::alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));
    engine.decode(digits).map_err(|_| CallError::failed("The text is not base64: its length or padding is wrong"))
}

fn encode_file(context: &Context, args: EncodeFile) -> CallResult<String> {
    let content = context.host.read_for_edit(path_of(context, &args.fname))?.ok_or_else(|| not_found(&args.fname))?;
    Ok(content.chunks(BYTES_PER_LINE).map(|line| STANDARD.encode(line) + "\n").collect())
}

fn decode_file(context: &Context, args: DecodeFile) -> CallResult<bool> {
    context.host.write_file(path_of(context, &args.outfile), &decode_base64(&args.instr)?, Attributes::KEEP)?;
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::decode_base64;

    #[test]
    fn takes_too_much_padding_but_not_too_little() {
        for text in ["aGVsbG8=", "aGVs\nbG8==\n", "aGVsbG8====="] {
            assert_eq!(decode_base64(text).unwrap(), b"hello", "{text}");
        }
        assert!(decode_base64("aGVsbG8").is_err());
    }
}
