//! Tunes a step size towards a rate of acceptance, by stochastic approximation (Robbins and Monro 1951).

#[derive(Clone, Debug)]
pub struct StepSize {
    pub target: f64,
    log_longest: f64,
    log_size: f64,
    /// An average that forgets the first steps.
    log_average: f64,
    steps: f64,
    /// The gain falls only as the error changes sign (Kesten 1958), so a size that is far off arrives quickly.
    crossings: f64,
    last_error: f64,
}

impl StepSize {
    pub fn new(size: f64, target: f64, longest: f64) -> Self {
        let (log_longest, log_size) = (longest.ln(), size.ln());
        Self { target, log_longest, log_size, log_average: log_size, steps: 0.0, crossings: 0.0, last_error: 0.0 }
    }

    pub fn restart(&mut self, size: f64) {
        *self = Self { log_longest: self.log_longest, ..Self::new(size, self.target, 1.0) };
    }

    pub fn learn(&mut self, acceptance: f64) {
        let error = acceptance - self.target;
        self.crossings += f64::from(error * std::mem::replace(&mut self.last_error, error) < 0.0);
        // A high target leaves little room above it, which would make growth slow.
        let gain = 0.5 / (self.target * (1.0 - self.target)).sqrt() / (1.0 + self.crossings).powf(0.6);
        self.log_size = (self.log_size + gain * error).clamp(-300.0, self.log_longest + 0.2);
        self.steps += 1.0;
        self.log_average += (self.log_size - self.log_average) * 2.0 / (self.steps + 1.0);
    }

    /// The size to try next.
    pub fn current(&self) -> f64 {
        self.log_size.min(self.log_longest).exp()
    }

    /// The size to keep.
    pub fn settled(&self) -> f64 {
        self.log_average.min(self.log_longest).exp()
    }
}
