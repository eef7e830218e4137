//! The stages of warm-up, which all tuners share. Each stage is made of windows, after which a tuner learns.

/// Warm-up of no set length stops here, whatever it has reached.
const LONGEST: usize = 4000;
const LONGEST_APPROACH: usize = 1500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Short windows, until the log density has stopped rising.
    Approach,
    /// Windows of doubling length, to learn the shape of the posterior.
    Learn,
    /// One window with the shape fixed, to settle the step size.
    Polish,
    Done,
}

#[derive(Clone, Debug)]
pub struct Schedule {
    pub stage: Stage,
    /// The length of the window in hand.
    pub window: usize,
    length: Option<usize>,
    first_learning_window: usize,
    /// The standard deviation of the log density of a normal posterior.
    spread: f64,
    iteration: usize,
    log_densities: Vec<f64>,
    last_level: f64,
    calm_windows: usize,
}

impl Schedule {
    pub fn new(dimension: usize, length: Option<usize>, first_window: usize, first_learning_window: usize) -> Self {
        let mut schedule = Self {
            stage: if length == Some(0) { Stage::Done } else { Stage::Approach },
            window: first_window,
            length,
            first_learning_window,
            spread: (dimension as f64 / 2.0).sqrt(),
            iteration: 0,
            log_densities: vec![],
            last_level: f64::NEG_INFINITY,
            calm_windows: 0,
        };
        schedule.window = first_window.min(schedule.left_to_learn());
        schedule
    }

    /// Counts an iteration, and says whether it ends a window. If so, call [`Self::next_window`].
    pub fn count(&mut self, log_density: f64) -> bool {
        self.iteration += 1;
        self.log_densities.push(log_density);
        self.log_densities.len() >= self.window
    }

    /// Starts the next window. `has_learnt` is the tuner's view that longer windows would gain it little.
    pub fn next_window(&mut self, has_learnt: bool) {
        let later = &self.log_densities[self.window / 2..];
        let level = later.iter().sum::<f64>() / later.len() as f64;
        let change = (level - std::mem::replace(&mut self.last_level, level)).abs() / (1.0 + self.spread);
        self.log_densities.clear();
        self.calm_windows = if change < 1.5 { self.calm_windows + 1 } else { 0 };

        let left = self.left_to_learn();
        let may_approach = self.iteration < self.length.map_or(LONGEST_APPROACH, |length| length / 2);
        // A chain that mixes slowly is never calm, but it does stop climbing.
        let has_levelled = self.calm_windows > 0 || (self.window >= 400 && change <= 10.0);
        (self.stage, self.window) = match self.stage {
            Stage::Polish | Stage::Done => (Stage::Done, 0),
            _ if left == 0 => (Stage::Polish, self.polish()),
            Stage::Approach if self.calm_windows < 2 && may_approach => {
                (Stage::Approach, (self.window + self.window.div_ceil(8)).min(self.first_learning_window).min(left))
            }
            Stage::Approach => (Stage::Learn, self.first_learning_window),
            // What looked calm was a slow climb, which a better shape has now sped up.
            Stage::Learn if change > 10.0 && may_approach => (Stage::Approach, (self.window / 4).clamp(1, left)),
            Stage::Learn if self.length.is_none() && has_learnt && has_levelled => (Stage::Polish, self.polish()),
            Stage::Learn => (Stage::Learn, 2 * self.window),
        };
        if self.stage == Stage::Learn && left < 2 * self.window {
            self.window = left;
        }
        if self.window == 0 {
            self.stage = Stage::Done;
        }
    }

    fn polish(&self) -> usize {
        self.length.map_or(50, |length| (length / 4).min(50.max(length / 10)))
    }

    fn left_to_learn(&self) -> usize {
        (self.length.unwrap_or(LONGEST) - self.polish()).saturating_sub(self.iteration)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn iterations(mut schedule: Schedule, log_density: impl Fn(usize) -> f64) -> usize {
        let mut iteration = 0;
        while schedule.stage != Stage::Done {
            if schedule.count(log_density(iteration)) {
                schedule.next_window(true);
            }
            iteration += 1;
        }
        iteration
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..Default::default() })]

        #[test]
        fn a_set_length_is_kept_exactly(length in 0..3000usize, climb in 0..3000usize, late_jump in 0..3000usize) {
            let log_density = |i: usize| i.min(climb) as f64 + if i > late_jump { 1e3 } else { 0.0 };
            prop_assert_eq!(iterations(Schedule::new(5, Some(length), 8, 50), log_density), length);
        }
    }

    #[test]
    fn warm_up_lasts_while_the_log_density_rises_but_not_for_ever() {
        let lasts = |climb: usize| iterations(Schedule::new(5, None, 8, 50), |i| i.min(climb) as f64);
        assert!(lasts(0) < 150);
        assert!((700..1100).contains(&lasts(600)));
        assert_eq!(lasts(usize::MAX), LONGEST);
    }
}
