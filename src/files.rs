//! Reading text as people save it, and replacing files atomically.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use tempfile::NamedTempFile;

use crate::error::Problem;

/// The most that is read of a file that has to fit in memory: a config, a prompt, a schema.
const MAX_TEXT_BYTES: u64 = 16 << 20;

pub(crate) const SAVE_AS_UTF8: &str = "save the file as UTF-8";

/// Opens a file as a stream of UTF-8, whichever byte-order mark it has.
pub(crate) fn open_text(path: &Path) -> Result<impl BufRead + Send + use<>, Problem> {
    let file = File::open(path).map_err(|cause| Problem::io("read", path, &cause))?;
    let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    Ok(BufReader::with_capacity(1 << 16, decoder))
}

/// A whole text file, with what it takes to write it back as it was saved.
#[derive(Clone)]
pub(crate) struct TextFile {
    pub(crate) path: PathBuf,
    pub(crate) text: String,
    byte_order_mark: Option<&'static Encoding>,
}

impl TextFile {
    /// A file that is not on disk yet.
    pub(crate) fn new(path: &Path, text: String) -> Self {
        Self { path: path.to_owned(), text, byte_order_mark: None }
    }

    pub(crate) fn read(path: &Path) -> Result<Self, Problem> {
        Self::read_up_to(path, MAX_TEXT_BYTES, SAVE_AS_UTF8)
    }

    /// `encoding_hint` is the remedy for a file that is in another encoding.
    pub(crate) fn read_up_to(path: &Path, limit: u64, encoding_hint: &str) -> Result<Self, Problem> {
        Self::read_from(File::open(path), path, limit, encoding_hint)
    }

    pub(crate) fn read_input() -> Result<Self, Problem> {
        Self::read_from(Ok(io::stdin()), Path::new("standard input"), MAX_TEXT_BYTES, SAVE_AS_UTF8)
    }

    fn read_from(source: io::Result<impl Read>, path: &Path, limit: u64, encoding_hint: &str) -> Result<Self, Problem> {
        let mut bytes = Vec::new();
        source
            .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
            .map_err(|cause| Problem::io("read", path, &cause))?;
        if bytes.len() as u64 > limit {
            return Err(Problem::new(format!("the file is larger than the limit of {} MiB", limit >> 20)).in_file(path));
        }
        let (text, _, malformed) = UTF_8.decode(&bytes);
        if let Some(at) = text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER)) {
            return Err(Problem::new("this is not UTF-8 text").at(path, line_of(&text, at)).hint(encoding_hint));
        }
        let byte_order_mark = Encoding::for_bom(&bytes).map(|(encoding, _)| encoding);
        Ok(Self { path: path.to_owned(), text: text.into_owned(), byte_order_mark })
    }

    /// The line ending that the file uses.
    pub(crate) fn newline(&self) -> &'static str {
        if self.text.contains("\r\n") { "\r\n" } else { "\n" }
    }

    /// Replaces the file with `text`, in the encoding that it had.
    pub(crate) fn save(&self) -> Result<(), Problem> {
        match self.byte_order_mark {
            Some(encoding) => write(&self.path, &encoded(&format!("\u{feff}{}", self.text), encoding)),
            None => write(&self.path, self.text.as_bytes()),
        }
    }
}

/// A text's bytes in one of the encodings that a byte-order mark can name.
pub(crate) fn encoded<'a>(text: &'a str, encoding: &'static Encoding) -> Cow<'a, [u8]> {
    if encoding == UTF_16LE {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    } else if encoding == UTF_16BE {
        text.encode_utf16().flat_map(u16::to_be_bytes).collect()
    } else {
        text.as_bytes().into()
    }
}

/// The line, from 1, that a byte offset lies on.
pub(crate) fn line_of(text: &str, offset: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', &text.as_bytes()[..offset.min(text.len())]).count()
}

/// Creates or replaces a file in one step.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<(), Problem> {
    write_with(path, |out| out.write_all(bytes))
}

/// Creates or replaces a file in one step, with what `fill` writes. On failure the old file stays.
pub(crate) fn write_with<T>(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<T>) -> Result<T, Problem> {
    let attempt = || {
        // Following a link first keeps it a link.
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        if target.metadata().is_ok_and(|found| !found.is_file()) {
            // A device or a pipe, such as /dev/null, must not be replaced.
            return fill(&mut File::create(target)?);
        }
        let draft = draft_of(&target)?;
        let mut out = BufWriter::with_capacity(1 << 16, draft.as_file());
        let filled = fill(&mut out)?;
        out.into_inner()?.sync_all()?;
        draft.persist(&target)?;
        Ok(filled)
    };
    attempt().map_err(|cause: io::Error| Problem::io("write", path, &cause))
}

/// The turn of one process to edit a file. It ends when this is dropped, or when the process does.
#[must_use = "the lock is released as soon as this is dropped"]
pub(crate) struct EditLock {
    handle: File,
}

impl Drop for EditLock {
    fn drop(&mut self) {
        // A child process that is just starting shares the handle for a moment, so closing it is not enough.
        // If this fails, closing the handle still releases the lock soon after.
        let _ = self.handle.unlock();
    }
}

/// Waits until no other process or thread is editing `path`, which need not exist yet.
///
/// Take the lock before reading the file, and keep it until the file is replaced. It is a lock on the file's
/// folder, which is created if need be: a lock on the file would stay with the old copy when that is replaced, and
/// a lock file would litter the user's repository. Files of one folder therefore share a lock, so a caller that
/// holds one must not ask for a second.
pub(crate) fn lock_for_edit(path: &Path) -> Result<EditLock, Problem> {
    let attempt = || {
        // A link is written through, so the folder that counts is that of its target.
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let folder = folder_of(&target);
        fs::create_dir_all(folder)?;
        let handle = open_lock_of(folder)?;
        match handle.lock() {
            // On a file system without locks, an edit that is alone must still work.
            Err(cause) if cause.kind() != io::ErrorKind::Unsupported => Err(cause),
            _ => Ok(EditLock { handle }),
        }
    };
    attempt().map_err(|cause| Problem::io("write", path, &cause))
}

#[cfg(unix)]
fn open_lock_of(folder: &Path) -> io::Result<File> {
    File::open(folder)
}

/// Windows cannot lock a folder, so an empty file among the user's temporary files stands for it.
#[cfg(not(unix))]
fn open_lock_of(folder: &Path) -> io::Result<File> {
    let digest = crate::json::digest(&folder.canonicalize()?.to_string_lossy());
    let path = std::env::temp_dir().join(format!("promptmgr-{digest:016x}.lock"));
    File::options().write(true).create(true).truncate(false).open(path)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Whether two paths lead to one file that exists.
pub(crate) fn is_same(left: &Path, right: &Path) -> bool {
    matches!((left.canonicalize(), right.canonicalize()), (Ok(left), Ok(right)) if left == right)
}

/// A path with `..` taken out, and with links resolved as far as it exists.
pub(crate) fn real(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            _ => plain.push(part),
        }
    }
    let resolved =
        plain.ancestors().find_map(|known| Some(known.canonicalize().ok()?.join(plain.strip_prefix(known).ok()?)));
    resolved.unwrap_or(plain).components().collect()
}

/// Finds out now, before money is spent, whether `path` can be written later.
pub(crate) fn check_writable(path: &Path) -> Result<(), Problem> {
    let probed = match path.metadata() {
        Ok(found) if found.is_dir() => Err(io::Error::other("it is a folder")),
        Ok(found) if !found.is_file() => Ok(()),
        _ => draft_of(path).map(drop),
    };
    probed.map_err(|cause| Problem::io("write", path, &cause))
}

/// A temporary file beside `path`, with the permissions that `path` has or a new file would get.
fn draft_of(path: &Path) -> io::Result<NamedTempFile> {
    let folder = folder_of(path);
    fs::create_dir_all(folder)?;
    let draft = tempfile::Builder::new().make_in(folder, |name| File::create_new(name))?;
    if let Ok(existing) = path.metadata() {
        draft.as_file().set_permissions(existing.permissions())?;
    }
    Ok(draft)
}

/// What a folder holds, sorted by name. A folder that does not exist holds nothing.
pub(crate) fn paths_in(folder: &Path) -> Result<Vec<PathBuf>, Problem> {
    let list = || fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>();
    let mut paths = match list() {
        Ok(paths) => paths,
        Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Vec::new(),
        Err(cause) => return Err(Problem::io("read", folder, &cause)),
    };
    paths.sort();
    Ok(paths)
}

/// Tidies a folder of private state. What cannot be read or removed now is left for the next time.
pub(crate) fn remove_older_than(folder: &Path, age: Duration) {
    let Ok(paths) = paths_in(folder) else { return };
    for path in paths {
        let Ok(modified) = path.symlink_metadata().and_then(|found| found.modified()) else { continue };
        if modified.elapsed().is_ok_and(|elapsed| elapsed > age) {
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        }
    }
}

/// Where a line lies in a file that is too large to hold in memory.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Extent {
    pub(crate) offset: u64,
    pub(crate) length: usize,
}

impl Extent {
    pub(crate) fn read(self, mut file: &File) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.length];
        file.seek(SeekFrom::Start(self.offset))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

/// Appends whole lines in one write, on a line of their own even where a kill cut the last one off.
pub(crate) fn append_lines(path: &Path, lines: &str) -> Result<(), Problem> {
    let append = || {
        path.parent().map(fs::create_dir_all).transpose()?;
        let (mut file, mut last) = (File::options().read(true).append(true).create(true).open(path)?, [b'\n']);
        if file.metadata()?.len() > 0 {
            file.seek(SeekFrom::End(-1))?;
            file.read_exact(&mut last)?;
        }
        file.write_all(format!("{}{lines}", if last == [b'\n'] { "" } else { "\n" }).as_bytes())
    };
    append().map_err(|cause| Problem::io("write", path, &cause))
}

/// Appends a value as one line of JSON, in one write, so that a kill can only cut off the last line.
pub(crate) fn append_line(mut file: &File, value: &impl serde::Serialize) -> io::Result<usize> {
    let mut line = Vec::with_capacity(1024);
    serde_json::to_writer(&mut line, value)?;
    line.push(b'\n');
    file.write_all(&line)?;
    Ok(line.len())
}
