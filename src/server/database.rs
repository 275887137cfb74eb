//! A SQLite file in the user's data directory, which only its owner can read.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, ToSql, Transaction, TransactionBehavior};

use crate::error::Problem;
use crate::lock::lock;

pub(crate) struct Database {
    connection: Mutex<Connection>,
    pub(crate) path: PathBuf,
}

impl Database {
    pub(crate) fn path_of(name: &str) -> Result<PathBuf, Problem> {
        let chosen = std::env::var_os("PROMPTMGR_DATA").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let folder = chosen.or_else(|| Some(dirs::data_local_dir()?.join("promptmgr")));
        let missing = || Problem::new("there is no data directory").hint("name one in `PROMPTMGR_DATA`");
        Ok(folder.ok_or_else(missing)?.join(name))
    }

    /// Opens or creates it, and runs the migrations that it has not had. Their number is its version, so a
    /// released one is never edited.
    pub(crate) fn open(name: &str, migrations: &[&str]) -> Result<Self, Problem> {
        let path = Self::path_of(name)?;
        create_private(&path).map_err(|cause| Problem::io("create", &path, &cause))?;
        let open = || {
            let mut connection = Connection::open(&path)?;
            connection.busy_timeout(Duration::from_secs(10))?;
            // A commit has reached the system when it returns, so a kill cannot undo it.
            connection
                .execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")?;
            let work = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let version: u32 = work.pragma_query_value(None, "user_version", |row| row.get(0))?;
            for (number, migration) in (1..).zip(migrations).skip(version as usize) {
                work.execute_batch(migration)?;
                work.pragma_update(None, "user_version", number)?;
            }
            work.commit()?;
            Ok((version as usize <= migrations.len()).then_some(connection))
        };
        let connection = open().map_err(|cause: rusqlite::Error| Problem::io("open", &path, &cause))?;
        let is_newer = || Problem::new("this database has a newer format").in_file(&path).hint("upgrade promptmgr");
        Ok(Self { connection: connection.ok_or_else(is_newer)?.into(), path })
    }

    pub(crate) fn read(&self) -> MutexGuard<'_, Connection> {
        lock(&self.connection)
    }

    /// Does all of the work or none of it.
    pub(crate) fn write<T, E: From<rusqlite::Error>>(
        &self,
        work: impl FnOnce(&Transaction) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut connection = self.read();
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let done = work(&transaction)?;
        transaction.commit()?;
        Ok(done)
    }
}

/// SQLite gives its side files the permissions of this one.
fn create_private(path: &Path) -> std::io::Result<()> {
    let mut options = fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    path.parent().map(fs::create_dir_all).transpose()?;
    // Closing any handle of an open database would drop this process's locks on it, so one that exists is not opened.
    match options.write(true).create_new(true).open(path) {
        Err(cause) if cause.kind() != std::io::ErrorKind::AlreadyExists => Err(cause),
        _ => Ok(()),
    }
}

/// A value that a column holds as JSON.
pub(crate) struct Stored<T>(pub(crate) T);

impl<T: serde::Serialize> ToSql for Stored<T> {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        let text =
            serde_json::to_string(&self.0).map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))?;
        text.into_sql(slot)
    }
}

impl<T: serde::de::DeserializeOwned> FromSql for Stored<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}
