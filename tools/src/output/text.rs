//! The small shapes of text that the subcommands share.

use std::io::{self, Write};

use tabwriter::{Alignment, TabWriter};

/// Whether a terminal would act on it, or some program end a line at it: control characters, line
/// separators, and those that turn the direction of the text after them. No output holds these unescaped.
pub fn is_unprintable(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// For prose, through which file names and file contents pass.
pub fn printable(text: &str) -> String {
    let mut line = String::new();
    for letter in text.chars() {
        if is_unprintable(letter) {
            line.extend(letter.escape_default());
        } else {
            line.push(letter);
        }
    }
    line
}

/// Prints one line on standard error.
pub fn say(message: &str) {
    // There is nowhere left to report a failure of standard error.
    let _ = writeln!(io::stderr(), "{}", printable(message));
}

/// Aligns to the right each cell that ends with a tab. Nothing is written until it is flushed.
pub fn number_table<W: Write>(out: W) -> TabWriter<W> {
    TabWriter::new(out).alignment(Alignment::Right)
}
