//! A stretch of a file that is read in turn with others of the same file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

pub struct Window {
    file: Arc<File>,
    position: u64,
}

impl Window {
    pub fn open(file: &Arc<File>, start: u64, bytes: u64) -> io::Take<Window> {
        Window { file: Arc::clone(file), position: start }.take(bytes)
    }
}

impl Read for Window {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.seek(SeekFrom::Start(self.position))?;
        let count = self.file.read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}
