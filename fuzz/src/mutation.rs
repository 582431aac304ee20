//! Mutations that suit an index file. The fuzzer's own mostly hit padding, or shift all that follows.

use crate::layout::{HEADER_BYTES, Layout, SLOT_BYTES, SLOTS};
use crate::simulation::dice::Dice;
use libfuzzer_sys::fuzzer_mutate;
use std::iter::once;
use std::ops::Range;

/// Changes the first `size` bytes of `buffer`, and returns their new number.
pub fn mutate_file(buffer: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut dice = Dice::new(seed.into());
    if size < SLOTS[1] + SLOT_BYTES || size > max_size || dice.one_in(16) {
        return fuzzer_mutate(buffer, size, max_size);
    }
    let file = &mut buffer[..size];
    let parts = parts(file, &mut dice);
    let part = parts[dice.below(parts.len())].clone();
    let [start, other] = [(); 2].map(|()| part.start + dice.below(part.len()) / 4 * 4);
    let window = &mut file[start..size.min(start + dice.pick(&[4, 8, 8, 32]))];
    match dice.below(16) {
        0 => return start,
        1 => file[part].fill(0),
        2..5 => window[0] = window[0].wrapping_add_signed(dice.pick(&[-64, -4, -1, 1, 4, 64])),
        // A number from nearby is likely to pass a check of its range, and then to clash.
        5..8 => file.copy_within(other..size.min(other + 8).min(other + size - start), start),
        _ => _ = fuzzer_mutate(window, window.len(), window.len()),
    }
    size
}

/// Some parts of the file, of which none is empty.
fn parts(file: &[u8], dice: &mut Dice) -> Vec<Range<usize>> {
    let mut commits = Layout::chain(file, SLOTS[1]);
    if !dice.one_in(4) {
        commits.truncate(1);
    }
    let segments = commits.iter().flat_map(|commit| &commit.segments);
    let mut parts: Vec<_> = match dice.below(16) {
        0 => SLOTS.map(|slot| slot..slot + SLOT_BYTES).into_iter().chain(once(0..HEADER_BYTES)).collect(),
        1..5 => commits.iter().map(|commit| commit.manifest.clone()).collect(),
        5..8 => segments.map(|segment| segment.descriptor.clone()).collect(),
        _ => commits.iter().flat_map(Layout::sections).map(|section| section.range.clone()).collect(),
    };
    parts.retain(|part| !part.is_empty());
    if parts.is_empty() {
        parts.push(0..file.len());
    }
    parts
}
