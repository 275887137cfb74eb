//! The examples as they were released in 0.1.0, which stand for users' programs and have to compile unchanged.
//!
//! Where one of them stops compiling, mend the library and not the copy.
#![allow(dead_code, reason = "the programs are compiled, and never run")]
#![allow(deprecated, clippy::all, clippy::unwrap_used, reason = "the copy cannot follow new advice")]

#[rustfmt::skip]
#[path = "examples/chat.rs"]
mod chat;
#[rustfmt::skip]
#[path = "examples/coding_agent.rs"]
mod coding_agent;
#[rustfmt::skip]
#[path = "examples/gradual_typing.rs"]
mod gradual_typing;
#[rustfmt::skip]
#[path = "examples/researcher.rs"]
mod researcher;
#[rustfmt::skip]
#[path = "examples/retry_with_fallback.rs"]
mod retry_with_fallback;
#[rustfmt::skip]
#[path = "examples/traced_agent.rs"]
mod traced_agent;

use sha2::{Digest, Sha256};

#[test]
fn the_copy_is_as_it_was_released() {
    // The start of what `git show fb4a7cf:examples/FILE | sha256sum` prints.
    let checksums = [
        ("chat.rs", "7299306d21a2083d"),
        ("coding_agent.rs", "29b0bf7b51f263b1"),
        ("gradual_typing.rs", "16e42304b57fcace"),
        ("researcher.rs", "e81e4df99ed1d2a5"),
        ("retry_with_fallback.rs", "2ec09ed98692627a"),
        ("support/mod.rs", "f9bad0be373d14f7"),
        ("traced_agent.rs", "5ef82a594975daaf"),
    ];
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/examples");
    for (name, released) in checksums {
        let hash = Sha256::digest(std::fs::read(folder.join(name)).unwrap());
        let start: String = hash.iter().take(8).map(|byte| format!("{byte:02x}")).collect();
        assert_eq!(start, released, "tests/released/examples/{name} was edited");
    }
}
