//! Naive Bayes nearest neighbour (Boiman, Shechtman and Irani, 2008): the bags, and each class's pool of rows.

use super::contest::Contest;
use super::descriptors::Descriptors;
use super::{Classifier, Label};
use crate::{Error, Metric, Result, Selection, Vectors};
use std::collections::BTreeMap;

/// Bags are decided in groups of about so many descriptors, which bounds the working memory.
const GROUP_DESCRIPTORS: usize = 16_384;

/// Gives each bag of descriptors the class with the least sum of squared distances, from each descriptor to
/// the nearest row of that class. A tie goes to the least label.
///
/// It keeps a copy of the descriptors, as those of a bag may come at any time.
///
/// ```
/// use annfile::classify::{Classifier, Label, Nbnn};
/// use annfile::{Builder, Column, FieldType, Vectors};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("pools.ann");
/// let pools = [Column::new("pool", FieldType::Text, ["P", "P", "Q", "Q"])];
/// let index = Builder::new(&path, 1).build(Vectors::new(&[0.0f32, 10.0, 4.0, 5.0], 1)?.with_fields(&pools))?;
///
/// let mut nbnn = Nbnn::new(Classifier::new(&index, "pool", None)?)?;
/// let bag = Label::new("first").unwrap();
/// nbnn.add(Vectors::new(&[1.0f32, 8.0], 1)?, &[bag.clone(), bag])?;
/// let verdicts = nbnn.finish(|_, _| {})?;
/// assert_eq!((verdicts[0].label.value().as_text(), verdicts[0].sum), (Some("P"), 5.0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Nbnn {
    classifier: Classifier,
    descriptors: Descriptors,
    /// Each bag's place in the order of first appearance.
    numbers: BTreeMap<Label, usize>,
    /// The number of each descriptor's bag, and its own.
    members: Vec<(usize, usize)>,
}

/// The class of one bag.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// The bag's name.
    pub bag: Label,
    /// The class with the least sum.
    pub label: Label,
    /// That sum.
    pub sum: f64,
}

impl Nbnn {
    /// Refuses an index of inner products.
    pub fn new(classifier: Classifier) -> Result<Nbnn> {
        if classifier.index.metric() == Metric::InnerProduct {
            return Err(Error::invalid(
                "NBNN sums squared distances, and the inner product is no distance; build the index with l2 or cosine",
            ));
        }
        Ok(Nbnn {
            classifier,
            descriptors: Descriptors::default(),
            numbers: BTreeMap::new(),
            members: Vec::new(),
        })
    }

    /// Takes descriptors, and the name of each one's bag. After an error, none of them was taken.
    pub fn add(&mut self, descriptors: Vectors, bags: &[Label]) -> Result<()> {
        let rows = descriptors.rows();
        if bags.len() != rows {
            return Err(Error::invalid(format!(
                "there are {} names of bags for {rows} descriptors",
                bags.len()
            )));
        }
        // A search for nothing checks them now, while an error can name a row of this batch.
        self.classifier.nearest(descriptors, 0)?;
        self.descriptors.extend(descriptors, 0..rows)?;
        for bag in bags {
            let next = self.numbers.len();
            self.members.push((*self.numbers.entry(bag.clone()).or_insert(next), self.members.len()));
        }
        Ok(())
    }

    /// Classifies the bags, in the order of their first descriptors. `report` is told how many are done, and of how many.
    pub fn finish(mut self, mut report: impl FnMut(usize, usize)) -> Result<Vec<Verdict>> {
        let mut pools = Pools::new(&self.classifier)?;
        let mut names: Vec<(Label, usize)> = self.numbers.into_iter().collect();
        names.sort_unstable_by_key(|&(_, number)| number);
        self.members.sort_unstable();

        let (mut winners, mut rest) = (Vec::with_capacity(names.len()), &self.members[..]);
        while let Some(&(last_bag, _)) = rest.get(GROUP_DESCRIPTORS - 1).or(rest.last()) {
            report(winners.len(), names.len());
            let (group, later) = rest.split_at(rest.partition_point(|&(bag, _)| bag <= last_bag));
            winners.extend(Contest::new(&mut pools, &self.descriptors, group).decide()?);
            rest = later;
        }
        let verdicts = names.into_iter().zip(winners);
        Ok(verdicts
            .map(|((bag, _), (sum, class))| Verdict { bag, label: pools.classes[class].clone(), sum })
            .collect())
    }
}

/// The classes, and the rows of those that have been searched.
pub(super) struct Pools<'a> {
    pub classifier: &'a Classifier,
    /// Ascending. A class is known by its place here.
    pub classes: Vec<Label>,
    selections: Vec<Option<Selection>>,
}

impl<'a> Pools<'a> {
    fn new(classifier: &'a Classifier) -> Result<Self> {
        let classes = classifier.classes()?;
        Ok(Pools { classifier, selections: vec![None; classes.len()], classes })
    }

    /// The squared distance from each descriptor to the nearest row of `class`.
    pub fn costs(&mut self, class: usize, descriptors: Vectors) -> Result<Vec<f64>> {
        let classifier = self.classifier;
        let pool = match &mut self.selections[class] {
            Some(pool) => pool,
            empty => empty.insert(classifier.pool(&self.classes[class])?),
        };
        let search = classifier.index.search_batch(descriptors).top(1).quality(classifier.quality);
        let answers = search.filter(&*pool).run()?;
        let costs = answers.iter().map(|hits| hits.first().map(|hit| hit.distance.powi(2)));
        costs.collect::<Option<_>>().ok_or_else(|| classifier.inconsistent())
    }
}
