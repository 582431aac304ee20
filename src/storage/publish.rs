//! A new file that appears at its path whole or not at all.

use crate::error::{During, Error, Result};
use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use tempfile::TempPath;

/// Marks a file that was on its way to being published. A live one is locked.
const LEFTOVER_PREFIX: &str = ".annfile-new-";
/// As many links as Linux follows.
const MAX_LINKS: usize = 40;

pub(super) struct NewFile {
    pub file: File,
    /// The path as the caller wrote it, for messages.
    pub path: PathBuf,
    /// The path with its symbolic links resolved.
    target: PathBuf,
    /// The file's name so far, where the system has no unnamed files.
    name: Option<TempPath>,
    overwrite: bool,
    /// The file to be replaced, kept open for its lock.
    replaced: Option<File>,
}

impl NewFile {
    pub fn create(path: &Path, overwrite: bool) -> Result<NewFile> {
        let target = resolve_links(path).during("create", path)?;
        let replaced = lock_existing(&target, path, overwrite)?;
        let folder = folder_of(&target);
        remove_leftovers(folder);
        let (file, name) = match unnamed::create(folder) {
            Some(file) => (file, None),
            None => {
                let create = |name: &Path| File::options().read(true).write(true).create_new(true).open(name);
                let (file, name) =
                    leftover_names().make_in(folder, create).during("create", path)?.into_parts();
                (file, Some(name))
            }
        };
        lock(&file, path)?;
        let new = NewFile { file, path: path.to_owned(), target, name, overwrite, replaced };
        new.keep_permissions()?;
        Ok(new)
    }

    pub fn folder(&self) -> &Path {
        folder_of(&self.target)
    }

    fn keep_permissions(&self) -> Result<()> {
        let Some(replaced) = &self.replaced else { return Ok(()) };
        let old = replaced.metadata().during("read", &self.path)?;
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only a privileged process may give a file away, and others only to their own groups.
            let _ = fchown(&self.file, Some(old.uid()), Some(old.gid())).or(fchown(
                &self.file,
                None,
                Some(old.gid()),
            ));
        }
        self.file.set_permissions(old.permissions()).during("set the permissions of", &self.path)
    }

    /// Syncs the file, gives it its path, and syncs the folder.
    pub fn publish(mut self) -> Result<()> {
        if self.replaced.is_none() {
            self.replaced = lock_existing(&self.target, &self.path, self.overwrite)?;
        }
        self.keep_permissions()?;
        self.file.sync_all().during("sync", &self.path)?;
        #[cfg(unix)]
        let folder = File::open(self.folder()).during("open the folder of", &self.path)?;
        let placed = match (self.name.take(), self.overwrite) {
            (None, false) => unnamed::link(&self.file, &self.target),
            (None, true) => leftover_names()
                .make_in(self.folder(), |name| unnamed::link(&self.file, name))
                .and_then(|linked| Ok(linked.into_temp_path().persist(&self.target)?)),
            (Some(name), false) => name.persist_noclobber(&self.target).map_err(Into::into),
            (Some(name), true) => name.persist(&self.target).map_err(Into::into),
        };
        match placed {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                return Err(Error::Exists { path: self.path.clone() });
            }
            placed => placed.during("publish", &self.path)?,
        }
        #[cfg(unix)]
        match folder.sync_all() {
            // Some file systems cannot sync a folder, and have nothing to sync.
            Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => {}
            synced => synced.during("sync the folder of the already published", &self.path)?,
        }
        Ok(())
    }
}

impl Drop for NewFile {
    /// Closing would not do: a mapping of the file, or a forked child, shares its lock and would keep it.
    fn drop(&mut self) {
        for file in self.replaced.iter().chain([&self.file]) {
            let _ = file.unlock();
        }
    }
}

fn leftover_names() -> tempfile::Builder<'static, 'static> {
    let mut names = tempfile::Builder::new();
    names.prefix(LEFTOVER_PREFIX);
    names
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Follows links at the end of `path`, also where the last one points at nothing yet.
fn resolve_links(path: &Path) -> std::io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        if !path.is_symlink() {
            return Ok(path);
        }
        path = folder_of(&path).join(path.read_link()?);
    }
    Err(std::io::Error::other("too many levels of symbolic links"))
}

/// Network file systems lock only files that are open for writing. A read-only file can still be replaced.
fn open_to_lock(path: &Path) -> std::io::Result<File> {
    File::options().read(true).write(true).open(path).or_else(|_| File::open(path))
}

fn lock(file: &File, path: &Path) -> Result<()> {
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(Error::Locked { path: path.to_owned() }),
        locked => locked.during("lock", path),
    }
}

/// Locks the file at `target`, if there is one and it may be replaced.
fn lock_existing(target: &Path, path: &Path, overwrite: bool) -> Result<Option<File>> {
    loop {
        let found = match target.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            found => found.during("create", path)?,
        };
        if !found.is_file() {
            return Err(Error::invalid(format!("{} exists and is not a regular file", path.display())));
        } else if !overwrite {
            return Err(Error::Exists { path: path.to_owned() });
        }
        let file = open_to_lock(target).during("open", path)?;
        lock(&file, path)?;
        // Another writer may have replaced the file between the opening and the lock.
        if is_at(&file, target) {
            return Ok(Some(file));
        }
    }
}

#[cfg(unix)]
fn is_at(file: &File, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    matches!((file.metadata(), path.metadata()), (Ok(a), Ok(b)) if (a.dev(), a.ino()) == (b.dev(), b.ino()))
}

#[cfg(not(unix))]
fn is_at(_: &File, _: &Path) -> bool {
    true
}

/// Removes what writers that died left in `folder`. That is a courtesy, so failures are ignored.
fn remove_leftovers(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let is_leftover = entry.file_name().as_encoded_bytes().starts_with(LEFTOVER_PREFIX.as_bytes())
            && entry.file_type().is_ok_and(|kind| kind.is_file());
        if is_leftover && open_to_lock(&entry.path()).is_ok_and(|file| file.try_lock().is_ok()) {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}

#[cfg(target_os = "linux")]
mod unnamed {
    use rustix::fs::{AtFlags, CWD, Mode, OFlags};
    use std::fs::File;
    use std::os::fd::AsRawFd;
    use std::path::{Path, PathBuf};

    fn handle_path(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }

    /// A file without a name, if the file system has them and it can be named later.
    pub fn create(folder: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666)).ok()?);
        handle_path(&file).exists().then_some(file)
    }

    /// Names the file. This never replaces another.
    pub fn link(file: &File, name: &Path) -> std::io::Result<()> {
        Ok(rustix::fs::linkat(CWD, handle_path(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use std::fs::File;
    use std::path::Path;

    pub fn create(_: &Path) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Path) -> std::io::Result<()> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}
