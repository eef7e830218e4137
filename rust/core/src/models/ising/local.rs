//! Metropolis and heat-bath updates of 1024 spins at a time.
//!
//! No two spins of one colour are neighbours, so they flip independently. Each compares a uniform number
//! with its chance of flipping, a binary digit at a time, and is decided at the first digit that differs. One random
//! word thus serves 64 spins, about a dozen words decide them all, and the chances are exact to 64 digits.

use super::lattice::{GROUP, Lattice};
use crate::math::Isa;
use crate::random::UniformLanes;

type Group = [u64; GROUP];

/// A spin's class is the number of its neighbours that are unlike it, plus this if it is up and there is a field.
const UP: usize = 5;

/// With certain flips, some patterns would cycle for ever under sweeps in a fixed order.
const METROPOLIS_CEILING: f64 = 15.0 / 16.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Metropolis,
    HeatBath,
}

#[derive(Clone)]
pub struct Local {
    /// For each binary digit, and each class, that digit of the chance in every bit of a word.
    digits: Vec<[u64; 2 * UP]>,
    has_field: bool,
    /// The sites of each colour, laid out as the rows are. An odd size needs three colours.
    colours: Vec<Vec<u64>>,
}

impl Local {
    pub fn new(rule: Rule, size: usize, temperature: f64, field: f64) -> Self {
        let chances: [u64; 2 * UP] = std::array::from_fn(|class| {
            let spin = if class < UP { -1.0 } else { 1.0 };
            let cost = 2.0 * (4.0 - 2.0 * (class % UP) as f64 + spin * field) / temperature;
            let chance = match rule {
                Rule::Metropolis => METROPOLIS_CEILING * (-cost).exp().min(1.0),
                Rule::HeatBath => (1.0 + cost.exp()).recip(),
            };
            (chance * 2f64.powi(64)) as u64
        });
        let digits = (0..64).rev().map(|digit| chances.map(|chance| (chance >> digit & 1).wrapping_neg())).collect();
        let count = 2 + size % 2;
        let shade = |index: usize| if index + 1 == size { count - 1 } else { index % 2 };
        let colour = |colour| {
            let sites = Lattice::new(size, |row, column| (shade(row) + shade(column)) % count == colour);
            sites.words[sites.stride..][..sites.left.len()].to_vec()
        };
        Self { digits, has_field: field != 0.0, colours: (0..count).map(colour).collect() }
    }

    /// Offers every spin one flip, and returns how many took it.
    pub fn sweep(&self, lattice: &mut Lattice, generators: &mut UniformLanes, isa: Isa) -> u64 {
        isa.run(
            #[inline(always)]
            |_| match self.has_field {
                true => self.sweep_classes::<{ 2 * UP }>(lattice, generators),
                false => self.sweep_classes::<UP>(lattice, generators),
            },
        )
    }

    #[inline(always)]
    fn sweep_classes<const CLASSES: usize>(&self, lattice: &mut Lattice, generators: &mut UniformLanes) -> u64 {
        let (stride, mut flipped, mut own_generators) = (lattice.stride, 0, generators.clone());
        for sites in &self.colours {
            lattice.find_neighbours();
            for (group, sites) in sites.as_chunks::<GROUP>().0.iter().enumerate() {
                let at =
                    |words: &[u64], offset: usize| -> Group { *words[group * GROUP + offset..].first_chunk().unwrap() };
                let (words, own) = (&lattice.words, at(&lattice.words, stride));
                let neighbours = [at(words, 0), at(words, 2 * stride), at(&lattice.left, 0), at(&lattice.right, 0)];
                let flips = self.decide(&classify::<CLASSES>(&own, &neighbours), *sites, &mut own_generators);
                let words = &mut lattice.words[group * GROUP + stride..][..GROUP];
                for i in 0..GROUP {
                    words[i] ^= flips[i];
                    flipped += u64::from(flips[i].count_ones());
                }
            }
        }
        *generators = own_generators;
        flipped
    }

    #[inline(always)]
    fn decide<const N: usize>(&self, classes: &[Group; N], mut open: Group, generators: &mut UniformLanes) -> Group {
        let mut flips = [0; GROUP];
        // Looking for undecided spins costs as much as a digit does.
        for digits in self.digits.as_chunks::<4>().0 {
            for digit in digits {
                for i in 0..GROUP {
                    let mut chance = 0;
                    for class in 0..N {
                        chance |= classes[class][i] & digit[class];
                    }
                    let differs = generators.next_bits(i);
                    flips[i] |= open[i] & differs & chance;
                    open[i] &= !differs;
                }
            }
            if open.iter().fold(0, |any, word| any | word) == 0 {
                break;
            }
        }
        flips
    }
}

#[inline(always)]
fn classify<const CLASSES: usize>(own: &Group, [above, below, left, right]: &[Group; 4]) -> [Group; CLASSES] {
    let mut classes = [[0; GROUP]; CLASSES];
    for i in 0..GROUP {
        let (a, b, c, d) = (own[i] ^ above[i], own[i] ^ below[i], own[i] ^ left[i], own[i] ^ right[i]);
        let (one, four, is_odd) = (a | b | c | d, a & b & c & d, a ^ b ^ c ^ d);
        let two = (a & b) | (c & d) | ((a | b) & (c | d));
        let unlike = [!one, one & !two, two & !is_odd & !four, two & is_odd, four];
        for (class, members) in classes.iter_mut().enumerate() {
            let spins = if CLASSES == UP {
                u64::MAX
            } else if class < UP {
                !own[i]
            } else {
                own[i]
            };
            members[i] = unlike[class % UP] & spins;
        }
    }
    classes
}
