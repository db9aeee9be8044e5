//! Allocation that reports failure. `Vec` aborts the process when memory runs out, so anything that
//! grows with the input is allocated through this module.

use std::ops::{Deref, DerefMut};

use bytemuck::Zeroable;

use crate::{Error, Result};

/// The size of the pages in which Linux maps large blocks.
pub const HUGE_PAGE: usize = 2 << 20;

const PADDING_BYTES: usize = 128;

/// Allocates zeros without touching them. The page faults happen on the first write, so threads
/// that fill the vector share that cost.
pub fn zeroed<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory)
}

pub fn with_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(capacity)?;
    Ok(items)
}

pub fn filled<T: Clone>(len: usize, value: T) -> Result<Vec<T>> {
    let mut items = with_capacity(len)?;
    items.resize(len, value);
    Ok(items)
}

pub fn collect<T>(source: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut items = with_capacity(source.len())?;
    items.extend(source);
    Ok(items)
}

pub fn push<T>(items: &mut Vec<T>, item: T) -> Result<()> {
    items.try_reserve(1)?;
    items.push(item);
    Ok(())
}

pub fn extend<T: Copy>(items: &mut Vec<T>, more: &[T]) -> Result<()> {
    items.try_reserve(more.len())?;
    items.extend_from_slice(more);
    Ok(())
}

pub fn string(text: &str) -> Result<String> {
    let mut copy = String::new();
    copy.try_reserve_exact(text.len())?;
    copy.push_str(text);
    Ok(copy)
}

/// Cuts `items` into consecutive pieces of the given lengths.
pub fn split<T>(
    mut items: &mut [T],
    lengths: impl IntoIterator<Item = usize>,
) -> impl Iterator<Item = &mut [T]> {
    lengths.into_iter().map(move |len| {
        let (piece, rest) = std::mem::take(&mut items).split_at_mut(len);
        items = rest;
        piece
    })
}

/// A reusable buffer whose spare capacity is initialised. A loop can write past the end and decide
/// afterwards how much to keep, which saves a branch for each item.
#[derive(Default)]
pub struct Scratch<T> {
    room: Vec<T>,
    len: usize,
}

impl<T: Copy + Default> Scratch<T> {
    /// Returns the `count` places after the end, which may hold stale values.
    #[inline]
    pub fn spare(&mut self, count: usize) -> Result<&mut [T]> {
        let end = self.len + count;
        if end > self.room.len() {
            self.grow(end)?;
        }
        Ok(&mut self.room[self.len..end])
    }

    #[cold]
    fn grow(&mut self, len: usize) -> Result<()> {
        // Callers often ask for a little padding next, which should not move the buffer again.
        self.room.try_reserve(len - self.room.len() + PADDING_BYTES / size_of::<T>())?;
        self.room.resize(len, T::default());
        Ok(())
    }

    /// Makes the first `count` spare places part of the contents.
    #[inline]
    pub fn advance(&mut self, count: usize) {
        self.len += count;
    }

    /// Sets the length. Existing items stay, and any new places may hold stale values.
    #[inline]
    pub fn reset(&mut self, len: usize) -> Result<&mut [T]> {
        self.len = 0;
        self.spare(len)?;
        self.len = len;
        Ok(self)
    }

    #[inline]
    pub fn push(&mut self, item: T) -> Result<()> {
        self.extend(&[item])
    }

    #[inline]
    pub fn extend(&mut self, items: &[T]) -> Result<()> {
        self.spare(items.len())?.copy_from_slice(items);
        self.len += items.len();
        Ok(())
    }

    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    #[inline]
    pub fn clear(&mut self) {
        self.len = 0;
    }

    pub fn into_vec(mut self) -> Vec<T> {
        self.room.truncate(self.len);
        self.room
    }

    pub fn drop_front(&mut self, count: usize) {
        self.room.copy_within(count..self.len, 0);
        self.len -= count;
    }

    /// The contents followed by all the room that `spare` has handed out.
    #[inline]
    pub fn with_spare(&self) -> &[T] {
        &self.room
    }

    #[inline]
    pub fn with_spare_mut(&mut self) -> &mut [T] {
        &mut self.room
    }
}

impl Scratch<u8> {
    /// Like [`Self::extend`]. Up to 16 bytes are copied in overlapping pieces, because a general copy
    /// branches on the length, and the lengths of words cannot be predicted.
    #[inline(always)]
    pub fn extend_word(&mut self, word: &[u8]) -> Result<()> {
        let len = word.len();
        if !(1..=16).contains(&len) {
            return self.extend(word);
        }
        let (room, long) =
            (self.spare(16)?, std::hint::select_unpredictable(len < 4, &[0; 4][..], word));
        for start in [0, 4, 8, 12].map(|start: usize| start.min(long.len() - 4)) {
            room[start..start + 4].copy_from_slice(&long[start..start + 4]);
        }
        for at in [0, len / 2, len - 1] {
            room[at] = word[at];
        }
        self.len += len;
        Ok(())
    }
}

impl<T> Deref for Scratch<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.room[..self.len]
    }
}

impl<T> DerefMut for Scratch<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.room[..self.len]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_of_any_length_is_copied_whole() {
        let (bytes, mut text) = (Vec::from_iter(1..40), Scratch::default());
        let words = Vec::from_iter((0..20).rev().map(|len| &bytes[len..2 * len]));
        words.iter().for_each(|word| text.extend_word(word).unwrap());
        assert_eq!(*text, words.concat());
    }
}
