//! One line of progress on standard error, drawn only on a terminal and cleared when dropped.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

const WITH_TOTAL: &str = "{msg:20} [{bar:30}] {percent:>3}%  {elapsed}";
const WITHOUT_TOTAL: &str = "{msg:20} {spinner} {elapsed}";

#[derive(Clone)]
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new() -> Self {
        let bar = ProgressBar::new_spinner();
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        Progress(bar)
    }

    pub fn hidden() -> Self {
        Progress(ProgressBar::hidden())
    }

    pub fn show(&self, stage: &'static str, done: u64, total: Option<u64>) {
        if self.0.message() != stage {
            let template = if total.is_some() { WITH_TOTAL } else { WITHOUT_TOTAL };
            let style = ProgressStyle::with_template(template).expect("the templates are valid");
            self.0.set_style(style.progress_chars("=> "));
            self.0.set_message(stage);
        }
        self.0.update(|state| {
            state.set_len(total.unwrap_or(0));
            state.set_pos(done);
        });
    }

    pub fn clear(&self) {
        self.0.finish_and_clear();
    }
}
