//! Makes the golden files that are missing: `cargo test --test library write_golden -- --ignored`.
//! One that a release has had is never made again.

use crate::case::{Folder, always_indexed};
use crate::catalogue::Catalogue;
use crate::data::Random;
use crate::golden::{golden_folder, record};
use crate::recipes::RECIPES;
use crate::specimen::{Specimen, writer};
use annfile::{
    Builder, Column, Element, FieldType, Graph, Index, Method, Metric, Projection, Quantizer, Store,
};
use std::fs;

/// 250 rows of which 20 are deleted, and a second segment of 10.
fn dense(element: Element, dim: usize, options: impl FnOnce(Builder) -> Builder) -> Vec<u8> {
    let (folder, rows) = (Folder::new(), Random::new(9).embeddings(260, dim, 6).fitted_to(element));
    let ((first, later), classes) =
        (rows.hold_out(10), [Column::new("class", FieldType::Integer, (0..250).map(|row| row % 3))]);
    let builder = options(folder.builder(dim).element(element).thresholds(always_indexed()));
    builder.build(first.vectors().with_fields(&classes)).unwrap();
    let mut transaction = writer(&folder.file()).begin().unwrap();
    transaction.add(later.vectors()).unwrap();
    transaction.delete(&Vec::from_iter((0..200u64).step_by(10))).unwrap();
    transaction.set_metadata(b"golden\0").unwrap();
    transaction.commit().unwrap();
    folder.bytes()
}

fn classic(projection: Projection, quantizer: Quantizer, graph: Graph) -> Vec<u8> {
    let (degree, bits) = ((graph != Graph::None).then_some(4), Some(8));
    let (projection, quantizer, graph) = (Some(projection), Some(quantizer), Some(graph));
    let method = Method { projection, quantizer, graph, degree, bits, ..Method::default() };
    let label = (projection == Some(Projection::Ssh)).then_some("class");
    dense(Element::F32, 10, |builder| label.into_iter().fold(builder.method(method), Builder::label))
}

#[test]
#[ignore = "it writes into the source tree"]
fn write_golden_files() {
    let mut files = vec![
        ("text-ids-and-fields", Catalogue::new().bytes),
        ("f16-cosine", dense(Element::F16, 10, |builder| builder.metric(Metric::Cosine))),
        ("bf16-ip", dense(Element::Bf16, 10, |builder| builder.metric(Metric::InnerProduct))),
        ("u8-three-lines", dense(Element::U8, 130, |builder| builder.code_bytes(192))),
        ("i8", dense(Element::I8, 10, |builder| builder)),
        ("stored-as-i8", dense(Element::F32, 20, |builder| builder.store(Store::I8))),
        ("stored-as-f16", dense(Element::F32, 10, |builder| builder.store(Store::F16))),
        ("itq-dbq-naive", classic(Projection::Itq, Quantizer::Dbq, Graph::Naive)),
        ("sh-mq", classic(Projection::Sh, Quantizer::Mq, Graph::None)),
        ("sikh-npq", classic(Projection::Sikh, Quantizer::Npq, Graph::None)),
        ("ssh", classic(Projection::Ssh, Quantizer::Sbq, Graph::None)),
        ("bre-small-world", classic(Projection::Bre, Quantizer::Sbq, Graph::SmallWorld)),
    ];
    files.extend(RECIPES.map(|recipe| (recipe.name, Specimen::changed(recipe).bytes)));
    fs::create_dir_all(golden_folder()).unwrap();
    for (name, bytes) in files {
        let path = golden_folder().join(name).with_extension("ann");
        if !path.exists() {
            fs::write(&path, bytes).unwrap();
            fs::write(path.with_extension("json"), format!("{}\n", record(&Index::open(&path).unwrap())))
                .unwrap();
        }
    }
}
