//! The loops over one block of rows. Pointers must be good for `count` numbers, rounded up to whole chunks.

use std::f64::consts::LN_2;
use std::hint::black_box;

use super::{BLOCK, WIDTH};
use crate::graph::Unary;
use crate::math::Isa;

pub type Numbers = [f64; WIDTH];

/// Fewer logarithms than this are quicker one by one.
pub const FEWEST_LOGS: usize = 32;

/// Keeps the first `kept` numbers, and puts `padding` in place of the rest.
#[inline(always)]
pub fn masked(mut numbers: Numbers, kept: usize, padding: f64) -> Numbers {
    for (lane, number) in numbers.iter_mut().enumerate() {
        *number = if (lane as f64) < kept as i64 as f64 { *number } else { padding };
    }
    numbers
}

#[inline(always)]
pub fn lanewise(a: Numbers, b: Numbers, c: Numbers, value: impl Fn(f64, f64, f64) -> f64) -> Numbers {
    let mut out = [0.0; WIDTH];
    for lane in 0..WIDTH {
        out[lane] = value(a[lane], b[lane], c[lane]);
    }
    out
}

#[inline(always)]
pub fn add_lanes(x: Numbers) -> f64 {
    ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]))
}

/// Stops the compiler from vectorising across the passes of a loop whose body is already a whole vector.
#[inline(always)]
pub fn keep_loop() {
    std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
}

#[inline(always)]
unsafe fn chunk(pointer: *mut f64, first: usize) -> Numbers {
    unsafe { pointer.add(first).cast::<Numbers>().read() }
}

/// Bit k of `SINGLES` says that operand k is a single number.
#[inline(always)]
pub unsafe fn map<const SINGLES: u8>(
    [a, b, c]: [*mut f64; 3],
    out: *mut f64,
    count: usize,
    value: impl Fn(f64, f64, f64) -> f64 + Copy,
) {
    unsafe {
        let (single_a, single_b, single_c) = ([*a; WIDTH], [*b; WIDTH], [*c; WIDTH]);
        let mut first = 0;
        loop {
            let a = if SINGLES & 1 == 0 { chunk(a, first) } else { single_a };
            let b = if SINGLES & 2 == 0 { chunk(b, first) } else { single_b };
            let c = if SINGLES & 4 == 0 { chunk(c, first) } else { single_c };
            out.add(first).cast::<Numbers>().write(lanewise(a, b, c, value));
            keep_loop();
            first += WIDTH;
            if first >= count {
                break;
            }
        }
    }
}

/// Adds up `count` terms. `step` adds one, from the elements of both operands.
#[inline(always)]
pub unsafe fn sum(operands: [*mut f64; 2], count: usize, step: impl Fn(f64, f64, f64) -> f64 + Copy) -> f64 {
    add_lanes(unsafe { fold(operands, count, 0.0, step, |a, b| a + b) })
}

/// The total of each lane.
#[inline(always)]
unsafe fn fold(
    [a, b]: [*mut f64; 2],
    count: usize,
    identity: f64,
    step: impl Fn(f64, f64, f64) -> f64 + Copy,
    merge: impl Fn(f64, f64) -> f64,
) -> Numbers {
    unsafe {
        let (last, empty) = ((count - 1) / WIDTH * WIDTH, [identity; WIDTH]);
        let mut total = masked(lanewise(empty, chunk(a, last), chunk(b, last), step), count - last, identity);
        let mut first = 0;
        if last >= 4 * WIDTH {
            let mut parts = [empty; 4];
            while first + 4 * WIDTH <= last {
                for part in &mut parts {
                    *part = lanewise(*part, chunk(a, first), chunk(b, first), step);
                    first += WIDTH;
                }
                keep_loop();
            }
            total = lanewise(total, parts[0], parts[1], |a, b, c| merge(a, merge(b, c)));
            total = lanewise(total, parts[2], parts[3], |a, b, c| merge(a, merge(b, c)));
        }
        while first < last {
            total = lanewise(total, chunk(a, first), chunk(b, first), step);
            first += WIDTH;
            keep_loop();
        }
        pin(total)
    }
}

/// Makes the compiler hold a chunk as one vector. Left alone, it splits a loop that feeds a sum of lanes in pairs.
#[inline(always)]
pub fn pin(numbers: Numbers) -> Numbers {
    black_box(numbers)
}

/// The sum of the logarithms of up to a block of numbers, as the logarithm of their product.
#[inline(never)]
pub fn sum_logs(isa: Isa, values: &[f64], count: usize) -> f64 {
    const FRACTION: u64 = (1 << 52) - 1;
    assert!(count.next_multiple_of(WIDTH) <= values.len());
    let (product, exponents, all_normal) = isa.run(
        #[inline(always)]
        |_| {
            let (mut exponents, mut worst) = (0, 0);
            for value in &values[..count] {
                let exponent = value.to_bits() >> 52;
                exponents += exponent;
                // Bit 11 is set by a negative number, and by an exponent of all zeros or all ones.
                worst |= exponent.wrapping_sub(1) | (exponent + 1);
            }
            let step = |product, x: f64, _| product * f64::from_bits(x.to_bits() & FRACTION | 1f64.to_bits());
            // SAFETY: the values are padded to whole chunks, and are only read.
            let products = unsafe { fold([values.as_ptr().cast_mut(); 2], count, 1.0, step, |a, b| a * b) };
            (products.iter().product::<f64>(), exponents, worst < 1 << 11)
        },
    );
    if all_normal {
        return product.ln() + (exponents as f64 - (1023 * count) as f64) * LN_2;
    }
    let mut logs = [0.0; BLOCK];
    Unary::Log.over(isa, values, &mut logs[..count]);
    logs[..count].iter().sum()
}

/// Plain loads beat the gather instructions of most CPUs, so this is compiled for no particular set.
#[inline(never)]
pub unsafe fn gather(source: *const f64, indices: &[u32], out: *mut f64) {
    for (row, &index) in indices.iter().enumerate() {
        unsafe { *out.add(row) = *source.add(index as usize) }
    }
}

#[inline(never)]
pub unsafe fn scatter(values: &[f64], indices: &[u32], clears: bool, out: &mut [f64]) {
    if clears {
        out.fill(0.0);
    }
    // Rows are often sorted by group. Taking four distant ones in turn keeps each from waiting for the last.
    let quarter = values.len() / 4;
    let mut add = |row: usize| unsafe {
        *out.get_unchecked_mut(*indices.get_unchecked(row) as usize) += values.get_unchecked(row);
    };
    for row in 0..quarter {
        (0..4).for_each(|part| add(row + part * quarter));
    }
    (4 * quarter..values.len()).for_each(add);
}

/// Copies rows from `first` on to their places in a run of `length` that starts at `start`. The rest is zero.
#[inline(never)]
pub fn place(values: &[f64], start: usize, first: usize, length: usize, out: &mut [f64]) {
    if first == 0 {
        out[..start].fill(0.0);
        out[start + length..].fill(0.0);
    }
    out[start + first..][..values.len()].copy_from_slice(values);
}
