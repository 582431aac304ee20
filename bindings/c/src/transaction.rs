//! Changing a file.

use crate::arguments::{cleared, into_handle, offer, required};
use crate::build::{annfile_limits, limited};
use crate::filter::annfile_filter;
use crate::ids::annfile_ids;
use crate::index::annfile_index;
use crate::rows::{Rows, annfile_rows};
use crate::status::{Result, Unfinished, annfile_status, guard, release};
use annfile::{Transaction, Writer};
use std::mem::MaybeUninit;

/// Changes that take effect together or not at all. It holds the file's write lock.
/// A call that is refused for its content changes nothing, and the transaction can go on.
pub struct annfile_transaction {
    changes: Unfinished<Transaction>,
}

fn writer(index: Option<&annfile_index>, limits: Option<&annfile_limits>) -> Result<Writer> {
    Ok(limited!(required(index, "index")?.writer(), limits.copied().unwrap_or_default()))
}

fn change<R>(
    transaction: Option<&mut annfile_transaction>,
    change: impl FnOnce(&mut Transaction) -> annfile::Result<R>,
) -> Result<R> {
    required(transaction, "transaction")?.changes.change(change)
}

/// Locks the index's file, and starts a transaction on its newest commit. `limits` is optional.
#[unsafe(no_mangle)]
pub extern "C" fn annfile_begin(
    index: Option<&annfile_index>,
    limits: Option<&annfile_limits>,
    transaction: Option<&mut MaybeUninit<*mut annfile_transaction>>,
) -> annfile_status {
    guard(|| {
        let transaction = required(cleared(transaction), "transaction")?;
        let changes = Unfinished::new(writer(index, limits)?.begin()?);
        *transaction = into_handle(annfile_transaction { changes });
        Ok(())
    })
}

/// Adds rows, whose ids must be new. If they have none, the optional `first_id` gets that of the first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn annfile_add(
    transaction: Option<&mut annfile_transaction>,
    rows: Option<&annfile_rows>,
    first_id: Option<&mut MaybeUninit<u64>>,
) -> annfile_status {
    guard(|| {
        // SAFETY: The header's contract.
        let rows = unsafe { Rows::read(rows) }?;
        change(transaction, |changes| match &rows.ids {
            Some(ids) => changes.add_with_ids(rows.batch(), ids),
            None => changes.add(rows.batch()).map(|ids| offer(first_id, ids.start)),
        })
    })
}

/// Adds rows in place of any that have their ids, with none of their old fields.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn annfile_upsert(
    transaction: Option<&mut annfile_transaction>,
    rows: Option<&annfile_rows>,
) -> annfile_status {
    guard(|| {
        // SAFETY: The header's contract.
        let rows = unsafe { Rows::read(rows) }?;
        let ids = required(rows.ids.as_deref().or((rows.vectors.rows() == 0).then_some(&[])), "ids")?;
        change(transaction, |changes| changes.upsert(rows.batch(), ids))
    })
}

/// Deletes the rows that have `count` ids. The optional `deleted` gets the number of those that were there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn annfile_delete(
    transaction: Option<&mut annfile_transaction>,
    ids: annfile_ids,
    count: usize,
    deleted: Option<&mut MaybeUninit<u64>>,
) -> annfile_status {
    guard(|| {
        // SAFETY: The header's contract.
        let ids = required(unsafe { ids.read(count) }?.or((count == 0).then(Vec::new)), "ids")?;
        let missing = change(transaction, |changes| changes.delete(&ids))?;
        offer(deleted, (count - missing.len()) as u64);
        Ok(())
    })
}

/// Deletes the rows that match `filter`. The optional `deleted` gets their number.
#[unsafe(no_mangle)]
pub extern "C" fn annfile_delete_where(
    transaction: Option<&mut annfile_transaction>,
    filter: Option<&annfile_filter>,
    deleted: Option<&mut MaybeUninit<u64>>,
) -> annfile_status {
    guard(|| {
        let filter = &required(filter, "filter")?.filter;
        change(transaction, |changes| changes.delete_where(filter)).map(|rows| offer(deleted, rows))
    })
}

/// Makes the changes durable, and frees the transaction even if that fails. An index sees them once refreshed.
///
/// After a commit, the optional `upkeep` tells how the merging of segments went, with a message if it failed.
/// That loses nothing, and the next commit tries again.
#[unsafe(no_mangle)]
pub extern "C" fn annfile_commit(
    transaction: Option<Box<annfile_transaction>>,
    upkeep: Option<&mut MaybeUninit<annfile_status>>,
) -> annfile_status {
    guard(|| {
        let committed = required(transaction, "transaction")?.changes.take()?.commit()?;
        offer(upkeep, guard(|| Ok(committed.upkeep?)));
        Ok(())
    })
}

/// Frees the transaction, and leaves the file as it was.
#[unsafe(no_mangle)]
pub extern "C" fn annfile_rollback(transaction: Option<Box<annfile_transaction>>) {
    release(transaction);
}

/// Replaces the index's file, in one step, with one as small and as fast as a fresh build.
/// An index moves to that once refreshed. `limits` is optional.
#[unsafe(no_mangle)]
pub extern "C" fn annfile_compact(
    index: Option<&annfile_index>,
    limits: Option<&annfile_limits>,
) -> annfile_status {
    guard(|| Ok(writer(index, limits)?.compact().map(drop)?))
}
