//! Puts an app's calls in order as one transcript, in which a conversation that goes on is not told twice.

use super::calls::Call;
use crate::model::relay::{Reading, RouteKind};
use crate::model::{Message, Role, ToolResult};
use crate::report::{CallHeading, StoredMessage, ToolRecord};
use crate::text::{clip_words, count};

const MAX_EMBEDDED_LENGTH: usize = 300;

pub(super) fn transcript_of(calls: &[Call]) -> Vec<StoredMessage> {
    let mut transcript = Transcript::default();
    for call in calls {
        transcript.add(call);
    }
    transcript.messages
}

#[derive(Default)]
struct Transcript {
    messages: Vec<StoredMessage>,
    /// What each answered call had sent.
    conversations: Vec<Vec<Message>>,
    /// The positions of the tool calls whose result no request has brought yet.
    unanswered: Vec<usize>,
}

impl Transcript {
    fn add(&mut self, call: &Call) {
        let start = self.messages.len();
        let sent = call.request.messages();
        let reading = call.reply.as_ref().ok();
        match call.request.kind() {
            RouteKind::Conversation(_) => self.add_new_turns(&sent),
            RouteKind::Embeddings => self.add_aside(Role::User, &embedded_texts(&sent), "embedded"),
            RouteKind::Free | RouteKind::Other => self.add_aside(Role::User, &call.request.route, "another route"),
        }
        match &call.reply {
            Err(outage) => self.add_aside(Role::Assistant, outage, "no reply"),
            Ok(Reading { rejection: Some(words), .. }) => self.add_aside(Role::Assistant, words, "no reply"),
            Ok(Reading { message: Some(message), stop, .. }) => {
                self.add_reply(message);
                if let Some(stop) = stop {
                    self.add_aside(Role::Assistant, &stop.to_string(), "not whole");
                }
                self.conversations.push(sent);
            }
            Ok(_) => {}
        }
        if let Some(first) = self.messages.get_mut(start) {
            first.call = Some(CallHeading {
                provider: call.provider.clone(),
                model: call.request.model().to_owned(),
                usage: reading.map(|reading| reading.usage).unwrap_or_default(),
                latency_ms: call.latency.as_millis() as u64,
            });
        }
    }

    /// Adds what checks do not see among the `messages`.
    fn add_aside(&mut self, role: Role, text: &str, note: &str) {
        self.messages
            .push(StoredMessage { note: Some(note.to_owned()), ..StoredMessage::text(role, Some(text.to_owned())) });
    }

    fn add_new_turns(&mut self, sent: &[Message]) {
        let is_continued = |earlier: &&Vec<Message>| earlier.len() < sent.len() && sent.starts_with(earlier);
        let told = self.conversations.iter().filter(is_continued).map(Vec::len).max();
        // The turns that follow what was sent before repeat the model's reply to it.
        let is_repeated_reply = |message: &&Message| told.is_some() && message.role == Role::Assistant;
        for message in sent[told.unwrap_or(0)..].iter().skip_while(is_repeated_reply) {
            if message.tool_result.as_ref().is_some_and(|result| self.fill_in(result)) {
                continue;
            }
            // A result without a call of this sample is history or an example, and so is none of its `toolCalls`.
            let text = Some(message.text().into_owned());
            self.messages.push(StoredMessage {
                tool_calls: message.tool_calls.clone(),
                ..StoredMessage::text(message.role, text)
            });
        }
    }

    /// A call counts as soon as the model makes it, whether or not the app ever sends a result.
    fn add_reply(&mut self, reply: &Message) {
        self.messages.push(StoredMessage::new(reply, ""));
        for call in &reply.tool_calls {
            let record = ToolRecord {
                id: call.id.clone(),
                name: call.name.clone(),
                args: call.arguments.clone(),
                ..ToolRecord::default()
            };
            self.unanswered.push(self.messages.len());
            self.messages.push(StoredMessage { tool: Some(record), ..StoredMessage::text(Role::ToolResult, None) });
        }
    }

    /// Gives a result to the call that it answers, and says whether there is one.
    fn fill_in(&mut self, result: &ToolResult) -> bool {
        let waiting_call = |is_it: &dyn Fn(&ToolRecord) -> bool| {
            self.unanswered.iter().position(|position| self.messages[*position].tool.as_ref().is_some_and(is_it))
        };
        // Gemini's calls may have no id, or one that the app's client has made up since.
        let by_id = waiting_call(&|record| record.id == result.call.id);
        let Some(found) = by_id.or_else(|| waiting_call(&|record| record.name == result.call.name)) else {
            return false;
        };
        let position = self.unanswered.remove(found);
        if let Some(record) = &mut self.messages[position].tool {
            record.result = result.value.clone();
        }
        true
    }
}

fn embedded_texts(texts: &[Message]) -> String {
    let Some((first, others)) = texts.split_first() else { return String::new() };
    let first = clip_words(&first.text(), MAX_EMBEDDED_LENGTH).into_owned();
    if others.is_empty() { first } else { format!("{first}\n[and {}]", count(others.len(), "more text")) }
}
