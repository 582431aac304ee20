//! An inverted index of the newest documents' terms, which finds the nearest of them exactly.

use crate::kernels::Entry;
use foldhash::fast::RandomState;
use std::collections::hash_map::Entry::Occupied;
use std::collections::{HashMap, VecDeque};

#[derive(Default)]
pub(super) struct Recent {
    /// For each term, the serial number and the weight of each document that has it, oldest first.
    /// The terms come from outside, so the map's hash has a random seed.
    lists: HashMap<u32, VecDeque<(u32, f32)>, RandomState>,
    /// Serial numbers wrap around.
    oldest: u32,
    len: usize,
    products: Vec<f32>,
}

impl Recent {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, row: &[Entry]) {
        let serial = self.oldest.wrapping_add(self.len as u32);
        row.iter()
            .for_each(|entry| self.lists.entry(entry.index).or_default().push_back((serial, entry.value)));
        self.len += 1;
    }

    /// `row` is that of the oldest document.
    pub fn forget_oldest(&mut self, row: &[Entry]) {
        for entry in row {
            let Occupied(mut place) = self.lists.entry(entry.index) else { continue };
            let list = place.get_mut();
            list.pop_front();
            if list.is_empty() {
                place.remove();
            } else if list.capacity() > 8 * list.len() {
                list.shrink_to(2 * list.len());
            }
        }
        (self.oldest, self.len) = (self.oldest.wrapping_add(1), self.len - 1);
    }

    /// The age of the document that has the largest product with `row`, if any shares a term with it.
    pub fn nearest(&mut self, row: &[Entry]) -> Option<usize> {
        self.products.clear();
        self.products.resize(self.len, 0.0);
        let (products, oldest) = (&mut self.products[..], self.oldest);
        for &Entry { index, value } in row {
            let list = self.lists.get(&index).into_iter().flatten();
            list.for_each(|&(serial, weight)| {
                products[serial.wrapping_sub(oldest) as usize] += value * weight
            });
        }
        // No product is negative, so their bits order as they do.
        let largest = self.products.iter().fold(0, |largest, product| largest.max(product.to_bits() as i32));
        let place = self.products.iter().position(|product| product.to_bits() as i32 == largest);
        place.filter(|_| largest > 0).map(|place| self.len - 1 - place)
    }
}
