//! Noticing that a file has changed, with one call to the system.

use std::fs::{self, Metadata};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

/// A larger file is not read. While it is recent, it counts as changed.
const LARGEST_COPY: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
struct Status {
    len: u64,
    inode: u64,
    /// Since the start of 1970.
    changed: Duration,
}

impl Status {
    /// A program can set the time of modification back, but not this time of change.
    #[cfg(unix)]
    fn of(file: Metadata) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;
        let changed = Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec() as u32);
        Some(Self { len: file.len(), inode: file.ino(), changed })
    }

    #[cfg(not(unix))]
    fn of(file: Metadata) -> Option<Self> {
        let changed = file.modified().ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()?;
        Some(Self { len: file.len(), inode: 0, changed })
    }

    /// Whether the file system's clock may not have ticked yet, so that an edit could go unseen.
    fn is_recent(&self) -> bool {
        let tick = Duration::from_millis(if self.changed.subsec_nanos() == 0 { 3000 } else { 50 });
        SystemTime::UNIX_EPOCH.elapsed().is_ok_and(|now| now < self.changed + tick)
    }
}

pub struct FileStamp {
    path: PathBuf,
    /// `None` if the file is missing.
    status: Option<Status>,
    /// While this is set, the contents are compared too.
    is_recent: AtomicBool,
    contents: Option<Vec<u8>>,
}

impl FileStamp {
    pub fn new(path: PathBuf) -> Self {
        let status = fs::metadata(&path).ok().and_then(Status::of);
        let recent = status.filter(Status::is_recent);
        let small = recent.filter(|status| status.len <= LARGEST_COPY);
        let contents = small.and_then(|_| fs::read(&path).ok());
        Self { path, status, is_recent: recent.is_some().into(), contents }
    }

    pub fn is_current(&self) -> bool {
        if fs::metadata(&self.path).ok().and_then(Status::of) != self.status {
            return false;
        }
        if !self.is_recent.load(Relaxed) {
            return true;
        }
        let is_recent = self.status.is_some_and(|status| status.is_recent());
        let is_same = self.contents.is_some() && fs::read(&self.path).ok() == self.contents;
        self.is_recent.store(is_recent || !is_same, Relaxed);
        is_same
    }
}
