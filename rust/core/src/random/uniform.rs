//! Uniform numbers in bulk.

use rand::Rng;

use super::Stream;
use crate::math::Lanes;

const GENERATORS: usize = 16;

/// Interleaved xoshiro256++ generators (Blackman and Vigna 2021), seeded from a keyed stream.
///
/// ChaCha alone would cost more than a simple integrand does. These use only additions, shifts and exclusive ors,
/// so they vectorise on every instruction set and give the same numbers on each.
pub struct UniformLanes {
    state: [[u64; GENERATORS]; 4],
}

impl UniformLanes {
    pub fn new(mut stream: Stream) -> Self {
        Self { state: std::array::from_fn(|_| std::array::from_fn(|_| stream.next_u64())) }
    }

    /// Fills the lanes with numbers strictly between 0 and 1.
    #[inline(always)]
    pub fn fill(&mut self, out: &mut Lanes) {
        let [a, b, c, d] = &mut self.state;
        for group in out.as_chunks_mut::<GENERATORS>().0 {
            for i in 0..GENERATORS {
                let bits = a[i].wrapping_add(d[i]).rotate_left(23).wrapping_add(a[i]);
                let shifted = b[i] << 17;
                c[i] ^= a[i];
                d[i] ^= b[i];
                b[i] ^= c[i];
                a[i] ^= d[i];
                c[i] ^= shifted;
                d[i] = d[i].rotate_left(45);
                group[i] = open_unit(bits >> 12);
            }
        }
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
    fn streams_of_neighbouring_chunks_are_uncorrelated() {
        let chunks = 2000;
        let centred = |chunk| {
            let mut out = Lanes::ZERO;
            UniformLanes::new(stream(0, Purpose::Points, 0, chunk)).fill(&mut out);
            Lanes(out.map(|u| (u - 0.5) * 12f64.sqrt()))
        };
        let total: f64 = (0..chunks).map(|chunk| centred(chunk).dot(&centred(chunk + 1))).sum();
        assert!(total.abs() < 4.0 * (chunks as f64 * LANES as f64).sqrt());
    }
}
