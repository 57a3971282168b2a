//! Exit 0 means that it happened as asked: nothing is skipped, lost or respelt in silence.

mod missing_grains;
mod nothing_applied;
mod size;
mod spelling;
