//! The small shapes of text that the subcommands share.

use std::io::{self, Write};

use serde::Serialize;
use tabwriter::{Alignment, TabWriter};

/// Prints a line on standard error. Control characters are escaped, since file names and file
/// contents pass through here.
pub fn say(message: &str) {
    let mut line = String::new();
    for letter in message.chars() {
        if letter.is_control() {
            line.extend(letter.escape_default());
        } else {
            line.push(letter);
        }
    }
    // There is nowhere left to report a failure of standard error.
    let _ = writeln!(io::stderr(), "{line}");
}

/// Aligns to the right each cell that ends with a tab. Nothing is written until it is flushed.
pub fn number_table<W: Write>(out: W) -> TabWriter<W> {
    TabWriter::new(out).alignment(Alignment::Right)
}

pub fn write_json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}
