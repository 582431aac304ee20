//! Training a hasher: its space and shared features, then each part's projection and fields.

use super::components::Sample;
use super::map::{HashedPlanes, Map, MapKind, MinHash, gaussian};
use super::projector::{Projector, centring_columns, column_means, kernel_columns, spectral_columns};
use super::quantise::{Choices, Quantiser, VALIDATION_ROWS};
use super::space::{Input, Inputs, Space};
use super::{Examples, Hasher, bre, itq};
use crate::error::{Error, Result};
use crate::job::Watcher;
use crate::kernels::{Encoding, entries};
use crate::method::{Method, Projection};
use crate::metric::Metric;
use crate::random::{Random, scramble};
use ndarray::Array2;
use std::cell::OnceCell;

/// Random planes with more weights than this are hashed, and features of sparse rows drop the rarest
/// terms to stay within it.
const MOST_WEIGHTS: usize = 5 << 20;
const MOST_TERMS: usize = 1 << 17;
/// Features are learned from sparse rows with about this many entries in all.
const MOST_ENTRIES: usize = 4 << 20;
/// Quantisers learn from about this many values at most.
const MOST_VALUES: usize = 6 << 20;

/// The number of real columns that a method's projection makes.
pub(crate) fn columns_of(method: &Method) -> usize {
    method.bits.unwrap_or(0) / method.bits_per_column()
}

/// Trains hashers on one set of examples. A hasher is the same whatever was trained before it, but one
/// that follows another of as many columns may reuse its features and its projection.
pub(crate) struct Trainer<'a> {
    examples: &'a Examples<'a>,
    seed: u64,
    watcher: &'a Watcher,
    quantiser: Quantiser<'a>,
    bandwidth: OnceCell<f64>,
    bre_pairs: OnceCell<Vec<bre::Pair>>,
    last_front: Option<(Shape, Front)>,
    last_part: Option<((Shape, usize), Projected)>,
}

/// What a projection depends on besides the examples and the seed.
#[derive(Clone, Copy, PartialEq)]
struct Shape {
    projection: Projection,
    columns: usize,
    parts: usize,
}

/// What the parts share, and the first examples as it gives them to the parts.
struct Front {
    space: Space,
    features: Option<Map>,
    rows: Input,
}

struct Projected {
    projector: Projector,
    values: Array2<f32>,
}

impl<'a> Trainer<'a> {
    pub fn new(examples: &'a Examples, seed: u64, watcher: &'a Watcher) -> Self {
        let (bandwidth, bre_pairs, last_front, last_part) = Default::default();
        let quantiser = Quantiser::new(examples, watcher);
        Trainer { examples, seed, watcher, quantiser, bandwidth, bre_pairs, last_front, last_part }
    }

    /// Rows that are closer than this are neighbours.
    pub fn radius(&self) -> f64 {
        self.quantiser.radius()
    }

    pub fn train(&mut self, method: &Method) -> Result<Hasher> {
        let (Some(projection), columns @ 1..) = (method.projection, columns_of(method)) else {
            return Err(Error::invalid(
                "a hash function needs a projection, and bits for at least one column",
            ));
        };
        if self.examples.rows.is_empty() {
            return Err(Error::invalid(format!("{projection} cannot be trained without rows")));
        }
        let shape = Shape { projection, columns, parts: method.parts() };
        let stage = self.watcher.stage("learning hashes", shape.parts + 1)?;
        let front = reuse(self.last_front.take(), self.front_shape(shape), || self.front(shape))?;
        let (mut parts, mut choices) = (Vec::new(), Choices::new(method));
        for part in 0..shape.parts {
            stage.advance(1)?;
            let projected =
                reuse(self.last_part.take(), (shape, part), || self.project(&front.1, shape, part))?;
            let fields = self.quantiser.fields(&projected.1.values, method, &mut choices, self.seed)?;
            parts.push((projected.1.projector.clone(), fields));
            self.last_part = Some(projected);
        }
        stage.advance(1)?;
        let bits = parts.iter().map(|(_, fields)| fields.used_bits()).chain(method.bits).fold(1, usize::max);
        let hasher = Hasher::new(front.1.space.clone(), front.1.features.clone(), parts, bits.div_ceil(8));
        self.last_front = Some(front);
        Ok(hasher)
    }

    /// The same for projections that can share a front.
    fn front_shape(&self, shape: Shape) -> Shape {
        let pcah = Shape { projection: Projection::Pcah, ..shape };
        match shape.projection {
            Projection::Sikh => Shape { projection: Projection::Lsh, ..shape },
            Projection::Itq => pcah,
            // SH makes do with fewer components, so PCAH cannot take its front in return.
            Projection::Sh if self.last_front.as_ref().is_some_and(|(last, _)| *last == pcah) => pcah,
            _ => shape,
        }
    }

    fn front(&self, shape: Shape) -> Result<Front> {
        let Examples { kernels, encoding, dim, metric, .. } = *self.examples;
        let sample = self.examples.sample();
        let unit_length = metric == Metric::Cosine || shape.projection == Projection::Bre;
        let mut space = match shape.projection {
            Projection::MinHash => Space::plain(encoding, dim),
            _ => Space::fit(self.examples, unit_length),
        };
        let features = match shape.projection {
            Projection::Lsh | Projection::Sikh | Projection::MinHash => None,
            _ => Some(self.features(&mut space, shape)?),
        };
        let kept = sample.len().min((MOST_VALUES / shape.columns).max(VALIDATION_ROWS));
        let mut rows = space.place(kernels, encoding, &sample[..kept]);
        if let Some(features) = &features {
            rows = Input::Dense(features.apply_in_parallel(kernels, &rows));
        }
        Ok(Front { space, features, rows })
    }

    /// Principal or semi-supervised components, or BRE's anchors. Sparse rows get a list of terms.
    fn features(&self, space: &mut Space, Shape { projection, columns, .. }: Shape) -> Result<Map> {
        let Examples { kernels, encoding, ref labels, .. } = *self.examples;
        let wanted = if projection == Projection::Bre { bre::ANCHORS } else { columns };
        let mut rows = self.examples.sample();
        if encoding == Encoding::Sparse {
            let entries = rows.iter().map(|row| entries(row).len()).sum::<usize>();
            let fitting = rows.len().saturating_mul(MOST_ENTRIES) / entries.max(1);
            rows = &rows[..rows.len().min(fitting.max(wanted + 1))];
            space.keep_frequent_terms(rows, (MOST_WEIGHTS / wanted).min(MOST_TERMS).max(wanted));
        }
        let width = space.width().unwrap_or(0);
        let most = width.min(rows.len() - 1);
        let count = if projection == Projection::Sh { columns.min(most).max(1) } else { columns };
        let sample = Sample::new(kernels, space.place(kernels, encoding, rows), width);
        if projection == Projection::Bre {
            return Ok(Map::weighted(sample.first_rows(wanted.min(rows.len())).view()));
        } else if count > most {
            return Err(Error::invalid(format!(
                "{projection} needs {count} components, but {} rows that use {width} dimensions have only \
                 {most}; use fewer bits, or lsh",
                rows.len()
            )));
        }
        let labels = if projection == Projection::Ssh { &labels[..] } else { &[] };
        let directions = sample.directions(count, labels, &mut Random::new(self.seed), self.watcher)?;
        Ok(Map::weighted(directions.view()))
    }

    fn project(&self, front: &Front, shape: Shape, part: usize) -> Result<Projected> {
        let random = &mut Random::new(scramble(self.seed).wrapping_add(part as u64));
        let map = self.map(front, shape, part, random)?;
        let outputs = map.apply_in_parallel(self.examples.kernels, &front.rows);
        let means = column_means(outputs.view());
        let columns = match shape.projection {
            Projection::Sh => spectral_columns(outputs.view(), shape.columns),
            Projection::Sikh => kernel_columns(&means, self.bandwidth(&front.space)?, random),
            Projection::MinHash => centring_columns(&vec![0.0; shape.columns]),
            _ => centring_columns(&means),
        };
        let has_waves = matches!(shape.projection, Projection::Sh | Projection::Sikh);
        let projector = Projector { map, has_waves, columns };
        Ok(Projected { values: projector.finish(&outputs), projector })
    }

    fn map(&self, front: &Front, shape: Shape, part: usize, random: &mut Random) -> Result<Map> {
        let outputs = shape.columns;
        let weights = match (&front.features, &front.rows) {
            (Some(_), Input::Dense(features)) => match shape.projection {
                Projection::Itq => itq::rotation(features.view(), random, self.watcher)?,
                Projection::Bre => {
                    let pairs = self.bre_pairs.get_or_init(|| bre::training_pairs(self.examples));
                    bre::weights(features.view(), pairs, outputs, random, self.watcher)?
                }
                _ if part == 0 => return Ok(Map { outputs: features.ncols(), kind: MapKind::Same }),
                _ => itq::random_rotation(features.ncols(), random),
            },
            _ if shape.projection == Projection::MinHash => {
                return Ok(Map { outputs, kind: MapKind::MinHash(MinHash { seed: random.word() }) });
            }
            _ => match &front.space.inputs {
                Inputs::Dense { mean } if mean.len() * outputs.max(16) * shape.parts <= MOST_WEIGHTS => {
                    gaussian(mean.len(), outputs, random)
                }
                _ => return Ok(Map { outputs, kind: MapKind::Planes(HashedPlanes { seed: random.word() }) }),
            },
        };
        Ok(Map::weighted(weights.view()))
    }

    /// The Euclidean radius of a neighbourhood in `space`.
    fn bandwidth(&self, space: &Space) -> Result<f32> {
        let radius = self.bandwidth.get_or_init(|| match self.examples.judge() {
            Metric::L2 => self.radius(),
            Metric::Cosine => self.examples.radius(Metric::Cosine, |distance| (2.0 * distance).sqrt()),
            metric if metric.is_binary() => self.examples.radius(Metric::Hamming, f64::sqrt),
            _ => self.examples.radius(Metric::L2, |distance| distance),
        });
        let bandwidth = (radius * f64::from(space.scale)) as f32;
        if bandwidth < 1e-30 {
            return Err(Error::invalid(
                "sikh takes its bandwidth from the distance to a row's 50th neighbour, which is 0 here; use lsh",
            ));
        }
        Ok(bandwidth)
    }
}

/// `last` if it has this key, or else a new value, which is made after `last` is freed.
fn reuse<K: PartialEq, T>(last: Option<(K, T)>, key: K, make: impl FnOnce() -> Result<T>) -> Result<(K, T)> {
    match last.filter(|(last_key, _)| *last_key == key) {
        Some(last) => Ok(last),
        None => Ok((key, make()?)),
    }
}
