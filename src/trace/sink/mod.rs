//! Where events go.

mod both;
mod buffered;
mod console;
mod file;
mod http;
mod interface;

pub(super) use both::Both;
pub use buffered::Buffered;
pub use console::ConsoleSink;
pub use file::FileSink;
pub use http::HttpSink;
pub use interface::Sink;
pub(super) use interface::send_held;
