//! Runs a command, and prints its time and peak memory as a row of a table.

use std::error::Error;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub fn print_header() {
    println!("{:<36} {:>8} {:>12}", "", "seconds", "peak memory");
}

pub fn print_row(name: &str, mut command: Command) -> Result<(), Box<dyn Error>> {
    let (began, mut peak) = (Instant::now(), None);
    let mut child = command.stdout(Stdio::null()).spawn()?;
    let status = loop {
        peak = peak_kilobytes(child.id()).or(peak);
        match child.try_wait()? {
            Some(status) => break status,
            None => std::thread::sleep(Duration::from_millis(5)),
        }
    };
    assert!(status.success(), "{command:?} ended with {status}");
    let peak = peak.map_or("unknown".to_owned(), |kilobytes| format!("{} MB", kilobytes / 1024));
    println!("{name:<36} {:>8.2} {peak:>12}", began.elapsed().as_secs_f64());
    Ok(())
}

/// The most memory that a process has held so far, where Linux's `/proc` tells.
fn peak_kilobytes(process: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
}
