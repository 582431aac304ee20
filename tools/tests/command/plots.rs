//! What the pictures show, read back from their SVG, and `eval plot`.

use serde_json::json;

use crate::sandbox::Sandbox;

pub struct Picture(String);

impl Picture {
    pub fn read(sandbox: &Sandbox) -> Picture {
        Picture(String::from_utf8(sandbox.read("plot.svg")).unwrap())
    }

    fn elements(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.split('<').filter(move |element| element.starts_with(name))
    }

    fn text_of(element: &str) -> &str {
        element.split_once('>').unwrap().1.trim()
    }

    pub fn count(&self, text: &str) -> usize {
        self.elements("text").filter(|element| Self::text_of(element) == text).count()
    }

    /// The colour and the pixels of each curve, and then of each line of the legend.
    pub fn curves(&self) -> Vec<(&str, Vec<(i32, i32)>)> {
        let pixel = |pair: &str| pair.split_once(',').map(|(x, y)| (x.parse().unwrap(), y.parse().unwrap()));
        let lines = self.elements("polyline").filter(|line| attribute(line, "stroke-width") == "2");
        lines
            .map(|it| {
                (attribute(it, "stroke"), attribute(it, "points").split(' ').filter_map(pixel).collect())
            })
            .collect()
    }

    /// Where the first label with this text stands.
    fn place_of(&self, text: &str, axis: &str) -> i32 {
        let label = self.elements("text").find(|element| Self::text_of(element) == text).unwrap();
        attribute(label, axis).parse().unwrap()
    }
}

fn attribute<'a>(element: &'a str, name: &str) -> &'a str {
    element.split_once(&format!(" {name}=\"")).unwrap().1.split_once('"').unwrap().0
}

fn measurements(k: usize, points: &[(f64, f64)]) -> String {
    let line = |&(recall, speed): &(f64, f64)| {
        let point = json!({
            "k": k, "search": "gnns", "recall": recall, "queries_per_second": speed, "codes_scored": 0,
            "exact_distances": 7,
        });
        format!("{point}\n")
    };
    points.iter().map(line).collect()
}

#[test]
fn points_lie_at_the_ticks_of_their_values() {
    let sandbox = Sandbox::new();
    sandbox.write("a.jsonl", measurements(10, &[(0.4, 20_000.0), (0.7, 2000.0), (0.9, 500.0)]));
    sandbox.run("eval plot a.jsonl -o plot.svg");
    let picture = Picture::read(&sandbox);
    let ticks = [("0.4", "20k"), ("0.7", "2k"), ("0.9", "500")];
    assert_eq!(
        picture.curves()[0].1,
        ticks.map(|(x, y)| (picture.place_of(x, "x"), picture.place_of(y, "y")))
    );
    // No codes were scored, so they have no panel.
    assert_eq!((picture.count("recall@10"), picture.count("codes scored per query")), (2, 0));
}

#[test]
fn each_file_is_a_curve_whose_name_stays_text() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("old")).unwrap();
    for name in ["a.jsonl", "old/a.jsonl", "b&c.jsonl"] {
        sandbox.write(name, measurements(10, &[(0.5, 90.0), (1.0, 1e300), (-3.0, 0.0)]));
    }
    sandbox.run("eval plot a.jsonl old/a.jsonl b&c.jsonl --title <script>\x1b -o plot.svg");
    let picture = Picture::read(&sandbox);
    for text in ["a", "old/a.jsonl", "b&amp;c", "&lt;script&gt;\\u{1b}"] {
        assert_eq!(picture.count(text), 1, "{text}");
    }
    let colours = Vec::from_iter(picture.curves().into_iter().map(|(colour, _)| colour));
    assert_eq!(colours, colours[..3].repeat(3));
    assert!(colours[0] != colours[1] && colours[1] != colours[2]);
}

#[test]
fn results_that_cannot_be_drawn_together() {
    let sandbox = Sandbox::with_triangles();
    sandbox.write("a.jsonl", sandbox.run("eval recall x.ann q.npy --json"));
    sandbox.run("eval plot a.jsonl -o plot.svg");
    for (other, message) in [
        (measurements(5, &[(0.5, 1.0)]), "different -k"),
        (sandbox.run("eval recall x.ann q.npy"), "cannot read b.jsonl: it is not JSON"),
        (sandbox.run("info x.ann --json"), "b.jsonl does not hold results of `eval recall --json`"),
        (String::new(), "there are no results in it"),
    ] {
        sandbox.write("b.jsonl", other);
        sandbox.refuses("eval plot a.jsonl b.jsonl -o plot.svg", message);
    }
    sandbox.refuses("eval plot a.jsonl -o a.jsonl", "also an input");
    sandbox.refuses_usage("eval recall x.ann q.npy --plot -", "--plot needs a file");
}
