//! The `mount` states.

mod edit;
mod fstab;
mod mounted;
mod swap;
mod unmounted;

use natron_engine::Library;

pub fn register(library: &mut Library) {
    library.add(mounted::mounted).add(unmounted::unmounted).add(swap::swap).add(fstab::present).add(fstab::absent);
    library.on_watch("mount", mounted::remount);
}

fn without_final_slash(point: &str) -> String {
    let trimmed = point.trim_end_matches('/');
    if trimmed.is_empty() { point } else { trimmed }.to_owned()
}
