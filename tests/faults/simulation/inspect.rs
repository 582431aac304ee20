//! What must hold for a file after a failure or a power cut.

use super::disk::{Image, listing, restore};
use super::model::{DIM, Model};
use super::step::{Batch, Edit, Site, Step};
use super::{Checked, FILE_NAME, Tally, ensure};
use annfile::{Disk, IdKind, Index, Operation, Thresholds, Vectors, Writer};
use std::path::Path;
use std::sync::Arc;

const SLOTS: [usize; 2] = [4096, 8192];

/// What a path holds: an index, or no file.
pub type State = Option<Arc<Model>>;

/// The one of `allowed` that the file at `path` is in.
pub fn find_state(path: &Path, allowed: &[State]) -> Checked<State> {
    if !path.exists() {
        ensure!(allowed.contains(&None), "the file is gone");
        return Ok(None);
    }
    let (index, mut alike) = (Index::open(path)?, Vec::new());
    for model in allowed.iter().flatten() {
        alike.extend(model.matches(&index)?.then_some(model));
    }
    // With text ids, the next one is only the model's own affair.
    if alike.iter().any(|model| model.id_kind == IdKind::Number && model.next_id != alike[0].next_id) {
        let next_id = next_id(path)?;
        alike.retain(|model| model.next_id == next_id);
    }
    ensure!(!alike.is_empty(), "the file, with {} rows, is none of {allowed:?}", index.len());
    Ok(Some(alike[0].clone()))
}

/// Only a transaction tells, and this one must not mend the file.
fn next_id(path: &Path) -> Checked<u64> {
    struct Idle;
    impl Disk for Idle {
        fn perform(&self, _: Operation) -> std::io::Result<()> {
            Ok(())
        }
    }
    Ok(Writer::new(path).disk(Arc::new(Idle)).begin()?.add(Vectors::new(&[0f32; DIM], DIM)?)?.start)
}

/// fsck finds nothing but a slot that really is torn. Tells whether one is.
pub fn check_sound(path: &Path) -> Checked<bool> {
    let report = annfile::fsck(path)?;
    if report.is_ok() {
        return Ok(false);
    }
    let file = std::fs::read(path)?;
    let is_torn =
        |&slot: &usize| crc32fast::hash(&file[slot..][..24]).to_le_bytes() != file[slot + 24..][..4];
    let torn = SLOTS.into_iter().find(is_torn).map_or(0..0, |slot| slot as u64..slot as u64 + 28);
    ensure!(report.problems.iter().all(|problem| torn.contains(&problem.offset)), "{:?}", report.problems);
    Ok(true)
}

pub fn check_no_leftovers(folder: &Path) -> Checked {
    let names = listing(folder);
    ensure!(names.keys().all(|name| name == Path::new(FILE_NAME)), "the folder holds {:?}", names.keys());
    Ok(())
}

/// Restores `image` in `folder`. It must be in an `allowed` state, which is returned, pass fsck and take a commit.
pub fn check_image(folder: &Path, image: &Image, allowed: &[State], tally: &mut Tally) -> Checked<State> {
    restore(folder, image);
    let site = Site::unsynced(&folder.join(FILE_NAME));
    let state = find_state(&site.path, allowed)?;
    let is_torn = state.is_some() && check_sound(&site.path)?;
    tally.count("crash points", true);
    tally.count("torn slots", is_torn);
    tally.count("leftovers", image.len() > usize::from(state.is_some()));
    // With a torn slot, salvage may rightly go on to the commit that the slot was about to name.
    if let Some(model) = state.as_ref().filter(|_| !is_torn && tally.get("crash points").is_multiple_of(16)) {
        check_salvage(&site.path, model)?;
        tally.count("salvaged images", true);
    }

    let (id, id_kind) = state.as_ref().map_or((0, IdKind::Number), |model| (model.next_id, model.id_kind));
    let batch = Batch { ids: vec![id], id_kind, stamps: vec![7] };
    let step = match state {
        Some(_) => Step::Commit { edits: vec![Edit::Add(batch)], defer_upkeep: true },
        None => Step::Build(batch),
    };
    step.run(&site, &site.writer())?;
    ensure!(
        step.outcome(state.as_deref()).matches(&Index::open(&site.path)?)?,
        "a further commit goes wrong"
    );
    ensure!(!(is_torn && check_sound(&site.path)?), "a further commit leaves a slot torn");
    check_no_leftovers(folder).map(|()| state)
}

/// What a crash leaves is no damage, so salvage must lose nothing and bring nothing back.
fn check_salvage(path: &Path, model: &Model) -> Checked {
    let site = Site { thresholds: Thresholds::default(), ..Site::unsynced(&path.with_extension("saved")) };
    let saved = site.writer().salvage(path)?;
    ensure!(model.matches(&saved.index)?, "salvage gives {} rows for {model:?}", saved.index.len());
    let is_whole = saved.lost_ids.is_empty() && saved.doubtful_ids.is_empty() && saved.lost_unnamed_rows == 0;
    ensure!(is_whole, "salvage reports losses: {:?}", saved.notes);
    Ok(std::fs::remove_file(site.path)?)
}
