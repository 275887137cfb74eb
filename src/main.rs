//! The `promptmgr` command.

fn main() -> std::process::ExitCode {
    promptmgr::command_line()
}
