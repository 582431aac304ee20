//! Whole hashers: every combination, awkward rows, and their bytes.

use super::*;
use Projection::*;
use Quantizer::*;

const PROJECTIONS: [Projection; 8] = [Lsh, Pcah, Itq, Sh, Sikh, Ssh, Bre, MinHash];
const QUANTIZERS: [Quantizer; 5] = [Sbq, Dbq, Mq, Npq, Vbq];

fn dim_of(examples: &Examples) -> Option<usize> {
    (examples.encoding != Encoding::Sparse).then_some(examples.dim)
}

fn in_two_parts(projection: Projection, quantizer: Quantizer, bits: usize) -> Method {
    Method { tables: Some(2), ..method(projection, quantizer, bits) }
}

#[test]
fn every_combination_encodes_alike_alone_in_a_batch_and_from_its_bytes() {
    let rows = cloud(45, 14, 1).mapv(|value| value.max(0.0));
    let entries = scattered(&rows);
    // NPQ would find no thresholds for MinHash, unless neighbours were sets that overlap.
    let sets = Examples { metric: Metric::Jaccard, ..sparse(&entries) };
    let (of_numbers, of_sets) = PROJECTIONS.split_at(7);
    for (examples, projections) in
        [(dense(&rows), of_numbers), (sparse(&entries), of_numbers), (sets, of_sets)]
    {
        for (projection, quantizer) in projections.iter().flat_map(|&p| QUANTIZERS.map(|q| (p, q))) {
            println!("{projection} {quantizer} {:?}", examples.encoding);
            let hasher = train(&examples, in_two_parts(projection, quantizer, 13)).unwrap();
            assert_eq!(Hasher::parse(&hasher.to_bytes(), dim_of(&examples)).as_ref(), Ok(&hasher));
            let all = codes(&hasher, &examples);
            let parts: Vec<&[u8]> = all.chunks(hasher.part_bytes()).collect();
            assert!(
                parts.chunks(2).any(|row| row[0] != row[1]) && parts.chunks(2).any(|row| row[0] != parts[0])
            );
            for (place, expected) in parts.iter().enumerate() {
                let (row, part, mut alone) = (place / 2, place % 2, vec![0x55; hasher.part_bytes()]);
                hasher.encode(
                    kernels(),
                    examples.encoding,
                    &examples.rows[row..=row],
                    part..part + 1,
                    &mut alone,
                );
                assert_eq!(&alone, expected);
                let is_set = |bytes: &[u8], bit: usize| bytes[bit / 8] << (bit % 8) >= 0x80;
                let mut padding = hasher.used_bits(part)..8 * alone.len();
                assert!(padding.all(|bit| !is_set(&alone, bit) && is_set(hasher.layout(part), bit)));
            }
        }
    }
}

#[test]
fn training_depends_on_neither_threads_nor_earlier_training() {
    let rows = cloud(400, 20, 2);
    let pool = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    for examples in [dense(&rows), sparse(&scattered(&rows))] {
        let methods =
            [(Lsh, Vbq), (Lsh, Sbq), (Sikh, Sbq), (Pcah, Sbq), (Itq, Sbq), (Sh, Sbq), (Sh, Mq), (Sh, Npq)];
        let methods = methods.map(|(projection, quantizer)| method(projection, quantizer, 6));
        let in_turn = pool(3).install(|| {
            let watcher = Watcher::default();
            let mut trainer = Trainer::new(&examples, 7, &watcher);
            methods.map(|method| trainer.train(&method).unwrap())
        });
        assert_eq!(in_turn, pool(1).install(|| methods.map(|method| train(&examples, method).unwrap())));
    }
}

#[test]
fn codes_survive_a_change_of_offset_scale_or_element() {
    let rows = cloud(120, 10, 3).mapv(|value| (value * 20.0).round().clamp(-127.0, 127.0));
    for projection in [Lsh, Pcah, Sh, Sikh] {
        let method = method(projection, Mq, 16);
        let hasher = train(&dense(&rows), method).unwrap();
        let expected = codes(&hasher, &dense(&rows));
        for moved in [&rows + 1e4, &rows * 2.0_f32.powi(120), &rows * 2.0_f32.powi(-120)] {
            let found = codes(&train(&dense(&moved), method).unwrap(), &dense(&moved));
            assert!(found.iter().zip(&expected).filter(|(a, b)| a != b).count() <= 2, "{projection}");
        }
        let bytes: Vec<u8> = rows.iter().map(|&value| value as i8 as u8).collect();
        let (encoding, bytes) = (Encoding::Plain(Element::I8), bytes.chunks(10).collect());
        assert_eq!(codes(&hasher, &Examples { encoding, rows: bytes, ..dense(&rows) }), expected);
    }
}

#[test]
fn under_cosine_a_code_ignores_length() {
    let rows = cloud(60, 10, 4);
    let longer = &rows * 64.0;
    for (examples, longer) in
        [(dense(&rows), dense(&longer)), (sparse(&scattered(&rows)), sparse(&scattered(&longer)))]
    {
        let examples = Examples { metric: Metric::Cosine, ..examples };
        let hasher = train(&examples, method(Sikh, Mq, 32)).unwrap();
        assert_eq!(codes(&hasher, &examples), codes(&hasher, &longer));
    }
}

#[test]
fn a_set_has_one_code_whatever_its_values_or_encoding() {
    let rows = cloud(60, 21, 8);
    let (ones, mut packed) = (rows.mapv(|value| f32::from(value != 0.0)), Vec::new());
    ones.rows().into_iter().for_each(|row| Encoding::Bits.encode(row.as_slice().unwrap(), &mut packed));
    let (weighted, plain) = (scattered(&rows), scattered(&ones));
    for projection in [Lsh, Pcah, Sikh, MinHash] {
        let sets = Examples { metric: Metric::Jaccard, ..sparse(&weighted) };
        let hasher = train(&sets, method(projection, Sbq, 16)).unwrap();
        assert_eq!(codes(&hasher, &sets), codes(&hasher, &sparse(&plain)));
        let (encoding, rows) = (Encoding::Bits, packed.chunks(3).collect());
        let bits = Examples { encoding, rows, metric: Metric::Hamming, ..dense(&ones) };
        let hasher = train(&bits, method(projection, Sbq, 16)).unwrap();
        assert_eq!(codes(&hasher, &bits), codes(&hasher, &dense(&ones)));
    }
}

#[test]
fn degenerate_rows_give_a_hasher_or_a_reason() {
    let extremes = Array2::from_shape_fn((9, 5), |(row, at)| [f32::MAX, f32::MIN, 1e-44][row * at % 3]);
    for rows in [Array2::zeros((1, 5)), Array2::zeros((9, 5)), Array2::ones((9, 5)), cloud(2, 5, 5), extremes]
    {
        for examples in [dense(&rows), sparse(&scattered(&rows))] {
            for (projection, quantizer) in PROJECTIONS.into_iter().flat_map(|p| QUANTIZERS.map(|q| (p, q))) {
                match train(&examples, in_two_parts(projection, quantizer, 4)) {
                    Ok(hasher) => {
                        let parsed = Hasher::parse(&hasher.to_bytes(), dim_of(&examples)).unwrap();
                        assert_eq!(codes(&parsed, &examples), codes(&hasher, &examples));
                    }
                    Err(error) => assert!(projection != Lsh || matches!(quantizer, Npq | Vbq), "{error}"),
                }
            }
        }
    }
}

#[test]
fn what_cannot_be_learned_is_refused_with_the_reason() {
    let reason = |rows: &Array2<f32>, method| train(&dense(rows), method).unwrap_err().to_string();
    assert!(reason(&cloud(8, 20, 6), method(Itq, Sbq, 8)).contains("needs 8 components"));
    assert!(reason(&Array2::ones((80, 3)), method(Sikh, Sbq, 8)).contains("bandwidth"));
    assert!(reason(&Array2::ones((80, 3)), method(Lsh, Npq, 8)).contains("pairs of neighbours"));
    assert!(reason(&Array2::ones((0, 3)), method(Lsh, Sbq, 8)).contains("without rows"));
}

#[test]
fn damaged_bytes_are_refused_or_harmless() {
    let rows = cloud(12, 3, 7);
    for examples in [dense(&rows), sparse(&scattered(&rows))] {
        for (projection, quantizer) in [(Sikh, Dbq), (Pcah, Vbq), (MinHash, Mq)] {
            let bytes = train(&examples, in_two_parts(projection, quantizer, 3)).unwrap().to_bytes();
            let dim = dim_of(&examples);
            assert!(
                Hasher::parse(&bytes, Some(4)).is_err()
                    && Hasher::parse(&[&bytes[..], &[0]].concat(), dim).is_err()
            );
            for place in 0..bytes.len() {
                assert!(Hasher::parse(&bytes[..place], dim).is_err());
                for change in [1, 2, 4, 0x80, 0xFF] {
                    let mut damaged = bytes.clone();
                    damaged[place] ^= change;
                    if let Ok(hasher) = Hasher::parse(&damaged, dim) {
                        assert!(codes(&hasher, &examples).len() < 100);
                    }
                }
            }
        }
    }
}
