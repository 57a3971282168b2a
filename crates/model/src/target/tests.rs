use natron_value::map;

use super::*;

struct Web1;

impl Candidate for Web1 {
    fn id(&self) -> String {
        "web1".to_owned()
    }

    fn grains(&self) -> Map {
        map! {
            "os" => "Debian",
            "cpus" => 4,
            "roles" => vec![Value::from("web"), map! { "db" => "replica" }.into()],
            "site" => map! { "rack" => map! { "row" => "a:b" } },
            "ipv4" => vec!["127.0.0.1", "192.0.2.10"],
            "ipv6" => vec!["2001:db8::1"],
        }
    }

    fn pillar(&self) -> Map {
        map! { "app" => map! { "tier" => "gold" } }
    }
}

fn parse(expression: &str) -> Result<Matcher, TargetError> {
    let nodegroups = map! {
        "ids" => vec!["db1", "web1"],
        "either" => "web* or db*",
        "nested" => "N@ids and not N@regex",
        "regex" => r"db\d",
        "ring" => "N@ring2",
        "ring2" => "a or N@ring",
        "broken" => "a and",
    };
    Target::new(TargetKind::Compound, expression).parse(&nodegroups)
}

#[test]
fn matches_every_kind_of_term() {
    let hits = "w*1|L@db1,web1|E@w.b|G@os:deb*|G@cpus:4|G@roles:web|G@roles:db:replica|G@site:rack|G@site:*:row:a:b\
        |G/@site/rack/row/a:b|G@*:debian|P@os:(?:DEB)|I@app:tier:g*|J@app:tier:go+ld|S@192.0.2.0/255.255.255.0\
        |S@2001:db8::/32|G@ipv6:2001:db8::1|N@nested|web* or db* and db*|web* not db*|not ( db* or G@os:Arch )";
    let misses = "WEB1|L@web|E@eb1|G@os:deb|G@nope:*|G@site:row|P@os:ebian|S@192.0.2.1|N@regex|N@either and db*\
        |( web* or db* ) and db*|not web* and db*|é|X@web1";
    for (expressions, expected) in [(hits, true), (misses, false)] {
        for expression in expressions.split('|') {
            assert_eq!(parse(expression).unwrap().matches(&Web1), expected, "{expression}");
        }
    }
    let exact = |text| Target::new(TargetKind::PillarExact, text).parse(&Map::new()).unwrap().matches(&Web1);
    assert_eq!([exact("app:tier:GOLD"), exact("app:tier:g*")], [true, false]);
}

#[test]
fn says_where_a_target_is_wrong() {
    for (expression, message) in [
        ("a b", "the target 'a b' needs 'and' or 'or' before 'b' (word 2)"),
        ("( a", "the target '( a' needs 'and', 'or' or ')' before the end"),
        ("N@broken", "in the nodegroup 'broken': the target 'a and' needs a target before the end"),
        ("N@ring", "the nodegroup 'ring' contains itself: ring -> ring2 -> ring"),
        ("N@idz", "there is no nodegroup 'idz'. Did you mean 'ids'?"),
        ("G@os", "'os' needs a key and a value, as in 'os:Debian'"),
        ("S@10.0.0.1/8", "'10.0.0.1/8' has host bits set; its network is 10.0.0.0/8"),
    ] {
        assert_eq!(parse(expression).unwrap_err().to_string(), message);
    }
    assert!(parse("P@os:(").unwrap_err().to_string().contains("not valid"));
    assert!(parse(&"( ".repeat(10_000)).unwrap_err().to_string().contains("too large"));
}

#[test]
fn tells_what_it_reads() {
    let matcher = parse("N@ids or L@db2 or not ( I@a:b or L@db3 )").unwrap();
    assert_eq!((matcher.reads_pillar(), matcher.reads_grains()), (true, false));
    assert_eq!(matcher.listed_ids(), ["db1", "web1", "db2"]);
}
