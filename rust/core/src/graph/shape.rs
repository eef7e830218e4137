//! Row-major shapes, with NumPy's rules for broadcasting.

use crate::{Result, refuse};

/// The most elements in one array.
pub const MAX_ELEMENTS: usize = 100_000_000;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape(Vec<usize>);

impl Shape {
    pub fn new(lengths: Vec<usize>) -> Result<Self> {
        let size = lengths.iter().fold(1usize, |size, &length| size.saturating_mul(length.max(1)));
        if size > MAX_ELEMENTS {
            refuse!("an array of shape {} is too large: the limit is {MAX_ELEMENTS} elements", Self(lengths));
        }
        Ok(Self(lengths))
    }

    /// A vector as long as some array that already exists.
    pub(crate) fn vector(length: usize) -> Self {
        Self(vec![length])
    }

    pub fn lengths(&self) -> &[usize] {
        &self.0
    }

    pub fn size(&self) -> usize {
        self.0.iter().product()
    }

    /// The shape to which both broadcast.
    pub fn broadcast(&self, other: &Self) -> Result<Self> {
        let (long, short) = if self.0.len() >= other.0.len() { (self, other) } else { (other, self) };
        let mut lengths = long.0.clone();
        for (length, &other_length) in lengths.iter_mut().rev().zip(short.0.iter().rev()) {
            if *length == 1 {
                *length = other_length;
            } else if other_length != 1 && other_length != *length {
                refuse!("the shapes {self} and {other} do not fit together");
            }
        }
        Self::new(lengths)
    }

    /// The element of this shape that stands at `index` once it is broadcast to `target`.
    pub fn broadcast_index(&self, target: &Self, mut index: usize) -> usize {
        if self.0.is_empty() {
            return 0;
        }
        if self == target {
            return index;
        }
        let (mut own_index, mut stride) = (0, 1);
        for (&length, &target_length) in self.0.iter().rev().zip(target.0.iter().rev()) {
            if length > 1 {
                own_index += index % target_length * stride;
            }
            index /= target_length;
            stride *= length;
        }
        own_index
    }

    /// [`Self::broadcast_index`] for every element of `target`.
    pub fn broadcast_indices(&self, target: &Self) -> Vec<u32> {
        let own = self.0.iter().rev().chain(std::iter::repeat(&1));
        let (mut indices, mut stride) = (vec![0], 1);
        for (&target_length, &length) in target.0.iter().rev().zip(own) {
            let step = if length > 1 { stride } else { 0 };
            indices =
                (0..target_length as u32).flat_map(|k| indices.iter().map(move |index| index + k * step)).collect();
            stride *= length as u32;
        }
        indices
    }

    /// The numbers of elements before, along and after an axis.
    pub fn around(&self, axis: usize) -> [usize; 3] {
        [self.0[..axis].iter().product(), self.0[axis], self.0[axis + 1..].iter().product()]
    }
}

impl std::fmt::Display for Shape {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let lengths: Vec<_> = self.0.iter().map(usize::to_string).collect();
        write!(out, "({}{})", lengths.join(", "), if lengths.len() == 1 { "," } else { "" })
    }
}
