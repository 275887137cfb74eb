//! Starts a worker or a server: its environment, its private channel, and what ends it.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};

use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

use super::sandbox;
use crate::redact;

const JAVASCRIPT_WORKER: &str = include_str!("worker.mjs");
const PYTHON_WORKER: &str = include_str!("worker.py");

/// A program, and the sandbox that it runs in.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    pub(crate) command: String,
    pub(crate) args: Vec<String>,
    pub(crate) working_directory: PathBuf,
    /// The whole environment.
    pub(crate) variables: Vec<(String, OsString)>,
    /// Set over those. They are made up for this one process, and so are none of the user's secrets.
    pub(crate) own_variables: Vec<(String, String)>,
    pub(crate) allow_network: bool,
}

/// How to start a worker for one tools module.
#[derive(Clone, Debug)]
pub(crate) struct Launch {
    /// Node, bun, deno or Python.
    pub(crate) program: Program,
    pub(crate) module: PathBuf,
}

impl Program {
    /// One with the network and the user's files, but without the keys in this process's environment.
    pub(crate) fn unconfined(command: &str, args: Vec<String>, working_directory: &Path) -> Self {
        let variables =
            ["PATH", "HOME", "LANG"].into_iter().filter_map(|name| Some((name.to_owned(), std::env::var_os(name)?)));
        let (command, working_directory) = (command.to_owned(), working_directory.to_owned());
        Self {
            command,
            args,
            working_directory,
            variables: variables.collect(),
            own_variables: Vec::new(),
            allow_network: true,
        }
    }

    /// The values that are taken out of a log, and out of an error before the model is told of it.
    pub(super) fn secrets(&self) -> Vec<String> {
        let secret = self.variables.iter().filter(|(name, _)| redact::is_secret_name(name));
        secret
            .map(|(_, value)| value.to_string_lossy().into_owned())
            .filter(|value| value.len() >= redact::MIN_SECRET_LENGTH)
            .collect()
    }

    fn command(&self, before: &[&str]) -> Command {
        for (name, value) in &self.variables {
            redact::remember_secrets_in(name, &value.to_string_lossy());
        }
        let mut command = Command::new(&self.command);
        command.args(before).args(&self.args).current_dir(&self.working_directory);
        command.env_clear().envs(self.variables.iter().cloned()).kill_on_drop(true);
        command.envs(self.own_variables.iter().cloned());
        // Windows programs cannot start without it.
        command.envs(std::env::var_os("SystemRoot").filter(|_| cfg!(windows)).map(|root| ("SystemRoot", root)));
        sandbox::confine(&mut command, self.allow_network);
        command
    }
}

impl Launch {
    pub(crate) fn is_python(module: &Path) -> bool {
        module.extension().is_some_and(|end| end == "py")
    }

    /// The same, with the project's `tsx` where Node is to run TypeScript.
    pub(super) fn with_typescript_loader(mut self) -> Self {
        let is_typescript =
            self.module.extension().is_some_and(|end| ["ts", "mts", "cts", "tsx"].iter().any(|it| end == *it));
        let needs_loader = is_typescript && !matches!(self.runtime(), "bun" | "deno");
        let Program { args, working_directory, .. } = &mut self.program;
        let has_tsx =
            || working_directory.ancestors().any(|folder| folder.join("node_modules/tsx/package.json").exists());
        if needs_loader && has_tsx() && !args.iter().any(|arg| arg.contains("tsx")) {
            args.extend(["--import".to_owned(), "tsx".to_owned()]);
        }
        self
    }

    fn runtime(&self) -> &str {
        Path::new(&self.program.command).file_stem().and_then(|name| name.to_str()).unwrap_or_default()
    }

    /// The script goes on the command line, so that there is no file to write or to clean up.
    fn command(&self) -> Command {
        let (before, after): (&[&str], &[&str]) = match self.runtime() {
            _ if Self::is_python(&self.module) => (&[], &["-u", "-B", "-X", "utf8", "-c", PYTHON_WORKER]),
            "deno" => (&["eval"], &[JAVASCRIPT_WORKER]),
            "bun" => (&[], &["--eval", JAVASCRIPT_WORKER]),
            _ => (&[], &["--input-type=module", "--eval", JAVASCRIPT_WORKER]),
        };
        let mut command = self.program.command(before);
        command.args(after).stdin(Stdio::null());
        command
    }
}

/// A program that is spoken to over its standard streams. Dropping it ends it and all that it started.
pub(crate) struct Piped {
    child: Child,
    group: platform::Group,
}

impl Piped {
    pub(crate) fn start(program: &Program) -> io::Result<(Self, (ChildStdout, ChildStdin), ChildStderr)> {
        let mut command = program.command(&[]);
        let group =
            platform::Group::around(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
        let mut child = command.spawn()?;
        let streams = child.stdout.take().zip(child.stdin.take()).zip(child.stderr.take());
        let (pipes, errors) = streams.ok_or(io::ErrorKind::BrokenPipe)?;
        Ok((Self { child, group }, pipes, errors))
    }

    pub(super) async fn exit_code(&mut self) -> Option<i32> {
        self.child.wait().await.ok()?.code()
    }

    pub(crate) async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    pub(crate) fn has_ended(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    /// Gives it a moment to tidy up after its input has closed, and then ends it.
    pub(super) async fn end(mut self) {
        let _ = tokio::time::timeout(std::time::Duration::from_millis(500), self.child.wait()).await;
        self.kill().await;
    }

    /// Ends it and all that it started at once, and waits until they are gone.
    pub(crate) async fn kill(mut self) {
        self.group.end().await;
        let _ = self.child.kill().await;
    }
}

/// A running worker. Dropping it ends the process and all that it started.
pub(super) struct Process {
    pub(super) child: Child,
    /// Carries requests and results, apart from whatever the handler prints.
    pub(super) channel: tokio::io::BufReader<platform::Channel>,
    /// Standard output and standard error, in the order written.
    pub(super) output: ChildStdout,
    group: platform::Group,
}

impl Process {
    pub(super) async fn start(launch: &Launch) -> io::Result<Self> {
        let (output, writer) = io::pipe()?;
        let mut command = launch.command();
        command.stdout(writer.try_clone()?).stderr(writer);
        let (child, channel, group) = platform::spawn(command).await?;
        let output = ChildStdout::from_std(platform::Owned::from(output).into())?;
        Ok(Self { child, channel: tokio::io::BufReader::new(channel), output, group })
    }

    /// Ends the process and its descendants, and waits until they are gone.
    pub(super) async fn end(mut self) {
        self.group.end().await;
        // It may be gone already, which is all that is wanted.
        let _ = self.child.kill().await;
    }
}

#[cfg(unix)]
mod platform {
    use std::io;
    pub(super) use std::os::fd::OwnedFd as Owned;
    use std::process::Stdio;

    use command_fds::{CommandFdExt, FdMapping};
    pub(super) use tokio::net::UnixStream as Channel;
    use tokio::process::{Child, Command};

    /// A shell that leads the worker's process group, and kills it when its own input closes. The
    /// kernel closes that input however this process ends, even by `SIGKILL`.
    pub(super) struct Group(Child);

    impl Group {
        /// A new group, which the command will start in.
        pub(super) fn around(command: &mut Command) -> io::Result<Self> {
            let leader = Command::new("/bin/sh")
                .args(["-c", "trap '' HUP INT TERM; read _; kill -s KILL 0"])
                .env_clear()
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .process_group(0)
                .spawn()?;
            command.process_group(leader.id().and_then(|id| i32::try_from(id).ok()).ok_or(io::ErrorKind::Other)?);
            Ok(Self(leader))
        }

        pub(super) async fn end(&mut self) {
            // Waiting closes the input first.
            let _ = self.0.wait().await;
        }
    }

    pub(super) async fn spawn(mut command: Command) -> io::Result<(Child, Channel, Group)> {
        let group = Group::around(&mut command)?;
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        command.fd_mappings(vec![FdMapping { parent_fd: theirs.into(), child_fd: 3 }]).map_err(io::Error::other)?;
        Ok((command.spawn()?, Channel::from_std(ours)?, group))
    }
}

#[cfg(windows)]
mod platform {
    use std::io;
    pub(super) use std::os::windows::io::OwnedHandle as Owned;
    use std::sync::atomic::{AtomicU64, Ordering};

    pub(super) use tokio::net::windows::named_pipe::NamedPipeServer as Channel;
    use tokio::net::windows::named_pipe::ServerOptions;
    use tokio::process::{Child, Command};

    /// Node puts the children that it starts in a job of its own, which ends when Node does.
    pub(super) struct Group;

    impl Group {
        pub(super) fn around(_command: &mut Command) -> io::Result<Self> {
            Ok(Self)
        }

        pub(super) async fn end(&mut self) {}
    }

    pub(super) async fn spawn(mut command: Command) -> io::Result<(Child, Channel, Group)> {
        static STARTED: AtomicU64 = AtomicU64::new(0);
        let name = format!(r"\\.\pipe\promptmgr-{}-{}", std::process::id(), STARTED.fetch_add(1, Ordering::Relaxed));
        let channel = ServerOptions::new().first_pipe_instance(true).create(&name)?;
        command.env("PROMPTMGR_CHANNEL", &name);
        let mut child = command.spawn()?;
        tokio::select! {
            connected = channel.connect() => connected?,
            status = child.wait() => return Err(io::Error::other(format!("it ended at once ({})", status?))),
        }
        Ok((child, channel, Group))
    }
}
