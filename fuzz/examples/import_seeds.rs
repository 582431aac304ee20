//! The first inputs of the target `import`: a tiny file of each format.

/// Their format is recognised.
const TEXTS: [(&str, &str); 10] = [
    ("spread", "Title\n\nid,x,when,d0,d1\n1,1.5,2024-03-01 13:00+01:00,0.5,-1\n2,NA,,1e-3,2\n"),
    ("listed", "id,x,vector\r\na,\"['b', \"\"c\\xe9\"\"]\",\"[1. 2.\n 3.]\"\r\nb,[],\"{4,5,6}\"\r\n"),
    ("semicolons", "\u{feff}sep=;\n;x;0;1;\n0;1,234;0,5;1;\n;;;;\n1;true;2;3,5;\n"),
    ("tabs", "a\tarray([1., np.float32(2)], dtype=float32)\nb\t3 4\n"),
    ("spaces", "# x y\n0.5  1.5\n2.5 3.5\n"),
    (
        "lines",
        "{\"id\":1,\"vector\":[1,2],\"x\":NaN}\n{\"id\":\"\\u0032\",\"vector\":\"[3,4]\",\"m\":{\"a\":[\"b\"]}}\n",
    ),
    ("array", "[{\"d0\":1,\"d1\":2,\"fields\":{\"x\":-Infinity}},\n{\"d0\":3,\"d1\":4}]"),
    ("lists", "[1, 2]\n[3, 4]\n"),
    ("word2vec", "2 2\nnew york 0.5 1\nb 2 3 \n"),
    ("glove", "a 0.5 1\n, 2 3\n"),
];
/// One more than their places among the names of the formats.
const FVECS: u8 = 3;
const FBIN: u8 = 6;

/// Each seed's name and bytes.
pub fn all() -> Vec<(&'static str, Vec<u8>)> {
    let values = [0.5_f32, -1.0].map(f32::to_le_bytes).concat();
    let npy = b"{'descr': '<f4', 'fortran_order': True, 'shape': (1, 2), }\n";
    let tensors = br#"{"e":{"dtype":"F32","shape":[1,2],"data_offsets":[0,8]}}"#;
    let headers = [
        ("word2vec-binary", 0, b"1 2\nword ".to_vec()),
        ("npy", 0, [&b"\x93NUMPY\x01\0"[..], &(npy.len() as u16).to_le_bytes(), npy].concat()),
        ("safetensors", 0, [&(tensors.len() as u64).to_le_bytes()[..], tensors].concat()),
        ("fvecs", FVECS, 2_u32.to_le_bytes().to_vec()),
        ("fbin", FBIN, [1_u32, 2].map(u32::to_le_bytes).concat()),
    ];
    let binaries =
        headers.map(|(name, format, header)| (name, [vec![format, 0], header, values.clone()].concat()));
    TEXTS.iter().map(|&(name, text)| (name, format!("\0\0{text}").into_bytes())).chain(binaries).collect()
}
