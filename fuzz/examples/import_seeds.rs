//! The first inputs of the target `import`: a tiny file of each format.

/// Their format is recognised.
const TEXTS: [(&str, &str); 14] = [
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
    ("svmlight", "# x\n+1 qid:3 0:0.5 7:-2e1 # y\r\n-1\t4294967294:1 3:1\n2\n"),
    ("labels", "1,a 1:1\n 2:1\n"),
    (
        "sparse",
        "{\"id\":1,\"vector\":{\"indices\":[7,0],\"values\":[1,0.5]}}\n{\"id\":2,\"vector\":{\"indices\":[]}}\n",
    ),
    ("sets", "[{\"indices\":[3,1.0],\"x\":1}]"),
];
/// One more than their places among the names of the formats.
const FVECS: u8 = 3;
const FBIN: u8 = 6;
/// The options for the Hamming distance, and for codes.
const HAMMING: u8 = 0b100;
const CODES: u8 = 0b111;

const MATRICES: [(&str, &[u8]); 3] = [
    ("csr", include_bytes!("../../tools/tests/fixtures/sparse-csr.npz")),
    ("csc", include_bytes!("../../tools/tests/fixtures/sparse-csc.npz")),
    ("coo", include_bytes!("../../tools/tests/fixtures/sparse-coo.npz")),
];

fn npy(header: &str) -> Vec<u8> {
    [b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat()
}

/// Each seed's name and bytes.
pub fn all() -> Vec<(&'static str, Vec<u8>)> {
    let values = [0.5_f32, -1.0].map(f32::to_le_bytes).concat();
    let tensors = br#"{"e":{"dtype":"F32","shape":[1,2],"data_offsets":[0,8]}}"#;
    let headers = [
        ("word2vec-binary", [0, 0], b"1 2\nword ".to_vec()),
        ("npy", [0, 0], npy("{'descr': '<f4', 'fortran_order': True, 'shape': (1, 2), }\n")),
        ("booleans", [0, HAMMING], npy("{'descr': '|b1', 'fortran_order': False, 'shape': (2, 4), }\n")),
        ("words", [0, CODES], npy("{'descr': '>u4', 'fortran_order': False, 'shape': (2,), }\n")),
        ("safetensors", [0, 0], [&(tensors.len() as u64).to_le_bytes()[..], tensors].concat()),
        ("fvecs", [FVECS, 0], 2_u32.to_le_bytes().to_vec()),
        ("fbin", [FBIN, 0], [1_u32, 2].map(u32::to_le_bytes).concat()),
    ];
    let binaries = headers.map(|(name, choices, header)| (name, [&choices[..], &header, &values].concat()));
    let texts = TEXTS.map(|(name, text)| (name, text.as_bytes()));
    let bits = ("bits", [&[0, CODES], &b"0110\r\n1 0,0 1\n"[..]].concat());
    let recognised = texts.into_iter().chain(MATRICES).map(|(name, bytes)| (name, [&[0, 0], bytes].concat()));
    recognised.chain(binaries).chain([bits]).collect()
}
