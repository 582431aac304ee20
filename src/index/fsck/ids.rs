//! The rules for ids: their text, their order, and that none is live twice.

use super::blocks::{Fault, NO_RULE, entries_in};
use super::report::Checker;
use super::segment::Sections;
use crate::format::{Deletes, Section, SectionKind, SegmentEntry};
use crate::id::{IdKind, IdRef, MAX_ID_BYTES};
use crate::segment::Deleted;
use std::ops::Range;

/// About so many ids are compared at a time.
const BATCH_IDS: usize = 1 << 15;

/// A segment's ids. Comparisons are generic over `number` and `text`, so that numbers pay nothing for text.
#[derive(Clone, Copy)]
struct Ids<'a> {
    /// Each row's id, or the end of its text.
    entries: &'a [u64],
    text: Option<&'a [u8]>,
}

/// A segment's ids and their order, which have passed their checks.
pub(super) struct Lookup<'a> {
    ids: Ids<'a>,
    order: &'a [u32],
    ids_offset: usize,
    deletes: Deletes,
}

impl<'a> Ids<'a> {
    fn number(self, row: u32) -> u64 {
        self.entries[row as usize]
    }

    fn text(self, row: u32) -> &'a [u8] {
        &self.text.unwrap_or_default()[self.start(row as usize) as usize..self.number(row) as usize]
    }

    fn start(self, row: usize) -> u64 {
        row.checked_sub(1).map_or(0, |before| self.entries[before])
    }

    fn id(self, row: u32) -> IdRef<'a> {
        let text = |_| IdRef::Text(str::from_utf8(self.text(row)).unwrap_or_default());
        self.text.map_or(IdRef::Number(self.number(row)), text)
    }

    fn end_fault(self, mut rows: Range<usize>) -> Option<Fault> {
        let text_bytes = self.text?.len() as u64;
        rows.find_map(|row| match self.entries[row] {
            end if !(1..=MAX_ID_BYTES as u64).contains(&end.saturating_sub(self.start(row))) => {
                Some((8 * row, "an id has an impossible length"))
            }
            end if row + 1 == self.entries.len() && end != text_bytes => {
                Some((8 * row, "the last id does not end with the id text"))
            }
            _ => None,
        })
    }

    /// Checks the ids that end within `bytes`.
    fn text_fault(self, bytes: Range<usize>) -> Option<Fault> {
        let [first, end] =
            [bytes.start, bytes.end].map(|byte| self.entries.partition_point(|&end| end <= byte as u64));
        let row = (first..end).find(|&row| str::from_utf8(self.text(row as u32)).is_err())?;
        Some((self.start(row) as usize, "an id is not UTF-8"))
    }

    /// Ids that ascend strictly also prove that every row is listed once.
    fn order_fault<K: Ord>(
        self,
        key: impl Fn(Self, u32) -> K,
        order: &[u32],
        ranks: Range<usize>,
    ) -> Option<Fault> {
        let id_at =
            |rank: usize| ((order[rank] as usize) < self.entries.len()).then(|| key(self, order[rank]));
        let mut last = ranks.start.checked_sub(1).and_then(id_at);
        let rank =
            ranks.into_iter().find(|&rank| id_at(rank) <= std::mem::replace(&mut last, id_at(rank)))?;
        Some((4 * rank, "it does not list the rows by ascending id, each id once"))
    }
}

impl<'a> Checker<'a> {
    /// Leaves those sections in `sections` whose rules depend on one that has failed.
    pub fn check_ids(
        &mut self,
        entry: &SegmentEntry,
        kind: Option<IdKind>,
        sections: &mut Sections,
    ) -> Option<Lookup<'a>> {
        let (map, section) = (self.map, sections.take(SectionKind::Ids));
        let mut text = sections.take_if_there(SectionKind::IdText);
        if let Some(needless) = text.take_if(|_| kind != Some(IdKind::Text))
            && self.check_section(&needless, NO_RULE)
        {
            self.require(&needless, Some((0, "the ids are numbers, and have no text")));
        }
        let ids = Ids {
            entries: section.unverified(map).ok()?,
            text: text.as_ref().map(|text| &map[text.range.clone()]),
        };
        let are_ends_sound = self.check_section(&section, &|piece| ids.end_fault(entries_in(piece, 8)));
        let check_text = |text: Section| {
            self.check_section(&text, &|piece| are_ends_sound.then(|| ids.text_fault(piece)).flatten())
        };
        if !(text.is_none_or(check_text) && are_ends_sound) {
            return None;
        }
        let order_section = sections.take(SectionKind::IdOrder);
        let order: &[u32] = order_section.unverified(map).ok()?;
        if !self.check_section(&order_section, &|piece| match ids.text {
            None => ids.order_fault(Ids::number, order, entries_in(piece, 4)),
            Some(_) => ids.order_fault(Ids::text, order, entries_in(piece, 4)),
        }) {
            return None;
        }
        let range = ids.id(order[0]).ordinal()..=ids.id(order[order.len() - 1]).ordinal();
        let fault = (range != entry.ids).then_some((0, "the manifest gives another range of ids"));
        let (ids_offset, deletes) = (section.range.start, entry.deletes.clone());
        self.require(&section, fault).then_some(Lookup { ids, order, ids_offset, deletes })
    }

    pub fn check_ids_are_unique(&mut self, kind: Option<IdKind>, lookups: Vec<Lookup<'a>>) {
        match kind {
            Some(IdKind::Text) => self.merge_ids(&overlapping(lookups), Ids::text),
            _ => self.merge_ids(&overlapping(lookups), Ids::number),
        }
    }

    /// Merges the segments' ids in batches. One at a time, each would wait for its own cache miss.
    fn merge_ids<K: Ord + Copy>(&mut self, lookups: &[Lookup<'a>], key: impl Fn(Ids<'a>, u32) -> K) {
        let mut rests: Vec<_> = lookups.iter().map(|lookup| (lookup.ids, lookup.order)).collect();
        let deleted: Vec<_> = lookups.iter().map(|lookup| Deleted::new(self.map, &lookup.deletes)).collect();
        let (share, mut batch) = ((BATCH_IDS / lookups.len().max(1)).max(64), Vec::<(K, u32, u32)>::new());
        while rests.iter().any(|(_, rows)| !rows.is_empty()) {
            let limit = rests.iter().filter_map(|&(ids, rows)| Some(key(ids, *rows.get(share)?))).min();
            batch.clear();
            for (place, (ids, rows)) in (0..).zip(&mut rests) {
                let is_due = |&row: &u32| limit.is_none_or(|limit| key(*ids, row) <= limit);
                let taken;
                (taken, *rows) = rows.split_at(rows[..rows.len().min(share + 1)].partition_point(is_due));
                batch.extend(taken.iter().map(|&row| (key(*ids, row), place, row)));
            }
            // The stable sort merges runs that are sorted already.
            batch.sort_by_key(|&(id, ..)| id);
            for versions in batch.chunk_by(|a, b| a.0 == b.0).filter(|versions| versions.len() > 1) {
                let mut live = versions
                    .iter()
                    .filter(|(_, place, row)| matches!(deleted[*place as usize].contains(*row), Ok(false)));
                if let Some(&(_, place, row)) = live.nth(1) {
                    let Lookup { ids, ids_offset, .. } = lookups[place as usize];
                    let (id, offset) = (ids.id(row), ids_offset + 8 * row as usize);
                    self.problem("ids", offset, format_args!("id {id:#} is live in another segment too"));
                }
            }
        }
    }
}

/// The segments whose range of ids meets another's. Ordinals would not tell ids apart that start alike.
fn overlapping<'a>(mut lookups: Vec<Lookup<'a>>) -> Vec<Lookup<'a>> {
    let lowest = |lookup: &Lookup<'a>| lookup.ids.id(lookup.order[0]);
    lookups.sort_by_key(lowest);
    let (mut lookups, mut highest, mut kept) = (lookups.into_iter().peekable(), None, Vec::new());
    while let Some(lookup) = lookups.next() {
        let end = lookup.ids.id(lookup.order[lookup.order.len() - 1]);
        if Some(lowest(&lookup)) <= highest || lookups.peek().is_some_and(|next| lowest(next) <= end) {
            kept.push(lookup);
        }
        highest = highest.max(Some(end));
    }
    kept
}
