//! The helper's source. It reaches `python3` through the socket, so nothing is installed on the host.

use natron_value::{Map, json};

pub const BOOT: &str = include_str!("../helper/boot.py");

macro_rules! sources {
    ($($path:literal,)*) => { &[$(($path, include_str!(concat!("../helper/", $path)))),*] };
}

pub const SOURCES: &[(&str, &str)] = sources![
    "natron_helper/__init__.py",
    "natron_helper/channel.py",
    "natron_helper/dunders.py",
    "natron_helper/loader.py",
    "natron_helper/states.py",
    "natron_helper/tasks.py",
    "natron_helper/tree.py",
    "natron_helper/wire.py",
    "salt/__init__.py",
    "salt/defaults.py",
    "salt/exceptions.py",
    "salt/modules/__init__.py",
    "salt/modules/cmdmod.py",
    "salt/utils/__init__.py",
    "salt/utils/args.py",
    "salt/utils/atomicfile.py",
    "salt/utils/data.py",
    "salt/utils/decorators/__init__.py",
    "salt/utils/decorators/path.py",
    "salt/utils/dictdiffer.py",
    "salt/utils/dictupdate.py",
    "salt/utils/files.py",
    "salt/utils/functools.py",
    "salt/utils/hashutils.py",
    "salt/utils/http.py",
    "salt/utils/itertools.py",
    "salt/utils/json.py",
    "salt/utils/odict.py",
    "salt/utils/path.py",
    "salt/utils/platform.py",
    "salt/utils/stringutils.py",
    "salt/utils/systemd.py",
    "salt/utils/versions.py",
    "salt/utils/yaml.py",
];

/// The line that `BOOT` waits for.
pub fn first_line() -> String {
    json::dump(&SOURCES.iter().copied().collect::<Map>().into(), &json::Style::default()) + "\n"
}
