use natron_model::{Arguments, Call, arguments};
use natron_value::{Map, Value, json, map, yaml};

use super::*;

fn data(text: &str) -> Map {
    yaml::load(text).unwrap().as_map().unwrap().clone()
}

fn learnt(pillar: &str) -> Secrets {
    let mut secrets = Secrets::default();
    secrets.learn(&data(pillar));
    secrets
}

/// The text with `#` for each secret.
fn shown(secrets: &Secrets, text: &str) -> String {
    secrets.redactor().text(text).replace(REDACTED, "#")
}

/// The lines of a diff's one hunk, redacted.
fn shown_hunk(secrets: &Secrets, lines: &str) -> String {
    const HEAD: &str = "--- \n+++ \n@@ -1 +1 @@\n";
    shown(secrets, &format!("{HEAD}{lines}")).replace(HEAD, "")
}

#[test]
fn hides_secrets_wherever_they_stand() {
    let mut secrets = Secrets::new(&["keys".to_owned()]);
    let db = map! { "Password" => "hunter2", "old_password" => "ter2x\"y", "pin_password" => "ab", "user" => "admin" };
    secrets.learn(&map! { "db" => db, "keys" => map! { "a" => vec!["first line\nsecond line\n"] } });
    secrets.learn(&map! { "pin_password" => 98_765_432, "password_days" => 3650, "pass" => 4711, "pw" => "xyz" });
    let redactor = secrets.redactor();
    let numbers = vec![Value::from(98_765_432), "n=98765432, days=3650".into()];
    assert_eq!(redactor.value(&numbers.into()), vec![REDACTED, "n=**********, days=3650"].into());
    assert_eq!(shown(&secrets, "admin:hunter2x\"y, tab"), "admin:#, tab");
    assert_eq!(shown(&secrets, "ab"), "#");
    assert_eq!(shown(&secrets, "4711 47110 xyz xyzzy"), "# 47110 # xyzzy");
    assert_eq!(shown(&secrets, "+first line\n+second line\n"), "+#\n+#\n");
    let results = redactor.map(&map! { "login hunter2" => 1, "login first line" => 2 });
    assert_eq!(results, map! { "login **********" => 1, "login **********1" => 2 });
}

#[test]
fn everyday_names_mark_secrets() {
    let names = "api_key apikey apiKey APIKey API_KEYS pass passwd pwd psk key credentials creds passphrase privatekey \
        private-key access_key ssl_key dbpass rootpw bindPassword secret_key_base token_for_ci secret_id license_key \
        stripe_key key2 password_hash wifi.psk db_pass_prod password_user";
    for name in names.split_whitespace() {
        assert_eq!(shown(&learnt(&format!("{name}: swordfish")), "a swordfish"), "a #", "{name}");
    }
    for pillar in
        ["auth: Zq81hx7ba", "keys: {mail: Zq81hx7ba}", "token_file: Zq81hx7ba", "[{name: A_PW, value: Zq81hx7ba}]"]
    {
        assert_eq!(shown(&learnt(&format!("app:\n  {pillar}")), "a Zq81hx7ba"), "a #", "{pillar}");
    }
}

#[test]
fn settings_that_only_sound_like_secrets_are_none() {
    let pillar = "
        token_server: host1.example.com
        token_url: https://example.com/oauth2/token
        token_ttl: 604800
        key_url: https://example.com/A1B2C3D4E5.asc
        password_file: /etc/app/password
        password_encryption: scram-sha-256
        PasswordAuthentication: 'no'
        ServerTokens: Prod
        ssl_key: /etc/ssl/private/site.key
        keyboard: dvorak-intl
        passive: sometimes
        bypass: internal
        proxy_pass: http://backend
        sort_key: hostname
        keyid: 561F9B9CAC40B2F7
        access_key_id: AKIA4EXAMPLE1KEY
        public_key: xTIBA5rboUvnH4htodjb6e697QjLERt1NAB4mZqp8Dg=
        key: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIMqXgRLKG73K ann
        deploy_key: 'SHA256:nThbg6kXUpJWGl7E1IGOCspRomTxdCARLviKw6E5SY8'
        sysctl: [{key: swappiness, value: 10}]
        ssh_keys: {ann: {user: annabel, ensure: present}}
        private_key_type: ed25519
        mount: {pass: '2'}
        key2: 1C61A2656FB57B7E4DE0F4C1FC918B335044912E
        tokenizer: standard";
    assert_eq!(Vec::from_iter(learnt(pillar).texts()), [""; 0]);
    let secrets = learnt("secrets: {db: {user: webapp, state: present, password: hunter2}, mail: swordfish}");
    assert_eq!(Vec::from_iter(secrets.texts()), ["hunter2", "swordfish"]);
    assert_eq!(Vec::from_iter(learnt("secrets: {db: swordfish, api_key: hunter2}").texts()), ["hunter2", "swordfish"]);
    assert_eq!(Vec::from_iter(learnt("passwords: {user: swordfish}").texts()), ["swordfish"]);
}

#[test]
fn secret_keys_adds_names_and_takes_them_away() {
    let mut secrets = Secrets::new(&["*Motto*".to_owned(), "!build_token".to_owned()]);
    secrets.learn(&data("{our_motto: {file: /etc/motto}, build_token: nightly, api_token: swordfish}"));
    assert_eq!(Vec::from_iter(secrets.texts()), ["/etc/motto", "swordfish"]);
}

#[test]
fn a_line_gives_its_secret_away_in_any_format() {
    let lines = [
        "password = #",
        "  db_password: #",
        "  \"apiKey\": \"#\",",
        "{\"user\": \"ann\", \"pass\": \"#\", \"port\": 1}",
        "<password>#</password>",
        "<add key=\"DbPassword\" value=\"#\" />",
        "<user name=\"ann\" password=\"#\"/>",
        "<name>db.password</name><value>#</value>",
        "export API_TOKEN='#'",
        "PGPASSWORD=# psql -h db",
        "requirepass #",
        "db.passwd:#",
        "  :password: #",
        "machine nas login ann password #",
        "db:5432:app:ann:#",
        "<Password>\n-  #\n-</Password>",
        "rootpw\t#",
        "define('DB_PASSWORD', '#');",
        "$config['secret'] = '#';",
        "'password' => '#',",
        "Server=db;Password=#;Database=app",
        "//nas/a /mnt cifs username=ann,password=#,uid=0 0 0",
        "url = postgres://app:#@db:5432/app",
        "dsn: app:#@tcp(db)/app",
        "hook = https://example.com/a?token=#&room=1",
        "@daily mysqldump -u root -p# app",
        "@daily backup --password # --all",
        "CREATE USER ann IDENTIFIED BY '#';",
        "Authorization: Bearer #",
        "secrets:\n-  mail: #\n-  username: ann\n-other: 1",
        "passphrase: |\n-  #\n-other: 1",
        "- name: DB_PASSWORD\n-  value: #",
    ];
    for line in lines {
        for secret in ["swordfish", "Zq8!x/7ba"] {
            let hunk = format!("-{line}\n");
            assert_eq!(shown_hunk(&Secrets::default(), &hunk.replace('#', secret)), hunk);
        }
    }
}

#[test]
fn ordinary_lines_and_messages_stay() {
    let hunk = "-PasswordAuthentication yes\n+password requisite pam_pwquality.so retry=3\n passwd: files systemd\n \
        %admin ALL=NOPASSWD: ALL\n-key = value1\n+password_file = /etc/app/password\n password = ${DB_PASSWORD}\n \
        proxy_pass http://backend/a1?b;\n url http://backend:8080/a@b\n token_server = auth01.example.com\n PASS_MAX_DAYS 99999\n \
        ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIMqXgRLKG73Kpw= ann\n echo $1$2 $6$HOME\n # the user whose password expires\n max_tokens = 4096\n mkdir -p /var/lib/mysql\n";
    assert_eq!(shown_hunk(&Secrets::default(), hunk), hunk);
    let messages = [
        "passwd: password updated successfully",
        "shadow.set_password: the argument 'password' is required",
        "Failed to get token: connection refused",
        "'role:db' hands out secrets: db:root_password",
        "PASS: login",
        "File /etc/app/password updated",
    ];
    messages.into_iter().for_each(|message| assert_eq!(shown(&Secrets::default(), message), message));
}

#[test]
fn shapes_need_no_learning() {
    let hashes = [
        "$6$rounds=5000$salt$Wq0fYh3kzP1mN8vB.c/",
        "$y$j9T$F5Jx5fExrKuPp53xLKQ..1$X3DX6M94c7o",
        "$argon2id$v=19$m=65536,t=3,p=4$c2FsdA$RdescudvJCsgt3ub",
        "{SSHA}5enRbLq0J8mXw2PzTn4YvA7kQ1c=",
        "*2470C0C06DEE42FD1618BB99005ADCA2EC9D1E19",
    ];
    for hash in hashes {
        assert_eq!(shown(&Secrets::default(), &format!("ann:{hash}:19000:0")), "ann:#:19000:0");
    }
    let body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj";
    let block = |label: &str| format!("-----BEGIN {label}-----\n{body}\nAb1=\n-----END {label}-----\n");
    let none = Secrets::default();
    assert_eq!(shown(&none, &block("OPENSSH PRIVATE KEY")), "#\n#\n#\n#\n");
    assert_eq!(shown(&none, &block("CERTIFICATE")), block("CERTIFICATE"));
    assert_eq!(shown(&none, &format!("{{\"a\": {:?}}}", block("PRIVATE KEY"))), "{\"a\": \"#\\n\"}");
    assert_eq!(shown_hunk(&none, &format!(" {body}\n-{body}\n+Ab1=\n")), " #\n-#\n+#\n");
    assert!(!none.holds_all_of(&learnt("url: 'postgres://app:app@db'")));
    assert!(!none.holds_all_of(&learnt(&format!("tls: {:?}", block("EC PRIVATE KEY")))));
}

#[test]
fn an_old_secret_is_found_by_what_replaces_it() {
    let secrets = learnt("password: NextOne22");
    let hunks = [
        "-login ann # now\n+login ann NextOne22 now\n",
        "-#\n+NextOne22\n",
        "-#+NextOne22",
        "-port 80\n-db:5432:app:ann:#\n+port 81\n+db:5432:app:ann:NextOne22\n",
        "-conn #\n other\n+conn NextOne22\n",
        "-debug = true\n+conn = NextOne22\n",
    ];
    for hunk in hunks {
        assert_eq!(shown_hunk(&secrets, &hunk.replace('#', "sword fish")), hunk.replace("NextOne22", "#"));
    }
    let changes = data("{conn: {before: ann/swordfish, after: ann/NextOne22}, pass: {before: marlin, after: null}}");
    let expected = "{conn: {before: ann/**********, after: ann/**********}, pass: {before: '**********', after: null}}";
    assert_eq!(secrets.redactor().map(&changes), data(expected));
    let packages = data("{passwd: {old: '1:4.13+dfsg1-1', new: ''}, libsecret: {new: installed}}");
    assert_eq!(secrets.redactor().map(&packages), packages);
}

#[test]
fn a_past_secret_is_recognised_by_its_hash() {
    let mut past = PastSecrets::from_bytes(&[]);
    let old = learnt("{password: 'Old\"One1é', pw: postgres}");
    assert!(past.remember(&old));
    let bytes = past.to_bytes();
    assert!(!String::from_utf8_lossy(&bytes).contains("One1"));
    let mut past = PastSecrets::from_bytes(&bytes);
    assert!(!past.remember(&old));
    let diff = "@@ -1 +1 @@\n-a Old\"One1é\n b \"Old\\\"One1\\u00e9\"\n+user postgres\n";
    let mut secrets = Secrets::default();
    secrets.learn_result(&diff.into(), &past);
    assert_eq!(shown(&secrets, diff), "@@ -1 +1 @@\n-a #\n b \"#\"\n+user postgres\n");
}

#[test]
fn escapes_hide_no_secret() {
    let secret = "p@ss'w\\o\"rd &é<😀>x";
    let mut secrets = Secrets::default();
    secrets.add(secret);
    let in_json = |text: &str| json::dump(&text.into(), &json::Style::default());
    let spellings = [
        in_json(secret),
        in_json(&in_json(secret)),
        natron_value::str_repr(secret),
        secret.replace('\'', "'\"'\"'"),
        secret.replace('\'', "''").replace(' ', "\n  "),
        secret.replace('&', "&amp;").replace('<', "&lt;").replace('\'', "&#39;"),
        secret.bytes().map(|byte| format!("%{byte:02X}")).collect(),
    ];
    for spelling in spellings {
        assert_eq!(shown(&secrets, &format!("a {spelling} b")).replace(['"', '\'', '\\'], ""), "a # b", "{spelling}");
    }
}

#[test]
fn what_is_made_of_a_secret_is_one() {
    let mut trail = Trail::default();
    let conversions = [
        ("Basic YW5uOmh1bnRlcjI=", "5d41402abc4b"),
        ("ann:hunter2", "YW5uOmh1bnRlcjI="),
        ("ann:nothing", "YW5uOm5vdGhpbmc="),
        ("a = one\nb = hunter2\n", "a = 0ne\nb = hvnter2\n"),
        ("hunter2@host.example", "host.example"),
        ("hunter2", "hunt"),
    ];
    for (input, output) in conversions {
        trail.append(Trail::of_conversion(vec![input.to_owned()], vec![output.to_owned()]));
    }
    let mut secrets = learnt("password: hunter2");
    secrets.follow(&trail);
    assert_eq!(Vec::from_iter(secrets.texts()), ["5d41402abc4b", "YW5uOmh1bnRlcjI=", "hunt", "hunter2", "hvnter2"]);
}

arguments! {
    /// Logs in.
    #[secret(word)]
    struct LogIn for "test.log_in" {
        /// The user.
        _user: String,
        /// What proves it.
        _word: String,
    }
}

#[test]
fn calls_hide_declared_arguments_and_no_log_commands() {
    let redacted = |call: Call, signature| {
        let mut secrets = Secrets::default();
        secrets.learn_declared(&call, signature);
        secrets.redactor().call(&call).args
    };
    let log_in = Call::new("test.log_in").arg("annabel").arg("swordfish");
    assert_eq!(redacted(log_in, Some(LogIn::SIGNATURE)), ["annabel".into(), REDACTED.into()]);
    let command = Call::new("state.single").arg("cmd.run").arg("unlock sesame").kwarg("no_log", true);
    assert_eq!(redacted(command, None), ["cmd.run".into(), REDACTED.into()]);
    let secrets = learnt("{password: hunter2, token: swordfish}");
    assert_eq!(secrets.found_in(&Call::new("cmd.run").arg("login hunter2")), ["hunter2"]);
}

#[test]
fn no_text_makes_redaction_panic() {
    let pieces = [
        "password",
        "key",
        "=",
        ": ",
        " ",
        "\n",
        "\n-",
        "\n+",
        "\"",
        "'",
        "\\",
        "é",
        "😀",
        "<",
        ">",
        "</",
        "://",
        "@",
        ":",
        "$6$",
        "$",
        "%C3",
        "&#",
        ";",
        "\\u",
        "-----BEGIN ",
        "-----END ",
        "PRIVATE KEY",
        "-----",
        "@@ -",
        "s3cré t",
        "|",
        "[",
        "]",
        " -p",
        "mysql",
        "value=",
        "\r\t\t",
        "Zq81hx7ba",
        "+",
        "name",
        "@tcp(",
    ];
    let secrets = learnt("password: s3cré t");
    let mut past = PastSecrets::from_bytes(&[1; 32]);
    past.remember(&secrets);
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..400 {
        let mut text = || (0..rng.usize(..25)).map(|_| pieces[rng.usize(..pieces.len())]).collect::<String>();
        let first = text();
        let second = text();
        let mut secrets = secrets.clone();
        secrets.learn_source(&first);
        secrets.follow(&Trail::of_conversion(vec![first.clone()], vec![second.clone()]));
        let result = Value::from(map! { "old" => first, "new" => second });
        secrets.learn_result(&result.clone().into(), &past);
        assert!(!secrets.redactor().value(&result).to_string().contains("s3cré t"));
    }
}

#[test]
fn every_text_of_a_record_is_redacted() {
    use natron_model::{Change, ResourceId, ResourceState, Return, RunRecord, StateResult, Undo, Verdict};

    const SECRET: &str = "Zx81-hunter2";
    let text = || format!("with {SECRET}");
    let resource = || ResourceId::new("line", text()).within(text());
    let present = |key: &str, value: &str| ResourceState::Present(natron_value::map! { key => value });
    let change = |resource, before, after| Change { resource, before, after, undo: Undo::Exact };
    let state = StateResult {
        declared_name: Some(text()),
        sls: Some(text()),
        origin: Some(natron_value::Origin { file: text().into(), line: 1 }),
        comment: text(),
        changes: natron_value::map! { text() => text() },
        warnings: vec![text()],
        extra: natron_value::map! { "note" => text() },
        subjects: vec![resource()],
        applied: vec![
            change(resource(), present("command", "login Qq70-former"), present("command", &format!("login {SECRET}"))),
            change(ResourceId::new("variable", "API_TOKEN"), present("value", "Kk55-dropped"), ResourceState::Absent),
        ],
        ..StateResult::stand_in(&text(), &text(), &text(), &text(), Verdict::Failed)
    };
    let started = jiff::Timestamp::UNIX_EPOCH;
    let states = vec![state; 2];
    let record = RunRecord::of_states(states, Default::default(), started, started);
    let mut secrets = Secrets::default();
    secrets.add(SECRET);
    let (redacted, original) = secrets.redactor().separate(Return::from(record));
    let shown = format!("{redacted:?} {original:?}");
    assert!(original.is_some() && shown.contains("login **********"), "{shown}");
    for secret in [SECRET, "Qq70", "Kk55"] {
        assert!(!shown.contains(secret), "{shown}");
    }
}
