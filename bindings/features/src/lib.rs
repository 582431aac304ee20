//! Holds no code. As a default member it gives shared dependencies the same features with and without the
//! bindings, so that `cargo test` and a build of the whole workspace compile them once.
