//! The helper's source. It reaches `python3` through the socket, so nothing is installed on the host.

use natron_value::{Map, json};

pub const BOOT: &str = include_str!("../helper/boot.py");

macro_rules! sources {
    ($($path:literal,)*) => { &[$(($path, include_str!(concat!("../helper/", $path)))),*] };
}

pub const SOURCES: &[(&str, &str)] = sources![
    "natron_helper/__init__.py",
    "natron_helper/channel.py",
    "natron_helper/clients.py",
    "natron_helper/dunders.py",
    "natron_helper/folder.py",
    "natron_helper/functions.py",
    "natron_helper/installed.py",
    "natron_helper/isolation.py",
    "natron_helper/server.py",
    "natron_helper/stand_ins.py",
    "natron_helper/states.py",
    "natron_helper/tasks.py",
    "natron_helper/terminal.py",
    "natron_helper/tree.py",
    "natron_helper/wire.py",
    "salt/__init__.py",
    "salt/_compat.py",
    "salt/client.py",
    "salt/config.py",
    "salt/defaults.py",
    "salt/exceptions.py",
    "salt/loader.py",
    "salt/modules/__init__.py",
    "salt/modules/cmdmod.py",
    "salt/modules/file.py",
    "salt/pillar.py",
    "salt/returners.py",
    "salt/runner.py",
    "salt/serializers/__init__.py",
    "salt/serializers/json.py",
    "salt/serializers/yaml.py",
    "salt/template.py",
    "salt/utils/__init__.py",
    "salt/utils/args.py",
    "salt/utils/atomicfile.py",
    "salt/utils/beacons.py",
    "salt/utils/data.py",
    "salt/utils/decorators/__init__.py",
    "salt/utils/decorators/path.py",
    "salt/utils/dictdiffer.py",
    "salt/utils/dictupdate.py",
    "salt/utils/error.py",
    "salt/utils/files.py",
    "salt/utils/functools.py",
    "salt/utils/hashutils.py",
    "salt/utils/http.py",
    "salt/utils/itertools.py",
    "salt/utils/jid.py",
    "salt/utils/json.py",
    "salt/utils/network.py",
    "salt/utils/odict.py",
    "salt/utils/path.py",
    "salt/utils/platform.py",
    "salt/utils/stringutils.py",
    "salt/utils/systemd.py",
    "salt/utils/templates.py",
    "salt/utils/versions.py",
    "salt/utils/yaml.py",
];

/// The line that `BOOT` waits for. A Python with a real Salt must not get Natron's own `salt` package.
pub fn first_line(has_salt: bool) -> String {
    let sources = SOURCES.iter().copied().filter(|(path, _)| !(has_salt && path.starts_with("salt/")));
    json::dump(&sources.collect::<Map>().into(), &json::Style::default()) + "\n"
}
