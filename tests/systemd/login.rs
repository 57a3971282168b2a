//! The variables of a login, where Natron was started without one.

use serde_json::{Value, json};

use crate::fleet::{accept_key, start_daemons, with_units};
use crate::host::{Image, TestHost, test_on};

test_on!(debian12: Debian12, debian13: Debian13 => [
    jobs_and_pillar_have_the_variables_of_their_users,
    a_call_from_a_unit_or_cron_has_them_too,
]);

const SHOW: &str = "echo $HOME $USER $LOGNAME $SHELL in $0";
const OF_ROOT: &str = "/root root root /bin/bash";

fn jobs_and_pillar_have_the_variables_of_their_users(image: Image) {
    let host = with_units(image);
    host.sh("git config --global user.name Root
        useradd --system --create-home --shell /usr/sbin/nologin salt
        runuser -u salt -- git init -q -b master /home/salt/tree; cd /home/salt/tree; echo from git >motd
        runuser -u salt -- sh -c 'git add motd; git -c user.name=a -c user.email=a@example.com commit -qm first
            git config --global url.file:///home/salt/.insteadOf file:///nowhere/'");
    // The remote exists only by the user's global config.
    host.write(
        "/etc/salt/master.d/user.conf",
        "user: salt\nfileserver_backend: [roots, gitfs]\ngitfs_remotes: ['file:///nowhere/tree']\n",
    );
    host.write("/srv/pillar/top.sls", "base: {'*': [login]}");
    host.write("/srv/pillar/login.sls", &format!("login: {{{{ salt['cmd.shell']('{SHOW}') }}}}"));
    host.write(
        "/srv/salt/_modules/login.py",
        "import os\ndef show():\n    return ' '.join(os.environ[name] for name in ('HOME', 'USER', 'LOGNAME', 'SHELL'))\n",
    );
    start_daemons(&host);
    accept_key(&host);
    let ask = |call: &str| {
        let answer: Value = serde_json::from_str(&host.sh(&format!("natron --out=json db1 {call}"))).unwrap();
        answer["db1"].clone()
    };

    assert_eq!(ask(&format!("cmd.run '{SHOW}'")), format!("{OF_ROOT} in /bin/sh"));
    assert_eq!(ask("grains.get shell"), "/bin/sh");
    assert_eq!(ask("cmd.run 'git config --global user.name'"), "Root");
    ask("saltutil.sync_modules");
    assert_eq!(ask("login.show"), OF_ROOT);
    assert_eq!(ask("pillar.items"), json!({"login": "/home/salt salt salt /bin/sh in /bin/sh"}));
    assert_eq!(ask("cp.get_file_str salt://motd"), "from git\n");
}

fn a_call_from_a_unit_or_cron_has_them_too(image: Image) {
    let host = TestHost::boot_image(image);
    host.write("/srv/show", &format!("exec natron-call --local --out=txt cmd.shell '{SHOW}'"));
    let show = |launcher: &str| host.sh(&format!("{launcher} sh /srv/show")).replace("local: ", "");
    assert_eq!(show("systemd-run --quiet --pipe"), format!("{OF_ROOT} in /bin/sh"));
    // These are the variables that cron sets.
    let cron = "env -i HOME=/root LOGNAME=root SHELL=/bin/sh PATH=/usr/local/bin:/usr/bin:/bin";
    assert_eq!(show(cron), "/root root root /bin/sh in /bin/sh");
    assert_eq!(show("env HOME=/tmp USER= SHELL=/bin/bash"), "/tmp root root /bin/bash in /bin/bash");
}
