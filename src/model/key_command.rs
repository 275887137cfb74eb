//! A short-lived token that a command prints, and that is renewed when a provider refuses it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::Instant;

use crate::lock::lock;
use crate::redact::{self, MIN_SECRET_LENGTH};
use crate::text::last_lines;

const TIME_LIMIT: Duration = Duration::from_secs(60);
const MAX_OUTPUT_BYTES: u64 = 64 << 10;

/// A program may leave an agent running, which keeps its pipes open long after it has ended itself.
const GRACE_FOR_THE_PIPES: Duration = Duration::from_secs(1);

/// All the calls that are waiting get the same failure, and a later one tries again, as after a login.
const LIFE_OF_A_FAILURE: Duration = Duration::from_secs(2);

pub(crate) struct KeyCommand {
    /// The program and its arguments.
    words: Vec<String>,
    folder: PathBuf,
    /// Set over those of this process.
    variables: BTreeMap<String, OsString>,
    /// Held while the command runs, so that it runs once however many calls want a token.
    latest: tokio::sync::Mutex<Option<Attempt>>,
    /// Every token so far, since a server may echo one after it was renewed.
    issued: Mutex<Vec<SecretString>>,
}

#[derive(Clone)]
pub(super) struct Token {
    pub(super) secret: SecretString,
    /// Which run of the command printed it.
    serial: u64,
}

struct Attempt {
    serial: u64,
    ended_at: Instant,
    result: Result<SecretString, String>,
}

/// Its arguments and variables may hold secrets.
impl std::fmt::Debug for KeyCommand {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("KeyCommand")
    }
}

impl KeyCommand {
    pub(crate) fn new(words: Vec<String>, folder: PathBuf, variables: BTreeMap<String, OsString>) -> Self {
        Self { words, folder, variables, latest: tokio::sync::Mutex::default(), issued: Mutex::default() }
    }

    /// Runs it, unless it has given a token already.
    pub(crate) async fn check(&self) -> Result<(), String> {
        self.token(None).await.map(drop)
    }

    /// The current token. Where that is the `refused` one, the command runs again.
    pub(super) async fn token(&self, refused: Option<&Token>) -> Result<Token, String> {
        let mut latest = self.latest.lock().await;
        let stands = |attempt: &Attempt| match attempt.result {
            Ok(_) => refused.is_none_or(|refused| refused.serial != attempt.serial),
            Err(_) => attempt.ended_at.elapsed() < LIFE_OF_A_FAILURE,
        };
        let attempt = match &mut *latest {
            Some(attempt) if stands(attempt) => attempt,
            earlier => {
                let serial = earlier.as_ref().map_or(0, |attempt| attempt.serial + 1);
                let result = self.run().await;
                earlier.insert(Attempt { serial, ended_at: Instant::now(), result })
            }
        };
        Ok(Token { secret: attempt.result.clone()?, serial: attempt.serial })
    }

    pub(super) fn issued(&self) -> Vec<SecretString> {
        lock(&self.issued).clone()
    }

    async fn run(&self) -> Result<SecretString, String> {
        let program = self.words.first().map_or("", String::as_str);
        let failure = |cause: String| format!("`apiKeyCommand` gave no token: `{program}` {cause}");
        let (status, printed, complaints) = match tokio::time::timeout(TIME_LIMIT, self.capture(program)).await {
            Ok(Ok(ended)) => ended,
            Ok(Err(cause)) => return Err(failure(format!("cannot be run: {cause}"))),
            Err(_) => return Err(failure(format!("did not end within {} seconds", TIME_LIMIT.as_secs()))),
        };
        let token = printed.trim();
        if !status.success() {
            let complaints = last_lines(&self.without_secrets(&complaints, &printed));
            return Err(failure(format!("ended with {status}\n{complaints}").trim_end().to_owned()));
        }
        if token.is_empty() {
            return Err(failure("printed nothing".to_owned()));
        }
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(failure("printed more than a token, which is one word".to_owned()));
        }
        let mut issued = lock(&self.issued);
        if issued.iter().all(|known| known.expose_secret() != token) {
            issued.push(token.into());
        }
        Ok(token.into())
    }

    /// How it ended, and its standard output and error.
    async fn capture(&self, program: &str) -> io::Result<(ExitStatus, String, String)> {
        let program = if program.contains('/') { self.folder.join(program) } else { program.into() };
        let mut command = tokio::process::Command::new(program);
        command.args(self.words.iter().skip(1)).current_dir(&self.folder).envs(&self.variables).kill_on_drop(true);
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (mut printed, mut complaints) = (Vec::new(), Vec::new());
        let status = {
            let reading_output = read_start_of(child.stdout.take(), &mut printed);
            let reading_complaints = read_start_of(child.stderr.take(), &mut complaints);
            let mut reading = std::pin::pin!(futures_util::future::try_join(reading_output, reading_complaints));
            tokio::select! {
                read = &mut reading => {
                    read?;
                    child.wait().await?
                }
                status = child.wait() => {
                    if let Ok(read) = tokio::time::timeout(GRACE_FOR_THE_PIPES, reading).await {
                        read?;
                    }
                    status?
                }
            }
        };
        Ok((status, String::from_utf8_lossy(&printed).into(), String::from_utf8_lossy(&complaints).into()))
    }

    /// A script that traces itself, or fails at its last step, may show a token or what it was bought with.
    fn without_secrets(&self, complaints: &str, printed: &str) -> String {
        let variables = std::env::vars_os().chain(self.variables.iter().map(|(name, it)| (name.into(), it.clone())));
        let secret_variables = variables.filter(|(name, _)| redact::is_secret_name(&name.to_string_lossy()));
        let mut secrets: Vec<String> = secret_variables.map(|(_, value)| value.to_string_lossy().into()).collect();
        secrets.extend(printed.split_whitespace().map(str::to_owned));
        secrets.extend(self.issued().iter().map(|token| token.expose_secret().to_owned()));
        secrets.extend(redact::likely_secrets_in_log(complaints));
        secrets.retain(|secret| secret.len() >= MIN_SECRET_LENGTH);
        // One secret may be a part of another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let masked = secrets.iter().fold(complaints.to_owned(), |text, secret| text.replace(secret, "[KEY]"));
        redact::text(&masked).into_owned()
    }
}

/// The pipe is closed after the limit, which ends a program that prints without end.
async fn read_start_of(pipe: Option<impl AsyncRead + Unpin>, bytes: &mut Vec<u8>) -> io::Result<()> {
    if let Some(pipe) = pipe {
        pipe.take(MAX_OUTPUT_BYTES).read_to_end(bytes).await?;
    }
    Ok(())
}
