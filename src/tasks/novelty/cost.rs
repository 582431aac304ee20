//! The detection cost of NIST's Topic Detection and Tracking (Fiscus and Doddington 2002).

use std::collections::HashMap;

/// What a false alarm costs beside a miss, given their costs of 0.1 and 1 and that 2% of stories are first ones.
const FALSE_ALARM_WEIGHT: f64 = 4.9;

/// The novelties of a stream's labelled documents. Each label is an event, whose first document should be flagged.
///
/// ```
/// let mut cost = annfile::novelty::DetectionCost::default();
/// for (event, novelty) in [("quake", 0.9), ("quake", 0.2), ("vote", 0.4), ("vote", 0.5)] {
///     cost.add(event, novelty);
/// }
/// let best = cost.best().unwrap();
/// assert_eq!((best.threshold, best.miss, best.false_alarm, best.cost), (0.9, 0.5, 0.0, 0.5));
/// ```
#[derive(Clone, Debug, Default)]
pub struct DetectionCost {
    /// The novelties of each event's documents, in order.
    events: Vec<Vec<f64>>,
    places: HashMap<String, usize>,
}

/// The errors of flagging the documents whose novelty reaches one threshold.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct DetPoint {
    /// Infinity flags nothing.
    pub threshold: f64,
    /// The share of the events whose first document is not flagged.
    pub miss: f64,
    /// The share of an event's later documents that are flagged, on average over the events that have any.
    pub false_alarm: f64,
    /// The normalised cost. Flagging nothing costs 1.
    pub cost: f64,
}

impl DetectionCost {
    /// Takes the next labelled document.
    pub fn add(&mut self, event: &str, novelty: f64) {
        match self.places.get(event) {
            Some(&place) => self.events[place].push(novelty),
            None => {
                self.places.insert(event.into(), self.events.len());
                self.events.push(vec![novelty]);
            }
        }
    }

    /// The number of events.
    pub fn events(&self) -> usize {
        self.events.len()
    }

    /// The detection error trade-off: a point for each threshold, from the highest. There is none without events.
    pub fn curve(&self) -> Vec<DetPoint> {
        let followed = self.events.iter().filter(|novelties| novelties.len() > 1).count() as f64;
        // Each document with its share of the false alarms, which is 0 for a first one.
        let documents = self.events.iter().flat_map(|novelties| {
            let share = 1.0 / followed / (novelties.len() - 1) as f64;
            novelties
                .iter()
                .enumerate()
                .map(move |(place, &novelty)| (novelty, if place == 0 { 0.0 } else { share }))
        });
        let mut documents = Vec::from_iter(documents);
        documents.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (mut missed, mut false_alarm) = (self.events.len(), 0f64);
        let nothing = (!documents.is_empty()).then_some((f64::INFINITY, &documents[..0]));
        let steps =
            nothing.into_iter().chain(documents.chunk_by(|a, b| a.0 == b.0).map(|equal| (equal[0].0, equal)));
        let point = |(threshold, flagged): (f64, &[(f64, f64)])| {
            missed -= flagged.iter().filter(|document| document.1 == 0.0).count();
            false_alarm = flagged.iter().fold(false_alarm, |sum, document| sum + document.1).min(1.0);
            let miss = missed as f64 / self.events.len() as f64;
            DetPoint { threshold, miss, false_alarm, cost: miss + FALSE_ALARM_WEIGHT * false_alarm }
        };
        steps.map(point).collect()
    }

    /// The point of the curve with the least cost.
    pub fn best(&self) -> Option<DetPoint> {
        self.curve().into_iter().min_by(|a, b| a.cost.total_cmp(&b.cost))
    }
}
