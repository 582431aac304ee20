//! The axes of a plot: their ranges and their ticks.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

const MOST_TICKS: usize = 8;
/// The share of an axis that is left free at each end, so that marks do not touch the frame.
const PADDING: f64 = 0.02;
const DEVIATE_TICKS: [f64; 9] = [0.0001, 0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99];

#[derive(PartialEq)]
pub struct Axis {
    pub title: String,
    scale: Scale,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scale {
    /// Linear, from 0 to a little above the largest value.
    FromZero,
    /// Linear, from a little below the smallest value to 1.
    UpToOne,
    Logarithmic,
    /// Logarithmic, with ticks at the powers of two.
    Doubling,
    /// Shares, placed by their quantiles of the normal distribution. Those beyond the ticks lie on the edge.
    NormalDeviate,
}

impl Axis {
    pub fn new(title: impl Into<String>, scale: Scale) -> Self {
        Axis { title: title.into(), scale }
    }

    /// Zero has no place on a logarithmic axis, and only shares have on the others.
    pub fn holds(&self, value: f64) -> bool {
        if self.scale.is_for_shares() { (0.0..=1.0).contains(&value) } else { (1e-12..1e12).contains(&value) }
    }
}

impl Scale {
    fn is_for_shares(self) -> bool {
        matches!(self, Scale::FromZero | Scale::UpToOne | Scale::NormalDeviate)
    }

    fn place(self, value: f64) -> f64 {
        match self {
            Scale::FromZero | Scale::UpToOne => value,
            Scale::Logarithmic | Scale::Doubling => value.ln(),
            Scale::NormalDeviate => distrs::Normal::ppf(
                value.clamp(DEVIATE_TICKS[0], DEVIATE_TICKS[DEVIATE_TICKS.len() - 1]),
                0.0,
                1.0,
            ),
        }
    }

    /// Rows of ticks that span all values that an axis holds, from the finest to the coarsest.
    fn ladders(self) -> Vec<Vec<f64>> {
        let powers = |base: f64, step| (-40..=40).step_by(step).map(move |power| base.powi(power));
        let shares = |parts: u32| (0..=parts).map(|part| f64::from(part) / f64::from(parts)).collect();
        match self {
            Scale::FromZero | Scale::UpToOne => [1000, 500, 200, 100, 50, 20, 10, 5].map(shares).into(),
            Scale::Doubling => [1, 2, 4, 20].map(|step| powers(2.0, step).collect()).into(),
            Scale::NormalDeviate => vec![DEVIATE_TICKS.into()],
            Scale::Logarithmic => {
                let fine = powers(10.0, 1).flat_map(|power| [power, 2.0 * power, 5.0 * power]).collect();
                [fine].into_iter().chain([1, 2, 4].map(|step| powers(10.0, step).collect())).collect()
            }
        }
    }
}

/// An axis that is fitted to its values. It runs from the first tick to the last.
pub struct Ticks {
    scale: Scale,
    ticks: Vec<f64>,
}

impl Ticks {
    pub fn new(axis: &Axis, values: impl Iterator<Item = f64>) -> Self {
        let ends = values.map(|value| (value, value)).reduce(|all, it| (all.0.min(it.0), all.1.max(it.1)));
        let (low, high) = ends.unwrap_or((1.0, 1.0));
        let (low, high) = match axis.scale {
            Scale::FromZero => (0.0, high),
            Scale::UpToOne => (low.min(0.95), 1.0),
            Scale::Logarithmic | Scale::Doubling => (low, high),
            Scale::NormalDeviate => (0.0, 1.0),
        };
        let mut ticks = Vec::new();
        for ladder in axis.scale.ladders() {
            let first = ladder.partition_point(|&tick| tick <= low).clamp(1, ladder.len() - 1) - 1;
            let last = ladder.partition_point(|&tick| tick < high).clamp(first + 1, ladder.len() - 1);
            ticks = ladder[first..=last].to_vec();
            if ticks.len() <= MOST_TICKS {
                break;
            }
        }
        Ticks { scale: axis.scale, ticks }
    }
}

impl Ranged for Ticks {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (start, end): (i32, i32)) -> i32 {
        let place = |value: f64| self.scale.place(value);
        let (low, high) = (place(self.range().start), place(self.range().end));
        let share = PADDING + (1.0 - 2.0 * PADDING) * (place(*value) - low) / (high - low);
        start + (share * f64::from(end - start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() { Vec::new() } else { self.ticks.clone() }
    }

    fn range(&self) -> Range<f64> {
        self.ticks[0]..self.ticks[self.ticks.len() - 1]
    }
}

impl ValueFormatter<f64> for Ticks {
    fn format_ext(&self, value: &f64) -> String {
        // As an f32, a power of ten prints without its rounding error.
        match *value as f32 {
            _ if self.scale == Scale::NormalDeviate => format!("{}%", (100.0 * value) as f32),
            value if value > 0.0 && value < 1e-3 => format!("{value:e}"),
            value if self.scale == Scale::Doubling || value < 1e3 => value.to_string(),
            value if value < 1e6 => format!("{}k", value / 1e3),
            value => format!("{}M", value / 1e6),
        }
    }
}
