use crate::Library;
pub fn register(_library: &mut Library) {}
