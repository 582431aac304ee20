//! Finding the newest state of a damaged file that can still be told, and every segment in it.

use crate::error::{Error, Result};
use crate::fields::Field;
use crate::format::{
    BLOCK_BYTES, Deletes, Descriptor, Manifest, PREAMBLE_BYTES, Preamble, Schema, Section, SegmentEntry,
    Tuning,
};
use crate::index::fsck::{Find, Front, Trail};
use crate::storage::Mapping;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// Damaged deletes are made up for from at most so many earlier versions.
const MOST_EARLIER_DELETES: usize = 16;

pub(super) struct Listing {
    /// As the newest manifest that lists the segment has it.
    pub entry: SegmentEntry,
    /// Its deletes at earlier commits, newest first.
    pub earlier_deletes: Vec<Deletes>,
    /// Whether the newest manifest lists it, or it comes after that. Others were merged away or wholly deleted.
    pub is_current: bool,
}

pub(super) struct Survey {
    pub schema: Schema,
    pub highest_id: Option<u64>,
    pub fields: Arc<[Field]>,
    pub tuning: Option<Tuning>,
    pub hasher: Option<Section>,
    pub metadata: Vec<u8>,
    /// Where the manifest ends that these come from. Segments from here on are newer than it.
    pub manifest_end: usize,
    /// By their start. They do not overlap.
    pub listings: BTreeMap<usize, Listing>,
    /// Whether no row can have been deleted or replaced after the state that was found.
    pub is_latest: bool,
    pub notes: Vec<String>,
}

impl Survey {
    pub fn of(front: &Front, map: &Mapping) -> Result<Survey> {
        let named = front.commit.filter(|_| front.end().is_some());
        let current = match named.map(|commit| Manifest::of_commit(map, &commit)) {
            Some(Err(error @ Error::TooNew { .. })) => return Err(error),
            current => current.and_then(Result::ok),
        };
        let end = current.as_ref().map_or(search_end(front, map), |current| current.commit_start);
        let mut trail = Trail::back_from(map, end);
        let newest = match current {
            Some(current) => vec![Find::Manifest(current, map.len())],
            None => with_outlined(up_to_a_manifest(&mut trail), &map[..end]),
        };
        let Some(schema) = most_likely_schema(&newest) else {
            Preamble::parse(&front.bytes)?;
            return Err(Error::damaged(
                "manifest",
                map.len(),
                "no manifest is left, and no segment's rows with their ids",
            ));
        };
        let mut survey = Survey {
            schema,
            highest_id: None,
            fields: Arc::default(),
            tuning: None,
            hasher: None,
            metadata: Vec::new(),
            manifest_end: PREAMBLE_BYTES,
            listings: BTreeMap::new(),
            is_latest: false,
            notes: Vec::new(),
        };
        let mut last = None;
        let earlier =
            std::iter::repeat_with(|| up_to_a_manifest(&mut trail)).take_while(|finds| !finds.is_empty());
        for find in newest.into_iter().chain(earlier.flatten()) {
            match find {
                Find::Manifest(mut manifest, end) if survey.admit(&manifest.schema) => {
                    manifest.segments.drain(..).for_each(|entry| survey.list(entry, last.is_none()));
                    if last.is_none() {
                        last = Some(manifest.sequence);
                        survey.adopt(manifest, end);
                    }
                }
                Find::Segment(entry, own) if survey.admit(&own) => survey.list(entry, last.is_none()),
                _ => {}
            }
        }
        survey.judge(front, map, last);
        Ok(survey)
    }

    /// Whether rows of `schema` belong to this file. A manifest from before the first row leaves the kind of ids open.
    fn admit(&mut self, schema: &Schema) -> bool {
        let agrees = schema.clash_with(&self.schema).is_none();
        self.schema.ids = self.schema.ids.or(schema.ids.filter(|_| agrees));
        self.schema.dim = if agrees { self.schema.dim.max(schema.dim) } else { self.schema.dim };
        agrees
    }

    fn adopt(&mut self, manifest: Manifest, end: usize) {
        self.schema = Schema { ids: self.schema.ids, dim: self.schema.dim, ..manifest.schema };
        self.hasher = manifest.hasher;
        (self.highest_id, self.fields, self.tuning) = (manifest.highest_id, manifest.fields, manifest.tuning);
        (self.metadata, self.manifest_end) = (manifest.metadata, end);
        if self.tuning.take_if(|tuning| tuning.fault().is_some()).is_some() {
            self.notes.push("the tuning is damaged, and was left out".into());
        }
    }

    fn list(&mut self, entry: SegmentEntry, is_current: bool) {
        match self.listings.range_mut(..entry.range.end).next_back() {
            Some((_, known)) if known.entry.is_same_segment(&entry) && known.entry.rows == entry.rows => {
                let newer = known.earlier_deletes.last().unwrap_or(&known.entry.deletes);
                if *newer != entry.deletes && known.earlier_deletes.len() < MOST_EARLIER_DELETES {
                    known.earlier_deletes.push(entry.deletes);
                }
            }
            Some((_, known))
                if known.entry.range.end > entry.range.start
                    || known.entry.range.start == entry.range.start => {}
            _ => {
                _ = self
                    .listings
                    .insert(entry.range.start, Listing { entry, earlier_deletes: Vec::new(), is_current })
            }
        }
    }

    /// Decides how far the state can be trusted. `last` is the sequence number of the newest manifest found.
    fn judge(&mut self, front: &Front, map: &Mapping, last: Option<u64>) {
        let (sequence, end) = (last.unwrap_or(0), self.manifest_end);
        let tail_bytes = front.file_bytes - map.len() as u64;
        let is_cut_off = front.commit.is_some() && front.end().is_none();
        if end == map.len() && !is_cut_off {
            self.is_latest = true;
            if front.commit.is_none() {
                self.notes.push(format!(
                    "no slot is valid, so commit {sequence}, with which the file ends, was taken as the last"
                ));
            } else if tail_bytes > 0 && front.preamble.slots[0].is_none() {
                self.notes.push(format!(
                    "the {tail_bytes} bytes after commit {sequence} were left out as uncommitted, though the \
                     invalid slot A may have named a commit in them"
                ));
            }
            return;
        }
        // Commit 1 deletes nothing.
        self.is_latest = front.commit.is_some_and(|commit| commit.sequence == 1);
        self.notes.push(match last {
            Some(_) => format!(
                "the manifests after commit {sequence} are lost, with their deletes; the metadata and any tuning are \
                 those of commit {sequence}, and higher ids may have been used"
            ),
            None => {
                "no manifest is left: any deletes, metadata, tuning and fields without a value are lost, and \
                 higher ids may have been used"
                    .into()
            }
        });
        if is_cut_off {
            let bytes = map.len();
            self.notes.push(format!(
                "the file is cut off after {bytes} bytes; any rows beyond are lost, and not counted"
            ));
        }
        let bytes = self.unexplained_bytes(map, end..search_end(front, map));
        if bytes > 0 {
            self.notes.push(format!(
                "{bytes} bytes from offset {end} on belong to no segment that can be read; any rows in them \
                 are lost, and not counted"
            ));
        }
    }

    /// The bytes in `range` that are neither a known segment nor what could be padding.
    fn unexplained_bytes(&self, file: &[u8], range: Range<usize>) -> usize {
        let known = self.listings.range(range.start..).map(|(_, listing)| &listing.entry.range);
        let starts = std::iter::once(range.start).chain(known.clone().map(|segment| segment.end));
        let ends = known.map(|segment| segment.start).chain([range.end]);
        let gaps = starts.zip(ends).filter_map(|(start, end)| file.get(start..end));
        gaps.filter(|gap| gap.len() >= BLOCK_BYTES || gap.iter().any(|&byte| byte != 0))
            .map(<[u8]>::len)
            .sum()
    }
}

/// A slot says where a lost manifest starts, which keeps the search out of its metadata.
fn search_end(front: &Front, map: &Mapping) -> usize {
    front.commit.map_or(u64::MAX, |commit| commit.manifest_offset.get()).min(map.len() as u64) as usize
}

/// The trail as far as the next manifest, without the segments of an embedded index.
fn up_to_a_manifest(trail: &mut Trail) -> Vec<Find> {
    let mut finds = Vec::new();
    for find in trail {
        match find {
            Find::Segment(..) => finds.push(find),
            Find::Embedded(range) => {
                while finds
                    .pop_if(|find| matches!(find, Find::Segment(entry, _) if entry.range.end <= range.end))
                    .is_some()
                {}
            }
            Find::Manifest(..) => {
                finds.push(find);
                break;
            }
        }
    }
    finds
}

/// Adds the segments that have lost their ends. Each can only follow a manifest or another segment.
fn with_outlined(mut finds: Vec<Find>, file: &[u8]) -> Vec<Find> {
    let manifest = finds.pop_if(|find| matches!(find, Find::Manifest(..)));
    let ends = finds.iter().chain(&manifest).filter_map(|find| match find {
        Find::Manifest(_, end) => Some(*end),
        Find::Segment(entry, _) => Some(entry.range.end),
        Find::Embedded(_) => None,
    });
    let outlined = ends.chain(manifest.is_none().then_some(PREAMBLE_BYTES)).filter_map(|end| {
        let padding = file.get(end..)?.iter().position(|&byte| byte != 0)?;
        let (entry, outline) = Descriptor::outline_at(file, end + padding)?;
        Some(Find::Segment(entry, outline.schema))
    });
    let outlined: Vec<_> = outlined.collect();
    finds.into_iter().chain(outlined).chain(manifest).collect()
}

/// That of the manifest, or else of the largest segment.
fn most_likely_schema(finds: &[Find]) -> Option<Schema> {
    let weighed = finds.iter().filter_map(|find| match find {
        Find::Manifest(manifest, _) => Some((usize::MAX, manifest.schema)),
        Find::Segment(entry, schema) => Some((entry.range.len(), *schema)),
        Find::Embedded(_) => None,
    });
    weighed.max_by_key(|(weight, _)| *weight).map(|(_, schema)| schema)
}
