//! Files that users may well try, but that cannot be read. They are told why.

use anyhow::{Result, bail, ensure};

use crate::Source;

const COMPRESSIONS: [(&[u8], &str); 4] = [
    (b"\x28\xb5\x2f\xfd", "zstd"),
    (b"\xfd7zXZ\0", "xz"),
    (b"BZh91AY", "bzip2"),
    (b"\x04\x22\x4d\x18", "lz4"),
];

pub(crate) fn refuse(source: &Source) -> Result<()> {
    let head = source.head();
    if let Some((_, program)) = COMPRESSIONS.iter().find(|(magic, _)| head.starts_with(magic)) {
        bail!(
            "it is compressed with {program}, and only gzip is undone here; pipe it through `{program} -dc`"
        );
    }
    ensure!(
        !matches!(head, [0x80, 2..=5, ..])
            || !["pkl", "pickle", "pt", "pth", "joblib"].contains(&source.extension()),
        "it holds pickled Python objects, which are never loaded; save the array as .npy or safetensors"
    );
    Ok(())
}
