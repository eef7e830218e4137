//! Inverse temperatures and the swaps between them. It knows nothing of the states that are swapped.
//!
//! Swaps alternate between the even and the odd pairs, and the rungs are spaced for equal rates of rejection
//! (Syed, Bouchard-Côté, Deligiannidis and Doucet 2022).

use rand::RngExt;

use crate::random::Stream;

#[derive(Clone, Debug, Default)]
pub struct Ladder {
    /// Falling from 1.
    pub betas: Vec<f64>,
    sweeps: u64,
    /// For each pair of neighbours, the sum over the sweeps of the chance of rejecting a swap.
    rejected: Vec<f64>,
}

impl Ladder {
    /// Returns the rungs whose states are to be swapped with the next hotter.
    pub fn swaps(&mut self, log_likelihoods: &[f64], random: &mut Stream) -> Vec<usize> {
        self.rejected.resize(self.betas.len() - 1, 0.0);
        self.sweeps += 1;
        let mut swaps = vec![];
        for (rung, rejected) in self.rejected.iter_mut().enumerate() {
            let log_odds =
                (self.betas[rung] - self.betas[rung + 1]) * (log_likelihoods[rung + 1] - log_likelihoods[rung]);
            let acceptance = if log_odds >= 0.0 { 1.0 } else { log_odds.exp().max(0.0) };
            *rejected += 1.0 - acceptance;
            if (rung as u64 + self.sweeps).is_multiple_of(2) && random.random::<f64>() < acceptance {
                swaps.push(rung);
            }
        }
        swaps
    }

    pub fn rejection_rates(&self) -> Vec<f64> {
        self.rejected.iter().map(|rejected| rejected / self.sweeps as f64).collect()
    }

    /// The sweeps from one fresh state's arrival at the coldest rung to the next, if the kernels mix well.
    pub fn sweeps_per_trip(&self) -> f64 {
        2.0 + 2.0 * self.rejection_rates().iter().map(|rate| rate / (1.0 - rate)).sum::<f64>()
    }

    /// Moves the inner rungs so that every pair rejects equally often, and starts counting afresh.
    pub fn respace(&mut self) {
        let rates: Vec<f64> = self.rejection_rates().iter().map(|rate| rate + 0.01).collect();
        let (old, share) = (self.betas.clone(), rates.iter().sum::<f64>() / rates.len() as f64);
        let (mut pair, mut passed) = (0, 0.0);
        for rung in 1..rates.len() {
            while passed + rates[pair] < share * rung as f64 {
                passed += rates[pair];
                pair += 1;
            }
            let (part, cold, hot) = ((share * rung as f64 - passed) / rates[pair], old[pair], old[pair + 1]);
            self.betas[rung] = cold * if hot > 0.0 { (hot / cold).powf(part) } else { 1.0 - part };
        }
        (self.sweeps, self.rejected) = (0, vec![]);
    }
}
