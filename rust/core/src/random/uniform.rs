//! Uniform numbers in bulk.

use rand::Rng;

use super::Stream;
use crate::math::Lanes;

pub const GENERATORS: usize = 16;

/// Interleaved xoshiro256++ generators (Blackman and Vigna 2021), started afresh for each block of points.
///
/// ChaCha alone would cost more than a simple integrand does. These use only additions, shifts and exclusive ors,
/// so they vectorise on every instruction set and give the same numbers on each.
#[derive(Clone)]
pub struct UniformLanes {
    state: [[u64; GENERATORS]; 4],
}

/// Gives the generators of any block from its number.
pub struct BlockKey([[u64; GENERATORS]; 4]);

impl BlockKey {
    pub fn new(mut stream: Stream) -> Self {
        Self(std::array::from_fn(|_| std::array::from_fn(|_| stream.next_u64())))
    }

    /// Each word of the state is output number `block` of its own SplitMix64 sequence.
    #[inline(always)]
    pub fn generators(&self, block: u64) -> UniformLanes {
        let mut state = self.0;
        for word in state.as_flattened_mut() {
            let mut bits = word.wrapping_add(block.wrapping_mul(0x9e37_79b9_7f4a_7c15));
            bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
            *word = bits ^ bits >> 31;
        }
        UniformLanes { state }
    }
}

impl UniformLanes {
    /// Fills the lanes with numbers strictly between 0 and 1.
    #[inline(always)]
    pub fn fill(&mut self, out: &mut Lanes) {
        for group in out.as_chunks_mut::<GENERATORS>().0 {
            for (i, number) in group.iter_mut().enumerate() {
                *number = open_unit(self.next_bits(i) >> 12);
            }
        }
    }

    /// The next word of one of the [`GENERATORS`]. A loop over all of them vectorises.
    #[inline(always)]
    pub fn next_bits(&mut self, i: usize) -> u64 {
        let [a, b, c, d] = &mut self.state;
        let bits = a[i].wrapping_add(d[i]).rotate_left(23).wrapping_add(a[i]);
        let shifted = b[i] << 17;
        c[i] ^= a[i];
        d[i] ^= b[i];
        b[i] ^= c[i];
        a[i] ^= d[i];
        c[i] ^= shifted;
        d[i] = d[i].rotate_left(45);
        bits
    }
}

/// The centre of the interval that 52 binary digits name.
#[inline(always)]
pub(super) fn open_unit(digits: u64) -> f64 {
    f64::from_bits(1f64.to_bits() | digits) - (1.0 - f64::EPSILON / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::LANES;
    use crate::random::{Purpose, stream};

    #[test]
    fn the_first_output_matches_the_published_generator() {
        // From the state (1, 2, 3, 4), xoshiro256++ gives 41943041 and then 58720359.
        let mut generator = UniformLanes { state: [1, 2, 3, 4].map(|word| [word; GENERATORS]) };
        let mut out = Lanes::ZERO;
        generator.fill(&mut out);
        assert_eq!([out[0], out[GENERATORS]], [41943041u64, 58720359].map(|bits| open_unit(bits >> 12)));
    }

    #[test]
    fn the_ends_are_never_reached() {
        assert!(open_unit(0) > 0.0 && open_unit((1 << 52) - 1) < 1.0);
    }

    #[test]
    fn neighbouring_blocks_are_uncorrelated() {
        let blocks = 2000;
        let centred = |block| {
            let mut out = Lanes::ZERO;
            BlockKey::new(stream(0, Purpose::Points, 0, 0)).generators(block).fill(&mut out);
            Lanes(out.map(|u| (u - 0.5) * 12f64.sqrt()))
        };
        let total: f64 = (0..blocks).map(|block| centred(block).dot(&centred(block + 1))).sum();
        assert!(total.abs() < 4.0 * (blocks as f64 * LANES as f64).sqrt());
    }
}
