//! A periodic square lattice of spins, one to a bit.

use rand::Rng;

use crate::math::Isa;
use crate::random::GENERATORS;

/// Words are worked on in groups of this many, one for each random generator.
pub const GROUP: usize = GENERATORS;

#[derive(Clone)]
pub struct Lattice {
    pub size: usize,
    /// The words of one row. Bits past the end of a row are zero.
    pub stride: usize,
    /// A copy of the last row, the rows, and a copy of the first row, padded to whole groups. A set bit is up.
    pub words: Vec<u64>,
    /// The neighbours of each word of the rows, as of the last call to [`Self::find_neighbours`].
    pub left: Vec<u64>,
    pub right: Vec<u64>,
}

impl Lattice {
    pub fn new(size: usize, mut is_up: impl FnMut(usize, usize) -> bool) -> Self {
        let stride = size.div_ceil(64);
        let padded = (size * stride).next_multiple_of(GROUP);
        let (words, left, right) = (vec![0; padded + 2 * stride], vec![0; padded], vec![0; padded]);
        let mut lattice = Self { size, stride, words, left, right };
        for (row, column) in (0..size * size).map(|site| (site / size, site % size)) {
            lattice.flip_if(is_up(row, column), row, column);
        }
        lattice
    }

    pub fn disordered(size: usize, random: &mut impl Rng) -> Self {
        Self::new(size, |_, _| random.next_u32() & 1 == 1)
    }

    pub fn rows(&self) -> &[u64] {
        &self.words[self.stride..][..self.size * self.stride]
    }

    #[inline(always)]
    pub fn is_up(&self, row: usize, column: usize) -> bool {
        self.words[(row + 1) * self.stride + column / 64] >> (column % 64) & 1 == 1
    }

    #[inline(always)]
    pub fn flip(&mut self, row: usize, column: usize) {
        self.flip_if(true, row, column);
    }

    #[inline(always)]
    pub fn flip_if(&mut self, condition: bool, row: usize, column: usize) {
        self.words[(row + 1) * self.stride + column / 64] ^= u64::from(condition) << (column % 64);
    }

    pub fn flip_all(&mut self) {
        let spare = self.stride * 64 - self.size;
        for row in self.words[self.stride..].chunks_exact_mut(self.stride).take(self.size) {
            row.iter_mut().for_each(|word| *word = !*word);
            row[self.stride - 1] &= u64::MAX >> spare;
        }
    }

    /// Brings the copied rows, `left` and `right` up to date.
    #[inline(always)]
    pub fn find_neighbours(&mut self) {
        let (stride, count, top) = (self.stride, self.size * self.stride, (self.size - 1) % 64);
        self.words.copy_within(count..count + stride, 0);
        self.words.copy_within(stride..2 * stride, count + stride);
        let [before, own, after] = [stride - 1, stride, stride + 1].map(|first| &self.words[first..][..count]);
        let (left, right) = (&mut self.left[..count], &mut self.right[..count]);
        for i in 0..count {
            left[i] = own[i] << 1 | before[i] >> 63;
            right[i] = own[i] >> 1 | after[i] << 63;
        }
        for first in (0..count).step_by(stride) {
            let last = first + stride - 1;
            left[first] = own[first] << 1 | own[last] >> top;
            right[last] = own[last] >> 1 | (own[first] & 1) << top;
        }
    }

    /// The sum of the spins.
    pub fn magnetization(&self) -> f64 {
        let up = Isa::active().run(
            #[inline(always)]
            |_| self.rows().iter().map(|word| u64::from(word.count_ones())).sum::<u64>(),
        );
        2.0 * up as f64 - (self.size * self.size) as f64
    }

    /// The sum, over pairs of neighbours, of the product of their spins.
    pub fn alignment(&mut self) -> f64 {
        let unlike = Isa::active().run(
            #[inline(always)]
            |_| {
                self.find_neighbours();
                let neighbours = self.right.iter().zip(&self.words[2 * self.stride..]);
                let pairs = self.rows().iter().zip(neighbours);
                pairs
                    .map(|(own, (right, below))| u64::from((own ^ right).count_ones() + (own ^ below).count_ones()))
                    .sum::<u64>()
            },
        );
        2.0 * ((self.size * self.size) as f64 - unlike as f64)
    }
}
