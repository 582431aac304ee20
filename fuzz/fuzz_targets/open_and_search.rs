//! Treats any bytes as an index file.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    annfile_fuzz::exercise(input);
});
