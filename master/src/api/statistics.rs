//! `/metrics` for Prometheus, and `/stats` for the clients that know CherryPy's figures.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use jiff::Timestamp;
use natron_value::map;

use super::ApiState;
use super::identity::{Scraper, Session};
use super::reply::{Answer, Reply};

/// The requests to this master since it started.
pub struct Traffic {
    started: Timestamp,
    requests: AtomicI64,
    /// How long it took to begin their answers.
    microseconds: AtomicI64,
}

impl Default for Traffic {
    fn default() -> Traffic {
        Traffic { started: Timestamp::now(), requests: 0.into(), microseconds: 0.into() }
    }
}

pub async fn count(State(api): ApiState, request: Request, next: Next) -> Response {
    let since = Instant::now();
    api.traffic.requests.fetch_add(1, Relaxed);
    let response = next.run(request).await;
    api.traffic.microseconds.fetch_add(since.elapsed().as_micros() as i64, Relaxed);
    response
}

pub async fn traffic(State(api): ApiState, session: Answer<Session>) -> Answer {
    if !api.config.stats_disable_auth {
        session?.user.authorise_any("read /stats")?;
    }
    let Traffic { started, requests, microseconds } = &api.traffic;
    let now = Timestamp::now();
    let uptime = now.duration_since(*started).as_secs_f64();
    let requests = requests.load(Relaxed);
    let figures = map! {
        "Enabled" => true,
        "Server Version" => concat!("Natron ", env!("CARGO_PKG_VERSION")),
        "Start Time" => started.as_duration().as_secs_f64(),
        "Current Time" => now.as_duration().as_secs_f64(),
        "Uptime" => uptime,
        "Total Requests" => requests,
        "Requests/Second" => requests as f64 / uptime.max(1.0),
        "Total Time" => microseconds.load(Relaxed) as f64 / 1e6,
    };
    Ok(Reply::data(map! { "CherryPy Applications" => figures }))
}

pub async fn metrics(State(api): ApiState, Scraper(user): Scraper) -> Answer {
    user.authorise_metrics()?;
    Ok(Reply::bytes("text/plain; version=0.0.4; charset=utf-8", crate::metrics::report(&api.master).await?))
}
