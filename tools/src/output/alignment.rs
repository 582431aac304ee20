//! Lays tab-separated lines out in columns that fit a terminal.

use std::io::{self, Write};

use console::{measure_text_width, pad_str, truncate_str};

const GAP: &str = "  ";
/// Rather than cut text to less than this, lines are left to wrap.
const LEAST_CUT_WIDTH: usize = 12;

/// How a column's cells take their room.
#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    Right,
    Left,
    /// To the left, and shortened where the terminal is too narrow.
    Cut,
    /// The same to the right, for numbers under a heading that may be long.
    CutRight,
}

pub struct Alignment {
    fits: Vec<Fit>,
    /// Of each column's widest cell so far, so that later lines keep to the columns where they can.
    pub widths: Vec<usize>,
    terminal_width: usize,
}

impl Alignment {
    pub fn new(fits: Vec<Fit>, terminal_width: usize) -> Self {
        Alignment { widths: vec![0; fits.len()], fits, terminal_width }
    }

    pub fn write(&mut self, out: &mut impl Write, lines: &str) -> io::Result<()> {
        for line in lines.lines() {
            for (width, cell) in self.widths.iter_mut().zip(line.split('\t')) {
                *width = measure_text_width(cell).max(*width);
            }
        }
        let fits_in_line = |&cut: &usize| {
            self.widths_when_cut(cut).map(|width| width + GAP.len()).sum::<usize>()
                <= self.terminal_width + GAP.len()
        };
        let cut = (LEAST_CUT_WIDTH..=self.terminal_width)
            .take_while(fits_in_line)
            .last()
            .unwrap_or(LEAST_CUT_WIDTH);
        for line in lines.lines() {
            let mut aligned = String::new();
            for ((cell, width), fit) in line.split('\t').zip(self.widths_when_cut(cut)).zip(&self.fits) {
                let side = if matches!(fit, Fit::Right | Fit::CutRight) {
                    console::Alignment::Right
                } else {
                    console::Alignment::Left
                };
                aligned += &pad_str(&truncate_str(cell, width, "…"), width, side, None);
                aligned += GAP;
            }
            writeln!(out, "{}", aligned.trim_end_matches(' '))?;
        }
        Ok(())
    }

    fn widths_when_cut(&self, cut: usize) -> impl Iterator<Item = usize> {
        let columns = self.widths.iter().zip(&self.fits);
        columns.map(
            move |(&width, &fit)| {
                if matches!(fit, Fit::Cut | Fit::CutRight) { width.min(cut) } else { width }
            },
        )
    }
}
