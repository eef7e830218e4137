//! Chooses the instruction set at run time, since wheels must run on any CPU.

use std::sync::LazyLock;

use super::Math;

/// An instruction set that this CPU is known to have.
#[derive(Clone, Copy, Debug)]
pub enum Isa {
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    #[cfg(target_arch = "aarch64")]
    Neon(pulp::aarch64::Neon),
    Baseline,
}

impl Isa {
    /// Every set that this CPU can run, fastest first.
    pub fn available() -> Vec<Self> {
        let candidates = [
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V4::try_new().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            pulp::aarch64::Neon::try_new().map(Self::Neon),
            Some(Self::Baseline),
        ];
        candidates.into_iter().flatten().collect()
    }

    /// The set named by the environment variable `ULAM_ISA` if this CPU has it, and otherwise the fastest.
    pub fn active() -> Self {
        static ACTIVE: LazyLock<Isa> = LazyLock::new(|| {
            std::env::var("ULAM_ISA").ok().and_then(|name| Isa::named(&name)).unwrap_or_else(|| Isa::available()[0])
        });
        *ACTIVE
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::available().into_iter().find(|isa| isa.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "neon",
            Self::Baseline => "baseline",
        }
    }

    /// Runs `work` compiled for this set. Only inlined code gains, so mark the closure, and every function with a
    /// hot loop below it, `#[inline(always)]`.
    #[inline(always)]
    pub fn run<R>(self, work: impl FnOnce(Math) -> R) -> R {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => simd.vectorize(Fused(work)),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => simd.vectorize(Fused(work)),
            #[cfg(target_arch = "aarch64")]
            Self::Neon(simd) => simd.vectorize(Fused(work)),
            Self::Baseline => work(Math { fused: false }),
        }
    }
}

struct Fused<F>(F);

impl<R, F: FnOnce(Math) -> R> pulp::NullaryFnOnce for Fused<F> {
    type Output = R;

    #[inline(always)]
    fn call(self) -> R {
        (self.0)(Math { fused: true })
    }
}
