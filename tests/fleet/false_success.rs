//! Runs that applied nothing, or lost an error, must not end in success.
