//! An image or a PDF that goes to the model with a case's input.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use base64::Engine;

use crate::error::Problem;
use crate::model::Part;
use crate::{files, json};

const MAX_BYTES: u64 = 20 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Attachment {
    /// As the dataset has it.
    pub(crate) name: String,
    pub(crate) path: PathBuf,
    root: PathBuf,
}

impl Attachment {
    pub(super) fn new(name: String, root: &Path) -> Self {
        Self { path: root.join(name.replace('\\', "/")), name, root: root.to_owned() }
    }

    /// Its media type, or why it cannot be sent. The content decides, so that no other file goes out under such a name.
    pub(super) fn check(&self) -> Result<&'static str, Problem> {
        let refuse = |what: &str, hint: &str| Problem::new(format!("the attachment `{}` {what}", self.name)).hint(hint);
        if !files::real(&self.path).starts_with(files::real(&self.root)) {
            return Err(refuse("lies outside the project", "copy it into the project"));
        }
        let size = self.path.metadata().ok().filter(fs::Metadata::is_file).map(|found| found.len());
        match size.ok_or_else(|| refuse("is not there", "give its path from the config's folder"))? {
            0..=MAX_BYTES => {}
            _ => {
                return Err(refuse(&format!("is larger than the limit of {} MiB", MAX_BYTES >> 20), "make it smaller"));
            }
        }
        let mut start = Vec::new();
        let read = fs::File::open(&self.path).and_then(|file| file.take(12).read_to_end(&mut start));
        read.map_err(|cause| refuse(&format!("cannot be read: {cause}"), "check its permissions"))?;
        match start[..] {
            [0x89, b'P', b'N', b'G', ..] => Ok("image/png"),
            [0xff, 0xd8, 0xff, ..] => Ok("image/jpeg"),
            [b'G', b'I', b'F', b'8', ..] => Ok("image/gif"),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P'] => Ok("image/webp"),
            [b'%', b'P', b'D', b'F', ..] => Ok("application/pdf"),
            _ => Err(refuse("is no PNG, JPEG, GIF, WebP or PDF", "convert it, or put its text in `input`")),
        }
    }

    pub(crate) fn read(&self) -> Result<Part, Problem> {
        let media_type = self.check()?.to_owned();
        let bytes = fs::read(&self.path).map_err(|cause| Problem::io("read", &self.path, &cause))?;
        let name = self.path.file_name().unwrap_or_default().to_string_lossy().into();
        Ok(Part::File { name, media_type, base64: base64::engine::general_purpose::STANDARD.encode(bytes) })
    }

    pub(super) fn digest(&self) -> Option<String> {
        let Part::File { base64, .. } = self.read().ok()? else { return None };
        Some(json::digest(&base64).to_string())
    }
}
