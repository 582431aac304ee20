//! Counts of what a run has met, which show that it reaches what it is meant to test.

use super::Checked;
use super::step::{Done, Step};
use std::collections::BTreeMap;

#[derive(Debug, Default)]
pub struct Tally(BTreeMap<&'static str, usize>);

impl Tally {
    pub fn count(&mut self, event: &'static str, happened: bool) {
        *self.0.entry(event).or_default() += usize::from(happened);
    }

    pub fn get(&self, event: &str) -> usize {
        self.0.get(event).copied().unwrap_or(0)
    }

    pub fn assert_met(&self, events: &[&str]) {
        let missing: Vec<_> = events.iter().filter(|event| self.get(event) == 0).collect();
        assert!(missing.is_empty(), "the test has never met {missing:?}");
    }

    pub fn add(&mut self, other: Tally) {
        other.0.into_iter().for_each(|(event, count)| *self.0.entry(event).or_default() += count);
    }

    /// `before` and `after` are the file's inode and the number of its commit.
    pub(super) fn count_upkeep(
        &mut self,
        step: &Step,
        done: &Done,
        before: Option<(u64, u64)>,
        after: Option<(u64, u64)>,
    ) -> Checked {
        if let (Step::Commit { .. } | Step::Upkeep, Some(before), Some(after)) = (step, before, after) {
            let own_commits = u64::from(matches!(step, Step::Commit { .. }));
            self.count("rewrites by upkeep", after.0 != before.0);
            self.count("merges by upkeep", after.0 == before.0 && after.1 > before.1 + own_commits);
        }
        let info = done.index.info()?;
        self.count(step.name(), true);
        self.count("indexed segments", info.segments.iter().any(|segment| segment.index.is_some()));
        for kind in ["deleted bitmap", "deleted list", "id text", "fields", "hash codes", "postings"] {
            self.count(kind, info.sections.iter().any(|section| section.name == kind));
        }
        Ok(())
    }
}
