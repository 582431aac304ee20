//! Comparing two runs of a segment's rows with each other, each pair once.

use super::product::Product;
use super::{Nearest, Seeker};
use crate::error::Result;
use crate::kernels::Kernels;
use crate::segment::Segment;

/// Offers each pair to both its ends. The seekers are the rows that they hide, and `others` belong to the rows
/// from `first` on.
pub(crate) fn scan_pairs<'a>(
    kernels: Kernels,
    segment: &'a Segment,
    seekers: &mut [Seeker<'a>],
    (first, others): (usize, &mut [Nearest<'a>]),
) -> Result<()> {
    let (encoding, schema) = (segment.descriptor.encoding, &segment.descriptor.schema);
    let mut product =
        Product::serves(encoding, schema.metric).then(|| Product::new(kernels, schema.dim, seekers));
    let block_rows = Product::block_rows(schema.planned_dim());
    let all: Vec<u32> = (0..block_rows as u32).collect();
    for (first, others) in (first..).step_by(block_rows).zip(others.chunks_mut(block_rows)) {
        let vectors: Vec<&[u8]> =
            encoding.rows(schema.dim, segment.vectors(first..first + others.len())?).collect();
        if let Some(product) = &mut product {
            product.load(encoding, vectors.iter().copied());
            product.mirror(others.iter().map(Nearest::bound));
        }
        let mut offer = |seeker: &mut Seeker<'a>, places: &[u32]| {
            for place in places.iter().map(|&place| place as usize).filter(|&place| place < vectors.len()) {
                let distance = kernels.distance(&seeker.query, encoding, vectors[place], &[]);
                seeker.offer(segment, (first + place) as u32, distance)?;
                if distance <= others[place].bound() {
                    others[place].push(segment.id(seeker.hidden[0])?, seeker.hidden[0], distance);
                }
            }
            Ok(())
        };
        match &mut product {
            Some(product) => product.scan(seekers, offer)?,
            None => seekers.iter_mut().try_for_each(|seeker| offer(seeker, &all))?,
        }
    }
    Ok(())
}
