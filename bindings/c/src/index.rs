//! Opening an index, describing it and reading single rows.

use crate::arguments::{self, cleared, into_handle, offer, required};
use crate::ids::{annfile_id, annfile_text};
use crate::owned::{hand_out, take_back};
use crate::rows::{annfile_element, element_code};
use crate::status::{Failure, annfile_status, guard, release};
use crate::values::{
    ANNFILE_INTEGER, ANNFILE_NULL, ANNFILE_TEXT, annfile_type, annfile_value, type_code, values_of,
};
use annfile::{AsId, Field, IdKind, Index, Writer};
use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::sync::OnceLock;

/// An open file, as it was at one commit.
pub struct annfile_index {
    pub index: Index,
    /// It is kept from the first write on, since it remembers what it has verified.
    writer: OnceLock<Writer>,
}

/// A field of an index.
#[repr(C)]
pub struct annfile_field {
    pub name: annfile_text,
    pub r#type: annfile_type,
}

/// What an index holds.
#[repr(C)]
pub struct annfile_info {
    /// Without deleted ones.
    pub rows: u64,
    pub dim: usize,
    pub metric: *const c_char,
    pub element: annfile_element,
    /// ANNFILE_INTEGER or ANNFILE_TEXT, or ANNFILE_NULL before the first row.
    pub id_type: annfile_type,
    /// In the order of the values in each row and hit. Commits add fields only at the end.
    pub fields: *const annfile_field,
    pub field_count: usize,
    pub file_bytes: u64,
    /// What `annfile_compact` would free.
    pub reclaimable_bytes: u64,
}

/// One row of an index.
#[repr(C)]
pub struct annfile_row {
    pub id: annfile_id,
    /// A float holds the values of every element type exactly.
    pub vector: *const f32,
    /// For a sparse row, the index of each value. Otherwise NULL.
    pub indices: *const u32,
    pub value_count: usize,
    pub fields: *const annfile_value,
    pub field_count: usize,
}

impl annfile_index {
    pub fn handle(index: Index) -> *mut annfile_index {
        into_handle(annfile_index { index, writer: OnceLock::new() })
    }

    pub fn writer(&self) -> Writer {
        self.writer.get_or_init(|| self.index.writer()).clone()
    }
}

/// Maps the file at `path`. That takes no lock, and the same short time at any size.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn annfile_open(
    path: *const c_char,
    index: Option<&mut MaybeUninit<*mut annfile_index>>,
) -> annfile_status {
    guard(|| {
        let index = required(cleared(index), "index")?;
        // SAFETY: The header's contract.
        *index = annfile_index::handle(Index::open(unsafe { arguments::path(path) }?)?);
        Ok(())
    })
}

/// Makes another handle on the same commit, which can be refreshed while threads search the first.
#[unsafe(no_mangle)]
pub extern "C" fn annfile_clone(
    index: Option<&annfile_index>,
    clone: Option<&mut MaybeUninit<*mut annfile_index>>,
) -> annfile_status {
    guard(|| {
        let clone = required(cleared(clone), "clone")?;
        *clone = annfile_index::handle(required(index, "index")?.index.clone());
        Ok(())
    })
}

/// Moves on to the file's newest commit. The optional `changed` tells whether that is another.
#[unsafe(no_mangle)]
pub extern "C" fn annfile_refresh(
    index: Option<&mut annfile_index>,
    changed: Option<&mut MaybeUninit<bool>>,
) -> annfile_status {
    guard(|| {
        offer(changed, required(index, "index")?.index.refresh()?);
        Ok(())
    })
}

/// Frees the handle. Results, filters and transactions that came from it stay valid.
#[unsafe(no_mangle)]
pub extern "C" fn annfile_close(index: Option<Box<annfile_index>>) {
    release(index);
}

/// Tells what the index holds.
#[unsafe(no_mangle)]
pub extern "C" fn annfile_describe(
    index: Option<&annfile_index>,
    info: Option<&mut MaybeUninit<*mut annfile_info>>,
) -> annfile_status {
    guard(|| {
        let (info, index) = (required(cleared(info), "info")?, &required(index, "index")?.index);
        let sizes = index.info()?;
        *info = hand_out(|arena| {
            let describe = |field: &Field| annfile_field {
                name: annfile_text::new(field.name(), arena),
                r#type: type_code(field.field_type()),
            };
            let fields = index.fields().iter().map(describe).collect();
            Ok(annfile_info {
                rows: index.len(),
                dim: index.dim(),
                metric: arena.string(&index.metric().to_string()),
                element: element_code(index.element()),
                id_type: match index.id_kind() {
                    Some(IdKind::Number) => ANNFILE_INTEGER,
                    Some(IdKind::Text) => ANNFILE_TEXT,
                    None => ANNFILE_NULL,
                },
                fields: arena.array(fields),
                field_count: index.fields().len(),
                file_bytes: sizes.file_bytes,
                reclaimable_bytes: sizes.reclaimable_bytes,
            })
        })?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn annfile_info_free(info: *mut annfile_info) {
    // SAFETY: The header's contract.
    unsafe { take_back(info) }
}

/// Reads the row that has `id`, or returns ANNFILE_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn annfile_get(
    index: Option<&annfile_index>,
    id: annfile_id,
    row: Option<&mut MaybeUninit<*mut annfile_row>>,
) -> annfile_status {
    guard(|| {
        let (row, index) = (required(cleared(row), "row")?, &required(index, "index")?.index);
        // SAFETY: The header's contract.
        let id = unsafe { id.read() }?;
        let found = index.get(id)?.ok_or_else(|| Failure {
            status: annfile_status::ANNFILE_NOT_FOUND,
            message: format!("id {id:#} is not in the index"),
        })?;
        *row = hand_out(|arena| {
            Ok(annfile_row {
                id: annfile_id::new(found.id.as_id(), arena),
                value_count: found.vector.len(),
                vector: arena.array(found.vector),
                indices: arena.array(found.indices.unwrap_or_default()),
                fields: values_of(&found.fields, arena),
                field_count: index.fields().len(),
            })
        })?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn annfile_row_free(row: *mut annfile_row) {
    // SAFETY: The header's contract.
    unsafe { take_back(row) }
}
