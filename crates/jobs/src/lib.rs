//! Jobs as they are asked for, and their results.
