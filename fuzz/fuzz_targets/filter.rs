//! Treats any bytes as the text of a filter.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| annfile_fuzz::filter(text));
