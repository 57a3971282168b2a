//! Rendering a compile's later files on other cores, while the compile is still at its earlier ones.
//!
//! Such a render is a trial. It counts only where the file's own turn would give the same: if it read nothing but the
//! tree and the facts, if those are still the same, and if no template has written to `grains`, `pillar` or `opts`.
//! Any other file is simply rendered in its turn.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, mpsc};

use natron_inputs::{Trials, Tried};
use natron_value::Value;
use parking_lot::Mutex;

use crate::{DataFile, Renderer};

/// Fewer files are done before a thread has started.
const FEWEST_FILES: usize = 4;
const MOST_THREADS: usize = 3;
const STACK_SIZE: usize = 16 << 20;

/// A file's environment, path and SLS name.
type Key = (String, String, Option<String>);

/// Dropping it ends its threads, once they have finished the files that they are at.
#[derive(Default)]
pub struct RenderAhead(Arc<Mutex<Files>>);

#[derive(Default)]
struct Files {
    /// The compile will come to these from the front, and the threads take them from the back.
    upcoming: VecDeque<Key>,
    stages: HashMap<Key, Stage>,
    threads: usize,
}

enum Stage {
    Upcoming,
    /// A thread has taken it, and sends its data if the trial goes well.
    Tried(mpsc::Receiver<Tried<Value>>),
    /// The compile has come to it.
    Passed,
}

fn key_of(file: &DataFile) -> Key {
    (file.environment.clone(), file.path.clone(), file.sls.clone())
}

impl RenderAhead {
    /// Says that the compile will probably render these files next. They must have no `context`.
    pub fn expect(&self, renderer: &Renderer, next: impl FnOnce() -> Vec<DataFile>) {
        let Some(trials) = renderer.inputs().trials().map(Arc::new) else { return };
        let mut files = self.0.lock();
        for key in next().iter().rev().map(key_of) {
            if !files.stages.contains_key(&key) {
                files.stages.insert(key.clone(), Stage::Upcoming);
                files.upcoming.push_front(key);
            }
        }
        while files.upcoming.len() >= FEWEST_FILES && files.threads < spare_cores().min(MOST_THREADS) {
            let (shared, trials) = (self.0.clone(), trials.clone());
            let thread = std::thread::Builder::new().name("render".to_owned()).stack_size(STACK_SIZE);
            // One that cannot start is not tried again.
            let _ = thread.spawn(move || try_files(&shared, &trials));
            files.threads += 1;
        }
    }

    /// The file's data, if a trial has made just what rendering it now would.
    pub fn take(&self, renderer: &Renderer, file: &DataFile) -> Option<Value> {
        let stage = std::mem::replace(self.0.lock().stages.get_mut(&key_of(file))?, Stage::Passed);
        let Stage::Tried(trial) = stage else { return None };
        if !renderer.scopes().forget_if_untouched() {
            return None;
        }
        renderer.inputs().adopt(trial.recv().ok()?)
    }
}

impl Drop for RenderAhead {
    fn drop(&mut self) {
        self.0.lock().upcoming.clear();
    }
}

fn spare_cores() -> usize {
    static CORES: std::sync::LazyLock<usize> =
        std::sync::LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES - 1
}

fn try_files(files: &Mutex<Files>, trials: &Trials) {
    while let Some(((environment, path, sls), sender)) = take_last(files) {
        let tried = trials.run(|inputs| {
            let renderer = Renderer::new(inputs.clone());
            let data = renderer.data(&DataFile { environment, path, sls, ..DataFile::default() });
            data.ok().filter(|_| renderer.scopes().forget_if_untouched())
        });
        if let Some(tried) = tried {
            let _ = sender.send(tried);
        }
    }
}

/// The file that the compile will come to last. Without one, the thread is to end.
fn take_last(files: &Mutex<Files>) -> Option<(Key, mpsc::SyncSender<Tried<Value>>)> {
    let mut files = files.lock();
    while let Some(key) = files.upcoming.pop_back() {
        if let Some(stage @ Stage::Upcoming) = files.stages.get_mut(&key) {
            let (sender, receiver) = mpsc::sync_channel(1);
            *stage = Stage::Tried(receiver);
            return Some((key, sender));
        }
    }
    files.threads -= 1;
    None
}
