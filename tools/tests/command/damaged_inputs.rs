//! A cropped or damaged file of any binary format gives rows or an error, and never a crash.

use annfile_import::{Input, Options};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

use crate::documents::*;
use crate::files::*;
use crate::sandbox::Sandbox;

const SPECIMENS: [&str; 10] = [
    "sparse-csr.npz",
    "sparse.parquet",
    "documents-pandas.parquet",
    "documents-polars.parquet",
    "documents.feather",
    "documents.arrows",
    "arrays.npz",
    "arrays.safetensors",
    "arrays.h5",
    "benchmark.hdf5",
];

#[test]
fn a_cropped_download_is_called_so() {
    let sandbox = Sandbox::new();
    let gzipped = ("base.npy.gz", gzip(&npy_f32(&whole_numbers(1000, 8), 2)));
    for (name, file) in SPECIMENS.map(|name| (name, fixture(name))).into_iter().chain([gzipped]) {
        for length in [file.len() / 2, file.len() - 20] {
            sandbox.write(name, &file[..length]);
            sandbox.refuses(&format!("build {name} -o x.ann"), &format!("{name}: it is cropped"));
        }
    }
}

#[test]
fn checksums_are_checked() {
    let sandbox = with_fixtures(&["arrays.npz"]);
    sandbox.damage("arrays.npz", &VECTORS[2]);
    sandbox.refuses("build arrays.npz -o x.ann", "an array does not match its checksum");
    let mut file = gzip(&npy_f32(&whole_numbers(20_000, 9), 2));
    let checksum = file.len() - 8;
    file[checksum] ^= 1;
    sandbox.write("base.npy.gz", file);
    sandbox.refuses("build base.npy.gz -o x.ann", "base.npy.gz: its gzip data is damaged");
}

#[test]
fn changed_bytes_never_panic() {
    let seed = std::env::var("ANNFILE_SEED").map_or(1, |seed| seed.parse().unwrap());
    println!("seed {seed}");
    let (sandbox, mut random) = (Sandbox::new(), Xoshiro256PlusPlus::seed_from_u64(seed));
    for name in SPECIMENS {
        let mut refusals = 0;
        for _ in 0..150 {
            let mut file = fixture(name);
            for _ in 0..3 {
                let place = random.next_u64() as usize % file.len();
                file[place] = random.next_u64() as u8;
            }
            sandbox.write(name, file);
            let read = || {
                let mut input = Input::open(&sandbox.path(name), &Options::default())?;
                let rows = input.read(100)?;
                assert!(input.columns().iter().all(|column| column.values.len() == rows));
                assert!(rows == 0 || input.vectors()?.rows() == rows);
                anyhow::Ok(())
            };
            if let Err(error) = read() {
                assert!(error.to_string().contains(name), "{error:#}");
                refusals += 1;
            }
        }
        assert!(refusals > 0, "{name}");
    }
}

#[test]
fn an_arrow_stream_that_stops_between_batches_is_cropped() {
    let (sandbox, stream) = (Sandbox::new(), fixture("documents.arrows"));
    for missing in [8, 6] {
        sandbox.write("cut.arrows", &stream[..stream.len() - missing]);
        sandbox.refuses("build cut.arrows -o x.ann", "it lacks the end mark");
    }
}

#[test]
fn tables_that_are_joined_end_to_end_lose_no_rows_in_silence() {
    let sandbox = Sandbox::new();
    for (name, message) in [
        ("documents.arrows", "more follows the end of its Arrow stream"),
        ("documents-pandas.parquet", "several Parquet files"),
        ("documents-polars.parquet", "several Parquet files"),
        ("documents-duckdb.parquet", "several Parquet files"),
    ] {
        sandbox.write(name, fixture(name).repeat(2));
        sandbox.refuses(&format!("build {name} -o x.ann"), message);
    }
}
