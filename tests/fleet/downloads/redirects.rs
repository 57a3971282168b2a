//! What a redirect keeps of a request.

use super::Local;
use super::server::serve;

/// `ann:sesame`
pub const LOGIN: &str = "Basic YW5uOnNlc2FtZQ==";

#[test]
fn credentials_follow_to_the_same_server_alone() {
    let minion = Local::new("");
    let port = serve("first", None);
    let other_port = serve("second", None);
    for (location, is_same) in [
        ("/here".to_owned(), true),
        (format!("http://127.0.0.1:{port}/here"), true),
        (format!("//localhost:{port}/here"), false),
        (format!("http://127.0.0.1:{other_port}/here"), false),
        (format!("http://127.0.0.1:{other_port}/302?http://127.0.0.1:{port}/here"), false),
    ] {
        let url = format!("http://ann:sesame@127.0.0.1:{port}/302?{location}");
        let headers = "header_dict={X-Vault-Token: token1, Cookie: crumb1, Accept: text/odd}";
        let seen = minion.query(&[], &[&url, headers]).unwrap();
        assert!(seen.contains("GET /here ") && seen.contains("text/odd"), "{seen}");
        assert_eq!([LOGIN, "token1", "crumb1"].map(|secret| seen.contains(secret)), [is_same; 3], "{seen}");
    }
}

#[test]
fn the_status_says_what_becomes_of_the_method_and_the_body() {
    let minion = Local::new("");
    let port = serve("site", None);
    for (status, method, kept) in [
        (307, "POST", true),
        (308, "PUT", true),
        (307, "DELETE", true),
        (301, "PUT", true),
        (301, "POST", false),
        (302, "POST", false),
        (303, "PUT", false),
    ] {
        let url = format!("http://127.0.0.1:{port}/{status}?/here");
        let headers = "header_dict={Content-Type: text/plain}";
        let seen = minion.query(&[], &[&url, &format!("method={method}"), "data=payload", headers]).unwrap();
        assert!(seen.starts_with(&format!("site: {} /here ", if kept { method } else { "GET" })), "{seen}");
        assert_eq!([seen.ends_with("payload"), seen.contains("content-type")], [kept; 2], "{seen}");
    }
}

#[test]
fn locations_are_resolved_and_bad_ones_refused() {
    let minion = Local::new("");
    let port = serve("site", None);
    let follow = |location: &str| minion.query(&[], &[&format!("http://127.0.0.1:{port}/a/b/302?{location}")]);
    for (location, path) in [("c", "/a/b/c"), ("../../../c?d=../e", "/c?d=../e"), ("/x y", "/x%20y")] {
        assert!(follow(location).unwrap().starts_with(&format!("site: GET {path} ")), "{location}");
    }
    assert!(follow("file:///x").unwrap_err().contains("does not start with http://"));
    assert!(follow("http://127.0.0.1:99999/").unwrap_err().contains("invalid port"));
    assert!(follow(&"/302?".repeat(30)).unwrap_err().contains("more than 20 times"));
}
