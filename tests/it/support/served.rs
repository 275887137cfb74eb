//! The binary as a server, which is killed when this is dropped.

use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStdout, Stdio};

use reqwest::Method;
use serde_json::Value;

use super::Project;

pub struct Served {
    /// Its first line.
    pub link: String,
    pub origin: String,
    /// The trace server's key, or the studio's token.
    pub secret: String,
    client: reqwest::Client,
    child: Child,
    _output: BufReader<ChildStdout>,
}

impl Project {
    pub fn serve(&self, line: &str) -> Served {
        let mut child =
            self.command(&format!("{line} --port 0")).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        let mut next_line = || (&mut output).lines().next().unwrap().unwrap();
        let link = next_line();
        let (origin, secret) = match link.split_once("/?token=") {
            Some((origin, token)) => (origin.to_owned(), token.to_owned()),
            None => (link.clone(), next_line().replace("key: ", "")),
        };
        let client =
            reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none());
        Served { link, origin, secret, client: client.build().unwrap(), child, _output: output }
    }
}

impl Served {
    /// A request with no credentials, from a line such as `GET /api/traces`.
    pub fn bare(&self, line: &str) -> reqwest::RequestBuilder {
        let (method, path) = line.split_once(' ').unwrap();
        self.client.request(method.parse::<Method>().unwrap(), format!("{}{path}", self.origin))
    }

    pub fn request(&self, line: &str) -> reqwest::RequestBuilder {
        match self.link == self.origin {
            true => self.bare(line).header("x-api-key", &self.secret),
            false => self.bare(line).bearer_auth(&self.secret),
        }
    }

    pub async fn ask(&self, line: &str, body: Value) -> (u16, Value) {
        let response = self
            .request(line)
            .body(if body.is_null() { String::new() } else { body.to_string() })
            .send()
            .await
            .unwrap();
        (response.status().as_u16(), serde_json::from_slice(&response.bytes().await.unwrap()).unwrap_or_default())
    }

    pub async fn ok(&self, line: &str, body: Value) -> Value {
        let (status, reply) = self.ask(line, body).await;
        assert_eq!(status, 200, "{line}: {reply}");
        reply
    }

    pub async fn get(&self, path: &str) -> Value {
        self.ok(&format!("GET {path}"), Value::Null).await
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
