//! A hash table in scratch space over the places of an array that only grows.

use super::{Buffer, Scratch};
use crate::error::Result;
use std::hash::{BuildHasher, Hash, RandomState};

/// It takes in new places only when it is asked something, so an array that is never searched costs nothing.
#[derive(Default)]
pub(crate) struct Lookup {
    /// By open addressing, one more than the last place of each key among the first `tabled`.
    slots: Option<Buffer<u32>>,
    tabled: usize,
    hasher: RandomState,
}

impl Lookup {
    /// The last of the first `len` places whose key is `key`.
    pub fn find<K: Hash + Eq>(
        &mut self,
        key: K,
        len: usize,
        key_at: impl Fn(usize) -> K,
        scratch: &Scratch,
    ) -> Result<Option<usize>> {
        let slots = match &mut self.slots {
            Some(slots) if slots.len() > 2 * len => &mut slots[..],
            small => {
                (*small, self.tabled) = (None, 0);
                small.insert(scratch.buffer(4 * len + 64)?)
            }
        };
        let slot_of = |slots: &[u32], key: K| {
            let mut probes = (self.hasher.hash_one(&key) as usize % slots.len()..slots.len()).chain(0..);
            probes
                .find(|&slot| slots[slot] == 0 || key_at(slots[slot] as usize - 1) == key)
                .expect("half of the slots are free")
        };
        for place in self.tabled..len {
            slots[slot_of(slots, key_at(place))] = place as u32 + 1;
        }
        self.tabled = len;
        Ok((slots[slot_of(slots, key)] as usize).checked_sub(1))
    }
}
