//! The options that choose how an index is searched. Those that would have no effect are refused.

use std::path::Path;

use annfile::{Gnns, Index, Quality, Start, Strategy};
use annfile_import::Codes;
use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::failure::WrongUsage;
use crate::options;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Search {
    Auto,
    Buckets,
    Codes,
    Gnns,
    Walk,
}

/// `--max-hamming` and `--restarts` are left to each subcommand, as `eval recall` takes lists of them.
#[derive(clap::Args)]
#[command(next_help_heading = "Classic searches")]
pub struct StrategyOptions {
    /// How to search [default: auto, or what the options below imply]
    #[arg(long, value_name = "S", ignore_case = true)]
    search: Option<Search>,
    /// For gnns: the steps of each walk [default: 10]
    #[arg(long, value_name = "T", value_parser = options::positive)]
    steps: Option<usize>,
    /// For gnns: the neighbours to look at in each step [default: all]
    #[arg(long, value_name = "E", value_parser = options::positive)]
    expand: Option<usize>,
    /// For gnns: start at `random` rows, or by `hash` at those with the nearest codes [default: random]
    #[arg(long, value_name = "HOW")]
    start: Option<Start>,
    /// For gnns: end a walk at the first step that brings it no nearer
    #[arg(long)]
    stop_early: bool,
}

impl StrategyOptions {
    pub fn strategy(&self, max_hamming: Option<usize>, restarts: Option<usize>) -> Result<Strategy> {
        let options = [
            ("--max-hamming", Search::Buckets, max_hamming.is_some()),
            ("--restarts", Search::Gnns, restarts.is_some()),
            ("--steps", Search::Gnns, self.steps.is_some()),
            ("--expand", Search::Gnns, self.expand.is_some()),
            ("--start", Search::Gnns, self.start.is_some()),
            ("--stop-early", Search::Gnns, self.stop_early),
        ];
        let mut given = options.iter().filter(|(.., is_given)| *is_given);
        let search = self.search.or(given.clone().next().map(|&(_, owner, _)| owner)).unwrap_or(Search::Auto);
        if let Some(&(option, owner, _)) = given.find(|&&(_, owner, _)| owner != search) {
            let reason = format!("it is for --search {}", owner.name());
            return Err(no_effect(option, search, &reason).into());
        }
        let usual = Gnns::default();
        Ok(match search {
            Search::Auto => Strategy::Auto,
            Search::Buckets => Strategy::Buckets { max_hamming },
            Search::Codes => Strategy::Codes,
            Search::Walk => Strategy::Walk,
            Search::Gnns => Strategy::Gnns(Gnns {
                restarts: restarts.unwrap_or(usual.restarts),
                steps: self.steps.unwrap_or(usual.steps),
                expand: self.expand,
                start: self.start.unwrap_or(usual.start),
                stops_early: self.stop_early,
            }),
        })
    }
}

impl Search {
    fn of(strategy: Strategy) -> Search {
        match strategy {
            Strategy::Buckets { .. } => Search::Buckets,
            Strategy::Codes => Search::Codes,
            Strategy::Gnns(_) => Search::Gnns,
            Strategy::Walk => Search::Walk,
            _ => Search::Auto,
        }
    }

    fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

pub fn name_of(strategy: Strategy) -> String {
    Search::of(strategy).name()
}

pub fn check_quality(strategy: Strategy, quality: Quality) -> Result<()> {
    let option = match quality {
        Quality::Recall(_) => "--recall",
        Quality::Effort(_) => "--effort",
        _ => "--exact",
    };
    let search = Search::of(strategy);
    let (is_heeded, reason) = match search {
        Search::Auto => return Ok(()),
        Search::Codes | Search::Walk => (quality != Quality::Exact, "--recall or --effort sets its work"),
        Search::Buckets => (false, "--max-hamming sets its work"),
        Search::Gnns => (false, "--restarts, --steps and --expand set its work"),
    };
    ensure!(is_heeded, no_effect(option, search, reason));
    Ok(())
}

/// The queries' own codes.
pub fn open_codes(path: &Path, index: &Index) -> Result<Codes> {
    let unwanted = || WrongUsage("--codes has no effect, as the index was not built with --codes".to_owned());
    let wanted_bytes = index.method().given_code_bytes.ok_or_else(unwanted)?;
    let codes = Codes::open(path)?;
    let (name, bits, wanted_bits) = (codes.name(), 8 * codes.code_bytes(), 8 * wanted_bytes);
    ensure!(
        bits == wanted_bits,
        "{name}: its codes have {bits} bits, but those of the index have {wanted_bits}"
    );
    Ok(codes)
}

fn no_effect(option: &str, search: Search, reason: &str) -> WrongUsage {
    WrongUsage(format!("{option} has no effect on --search {}: {reason}", search.name()))
}
