//! What holds for any text that is taken for a filter.

use crate::samples::sample_columns;
use crate::simulation::model::DIM;
use crate::simulation::step::Site;
use crate::simulation::{FILE_NAME, temporary_folder};
use annfile::{Error, Filter, Id, Index, Result, Thresholds, Value, Vectors};
use std::collections::BTreeSet;
use std::sync::LazyLock;

const ROWS: usize = 300;

/// The same rows in one segment and in many, which select them in other ways.
static INDEXES: LazyLock<[Index; 2]> = LazyLock::new(|| {
    [ROWS, 70].map(|most_segment_rows| {
        let folder = temporary_folder();
        let thresholds = Thresholds { most_segment_rows, ..Thresholds::default() };
        let builder = Site::unsynced(&folder.path().join(FILE_NAME)).builder().thresholds(thresholds);
        let vectors = Vectors::new(&[0f32; ROWS * DIM], DIM).unwrap();
        builder.build(vectors.with_fields(&sample_columns(0..ROWS))).unwrap()
    })
});

/// Parses `text`, with a parameter for each question mark, and selects by it.
pub fn filter(text: &str) {
    let samples: [Value; 4] = [1.into(), "a".into(), Value::Null, vec!["a", "é"].into()];
    let parameters = samples.into_iter().cycle().skip(text.len() % 4).take(text.matches('?').count());
    let filter = Filter::parse_with(text, &Vec::from_iter(parameters));
    match filter.and_then(|filter| Ok((selected(&INDEXES[0], &filter)?, filter))) {
        Ok((matching, filter)) => {
            assert_eq!(selected(&INDEXES[1], &filter).unwrap(), matching);
            let failing = selected(&INDEXES[0], &!filter.clone()).unwrap();
            assert!(matching.is_disjoint(&failing));
            assert_eq!(selected(&INDEXES[0], &filter.clone().or(!filter)).unwrap(), &matching | &failing);
        }
        Err(error) => {
            let (message, Error::Filter { bytes: Some(bytes), .. }) = (error.to_string(), &error) else {
                panic!("{error:?}")
            };
            assert!(text.get(bytes.clone()).is_some(), "{error:?}");
            assert!(message.len() < 2000 && message.matches(char::is_control).eq(["\n"; 2]), "{message:?}");
        }
    }
}

pub fn selected(index: &Index, filter: &Filter) -> Result<BTreeSet<Id>> {
    index.select(filter)?.ids().collect()
}
