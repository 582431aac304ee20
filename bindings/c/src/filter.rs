//! Conditions on rows.

use crate::arguments::{cleared, each, into_handle, offer, required, slice, string};
use crate::index::annfile_index;
use crate::status::{annfile_status, guard, release};
use crate::values::annfile_value;
use annfile::{Filter, Restriction, Selection};
use std::ffi::c_char;
use std::mem::MaybeUninit;

/// A condition on a row's fields and id.
pub struct annfile_filter {
    pub filter: Filter,
    prepared: Option<Selection>,
}

impl annfile_filter {
    pub fn restriction(&self) -> Restriction<'_> {
        self.prepared.as_ref().map_or(Restriction::Filter(&self.filter), Restriction::Selection)
    }
}

/// Reads an SQL `WHERE` clause, in which each `?` stands for the next of `parameters`.
/// Names and types are checked when it meets an index.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn annfile_filter_new(
    text: *const c_char,
    parameters: *const annfile_value,
    parameter_count: usize,
    filter: Option<&mut MaybeUninit<*mut annfile_filter>>,
) -> annfile_status {
    guard(|| {
        let filter = required(cleared(filter), "filter")?;
        // SAFETY: The header's contract.
        let (text, parameters) = unsafe {
            let parameters = slice(parameters, parameter_count, "parameters")?;
            (string(text, "text")?, each(parameters, "parameters", |value| value.read())?)
        };
        *filter =
            into_handle(annfile_filter { filter: Filter::parse_with(text, &parameters)?, prepared: None });
        Ok(())
    })
}

/// Finds the matching rows once for all searches of this commit, which the filter then keeps mapped.
/// A search of another commit applies the filter anew. The optional `matches` gets their number.
#[unsafe(no_mangle)]
pub extern "C" fn annfile_filter_prepare(
    filter: Option<&mut annfile_filter>,
    index: Option<&annfile_index>,
    matches: Option<&mut MaybeUninit<u64>>,
) -> annfile_status {
    guard(|| {
        let filter = required(filter, "filter")?;
        let selection = required(index, "index")?.index.select(&filter.filter)?;
        offer(matches, filter.prepared.insert(selection).len());
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn annfile_filter_free(filter: Option<Box<annfile_filter>>) {
    release(filter);
}
