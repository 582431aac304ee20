//! Random calls of the library, each planned on the model before it is made.

use super::dice::Dice;
use super::disk::without_syncs;
use super::model::{DIM, LARGE_STAMP, Model, Stamp, columns, score, values};
use super::naming::ids_of;
use annfile::{
    Builder, Committed, Disk, Element, Error, Graph, Id, IdKind, Index, Method, Projection, Result,
    Thresholds, Transaction, Vectors, Writer, field,
};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// A file with more rows than this mostly gets deletes, which keeps it small.
const CROWDED_ROWS: usize = 400;

/// With these, 64 rows get codes, buckets and a graph, and a search walks the graph of a full segment.
pub fn low_thresholds() -> Thresholds {
    Thresholds {
        least_indexed_rows: 0,
        least_indexed_bytes: 0,
        most_segment_rows: 170,
        spare_bytes: 0,
        ..Thresholds::default()
    }
}

/// What a build makes of the model's rows.
#[derive(Clone, Copy)]
pub enum Form {
    Default,
    /// With a hash function, codes and a kNN graph.
    Hashed,
    Sparse,
}

/// Where and how a file is written.
#[derive(Clone)]
pub struct Site {
    pub path: PathBuf,
    pub thresholds: Thresholds,
    pub form: Form,
    /// The system's, if there is none.
    pub disk: Option<Arc<dyn Disk>>,
}

impl Site {
    /// For a file that need not be durable.
    pub fn unsynced(path: &Path) -> Site {
        Site {
            path: path.to_owned(),
            thresholds: low_thresholds(),
            form: Form::Default,
            disk: Some(without_syncs()),
        }
    }

    pub fn builder(&self) -> Builder {
        let builder = Builder::new(&self.path, DIM).thresholds(self.thresholds).threads(1).memory(1 << 28);
        let builder = match self.form {
            Form::Default => builder,
            Form::Hashed => builder.method(Method {
                projection: Some(Projection::Lsh),
                graph: Some(Graph::Aknn),
                degree: Some(4),
                ..Method::default()
            }),
            Form::Sparse => builder.element(Element::Sparse),
        };
        self.disk.iter().cloned().fold(builder.overwrite(true), Builder::disk)
    }

    pub fn writer(&self) -> Writer {
        let writer = Writer::new(&self.path).thresholds(self.thresholds).threads(1).memory(1 << 28);
        self.disk.iter().cloned().fold(writer.overwrite(true).wait(Duration::ZERO), Writer::disk)
    }
}

#[derive(Clone, Debug)]
pub struct Batch {
    pub ids: Vec<u64>,
    pub id_kind: IdKind,
    pub stamps: Vec<Stamp>,
}

#[derive(Clone, Debug)]
pub enum Edit {
    /// The library must choose these ids, if they are numbers.
    Add(Batch),
    AddWithIds(Batch),
    /// One of the ids is taken, so the library must refuse them all.
    AddClashing(Batch),
    Upsert(Batch),
    Delete {
        ids: Vec<u64>,
        id_kind: IdKind,
        missing: Vec<u64>,
    },
    /// So many rows have a score below the bound.
    DeleteWhere {
        bound: f64,
        rows: usize,
    },
    SetMetadata(Vec<u8>),
}

#[derive(Clone, Debug)]
pub enum Step {
    /// Makes a new file, in place of any old one.
    Build(Batch),
    Commit {
        edits: Vec<Edit>,
        defer_upkeep: bool,
    },
    Abandon(Vec<Edit>),
    Upkeep,
    Compact,
    /// Joins the file with another that has these rows.
    Merge(Batch),
}

fn row_count(dice: &mut Dice) -> usize {
    let (least, most) = dice.pick(&[(1, 1), (1, 1), (0, 8), (0, 8), (0, 8), (8, 40), (8, 40), (60, 200)]);
    least + dice.below(most - least + 1)
}

impl Batch {
    pub fn new(ids: impl IntoIterator<Item = u64>, id_kind: IdKind, dice: &mut Dice) -> Batch {
        let (ids, bound): (Vec<u64>, _) =
            (ids.into_iter().collect(), dice.pick(&[1 << 30, LARGE_STAMP as usize, 256]));
        Batch { stamps: ids.iter().map(|_| dice.below(bound) as Stamp).collect(), ids, id_kind }
    }

    /// Rows with ids that `model` lacks, in no order. Some may be those of deleted rows.
    fn unused(count: usize, model: &Model, dice: &mut Dice) -> Batch {
        let (mut seen, bound) = (BTreeSet::new(), model.next_id as usize + 2 * count);
        let drawn = std::iter::repeat_with(|| dice.below(bound) as u64);
        let ids = drawn.filter(|id| !model.rows.contains_key(id) && seen.insert(*id)).take(count);
        Batch::new(ids.collect::<Vec<_>>(), model.id_kind, dice)
    }

    fn with<T>(&self, call: impl FnOnce(annfile::Batch, &[Id]) -> Result<T>) -> Result<T> {
        let (values, columns) = (values(&self.stamps), columns(&self.stamps));
        call(Vectors::new(&values, DIM)?.with_fields(&columns), &ids_of(self.id_kind, &self.ids))
    }

    pub fn build(&self, site: &Site) -> Result<Index> {
        if self.ids.is_empty() {
            return site.builder().create();
        }
        let mut build = site.builder().start()?;
        self.with(|rows, ids| build.add_with_ids(rows, ids))?;
        build.finish()
    }
}

/// Ids of which most are live, and some are repeated.
fn mostly_live(count: usize, model: &Model, dice: &mut Dice) -> Vec<u64> {
    let live: Vec<u64> = model.rows.keys().copied().collect();
    let id = |_| match live.is_empty() || dice.one_in(8) {
        true => dice.below(model.next_id as usize + 3) as u64,
        false => dice.pick(&live),
    };
    (0..count).map(id).collect()
}

fn is_below(stamp: Stamp, bound: f64) -> bool {
    score(stamp).is_some_and(|score| score < bound)
}

impl Edit {
    fn plan(model: &Model, dice: &mut Dice) -> Edit {
        let (kind, count) = (dice.below(16), row_count(dice));
        match kind {
            _ if model.rows.len() > CROWDED_ROWS => Edit::delete(mostly_live(200, model, dice), model),
            0..4 => Edit::Add(Batch::new((model.next_id..).take(count), model.id_kind, dice)),
            4..6 => Edit::AddWithIds(Batch::unused(count, model, dice)),
            6..9 => Edit::Upsert(Batch::new(mostly_live(count, model, dice), model.id_kind, dice)),
            9..12 => Edit::delete(mostly_live(count, model, dice), model),
            12 => {
                let bound = dice.below(8) as f64 / 2.0;
                Edit::DeleteWhere {
                    bound,
                    rows: model.rows.values().filter(|&&stamp| is_below(stamp, bound)).count(),
                }
            }
            13 if dice.one_in(4) => Edit::delete(model.rows.keys().copied().collect(), model),
            13 if !model.rows.is_empty() => {
                let taken = model.rows.keys().copied().take(1);
                Edit::AddClashing(Batch::new((model.next_id..).take(count).chain(taken), model.id_kind, dice))
            }
            _ => Edit::SetMetadata(dice.bytes(30 * count)),
        }
    }

    pub fn delete(ids: Vec<u64>, model: &Model) -> Edit {
        let mut seen = BTreeSet::new();
        let missing = ids.iter().copied().filter(|id| !(model.rows.contains_key(id) && seen.insert(*id)));
        Edit::Delete { missing: missing.collect(), ids, id_kind: model.id_kind }
    }

    fn apply(&self, model: &mut Model) {
        match self {
            Edit::Add(batch) | Edit::AddWithIds(batch) | Edit::Upsert(batch) => {
                model.insert(&batch.ids, &batch.stamps)
            }
            Edit::AddClashing(_) => {}
            Edit::Delete { ids, .. } => ids.iter().for_each(|id| _ = model.rows.remove(id)),
            Edit::DeleteWhere { bound, .. } => model.rows.retain(|_, stamp| !is_below(*stamp, *bound)),
            Edit::SetMetadata(metadata) => model.metadata.clone_from(metadata),
        }
    }

    fn run(&self, transaction: &mut Transaction) -> Result<()> {
        match self {
            Edit::Add(batch) if batch.id_kind == IdKind::Number => {
                let given = batch.with(|rows, _| transaction.add(rows))?;
                assert_eq!(given.collect::<Vec<_>>(), batch.ids, "the ids of added rows");
            }
            Edit::Add(batch) | Edit::AddWithIds(batch) => {
                batch.with(|rows, ids| transaction.add_with_ids(rows, ids))?
            }
            Edit::AddClashing(batch) => {
                let refused = batch.with(|rows, ids| transaction.add_with_ids(rows, ids));
                assert!(
                    matches!(refused, Err(Error::IdExists { .. } | Error::RepeatedId { .. })),
                    "{refused:?}"
                );
            }
            Edit::Upsert(batch) => batch.with(|rows, ids| transaction.upsert(rows, ids))?,
            Edit::Delete { ids, id_kind, missing } => assert_eq!(
                transaction.delete(&ids_of(*id_kind, ids))?,
                ids_of(*id_kind, missing),
                "missing ids"
            ),
            Edit::DeleteWhere { bound, rows } => match transaction.delete_where(&field("score").lt(*bound)) {
                // No row has brought the field yet.
                Err(Error::Filter { .. }) if *rows == 0 => {}
                deleted => assert_eq!(deleted?, *rows as u64, "deleted rows"),
            },
            Edit::SetMetadata(metadata) => transaction.set_metadata(metadata)?,
        }
        Ok(())
    }
}

/// What a step returned.
pub struct Done {
    pub index: Index,
    pub upkeep: Result<()>,
}

impl Step {
    /// `model` is none while there is no file.
    pub fn plan(model: Option<&Model>, dice: &mut Dice) -> Step {
        let (kind, Some(model)) = (dice.below(32), model) else { return Step::plan_build(dice) };
        let mut edits = || {
            let (mut model, count) = (model.clone(), dice.pick(&[1, 1, 2, 4]));
            let edit = |_| {
                let edit = Edit::plan(&model, dice);
                edit.apply(&mut model);
                edit
            };
            (0..count).map(edit).collect()
        };
        match kind {
            0..24 => Step::Commit { edits: edits(), defer_upkeep: kind >= 16 },
            24..26 => Step::Abandon(edits()),
            26..28 => Step::Upkeep,
            28 => Step::Compact,
            29 => Step::Merge(Batch::unused(row_count(dice), model, dice)),
            _ => Step::plan_build(dice),
        }
    }

    pub fn plan_build(dice: &mut Dice) -> Step {
        let count = dice.pick(&[0, 5, 30, 70, 180]);
        Step::Build(Batch::unused(count, &Model::new(dice.pick(&[IdKind::Number, IdKind::Text])), dice))
    }

    pub fn name(&self) -> &'static str {
        match self {
            Step::Build(_) => "build",
            Step::Commit { .. } => "commit",
            Step::Abandon(_) => "abandon",
            Step::Upkeep => "upkeep",
            Step::Compact => "compact",
            Step::Merge(_) => "merge",
        }
    }

    /// Whether its success promises that the state is durable.
    pub fn acknowledges(&self) -> bool {
        !matches!(self, Step::Abandon(_) | Step::Upkeep)
    }

    /// The state after the step.
    pub fn outcome(&self, before: Option<&Model>) -> Model {
        let mut model = match self {
            Step::Build(batch) => Model::new(batch.id_kind),
            _ => before.expect("only a build needs no file").clone(),
        };
        match self {
            Step::Build(batch) | Step::Merge(batch) => model.insert(&batch.ids, &batch.stamps),
            Step::Commit { edits, .. } => edits.iter().for_each(|edit| edit.apply(&mut model)),
            Step::Abandon(_) | Step::Upkeep | Step::Compact => {}
        }
        model
    }

    /// `writer` is one of `site`.
    pub fn run(&self, site: &Site, writer: &Writer) -> Result<Done> {
        let edited = |writer: &Writer, edits: &[Edit]| {
            let mut transaction = writer.begin()?;
            edits.iter().try_for_each(|edit| edit.run(&mut transaction)).map(|()| transaction)
        };
        let index = match self {
            Step::Build(batch) => batch.build(site)?,
            Step::Commit { edits, defer_upkeep } => {
                let transaction = edited(&writer.clone().defer_upkeep(*defer_upkeep), edits)?;
                let Committed { index, upkeep, .. } = transaction.commit()?;
                return Ok(Done { index, upkeep });
            }
            Step::Abandon(edits) => edited(writer, edits)?.before().clone(),
            Step::Upkeep => writer.upkeep()?,
            Step::Compact => writer.compact()?,
            Step::Merge(batch) => {
                let folder = super::temporary_folder();
                let other = Site { form: site.form, ..Site::unsynced(&folder.path().join("other.ann")) };
                batch.build(&other)?;
                writer.merge(&[&site.path, &other.path])?
            }
        };
        Ok(Done { index, upkeep: Ok(()) })
    }
}
