//! Files of several named arrays: .npz, safetensors and HDF5.

use annfile::bf16;

use crate::documents::*;
use crate::files::*;
use crate::sandbox::Sandbox;

#[test]
fn arrays_with_a_value_for_each_row_are_ids_and_fields() {
    let mut tensors = Contents::new([0, 7, u64::MAX]).with("open", [true, true, false]);
    tensors.vectors.rotate_right(1);
    for (name, expected) in [
        ("arrays.npz", Contents::new(IDS).with("year", YEARS).with("open", OPEN).with("seen", seen())),
        ("arrays.h5", Contents::new(IDS).with("meta/year", YEARS).with("meta/open", OPEN)),
        ("arrays.safetensors", tensors),
    ] {
        let sandbox = with_fixtures(&[name]);
        assert_eq!(Contents::built(&sandbox, name), expected);
        sandbox.pipe(&gzip(&fixture(name)), "build - -o piped.ann");
        assert!(sandbox.read("piped.ann") == sandbox.read("built.ann"), "{name}");
    }
    let said = with_fixtures(&["arrays.npz"]).says("build arrays.npz -o x.ann");
    assert!(said.contains("arrays without one value for each row are left out: \"scale\""), "{said}");
}

#[test]
fn one_of_several_matrices_must_be_named() {
    let sandbox = with_fixtures(&["two.npz", "ids.npy", "arrays.npz"]);
    sandbox.refuses(
        "build two.npz -o x.ann",
        "several 2-D arrays: \"docs\" ([3, 2] of f64), \"queries\" ([1, 2] of f32); name that of the vectors with --vector-column",
    );
    sandbox
        .refuses("build two.npz -o x.ann --vector-column emb", "it has no array \"emb\" for --vector-column");
    sandbox.refuses(
        "build arrays.npz -o x.ann --vector-column year",
        "\"year\" ([3] of i16) is not a 2-D array",
    );
    assert_eq!(Contents::built(&sandbox, "two.npz --vector-column docs --ids ids.npy"), Contents::new(IDS));
    let with_fields =
        Contents::built(&sandbox, "two.npz --vector-column docs --fields arrays.npz --columns year");
    assert_eq!(with_fields, Contents::new(IDS).with("year", YEARS));
}

#[test]
fn pickled_and_foreign_data_is_refused() {
    let sandbox = with_fixtures(&["pickled.npz"]);
    sandbox.write("objects.npy", npy("|O", &[1, 2], &[0x80; 40]));
    sandbox.write("rows.zst", b"\x28\xb5\x2f\xfd\0\0");
    for (name, message) in [
        ("pickled.npz", "column \"title\" holds pickled Python objects"),
        ("objects.npy", "its type is '|O': it holds pickled Python objects"),
        ("rows.zst", "it is compressed with zstd"),
    ] {
        sandbox.refuses(&format!("build {name} -o x.ann"), &format!("{name}: {message}"));
    }
    assert_eq!(Contents::built(&sandbox, "pickled.npz --skip-columns title"), Contents::new([0, 1, 2]));
}

#[test]
fn safetensors_name_bf16() {
    let sandbox = Sandbox::new();
    let header = br#"{"w":{"dtype":"BF16","shape":[3,2],"data_offsets":[0,12]}}"#;
    let data = encode(VECTORS.as_flattened(), |value| bf16::from_f32(value).to_le_bytes());
    sandbox.write("model.bin", [&(header.len() as u64).to_le_bytes(), &header[..], &data].concat());
    assert_eq!(Contents::built(&sandbox, "model.bin"), Contents::new([0, 1, 2]));
    assert_eq!(sandbox.info("built.ann")["element"], "bf16");
}

#[test]
fn one_benchmark_file_gives_rows_queries_truth_and_metric() {
    let sandbox = with_fixtures(&["benchmark.hdf5"]);
    let said = sandbox.says("build benchmark.hdf5 -o x.ann");
    assert!(said.contains("its distance is \"angular\", so the metric is cosine"), "{said}");
    assert_eq!(Contents::of(&sandbox, "x.ann"), Contents::new([0, 1, 2]));
    let answers = sandbox.json_lines("query x.ann benchmark.hdf5 --json");
    assert_eq!((answers.len(), answers[0]["hits"][0]["id"].as_u64()), (1, Some(1)));
    let measured = sandbox.json_lines("eval recall x.ann benchmark.hdf5 --truth benchmark.hdf5 -k 2 --json");
    assert_eq!(measured[0]["recall"], 1.0);

    let said = sandbox.says("build benchmark.hdf5 -o y.ann --metric ip");
    assert!(said.contains("its distance is \"angular\", but --metric is ip"), "{said}");
    let mut file = fixture("benchmark.hdf5");
    let place = file.windows(7).position(|bytes| bytes == b"angular").unwrap();
    file[place..][..7].copy_from_slice(b"unknown");
    sandbox.write("other.hdf5", file);
    sandbox.refuses(
        "build other.hdf5 -o z.ann",
        "\"unknown\", which is not supported; choose one with --metric",
    );
}
