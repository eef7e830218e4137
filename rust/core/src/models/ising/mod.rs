//! The Ising model on a periodic square lattice, with coupling 1, at one temperature or several.

mod lattice;
mod local;
mod wolff;

use lattice::Lattice;
use local::Local;
pub use local::Rule;
use rand::{RngExt, SeedableRng};
use wolff::Wolff;

use super::Sampler;
use super::variates::uniform;
use crate::Result;
use crate::math::Isa;
use crate::mcmc::{Heart, Report, Transition};
use crate::random::{BlockKey, Stream};

/// What makes one step at one temperature.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub temperature: f64,
    pub rule: Rule,
    pub local_sweeps: usize,
    /// Warm-up finds how many clusters hold this many lattices' worth of spins.
    pub cluster_sweeps: usize,
    /// Whether the whole lattice may turn over, which local updates of an ordered one would never do.
    pub turns_over: bool,
    /// The spin of every site at the start, or None for random ones.
    pub start: Option<bool>,
}

pub struct Ising {
    field: f64,
    systems: Vec<System>,
}

struct System {
    plan: Plan,
    lattice: Lattice,
    local: Local,
    wolff: Wolff,
    /// To a step. Stopping by the spins flipped would favour the states that large clusters leave.
    clusters: f64,
}

impl Ising {
    pub fn new(size: usize, field: f64, plans: &[Plan], random: &mut Stream) -> Self {
        let system = |&plan: &Plan| System {
            plan,
            lattice: plan.start.map_or_else(|| Lattice::disordered(size, random), |up| Lattice::new(size, |_, _| up)),
            local: Local::new(plan.rule, size, plan.temperature, field),
            wolff: Wolff::new(plan.temperature, field),
            clusters: plan.cluster_sweeps as f64,
        };
        Self { field, systems: plans.iter().map(system).collect() }
    }
}

impl System {
    fn sites(&self) -> usize {
        self.lattice.size.pow(2)
    }

    /// `learning` is the weight that this step gets in the number of clusters, if it is one of warm-up.
    fn step(&mut self, field: f64, learning: Option<f64>, random: &mut Stream, heart: &Heart) -> Result<Transition> {
        let (sites, mut all) = (self.sites(), Transition::default());
        if self.plan.local_sweeps > 0 {
            let mut generators = BlockKey::new(Stream::from_rng(random)).generators(0);
            for _ in 0..self.plan.local_sweeps {
                heart.beat()?;
                all.accepted += self.local.sweep(&mut self.lattice, &mut generators, Isa::active()) as f64;
                all.proposals += sites as u64;
            }
        }
        let (mut clusters, mut spins, wanted) = (0.0, 0, self.plan.cluster_sweeps * sites);
        while if learning.is_some() { spins < wanted } else { clusters < self.clusters.round() } {
            heart.beat()?;
            let (size, is_kept) = self.wolff.flip_cluster(&mut self.lattice, random);
            (clusters, spins) = (clusters + 1.0, spins + size);
            all.append(Transition::proposal(f64::from(is_kept)));
        }
        self.clusters += learning.unwrap_or(0.0) * (clusters - self.clusters);
        let cost = || 2.0 * field * self.lattice.magnetization() / self.plan.temperature;
        if self.plan.turns_over
            && if field == 0.0 { random.random() } else { uniform(random) * (1.0 + cost().exp()) < 1.0 }
        {
            self.lattice.flip_all();
        }
        Ok(all)
    }
}

impl Ising {
    fn step(&mut self, learning: Option<f64>, random: &mut Stream, heart: &Heart) -> Result<Transition> {
        let mut all = Transition::default();
        for system in &mut self.systems {
            all.append(system.step(self.field, learning, random, heart)?);
        }
        Ok(Transition { log_density: f64::NAN, ..all })
    }
}

impl Sampler for Ising {
    fn sweep(&mut self, random: &mut Stream, heart: &Heart) -> Result<Transition> {
        self.step(None, random, heart)
    }

    fn tune(&mut self, done: usize, _: usize, random: &mut Stream, heart: &Heart) -> Result<()> {
        self.step(Some(3.0 / (done + 3) as f64), random, heart).map(drop)
    }

    /// The energy, the magnetisation and its size, per spin, each at every temperature.
    fn record(&mut self, draw: &mut [f64]) {
        let count = self.systems.len();
        for (index, system) in self.systems.iter_mut().enumerate() {
            let sites = system.sites() as f64;
            let magnetization = system.lattice.magnetization() / sites;
            draw[index] = -system.lattice.alignment() / sites - self.field * magnetization;
            (draw[count + index], draw[2 * count + index]) = (magnetization, magnetization.abs());
        }
    }

    /// The spins go 32 to a number.
    fn report(&self) -> Report {
        let words = self.systems.iter().flat_map(|system| system.lattice.rows());
        vec![("spins", words.flat_map(|&word| [word as u32, (word >> 32) as u32].map(f64::from)).collect())]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::models::geweke::{FAIL, Joint, PASS, discrepancy};
    use crate::random::{Purpose, stream};

    fn plain_alignment(lattice: &Lattice) -> f64 {
        let size = lattice.size;
        let spin = |row: usize, column: usize| if lattice.is_up(row % size, column % size) { 1.0 } else { -1.0 };
        (0..size * size).map(|i| spin(i / size, i) * (spin(i / size + 1, i) + spin(i / size, i + 1))).sum()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(0), ..Default::default() })]
        #[test]
        fn words_hold_any_size_on_any_instruction_set(size in 2..140usize, seed in any::<u64>()) {
            let start = Lattice::disordered(size, &mut stream(seed, Purpose::Chain, 0, 0));
            // So hot that nearly every spin flips, or so cold that a flip never raises the energy.
            let sweep = |temperature, isa| {
                let (mut lattice, key) = (start.clone(), BlockKey::new(stream(seed, Purpose::Chain, 1, 0)));
                Local::new(Rule::Metropolis, size, temperature, 0.0).sweep(&mut lattice, &mut key.generators(0), isa);
                lattice
            };
            let mut cold = sweep(1e-3, Isa::Baseline);
            prop_assert!(plain_alignment(&cold) >= plain_alignment(&start));
            prop_assert_eq!(cold.alignment(), plain_alignment(&cold));
            let mut hot = sweep(50.0, Isa::Baseline);
            for isa in Isa::available() {
                prop_assert_eq!(sweep(50.0, isa).rows().to_vec(), hot.rows());
            }
            let before = (hot.alignment(), hot.magnetization());
            hot.flip_all();
            prop_assert_eq!(before, (plain_alignment(&hot), -hot.magnetization()));
        }
    }

    /// There are no data, so the test is that exact draws, by enumeration, stay exact.
    struct Test {
        ising: Ising,
        weights: Vec<f64>,
    }

    fn numbered(state: usize) -> Lattice {
        Lattice::new(3, |row, column| state >> (3 * row + column) & 1 == 1)
    }

    impl Joint for Test {
        fn draw_parameters(&mut self, random: &mut Stream) {
            self.ising.systems[0].lattice = numbered(crate::models::variates::categorical(random, &self.weights));
        }

        fn draw_data(&mut self, _: &mut Stream) {}

        fn update(&mut self, random: &mut Stream, heart: &Heart) {
            self.ising.sweep(random, heart).unwrap();
        }

        fn statistics(&self) -> Vec<f64> {
            let lattice = &self.ising.systems[0].lattice;
            vec![plain_alignment(lattice), lattice.magnetization()]
        }
    }

    #[test]
    fn geweke_passes_every_update_and_catches_a_wrong_temperature() {
        let updates = [(Rule::Metropolis, 1, 0), (Rule::HeatBath, 1, 0), (Rule::HeatBath, 0, 1)];
        for ((rule, local_sweeps, cluster_sweeps), field) in updates.into_iter().flat_map(|u| [(u, 0.0), (u, -0.3)]) {
            let weight = |lattice: Lattice| ((plain_alignment(&lattice) + field * lattice.magnetization()) / 3.0).exp();
            let test = |temperature| {
                let plan = Plan { temperature, rule, local_sweeps, cluster_sweeps, turns_over: true, start: None };
                let ising = Ising::new(3, field, &[plan], &mut stream(0, Purpose::Chain, 0, 0));
                discrepancy(&mut Test { ising, weights: (0..512).map(numbered).map(weight).collect() }, 20_000, 6)
            };
            assert!(test(3.0) < PASS && test(3.2) > FAIL, "{rule:?} {field}: {} {}", test(3.0), test(3.2));
        }
    }
}
