//! The SVG picture of an evaluation: speed and distance computations against recall.

use std::ops::Range;

use annfile::eval::Measurement;
use anyhow::Result;
use indicatif::HumanCount;
use plotters::coord::Shift;
use plotters::prelude::*;

const SIZE: (u32, u32) = (1120, 480);
const FONT: &str = "sans-serif";

// These stay distinct for colour-blind readers.
const BLUE: RGBColor = RGBColor(0, 114, 178);
const ORANGE: RGBColor = RGBColor(213, 94, 0);
const GRID: RGBColor = RGBColor(228, 228, 228);

struct Line {
    label: &'static str,
    colour: RGBColor,
    value: fn(&Measurement) -> f64,
}

impl Line {
    /// Zero has no place on a logarithmic axis.
    fn points(&self, measurements: &[Measurement]) -> Vec<(f64, f64)> {
        let points = measurements.iter().map(|measurement| (measurement.recall, (self.value)(measurement)));
        points.filter(|(_, value)| value.is_normal()).collect()
    }
}

/// Draws `curve` as lines, and `asked` as rings on them.
pub fn recall_plot(curve: &[Measurement], asked: &[Measurement], k: usize) -> Result<String> {
    let speed = [Line { label: "rising effort", colour: BLUE, value: |it| it.queries_per_second }];
    let work = [
        Line { label: "codes scored", colour: BLUE, value: |it| it.codes_scored },
        Line { label: "exact distances", colour: ORANGE, value: |it| it.exact_distances },
    ];
    let mut svg = String::new();
    {
        let page = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        page.fill(&WHITE)?;
        let (left, right) = page.split_horizontally(SIZE.0 / 2);
        let panels = Panels { curve, asked, k };
        panels.draw(&left, "Queries per second", &speed, SeriesLabelPosition::LowerLeft)?;
        panels.draw(&right, "Distance computations per query", &work, SeriesLabelPosition::UpperLeft)?;
        page.present()?;
    }
    Ok(svg)
}

struct Panels<'a> {
    curve: &'a [Measurement],
    asked: &'a [Measurement],
    k: usize,
}

impl Panels<'_> {
    fn draw(
        &self,
        area: &DrawingArea<SVGBackend, Shift>,
        title: &str,
        lines: &[Line],
        legend: SeriesLabelPosition,
    ) -> Result<()> {
        let (recalls, values) = self.ranges(lines);
        let mut chart = ChartBuilder::on(area)
            .caption(title, (FONT, 22))
            .margin(18)
            .x_label_area_size(48)
            .y_label_area_size(72)
            .build_cartesian_2d(recalls, values.log_scale())?;
        chart
            .configure_mesh()
            .x_desc(format!("recall@{}", self.k))
            .x_labels(8)
            .x_label_formatter(&|recall| format!("{recall:.2}"))
            .y_label_formatter(&|value| HumanCount(value.round() as u64).to_string())
            .label_style((FONT, 16))
            .max_light_lines(0)
            .bold_line_style(GRID)
            .draw()?;

        for line in lines {
            let (points, colour) = (line.points(self.curve), line.colour);
            if !points.is_empty() {
                chart
                    .draw_series(LineSeries::new(points, colour.filled().stroke_width(2)).point_size(3))?
                    .label(line.label)
                    .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], colour.stroke_width(2)));
            }
        }
        let rings = lines.iter().flat_map(|line| line.points(self.asked));
        chart
            .draw_series(rings.map(|point| Circle::new(point, 6, BLACK)))?
            .label("asked for by recall")
            .legend(|(x, y)| Circle::new((x + 10, y), 6, BLACK));
        chart
            .configure_series_labels()
            .position(legend)
            .label_font((FONT, 16))
            .background_style(WHITE.mix(0.85))
            .draw()?;
        Ok(())
    }

    /// Recall runs up to 1, and values over whole powers of ten, so neither range is ever empty.
    fn ranges(&self, lines: &[Line]) -> (Range<f64>, Range<f64>) {
        let points =
            || lines.iter().flat_map(|line| [line.points(self.curve), line.points(self.asked)].concat());
        let lowest_recall = points().map(|(recall, _)| recall).fold(0.9, f64::min);
        let powers = || points().map(|(_, value)| value.log10().floor().max(0.0));
        let lowest_power = powers().reduce(f64::min).unwrap_or(0.0);
        let highest_power = powers().fold(lowest_power, f64::max) + 1.0;
        ((lowest_recall - 0.01).max(0.0)..1.005, 10_f64.powf(lowest_power)..10_f64.powf(highest_power))
    }
}
