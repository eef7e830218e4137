//! Sobol points with nested scrambling (Owen 1995), computed from their index.
//!
//! Digits are held in reverse, the first in the lowest bit. A sum or product carries only upwards, so a hash made of
//! them flips each digit by a function of the digits before it, which is what nested scrambling is (Burley 2020).

use std::sync::OnceLock;

use rand::Rng;

use super::Stream;
use super::uniform::open_unit;
use crate::math::{LANES, Lanes};

pub const MAX_SOBOL_DIMENSION: usize = 1000;

/// One coordinate of the sequence.
pub struct SobolAxis {
    directions: [u32; 32],
    first_block: [u32; LANES],
}

/// The keys that scramble one coordinate.
#[derive(Clone, Copy, Debug)]
pub struct Scramble([u32; 8]);

impl Scramble {
    pub fn new(stream: &mut Stream) -> Self {
        Self(std::array::from_fn(|_| stream.next_u32()))
    }

    #[inline(always)]
    fn apply(&self, mut digits: u32) -> u32 {
        let keys = self.0;
        digits = digits.wrapping_mul(keys[0] | 1).wrapping_add(keys[1]);
        digits ^= digits.wrapping_mul(0x9e37_79b6);
        digits = digits.wrapping_mul(keys[2] | 1).wrapping_add(keys[3]);
        digits ^= digits.wrapping_mul(0x6a09_e666);
        digits = digits.wrapping_mul(keys[4] | 1).wrapping_add(keys[5]);
        digits ^ digits.wrapping_mul(0xbb67_ae86)
    }

    /// 20 digits to follow the 32 scrambled ones.
    #[inline(always)]
    fn further(&self, scrambled: u32) -> u32 {
        scrambled.wrapping_mul(self.0[6] | 1).wrapping_add(self.0[7]) >> 12
    }
}

#[inline(always)]
fn coordinate(leading: u32, further: u32) -> f64 {
    open_unit(u64::from(leading) << 20 | u64::from(further))
}

impl SobolAxis {
    pub fn get(axis: usize) -> &'static Self {
        static AXES: [OnceLock<SobolAxis>; MAX_SOBOL_DIMENSION] = [const { OnceLock::new() }; MAX_SOBOL_DIMENSION];
        AXES[axis].get_or_init(|| {
            let mut sobol = Self { directions: directions(axis).map(u32::reverse_bits), first_block: [0; LANES] };
            sobol.first_block = std::array::from_fn(|index| sobol.digits(index as u32));
            sobol
        })
    }

    #[inline(always)]
    fn digits(&self, mut index: u32) -> u32 {
        let mut digits = 0;
        while index != 0 {
            digits ^= self.directions[index.trailing_zeros() as usize];
            index &= index - 1;
        }
        digits
    }

    pub fn point(&self, index: u32, scramble: &Scramble) -> f64 {
        let scrambled = scramble.apply(self.digits(index));
        coordinate(scrambled.reverse_bits(), scramble.further(scrambled))
    }

    /// Puts point `first ^ lane` in each lane. These are in sequence for as many lanes as divide `first`.
    #[inline(always)]
    pub fn fill(&self, first: u32, scramble: &Scramble, out: &mut Lanes) {
        let (offset, scramble) = (self.digits(first), *scramble);
        // The compiler vectorises these passes apart, but not as one.
        let (mut leading, mut further) = ([0; LANES], [0; LANES]);
        for lane in 0..LANES {
            leading[lane] = scramble.apply(offset ^ self.first_block[lane]);
            further[lane] = scramble.further(leading[lane]);
        }
        for digits in &mut leading {
            *digits = digits.reverse_bits();
        }
        for lane in 0..LANES {
            out[lane] = coordinate(leading[lane], further[lane]);
        }
    }
}

/// The direction numbers as binary fractions, by the recurrence of the axis's primitive polynomial.
fn directions(axis: usize) -> [u32; 32] {
    let mut directions = std::array::from_fn(|digit| 1 << (31 - digit));
    let mut table = include_str!("joe_kuo.txt").lines().filter(|line| !line.starts_with('#'));
    let Some(line) = axis.checked_sub(1).and_then(|row| table.nth(row)) else { return directions };
    let numbers: Vec<u32> = line.split(' ').map(|number| number.parse().expect("the table holds numbers")).collect();
    let (polynomial, initial, degree) = (numbers[0], &numbers[1..], numbers.len() - 1);
    for digit in 0..32 {
        directions[digit] = match initial.get(digit) {
            Some(number) => number << (31 - digit),
            None => (1..=degree)
                .filter(|back| polynomial >> (degree - back) & 1 == 1)
                .fold(directions[digit - degree] >> degree, |sum, back| sum ^ directions[digit - back]),
        };
    }
    directions
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::random::{Purpose, stream};

    fn points(axis: usize, seed: u64, count: u32) -> Vec<f64> {
        let scramble = Scramble::new(&mut stream(seed, Purpose::Scramble, axis as u64, 0));
        let block = |first| {
            let mut out = Lanes::ZERO;
            SobolAxis::get(axis).fill(first, &scramble, &mut out);
            out.0
        };
        (0..count).step_by(LANES).flat_map(block).collect()
    }

    #[test]
    fn unscrambled_points_are_those_of_scipy() {
        // scipy.stats.qmc.Sobol(1000, scramble=False, bits=32), at step 1,000,003 of its Gray code order.
        let step = 1_000_003u32;
        for (axis, expected) in [
            (0, 1187450880),
            (1, 2413424640),
            (2, 334991360),
            (7, 1145868288),
            (50, 1582018560),
            (199, 4133761024),
            (999, 170749952),
        ] {
            assert_eq!(SobolAxis::get(axis).digits(step ^ step >> 1).reverse_bits(), expected);
        }
    }

    #[test]
    fn the_variance_is_that_of_full_nested_scrambling() {
        // With one independent point in each of n cells, the mean of x has variance 1 / (12 n³) and is near normal.
        let (n, scrambles) = (256, 4000);
        let score =
            |seed| (points(3, seed, n).iter().sum::<f64>() / n as f64 - 0.5) * (12.0 * (n as f64).powi(3)).sqrt();
        let moment = |power| (0..scrambles).map(|seed| score(seed).powi(power)).sum::<f64>() / scrambles as f64;
        let (variance, fourth) = (moment(2), moment(4));
        assert!((variance - 1.0).abs() < 4.0 * (2.0 / scrambles as f64).sqrt(), "variance {variance}");
        assert!((fourth - 3.0).abs() < 4.0 * (96.0 / scrambles as f64).sqrt(), "fourth moment {fourth}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(0), ..Default::default() })]

        #[test]
        fn every_axis_has_one_point_in_each_cell(axis in 0..MAX_SOBOL_DIMENSION, seed: u64) {
            let mut cells: Vec<_> = points(axis, seed, 1024).iter().map(|x| (x * 1024.0) as u32).collect();
            cells.sort_unstable();
            prop_assert!(cells.into_iter().eq(0..1024));
        }

        #[test]
        fn the_first_two_axes_form_a_net(split in 0..=10, seed: u64) {
            let (columns, rows) = (f64::from(1 << split), f64::from(1 << (10 - split)));
            let pairs = points(0, seed, 1024).into_iter().zip(points(1, seed, 1024));
            let mut cells: Vec<_> = pairs.map(|(x, y)| ((x * columns).floor() * rows + y * rows) as u32).collect();
            cells.sort_unstable();
            prop_assert!(cells.into_iter().eq(0..1024));
        }
    }
}
