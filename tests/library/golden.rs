//! The files in `tests/golden/`, which earlier releases wrote, open whole and give their recorded answers.

use crate::case::Folder;
use crate::specimen::{is_near, writer};
use crate::strategies::strategies_of;
use annfile::{Answers, Filter, Index, Quality, Row, Strategy, Vectors, fsck};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

const QUERIES: usize = 12;
const K: usize = 4;
/// A later search may take other ways than the recorded one, and find so many of its hits fewer.
const SPARE_HITS: u64 = 3;

pub fn golden_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden/v1")
}

fn golden_files() -> Vec<PathBuf> {
    let paths = fs::read_dir(golden_folder()).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "ann")).collect()
}

fn as_json(value: annfile::Value) -> Value {
    match value {
        annfile::Value::Null => Value::Null,
        annfile::Value::Integer(number) => json!(number),
        annfile::Value::Float(number) => json!([number.to_bits()]),
        annfile::Value::Boolean(truth) => json!(truth),
        annfile::Value::Text(text) => json!(text),
        annfile::Value::Timestamp(time) => json!([time.unix_nanos().to_string()]),
        annfile::Value::List(items) => json!(items),
    }
}

/// All that the file holds for its user, with a checksum in place of the bulk.
fn content(index: &Index) -> Value {
    let mut hasher = crc32fast::Hasher::new();
    for row in index.rows().map(Result::unwrap) {
        let code = index.method().has_codes().then(|| index.code_of(&row.id).unwrap());
        let bits = Vec::from_iter(row.vector.iter().map(|value| value.to_bits()));
        let values = Vec::from_iter(row.fields.into_values().into_iter().map(as_json));
        hasher.update(json!([row.id.to_string(), bits, row.indices, code, values]).to_string().as_bytes());
    }
    let fields = index.fields().iter().map(|field| format!("{}: {}", field.name(), field.field_type()));
    json!({
        "rows": index.len(),
        "kind": format!("{} of {}, {}", index.dim(), index.element(), index.metric()),
        "fields": Vec::from_iter(fields),
        "metadata": index.metadata(),
        "is_tuned": index.is_tuned(),
        "checksum": hasher.finalize(),
    })
}

/// The queries are rows, spread over the file.
fn search(index: &Index, strategy: Strategy, quality: Quality, filter: Option<&Filter>) -> Answers {
    let rows = index.rows().step_by(index.len() as usize / QUERIES).take(QUERIES);
    let (mut starts, mut indices, mut values, mut codes) = (vec![0], Vec::new(), Vec::new(), Vec::new());
    for Row { id, vector, indices: own_indices, .. } in rows.map(Result::unwrap) {
        values.extend(vector);
        indices.extend(own_indices.into_iter().flatten());
        starts.push(indices.len() as u64);
        codes.extend(
            index.method().given_code_bytes.iter().flat_map(|_| index.code_of(&id).unwrap().unwrap()),
        );
    }
    let queries = match indices.is_empty() {
        true => Vectors::new(&values, index.dim()),
        false => Vectors::sparse(&starts, &indices, &values, index.dim()),
    };
    let search =
        index.search_batch(queries.unwrap()).codes(&codes).top(K).strategy(strategy).quality(quality);
    filter.map_or(search, |filter| search.filter(filter)).run().unwrap()
}

fn hits_of(answers: &Answers) -> Value {
    answers.iter().flatten().map(|hit| json!([hit.id.to_string(), hit.distance])).collect()
}

/// What the file answers: whole where that is defined, and else by how many exact hits each strategy finds.
pub fn record(index: &Index) -> Value {
    let exact = search(index, Strategy::Auto, Quality::Exact, None);
    let found_by = |strategy| {
        let answers = search(index, strategy, Quality::Effort(10), None);
        let pairs = answers.iter().zip(exact.iter());
        let found =
            pairs.flat_map(|(hits, exact)| hits.iter().filter(|hit| hit.distance <= exact[K - 1].distance));
        json!({"found": found.count(), "by_codes": answers.work().codes_scored > 0})
    };
    let by_field = |field: &annfile::Field| {
        let filter = annfile::field(field.name()).is_not_null();
        hits_of(&search(index, Strategy::Auto, Quality::Exact, Some(&filter)))
    };
    let buckets =
        || hits_of(&search(index, Strategy::Buckets { max_hamming: Some(1) }, Quality::default(), None));
    let mut hits = vec![hits_of(&exact)];
    hits.extend(index.method().has_codes().then(buckets));
    hits.extend(index.fields().iter().map(by_field));
    let strategies = Vec::from_iter(strategies_of(&index.method()).into_iter().map(found_by));
    json!({"content": content(index), "hits": hits, "strategies": strategies})
}

fn items(list: &Value) -> impl ExactSizeIterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn recorded_for(path: &Path) -> Value {
    println!("{}", path.display());
    serde_json::from_slice(&fs::read(path.with_extension("json")).unwrap()).unwrap()
}

#[track_caller]
fn assert_same_hits(found: &Value, recorded: &Value) {
    assert_eq!(items(found).len(), items(recorded).len());
    for (found, recorded) in items(found).zip(items(recorded)) {
        let [distance, recorded_distance] = [found, recorded].map(|hit| hit[1].as_f64().unwrap());
        assert!(found[0] == recorded[0] && is_near(distance, recorded_distance), "{found} was {recorded}");
    }
}

#[test]
fn they_open_whole_and_give_the_recorded_answers() {
    for path in golden_files() {
        let (recorded, report) = (recorded_for(&path), fsck(&path).unwrap());
        assert!(report.is_ok(), "{report:?}");
        let found = record(&Index::open(&path).unwrap());
        assert_eq!(found["content"], recorded["content"]);
        items(&found["hits"])
            .zip(items(&recorded["hits"]))
            .for_each(|(now, then)| assert_same_hits(now, then));
        for (now, then) in items(&found["strategies"]).zip(items(&recorded["strategies"])) {
            let [count, recorded_count] = [now, then].map(|outcome| outcome["found"].as_u64().unwrap());
            assert!(
                count + SPARE_HITS >= recorded_count && now["by_codes"] == then["by_codes"],
                "{now} was {then}"
            );
        }
    }
}

#[test]
fn they_keep_their_content_through_a_compaction() {
    for path in golden_files() {
        let (recorded, copy) = (recorded_for(&path), Folder::new());
        fs::copy(&path, copy.file()).unwrap();
        assert_eq!(content(&writer(&copy.file()).compact().unwrap()), recorded["content"]);
    }
}

#[test]
fn they_cover_the_format() {
    let mut met = BTreeSet::new();
    for index in golden_files().iter().map(|path| Index::open(path).unwrap()) {
        let (info, method) = (index.info().unwrap(), index.method());
        assert!(info.segments.len() > 1 && info.segments[0].deleted_rows > 0, "{info:?}");
        met.extend(info.sections.iter().map(|section| section.name.to_owned()));
        met.extend(info.segments.iter().map(|segment| format!("stored as {}", segment.stored_as)));
        met.extend([
            index.element().to_string(),
            index.metric().to_string(),
            format!("{} ids", index.id_kind().unwrap()),
        ]);
        met.extend(method.projection.map(|projection| projection.to_string()));
        met.extend(method.quantizer.map(|quantizer| quantizer.to_string()));
        met.extend(method.graph.map(|graph| graph.to_string()));
    }
    let sections = "vectors,ids,id order,model,anchors,codes,refinements,bucket tree,bucket codes,edge offsets,edges,\
        calibration,deleted bitmap,deleted list,id text,fields,row ends,given codes,hash codes,hash tables,\
        code calibration,postings,hasher";
    let rows = "f32,f16,bf16,u8,i8,bit,sparse,stored as scaled i8,number ids,text ids,l2,cosine,ip,l1,lp:3,hamming,jaccard";
    let methods = "lsh,pcah,itq,sh,sikh,ssh,bre,minhash,sbq,dbq,mq,npq,vbq,none,naive,fast,aknn,small-world";
    let all = [sections, rows, methods].into_iter().flat_map(|names| names.split(','));
    assert_eq!(Vec::from_iter(all.filter(|name| !met.contains(*name))), [""; 0]);
}
