//! Prompts in any file or in code, and cases that are conversations.
