//! What each fuzz target does with an input. They panic if the library breaks a promise.

#[path = "../../tests/library/hits.rs"]
mod hits;
#[path = "../../tests/library/layout.rs"]
pub mod layout;
#[path = "../../tests/faults/simulation/mod.rs"]
pub mod simulation;

mod filtering;
mod mutation;
mod samples;
mod soundness;
mod specimen;

pub use filtering::filter;
pub use mutation::mutate_file;
pub use soundness::fsck_and_salvage;

use specimen::{Specimen, unless_refused};

/// Repairs the input's checksums, opens it, reads it in every way, and changes it.
pub fn open_and_search(input: &[u8]) {
    let specimen = Specimen::new(&repaired(input));
    let Some(index) = unless_refused(annfile::Index::open(&specimen.path)) else { return };
    specimen::read_in_every_way(&index).into_iter().for_each(|result| _ = unless_refused(result));
    unless_refused(specimen.change());
    unless_refused(specimen.writer(&specimen.path).compact());
}

/// Takes the input for a script of operations and faults on a simulated disk.
pub fn operations(input: &[u8]) {
    simulation::run_script(input, None).unwrap();
}

fn repaired(input: &[u8]) -> Vec<u8> {
    let mut bytes = input.to_vec();
    layout::repair_checksums(&mut bytes);
    bytes
}
