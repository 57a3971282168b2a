//! `/events`: the events that a user may see, as server-sent events.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::extract::State;
use http_body_util::channel::{Channel, Sender};
use natron_value::{Map, json, map};

use super::ApiState;
use super::identity::Session;
use super::reply::{Answer, Reply};
use crate::Master;
use crate::access::{EventFilter, Token};
use crate::events::Subscription;

/// A comment is sent after this much quiet, which keeps proxies waiting and finds clients that have gone.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// How long a stream can outlast its token.
const RECHECK: Duration = Duration::from_secs(1);

struct Stream {
    master: Arc<Master>,
    token: Token,
    filter: EventFilter,
    events: Subscription,
    client: Sender<Bytes, anyhow::Error>,
}

/// It subscribes first, so a client that has the headers misses nothing.
pub async fn stream(State(api): ApiState, Session { user, token }: Session) -> Answer {
    let master = &api.master;
    let filter = EventFilter::new(master, &user).await?;
    let events = master.events.subscribe("an HTTP client", |_| true);
    let (client, body) = Channel::new(1);
    let stream = Stream { master: master.clone(), token, filter, events, client };
    tokio::spawn(async { stream.run().await.inspect_err(|reason| tracing::debug!("/events has ended: {reason:#}")) });
    Ok(Reply::events(body))
}

impl Stream {
    /// While a client is slow, the hub bounds what waits for it.
    async fn run(mut self) -> anyhow::Result<()> {
        self.client.send_data("retry: 400\n".into()).await?;
        let mut checked = Instant::now();
        let mut written = Instant::now();
        loop {
            let event = tokio::time::timeout(RECHECK, self.events.next()).await;
            if checked.elapsed() >= RECHECK {
                self.token.user(&self.master).await?;
                checked = Instant::now();
            }
            let mut text = match event {
                Ok(None) => return Ok(()),
                Ok(Some(event)) if self.filter.passes(&self.master, &event).await? => frame(&event.tag, &event.data),
                _ if written.elapsed() >= KEEP_ALIVE => ":\n".to_owned(),
                _ => String::new(),
            };
            if let missed @ 1.. = self.events.take_missed() {
                text += &frame("natron/events/missed", &map! { "count" => missed });
            }
            if !text.is_empty() {
                self.client.send_data(text.into()).await?;
                written = Instant::now();
            }
        }
    }
}

fn frame(tag: &str, data: &Map) -> String {
    let event = json::dump(&map! { "tag" => tag, "data" => data.clone() }.into(), &json::Style::default());
    format!("tag: {}\ndata: {event}\n\n", tag.replace(['\r', '\n'], " "))
}
