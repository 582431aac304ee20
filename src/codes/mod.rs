//! From vectors to packed codes: centring, principal components, the layout of bits, anchors, encoding.

mod anchors;
mod basis;
mod choose;
mod encoder;
mod layout;
mod matrix;
mod space;

pub(crate) use anchors::{Anchors, CellSummary};
pub(crate) use basis::{Basis, MAX_EIGEN_SIZE, eigenvectors, gram, orthonormal};
pub(crate) use choose::{CodeChoice, Neighbourhood, Workload, choose_code};
pub(crate) use encoder::{Encoder, Records};
pub(crate) use layout::Layout;
pub(crate) use matrix::Matrix;
pub(crate) use space::{Rows, Source, Space, robust_mean};
