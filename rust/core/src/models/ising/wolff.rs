//! Flips one cluster of like spins at a time (Wolff 1989). A field is met by accepting or rejecting the flip.

use rand::{Rng, RngExt};

use super::lattice::Lattice;
use crate::models::variates::accepts;

#[derive(Clone)]
pub struct Wolff {
    /// The chance of a bond between like neighbours, in units of 2^-32.
    bond: u32,
    /// The field over the temperature.
    pull: f64,
    cluster: Vec<[u16; 2]>,
}

impl Wolff {
    pub fn new(temperature: f64, field: f64) -> Self {
        Self {
            bond: (-(-2.0 / temperature).exp_m1() * 2f64.powi(32)) as u32,
            pull: field / temperature,
            cluster: vec![],
        }
    }

    /// Returns the size of the cluster, and whether it was flipped.
    pub fn flip_cluster(&mut self, lattice: &mut Lattice, random: &mut impl Rng) -> (usize, bool) {
        let (size, cluster) = (lattice.size, &mut self.cluster);
        // One more than there are sites, since a candidate is written before it is known to join.
        cluster.resize(size * size + 1, [0; 2]);
        let (row, column) = (random.random_range(0..size), random.random_range(0..size));
        let was_up = lattice.is_up(row, column);
        lattice.flip(row, column);
        cluster[0] = [row as u16, column as u16];
        let (mut visited, mut length) = (0, 1);
        let next = |index: usize| if index + 1 == size { 0 } else { index + 1 };
        let previous = |index: usize| if index == 0 { size - 1 } else { index - 1 };
        while visited < length {
            let [row, column] = cluster[visited].map(usize::from);
            visited += 1;
            for (row, column) in
                [(previous(row), column), (next(row), column), (row, previous(column)), (row, next(column))]
            {
                let joins = (lattice.is_up(row, column) == was_up) & (random.next_u32() < self.bond);
                lattice.flip_if(joins, row, column);
                cluster[length] = [row as u16, column as u16];
                length += usize::from(joins);
            }
        }
        let is_kept = accepts(random, if was_up { -2.0 } else { 2.0 } * self.pull * length as f64);
        if !is_kept {
            cluster[..length].iter().for_each(|&[row, column]| lattice.flip(row.into(), column.into()));
        }
        (length, is_kept)
    }
}
