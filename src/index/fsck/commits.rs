//! The commits: what the current one uses, and then the chain of all, each of which accounts for its own bytes.

use super::blocks::NO_RULE;
use super::report::{Checker, Scope};
use super::{Find, Front, SLOT_NAMES, Trail};
use crate::error::Result;
use crate::fields::Field;
use crate::format::{Commit, Manifest, PREAMBLE_BYTES, SLOT_OFFSETS, Schema, Section, SegmentEntry, Tuning};
use std::collections::BTreeMap;
use std::ops::Range;

/// A stretch of the file that a manifest lists.
#[derive(Clone, Copy)]
enum Piece<'m> {
    Segment(&'m SegmentEntry),
    /// Deletes, or the hash function.
    Loose(&'m Section),
}

impl Piece<'_> {
    fn extent(self) -> Range<usize> {
        match self {
            Piece::Segment(entry) => entry.range.clone(),
            Piece::Loose(section) => section.extent(),
        }
    }

    fn is_same(self, other: Piece) -> bool {
        match (self, other) {
            (Piece::Segment(one), Piece::Segment(other)) => one.is_same_segment(other),
            (Piece::Loose(one), Piece::Loose(other)) => one == other,
            _ => false,
        }
    }
}

/// The pieces that end after `start`, in the order of the file.
fn pieces_from(manifest: &Manifest, start: usize) -> Vec<Piece<'_>> {
    let all = manifest.segments.iter().flat_map(|entry| {
        std::iter::once(Piece::Segment(entry)).chain(entry.deletes.sections().map(Piece::Loose))
    });
    let all = all.chain(manifest.hasher.iter().map(Piece::Loose));
    let mut pieces: Vec<_> = all.filter(|piece| piece.extent().end > start).collect();
    pieces.sort_by_key(|piece| (piece.extent().start, piece.extent().end));
    pieces
}

/// The live pieces, by their start, that have not yet been met in the commit that wrote them.
type Unmet<'m> = BTreeMap<usize, Piece<'m>>;

/// Tells whether `piece` is live.
fn meet(unmet: &mut Unmet, piece: Piece) -> bool {
    let start = piece.extent().start;
    unmet.get(&start).is_some_and(|live| live.is_same(piece)) && unmet.remove(&start).is_some()
}

impl Checker<'_> {
    pub fn check_commits(&mut self, front: &Front) -> Result<()> {
        let map = self.map;
        let read =
            |commit: Commit| commit.end(front.file_bytes).and_then(|_| Manifest::of_commit(map, &commit));
        if let Some(commit) = front.commit
            && let Some(current) = self.accept(read(commit))?
            && let Some(mut unmet) = self.check_current(&current)?
        {
            self.check_lagging_slot(front);
            self.check_extent(&current, map.len(), &mut unmet)?;
            self.scope = Scope::Dead;
            if self.check_chain(current.commit_start, Some(&current), &mut unmet)? {
                self.scope = Scope::Live;
                for start in unmet.into_keys() {
                    self.problem("manifest", start, "it lists bytes here that no commit wrote as such");
                }
            }
        } else {
            self.scope = Scope::Unknown;
            self.check_chain(map.len(), None, &mut Unmet::new())?;
        }
        Ok(())
    }

    /// Holds all that is live to every rule, unless its pieces overlap.
    fn check_current<'m>(&mut self, manifest: &'m Manifest) -> Result<Option<Unmet<'m>>> {
        let (offset, pieces) = (self.map.len() - manifest.bytes(), pieces_from(manifest, 0));
        let collide = |[a, b]: [Range<usize>; 2]| a.end > b.start || a.start == b.start;
        if let Some(pair) = pieces.windows(2).find(|pair| collide([pair[0].extent(), pair[1].extent()])) {
            self.problem("manifest", pair[1].extent().start, "it lists the bytes here twice");
            return Ok(None);
        }
        self.report.rows = Some(manifest.segments.iter().map(|entry| entry.live_rows() as u64).sum());
        self.count("manifest", manifest.bytes());
        if let Some(problem) = manifest.tuning.as_ref().and_then(Tuning::fault) {
            self.problem("manifest", offset, format_args!("in its tuning, {problem}"));
        }
        let fields = manifest.fields.iter().map(|field| (&field.folded_name[..], field.field_type)).collect();
        let (mut lookups, shape) = (Vec::new(), self.check_hasher(manifest)?);
        for entry in &manifest.segments {
            if Some(*entry.ids.end()) > manifest.highest_id {
                self.problem("manifest", offset, "a segment has an id above the highest ever used");
            }
            if manifest.sequence == 1 && entry.deletes.rows > 0 {
                self.problem("manifest", offset, "commit 1 has deleted rows");
            }
            let lookup = self.check_segment(entry, &manifest.schema, Some((&fields, shape.as_ref())))?;
            let are_deletes_sound = self.check_deletes(entry, offset);
            lookups.extend(lookup.filter(|_| are_deletes_sound));
        }
        self.check_ids_are_unique(manifest.schema.ids, lookups);
        Ok(Some(pieces.into_iter().map(|piece| (piece.extent().start, piece)).collect()))
    }

    fn check_lagging_slot(&mut self, front: &Front) {
        for (slot, commit) in front.preamble.slots.iter().enumerate() {
            let Some(commit) = commit.filter(|_| *commit != front.commit) else { continue };
            let is_earlier = |current: Commit| commit.sequence.get() < current.sequence.get();
            let end = commit.end(self.map.len() as u64).ok().filter(|_| front.commit.is_some_and(is_earlier));
            if end.is_some_and(|end| Manifest::of_commit(&self.map[..end], &commit).is_ok()) {
                self.note(format!(
                    "{} still names commit {}, as after a crash or during a commit; the next write updates it",
                    SLOT_NAMES[slot], commit.sequence
                ));
            } else {
                let problem = "it names no intact earlier commit; the other slot is used, and the next write \
                               repairs this one";
                self.problem(SLOT_NAMES[slot], SLOT_OFFSETS[slot], problem);
            }
        }
    }

    /// Checks the commits that end by `end`, and tells whether all were found. `next` is the one that starts there.
    fn check_chain(&mut self, end: usize, next: Option<&Manifest>, unmet: &mut Unmet) -> Result<bool> {
        let (map, mut is_whole) = (self.map, true);
        let mut next = next.cloned();
        for find in Trail::back_from(map, end) {
            match find {
                Find::Manifest(manifest, end) => {
                    match next.take() {
                        Some(next) if next.commit_start == end => {
                            self.check_succession(&manifest, end, &next)
                        }
                        Some(next) => is_whole &= self.check_start(&next),
                        None => {}
                    }
                    self.check_extent(&manifest, end, unmet)?;
                    next = Some(manifest);
                }
                Find::Segment(entry, schema) if !meet(unmet, Piece::Segment(&entry)) => {
                    self.check_segment(&entry, &schema, None)?;
                }
                Find::Segment(..) | Find::Embedded(_) => {}
            }
        }
        Ok(next.is_some_and(|first| self.check_start(&first)) && is_whole)
    }

    /// Tells whether it is right that no commit was found before that of `manifest`.
    fn check_start(&mut self, manifest: &Manifest) -> bool {
        let start = manifest.commit_start;
        if start > PREAMBLE_BYTES {
            let offset = Manifest::claimed_start(&self.map[..start]).unwrap_or(start - 8);
            let problem =
                format_args!("the manifest before that of commit {} cannot be read", manifest.sequence);
            self.problem("manifest", offset, problem);
        }
        start == PREAMBLE_BYTES
    }

    fn check_succession(&mut self, manifest: &Manifest, end: usize, next: &Manifest) {
        let ids = manifest.schema.ids.or(next.schema.ids);
        let dim = if manifest.schema.is_sparse() {
            manifest.schema.dim.max(next.schema.dim)
        } else {
            manifest.schema.dim
        };
        let next_names = next.fields.iter().map(Field::name).take(manifest.fields.len());
        let problem = if manifest.sequence.checked_add(1) != Some(next.sequence) {
            "the next commit does not have the next sequence number"
        } else if (Schema { ids, dim, ..manifest.schema }) != next.schema {
            "the next commit has another schema"
        } else if manifest.hasher.is_some() && manifest.hasher != next.hasher {
            "the next commit has another hasher"
        } else if manifest.highest_id > next.highest_id {
            "the next commit has a lower highest id"
        } else if !manifest.fields.iter().map(Field::name).eq(next_names) {
            "the next commit does not start with the same fields"
        } else {
            return;
        };
        self.problem("manifest", end - manifest.bytes(), problem);
    }

    /// Checks that a commit's own bytes are its pieces, its manifest and zeros. Live pieces are checked already.
    fn check_extent(&mut self, manifest: &Manifest, end: usize, unmet: &mut Unmet) -> Result<()> {
        let mut free = manifest.commit_start;
        for piece in pieces_from(manifest, free) {
            let extent = piece.extent();
            if extent.start < free {
                self.problem("manifest", extent.start, "it lists the bytes here twice");
                free = free.max(extent.end);
                continue;
            }
            self.check_padding(free..extent.start);
            free = extent.end;
            match piece {
                _ if meet(unmet, piece) => {}
                Piece::Segment(entry) => _ = self.check_segment(entry, &manifest.schema, None)?,
                Piece::Loose(section) => _ = self.check_section(section, NO_RULE),
            }
        }
        self.check_padding(free..end - manifest.bytes());
        Ok(())
    }
}
