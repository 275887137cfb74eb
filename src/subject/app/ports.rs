//! Hands out loopback ports, so that no two of this run's servers can ever be told to take the same one.

use std::collections::BTreeSet;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Mutex;

use crate::lock::lock;

/// The system takes these for free until their servers listen.
static PROMISED: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());

/// A port that is kept for one server until this is dropped.
pub(super) struct PromisedPort(pub(super) u16);

impl PromisedPort {
    pub(super) fn find() -> io::Result<Self> {
        let mut promised = lock(&PROMISED);
        let port = listen_apart_from(&promised)?.local_addr()?.port();
        promised.insert(port);
        Ok(Self(port))
    }
}

impl Drop for PromisedPort {
    fn drop(&mut self) {
        lock(&PROMISED).remove(&self.0);
    }
}

pub(super) fn listen_on_loopback() -> io::Result<TcpListener> {
    listen_apart_from(&lock(&PROMISED))
}

fn listen_apart_from(promised: &BTreeSet<u16>) -> io::Result<TcpListener> {
    // Holding on to a port that is promised makes the system offer another.
    let mut passed_over = Vec::new();
    loop {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        if !promised.contains(&listener.local_addr()?.port()) {
            return Ok(listener);
        }
        passed_over.push(listener);
    }
}
