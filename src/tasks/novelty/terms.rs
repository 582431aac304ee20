//! From text to term counts, and from those to TF-IDF weights, in fixed memory for any vocabulary.

use crate::kernels::Entry;
use crate::storage::prefer_huge_pages;
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

/// Terms share so many counts of documents.
pub(super) const SLOTS: usize = 1 << 22;
const LINK_STARTS: [&str; 2] = ["http://", "https://"];

/// Replaces `counts` with those of the words of `text`, each under a hash of its lower case.
pub(super) fn count_words(text: &str, counts: &mut Vec<Entry>) {
    counts.clear();
    let lower = match text.is_ascii() {
        true => text.to_ascii_lowercase(),
        false => text.to_lowercase().replace('\u{2019}', "'").nfc().collect(),
    };
    for run in lower.split_whitespace().map(without_link) {
        let mut mention_end = 0;
        let words = run.unicode_word_indices().filter(|&(start, _)| {
            if start >= mention_end && is_mention(&run[..start]) {
                mention_end =
                    run[start..].find(ends_mention).map_or(run.len(), |length| start + length.max(1));
            }
            start >= mention_end
        });
        counts.extend(words.map(|(_, word)| Entry {
            index: crc32fast::hash(word.as_bytes()).min(u32::MAX - 1),
            value: 1.0,
        }));
    }
    counts.sort_unstable_by_key(|entry| entry.index);
    counts.dedup_by(|next, first| (next.index == first.index).then(|| first.value += next.value).is_some());
}

/// A link runs up to the next space.
fn without_link(run: &str) -> &str {
    if run.trim_start_matches(|first: char| !first.is_alphanumeric()).starts_with("www.") {
        return "";
    } else if !run.contains(':') {
        return run;
    }
    &run[..LINK_STARTS.iter().filter_map(|start| run.find(start)).min().unwrap_or(run.len())]
}

/// Whether the word after `before` is a user's name, and not the end of an address.
fn is_mention(before: &str) -> bool {
    before
        .strip_suffix('@')
        .is_some_and(|before| !before.ends_with(|last: char| last.is_ascii_alphanumeric()))
}

/// A name may go on as in `@ana-li@example.social`.
fn ends_mention(next: char) -> bool {
    !next.is_alphanumeric() && !"_-.@".contains(next)
}

/// In how many documents each term has been.
pub(super) struct Frequencies {
    pub documents: u64,
    pub slots: Vec<u32>,
}

impl Frequencies {
    pub fn new() -> Frequencies {
        let mut slots = vec![0; SLOTS];
        prefer_huge_pages(&mut slots);
        Frequencies { documents: 0, slots }
    }

    /// Counts a document, and turns its counts into weights of unit length.
    pub fn weigh(&mut self, counts: &mut [Entry]) {
        self.documents += 1;
        for entry in counts.iter() {
            let slot = &mut self.slots[entry.index as usize % SLOTS];
            *slot = slot.saturating_add(1);
        }
        let weight = |entry: &Entry| {
            // Terms that share a slot can take it past the number of documents.
            let frequency = u64::from(self.slots[entry.index as usize % SLOTS]).min(self.documents);
            f64::from(entry.value) * ((self.documents + 1) as f64 / (frequency as f64 + 0.5)).ln()
        };
        let weights: Vec<f64> = counts.iter().map(weight).collect();
        let length = weights.iter().map(|weight| weight * weight).sum::<f64>().sqrt();
        counts.iter_mut().zip(weights).for_each(|(entry, weight)| entry.value = (weight / length) as f32);
    }
}
