//! A tracking global allocator.
