//! Suites that test a function, a command or a server.
