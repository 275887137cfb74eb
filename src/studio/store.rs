//! The studio's database. Rows hold JSON, with columns only for what lists go by.

use rusqlite::{OptionalExtension, Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::folder::Folder;
use super::names::{FolderId, ThreadId};
use super::news::News;
use super::{Result, Studio};
use crate::server::{Database, Refusal, Stored, new_secret};

pub(super) const MIGRATIONS: &[&str] = &["
    CREATE TABLE singles (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE folders (id INTEGER PRIMARY KEY AUTOINCREMENT, folder TEXT NOT NULL);
    CREATE TABLE threads (
        id INTEGER PRIMARY KEY AUTOINCREMENT, title TEXT NOT NULL, folder INTEGER REFERENCES folders ON DELETE SET NULL,
        updated_at INTEGER NOT NULL, revision INTEGER NOT NULL, thread TEXT NOT NULL
    );
    CREATE TABLE nodes (
        thread INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE, id INTEGER NOT NULL, node TEXT NOT NULL,
        PRIMARY KEY (thread, id)
    );
    CREATE TABLE memories (id INTEGER PRIMARY KEY AUTOINCREMENT, memory TEXT NOT NULL, embedding BLOB);
"];

/// It is made once, so that the link and the cookie outlast a restart.
pub(super) fn token(database: &Database) -> rusqlite::Result<String> {
    database.write(|sql| {
        sql.execute("INSERT OR IGNORE INTO singles VALUES ('token', ?)", [new_secret()])?;
        sql.query_row("SELECT value FROM singles WHERE name = 'token'", [], |row| row.get(0))
    })
}

fn folder(row: &Row) -> rusqlite::Result<Folder> {
    Ok(Folder { id: row.get(0)?, ..row.get::<_, Stored<Folder>>(1)?.0 })
}

impl Studio {
    pub(super) fn single<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let found =
            self.database.read().query_row("SELECT value FROM singles WHERE name = ?", [name], |row| row.get(0));
        Ok(found.optional()?.map(|Stored(value)| value))
    }

    pub(super) fn set_single(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.database.read().execute("REPLACE INTO singles VALUES (?, ?)", params![name, Stored(value)])?;
        Ok(())
    }

    pub(super) fn folders(&self) -> Result<Vec<Folder>> {
        Ok(self
            .database
            .read()
            .prepare("SELECT id, folder FROM folders")?
            .query_map([], folder)?
            .collect::<Result<_, _>>()?)
    }

    pub(super) fn folder(&self, id: FolderId) -> Result<Folder> {
        let found = self.database.read().query_row("SELECT id, folder FROM folders WHERE id = ?", [id], folder);
        found.optional()?.ok_or_else(|| Refusal::not_found("folder"))
    }

    /// One whose id is 0 is new.
    pub(super) fn save_folder(&self, folder: &Folder) -> Result<FolderId> {
        let upsert = "INSERT INTO folders VALUES (nullif(?, 0), ?) ON CONFLICT DO UPDATE SET folder = excluded.folder RETURNING id";
        let id = self.database.read().query_row(upsert, params![folder.id, Stored(folder)], |row| row.get(0))?;
        self.tell(&News::Library);
        Ok(id)
    }

    pub(super) fn delete_folder(&self, id: FolderId) -> Result<()> {
        self.database.read().execute("DELETE FROM folders WHERE id = ?", [id])?;
        self.tell(&News::Library);
        Ok(())
    }

    pub(super) fn delete_thread(&self, id: ThreadId) -> Result<()> {
        self.stop_replies(id, |_| true);
        self.database.read().execute("DELETE FROM threads WHERE id = ?", [id])?;
        self.tell(&News::Library);
        self.wipe_deleted_text()
    }

    /// SQLite only marks what is deleted as free. This writes the file anew without it, and empties the log.
    pub(super) fn wipe_deleted_text(&self) -> Result<()> {
        Ok(self.database.read().execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")?)
    }

    /// A number that changes whenever another program has written to the database.
    pub(super) fn commits_of_others(&self) -> Result<i64> {
        Ok(self.database.read().pragma_query_value(None, "data_version", |row| row.get(0))?)
    }
}
