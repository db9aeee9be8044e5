//! The number types that a matrix can hold.

use std::ops::{Add, AddAssign, Mul, Sub};

use bytemuck::Pod;

/// A type of matrix value: `i64`, `f32` or `f64`.
pub trait Number: Pod + Default + Send + Sync + PartialOrd {
    fn from_count(count: i32) -> Self;
    fn to_f64(self) -> f64;
}

pub trait Float:
    Number + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + AddAssign
{
    fn from_f64(value: f64) -> Self;
    fn next_up(self) -> Self;
}

macro_rules! numbers {
    ($($number:ty)*; $($float:ty)*) => {
        $(impl Number for $number {
            #[inline(always)]
            fn from_count(count: i32) -> Self {
                count as Self
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }
        })*
        $(impl Float for $float {
            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn next_up(self) -> Self {
                self.next_up()
            }
        })*
    };
}

numbers!(i64 f32 f64; f32 f64);
