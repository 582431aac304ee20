//! The rules for what steers a search: graph, model, codes, buckets and calibration.

use super::blocks::{Fault, NO_RULE, entries_in};
use super::report::Checker;
use super::segment::Sections;
use crate::buckets::{LEVELS, MAX_LEAF_ROWS};
use crate::error::Result;
use crate::format::{Calibration, Model, Section, SectionKind};
use crate::graph::Csr;
use crate::kernels::{Line, Tail, as_values};
use crate::segment::Segment;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use zerocopy::{FromBytes, IntoBytes};

impl Checker<'_> {
    /// Leaves those sections in `sections` whose rules depend on one that has failed.
    pub fn check_steering(&mut self, segment: &Segment, sections: &mut Sections) -> Result<()> {
        self.check_graph(segment, sections)?;
        if segment.descriptor.section(SectionKind::Model).is_some() {
            self.check_codes(segment, sections)?;
        }
        for kind in [SectionKind::Calibration, SectionKind::CodeCalibration] {
            if let Some(section) = sections.take_if_there(kind)
                && self.check_section(&section, NO_RULE)
                && let Some(calibration) =
                    self.accept(Calibration::parse(&section, &self.map[section.range.clone()]))?
            {
                self.require(&section, calibration.fault());
            }
        }
        Ok(())
    }

    fn check_graph(&mut self, segment: &Segment, sections: &mut Sections) -> Result<()> {
        let Some(Some(graph)) = self.accept(segment.graph())? else { return Ok(()) };
        let (rows, [offsets, edges]) =
            (segment.rows(), [SectionKind::EdgeOffsets, SectionKind::Edges].map(|kind| sections.take(kind)));
        if !self.check_section(&offsets, &|piece| offset_fault(graph, entries_in(piece, 4))) {
            self.check_section(&edges, NO_RULE);
            return Ok(());
        } else if segment.descriptor.schema.method.has_knn_graph() {
            self.check_section(&edges, &|piece| neighbour_fault(graph, entries_in(piece, 4)));
            return Ok(());
        }
        // A flag of its own for each row lets threads set it with a plain store.
        let reached: Vec<_> = (0..rows).map(|row| AtomicBool::new(row == 0)).collect();
        if self.check_section(&edges, &|piece| edge_fault(graph, &reached, entries_in(piece, 4)))
            && let Some(row) = reached.iter().position(|flag| !flag.load(Relaxed))
        {
            self.problem("edges", edges.range.start, format_args!("no earlier row has an edge to row {row}"));
        }
        Ok(())
    }

    fn check_codes(&mut self, segment: &Segment, sections: &mut Sections) -> Result<()> {
        let model = sections.take(SectionKind::Model);
        if !self.check_section(&model, NO_RULE) {
            return Ok(());
        }
        let Some(Some(view)) = self.accept(segment.index_view())? else { return Ok(()) };
        self.require(&model, model_fault(&view.model, &self.map[model.range.clone()]));

        let (section, planes) = (sections.take(SectionKind::Anchors), view.model.steps.len());
        let anchors = view.anchors.len() / planes;
        if self.check_section(&section, NO_RULE) {
            let is_origin = as_values(&view.anchors[..planes]).iter().all(|&value| value == 0.0);
            self.require(&section, (!is_origin).then_some((0, "anchor 0 is not all zeros")));
            self.require(&section, (anchors > u16::MAX.into()).then_some((0, "there are too many anchors")));
        }
        let are_codes_sound = self.check_lines(&sections.take(SectionKind::Codes), view.codes, anchors);
        let further_lines = view.model.lines().len() - 1;
        self.check_section(&sections.take(SectionKind::Refinements), &|piece| {
            let differs = |&line: &usize| {
                anchor_of(&view.refinements[line]) != anchor_of(&view.codes[line / further_lines])
            };
            let line = entries_in(piece, size_of::<Line>()).take_while(|_| are_codes_sound).find(differs)?;
            Some((line * size_of::<Line>(), "a line names another anchor than its row's first line"))
        });
        self.check_lines(&sections.take(SectionKind::BucketCodes), view.tree.records, anchors);
        let tree = sections.take(SectionKind::BucketTree);
        if self.check_section(&tree, NO_RULE) {
            self.require(&tree, tree_fault(view.tree.children, segment.rows()));
        }
        Ok(())
    }

    fn check_lines(&mut self, section: &Section, lines: &[Line], anchors: usize) -> bool {
        self.check_section(section, &|piece| {
            let line =
                entries_in(piece, size_of::<Line>()).find(|&line| anchor_of(&lines[line]) >= anchors)?;
            Some((line * size_of::<Line>(), "a line names an anchor that does not exist"))
        })
    }
}

fn anchor_of(line: &Line) -> usize {
    Tail::read_from_bytes(&line.0[Tail::OFFSET..]).map_or(0, |tail| tail.anchor().into())
}

fn offset_fault(Csr { offsets, edges, max_degree }: Csr, entries: Range<usize>) -> Option<Fault> {
    entries.into_iter().find_map(|row| {
        let problem = match offsets.get(row + 1).map(|end| end.checked_sub(offsets[row])) {
            _ if row == 0 && offsets[0] != 0 => "the first offset is not 0",
            Some(None) => "the offsets fall",
            Some(Some(degree)) if degree as usize > max_degree => "a row has too many edges",
            None if offsets[row] as usize != edges.len() => "the last offset is not the number of edges",
            _ => return None,
        };
        Some((4 * row, problem))
    })
}

/// The rows whose edges start among `entries`.
fn rows_starting_in(graph: Csr, entries: Range<usize>) -> [usize; 2] {
    let starts = &graph.offsets[..graph.offsets.len() - 1];
    [entries.start, entries.end].map(|entry| starts.partition_point(|&start| (start as usize) < entry))
}

/// Checks those rows of a kNN graph.
fn neighbour_fault(graph: Csr, entries: Range<usize>) -> Option<Fault> {
    let ([first, end], mut sorted) = (rows_starting_in(graph, entries), Vec::new());
    let row = (first..end).find(|&row| {
        sorted.clear();
        sorted.extend(graph.edges_of(row as u32).iter().chain([&(row as u32)]));
        sorted.sort_unstable();
        descents(&sorted) > 0 || sorted[sorted.len() - 1] as usize >= graph.offsets.len() - 1
    })?;
    Some((4 * graph.offsets[row] as usize, "a row's neighbours are not distinct other rows"))
}

/// Checks those rows of a small-world graph, and flags the later rows that they lead to.
fn edge_fault(graph: Csr, reached: &[AtomicBool], entries: Range<usize>) -> Option<Fault> {
    let starts = &graph.offsets[..reached.len()];
    let [first, end] = rows_starting_in(graph, entries);
    let (start, mut boundary_descents) = (graph.offsets[first] as usize, 0);
    let all = &graph.edges[start..graph.offsets[end] as usize];
    for (row, &at) in (first..).zip(&starts[first..end]) {
        let edges = graph.edges_of(row as u32);
        let Some((&lowest, &highest)) = edges.first().zip(edges.last()) else { continue };
        let at = at as usize;
        if highest as usize >= reached.len() {
            return Some((4 * at, "an edge leads to a row that does not exist"));
        }
        boundary_descents += u32::from(at > start && graph.edges[at - 1] >= lowest);
        for flag in edges
            .iter()
            .rev()
            .take_while(|&&target| target as usize > row)
            .filter_map(|&target| reached.get(target as usize))
        {
            flag.store(true, Relaxed);
        }
    }
    // One long loop over all the rows is vectorised, as the short one of each row would not be.
    if descents(all) == boundary_descents {
        return None;
    }
    let row = (first..end).find(|&row| descents(graph.edges_of(row as u32)) > 0)?;
    Some((4 * starts[row] as usize, "a row's edges are not distinct and ascending"))
}

fn descents(values: &[u32]) -> u32 {
    let pairs = values.iter().zip(values.get(1..).unwrap_or_default());
    pairs.fold(0, |count: u32, (a, b)| count.wrapping_add(u32::from(a >= b)))
}

fn model_fault(model: &Model, bytes: &[u8]) -> Option<Fault> {
    let (head, projection) = (model.head, model.projection);
    let floats =
        [&[head.scale, head.growth], model.steps, as_values(model.mean), as_values(projection.scales)];
    let weights_start = bytes.len() - projection.weights.as_bytes().len();
    let pairs = projection.dim.div_ceil(2);
    let wrong_weight = projection.weights.iter().enumerate().position(|(run, weights)| {
        // A plane's last outputs and an odd dimension's last input do not exist.
        let used = if run / pairs % 4 == 3 { 2 * (Tail::OFFSET % 16) } else { weights.len() };
        let lacks_input = projection.dim % 2 == 1 && run % pairs == pairs - 1;
        weights.contains(&(i8::MIN as u8))
            || weights[used..].iter().any(|&weight| weight != 0)
            || (lacks_input && weights.iter().skip(1).step_by(2).any(|&weight| weight != 0))
    });
    if !head.query_length.is_finite() || !floats.iter().copied().flatten().all(|value| value.is_finite()) {
        Some((0, "a number is not finite"))
    } else if head.scale <= 0.0 || f64::from(head.scale).to_bits() << 12 != 0 {
        Some((8, "the scale is not a power of two"))
    } else {
        wrong_weight.map(|run| (weights_start + 32 * run, "a weight is out of range, or should be zero"))
    }
}

fn tree_fault(children: &[u32], rows: usize) -> Option<Fault> {
    let nodes = children.len() - 1;
    if let Some(node) = children.windows(2).position(|pair| pair[0] > pair[1]) {
        return Some((4 * node, "the children do not ascend"));
    }
    // Each level's first child starts the next level.
    let level_start =
        |level| (0..level).try_fold(0, |node: usize, _| Some(*children[..nodes].get(node)? as usize));
    let Some(leaves) = level_start(LEVELS - 1).filter(|_| level_start(LEVELS) == Some(nodes)) else {
        return Some((0, "it does not have three levels"));
    };
    if children[nodes] as usize != nodes + rows {
        return Some((4 * nodes, "the leaves do not hold all rows"));
    }
    let leaf =
        (leaves..nodes).find(|&leaf| (children[leaf + 1] - children[leaf]) as usize > MAX_LEAF_ROWS)?;
    Some((4 * leaf, "a leaf has too many rows"))
}
