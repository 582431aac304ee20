//! `eval codes` gives the library's scores, and draws them.

use annfile::eval::{self, CodeTrial};
use annfile::{Projection, Quantizer, Vectors};
use serde_json::json;

use crate::classic_builds::{DIM, base, with_rows};
use crate::files::*;
use crate::plots::Picture;

#[test]
fn every_option_reaches_the_trial() {
    let sandbox = with_rows();
    let mut values = base();
    let sides =
        Vec::from_iter(values.chunks(DIM).map(|row| 1 + u32::from((row[0] < 50.0) != (values[0] < 50.0))));
    let labelled = CodeTrial {
        projections: vec![Projection::Ssh, Projection::Lsh],
        quantizers: vec![Quantizer::Mq, Quantizer::Sbq],
        bits: vec![8, 4],
        splits: 2,
        seed: 5,
        labels: Some(sides),
        ..CodeTrial::default()
    };
    let check = |arguments: &str, values: &[f32], trial: &CodeTrial| {
        let scores = eval::codes(Vectors::new(values, DIM).unwrap(), trial, |_| ()).unwrap();
        let expected = scores.iter().map(|score| {
            let (projection, quantizer) = (score.projection.name(), score.quantizer.name());
            json!({
                "projection": projection, "quantizer": quantizer, "bits": score.bits, "auprc": score.auprc,
                "curve": score.curve,
            })
        });
        let expected = String::from_iter(expected.map(|score| format!("{score}\n")));
        assert_eq!(sandbox.run(&format!("eval codes {arguments} --json")), expected);
    };
    let options = "--projection ssh,lsh --quantiser mq,sbq,mq --bits 8,4 --splits 2 --seed 5 --label side";
    check(&format!("labelled.csv {options} --threads 1"), &values, &labelled);

    // A term that every row has would get no weight.
    values.iter_mut().for_each(|count| *count = (*count - 40.0).max(0.0));
    sandbox.write("counts.npy", npy_f32(&values, DIM));
    check("counts.npy --projection lsh --tfidf", &values, &CodeTrial { tfidf: true, ..CodeTrial::default() });
}

#[test]
fn one_length_gives_precision_and_several_give_the_area() {
    let sandbox = with_rows();
    let run =
        |options: &str| sandbox.run(&format!("eval codes base.npy --splits 1 --plot plot.svg {options}"));
    let table = run("--projection lsh,pcah --quantizer sbq,dbq,mq --bits 8");
    let cells = Vec::from_iter(table.split_whitespace());
    assert_eq!((cells.len(), &cells[3..7]), (4 * 7, &["AUPRC", "lsh", "sbq", "8"][..]));
    let picture = Picture::read(&sandbox);
    assert_eq!(["precision", "lsh, 8 bits", "pcah, 8 bits", "dbq"].map(|it| picture.count(it)), [2, 1, 1, 1]);
    assert_eq!(picture.curves().len(), 2 * 3 + 3);

    run("--projection lsh,sikh --bits 64,4,16");
    let picture = Picture::read(&sandbox);
    assert_eq!(["AUPRC", "bits", "sbq", "sikh"].map(|text| picture.count(text)), [1; 4]);
    let lsh = &picture.curves()[0].1;
    assert!(lsh.len() == 3 && lsh.is_sorted_by(|a, b| a.0 < b.0 && a.1 > b.1), "{lsh:?}");
}

#[test]
fn a_trial_that_cannot_work_is_refused() {
    let sandbox = with_rows();
    sandbox.refuses_usage("eval codes base.npy --projection ssh", "--label");
    sandbox.refuses_usage("eval codes labelled.csv --projection lsh --label side", "no effect");
    sandbox.refuses_usage("eval codes base.npy --projection lsh --bits 8,0", "at least 1");
    sandbox.refuses("eval codes labelled.csv --projection ssh --bits 4 --label colour", "colour");
    sandbox.refuses("eval codes base.npy --projection lsh,pcah --bits 4,9 --plot plot.svg", "8 dimensions");
    sandbox.refuses("eval codes base.npy --projection lsh --plot base.npy", "also an input");
    let mut values = base();
    values[5 * DIM + 2] = f32::NAN;
    sandbox.write("nan.npy", npy_f32(&values, DIM));
    sandbox.refuses("eval codes nan.npy --projection lsh", "nan.npy: row 5, column 2");
}
