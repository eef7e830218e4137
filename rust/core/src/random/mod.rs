//! Counter-based random streams, and scrambled Sobol points.

mod sobol;
mod uniform;

use rand::SeedableRng;

pub use sobol::{MAX_SOBOL_DIMENSION, Scramble, SobolAxis};
pub use uniform::{BlockKey, GENERATORS, UniformLanes};

pub type Stream = rand_chacha::ChaCha8Rng;

/// What a stream is for. The numbers are part of every seeded result, so they never change.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    Points = 1,
    Scramble = 2,
    Events = 3,
    Chain = 16,
    /// Where the chain of a ready-made model starts.
    Start = 17,
}

/// The stream for one chunk or chain. It depends on its key alone, never on which thread asks or when.
pub fn stream(seed: u64, purpose: Purpose, iteration: u64, chunk: u64) -> Stream {
    let key = [seed, purpose as u64, iteration, chunk].map(u64::to_le_bytes);
    Stream::from_seed(key.as_flattened().try_into().expect("four words make a key"))
}
