//! Finds the first stories in a few posts, with a stop and a resume halfway.

use annfile::novelty::{DetectionCost, Detector, Document, Options};

/// Each post with the event that it is about.
const POSTS: [(&str, &str); 8] = [
    ("volcano", "Volcano erupts near Grindavik, Iceland"),
    ("bridge", "Council approves the new harbour bridge"),
    ("volcano", "#Volcano erupts in Iceland https://example.com/live"),
    ("cup", "Late goal wins the cup final for Rovers"),
    ("volcano", "@ana a volcano erupts near Grindavik"),
    ("bridge", "New harbour bridge: council approves it at last"),
    ("comet", "Astronomers spot a bright comet"),
    ("cup", "Rovers win the cup final with a late goal"),
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let state = folder.path().join("posts.ann");
    let mut cost = DetectionCost::default();

    for posts in POSTS.chunks(4) {
        let mut detector = Detector::resume(&state, Options::default())?;
        println!("Starting after {} posts.", detector.documents());
        for &(event, post) in posts {
            let verdict = detector.observe(Document::Text(post), post)?;
            let kind = if verdict.thread == verdict.doc { "new thread" } else { "follows" };
            println!(
                "  {}  novelty {:.2}  {kind:<10} {}  {post}",
                verdict.doc, verdict.novelty, verdict.thread
            );
            cost.add(event, verdict.novelty);
        }
        detector.save(&state)?;
    }

    let best = cost.best().ok_or("no post has an event")?;
    println!("The least detection cost is {:.2}, at threshold {:.2}.", best.cost, best.threshold);
    Ok(())
}
