//! MCP's older HTTP transport, which the SDK no longer has: replies come on one stream of events, whose first
//! names the address to post to.

use std::io;

use futures_util::stream::{self, BoxStream, StreamExt};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Client, Response, Url};
use rmcp::RoleClient;
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use sse_stream::{Sse, SseByteStream};

use crate::model::root_cause;

pub(super) struct EventTransport {
    client: Client,
    inbox: Url,
    events: BoxStream<'static, Result<Sse, sse_stream::Error>>,
}

/// A refusal comes with the start of the server's own words.
async fn accepted(sent: reqwest::Result<Response>) -> Result<Response, String> {
    let mut response = sent.map_err(|cause| root_cause(&cause.without_url()))?;
    if response.status().is_success() {
        return Ok(response);
    }
    let words = response.chunk().await.ok().flatten().unwrap_or_default();
    Err(format!("it answered HTTP {}: {}", response.status(), String::from_utf8_lossy(&words)))
}

impl EventTransport {
    pub(super) async fn open(client: Client, url: &Url) -> Result<Self, String> {
        let sent = client.get(url.clone()).header(ACCEPT, "text/event-stream").send().await;
        let response = accepted(sent).await?;
        let chunks = stream::try_unfold(response, async |mut response: Response| {
            Ok::<_, reqwest::Error>(response.chunk().await?.map(|chunk| (chunk, response)))
        });
        let mut events = SseByteStream::new(chunks.boxed()).boxed();
        while let Some(Ok(event)) = events.next().await {
            if event.event.as_deref() == Some("endpoint") {
                // Another host would get the token.
                let inbox =
                    url.join(event.data.unwrap_or_default().trim()).ok().filter(|inbox| inbox.origin() == url.origin());
                return Ok(Self { client, inbox: inbox.ok_or("it wants its messages sent to another host")?, events });
            }
        }
        Err("it named no endpoint; is its transport `http`?".to_owned())
    }
}

impl rmcp::transport::Transport<RoleClient> for EventTransport {
    type Error = io::Error;

    fn send(&mut self, message: TxJsonRpcMessage<RoleClient>) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let request = self.client.post(self.inbox.clone()).header(CONTENT_TYPE, "application/json");
        async move {
            let sent = request.body(serde_json::to_vec(&message)?).send().await;
            accepted(sent).await.map(drop).map_err(io::Error::other)
        }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleClient>> {
        loop {
            let data = self.events.next().await?.ok()?.data.unwrap_or_default();
            if let Ok(message) = serde_json::from_str(&data) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.events = stream::empty().boxed();
        Ok(())
    }
}
