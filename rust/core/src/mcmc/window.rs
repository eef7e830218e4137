//! The vectors seen in one window of warm-up, in bounded memory.

use nalgebra::DMatrix;

/// A window that would hold more numbers than this is thinned.
const MOST_NUMBERS: usize = 1 << 20;
const ROWS: std::ops::RangeInclusive<usize> = 32..=2048;

#[derive(Clone, Debug, Default)]
pub struct Window {
    width: usize,
    stride: usize,
    seen: usize,
    rows: Vec<f64>,
}

impl Window {
    /// Room for `length` vectors of this width.
    pub fn new(width: usize, length: usize) -> Self {
        let most_rows = (MOST_NUMBERS / width).clamp(*ROWS.start(), *ROWS.end());
        Self { width, stride: length.div_ceil(most_rows).max(1), seen: 0, rows: vec![] }
    }

    pub fn push(&mut self, row: &[f64]) {
        if self.seen.is_multiple_of(self.stride) {
            self.rows.extend_from_slice(row);
        }
        self.seen += 1;
    }

    /// A row for each vector, less the mean; and the mean.
    pub fn centred(&self) -> (DMatrix<f64>, Vec<f64>) {
        let count = self.rows.len() / self.width;
        let mut matrix = DMatrix::from_row_slice(count, self.width, &self.rows);
        let mean = matrix.as_mut_slice().chunks_mut(count.max(1)).map(super::vector::centre).collect();
        (matrix, mean)
    }
}
