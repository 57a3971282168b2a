//! Translating arguments, and comparing with what Docker reports.

use natron_host::Host;
use natron_model::FromArgument;
use natron_value::{Map, Value, yaml};

use super::ContainerState;
use super::compare::Comparison;
use super::exec::Streams;
use super::settings::Settings;
use crate::docker::client::Document;

fn data(text: &str) -> Value {
    yaml::load(&format!("{{{text}}}")).unwrap()
}

fn fields(arguments: &str) -> Value {
    let Settings { mut config, host_config, .. } = Settings::from_value(data(arguments)).unwrap();
    config.update(&host_config);
    config.into()
}

#[test]
fn each_form_of_an_argument_gives_the_same_field() {
    let cases: &[(&str, &[&str])] = &[
        ("Env: [A=1, B=x=y]", &["env: 'B=x=y, A=1'", "environment: [A=1, B: x=y]", "environment: {A: 1, B: x=y}"]),
        ("Cmd: [sh, '-c', 'a b', '#c']", &["command: \"sh -c 'a b' #c\"", "cmd: [sh, '-c', a b, '#c']"]),
        ("Entrypoint: ['']", &["entrypoint: ''", "entrypoint: []"]),
        (
            "Binds: ['/a:/b:ro']",
            &["binds: '/a:/b:ro'", "binds: {/a: {bind: /b, ro: true}}", "binds: [/a: {bind: /b, mode: ro}]"],
        ),
        ("Labels: {a: '', b: '1'}", &["labels: [a, b=1]", "label: {a: null, b: 1}"]),
        ("ExposedPorts: {1/udp: {}, 2/udp: {}}", &["ports: 1-2/udp", "expose: [[1, udp], 2/UDP]"]),
        (
            "ExposedPorts: {80/tcp: {}}, PortBindings: {80/tcp: [{HostIp: '::1', HostPort: '81'}]}",
            &["publish: '[::1]:81:80'", "port_bindings: {80: ['::1', 81]}"],
        ),
        (
            "ExposedPorts: {80/tcp: {}}, PortBindings: {80/tcp: [{HostIp: '', HostPort: ''}]}",
            &["port_bindings: 80", "port_bindings: [80: null]"],
        ),
        ("Memory: 1610612736", &["memory: 1.5g", "mem_limit: 1536MB", "mem_limit: 1610612736"]),
        ("ExtraHosts: ['a:::1']", &["extra_hosts: 'a:::1'", "extra_hosts: [a: '::1']"]),
        (
            "Ulimits: [{Name: nofile, Soft: 1, Hard: 2}]",
            &["ulimits: 'nofile=1:2'", "ulimit: [{name: nofile, soft: 1, hard: 2}]"],
        ),
        (
            "RestartPolicy: {Name: on-failure, MaximumRetryCount: 3}",
            &["restart: 'on-failure:3'", "restart_policy: {Name: on-failure, MaximumRetryCount: 3}"],
        ),
        ("Healthcheck: {Test: [CMD-SHELL, 'true'], StartPeriod: 5}", &["healthcheck: [test: 'true', start_period: 5]"]),
        ("Links: ['db:sql']", &["links: 'db:sql'", "links: {db: sql}"]),
        (
            "",
            &["restart: no, privileged: false, network_mode: bridge, binds: null, skip_translate: ports, detach: true"],
        ),
    ];
    for (expected, forms) in cases {
        for form in *forms {
            assert_eq!(fields(form), data(expected), "{form}");
        }
    }
}

#[test]
fn a_bad_argument_is_refused_by_name() {
    for (arguments, reason) in [
        ("env: [hunter2]", "'environment': item 1 is not a key=value pair"),
        ("env: [A=1], environment: [B=2]", "'env' is an alias for 'environment'"),
        ("port_bindings: '1-2:3'", "does not have the same number of ports"),
        ("port_bindings: '70000:80'", "'70000' is non-numeric or an invalid port range"),
        ("dns: [here]", "'dns': 'here' is not a valid IP address"),
        ("command: \"a 'b\"", "'command': it has an open quotation"),
        ("working_dir: srv", "'srv' is not an absolute path"),
        ("networks: [a: [ipv4_address: x]]", "'x' is not a valid IP address"),
        ("networks: ['../a']", "is not a name"),
        ("platform: arm64", "'platform', which Natron does not support"),
    ] {
        let error = Settings::from_value(data(arguments)).err().expect(arguments);
        assert!(error.contains(reason) && !error.contains("hunter2"), "{error}");
    }
    let misspelt = Settings::from_value(data("enviroment: [A=1], dns: [here], validate_ip_addrs: false")).unwrap();
    assert!(misspelt.warnings[0].contains("'environment'"), "{:?}", misspelt.warnings);
}

/// Salt's way to fill the fields, with what Docker and the image add.
#[test]
fn a_container_without_a_stamp_is_judged_by_its_report() {
    let image = data("Env: [PATH=/bin], Cmd: [serve], ExposedPorts: {80/tcp: {}}, Labels: {by: x}");
    let details = data(
        "Id: abc, Name: /web,
         Config: {Hostname: abc, Env: [A=1, PATH=/bin], Cmd: [serve], ExposedPorts: {80/tcp: {}}, Labels: {by: x},
                  Volumes: {/b: {}}},
         HostConfig: {Binds: ['/a:/b:rw'], Links: ['/db:/web/sql'], CapAdd: [CAP_KILL], NetworkMode: default,
                      RestartPolicy: {Name: '', MaximumRetryCount: 0}, ShmSize: 67108864, IpcMode: private,
                      LogConfig: {Type: json-file, Config: {}}, PortBindings: {}}",
    );
    let container = ContainerState::from_details(details.as_map().unwrap(), false).unwrap();
    let differing = |arguments: &str| -> Vec<String> {
        let settings = Settings::from_value(data(&format!("binds: '/a:/b', links: 'db:sql', {arguments}"))).unwrap();
        let changes = Comparison::new(&container, &settings, image.as_map().unwrap(), false).changes(&Host::new());
        let sections: [Map; 2] = ["Config", "HostConfig"].map(|section| changes.section(section));
        sections.iter().flat_map(Map::keys).map(Value::to_string).collect()
    };
    assert_eq!(differing("env: A=1, cap_add: kill"), [""; 0]);
    assert_eq!(differing("env: A=1, cap_add: kill, command: serve, ports: 80, log_driver: json-file"), [""; 0]);
    assert_eq!(differing("env: A=2, cap_add: kill"), ["Env"]);
    assert_eq!(differing("shm_size: 1m"), ["Env", "CapAdd", "ShmSize"]);
    assert_eq!(differing("env: A=1, cap_add: kill, entrypoint: sh"), ["Cmd", "Entrypoint"]);
}

#[test]
fn output_is_parted_into_its_streams() {
    let frames = b"\x01\0\0\0\0\0\0\x02ab\x02\0\0\0\0\0\0\x01c";
    let streams = Streams::split(frames).unwrap();
    assert_eq!([streams.stdout, streams.stderr, streams.both], [&b"ab"[..], b"c", b"abc"]);
    assert!(Streams::split(&frames[..9]).is_err());
}
