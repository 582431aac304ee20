//! Merging groups of segments into new ones, within their file or into another.

use super::admission::{Existing, admit_fields};
use super::draft::Draft;
use super::plan::{Load, Planner};
use super::rows::IdOrder;
use super::settings::Settings;
use super::{Index, Member, Snapshot};
use crate::error::{During, Error, ErrorKind, Result};
use crate::fields::Field;
use crate::format::{FORMAT_VERSION, Schema, SectionKind};
use crate::job::Stage;
use crate::kernels::Encoding;
use crate::segment::{Segment, Structure};
use crate::storage::{Appender, NewFile, PIECE_BYTES, Place};

/// A segment, and the index that it is in.
type Source<'a> = (&'a Index, &'a Member);

pub(super) struct Rewrite<'a> {
    settings: &'a Settings,
    /// The highest of all sources.
    sequence: u64,
    highest_id: Option<u64>,
    /// That of the first source, widened to take the others.
    schema: Schema,
    /// Those of all sources.
    fields: Vec<Field>,
    structure: Structure,
    kept: Vec<Source<'a>>,
    groups: Vec<Vec<Source<'a>>>,
}

impl<'a> Rewrite<'a> {
    /// Merges each of `groups`, which name members of `index` in ascending order.
    pub fn of_groups(settings: &'a Settings, index: &'a Index, groups: &[Vec<usize>]) -> Result<Self> {
        let members = &index.0.members;
        let kept =
            (0..members.len()).filter(|place| !groups.iter().any(|group| group.binary_search(place).is_ok()));
        let sources = |places: &Vec<usize>| places.iter().map(|&place| (index, &members[place])).collect();
        Rewrite::new(
            settings,
            std::slice::from_ref(index),
            sources(&kept.collect()),
            groups.iter().map(sources).collect(),
        )
    }

    /// Merges all segments of `indexes` but those that a fresh build would not better.
    pub fn compacting(settings: &'a Settings, indexes: &'a [Index]) -> Result<Self> {
        let all = indexes.iter().flat_map(|index| index.0.members.iter().map(move |member| (index, member)));
        let (planner, is_alone) = (Planner::new(&settings.thresholds, &indexes[0]), all.clone().count() == 1);
        let first = &indexes[0].0;
        let hasher_of = |snapshot: &Snapshot| {
            snapshot.coder().ok().map(|coder| coder.and_then(|coder| Some(coder.hasher.as_ref()?.to_bytes())))
        };
        let hasher = hasher_of(first);
        let is_alike = |Index(own): &&Index| {
            own.manifest.schema.method == first.manifest.schema.method
                && hasher.is_some()
                && hasher_of(own) == hasher
        };
        let alike: Vec<&Index> = indexes.iter().filter(is_alike).collect();
        // Rebuilding a segment mends damage in all that is derived from its rows.
        let (kept, merged) = all.partition(|(index, member)| {
            alike.iter().any(|other| std::ptr::eq(*other, *index))
                && planner.is_final(Load::of(member, member.deleted.rows()), is_alone)
                && member.segment.verify_all().is_ok()
        });
        Ok(Rewrite { structure: Structure::Indexed, ..Rewrite::new(settings, indexes, kept, vec![merged])? })
    }

    fn new(
        settings: &'a Settings,
        indexes: &[Index],
        kept: Vec<Source<'a>>,
        groups: Vec<Vec<Source<'a>>>,
    ) -> Result<Self> {
        let highest_id = indexes.iter().filter_map(|index| index.0.manifest.highest_id).max();
        let sequence = indexes.iter().map(|index| index.0.manifest.sequence).max().unwrap_or(0);
        let (ids, fields) = (indexes.iter().find_map(Index::id_kind), joined_fields(indexes)?);
        let dim = indexes.iter().map(|index| index.0.manifest.schema.dim).max().unwrap_or(1);
        let rewrite = Rewrite {
            settings,
            sequence,
            highest_id,
            schema: Schema { ids, dim, ..indexes[0].0.manifest.schema },
            fields,
            structure: Structure::Interim,
            kept,
            groups,
        };
        settings.check_budget(rewrite.most_rows(), &rewrite.schema)?;
        Ok(rewrite)
    }

    fn most_rows(&self) -> u64 {
        self.groups.iter().map(|group| live_rows(group) as u64).max().unwrap_or(0)
    }

    /// Fails at once where the work would fill the disk at `place`, as every commit tries again.
    pub fn check_room(&self, place: &Place, is_new_file: bool) -> Result<()> {
        let kept = self.kept.iter().filter(|_| is_new_file).map(|(_, member)| member.entry.range.len());
        let merged = self.groups.iter().flatten().map(|(_, member)| {
            let row_bytes = self.schema.encoding().row_bytes(self.schema.dim).max(member.segment.row_bytes);
            let spooled = member.entry.live_rows() * row_bytes;
            member.entry.live_bytes() + spooled
        });
        if place.folder.free_bytes().is_some_and(|free| free < kept.chain(merged).sum::<usize>() as u64) {
            return Err(std::io::Error::from(std::io::ErrorKind::StorageFull))
                .during("make room for upkeep of", &place.path);
        }
        Ok(())
    }

    /// Commits the merged segments to their own `file`, whose current commit is `index`.
    pub fn append(&self, index: &Index, file: Appender) -> Result<Index> {
        let mut draft = Draft::after(self.settings, file, &index.0, self.most_rows())?;
        draft.retain(|member| {
            self.kept
                .binary_search_by_key(&member.entry.range.start, |(_, kept)| kept.entry.range.start)
                .is_ok()
        });
        self.merge_and_commit(draft)
    }

    /// Fills `file` as the successor of `index`.
    pub fn replace(&self, index: &Index, file: NewFile) -> Result<Index> {
        let mut draft = Draft::of_new_file(self.settings, file, self.schema, self.most_rows())?;
        // A damaged hash function is trained anew where all codes are made anew.
        let coder =
            index.0.coder().or_else(|error| if self.kept.is_empty() { Ok(None) } else { Err(error) })?;
        draft.take_hasher(coder.and_then(|coder| coder.hasher.clone()));
        (draft.fields, draft.tuning) = (self.fields.clone(), index.0.manifest.tuning.clone());
        draft.metadata.clone_from(&index.0.manifest.metadata);
        (draft.sequence, draft.highest_id, draft.structure) =
            (self.sequence, self.highest_id, self.structure);
        let bytes = self.kept.iter().map(|(_, member)| member.entry.range.len()).sum();
        let stage = self.settings.watcher.stage("copying", bytes)?;
        for (index, member) in &self.kept {
            draft.copy(member, &stage).map_err(|error| error.in_file(&index.0.path))?;
        }
        self.merge_and_commit(draft)
    }

    fn merge_and_commit(&self, mut draft: Draft) -> Result<Index> {
        for group in &self.groups {
            draft.take_rows_as(encoding_for(group.iter().map(|(_, member)| &*member.segment), &draft));
            let stage = self.settings.watcher.stage("reading", live_rows(group))?;
            draft.run(live_rows(group), |draft| {
                for (index, member) in group {
                    append_live_rows(draft, member, &stage).map_err(|error| error.in_file(&index.0.path))?;
                }
                draft.flush()
            })?;
        }
        Ok(draft.commit()?.0)
    }
}

fn joined_fields(indexes: &[Index]) -> Result<Vec<Field>> {
    let (mut fields, mut earlier) = (Vec::new(), Existing::of(&[], None));
    for Index(snapshot) in indexes {
        let own = Existing::of(&snapshot.members, None);
        admit_fields(&mut fields, &earlier, &snapshot.manifest.fields, &own).map_err(
            |error| match error {
                Error::Invalid { message } => {
                    Error::invalid(format!("{}: {message}", snapshot.path.display()))
                }
                error => error.in_file(&snapshot.path),
            },
        )?;
        earlier.segments.extend(own.segments);
    }
    Ok(fields)
}

fn live_rows(group: &[Source]) -> usize {
    group.iter().map(|(_, member)| member.entry.live_rows()).sum()
}

/// The encoding that takes the rows of `segments` without rounding any of them a second time.
pub(super) fn encoding_for<'a>(mut segments: impl Iterator<Item = &'a Segment>, draft: &Draft) -> Encoding {
    let is_scaled = segments.any(|segment| segment.descriptor.encoding == Encoding::ScaledI8);
    if is_scaled { Encoding::ScaledI8 } else { draft.context().schema.encoding() }
}

/// Reads only live rows, so damage to deleted ones does not stand in the way.
fn append_live_rows(
    draft: &mut Draft,
    Member { segment, deleted, .. }: &Member,
    stage: &Stage,
) -> Result<()> {
    let (encoding, piece_rows) = (segment.descriptor.encoding, PIECE_BYTES.div_ceil(segment.row_bytes));
    let mut columns = Vec::new();
    for (place, field) in draft.fields.iter().enumerate() {
        columns.extend(segment.column(field)?.map(|column| (place, column, field.field_type)));
    }
    segment.descriptor.section(SectionKind::Fields).inspect(|fields| segment.map.announce(fields.extent()));
    for mut row in (0..segment.rows()).step_by(piece_rows) {
        let end = segment.rows().min(row + piece_rows);
        segment.map.fetch(segment.vector_range(row..end), segment.rows() > piece_rows);
        while row < end {
            let first = row;
            while row < end && !deleted.contains(row as u32)? {
                row += 1;
            }
            if row > first {
                let bytes = segment.vectors(first..row)?;
                draft.check_rows(encoding, bytes, 0).map_err(|error| match error.kind() {
                    ErrorKind::Input => segment.not_finite(first as u32),
                    _ => error,
                })?;
                draft.append(
                    encoding,
                    (bytes, segment.given_codes(first..row)?),
                    false,
                    |offset, fields| {
                        let row = (first + offset) as u32;
                        for &(place, column, field_type) in &columns {
                            fields.set(place, &column.value_of(row, field_type)?)?;
                        }
                        segment.id(row)
                    },
                )?;
                stage.advance(row - first)?;
            }
            row += 1;
        }
    }
    Ok(())
}

/// Fails unless the rows of all `indexes`, of which there is at least one, can share a file.
pub(super) fn check_mergeable(indexes: &[Index]) -> Result<()> {
    // A file that has had no row has no kind of ids to compare with.
    let first = &indexes.iter().find(|index| index.id_kind().is_some()).unwrap_or(&indexes[0]).0;
    for Index(other) in indexes {
        if other.version_to_write > FORMAT_VERSION {
            return Err(Error::too_new_to_change(other.version_to_write).in_file(&other.path));
        } else if let Some((what, [one, another])) = first.manifest.schema.clash_with(&other.manifest.schema)
        {
            let (first, other) = (first.path.display(), other.path.display());
            return Err(Error::invalid(format!("the {what} is {one} in {first}, but {another} in {other}")));
        }
    }
    let all =
        indexes.iter().flat_map(|index| index.0.members.iter().map(move |member| (&index.0.path, member)));
    let (paths, members): (Vec<_>, Vec<_>) = all.unzip();
    let (mut order, mut last) = (IdOrder::new(members), None);
    while let Some((place, found)) = order.next().map_err(|error| error.in_file(paths[order.current]))? {
        if let Some((earlier, id)) = last.replace((place, found.id)).filter(|&(_, id)| id == found.id) {
            return Err(Error::IdClash {
                id: id.into(),
                first: paths[earlier].clone(),
                second: paths[place].clone(),
            });
        }
    }
    Ok(())
}
