//! SVG pictures of evaluations: a grid of panels with curves, above one legend.

use std::io::Write;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;

use super::axis::{Axis, Ticks};
use super::destination::Destination;
use super::text::printable;

const FONT: &str = "sans-serif";
const PANEL_SIZE: (u32, u32) = (440, 360);
const LONE_PANEL_SIZE: (u32, u32) = (680, 440);
const TITLE_HEIGHT: u32 = 36;
const MARGIN: u32 = 14;
const LEGEND_LINE_HEIGHT: u32 = 22;
/// The viewer chooses the font, so this allows for a wide one.
const LETTER_WIDTH: u32 = 8;
/// What an entry of the legend needs beside its letters.
const KEY_WIDTH: u32 = 60;
const MOST_LETTERS: usize = 64;
/// More would hide the line.
const MOST_MARKS: usize = 20;

/// Okabe and Ito's, which stay distinct for colour-blind readers. Grey replaces their faint yellow.
const COLOURS: [RGBColor; 8] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(0, 0, 0),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(140, 140, 140),
];
const GRID: RGBColor = RGBColor(228, 228, 228);
/// Their number shares no factor with that of the colours, so 40 curves all differ.
const MARKS: [&[(i32, i32)]; 5] = [
    &[(-3, -3), (3, -3), (3, 3), (-3, 3)],
    &[(0, -5), (5, 4), (-5, 4)],
    &[(0, -5), (5, 0), (0, 5), (-5, 0)],
    &[(0, 5), (5, -4), (-5, -4)],
    &[(-4, -4), (4, 4), (4, -4), (-4, 4)],
];
const RING_RADIUS: i32 = 7;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

pub struct Plot {
    pub title: Option<String>,
    pub panels: Vec<Panel>,
}

/// Panels whose axes are equal get the same range.
pub struct Panel {
    pub title: Option<String>,
    pub x: Axis,
    pub y: Axis,
    pub curves: Vec<Curve>,
}

/// Curves with the same label look the same in all panels.
pub struct Curve {
    pub label: String,
    pub points: Vec<(f64, f64)>,
    /// Its points are ringed, and not joined.
    pub is_rings: bool,
}

impl Curve {
    pub fn line(label: impl Into<String>, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Curve { label: label.into(), points: points.into_iter().collect(), is_rings: false }
    }
}

impl Panel {
    fn points_of(&self, curve: &Curve) -> Vec<(f64, f64)> {
        curve.points.iter().copied().filter(|&(x, y)| self.x.holds(x) && self.y.holds(y)).collect()
    }

    pub fn points(&self) -> impl Iterator<Item = (f64, f64)> {
        self.curves.iter().flat_map(|curve| self.points_of(curve))
    }
}

impl Plot {
    pub fn write(&self, mut out: Destination) -> Result<()> {
        let mut svg = String::new();
        self.draw(&mut svg)?;
        out.write_all(svg.as_bytes())?;
        out.commit()
    }

    fn draw(&self, svg: &mut String) -> Result<()> {
        let count = self.panels.len().max(1) as u32;
        let columns = if count == 4 { 2 } else { count.min(3) };
        let rows = count.div_ceil(columns);
        let (panel_width, panel_height) = if count == 1 { LONE_PANEL_SIZE } else { PANEL_SIZE };
        let (width, title_height) = (columns * panel_width, self.title.as_ref().map_or(0, |_| TITLE_HEIGHT));
        let legend = Legend::new(&self.panels, width);
        let size = (width, title_height + rows * panel_height + legend.height());

        let page = SVGBackend::with_string(svg, size).into_drawing_area();
        page.fill(&WHITE)?;
        if let Some(title) = &self.title {
            page.margin(MARGIN / 2, 0, 0, 0).titled(&printable(title), (FONT, 24))?;
        }
        let (grid, below) = page.margin(title_height, 0, 0, 0).split_vertically(rows * panel_height);
        for (panel, area) in self.panels.iter().zip(grid.split_evenly((rows as usize, columns as usize))) {
            self.draw_panel(panel, &area, &legend)?;
        }
        legend.draw(&below)?;
        Ok(page.present()?)
    }

    fn draw_panel(&self, panel: &Panel, area: &Area, legend: &Legend) -> Result<()> {
        let xs = self.panels.iter().filter(|it| it.x == panel.x).flat_map(Panel::points).map(|(x, _)| x);
        let ys = self.panels.iter().filter(|it| it.y == panel.y).flat_map(Panel::points).map(|(_, y)| y);
        let mut chart = ChartBuilder::on(area);
        if let Some(title) = &panel.title {
            chart.caption(title, (FONT, 20));
        }
        chart.margin(MARGIN).margin_right(2 * MARGIN).x_label_area_size(44).y_label_area_size(64);
        let mut chart = chart.build_cartesian_2d(Ticks::new(&panel.x, xs), Ticks::new(&panel.y, ys))?;
        let mut mesh = chart.configure_mesh();
        mesh.x_desc(&panel.x.title).y_desc(&panel.y.title).label_style((FONT, 16));
        mesh.bold_line_style(GRID).draw()?;

        let (left, top) = area.get_base_pixel();
        for curve in &panel.curves {
            let pixels = panel.points_of(curve).into_iter().map(|point| chart.backend_coord(&point));
            let mut pixels: Vec<_> = pixels.map(|(x, y)| (x - left, y - top)).collect();
            pixels.dedup();
            let marks: Vec<_> =
                pixels.iter().copied().step_by(pixels.len().div_ceil(MOST_MARKS).max(1)).collect();
            legend.draw_curve(area, curve, pixels, &marks)?;
        }
        Ok(())
    }
}

struct Legend<'a> {
    /// The first curve of each label. Its place here gives its colour and its mark.
    entries: Vec<&'a Curve>,
    entry_width: u32,
    columns: u32,
}

impl<'a> Legend<'a> {
    fn new(panels: &'a [Panel], width: u32) -> Self {
        let mut entries: Vec<&Curve> = Vec::new();
        for curve in panels.iter().flat_map(|panel| &panel.curves) {
            if !curve.points.is_empty() && !entries.iter().any(|known| known.label == curve.label) {
                entries.push(curve);
            }
        }
        entries.sort_by_key(|curve| curve.is_rings);
        let letters = entries.iter().map(|curve| console::measure_text_width(&Self::text(curve))).max();
        let entry_width = KEY_WIDTH + LETTER_WIDTH * letters.unwrap_or(0) as u32;
        let columns = ((width - 2 * MARGIN) / entry_width).min(entries.len() as u32).max(1);
        Legend { entries, entry_width, columns }
    }

    fn text(curve: &Curve) -> String {
        console::truncate_str(&printable(&curve.label), MOST_LETTERS, "…").into_owned()
    }

    fn lines(&self) -> u32 {
        (self.entries.len() as u32).div_ceil(self.columns)
    }

    fn height(&self) -> u32 {
        self.lines() * LEGEND_LINE_HEIGHT + MARGIN
    }

    fn draw(&self, area: &Area) -> Result<()> {
        let used_width = (self.entries.len() as u32).div_ceil(self.lines().max(1)) * self.entry_width;
        let left = area.dim_in_pixel().0.saturating_sub(used_width) / 2 + MARGIN;
        for (curve, place) in self.entries.iter().zip(0..) {
            let x = (left + place / self.lines() * self.entry_width) as i32;
            let y = (place % self.lines() * LEGEND_LINE_HEIGHT + LEGEND_LINE_HEIGHT / 2) as i32;
            self.draw_curve(area, curve, vec![(x, y), (x + 28, y)], &[(x + 14, y)])?;
            area.draw(&Text::new(Self::text(curve), (x + 36, y - 6), (FONT, 16)))?;
        }
        Ok(())
    }

    fn draw_curve(
        &self,
        area: &Area,
        curve: &Curve,
        line: Vec<(i32, i32)>,
        marks: &[(i32, i32)],
    ) -> Result<()> {
        if curve.is_rings {
            return Ok(marks
                .iter()
                .try_for_each(|&mark| area.draw(&Circle::new(mark, RING_RADIUS, BLACK)))?);
        }
        let place = self.entries.iter().position(|entry| entry.label == curve.label).unwrap_or(0);
        let (colour, corners) = (COLOURS[place % COLOURS.len()], MARKS[place % MARKS.len()]);
        area.draw(&PathElement::new(line, colour.stroke_width(2)))?;
        for (x, y) in marks {
            let corners: Vec<_> = corners.iter().map(|(right, down)| (x + right, y + down)).collect();
            area.draw(&Polygon::new(corners, colour))?;
        }
        Ok(())
    }
}
