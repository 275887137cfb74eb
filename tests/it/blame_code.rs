//! Blame over the changed lines of any file.
