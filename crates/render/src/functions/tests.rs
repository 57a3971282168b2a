//! What the recorded cases cannot show: limits, refusals, and calls that go to the host.

use natron_inputs::{HostAccess, Inputs};
use natron_model::{Call, CallError, Facts, MemoryFiles, Moment};
use natron_value::{Value, map};

use super::*;

pub fn inputs() -> Context {
    let facts = Facts {
        overridden: Vec::new(),
        grains: map! { "id" => "web1", "os_family" => "Debian" },
        pillar: map! { "role" => "web", "password" => "sdb://vault/db" },
        opts: map! { "id" => "web1", "pillarenv" => "base", "vault" => map! { "driver" => "vault" } },
    };
    Inputs::new(Arc::new(MemoryFiles::default()), facts, HostAccess::Recorded(Vec::new()), Moment::default())
}

fn answer(call: &Call) -> String {
    registry().call(&inputs(), call).map_or_else(|error| error.to_string(), |returned| returned.value.to_string())
}

#[test]
fn asks_the_host_for_what_the_inputs_lack() {
    let role = |pillarenv| Call::new("pillar.get").arg("role").kwarg("pillarenv", pillarenv);
    assert_eq!(answer(&role("base")), "web");
    for (call, asked) in [
        (role("dev"), Call::new("pillar.items").kwarg("pillarenv", "dev")),
        (Call::new("cp.get_file_str").arg("/etc/motd"), Call::new("file.read").arg("/etc/motd")),
        (Call::new("config.get").arg("password"), Call::new("sdb.get").arg("sdb://vault/db")),
    ] {
        let inputs = inputs();
        assert_eq!(registry().call(&inputs, &call), Err(CallError::Suspended));
        assert_eq!(inputs.waiting_for(), Some(asked));
    }
}

#[test]
fn draws_chance_only_from_the_inputs() {
    let password = Call::new("random.get_str").arg(40).kwarg("chars", "ab");
    let drawn = answer(&password);
    assert!(
        drawn.len() == 40 && drawn.contains('a') && drawn.contains('b') && drawn.trim_matches(['a', 'b']).is_empty()
    );
    assert_eq!(answer(&password), drawn);
}

#[test]
fn lists_a_network() {
    assert_eq!(answer(&Call::new("netaddress.list_cidr_ips").arg("192.0.2.1/31")), "['192.0.2.0', '192.0.2.1']");
}

#[test]
fn refuses_by_name() {
    for (call, words) in [
        (Call::new("netaddress.list_cidr_ips").arg("::/0"), "limit of 1048576 addresses"),
        (Call::new("random.get_str").arg(i64::MAX), "limit of 1048576 characters"),
        (Call::new("random.rand_int").arg(5).arg(4), "nothing to choose from"),
        (Call::new("slsutil.banner").arg(3), "no room"),
        (Call::new("slsutil.serialize").arg("yaml").arg(1).kwarg("canonical", true), "'canonical'"),
        (Call::new("slsutil.serialize").arg("json").arg(1).kwarg("indnet", 2), "Did you mean 'indent'?"),
        (Call::new("defaults.merge").arg(Value::Null).arg(map! {}), "'dest' must be a mapping"),
        (Call::new("pillar.items").kwarg("pillar_enc", "gpg"), "'pillar_enc'"),
    ] {
        assert!(answer(&call).contains(words), "{}", answer(&call));
    }
}

#[test]
fn documents_every_function_and_argument() {
    for (name, signature) in registry().signatures() {
        assert!(!signature.doc.is_empty() && signature.parameters().iter().all(|it| !it.doc.is_empty()), "{name}");
    }
}
