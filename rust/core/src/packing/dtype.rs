//! NumPy's number types, and which of their values a smaller type can hold.

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Bool,
    Signed,
    Unsigned,
    Float,
}

/// A type of number that takes 1, 2, 4 or 8 bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dtype {
    kind: Kind,
    size: usize,
}

impl Dtype {
    pub(super) const BYTE: Self = Self::unsigned(1);

    /// Takes NumPy's `kind` and `itemsize`.
    pub fn new(kind: u8, size: usize) -> Result<Self> {
        let kind = match (kind, size) {
            (b'b', 1) => Kind::Bool,
            (b'i', 1 | 2 | 4 | 8) => Kind::Signed,
            (b'u', 1 | 2 | 4 | 8) => Kind::Unsigned,
            (b'f', 2 | 4 | 8) => Kind::Float,
            _ => return Err(Error::invalid("an array has an unknown type")),
        };
        Ok(Self { kind, size })
    }

    pub(super) const fn unsigned(size: usize) -> Self {
        Self { kind: Kind::Unsigned, size }
    }

    pub fn size(self) -> usize {
        self.size
    }

    /// Returns NumPy's code for the type, such as `<f8`.
    pub fn code(self) -> String {
        let kind = match self.kind {
            Kind::Bool => 'b',
            Kind::Signed => 'i',
            Kind::Unsigned => 'u',
            Kind::Float => 'f',
        };
        format!("<{kind}{}", self.size)
    }

    /// Returns the value of a number of this type, if a `u32` would restore it bit for bit.
    #[inline]
    pub(super) fn as_u32<const N: usize>(self, number: [u8; N]) -> Option<u32> {
        let bits = bits(number);
        let has_sign = bits >> (8 * N - 1) == 1;
        match self.kind {
            Kind::Bool if bits > 1 => None,
            Kind::Signed | Kind::Float if has_sign => None,
            Kind::Float => {
                let value = match N {
                    2 => half_to_f64(bits),
                    4 => f64::from(f32::from_bits(bits as u32)),
                    _ => f64::from_bits(bits),
                };
                (f64::from(value as u32) == value).then_some(value as u32)
            }
            _ => u32::try_from(bits).ok(),
        }
    }
}

#[inline]
pub(super) fn bits<const N: usize>(number: [u8; N]) -> u64 {
    let mut bytes = [0; 8];
    bytes[..N].copy_from_slice(&number);
    u64::from_le_bytes(bytes)
}

#[inline]
pub(super) fn from_bits<const N: usize>(bits: u64) -> [u8; N] {
    std::array::from_fn(|at| bits.to_le_bytes()[at])
}

/// Converts a 16-bit float that has no sign, since stable Rust lacks the type.
fn half_to_f64(bits: u64) -> f64 {
    let (exponent, fraction) = (bits >> 10, bits & 0x3ff);
    let smallest_steps = match exponent {
        0 => fraction,
        31 => return f64::NAN,
        _ => (0x400 | fraction) << (exponent - 1),
    };
    smallest_steps as f64 / f64::from(1 << 24)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_floats_without_a_sign_are_narrowed() {
        let narrowed = |value: f64| Dtype::new(b'f', 8).unwrap().as_u32(value.to_le_bytes());
        assert_eq!([0.0, 7.0, 4_294_967_295.0].map(narrowed), [0, 7, u32::MAX].map(Some));
        for value in [-0.0, -1.0, 0.5, 4_294_967_296.0, f64::NAN, f64::INFINITY] {
            assert_eq!(narrowed(value), None);
        }
    }

    #[test]
    fn half_floats_are_read() {
        let narrowed = |bits: u16| Dtype::new(b'f', 2).unwrap().as_u32(bits.to_le_bytes());
        assert_eq!([0, 0x3c00, 0x7bff].map(narrowed), [0, 1, 65504].map(Some));
        assert_eq!([1, 0x3800, 0x7c00, 0x8000].map(narrowed), [None; 4]);
    }

    #[test]
    fn the_sign_bit_counts_only_in_signed_types() {
        assert_eq!(Dtype::new(b'i', 1).unwrap().as_u32([255]), None);
        assert_eq!(Dtype::BYTE.as_u32([255]), Some(255));
        assert!(Dtype::new(b'f', 1).is_err());
    }
}
