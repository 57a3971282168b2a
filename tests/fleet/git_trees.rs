//! States and pillar from real git repositories.

use std::fs::DirBuilder;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use crate::harness::postgres::succeed;
use crate::harness::{Fleet, Json, json, wait_until, write};

struct Repo(PathBuf);

impl Repo {
    fn new(fleet: &Fleet, name: &str) -> Repo {
        let repo = Repo(fleet.path(name));
        std::fs::create_dir(&repo.0).unwrap();
        repo.git(&["init", "--initial-branch=master"]);
        repo
    }

    fn git(&self, args: &[&str]) -> String {
        let mut command = Command::new("git");
        command.current_dir(&self.0).env("GIT_CONFIG_GLOBAL", "/dev/null");
        let output = command.args(["-c", "user.name=T", "-c", "user.email=t@example.org"]).args(args).output();
        let output = output.expect("this test needs git");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Commits to a branch, which starts from the last one if it is new, and gives the commit.
    fn commit(&self, branch: &str, files: &[(&str, &str)]) -> String {
        let is_new = self.git(&["branch", "--list", branch]).is_empty();
        self.git(&["checkout", if is_new { "-B" } else { "-q" }, branch]);
        files.iter().for_each(|(path, text)| write(&self.0.join(path), text));
        self.git(&["add", "--all"]);
        self.git(&["commit", "--message=Change"]);
        self.git(&["rev-parse", "HEAD"])
    }

    fn url(&self) -> String {
        format!("file://{}", self.0.display())
    }
}

/// Fetches only when told to, so that tests know what is in service.
const MANUAL: &str = "gitfs_update_interval: 0\ngit_pillar_update_interval: 0";

fn file(fleet: &Fleet, url: &str) -> Json {
    fleet.call_json("web1", &["cp.get_file_str", url])
}

#[test]
fn remotes_and_folders_make_up_environments() {
    let fleet = Fleet::plan(&["web1"]);
    let site = Repo::new(&fleet, "site");
    let formula = Repo::new(&fleet, "formula");
    write(&fleet.path("outside"), "private");
    std::fs::create_dir(site.0.join("salt")).unwrap();
    for (target, name) in [("../README", "inside"), ("../../outside", "climbs"), ("circle", "circle")] {
        symlink(target, site.0.join("salt").join(name)).unwrap();
    }
    symlink(fleet.path("outside"), site.0.join("salt/absolute")).unwrap();
    let first = site.commit("master", &[("README", "linked"), ("salt/which", "master"), ("salt/both", "git")]);
    site.git(&["tag", "--annotate", "--message=One", "v1"]);
    for branch in ["develop", "qa", "wip/x"] {
        site.commit(branch, &[("salt/which", branch)]);
    }
    formula.commit("main", &[("init.sls", "a: test.nop"), ("other/file", "staged")]);
    fleet.state("both", "folder");
    let config = format!(
        "fileserver_backend: [roots, gitfs]\ngitfs_root: salt\ngitfs_saltenv_blacklist: ['wip/*']\n\
         gitfs_saltenv: [dev: [ref: develop], pinned: [ref: '{first}']]\ngitfs_remotes:\n- {}\n- {}: \
         [base: main, root: '', mountpoint: salt://apps/web, saltenv: [qa: [ref: main, root: other, mountpoint: x]]]",
        site.url(),
        formula.url()
    );
    let fleet = fleet.master_config(&config).start();
    assert_eq!(fleet.run_json(&["fileserver.envs"]), json!(["base", "dev", "pinned", "qa", "v1"]));
    assert_eq!(
        fleet.run_json(&["fileserver.file_list"]),
        json!(["apps/web/init.sls", "apps/web/other/file", "both", "inside", "which"])
    );
    for (url, text) in [
        ("both", "folder"),
        ("inside", "linked"),
        ("which?saltenv=dev", "develop"),
        ("which?saltenv=v1", "master"),
        ("which?saltenv=pinned", "master"),
        ("x/file?saltenv=qa", "staged"),
    ] {
        assert_eq!(file(&fleet, &format!("salt://{url}")), text, "{url}");
    }
    fleet.natron(&["web1", "state.apply", "apps.web"]).ok();

    let roots = format!("file_roots: {{base: [{}]}}", fleet.path("salt").display());
    fleet.minion("web1").configure(&format!("{}\n{roots}", config.replace("[roots, gitfs]", "[git, roots]")));
    assert_eq!(fleet.call_json("web1", &["--local", "cp.get_file_str", "salt://both"]), "git");
    site.commit("master", &[("salt/both", "newer")]);
    assert_eq!(fleet.call_json("web1", &["--local", "cp.get_file_str", "salt://both"]), "newer");
    std::fs::remove_dir_all(&site.0).unwrap();
    fleet.call("web1", &["--local", "cp.get_file_str", "salt://both"]).ok().has("newer").has("last good tree");
}

#[test]
fn an_unreachable_remote_leaves_the_last_good_tree() {
    let fleet = Fleet::plan(&["web1"]);
    let site = Repo::new(&fleet, "site");
    site.commit("master", &[("app.sls", "first: test.nop")]);
    let config = format!("fileserver_backend: [gitfs]\ngitfs_remotes: [{}: [name: site]]", site.url());
    let away = fleet.path("away");
    std::fs::rename(&site.0, &away).unwrap();
    let fleet = fleet.master_config(&config).master_config(MANUAL).start();
    fleet.natron(&["web1", "state.apply"]).exits(1).has("cannot fetch site, and there is no earlier copy");
    fleet.run(&["fileserver.envs"]).exits(1);

    std::fs::rename(&away, &site.0).unwrap();
    assert_eq!(fleet.run_json(&["fileserver.update"]), true);
    site.commit("master", &[("app.sls", "second: test.nop")]);
    fleet.natron(&["web1", "state.apply", "app"]).ok().has("first").lacks("Warning");
    fleet.run(&["fileserver.update", "remotes=site"]).ok();
    fleet.run(&["fileserver.update", "remotes=other"]).exits(1).has("the config has site");

    std::fs::rename(&site.0, &away).unwrap();
    fleet.run(&["fileserver.update"]).exits(1).has("last good tree");
    fleet.master.configure("gitfs_update_interval: 0.1");
    fleet.master.restart();
    fleet.master.wait_for_log("cannot fetch site, so its last good tree");
    fleet.wait_up(&["web1"]);
    fleet.natron(&["web1", "state.apply", "app"]).ok().has("second").has("Warning: cannot fetch site");

    Repo(away.clone()).commit("master", &[("third.sls", "")]);
    std::fs::rename(&away, &site.0).unwrap();
    wait_until("the master has fetched by itself", || fleet.run(&["fileserver.file_list"]).contains("third.sls"));
    fleet.natron(&["web1", "state.apply", "app"]).ok().lacks("Warning");
}

#[test]
fn pillar_comes_from_branches_with_their_own_top_files() {
    let fleet = Fleet::plan(&["web1"]);
    let site = Repo::new(&fleet, "site");
    let shared = Repo::new(&fleet, "shared");
    let app =
        "{% import_yaml 'port.yaml' as port %}include: [lib.users]\napp:\n  port: {{ port }}\n  env: {{ saltenv }}";
    let top = "{{ saltenv }}: {'web*': [app]}\nelsewhere: {'*': [missing]}";
    site.commit("master", &[("p/top.sls", top), ("p/app.sls", app), ("p/port.yaml", "80")]);
    site.commit("dev", &[("p/port.yaml", "8080")]);
    shared.commit("stable", &[("users.sls", "users: [ann]"), ("top.sls", "base: {'*': [missing]}")]);
    fleet.pillar("top.sls", "base: {'*': [app]}");
    fleet.pillar("app.sls", "app: {port: 1, kept: true}");
    let config = format!(
        "ext_pillar:\n- git:\n  - __env__ {}: [root: p, fallback: master, name: site]\n  \
         - __env__ {}: [mountpoint: lib, all_saltenvs: stable]",
        site.url(),
        shared.url()
    );
    let fleet = fleet.master_config(&config).master_config(MANUAL).start();
    let items = |args: &[&str]| fleet.call_json("web1", &[&["pillar.items"], args].concat());
    assert_eq!(items(&[]), json!({"app": {"port": 80, "kept": true, "env": "base"}, "users": ["ann"]}));
    assert_eq!(items(&["pillarenv=dev"]), json!({"app": {"port": 8080, "env": "dev"}, "users": ["ann"]}));
    assert_eq!(items(&["pillarenv=new"]), json!({"app": {"port": 80, "env": "new"}, "users": ["ann"]}));
    fleet.natron(&["web1", "pillar.items", "pillarenv=a&b"]).exits(1).has("has more than letters");
    fleet.natron(&["web1", "pillar.explain", "app:port"]).ok().has("site@master/p/app.sls:3").has("pillar/app.sls:1");

    site.commit("master", &[("p/app.sls", "app: [")]);
    let updated = json!({format!("__env__ {}", site.url()): true, format!("__env__ {}", shared.url()): null});
    assert_eq!(fleet.run_json(&["git_pillar.update"]), updated);
    fleet.natron(&["web1", "pillar.items"]).exits(1).has("site@master/p/app.sls:");

    let local = |remote: String| {
        write(
            &fleet.minion("web1").dir.join("natron-minion"),
            &format!("pillar_roots: {{}}\next_pillar: [git: [{remote}]]"),
        );
        fleet.call("web1", &["--local", "pillar.items"])
    };
    shared.commit("stable", &[("top.sls", "base: {'*': [users]}")]);
    local(format!("stable {}: [env: base]", shared.url())).ok().has("ann");
    local(format!("gone {}", shared.url())).exits(1).has("has no branch or tag 'gone' (it has stable)");
}

#[test]
fn jobs_record_their_commit_and_a_ref_is_compared_with_it() {
    let fleet = Fleet::plan(&["web1"]);
    let site = Repo::new(&fleet, "site");
    let top = "base: {'*': [app]}";
    let app = "serve:\n  cmd.run:\n    - name: serve {{ pillar.port }}\n";
    let files = [("salt/top.sls", top), ("salt/app.sls", app), ("pillar/top.sls", top), ("pillar/app.sls", "port: 80")];
    let live = site.commit("master", &files);
    let config = format!(
        "fileserver_backend: [roots, gitfs]\ngitfs_remotes: [{0}: [root: salt]]\next_pillar: [git: [master {0}: [root: pillar]]]",
        site.url()
    );
    let fleet = fleet.master_config(&config).master_config(MANUAL).start();
    let (job, jid) = fleet.follow(&["web1", "state.apply", "test=True"]);
    job.finish().ok();
    let revisions = json!([{"remote": site.url(), "ref": "master", "commit": live}]);
    assert_eq!(fleet.run_json(&["jobs.list_job", &jid])["Revisions"], revisions);
    fleet.run(&["jobs.lookup_jid", &jid]).ok().has(&live);
    fleet.state("steps.sls", "a: test.nop");
    fleet.run(&["state.orchestrate", "steps"]).ok();
    let history = fleet.run_json(&["jobs.list_jobs", "search_function=*orchestrate"]);
    let jid = history.as_object().unwrap().keys().next().unwrap();
    assert_eq!(fleet.run_json(&["jobs.list_job", jid])["Revisions"], revisions);

    let next =
        site.commit("next", &[("salt/app.sls", &format!("{app}added: test.nop")), ("pillar/app.sls", "port: 81")]);
    for reference in ["next", &next] {
        let diff = fleet.run(&["fleet.diff", &format!("ref={reference}")]);
        diff.ok().has("serve 81").has("added").has(&next[..12]);
    }
    assert_eq!(fleet.run_json(&["fileserver.envs"]), json!(["base"]));
    fleet.run(&["fleet.diff", "ref=--nowhere"]).exits(1).has("no git remote");

    // A folder's diff keeps what comes from git.
    write(&fleet.path("proposed/salt/app.sls"), &format!("{app}by_folder: test.nop"));
    fleet.run(&["fleet.diff", fleet.path("proposed").to_str().unwrap()]).ok().has("by_folder").lacks("serve 80");
}

#[test]
fn a_ref_of_folders_that_are_a_checkout_is_compared_with_them() {
    let fleet = Fleet::plan(&["web1"]);
    let site = Repo::new(&fleet, "site");
    let formula = Repo::new(&fleet, "formula");
    formula.commit("master", &[("init.sls", "of_submodule: test.nop")]);
    site.git(&["-c", "protocol.file.allow=always", "submodule", "add", &formula.url(), "salt/formula"]);
    let app = "include: [formula]\nserve {{ pillar.port }} {{ pillar.site }}: test.nop";
    let top = "base: {'*': [app]}";
    let pillar_top = "base: {'*': [app, own]}";
    site.commit("master", &[("salt/top.sls", top), ("salt/app.sls", app), ("pillar/top.sls", pillar_top)]);
    site.commit("master", &[("pillar/app.sls", "port: 80")]);
    let next = site.commit("1.10", &[("pillar/app.sls", "port: 81")]);
    site.git(&["checkout", "master"]);
    write(&site.0.join("pillar/own.sls"), "site: untracked");
    let roots = format!("file_roots: {{base: [{0}/salt]}}\npillar_roots: {{base: [{0}/pillar]}}", site.0.display());
    let fleet = fleet.master_config(&roots).start();
    for reference in ["1.10", "ref=1.10", &next] {
        let diff = fleet.run(&["fleet.diff", reference, "tgt=web1"]);
        diff.ok().has("serve 81 untracked").has(&next[..12]).lacks("of_submodule");
    }
    fleet.run(&["fleet.diff", "HEAD", "web1"]).ok().has("1 unchanged");
    fleet.run(&["fleet.diff", "nxet"]).exits(1).has("no git remote or checkout");
    assert_eq!(site.git(&["status", "--short"]), "?? pillar/own.sls");
    assert_eq!(fleet.master.files_holding("port: 81"), [""; 0]);
}

#[test]
fn a_minions_own_remotes_stay_with_it() {
    let url = "https://me:sesame@127.0.0.1/site.git";
    let config = format!("gitfs_remotes: ['{url}']\ngitfs_passphrase: sesame\next_pillar: [git: ['master {url}']]");
    let fleet = Fleet::plan(&["web1"]).minion_config("web1", &config).start();
    fleet.state("app.sls", "'seen {{ opts.get('gitfs_remotes') }}': test.nop");
    fleet.natron(&["web1", "state.apply", "app"]).ok().has("seen None");
    assert_eq!(fleet.master.files_holding("sesame"), [""; 0]);
}

/// Serves a repository by git's plain HTTP to whoever has the password, for as long as the tests run.
fn serve_with_password(repo: &Repo) -> u16 {
    repo.git(&["update-server-info"]);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let folder = repo.0.join(".git");
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let path = head.first().and_then(|line| line.split([' ', '?']).nth(1)).unwrap_or_default();
            // me:open$sesame
            let (status, body) = match std::fs::read(folder.join(path.trim_start_matches('/'))) {
                _ if !head.iter().any(|line| line.ends_with("Basic bWU6b3BlbiRzZXNhbWU=")) => ("401 No", Vec::new()),
                Ok(body) => ("200 OK", body),
                Err(_) => ("404 No", Vec::new()),
            };
            let fields = format!("WWW-Authenticate: Basic\r\nConnection: close\r\nContent-Length: {}", body.len());
            let _ = stream.write_all(&[format!("HTTP/1.1 {status}\r\n{fields}\r\n\r\n").into_bytes(), body].concat());
        }
    });
    port
}

#[test]
fn credentials_are_used_and_never_shown() {
    let fleet = Fleet::plan(&["web1"]);
    let site = Repo::new(&fleet, "site");
    site.commit("master", &[("app.sls", "a: test.nop")]);
    let port = serve_with_password(&site);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let list = |remote: String| {
        let minion = fleet.minion("web1");
        write(&minion.dir.join("natron-minion"), &format!("fileserver_backend: [gitfs]\ngitfs_remotes: [{remote}]"));
        let mut call = minion.program("natron-call", &["--local", "-l", "debug", "cp.list_master"]);
        call.command.env("no_proxy", "127.0.0.1");
        call.output().lacks("sesame")
    };
    let url = format!("http://127.0.0.1:{port}/");
    list(format!("'{url}'")).exits(1).has("no earlier copy");
    list(format!("'http://me:shut-sesame@127.0.0.1:{port}/'")).exits(1).has("Authentication failed");
    list(format!("'http://me:open%24sesame@127.0.0.1:{port}/'")).ok().has("app.sls");
    let login = "user: me, password: open$sesame";
    list(format!("'{url}': [{login}, insecure_auth: true]")).ok().has("app.sls").lacks("cannot fetch");
    assert_eq!(fleet.minion("web1").files_holding("sesame"), [""; 0]);

    list(format!("'{url}': [{login}]")).has("needs 'insecure_auth'");
    list("'https://me:sesame@127.0.0.1/': [mountpont: x]".to_owned()).has("Did you mean 'mountpoint'?");
    list("'git@127.0.0.1:x': [privkey: /key, passphrase: sesame]".to_owned()).has("'passphrase' is not supported");
    fleet.minion("web1").configure("git_fetch_timeout: 0.3");
    list(format!("'http://{}/'", silent.local_addr().unwrap())).exits(1).has("`git_fetch_timeout`");
}

/// Starts a fleet on remotes with two commits each, of which the first is the environment `pinned`. The remote with
/// the number N is served under `salt://N/`, gives the pillar `keyN`, and has no file's content in common with another.
fn start_with_copies(fleet: Fleet, count: usize) -> (Fleet, Vec<Repo>) {
    let sites: Vec<_> = (0..count).map(|number| Repo::new(&fleet, &format!("site{number}"))).collect();
    let mut state_remotes = Vec::new();
    let mut pillar_remotes = Vec::new();
    for (number, site) in sites.iter().enumerate() {
        write(&site.0.join("top.sls"), &format!("base: {{'*': [data{number}]}}"));
        write(&site.0.join(format!("data{number}.sls")), &format!("key{number}: 0"));
        let first = site.commit("master", &[("deep/a", &format!("old {number}"))]);
        site.commit("master", &[("deep/a", &format!("kept {number}"))]);
        let url = site.url();
        let options = json!([{"mountpoint": format!("salt://{number}")}, {"saltenv": [{"pinned": [{"ref": first}]}]}]);
        state_remotes.push(json!({ &url: options }));
        pillar_remotes.push(format!("master {url}"));
    }
    let config = format!(
        "{MANUAL}\nfileserver_backend: [gitfs]\ngitfs_remotes: {}\next_pillar: [git: {}]",
        json!(state_remotes),
        json!(pillar_remotes)
    );
    let fleet = fleet.master_config(&config).start();
    let pillar = fleet.call_json("web1", &["pillar.items"]);
    for number in 0..count {
        assert_eq!(pillar[format!("key{number}")], 0);
        assert_eq!(file(&fleet, &format!("salt://{number}/deep/a")), format!("kept {number}"));
    }
    (fleet, sites)
}

fn fleet_with_a_copy() -> (Fleet, Repo) {
    let (fleet, mut sites) = start_with_copies(Fleet::plan(&["web1"]), 1);
    (fleet, sites.remove(0))
}

/// Runs a script in the git folder of both copies of a remote. `object NAME` gives the path of an object of the remote.
fn damage(fleet: &Fleet, site: &Repo, script: &str) {
    let object = "object() { git -C \"$SITE\" rev-parse \"$1\" | sed 's|..|objects/&/|'; }";
    let tip = site.git(&["rev-parse", "master"]);
    let script = format!(
        "{object}
         for kind in gitfs git_pillar; do
             refs=$(grep -l {tip} $kind/*/in-service)
             (cd ${{refs%/*}}/git; chmod -R u+w .; {script})
         done"
    );
    let mut shell = Command::new("sh");
    succeed(shell.args(["-ec", &script]).env("SITE", &site.0).current_dir(fleet.master.data_dir()));
}

const DAMAGES: &[&str] = &[
    "rm $(object master:deep/a)",
    ": >$(object master:deep/a); rm -r ../files",
    "cp $(object master:top.sls) $(object master:deep/a); rm -r ../files",
    "echo junk >$(object master:deep)",
    ": >$(object master)",
    "rm $(object master~)",
    "git --git-dir=. repack -qad; truncate -s 100 objects/pack/*.pack",
    "git --git-dir=. repack -qad; rm objects/pack/*.idx",
    ": >refs/remotes/origin/master",
    "echo junk >packed-refs",
    "echo '[' >config",
    "rm config",
    "rm HEAD",
    "truncate -s 20 ../in-service",
    "for file in ../files/*; do tr a-z A-Z <$file >loud; cat loud >$file; done",
];

#[test]
fn a_damaged_copy_is_cloned_again() {
    // Each case has a remote of its own. With a new commit the fetch may meet the damage, and without one reading does.
    let cases: Vec<_> = DAMAGES.iter().flat_map(|script| [(script, false), (script, true)]).collect();
    // The copies are kept in memory, since syncing so many to a disk would take most of the time.
    let memory = tempfile::tempdir_in("/dev/shm").unwrap();
    let fleet = Fleet::plan(&["web1"]);
    let data_dir = fleet.master.data_dir();
    DirBuilder::new().recursive(true).mode(0o700).create(&data_dir).unwrap();
    for kind in ["gitfs", "git_pillar"] {
        std::fs::create_dir(memory.path().join(kind)).unwrap();
        symlink(memory.path().join(kind), data_dir.join(kind)).unwrap();
    }
    let (fleet, sites) = start_with_copies(fleet, cases.len());
    fleet.master.stop();
    for (number, &(script, has_new_commit)) in cases.iter().enumerate() {
        damage(&fleet, &sites[number], script);
        if has_new_commit {
            sites[number].commit("master", &[(&format!("data{number}.sls"), &format!("key{number}: 1"))]);
        }
    }
    fleet.master.start();
    fleet.run(&["fileserver.update"]).ok();
    fleet.run(&["git_pillar.update"]).ok();
    let pillar = fleet.call_json("web1", &["pillar.items"]);
    for (number, &(script, has_new_commit)) in cases.iter().enumerate() {
        let url = format!("salt://{number}/deep/a");
        assert_eq!(file(&fleet, &url), format!("kept {number}"), "{script}");
        assert_eq!(file(&fleet, &format!("{url}?saltenv=pinned")), format!("old {number}"), "{script}");
        assert_eq!(pillar[format!("key{number}")], u8::from(has_new_commit), "{script}");
    }
}

#[test]
fn a_copy_that_cannot_be_cloned_again_serves_no_part_of_a_tree() {
    for script in ["echo junk >$(object master:deep/a)", "rm $(object master~)", "truncate -s 20 ../in-service"] {
        let (fleet, site) = fleet_with_a_copy();
        fleet.master.stop();
        damage(&fleet, &site, script);
        std::fs::rename(&site.0, fleet.path("away")).unwrap();
        fleet.master.start();
        fleet.run(&["fileserver.file_list"]).exits(1).lacks("top.sls");
        std::fs::rename(fleet.path("away"), &site.0).unwrap();
        fleet.run(&["fileserver.update"]).ok();
        assert_eq!(file(&fleet, "salt://0/deep/a?saltenv=pinned"), "old 0", "{script}");
    }
}

#[test]
fn a_copy_that_is_removed_under_a_running_master_comes_back() {
    let (fleet, _site) = fleet_with_a_copy();
    fleet.run(&["fileserver.update"]).ok();
    std::fs::remove_dir_all(fleet.master.data_dir().join("gitfs")).unwrap();
    fleet.run(&["fileserver.update"]).ok();
    assert_eq!(file(&fleet, "salt://0/data0.sls"), "key0: 0");
}
